//! Overruns from one array into its neighbour, which the machine cannot tell from valid accesses.
//!
//! Before the launch, [`provenance`] finds the object or the anchor that each address is derived from. An access must
//! then stay inside that object, or inside the one that the anchor pointed into when it was set.
//!
//! PTX does not show the parts of a struct or of dynamic shared memory, so an overrun within one is not found. Nor is
//! that of a local array which is reached through an anchor.

mod provenance;

use std::ops::Range;

use provenance::{Object, Provenance, Tracer};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::checks::code::{Category, Code};
use crate::checks::observer::{
    Area, BatchReads, Checker, ClusterStart, LocatedStep, MemoryAccess, Observation, Subscription, describe_address,
    reset_slots,
};
use crate::checks::report::{Draft, FindingKey, Findings, Kind};
use crate::ir::{AccessKind, Address, AddressSpace, AsyncCopy, Instruction, Operation, Pc, RegisterId};
use crate::machine::memory::{Extent, RANK_SHIFT, RegionId};
use crate::machine::{Lanes, Launch, Memory, each_lane, first_lane, lanes_of, lanes_where};
use crate::ptx::Space;

/// An access outside an object that is not yet confirmed as its pointer's own.
struct UnconfirmedOverrun {
    object: usize,
    key: FindingKey,
    draft: Draft,
}

/// An anchor that points at the start of an object, or further into it. The start of one array is the end of another,
/// so the two are confirmed separately.
#[derive(PartialEq, Eq, Hash)]
struct AnchorTarget {
    anchor: RegisterId,
    space: Space,
    start: i64,
    is_at_start: bool,
}

pub struct Bounds {
    /// First those that the code names, and then one for each [`AnchorTarget`].
    objects: Vec<Object>,
    named_object_count: usize,
    /// For each instruction, the provenance of its accesses of each [`AccessKind`].
    provenances: Vec<[Provenance; 3]>,
    /// The anchors that accesses depend on.
    anchors: FxHashSet<RegisterId>,
    /// The anchors that are chosen among named objects, and so may hold an address within shared memory.
    anchors_of_several_objects: FxHashSet<RegisterId>,
    /// For each warp, what each anchor was last set to at each depth of calls.
    pointers: Vec<FxHashMap<(RegisterId, u32), Lanes<u64>>>,
    /// The arrays in shared memory, by address. Beside them, an anchor can point into any buffer or variable.
    shared_arrays: Vec<Object>,
    anchor_targets: FxHashMap<AnchorTarget, usize>,
    unconfirmed: Vec<UnconfirmedOverrun>,
}

/// The operands that an instruction's reads, writes and atomics go through.
fn addresses_by_kind(instruction: &Instruction) -> [Option<&Address>; 3] {
    let [first, second] = [0, 1].map(|index| instruction.addresses.get(index));
    match instruction.operation {
        // A tensor's map has its own bounds, and a copy's atomic access may be to an mbarrier.
        Operation::AsyncCopy(AsyncCopy::Small { .. } | AsyncCopy::Bulk { .. }) => [second, first, None],
        Operation::AsyncCopy(AsyncCopy::TensorLoad { .. }) => [None, first, None],
        Operation::AsyncCopy(AsyncCopy::TensorStore { .. }) => [first, None, None],
        _ if second.is_none() && Category::of(instruction).accesses_memory() => [first; 3],
        _ => [None; 3],
    }
}

/// The buffer or variable in global memory that an instruction's pointer is derived from, if the code shows one.
pub fn own_buffer(launch: &Launch, code: &Code, memory: &Memory, pc: Pc, kind: AccessKind) -> Option<Extent> {
    let address = addresses_by_kind(code.at(pc))[kind as usize]?;
    let mut tracer = Tracer::new(launch, code, memory);
    let Provenance::Object(index) = tracer.of_address(pc, address) else { return None };
    let Object { name, space, start, size, .. } = tracer.objects.swap_remove(index);
    (space == Space::Global).then_some(Extent { name, start: start as u64, size: size as u64 })
}

/// Where an area starts, as an [`Object`] of its space counts.
#[derive(Clone, Copy)]
struct AreaStart {
    space: Space,
    position: i64,
}

impl AreaStart {
    #[inline]
    fn new(at: &Observation, area: Area, base: u64) -> Self {
        match area {
            Area::Global(_) => Self { space: Space::Global, position: base as i64 },
            Area::Shared(_) | Area::Tensor(_) => Self { space: Space::Shared, position: 0 },
            Area::Local => Self { space: Space::Local, position: -i64::from(at.step.stack_top) },
        }
    }
}

