//! Symbolisation: an address as a buffer or variable, and an offset.

use super::global::{Memory, Region, RegionId};
use super::layout::{AddressSpace, MAX_LOCAL, RANK_SHIFT};
use super::tensor::TENSOR_MEMORY_SIZE;
use crate::ir::RESERVED_SHARED;
use crate::machine::Launch;
use crate::numeric::tensor::tcgen05;
use crate::ptx::{Space, demangle};

/// Further than this from any buffer, naming the nearest would mislead.
const NEAR: u64 = 1 << 35;

/// Something with a name, and the addresses that it takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extent {
    pub name: String,
    pub start: u64,
    pub size: u64,
}

impl Extent {
    fn of(region: &Region) -> Self {
        Self { name: region.name.clone(), start: region.address, size: region.size }
    }

    fn distance(&self, address: u64) -> u64 {
        self.start.saturating_sub(address).max(address.saturating_sub(self.start + self.size.max(1) - 1))
    }

    /// `name+offset`
    pub fn relative(&self, address: u64) -> String {
        match address.wrapping_sub(self.start) as i64 {
            0 => self.name.clone(),
            offset => format!("{}{offset:+}", self.name),
        }
    }

    /// An address by its distance from this.
    pub fn describe(&self, address: u64) -> String {
        let place = self.relative(address);
        let size = self.size;
        match address.checked_sub(self.start) {
            None => format!("{place}, {} bytes before its start", self.start - address),
            Some(offset) if offset == size => format!("{place}, just past the end of its {size} bytes"),
            Some(offset) if offset > size => format!("{place}, {} bytes past the end of its {size}", offset - size),
            Some(_) => format!("{place}, of {size} bytes"),
        }
    }
}

/// The name in the source of a variable that the compiler has hoisted out of its function.
pub fn short_name(name: &str) -> String {
    demangle(name).rsplit("::").next().unwrap_or(name).to_owned()
}

impl Launch {
    /// The tensor memory of the block with this rank, by generic address.
    pub fn tensor_extent(&self, rank: u32) -> Extent {
        let start = self.program.layout.tensor + (u64::from(rank) << RANK_SHIFT);
        Extent { name: tcgen05::NAME.into(), start, size: TENSOR_MEMORY_SIZE.into() }
    }

    /// The shared variables of the block with this rank, by generic address.
    pub fn shared_extents(&self, rank: u32) -> impl Iterator<Item = Extent> {
        let program = &self.program;
        let base = program.layout.shared + (u64::from(rank) << RANK_SHIFT);
        program.variables.iter().filter(|variable| variable.space == Space::Shared).map(move |variable| {
            let (offset, size) =
                variable.offset.map_or((program.dynamic_shared_start, self.dynamic_shared), |at| (at, variable.size));
            Extent { name: short_name(&variable.name), start: base + u64::from(offset), size: size.into() }
        })
    }
}

/// What a generic address lies in, or else nearest to.
pub fn nearest_extent(launch: &Launch, memory: &Memory, address: u64) -> Option<Extent> {
    let layout = &launch.program.layout;
    let whole = |name: &str, start, size| vec![Extent { name: name.into(), start, size }];
    let candidates = match layout.space_of(address) {
        AddressSpace::Cluster => {
            let rank = ((address - layout.shared) >> RANK_SHIFT).min(launch.cluster.volume() - 1);
            launch.shared_extents(rank as u32).collect()
        }
        AddressSpace::Tensor => vec![launch.tensor_extent(layout.cell_at(address).rank)],
        AddressSpace::Local => whole("(local)", layout.local, MAX_LOCAL.into()),
        AddressSpace::Param => whole("(params)", layout.param, launch.params().len() as u64),
        _ if memory.region(RegionId::Heap).contains(address) => match memory.heap().nearest(address) {
            Some(allocation) => whole("(malloc)", allocation.start, allocation.end - allocation.start),
            None => Vec::new(),
        },
        _ => {
            let named = |region: &&Region| matches!(region.id, RegionId::Buffer(_) | RegionId::Variable(..));
            memory.neighbours(address).into_iter().flatten().filter(named).map(Extent::of).collect()
        }
    };
    candidates
        .into_iter()
        .filter(|extent| extent.distance(address) < NEAR)
        .min_by_key(|extent| extent.distance(address))
}

/// `buffer+offset`, if the generic address lies in something or just at its end.
pub fn pointer_name(launch: &Launch, memory: &Memory, address: u64) -> Option<String> {
    let extent = nearest_extent(launch, memory, address)?;
    (address.wrapping_sub(extent.start) <= extent.size).then(|| extent.relative(address))
}

/// An address in `space`, for a report of a bad access.
pub(super) fn describe(launch: &Launch, memory: &Memory, space: AddressSpace, address: u64, stack_top: u32) -> String {
    let layout = &launch.program.layout;
    let generic = address.wrapping_add(layout.window(space));
    let near = nearest_extent(launch, memory, generic).map(|extent| extent.describe(generic));
    match (space, near) {
        (AddressSpace::Local, _) => format!("local address {address:#x}, where the stack has {stack_top} bytes"),
        (AddressSpace::Shared | AddressSpace::Cluster, near) => {
            match near.filter(|_| layout.space_of(generic) == AddressSpace::Cluster) {
                Some(near) => format!("shared {near}"),
                None => format!("shared address {address:#x}"),
            }
        }
        (_, near) => match (memory.freed_at(generic), near) {
            (Some(buffer), _) => {
                format!("{}+{}, freed before launch {}", buffer.name, generic - buffer.address, buffer.before_launch)
            }
            _ if memory.heap().was_freed(generic) => format!("{generic:#x}, in a freed allocation"),
            _ if u32::try_from(generic)
                .is_ok_and(|offset| offset >= RESERVED_SHARED && offset < launch.shared_end()) =>
            {
                format!("{generic:#x}, through a null pointer or an offset in shared memory that is used as a pointer")
            }
            _ if generic < 4096 => format!("{generic:#x}, through a null pointer"),
            (_, Some(near)) if space == AddressSpace::Global && layout.space_of(generic) == AddressSpace::Cluster => {
                format!("{generic:#x}, which is not a global address but shared {near}")
            }
            _ if space == AddressSpace::Global && layout.space_of(generic) == AddressSpace::Local => {
                format!("{generic:#x}, which is not a global address but one on a thread's stack")
            }
            _ if space == AddressSpace::Global && layout.space_of(generic) != space => {
                format!("{generic:#x}, which is not a global address")
            }
            (_, Some(near)) => near,
            (_, None) => format!("{generic:#x}, far from any buffer"),
        },
    }
}
