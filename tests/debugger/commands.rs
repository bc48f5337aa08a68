//! The debugger's commands, as `wys debug` takes them.

use wys::debugger::{Debugger, inspect};
use wys::machine::Position;
use wys::trace::Array;

use crate::support::{Case, MIXED, allocate, complaint, launch, open, run, says, session, wys};

/// All that can be seen from the lowest lane of the warp that runs next.
fn state(debugger: &mut Debugger, position: Position) -> Vec<String> {
    run(debugger, &format!("goto {position}"));
    let lanes = inspect::lanes(debugger.debuggee(), None, Default::default()).unwrap();
    run(debugger, &format!("thread {}", lanes.iter().find(|lane| lane.is_active).unwrap().thread));
    let mut state = ["info warps", "backtrace", "info output"].map(|command| run(debugger, command)).concat();
    let debuggee = debugger.debuggee();
    let mut registers = inspect::registers(debuggee);
    registers.sort_by_key(|register| register.id);
    state.extend(registers.iter().map(|register| register.value.to_string()));
    for area in inspect::areas(debuggee) {
        state.push(format!("{:?}", inspect::elements(debuggee, area.extent.start, area.ty, area.length())));
    }
    state
}

#[test]
fn any_mix_of_moves_reaches_the_state_of_a_straight_run() {
    let traces = [MIXED, "sample-traces/reduce", "sample-traces/debug-build", "sample-traces/softmax-bug"];
    for (seed, trace) in (0..8).zip(traces.iter().cycle()) {
        // Half the runs have no room for history, and so go back by starting the launch again.
        let (mut random, mut debugger) =
            (fastrand::Rng::with_seed(seed), open(trace, if seed < 4 { 1 << 30 } else { 0 }));
        let mut visited = Vec::new();
        for _ in 0..40 {
            let (grid, block) = (debugger.debuggee().launch().grid.0[0], debugger.debuggee().launch().block.0[0]);
            let command = match random.u8(..10) {
                0..=2 => format!("step {}", random.u32(1..60)),
                3 | 4 => format!("back {}", random.u32(1..30)),
                5 => format!("thread {}", random.u32(..block)),
                6 => format!("block {}", random.u32(..grid)),
                7 => {
                    random.choice(["next", "reverse-next", "finish", "reverse-finish", "into", "over"]).unwrap().into()
                }
                8 if !visited.is_empty() => format!("goto {}", random.choice(&visited).unwrap()),
                _ => "boundary".into(),
            };
            run(&mut debugger, &command);
            if let Some(position) = debugger.debuggee().moment().position.filter(|_| random.bool()) {
                assert_eq!(
                    state(&mut debugger, position),
                    state(&mut open(trace, 1 << 30), position),
                    "{trace}, seed {seed}, after `{command}`"
                );
                visited.push(position);
            }
        }
        assert!(visited.len() > 5);
    }
}

#[test]
fn stepping_follows_one_thread_through_barriers_and_to_its_exit() {
    says(
        MIXED,
        "thread 40; until barrier; print tile[0]; step; print tile[47]; info warps",
        &["bar.sync", "tile[0] = 0", "mad.lo", "tile[47] = 3", "warp 1: 0000ffff at line 49"],
    );
    says(
        "sample-traces/fill",
        "thread 5; step 1000; print %r1; print out[5]; back; step; step",
        &["has exited", "%r1 = 5", "out[5] = 5", "ret;", "has exited", "thread (37,0,0)"],
    );
}

#[test]
fn a_finished_thread_is_replayed_to_its_last_instruction() {
    says(
        "sample-traces/fill",
        "continue; block 0; thread 7; print %r1",
        &["end of the trace", "its last instruction", "%r1 = 7"],
    );
}

