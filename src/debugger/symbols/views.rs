//! Where an address lies among a launch's tensors. A wrong stride or mask reads the buffer of a view, but outside it.

use crate::ptx::Kind;
use crate::trace::{Trace, View};

/// Whether a tensor is a buffer whose name a view hides. Its elements then have no names: the same subscripts would mean
/// others.
pub fn is_hidden(trace: &Trace, launch: usize, tensor: &View) -> bool {
    trace.launches[launch].views.iter().any(|view| view.name == tensor.name && view != tensor)
}

/// A view of the buffer that holds an address, if no view of the launch holds it.
pub fn missed_view(trace: &Trace, launch: usize, address: u64) -> Option<&View> {
    let views = &trace.launches[launch].views;
    if views.is_empty() || views.iter().any(|view| view.coordinates_of(address).is_some()) {
        return None;
    }
    let buffer = trace.tensor_at(launch, address)?;
    views.iter().find(|view| buffer.coordinates_of(view.address).is_some())
}

/// The element that starts at an address, as an expression names it. `None` if its buffer has no element type.
pub fn element_starting_at(trace: &Trace, launch: usize, address: u64) -> Option<String> {
    let tensor = trace.tensor_at(launch, address).filter(|tensor| !is_hidden(trace, launch, tensor))?;
    let is_start = address.abs_diff(tensor.address).is_multiple_of(tensor.ty.size() as u64);
    tensor.element_at(address).filter(|_| is_start && tensor.ty.kind() != Kind::Bits)
}
