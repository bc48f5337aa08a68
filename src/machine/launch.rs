//! Everything about a launch that stays the same while it runs.

use std::ops::Range;
use std::sync::Arc;

use super::execute::StackLimit;
use super::memory::{AddressSpace, MAX_SHARED, RANK_SHIFT, Storage};
use super::preset::{Preset, Uniformity};
use super::registers::{LANES, Lanes, Mask, Reg, Registers, Slot, each_lane};
use super::{Pc, Position, Program, ThreadOrder, WarpId};
use crate::card::Card;
use crate::numeric::tensor::tensor_map::{self, Encoded};
use crate::ptx::Space;
use crate::trace::{Dim3, ModuleId, Shape};

/// What the host chooses for a launch.
pub struct LaunchConfig {
    /// The number that positions in it carry.
    pub number: usize,
    pub module: ModuleId,
    pub shape: Shape,
    /// In bytes.
    pub dynamic_shared: u32,
    pub cooperative: bool,
    pub card: Card,
    /// The contents of parameter space.
    pub params: Vec<u8>,
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("a block needs {0} bytes of shared memory, and the limit is {MAX_SHARED}")]
pub struct TooMuchShared(pub u64);

pub struct Launch {
    pub number: usize,
    pub module: ModuleId,
    pub program: Arc<Program>,
    pub grid: Dim3,
    pub block: Dim3,
    pub cluster: Dim3,
    pub has_explicit_cluster: bool,
    pub dynamic_shared: u32,
    pub cooperative: bool,
    pub card: Card,
    pub order: ThreadOrder,
    /// The tensor maps whose bytes are not those that wys would give them, each with the latter. Only an H100's are known.
    pub foreign_maps: Vec<(Encoded, Encoded)>,
    pub(super) stack_limit: Option<StackLimit>,
    shared_start: u32,
    pub(super) params: Storage,
    block_presets: Vec<(Slot, Preset)>,
    /// The rows that differ between threads, for each warp of a block.
    thread_presets: Vec<(Reg<u32>, Vec<Lanes<u32>>)>,
}

impl Launch {
    pub fn with_config(program: Arc<Program>, config: LaunchConfig) -> Result<Self, TooMuchShared> {
        let Shape { grid, block, cluster } = config.shape;
        let shared = u64::from(program.dynamic_shared_start) + u64::from(config.dynamic_shared);
        if shared > MAX_SHARED.into() {
            return Err(TooMuchShared(shared));
        }
        let has_shared_variables = program.variables.iter().any(|variable| variable.space == Space::Shared);
        let counts_from_zero = config.dynamic_shared > 0 && !has_shared_variables;
        let mut launch = Self {
            number: config.number,
            module: config.module,
            grid,
            block,
            cluster: cluster.unwrap_or(Dim3::ONE),
            has_explicit_cluster: cluster.is_some(),
            dynamic_shared: config.dynamic_shared,
            cooperative: config.cooperative,
            card: config.card,
            order: ThreadOrder::Usual,
            foreign_maps: Vec::new(),
            stack_limit: None,
            shared_start: if counts_from_zero { 0 } else { program.static_shared.start },
            params: Storage::from(config.params),
            program,
            block_presets: Vec::new(),
            thread_presets: Vec::new(),
        };
        launch.block_presets = launch.presets(Uniformity::Block).collect();
        let rows = |preset: Preset| {
            let warps = (0..launch.warps_per_block()).map(|warp| WarpId { block: 0, warp });
            warps.map(|warp| each_lane(|lane| preset.value(&launch, warp, lane) as u32)).collect()
        };
        launch.thread_presets =
            launch.presets(Uniformity::Thread).map(|(slot, preset)| (slot.typed(), rows(preset))).collect();
        Ok(launch)
    }

    /// Gives each thread the stack that the program asked for, or with 0 the default one. Without this call, a stack
    /// ends only where no GPU's could go on.
    pub fn with_stack(self, bytes: u32) -> Self {
        Self { stack_limit: StackLimit::new(&self.program, bytes), ..self }
    }

    /// The contents of parameter space.
    pub fn params(&self) -> &[u8] {
        self.params.bytes()
    }

    /// The tensor map that some bytes stand for.
    pub fn tensor_map(&self, bytes: [u8; tensor_map::SIZE]) -> Encoded {
        let given = Encoded::from_bytes(bytes);
        self.foreign_maps.iter().find(|(foreign, _)| *foreign == given).map_or(given, |&(_, own)| own)
    }

    pub fn warps_per_block(&self) -> u32 {
        self.block.volume().div_ceil(LANES as u64) as u32
    }

    /// The most blocks that the card runs at once. PTX does not say how many registers a thread takes, so they are no limit.
    pub fn most_resident_blocks(&self) -> u32 {
        // The driver refuses a cooperative launch that does not fit, so this one did.
        if self.cooperative {
            return self.card.most_resident_blocks(self.warps_per_block());
        }
        let shared = self.program.static_shared.len() as u32 + self.dynamic_shared;
        self.card.multiprocessors * self.card.occupancy(self.block.volume() as u32, 1, shared).max(1)
    }

