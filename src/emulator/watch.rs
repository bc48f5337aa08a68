//! Seeing the host touch pinned and managed memory that work in flight uses.
//!
//! Work is really done before its call returns, but it counts as in flight until the program has waited for it. Until
//! then its pages are protected in the program, and the shim reports each fault on them. The access is logged and let
//! through; the checks judge it later. A page that also holds other bytes is protected again after one instruction.
//!
//! The allocations that were freed last are protected too, since with a GPU their pages would be gone.

use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::memory::{DeviceMemory, Kind};
use super::protocol::{AfterAccess, Order, PAGE};
use crate::gpu::fingerprint::merged;
use crate::machine::memory::Region;
use crate::trace::host::{Action, Area, Clock, Epoch, MemoryKind, Stream, Timeline};

/// The shim can tell reads from writes, and run one instruction, only here.
const IS_SUPPORTED: bool = cfg!(target_arch = "x86_64");
const MOST_GUARDS: usize = 4096;
const MOST_FREED: usize = 16;
/// Each access that is let through alone takes some 30 µs. Beyond these counts, only the first to a page is seen.
const MOST_STEPS_IN_A_PAGE: u32 = 1024;
const MOST_STEPS: u32 = 20_000;

/// Bytes that work in flight uses.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Guard {
    bytes: Range<u64>,
    pages: Range<u64>,
    is_written: bool,
    /// Whether the work uses every byte. Of a kernel, only the buffers are known.
    is_exact: bool,
    chain: usize,
}

#[derive(Default)]
pub struct Watch {
    timeline: Timeline,
    last_launch: Option<Epoch>,
    /// With the time of the last work on that chain.
    guards: FxHashMap<Guard, u32>,
    /// The sizes of the pinned and managed memory that CUDA has allocated, by address.
    sizes: FxHashMap<u64, u64>,
    /// The guards of freed memory, oldest first.
    freed: VecDeque<Guard>,
    /// Whether one of those has been dropped since the program was last told.
    has_dropped_guard: bool,
    /// Those that the program has yet to be told of.
    added: Vec<Guard>,
    /// What the host had waited for when the guards were last looked through.
    retired: Clock,
    has_protected: bool,
    has_opened_pages: bool,
    steps: u32,
    steps_by_page: FxHashMap<u64, u32>,
    has_missed_some: bool,
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}

fn pages_around(bytes: &Range<u64>) -> Range<u64> {
    bytes.start / PAGE * PAGE..bytes.end.saturating_add(PAGE - 1) / PAGE * PAGE
}

impl Watch {
    /// Whether every access that could race has been seen.
    pub fn is_complete(&self) -> bool {
        IS_SUPPORTED && !self.has_missed_some
    }

    /// Takes in the process's next action.
    pub fn apply(&mut self, stream: Option<Stream>, action: &Action, memory: &DeviceMemory) {
        self.follow_lifetimes(action, memory);
        let Some(epoch) = self.timeline.apply(stream, action).and_then(|placement| placement.epoch) else { return };
        let mut guard = |area: &Area, kind: MemoryKind, is_written| {
            if let (MemoryKind::Pinned | MemoryKind::Managed, Some(hull)) = (kind, area.hull()) {
                self.guard(hull, is_written, area.repeats.is_empty(), epoch, memory);
            }
        };
        match action {
            Action::Copy { to, to_memory, from, from_memory, .. } => {
                guard(to, *to_memory, true);
                guard(from, *from_memory, false);
            }
            Action::Set { to, to_memory, .. } => guard(to, *to_memory, true),
            Action::Launch { .. } => self.last_launch = Some(epoch),
            Action::Compute { reads, writes } => {
                reads.iter().for_each(|area| guard(area, memory.cuda_kind(area.address), false));
                writes.iter().for_each(|area| guard(area, memory.cuda_kind(area.address), true));
            }
            _ => {}
        }
    }

    fn follow_lifetimes(&mut self, action: &Action, memory: &DeviceMemory) {
        let mut dropped = VecDeque::new();
        match *action {
            Action::Allocate { address, size, memory: MemoryKind::Pinned | MemoryKind::Managed, .. } => {
                if !memory.at(address).is_some_and(|(_, found)| matches!(found.kind, Kind::Registered(_))) {
                    self.sizes.insert(address, size);
                }
                let is_reused = |guard: &Guard| overlap(&guard.pages, &(address..address + size));
                (dropped, self.freed) = self.freed.drain(..).partition(is_reused);
            }
            Action::Free { address } if IS_SUPPORTED && let Some(size) = self.sizes.remove(&address) => {
                let bytes = address..address + size;
                // No chain has this number, so no wait ends the guard.
                let guard =
                    Guard { pages: pages_around(&bytes), bytes, is_written: true, is_exact: true, chain: usize::MAX };
                self.guards.insert(guard.clone(), 1);
                self.added.push(guard.clone());
                self.freed.push_back(guard);
                dropped = self.freed.drain(..self.freed.len().saturating_sub(MOST_FREED)).collect();
            }
            _ => {}
        }
        self.has_dropped_guard |= !dropped.is_empty();
        dropped.iter().for_each(|guard| _ = self.guards.remove(guard));
    }

