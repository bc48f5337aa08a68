//! Running the launches that kernels ask for.

use std::sync::Arc;

use super::kernel::Kernel;
use super::{Gpu, KernelLaunch};
use crate::emulator::failure::{Failure, Outcome, Status};
use crate::machine::{Child, Descendants};
use crate::record::wire::{self, Geometry};
use crate::trace::param_ranges;

impl Gpu {
    /// Calls `run` for a launch, and then for each of its descendants. Each says how deep it is, which tells a trace's
    /// reader that its result is its own alone.
    pub fn with_descendants(
        &mut self,
        launch: &KernelLaunch,
        mut run: impl FnMut(&mut Self, &KernelLaunch) -> Outcome,
    ) -> Outcome {
        if !launch.kernel.program.launches_children() {
            return run(self, launch);
        }
        let event = wire::LaunchEvent { depth: Some(0), ..launch.event.clone() };
        run(self, &KernelLaunch { kernel: launch.kernel.clone(), ready: launch.ready.clone(), event })?;
        let mut descendants = Descendants::default();
        while let Some((child, depth)) = descendants.next(&self.memory.machine).filter(|_| self.fault.is_none()) {
            let child = self.prepare_child(launch, &child, depth)?;
            run(self, &child)?;
        }
        Ok(())
    }

    fn prepare_child(&mut self, root: &KernelLaunch, child: &Child, depth: u32) -> Outcome<KernelLaunch> {
        let Kernel { module, ref variables, registers, .. } = *root.kernel;
        let loaded = child.load(&root.ready, variables, &mut self.code.loader);
        let ready = loaded.map_err(|error| Failure::Refused(Status::InvalidPtx, error.to_string()))?;
        let declaration = child.declaration(variables);
        let params =
            param_ranges(declaration).map(|range| child.params[range.start as usize..range.end as usize].into());
        let (grid, block, shared) = (child.shape.grid.0, child.shape.block.0, child.dynamic_shared);
        let event = wire::LaunchEvent {
            kernel: declaration.name.clone(),
            geometry: Geometry { grid, block, shared, ..Geometry::default() },
            params: params.collect(),
            tensors: Vec::new(),
            depth: Some(depth),
            ..root.event.clone()
        };
        let kernel = Arc::new(Kernel {
            module,
            variables: variables.clone(),
            program: ready.program.clone(),
            registers,
            cost: 0.into(),
        });
        Ok(KernelLaunch { kernel, ready, event })
    }
}
