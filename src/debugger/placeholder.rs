//! Somewhere for the debugger to stand in a trace that has no PTX at all, so that its launches can still be looked at.

use std::sync::Arc;

use crate::ptx::Module;
use crate::trace::{Dim3, Launch, Trace, TraceError};

const KERNEL: &str = "end_of_trace";
const PTX: &str = ".version 8.0\n.target sm_50\n.address_size 64\n// The trace has no PTX. `info launches` lists its \
                   launches, and `launch N` shows one.\n.entry end_of_trace()\n{\n\tret;\n}\n";

pub fn is_placeholder(launch: &Launch) -> bool {
    launch.kernel == KERNEL && launch.after.is_none() && launch.params.is_empty()
}

/// The same trace; or if none of its launches can be run, a copy that ends with one which does nothing.
pub fn with_runnable_launch(trace: Arc<Trace>) -> Result<Arc<Trace>, TraceError> {
    let Some(last) = trace.launches.last().filter(|_| trace.launches.iter().all(|launch| launch.no_ptx.is_some()))
    else {
        return Ok(trace);
    };
    let number = trace.launches.len();
    let mut longer = trace.with_module(last.module, Module::parse("-", PTX.into())?.into());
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

/// Undoes [`with_runnable_launch`], for what must count only real launches.
pub fn as_recorded(trace: &Arc<Trace>) -> Arc<Trace> {
    if !trace.launches.last().is_some_and(is_placeholder) {
        return trace.clone();
    }
    let mut shorter = Trace::clone(trace);
    shorter.launches.pop();
    for buffer in &mut shorter.buffers {
        buffer.lifetime.end = buffer.lifetime.end.min(shorter.launches.len());
    }
    shorter.into()
}
