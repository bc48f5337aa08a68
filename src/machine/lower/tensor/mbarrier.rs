//! `mbarrier`. A barrier's whole state is its 8 bytes of shared memory.

use std::cell::OnceCell;

use super::super::memory::SCOPES;
use super::{Decoder, Lowered, illegal, lane_addresses, wrong_operands};
use crate::machine::asynchrony::{Asynchrony, BarrierUse};
use crate::machine::context::{Context, Poll};
use crate::machine::memory::{Address, AddressSpace};
use crate::machine::op::{Op, Outcome};
use crate::machine::registers::{Lanes, Mask, Reg, Width, first_lane, lanes_of, lanes_where};
use crate::numeric::tensor::mbarrier::{Mbarrier, Misuse};
use crate::ptx::{Operand, Type};

/// An address in shared memory, as one that any block of the cluster could use.
pub fn in_cluster(cx: &Context, at: &Address, lane: usize, what: &str) -> Outcome<(Address, u64)> {
    match cx.memory.resolve(at.space, at.of(cx.registers, lane)) {
        (space @ (AddressSpace::Shared | AddressSpace::Cluster), address) => {
            Ok((Address { space, offset: 0, ..*at }, address))
        }
        _ => illegal(lane, format!("{what} must be in shared memory")),
    }
}

/// Replaces the barrier at each active lane's address by what `f` makes of it, and returns them as they were.
#[inline(always)]
pub fn change(
    cx: &mut Context,
    (at, addresses): &(Address, Lanes<u64>),
    active: Mask,
    f: impl Fn(usize, Mbarrier) -> Result<Mbarrier, Misuse>,
) -> Outcome<Lanes<u64>> {
    let first_misuse = OnceCell::new();
    let old = cx.memory.update(at, addresses, active, |lane, bits: u64| match f(lane, Mbarrier::from_bits(bits)) {
        Ok(new) => new.to_bits(),
        Err(misuse) => {
            first_misuse.get_or_init(|| (lane, misuse));
            bits
        }
    })?;
    first_misuse.get().map_or(Ok(old), |&(lane, misuse)| illegal(lane, misuse))
}

/// Where each lane's barrier is.
#[inline(always)]
fn barriers(cx: &Context, at: &Address, active: Mask) -> Outcome<(Address, Lanes<u64>)> {
    in_cluster(cx, at, first_lane(active), "an mbarrier")?;
    Ok(lane_addresses(at, cx.registers))
}

/// An op that changes each lane's barrier, given the lane's `amount`.
fn change_each(at: Address, amount: Reg<u32>, f: fn(Mbarrier, u32) -> Result<Mbarrier, Misuse>) -> Op {
    Op::new(move |cx, active| {
        let amounts = *cx.registers.read(amount);
        change(cx, &barriers(cx, &at, active)?, active, |lane, barrier| f(barrier, amounts[lane])).map(drop)
    })
}

fn amount(d: &mut Decoder, operand: Option<&Operand>) -> Lowered<Reg<u32>> {
    Ok(operand.map_or(Ok(d.constant(1, Width::Word)), |operand| d.source(operand, Type::U32))?.typed())
}

pub fn lower(d: &mut Decoder) -> Lowered {
    let (space, is_relaxed) = (d.space(), d.flag("relaxed"));
    d.ignore(&SCOPES);
    d.ignore(&["b64", "acquire", "release"]);
    let names = [
        "init",
        "inval",
        "arrive",
        "arrive_drop",
        "expect_tx",
        "complete_tx",
        "test_wait",
        "try_wait",
        "pending_count",
    ];
    let (name, usage) = match d.one_of(&names) {
        Some("pending_count") => {
            return d.unary([Type::U32, Type::B64], |state: u64| Mbarrier::from_bits(state).pending);
        }
        Some(name @ ("test_wait" | "try_wait")) => return test(d, space, name == "try_wait", !is_relaxed),
        Some(name @ ("arrive" | "arrive_drop")) => return arrive(d, space, name == "arrive_drop", !is_relaxed),
        Some("init") => ("init", BarrierUse::Initialise),
        Some("inval") => ("inval", BarrierUse::Invalidate),
        Some(name) => (name, BarrierUse::CountBytes),
        None => return d.unknown_form(),
    };
    d.info().asynchrony = Some(Asynchrony::Barrier(usage));
    let operands = &d.syntax.operands;
    if operands.len() != if name == "inval" { 1 } else { 2 } {
        return wrong_operands(d);
    }
    let (at, amount) = (d.written_address(&operands[0], space)?, amount(d, operands.get(1))?);
    Ok(match name {
        "init" => change_each(at, amount, |_, count| Mbarrier::new(count)),
        "inval" => change_each(at, amount, |barrier, _| Ok(barrier)),
        "expect_tx" => change_each(at, amount, |barrier, bytes| barrier.advance(bytes.into(), 0, false)),
        _ => change_each(at, amount, |barrier, bytes| barrier.advance(-i64::from(bytes), 0, false)),
    })
}

