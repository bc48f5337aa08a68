//! What recordings cannot show about the machine: faults, deadlocks, waits across blocks, and huge functions.

use std::fmt::Write;
use std::fs;
use std::process::Command;

use serde_json::Value;

const DECLARATIONS: &str = ".file 1 \"k.cu\"
.const .u32 fixed;
.global .u8 text[2] = {120, 0};
.extern .func (.param .b64 r) malloc(.param .b64 size);
.extern .func free(.param .b64 pointer);
.extern .func __assertfail(.param .b64 a, .param .b64 b, .param .b32 c, .param .b64 d, .param .b64 e);
.func endless() { call endless; } .func (.reg .b32 %v) peek(.reg .b32 %x) { shfl.sync.idx.b32 %v, %x, 31, 31, -1; }
.entry k(.param .u64 out) {
.reg .b32 %t, %b, %r, %s; .reg .b64 %o, %w; .reg .pred %p, %q; .shared .u32 cells[4]; .local .u32 own[2];
ld.param.u64 %o, [out]; mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x; mad.lo.u32 %r, %b, 64, %t; setp.eq.u32 %p, %r, 101;
.loc 1 7 0";
/// The PTX line on which a body starts.
const FIRST_LINE: u64 = 15;

struct Ran {
    status: i32,
    fault: Value,
    out: Vec<u32>,
}

/// Runs four blocks of 64 threads. `%p` holds only in thread 37 of block 1.
fn run_with(target: &str, fields: &str, jobs: &str, body: &str) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    let launch = format!(
        "{{module: k.ptx, kernel: k, grid: [4], block: [64], {fields} alloc: [{{name: out, size: 1024}}], params: [{{ptr: out}}]}}"
    );
    fs::write(
        folder.path().join("k.ptx"),
        format!(".version 9.0\n.target {target}\n.address_size 64\n{DECLARATIONS}\n{body}\n}}"),
    )
    .unwrap();
    fs::write(folder.path().join("trace.yaml"), format!("version: 1\nlaunches: [{launch}]")).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_wys"));
    let output =
        command.args(["run", ".", "--json", "--out", ".", "--jobs", jobs]).current_dir(&folder).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    let out = bytemuck::pod_collect_to_vec(&fs::read(folder.path().join("0/out.bin")).unwrap_or_default());
    Ran { status: output.status.code().unwrap(), fault: report["launches"][0]["fault"].clone(), out }
}

fn run(body: &str) -> Ran {
    run_with("sm_90", "", "2", body)
}

fn result(body: &str) -> Vec<u32> {
    let ran = run(body);
    assert_eq!(ran.status, 0, "{:#}", ran.fault);
    ran.out
}

