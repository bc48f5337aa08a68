//! A cache of lowered kernels.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::memory::Variables;
use super::{Options, Program, RegisterId, lower};
use crate::ptx::Function;
use crate::trace::{ModuleId, TraceError};

/// Register allocation lowers a kernel a second time, which a few threads of a long one would not repay.
const LONG_KERNEL: usize = 4000;
const FEW_THREADS: u64 = 1 << 13;

/// A kernel, by its module and name.
type Key = (ModuleId, String);

pub struct Loader {
    pub options: Options,
    programs: FxHashMap<Key, Arc<Program>>,
    allocated: FxHashMap<Key, Allocated>,
}

struct Allocated {
    program: Arc<Program>,
    /// What it was made from.
    plain: Arc<Program>,
    watched: Vec<RegisterId>,
}

impl Loader {
    pub fn new(options: Options) -> Self {
        Self { options, programs: FxHashMap::default(), allocated: FxHashMap::default() }
    }

    /// As [`Self::program`], but faster to run, for a launch of this many threads. Of its registers, only the `watched`
    /// ones show their values.
    pub fn allocated_program(
        &mut self,
        module: ModuleId,
        variables: &Variables,
        kernel: &Function,
        threads: u64,
        watched: &[RegisterId],
    ) -> Result<Arc<Program>, TraceError> {
        let plain = self.program(module, variables, kernel)?;
        let key = (module, kernel.name.clone());
        Ok(match self.allocated.get(&key) {
            Some(known) if Arc::ptr_eq(&known.plain, &plain) && known.watched == watched => known.program.clone(),
            _ if plain.instructions.len() > LONG_KERNEL && threads < FEW_THREADS => plain,
            _ => {
                let allocated = Arc::new(plain.with_register_allocation(watched));
                self.allocated.insert(key, Allocated { program: allocated.clone(), plain, watched: watched.to_vec() });
                allocated
            }
        })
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