#[test]
fn breakpoints_have_conditions_counts_and_scopes() {
    says(
        "sample-traces/fill",
        "break fill.cu:6 if %r1 > 10 && %tid.x == 7; continue; print %r1",
        &["thread (7,0,0) of block (1,0,0)"],
    );
    says(MIXED, "break 47 skip 3; continue; info breakpoints", &["thread (32,0,0) of block (1,0,0)", "hits: 4"]);
    says(
        MIXED,
        "thread 35; break 69 this; continue; continue; reverse-continue",
        &["0:0:1:", "thread (35,0,0) of block (0,0,0), position 1:0:1:", "position 0:0:1:"],
    );
    says(
        "sample-traces/pipeline",
        "break report; continue; continue",
        &["launch 2 (report)", "peaks; the highest is", "end of the trace"],
    );
}

#[test]
fn watchpoints_fire_in_every_space_and_both_directions() {
    says(
        MIXED,
        "watch out[50]; continue; continue; reverse-continue",
        &[
            "has written out[50] = 50",
            "(2,0,0) of block (1,0,0)",
            "has written",
            "launch 1",
            "about to write out[50], now 50",
        ],
    );
    says(MIXED, "watch tile[43]; continue", &["has written tile[43] = 6", "thread (43,0,0)"]);
    says(MIXED, "thread 3; watch %v if %v > 3; continue", &["has written %v = 6"]);
    says(
        "sample-traces/debug-build",
        "next 3; watch terms[2].denominator; continue; print k",
        &["has written terms[2].denominator", "k = 2"],
    );
}

#[test]
fn origin_crosses_threads_calls_and_launches() {
    says(
        MIXED,
        "until 50; origin; origin; origin; origin; origin",
        &[
            "tile[47] = 3 was written",
            "thread (47,0,0)",
            "ld.param.b32 %v, [sum]",
            "st.param.b32 [result]",
            "add.s32 %sum",
        ],
    );
    says(
        MIXED,
        "launch 1; origin out[100]; retrace; origin counters[1]",
        &["thread (4,0,0) of block (2,0,0), launch 0", "position 1:0:0:0", "atom.global.exch"],
    );
    says("sample-traces/reduce", "origin values[3]", &["the host wrote it before launch 0"]);
    says(MIXED, "origin out[3]", &["nothing has written it"]);
    says(
        "sample-traces/reduce",
        "until reduce.cu:5; step 4; until barrier; reverse-until reduce.cu:5; info instruction",
        &["reduce.cu:5"],
    );
}

#[test]
fn an_edit_goes_forward_and_is_undone_by_going_back() {
    let commands = "until 69; set %v = -7; continue; print out[0]; reverse-continue; print out[0]; continue; print out[0]; launch 1; print out[0]";
    says(
        MIXED,
        commands,
        &["[edited]", "out[0] = 3137", "out[0] = 0", "out[0] = 3137", "edits are dropped", "out[0] = 3000"],
    );
}

#[test]
fn source_variables_and_frames_of_a_debug_build() {
    let commands = "thread 2; break gcd this skip 2; continue; next; backtrace; print a; up; print a; frame 3; print left; print sum.denominator > 0; frame 4; print fractions[i * 4].denominator == terms[0].denominator";
    says(
        "sample-traces/debug-build",
        commands,
        &[
            "#2 gcd",
            "#3 add",
            "#4 sum_rows",
            "a = 1",
            "a = 2",
            "left = {numerator = 0, denominator = 1}",
            "= true",
            "= true",
        ],
    );
}

#[test]
fn inlined_calls_are_frames_to_step_into_over_and_out_of() {
    says(
        "sample-traces/reduce",
        "until reduce.cu:5; backtrace; finish; backtrace",
        &[">#1 warp_sum (inlined) at reduce.cu:5", "#2 reduce at reduce.cu:19", ">#0 reduce at reduce.cu:"],
    );
}

#[test]
fn expressions_and_memory_in_several_types() {
    let commands = "continue; print -3 * out[2] + 0x10; print/x out[10]; print (f32)out[3] / 2; print *(u8*)&out[9]; print &out[4]; x/3 &out[4]; x/2xh out + 1; print 7 % 4 == 3 && !isnan(1.5)";
    says(
        "sample-traces/fill",
        commands,
        &["= 10", "= 0x0000000a", "= 1.5", "= 9", "= out+16", "out+16: 4 5 6", "out+4: 0x0001 0x0000", "= true"],
    );
}

