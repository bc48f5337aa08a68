//! Running a launch in the interpreter, and having the recorder save it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, MutexGuard};

use super::Policy;
use super::failure::{Failure, Outcome, Status};
use super::gpu::{Gpu, KernelLaunch};
use super::memory::{DeviceMemory, Recall};
use super::reporter::Reporter;
use crate::machine::memory::{Region, Variables};
use crate::machine::{self, Cause, Fault, Run};
use crate::ptx::Module;
use crate::record::remote::Server;
use crate::record::wire::{self, MemoryEvent};
use crate::record::{Recorder, Started};
use crate::trace::{LossKind, ModuleId, brief_name};

/// Fewer instructions take less time than waking other threads does.
const WORTH_THREADS: u64 = 20_000;
/// The fewest instructions that a warp is expected to run.
const LEAST_COST: u64 = 20;

const DEADLOCK_HINT: &str =
    "\n  without a GPU each launch runs alone; if it waits for another or for the host, use `--backend gpu`";

/// A launch whose inputs are in the trace. It keeps the recorder, so that no other process's launch comes in between.
struct Saving<'s> {
    recorder: MutexGuard<'s, Recorder>,
    started: Started,
}

pub fn run(
    gpu: &mut Gpu,
    launch: &KernelLaunch,
    reporter: &Reporter,
    policy: Policy,
    interrupt: &AtomicBool,
) -> Outcome {
    let registered = gpu.memory.fetch_registered()?;
    let device = launch.event.device.ordinal as i32;
    gpu.memory.show_variables_of(device)?;
    let heap = gpu.memory.machine.limit_heap(launch.event.heap);
    heap.map_err(|cause| Failure::Refused(Status::MemoryAllocation, cause))?;
    let variables = &launch.kernel.variables;
    let saving = begin_saving(gpu, &launch.event, variables, reporter.server, policy);
    let number = saving.as_ref().map(|saving| saving.recorder.summary.launches - 1);
    let since = Region::start_use();
    // A bad access is let through only if the trace will show it to the checks.
    let run = recall_or_interpret(gpu, launch, policy.passes_bad_accesses && saving.is_some(), interrupt)?;
    gpu.output += &run.output;
    gpu.fault = match &run.status {
        machine::Status::Finished => None,
        machine::Status::Stopped => Some(Status::NotSupported),
        machine::Status::Faulted(fault) => Some(status_of(&fault.cause)),
    };
    let trespass = if gpu.host.devices > 1 && gpu.fault.is_none() { gpu.trespassed_on(device, since) } else { None };
    gpu.fault = gpu.fault.or(trespass.map(|_| Status::IllegalAddress));
    finish_saving(gpu, variables, saving, run.output.clone(), reporter.server);
    report(run, &launch.ready, number, reporter);
    if let Some(owner) = trespass {
        let name = brief_name(&launch.event.kernel);
        let cause = format!("a launch of {name} on device {device} used memory of device {owner}, without peer access");
        reporter.lose(LossKind::Fault, &cause);
    }
    if number.is_some() {
        (reporter.server.progress)(&reporter.server.recorder().summary);
    }
    gpu.memory.write_back(registered)
}

/// For a call of a library, which `compute` carries out. It is saved as a launch without PTX.
pub fn run_library(
    gpu: &mut Gpu,
    event: &wire::LaunchEvent,
    reporter: &Reporter,
    policy: Policy,
    compute: impl FnOnce(&mut DeviceMemory) -> Outcome,
) -> Outcome {
    static NO_VARIABLES: LazyLock<Variables> = LazyLock::new(|| {
        let empty = Module::parse("a library", ".version 8.0\n.target sm_90\n.address_size 64\n".into());
        Variables::new(ModuleId(0), empty.expect("it is PTX").into())
    });
    let registered = gpu.memory.fetch_registered()?;
    let saving = begin_saving(gpu, event, &NO_VARIABLES, reporter.server, policy);
    let is_saved = saving.is_some();
    let computed = compute(&mut gpu.memory);
    finish_saving(gpu, &NO_VARIABLES, saving, String::new(), reporter.server);
    if is_saved {
        (reporter.server.progress)(&reporter.server.recorder().summary);
    }
    computed.and(gpu.memory.write_back(registered))
}

fn recall_or_interpret(
    gpu: &mut Gpu,
    launch: &KernelLaunch,
    passes_bad_accesses: bool,
    interrupt: &AtomicBool,
) -> Outcome<Run> {
    let before = match launch.key(&gpu.memory.machine).map(|key| gpu.memory.recall(key)).transpose()? {
        Some(Recall::Repeated(output)) => {
            let status = machine::Status::Finished;
            let (instructions, parallel_clusters) = (0, 0);
            return Ok(Run {
                status,
                stopped_at: None,
                first_bad_access: None,
                output,
                instructions,
                parallel_clusters,
            });
        }
        Some(Recall::New(before)) => Some(before),
        None => None,
    };
    let since = Region::start_use();
    let run = interpret(gpu, launch, passes_bad_accesses, interrupt);
    let is_sound = matches!(run.status, machine::Status::Finished) && run.first_bad_access.is_none();
    if let Some(before) = before.filter(|_| is_sound) {
        gpu.memory.remember(before, since, run.instructions, &run.output)?;
    }
    Ok(run)
}