    /// Guards the buffers that the launches since the last launch call could reach.
    pub fn launch_ended(&mut self, memory: &mut DeviceMemory) {
        for (bytes, is_changed) in std::mem::take(&mut memory.process.reached) {
            if let (Some(epoch), MemoryKind::Pinned | MemoryKind::Managed) =
                (self.last_launch, memory.cuda_kind(bytes.start))
            {
                // A launch that leaves the same bytes as before may have had others there on the way.
                let is_written = is_changed || memory.machine.region_at(bytes.start).is_some_and(Region::was_written);
                self.guard(bytes, is_written, false, epoch, memory);
            }
        }
        memory.machine.forget_writes();
    }

    fn guard(&mut self, bytes: Range<u64>, is_written: bool, is_exact: bool, epoch: Epoch, memory: &DeviceMemory) {
        let Some((whole, found)) = memory.at(bytes.start) else { return };
        if !IS_SUPPORTED || self.timeline.host().covers(epoch) {
            return;
        }
        let mut pages = pages_around(&bytes);
        if matches!(found.kind, Kind::Registered(_)) {
            // The pages at its ends also hold the program's heap or stack.
            let inside = pages.start.max(whole.start.next_multiple_of(PAGE))..pages.end.min(whole.end / PAGE * PAGE);
            self.has_missed_some |= inside != pages;
            pages = inside;
        }
        let guard = Guard { bytes, pages, is_written, is_exact, chain: epoch.chain };
        if self.guards.len() >= MOST_GUARDS && !self.guards.contains_key(&guard) {
            self.has_missed_some = true;
        } else if !guard.pages.is_empty()
            && (self.guards.insert(guard.clone(), epoch.time).is_none() || self.has_opened_pages)
        {
            self.added.push(guard);
        }
    }

    /// What brings the protection of the program's pages up to date, if it is not.
    pub fn next_order(&mut self) -> Option<Order> {
        let mut starts_afresh = std::mem::take(&mut self.has_dropped_guard);
        if !self.guards.is_empty() && self.retired != *self.timeline.host() {
            self.retired = self.timeline.host().clone();
            let count = self.guards.len();
            self.guards.retain(|guard, &mut time| !self.retired.covers(Epoch { chain: guard.chain, time }));
            starts_afresh |= self.guards.len() < count;
        }
        let mut due = std::mem::take(&mut self.added);
        if starts_afresh {
            due = self.guards.keys().cloned().collect();
            self.has_opened_pages = false;
            self.steps_by_page.clear();
        }
        if due.is_empty() && !(starts_afresh && self.has_protected) {
            return None;
        }
        self.has_protected = !due.is_empty();
        let pages = |is_written| {
            due.iter().filter(move |guard| guard.is_written == is_written).map(|guard| guard.pages.clone())
        };
        let readable = merged(pages(false));
        // A page that is hidden for other work must stay so.
        let is_uncovered = |guard: &&Guard| guard.is_written && readable.iter().any(|own| overlap(own, &guard.pages));
        let hidden =
            merged(pages(true).chain(self.guards.keys().filter(is_uncovered).map(|guard| guard.pages.clone())));
        Some(Order::Protect { starts_afresh, readable, hidden })
    }

    /// The host touches `bytes`: by one instruction, of which only the first byte is known, or by a system call.
    /// Returns an address to log, if work in flight may use it, and what the shim is to do with the pages.
    pub fn access(&mut self, bytes: Range<u64>, is_write: bool, can_step: bool) -> (Option<u64>, AfterAccess) {
        let pages = pages_around(&bytes);
        let on_pages: Vec<_> = self.guards.keys().filter(|guard| overlap(&guard.pages, &pages)).collect();
        let hits = || on_pages.iter().filter(|guard| (is_write || guard.is_written) && overlap(&guard.bytes, &bytes));
        let address = hits().map(|guard| guard.bytes.start.max(bytes.start)).min();
        let is_hidden = on_pages.iter().any(|guard| guard.is_written);
        let is_race = hits().any(|guard| guard.is_exact);
        if on_pages.is_empty() || !is_write && !is_hidden {
            return (None, if can_step { AfterAccess::Open } else { AfterAccess::Nothing });
        }
        let steps_here = self.steps_by_page.entry(pages.start).or_default();
        if can_step && !is_race && *steps_here < MOST_STEPS_IN_A_PAGE && self.steps < MOST_STEPS {
            *steps_here += 1;
            self.steps += 1;
            return (address, if is_hidden { AfterAccess::StepAndHide } else { AfterAccess::StepAndKeepReadable });
        }
        self.has_missed_some |= !is_race;
        self.has_opened_pages = true;
        (address, AfterAccess::Open)
    }
}

impl DeviceMemory {
    /// The kind of memory at an address, as the program and the host log know it. A tensor counts as device memory,
    /// although wys maps it on the host too.
    pub fn cuda_kind(&self, address: u64) -> MemoryKind {
        match self.at(address).map(|(_, found)| found.kind) {
            None => MemoryKind::Pageable,
            Some(Kind::Pinned(_) | Kind::Registered(_)) => MemoryKind::Pinned,
            Some(kind) if kind.is_managed() => MemoryKind::Managed,
            Some(_) => MemoryKind::Device,
        }
    }
}
