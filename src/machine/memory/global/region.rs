//! One buffer or module variable. Its bytes are put together from its patches when they are first needed.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use super::conflicts::RegionUse;
use super::variables::Variables;
use crate::machine::memory::window::{Storage, Window};
use crate::ptx::Type;
use crate::trace::{BufferId, DataFile, ModuleId, TraceError, patches_give};

/// The unit in which old contents are kept for going back.
pub const PAGE: usize = 4096;
/// The first [`PREVIEW_SIZE`] bytes of a region this large can be read without loading the rest.
const HUGE: u64 = 1 << 26;
const PREVIEW_SIZE: u64 = 1 << 20;
/// A second copy of a region this large costs more than reading its files again does.
const VAST: u64 = 1 << 28;
const MOST_STREAMED_PATCHES: usize = 16;

static USE_CLOCK: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RegionId {
    Buffer(BufferId),
    /// By its index among the module's variables.
    Variable(ModuleId, usize),
    Heap,
    Workspace,
}

pub struct Region {
    pub id: RegionId,
    pub name: String,
    pub address: u64,
    pub size: u64,
    pub ty: Option<Type>,
    pub is_constant: bool,
    /// The module whose initialiser gives the first contents; without one they are zeros.
    variables: Option<Arc<Variables>>,
    /// Patches not yet applied, oldest first.
    patches: Vec<(u64, DataFile)>,
    storage: OnceLock<Result<Storage, TraceError>>,
    /// Its first bytes, if those have been looked at before there was storage.
    preview: OnceLock<Option<Vec<u8>>>,
    written: AtomicBool,
    /// Whether it is in its memory's list of touched regions.
    is_touched: AtomicBool,
    /// See [`Self::start_use`].
    last_use: AtomicU64,
    /// See [`Self::version`]. It is 0 until that is asked for, and again after each change.
    version: AtomicU64,
    journal: OnceLock<Journal>,
    /// How many bytes have been handed to threads in [`Self::prepare_to_write`].
    prepared: AtomicU64,
    /// How the workers of a speculative run have used it.
    pub(in crate::machine::memory) worker_use: RegionUse,
    /// Whether it had not been loaded when a speculative run began, so that the run needs no copy of its contents.
    rolls_back_by_reloading: AtomicBool,
}

/// What the pages that were written since the last checkpoint held before.
struct Journal {
    is_saved: Vec<AtomicBool>,
    pages: Mutex<Vec<(usize, SavedPage)>>,
}

/// The contents of one page. Zeros take no memory, since a kernel's output is mostly a new buffer.
pub(super) struct SavedPage(Option<Box<[u8]>>);

impl SavedPage {
    pub(super) fn new(bytes: &[u8]) -> Self {
        static ZEROS: [u8; PAGE] = [0; PAGE];
        Self((*bytes != ZEROS[..bytes.len()]).then(|| bytes.into()))
    }

    pub(super) fn copy_to(&self, page: &mut [u8]) {
        match &self.0 {
            Some(bytes) => page.copy_from_slice(bytes),
            None => page.fill(0),
        }
    }
}

impl Region {
    pub(in crate::machine::memory) fn new(id: RegionId, name: &str, address: u64, size: u64, ty: Option<Type>) -> Self {
        Self {
            id,
            name: name.into(),
            address,
            size,
            ty,
            is_constant: false,
            variables: None,
            patches: Vec::new(),
            storage: OnceLock::new(),
            preview: OnceLock::new(),
            written: AtomicBool::new(false),
            is_touched: AtomicBool::new(false),
            last_use: AtomicU64::new(0),
            version: AtomicU64::new(0),
            journal: OnceLock::new(),
            prepared: AtomicU64::new(0),
            worker_use: RegionUse::default(),
            rolls_back_by_reloading: AtomicBool::new(false),
        }
    }

    pub(in crate::machine::memory) fn initialised_by(self, variables: Arc<Variables>, is_constant: bool) -> Self {
        Self { variables: Some(variables), is_constant, ..self }
    }

    /// A copy that shares nothing with this one.
    pub(in crate::machine::memory) fn fork(&self) -> Result<Self, TraceError> {
        let mut copy = Self::new(self.id, &self.name, self.address, self.size, self.ty);
        copy.is_constant = self.is_constant;
        copy.variables = self.variables.clone();
        match self.storage.get() {
            Some(_) => copy.replace(self.bytes()?)?,
            None => copy.patches = self.patches.clone(),
        }
        Ok(copy)
    }

