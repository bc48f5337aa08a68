//! From a trace's launches to launches that can run, lowering each kernel once.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::memory::Variables;
use super::{Launch, Memory, Options, Program, lower};
use crate::ptx::Function;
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
        let program = self.program(recorded.module, &variables, recorded.kernel_in(&variables.module)?)?;
        Ok(Arc::new(Launch::new(&trace, recorded, program)?))
    }

    /// A kernel of the module that has this id and these variables.
    pub fn program(
        &mut self,
        module: ModuleId,
        variables: &Variables,
        kernel: &Function,
    ) -> Result<Arc<Program>, TraceError> {
        let key = (module, kernel.name.clone());
        if let Some(program) = self.programs.get(&key).filter(|known| Arc::ptr_eq(&known.module, &variables.module)) {
            return Ok(program.clone());
        }
        let program = Arc::new(lower::lower(variables, kernel, self.options)?);
        self.programs.insert(key, program.clone());
        Ok(program)
    }
}
