//! Whole CUDA programs under `wys record --backend cpu`, built by the nvcc on `PATH`. Without one, all are skipped.
//!
//! Each `tests/cuda/NAME.cu` must print `NAME.out`, or `NAME.12.out` for CUDA 12, which is what it printed on a GPU.
//! `tools/record/programs.py` writes those.

#[path = "cuda/streams.rs"]
mod streams;

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use libtest_mimic::{Arguments, Completion, Trial};
use portable_pty::{CommandBuilder, PtySize, native_pty_system};
use regex::Regex;

const PROGRAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cuda");
const RACY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cuda/commands/racy.cu");

#[derive(Debug)]
struct Ran {
    status: i32,
    out: String,
    err: String,
}

fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { status: output.status.code().unwrap(), out, err }
}

/// Runs `wys` in a directory, with the interpreter as its default even where there is a GPU.
fn wys(directory: &Path, arguments: &str, more: &[&dyn AsRef<OsStr>]) -> Ran {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wys"));
    command.current_dir(directory).env("CUDA_VISIBLE_DEVICES", "").env("TMPDIR", directory);
    run(command.args(arguments.split(' ')).args(more.iter().map(|argument| argument.as_ref())))
}

/// The major and the minor version of nvcc.
fn nvcc_version() -> Option<[String; 2]> {
    let text = String::from_utf8(Command::new("nvcc").arg("--version").output().ok()?.stdout).ok()?;
    Some(Regex::new(r"release (\d+)\.(\d+)").ok()?.captures(&text)?.extract().1.map(String::from))
}

fn prints_as_on_a_gpu(name: &str, [major, minor]: &[String; 2], directory: &Path) -> Completion {
    let built = PathBuf::from(format!("{}/cuda-{major}.{minor}", env!("CARGO_TARGET_TMPDIR")));
    std::fs::create_dir_all(&built).unwrap();
    let made = run(Command::new("make").arg("-C").arg(&built).args(["-f", &format!("{PROGRAMS}/Makefile"), name]));
    if Regex::new(r"(curand|cublas|nv)[\w/]*\.h: No such file").unwrap().is_match(&made.err) {
        return Completion::ignored_with("needs the headers of one of CUDA's libraries");
    }
    assert_eq!(made.status, 0, "{made:?}");
    let read = |file: String| std::fs::read_to_string(Path::new(PROGRAMS).join(file));
    let expected = read(format!("{name}.{major}.out")).or_else(|_| read(format!("{name}.out"))).unwrap();
    let recorded = wys(directory, "record -o trace --", &[&built.join(name)]);
    assert_eq!((recorded.status, &recorded.out), (0, &expected), "{}", recorded.err);

    let replayed = wys(directory, "run trace --keep-going --json", &[]);
    assert!(replayed.err.contains("its results came from the interpreter"), "{replayed:?}");
    let report: serde_json::Value = serde_json::from_str(&replayed.out).unwrap();
    let launches = report["launches"].as_array().unwrap();
    assert!(!launches.is_empty(), "{replayed:?}");
    for launch in launches.iter().filter(|launch| launch["result"] != "no-ptx") {
        // A difference that has an explanation is still a difference.
        let is_exact = launch["result"] == "match" && launch["mismatches"] == serde_json::json!([]);
        assert!(if name == "faults" { launch["result"] == "fault" } else { is_exact }, "{launch:#}");
    }
    Completion::Completed
}

fn build_racy(directory: &Path, flags: &str) {
    let built =
        run(Command::new("nvcc").current_dir(directory).args([RACY, "-DSCALE=2", "-o", "app"]).args(flags.split(' ')));
    assert_eq!(built.status, 0, "{built:?}");
}

fn what_cannot_be_served_is_named_with_the_way_out(directory: &Path) {
    for (flags, cause, way_out) in [
        ("-cudart static", "app has a statically linked CUDA runtime", "`wys build -- COMMAND`"),
        ("-cudart shared -gencode arch=compute_90,code=sm_90", "has no PTX", "code=compute_90`"),
        ("-cudart shared", "cudaIpcGetMemHandle is not served", "`--backend gpu`"),
    ] {
        build_racy(directory, flags);
        let ran = wys(directory, "record -o trace -- ./app 1 share", &[]);
        assert!(ran.status == 2 && ran.err.contains(cause) && ran.err.contains(way_out), "{ran:?}");
        assert!(ran.out.ends_with("cudaErrorNotSupported\n"), "{ran:?}");
    }
    assert!(wys(directory, "info trace", &[]).err.contains("note: cudaIpcGetMemHandle is not served"));
    assert_eq!(wys(directory, "check -- ./app 1 share", &[]).status, 2);
}

