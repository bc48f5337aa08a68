//! `wys record` as a command, with programs that need no GPU.
#![cfg(target_os = "linux")]

use std::path::Path;
use std::process::{Command, Output};

fn record(out: &Path, options: &[&str], script: &str) -> (Option<i32>, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wys"));
    command.args(["record", "--backend", "gpu", "-o"]).arg(out).args(options).args(["--", "sh", "-c", script]);
    let Output { status, stdout, stderr } = command.output().unwrap();
    (status.code(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

#[test]
fn the_programs_output_and_status_pass_through() {
    let directory = tempfile::tempdir().unwrap();
    let out = directory.path().join("trace");
    let (status, stdout, stderr) =
        record(&out, &[], "echo out; echo err >&2; test -s $CUDA_INJECTION64_PATH && exit 7");
    assert_eq!((status, &*stdout), (Some(7), "out\n"));
    assert!(stderr.starts_with("err\nwys: nothing is saved: the program never started CUDA"), "{stderr}");
    let (status, _, stderr) = record(&out, &[], "kill -9 $$");
    assert!(status == Some(137) && stderr.contains("ended by SIGKILL"), "{stderr}");
    assert_eq!(record(&out, &[], "true").0, Some(2));
    assert!(!out.exists());
}

#[test]
fn nothing_is_overwritten_unasked() {
    let directory = tempfile::tempdir().unwrap();
    for (file, options, refusal) in [
        ("notes.txt", &["--force"][..], "neither an empty directory nor a trace"),
        ("trace.yaml", &[], "already holds a trace"),
        ("trace.yaml", &["--force"], "nothing is saved"),
    ] {
        std::fs::write(directory.path().join(file), "mine").unwrap();
        let (status, _, stderr) = record(directory.path(), options, "true");
        assert!(status == Some(2) && stderr.contains(refusal), "{stderr}");
        assert_eq!(std::fs::read(directory.path().join(file)).unwrap(), b"mine");
    }
}
