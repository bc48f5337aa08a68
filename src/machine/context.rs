//! What an op can reach while it runs.

use super::asynchrony::Warpgroups;
use super::barrier::{Arrival, ClusterBarrier};
use super::memory::Port;
use super::registers::{Mask, Registers};
use super::{Launch, WarpId};

pub struct Context<'a, 'm> {
    pub registers: &'a mut Registers,
    pub memory: Port<'a, 'm>,
    pub launch: &'a Launch,
    pub warp: WarpId,
    pub state: &'a mut WarpState,
    pub cluster_barrier: &'a mut ClusterBarrier,
    pub warpgroups: &'a mut Warpgroups,
    /// What the launch has printed.
    pub output: &'a mut String,
    /// For a collective op: every lane that takes part, including those that are at another instruction.
    pub partners: Mask,
    /// After a trap: how many ops of its run came after it.
    pub ops_left: usize,
}

/// What ops keep for a warp beside its registers and its local memory.
#[derive(Clone, Debug, Default)]
pub struct WarpState {
    /// The time as this warp reads it. It moves only when read or slept on, so it is the same in every run.
    pub time: u64,
    /// What it was when last read. No register need still hold that, yet a loop that reads it is getting somewhere.
    pub time_read: u64,
    pub cluster_arrival: Arrival,
    /// The furthest that the warp has looked for a change since it last went round a loop.
    pub polled: Poll,
}

/// Who could end a wait that the warp may be spinning in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Poll {
    #[default]
    Nobody,
    Cluster,
    Grid,
}

impl Context<'_, '_> {
    /// Says that the op looked at something that others may change. A warp that does so in a loop yields to them.
    #[inline(always)]
    pub fn poll(&mut self, whom: Poll) {
        self.state.polled = self.state.polled.max(whom);
    }
}
