//! What the user supplies in place of what a trace says.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::document::{Document, LaunchEntry};
use super::fit::{Kernel, check_fit};
use super::sources::read_inside;
use super::{Files, Trace, TraceError, brief_name, read_text};
use crate::card::Card;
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
    /// The card to imitate, such as sm_80 [default: the one that recorded the trace, or else sm_90]
    #[arg(long, value_name = "sm_NN")]
    pub arch: Option<Card>,
    /// Run blocks, warps and lanes in another legal order, which is the same in every run with this seed
    #[arg(long, value_name = "SEED")]
    pub schedule: Option<u64>,
    /// Show source files under DIR that the trace has no copy of; may be repeated
    #[arg(long = "source-dir", value_name = "DIR")]
    pub source_dirs: Vec<PathBuf>,
}

/// The number of a launch, and why the user's module does not fit it.
type Misfit = (usize, String);

fn is_cuda(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "cu")
}

/// What the trace calls the user's module.
fn module_name(path: &Path) -> String {
    if is_cuda(path) { format!("{}.ptx", path.display()) } else { path.display().to_string() }
}

/// The PTX of a `.cu` file for a device of this compute capability; for an H100, if that is not known.
fn compile(path: &Path, sm: Option<u32>) -> Result<String, Box<dyn std::error::Error>> {
    let architecture = sm.filter(|&sm| sm != 90).map_or("-arch=sm_90a".into(), |sm| format!("-arch=sm_{sm}"));
    let source = path.canonicalize()?;
    let ptx = tempfile::NamedTempFile::new()?;
    let ran =
        Command::new("nvcc").args(["-ptx", "-lineinfo", &architecture, "-o"]).args([ptx.path(), &source]).output();
    match ran.map_err(|error| format!("a .cu file needs nvcc on the PATH: {error}"))? {
        ran if ran.status.success() => Ok(read_text(ptx.path())?),
        ran => Err(format!("nvcc failed:\n{}", String::from_utf8_lossy(&ran.stderr).trim_end()).into()),
    }
}

