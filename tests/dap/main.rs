//! `wys dap`, request by request. `editors/vscode/test` goes through a whole hunt with VS Code's own client.

mod editor;

use editor::Editor;
use serde_json::json;

const FRACTIONS: &str = "sample-traces/debug-build";
const FRACTIONS_CU: &str = "sample-traces/debug-build/fractions.cu";
const SOFTMAX: &str = "sample-traces/softmax-bug";
const TROUBLES: &str = "tests/dap/troubles";
const TROUBLES_PTX: &str = "tests/dap/troubles/troubles.ptx";

#[test]
fn steps_go_both_ways_and_frames_have_their_own_variables() {
    let mut editor = Editor::on(FRACTIONS);
    let set = editor.set_breakpoints(FRACTIONS_CU, json!([{"line": 42, "condition": "i == 3 && k == 1"}]));
    assert_eq!(editor.go("continue")["hitBreakpointIds"], json!([set[0]["id"]]));
    assert_eq!((editor.thread, editor.line()), (4, 42));
    assert_eq!(editor.frames()[0]["source"]["path"], json!(std::path::absolute(FRACTIONS_CU).unwrap()));

    editor.go("next");
    assert_eq!(editor.line(), 41);
    editor.go("stepBack");
    assert_eq!(editor.line(), 42);
    editor.go("stepIn");
    assert_eq!(editor.frames().iter().map(|frame| &frame["name"]).collect::<Vec<_>>(), ["add", "sum_rows"]);
    assert_eq!(editor.find(1, &["Locals", "k"])["value"], "1");
    let member = editor.find(1, &["Locals", "terms", "[1]", "denominator"]);
    assert_eq!(member["evaluateName"], "terms[1].denominator");
    assert_eq!(editor.find(1, &["Locals", "fractions", "[13]", "denominator"])["value"], member["value"]);
    editor.go("stepOut");
    assert_eq!(editor.frames().len(), 1);

    // Looking at another lane, or at one that has exited, does not move the debugger.
    let before = editor.evaluate("info position", "repl");
    editor.thread = 8;
    assert_eq!(editor.find(0, &["Locals", "i"])["value"], "7");
    editor.thread = 32;
    editor.frames();
    assert_eq!(editor.evaluate("info position", "repl"), before);
}

#[test]
fn a_stop_is_shown_on_its_breakpoints_line_even_inside_an_inlined_call() {
    const REDUCE_CU: &str = "sample-traces/reduce/reduce.cu";
    let mut editor = Editor::on("sample-traces/reduce");
    editor.set_breakpoints(REDUCE_CU, json!([{"line": 5}]));
    editor.go("continue");
    let frames = editor.frames();
    let places: Vec<_> = frames.iter().map(|frame| (&frame["name"], &frame["line"])).collect();
    assert_eq!(json!(places), json!([["warp_sum (inlined)", 5], ["reduce", 19]]));

    editor.set_breakpoints(REDUCE_CU, json!([{"line": 19}]));
    for _ in 0..6 {
        editor.go("continue");
        assert_eq!(editor.line(), 19);
    }
}

#[test]
fn breakpoints_may_come_before_the_launch_and_stop_at_its_first_instruction() {
    let mut editor = Editor::new();
    let set = editor.set_breakpoints(TROUBLES_PTX, json!([{"line": 8}]));
    assert_eq!(set[0]["verified"], false);
    editor.ask("configurationDone", json!({}));
    editor.ask("launch", json!({"trace": TROUBLES}));
    assert_eq!(editor.event("breakpoint")["breakpoint"], json!({"id": set[0]["id"], "verified": true, "line": 10}));
    assert_eq!(editor.stop()["reason"], "breakpoint");
    assert_eq!(editor.line(), 10);
    editor.evaluate("delete", "repl");
    assert_eq!(editor.event("breakpoint")["reason"], "removed");
}

#[test]
fn a_hit_count_skips_and_a_log_message_does_not_stop() {
    let mut editor = Editor::on(FRACTIONS);
    let wanted = json!([{"line": 38, "logMessage": "k is {k}"}, {"line": 42, "hitCondition": "3"}, {"line": 44, "hitCondition": "%2"}]);
    let set = editor.set_breakpoints(FRACTIONS_CU, wanted);
    assert_eq!(set[2]["message"], "a hit count is N, >= N or > N, not `%2`");
    editor.go("continue");
    assert_eq!((editor.line(), editor.evaluate("k", "hover")), (42, "2".into()));
    let logged: Vec<_> = editor.console.lines().filter_map(|line| line.split_once(": k is ")).map(|(_, k)| k).collect();
    assert_eq!(logged, ["0", "1", "2", "3"]);
}

