"""A seed gives the GPU's numbers. The expected values are what `draws` and `summary` give on an H100."""

import pytest
import torch


def draws():
    """Each depends on how far the earlier ones have moved the generator."""
    torch.manual_seed(1234)
    yield torch.randn(5, device="cuda")
    # More than one round of all the threads that the GPU holds.
    yield torch.rand(3_000_001, device="cuda")
    yield torch.randint(-7, 32000, (4, 300), device="cuda")
    yield torch.randn_like(torch.empty(70, 9, device="cuda", dtype=torch.bfloat16).T)
    yield torch.empty(1000, device="cuda", dtype=torch.half).uniform_(-3, 0.7)
    yield torch.nn.Linear(40, 30, device="cuda").weight.detach()
    yield torch.empty(2, 600_000, device="cuda").normal_(2, 0.5)
    yield torch.rand(7, device="cuda", generator=torch.Generator("cuda").manual_seed(2**63 + 5))


def summary(tensor):
    flat = tensor.flatten().double()
    return [flat[1].item(), flat[-1].item(), flat.sum().item()]


ON_AN_H100 = [
    [0.568455159664154, -1.1555163860321045, -3.625115931034088],
    [0.027627848088741302, 0.1181391030550003, 1499160.3822100146],
    [15817.0, 3363.0, 19534616.0],
    [0.94921875, 0.1923828125, -11.01220703125],
    [0.0092926025390625, -1.349609375, -1121.552502632141],
    [-0.005145255476236343, -0.11312960088253021, -4.988082449868671],
    [1.2728729248046875, 1.9632985591888428, 2399655.983611107],
    [0.5098627209663391, 0.6294617652893066, 3.740363121032715],
]


def test_a_seed_gives_the_numbers_of_the_gpu():
    assert [summary(tensor) for tensor in draws()] == [pytest.approx(values, rel=1e-6) for values in ON_AN_H100]


def test_a_saved_state_repeats_its_numbers():
    torch.manual_seed(0)
    first = torch.randn(9, device="cuda")
    state = torch.cuda.get_rng_state()
    second = torch.nn.functional.dropout(torch.randn(9, device="cuda"))
    torch.cuda.set_rng_state(state)
    assert torch.equal(second, torch.nn.functional.dropout(torch.randn(9, device="cuda")))
    assert not torch.equal(first, torch.randn(9, device="cuda"))


def test_other_draws_from_a_generator_do_not_restart_it():
    generator = torch.Generator("cuda").manual_seed(0)
    first = torch.rand(9, device="cuda", generator=generator)
    torch.randperm(9, device="cuda", generator=generator)
    assert not torch.equal(first, torch.rand(9, device="cuda", generator=generator))


def test_the_gpu_takes_none_of_the_hosts_numbers():
    torch.manual_seed(0)
    expected = torch.rand(3)
    torch.manual_seed(0)
    torch.rand(3, device="cuda")
    assert torch.equal(expected, torch.rand(3))


def test_wrong_bounds_are_refused():
    with pytest.raises(RuntimeError):
        torch.randint(0, 300, (3,), device="cuda", dtype=torch.uint8)
    with pytest.raises(RuntimeError):
        torch.empty(3, device="cuda").uniform_(1, 0)
