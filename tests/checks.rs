//! `wys check` and `wys run --profile`, on the kernels of `tests/checks`. `case.h` there says how they are written.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde_json::{Value, json};
use tempfile::TempDir;
use wys::checks::{BlindSpot, CheckOptions, Finding, RaceVerdict, Report, check, find_race};
use wys::machine::{Loader, Machine, Options, Status};
use wys::replay::walk::Walker;
use wys::trace::{Overrides, Trace};

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/checks")
}

struct Case {
    kernel: String,
    /// The launch's fields, from the kernel's comment.
    shape: Value,
    /// Line, kind and part of the summary.
    expected: Vec<(u32, String, String)>,
}

fn cases(topic: &str) -> Vec<Case> {
    let mut cases = Vec::new();
    for (line, text) in (1..).zip(std::fs::read_to_string(folder().join(format!("{topic}.cu"))).unwrap().lines()) {
        if let Some((kernel, comment)) = text.strip_prefix("KERNEL(").and_then(|rest| rest.split_once(") {  // ")) {
            let mut shape = json!({"grid": [1]});
            for pair in comment.split(' ').collect::<Vec<_>>().chunks(2) {
                let number: u32 = pair[1].parse().unwrap();
                shape[pair[0]] = if pair[0] == "shared" { json!(number) } else { json!([number]) };
            }
            cases.push(Case { kernel: kernel.into(), shape, expected: Vec::new() });
        } else if let Some((kind, words)) = text.split_once("//~ ").and_then(|(_, rest)| rest.split_once(": ")) {
            cases.last_mut().unwrap().expected.push((line, kind.into(), words.into()));
        }
    }
    cases
}

/// A trace that launches these kernels in turn, on one set of buffers. `edit` may change its list of launches.
fn trace_of(topic: &str, variant: &str, kernels: &[&str], edit: impl FnOnce(&mut Value)) -> TempDir {
    let (directory, module, cases) = (TempDir::new().unwrap(), format!("{topic}.{variant}.ptx"), cases(topic));
    for name in [&module, &format!("{topic}.cu")] {
        std::fs::copy(folder().join(name), directory.path().join(name)).unwrap();
    }
    std::fs::write(directory.path().join("in.bin"), (0..4096).flat_map(i32::to_le_bytes).collect::<Vec<_>>()).unwrap();
    std::fs::write(directory.path().join("out.bin"), [0; 16384]).unwrap();
    let launch = |kernel: &&str| {
        let mut launch = cases.iter().find(|case| case.kernel == *kernel).unwrap().shape.clone();
        (launch["module"], launch["kernel"]) = (json!(module), json!(kernel));
        launch["params"] = json!([{"ptr": "in"}, {"ptr": "out"}, {"ptr": "fresh"}]);
        launch
    };
    let mut launches: Value = kernels.iter().map(launch).collect();
    let buffers = [("in", 0x10_0000), ("out", 0x10_4000), ("fresh", 0x20_0000)];
    launches[0]["alloc"] =
        buffers.map(|(name, address)| json!({"name": name, "size": 16384, "address": address})).into();
    launches[0]["before"] = json!([{"buffer": "in", "file": "in.bin"}, {"buffer": "out", "file": "out.bin"}]);
    edit(&mut launches);
    let text = format!("version: 1\nlaunches: {launches}\n");
    std::fs::write(directory.path().join("trace.yaml"), text).unwrap();
    directory
}

fn report(directory: &TempDir) -> Report {
    let options = CheckOptions { nan: true, ..CheckOptions::default() };
    check(&Arc::new(Trace::open(directory.path()).unwrap()), &options, &AtomicBool::new(false)).unwrap()
}

/// The PTX line that a fresh run is about to execute at a finding's position, going on past bad accesses.
fn line_at_position(directory: &TempDir, finding: &Finding) -> Option<u32> {
    let trace = Arc::new(Trace::open(directory.path()).unwrap());
    let mut walker = Walker::new(&trace).unwrap();
    let mut machine = Machine::new(walker.load(&mut Loader::new(Options::default())).unwrap());
    for clock in 0.. {
        match machine.run(&mut walker.memory, &mut (), clock) {
            Status::Faulted(fault) if fault.cause.bad_access().is_some() => machine.suppressed.push(fault.pc),
            Status::Stopped => {}
            _ => break,
        }
        if let Some((_, path)) = machine.next().filter(|&(position, _)| position == finding.position) {
            return (path.lanes & 1 << finding.lane != 0).then(|| machine.launch.program.ir.instruction(path.pc).line);
        }
    }
    None
}

