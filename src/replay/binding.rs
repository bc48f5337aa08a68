//! Giving the machine what a trace describes: buffers, patches, modules and launches.

use std::sync::Arc;

use crate::card::Basis;
use crate::machine::memory::{Layout, RegionId, Variables};
use crate::machine::{self, LaunchConfig, Loader, Memory, Program, RegisterId, ThreadOrder};
use crate::numeric::tensor::map_arguments::{MapArguments, padded};
use crate::numeric::tensor::tensor_map::{BoxShape, Encoded};
use crate::ptx::{Function, Module, Space};
use crate::trace::document::{self, VariableArea};
use crate::trace::{Buffer, BufferId, Launch, ModuleId, Patch, Target, Trace, TraceError, suggestion};

/// Does what the host did before a launch: frees, allocates and writes.
pub(super) fn prepare(trace: &Trace, memory: &mut Memory, launch: &Launch) -> Result<(), TraceError> {
    place_variables(trace, memory, launch.module);
    memory.textures = launch.textures.clone();
    memory.heap().runtime = machine::DeviceRuntime::default();
    for &id in &launch.free {
        if trace.buffer(id).pooled {
            memory.remove_buffer(id);
        } else {
            memory.free_buffer(id, launch.number);
        }
    }
    for &id in &launch.alloc {
        let Buffer { name, address, size, .. } = trace.buffer(id);
        // Loading the trace has ruled out buffers that overlap each other.
        if let Some(other) = memory.overlapping(*address, *size)
            && !matches!(other.id, RegionId::Buffer(_))
        {
            let cause = format!("buffer `{name}` overlaps `{}`, which wys keeps at {:#x}", other.name, other.address);
            return Err(launch.error(cause));
        }
        allocate(trace, memory, id);
    }
    if launch.heap != 0 {
        memory.limit_heap(launch.heap).map_err(|cause| launch.error(cause))?;
    }
    if launch.cooperative {
        memory.reset_grid_barrier();
    }
    apply(trace, memory, launch, &launch.before)
}

fn allocate(trace: &Trace, memory: &mut Memory, id: BufferId) {
    let Buffer { name, address, size, ty, .. } = trace.buffer(id);
    memory.add_buffer(id, name, *address..address + size, *ty);
}

/// Applies a launch's `before` or `after`. No file is read until its bytes are needed.
pub(in crate::replay) fn apply(
    trace: &Trace,
    memory: &mut Memory,
    launch: &Launch,
    patches: &[Patch],
) -> Result<(), TraceError> {
    for patch in patches {
        let id = resolve(trace, memory, launch, &patch.target)?;
        memory.region_mut(id).patch(patch.offset, &patch.file)?;
    }
    Ok(())
}

/// The region that a patch of this launch goes into.
pub fn resolve(trace: &Trace, memory: &mut Memory, launch: &Launch, target: &Target) -> Result<RegionId, TraceError> {
    let name = match target {
        Target::Buffer(id) => return Ok(RegionId::Buffer(*id)),
        Target::Symbol(name) => name,
    };
    let variables = load_module(trace, memory, launch.module)?;
    let index = variables.index(name).filter(|&index| variables.address(index).is_some());
    index.map(|index| RegionId::Variable(launch.module, index)).ok_or_else(|| {
        let hint = suggestion(name, variables.module.variables().iter().map(|variable| variable.name.as_str()));
        launch.error(format!("{} has no .global or .const variable `{name}`{hint}", variables.module.name()))
    })
}

/// Gives a module's variables their memory, unless they have it.
pub(super) fn load_module(trace: &Trace, memory: &mut Memory, id: ModuleId) -> Result<Arc<Variables>, TraceError> {
    place_variables(trace, memory, id);
    memory.add_module(id, trace.module(id)?)
}

/// One launch may store a variable's address for a later one, so variables go where they were if that is known.
fn place_variables(trace: &Trace, memory: &mut Memory, id: ModuleId) {
    let Some(area) = trace.variable_area(id) else { return };
    if !trace.is_replaced(id) || trace.module(id).is_ok_and(|module| fits(id, &module, area)) {
        memory.place_module(id, area.address, VariableArea::ROOM_FOR_CONSTANTS);
    }
}