#[test]
fn a_fault_names_its_cause_thread_and_lines() {
    let allocate = "call (%w), malloc, (8);";
    for (body, kind, message) in [
        (
            "@%p ld.global.u32 %r, [%o+1024];",
            "out-of-bounds",
            "4-byte read at out+1024, just past the end of its 1024 bytes",
        ),
        ("@%p st.u16 [%o+-2], 1;", "out-of-bounds", "2-byte write at out-2, 2 bytes before its start"),
        ("mov.u64 %w, 0; @%p red.add.u32 [%w], 1;", "out-of-bounds", "atomic operation at 0x0, through a null pointer"),
        ("@%p st.shared.u32 [cells+16], 1;", "out-of-bounds", "shared cells+16, just past the end"),
        ("@%p ld.local.u32 %r, [own+8];", "out-of-bounds", "local address 0x8, where the stack has 8 bytes"),
        ("@%p ld.u64 %w, [%o+4];", "misaligned", "8-byte read at out+4"),
        (&format!("{allocate} @%p st.u32 [%w+8], 1;"), "out-of-bounds", "(malloc)+8, just past the end"),
        (&format!("{allocate} call free, (%w); @%p st.u32 [%w], 1;"), "use-after-free", "in a freed allocation"),
        (&format!("{allocate} call free, (%w); @%p call free, (%w);"), "illegal", "which is not a live allocation"),
        ("cvta.const.u64 %w, fixed; @%p st.u32 [%w], 1;", "illegal", "write at `fixed`, which is constant"),
        ("@%p trap;", "trap", "trap"),
        ("mov.u64 %w, text; @%p call __assertfail, (%w, %w, 9, %w, 1);", "assert", "assertion `x` failed at x:9, in x"),
        (
            "P: .callprototype _ (); mov.u64 %w, 8; @%p call %w, P;",
            "illegal",
            "call through 0x8, which is not a function",
        ),
        ("@%p call endless, (1);", "illegal", "the call does not match the parameters of `endless`"),
        (
            "T: .branchtargets L; selp.u32 %r, 1, 0, %p; brx.idx %r, T; L:",
            "illegal",
            "index 1 is past the 1 branch targets",
        ),
        ("@%p barrier.sync 16;", "illegal", "a barrier's number must be below 16"),
        ("@%p tex.1d.v4.s32.s32 {%r, %r, %r, %r}, [%w, {%t}];", "unsupported", "a texture or surface that the trace"),
        ("@%p suld.p.1d.b32.trap {%r}, [%w, {%t}];", "unsupported", "`suld.p.1d.b32.trap`"),
        ("@%p multimem.st.relaxed.gpu.global.b32 [%o], %t;", "unsupported", "`multimem.st"),
        ("@%p tcgen05.ld.sync.aligned.32x32b.x1.b32 {%r}, [%t];", "illegal", "needs all 32 lanes"),
        ("@%p call (%r), elsewhere, (%w, %w);", "unsupported", "a call of `elsewhere`"),
        ("@%p add.u32 %r, %w, 1;", "invalid", "`%w` is .b64, where `add.u32` needs .u32"),
        ("@%p mov.u32 %r, %nothing;", "invalid", "`%nothing` is not declared"),
    ] {
        let Ran { status, fault, .. } = run(body);
        let report = fault["report"].as_str().unwrap_or(body);
        assert!(fault["kind"] == kind && report.lines().next().unwrap().contains(message), "{report}");
        assert!(report.contains("in thread (37,0,0) of block (1,0,0)") && report.ends_with("\n  k.cu:7"), "{report}");
        assert_eq!(fault["ptx_line"], FIRST_LINE, "{report}");
        assert_eq!(status, if matches!(kind, "unsupported" | "invalid") { 2 } else { 1 }, "{report}");
    }
}

#[test]
fn endless_recursion_overflows_the_stack() {
    assert!(
        run("@%p call endless;").fault["report"].as_str().unwrap().starts_with("stack overflow in calling `endless`")
    );
}

#[test]
fn the_limit_on_recursion_does_not_depend_on_register_allocation() {
    // The registers are never live at once, so they share a few rows.
    let sums: String = (0..999).map(|n| format!("add.u32 %v{}, %v{n}, 1;", n + 1)).collect();
    let body = format!("@%p call wide; }} .func wide() {{ .reg .b32 %v<1000>; call wide; ret; {sums}");
    assert!(run(&body).fault["report"].as_str().unwrap().contains(&format!("{} calls deep", (1 << 21) / 1000 + 2)));
}

#[test]
fn a_loop_that_reads_the_clock_is_no_deadlock() {
    // By the end of each lap, other values have taken the rows of the time.
    let body = ".reg .b32 %now, %gone, %low, %bit; mov.u32 %s, %clock;
        L: mov.u32 %now, %clock; sub.s32 %gone, %now, %s; setp.gt.s32 %q, %gone, 10000; @%q bra DONE;
        ld.volatile.u32 %w, [%o]; cvt.u32.u64 %low, %w; and.b32 %bit, %low, 1; setp.eq.u32 %q, %bit, 0; @%q bra L;
        DONE: st.u32 [%o+4], 7;";
    assert_eq!(result(body)[..2], [0, 7]);
}

#[test]
fn a_special_register_as_a_guard_keeps_the_old_value_live() {
    let body = ".reg .b32 %kept, %other; mov.u32 %s, 0; mov.u32 %kept, 1;
        L: @%is_explicit_cluster mov.u32 %kept, 2; st.u32 [%o], %kept; add.u32 %other, %s, 7; st.u32 [%o+4], %other;
        add.u32 %s, %s, 1; setp.lt.u32 %q, %s, 2; @%q bra L;";
    assert_eq!(result(body)[..2], [1, 8]);
}

#[test]
fn a_shuffle_finds_nothing_of_an_earlier_warp_in_a_lane_that_made_no_call() {
    let body = "setp.lt.u32 %q, %t, 33; @!%q ret; call (%s), peek, (%t); shr.u32 %r, %t, 5;
        mad.wide.u32 %o, %r, 4, %o; st.u32 [%o], %s;";
    assert_eq!(result(body)[..2], [31, 0]);
}