fn finds_just_what_is_expected(topic: &str) {
    let mut complaints = Vec::new();
    for Case { kernel, expected, .. } in cases(topic) {
        let good = report(&trace_of(topic, "good", &[&kernel], |_| {}));
        complaints
            .extend(good.findings.iter().map(|finding| format!("{kernel}, without its bug: {}", finding.summary)));
        complaints.extend(good.coverage.gaps.iter().map(|gap| format!("{kernel}, without its bug: {}", gap.why)));
        let directory = trace_of(topic, "bad", &[&kernel], |_| {});
        let mut findings = report(&directory).findings;
        // In another order, a bug may have further effects.
        findings.retain(|finding| finding.schedule.is_none());
        let fits = |finding: &Finding, (line, kind, words): &(u32, String, String)| {
            let is_there =
                finding.places.iter().any(|place| place.file == format!("{topic}.cu") && place.line == *line);
            is_there && finding.kind.name() == kind && finding.summary.contains(words)
        };
        for wanted in expected.iter().filter(|wanted| !findings.iter().any(|finding| fits(finding, wanted))) {
            complaints.push(format!("{kernel}: missed {wanted:?}"));
        }
        for finding in &findings {
            if !expected.iter().any(|wanted| fits(finding, wanted)) {
                complaints.push(format!("{kernel}: {:?}: {} at {:?}", finding.kind, finding.summary, finding.places));
            }
            // A deadlock is at the end of the run.
            if !finding.summary.starts_with("deadlock")
                && line_at_position(&directory, finding) != Some(finding.sides[0].ptx_line)
            {
                complaints.push(format!("{kernel}: {} is not the finding's instruction", finding.position));
            }
        }
    }
    assert!(complaints.is_empty(), "{}", complaints.join("\n"));
}

#[test]
fn races() {
    finds_just_what_is_expected("races");
}

#[test]
fn asynchronous_work() {
    finds_just_what_is_expected("asynchrony");
}

#[test]
fn bad_and_uninitialised_memory() {
    finds_just_what_is_expected("memory");
}

#[test]
fn uninitialised_parts_of_matrices() {
    finds_just_what_is_expected("tiles");
}

#[test]
fn barriers_masks_and_deadlock() {
    finds_just_what_is_expected("meetings");
}

#[test]
fn read_only_loads_and_unset_registers() {
    finds_just_what_is_expected("values");
}

#[test]
fn an_offset_that_wraps_beside_a_large_buffer_is_a_note() {
    let notes = |variant| {
        let enlarge = |launches: &mut Value| launches[0]["alloc"][2]["size"] = json!(1_u64 << 31);
        report(&trace_of("values", variant, &["offset_wraps"], enlarge)).notes
    };
    assert!(notes("bad")[0].summary.contains("4294967296 does not fit in an unsigned"));
    assert!(notes("good").is_empty());
}

#[test]
fn restricted_fences() {
    finds_just_what_is_expected("fences");
}

#[test]
fn only_the_blocks_that_fit_on_the_card_run_at_once() {
    finds_just_what_is_expected("residency");
}

#[test]
fn other_orders_are_tried_for_kernels_that_poll_or_lock() {
    for Case { kernel, expected, .. } in cases("orders").into_iter().filter(|case| !case.expected.is_empty()) {
        let good = trace_of("orders", "good", &[&kernel], |_| {});
        assert_eq!(verdict(&good, &["--schedules", "8"]), (0, "1 launch: clean".into()), "{kernel}");
        let bad = trace_of("orders", "bad", &[&kernel], |_| {});
        assert_eq!(verdict(&bad, &["--schedules", "0"]), (0, "1 launch: clean".into()), "{kernel}");

        let found: Value = serde_json::from_str(&wys(&bad, "check", &["--json"]).1).unwrap();
        let finding = &found["findings"][0];
        assert_eq!(finding["kind"], expected[0].1, "{kernel}: {found}");
        // The finding's command names its order, in which a plain run fails at the same position.
        let seed = finding["schedule"].to_string();
        assert!(finding["command"].as_str().unwrap().contains(&format!("--schedule {seed} ")));
        let (status, text) = wys(&bad, "run", &["--schedule", &seed]);
        assert!(status == 1 && text.contains(finding["position"].as_str().unwrap()), "{kernel}: {text}");
    }
}

