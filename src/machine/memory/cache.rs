//! The buffers that each memory operand used last, so that most accesses need no search.

use super::access::{Access, AccessKind};
use super::window::Window;
use super::{Memory, Region};
use crate::machine::Cause;

#[derive(Clone, Copy)]
pub(super) struct Cached<'m> {
    pub(super) window: Window<'m>,
    /// The region, if it must keep what is overwritten.
    pub(super) journal: Option<&'m Region>,
}

/// One thread's view of global memory, and what it keeps from warp to warp.
pub struct Global<'m> {
    pub memory: &'m Memory,
    pub(super) cache: [Cached<'m>; 256],
    /// For each entry of the cache, the lowest address of the last pattern that was read through it.
    pub(super) last_read: [u64; 256],
    /// Whether other threads are running blocks too.
    pub(super) is_shared: bool,
    /// Counts the instructions that wrote to global or shared memory, which is how the scheduler sees progress.
    pub writes: u64,
    /// The accesses of the current instruction, if it is observed.
    pub log: Vec<Access>,
    pub is_logging: bool,
    /// A bad read gives zeros, and a bad write is dropped.
    pub is_forgiving: bool,
    /// Atomic operations take the highest lane first.
    pub is_reversed: bool,
    /// A buffer of up to this size is likely to be written all over, if it is written at all.
    pub dense_size: u64,
}

impl<'m> Global<'m> {
    pub(super) const NOTHING: Cached<'m> = Cached { window: Window::EMPTY, journal: None };

    pub fn new(memory: &'m Memory, is_shared: bool) -> Self {
        let (writes, log, is_logging, is_forgiving, is_reversed, dense_size) = Default::default();
        let (cache, last_read) = ([Self::NOTHING; 256], [0; 256]);
        Self { memory, cache, last_read, is_shared, writes, log, is_logging, is_forgiving, is_reversed, dense_size }
    }

    /// To be called when an allocation goes away.
    pub fn forget_windows(&mut self) {
        self.cache.fill(Self::NOTHING);
    }

    /// Reads and writes keep separate halves of the cache, since only a miss notes that a region is written.
    #[inline(always)]
    pub(super) fn entry(hint: u8, kind: AccessKind) -> usize {
        usize::from(hint & 127 | u8::from(kind != AccessKind::Read) << 7)
    }

    #[inline(always)]
    pub(super) fn find(&mut self, address: u64, hint: u8, kind: AccessKind) -> Result<Cached<'m>, Cause> {
        let entry = Self::entry(hint, kind);
        if self.cache[entry].window.contains(address) {
            Ok(self.cache[entry])
        } else {
            self.look_up(address, entry, kind)
        }
    }

    #[cold]
    fn look_up(&mut self, address: u64, entry: usize, kind: AccessKind) -> Result<Cached<'m>, Cause> {
        let Some((window, region)) = self.memory.window_at(address)? else { return Ok(Self::NOTHING) };
        if kind != AccessKind::Read {
            if region.is_constant {
                return Err(Cause::Illegal(format!("{kind} at `{}`, which is constant", region.name)));
            }
            region.set_written(true);
            if region.size <= self.dense_size {
                region.prepare_to_write();
            }
        }
        self.cache[entry] = Cached { window, journal: self.memory.keeps_history.then_some(region) };
        Ok(self.cache[entry])
    }
}
