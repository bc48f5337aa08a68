//! Taking an access to the shadow of its memory, and to the detector unless it can be put off.

use super::Races;
use super::archive::WordId;
use super::detector::Detector;
use super::lines::GlobalShadow;
use super::numbering::Numbering;
use super::shadow::Record;
use super::shared::{Deferred, DeferredShape, SharedShadow, zones_of};
use super::vector_clock::Actor;
use crate::checks::calling_context::CallingContext;
use crate::checks::observer::{Area, MemoryAccess, Observation};
use crate::ir::AccessKind;
use crate::machine::lanes_of;

impl Races<'_> {
    /// Takes in an access that `actor` makes: the step's warp, or one of its agents.
    #[inline]
    pub(super) fn access_by(&mut self, at: &mut Observation, access: &MemoryAccess, actor: Actor) {
        let step = at.step;
        while self.classes.len() <= step.context.0 as usize {
            let pc = at.contexts().pc(CallingContext(self.classes.len() as u32));
            self.classes.push(self.classes[pc as usize]);
        }
        let kind = match access.kind {
            AccessKind::Read => AccessKind::Read,
            _ if self.classes[step.pc as usize].is_atomic => AccessKind::Atomic,
            _ => AccessKind::Write,
        };
        let record = Record::new(step.clock, step.context, kind, self.numbering.number(actor));
        if let Area::Shared(rank) = access.area {
            let zones = zones_of(access.start..access.end, self.zone_shift);
            let outlasts_barriers = self.is_clustered || Numbering::is_agent(record);
            let block = at.slot.block_of_rank(rank);
            if outlasts_barriers {
                self.note_guest(at, access, rank, record);
            }
            let meets_agents = Numbering::is_agent(record) || !self.shared[block].in_flight.is_empty();
            if meets_agents && self.meet_in_flight(at, access, block, record) {
                return;
            }
            let shadow = &mut self.shared[block];
            let is_deferred = !outlasts_barriers && shadow.can_defer(kind, zones);
            shadow.note_use(kind, zones, outlasts_barriers);
            if is_deferred {
                let shape = DeferredShape::Single(access.size);
                return shadow.defer(Deferred { record, zones, lanes: access.lanes, addresses: *access.lows, shape });
            }
        }
        self.check(at, access, record);
    }

    /// See [`SharedShadow::meet_in_flight`].
    #[inline(never)]
    fn meet_in_flight(&mut self, at: &Observation, access: &MemoryAccess, block: usize, record: Record) -> bool {
        let contents = if record.is_write() { self.contents(at, access) } else { &[] };
        let zone_shift = self.zone_shift;
        let (mut detector, _, shared) = self.detector(at, access);
        shared[block].meet_in_flight(&mut detector, access, record, contents, zone_shift)
    }

    /// The detector for the area of an access, and the shadows that it works on.
    #[inline(always)]
    fn detector<'d, 'o>(
        &'d mut self,
        at: &'d Observation<'o>,
        access: &MemoryAccess,
    ) -> (Detector<'d, 'o>, &'d mut [Option<GlobalShadow>], &'d mut [SharedShadow]) {
        let order = self.order.of_warp(at.slot, at.step.warp.id);
        let (first_word, expiry) = if let Area::Shared(rank) = access.area {
            let block = at.slot.block_of_rank(rank);
            let started = self.shared[block].started;
            // A barrier ends a warp's accesses, unless other blocks can reach the memory. It never ends an agent's.
            let synced = if self.is_clustered { 0 } else { order.block_synced() };
            (WordId::shared(block), [synced.max(started), started])
        } else {
            (WordId::global(access.base), [0; 2])
        };
        let detector = Detector {
            at,
            numbering: self.numbering,
            classes: &self.classes,
            agents: &self.order.agents,
            order,
            first_word,
            is_shared: matches!(access.area, Area::Shared(_)),
            expiry,
            history: &mut self.history,
            known_write: None,
        };
        (detector, &mut self.global, &mut self.shared)
    }

    #[inline(never)]
    fn check(&mut self, at: &mut Observation, access: &MemoryAccess, record: Record) {
        let contents = if record.is_write() { self.contents(at, access) } else { &[] };
        if let Area::Global(region) = access.area {
            let Some(shadow) = &mut self.global[region] else { return };
            let effects = &at.instruction.effects;
            let is_ordinary = effects.order.is_none() && effects.asynchrony.is_none();
            if is_ordinary && shadow.try_enter(access, record, contents).is_some() {
                return;
            }
            for offset in lanes_of(access.lanes).map(|lane| access.offset(lane)) {
                shadow.expand(offset..offset + access.size, &mut self.history.pool);
            }
        }
        let zone_shift = self.zone_shift;
        let (mut detector, global, shared) = self.detector(at, access);
        let heads = match access.area {
            Area::Global(region) => global[region].as_mut().map(|shadow| shadow.words.heads()),
            Area::Shared(rank) => {
                let zones = zones_of(access.start..access.end, zone_shift);
                shared[at.slot.block_of_rank(rank)].flush(&mut detector, zones, access.base)
            }
            Area::Local | Area::Tensor(_) => None,
        };
        let Some(heads) = heads else { return };
        detector.check(heads, record, access, contents);
        for index in 0..self.history.races.len() {
            self.report(at, access, self.history.races[index]);
        }
        self.history.races.clear();
    }

    /// What memory holds from the start of an access on.
    #[inline]
    fn contents<'o>(&self, at: &Observation<'o>, access: &MemoryAccess) -> &'o [u8] {
        let view = at.step.warp;
        let contents = match access.area {
            Area::Global(region) => {
                view.memory.region(self.regions[region]).bytes().ok().map(|all| &all[access.start..])
            }
            _ => view.shared.bytes_from((access.base + access.start as u64 - self.launch.program.layout.shared) as u32),
        };
        contents.unwrap_or_default()
    }
}