fn check_runs_a_program(directory: &Path) {
    build_racy(directory, "-cudart shared -lineinfo");
    let clean = wys(directory, "check -- ./app 1", &[]);
    let says_clean = clean.out.starts_with("first 126\n") && clean.out.ends_with("\n1 launch: clean\n");
    assert!(clean.status == 0 && says_clean, "{clean:?}");
    assert_eq!(directory.read_dir().unwrap().count(), 1, "a clean trace is not kept");

    let racy = wys(directory, "check --json -- ./app 0", &[]);
    let report: serde_json::Value = serde_json::from_str(&racy.out).unwrap();
    let race = report["findings"].as_array().unwrap().iter().find(|finding| finding["kind"] == "race").unwrap();
    assert!(racy.status == 1 && race["places"][0]["file"] == RACY, "{racy:?}");
    let opens = race["command"].as_str().unwrap().replacen("wys-tui", "debug", 1);
    assert_eq!(wys(directory, &opens, &[]).status, 0, "{opens}");
}

fn addresses_that_one_launch_stores_hold_in_the_next(directory: &Path) {
    let source = format!("{PROGRAMS}/commands/addresses.cu");
    let built = run(Command::new("nvcc").current_dir(directory).args([&source, "-cudart", "shared", "-o", "app"]));
    assert_eq!(built.status, 0, "{built:?}");
    // Once the host has a variable's address, the replay's variables lie elsewhere than the recorded ones. It then
    // cannot verify the offset of a single pointer into one.
    for (trace, program, status) in [("plain", "./app", 0), ("exposed", "./app expose", 2)] {
        let checked = wys(directory, &format!("check --save {trace} -- {program}"), &[]);
        assert!(checked.status == 0 && checked.out.starts_with("sum 126\n"), "{checked:?}");
        let replayed = wys(directory, &format!("run {trace}"), &[]);
        assert!(replayed.status == status && replayed.out.contains("(use): matches the recording\n"), "{replayed:?}");
    }
    let module = directory.join("plain/modules").read_dir().unwrap().next().unwrap().unwrap().path();
    let replaced = wys(directory, "check plain --module", &[&module]);
    assert_eq!(replaced.status, 0, "{replaced:?}");
}

/// An `extern "C"` kernel has no types in its name, and this one leaves its pointer to another function.
fn dwarf_gives_the_type_of_an_npy(directory: &Path) {
    let source =
        "__device__ void twice(float *at) { *at *= 2; } extern \"C\" __global__ void k(float *v) { twice(v); }";
    std::fs::write(directory.join("k.cu"), source).unwrap();
    assert_eq!(run(Command::new("nvcc").current_dir(directory).args(["-G", "-ptx", "k.cu"])).status, 0);
    wys::trace::Array::write(&directory.join("v.npy"), wys::ptx::Type::F64, &1.5f64.to_le_bytes()).unwrap();
    let ran = wys(directory, "run k.ptx --block 1 --param v=v.npy --out out", &[]);
    assert!(ran.status == 0 && ran.err.contains("converted from f64 to f32"), "{ran:?}");
    assert_eq!(std::fs::read(directory.join("out/0/v.bin")).unwrap(), 3f32.to_le_bytes());
}

fn the_debugger_takes_a_source_file(directory: &Path) {
    let session = "--nvcc -DSCALE=3 --save kept --thread 5 -e";
    let ran =
        wys(directory, &format!("debug {session}"), &[&"until racy.cu:10", &"-e", &"print mine", &RACY, &"--", &"1"]);
    assert!(ran.status == 0 && ran.out.starts_with("first 189\n") && ran.out.ends_with(" 15\n"), "{ran:?}");
    assert_eq!(wys(directory, "run kept", &[]).status, 0);
    let broken = wys(directory, "debug", &[&RACY]);
    assert!(broken.status == 2 && broken.err.contains("\"SCALE\" is undefined"), "{broken:?}");
}

fn check_takes_a_source_file(directory: &Path) {
    let checked = wys(directory, "check --nvcc -DSCALE=3", &[&RACY, &"--", &"0"]);
    assert!(checked.status == 1 && checked.out.contains("error[race]"), "{checked:?}");
}

