//! Traces whose launches include their child launches, as those from a GPU do.

use std::fs;
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

/// A trace of these kernels of `family.ptx`, each in a stream of its own and given `out` from some byte on. The first
/// is recorded as leaving `result`.
fn trace_of(launches: &[(&str, u64)], result: [u32; 32]) -> TempDir {
    let folder = TempDir::new().unwrap();
    let write = |name: &str, bytes: &[u8]| fs::write(folder.path().join(name), bytes).unwrap();
    let (mut entries, mut log) = (Vec::new(), String::new());
    for (number, (kernel, offset)) in launches.iter().enumerate() {
        let params = [json!({"ptr": "out", "offset": offset})];
        entries.push(json!({"module": "family.ptx", "kernel": kernel, "grid": [1], "block": [32], "params": params}));
        let (call, stream) = (format!("launch{number}"), json!({"kind": "blocking", "id": number + 1}));
        let event = json!({"call": call, "stream": stream, "action": {"launch": {"number": number}}});
        log += &format!("{}\n", json!({"event": event}));
    }
    entries[0]["alloc"] = json!([{"name": "out", "size": 256, "type": "u32"}]);
    entries[0]["before"] = json!([{"buffer": "out", "file": "zeros.bin"}]);
    entries[0]["after"] = json!([{"buffer": "out", "file": "result.bin"}]);
    write("family.ptx", include_bytes!("children/family.ptx"));
    write("zeros.bin", &[0; 256]);
    write("result.bin", bytemuck::bytes_of(&result));
    write("host.jsonl", log.as_bytes());
    write("trace.yaml", json!({"version": 1, "host": "host.jsonl", "launches": entries}).to_string().as_bytes());
    folder
}

fn wys(command: &str, trace: &TempDir, options: &[&str]) -> (i32, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_wys")).arg(command).arg(trace.path()).args(options).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn the_result_of_the_parent_alone_is_no_match() {
    assert_eq!(wys("run", &trace_of(&[("parent", 0)], [7; 32]), &[]).0, 0);
    let without_child = std::array::from_fn(|word| if word == 0 { 32 } else { 0 });
    let (status, text) = wys("run", &trace_of(&[("parent", 0)], without_child), &[]);
    assert!(status == 2 && text.contains("the kernel launches others"), "{text}");
}

#[test]
fn a_child_can_race_with_another_stream() {
    // The parent itself uses only the first word.
    let (status, text) = wys("check", &trace_of(&[("parent", 0), ("child", 4)], [7; 32]), &[]);
    assert!(status == 1 && text.contains("error[stream-race]"), "{text}");
    let (status, text) = wys("check", &trace_of(&[("parent", 0), ("child", 128)], [7; 32]), &[]);
    assert_eq!((status, text.lines().last()), (0, Some("2 launches: clean")));
}

#[test]
fn races_beyond_those_that_are_listed_are_not_clean() {
    // Each of the 105 pairs races.
    let (status, text) = wys("check", &trace_of(&[("child", 0); 15], [7; 32]), &["--suppress", "family.ptx"]);
    assert!(status == 2 && text.contains("only the first 100 races"), "{text}");
}

#[test]
fn a_profile_starts_later_launches_from_what_the_children_wrote() {
    let trace = trace_of(&[("parent", 0), ("needs_child", 0)], [7; 32]);
    let path = trace.path().join("trace.yaml");
    let mut document: serde_json::Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    document["launches"][0].as_object_mut().unwrap().remove("after");
    fs::write(path, document.to_string()).unwrap();
    let (status, text) = wys("run", &trace, &["--profile"]);
    assert!(status == 0 && text.contains("launch 1 (needs_child)"), "{text}");
}
