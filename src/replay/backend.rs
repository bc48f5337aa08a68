//! What runs a whole launch.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::{Error, UnlistedChildren, binding};
use crate::card::Card;
use crate::gpu::{Completion, Gpu, GpuError};
use crate::machine::{self, Fault, Loader, Memory, Options, SourceLine, Status};
use crate::trace::{Dim3, Launch, Trace};

pub enum Backend {
    Interpreter { loader: Loader, jobs: usize },
    Gpu(Box<Gpu>),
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

    fn on_gpu(completion: &Completion) -> Option<Self> {
        const MAX_MESSAGES: usize = 8;
        let fault = completion.fault.as_ref()?;
        let (kind, is_kernel_bug) = match fault.name.trim_start_matches("CUDA_ERROR_") {
            "ILLEGAL_ADDRESS" => ("out-of-bounds", true),
            "MISALIGNED_ADDRESS" => ("misaligned", true),
            "ASSERT" => ("assert", true),
            "LAUNCH_FAILED" => ("trap", true),
            "ILLEGAL_INSTRUCTION" | "INVALID_ADDRESS_SPACE" | "INVALID_PC" | "HARDWARE_STACK_ERROR" => {
                ("illegal", true)
            }
            _ => ("driver", false),
        };
        let mut lines = vec![format!("failed on the GPU: {} ({})", fault.description, fault.name)];
        // Every thread that fails an assert has its own message.
        lines.extend(completion.messages.lines().take(MAX_MESSAGES).map(String::from));
        if let more @ 1.. = completion.messages.lines().count().saturating_sub(MAX_MESSAGES) {
            lines.push(format!("and {more} more"));
        }
        if is_kernel_bug {
            lines.push("the interpreter can show the thread and the instruction".into());
        }
        Some(Self { kind, report: lines.join("\n  "), is_kernel_bug, ..Self::default() })
    }
}

impl Backend {
    /// The interpreter, on up to `jobs` threads.
    pub fn interpreter(fuse: bool, jobs: usize) -> Self {
        Self::Interpreter { loader: Loader::new(Options { fuse, keep_registers: false }), jobs }
    }

    /// The CUDA device with this ordinal. Fails, saying what is missing, without the worker, the driver or the device.
    pub fn gpu(fuse: bool, device: u32) -> Result<Self, GpuError> {
        Ok(Self::Gpu(Gpu::open(fuse, device)?.into()))
    }

    /// Such as `NVIDIA H100 80GB HBM3`; `None` for the interpreter.
    pub fn device_name(&self) -> Option<&str> {
        match self {
            Self::Interpreter { .. } => None,
            Self::Gpu(gpu) => Some(&gpu.device.name),
        }
    }

    /// The card that describes the GPU; `None` for the interpreter.
    pub fn card(&self) -> Option<Card> {
        match self {
            Self::Interpreter { .. } => None,
            Self::Gpu(gpu) => Some(Card::nearest(gpu.device.sm)),
        }
    }

    pub fn options(&self) -> Options {
        match self {
            Self::Interpreter { loader, .. } => loader.options,
            Self::Gpu(gpu) => Options { fuse: gpu.fuse, keep_registers: false },
        }
    }

