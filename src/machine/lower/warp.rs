//! Instructions that pass values between the lanes of a warp.

use super::{Decoder, Lowered, invalid};
use crate::machine::context::Context;
use crate::machine::op::Op;
use crate::machine::registers::{LANES, Mask, Reg, Slot, Width, each_lane, first_lane, lanes_of, lanes_where};
use crate::numeric::float::{Arithmetic, Extremum};
use crate::numeric::format::Format;
use crate::numeric::integer::Shuffle;
use crate::numeric::single;
use crate::ptx::Operand;
use crate::ptx::Type::{self, B32, Pred};

/// The lanes that an instruction works across.
#[derive(Clone, Copy)]
enum Members {
    Named(Reg<u32>),
    /// The forms from before `.sync`: whichever lanes are active.
    Active,
}

impl Members {
    #[inline(always)]
    fn of(self, cx: &Context, lane: usize, active: Mask) -> Mask {
        match self {
            Self::Named(masks) => cx.registers.lane(masks, lane) & cx.partners,
            Self::Active => active,
        }
    }

    /// Calls `f` once for each distinct mask, with the active lanes that have it.
    #[inline(always)]
    fn each_group(self, cx: &mut Context, active: Mask, mut f: impl FnMut(&mut Context, Mask, Mask)) {
        let mut left = active;
        while left != 0 {
            let members = self.of(cx, first_lane(left), active);
            let lanes = left & lanes_where(|lane| self.of(cx, lane, active) == members);
            f(cx, members, lanes);
            left &= !lanes;
        }
    }
}

/// The `N` operands before the `membermask`, and that mask if the instruction has one.
fn operands<'a, const N: usize>(
    d: &mut Decoder<'_, 'a, '_>,
) -> Lowered<(&'a [Operand<'a>; N], Option<&'a Operand<'a>>)> {
    match (d.syntax.operands.split_first_chunk(), d.flag("sync")) {
        (Some((operands, [mask])), true) => Ok((operands, Some(mask))),
        (Some((operands, [])), false) if matches!(d.opcode(), "shfl" | "vote") => Ok((operands, None)),
        _ => invalid(format!("`{}` has the wrong number of operands", d.name())),
    }
}

fn members(d: &mut Decoder, mask: Option<&Operand>, shared_operand: Option<Slot>) -> Lowered<Members> {
    let Some(mask) = mask else { return Ok(Members::Active) };
    let masks = d.source(mask, B32)?.typed();
    d.wait_for_members(masks, shared_operand);
    Ok(Members::Named(masks))
}

pub fn shuffle(d: &mut Decoder) -> Lowered {
    let modes = [("up", Shuffle::Up), ("down", Shuffle::Down), ("bfly", Shuffle::Butterfly), ("idx", Shuffle::Index)];
    let (B32, Some(mode), ([result, a, b, c], mask)) = (d.ty()?, d.choice(&modes), operands(d)?) else {
        return d.unknown_form();
    };
    let exchanged = d.register(a);
    d.body.exchanged.extend(exchanged);
    let sources = [d.source(a, B32)?, d.source(b, B32)?, d.source(c, B32)?];
    let (value, is_in_range) = d.destination_pair(result, [B32, Pred])?;
    let results = (value.typed(), is_in_range.unwrap_or_else(|| d.scratch(Width::Bit)).typed());
    members(d, mask, Some(sources[0]))?;
    d.info().shuffle = Some((mode, [sources[1], sources[2]]));
    Ok(match mode {
        Shuffle::Up => shuffle_op(results, sources, |lane, b, c| Shuffle::Up.source(lane, b, c)),
        Shuffle::Down => shuffle_op(results, sources, |lane, b, c| Shuffle::Down.source(lane, b, c)),
        Shuffle::Butterfly => shuffle_op(results, sources, |lane, b, c| Shuffle::Butterfly.source(lane, b, c)),
        Shuffle::Index => shuffle_op(results, sources, |lane, b, c| Shuffle::Index.source(lane, b, c)),
    })
}

fn shuffle_op(
    (value, is_in_range): (Reg<u32>, Reg<bool>),
    [a, b, c]: [Slot; 3],
    source_lane: impl Fn(u32, u32, u32) -> (u32, bool) + Send + Sync + 'static,
) -> Op {
    let [a, b, c] = [a, b, c].map(Slot::typed::<u32>);
    Op::vectorised(
        #[inline(always)]
        move |cx, active| {
            let (a, b, c) = (cx.registers.read(a), cx.registers.read(b), cx.registers.read(c));
            let source = |lane: usize| source_lane(lane as u32, b[lane], c[lane]);
            let in_range = lanes_where(
                #[inline(always)]
                |lane| source(lane).1,
            );
            let sources = each_lane(
                #[inline(always)]
                |lane| source(lane).0,
            );
            let values = each_lane(
                #[inline(always)]
                |lane| a[sources[lane] as usize % LANES],
            );
            cx.registers.write(value, &values, active);
            cx.registers.write(is_in_range, &in_range, active);
            Ok(())
        },
    )
}

