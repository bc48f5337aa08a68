//! Whole programs, against what an H100 did. `tools/programs/record.py` made the traces.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde_json::Value;
use wys::machine::{Loader, Machine, Options, Status};
use wys::replay::{Backend, memory_before};
use wys::trace::Trace;

fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs").join(name)
}

fn run(trace: &Path, options: &[&str]) -> (Option<i32>, Vec<Value>) {
    let output = Command::new(env!("CARGO_BIN_EXE_wys"))
        .args(["run", "--json", "--keep-going"])
        .args(options)
        .arg(trace)
        .output()
        .unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    (output.status.code(), report["launches"].as_array().unwrap().clone())
}

/// At any number of jobs, and also as the debugger runs it: with all registers kept, and stopped again and again.
fn matches_exactly(name: &str) {
    let trace = Arc::new(Trace::open(&folder(name)).unwrap());
    let [(_, serial), (_, parallel)] = ["1", "2"].map(|jobs| run(&folder(name), &["--jobs", jobs]));
    assert_eq!((serial.len(), &serial), (trace.launches.len(), &parallel));
    let mut rng = fastrand::Rng::with_seed(0);
    for (recorded, report) in trace.launches.iter().zip(serial) {
        assert!(report["result"] == "match" && report["mismatches"] == serde_json::json!([]), "{report:#}");
        assert_eq!(report["stdout"], recorded.stdout.as_deref().unwrap_or_default());

        let mut memory =
            memory_before(&trace, recorded.number, &mut Backend::interpreter(true, 1), &AtomicBool::new(false))
                .unwrap();
        let mut expected = memory.fork().unwrap();
        expected.apply(recorded, recorded.after.as_ref().unwrap()).unwrap();
        let mut machine = Machine::new(Loader::new(Options::default()).launch(&mut memory, recorded.number).unwrap());
        while machine.run(&mut memory, &mut (), machine.clock() + rng.u64(..200)) == Status::Stopped {
            machine = machine.clone();
        }
        assert_eq!(report["instructions"], machine.clock(), "{}", recorded.kernel);
        assert!(
            memory.regions().next().unwrap().bytes() == expected.regions().next().unwrap().bytes(),
            "{}",
            recorded.kernel
        );
    }
}

#[test]
fn rare_syntax() {
    matches_exactly("syntax");
    matches_exactly("old-syntax");
}

#[test]
fn special_registers() {
    matches_exactly("special");
}

#[test]
fn shapes_that_directives_change() {
    matches_exactly("shapes");
}

#[test]
fn calls_printf_and_the_heap() {
    matches_exactly("system");
}

#[test]
fn whole_kernels() {
    matches_exactly("kernels");
}

#[test]
fn random_control_flow() {
    matches_exactly("random");
}

fn excuses(report: &Value) -> Vec<Option<&str>> {
    report["mismatches"].as_array().unwrap().iter().map(|mismatch| mismatch["excuse"].as_str()).collect()
}

#[test]
fn what_a_gpu_is_free_to_choose_is_a_note() {
    let (status, reports) = run(&folder("unordered"), &[]);
    let expected = [Some("scheduling"), Some("scheduling"), Some("scheduling"), None, Some("device"), Some("address")];
    let notes = |excuse: Option<_>| Vec::from_iter(excuse.map(Some));
    assert_eq!(reports.iter().map(excuses).collect::<Vec<_>>(), expected.map(notes));
    assert_eq!(status, Some(0));
}

#[test]
fn one_wrong_bit_beside_such_elements_is_a_mismatch() {
    let copy = tempfile::tempdir().unwrap();
    for file in folder("unordered").read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let mut bytes = fs::read(&file).unwrap();
        if file.extension().unwrap() == "zst" {
            let mut result = zstd::decode_all(&*bytes).unwrap();
            result[0] ^= 1;
            bytes = zstd::encode_all(&*result, 1).unwrap();
        }
        fs::write(copy.path().join(file.file_name().unwrap()), bytes).unwrap();
    }
    let (status, reports) = run(copy.path(), &[]);
    assert_eq!((status, reports.len()), (Some(1), 6));
    for report in reports {
        // Its other elements are exact, so it has no note.
        let has_note = report["kernel"] != "last_store_wins";
        let noted: Vec<_> = excuses(&report).iter().map(Option::is_some).collect();
        assert_eq!(noted, if has_note { &[false, true][..] } else { &[false] }, "{report:#}");
        assert_eq!(report["mismatches"][0]["differing"], 1, "{report:#}");
    }
}

