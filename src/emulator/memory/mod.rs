//! Every kind of allocation.
//!
//! Device memory is the interpreter's own. Pinned and managed memory is mapped in both processes. Memory that the
//! program has only registered is copied in before each launch, and what the kernel changed is copied back.

mod arena;
mod copy;
mod registered;
mod repeats;
mod reserved;
mod shared_file;
mod variables;
mod view;

use std::collections::BTreeSet;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use indicatif::HumanBytes;
use rustc_hash::FxHashMap;

pub use self::arena::ALIGNMENT;
use self::arena::Arena;
pub use self::copy::{Extent, Fill, Rows, Transfer};
use self::repeats::Repeats;
pub use self::repeats::{LaunchKey, Recall};
use self::reserved::Reserved;
pub use self::reserved::{GRANULARITY, Properties};
use self::variables::Copies;
use super::failure::{Failure, Outcome, Status, require, valid};
use super::host::Host;
use crate::machine::Memory;
use crate::machine::memory::{Layout, RegionId, Storage, Variables};
use crate::ptx::{Module, Space};
use crate::record::remote::Link;
use crate::record::wire::{MemoryEvent, MemoryKind};
use crate::record::{Process, RangeMap};
use crate::trace::document::VariableArea;
use crate::trace::{BufferId, ModuleId, TraceError};

const HOST_PAGE: u64 = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// With its memory pool, or 0.
    Device(u64),
    Managed,
    /// A PyTorch tensor's storage. It is mapped in both processes, and the program says which bytes it has written.
    Tensor,
    /// With its flags.
    Pinned(u32),
    Registered(u32),
    Variable {
        is_managed: bool,
    },
}

pub struct Allocation {
    pub kind: Kind,
    /// The context or module whose end frees it.
    pub owner: u64,
    region: RegionId,
    /// By the start of a chunk.
    fingerprints: FxHashMap<u64, Fingerprint>,
}

#[derive(Default)]
struct Fingerprint {
    hash: u64,
    /// The region's version when the hash was taken.
    version: u64,
}

pub struct DeviceMemory {
    pub machine: Memory,
    /// What the recorder knows of it.
    pub process: Process,
    /// How many launches have been saved, by which a use after free is dated.
    pub launches: usize,
    /// Bytes of device memory in all, and in use.
    pub capacity: u64,
    pub used: u64,
    pub most_used_by_graphs: u64,
    buffers_made: usize,
    modules_made: usize,
    host: Host,
    device: Arena,
    shared: Arena,
    allocations: RangeMap<Allocation>,
    registered: BTreeSet<u64>,
    repeats: Repeats,
    reserved: Reserved,
    copies: Copies,
    /// Where the program can read what it was given by pointer.
    constants: FxHashMap<Vec<u8>, u64>,
}

impl Kind {
    pub fn is_managed(self) -> bool {
        matches!(self, Self::Managed | Self::Variable { is_managed: true })
    }

    pub fn is_on_host(self) -> bool {
        !matches!(self, Self::Device(_) | Self::Variable { is_managed: false })
    }
}

/// The interpreter could not get the memory behind a region.
impl From<TraceError> for Failure {
    fn from(error: TraceError) -> Self {
        Self::Refused(Status::MemoryAllocation, error.to_string())
    }
}

impl DeviceMemory {
    pub fn new(capacity: u64, host: Host, link: &mut Link) -> io::Result<Self> {
        let device = Arena::for_device(link)?;
        host.keep_out_of(device.range.clone());
        Ok(Self {
            machine: Memory::default(),
            process: Process::with_id(host.process),
            launches: 0,
            capacity,
            used: 0,
            most_used_by_graphs: 0,
            buffers_made: 0,
            modules_made: 0,
            device,
            shared: Arena::shared(host.process, link)?,
            host,
            allocations: RangeMap::default(),
            registered: BTreeSet::new(),
            repeats: Repeats::default(),
            reserved: Reserved::default(),
            copies: Copies::default(),
            constants: FxHashMap::default(),
        })
    }

