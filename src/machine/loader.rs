//! From a trace's launches to launches that can run, lowering each kernel once.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Launch, Memory, Options, Program, lower};
use crate::trace::{ModuleId, TraceError};

pub struct Loader {
    pub options: Options,
    programs: FxHashMap<(ModuleId, String), Arc<Program>>,
}

impl Loader {
    pub fn new(options: Options) -> Self {
        Self { options, programs: FxHashMap::default() }
    }

    /// Launch `number` of the trace that `memory` belongs to. Its module's variables are added to `memory`.
    pub fn launch(&mut self, memory: &mut Memory, number: usize) -> Result<Arc<Launch>, TraceError> {
        let trace = memory.trace.clone();
        let recorded = trace.launch(number)?;
        let variables = memory.load_module(recorded.module)?;
        let key = (recorded.module, recorded.kernel.clone());
        let program = match self.programs.get(&key) {
            Some(program) if Arc::ptr_eq(&program.module, &variables.module) => program.clone(),
            _ => {
                let program = Arc::new(lower::lower(&variables, recorded.kernel_in(&variables.module)?, self.options)?);
                self.programs.insert(key, program.clone());
                program
            }
        };
        Ok(Arc::new(Launch::new(&trace, recorded, program)?))
    }
}
