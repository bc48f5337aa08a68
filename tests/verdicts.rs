//! How a difference from a recording is judged: excused with evidence, refuted, or left undecided.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(name)
}

fn wys(command: &str, trace: &Path, options: &[&str]) -> (i32, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_wys")).arg(command).arg(trace).args(options).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
}

/// The exit status, and the report on each launch.
fn run(trace: &Path, options: &[&str]) -> (i32, Vec<Value>) {
    let (status, text) = wys("run", trace, &[&["--json", "--keep-going"], options].concat());
    let report: Value = serde_json::from_str(&text).expect(&text);
    (status, report["launches"].as_array().unwrap().clone())
}

/// The cause of each difference in a launch, that of its printed text last.
fn causes(report: &Value) -> Vec<&str> {
    let differences = report["mismatches"].as_array().unwrap().iter().chain([&report["printed"]]);
    differences.filter_map(|difference| difference["cause"].as_str()).collect()
}

#[test]
fn order_dependent_kernels_are_right_as_a_gpu_ran_them() {
    let (status, reports) = run(&folder("orders/trace"), &[]);
    assert_eq!((status, reports.len()), (2, 24));
    for report in &reports {
        let (result, cause) = match report["kernel"].as_str().unwrap() {
            "claim_parents" => ("undecided", "undecided"),
            "timed" => ("match", "device"),
            _ => ("match", "scheduling"),
        };
        assert!(report["result"] == result && causes(report).iter().all(|found| *found == cause), "{report:#}");
    }
    // A GPU may come to our bits by chance, but then the test would show nothing.
    assert!(reports.iter().filter(|report| causes(report).is_empty()).count() <= 3);
}

#[test]
fn each_of_them_is_wrong_with_a_planted_error() {
    let (status, reports) = run(&folder("orders/trace"), &["--module", folder("orders/bug.ptx").to_str().unwrap()]);
    assert_eq!((status, reports.len()), (1, 24));
    for report in reports {
        assert_eq!(report["result"], "mismatch", "{report:#}");
    }
}

#[test]
fn diff_gives_the_causes_that_run_gives() {
    let (_, reports) = run(&folder("orders/trace"), &[]);
    let (status, text) = wys("diff", &folder("orders/trace"), &["--against", "recording", "--json"]);
    let diff: Value = serde_json::from_str(&text).unwrap();
    let found = ["notes", "undecided"].into_iter().flat_map(|list| diff[list].as_array().unwrap());
    let found: Vec<_> = found.map(|launch| (&launch["launch"], launch["cause"].as_str().unwrap())).collect();
    let wanted: Vec<_> =
        reports.iter().filter_map(|report| Some((&report["launch"], *causes(report).first()?))).collect();
    assert_eq!((status, found), (2, wanted));
}

#[test]
fn what_a_gpu_is_free_to_choose_is_a_note() {
    let (status, reports) = run(&folder("programs/unordered"), &[]);
    let expected: [&[_]; 6] = [&["scheduling"], &["scheduling"], &["scheduling"], &[], &["device"], &["address"]];
    assert_eq!(reports.iter().map(causes).collect::<Vec<_>>(), expected);
    assert_eq!(status, 0);
}

#[test]
fn one_wrong_bit_beside_such_elements_is_a_mismatch() {
    let copy = TempDir::new().unwrap();
    for file in folder("programs/unordered").read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let mut bytes = fs::read(&file).unwrap();
        if file.extension().unwrap() == "zst" {
            let mut result = zstd::decode_all(&*bytes).unwrap();
            result[0] ^= 1;
            bytes = zstd::encode_all(&*result, 1).unwrap();
        }
        fs::write(copy.path().join(file.file_name().unwrap()), bytes).unwrap();
    }
    let (status, reports) = run(copy.path(), &[]);
    assert_eq!((status, reports.len()), (1, 6));
    for report in reports {
        // Its other elements are exact, so it has no note.
        let has_note = report["kernel"] != "last_store_wins";
        let is_wrong: Vec<_> = causes(&report).iter().map(|&cause| cause == "unknown").collect();
        assert_eq!(is_wrong, if has_note { &[true, false][..] } else { &[true] }, "{report:#}");
        assert_eq!(report["mismatches"][0]["differing"], 1, "{report:#}");
    }
}

#[test]
fn lanes_that_stay_apart_in_debug_code_are_undecided() {
    let (status, reports) = run(&folder("programs/debug"), &[]);
    assert_eq!((status, reports.iter().map(causes).collect()), (2, vec![vec!["undecided"]]));
}

