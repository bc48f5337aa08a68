#![allow(clippy::single_range_in_vec_init, reason = "these are lists of ranges")]

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::{RegionBytes, Walker, Writer, writer_before};
use crate::machine::memory::RegionId;
use crate::machine::{Loader, Machine, Options, Status};
use crate::replay::{Backend, Error};
use crate::trace::{BufferId, Files, Trace};

static RUNNING: AtomicBool = AtomicBool::new(false);

const FIRST: RegionId = RegionId::Buffer(BufferId(0));
const ALLOC: &str = "alloc: [{name: x, size: 12, type: s32}]";
/// Adds 1 to `x[0]`.
const KERNEL: &str = "module: k.ptx, kernel: k, grid: [1], block: [1], params: [{ptr: x}]";
const LIBRARY: &str = "kernel: gemm, no_ptx: machine code, grid: [1], block: [1], params: []";

/// A data file's name lists its words, such as `5_0_7`.
fn trace(launches: &[String]) -> Arc<Trace> {
    let ptx = ".version 8.0\n.target sm_90\n.address_size 64\n.entry k(.param .u64 x) { .reg .b64 p; .reg .b32 v;
        ld.param.u64 p, [x]; ld.global.u32 v, [p]; add.u32 v, v, 1; st.global.u32 [p], v; ret; }";
    let yaml = format!("{{version: 1, launches: [{{{}}}]}}", launches.join("}, {"));
    let mut files = Files::new(".".as_ref()).unwrap();
    files.add("k.ptx", ptx.into());
    for rest in yaml.split("file: '").skip(1) {
        let name = rest.split('\'').next().unwrap();
        files.add(name, name.split('_').flat_map(|word| word.parse::<i32>().unwrap().to_le_bytes()).collect());
    }
    Arc::new(Trace::new(serde_yaml::from_str(&yaml).unwrap(), Arc::new(files)).unwrap())
}

fn patch(field: &str, buffer: &str, words: &str) -> String {
    format!("{field}: [{{buffer: {buffer}, file: '{words}'}}]")
}

fn walker_at(trace: &Arc<Trace>, number: usize) -> Result<Walker, Error> {
    Walker::at(trace, number, &mut Backend::interpreter(true, 1), &RUNNING)
}

fn words(walker: &Walker) -> Vec<i32> {
    bytemuck::pod_collect_to_vec(walker.memory.region(FIRST).bytes().unwrap())
}

/// The last writer of a word, if no kernel stores to it.
fn writer(trace: &Arc<Trace>, number: usize, buffer: usize, word: u64) -> Writer<()> {
    let location = RegionBytes { region: RegionId::Buffer(BufferId(buffer)), bytes: word * 4..word * 4 + 4 };
    let backend = &mut Backend::interpreter(true, 1);
    writer_before(trace, number, location, backend, &RUNNING, |_| Ok::<_, Error>(None)).unwrap()
}

#[test]
fn running_a_launch_and_settling_leaves_what_passing_over_it_does() {
    let trace = trace(&[
        format!("{KERNEL}, {ALLOC}"),
        format!("{KERNEL}, after: [{{buffer: x, offset: 4, file: '7'}}]"),
        format!("{KERNEL}, fault: CUDA_ERROR_ASSERT"),
        KERNEL.into(),
        KERNEL.into(),
    ]);
    let mut walker = Walker::new(&trace).unwrap();
    for expected in [[1, 0, 0], [1, 7, 0], [1, 7, 0], [2, 7, 0]] {
        let launch = walker.load(&mut Loader::new(Options::default())).unwrap();
        walker.keep_start();
        assert_eq!(Machine::new(launch).run(&mut walker.memory, &mut (), u64::MAX), Status::Finished);
        assert!(walker.settle(true).unwrap());
        walker.advance().unwrap();
        assert_eq!(words(&walker), expected);
        assert_eq!(words(&walker_at(&trace, walker.number()).unwrap()), expected);
    }
}

#[test]
fn nothing_follows_a_launch_with_neither_ptx_nor_a_result() {
    let trace = trace(&[format!("{LIBRARY}, {ALLOC}"), KERNEL.into()]);
    assert!(matches!(walker_at(&trace, 1), Err(Error::EarlierLaunch { wanted: 1, earlier: 0, .. })));
}

#[test]
fn a_launch_without_ptx_wrote_only_the_elements_that_it_changed() {
    let launch = format!("{LIBRARY}, {ALLOC}, {}, {}", patch("before", "x", "5"), patch("after", "x", "5_256_0"));
    let trace = trace(&[launch, KERNEL.into()]);
    let mut walker = Walker::new(&trace).unwrap();
    assert_eq!(Vec::from_iter(walker.host_writes().unwrap().iter()), [(FIRST, &[0..4][..])]);
    let changes = walker.recorded_changes().unwrap();
    assert_eq!(Vec::from_iter(changes.iter()), [(FIRST, &[4..8][..])]);
    assert_eq!([0..4, 3..5, 8..12].map(|bytes| changes.overlaps(FIRST, &bytes)), [false, true, false]);

    assert_eq!(writer(&trace, 1, 0, 0), Writer::Host { before: 0 });
    assert_eq!(writer(&trace, 1, 0, 1), Writer::WithoutPtx { launch: 0, or_host: true });
    assert_eq!(writer(&trace, 1, 0, 2), Writer::Unwritten { allocated_before: 0 });
}

#[test]
fn a_wide_patch_of_the_host_hides_no_earlier_writer() {
    let trace = trace(&[
        format!("{KERNEL}, {ALLOC}, after: []"),
        format!("{LIBRARY}, {}", patch("after", "x", "3_4")),
        format!("{KERNEL}, {}", patch("before", "x", "3_9_0")),
    ]);
    assert_eq!(writer(&trace, 2, 0, 0), Writer::WithoutPtx { launch: 1, or_host: false });
    assert_eq!(writer(&trace, 2, 0, 1), Writer::Host { before: 2 });
    assert_eq!(writer(&trace, 2, 0, 2), Writer::Host { before: 2 });
}

#[test]
fn a_value_is_followed_through_the_names_of_a_pool() {
    let alloc = |name| format!("alloc: [{{name: {name}, size: 12, address: 0x7f0000000000, pooled: true}}]");
    let trace = trace(&[
        format!("{LIBRARY}, {}, {}", alloc("a"), patch("after", "a", "1_2_3")),
        format!("{LIBRARY}, free: [a], {}, {}", alloc("b"), patch("after", "b", "1_5_3")),
        format!("{KERNEL}, free: [b], {}, {}", alloc("x"), patch("before", "x", "1_5_6")),
    ]);
    assert_eq!(writer(&trace, 2, 2, 0), Writer::WithoutPtx { launch: 0, or_host: true });
    assert_eq!(writer(&trace, 2, 2, 1), Writer::WithoutPtx { launch: 1, or_host: false });
    assert_eq!(writer(&trace, 2, 2, 2), Writer::Host { before: 2 });
}
