//! Finding the thread that stored a byte.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::trail::Moment;
use crate::machine::memory::{Access, AccessKind, AddressSpace};
use crate::machine::{Event, Launch, Machine, Marks, Memory, Observer, Pc, SLICE, Status, Step, WarpId, lanes_of};
use crate::replay::Error;

/// A byte of any state space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Byte {
    /// The cluster or thread whose memory it is in; 0 for global memory.
    owner: u64,
    pub address: u64,
}

impl Byte {
    pub fn global(address: u64) -> Self {
        Self { owner: 0, address }
    }

    /// What a lane means by a generic address.
    pub fn seen_by(launch: &Launch, warp: WarpId, lane: usize, address: u64) -> Self {
        let owner = match launch.program.layout.space_of(address) {
            AddressSpace::Cluster => launch.cluster_of(warp.block).0,
            AddressSpace::Local => warp.block << 10 | u64::from(warp.warp) << 5 | lane as u64,
            _ => 0,
        };
        Self { owner, address }
    }

    /// This byte and those after it.
    pub fn span(self, size: u32) -> impl Iterator<Item = Self> {
        (0..size.into()).map(move |offset| Self { address: self.address.wrapping_add(offset), ..self })
    }
}

/// A byte as it is just before the instruction with this clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    pub byte: Byte,
    pub clock: u64,
}

/// Runs a launch on a copy of `before`, until it ends or faults. Returns whether it finished.
pub fn observe(
    launch: &Arc<Launch>,
    before: &Memory,
    observer: &mut impl Observer,
    interrupt: &AtomicBool,
) -> Result<bool, Error> {
    let (mut machine, mut memory) = (Machine::new(launch.clone()), before.fork()?);
    while !interrupt.load(Relaxed) {
        match machine.run(&mut memory, observer, machine.clock() + SLICE) {
            Status::Stopped => {}
            status => return Ok(status == Status::Finished),
        }
    }
    Err(Error::Interrupted(machine.whereabouts()))
}

pub struct Writers {
    stores: Marks,
    target: Target,
    /// The last store that came closest to the target, and how many bytes it missed it by.
    pub nearest: Option<(Moment, u64)>,
    /// The most instructions that any warp executed.
    pub longest_warp: u64,
}

impl Writers {
    pub fn find(launch: &Arc<Launch>, before: &Memory, target: Target, interrupt: &AtomicBool) -> Result<Self, Error> {
        let stores = Marks::new(&launch.program, |pc| launch.program.instruction(pc).stores);
        let mut writers = Self { stores, target, nearest: None, longest_warp: 0 };
        observe(launch, before, &mut writers, interrupt)?;
        Ok(writers)
    }

    /// The last store to the target itself.
    pub fn last(&self) -> Option<Moment> {
        self.nearest.filter(|&(_, distance)| distance == 0).map(|(moment, _)| moment)
    }
}

impl Observer for Writers {
    fn next_of_interest(&self, _: WarpId, pc: Pc) -> Pc {
        self.stores.next(pc)
    }

    fn after(&mut self, step: &Step, accesses: &[Access]) -> ControlFlow<()> {
        let Target { byte, clock } = self.target;
        for access in accesses.iter().filter(|access| access.kind != AccessKind::Read && step.clock < clock) {
            for lane in lanes_of(access.lanes) {
                let start = Byte::seen_by(step.warp.launch, step.warp.id, lane, access.addresses[lane]);
                let last = start.address.saturating_add(access.size.saturating_sub(1).into());
                let distance = byte.address.abs_diff(byte.address.clamp(start.address, last));
                if start.owner == byte.owner && self.nearest.is_none_or(|(_, known)| distance <= known) {
                    self.nearest = Some((Moment::of(step, lane), distance));
                }
            }
        }
        ControlFlow::Continue(())
    }

    fn event(&mut self, step: &Step, _: Event) {
        self.longest_warp = self.longest_warp.max(step.count);
    }
}
