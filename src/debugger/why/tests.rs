//! The dependence graph must account for the values of recorded kernels, in every layout that they use.

use std::path::Path;
use std::sync::Arc;

use super::flow::{Bits, Datum, Definition, Dependence, Flow, Place, Target, Unknown, type_of_element};
use super::log::{Log, StepId};
use super::runs::{Run, Runs};
use crate::debugger::expression::as_f64;
use crate::debugger::symbols::Sources;
use crate::debugger::timeline::Timeline;
use crate::ir::{MatrixFamily, MatrixOp, Operation};
use crate::machine::memory::AccessKind;
use crate::machine::{Memory, lanes_of};
use crate::ptx::Type;
use crate::trace::{Scalar, Trace, little_endian};

/// Enough to meet every lane and register of a fragment, over all the launches of a form.
const SAMPLES: usize = 24;
/// Later steps of a long kernel only repeat the earlier ones.
const MAX_CLOCK: u64 = 3000;

#[derive(Default)]
struct Checked {
    copies: usize,
    products: usize,
}

/// Checks some values of the first block of one launch in `every`. The recordings have several launches of each form.
fn check(trace: &str, every: usize) -> Checked {
    let trace = Arc::new(Trace::open(Path::new(trace)).unwrap());
    let mut timeline = Timeline::new(trace.clone(), 0, true, 1 << 26, Arc::default()).unwrap();
    let sources = Sources::new(trace.clone());
    let mut random = fastrand::Rng::with_seed(1);
    let mut checked = Checked::default();
    for launch in (0..trace.launches.len()).step_by(every) {
        let start = timeline.history.start(launch).unwrap().memory;
        let run = Runs::new(&mut timeline, &sources).of_block(launch, 0, MAX_CLOCK).unwrap();
        let log = &run.flow.log;
        let (end, _) = log.first_at(MAX_CLOCK);
        // Most steps are index arithmetic, so those that move or multiply data are drawn apart.
        let is_special = |&step: &StepId| {
            matches!(
                log.instruction(step).operation,
                Operation::Matrix(_) | Operation::AsyncCopy(_) | Operation::Warp(_)
            )
        };
        let (special, plain): (Vec<_>, Vec<_>) = (0..end).partition(is_special);
        for steps in [special, plain] {
            for _ in 0..SAMPLES {
                let Some(definition) = random.choice(&steps).and_then(|&step| draw(&run.flow, step, &mut random))
                else {
                    continue;
                };
                let about = || {
                    format!(
                        "launch {launch}, `{}`, {definition:?}",
                        run.flow.program().text(log.step(definition.step).pc)
                    )
                };
                let dependence = run.flow.dependence(definition);
                if let Some((made, copied)) = copy_values(&run, &start, definition, &dependence) {
                    assert_eq!(made, copied, "{}", about());
                    checked.copies += 1;
                }
                if let Some((made, sum, scale)) = product_values(&run, definition, &dependence) {
                    assert!((made - sum).abs() <= scale / 100.0 + 1e-4, "{made} against {sum} in {}", about());
                    checked.products += 1;
                }
            }
        }
    }
    checked
}

/// One element that a step made.
fn draw(flow: &Flow, step: StepId, random: &mut fastrand::Rng) -> Option<Definition> {
    let logged = flow.log.step(step);
    let instruction = flow.log.instruction(step);
    let writes = logged.accesses.clone().filter(|&id| flow.log.access(id).access.kind == AccessKind::Write);
    if let Some(access) = random.choice(writes.collect::<Vec<_>>()) {
        let write = &flow.log.access(access).access;
        let lane = random.choice(lanes_of(write.lanes).collect::<Vec<_>>())?;
        let address = write.addresses[lane] + random.u64(..u64::from(write.size));
        return Some(Definition { step, lane, target: Target::Memory { access, address, size: 1 } });
    }
    let lane = random.choice(lanes_of(logged.active).collect::<Vec<_>>())?;
    let index = random.choice(0..instruction.results.len())?;
    let whole = instruction.results[index].ty.bits();
    let width = match &instruction.operation {
        Operation::Matrix(MatrixOp::Multiply(multiply)) => multiply.elements[0].bits() as u32,
        _ => whole.min(8),
    };
    let bits = Bits { first: width * random.u32(..(whole / width).max(1)), width };
    Some(Definition { step, lane, target: Target::Result { index, bits } })
}

/// A copy's value, and that of what it is said to be a copy of.
fn copy_values(run: &Run, start: &Memory, definition: Definition, dependence: &Dependence) -> Option<(u64, u64)> {
    let [input] = dependence.inputs[..] else { return None };
    if !dependence.is_copy || input.place.width() != definition.width() {
        return None;
    }
    let copied = match run.flow.contents(input.place)[..] {
        [Datum::Global { address, size, .. }] if !run.regions.at(address)?.was_written => {
            let region = start.region_at(address)?;
            little_endian(&region.bytes().unwrap()[(address - region.address) as usize..][..size as usize])
        }
        [datum @ (Datum::Defined(_) | Datum::Param { .. })] if is_plain(input.place) => run.flow.value(datum)?,
        _ => return None,
    };
    Some((run.flow.value(Datum::Defined(definition))?, copied))
}

