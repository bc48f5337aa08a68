//! The interpreter's time for each instruction of any traces, slowest first: `cargo bench --bench traces TRACE...`

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use wys::machine::{Loader, Machine, Options};
use wys::replay::{Backend, memory_before};
use wys::trace::Trace;

/// A short launch is run again and again for this long, on one machine, as if it had many more blocks.
const ENOUGH: Duration = Duration::from_millis(20);

#[derive(Default)]
struct Cost {
    instructions: u64,
    loading: Duration,
    running: Duration,
}

impl Cost {
    fn of(path: &Path) -> Self {
        let (trace, mut cost) = (Arc::new(Trace::open(path).unwrap()), Self::default());
        let mut loader = Loader::new(Options { keep_registers: false, ..Options::default() });
        for number in 0..trace.launches.len() {
            let mut backend = Backend::interpreter(true, 1);
            let mut before = memory_before(&trace, number, &mut backend, &AtomicBool::new(false)).unwrap();
            let (start, launch) = (Instant::now(), loader.packed_launch(&mut before, number, &[]).unwrap());
            cost.loading += start.elapsed();
            before.visible_regions(trace.launches[number].module).for_each(|region| drop(region.bytes()));
            let (mut machine, start, mut best) = (Machine::new(launch.clone()), Instant::now(), Duration::MAX);
            while start.elapsed() < ENOUGH {
                let (mut memory, is_first) = (before.fork().unwrap(), machine.clock() == 0);
                machine.restrict_to(0..launch.cluster_count());
                let start = Instant::now();
                machine.run(&mut memory, &mut (), u64::MAX);
                best = best.min(start.elapsed());
                cost.instructions += if is_first { machine.clock() } else { 0 };
            }
            cost.running += best;
        }
        cost
    }

    fn nanoseconds_each(&self) -> f64 {
        self.running.as_nanos() as f64 / self.instructions as f64
    }
}

fn main() {
    let paths = std::env::args().skip(1).filter(|argument| !argument.starts_with('-'));
    let mut rows: Vec<_> = paths.map(|path| (Cost::of(path.as_ref()), path)).collect();
    rows.sort_by(|(a, _), (b, _)| b.nanoseconds_each().total_cmp(&a.nanoseconds_each()));
    println!("{:32}{:>18}{:>10}{:>14}", "trace", "warp-instructions", "ns each", "ms to load");
    for (cost, path) in &rows {
        let name = Path::new(path).file_name().unwrap_or_default().display().to_string();
        let (each, loading) = (cost.nanoseconds_each(), cost.loading.as_secs_f64() * 1e3);
        println!("{name:32}{:18}{each:10.1}{loading:14.1}", cost.instructions);
    }
    let mean = rows.iter().map(|(cost, _)| cost.nanoseconds_each().ln()).sum::<f64>() / rows.len() as f64;
    println!("{:50}{:10.1}", "geometric mean", mean.exp());
}
