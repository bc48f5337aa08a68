//! Reading the present state, as data. Nothing here moves the debuggee or changes it.

mod instruction;
mod listing;
mod memory;
mod place;
mod recorded;
mod tensors;
mod tree;
mod variables;
mod warps;

pub use super::expression::Tensor;
pub use instruction::{CurrentInstruction, Input, current_instruction, effective_address, guard_holds};
pub use listing::{Listing, listing};
pub use memory::{
    Address, Area, MAX_EXAMINED, MemoryDump, Space, address, area_at, area_shape, areas, element_name, elements, locate,
};
pub(super) use memory::{cell, dump, not_stored};
pub use place::{Code, CurrentPlace, SourceText, place};
pub(super) use recorded::tensors_of;
pub use recorded::{RecordedLaunch, RecordedTensor, Snapshot, recorded_launch};
pub(super) use tensors::export;
pub use tensors::{element, tensor, tensor_elements, tiles};
pub use tree::{Branch, Item, item, items};
pub use variables::{
    Param, ParamValue, Register, Variable, evaluate, has_locals, locals, names, params, registers, variable_in,
};
pub use warps::{Block, Lane, Split, Warp, WarpPhase, block, lanes, warp};