#[test]
fn a_breakpoint_may_be_in_the_ptx_of_a_later_launch() {
    let directory = tempfile::tempdir().unwrap();
    let path = |name: &str| directory.path().join(name).to_str().unwrap().to_owned();
    let trace = std::fs::read_to_string(format!("{TROUBLES}/trace.yaml")).unwrap();
    std::fs::write(path("trace.yaml"), trace.replacen("troubles.ptx", "first.ptx", 1)).unwrap();
    for name in ["first.ptx", "troubles.ptx"] {
        std::fs::copy(TROUBLES_PTX, path(name)).unwrap();
    }
    let mut editor = Editor::on(&path("trace.yaml"));
    // The first launch runs line 12 of its own module.
    editor.set_breakpoints(&path("troubles.ptx"), json!([{"line": 12}, {"line": 21}]));
    editor.go("continue");
    assert_eq!((editor.line(), editor.frames()[0]["source"]["path"].clone()), (21, json!(path("troubles.ptx"))));
}

#[test]
fn a_log_message_in_a_hot_loop_is_cut_and_counted() {
    let mut editor = Editor::new();
    editor.ask("launch", json!({"program": TROUBLES_PTX, "options": ["--kernel", "endless"]}));
    let wanted = json!([{"line": 33, "logMessage": "{%rd1}"}, {"line": 34, "condition": "%rd1 == 1500"}]);
    editor.set_breakpoints(TROUBLES_PTX, wanted);
    editor.go("configurationDone");
    assert!(editor.console.contains(": 999\n500 more messages are left out"), "{}", editor.console);
}

#[test]
fn a_file_of_another_version_takes_no_breakpoint() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("fractions.cu");
    let text = std::fs::read_to_string(FRACTIONS_CU).unwrap();
    let mut editor = Editor::on(FRACTIONS);
    std::fs::write(&path, format!("\n{text}")).unwrap();
    let set = editor.set_breakpoints(path.to_str().unwrap(), json!([{"line": 42}]));
    assert_eq!(set[0]["message"], "fractions.cu is not the version that the trace has");

    std::fs::write(&path, text.replace('\n', "\r\n")).unwrap();
    editor.set_breakpoints(path.to_str().unwrap(), json!([{"line": 42}]));
    editor.go("continue");
    assert_eq!(editor.frames()[0]["source"]["path"], json!(path));
}

#[test]
fn findings_and_faults_are_exceptions() {
    let mut editor = Editor::on(TROUBLES);
    editor.ask("setExceptionBreakpoints", json!({"filters": ["findings"]}));
    assert_eq!(editor.go("continue")["reason"], "exception");
    assert_eq!(editor.ask("exceptionInfo", json!({"threadId": 1}))["exceptionId"], "race");
    assert_eq!(editor.line(), 12);

    editor.ask("setExceptionBreakpoints", json!({"filters": ["faults"]}));
    editor.go("continue");
    assert_eq!(editor.ask("exceptionInfo", json!({"threadId": 1}))["exceptionId"], "out-of-bounds");
    assert_eq!(editor.line(), 22);

    editor.ask("setExceptionBreakpoints", json!({"filters": []}));
    assert_eq!(editor.go("continue")["reason"], "end of trace");
    assert!(editor.console.contains("There is a bad access on the way."), "{}", editor.console);
}

#[test]
fn a_buffer_opens_by_coordinates_and_can_be_set_read_and_watched() {
    let mut editor = Editor::on(TROUBLES);
    let row = editor.find(0, &["Buffers", "out", "[1]"]);
    let page =
        editor.ask("variables", json!({"variablesReference": row["variablesReference"], "start": 2, "count": 9}));
    assert_eq!(page["variables"].as_array().unwrap().len(), 1);
    let element = &page["variables"][0];
    assert_eq!((&element["name"], &element["evaluateName"]), (&json!("[1, 2]"), &json!("out[1, 2]")));
    let set = json!({"variablesReference": row["variablesReference"], "name": "[1, 2]", "value": "0x737977"});
    assert_eq!(editor.ask("setVariable", set)["value"], 0x737977.to_string());
    let bytes = editor.ask("readMemory", json!({"memoryReference": element["memoryReference"], "count": 6}));
    assert_eq!((&bytes["data"], &bytes["unreadableBytes"]), (&json!("d3lzAA=="), &json!(2)));

    let mut editor = Editor::on(SOFTMAX);
    let info = editor.ask("dataBreakpointInfo", json!({"name": "row_max[5]"}));
    editor.ask("setDataBreakpoints", json!({"breakpoints": [{"dataId": info["dataId"]}]}));
    assert_eq!(editor.go("continue")["reason"], "data breakpoint");
    assert_eq!(editor.evaluate("row_max[5]", "watch"), "4.32");
}