#[test]
fn an_order_is_the_same_wherever_a_run_stops() {
    let directory = trace_of("orders", "good", &["tickets"], |_| {});
    let tickets = |schedule, instructions_per_stop: u64| {
        let trace = Trace::open_with(directory.path(), &Overrides { schedule, ..Overrides::default() }).unwrap();
        let mut walker = Walker::new(&Arc::new(trace)).unwrap();
        let mut machine = Machine::new(walker.load(&mut Loader::new(Options::default())).unwrap());
        while machine.run(&mut walker.memory, &mut (), machine.clock() + instructions_per_stop) == Status::Stopped {}
        walker.memory.regions().find(|region| region.name == "fresh").unwrap().bytes().unwrap().to_vec()
    };
    let mut results = vec![tickets(None, 1 << 30)];
    for seed in 1..=8 {
        let result = tickets(Some(seed), 1 << 30);
        assert!(!results.contains(&result), "seed {seed} repeats another order");
        assert!([1, 7].iter().all(|&length| tickets(Some(seed), length) == result), "seed {seed}");
        results.push(result);
    }
}

#[test]
fn findings_are_the_same_on_any_number_of_threads() {
    // The second launch also reads what the first left unset, from another line.
    let directory = trace_of("orders", "bad", &["many_blocks"; 2], |launches| {
        (launches[1]["params"][0], launches[1]["params"][2]) =
            (json!({"ptr": "fresh", "offset": 256}), json!({"ptr": "in"}));
        launches[1]["grid"] = json!([32]);
    });
    let (status, on_one) = wys(&directory, "check", &["--json", "--jobs", "1"]);
    let found: Value = serde_json::from_str(&on_one).unwrap();
    let kinds: Vec<_> = found["findings"].as_array().unwrap().iter().map(|it| (&it["kind"], &it["launch"])).collect();
    assert!(status == 1 && kinds.contains(&(&json!("race"), &json!(0))), "{kinds:?}");
    assert!(kinds.contains(&(&json!("uninitialised"), &json!(1))), "{kinds:?}");
    for jobs in ["2", "7"] {
        assert_eq!(wys(&directory, "check", &["--json", "--jobs", jobs]).1, on_one);
    }
}

#[test]
fn a_launch_without_ptx_can_make_an_infinity() {
    // Launch 0 casts `in` to f16, or fills the result with its last param. Launch 1 copies that.
    let summaries = |param: Value| {
        let directory = trace_of("races", "good", &["within_warp"; 2], |launches| {
            for (number, buffer) in [(0, "out"), (1, "fresh")] {
                remove_ptx(&mut launches[number], json!([{"buffer": buffer, "file": "halves.bin"}]));
                launches[0]["alloc"][number + 1]["type"] = json!("f16");
            }
            launches[0]["alloc"][0]["type"] = json!("f32");
            launches[0]["params"][2] = param;
            launches[1]["kernel"] = json!("copy");
        });
        let halves = [0x3c00_u16, 0x3c00, 0xfc00, 0xfc00].map(u16::to_le_bytes).concat();
        std::fs::write(directory.path().join("halves.bin"), halves).unwrap();
        report(&directory).findings.into_iter().map(|finding| finding.summary).collect::<Vec<_>>()
    };
    let made = "launch 0 (within_warp), which has no PTX, makes an infinity in out[2] (f16), and in 1 more element";
    assert_eq!(summaries(json!({"f32": 2.0})), [made]);
    assert!(summaries(json!({"u32": f32::NEG_INFINITY.to_bits()})).is_empty());
}