    pub fn at(&self, address: u64) -> Option<(Range<u64>, &Allocation)> {
        self.allocations.at(address)
    }

    pub fn all(&self) -> impl Iterator<Item = (Range<u64>, &Allocation)> {
        self.allocations.overlapping(0..u64::MAX)
    }

    pub fn allocate(&mut self, size: u64, kind: Kind, owner: u64) -> Outcome<u64> {
        if size == 0 {
            return Ok(0);
        }
        let free = self.capacity - if kind.is_on_host() { 0 } else { self.used };
        if size > free {
            let cause = format!("an allocation of {} was refused: {} are free", HumanBytes(size), HumanBytes(free));
            return Err(Failure::Explained(Status::MemoryAllocation, cause));
        }
        let arena = if kind.is_on_host() { &mut self.shared } else { &mut self.device };
        // The host's accesses to these are watched page by page, so each has pages of its own.
        let (room, alignment) = match kind {
            Kind::Managed | Kind::Pinned(_) => (size.next_multiple_of(HOST_PAGE), HOST_PAGE),
            Kind::Tensor if size >= Storage::HUGE_PAGE as u64 => (size, Storage::HUGE_PAGE as u64),
            _ => (size, ALIGNMENT),
        };
        let address = arena.allocate(room, alignment).ok_or_else(|| {
            let cause = format!("there are no addresses left for {}; see `ulimit -v`", HumanBytes(size));
            Failure::Refused(Status::MemoryAllocation, cause)
        })?;
        self.used += if kind.is_on_host() { 0 } else { size };
        self.add_buffer(address..address + size, kind, owner);
        Ok(address)
    }

    /// Makes the allocation at `address` quick to fill.
    pub fn prepare_to_write(&self, address: u64) {
        self.machine.region_at(address).inspect(|region| region.prepare_to_write());
    }

    pub fn register(&mut self, address: u64, size: u64, flags: u32, owner: u64) -> Outcome {
        valid(size > 0 && !self.device.range.contains(&address))?;
        let range = address..address.checked_add(size).ok_or(Status::InvalidValue)?;
        require(self.allocations.overlapping(range.clone()).next().is_none(), Status::HostMemoryAlreadyRegistered)?;
        [range.start, range.end - 1].into_iter().try_for_each(|at| self.host.read_into(at, &mut [0]))?;
        self.registered.insert(address);
        self.add_buffer(range, Kind::Registered(flags), owner);
        Ok(())
    }

    fn add_buffer(&mut self, range: Range<u64>, kind: Kind, owner: u64) {
        let id = BufferId(self.buffers_made);
        self.buffers_made += 1;
        self.machine.add_buffer(id, &format!("allocation{}", id.0), range.clone(), None);
        let region = RegionId::Buffer(id);
        if let Some(storage) = self.shared.storage(range.start, range.end - range.start) {
            self.machine.region_mut(region).keep_in(storage);
        }
        self.allocations.insert(range.clone(), Allocation { kind, owner, region, fingerprints: FxHashMap::default() });
        let has_unseen_writes = kind.is_on_host() && kind != Kind::Tensor;
        let kind = match kind {
            Kind::Managed => MemoryKind::Managed,
            _ if has_unseen_writes => MemoryKind::Shared,
            _ => MemoryKind::Device,
        };
        self.process.apply(MemoryEvent::Allocated { range, kind, device: None, owner });
    }

    /// Ends the allocation that starts at `address`, if it is of a kind that the caller may end.
    pub fn free(&mut self, address: u64, may_end: impl Fn(Kind) -> bool) -> Outcome {
        valid(self.at(address).is_some_and(|(range, found)| range.start == address && may_end(found.kind)))?;
        valid(!self.reserved.is_mapped(address))?;
        self.end_allocation(address);
        Ok(())
    }

    fn end_allocation(&mut self, address: u64) {
        for (range, Allocation { kind, region, .. }) in self.allocations.remove(address..address + 1) {
            if let RegionId::Buffer(id) = region {
                self.machine.free_buffer(id, self.launches);
                self.used -= if kind.is_on_host() { 0 } else { range.end - range.start };
                if !self.reserved.has(address) {
                    self.device.free(address);
                }
                self.shared.free(address);
            }
        }
        self.registered.remove(&address);
        self.process.apply(MemoryEvent::Freed { address });
    }