#[test]
fn disassembly_reaches_before_the_code_and_takes_breakpoints() {
    let mut editor = Editor::on(TROUBLES);
    let here = editor.frames()[0]["instructionPointerReference"].clone();
    let listing =
        editor.ask("disassemble", json!({"memoryReference": here, "instructionOffset": -2, "instructionCount": 9}));
    let instructions = listing["instructions"].as_array().unwrap();
    assert_eq!((instructions.len(), &instructions[2]["address"]), (9, &here));
    assert_eq!(instructions[4]["instruction"], "st.global.u32 [%rd1], %r1;");
    editor.ask("setInstructionBreakpoints", json!({"breakpoints": [{"instructionReference": here, "offset": 2}]}));
    editor.go("continue");
    assert_eq!(editor.find(0, &["Registers", "%r1", "lane 31"])["value"], "31");
    editor.go("stepBack");
    assert_eq!(editor.line(), 11);
}

#[test]
fn an_endless_run_can_be_paused_and_left() {
    let mut editor = Editor::new();
    editor.ask("launch", json!({"program": TROUBLES_PTX, "options": ["--kernel", "endless"]}));
    editor.ask("configurationDone", json!({}));
    assert_eq!(editor.ask("threads", json!({}))["threads"].as_array().unwrap().len(), 32);
    assert_eq!(editor.go("pause")["reason"], "pause");
    assert_eq!(editor.go("next")["reason"], "step");

    // A command of the console becomes a run once it takes long.
    let typed = json!({"expression": "continue", "context": "repl"});
    editor.write(&json!({"seq": 99, "type": "request", "command": "evaluate", "arguments": typed}).to_string());
    editor.event("continued");
    editor.ask("pause", json!({"threadId": 1}));
    assert_eq!(editor.response()["request_seq"], 99);
    assert_eq!(editor.stop()["reason"], "pause");

    editor.ask("continue", json!({"threadId": 1}));
    editor.ask("disconnect", json!({}));
    assert!(editor.adapter.wait().unwrap().success());
}

#[test]
fn a_malformed_request_gets_an_error_and_the_adapter_goes_on() {
    let mut editor = Editor::new();
    for content in ["{not json", "", "[]", r#"{"seq": 1}"#] {
        editor.write(content);
        assert_eq!(editor.response()["success"], false, "{content}");
    }
    editor.write(&" ".repeat(3 << 20));
    assert_eq!(editor.response()["message"], "a message may have 1048576 bytes");
    assert_eq!(editor.refusal("frobnicate", json!({})), "there is no request `frobnicate`");
    assert!(editor.refusal("next", json!({"threadId": "one"})).contains("invalid type"));
    assert_eq!(editor.refusal("next", json!({"threadId": 1})), "nothing has been launched");
    assert!(editor.refusal("launch", json!({"trace": "no-such-trace"})).contains("no-such-trace"));
    assert!(editor.refusal("launch", json!({"trace": SOFTMAX, "options": ["--bogus"]})).contains("--bogus"));

    editor.ask("launch", json!({"trace": SOFTMAX, "stopOnEntry": true}));
    editor.go("configurationDone");
    for number in [-1, 0, 1 << 40, i64::MAX, i64::MIN] {
        editor.refusal("scopes", json!({"frameId": number}));
        editor.refusal("variables", json!({"variablesReference": number}));
        editor.refusal("stepIn", json!({"threadId": number}));
        editor.refusal("source", json!({"sourceReference": number}));
    }
    assert!(editor.refusal("evaluate", json!({"expression": "stpe", "context": "repl"})).contains("`step`"));
    let completions = editor.ask("completions", json!({"text": "origin row_m", "column": 13}));
    assert_eq!(completions["targets"], json!([{"label": "row_max", "length": 5}]));
    assert_eq!(editor.go("next")["reason"], "step");
}

#[test]
fn a_triton_kernel_has_its_tiles_in_a_scope_and_steps_by_statements() {
    let mut editor = Editor::on("sample-traces/triton-attention");
    let source = "sample-traces/triton-attention/sources/attention.py";
    editor.set_breakpoints(source, json!([{"line": 23, "condition": "start == 64"}]));
    editor.go("continue");
    editor.go("next");
    assert_eq!(editor.line(), 24);
    assert_eq!(editor.find(0, &["Locals", "BLOCK"])["value"], "64");
    let element = editor.find(0, &["Tiles", "mask", "[2]", "[2, 63]"]);
    assert_eq!((&element["value"], &element["evaluateName"]), (&json!("true"), &json!("mask[2, 63]")));
    assert_eq!(editor.evaluate("rows[:3]", "watch"), "[64, 65, 66]");
    assert!(editor.evaluate("why qk[2, 5]", "repl").contains("K[0, 69, "));
    editor.go("stepBack");
    assert_eq!(editor.line(), 23);
}
