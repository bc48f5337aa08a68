//! Who writes the elements that differ. A few runs in other orders cannot find all that the order could change.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use super::nudges::{float_type, step_near};
use crate::machine::memory::{Access, AccessKind, AddressSpace};
use crate::machine::{Marks, Observer, Pc, Program, Step, WarpId, lanes_of};
use crate::ptx::{Kind, Type};
use crate::trace::Scalar;

/// The writes to one element.
#[derive(Default)]
pub struct Writes {
    pub count: u32,
    /// Whether lanes of one store gave it different values, of which a GPU may keep any.
    pub has_conflict: bool,
    /// Whether threads compete for it with `atom.cas` or `atom.exch`.
    pub is_swapped: bool,
    /// Its type, if it is a sum of floats that several threads add to.
    pub sum_type: Option<Type>,
    /// The most that rounding can have changed it in one write.
    pub largest_step: f64,
    last_writer: Option<(WarpId, usize, u64)>,
}

pub struct Writers {
    marks: Marks,
    /// By address, with the element's type.
    elements: BTreeMap<u64, (Type, Writes)>,
    /// Whether floats were added atomically in shared memory.
    pub sums_in_shared: bool,
}

impl Writers {
    pub fn new(program: &Program, watched: impl Iterator<Item = (u64, Type)>) -> Self {
        let elements = watched.map(|(address, ty)| (address, (ty, Writes::default()))).collect();
        Self { marks: Marks::new(program, |pc| program.instruction(pc).stores), elements, sums_in_shared: false }
    }

    pub fn of(&self, address: u64) -> Option<&Writes> {
        self.elements.get(&address).map(|(_, writes)| writes)
    }

    fn note(&mut self, step: &Step, access: &Access, lane: usize) {
        let (program, start) = (&step.warp.launch.program, access.addresses[lane]);
        let added = (access.kind == AccessKind::Atomic && program.mnemonic(step.pc).contains(".add"))
            .then(|| float_type(program, step.pc))
            .flatten()
            .map(|(ty, _)| ty);
        self.sums_in_shared |= added.is_some() && program.layout.space_of(start) == AddressSpace::Cluster;
        let touched = self.elements.range_mut(start.saturating_sub(7)..start.saturating_add(access.size.into()));
        for (&address, (ty, writes)) in touched.filter(|(address, (ty, _))| **address + ty.size() as u64 > start) {
            writes.count += 1;
            writes.is_swapped |= program.mnemonic(step.pc).split('.').any(|part| matches!(part, "cas" | "exch"));
            if let Some((warp, other, clock)) = writes.last_writer.replace((step.warp.id, lane, step.clock)) {
                let value = |id, lane| step.warp.registers.get(program.register(id).slot, lane);
                let differs =
                    || program.instruction(step.pc).reads.iter().any(|&id| value(id, lane) != value(id, other));
                writes.has_conflict |= access.kind == AccessKind::Write
                    && clock == step.clock
                    && access.addresses[other] == start
                    && differs();
                // Plain stores from several warps are a sum under a lock, if the kernel has one.
                let is_locked_sum = access.kind == AccessKind::Write
                    && ty.kind() == Kind::Float
                    && program.order_matters
                    && warp != step.warp.id;
                writes.sum_type = added.or(is_locked_sum.then_some(*ty)).or(writes.sum_type);
            }
            let Some(float) = added.or(Some(*ty).filter(|ty| ty.kind() == Kind::Float)) else { continue };
            let size = float.size() as u64;
            for at in (address / size * size..address + ty.size() as u64).step_by(size as usize) {
                let mut bytes = [0; 8];
                step.warp.peek(lane, at, &mut bytes[..float.size()]);
                let value = Scalar::from_bytes(float, &bytes[..float.size()]).float().filter(|value| value.is_finite());
                writes.largest_step = writes.largest_step.max(step_near(float, value.unwrap_or(0.0)));
            }
        }
    }
}

impl Observer for Writers {
    fn next_of_interest(&self, _: WarpId, pc: Pc) -> Pc {
        self.marks.next(pc)
    }

    fn after(&mut self, step: &Step, accesses: &[Access]) -> ControlFlow<()> {
        for access in accesses.iter().filter(|access| access.kind != AccessKind::Read) {
            lanes_of(access.lanes).for_each(|lane| self.note(step, access, lane));
        }
        ControlFlow::Continue(())
    }
}