#[test]
fn lanes_that_stay_apart_in_debug_code_are_a_note() {
    let (status, reports) = run(&folder("debug"), &[]);
    assert_eq!((status, reports.iter().map(excuses).collect()), (Some(0), vec![vec![Some("device")]]));
}

/// The excuses for a recording in which 32 threads stored `result(x)`, where `body` makes `%r` of `%x`.
fn judge(body: &str, result: impl Fn(f32) -> f32) -> Vec<Option<String>> {
    let folder = tempfile::tempdir().unwrap();
    let ptx = format!(
        ".version 8.0\n.target sm_90\n.address_size 64\n.entry k(.param .u64 out) {{
        .reg .f32 %x, %r; .reg .b32 %t; .reg .b64 %o; .local .f32 kept;
        mov.u32 %t, %tid.x; ld.param.u64 %o, [out]; mad.wide.u32 %o, %t, 4, %o; mad.lo.u32 %t, %t, 12345, 0x3f800801; mov.b32 %x, %t;
        {body} st.f32 [%o], %r; }}"
    );
    let results: Vec<f32> = (0..32).map(|thread| result(f32::from_bits(thread * 12345 + 0x3f80_0801))).collect();
    let launch = "{module: k.ptx, kernel: k, grid: [1], block: [32], alloc: [{name: out, size: 128, type: f32}], params: [{ptr: out}], after: [{buffer: out, file: out.bin}]}";
    fs::write(folder.path().join("k.ptx"), ptx).unwrap();
    fs::write(folder.path().join("out.bin"), bytemuck::cast_slice(&results)).unwrap();
    fs::write(folder.path().join("trace.yaml"), format!("version: 1\nlaunches: [{launch}]")).unwrap();
    excuses(&run(folder.path(), &[]).1[0]).into_iter().map(|excuse| excuse.map(String::from)).collect()
}

#[test]
fn the_other_legal_rounding_is_a_note_and_no_other_is() {
    let direct = "mul.f32 %r, %x, %x; sub.f32 %r, %r, 1.0;";
    let spilled = "mul.f32 %r, %x, %x; st.local.f32 [kept], %r; ld.local.f32 %r, [kept]; sub.f32 %r, %r, 1.0;";
    let (fused, rounded, note) = (|x: f32| x.mul_add(x, -1.0), |x: f32| x * x - 1.0, [Some("rounding".to_owned())]);
    assert_eq!(judge(direct, fused), []);
    assert_eq!(judge(direct, rounded), note);
    assert_eq!(judge(spilled, fused), note);
    assert_eq!(judge(spilled, |x| fused(x) + 1e-4), [None]);
    assert_eq!(judge(&spilled.replace("mul", "mul.rn"), fused), [None]);
    assert_eq!(judge(direct, |x| fused(x) + 1e-6), [None]);
}

#[test]
fn another_nan_is_a_note() {
    let body = "mul.f32 %r, %x, 0f7fc00000;";
    assert_eq!(judge(body, |_| f32::NAN), [Some("nan".to_owned())]);
    assert_eq!(judge(body, |_| f32::INFINITY), [None]);
}

#[test]
fn another_winner_among_lanes_that_store_to_one_place_is_a_note() {
    let [first, last] = [0, 31].map(|thread| f32::from_bits(thread * 12345 + 0x3f80_0801));
    let excuses = judge("mov.f32 %r, %x; ld.param.u64 %o, [out];", |x| if x == first { last } else { 0.0 });
    assert_eq!(excuses, [Some("scheduling".to_owned())]);
}
