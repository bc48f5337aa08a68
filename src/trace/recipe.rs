//! Opening a trace or a bare `.ptx` file, as often as it changes.

use std::path::{Path, PathBuf};

use super::{BareLaunch, Draft, Overrides, Trace, TraceError};

/// How a trace was opened, so that it can be opened again once its files have changed.
#[derive(Clone, Debug, Default)]
pub struct Recipe {
    pub path: PathBuf,
    pub overrides: Overrides,
    /// How to launch it, if it is a `.ptx` file.
    pub bare: Option<BareLaunch>,
}

impl Recipe {
    pub fn open(&self) -> Result<Trace, TraceError> {
        let Some(launch) = &self.bare else { return Trace::open_with(&self.path, &self.overrides) };
        let draft = Draft::new(self.overrides.module.as_ref().unwrap_or(&self.path), launch)?;
        let mut trace = self.overrides.finish(draft.open()?)?;
        trace.modules[0].is_replaced = self.overrides.module.is_some();
        Ok(trace)
    }

    /// Opens it with other PTX.
    pub fn open_with_module(&self, module: &Path) -> Result<Trace, TraceError> {
        Self { overrides: Overrides { module: Some(module.into()), ..self.overrides.clone() }, ..self.clone() }.open()
    }
}
