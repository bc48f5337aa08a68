//! Overruns from one array into its neighbour, which the machine cannot tell from valid accesses.
//!
//! Before the launch, [`roots`] finds the object or the anchor that each address is derived from. An access must then
//! stay inside that object, or inside the one that the anchor pointed into when it was set.
//!
//! It misses overruns within a struct or within dynamic shared memory, and those of a local array that is reached
//! through an anchor.

mod roots;

use roots::{Object, Root, Tracer};
use rustc_hash::{FxHashMap, FxHashSet};

use super::finding::{Draft, Findings, Key, Kind};
use super::site::{Role, Site, Sites};
use super::stretches::Reads;
use super::touch::{Area, Touch, describe};
use super::watch::{Checker, Here, Moment, Start, Wants, renew};
use crate::machine::memory::{AccessKind, AddressSpace, RANK_SHIFT, RegionId};
use crate::machine::{Lanes, Launch, Memory, Pc, Position, RegisterId, each_lane, first_lane, lanes_of, lanes_where};
use crate::ptx::Space;

pub struct Bounds {
    objects: Vec<Object>,
    /// For each instruction, the root of its accesses of each [`AccessKind`].
    targets: Vec<[Root; 3]>,
    /// The anchors that accesses depend on, and those of them that may hold an address within shared memory.
    anchors: FxHashSet<RegisterId>,
    merged: FxHashSet<RegisterId>,
    /// For each warp, what each anchor was last set to at each depth of calls.
    pointers: Vec<FxHashMap<(RegisterId, u32), Lanes<u64>>>,
    /// The objects that an anchor can point into, in order.
    candidates: Vec<Object>,
    /// The copy of a candidate that is believed or not for one anchor, when that points at its start or further in.
    /// The start of one array is the end of another.
    claims: FxHashMap<(RegisterId, usize, bool), usize>,
    /// Findings whose objects are not yet believed.
    doubted: Vec<(usize, Key, Position, Draft)>,
}

/// The operands that an instruction's accesses of each kind go through.
fn operands(site: &Site) -> [Option<usize>; 3] {
    match site.role {
        Role::Load | Role::Store | Role::Atomic | Role::MatrixMove => [site.addresses().next(); 3],
        Role::Asynchronous if site.opcode() == "mbarrier" => [site.addresses().next(); 3],
        // A tensor's map has its own bounds, and an atomic access may be to an mbarrier.
        Role::Asynchronous if site.opcode() == "cp" && site.addresses().count() > 1 => {
            [Some(1), Some(0), None].map(|operand| operand.filter(|&operand| site.parts(operand).len() == 1))
        }
        _ => [None; 3],
    }
}

/// The space of an area, and where it starts as an [`Object`] counts.
fn frame_of(at: &Moment, area: Area, base: u64) -> (Space, i64) {
    match area {
        Area::Global(_) => (Space::Global, base as i64),
        Area::Shared(_) => (Space::Shared, 0),
        Area::Local => (Space::Local, -i64::from(at.step.stack_top)),
    }
}

impl Bounds {
    pub fn new(launch: &Launch, sites: &Sites, memory: &Memory) -> Self {
        let mut tracer = Tracer::new(launch, sites, memory);
        let roots_of = |tracer: &mut Tracer, pc: Pc| {
            operands(sites.at(pc)).map(|operand| operand.map_or(Root::Nothing, |operand| tracer.operand(pc, operand)))
        };
        let mut targets: Vec<_> = (0..sites.all.len() as Pc).map(|pc| roots_of(&mut tracer, pc)).collect();
        let (merged, mut anchors) = (tracer.trace_anchors(), FxHashSet::default());
        for (pc, targets) in (0..).zip(&mut targets) {
            for (target, root) in targets.iter_mut().zip(roots_of(&mut tracer, pc)) {
                if let (Root::Nothing | Root::Several, Root::Anchor(id)) = (*target, root) {
                    *target = root;
                    anchors.insert(id);
                }
            }
        }
        let regions = memory.regions().filter(|region| region.id != RegionId::Heap && !anchors.is_empty());
        let shared = sites.program.variables.iter().filter(|variable| variable.space == Space::Shared);
        let mut candidates: Vec<_> = regions.map(Object::of_region).collect();
        candidates.extend(shared.map(|variable| Object::in_shared(launch, variable)));
        candidates.sort_by_key(|object| (object.space == Space::Shared, object.start, object.size));
        let (pointers, claims, doubted) = Default::default();
        Self { objects: tracer.objects, targets, anchors, merged, pointers, candidates, claims, doubted }
    }

    /// Whether the bytes between these ends of an area lie inside an object, or else are none of its business.
    #[inline]
    fn holds(&mut self, index: usize, (space, base): (Space, i64), [start, end]: [usize; 2]) -> bool {
        let object = &mut self.objects[index];
        let is_inside = base + start as i64 >= object.start && base + end as i64 <= object.start + object.size;
        object.is_believed |= is_inside;
        is_inside || object.space != space
    }

