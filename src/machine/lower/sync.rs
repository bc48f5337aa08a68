//! Barriers and fences.

use super::{Decoder, Lowered, invalid, memory};
use crate::machine::flow::{Barrier, Flow, Reduction};
use crate::machine::op::Op;
use crate::machine::registers::Slot;
use crate::ptx::Type;

pub fn barrier(d: &mut Decoder) -> Lowered {
    // Lanes always wait for the rest of their warp here, so a promise that they come together changes nothing.
    d.ignore(&["cta", "aligned"]);
    match d.one_of(&["warp", "cluster"]) {
        Some("warp") if d.flag("sync") => {
            let [members] = d.operands()?;
            let members = d.source(members, Type::B32)?;
            d.wait_for_members(members.typed(), None);
            Ok(Op::nothing())
        }
        Some("cluster") => cluster_barrier(d),
        Some(_) => d.unknown_form(),
        None => block_barrier(d),
    }
}

fn block_barrier(d: &mut Decoder) -> Lowered {
    let Some(kind) = d.one_of(&["sync", "arrive", "red"]) else { return d.unknown_form() };
    let (reduction, operands) = match (kind, d.syntax.operands.as_slice()) {
        ("red", [result, operands @ .., vote]) => {
            let reductions = [("popc", Reduction::Count), ("and", Reduction::All), ("or", Reduction::Any)];
            let (Some(reduction), ty) = (d.choice(&reductions), d.ty()?) else { return d.unknown_form() };
            (Some((reduction, d.guard(vote)?, d.destination(result, ty)?)), operands)
        }
        (_, operands) => (None, operands),
    };
    let numbers =
        operands.iter().map(|operand| d.source(operand, Type::U32).map(Slot::typed)).collect::<Lowered<Vec<_>>>()?;
    let (id, threads) = match numbers[..] {
        [id] if kind != "arrive" => (id, None),
        [id, threads] => (id, Some(threads)),
        _ => return invalid(format!("`{}` has the wrong number of operands", d.name())),
    };
    d.flow = Flow::Barrier(Barrier { id, threads, waits: kind != "arrive", reduction }.into());
    Ok(Op::nothing())
}

fn cluster_barrier(d: &mut Decoder) -> Lowered {
    d.ignore(&["release", "relaxed", "acquire"]);
    let [] = d.operands()?;
    match d.one_of(&["arrive", "wait"]) {
        Some("arrive") => Ok(Op::new(|cx, active| {
            cx.cluster_barrier.arrive(&mut cx.state.cluster_arrival, active);
            Ok(())
        })),
        Some(_) => {
            d.flow =
                Flow::Wait(Box::new(|cx, lanes| cx.cluster_barrier.pending(cx.state.cluster_arrival) & lanes == 0));
            Ok(Op::nothing())
        }
        None => d.unknown_form(),
    }
}

/// Every access is seen by all threads at once, so a fence has nothing to do. It shows that blocks talk, though.
pub fn fence(d: &mut Decoder) -> Lowered {
    if (d.has("gl") || d.has("gpu") || d.has("sys")) && !d.has("proxy") {
        d.depends_on_block_order();
    }
    d.ignore(&memory::SCOPES);
    d.ignore(&["gl", "sc", "acq_rel", "acquire", "release", "mbarrier_init", "proxy", "alias", "async"]);
    d.ignore(&["tensormap::generic", "async::generic", "sync_restrict::shared::cta", "sync_restrict::shared::cluster"]);
    d.space();
    Ok(Op::nothing())
}