#[test]
fn a_deadlock_says_who_waits_for_what() {
    for (fields, body, message) in [
        ("", "shr.u32 %r, %t, 5; bar.sync %r;", "64 threads wait at a barrier for other warps at PTX line 15"),
        ("", "@%p bar.warp.sync -1;\nbarrier.sync 0;", "1 thread waits for other lanes of their mask at PTX line 15"),
        (
            "",
            "@%p barrier.sync 1;\nbarrier.sync 0;",
            "31 threads wait at a barrier for the rest of their warp at PTX line 16",
        ),
        (
            "",
            "@%p bra L; bar.warp.sync -1; exit;\nL: bar.warp.sync 0x21;",
            "31 threads wait for other lanes of their mask at PTX line 15",
        ),
        (
            "cluster: [2],",
            "@!%p barrier.cluster.arrive; @%p barrier.sync 0;\nbarrier.cluster.wait;",
            "for the rest of their cluster at PTX line 16",
        ),
        (
            "",
            "L: ld.volatile.u32 %r, [%o]; setp.eq.u32 %q, %r, 0; @%q bra L;",
            "256 threads loop for ever at PTX line 15",
        ),
        ("", "L: atom.cas.b32 %r, [%o], 0, 1; setp.ne.u32 %q, %r, 0; @%q bra L;", "255 threads loop for ever"),
        ("", "L: @%p bra L;", "1 thread loops for ever"),
    ] {
        let Ran { status, fault, .. } = run_with("sm_90", fields, "2", body);
        assert!(
            status == 1 && fault["kind"] == "deadlock" && fault["report"].as_str().unwrap().contains(message),
            "{body}: {fault:#}"
        );
    }
}

#[test]
fn a_block_can_wait_for_a_later_one() {
    let body = "mad.wide.u32 %o, %b, 4, %o; setp.eq.u32 %q, %b, 3; mov.u32 %r, 0; @%q bra DONE;
        WAIT: ld.acquire.gpu.u32 %r, [%o+4]; setp.eq.u32 %q, %r, 0; @%q bra WAIT;
        DONE: add.u32 %r, %r, 1; st.release.gpu.u32 [%o], %r;";
    assert_eq!(result(body)[..4], [4, 3, 2, 1]);
}

#[test]
fn lanes_meet_only_those_with_their_mask() {
    // Lanes 0 and 1 wait for lane 2, which leaves last. By then the others are at a vote of the same kind.
    let body = "mov.u32 %t, %laneid; setp.lt.u32 %q, %t, 3; @!%q bra ALL; setp.eq.u32 %p, %t, 2; @%p bra LEAVE;
        vote.sync.ballot.b32 %s, %q, 7; st.u32 [%o], %s;
        ALL: vote.sync.ballot.b32 %s, !%q, -1; st.u32 [%o+4], %s;
        LEAVE:";
    assert_eq!(result(body)[..2], [3, !7]);
}

#[test]
fn results_are_the_same_at_any_number_of_jobs() {
    for body in [
        "red.add.u32 [%o], %r; mad.wide.u32 %o, %b, 4, %o; red.add.u32 [%o+4], %t;",
        "cvt.rn.f32.u32 %s, %r; sqrt.rn.f32 %s, %s; red.add.f32 [%o], %s;",
        "atom.add.u32 %s, [%o], 1; and.b32 %s, %s, 127; mad.wide.u32 %o, %s, 4, %o; st.u32 [%o+4], %r;",
    ] {
        let [one, two, many] = ["1", "2", "16"].map(|jobs| run_with("sm_90", "", jobs, body).out);
        assert!(one[0] != 0 && one == two && one == many, "{body}");
    }
}

#[test]
fn a_kernel_without_shared_variables_addresses_shared_memory_from_zero() {
    let folder = tempfile::tempdir().unwrap();
    let ptx = ".version 8.0\n.target sm_90\n.address_size 64\n.entry k(.param .u64 out, .param .u32 at) {
        .reg .b32 %at, %v; .reg .b64 %o; ld.param.u64 %o, [out]; ld.param.u32 %at, [at];
        st.shared.u32 [%at], 7; ld.shared.u32 %v, [%at]; st.global.u32 [%o], %v; ret; }";
    fs::write(folder.path().join("k.ptx"), ptx).unwrap();
    let status = |shared: &str, at: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wys"));
        command.args(["run", "k.ptx", "--shared", shared, "--param", "out=u32[1]", "--param", at, "--out", "."]);
        command.current_dir(&folder).output().unwrap().status.code().unwrap()
    };
    assert_eq!(status("128", "0"), 0);
    assert_eq!(fs::read(folder.path().join("0/out.bin")).unwrap(), 7u32.to_le_bytes());
    // The block's memory ends after the reserved 1024 bytes and its own.
    assert_eq!([status("128", "1148"), status("128", "1152"), status("0", "0")], [0, 1, 1]);
}