#[test]
fn a_launch_without_ptx_says_what_its_nan_may_come_from() {
    let summary = |input_type: &str, input: f32| {
        let directory = trace_of("races", "good", &["within_warp"], |launches| {
            remove_ptx(&mut launches[0], json!([{"buffer": "out", "file": "nan.bin"}]));
            launches[0]["before"] = json!([{"buffer": "in", "file": "input.bin"}]);
            for (index, ty) in [input_type, "f32", "f32"].into_iter().enumerate() {
                launches[0]["alloc"][index]["type"] = json!(ty);
            }
        });
        std::fs::write(directory.path().join("nan.bin"), f32::NAN.to_le_bytes()).unwrap();
        std::fs::write(directory.path().join("input.bin"), input.to_le_bytes()).unwrap();
        report(&directory).findings.pop().map(|finding| finding.summary)
    };
    assert!(summary("f32", 0.0).unwrap().ends_with("makes a NaN in out[0] (f32)"));
    assert!(summary("f32", f32::INFINITY).unwrap().ends_with("; it was given an infinity in in[0]"));
    assert!(summary("s8", f32::NAN).unwrap().ends_with("or it only passes that on, from memory of unknown type"));
    assert_eq!(summary("f32", f32::NAN), None);
}

#[test]
fn a_division_by_zero_gets_other_advice_than_an_overflow() {
    let directory = trace_of("nans", "bad", &["zero_over_zero"], |_| {});
    let ptx = std::fs::read_to_string(directory.path().join("nans.bad.ptx")).unwrap();
    let one_over_zero = regex::Regex::new(r"(div\.rn\.f32\s+%\w+), %\w+").unwrap().replace(&ptx, "$1, 1.0");
    std::fs::write(directory.path().join("nans.bad.ptx"), &*one_over_zero).unwrap();
    assert!(report(&directory).findings[0].fix.as_ref().unwrap().contains("the divisor"));
}

#[test]
fn a_wild_index_is_told_from_its_own_buffer_and_not_the_nearest() {
    let ptx = ".version 8.0\n.target sm_90\n.address_size 64\n.entry k(.param .u64 first, .param .u64 second) {
        .reg .b64 %p; ld.param.u64 %p, [first]; st.global.u32 [%p+40000000], 1; }";
    let kernel = wys::Kernel::new(ptx, "k").buffer("first", &[0; 4]).buffer("second", &[0; 4]);
    let summary = &kernel.check().unwrap()[0].summary;
    assert!(summary.contains("at first+40000000 (first[10000000])"), "{summary}");
}

#[test]
fn nans() {
    finds_just_what_is_expected("nans");
}

#[test]
fn padding_in_debug_builds() {
    finds_just_what_is_expected("padding");
}

#[test]
fn debug_builds() {
    finds_just_what_is_expected("debug");
}

/// The exit status and standard output of `wys COMMAND . OPTIONS` in a trace's directory.
fn wys(directory: &TempDir, command: &str, options: &[&str]) -> (i32, String) {
    let mut wys = Command::new(env!("CARGO_BIN_EXE_wys"));
    let output = wys.current_dir(directory).args([command, "."]).args(options).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
}

/// The exit status and the last line of `wys check`.
fn verdict(directory: &TempDir, options: &[&str]) -> (i32, String) {
    let (status, text) = wys(directory, "check", options);
    (status, text.lines().last().unwrap_or_default().into())
}

#[test]
fn a_report_shows_both_sides_of_a_race() {
    let directory = trace_of("races", "bad", &["read_after_write", "read_after_write"], |_| {});
    let (status, text) = wys(&directory, "check", &[]);
    assert_eq!(status, 1);
    assert_eq!(text, include_str!("checks/report.txt"));
    let report: Value = serde_json::from_str(&wys(&directory, "check", &["--json"]).1).unwrap();
    assert_eq!(
        report["findings"][0]["places"],
        json!([{"file": "races.cu", "line": 7}, {"file": "races.cu", "line": 5}])
    );
}

#[test]
fn a_site_can_be_suppressed() {
    let directory = trace_of("races", "bad", &["read_after_write"], |_| {});
    for (rule, status) in [
        ("races.cu:5", 0),
        ("race:races.cu", 0),
        ("races.cu:6", 1),
        ("nan:races.cu:5", 1),
        ("aces.cu", 1),
        ("racy:a.cu:1", 2),
    ] {
        assert_eq!(wys(&directory, "check", &["--suppress", rule]).0, status, "{rule}");
    }
    assert_eq!(verdict(&directory, &["--suppress", "races.cu:7"]), (0, "1 launch: clean, 1 suppressed".into()));
}

