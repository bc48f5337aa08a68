use std::fs;

use super::*;

const PTX: &str = ".version 8.5\n.target sm_90\n.address_size 64\n\
                   .entry _Z4fillPii(.param .u32 n, .param .u64 out) { ret; }";
const LAUNCH: &str = "  - module: k.ptx\n    kernel: _Z4fillPii\n    grid: [2]\n    block: [32, 2]\n    \
                      alloc: [{name: y, size: 16, type: s32}]\n    params: [{s32: -1}, {ptr: y, offset: 4}]\n";

fn open(yaml: &str) -> (tempfile::TempDir, Result<Trace, TraceError>) {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("k.ptx"), PTX).unwrap();
    fs::write(directory.path().join("trace.yaml"), yaml).unwrap();
    let trace = Trace::open(directory.path());
    (directory, trace)
}

fn params(yaml: &str) -> Result<Vec<u8>, TraceError> {
    let (_directory, trace) = open(yaml);
    let trace = trace?;
    let (launch, module) = (&trace.launches[0], trace.module(ModuleId(0))?);
    launch.param_bytes(&trace, launch.kernel_in(&module)?)
}

fn document() -> String {
    format!("version: 1\nlaunches:\n{LAUNCH}")
}

#[test]
fn params_are_aligned_and_pointers_resolved() {
    let bytes = params(&document()).unwrap();
    assert_eq!(bytes[..8], [255, 255, 255, 255, 0, 0, 0, 0]);
    assert_eq!(little_endian(&bytes[8..]), 0x7000_0000_0004);
}

#[test]
fn a_compressed_patch_leaves_the_bytes_after_it_alone() {
    let data: Vec<u8> = (0..100u32).flat_map(|n| (n * n % 251).to_le_bytes()).collect();
    let mut files = Files::new(".".as_ref()).unwrap();
    files.add("d.zst", zstd::bulk::compress(&data, 19).unwrap());
    let mut room = [7; 2000];
    assert_eq!(Arc::new(files).file("d.zst").read_into(&mut room), Ok(400));
    assert_eq!((&room[..400], &room[400..]), (&data[..], &[7; 1600][..]));
}