    /// The lanes of a warp that are threads: the last warp of a block may be short.
    pub fn threads_of(&self, warp: u32) -> Mask {
        let threads = (self.block.volume() - u64::from(warp) * LANES as u64).min(LANES as u64);
        Mask::MAX >> (LANES as u64 - threads)
    }

    /// The block and the thread that a lane is.
    pub fn coordinates(&self, warp: WarpId, lane: usize) -> (Dim3, Dim3) {
        (self.grid.point(warp.block), self.block.point(u64::from(warp.warp) * LANES as u64 + lane as u64))
    }

    /// A position in words, with the PTX line and the source line of its instruction.
    pub fn describe(&self, position: Position, pc: Pc) -> String {
        let program = &self.program;
        let source = program.place(pc).map_or(String::new(), |place| format!(" ({})", program.source_line(place)));
        format!("position {position}, {}:{}{source}", program.module.name(), program.instruction(pc).line)
    }

    fn clusters(&self) -> Dim3 {
        self.grid.zip(self.cluster, |blocks, each| blocks / each)
    }

    pub fn cluster_count(&self) -> u64 {
        self.clusters().volume()
    }

    /// The number of a block's cluster, and the block's rank in it.
    pub fn cluster_of(&self, block: u64) -> (u64, u32) {
        if self.cluster == Dim3::ONE {
            return (block, 0);
        }
        let point = self.grid.point(block);
        let cluster = self.clusters().index(point.zip(self.cluster, |at, each| at / each));
        let rank = self.cluster.index(point.zip(self.cluster, |at, each| at % each));
        (cluster.unwrap_or_default(), rank.unwrap_or_default() as u32)
    }

    /// The inverse of [`Self::cluster_of`].
    pub fn block_of(&self, cluster: u64, rank: u32) -> u64 {
        if self.cluster == Dim3::ONE {
            return cluster;
        }
        let corner = self.clusters().point(cluster).zip(self.cluster, |at, each| at * each);
        self.grid.index(corner.zip(self.cluster.point(rank.into()), |corner, at| corner + at)).unwrap_or_default()
    }

    /// The space that an address really lies in, and the address in it, for a block of this rank.
    #[inline]
    pub fn resolve(&self, rank: u32, space: AddressSpace, address: u64) -> (AddressSpace, u64) {
        let layout = &self.program.layout;
        match space {
            AddressSpace::Generic => (layout.space_of(address), address - layout.window(layout.space_of(address))),
            AddressSpace::Global => (space, address),
            // An address without a rank means the block's own memory.
            AddressSpace::Shared if address as u32 >> RANK_SHIFT == 0 => {
                (space, (address as u32 | rank << RANK_SHIFT).into())
            }
            _ => (space, (address as u32).into()),
        }
    }

    /// An address in `space` as a generic one, for a block of this rank.
    #[inline]
    pub fn generic(&self, rank: u32, space: AddressSpace, address: u64) -> u64 {
        let (space, address) = self.resolve(rank, space, address);
        address.wrapping_add(self.program.layout.window(space))
    }

    /// The shared address at which a block's shared memory starts.
    pub fn shared_base(&self, block: u64) -> u32 {
        self.cluster_of(block).1 << RANK_SHIFT
    }

    /// The distances from there that a kernel may use.
    ///
    /// A kernel with no shared variable cannot learn where its dynamic shared memory starts, so it counts from 0. On an
    /// H100 that is in the part reserved for the system, which a kernel can use all the same.
    pub fn shared_range(&self) -> Range<u32> {
        self.shared_start..self.shared_end()
    }

    /// The distance from there to its end.
    pub fn shared_end(&self) -> u32 {
        match self.dynamic_shared {
            0 => self.program.static_shared.end,
            dynamic => self.program.dynamic_shared_start + dynamic,
        }
    }

    fn presets(&self, uniformity: Uniformity) -> impl Iterator<Item = (Slot, Preset)> {
        self.program.presets.iter().copied().filter(move |(_, preset)| preset.uniformity(self) == uniformity)
    }

    /// Registers for any warp of this launch. They can be used again for another.
    pub(super) fn new_registers(&self) -> Registers {
        let mut registers = Registers::new(self.program.allocation);
        for (slot, preset) in self.presets(Uniformity::Launch) {
            registers.fill(slot, preset.value(self, WarpId::default(), 0), Mask::MAX);
        }
        registers
    }

    /// The values that differ between blocks, for [`Self::prepare_registers`].
    pub(super) fn block_values(&self, block: u64) -> impl Iterator<Item = u64> {
        self.block_presets.iter().map(move |(_, preset)| preset.value(self, WarpId { block, warp: 0 }, 0))
    }

    #[inline(always)]
    pub(super) fn prepare_registers(&self, registers: &mut Registers, warp: u32, block_values: &[u64]) {
        for (&(slot, _), &value) in self.block_presets.iter().zip(block_values) {
            registers.fill(slot, value, Mask::MAX);
        }
        for (reg, rows) in &self.thread_presets {
            registers.write(*reg, &rows[warp as usize], Mask::MAX);
        }
    }
}