#[test]
fn harmless_things_are_notes() {
    for (topic, kernel, words) in [
        ("races", "same_value", "one same value"),
        ("races", "replicated_update", "reaches nothing"),
        ("meetings", "early_return", "exit without reaching"),
        ("meetings", "idle_lanes_store_and_leave", "names lane 16"),
        ("values", "unset_register_is_copied", "only copied"),
        ("nans", "overflow_that_is_dropped", "then dropped"),
    ] {
        let (status, text) = wys(&trace_of(topic, "good", &[kernel], |_| {}), "check", &["--nan"]);
        assert!(status == 0 && text.starts_with("note[") && text.contains(words), "{text}");
    }
}

#[test]
fn an_unsupported_instruction_is_never_clean() {
    let directory = trace_of("races", "good", &["within_warp"], |_| {});
    let module = directory.path().join("races.good.ptx");
    std::fs::write(&module, std::fs::read_to_string(&module).unwrap().replace("bar.warp.sync", "bar.warp.frob"))
        .unwrap();
    let (status, text) = wys(&directory, "check", &[]);
    assert!(status == 2 && text.contains("unsupported") && !text.contains("clean"), "{text}");
}

#[test]
fn what_was_written_carries_over_between_launches() {
    let kinds =
        |directory: &TempDir| report(directory).findings.iter().map(|f| (f.kind.name(), f.launch)).collect::<Vec<_>>();
    let kernels = ["before_a_buffer", "before_a_buffer"];
    // The first launch fills 32 elements of `fresh`, from which the second copies 32.
    let copying_from = |offset: u32| {
        trace_of("memory", "good", &kernels, |launches| {
            launches[0]["params"][1] = json!({"ptr": "fresh"});
            launches[1]["params"][0] = json!({"ptr": "fresh", "offset": offset});
        })
    };
    assert_eq!(kinds(&copying_from(0)), []);
    assert_eq!(kinds(&copying_from(4)), [("uninitialised", 1)]);
    let partial = "1 of 2 launches checked; 1 was not selected: no findings in what was checked";
    assert_eq!(verdict(&copying_from(4), &["--launches", "0"]), (0, partial.into()));
    let freed = trace_of("memory", "good", &kernels, |launches| {
        (launches[1]["free"], launches[1]["params"][0]) = (json!(["in"]), json!({"ptr": "in"}));
    });
    assert_eq!(kinds(&freed), [("use-after-free", 1)]);
}

/// Makes a launch of [`trace_of`] one without PTX, which has this recorded result.
fn remove_ptx(launch: &mut Value, after: Value) {
    launch.as_object_mut().unwrap().remove("module");
    launch["no_ptx"] = json!("it is a library's");
    launch["after"] = after;
}

#[test]
fn a_verdict_counts_the_launches_that_it_covers() {
    let without_ptx = |numbers: &[usize], after: Value| {
        let remove = |launches: &mut Value| numbers.iter().for_each(|&n| remove_ptx(&mut launches[n], after.clone()));
        verdict(&trace_of("races", "good", &["within_warp"; 3], remove), &[])
    };
    let partial = |status, counts: &str| (status, format!("{counts}: no findings in what was checked"));
    assert_eq!(without_ptx(&[], json!([])), (0, "3 launches: clean".into()));
    assert_eq!(without_ptx(&[0, 2], json!([])), partial(0, "1 of 3 launches checked; 2 have no PTX"));
    assert_eq!(without_ptx(&[0, 1, 2], json!([])), partial(2, "0 of 3 launches checked; 3 have no PTX"));
    assert_eq!(without_ptx(&[1], Value::Null), partial(2, "1 of 3 launches checked; 1 has no PTX; 1 was not reached"));
}

#[test]
fn a_suppressed_fault_that_ended_the_program_is_not_clean() {
    let faulted = |launches: &mut Value| launches[0]["fault"] = json!("CUDA_ERROR_ILLEGAL_ADDRESS");
    let directory = trace_of("memory", "bad", &["before_a_buffer"], faulted);
    let (status, verdict) = verdict(&directory, &["--suppress", "memory.cu"]);
    assert!(status == 2 && verdict.contains("the program may have more") && !verdict.contains("clean"), "{verdict}");
}