#[test]
fn a_fault_is_a_stop_that_can_be_left_in_both_directions() {
    let bare = "sample-traces/fill/fill.ptx --param out=s32[10] --param 12";
    let fault = [
        "out of bounds: 4-byte write at out+40, just past the end",
        "thread (10,0,0) of block (0,0,0)",
        "fill.ptx:42",
        "fill.cu:6",
    ];
    says(
        bare,
        "continue; print %r1; back; step; step; ignore; continue; print out[9]",
        &[&fault[..], &["%r1 = 10", "add.s64"], &fault, &["end of the trace", "out[9] = 9"]].concat(),
    );
}

#[test]
fn goto_passes_a_bad_access_and_says_so() {
    let bare = "sample-traces/fill/fill.ptx --block 64 --param out=s32[10] --param 12";
    says(bare, "goto 0:0:1:3", &["a bad access on the way", "PTX line 42", "position 0:0:1:3"]);
}

#[test]
fn isolating_the_last_block_of_a_huge_grid_runs_no_other() {
    let bare = "sample-traces/fill/fill.ptx --grid 2000000000 --param out=s32[10] --param 0";
    says(
        bare,
        "block 1999999999; isolate; step 3; print %r3; block 5; step 3; print %r3; continue",
        &["instructions ahead", "%r3 = 1999999999", "%r3 = 5", "isolated block has finished"],
    );
}

#[test]
fn a_bare_module_is_saved_as_a_trace_and_buffers_are_exported() {
    let directory = tempfile::tempdir().unwrap();
    let (saved, array) = (directory.path().join("saved").display().to_string(), directory.path().join("out.npy"));
    session(
        &format!("sample-traces/fill/fill.ptx --param out=s32[5]:random:3 --param 3 --save {saved}"),
        &format!("continue; export out {}", array.display()),
    );
    assert_eq!(Array::read(&array).unwrap().bytes[..12], [0, 0, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0]);
    let output = wys(&["run", &saved, "--expect", &format!("out={}", array.display())]);
    assert!(
        String::from_utf8_lossy(&output.stdout).contains("out agrees with the reference") && output.status.success()
    );
    says(&saved, "next", &["fill.cu:4: int i ="]);
}

#[test]
fn a_wrong_reference_fails_a_run() {
    let output = wys(&["run", "sample-traces/softmax-bug", "--expect", "probs=sample-traces/softmax-bug/expected.npy"]);
    assert!(
        String::from_utf8_lossy(&output.stdout)
            .contains("probs[5, 97] is NaN, and the reference has 1.0; 1 of 800 elements differs")
    );
    assert_eq!(output.status.code(), Some(1));
}

#[test]
fn a_command_in_error_gives_status_2_and_says_why() {
    for (command, why) in [
        ("stpe", "did you mean `step`?"),
        ("print %r99", "there is no `%r99` here"),
        ("print out[1", "the expression is not complete"),
        ("thread 9999", "there is no thread (9999,0,0)"),
        ("break 3", "line 3 of fill.ptx is not in a function"),
        ("break nope.cu:3", "no `.file` of the trace is `nope.cu`"),
        ("goto 0:0:0:999", "never gets to"),
        ("launch 4", "there is no launch 4"),
        ("set out[0] = 1 << 40", "does not fit in s32"),
        ("print out[1] / 0", "division by zero"),
    ] {
        let output = wys(&["debug", "sample-traces/fill", "-e", command]);
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(error.contains(why) && output.status.code() == Some(2), "{command}: {error}");
    }
}

