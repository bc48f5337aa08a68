//! Which regions have been written, and how to undo that: for going back in time, and after a failed speculation.

use rustc_hash::FxHashMap;

use super::region::SavedPage;
use super::{Memory, PAGE, Region, RegionId};
use crate::trace::{ModuleId, TraceError};

/// What it takes to bring memory back to an earlier moment of a launch.
#[derive(Default)]
pub struct Undo {
    pages: FxHashMap<(RegionId, usize), SavedPage>,
}

impl Undo {
    /// Makes this undo what `later` does as well.
    pub fn absorb(&mut self, later: Self) {
        for (page, old) in later.pages {
            self.pages.entry(page).or_insert(old);
        }
    }

    /// Makes this leave a region as it is.
    pub fn spare(&mut self, region: RegionId) {
        self.pages.retain(|&(id, _), _| id != region);
    }

    /// The pages that it restores, each by its number in its region.
    pub fn pages(&self) -> impl Iterator<Item = (RegionId, usize)> {
        self.pages.keys().copied()
    }

    /// At most this, since pages of zeros take none.
    pub fn heap_size(&self) -> usize {
        self.pages.len() * PAGE
    }
}

impl Memory {
    pub(super) fn touch(&self, region: &Region) {
        if region.mark_touched() {
            self.touched.lock().expect("no thread panics").push(region.id);
        }
    }

    /// Calls `visit` on each touched region. Those that it leaves unmarked no longer count as touched.
    fn visit_touched(&mut self, mut visit: impl FnMut(&mut Region)) {
        self.touched.get_mut().expect("no thread panics").retain(|id| {
            let Some(region) = self.regions.get_mut(id) else { return false };
            visit(region);
            region.stays_touched(self.is_speculating)
        });
    }

    /// The regions that may have been changed since [`Self::forget_writes`], in the order of their ids.
    pub fn written_regions(&self) -> impl Iterator<Item = &Region> {
        let mut touched = self.touched.lock().expect("no thread panics").clone();
        touched.sort_unstable();
        touched.dedup();
        touched.into_iter().filter_map(|id| self.regions.get(&id)).filter(|region| region.was_written())
    }

    /// Those of them that are among the [`Self::visible_regions`] of a module.
    pub fn written_visible_regions(&self, module: ModuleId) -> impl Iterator<Item = &Region> {
        self.written_regions().filter(move |region| match region.id {
            RegionId::Buffer(_) => true,
            RegionId::Variable(owner, _) => owner == module,
            RegionId::Heap | RegionId::Workspace => false,
        })
    }

    pub fn forget_writes(&mut self) {
        self.visit_touched(|region| region.set_written(false));
    }

    /// From now on, keeps what kernels overwrite, for [`Self::take_undo`].
    pub fn keep_history(&mut self, keep: bool) {
        self.keeps_history = keep;
        self.take_undo();
    }

    /// What undoes the writes since the last call.
    pub fn take_undo(&mut self) -> Undo {
        let mut undo = Undo::default();
        self.visit_touched(|region| {
            undo.pages.extend(region.take_saved_pages().into_iter().map(|(page, old)| ((region.id, page), old)));
        });
        undo
    }

    /// The last page of a region may be short.
    fn page_mut(&mut self, id: RegionId, page: usize) -> Result<&mut [u8], TraceError> {
        let bytes = self.region_mut(id).bytes_mut()?;
        let end = bytes.len().min((page + 1) * PAGE);
        Ok(&mut bytes[page * PAGE..end])
    }

    pub fn undo(&mut self, undo: &Undo) -> Result<(), TraceError> {
        for (&(id, page), old) in &undo.pages {
            old.copy_to(self.page_mut(id, page)?);
        }
        Ok(())
    }

    /// Undoes the writes since the last [`Self::take_undo`], and returns what [`Self::redo`] takes to make them again.
    pub fn rewind(&mut self) -> Result<Undo, TraceError> {
        let mut pages = self.take_undo();
        for (&(id, page), old) in &mut pages.pages {
            let bytes = self.page_mut(id, page)?;
            let new = SavedPage::new(bytes);
            std::mem::replace(old, new).copy_to(bytes);
        }
        Ok(pages)
    }

    /// Leaves memory, and its history, as they were before [`Self::rewind`].
    pub fn redo(&mut self, writes: &Undo) -> Result<(), TraceError> {
        self.keep_history(true);
        for (id, page) in writes.pages() {
            let region = self.region_mut(id);
            region.save_pages(region.address + (page * PAGE) as u64, PAGE);
        }
        self.undo(writes)
    }

    /// From now on, the writes of worker threads can be rolled back. If history is kept, its undo must have been taken.
    pub(in crate::machine) fn begin_speculation(&mut self) {
        self.is_speculating = true;
    }

    /// Undoes all writes since [`Self::begin_speculation`]. Another attempt tracks the regions that this one should have,
    /// or else all of them.
    pub(in crate::machine) fn roll_back(&mut self, tracks_all: bool) -> Result<(), TraceError> {
        if tracks_all {
            self.regions().for_each(|region| self.touch(region));
        }
        self.visit_touched(|region| {
            region.reload_if_changed();
            if tracks_all {
                region.worker_use.always_track();
            } else {
                region.worker_use.keep_for_next_attempt();
            }
        });
        let undo = self.take_undo();
        self.undo(&undo)
    }

    pub(in crate::machine) fn end_speculation(&mut self) {
        self.is_speculating = false;
        self.visit_touched(Region::end_speculation);
        if !self.keeps_history {
            self.take_undo();
        }
    }
}