#[test]
fn a_launch_that_waited_for_another_kernel_is_not_deadlocked() {
    let directory =
        trace_of("meetings", "bad", &["flag_never_set"], |launches| launches[0]["left_running"] = json!(true));
    let report = report(&directory);
    assert!(report.findings.is_empty() && report.coverage.gaps[0].why.contains("another kernel"), "{report:?}");
}

#[test]
fn an_interrupt_keeps_the_findings_so_far() {
    let directory = trace_of("races", "bad", &["lanes_store_to_one_word", "read_after_write"], |_| {});
    let trace = Arc::new(Trace::open(directory.path()).unwrap());
    let report = check(&trace, &CheckOptions::default(), &AtomicBool::new(true)).unwrap();
    assert_eq!(report.verdict(), "1 of 2 launches checked; 1 was not reached: 1 finding");
}

#[test]
fn a_verdict_names_what_no_checker_looks_for() {
    let blind_spots = |kernel| report(&trace_of("races", "good", &[kernel], |_| {})).coverage.blind_spots;
    assert!(blind_spots("within_warp").is_empty());
    assert!(blind_spots("two_locks").contains(&BlindSpot::OtherSchedules));
}

#[test]
fn a_launch_without_ptx_has_written_only_what_it_changed() {
    // The first launch's patch covers all of `fresh`, but changes only its first 32 elements. The second copies 32.
    let findings_when_copying_from = |offset: u32| {
        let directory = trace_of("memory", "good", &["before_a_buffer"; 2], |launches| {
            remove_ptx(&mut launches[0], json!([{"buffer": "fresh", "file": "changed.bin"}]));
            launches[1]["params"][0] = json!({"ptr": "fresh", "offset": offset});
        });
        let mut changed = [1.0_f32; 32].map(f32::to_le_bytes).concat();
        changed.resize(16384, 0);
        std::fs::write(directory.path().join("changed.bin"), changed).unwrap();
        report(&directory).findings.iter().map(|finding| finding.kind.name()).collect::<Vec<_>>()
    };
    assert!(findings_when_copying_from(0).is_empty());
    assert_eq!(findings_when_copying_from(4), ["uninitialised"]);
}

#[test]
fn one_launch_can_be_searched_for_a_race_and_memory_is_put_back() {
    let search = |variant, most_instructions| {
        let directory = trace_of("races", variant, &["read_after_write"], |_| {});
        let mut walker = Walker::new(&Arc::new(Trace::open(directory.path()).unwrap())).unwrap();
        let launch = walker.load(&mut Loader::new(Options::default())).unwrap();
        let verdict = find_race(&launch, &mut walker.memory, most_instructions, &AtomicBool::new(false)).unwrap();
        let out = walker.memory.regions().find(|region| region.name == "out").unwrap();
        assert!(out.bytes().unwrap().iter().all(|&byte| byte == 0));
        verdict
    };
    assert!(matches!(search("good", u64::MAX), RaceVerdict::RaceFree));
    assert!(matches!(search("bad", u64::MAX), RaceVerdict::Racy(finding) if finding.summary.contains("shared s")));
    assert!(matches!(search("bad", 3), RaceVerdict::Unchecked(_)));
}

#[test]
fn a_profile_counts_by_line() {
    let directory = trace_of("races", "good", &["write_after_read", "bytes_of_a_word"], |_| {});
    assert_eq!(wys(&directory, "run", &["--profile"]), (0, include_str!("checks/profile.txt").into()));
}