fn is_plain(place: Place) -> bool {
    !matches!(place, Place::Operand { operand, .. } if operand.is_negated || operand.register() != operand.used_register())
}

/// A sum's value, what its terms and C come to, and the sum of their magnitudes.
fn product_values(run: &Run, definition: Definition, dependence: &Dependence) -> Option<(f64, f64, f64)> {
    let Operation::Matrix(MatrixOp::Multiply(multiply)) = &run.flow.log.instruction(definition.step).operation else {
        return None;
    };
    let mut addends =
        dependence.terms.iter().map(|&[a, b]| Some(as_f64(a)? * as_f64(b)?)).collect::<Option<Vec<_>>>()?;
    if addends.len() != multiply.shape.k {
        return None;
    }
    if let MatrixFamily::Wgmma { negates: true, .. } = multiply.family {
        addends.iter_mut().for_each(|addend| *addend = -*addend);
    }
    if let Some(c) = dependence.inputs.get(2 * multiply.shape.k) {
        addends.push(as_f64(run.flow.scalar_at(c.place, c.ty?)?)?);
    }
    let ty = type_of_element(multiply.elements[0])?;
    let made = as_f64(Scalar::new(ty, run.flow.value(Datum::Defined(definition))?))?;
    let sum: f64 = addends.iter().sum();
    let scale: f64 = addends.iter().map(|addend| addend.abs()).sum();
    // Integers wrap or saturate, and floats overflow.
    let is_in_range = scale < if ty.bits() == 16 { 6e4 } else { 2e9 };
    is_in_range.then_some((made, sum, if ty == Type::S32 { 0.0 } else { scale }))
}

#[test]
fn mma_and_its_loads_are_followed_by_element() {
    let checked = check("tests/tensor/mma", 5);
    assert!(checked.copies > 200 && checked.products > 200);
}

#[test]
fn wmma_is_followed_by_element() {
    let checked = check("tests/tensor/wmma", 5);
    assert!(checked.copies > 200 && checked.products > 40);
}

#[test]
fn wgmma_is_followed_by_element() {
    assert!(check("tests/tensor/wgmma", 7).products > 50);
}

#[test]
fn asynchronous_copies_are_followed_by_byte() {
    assert!(check("tests/tensor/tma", 3).copies > 200);
    assert!(check("tests/tensor/copies", 2).copies > 200);
}

#[test]
fn compiled_kernels_are_followed_through_calls_and_shuffles() {
    for trace in ["tests/programs/kernels", "tests/programs/debug", "tests/programs/shapes"] {
        assert!(check(trace, 1).copies > 0, "{trace}");
    }
}

#[test]
fn a_log_with_a_gap_knows_less_but_nothing_wrong() {
    let trace = Arc::new(Trace::open(Path::new("sample-traces/matmul")).unwrap());
    let mut timeline = Timeline::new(trace, 0, true, 1 << 26, Arc::default()).unwrap();
    let mut flow = |until, head_bytes| {
        let replayed = timeline.replay(0, until, |launch| Log::new(launch, 0, until, head_bytes)).unwrap();
        Flow::new(replayed.probe, &[])
    };
    let whole = flow(u64::MAX, usize::MAX);
    let (length, _) = whole.log.first_at(u64::MAX);
    let until = whole.log.clock(length - 1) + 1;
    let gapped = flow(until, whole.log.heap_size() / 3);
    let (kept, _) = gapped.log.first_at(until);
    assert!(kept < length);

    // Each input as the clock that made it and its value; `None` if it is forgotten.
    let inputs = |flow: &Flow, step: StepId| -> Vec<Option<(Option<u64>, Option<u64>)>> {
        let instruction = flow.log.instruction(step);
        let Some(result) = instruction.results.first().filter(|_| flow.log.step(step).active & 1 != 0) else {
            return Vec::new();
        };
        let target = Target::Result { index: 0, bits: Bits::all(result.ty) };
        let inputs = flow.dependence(Definition { step, lane: 0, target }).inputs;
        let describe = |datum| match datum {
            Datum::Unknown(Unknown::Forgotten) => None,
            Datum::Defined(definition) => Some((Some(flow.log.clock(definition.step)), flow.value(datum))),
            _ => Some((None, flow.value(datum))),
        };
        inputs.iter().flat_map(|input| flow.contents(input.place)).map(describe).collect()
    };
    let mut forgotten = 0;
    for step in 0..kept {
        let (same_step, _) = whole.log.first_at(gapped.log.clock(step));
        if whole.log.step(same_step).pc != gapped.log.step(step).pc {
            continue;
        }
        for (known, all) in inputs(&gapped, step).into_iter().zip(inputs(&whole, same_step)) {
            assert!(known.is_none() || known == all, "step {step}");
            forgotten += usize::from(known.is_none());
        }
    }
    assert!(forgotten > 0);
}
