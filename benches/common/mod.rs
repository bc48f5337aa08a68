//! What the benchmarks share.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use wys::machine::memory::RegionId;
use wys::machine::{Loader, Options, Status, run_to_end};
use wys::replay::walk::Walker;
use wys::trace::{BareLaunch, Dim3, Draft, Trace};

/// One launch of a kernel of `kernels.cu`.
pub fn trace(module: &str, kernel: &str, blocks: u32, threads: u32, rounds: u32) -> Arc<Trace> {
    let count = u64::from(blocks) * u64::from(threads);
    let params = vec![format!("in=f32[{count}]:random"), format!("out=f32[{count}]"), rounds.to_string()];
    let launch = BareLaunch {
        kernel: Some(kernel.into()),
        grid: Dim3([blocks, 1, 1]),
        block: Dim3([threads, 1, 1]),
        shared: 0,
        params,
    };
    Arc::new(Draft::new(&Path::new("benches").join(module), &launch).unwrap().open().unwrap())
}

pub fn timed<T>(work: impl FnOnce() -> T) -> (Duration, T) {
    let start = Instant::now();
    let result = work();
    (start.elapsed(), result)
}

/// The best time of three plain runs, and how many warp-instructions each executes.
pub fn plain_run(trace: &Arc<Trace>, jobs: usize) -> (Duration, u64) {
    let run = |_| {
        let mut walker = Walker::new(trace).unwrap();
        // Reading the data in is no part of the figure.
        let buffers = walker.memory.regions().map(|region| region.id).filter(|id| matches!(id, RegionId::Buffer(_)));
        for id in Vec::from_iter(buffers) {
            let buffer = walker.memory.region_mut(id);
            let contents = buffer.bytes().unwrap().to_vec();
            buffer.replace(&contents).unwrap();
        }
        let mut loader = Loader::new(Options { fuse: true, keep_registers: false });
        let (time, run) = timed(|| {
            let launch = walker.load_allocated(&mut loader, &[]).unwrap();
            run_to_end(&launch, &mut walker.memory, jobs, &AtomicBool::new(false))
        });
        assert_eq!(run.status, Status::Finished);
        (time, run.instructions)
    };
    (0..3).map(run).min().unwrap()
}

/// Whether the command line asks for this row: all are run if it names none.
pub fn is_wanted(name: &str) -> bool {
    let names: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    names.is_empty() || names.iter().any(|wanted| name.contains(wanted))
}
