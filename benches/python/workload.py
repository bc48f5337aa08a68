"""What interfaces.py runs: a matrix product and a softmax of it, as a script and as a test. `ROWS` gives its size."""

import os

import torch
from kernels import product, softmax

COLUMNS = 256


def test_softmax_of_a_product() -> None:
    rows = int(os.environ["ROWS"])
    a, b = (torch.randn(height, COLUMNS, device="cuda").half() for height in (rows, COLUMNS))
    scores = torch.empty_like(a)
    product[(rows // 64, COLUMNS // 64)](a, b, scores, COLUMNS, 64)
    x = scores.float()
    out = torch.empty_like(x)
    softmax[(rows,)](x, out, COLUMNS, COLUMNS)
    torch.testing.assert_close(out, x.softmax(-1))


if __name__ == "__main__":
    test_softmax_of_a_product()
