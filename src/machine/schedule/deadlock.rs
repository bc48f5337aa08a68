//! Saying who waits for what.

use std::collections::BTreeMap;

use super::cluster::Cluster;
use crate::ir::Operation;
use crate::machine::flow::Flow;
use crate::machine::registers::first_lane;
use crate::machine::warp::{Split, SplitState};
use crate::machine::{Cause, Fault, Launch, Position, Program};

impl Split {
    /// What the split waits for, if it does.
    pub fn wait(&self, program: &Program) -> Option<&'static str> {
        match (self.state, &program.controls[self.pc as usize].flow) {
            (SplitState::Ready | SplitState::Yielded, _) => None,
            (SplitState::Reconverging, Flow::Barrier(_)) => Some("at a barrier for the rest of their warp"),
            (SplitState::Reconverging, _) => Some("for other lanes of their mask"),
            (SplitState::AtBarrier, _) => Some("at a barrier for other warps"),
            (SplitState::Waiting, _)
                if matches!(program.instruction(self.pc).operation, Operation::TensorMemory(_)) =>
            {
                Some("for columns of tensor memory to be freed")
            }
            (SplitState::Waiting, _) if program.instruction(self.pc).effects.asynchrony.is_some() => {
                Some("for the rest of their warpgroup")
            }
            (SplitState::Waiting, _) => Some("for the rest of their cluster"),
        }
    }
}

/// The fault for clusters of which no thread can go on. It is placed at the first thread that spins, or else waits.
pub(super) fn deadlock(launch: &Launch, clusters: &[Cluster]) -> Box<Fault> {
    const MOST_LISTED: usize = 4;
    let program = &launch.program;
    let splits = || {
        clusters
            .iter()
            .flat_map(Cluster::warps)
            .flat_map(|(id, warp)| warp.splits.iter().map(move |split| (id, warp, split)))
    };
    let mut groups = BTreeMap::<_, u64>::new();
    for (_, _, split) in splits() {
        *groups.entry((program.instruction(split.pc).line, split.wait(program))).or_default() +=
            u64::from(split.lanes.count_ones());
    }
    let describe = |(&(line, wait), &threads): (&(u32, Option<&str>), &u64)| {
        let (noun, ending) = if threads == 1 { ("thread", "s") } else { ("threads", "") };
        match wait {
            Some(wait) => format!("{threads} {noun} wait{ending} {wait} at PTX line {line}"),
            None => format!("{threads} {noun} loop{ending} for ever at PTX line {line}"),
        }
    };
    let mut parts: Vec<_> = groups.iter().take(MOST_LISTED).map(describe).collect();
    if groups.len() > MOST_LISTED {
        parts.push(format!("others wait at {} more lines", groups.len() - MOST_LISTED));
    }
    let first = splits().min_by_key(|(_, _, split)| split.wait(program).is_some());
    let (id, warp, split) = first.expect("a cluster that is stuck has a thread that has not exited");
    // A waiting thread has executed its instruction already.
    let count = warp.splits.issued - u64::from(split.wait(program).is_some());
    let position = Position { launch: launch.number, warp: id, count };
    Box::new(Fault { cause: Cause::Deadlock(parts.join("; ")), position, lane: first_lane(split.lanes), pc: split.pc })
}
