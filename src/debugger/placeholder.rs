//! Somewhere for the debugger to stand in a trace that has no PTX at all, so that its launches can still be looked at.

use std::sync::Arc;

use crate::ptx::Module;
use crate::trace::{Dim3, Launch, Trace, TraceError};

const MODULE: &str = "(no PTX)";
const KERNEL: &str = "end_of_trace";
const PTX: &str = ".version 8.0\n.target sm_50\n.address_size 64\n// The trace has no PTX. `info launches` lists its \
                   launches, and `launch N` shows one.\n.entry end_of_trace()\n{\n\tret;\n}\n";

/// Whether this is a trace that [`with_runnable_launch`] has lengthened.
pub fn has_placeholder(trace: &Trace) -> bool {
    let last = trace.launches.last().filter(|last| last.kernel == KERNEL);
    last.is_some_and(|last| trace.module(last.module).is_ok_and(|module| module.name() == MODULE))
}

/// The same trace; or if none of its launches can be run, a copy that ends with one which does nothing.
pub fn with_runnable_launch(trace: Arc<Trace>) -> Result<Arc<Trace>, TraceError> {
    let Some(last) = trace.launches.last().filter(|_| trace.launches.iter().all(|launch| launch.no_ptx.is_some()))
    else {
        return Ok(trace);
    };
    let number = trace.launches.len();
    let mut longer = trace.with_module(last.module, Module::parse(MODULE, PTX.into())?.into());
    for buffer in longer.buffers.iter_mut().filter(|buffer| buffer.lifetime.end == number) {
        buffer.lifetime.end += 1;
    }
    let (grid, block) = (Dim3::ONE, Dim3::ONE);
    longer.launches.push(Launch {
        number,
        module: last.module,
        kernel: KERNEL.into(),
        grid,
        block,
        ..Launch::default()
    });
    Ok(longer.into())
}