fn reload_builds_an_edited_source(directory: &Path) {
    let source = "__global__ void k(int* out) { *out = 1; }\nint main() { int* v; cudaMalloc(&v, 4); k<<<1, 1>>>(v); }";
    std::fs::write(directory.join("app.cu"), source).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_wys"));
    command.current_dir(directory).env("CUDA_VISIBLE_DEVICES", "").args(["debug", "app.cu"]);
    let mut wys = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = wys.stdin.take().unwrap();
    let mut answers = BufReader::new(wys.stdout.take().unwrap()).lines().map(Result::unwrap);
    writeln!(input, "continue\nprint v[0]\nprint 40 + 2").unwrap();
    let first: Vec<_> = answers.by_ref().take_while(|line| !line.ends_with("= 42")).collect();
    assert_eq!(first.last().unwrap(), "v[0] = 1");
    std::fs::write(directory.join("app.cu"), source.replace("= 1", "= 1234")).unwrap();
    writeln!(input, "reload\ncontinue\nprint v[0]").unwrap();
    drop(input);
    assert_eq!(answers.last().unwrap(), "v[0] = 1234");
    assert!(wys.wait().unwrap().success());
}

fn the_tui_takes_a_source_file(directory: &Path) {
    let pty = native_pty_system().openpty(PtySize { rows: 40, cols: 160, ..Default::default() }).unwrap();
    let mut command = CommandBuilder::new(env!("CARGO_BIN_EXE_wys-tui"));
    command.args([RACY, "--backend", "cpu", "--nvcc", "-DSCALE=3", "--", "1"]);
    command.env("XDG_STATE_HOME", directory);
    let mut child = pty.slave.spawn_command(command).unwrap();
    drop(pty.slave);
    let (mut output, mut keyboard) = (pty.master.try_clone_reader().unwrap(), pty.master.take_writer().unwrap());
    let mut screen = vt100::Parser::new(40.try_into().unwrap(), 160.try_into().unwrap(), 0);
    while !screen.screen().contents().contains("int mine = threadIdx.x * SCALE;") {
        let mut bytes = [0; 4096];
        let length = output.read(&mut bytes).unwrap_or(0);
        assert!(length > 0, "it ended with:\n{}", screen.screen().contents());
        screen.process(&bytes[..length]);
    }
    keyboard.write_all(b"q").unwrap();
    let _ = std::io::copy(&mut output, &mut std::io::sink());
    assert!(child.wait().unwrap().success());
}

fn build(directory: &Path, name: &str) {
    let source = format!("{PROGRAMS}/commands/{name}.cu");
    let built = wys(directory, "build -- nvcc -arch=compute_90 -o app", &[&source]);
    assert_eq!(built.status, 0, "{built:?}");
}

fn a_build_gets_the_shared_runtime_ptx_and_lines(directory: &Path) {
    let makefile = format!(
        "app: racy.o\n\tnvcc -cudart static racy.o -o app\n\
         racy.o:\n\tnvcc -c -DSCALE=2 -gencode arch=compute_90,code=sm_90 {RACY}\n"
    );
    std::fs::write(directory.join("Makefile"), makefile).unwrap();
    let built = wys(directory, "build -- make", &[]);
    assert!(built.status == 0 && !built.err.contains("wys:"), "{built:?}");
    let racy = wys(directory, "check -- ./app 0", &[]);
    assert!(racy.status == 1 && racy.out.contains(&format!("--> {RACY}:")), "{racy:?}");
    assert!(wys(directory, "build -- make", &[]).err.contains("this compiled no CUDA"));
    assert_eq!(wys(directory, "build -- make missing", &[]).status, 2);
}

fn each_device_has_its_own_memory_and_variables(directory: &Path) {
    build(directory, "devices");
    let with_access = wys(directory, "check --devices 2 -- ./app", &[]);
    let expected = "2 devices\n\
        cudaDeviceEnablePeerAccess(0, 0): cudaErrorPeerAccessAlreadyEnabled, last 704\n\
        may access 1, second 2031\nfirst 2131\npointer on 1, stream on 1\npooled on 1, bus 1, same UUID 0\n";
    assert!(with_access.status == 0 && with_access.out.starts_with(expected), "{with_access:?}");
    let crossed = wys(directory, "check --devices 2 -- env WRONG_STREAM=1 ./app", &[]);
    for subject in ["the current device is 0", "its event on device 0"] {
        let cause = format!("was refused: its stream is on device 1, and {subject}");
        assert!(crossed.status == 1 && crossed.out.contains(&cause), "{crossed:?}");
    }
    let without = wys(directory, "record -o trace --devices 2 -- ./app trespass", &[]);
    assert!(without.out.ends_with("failed with 700\n") && without.err.contains("without peer access"), "{without:?}");
    assert!(wys(directory, "record -o one -- ./app", &[]).out.ends_with("cudaSetDevice(1) failed with 101\n"));
}