/// A trace of 32 threads that run `body`. Each has its number in `%t`, a float of its own in `%x`, and its own word of
/// the buffer at `%o`. The buffer starts at `%out`. `more` goes into the launch, and `later` after it.
fn trace_of(body: &str, result: &[u32; 32], more: &str, later: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    let ptx = format!(
        ".version 8.0\n.target sm_90\n.address_size 64
        .extern .func (.param .b32 status) vprintf(.param .b64 format, .param .b64 arguments);
        .global .b8 hello[7] = {{104, 101, 108, 108, 111, 10, 0}};
        .entry k(.param .u64 out) {{
            .reg .f32 %x, %r, %s; .reg .b32 %t, %u; .reg .b64 %out, %o, %a; .reg .pred %p; .local .f32 kept;
            mov.u32 %t, %tid.x; ld.param.u64 %out, [out]; mad.wide.u32 %o, %t, 4, %out;
            mad.lo.u32 %u, %t, 12345, 0x3f800801; mov.b32 %x, %u;
            {body}
        }}"
    );
    let launch = format!(
        "{{module: k.ptx, kernel: k, grid: [1], block: [32], alloc: [{{name: out, size: 128, type: f32}}], \
         before: [{{buffer: out, file: zeros.bin}}], params: [{{ptr: out}}], after: [{{buffer: out, file: out.bin}}], {more}}}"
    );
    fs::write(folder.path().join("k.ptx"), ptx).unwrap();
    fs::write(folder.path().join("zeros.bin"), [0; 128]).unwrap();
    fs::write(folder.path().join("out.bin"), bytemuck::bytes_of(result)).unwrap();
    fs::write(folder.path().join("trace.yaml"), format!("version: 1\nlaunches: [{launch}, {later}]")).unwrap();
    folder
}

fn input(thread: usize) -> f32 {
    f32::from_bits(thread as u32 * 12345 + 0x3f80_0801)
}

/// The exit status and the causes, for a recording whose buffer starts with these words.
fn judge_words(body: &str, words: &[u32], more: &str) -> (i32, String) {
    let result = std::array::from_fn(|index| words.get(index).copied().unwrap_or(0));
    let (status, reports) = run(trace_of(body, &result, more, "").path(), &[]);
    (status, causes(&reports[0]).join(" "))
}

/// The same for a recording in which each thread stored `result(x)`, where `body` makes `%r` of `%x`.
fn judge(body: &str, result: impl Fn(f32) -> f32) -> (i32, String) {
    let words: Vec<u32> = (0..32).map(|thread| result(input(thread)).to_bits()).collect();
    judge_words(&format!("{body} st.f32 [%o], %r;"), &words, "")
}

fn note(cause: &str) -> (i32, String) {
    (0, cause.into())
}

fn mismatch(cause: &str) -> (i32, String) {
    (1, cause.into())
}

#[test]
fn the_other_legal_rounding_is_a_note_and_no_other_is() {
    let direct = "mul.f32 %r, %x, %x; sub.f32 %r, %r, 1.0;";
    let spilled = "mul.f32 %r, %x, %x; st.local.f32 [kept], %r; ld.local.f32 %r, [kept]; sub.f32 %r, %r, 1.0;";
    let fused = |x: f32| x.mul_add(x, -1.0);
    assert_eq!(judge(direct, fused), note(""));
    assert_eq!(judge(direct, |x| x * x - 1.0), note("fusing"));
    assert_eq!(judge(spilled, fused), note("fusing"));
    assert_eq!(judge(spilled, |x| fused(x).next_up()), mismatch("unknown"));
    assert_eq!(judge(&spilled.replace("mul", "mul.rn"), fused), mismatch("unknown"));
    assert_eq!(judge(direct, |x| fused(x) + 1e-6), mismatch("unknown"));
}

#[test]
fn one_fusing_must_give_every_element() {
    let body = "mul.f32 %r, %x, %x; sub.f32 %r, %r, 1.0;";
    let either = |x: f32| if x < input(16) { x.mul_add(x, -1.0) } else { x * x - 1.0 };
    assert_eq!(judge(body, either), mismatch("unknown"));
}

#[test]
fn each_sum_may_be_fused_or_not() {
    let body =
        "mul.f32 %r, %x, %x; sub.f32 %r, %r, 1.0; mul.f32 %s, %x, 3.3; sub.f32 %s, %s, 3.3; add.rn.f32 %r, %r, %s;";
    assert_eq!(judge(body, |x| x.mul_add(x, -1.0) + (x * 3.3 - 3.3)), note("fusing"));
}