/// What `wys check --nan` prints for two blocks of this code, in a module like Triton's. `%own` points at the thread's
/// element of `x`, whose 2 by 24 floats are zeros. `%t` is the thread's index, and `%b` its block's.
fn check_code(code: &str) -> String {
    let directory = TempDir::new().unwrap();
    let ptx = format!(
        ".version 8.0\n.target sm_90\n.address_size 64\n.file 1 \"k.py\"\n.entry k(.param .u64 x) .reqntid 32 {{\n\
         .reg .b32 %t, %b; .reg .b64 %own; .reg .f32 %f<4>; .shared .b32 total;\n\
         mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x; ld.param.u64 %own, [x]; mad.wide.u32 %own, %t, 4, %own;\n{code}\n}}\n"
    );
    let launch = json!({
        "module": "k.ptx", "kernel": "k", "grid": [2], "block": [32], "params": [{"ptr": "x"}],
        "alloc": [{"name": "x", "size": 192, "type": "f32", "shape": [2, 24]}],
        "before": [{"buffer": "x", "file": "x.bin"}],
    });
    std::fs::write(directory.path().join("k.ptx"), ptx).unwrap();
    std::fs::write(directory.path().join("x.bin"), [0; 192]).unwrap();
    std::fs::write(directory.path().join("trace.yaml"), format!("version: 1\nlaunches: [{launch}]\n")).unwrap();
    wys(&directory, "check", &["--nan"]).1
}

#[test]
fn a_nan_is_said_to_be_dropped_only_if_that_is_known() {
    let two_nans = |second_line: u32, ending: &str| {
        check_code(&format!(
            "mov.f32 %f0, 0fff800000;\n.loc 1 1 0\nsub.f32 %f1, %f0, %f0;\n.loc 1 {second_line} 0\n\
             sub.f32 %f2, %f0, %f0;\n.loc 1 3 0\nadd.f32 %f3, %f1, %f2; {ending}"
        ))
    };
    let store = "st.global.f32 [%own], %f3;";
    let merged = two_nans(2, store);
    assert!(merged.contains("may have merged") && !merged.contains("dropped"), "{merged}");
    assert!(merged.contains("fix: find why an input is infinite"), "{merged}");
    let on_one_line = two_nans(1, store);
    assert!(on_one_line.contains("error[nan]") && !on_one_line.contains("note[nan]"), "{on_one_line}");
    assert!(two_nans(2, "").contains("then dropped"));
    assert!(!two_nans(2, "trap;").contains("dropped"));
}

#[test]
fn an_overrun_comes_before_the_race_that_it_causes_and_both_name_their_elements() {
    // Each block writes 32 elements from the start of its row of 24.
    let text = check_code(".loc 1 1 0\nmad.wide.u32 %own, %b, 96, %own; st.global.u32 [%own], %t;");
    assert!(text.starts_with("error[out-of-bounds]: 4-byte write at x+192 (x[2, 0]), just past the end"), "{text}");
    let text = check_code(".loc 1 1 0\nst.global.u32 [%own+28], %b;");
    assert!(text.starts_with("error[race]: data race between blocks on x+28 (x[0, 7])\n"), "{text}");
}

#[test]
fn copies_of_a_triton_element_are_not_worth_a_note() {
    let text = check_code(".loc 1 1 0\nst.shared.u32 [total], %t;");
    assert!(text.ends_with("1 launch: clean\n"), "{text}");
}

#[test]
fn an_unset_read_shows_a_copy_that_was_too_short() {
    let directory = trace_of("memory", "good", &["before_a_buffer"], |launches| {
        launches[0]["params"][0] = json!({"ptr": "fresh"});
        launches[0]["alloc"][2]["type"] = json!("s32");
    });
    let area = |address: u64| json!({"address": address, "size": 32});
    let actions = [
        json!({"allocate": {"address": 0x20_0000, "size": 16384, "memory": "device"}}),
        json!({"copy": {"to": area(0x20_0000), "to-memory": "device", "from": area(64), "from-memory": "pageable"}}),
        json!({"launch": {"number": 0}}),
    ];
    let log = actions.map(|action| format!("{}\n", json!({"event": {"call": "call", "action": action}}))).concat();
    std::fs::write(directory.path().join("host.jsonl"), log).unwrap();
    let path = directory.path().join("trace.yaml");
    std::fs::write(&path, std::fs::read_to_string(&path).unwrap() + "host: host.jsonl\n").unwrap();
    let (_, text) = wys(&directory, "check", &[]);
    assert!(text.contains("read of fresh+32 (fresh[8]), which is uninitialised"), "{text}");
    assert!(text.contains("the host's last write to `fresh` sets only 32 of its 16384 bytes"), "{text}");
    let (status, text) = wys(&directory, "check", &["--leaks"]);
    assert!(status == 1 && text.contains("not all of the program was checked: leaks cannot be told"), "{text}");
}