/// Runs the `(wys)` lines of the walk-through, and finds each line that it shows in the output.
#[test]
fn the_walk_through_is_true() {
    let page = std::fs::read_to_string("docs/walkthrough.md").unwrap();
    let blocks: String = page.split("```console\n").skip(1).filter_map(|block| block.split("```").next()).collect();
    let sessions: Vec<&str> = blocks.split("$ wys debug ").skip(1).collect();
    assert_eq!(sessions.len(), 2);
    for session in sessions {
        let (arguments, rest) = session.split_once('\n').unwrap();
        let commands: Vec<&str> = rest.lines().filter_map(|line| line.strip_prefix("(wys) ")).collect();
        // The page cuts long lines short with `...`.
        let shown = rest.lines().filter(|line| !line.starts_with("(wys) ")).flat_map(|line| line.split("..."));
        let shown: Vec<&str> = shown.map(str::trim).collect();
        assert!(commands.len() > 5 && shown.len() > 5);
        says(arguments, &commands.join("; "), &shown);
    }
}

#[test]
fn a_module_that_would_split_variables_between_kernels_is_refused() {
    let text = std::fs::read_to_string("sample-traces/pipeline/pipeline.ptx").unwrap();
    let module = tempfile::Builder::new().suffix(".ptx").tempfile().unwrap();
    std::fs::write(&module, &text[..text.rfind(".visible .entry").unwrap()]).unwrap();
    let output = wys(&["run", "sample-traces/pipeline", "--module", module.path().to_str().unwrap()]);
    assert!(String::from_utf8_lossy(&output.stderr).contains("would no longer share variables"));
    assert_eq!(output.status.code(), Some(2));
}

/// Such a run passes most blocks with allocated registers, and must show no sign of it.
#[test]
fn after_a_long_run_dead_registers_counts_and_memory_are_true() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("k.ptx");
    let ptx = ".version 8.0\n.target sm_90\n.address_size 64\n.entry k(.param .u64 out) {
        .reg .b32 %block, %dead, %copy, %old, %new; .reg .b64 %start, %at;
        mov.u32 %block, %ctaid.x; mul.lo.u32 %dead, %block, 7; mov.u32 %copy, %dead;
        ld.param.u64 %start, [out]; mad.wide.u32 %at, %block, 4, %start;
        ld.global.u32 %old, [%at]; add.u32 %new, %old, 1;
        st.global.u32 [%at], %new;
        ret; }";
    std::fs::write(&path, ptx).unwrap();
    let launch = format!("{} --grid 3000 --block 1 --param out=u32[3000]", path.display());
    let commands = "break 9 if %dead == 14000; continue; print %copy; print %old; print out[1999]; print out[2000]; \
        print out[2001]; block 1000; print %copy; continue; continue; print out[0]; print out[2000]; print out[2999]";
    let stop = ["block (2000,0,0)", "%copy = 14000", "%old = 0", "out[1999] = 1", "out[2000] = 0", "out[2001] = 0"];
    let later = ["%copy = 7000", "block (2000,0,0)", "out[0] = 1", "out[2000] = 1", "out[2999] = 1"];
    says(&launch, commands, &[&stop[..], &later].concat());
    says(&launch, "break 9 skip 2 if %block % 900 == 899; continue; info breakpoints", &["(2699,0,0)", "hits: 3"]);
    says(&launch, "watch out[1500]; continue; continue; reverse-continue; print %dead", &["%dead = 10500"]);
}

#[test]
fn a_long_step_that_ends_with_its_block_runs_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("k.ptx");
    let ptx = ".version 8.0\n.target sm_90\n.address_size 64
        .func f() { .reg .b32 %i; .reg .pred %p; L: add.u32 %i, %i, 1; setp.lt.u32 %p, %i, 3000; @%p bra L; exit; }
        .entry k(.param .u64 out) { .reg .b64 %o; ld.param.u64 %o, [out]; red.global.add.u32 [%o], 1; call f; }";
    std::fs::write(&path, ptx).unwrap();
    let launch = format!("{} --grid 20 --block 1 --param out=u32[1]", path.display());
    says(&launch, "over 3; print out[0]", &["has exited", "position 0:1:0:0", "out[0] = 1\n"]);
}