fn replaces(module: &Module, launch: &LaunchEntry) -> bool {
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

/// The launches whose kernel `module` defines but does not fit, each with the reason.
fn misfits(document: &Document, module: &Arc<Module>, files: &Arc<Files>) -> Vec<Misfit> {
    let mut recorded_modules = FxHashMap::default();
    // Most launches repeat an earlier one's configuration.
    let mut verdicts = FxHashMap::default();
    let mut found = Vec::new();
    for (number, launch) in document.launches.iter().enumerate().filter(|(_, launch)| launch.no_ptx.is_none()) {
        let Some(new) = Kernel::find(module, &launch.kernel) else { continue };
        let configuration = (&launch.module, &launch.kernel, launch.grid, launch.block, launch.cluster, launch.shared);
        let verdict = verdicts.entry(configuration).or_insert_with(|| {
            let parse = || Module::parse(&launch.module, files.file(&launch.module).text().ok()?).ok().map(Arc::new);
            let recorded = recorded_modules.entry(&launch.module).or_insert_with(parse);
            check_fit(launch, new, recorded.as_ref().and_then(|module| Kernel::find(module, &launch.kernel)))
        });
        if let Err(cause) = verdict {
            let kernel = brief_name(&launch.kernel);
            found.push((number, format!("`{kernel}` of {} does not fit this launch: {cause}", module.name())));
        }
    }
    found
}

/// Adds the sources of the user's module at `path` to the trace.
fn add_sources(module: &Module, path: &Path, document: &mut Document, files: &mut Files) -> Result<(), TraceError> {
    let beside = Files::new(path.parent().unwrap_or(path))?;
    for (number, source) in module.files() {
        let text = if is_cuda(path) {
            // nvcc has just read these, and the trace's copies are from before the edit.
            document.sources.remove(source);
            read_text(Path::new(source)).ok()
        } else {
            read_inside(beside.directory(), source)
        };
        if let Some(text) = text {
            let copy = format!("{}#{number}", module.name());
            document.sources.entry(source.clone()).or_insert(copy.clone());
            files.add(copy, text.into());
        }
    }
    Ok(())
}

/// Makes a trace run as another card than its own.
fn imitate(card: Card, trace: &mut Trace) {
    if card.intended_sm() == trace.card.intended_sm() {
        return;
    }
    trace.notes.retain(|note| Some(note) != trace.card.caveat().as_ref());
    trace.notes.extend(card.caveat());
    if trace.launches.iter().any(|launch| launch.after.is_some()) {
        let recorded = trace.card.intended_sm();
        trace.notes.push(format!("the trace's results are those of sm_{recorded}, so those of {card} may differ"));
    }
    // The program may have sized its grids by the recorded count.
    let recorded_count = trace.device.as_ref().and_then(|device| device.multiprocessors);
    let multiprocessors = if recorded_count.is_some() { trace.card.multiprocessors } else { card.multiprocessors };
    trace.card = Card { multiprocessors, ..card };
    // Nothing is known of the limits of a card that has only a stand-in.
    for launch in trace.launches.iter_mut().filter(|_| card.stands_in_for.is_none()) {
        let most = card.max_shared_per_block();
        if launch.shared > most {
            let cause = format!("it needs {} bytes of dynamic shared memory, and {card} allows {most}", launch.shared);
            launch.misfit.get_or_insert(cause);
        }
    }
}

impl Overrides {
    /// Parses the user's module, and adds it to `files` under its name.
    pub(super) fn read_module(&self, files: &mut Files, sm: Option<u32>) -> Result<Option<Module>, TraceError> {
        let Some(path) = &self.module else { return Ok(None) };
        let text = if is_cuda(path) { compile(path, sm) } else { read_text(path).map_err(Into::into) };
        let text = text.map_err(|error| TraceError::file(path.display(), error))?;
        let module = Module::parse(module_name(path), text)?;
        files.add(module.name(), module.text().into());
        Ok(Some(module))
    }

    /// Returns the launches that the module does not fit. It is an error if it fits none.
    pub(super) fn apply(&self, document: &mut Document, files: &mut Files) -> Result<Vec<Misfit>, TraceError> {
        for launch in &mut document.launches {
            launch.shared = self.shared.unwrap_or(launch.shared);
        }
        let sm = self.arch.map(|card| card.intended_sm()).or(document.device.as_ref().and_then(|device| device.sm));
        let (Some(path), Some(module)) = (&self.module, self.read_module(files, sm)?) else { return Ok(Vec::new()) };
        let module = Arc::new(module);
        refuse_to_split_variables(document, &module)?;
        let misfits = misfits(document, &module, &Arc::new(Files::new(files.directory())?));
        let replaced: Vec<_> = document.launches.iter_mut().filter(|launch| replaces(&module, launch)).collect();
        if replaced.len() == misfits.len() {
            return Err(match misfits.first() {
                Some((number, cause)) => TraceError::launch(*number, cause),
                None => TraceError::file(module.name(), "it has no kernel that the trace can run"),
            });
        }
        for launch in replaced {
            launch.module = module.name().into();
        }
        add_sources(&module, path, document, files)?;
        Ok(misfits)
    }

    /// Marks the user's module in a loaded trace, sets its card and schedule, and lets it show the files under each
    /// `--source-dir`.
    pub(super) fn finish(&self, mut trace: Trace) -> Result<Trace, TraceError> {
        let replacement = self.module.as_deref().map(module_name);
        for module in &mut trace.modules {
            module.is_replaced = replacement.as_deref() == Some(module.file.name());
        }
        if let Some(card) = self.arch {
            imitate(card, &mut trace);
        }
        trace.schedule = self.schedule;
        for directory in &self.source_dirs {
            trace.sources.allowed.push(Files::new(directory)?.directory().into());
        }
        Ok(trace)
    }

    /// The options that give these again.
    pub fn arguments(&self) -> Vec<String> {
        let module = self.module.iter().map(|path| ("--module", path.display().to_string()));
        let shared = self.shared.iter().map(|bytes| ("--shared", bytes.to_string()));
        let arch = self.arch.iter().map(|card| ("--arch", format!("sm_{}", card.intended_sm())));
        let directories = self.source_dirs.iter().map(|path| ("--source-dir", path.display().to_string()));
        let schedule = self.schedule.iter().map(|seed| ("--schedule", seed.to_string()));
        let options = module.chain(shared).chain(arch).chain(schedule).chain(directories);
        options.flat_map(|(option, value)| [option.into(), value]).collect()
    }
}
