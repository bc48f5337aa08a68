//! The fast path to memory, for a warp whose addresses form an affine pattern. It leaves all faults to the slower ways.

use bytemuck::Pod;

use super::Port;
use super::footprint::Footprint;
use super::view::{Cached, GlobalView};
use crate::machine::memory::access::{AccessKind, Address, storing_lane};
use crate::machine::memory::layout::AddressSpace;
use crate::machine::memory::window::Patterned;
use crate::machine::registers::lanes::{GROUP, by_groups};
use crate::machine::registers::pattern::{AffinePattern, Pointer};

impl Port<'_, '_> {
    /// The allocation that is likely to hold `address`.
    #[inline(always)]
    fn likely_window(&mut self, at: &Address, pattern: &AffinePattern, address: u64, kind: AccessKind) -> Cached<'_> {
        match at.space {
            AddressSpace::Shared => Cached::unwatched(self.shared.window(self.rank)),
            AddressSpace::Global => self.global.cache[GlobalView::entry(at.hint, kind)],
            _ if pattern.is_scattered() => Cached::NOTHING,
            _ => self.any_window(at, address, kind),
        }
    }

    #[inline(never)]
    fn any_window(&mut self, at: &Address, address: u64, kind: AccessKind) -> Cached<'_> {
        let cached = self.window(at.space, address, at.hint, kind);
        // A pattern is read for inactive lanes too, which must not count as conflicts.
        if kind == AccessKind::Read && cached.watched.is_some() { Cached::NOTHING } else { cached }
    }

    /// The places of all lanes, active or not.
    #[inline(always)]
    pub fn pattern_to_read<A: Pointer, T>(
        &mut self,
        at: &Address,
        pattern: &AffinePattern,
    ) -> Option<Patterned<'_, T>> {
        let lowest = pattern.lowest::<A>(at.offset);
        let entry = GlobalView::entry(at.hint, AccessKind::Read);
        if at.space != AddressSpace::Global {
            return self.likely_window(at, pattern, lowest, AccessKind::Read).window.pattern(pattern, lowest);
        }
        let places = self.global.cache[entry].window.pattern(pattern, lowest)?;
        // An operand usually moves on by the same stride each time. The processor's own prefetcher cannot see that,
        // since all operands share the same few machine instructions.
        if let Patterned::Contiguous(places) = &places {
            places.prefetch(lowest.wrapping_sub(std::mem::replace(&mut self.global.last_read[entry], lowest)));
        }
        Some(places)
    }

    /// Stores for all lanes. Returns false, having done nothing, unless they are contiguous in each group.
    #[inline(always)]
    pub fn store_contiguous<A: Pointer, T: Pod>(
        &mut self,
        at: &Address,
        pattern: &AffinePattern,
        value: impl Fn(usize) -> T,
    ) -> bool {
        let lowest = pattern.lowest::<A>(at.offset);
        let tracker = self.global.tracker;
        let Cached { window, watched } = self.likely_window(at, pattern, lowest, AccessKind::Write);
        let Some(Patterned::Contiguous(mut places)) = window.pattern::<T>(pattern, lowest) else { return false };
        if let Some(region) = watched {
            Footprint { region, tracker, kind: AccessKind::Write }.add_groups(pattern, lowest, size_of::<T>());
        }
        // Groups may overlap, but the lanes of one do not.
        let lane = |turn: usize| turn ^ storing_lane(0, size_of::<T>()) & !(GROUP - 1);
        by_groups(
            &mut places,
            #[inline(always)]
            |_, turn| value(lane(turn)),
            #[inline(always)]
            |places, turn, value| places.set(lane(turn), value),
        );
        self.global.writes += 1;
        true
    }
}