fn interpret(gpu: &mut Gpu, launch: &KernelLaunch, passes_bad_accesses: bool, interrupt: &AtomicBool) -> Run {
    let KernelLaunch { kernel, ready, .. } = launch;
    let warps = ready.grid.volume().saturating_mul(ready.warps_per_block().into());
    let is_small = kernel.cost.load(Relaxed).max(LEAST_COST).saturating_mul(warps) < WORTH_THREADS;
    let jobs = if is_small { 1 } else { rayon::current_num_threads() };
    if ready.cooperative {
        gpu.memory.machine.reset_grid_barrier();
    }
    let run_launch = if passes_bad_accesses { machine::run_past_bad_accesses } else { machine::run_to_end };
    let run = run_launch(ready, &mut gpu.memory.machine, jobs, interrupt);
    kernel.cost.store(run.instructions / warps, Relaxed);
    run
}

fn begin_saving<'s>(
    gpu: &mut Gpu,
    event: &wire::LaunchEvent,
    variables: &Variables,
    server: &'s Server,
    policy: Policy,
) -> Option<Saving<'s>> {
    if policy.saves_marked_only && gpu.marks == 0 {
        return None;
    }
    let is_wanted = server.is_wanted(&event.kernel);
    let is_selected = is_wanted && server.launches.contains(&gpu.launches);
    gpu.launches += u64::from(is_wanted);
    if !is_selected || gpu.has_stopped_saving {
        return None;
    }
    let mut recorder = server.recorder();
    let (process, mut view) = gpu.memory.view(variables);
    match recorder.begin(process, event, &mut view) {
        Ok(started) => Some(Saving { recorder, started: started? }),
        Err(error) => {
            drop(recorder);
            gpu.has_stopped_saving = true;
            server.give_up_saving(&error);
            None
        }
    }
}

fn finish_saving(gpu: &mut Gpu, variables: &Variables, saving: Option<Saving>, output: String, server: &Server) {
    let Some(Saving { mut recorder, started }) = saving else {
        return gpu.memory.process.apply(MemoryEvent::WrittenSomewhere);
    };
    if gpu.fault == Some(Status::NotSupported) {
        // wys did not get to the end, so the launch stays in the trace as cut off.
        return recorder.invalidate(&started);
    }
    let fault = gpu.fault.map(|status| status.names().in_driver.into());
    let (process, view) = gpu.memory.view(variables);
    let finished = recorder.finish(process, started, fault, Some(output), &mut view.after_launch());
    gpu.memory.launches = recorder.summary.launches;
    drop(recorder);
    if let Err(error) = finished {
        gpu.has_stopped_saving = true;
        server.give_up_saving(&error);
    }
}

/// What a program learns of a fault.
fn status_of(cause: &Cause) -> Status {
    match cause {
        _ if !cause.is_kernel_bug() => Status::NotSupported,
        Cause::OutOfBounds(_) | Cause::UseAfterFree(_) => Status::IllegalAddress,
        Cause::Misaligned(_) => Status::MisalignedAddress,
        Cause::Assert { .. } => Status::Assert,
        Cause::Trap => Status::LaunchFailure,
        // A GPU would hang.
        Cause::Deadlock(_) => Status::LaunchTimeout,
        _ => Status::IllegalInstruction,
    }
}

/// Tells the user if a launch went wrong. `number` is its place in the trace, if it has one.
fn report(run: Run, launch: &machine::Launch, number: Option<usize>, reporter: &Reporter) {
    let subject = || {
        let name = brief_name(&launch.program.kernel().name);
        number.map_or_else(|| format!("a launch of {name}"), |number| format!("launch {number} ({name})"))
    };
    let describe = |mut fault: Box<Fault>| {
        fault.position.launch = number.unwrap_or(0);
        fault.report(launch)
    };
    match (run.status, run.stopped_at) {
        (machine::Status::Faulted(fault), _) if !fault.cause.is_kernel_bug() => {
            let cause = format!("{} needs a GPU (`--backend gpu`): {}", subject(), describe(fault));
            reporter.lose(LossKind::Unserved, &cause);
        }
        (machine::Status::Faulted(fault), _) => {
            let hint = if matches!(fault.cause, Cause::Deadlock(_)) { DEADLOCK_HINT } else { "" };
            let cause = format!("{} failed: {}{hint}", subject(), describe(fault));
            // A launch that is in the trace carries its own fault.
            if number.is_some() { reporter.warn(&cause) } else { reporter.lose(LossKind::Fault, &cause) }
        }
        (machine::Status::Stopped, Some((mut position, pc))) => {
            position.launch = number.unwrap_or(0);
            reporter.warn(&format!("{} was stopped at {}", subject(), launch.describe(position, pc)));
        }
        _ => {}
    }
}
