//! The interpreter's time for each instruction of any traces, slowest first: `cargo bench --bench traces TRACE...`

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use wys::machine::{Loader, Machine, Options};
use wys::replay::Backend;
use wys::replay::walk::Walker;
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
        let trace = Arc::new(Trace::open(path).unwrap());
        let mut cost = Self::default();
        let mut loader = Loader::new(Options { keep_registers: false, ..Options::default() });
        let mut walker = Walker::new(&trace).unwrap();
        for number in 0..trace.launches.len() {
            walker.go_to(number, &mut Backend::interpreter(true, 1), &AtomicBool::new(false)).unwrap();
            if walker.launch().no_ptx.is_none() {
                cost.add_launch(&mut walker, &mut loader);
            }
        }
        cost
    }

    fn add_launch(&mut self, walker: &mut Walker, loader: &mut Loader) {
        let start = Instant::now();
        let launch = walker.load_allocated(loader, &[]).unwrap();
        self.loading += start.elapsed();
        // Reading the data is no part of the figure.
        walker.memory.visible_regions(launch.module).for_each(|region| drop(region.bytes()));

        let mut machine = Machine::new(launch.clone());
        let mut times = Vec::new();
        let start = Instant::now();
        while start.elapsed() < ENOUGH {
            let mut memory = walker.memory.fork().unwrap();
            machine.restrict_to(0..launch.cluster_count());
            let start = Instant::now();
            machine.run(&mut memory, &mut (), u64::MAX);
            times.push(start.elapsed());
        }
        self.instructions += machine.clock() / times.len() as u64;
        self.running += times.into_iter().min().unwrap();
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
        let each = cost.nanoseconds_each();
        let loading = cost.loading.as_secs_f64() * 1e3;
        println!("{name:32}{:18}{each:10.1}{loading:14.1}", cost.instructions);
    }
    let mean = rows.iter().map(|(cost, _)| cost.nanoseconds_each().ln()).sum::<f64>() / rows.len() as f64;
    println!("{:50}{:10.1}", "geometric mean", mean.exp());
}
