//! `wys diff`, `--module` and the debugger's `diff` and `reload`, with the interpreter on both sides.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde_json::Value;
use tempfile::TempDir;
use wys::debugger::{Debugger, Settings};
use wys::diff::{self, Cause, LaunchDifference, Other};
use wys::replay::Backend;
use wys::trace::{Overrides, Recipe, Trace};

const KERNEL: &str = include_str!("diff/k.ptx");
const THREADS: usize = 192;

fn line_of(text: &str) -> u32 {
    KERNEL.lines().position(|line| line.contains(text)).unwrap() as u32 + 1
}

fn edit(old: &str, new: &str) -> String {
    assert!(KERNEL.contains(old));
    KERNEL.replacen(old, new, 1)
}

fn floats(value: impl Fn(usize) -> f32) -> Vec<u8> {
    (0..THREADS).flat_map(|index| value(index).to_le_bytes()).collect()
}

/// A trace of three blocks of 64 threads.
struct Case(TempDir);

impl Case {
    fn new(ptx: &str) -> Self {
        let case = Self(TempDir::new().unwrap());
        case.write("k.ptx", ptx);
        case.write("in.bin", floats(|index| 1.0 + index as f32 / 7.0));
        case.describe("", "");
        case
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    /// `more` goes into the launch, and `later` after it.
    fn describe(&self, more: &str, later: &str) {
        let launch = "module: k.ptx, kernel: k, grid: [3], block: [64], params: [{ptr: in}, {ptr: out}], \
                      alloc: [{name: in, size: 768}, {name: out, size: 768}], before: [{buffer: in, file: in.bin}]";
        self.write("trace.yaml", format!("version: 1\nlaunches: [{{{launch}, {more}}}, {later}]"));
    }

    /// Makes the recorded result the computed one, as `change` leaves it.
    fn record(&self, change: impl FnOnce(&mut [u8])) {
        self.wys(&["run", ".", "--out", "results"]);
        let mut out = fs::read(self.0.path().join("results/0/out.bin")).unwrap();
        change(&mut out);
        self.write("out.bin", out);
        self.describe("after: [{buffer: out, file: out.bin}]", "");
    }

    fn wys(&self, args: &[&str]) -> (i32, String) {
        let ran = Command::new(env!("CARGO_BIN_EXE_wys")).args(args).current_dir(self.0.path()).output().unwrap();
        let text = if ran.stdout.is_empty() { ran.stderr } else { ran.stdout };
        (ran.status.code().unwrap(), String::from_utf8(text).unwrap())
    }

    fn json(&self, args: &[&str]) -> (i32, Value) {
        let (status, text) = self.wys(&[&["diff", ".", "--json"], args].concat());
        (status, serde_json::from_str(&text).expect(&text))
    }

    fn recipe(&self) -> Recipe {
        Recipe { path: self.0.path().into(), ..Recipe::default() }
    }

    fn against(&self, ptx: &str, backend: Backend, log_size: u64) -> diff::Report {
        self.write("other.ptx", ptx);
        let trace = self.recipe().open_with_module(&self.0.path().join("other.ptx")).unwrap().into();
        let (mut other, settings) =
            (Other { backend: Some(backend), trace }, diff::Settings { log_size, ..Default::default() });
        diff::compare(&self.recipe().open().unwrap().into(), &mut other, 0..=0, &settings, &AtomicBool::new(false))
            .unwrap()
            .0
    }
}

fn planted(ptx: &str, log_size: u64) -> LaunchDifference {
    Case::new(KERNEL).against(ptx, Backend::interpreter(true, 1), log_size).difference.unwrap()
}

#[test]
fn names_a_planted_instruction_wherever_it_is() {
    let plants = [
        ("min.u32 %x, %i, 9", "min.u32 %x, %i, 5"),
        ("xor.b32 %r3", "or.b32 %r3"),
        ("add.u32 %sum, %sum, %t", "sub.u32 %sum, %sum, %t"),
        ("setp.lt.u32 %p1, %i, 8", "setp.lt.u32 %p1, %i, 9"),
        ("setp.lt.u32 %p2, %t, 40", "setp.lt.u32 %p2, %t, 41"),
        ("@%p2 bra", "@!%p2 bra"),
        ("sub.u32 %x, 63, %t", "xor.b32 %x, 1, %t"),
        ("st.shared.u32 [%own], %mine", "st.shared.u32 [%own], %sum"),
        ("ld.shared.u32 %other, [%far]", "ld.shared.u32 %other, [%own]"),
        ("mul.f32 %f3, %f2, %f2", "mul.f32 %f3, %f2, %f1"),
        ("cvt.rn.f32.u32 %f1", "cvt.rn.f32.u32 %f5"),
        ("add.u32 %sum, %sum, %t;", ""),
    ];
    // The smaller log holds one warp.
    for ((old, new), log_size) in plants.into_iter().flat_map(|plant| [(plant, 1 << 24), (plant, 1 << 17)]) {
        let found = planted(&edit(old, new), log_size);
        let culprit = found.instruction.expect(new);
        assert_eq!((found.cause, culprit.at.ptx_line), (Cause::Instruction, line_of(old)), "{new} in {log_size}");
        assert!(!found.logging_changed_result, "{new}");
    }
}

#[test]
fn gives_the_lap_the_operands_and_both_results() {
    let culprit = planted(&edit("%i, 9", "%i, 5"), 1 << 24).instruction.unwrap();
    let result = culprit.result.unwrap();
    assert_eq!((&*culprit.operands[0].register, &*culprit.operands[0].value), ("%i", "6"));
    assert_eq!([result.register, result.ours, result.theirs], ["%x", "6", "5"]);
}

#[test]
fn follows_a_load_to_a_thread_that_was_not_logged() {
    let culprit = planted(&edit("add.u32 %sum, %sum, %t", "sub.u32 %sum, %sum, %t"), 1 << 17).instruction.unwrap();
    let [handover] = &culprit.handovers[..] else { panic!("{culprit:?}") };
    assert_eq!([culprit.at.thread.0[0], handover.store.thread.0[0], handover.load.thread.0[0]], [63, 63, 0]);
    assert_eq!([handover.store.ptx_line, handover.load.ptx_line], [line_of("st.shared"), line_of("ld.shared")]);
}

#[test]
fn passes_over_differences_that_do_not_reach_the_output() {
    let ptx =
        edit("%t, 100", "%t, 101").replace("xor.b32", "or.b32").replace("    .shared", ".shared .b32 pad[8]; .shared");
    assert_eq!(planted(&ptx, 1 << 24).instruction.unwrap().at.ptx_line, line_of("xor.b32"));
}

#[test]
fn names_an_instruction_that_only_the_other_side_has() {
    let culprit = planted(&edit("JOIN:", "JOIN: add.u32 %sum, %sum, 2;"), 1 << 24).instruction.unwrap();
    assert!(culprit.other_ptx.unwrap().starts_with("add.u32 %sum, %sum, 2;"));
}

#[test]
fn says_when_the_log_is_too_short() {
    let found = planted(&edit("ld.global.f32 %f2, [%in]", "ld.global.f32 %f2, [%out]"), 1 << 12);
    assert!(found.instruction.is_none_or(|culprit| culprit.result.is_none()));
    assert!(found.remarks.iter().any(|remark| remark.contains("--log-size")), "{:?}", found.remarks);
}

#[test]
fn an_excused_element_does_not_hide_a_wrong_instruction() {
    // The other side reads the clock once more, so that `in` differs as it may.
    let ptx = edit("[%out], %f4;", "[%out], %f4; mov.u32 %x, %clock; st.global.u32 [%in], %x;");
    let theirs = ptx.replace("xor.b32", "or.b32").replace("mov.u32 %i, 0;", "mov.u32 %i, 0; mov.u32 %unused, %clock;");
    let found = Case::new(&ptx).against(&theirs, Backend::interpreter(true, 1), 1 << 24).difference.unwrap();
    assert_eq!(found.buffers[0].name, "in");
    assert_eq!(found.instruction.unwrap().at.ptx_line, line_of("xor.b32"));
}

#[test]
fn other_fusing_is_known_rounding() {
    let report = Case::new(KERNEL).against(KERNEL, Backend::interpreter(false, 1), 1 << 24);
    assert!(report.difference.is_none());
    assert_eq!(report.notes[0].cause, Cause::Fusing);
    assert_eq!(report.notes[0].instruction.as_ref().unwrap().at.ptx_line, line_of("add.f32"));
}

#[test]
fn compares_with_the_recording_within_a_tolerance() {
    let case = Case::new(KERNEL);
    assert_eq!(case.wys(&["diff", ".", "--against", "recording"]).0, 2);
    case.record(|out| out[20] ^= 2);
    let (status, report) = case.json(&["--against", "recording"]);
    let (buffer, store) = (&report["difference"]["buffers"][0], &report["difference"]["last_store"]);
    assert_eq!((status, &buffer["type"], &buffer["first"][0]["index"]), (1, &"f32".into(), &5.into()));
    assert_eq!((&buffer["largest_error"]["ulps"], &store["thread"][0]), (&2.into(), &5.into()));
    let status = |option, value| case.json(&["--against", "recording", option, value]).0;
    assert_eq!([status("--ulps", "1"), status("--rtol", "1e-8"), status("--atol", "1e-6")], [1; 3]);
    assert_eq!([status("--ulps", "2"), status("--rtol", "1e-6"), status("--atol", "1e-3")], [0; 3]);
}

#[test]
fn blames_the_kernel_where_it_is_at_fault() {
    let atomic = "atom.global.exch.b32 %x, [%in], %t; st.global.b32 [%out], %x";
    let ticket = edit("add.u64 %in, %in, %at;", "")
        .replace("st.global.f32 [%out], %f4", atomic)
        .replace("ld.global.f32 %f2, [%in]", "mov.f32 %f2, %f1");
    let kernels = [
        (
            edit(
                "st.shared.u32 [%own], %mine;\n    bar.sync 0;",
                "st.shared.u32 [%own], %mine; bar.sync 0; st.shared.u32 [%own], %t;",
            ),
            1,
            "race",
        ),
        (edit("st.shared.u32", "@%p2 st.shared.u32"), 1, "uninitialised"),
        // Any thread may be the first to find what was there, but that was not this value.
        (ticket, 1, "unknown"),
    ];
    for (ptx, expected_status, cause) in kernels {
        let case = Case::new(&ptx);
        case.record(|out| out[0] ^= 1);
        let (status, report) = case.json(&["--against", "recording"]);
        let found = if status == 0 { &report["notes"][0] } else { &report["difference"] };
        assert_eq!((status, &found["cause"]), (expected_status, &cause.into()), "{report:#}");
    }
}

#[test]
fn two_traces_part_at_the_launch_whose_inputs_agree() {
    let (a, b) = (Case::new(KERNEL), Case::new(KERNEL));
    let second = |module| {
        format!(
            "{{module: {module}, kernel: k, grid: [3], block: [64], params: [{{ptr: fresh}}, {{ptr: out}}], alloc: [{{name: fresh, size: 768}}]}}"
        )
    };
    let path = b.0.path().to_str().unwrap();
    assert_eq!(a.json(&[path]).0, 0);
    b.write("in.bin", floats(|index| index as f32));
    b.write("new.ptx", edit("xor.b32", "or.b32"));
    a.describe("", &second("k.ptx"));
    b.describe("", &second("new.ptx"));
    let (status, report) = a.json(&[path]);
    assert!(report["gaps"][0]["why"].as_str().unwrap().contains("of `in`"), "{report:#}");
    assert_eq!((status, &report["difference"]["launch"]), (1, &1.into()));
    assert_eq!(report["difference"]["instruction"]["ptx_line"], line_of("xor.b32"));
}

#[test]
fn two_modules_are_compared_without_asking_for_a_gpu() {
    let case = Case::new(KERNEL);
    let mut wys = Command::new(env!("CARGO_BIN_EXE_wys"));
    wys.args(["diff", ".", "--other-module", "k.ptx"]).current_dir(case.0.path()).env("CUDA_VISIBLE_DEVICES", "");
    assert_eq!(String::from_utf8(wys.output().unwrap().stderr).unwrap(), "note: the interpreter runs both modules\n");
}

#[test]
fn every_command_takes_another_module() {
    let case = Case::new(&edit("bar.sync 0;", ""));
    case.write("fixed.ptx", KERNEL);
    assert_eq!([case.wys(&["check", "."]).0, case.wys(&["check", ".", "--module", "fixed.ptx"]).0], [1, 0]);
    assert!(case.wys(&["info", ".", "--module", "fixed.ptx"]).1.contains("fixed.ptx"));
    assert_eq!(case.json(&["--module", "fixed.ptx", "--other-module", "fixed.ptx", "--against", "cpu"]).0, 0);
    let (status, error) = case.wys(&["run", ".", "--module", "absent.cu"]);
    assert!(status == 2 && error.contains("absent.cu"), "{error}");
}

fn debugger(recipe: Recipe, other_module: Option<&Path>) -> impl FnMut(&str) -> String + use<> {
    let trace: Arc<Trace> = recipe.open().unwrap().into();
    // No machine has a GPU of this number, so the interpreter is the other side.
    let settings = Settings {
        recipe: Some(recipe),
        other_module: other_module.map(Into::into),
        device: 9999,
        ..Default::default()
    };
    let mut debugger = Debugger::new(trace, None, settings, Default::default()).unwrap();
    move |line| match debugger.execute(&line.parse().unwrap()) {
        Ok(reply) => reply.to_string(),
        Err(error) => error.to_string(),
    }
}

#[test]
fn the_debugger_stops_at_the_instruction_and_shows_the_other_side() {
    let case = Case::new(KERNEL);
    case.write("other.ptx", edit("%i, 9", "%i, 5"));
    let mut run = debugger(case.recipe(), Some(&case.0.path().join("other.ptx")));
    run("diff");
    assert!(run("print %i").contains("%i = 6"));
    run("step");
    let registers = run("info registers");
    let row = |name: &str| registers.lines().find(|row| row.starts_with(name)).unwrap();
    assert!(row("%x ").ends_with("other 5") && row("%i ").ends_with("other same"), "{registers}");
    run("set %i = 1");
    assert!(!run("info registers").contains("other"));
}

#[test]
fn reloading_moves_breakpoints_with_their_lines() {
    let case = Case::new(KERNEL);
    case.write("new.ptx", KERNEL);
    let overrides = Overrides { module: Some(case.0.path().join("new.ptx")), ..Overrides::default() };
    let mut run = debugger(Recipe { overrides, ..case.recipe() }, None);
    run(&format!("break {}", line_of("bar.sync")));
    case.write("new.ptx", "not PTX");
    assert!(run("reload").contains("new.ptx:1"));
    case.write("new.ptx", edit("LOOP:", "\n\nLOOP:").replace("%i, 8", "%i, 3"));
    run("reload");
    assert!(run("continue").contains(&format!("new.ptx:{}", line_of("bar.sync") + 2)));
    assert!(run("print %i").contains("%i = 3"));
}
