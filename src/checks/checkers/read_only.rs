//! `ld.global.nc` and `ldu` of bytes that the launch has written.
//!
//! Such a load goes through a cache that stores do not update, so no barrier or fence makes it see them. As with unset
//! memory, it is reported once its value is used. A load that comes before the store, as in an update in place, gets
//! the right value, and the race checker says whether that order is certain.

use std::ops::Range;
use std::rc::Rc;

use fixedbitset::FixedBitSet;

use crate::checks::code::{Category, Code};
use crate::checks::observer::{
    Area, BatchReads, Checker, ClusterStart, Extent, MemoryAccess, Observation, Subscription, describe_address,
};
use crate::checks::report::{FindingKey, Fix, Kind};
use crate::checks::taint::{Origin, Taint, Tracker, Use};
use crate::ir::{AccessKind, Instruction, Operation, Pc};
use crate::machine::lanes_of;

pub struct ReadOnlyLoads {
    /// For each region, a bit for each byte, as far as the last one that the launch has written.
    written: Vec<FixedBitSet>,
    tracker: Tracker,
}

fn is_read_only_load(instruction: &Instruction) -> bool {
    matches!(instruction.operation, Operation::Load(load) if load.is_non_coherent)
        || matches!(instruction.operation, Operation::Texture(op) if op.is_non_coherent())
}

fn report(at: &mut Observation, taint: &Taint, lane: usize, how: Use) {
    at.report(FindingKey::error(Kind::Race, taint.origin.context), |step| {
        let place = describe_address(&step.warp, taint.detail());
        let summary = format!("read-only load of {place}, which this launch has written: it may give the old value");
        taint
            .draft(step, summary, "reads it through the read-only cache", lane, how)
            .with_fix(Fix::CoherentLoad)
            .with_address(taint.detail())
    });
}

impl ReadOnlyLoads {
    /// `None` if the code has no such load.
    pub fn new(code: &Code) -> Option<Self> {
        code.any(is_read_only_load).then(|| Self { written: Vec::new(), tracker: Tracker::new(code) })
    }

    fn is_any_written(&self, region: usize, bytes: Range<usize>) -> bool {
        let written = &self.written[region];
        bytes.start < written.len() && written.contains_any_in_range(bytes.start..bytes.end.min(written.len()))
    }

    fn write(&mut self, region: usize, access: &MemoryAccess) {
        let written = &mut self.written[region];
        if written.len() < access.end {
            written.grow(access.end.next_power_of_two());
        }
        if access.is_dense() {
            return written.insert_range(access.start..access.end);
        }
        for offset in lanes_of(access.lanes).map(|lane| access.offset(lane)) {
            written.insert_range(offset..offset + access.size);
        }
    }

    fn read(&mut self, at: &mut Observation, region: usize, access: &MemoryAccess) {
        let mut origin = None;
        let mut stale = Vec::new();
        for lane in lanes_of(access.lanes) {
            let offset = access.offset(lane);
            if !self.is_any_written(region, offset..offset + access.size) {
                continue;
            }
            let origin = origin.get_or_insert_with(|| {
                Rc::new(Origin { context: at.step.context, position: at.step.position(), details: *access.addresses })
            });
            let bytes = (0..access.size).filter(|byte| self.written[region].contains(offset + byte));
            let bits = bytes.fold(0, |bits, byte| bits | 0xff << (8 * (byte % 16)));
            stale.push((lane, Taint::new(origin, lane, bits)));
        }
        self.tracker.load(at, access, &stale);
    }
}

impl Checker for ReadOnlyLoads {
    fn subscribe(&self, _: Pc, instruction: &Instruction) -> Subscription {
        Subscription { accesses: Category::of(instruction).accesses_memory(), ..Subscription::default() }
    }

    fn start(&mut self, start: &ClusterStart) {
        self.tracker.start(start);
    }

    fn add_region(&mut self, _: Extent) {
        self.written.push(FixedBitSet::new());
    }

    fn before(&mut self, at: &mut Observation) {
        self.tracker.before(at, &report);
    }

    fn can_skip(&mut self, at: &Observation, reads: &BatchReads) -> bool {
        self.tracker.is_idle(at) && !matches!(reads.area, Area::Global(region) if !self.written[region].is_empty())
    }

    fn access(&mut self, at: &mut Observation, access: &MemoryAccess) {
        let stored = self.tracker.access(at, access, &report);
        let Area::Global(region) = access.area else { return };
        if let Some((lane, taint)) = stored.first() {
            report(at, taint, *lane, Use::Store);
        }
        if access.kind != AccessKind::Read {
            self.write(region, access);
        } else if is_read_only_load(at.instruction) && !self.written[region].is_empty() {
            self.read(at, region, access);
        }
    }
}
