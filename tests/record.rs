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

/// Runs `wys` beside `./app`, which uses the driver API.
fn beside_plain_program(test: impl FnOnce(&dyn Fn(&str) -> (Option<i32>, String, String))) {
    let (directory, source) =
        (tempfile::tempdir().unwrap(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cuda/commands/plain.c"));
    assert!(Command::new("cc").current_dir(&directory).args([source, "-o", "app", "-ldl"]).status().unwrap().success());
    test(&|arguments| {
        let output = Command::new(env!("CARGO_BIN_EXE_wys"))
            .current_dir(&directory)
            .args(shlex::split(arguments).unwrap())
            .output()
            .unwrap();
        (output.status.code(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
    });
}

#[test]
fn launches_that_are_left_out_still_run_in_the_interpreter() {
    beside_plain_program(|wys| {
        let (status, stdout, stderr) = wys("record --backend cpu -o trace --launches 1 -- ./app 10");
        assert!(
            status == Some(0) && stdout == "12, status 0\n" && stderr.contains("saved 1 launch,"),
            "{stdout}{stderr}"
        );
        assert_eq!(wys("run trace").1, "launch 0 (count): matches the recording\n");
    });
}

#[test]
fn the_host_faults_on_a_device_pointer() {
    beside_plain_program(|wys| {
        let (status, _, stderr) = wys("record --backend cpu -o trace -- ./app 10 touch");
        assert!(status == Some(139) && stderr.contains("SIGSEGV") && stderr.contains("saved 3 launches"), "{stderr}");
    });
}

#[test]
fn an_endless_kernel_ends_with_its_program() {
    let script = "./app -1 & until grep -qs kernel: trace/trace.yaml; do sleep 0.1; done; kill $!";
    beside_plain_program(|wys| {
        let (status, _, stderr) = wys(&format!("record --backend cpu -o trace -- sh -c '{script}'"));
        assert_eq!(status, Some(0), "{stderr}");
        assert!(wys("info trace").2.contains("launch 0 was cut off"));
    });
}