pub fn vote(d: &mut Decoder) -> Lowered {
    let (ty, ([result, vote], mask)) = (d.ty()?, operands(d)?);
    let outcome: fn(Mask, Mask) -> u32 = match (d.one_of(&["all", "any", "uni", "ballot"]), ty) {
        (Some("all"), Pred) => |ayes, members| (ayes == members).into(),
        (Some("any"), Pred) => |ayes, _| (ayes != 0).into(),
        (Some("uni"), Pred) => |ayes, members| (ayes == 0 || ayes == members).into(),
        (Some("ballot"), B32) => |ayes, _| ayes,
        _ => return d.unknown_form(),
    };
    let (vote, result) = (d.guard(vote)?, d.destination(result, ty)?);
    let members = members(d, mask, Some(vote.predicate.slot()))?;
    Ok(Op::vectorised(
        #[inline(always)]
        move |cx, active| {
            let ayes = vote.lanes(cx.registers);
            members.each_group(cx, active, |cx, members, lanes| {
                cx.registers.fill(result, outcome(ayes & members, members).into(), lanes)
            });
            Ok(())
        },
    ))
}

pub fn matching(d: &mut Decoder) -> Lowered {
    let (ty @ (B32 | Type::B64), Some(mode), ([result, value], mask)) =
        (d.ty()?, d.one_of(&["any", "all"]), operands(d)?)
    else {
        return d.unknown_form();
    };
    let (value, (result, agree)) = (d.source(value, ty)?, d.destination_pair(result, [B32, Pred])?);
    let (members, needs_all) = (members(d, mask, Some(value))?, mode == "all");
    Ok(Op::new(move |cx, active| {
        let values = each_lane(|lane| cx.registers.get(value, lane));
        for lane in lanes_of(active) {
            let members = members.of(cx, lane, active);
            let alike = members & lanes_where(|other| values[other] == values[lane]);
            cx.registers.set(result, lane, if needs_all && alike != members { 0 } else { alike.into() });
            agree.into_iter().for_each(|agree| cx.registers.set(agree, lane, (alike == members).into()));
        }
        Ok(())
    }))
}

pub fn redux(d: &mut Decoder) -> Lowered {
    let (ty, ([result, value], mask)) = (d.ty()?, operands(d)?);
    let operation = d.one_of(&["add", "min", "max", "and", "or", "xor"]);
    let is_float = ty == Type::F32;
    let (of_magnitudes, keep_nan) = (is_float && d.flag("abs"), is_float && d.flag("NaN"));
    fn extremum(greatest: bool, keep_nan: bool, a: u32, b: u32) -> u32 {
        let which = Extremum { greatest, keep_nan, xor_sign: false };
        Arithmetic::plain(Format::F32).extremum(which, a.into(), b.into()) as u32
    }
    let combine: fn(u32, u32) -> u32 = match (operation, ty) {
        (Some("min"), Type::F32) if keep_nan => |a, b| extremum(false, true, a, b),
        (Some("max"), Type::F32) if keep_nan => |a, b| extremum(true, true, a, b),
        (Some("min"), Type::F32) => |a, b| extremum(false, false, a, b),
        (Some("max"), Type::F32) => |a, b| extremum(true, false, a, b),
        (Some("add"), Type::U32 | Type::S32) => u32::wrapping_add,
        (Some("min"), Type::U32) => u32::min,
        (Some("max"), Type::U32) => u32::max,
        (Some("min"), Type::S32) => |a, b| (a as i32).min(b as i32) as u32,
        (Some("max"), Type::S32) => |a, b| (a as i32).max(b as i32) as u32,
        (Some("and"), B32) => |a, b| a & b,
        (Some("or"), B32) => |a, b| a | b,
        (Some("xor"), B32) => |a, b| a ^ b,
        _ => return d.unknown_form(),
    };
    let (value, result) = (d.source(value, ty)?, d.destination(result, ty)?);
    let members = members(d, mask, Some(value))?;
    Ok(Op::new(move |cx, active| {
        let values = *cx.registers.read::<u32>(value.typed());
        let operand = |lane: usize| match values[lane] {
            bits if of_magnitudes => single::abs(f32::from_bits(bits)).to_bits(),
            bits if is_float => single::canonical(f32::from_bits(bits)).to_bits(),
            bits => bits,
        };
        members.each_group(cx, active, |cx, members, lanes| {
            let total = lanes_of(members).map(operand).reduce(combine);
            cx.registers.fill(result, total.unwrap_or(0).into(), lanes);
        });
        Ok(())
    }))
}

/// An H100 elects the lowest lane.
pub fn elect(d: &mut Decoder) -> Lowered {
    let ([result], mask) = operands(d)?;
    let (leader, Some(is_leader)) = d.destination_pair(result, [B32, Pred])? else {
        return invalid("`elect` needs `d|p`");
    };
    let members = members(d, mask, None)?;
    Ok(Op::new(move |cx, active| {
        members.each_group(cx, active, |cx, members, lanes| {
            cx.registers.fill(leader, first_lane(members) as u64, lanes);
            cx.registers.write::<bool>(is_leader.typed(), &(1 << first_lane(members)), lanes);
        });
        Ok(())
    }))
}

pub fn activemask(d: &mut Decoder) -> Lowered {
    let (B32, [result]) = (d.ty()?, d.operands()?) else { return d.unknown_form() };
    let result = d.destination(result, B32)?;
    Ok(Op::new(move |cx, active| {
        cx.registers.fill(result, active.into(), active);
        Ok(())
    }))
}
