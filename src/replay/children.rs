//! Child launches that a trace does not list. They count as part of the launch that they descend from.

use std::sync::Arc;

use crate::machine::{self, Descendants, Loader, Memory, Program};
use crate::trace::{Launch, TraceError};

/// Whether a launch's result may include that of children, so that running its own grid does not give all of it.
pub fn has_unlisted_children(launch: &Launch, program: &Program) -> bool {
    !launch.lists_children() && program.launches_children()
}

/// The grids that have yet to run as part of a launch.
pub struct UnlistedChildren(Option<Descendants>);

impl UnlistedChildren {
    pub fn of(launch: &Launch) -> Self {
        Self((!launch.lists_children()).then(Descendants::default))
    }

    /// Call this each time that a grid has finished on `memory`. Gives the next, ready to run. `ancestor` is any grid of
    /// the launch.
    pub fn next(
        &mut self,
        ancestor: &machine::Launch,
        memory: &mut Memory,
        loader: &mut Loader,
    ) -> Result<Option<Arc<machine::Launch>>, TraceError> {
        let Some((child, _)) = self.0.as_mut().and_then(|descendants| descendants.next(memory)) else {
            return Ok(None);
        };
        let variables = memory.add_module(ancestor.module, ancestor.program.module.clone())?;
        child.load(ancestor, &variables, loader).map(Some)
    }
}