/// `cp.async.mbarrier.arrive`. The copies have ended already, so without `.noinc` its two changes cancel.
pub fn arrive_after_copies(d: &mut Decoder) -> Lowered {
    d.info().asynchrony = Some(Asynchrony::Barrier(BarrierUse::ArriveAfterCopies));
    d.ignore(&["arrive", "b64"]);
    let (counts, space, [barrier]) = (d.flag("noinc"), d.space(), d.operands()?);
    let (at, count) = (d.written_address(barrier, space)?, d.constant(counts.into(), Width::Word));
    Ok(change_each(at, count.typed(), |barrier, count| barrier.advance(0, count, false)))
}

fn arrive(d: &mut Decoder, space: AddressSpace, drops: bool, releases: bool) -> Lowered {
    d.info().asynchrony = Some(Asynchrony::Barrier(BarrierUse::Arrive { releases }));
    let (expects_bytes, must_not_complete) = (d.flag("expect_tx"), d.flag("noComplete"));
    let (state, barrier, given) = match &d.syntax.operands[..] {
        [state, barrier] if !expects_bytes && !must_not_complete => (state, barrier, None),
        [state, barrier, given] => (state, barrier, Some(given)),
        _ => return wrong_operands(d),
    };
    let (at, amount, state) = (d.written_address(barrier, space)?, amount(d, given)?, d.destination(state, Type::B64)?);
    Ok(Op::vectorised(
        #[inline(always)]
        move |cx, active| {
            let (places, amounts) = (barriers(cx, &at, active)?, *cx.registers.read(amount));
            let mut states = change(cx, &places, active, |lane, barrier| {
                let (bytes, count) = if expects_bytes { (amounts[lane].into(), 1) } else { (0, amounts[lane]) };
                match barrier.advance(bytes, count, drops)? {
                    new if must_not_complete && new.odd != barrier.odd => Err(Misuse::Completed),
                    new => Ok(new),
                }
            })?;
            // Lanes arrive as one on a GPU, and get one state. Only `pending_count` tells them apart.
            let mut first = None;
            for lane in lanes_of(active) {
                let (address, old) = (places.1[lane], Mbarrier::from_bits(states[lane]));
                first = first.filter(|&(place, odd, _)| (place, odd) == (address, old.odd) && !must_not_complete);
                states[lane] = first.get_or_insert_with(|| (address, old.odd, old.state())).2;
            }
            cx.registers.write(state.typed::<u64>(), &states, active);
            Ok(())
        },
    ))
}

/// `try_wait` may give up at once, so it is the same as `test_wait`. A warp that loops on either yields.
fn test(d: &mut Decoder, space: AddressSpace, may_have_limit: bool, acquires: bool) -> Lowered {
    let (result, barrier, phase) = match &d.syntax.operands[..] {
        [result, barrier, phase] => (result, barrier, phase),
        [result, barrier, phase, limit] if may_have_limit => {
            d.source(limit, Type::U32).map(|_| (result, barrier, phase))?
        }
        _ => return wrong_operands(d),
    };
    let is_parity = d.flag("parity");
    let ty = if is_parity { Type::U32 } else { Type::B64 };
    let (at, phase, passed) =
        (d.address(barrier, space)?, d.source(phase, ty)?, d.destination(result, Type::Pred)?.typed());
    d.info().asynchrony = Some(Asynchrony::Barrier(BarrierUse::Test { passed, acquires }));
    Ok(Op::vectorised(
        #[inline(always)]
        move |cx, active| {
            let (at, addresses) = barriers(cx, &at, active)?;
            let bits = cx.memory.load::<u64, u64>(&at, &addresses, active)?;
            let are_odd = |bits: &Lanes<u64>| lanes_where(|lane| Mbarrier::from_bits(bits[lane]).odd);
            let awaited = if is_parity {
                let parities = cx.registers.read::<u32>(phase.typed());
                lanes_where(|lane| parities[lane] & 1 != 0)
            } else {
                are_odd(cx.registers.read::<u64>(phase.typed()))
            };
            let ended = are_odd(&bits) ^ awaited;
            cx.registers.write(passed, &ended, active);
            if active & !ended != 0 {
                cx.poll(Poll::Cluster);
            }
            Ok(())
        },
    ))
}
