//! Elements that lie in the buffer of one of a launch's views, but outside that view. A wrong stride or mask reads those.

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
