//! Global memory: the live buffers and the variables of the loaded modules.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use rustc_hash::FxHashMap;

use super::heap::Heap;
use super::layout::{HEAP, HEAP_SIZE, WORKSPACE};
use super::region::{PAGE, Region, RegionId};
use super::variables::Variables;
use super::window::Window;
use crate::ptx::Space;
use crate::trace::{self, Buffer, BufferId, ModuleId, Patch, Target, Trace, TraceError, suggestion};

pub struct Memory {
    pub trace: Arc<Trace>,
    regions: BTreeMap<RegionId, Region>,
    /// The regions that hold at least a byte.
    by_address: BTreeMap<u64, RegionId>,
    modules: FxHashMap<ModuleId, Arc<Variables>>,
    freed: Vec<BufferId>,
    heap: Mutex<Heap>,
    /// Held for an atomic operation while several threads run blocks.
    pub(super) atomics: Mutex<()>,
    pub(in crate::machine) keeps_history: bool,
}

/// What it takes to bring memory back to an earlier moment of a launch.
#[derive(Default)]
pub struct Undo {
    pages: FxHashMap<(RegionId, usize), Box<[u8]>>,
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

    pub fn heap_size(&self) -> usize {
        self.pages.len() * PAGE
    }
}

impl Memory {
    /// Memory before the first launch of a trace.
    pub fn new(trace: Arc<Trace>) -> Self {
        let (regions, by_address, modules, freed, heap, atomics) = Default::default();
        let mut memory = Self { trace, regions, by_address, modules, freed, heap, atomics, keeps_history: false };
        memory.insert(Region::new(RegionId::Heap, "(heap)", HEAP, HEAP_SIZE, None));
        memory
    }

    /// A copy that shares nothing with this one.
    pub fn fork(&self) -> Result<Self, TraceError> {
        let mut copy = Self::new(self.trace.clone());
        (copy.modules, copy.freed, copy.heap) = (self.modules.clone(), self.freed.clone(), self.heap().clone().into());
        for region in self.regions() {
            copy.insert(region.fork()?);
        }
        Ok(copy)
    }

    /// A copy for a trace that is this one's with other PTX for `module`, and perhaps with more buffers at the end.
    /// A variable that has been changed keeps its contents, if its name and size are the same.
    pub fn fork_for(&self, trace: Arc<Trace>, module: ModuleId) -> Result<Self, TraceError> {
        let is_replaced = |id: &RegionId| matches!(id, RegionId::Variable(owner, _) if *owner == module);
        let mut copy = Self { trace: trace.clone(), ..self.fork()? };
        copy.regions.retain(|id, _| !is_replaced(id));
        copy.by_address.retain(|_, id| !is_replaced(id));
        let old = copy.modules.remove(&module);
        copy.load_module(module)?;
        for region in self.regions() {
            if let (RegionId::Variable(_, index), Some(old)) = (region.id, &old)
                && let Some(id) = copy.counterpart(region, module).filter(|_| is_replaced(&region.id))
            {
                let mut initial = vec![0; region.size as usize];
                old.initialise(index, &mut initial)?;
                if region.bytes()? != initial {
                    copy.region_mut(id).replace(region.bytes()?)?;
                }
            }
        }
        (self.trace.buffers.len()..trace.buffers.len()).for_each(|index| copy.allocate(BufferId(index)));
        Ok(copy)
    }

    /// The region here that stands for one of another memory, whose trace differs from this one's only in its PTX.
    /// A variable is looked for by its name in `module`.
    pub fn counterpart(&self, region: &Region, module: ModuleId) -> Option<RegionId> {
        let id = match region.id {
            RegionId::Variable(..) => RegionId::Variable(module, self.modules.get(&module)?.index(&region.name)?),
            id => id,
        };
        self.regions.get(&id).is_some_and(|found| found.size == region.size).then_some(id)
    }

    pub fn allocate(&mut self, id: BufferId) {
        let Buffer { name, address, size, ty, .. } = self.trace.buffer(id);
        self.insert(Region::new(RegionId::Buffer(id), name, *address, *size, *ty));
    }

    pub fn free(&mut self, id: BufferId) {
        if let Some(region) = self.regions.remove(&RegionId::Buffer(id)).filter(|region| region.size > 0) {
            self.by_address.remove(&region.address);
            self.freed.extend((!self.trace.buffer(id).pooled).then_some(id));
        }
    }

    fn insert(&mut self, region: Region) {
        if region.size > 0 {
            self.by_address.insert(region.address, region.id);
        }
        self.regions.insert(region.id, region);
    }

    /// Does what the host did before a launch: frees, allocates and writes.
    pub fn prepare(&mut self, launch: &trace::Launch) -> Result<(), TraceError> {
        launch.free.iter().for_each(|&id| self.free(id));
        for &id in &launch.alloc {
            let Buffer { name, address, size, .. } = self.trace.buffer(id);
            // The trace has been checked for buffers that overlap each other.
            if let Some(other) =
                self.overlapping(*address, *size).filter(|other| !matches!(other.id, RegionId::Buffer(_)))
            {
                return Err(launch.error(format!(
                    "buffer `{name}` overlaps `{}`, which wys keeps at {:#x}",
                    other.name, other.address
                )));
            }
            self.allocate(id);
        }
        if launch.cooperative {
            self.insert(Region::new(RegionId::Workspace, "(grid barrier)", WORKSPACE, 256, None));
        }
        self.apply(launch, &launch.before)
    }

