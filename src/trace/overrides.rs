//! What the user supplies in place of what a trace says.

use std::path::{Path, PathBuf};
use std::process::Command;

use rustc_hash::FxHashSet;

use super::document::{Document, Launch};
use super::{BareLaunch, Draft, Files, Trace, TraceError, read_text};
use crate::ptx::{Module, Space};

#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Overrides {
    /// Take the kernels that FILE defines from it, not from the trace. FILE is PTX, or a .cu file for nvcc
    #[arg(long, value_name = "FILE")]
    pub module: Option<PathBuf>,
    /// Bytes of dynamic shared memory for every launch
    #[arg(long, value_name = "BYTES")]
    pub shared: Option<u32>,
}

fn is_cuda(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "cu")
}

/// The PTX of a `.cu` file for a device of this compute capability; for an H100, if that is not known.
fn compile(path: &Path, sm: Option<u32>) -> Result<String, Box<dyn std::error::Error>> {
    let architecture = sm.filter(|&sm| sm != 90).map_or("-arch=sm_90a".into(), |sm| format!("-arch=sm_{sm}"));
    let (source, ptx) = (path.canonicalize()?, tempfile::NamedTempFile::new()?);
    let ran =
        Command::new("nvcc").args(["-ptx", "-lineinfo", &architecture, "-o"]).args([ptx.path(), &source]).output();
    match ran.map_err(|error| format!("a .cu file needs nvcc on the PATH: {error}"))? {
        ran if ran.status.success() => Ok(read_text(ptx.path())?),
        ran => Err(format!("nvcc failed:\n{}", String::from_utf8_lossy(&ran.stderr).trim_end()).into()),
    }
}

fn replaces(module: &Module, launch: &Launch) -> bool {
    launch.no_ptx.is_none() && module.kernel(&launch.kernel).is_some()
}

/// Each module has its own variables, so kernels that shared some must be replaced together.
fn refuse_to_split_variables(document: &Document, module: &Module) -> Result<(), TraceError> {
    // The compiler's own, such as `$str`, never change.
    let mut variables = module.variables().iter().filter(|variable| !variable.name.starts_with('$'));
    let Some(variable) = variables.find(|variable| {
        matches!(variable.space, Space::Global | Space::Const) && !variable.name.starts_with("__unnamed_")
    }) else {
        return Ok(());
    };
    let (replaced, kept): (Vec<_>, Vec<_>) = document.launches.iter().partition(|launch| replaces(module, launch));
    let replaced: FxHashSet<_> = replaced.iter().map(|launch| &launch.module).collect();
    let Some(left) = kept.iter().find(|launch| launch.no_ptx.is_none() && replaced.contains(&launch.module)) else {
        return Ok(());
    };
    let cause = format!(
        "it must define `{}` too: that kernel of {} would no longer share variables such as `{}` with the others",
        left.kernel, left.module, variable.name
    );
    Err(TraceError::file(module.name(), cause))
}

impl Overrides {
    /// Parses the user's module, and adds it to `files` under its name.
    pub(super) fn read_module(&self, files: &mut Files, sm: Option<u32>) -> Result<Option<Module>, TraceError> {
        let Some(path) = &self.module else { return Ok(None) };
        let (name, text) = match is_cuda(path) {
            true => (path.with_extension("cu.ptx"), compile(path, sm)),
            false => (path.clone(), read_text(path).map_err(Into::into)),
        };
        let text = text.map_err(|error| TraceError::file(path.display(), error))?;
        let module = Module::parse(name.display().to_string(), text)?;
        files.add(module.name(), module.text().into());
        Ok(Some(module))
    }

    pub(super) fn apply(&self, document: &mut Document, files: &mut Files) -> Result<(), TraceError> {
        document.launches.iter_mut().for_each(|launch| launch.shared = self.shared.unwrap_or(launch.shared));
        let sm = document.device.as_ref().and_then(|device| device.sm);
        let Some(module) = self.read_module(files, sm)? else { return Ok(()) };
        refuse_to_split_variables(document, &module)?;
        let mut launches = document.launches.iter_mut().filter(|launch| replaces(&module, launch)).peekable();
        launches.peek().ok_or_else(|| TraceError::file(module.name(), "it has no kernel that the trace can run"))?;
        launches.for_each(|launch| launch.module = module.name().into());
        if self.module.as_deref().is_some_and(is_cuda) {
            // The trace's copies are of the sources before the edit.
            module.files().values().for_each(|path| drop(document.sources.remove(path)));
        }
        Ok(())
    }

    /// The options that give these again.
    pub fn arguments(&self) -> Vec<String> {
        let module = self.module.iter().flat_map(|path| ["--module".into(), path.display().to_string()]);
        module.chain(self.shared.iter().flat_map(|bytes| ["--shared".into(), bytes.to_string()])).collect()
    }
}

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
        Draft::new(self.overrides.module.as_ref().unwrap_or(&self.path), launch)?.open()
    }

    /// Opens it with other PTX.
    pub fn open_with_module(&self, module: &Path) -> Result<Trace, TraceError> {
        Self { overrides: Overrides { module: Some(module.into()), ..self.overrides.clone() }, ..self.clone() }.open()
    }
}
