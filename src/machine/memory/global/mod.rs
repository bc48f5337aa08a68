//! Global memory: the live buffers and the variables of the loaded modules.

pub mod conflicts;
mod freed;
mod heap;
mod history;
mod region;
mod variables;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use rustc_hash::FxHashMap;

pub use freed::FreedBuffer;
use freed::FreedBuffers;
pub use heap::Heap;
pub use history::Undo;
pub use region::{PAGE, Region, RegionId};
pub use variables::Variables;

use super::layout::{Layout, WORKSPACE};
use super::window::Window;
use crate::numeric::texture;
use crate::ptx::{Module, Space, Type};
use crate::trace::{self, BufferId, ModuleId, TraceError};

/// The most bytes that a module's variable may have.
const MAX_VARIABLE: u64 = 1 << 35;
const GRID_BARRIER_SIZE: u64 = 256;

#[derive(Clone, Copy)]
struct Placement {
    start: u64,
    room: u64,
}

pub struct Memory {
    regions: BTreeMap<RegionId, Region>,
    /// The regions that hold at least a byte.
    by_address: BTreeMap<u64, RegionId>,
    modules: FxHashMap<ModuleId, Arc<Variables>>,
    /// Where the variables of a module are to go, if not to the usual addresses.
    placements: FxHashMap<ModuleId, Placement>,
    freed: FreedBuffers,
    heap: Mutex<Heap>,
    /// The texture and surface objects, in the order of their handles; `None` if they are not known.
    pub textures: Option<Arc<[texture::Object]>>,
    /// Held for an atomic operation while several threads run blocks.
    pub(super) atomics: Mutex<()>,
    pub(in crate::machine) keeps_history: bool,
    /// The regions that may have been used since their marks were last cleared. Work that is done for each launch goes
    /// through these, since a program may have thousands of buffers that the launch does not use.
    touched: Mutex<Vec<RegionId>>,
    is_speculating: bool,
}

/// Holds only the device heap.
impl Default for Memory {
    fn default() -> Self {
        let mut memory = Self {
            regions: BTreeMap::new(),
            by_address: BTreeMap::new(),
            modules: FxHashMap::default(),
            placements: FxHashMap::default(),
            freed: FreedBuffers::default(),
            heap: Mutex::default(),
            textures: None,
            atomics: Mutex::default(),
            keeps_history: false,
            touched: Mutex::default(),
            is_speculating: false,
        };
        memory.clear_heap();
        memory
    }
}

impl Memory {
    /// A copy that shares nothing with this one.
    pub fn fork(&self) -> Result<Self, TraceError> {
        let mut copy = Self {
            modules: self.modules.clone(),
            placements: self.placements.clone(),
            freed: self.freed.clone(),
            heap: self.heap().clone().into(),
            textures: self.textures.clone(),
            ..Self::default()
        };
        for region in self.regions() {
            copy.insert(region.fork()?);
        }
        Ok(copy)
    }

    /// A copy with other PTX in the place of module `id`. A variable that has been changed keeps its contents, if the new
    /// module has one of its name and size.
    pub fn fork_with_module(&self, id: ModuleId, module: Arc<Module>) -> Result<Self, TraceError> {
        let is_replaced = |region: &RegionId| matches!(region, RegionId::Variable(owner, _) if *owner == id);
        let mut copy = self.fork()?;
        copy.regions.retain(|region, _| !is_replaced(region));
        copy.by_address.retain(|_, region| !is_replaced(region));
        let old = copy.modules.remove(&id);
        copy.add_module(id, module)?;
        for region in self.regions().filter(|region| is_replaced(&region.id)) {
            if let (RegionId::Variable(_, index), Some(old)) = (region.id, &old)
                && let Some(counterpart) = copy.counterpart(region, id)
            {
                let mut initial = vec![0; region.size as usize];
                old.initialise(index, &mut initial)?;
                if region.bytes()? != initial {
                    copy.region_mut(counterpart).replace(region.bytes()?)?;
                }
            }
        }
        Ok(copy)
    }

    /// The region here that stands for one of another memory, which differs from this one only in its modules.
    /// A variable is looked for by its name in `module`.
    pub fn counterpart(&self, region: &Region, module: ModuleId) -> Option<RegionId> {
        let id = match region.id {
            RegionId::Variable(..) => RegionId::Variable(module, self.modules.get(&module)?.index(&region.name)?),
            id => id,
        };
        self.regions.get(&id).is_some_and(|found| found.size == region.size).then_some(id)
    }

    /// Adds a buffer of zeros at addresses that no other region has.
    pub fn add_buffer(&mut self, id: BufferId, name: &str, addresses: Range<u64>, ty: Option<Type>) {
        self.insert(Region::new(RegionId::Buffer(id), name, addresses.start, addresses.end - addresses.start, ty));
    }