impl Bounds {
    pub fn new(launch: &Launch, code: &Code, memory: &Memory) -> Self {
        let of_instruction = |tracer: &mut Tracer, pc: Pc| {
            addresses_by_kind(code.at(pc))
                .map(|address| address.map_or(Provenance::None, |it| tracer.of_address(pc, it)))
        };
        let mut tracer = Tracer::new(launch, code, memory);
        let mut provenances: Vec<_> = code.ir.all_code().map(|pc| of_instruction(&mut tracer, pc)).collect();
        let anchors_of_several_objects = tracer.trace_anchors();
        let mut anchors = FxHashSet::default();
        for (pc, known) in (0..).zip(&mut provenances) {
            for (known, with_anchors) in known.iter_mut().zip(of_instruction(&mut tracer, pc)) {
                if let (Provenance::None | Provenance::Several, Provenance::Anchor(id)) = (*known, with_anchors) {
                    *known = with_anchors;
                    anchors.insert(id);
                }
            }
        }
        let shared = code.ir.variables.iter().filter(|variable| variable.space == Space::Shared && !anchors.is_empty());
        let mut shared_arrays = Vec::from_iter(shared.map(|variable| Object::in_shared(launch, variable)));
        shared_arrays.sort_by_key(|object| (object.start, object.size));
        Self {
            named_object_count: tracer.objects.len(),
            objects: tracer.objects,
            provenances,
            anchors,
            anchors_of_several_objects,
            pointers: Vec::new(),
            shared_arrays,
            anchor_targets: FxHashMap::default(),
            unconfirmed: Vec::new(),
        }
    }

    /// Whether these bytes of an area lie inside an object, which that confirms, or else are in another space.
    #[inline]
    fn allows(&mut self, object: usize, area: AreaStart, bytes: Range<usize>) -> bool {
        let object = &mut self.objects[object];
        let is_inside = area.position + bytes.start as i64 >= object.start
            && area.position + bytes.end as i64 <= object.start + object.size;
        object.is_confirmed |= is_inside;
        is_inside || object.space != area.space
    }

    /// The index of the object that an anchor points into.
    fn target_of(&mut self, anchor: RegisterId, memory: &Memory, space: Space, pointer: i64) -> Option<usize> {
        let mut index_of = |start: i64, object: &dyn Fn() -> Object| {
            let target = AnchorTarget { anchor, space, start, is_at_start: pointer == start };
            *self.anchor_targets.entry(target).or_insert_with(|| {
                self.objects.push(Object { is_confirmed: false, ..object() });
                self.objects.len() - 1
            })
        };
        if space == Space::Shared {
            let array = self.shared_arrays.iter().rfind(|array| array.start <= pointer)?;
            return (pointer < array.start + array.size).then(|| index_of(array.start, &|| array.clone()));
        }
        let region = memory.region_at(pointer as u64).filter(|region| region.id != RegionId::Heap)?;
        Some(index_of(region.address as i64, &|| Object::of_region(region)))
    }

    #[inline(never)]
    fn access_through(&mut self, at: &mut Observation, access: &MemoryAccess, anchor: RegisterId) {
        let Some(pointers) = self.pointers[at.slot.warp].get(&(anchor, at.step.depth)) else { return };
        let area = AreaStart::new(at, access.area, access.base);
        let layout = &at.launch().program.layout;
        let may_be_shared_offset = self.anchors_of_several_objects.contains(&anchor);
        let pointers = each_lane(|lane| match pointers[lane] {
            pointer if area.space == Space::Global => pointer as i64,
            pointer if may_be_shared_offset || layout.space_of(pointer) == AddressSpace::Cluster => {
                pointer as i64 % (1 << RANK_SHIFT)
            }
            _ => -1,
        });
        let mut left = access.lanes;
        while left != 0 {
            let pointer = pointers[first_lane(left)];
            let Some(object) = self.target_of(anchor, at.step.warp.memory, area.space, pointer) else {
                left &= left - 1;
                continue;
            };
            let Object { start, size, .. } = self.objects[object];
            let same_target = if pointer == start { start..start + 1 } else { start + 1..start + size };
            let lanes = left & lanes_where(|lane| same_target.contains(&pointers[lane]));
            if !self.allows(object, area, access.start..access.end) {
                self.check_each_lane(at, &MemoryAccess { lanes, ..*access }, object, area);
            }
            left &= !lanes;
        }
    }