    pub fn free_all_of(&mut self, owner: u64) -> Outcome {
        let owned = self.all().filter(|(_, found)| found.owner == owner).map(|(range, _)| range.start);
        Vec::from_iter(owned).into_iter().try_for_each(|address| self.free(address, |_| true))
    }

    /// Gives a module's variables their memory.
    pub fn load(&mut self, module: Arc<Module>, owner: u64) -> Outcome<(ModuleId, Arc<Variables>)> {
        const ROOM_FOR_CONSTANTS: u64 = VariableArea::ROOM_FOR_CONSTANTS;
        let id = ModuleId(self.modules_made);
        self.modules_made += 1;
        let layout = |start| Layout::new(ModuleId(0), &module).moved(start, ROOM_FOR_CONSTANTS);
        let placed = layout(0).variable_addresses(&module).into_iter().zip(module.variables());
        let mut size = ROOM_FOR_CONSTANTS;
        for (end, variable) in placed.filter_map(|(at, variable)| Some((at?.saturating_add(variable.size()), variable)))
        {
            require(variable.space != Space::Const || end <= ROOM_FOR_CONSTANTS, Status::InvalidPtx)?;
            size = size.max(end);
        }
        let has_managed = module.text().contains("(.managed)");
        let arena = if has_managed { &mut self.shared } else { &mut self.device };
        let start = arena.allocate(size, ROOM_FOR_CONSTANTS).ok_or(Status::MemoryAllocation)?;
        let variables = self.machine.add_variables(id, Variables::with_layout(layout(start), module.clone()).into())?;
        for (index, variable) in module.variables().iter().enumerate() {
            let region = RegionId::Variable(id, index);
            let size = variable.size();
            let Some(address) = variables.address(index).filter(|_| size > 0) else { continue };
            if let Some(mut storage) = self.shared.storage(address, size) {
                storage.bytes_mut().copy_from_slice(self.machine.region(region).bytes()?);
                self.machine.region_mut(region).keep_in(storage);
            }
            if self.host.devices > 1 {
                self.copies.initial.insert(region, self.machine.region(region).bytes()?.into());
            }
            let kind = Kind::Variable { is_managed: has_managed };
            let allocation = Allocation { kind, owner, region, fingerprints: FxHashMap::default() };
            self.allocations.insert(address..address + size, allocation);
        }
        Ok((id, variables))
    }

    /// Says that the program has learnt a variable's address, and may pass it to kernels.
    ///
    /// It may then become a buffer, which makes a replay put its module's variables elsewhere. So the others must be
    /// able to become buffers too, in case a kernel stores one of their addresses.
    pub fn expose(&mut self, range: Range<u64>) {
        let module_of = |found: &Allocation| match found.region {
            RegionId::Variable(module, _) => Some(module),
            _ => None,
        };
        let Some(module) = self.at(range.start).and_then(|(_, found)| module_of(found)) else { return };
        let variables = self.all().filter(|(_, found)| module_of(found) == Some(module)).map(|(range, _)| range);
        for range in Vec::from_iter(variables) {
            self.process.apply(MemoryEvent::Allocated { range, kind: MemoryKind::Variable, device: None, owner: 0 });
        }
    }

    /// Where the program can read a text, for as long as it runs.
    pub fn constant(&mut self, text: &[u8]) -> Outcome<u64> {
        if let Some(&address) = self.constants.get(text) {
            return Ok(address);
        }
        let address = self.give(text)?;
        self.constants.insert(text.into(), address);
        Ok(address)
    }

    /// Where the program has a copy of its own of these bytes, with a NUL after them.
    pub fn give(&mut self, bytes: &[u8]) -> Outcome<u64> {
        let address = self.shared.allocate(bytes.len() as u64 + 1, 16).ok_or(Status::MemoryAllocation)?;
        self.host.write(address, &[bytes, &[0]].concat())?;
        Ok(address)
    }
}
