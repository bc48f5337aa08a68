//! Saying who waits for what.

use std::collections::BTreeMap;

use super::cluster::Cluster;
use super::flow::Flow;
use super::registers::{Mask, first_lane};
use super::warp::{Path, PathState};
use super::{Cause, Fault, Launch, Machine, Position, Program, WarpId};

impl Path {
    /// What the path waits for, if it does.
    pub fn wait(&self, program: &Program) -> Option<&'static str> {
        match (self.state, &program.controls[self.pc as usize].flow) {
            (PathState::Ready | PathState::Yielded, _) => None,
            (PathState::Gathering, Flow::Barrier(_)) => Some("at a barrier for the rest of their warp"),
            (PathState::Gathering, _) => Some("for other lanes of their mask"),
            (PathState::AtBarrier, _) => Some("at a barrier for other warps"),
            (PathState::Waiting, _) if program.instruction(self.pc).asynchrony.is_some() => {
                Some("for the rest of their warpgroup")
            }
            (PathState::Waiting, _) => Some("for the rest of their cluster"),
        }
    }
}

/// For proving a deadlock that the scheduler cannot see.
impl Machine {
    pub fn clusters_finished(&self) -> u64 {
        self.launch.cluster_count() - self.clusters_waiting() - self.running.len() as u64
    }

    /// Starts all clusters that a GPU would have room for, and lets each warp's other lanes go first. This leaves the
    /// one schedule.
    pub fn let_others_in(&mut self) {
        let launch = self.launch.clone();
        while self.start_cluster(&launch) {}
        self.rotate_lanes();
    }

    /// The lanes of each started warp that wait for nobody.
    pub fn free_lanes(&self) -> impl Iterator<Item = (WarpId, Mask)> {
        self.running.iter().flat_map(Cluster::warps).map(|(id, warp)| {
            let free = warp.paths.iter().filter(|path| path.wait(&self.launch.program).is_none());
            (id, free.fold(0, |lanes, path| lanes | path.lanes))
        })
    }

    /// The fault to report if no running thread will ever get on.
    pub fn deadlock(&self) -> Box<Fault> {
        deadlock(&self.launch, &self.running)
    }
}

/// The fault for clusters of which no thread can go on. It is placed at the first thread that spins, or else waits.
pub(super) fn deadlock(launch: &Launch, clusters: &[Cluster]) -> Box<Fault> {
    const MOST_LISTED: usize = 4;
    let program = &launch.program;
    let paths = || {
        clusters
            .iter()
            .flat_map(Cluster::warps)
            .flat_map(|(id, warp)| warp.paths.iter().map(move |path| (id, warp, path)))
    };
    let mut groups = BTreeMap::<_, u64>::new();
    for (_, _, path) in paths() {
        *groups.entry((program.instruction(path.pc).line, path.wait(program))).or_default() +=
            u64::from(path.lanes.count_ones());
    }
    let describe = |(&(line, wait), &threads): (&(u32, Option<&str>), &u64)| {
        let (noun, ending) = if threads == 1 { ("thread", "s") } else { ("threads", "") };
        match wait {
            Some(wait) => format!("{threads} {noun} wait{ending} {wait} at PTX line {line}"),
            None => format!("{threads} {noun} loop{ending} for ever at PTX line {line}"),
        }
    };
    let mut parts: Vec<_> = groups.iter().take(MOST_LISTED).map(describe).collect();
    parts.extend(
        (groups.len() > MOST_LISTED).then(|| format!("others wait at {} more lines", groups.len() - MOST_LISTED)),
    );
    let first = paths().min_by_key(|(_, _, path)| path.wait(program).is_some());
    let (id, warp, path) = first.expect("a cluster that is stuck has a thread that has not exited");
    // A waiting thread has executed its instruction already.
    let count = warp.paths.issued - u64::from(path.wait(program).is_some());
    let position = Position { launch: launch.number, warp: id, count };
    Box::new(Fault { cause: Cause::Deadlock(parts.join("; ")), position, lane: first_lane(path.lanes), pc: path.pc })
}
