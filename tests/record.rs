//! Recording as a command, with programs that need neither a GPU nor CUDA.
#![cfg(target_os = "linux")]

#[path = "record/directories.rs"]
mod directories;
#[path = "record/environments.rs"]
mod environments;
#[path = "record/losses.rs"]
mod losses;
#[path = "record/python.rs"]
mod python;
#[path = "record/stopping.rs"]
mod stopping;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use wys::trace::{LossKind, Trace};

const PATIENCE: Duration = Duration::from_secs(60);

/// A directory to run `wys` in. It has `./app`, built from `plain.c`, and `tmp`, which is `TMPDIR`.
struct Workspace(tempfile::TempDir);

#[derive(Debug)]
struct Ran {
    status: Option<i32>,
    out: String,
    err: String,
}

impl Ran {
    /// Kills a `wys` that has not ended within a minute, so that a hang is a failure.
    fn of(child: Child) -> Self {
        let (_has_ended, end) = std::sync::mpsc::channel::<()>();
        let id = child.id();
        std::thread::spawn(move || {
            if end.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
                send("KILL", id.into());
            }
        });
        let Output { status, stdout, stderr } = child.wait_with_output().unwrap();
        Self { status: status.code(), out: String::from_utf8(stdout).unwrap(), err: String::from_utf8(stderr).unwrap() }
    }

    /// Checks the status, and that either stream has this text.
    #[track_caller]
    fn is(self, status: i32, text: &str) -> Self {
        assert!(
            self.status == Some(status) && (self.out.contains(text) || self.err.contains(text)),
            "{text}: {self:#?}"
        );
        self
    }
}

impl Workspace {
    fn new() -> Self {
        let workspace = Self(tempfile::tempdir().unwrap());
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cuda/commands/plain.c");
        let built = Command::new("cc").current_dir(&workspace.0).args([source, "-o", "app", "-ldl"]).status();
        assert!(built.unwrap().success());
        fs::create_dir(workspace.path("tmp")).unwrap();
        workspace
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The sorted names in a folder.
    fn list(&self, folder: &str) -> Vec<String> {
        let entries = self.path(folder).read_dir().unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// `wys` with arguments as a shell takes them, after the shell commands in `setup`.
    fn command(&self, setup: &str, arguments: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", &format!("{setup}\nexec \"$0\" {arguments}"), env!("CARGO_BIN_EXE_wys")]);
        command.current_dir(&self.0).env("TMPDIR", self.path("tmp")).env("CUDA_VISIBLE_DEVICES", "");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn wys_after(&self, setup: &str, arguments: &str) -> Ran {
        Ran::of(self.command(setup, arguments).spawn().unwrap())
    }

    fn wys(&self, arguments: &str) -> Ran {
        self.wys_after("", arguments)
    }

    /// Waits until a `trace.yaml` that matches `pattern` has so many launches.
    fn wait_for_launches(&self, pattern: &str, count: usize) {
        let pattern = self.path(pattern).display().to_string();
        let has_them =
            |path: PathBuf| fs::read_to_string(path).is_ok_and(|text| text.matches("kernel:").count() >= count);
        wait_until(|| glob::glob(&pattern).unwrap().flatten().any(has_them));
    }

    fn losses(&self, trace: &str) -> Vec<LossKind> {
        Trace::open(&self.path(trace)).unwrap().losses.iter().map(|loss| loss.kind).collect()
    }
}

/// A negative target is a process group.
fn send(signal: &str, target: i64) {
    assert!(Command::new("sh").args(["-c", &format!("kill -s {signal} -- {target}")]).status().unwrap().success());
}

#[track_caller]
fn wait_until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn the_programs_output_and_status_pass_through() {
    let workspace = Workspace::new();
    let record = |script: &str| workspace.wys(&format!("record --backend gpu -o trace -- sh -c '{script}'"));
    let ran = record("echo out; echo err >&2; test -s $CUDA_INJECTION64_PATH && exit 7");
    assert_eq!((ran.status, &*ran.out), (Some(7), "out\n"));
    assert!(ran.err.starts_with("err\nwys: nothing is saved: the program never started CUDA"), "{ran:?}");
    record("kill -9 $$").is(137, "ended by SIGKILL");
    record("true").is(2, "nothing is saved");
    assert_eq!(workspace.list(""), ["app", "tmp"]);
    assert!(workspace.list("tmp").is_empty());
}

#[test]
fn launches_that_are_left_out_still_run_in_the_interpreter() {
    let workspace = Workspace::new();
    workspace.wys("record -o trace --launches 1 -- ./app 10").is(0, "12, status 0\n").is(0, "saved 1 launch,");
    workspace.wys("run trace").is(0, "launch 0 (count): matches the recording\n");
    assert_eq!(workspace.losses("trace"), []);
}

#[test]
fn a_filter_that_matches_no_launch_is_an_error() {
    let workspace = Workspace::new();
    workspace.wys("record -o t --kernel absent -- ./app 10").is(2, "launches matched `--kernel 'absent'`");
    workspace.wys("record -o t --launches 7 -- ./app 10").is(2, "launches matched `--launches`");
}

#[test]
fn what_cannot_be_run_as_it_is_named_gets_the_way_to_run_it() {
    let workspace = Workspace::new();
    workspace.write("k.cu", "");
    workspace.write("test_k.py", "");
    workspace.wys("check -- app").is(2, "write `./app`");
    workspace.wys("check -- k.cu").is(2, "`wys check k.cu` builds");
    workspace.wys("check -- test_k.py").is(2, "write `python3 test_k.py`");
    workspace.wys("debug test_k.py").is(2, "`wys-tui -- pytest test_k.py`");
    workspace.wys("check tmp --kernel k").is(2, "not for a trace");
}

#[test]
fn check_runs_a_script() {
    let workspace = Workspace::new();
    workspace.write("run.py", "import os, sys\nos.execv('./app', sys.argv)\n");
    workspace.wys("check run.py -- 10").is(0, "12, status 0\n").is(0, "3 launches: clean");
}

#[test]
fn without_its_sources_a_trace_shows_only_the_files_that_it_was_recorded_with() {
    let workspace = Workspace::new();
    workspace.write("count.cu", "as recorded\n");
    workspace.wys("record -o trace --no-sources -- ./app 10").is(0, "saved");
    assert!(workspace.list("trace/sources").is_empty());
    workspace.wys("debug trace -e step").is(0, "as recorded");
    workspace.write("count.cu", "edited since\n");
    assert!(!workspace.wys("debug trace -e step").out.contains("edited since"));
    workspace.wys("debug trace --source-dir . -e step").is(0, "edited since");
}

/// `wys record` of release 0.1.0 wrote this trace, of `plain.c` and four programs in `tests/cuda`.
#[test]
fn a_trace_of_the_first_release_opens_whole() {
    let path = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/record/version-1"));
    let trace = Trace::open(path).unwrap();
    assert_eq!(trace.launches.len(), fs::read_to_string(path.join("trace.yaml")).unwrap().matches("kernel:").count());
    assert_eq!(trace.losses, []);
    assert_eq!(trace.source("count.cu").unwrap(), "count up\n");
    let ran = Workspace::new().wys(&format!("run '{}' --json", path.display())).is(0, "");
    let report: serde_json::Value = serde_json::from_str(&ran.out).unwrap();
    let launches = report["launches"].as_array().unwrap();
    assert_eq!(launches.len(), trace.launches.len());
    assert!(launches.iter().all(|launch| launch["result"] == "match"), "{ran:?}");
}
