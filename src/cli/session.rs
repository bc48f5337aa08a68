//! The options that `wys debug` and `wys-tui` share, and opening a debugger with them.

use std::path::PathBuf;
use std::sync::Arc;

use clap::builder::ArgPredicate::IsPresent;

use super::{Result, fresh};
use crate::debugger::{Command, Debugger, Progress, Rebuild, Settings};
use crate::machine::Position;
use crate::trace::{BareLaunch, Dim3, Draft, Expectation, Overrides, PARAM_FORMS, Recipe, Tolerance, Trace};

/// What to open.
#[derive(Clone, clap::Args)]
pub struct Subject {
    /// A trace directory, its trace.yaml, or a .ptx file. The debugger also takes a .cu or .py file, and runs it
    pub trace: PathBuf,
    #[command(flatten)]
    overrides: Overrides,
    /// The kernel to launch, if there are several; for a program, a pattern for those to save
    #[arg(long, help_heading = BARE)]
    kernel: Option<String>,
    /// Blocks in the grid [default: 1]
    #[arg(long, value_name = "X,Y,Z", value_parser = extents, help_heading = BARE)]
    grid: Option<Dim3>,
    /// Threads in a block [default: 32]
    #[arg(long, value_name = "X,Y,Z", value_parser = extents, help_heading = BARE)]
    block: Option<Dim3>,
    #[arg(long, allow_hyphen_values = true, help_heading = BARE, help = format!("One for each param, in order: {PARAM_FORMS}"))]
    param: Vec<String>,
    /// Keep the launch, or a .cu file's run, as a trace in this new directory
    #[arg(long, value_name = "DIR", help_heading = BARE)]
    save: Option<PathBuf>,
}

/// What stands for the trace if a program follows `--`.
pub const NOTHING_NAMED: &str = ".";

const BARE: &str = "For a .ptx file";

fn extents(text: &str) -> std::result::Result<Dim3, String> {
    Dim3::parse(text, 1)
}

impl Subject {
    pub fn open(&self) -> Result<Arc<Trace>> {
        let recipe = self.recipe()?;
        if let Some((launch, directory)) = recipe.bare.as_ref().zip(self.save.as_ref()) {
            Draft::new(&self.trace, launch)?.on_card(self.overrides.arch).save(directory)?;
        }
        Ok(super::noted(recipe.open()?))
    }

    pub fn recipe(&self) -> Result<Recipe> {
        let recipe = Recipe { path: self.trace.clone(), overrides: self.overrides.clone(), bare: None };
        if self.trace.extension().is_none_or(|extension| extension != "ptx") || self.trace.is_dir() {
            let has_launch = self.kernel.is_some() || self.grid.or(self.block).is_some() || !self.param.is_empty();
            if has_launch || self.save.is_some() {
                return Err("--kernel, --grid, --block, --param and --save are for a .ptx file, not for a trace".into());
            }
            super::refuse_program(&self.trace)?;
            return Ok(recipe);
        }
        if self.overrides.module.is_some() {
            return Err("--module is for a trace; a .ptx file is its own module".into());
        }
        let launch = BareLaunch {
            kernel: self.kernel.clone(),
            grid: self.grid.unwrap_or(Dim3::ONE),
            block: self.block.unwrap_or(Dim3([32, 1, 1])),
            shared: self.overrides.shared.unwrap_or(0),
            params: self.param.clone(),
        };
        Ok(Recipe { bare: Some(launch), ..recipe })
    }
}

/// What the user says is right.
#[derive(Clone, clap::Args)]
pub struct Expectations {
    /// What a buffer should hold after the last launch that has it: FILE.npy, FILE.npz[:NAME], FILE.safetensors[:NAME],
    /// or another buffer
    #[arg(long, value_name = "BUFFER=REFERENCE")]
    expect: Vec<String>,
    /// A float may differ from --expect by ATOL + RTOL * |expected|
    #[arg(long, default_value_t = 1e-5, value_parser = parse_tolerance)]
    rtol: f64,
    /// See --rtol
    #[arg(long, default_value_t = 1e-8, value_parser = parse_tolerance)]
    atol: f64,
}

pub fn parse_tolerance(text: &str) -> Result<f64> {
    Some(text.parse()?).filter(|value: &f64| *value >= 0.0).ok_or("it must be 0 or more".into())
}

impl Expectations {
    pub fn read(&self, trace: &Arc<Trace>) -> Result<Vec<Expectation>> {
        let tolerance = Tolerance { relative: self.rtol, absolute: self.atol, ulps: 0 };
        self.expect.iter().map(|argument| Ok(crate::compare::expectation(trace, argument, tolerance)?)).collect()
    }
}