    #[cold]
    fn check_each_lane(&mut self, at: &mut Observation, access: &MemoryAccess, index: usize, area: AreaStart) {
        let object = &mut self.objects[index];
        let Object { start, size, .. } = *object;
        let offset = |lane| area.position - start + access.offset(lane) as i64;
        let is_inside = |lane: usize| offset(lane) >= 0 && offset(lane) + access.size as i64 <= size;
        object.is_confirmed |= lanes_of(access.lanes).any(is_inside);
        let Some(lane) = lanes_of(access.lanes).find(|&lane| !is_inside(lane)) else { return };
        let draft = |step: LocatedStep| {
            let (name, offset) = (&object.name, offset(lane));
            let distance = match offset - size {
                _ if offset < 0 => format!("{} bytes before the start of {name}", -offset),
                ..=0 => format!("just past the end of {name} ({size} bytes)"),
                past => format!("{past} bytes past the end of {name} ({size} bytes)"),
            };
            let place = describe_address(&step.warp, access.addresses[lane]);
            let summary = format!("{}-byte {} {distance}, at {place}", access.size, access.kind);
            step.draft(lane, summary, format!("makes this {}", access.kind))
        };
        let key = FindingKey::error(Kind::OutOfBounds, at.step.context);
        if object.is_confirmed {
            at.report(key, draft);
        } else if self.unconfirmed.iter().all(|known| (known.object, known.key) != (index, key)) {
            self.unconfirmed.push(UnconfirmedOverrun { object: index, key, draft: draft(at.step) });
        }
    }
}

impl Checker for Bounds {
    fn subscribe(&self, pc: Pc, instruction: &Instruction) -> Subscription {
        let is_known = |it: &Provenance| matches!(it, Provenance::Object(_) | Provenance::Anchor(_));
        let sets_anchor = |&id: &RegisterId| self.anchors.contains(&id) && !provenance::advances(instruction, id);
        Subscription {
            before: false,
            accesses: self.provenances[pc as usize].iter().any(is_known),
            after: instruction.writes.iter().any(sets_anchor),
        }
    }

    fn start(&mut self, start: &ClusterStart) {
        if !self.anchors.is_empty() {
            reset_slots(&mut self.pointers, &start.warps, FxHashMap::clear);
        }
    }

    fn can_skip(&mut self, at: &Observation, reads: &BatchReads) -> bool {
        let Provenance::Object(object) = self.provenances[reads.loads[0].pc as usize][AccessKind::Read as usize] else {
            return false;
        };
        self.allows(object, AreaStart::new(at, reads.area, reads.base), reads.start..reads.end)
    }

    fn access(&mut self, at: &mut Observation, access: &MemoryAccess) {
        match self.provenances[at.step.pc as usize][access.kind as usize] {
            Provenance::Object(object) => {
                let area = AreaStart::new(at, access.area, access.base);
                if !self.allows(object, area, access.start..access.end) {
                    self.check_each_lane(at, access, object, area);
                }
            }
            Provenance::Anchor(anchor) if access.area != Area::Local => self.access_through(at, access, anchor),
            Provenance::Anchor(_) | Provenance::Unvisited | Provenance::None | Provenance::Several => {}
        }
    }

    fn after(&mut self, at: &mut Observation) {
        for &id in at.instruction.writes.iter().filter(|id| self.anchors.contains(id)) {
            let pointers = self.pointers[at.slot.warp].entry((id, at.step.depth)).or_default();
            let slot = at.code.program.slot(id);
            lanes_of(at.step.active).for_each(|lane| pointers[lane] = at.step.warp.registers.get(slot, lane));
        }
    }

    fn needs_whole_launch(&self) -> bool {
        !self.unconfirmed.is_empty()
    }

    fn finish(&mut self, launch: &Launch, findings: &mut Findings) {
        for UnconfirmedOverrun { object, key, mut draft } in self.unconfirmed.drain(..) {
            if self.objects[object].is_confirmed {
                findings.add(launch, key, draft.position, || draft);
            } else if object < self.named_object_count {
                // A param may be the end of the buffer before, or be meant to have another's distance added to it.
                draft.summary += "; its pointer is never used inside that buffer, so it may be meant for this one";
                findings.add(launch, FindingKey { is_note: true, ..key }, draft.position, || draft);
            }
        }
    }
}