#[test]
fn modules_for_newer_devices_run() {
    for target in ["sm_100a", "sm_120"] {
        let body =
            "setp.eq.u32 %q, %t, 99; @%q tcgen05.fence::before_thread_sync; st.global.v4.u64 [%o], {1, 2, 3, 4};";
        assert_eq!(run_with(target, "", "1", body).out[..8], [1, 0, 2, 0, 3, 0, 4, 0]);
    }
}

#[test]
fn float_forms_of_newer_devices_follow_the_manual() {
    let body = ".reg .b16 %h; mov.b16 %h, 0x3e00; mov.b64 %w, {0f40000000, 0f3f800001};
        fma.rp.f32x2 %w, %w, %w, %w; st.b64 [%o], %w;
        sub.f32.f16 %s, %h, 4.0; st.b32 [%o+8], %s; fma.rn.f32.bf16 %s, %h, %h, 1.0; st.b32 [%o+12], %s;
        mov.u32 %t, %laneid; cvt.rn.f32.u32 %s, %t; setp.eq.u32 %q, %t, 31; neg.f32 %s, %s; @%q mov.b32 %s, -1;
        redux.sync.min.f32 %r, %s, -1; st.b32 [%o+16], %r; redux.sync.max.abs.f32 %r, %s, -1; st.b32 [%o+20], %r;
        redux.sync.max.NaN.f32 %r, %s, -1; st.b32 [%o+24], %r;";
    let expected = [6.0, 2f32.next_up().next_up(), -2.5, 1.015625, -30.0, 30.0, f32::from_bits(0x7fff_ffff)];
    assert_eq!(run_with("sm_100a", "", "1", body).out[..7], expected.map(f32::to_bits));
}

#[test]
fn huge_functions_run() {
    const COUNT: u32 = 12_000;
    let mut body = format!("@!%p exit; .reg .b32 %v<{COUNT}>; mov.u32 %s, 0; mul.f32 %r, %r, 0.0;\n");
    for n in 0..COUNT {
        writeln!(
            body,
            "L{n}: add.u32 %v{n}, %s, 1; @%p mov.u32 %s, %v{n}; @!%p add.f32 %r, %r, %r; atom.or.b32 %v{n}, [%o], 0;"
        )
        .unwrap();
    }
    (0..COUNT).rev().for_each(|n| writeln!(body, "@!%p bra L{n};").unwrap());
    assert_eq!(result(&(body + "st.v2.u32 [%o], {%s, %r};"))[..2], [COUNT, 0]);
}

/// The winners are those that an H200 had, in global and in shared memory.
#[test]
fn lanes_that_store_to_one_place_have_the_winner_that_a_gpu_has() {
    let forms = [("u32", "%t", 4), ("v2.u32", "{%t, %t}", 8), ("v4.u32", "{%t, %t, %t, %t}", 16)];
    // How many places there are, which lanes store, and the winner of the first place for each size.
    let cases = [(1, 0..32, [0, 16, 24]), (8, 0..32, [0, 16, 24]), (16, 0..32, [0, 16, 16]), (1, 3..29, [3, 16, 24])];
    for (places, lanes, winners) in cases {
        for ((form, value, size), winner) in forms.into_iter().zip(winners) {
            let (first, count) = (lanes.start, lanes.len());
            // The second store of each finds the buffer in the operand's cache, and so may go the quick way.
            let body = format!(
                "setp.ge.u32 %q, %r, 32; @%q ret; rem.u32 %s, %t, {places}; mad.wide.u32 %w, %s, {size}, %o;
                sub.u32 %s, %t, {first}; setp.lt.u32 %q, %s, {count};
                AGAIN: @%q st.global.{form} [%w], {value}; add.u32 %b, %b, 1; setp.lt.u32 %p, %b, 2; @%p bra AGAIN;"
            );
            assert_eq!(result(&body)[0], winner, "{body}");
        }
    }
}