#[test]
fn a_line_of_the_current_source_needs_no_file_and_tbreak_stops_once() {
    let commands = "tbreak :5; continue; info breakpoints; continue";
    let said = ["Temporary breakpoint 1 at fill.cu:5", "fill.cu:5", "There are no breakpoints", "end of the trace"];
    says("sample-traces/fill", commands, &said);
}

#[test]
fn displays_show_at_every_stop_and_restart_keeps_them_and_the_breakpoints() {
    let commands = "display out[1]; break :5 skip 3; continue; restart; continue; undisplay 1; display";
    let said = ["1: out[1] = 0", "1: out[1] = 1", "position 0:0:0:0", "1: out[1] = 0", "1: out[1] = 1", "Nothing is"];
    says("sample-traces/fill", commands, &said);
}

#[test]
fn list_shows_the_source_or_the_ptx_around_a_line() {
    says("sample-traces/fill", "until :5; list; list 20", &["\n 4  ", "\n>5  ", "\n 15  ", "\n 23  "]);
    assert!(complaint("sample-traces/fill", "list :999").contains("there is no line 999"));
}

#[test]
fn params_and_template_parameters_have_their_names_without_debug_information() {
    let folder = tempfile::tempdir().unwrap();
    let source =
        "template <typename T, int TILE,\n          bool EXACT = true>\n__global__ void k(T* to, int count)\n{\n}\n";
    let ptx = ".version 8.0\n.target sm_90\n.address_size 64\n.file 1 \"k.cu\"\n\
               .entry _Z1kIfLi16ELb1EEvPT_i(.param .u64 k_param_0, .param .u32 k_param_1) {\n.loc 1 5 1\nret;\n}\n";
    std::fs::write(folder.path().join("k.cu"), source).unwrap();
    std::fs::write(folder.path().join("k.ptx"), ptx).unwrap();
    let arguments = format!("{}/k.ptx --block 1 --param buffer=f32[4]:range --param 3", folder.path().display());
    says(&arguments, "print TILE * count; print to[2]; info locals", &["= 48", "= 2.0", "TILE", "16", "EXACT", "true"]);
}

#[test]
fn origin_does_not_blame_an_instruction_for_what_was_set() {
    for target in ["a[0]", "a_tile[0]", "%r1"] {
        says("sample-traces/matmul", &format!("until barrier; set {target} = 4; origin {target}"), &[": you set it."]);
    }
    says("sample-traces/matmul", "set c[0] = 4; continue; origin c[0]", &["was written by PTX line"]);
}

#[test]
fn every_breakpoint_on_one_place_counts_its_hit() {
    for (trace, line) in [("sample-traces/fill", 6), ("sample-traces/triton-attention", 24)] {
        let commands = format!("break :{line}; break :{line}; continue; info breakpoints");
        says(trace, &commands, &["hits: 1\n", "hits: 1\n"]);
    }
}

#[test]
fn a_breakpoint_passes_over_arithmetic_that_was_moved_ahead_of_earlier_lines() {
    let hoisted = ".loc 1 3 1\nadd.u64 %q, %p, 0;\n.loc 1 1 1\nmov.u32 %i, 0;\n";
    let work = ".loc 1 2 1\nst.global.u32 [%p], 7;\n.loc 1 3 1\nld.global.u32 %v, [%q];\n";
    let again = ".loc 1 1 1\nadd.u32 %i, %i, 1; setp.lt.u32 %more, %i, 2; @%more bra L;";
    for body in [format!("{hoisted}{work}"), format!("{hoisted}L:\n{work}{again}")] {
        let case = Case::new(&body, &[launch("k", 1, &allocate(1))]);
        case.write("k.ptx", std::fs::read_to_string(case.path("k.ptx")).unwrap() + ".file 1 \"k.cu\"\n");
        says(&case.trace(), "break k.cu:3; continue; print out[0]", &["ld.global.u32", "out[0] = 7"]);
    }
}