#[test]
fn another_nan_is_a_note_only_if_an_instruction_made_it() {
    let made = "mul.f32 %r, %x, 0f7fc00000;";
    assert_eq!(judge(made, |_| f32::NAN), note("nan-bits"));
    assert_eq!(judge(made, |_| f32::INFINITY), mismatch("unknown"));
    assert_eq!(judge("mov.b32 %r, -1;", |_| f32::NAN), mismatch("unknown"));
}

#[test]
fn a_race_excuses_nothing() {
    let sum = "red.add.f32 [%out], %x;";
    let reversed = (0..32).rev().map(input).sum::<f32>().next_up().to_bits();
    assert_eq!(judge_words(sum, &[reversed], ""), note("scheduling"));
    let racy = format!("{sum} ld.u32 %u, [%out+4]; add.u32 %u, %u, 1; st.u32 [%out+4], %u;");
    assert_eq!(judge_words(&racy, &[reversed, 1], ""), mismatch("race"));
    assert_eq!(judge_words("st.f32 [%out], %x;", &[input(31).to_bits()], "").0, 1);
}

#[test]
fn integers_that_look_like_addresses_are_not_excused() {
    let first = "setp.ne.u32 %p, %t, 0; @%p ret;";
    assert_eq!(judge_words(&format!("{first} st.v2.u32 [%out], {{5, 16385}};"), &[999, 7], ""), mismatch("unknown"));
    let pointers = format!("{first} mov.u64 %a, hello; st.u64 [%out], %a; add.u64 %a, %a, 2; st.u64 [%out+8], %a;");
    assert_eq!(judge_words(&pointers, &[0x1000, 0x7f00, 0x1002, 0x7f00], ""), note("address"));
    assert_eq!(judge_words(&pointers, &[0x1000, 0x7f00, 0x1003, 0x7f00], ""), mismatch("unknown address"));
    assert_eq!(judge_words(&pointers, &[], ""), mismatch("unknown"));
    let interior = format!("{first} mov.u64 %a, hello; add.u64 %a, %a, 2; st.u64 [%out], %a;");
    assert_eq!(judge_words(&interior, &[0x1002, 0x7f00], ""), (2, "undecided".into()));
}

#[test]
fn a_clock_excuses_only_what_it_reaches_as_data() {
    let timed = "mov.u32 %t, %clock; mov.u32 %u, %clock; sub.u32 %u, %u, %t;";
    assert_eq!(judge_words(&format!("{timed} st.u32 [%o], %u;"), &[1234; 32], ""), note("device"));
    let timeout = format!("{timed} setp.gt.u32 %p, %u, 1000000; selp.b32 %u, -1, 5, %p; st.u32 [%o], %u;");
    assert_eq!(judge_words(&timeout, &[1234; 32], ""), (2, "undecided".into()));
}

#[test]
fn a_place_that_the_device_chooses_is_undecided() {
    let body = "mov.u32 %u, %smid; and.b32 %u, %u, 31; mad.wide.u32 %o, %u, 4, %out; red.add.u32 [%o], 1;";
    assert_eq!(judge_words(body, &[0, 32], ""), (2, "undecided".into()));
}