/// A module that takes the recorded one's place may have more variables than that had room for.
fn fits(id: ModuleId, module: &Module, area: VariableArea) -> bool {
    let layout = Layout::new(id, module).moved(area.address, VariableArea::ROOM_FOR_CONSTANTS);
    layout.variable_addresses(module).into_iter().zip(module.variables()).all(|(address, variable)| {
        let limit = if variable.space == Space::Const { VariableArea::ROOM_FOR_CONSTANTS } else { area.size };
        address.is_none_or(|address| address.saturating_add(variable.size()) <= area.address + limit.min(area.size))
    })
}

/// Launch `number`, lowered and ready to run. Its module's variables are added to `memory`.
pub fn load(
    trace: &Trace,
    memory: &mut Memory,
    number: usize,
    loader: &mut Loader,
) -> Result<Arc<machine::Launch>, TraceError> {
    let launch = trace.launch(number)?;
    let variables = load_module(trace, memory, launch.module)?;
    let kernel = launch.kernel_in(&variables.module)?;
    configure(trace, launch, kernel, loader.program(launch.module, &variables, kernel)?)
}

/// As [`load`], but faster to run. Of its registers, only the `watched` ones show their values.
pub fn load_allocated(
    trace: &Trace,
    memory: &mut Memory,
    number: usize,
    loader: &mut Loader,
    watched: &[RegisterId],
) -> Result<Arc<machine::Launch>, TraceError> {
    let launch = trace.launch(number)?;
    let variables = load_module(trace, memory, launch.module)?;
    let kernel = launch.kernel_in(&variables.module)?;
    let threads = launch.grid.volume().saturating_mul(launch.block.volume());
    configure(trace, launch, kernel, loader.allocated_program(launch.module, &variables, kernel, threads, watched)?)
}

fn configure(
    trace: &Trace,
    launch: &Launch,
    kernel: &Function,
    program: Arc<Program>,
) -> Result<Arc<machine::Launch>, TraceError> {
    let config = LaunchConfig {
        number: launch.number,
        module: launch.module,
        shape: launch.shape(kernel)?,
        dynamic_shared: launch.shared,
        cooperative: launch.cooperative,
        card: trace.card,
        params: launch.param_bytes(trace, kernel)?,
    };
    let mut ready = machine::Launch::with_config(program, config).map_err(|cause| launch.error(cause))?;
    ready.order = trace.schedule.map_or(ThreadOrder::Usual, ThreadOrder::Seeded);
    if trace.card.provenance.tensor_maps != Some(Basis::Measured) {
        ready.foreign_maps = launch.tensor_maps.iter().filter_map(with_own_bytes).collect();
    }
    // A trace that was written by hand need not say how much stack its recursion takes.
    let has_known_stack = launch.stack != 0 || launch.fault.is_some();
    Ok(Arc::new(if has_known_stack { ready.with_stack(launch.stack) } else { ready }))
}

/// A recorded tensor map's bytes, and those that wys makes of the same arguments. `None` if they are the same.
fn with_own_bytes(map: &document::TensorMap) -> Option<(Encoded, Encoded)> {
    let arguments = MapArguments {
        element_type: map.element_type,
        address: map.address,
        dims: &map.dims,
        strides: &map.strides,
        element_strides: &map.element_strides,
        shape: BoxShape::Tile(padded(&map.box_dims)),
        interleave: map.interleave,
        swizzle: map.swizzle,
        l2_promotion: map.l2_promotion,
        oob_fill: map.oob_fill,
    };
    let (recorded, own) = (Encoded::from_bytes(map.bytes[..].try_into().ok()?), arguments.to_map()?.encode());
    (recorded != own).then_some((recorded, own))
}

/// A copy of `memory` for `variant`: the same trace with other PTX for `module`, and perhaps more buffers at the end.
pub(super) fn fork_for_variant(
    trace: &Trace,
    memory: &Memory,
    variant: &Trace,
    module: ModuleId,
) -> Result<Memory, TraceError> {
    let mut copy = memory.fork_with_module(module, variant.module(module)?)?;
    for index in trace.buffers.len()..variant.buffers.len() {
        allocate(variant, &mut copy, BufferId(index));
    }
    Ok(copy)
}