    /// Applies a launch's `before` or `after`.
    pub fn apply(&mut self, launch: &trace::Launch, patches: &[Patch]) -> Result<(), TraceError> {
        for patch in patches {
            let id = self.resolve(launch, &patch.target)?;
            self.region_mut(id).patch(patch.offset, &patch.file)?;
        }
        Ok(())
    }

    pub fn resolve(&mut self, launch: &trace::Launch, target: &Target) -> Result<RegionId, TraceError> {
        let name = match target {
            Target::Buffer(id) => return Ok(RegionId::Buffer(*id)),
            Target::Symbol(name) => name,
        };
        let variables = self.load_module(launch.module)?;
        let index = variables.index(name).filter(|&index| variables.address(index).is_some());
        index.map(|index| RegionId::Variable(launch.module, index)).ok_or_else(|| {
            let hint = suggestion(name, variables.module.variables().iter().map(|variable| variable.name.as_str()));
            launch.error(format!("{} has no .global or .const variable `{name}`{hint}", variables.module.name()))
        })
    }

    /// Gives a module's variables their memory, unless they have it.
    pub fn load_module(&mut self, id: ModuleId) -> Result<Arc<Variables>, TraceError> {
        if let Some(variables) = self.modules.get(&id) {
            return Ok(variables.clone());
        }
        let variables = Variables::new(id, self.trace.module(id)?);
        for (index, variable) in variables.module.variables().iter().enumerate() {
            if let Some(other) =
                variables.address(index).and_then(|at| self.overlapping(at, variable.size().min(1 << 35)))
            {
                let cause =
                    format!("wys would put `{}` where `{}` lies, at {:#x}", variable.name, other.name, other.address);
                return Err(variables.module.error_at(variable.offset, cause).into());
            }
        }
        self.add_variables(id, variables.into())
    }

    fn overlapping(&self, address: u64, size: u64) -> Option<&Region> {
        let (_, id) = self.by_address.range(..address + size).next_back()?;
        Some(&self.regions[id]).filter(|other| size > 0 && other.address + other.size > address)
    }

    /// As [`Self::load_module`], for a caller that has chosen where the variables lie.
    pub fn add_variables(&mut self, id: ModuleId, variables: Arc<Variables>) -> Result<Arc<Variables>, TraceError> {
        for (index, variable) in variables.module.variables().iter().enumerate() {
            let Some(address) = variables.address(index) else { continue };
            if variable.size() > 1 << 35 {
                return Err(variables.module.error_at(variable.offset, "a variable may have at most 32 GiB").into());
            }
            let too_large = |cause| variables.module.error_at(variable.offset, format!("`{}` {cause}", variable.name));
            trace::limits::check_fits(variable.size()).map_err(too_large)?;
            // Compilers declare most variables as bytes, which says nothing about what they hold.
            let ty = Some(variable.ty).filter(|&ty| ty != crate::ptx::Type::B8);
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

    pub fn region(&self, id: RegionId) -> &Region {
        &self.regions[&id]
    }

    pub fn region_mut(&mut self, id: RegionId) -> &mut Region {
        self.regions.get_mut(&id).expect("the trace was checked to name only live buffers")
    }

    /// Takes a region's contents from `other`.
    pub fn copy_region(&mut self, other: &Self, id: RegionId) -> Result<(), TraceError> {
        self.insert(other.region(id).fork()?);
        Ok(())
    }

    /// The regions that start at or before `address` and after it, nearest on each side.
    pub fn neighbours(&self, address: u64) -> [Option<&Region>; 2] {
        let (below, above) = (self.by_address.range(..=address).next_back(), self.by_address.range(address..).next());
        [below, above].map(|entry| entry.map(|(_, id)| &self.regions[id]))
    }

    pub fn region_at(&self, address: u64) -> Option<&Region> {
        let (_, id) = self.by_address.range(..=address).next_back()?;
        Some(&self.regions[id]).filter(|region| region.contains(address))
    }

    /// The freed buffer that last held `address`.
    pub fn freed_at(&self, address: u64) -> Option<&Buffer> {
        let mut freed = self.freed.iter().rev().map(|&id| self.trace.buffer(id));
        freed.find(|buffer| address.wrapping_sub(buffer.address) < buffer.size)
    }

    /// All that a kernel may reach around `address` without leaving its allocation.
    pub(super) fn window_at(&self, address: u64) -> Result<Option<(Window<'_>, &Region)>, TraceError> {
        let Some(region) = self.region_at(address) else { return Ok(None) };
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

    /// The bytes that have been read in, which is what [`Self::fork`] copies.
    pub fn loaded_size(&self) -> usize {
        self.regions().map(Region::loaded_size).sum()
    }

    pub fn forget_writes(&mut self) {
        self.regions().for_each(|region| region.set_written(false));
    }

    /// From now on, keeps what kernels overwrite, for [`Self::take_undo`].
    pub fn keep_history(&mut self, keep: bool) {
        self.keeps_history = keep;
        self.take_undo();
    }

    /// What undoes the writes since the last call.
    pub fn take_undo(&mut self) -> Undo {
        let mut undo = Undo::default();
        for (&id, region) in &mut self.regions {
            undo.pages.extend(region.take_saved_pages().into_iter().map(|(page, old)| ((id, page), old)));
        }
        undo
    }

    pub fn undo(&mut self, undo: &Undo) -> Result<(), TraceError> {
        for (&(id, page), old) in &undo.pages {
            self.region_mut(id).bytes_mut()?[page * PAGE..][..old.len()].copy_from_slice(old);
        }
        Ok(())
    }
}