    pub fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.size
    }

    pub fn bytes(&self) -> Result<&[u8], TraceError> {
        Ok(self.storage()?.bytes())
    }

    /// The bytes that [`Self::fork`] copies: the contents if they are loaded, or else the list of patches.
    pub(in crate::machine::memory) fn fork_size(&self) -> usize {
        self.storage.get().map_or(size_of_val(&self.patches[..]), |_| self.size as usize)
    }

    /// Reads a few bytes. Showing the start of a huge buffer does not wait for the rest to be unpacked.
    pub fn peek(&self, offset: u64, bytes: &mut [u8]) -> Option<()> {
        let end = offset.checked_add(bytes.len() as u64).filter(|&end| end <= self.size)?;
        let is_slow_to_load = self.storage.get().is_none() && self.size >= HUGE && self.variables.is_none();
        let source = if is_slow_to_load && end <= PREVIEW_SIZE {
            self.preview.get_or_init(|| self.load_preview().ok()).as_ref()?
        } else {
            self.bytes().ok()?
        };
        bytes.copy_from_slice(&source[offset as usize..end as usize]);
        Some(())
    }

    fn load_preview(&self) -> Result<Vec<u8>, TraceError> {
        let mut preview = vec![0; PREVIEW_SIZE as usize];
        for (offset, file) in &self.patches[self.last_whole_patch().unwrap_or(0)..] {
            if *offset < PREVIEW_SIZE {
                file.read_start(&mut preview[*offset as usize..])?;
            }
        }
        Ok(preview)
    }

    /// Whether a vast region holds these bytes, found without taking memory for it. It is also false if the region is
    /// loaded or smaller, or has so many patches that loading it is the better way to find out.
    pub fn is_vast_and_holds(&self, bytes: &[u8]) -> bool {
        let patches = &self.patches[self.last_whole_patch().unwrap_or(0)..];
        let is_worth_it = self.size >= VAST && patches.len() <= MOST_STREAMED_PATCHES;
        let is_only_patches = self.storage.get().is_none() && self.variables.is_none();
        // Loading will report a file that cannot be read.
        is_worth_it && is_only_patches && patches_give(patches, bytes).unwrap_or(false)
    }

    /// The bytes, to change outside a launch. What they held is not kept for going back.
    pub fn bytes_mut(&mut self) -> Result<&mut [u8], TraceError> {
        self.storage()?;
        self.set_written(true);
        self.storage.get_mut().expect("it was just loaded").as_mut().map(Storage::bytes_mut).map_err(|e| e.clone())
    }

    /// Gives the region new contents, without reading its old ones.
    pub fn replace(&mut self, bytes: &[u8]) -> Result<(), TraceError> {
        let mut storage = self.allocate()?;
        storage.bytes_mut().copy_from_slice(bytes);
        self.keep_in(storage);
        Ok(())
    }

    /// From now on its contents are those of `storage`, which has its size.
    pub fn keep_in(&mut self, storage: Storage) {
        self.storage = Ok(storage).into();
        self.patches.clear();
        self.set_written(true);
    }

    /// Whether a kernel may have changed it since [`super::Memory::forget_writes`].
    pub fn was_written(&self) -> bool {
        self.written.load(Relaxed)
    }

    pub(in crate::machine::memory) fn set_written(&self, written: bool) {
        self.written.store(written, Relaxed);
        if written {
            self.version.store(0, Relaxed);
        }
    }

    /// A number for the present contents, between launches. No other contents, of any region, ever get the same.
    pub fn version(&self) -> u64 {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        if self.version.load(Relaxed) == 0 {
            self.version.store(NEXT.fetch_add(1, Relaxed), Relaxed);
        }
        self.version.load(Relaxed)
    }

    /// A time from which [`Self::is_used_since`] can tell whether a kernel has read or written a region.
    pub fn start_use() -> u64 {
        USE_CLOCK.fetch_add(1, Relaxed) + 1
    }

    pub fn is_used_since(&self, time: u64) -> bool {
        self.last_use.load(Relaxed) >= time
    }

    pub fn note_use(&self) {
        // Threads share the field, so it is written only when it changes.
        let now = USE_CLOCK.load(Relaxed);
        if !self.is_used_since(now) {
            self.last_use.fetch_max(now, Relaxed);
        }
    }

    pub(in crate::machine::memory) fn window(&self) -> Result<Window<'_>, TraceError> {
        self.note_use();
        Ok(self.storage()?.window(self.address))
    }

    /// For a region that is about to be written all over. The threads that call this share the work.
    pub fn prepare_to_write(&self) {
        const PIECE: u64 = Storage::HUGE_PAGE as u64;
        let Some(Ok(storage)) = self.storage.get() else { return };
        while self.prepared.load(Relaxed) < self.size {
            let start = self.prepared.fetch_add(PIECE, Relaxed).min(self.size);
            storage.prepare_to_write(start as usize..self.size.min(start + PIECE) as usize);
        }
    }

    /// Puts a file's bytes at an offset. It is not read until the region's contents are needed.
    pub fn patch(&mut self, offset: u64, file: &DataFile) -> Result<(), TraceError> {
        if offset > self.size {
            let cause = format!("it goes to offset {offset} of `{}`, which has {} bytes", self.name, self.size);
            return Err(TraceError::file(file.name(), cause));
        }
        *self.version.get_mut() = 0;
        match self.storage.get_mut() {
            Some(Ok(storage)) => drop(file.read_into(&mut storage.bytes_mut()[offset as usize..])?),
            _ => self.patches.push((offset, file.clone())),
        }
        self.preview.take();
        Ok(())
    }

    fn storage(&self) -> Result<&Storage, TraceError> {
        self.storage.get_or_init(|| self.load()).as_ref().map_err(Clone::clone)
    }

    fn allocate(&self) -> Result<Storage, TraceError> {
        let cause = |error| format!("cannot allocate its {} bytes: {error}", self.size);
        Storage::zeroed(self.size as usize).map_err(|error| TraceError::file(&self.name, cause(error)))
    }

    /// Whatever came before the last patch that covers everything need not be read.
    fn last_whole_patch(&self) -> Option<usize> {
        self.patches.iter().rposition(|(offset, file)| *offset == 0 && file.size() == Some(self.size))
    }

    fn load(&self) -> Result<Storage, TraceError> {
        let whole = self.last_whole_patch();
        let mapped = whole.filter(|_| self.size >= Storage::LARGE as u64).and_then(|at| self.patches[at].1.plain());
        let (mut storage, rest) = match mapped.and_then(|file| Storage::copy_of(&file).ok()) {
            Some(storage) => (storage, whole.unwrap_or(0) + 1),
            None => (self.allocate()?, whole.unwrap_or(0)),
        };
        if let (None, Some(variables), RegionId::Variable(_, index)) = (whole, &self.variables, self.id) {
            variables.initialise(index, storage.bytes_mut())?;
        }
        for (offset, file) in &self.patches[rest..] {
            file.read_into(&mut storage.bytes_mut()[*offset as usize..])?;
        }
        Ok(storage)
    }

    /// Returns whether it had not been touched.
    pub(super) fn mark_touched(&self) -> bool {
        !self.is_touched.load(Relaxed) && !self.is_touched.swap(true, Relaxed)
    }

    /// Keeps the mark only while there is something to clear or to undo, and returns whether there is.
    pub(super) fn stays_touched(&mut self, is_speculating: bool) -> bool {
        let journal = self.journal.get_mut().map(|journal| journal.pages.get_mut().expect("no thread panics"));
        let stays = journal.is_some_and(|pages| !pages.is_empty()) || self.was_written() || is_speculating;
        *self.is_touched.get_mut() = stays;
        stays
    }

    /// A worker of a speculative run calls this before it uses the region.
    pub(super) fn roll_back_by_reloading_if_unloaded(&self) {
        if self.storage.get().is_none() {
            self.rolls_back_by_reloading.store(true, Relaxed);
        }
    }

    /// Undoes the writes of a speculative run, other than those in the undo log.
    pub(in crate::machine::memory) fn reload_if_changed(&mut self) {
        if !self.logs_old_contents() && self.worker_use.was_changed() {
            self.storage.take();
            *self.prepared.get_mut() = 0;
        }
    }

    pub(in crate::machine::memory) fn end_speculation(&mut self) {
        self.worker_use = RegionUse::default();
        *self.rolls_back_by_reloading.get_mut() = false;
    }

    /// Whether [`Self::save_pages`] is needed to undo a write.
    pub(in crate::machine::memory) fn logs_old_contents(&self) -> bool {
        !self.rolls_back_by_reloading.load(Relaxed)
    }

    /// Keeps the old contents of the pages that `len` bytes at `address` lie in, unless they are kept already.
    #[inline]
    pub(in crate::machine::memory) fn save_pages(&self, address: u64, len: usize) {
        let offset = address.wrapping_sub(self.address) as usize;
        let journal = self.journal.get_or_init(|| Journal {
            is_saved: (0..(self.size as usize).div_ceil(PAGE)).map(|_| false.into()).collect(),
            pages: Mutex::default(),
        });
        for page in offset / PAGE..=offset.saturating_add(len.max(1) - 1) / PAGE {
            if journal.is_saved.get(page).is_some_and(|saved| !saved.load(Ordering::Acquire)) {
                self.save_page(journal, page);
            }
        }
    }

    #[cold]
    fn save_page(&self, journal: &Journal, page: usize) {
        let start = page * PAGE;
        let old = &mut [0; PAGE][..PAGE.min(self.size as usize - start)];
        let Some(part) = self.window().ok().and_then(|all| all.part(self.address + start as u64, old.len())) else {
            return;
        };
        part.copy_to(old);
        // No worker writes to a page until it is marked, so the copy of the first to mark it is the old contents.
        if !journal.is_saved[page].swap(true, Ordering::AcqRel) {
            let saved = SavedPage::new(old);
            journal.pages.lock().expect("no thread panics").push((page, saved));
        }
    }

    pub(super) fn take_saved_pages(&mut self) -> Vec<(usize, SavedPage)> {
        let Some(journal) = self.journal.get_mut() else { return Vec::new() };
        let pages = std::mem::take(journal.pages.get_mut().expect("no thread panics"));
        pages.iter().for_each(|&(page, _)| *journal.is_saved[page].get_mut() = false);
        pages
    }
}