#[test]
fn printed_text_is_compared() {
    let body = "setp.gt.u32 %p, %t, 1; @%p ret; cvta.global.u64 %a, hello;
        { .param .b64 format; .param .b64 none; .param .b32 status; st.param.b64 [format], %a; st.param.b64 [none], 0;
          call (status), vprintf, (format, none); }";
    assert_eq!(judge_words(body, &[], r#"stdout: "hello\nhello\n""#), note(""));
    assert_eq!(judge_words(body, &[], r#"stdout: "hello\n""#), mismatch("unknown"));
    assert_eq!(judge_words("", &[], r#"stdout: "hello\n""#), mismatch("unknown"));
}

#[test]
fn printed_text_keeps_its_order_across_a_barrier() {
    // Thread 0 prints "hello", and thread 1 prints "llo".
    let print = |thread: u32| {
        format!(
            "{{ .param .b64 format; .param .b64 none; .param .b32 status; setp.eq.u32 %p, %t, {thread};
                cvta.global.u64 %a, hello; add.u64 %a, %a, {}; st.param.b64 [format], %a; st.param.b64 [none], 0;
                @%p call (status), vprintf, (format, none); }}",
            2 * thread
        )
    };
    let swapped = r#"stdout: "llo\nhello\n""#;
    assert_eq!(judge_words(&[print(0), print(1)].join(""), &[], swapped), note("scheduling"));
    assert_eq!(judge_words(&[print(0), print(1)].join("bar.sync 0;"), &[], swapped), mismatch("unknown"));
}

#[test]
fn two_traces_that_cannot_be_compared_in_full_are_no_pass() {
    let second = "{module: k.ptx, kernel: k, grid: [1], block: [32], params: [{ptr: out}], after: []}";
    let [short, long] = ["", second].map(|later| trace_of("", &[0; 32], "", later));
    let status = |a: &TempDir, b: &TempDir| wys("diff", a.path(), &[b.path().to_str().unwrap()]).0;
    assert_eq!([status(&short, &short), status(&short, &long), status(&long, &short)], [0, 2, 2]);
}

#[test]
fn an_output_that_only_one_side_has_is_no_pass() {
    let second = |size: u32| {
        format!(
            "{{module: k.ptx, kernel: k, grid: [1], block: [32], alloc: [{{name: more, size: {size}}}], params: [{{ptr: more}}]}}"
        )
    };
    let idle = trace_of("", &[0; 32], "", &second(128));
    let busy = trace_of("st.u32 [%o], 7;", &[0; 32], "", &second(256));
    let (status, text) = wys("diff", idle.path(), &[busy.path().to_str().unwrap()]);
    assert!(status == 2 && text.contains("in B it writes `more`"), "{text}");

    let trace = trace_of("st.global.u8 [hello], 0;", &[0; 32], "", "");
    let renamed = trace.path().join("renamed.ptx");
    fs::write(&renamed, fs::read_to_string(trace.path().join("k.ptx")).unwrap().replace("hello", "other")).unwrap();
    let (status, text) = wys("diff", trace.path(), &["--against", "cpu", "--other-module", renamed.to_str().unwrap()]);
    assert!(status == 2 && text.contains("it writes `hello`"), "{text}");
}

#[test]
fn what_an_atomic_finds_is_an_input_unless_the_launch_stored_it() {
    let diff = |body: &str| {
        let [a, b] = [[1; 32], [6; 32]].map(|result| trace_of(body, &result, "", ""));
        fs::write(b.path().join("zeros.bin"), bytemuck::bytes_of(&[5_u32; 32])).unwrap();
        wys("diff", a.path(), &[b.path().to_str().unwrap()])
    };
    let (status, text) = diff("red.add.u32 [%o], 1;");
    assert!(status == 2 && text.contains("so do its inputs, first in byte 0 of `out`"), "{text}");
    assert_eq!(diff("st.u32 [%o], 0; red.add.u32 [%o], 1;").0, 1);
}

#[test]
fn launches_without_ptx_are_counted_and_are_no_pass() {
    let library = "{kernel: gemm, no_ptx: machine code, grid: [1], block: [1], params: [], after: []}";
    let trace = trace_of("", &[0; 32], "", &format!("{library}, {library}"));
    let (status, text) = wys("run", trace.path(), &[]);
    assert_eq!((status, text.lines().last()), (0, Some("1 of 3 launches run; 2 have no PTX")));
    assert_eq!(wys("run", trace.path(), &["--launches", "1.."]).0, 2);
}

#[test]
fn a_chained_difference_is_inherited() {
    let second = "{module: k.ptx, kernel: k, grid: [1], block: [32], params: [{ptr: out}], after: [{buffer: out, file: next.bin}]}";
    let trace = trace_of("ld.u32 %u, [%o]; add.u32 %u, %u, 1; st.u32 [%o], %u;", &[5; 32], "", second);
    fs::write(trace.path().join("next.bin"), bytemuck::bytes_of(&[6_u32; 32])).unwrap();
    for (options, wanted) in [(&[][..], &[][..]), (&["--chain"], &["inherited"])] {
        let (status, reports) = run(trace.path(), options);
        assert_eq!((status, causes(&reports[0]), &causes(&reports[1])[..]), (1, vec!["unknown"], wanted));
    }
}

#[test]
fn a_pointer_that_only_the_device_could_follow_is_not_the_kernels_fault() {
    // The first launch stores the address of a variable, and the second follows it.
    let body = "setp.ne.u32 %p, %t, 0; @%p ret; ld.u64 %a, [%out]; setp.ne.u64 %p, %a, 0; @%p ld.u8 %u, [%a+1];
        @!%p mov.u64 %a, hello; st.u64 [%out], %a;";
    let second = "{module: k.ptx, kernel: k, grid: [1], block: [32], params: [{ptr: out}], after: []}";
    let trace = trace_of(body, &std::array::from_fn(|word| *[0x1000, 0x7f00].get(word).unwrap_or(&0)), "", second);
    assert_eq!(wys("run", trace.path(), &[]).0, 0);
    for command in ["run", "check"] {
        let (status, text) = wys(command, trace.path(), &["--launches", "1"]);
        assert!(status == 2 && text.contains("an earlier launch left in `out`"), "{text}");
    }
}