    #[inline(never)]
    fn touch_through(&mut self, at: &mut Moment, touch: &Touch, anchor: RegisterId) {
        let Some(pointers) = self.pointers[at.seat.warp].get(&(anchor, at.step.depth)) else { return };
        let (layout, is_merged) = (&at.launch().program.layout, self.merged.contains(&anchor));
        let (frame @ (space, _), mut left) = (frame_of(at, touch.area, touch.base), touch.lanes);
        let pointers = each_lane(|lane| match pointers[lane] {
            pointer if space == Space::Global => pointer as i64,
            pointer if is_merged || layout.space_of(pointer) == AddressSpace::Cluster => {
                pointer as i64 % (1 << RANK_SHIFT)
            }
            _ => -1,
        });
        while left != 0 {
            let pointer = pointers[first_lane(left)];
            let place = (space == Space::Shared, pointer);
            let after =
                self.candidates.partition_point(|object| (object.space == Space::Shared, object.start) <= place);
            let found = after.checked_sub(1).map(|index| (index, &self.candidates[index]));
            let Some((index, object)) = found.filter(|(_, own)| own.space == space && pointer < own.start + own.size)
            else {
                left &= left - 1;
                continue;
            };
            let is_at_start = pointer == object.start;
            let alike = if is_at_start { pointer..pointer + 1 } else { object.start + 1..object.start + object.size };
            let lanes = left & lanes_where(|lane| alike.contains(&pointers[lane]));
            let claim = *self.claims.entry((anchor, index, is_at_start)).or_insert_with(|| {
                self.objects.push(Object { is_believed: false, ..object.clone() });
                self.objects.len() - 1
            });
            if !self.holds(claim, frame, [touch.start, touch.end]) {
                self.report(at, &Touch { lanes, ..*touch }, claim, frame.1);
            }
            left &= !lanes;
        }
    }

    #[cold]
    fn report(&mut self, at: &mut Moment, touch: &Touch, index: usize, base: i64) {
        let (object, key, step) = (&mut self.objects[index], Key::error(Kind::OutOfBounds, at.step.spot), at.step);
        let origin = base - object.start;
        let offset = |lane| origin + touch.offset(lane) as i64;
        let is_inside = |&lane: &usize| offset(lane) >= 0 && offset(lane) + touch.size as i64 <= object.size;
        object.is_believed |= lanes_of(touch.lanes).any(|lane| is_inside(&lane));
        let Some(lane) = lanes_of(touch.lanes).find(|lane| !is_inside(lane)) else { return };
        let draft = |step: Here| {
            let (Object { name, size, .. }, offset) = (&*object, offset(lane));
            let distance = match offset - size {
                _ if offset < 0 => format!("{} bytes before the start of {name}", -offset),
                ..=0 => format!("just past the end of {name} ({size} bytes)"),
                past => format!("{past} bytes past the end of {name} ({size} bytes)"),
            };
            let place = describe(&step.warp, touch.addresses[lane]);
            let summary = format!("{}-byte {} {distance}, at {place}", touch.size, touch.kind);
            Draft::at(step, lane, summary, format!("makes this {}", touch.kind))
        };
        if object.is_believed {
            at.report(key, draft);
        } else if self.doubted.iter().all(|&(object, known, ..)| (object, known) != (index, key)) {
            self.doubted.push((index, key, step.position(), draft(step)));
        }
    }
}

impl Checker for Bounds {
    fn wants(&self, pc: Pc, site: &Site) -> Wants {
        let has_root = |root: &Root| matches!(root, Root::Object(_) | Root::Anchor(_));
        let after = site.info.writes.iter().any(|&id| self.anchors.contains(&id) && !roots::advances(site, id));
        Wants { before: false, touches: self.targets[pc as usize].iter().any(has_root), after }
    }

    fn start(&mut self, start: &Start) {
        if !self.anchors.is_empty() {
            renew(&mut self.pointers, &start.warps, FxHashMap::clear);
        }
    }

    fn spares(&mut self, at: &Moment, reads: &Reads) -> bool {
        let Root::Object(index) = self.targets[reads.loads[0].pc as usize][AccessKind::Read as usize] else {
            return false;
        };
        self.holds(index, frame_of(at, reads.area, reads.base), [reads.start, reads.end])
    }

    fn touch(&mut self, at: &mut Moment, touch: &Touch) {
        let frame = frame_of(at, touch.area, touch.base);
        let root = self.targets[at.step.pc as usize][touch.kind as usize];
        match root {
            Root::Object(index) if !self.holds(index, frame, [touch.start, touch.end]) => {
                self.report(at, touch, index, frame.1)
            }
            Root::Anchor(anchor) if touch.area != Area::Local => self.touch_through(at, touch, anchor),
            _ => {}
        }
    }

    fn after(&mut self, at: &mut Moment) {
        for &id in at.site.info.writes.iter().filter(|id| self.anchors.contains(id)) {
            let pointers = self.pointers[at.seat.warp].entry((id, at.step.depth)).or_default();
            let slot = at.sites.program.register(id).slot;
            lanes_of(at.step.active).for_each(|lane| pointers[lane] = at.registers().get(slot, lane));
        }
    }

    fn finish(&mut self, launch: &Launch, findings: &mut Findings) {
        for (_, key, moment, draft) in self.doubted.drain(..).filter(|(index, ..)| self.objects[*index].is_believed) {
            findings.add(launch, key, moment, || draft);
        }
    }
}