fn a_program_ends_after_the_launches_that_are_wanted(directory: &Path) {
    build(directory, "endless");
    for (options, verdict) in [
        ("--stop-after 3", "3 launches: clean"),
        ("--stop-after 2 --kernel second", "2 launches: clean"),
        ("--stop-after 2 --launches 5..", "2 of 7 launches"),
    ] {
        let checked = wys(directory, &format!("check --timeout 60 {options} -- ./app"), &[]);
        assert!(checked.status == 0 && checked.out.contains(verdict), "{options}: {checked:?}");
    }
    let recorded = wys(directory, "record -o trace --stop-after 2 --kernel second -- ./app", &[]);
    assert!(recorded.status == 0 && recorded.out == "round 0\nround 1\n", "{recorded:?}");
    let debugged =
        wys(directory, "debug --stop-after 1 --kernel second -e continue -e", &[&"print count[0]", &"--", &"./app"]);
    assert!(debugged.out.ends_with("= 11\n"), "{debugged:?}");
}

/// A launch that is passed over must count as if it had been checked, and one whose inputs are newly unset is no repeat.
fn repeated_launches_have_all_their_findings(directory: &Path) {
    build(directory, "loop");
    let counts = |rounds: &str| {
        let checked = wys(directory, "check --json -- ./app", &[&rounds]);
        let report: serde_json::Value = serde_json::from_str(&checked.out).unwrap();
        let findings = report["findings"].as_array().unwrap().iter();
        Vec::from_iter(
            findings.map(|found| (found["kind"].as_str().unwrap().to_owned(), found["count"].as_u64().unwrap())),
        )
    };
    let [(race, once), (unset, _)] = <[_; 2]>::try_from(counts("1")).unwrap();
    assert_eq!([&race, &unset], ["race", "uninitialised"]);
    // The last launch, with the unset input, has the race too.
    assert_eq!(counts("9")[0], (race, once / 2 * 10));
    assert_eq!(counts("9")[1].0, unset);
}

type Test = Box<dyn FnOnce(&[String; 2], &Path) -> Completion + Send>;

fn main() {
    let version = nvcc_version().filter(|_| cfg!(target_os = "linux"));
    let trial = |name: &str, test: Test| {
        let version = version.clone();
        Trial::ignorable_test(name, move || match version {
            Some(version) => Ok(test(&version, tempfile::tempdir()?.path())),
            None => Ok(Completion::ignored_with("needs nvcc on PATH, and Linux")),
        })
    };
    let mut trials = Vec::new();
    for source in glob::glob(&format!("{}/*.cu", glob::Pattern::escape(PROGRAMS))).unwrap() {
        let name = source.unwrap().file_stem().unwrap().to_str().unwrap().to_owned();
        let title = format!("{name}_prints_as_on_a_gpu");
        trials.push(trial(&title, Box::new(move |version, directory| prints_as_on_a_gpu(&name, version, directory))));
    }
    macro_rules! commands {
        ($($test:ident),*) => {
            $(trials.push(trial(stringify!($test), Box::new(|_, directory| ($test(directory), Completion::Completed).1)));)*
        };
    }
    commands!(
        what_cannot_be_served_is_named_with_the_way_out,
        check_runs_a_program,
        a_build_gets_the_shared_runtime_ptx_and_lines,
        each_device_has_its_own_memory_and_variables,
        a_program_ends_after_the_launches_that_are_wanted,
        repeated_launches_have_all_their_findings,
        addresses_that_one_launch_stores_hold_in_the_next,
        dwarf_gives_the_type_of_an_npy,
        the_debugger_takes_a_source_file,
        check_takes_a_source_file,
        reload_builds_an_edited_source,
        the_tui_takes_a_source_file
    );
    trials.extend(streams::trials());
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