    /// Takes a buffer away, so that an access to it is out of bounds.
    pub fn remove_buffer(&mut self, id: BufferId) -> Option<Region> {
        let region = self.regions.remove(&RegionId::Buffer(id))?;
        if region.size > 0 {
            self.by_address.remove(&region.address);
        }
        Some(region)
    }

    /// Takes a buffer away, so that an access to it is a use after free.
    pub fn free_buffer(&mut self, id: BufferId, before_launch: usize) {
        if let Some(Region { name, address, size, .. }) = self.remove_buffer(id) {
            self.freed.push(FreedBuffer { name, address, size, before_launch });
        }
    }

    /// Provides the zeroed counter with which a cooperative launch synchronises its grid.
    pub fn reset_grid_barrier(&mut self) {
        self.insert(Region::new(RegionId::Workspace, "(grid barrier)", WORKSPACE, GRID_BARRIER_SIZE, None));
    }

    /// Gives the device heap this many bytes. CUDA allows another size only in a new context, so the heap starts empty.
    pub fn limit_heap(&mut self, bytes: u64) -> Result<(), String> {
        if self.heap().limit == bytes {
            return Ok(());
        }
        if bytes > Heap::MOST {
            return Err(format!("the device heap has {bytes} bytes, and the limit is {}", Heap::MOST));
        }
        let heap = Heap::new(bytes);
        let Range { start, end } = heap.addresses();
        if let Some(other) = self.overlapping(start, end - start).filter(|other| other.id != RegionId::Heap) {
            return Err(format!("`{}` overlaps the device heap, which wys keeps at {start:#x}", other.name));
        }
        self.replace_heap(heap);
        Ok(())
    }

    /// Frees all of the device heap, as the end of a context does.
    pub fn clear_heap(&mut self) {
        self.replace_heap(Heap::default());
    }

    fn replace_heap(&mut self, heap: Heap) {
        let Range { start, end } = heap.addresses();
        self.insert(Region::new(RegionId::Heap, "(heap)", start, end - start, None));
        self.heap = heap.into();
    }

    fn insert(&mut self, region: Region) {
        if let Some(old) = self.regions.get(&region.id).filter(|old| old.size > 0) {
            self.by_address.remove(&old.address);
        }
        if region.size > 0 {
            self.by_address.insert(region.address, region.id);
        }
        if region.was_written() {
            self.touch(&region);
        }
        self.regions.insert(region.id, region);
    }

    /// Has [`Self::add_module`] put a module's constants at `start`, and its globals `room` bytes further on.
    pub fn place_module(&mut self, id: ModuleId, start: u64, room: u64) {
        self.placements.insert(id, Placement { start, room });
    }

    /// Gives a module's variables their memory, unless they have it.
    pub fn add_module(&mut self, id: ModuleId, module: Arc<Module>) -> Result<Arc<Variables>, TraceError> {
        if let Some(variables) = self.modules.get(&id) {
            return Ok(variables.clone());
        }
        let usual = Layout::new(id, &module);
        let layout = self.placements.get(&id).map_or(usual, |place| usual.moved(place.start, place.room));
        let variables = Variables::with_layout(layout, module);
        for (index, variable) in variables.module.variables().iter().enumerate() {
            if let Some(other) =
                variables.address(index).and_then(|at| self.overlapping(at, variable.size().min(MAX_VARIABLE)))
            {
                let cause =
                    format!("wys would put `{}` where `{}` lies, at {:#x}", variable.name, other.name, other.address);
                return Err(variables.module.error_at(variable.offset, cause).into());
            }
        }
        self.add_variables(id, variables.into())
    }

    /// A region that has any of these addresses.
    pub fn overlapping(&self, address: u64, size: u64) -> Option<&Region> {
        let (_, id) = self.by_address.range(..address + size).next_back()?;
        Some(&self.regions[id]).filter(|other| size > 0 && other.address + other.size > address)
    }

    /// As [`Self::add_module`], for a caller that has chosen where the variables lie.
    pub fn add_variables(&mut self, id: ModuleId, variables: Arc<Variables>) -> Result<Arc<Variables>, TraceError> {
        for (index, variable) in variables.module.variables().iter().enumerate() {
            let Some(address) = variables.address(index) else { continue };
            if variable.size() > MAX_VARIABLE {
                return Err(variables.module.error_at(variable.offset, "a variable may have at most 32 GiB").into());
            }
            let too_large = |cause| variables.module.error_at(variable.offset, format!("`{}` {cause}", variable.name));
            trace::limits::check_fits(variable.size()).map_err(too_large)?;
            // Compilers declare most variables as bytes, which says nothing about what they hold.
            let ty = Some(variable.ty).filter(|&ty| ty != Type::B8);
            let region = Region::new(RegionId::Variable(id, index), &variable.name, address, variable.size(), ty);
            self.insert(region.initialised_by(variables.clone(), variable.space == Space::Const));
        }
        self.modules.insert(id, variables.clone());
        Ok(variables)
    }

