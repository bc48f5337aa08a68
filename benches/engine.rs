//! The interpreter's speed on each kind of work: `cargo bench --bench engine [NAME]...`

mod common;

use common::{is_wanted, plain_run, trace};

/// The name of a row, then its module, kernel, blocks, threads in a block, and rounds.
const ROWS: [(&str, &str, &str, u32, u32, u32); 21] = [
    ("arithmetic", "kernels.ptx", "arithmetic", 256, 256, 2000),
    ("global memory", "kernels.ptx", "global_memory", 256, 256, 2000),
    ("shared memory", "kernels.ptx", "shared_memory", 256, 256, 2000),
    ("gathers", "kernels.ptx", "gathers", 256, 256, 1000),
    ("vector loads", "kernels.ptx", "vectors", 256, 256, 400),
    ("f64", "kernels.ptx", "doubles", 256, 256, 1000),
    ("f16x2", "kernels.ptx", "halves", 256, 256, 500),
    ("special functions", "kernels.ptx", "special_functions", 256, 256, 200),
    ("directed rounding", "kernels.ptx", "directed_rounding", 256, 256, 500),
    ("flush to zero", "kernels.ptx", "flushing", 256, 256, 1000),
    ("integer division", "kernels.ptx", "division", 256, 256, 400),
    ("local arrays", "kernels.ptx", "local_arrays", 256, 256, 300),
    ("divergence", "kernels.ptx", "divergence", 256, 256, 160),
    ("barriers", "kernels.ptx", "barriers", 256, 256, 500),
    ("shuffles", "kernels.ptx", "shuffles", 256, 256, 500),
    ("float atomics", "kernels.ptx", "atomics", 256, 256, 400),
    ("calls", "kernels.ptx", "calls", 256, 256, 200),
    ("calls, -G", "debug.ptx", "calls", 256, 256, 100),
    ("tiny blocks", "kernels.ptx", "arithmetic", 500_000, 2, 0),
    ("mma.m16n8k16", "kernels.ptx", "mma", 64, 256, 480),
    ("wgmma.m64n32k16", "kernels.ptx", "wgmma", 64, 256, 120),
];

fn main() {
    println!("{:20}{:>28}", "one thread", "million warp-instructions/s");
    for (name, module, kernel, blocks, threads, rounds) in ROWS.into_iter().filter(|row| is_wanted(row.0)) {
        let (time, instructions) = plain_run(&trace(module, kernel, blocks, threads, rounds), 1);
        // The other instructions of its loop would flatter it.
        let counted = if kernel.ends_with("mma") { u64::from(blocks * threads / 32 * rounds) } else { instructions };
        println!("{name:20}{:28.1}", counted as f64 / time.as_secs_f64() / 1e6);
    }
    if is_wanted("scaling") {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let seconds =
            |blocks, jobs| plain_run(&trace("kernels.ptx", "arithmetic", blocks, 256, 2000), jobs).0.as_secs_f64();
        let (small, large) = (seconds(400, 1), seconds(4000, 1));
        println!("\nten times the blocks take {:.1} times as long", large / small);
        for jobs in [2, 4, 8, 16].into_iter().filter(|&jobs| jobs <= cores) {
            println!("{jobs} threads are {:.2} times as fast as one", large / seconds(4000, jobs));
        }
    }
}