    /// Runs launch `number` on `memory`, which has been prepared for it.
    pub fn launch(
        &mut self,
        trace: &Arc<Trace>,
        memory: &mut Memory,
        number: usize,
        interrupt: &AtomicBool,
    ) -> Result<Ran, Error> {
        // All that can be done for a launch without PTX is to take its recorded result.
        if let launch @ Launch { no_ptx: Some(_), after: Some(after), .. } = trace.launch(number)? {
            binding::apply(trace, memory, launch, after)?;
            return Ok(Ran { ending: Ending::Finished, output: String::new(), instructions: None });
        }
        match self {
            Self::Interpreter { loader, jobs } => {
                let run_grid = |grid: &_, memory: &mut _| machine::run_to_end(grid, memory, *jobs, interrupt);
                let (run, launch) = run_with_descendants(trace, memory, number, loader, run_grid)?;
                let doubt = match &run.status {
                    status if is_deadlock(status) && trace.launch(number)?.ran_beside_others => {
                        Some("it may be waiting for another kernel or for the host".into())
                    }
                    Status::Faulted(fault) => super::lost_pointer(trace, memory, number, fault),
                    Status::Finished | Status::Stopped => None,
                };
                let mut ran = Ran::of(run, &launch)?;
                if let (Some(doubt), Ending::Failed(failure)) = (doubt, &mut ran.ending) {
                    failure.is_kernel_bug = false;
                    failure.report += &format!("\n  {doubt}");
                }
                Ok(ran)
            }
            Self::Gpu(gpu) => {
                if let Some(hang) = hang_of_edit(trace, memory, number, gpu.fuse, interrupt)? {
                    return Ok(hang);
                }
                let (ending, output) = match gpu.launch(trace, memory, number, interrupt) {
                    Ok(completion) => {
                        let failure = Failure::on_gpu(&completion).map(Box::new);
                        (failure.map_or(Ending::Finished, Ending::Failed), completion.output)
                    }
                    Err(GpuError::Interrupted) => (Ending::Interrupted(None), String::new()),
                    Err(GpuError::Trace(error)) => return Err(error.into()),
                    Err(cause) => return Err(Error::Gpu { number, cause }),
                };
                Ok(Ran { ending, output, instructions: None })
            }
        }
    }
}

impl Ran {
    fn of(run: machine::Run, launch: &machine::Launch) -> Result<Self, Error> {
        let ending = match run.status {
            Status::Finished => Ending::Finished,
            Status::Stopped => Ending::Interrupted(run.stopped_at.map(|(at, pc)| launch.describe(at, pc))),
            Status::Faulted(fault) => match fault.cause {
                machine::Cause::Trace(error) => return Err(error.into()),
                _ => Ending::Failed(Failure::new(&fault, launch).into()),
            },
        };
        Ok(Self { ending, output: run.output, instructions: Some(run.instructions) })
    }
}

/// Unless the trace lists child launches, they are part of the one that they descend from. Also gives the grid that ran last.
fn run_with_descendants(
    trace: &Trace,
    memory: &mut Memory,
    number: usize,
    loader: &mut Loader,
    run_grid: impl Fn(&Arc<machine::Launch>, &mut Memory) -> machine::Run,
) -> Result<(machine::Run, Arc<machine::Launch>), Error> {
    let mut grid = binding::load_allocated(trace, memory, number, loader, &[])?;
    let mut run = run_grid(&grid, memory);
    let mut children = UnlistedChildren::of(trace.launch(number)?);
    while run.status == Status::Finished
        && let Some(child) = children.next(&grid, memory, loader)?
    {
        grid = child;
        let own = run_grid(&grid, memory);
        let (output, instructions) = (run.output + &own.output, run.instructions + own.instructions);
        run = machine::Run { output, instructions, ..own };
    }
    Ok((run, grid))
}

fn is_deadlock(status: &Status) -> bool {
    matches!(status, Status::Faulted(fault) if matches!(fault.cause, machine::Cause::Deadlock(_)))
}

/// A kernel that never ends can take a GPU away from everyone, so the user's own module is interpreted first.
/// Gives that run, if it deadlocked or had to be stopped.
fn hang_of_edit(
    trace: &Trace,
    memory: &Memory,
    number: usize,
    fuse: bool,
    interrupt: &AtomicBool,
) -> Result<Option<Ran>, Error> {
    if !trace.is_replaced(trace.launch(number)?.module) {
        return Ok(None);
    }
    let mut memory = memory.fork()?;
    let mut loader = Loader::new(Options { fuse, keep_registers: false });
    let run_grid =
        |grid: &_, memory: &mut _| machine::run_past_bad_accesses(grid, memory, super::all_cores(), interrupt);
    let (run, launch) = run_with_descendants(trace, &mut memory, number, &mut loader, run_grid)?;
    let hangs = run.status == Status::Stopped || is_deadlock(&run.status);
    let mut ran = Ran::of(run, &launch)?;
    if let Ending::Failed(failure) = &mut ran.ending {
        failure.report += "\n  that was in the interpreter, so the GPU was not given this launch";
    }
    Ok(hangs.then_some(ran))
}
