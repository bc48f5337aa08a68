//! Running a launch to its end, on several threads where that cannot show in the result.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::memory::{Global, Memory};
use super::{Launch, Machine, Position, Status};

/// Instructions between two looks at the interrupt flag: a few milliseconds.
pub const SLICE: u64 = 1 << 18;

/// About the most that a thread of an ordinary kernel writes to one buffer.
const BYTES_A_THREAD: u64 = 128;

pub struct Run {
    /// [`Status::Stopped`] if it was interrupted.
    pub status: Status,
    /// Where it was interrupted, with the instruction there.
    pub stopped_at: Option<(Position, super::Pc)>,
    pub output: String,
    /// Instructions executed, counting each once for a whole warp.
    pub instructions: u64,
}

/// Runs a launch on at most `jobs` threads. If blocks fault, the fault is that of the first of them.
pub fn run_to_end(launch: &Arc<Launch>, memory: &mut Memory, jobs: usize, interrupt: &AtomicBool) -> Run {
    let clusters = launch.cluster_count();
    let is_serial = launch.program.order_matters || launch.cooperative || memory.keeps_history;
    let jobs = if is_serial { 1 } else { (jobs as u64).clamp(1, clusters) };
    let batch = if jobs == 1 { clusters } else { (clusters / (jobs * 64)).clamp(1, 1024) };
    let (memory, next, failed_at) = (&*memory, AtomicU64::new(0), AtomicU64::new(u64::MAX));
    let (batches, instructions) = (Mutex::new(Vec::new()), AtomicU64::new(0));
    let work = || {
        let (mut machine, mut global) = (Machine::new(launch.clone()), Global::new(memory, jobs > 1));
        global.dense_size = launch.grid.volume().saturating_mul(launch.block.volume() * BYTES_A_THREAD);
        loop {
            let first = next.fetch_add(batch, Relaxed);
            if first >= clusters.min(failed_at.load(Relaxed)) {
                break;
            }
            machine.restrict_to(first..clusters.min(first + batch));
            let mut status = Status::Stopped;
            while status == Status::Stopped && first < failed_at.load(Relaxed) {
                // A batch that ends within its slice must not lead to the next: that stops at its first instruction.
                let is_interrupted = interrupt.load(Relaxed);
                status = machine.run_on(&mut global, &mut (), machine.clock() + if is_interrupted { 0 } else { SLICE });
                if is_interrupted {
                    break;
                }
            }
            if status != Status::Finished {
                failed_at.fetch_min(first, Relaxed);
            }
            if status != Status::Finished || !machine.output.is_empty() {
                let stopped_at = machine.next().map(|(position, path)| (position, path.pc));
                let run = Run { status, stopped_at, output: std::mem::take(&mut machine.output), instructions: 0 };
                batches.lock().expect("no thread panics").push((first, run));
            }
        }
        instructions.fetch_add(machine.clock(), Relaxed);
    };
    match jobs {
        1 => work(),
        _ => rayon::in_place_scope(|scope| {
            (1..jobs).for_each(|_| scope.spawn(|_| work()));
            work();
        }),
    }
    let mut batches = batches.into_inner().expect("no thread panics");
    batches.sort_by_key(|&(first, _)| first);
    let mut whole = Run {
        status: Status::Finished,
        stopped_at: None,
        output: String::new(),
        instructions: instructions.into_inner(),
    };
    for (_, run) in batches {
        if whole.status == Status::Finished {
            whole.output += &run.output;
            (whole.status, whole.stopped_at) = (run.status, run.stopped_at);
        }
    }
    whole
}