#[derive(Clone, clap::Args)]
#[group(skip)]
#[command(mut_arg("trace", |trace| {
    trace.required(false).required_unless_present("arguments").default_value_if("arguments", IsPresent, NOTHING_NAMED)
}))]
pub struct Args {
    /// Start at this launch
    #[arg(long, value_name = "N", conflicts_with = "at")]
    launch: Option<usize>,
    /// Start at this moment, LAUNCH:BLOCK:WARP:COUNT
    #[arg(long, value_name = "POSITION")]
    at: Option<Position>,
    /// Focus this thread of the block
    #[arg(long, value_name = "X,Y,Z", value_parser = |text: &str| Dim3::parse(text, 0))]
    thread: Option<Dim3>,
    #[command(flatten)]
    expectations: Expectations,
    /// Round every `mul`, where the driver would fuse it with an `add`
    #[arg(long)]
    pub no_fuse: bool,
    /// As --module, for the side that `diff` compares the interpreter with
    #[arg(long, value_name = "FILE")]
    other_module: Option<PathBuf>,
    /// The GPU that `g` and `diff` run on
    #[arg(long, value_name = "N", default_value_t = 0)]
    device: u32,
    /// The most memory to spend on going back quickly
    #[arg(long, value_name = "MiB", default_value_t = 1024)]
    history: u32,
    #[command(flatten)]
    pub subject: Subject,
    #[command(flatten)]
    source: fresh::Source,
    /// Whether what is named is a program to run, whatever it is called.
    #[arg(skip)]
    pub is_program: bool,
}

impl Args {
    /// Takes the first word after `--` for the program to run, if nothing else was named. Returns whether it was so.
    pub fn take_program(&mut self) -> bool {
        let is_unnamed = self.subject.trace.as_os_str() == NOTHING_NAMED;
        let Some(program) = is_unnamed.then(|| self.source.take_first_argument()).flatten() else { return false };
        (self.subject.trace, self.is_program) = (program.into(), true);
        true
    }

    /// The `.cu` file to build, or the script or program to run, if that is what was named.
    pub fn source_file(&self) -> Option<&PathBuf> {
        let path = &self.subject.trace;
        (self.is_program || fresh::is_source(path)).then_some(path)
    }

    /// For a `.cu` file, the trace of its program.
    fn subject(&self) -> Result<Subject> {
        let Some(path) = self.source_file() else {
            if self.source.is_given() {
                return Err("--nvcc, --backend, --devices, --launches, --stop-after and arguments are for a program, \
                     or a .cu or .py file"
                    .into());
            }
            return Ok(self.subject.clone());
        };
        let source = self.source.on_card(self.subject.overrides.arch);
        let trace = source.trace(path, self.subject.save.as_deref(), self.subject.kernel.as_deref())?;
        Ok(Subject { trace, kernel: None, save: None, ..self.subject.clone() })
    }

    fn rebuild(&self, path: PathBuf) -> Rebuild {
        let source = self.source.on_card(self.subject.overrides.arch);
        let kernels = self.subject.kernel.clone();
        Arc::new(move |interrupt| {
            source.trace_again(&path, kernels.as_deref(), interrupt).map_err(|error| error.to_string())
        })
    }

    /// The debugger at the start of the launch, and the commands that take it on to where the options say.
    pub fn open(&self, progress: Arc<Progress>) -> Result<(Debugger, Vec<Command>)> {
        let mut args = self.clone();
        args.take_program();
        args.open_named(progress)
    }

    fn open_named(&self, progress: Arc<Progress>) -> Result<(Debugger, Vec<Command>)> {
        let subject = self.subject()?;
        let trace = subject.open()?;
        let settings = Settings {
            fuse: !self.no_fuse,
            history_bytes: (self.history as usize) << 20,
            device: self.device,
            expectations: self.expectations.read(&trace)?,
            recipe: Some(subject.recipe()?),
            source: self.source_file().map(|path| (path.clone(), self.rebuild(path.clone()))),
            other_module: self.other_module.clone(),
        };
        let launch = self.at.map(|position| position.launch).or(self.launch);
        // A launch without PTX cannot be started in, only selected.
        let opaque = launch.filter(|&number| trace.launches.get(number).is_some_and(|found| found.no_ptx.is_some()));
        let commands = [opaque.map(Command::Launch), self.at.map(Command::Goto), self.thread.map(Command::Thread)];
        let debugger = Debugger::new(trace, launch.filter(|_| opaque.is_none()), settings, progress)?;
        Ok((debugger, commands.into_iter().flatten().collect()))
    }
}
