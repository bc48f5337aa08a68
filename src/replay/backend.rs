//! What runs a whole launch.

use std::sync::atomic::AtomicBool;

use super::Error;
use crate::machine::{self, Fault, Loader, Memory, Options, SourceLine, Status};
use crate::trace::Dim3;

pub enum Backend {
    Interpreter { loader: Loader, jobs: usize },
}

pub struct Ran {
    pub ending: Ending,
    /// What the kernel printed.
    pub output: String,
    /// Warp-instructions, if the backend counts them.
    pub instructions: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    Finished,
    /// With where it was, if that is known.
    Interrupted(Option<String>),
    Failed(Box<Failure>),
}

#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
pub struct Failure {
    pub kind: &'static str,
    /// All that is known, for people.
    pub report: String,
    /// False if wys could not run the kernel, which may well be right.
    pub is_kernel_bug: bool,
    pub position: Option<String>,
    pub block: Option<Dim3>,
    pub thread: Option<Dim3>,
    pub ptx_line: Option<u32>,
    pub places: Vec<SourceLine>,
}

impl Failure {
    fn new(fault: &Fault, launch: &machine::Launch) -> Self {
        let (block, thread) = launch.coordinates(fault.position.warp, fault.lane);
        Self {
            kind: fault.cause.kind(),
            report: fault.report(launch),
            is_kernel_bug: fault.cause.is_kernel_bug(),
            position: Some(fault.position.to_string()),
            block: Some(block),
            thread: Some(thread),
            ptx_line: Some(launch.program.instruction(fault.pc).line),
            places: launch.program.source_lines(fault.pc),
        }
    }
}

impl Backend {
    /// The interpreter, on up to `jobs` threads.
    pub fn interpreter(fuse: bool, jobs: usize) -> Self {
        Self::Interpreter { loader: Loader::new(Options { fuse, keep_registers: false }), jobs }
    }

    pub fn options(&self) -> Options {
        match self {
            Self::Interpreter { loader, .. } => loader.options,
        }
    }

    /// Runs launch `number` on `memory`, which has been prepared for it.
    pub fn run(&mut self, memory: &mut Memory, number: usize, interrupt: &AtomicBool) -> Result<Ran, Error> {
        match self {
            Self::Interpreter { loader, jobs } => {
                let launch = loader.launch(memory, number)?;
                let run = machine::run_to_end(&launch, memory, *jobs, interrupt);
                let ending = match run.status {
                    Status::Finished => Ending::Finished,
                    Status::Stopped => Ending::Interrupted(run.stopped_at.map(|(position, pc)| {
                        let (module, line) = (launch.program.module.name(), launch.program.instruction(pc).line);
                        format!("position {position}, {module}:{line}")
                    })),
                    Status::Faulted(fault) => match fault.cause {
                        machine::Cause::Trace(error) => return Err(error.into()),
                        _ => Ending::Failed(Failure::new(&fault, &launch).into()),
                    },
                };
                Ok(Ran { ending, output: run.output, instructions: Some(run.instructions) })
            }
        }
    }
}