    pub fn regions(&self) -> impl Iterator<Item = &Region> {
        self.regions.values()
    }

    /// The live buffers, then the variables of `module`.
    pub fn visible_regions(&self, module: ModuleId) -> impl Iterator<Item = &Region> {
        let buffers = self.regions.range(..RegionId::Variable(ModuleId(0), 0));
        let variables = self.regions.range(RegionId::Variable(module, 0)..=RegionId::Variable(module, usize::MAX));
        buffers.chain(variables).map(|(_, region)| region)
    }

    /// `None` for a buffer that is not live, or a variable that has no memory.
    pub fn live_region(&self, id: RegionId) -> Option<&Region> {
        self.regions.get(&id)
    }

    pub fn region(&self, id: RegionId) -> &Region {
        &self.regions[&id]
    }

    pub fn region_mut(&mut self, id: RegionId) -> &mut Region {
        self.touch(self.region(id));
        self.regions.get_mut(&id).expect("callers name only live regions")
    }

    /// Takes a region's contents from `other`.
    pub fn copy_region(&mut self, other: &Self, id: RegionId) -> Result<(), TraceError> {
        self.insert(other.region(id).fork()?);
        Ok(())
    }

    /// The regions that start at or before `address` and after it, nearest on each side.
    pub fn neighbours(&self, address: u64) -> [Option<&Region>; 2] {
        let below = self.by_address.range(..=address).next_back();
        let above = self.by_address.range(address..).next();
        [below, above].map(|entry| entry.map(|(_, id)| &self.regions[id]))
    }

    pub fn region_at(&self, address: u64) -> Option<&Region> {
        let (_, id) = self.by_address.range(..=address).next_back()?;
        Some(&self.regions[id]).filter(|region| region.contains(address))
    }

    /// The region that a pointer leads into or just past, and the start of its object there. In the heap that is an
    /// allocation, or the pointer itself if its memory has been freed.
    pub fn pointee(&self, pointer: u64) -> Option<(&Region, u64)> {
        let region = self.region_at(pointer).or_else(|| self.region_at(pointer.wrapping_sub(1)))?;
        if region.id != RegionId::Heap {
            return Some((region, region.address));
        }
        let heap = self.heap();
        let allocation = heap.nearest(pointer).filter(|allocation| pointer <= allocation.end);
        let start = allocation.map(|allocation| allocation.start).or(heap.was_freed(pointer).then_some(pointer))?;
        Some((region, start))
    }

    /// The freed buffer that last held `address`, unless a live region holds it now.
    pub fn freed_at(&self, address: u64) -> Option<&FreedBuffer> {
        if self.region_at(address).is_some() {
            return None;
        }
        self.freed.newest_first().find(|buffer| address.wrapping_sub(buffer.address) < buffer.size)
    }

    /// All that a kernel may reach around `address` without leaving its allocation.
    pub(super) fn window_at(&self, address: u64) -> Result<Option<(Window<'_>, &Region)>, TraceError> {
        let Some(region) = self.region_at(address) else { return Ok(None) };
        self.touch(region);
        if self.is_speculating && !self.keeps_history {
            region.roll_back_by_reloading_if_unloaded();
        }
        let window = match region.id {
            RegionId::Heap => {
                let Some(allocation) = self.heap().nearest(address) else { return Ok(None) };
                region.window()?.part(allocation.start, (allocation.end - allocation.start) as usize)
            }
            _ => Some(region.window()?),
        };
        Ok(window.filter(|window| window.contains(address)).map(|window| (window, region)))
    }

    /// Writes as a kernel would, so that it can be undone. `None` if it is out of bounds.
    pub fn poke(&mut self, address: u64, bytes: &[u8]) -> Option<()> {
        let (window, region) = self.window_at(address).ok()??;
        let part = window.part(address, bytes.len())?;
        if self.keeps_history {
            region.save_pages(address, bytes.len());
        }
        region.set_written(true);
        part.copy_from(bytes);
        Some(())
    }

    pub fn heap(&self) -> MutexGuard<'_, Heap> {
        self.heap.lock().expect("no thread panics")
    }

    /// The bytes that [`Self::fork`] copies.
    pub fn fork_size(&self) -> usize {
        self.regions().map(Region::fork_size).sum()
    }
}
