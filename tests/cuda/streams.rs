//! Races between launches, copies and the host; refused calls; leaks; and what the host log keeps.
//!
//! In `streams/`, a comment `//~ KIND` marks each line that a finding of that kind must name.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use libtest_mimic::{Completion, Trial};
use serde_json::Value;
use wys::trace::host::{Frame, param_names, receiver};
use wys::trace::{BufferId, Trace};

use super::{Ran, nvcc_version, run, wys};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cuda/streams");

fn source(name: &str) -> PathBuf {
    Path::new(SOURCES).join(name)
}

fn build(directory: &Path, source: &Path, flags: &str) {
    let mut nvcc = Command::new("nvcc");
    nvcc.current_dir(directory)
        .arg(source)
        .args("-w -std=c++17 -cudart shared -lineinfo -arch=compute_90 -o app".split(' '));
    let text = std::fs::read_to_string(source).unwrap();
    let own_flags = text.lines().filter_map(|line| line.strip_prefix("// nvcc: "));
    let built = run(nvcc.args(flags.split_whitespace()).args(own_flags));
    assert_eq!(built.status, 0, "{built:?}");
}

fn has_header(name: &str) -> bool {
    let preprocessed = Command::new("nvcc").args(["-x", "c++", "-E", "-include", name, "/dev/null"]).output();
    preprocessed.is_ok_and(|output| output.status.success())
}

/// The kind and the line of each mark among some numbered lines.
fn marks<'t>(lines: impl Iterator<Item = (u64, &'t str)>) -> BTreeSet<(String, u64)> {
    let code = lines.filter(|(_, text)| !text.starts_with("//"));
    code.filter_map(|(line, text)| Some((text.split_once("//~ ")?.1.to_owned(), line))).collect()
}

fn assert_finds(checked: &Ran, marks: &BTreeSet<(String, u64)>) {
    let report: Value = serde_json::from_str(&checked.out).unwrap_or_else(|_| panic!("{checked:?}"));
    let mut named = BTreeSet::new();
    for finding in report["findings"].as_array().unwrap() {
        let kind = finding["kind"].as_str().unwrap();
        assert!(marks.iter().any(|(marked, _)| marked == kind), "{finding:#}");
        let places = finding["places"].as_array().unwrap();
        named.extend(places.iter().map(|place| (kind.to_owned(), place["line"].as_u64().unwrap())));
    }
    assert!(marks.is_subset(&named), "{marks:?} are not all among {named:?}: {}", checked.err);
    assert_eq!(checked.status, i32::from(!marks.is_empty()), "{checked:?}");
}

fn assert_is_right(checked: &Ran) {
    assert_finds(checked, &BTreeSet::new());
    assert!(checked.err.contains("result right\n"), "{checked:?}");
}

fn each_case_is_found_and_its_twin_is_clean(directory: &Path) {
    check_cases(directory, &source("cases.cu"));
}

fn races_with_child_launches_are_found(directory: &Path) {
    check_cases(directory, &source("families.cu"));
}

fn check_cases(directory: &Path, source: &Path) {
    build(directory, source, "-g");
    let text = std::fs::read_to_string(source).unwrap();
    let lines: Vec<_> = (1..).zip(text.lines()).collect();
    let mut cases = 0;
    for group in lines.split(|(_, line)| *line == "}") {
        let Some(name) = group.iter().find_map(|(_, line)| line.strip_prefix("CASE(")?.strip_suffix(") {")) else {
            continue;
        };
        println!("{name}");
        assert_finds(&wys(directory, &format!("check --json -- ./app {name}"), &[]), &marks(group.iter().copied()));
        assert_is_right(&wys(directory, &format!("check --json -- ./app {name} fixed"), &[]));
        cases += 1;
    }
    assert_eq!(cases, text.matches("\nCASE(").count());
}

fn is_found_and_its_twin_is_clean(directory: &Path, source: &Path) {
    build(directory, source, "-g");
    let text = std::fs::read_to_string(source).unwrap();
    assert_finds(&wys(directory, "check --json -- ./app", &[]), &marks((1..).zip(text.lines())));
    build(directory, source, "-DFIXED");
    assert_is_right(&wys(directory, "check --json -- ./app", &[]));
}

fn a_kernel_that_waits_for_later_work_is_undecided(directory: &Path) {
    build(directory, &source("waits.cu"), "-g");
    for helper in ["kernel", "copy", "host"] {
        let checked = wys(directory, &format!("check -- ./app {helper}"), &[]);
        assert!(
            checked.status == 2 && checked.out.contains("it waits for another kernel or for the host"),
            "{checked:?}"
        );
    }
    let in_vain = wys(directory, "check -- ./app same-stream", &[]);
    assert!(in_vain.status == 1 && in_vain.out.contains("error[deadlock]"), "{in_vain:?}");
}

fn a_call_that_is_cut_off_by_stop_after_is_not_refused(directory: &Path) {
    let program = "__global__ void k(int* v) { *v = 1; }
        int main() {
            int *v, copy;
            cudaStream_t stream; cudaGraph_t graph; cudaGraphExec_t ready;
            cudaMalloc(&v, 4); cudaStreamCreate(&stream);
            cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
            k<<<1, 1, 0, stream>>>(v);
            cudaMemcpyAsync(&copy, v, 4, cudaMemcpyDeviceToHost, stream);
            cudaStreamEndCapture(stream, &graph); cudaGraphInstantiate(&ready, graph);
            cudaGraphLaunch(ready, stream); cudaStreamSynchronize(stream);
        }";
    std::fs::write(directory.join("app.cu"), program).unwrap();
    build(directory, &directory.join("app.cu"), "");
    let checked = wys(directory, "check --stop-after 1 -- ./app", &[]);
    assert!(checked.status == 0 && checked.out.contains("1 launch: clean"), "{checked:?}");
}

fn without_debug_information_a_call_has_its_function_and_file(directory: &Path) {
    for level in ["-O0", "-O2"] {
        build(directory, &source("reported/grid-too-tall.cu"), level);
        let checked = wys(directory, "check --json -- ./app", &[]);
        let finding = &serde_json::from_str::<Value>(&checked.out).unwrap()["findings"][0];
        assert_eq!(finding["places"][0]["file"], "grid-too-tall.cu", "{finding:#}");
        assert_eq!(finding["calls"][0]["stack"][0]["function"], "main", "{finding:#}");
    }
}

fn a_trace_has_the_hosts_stacks_names_and_output(directory: &Path) {
    build(directory, &source("story.cu"), "-g");
    let recorded = wys(directory, "record -o trace -- ./app", &[]);
    assert_eq!(recorded.out, "before\nfrom the kernel\nafter\n", "{recorded:?}");
    let trace = Trace::open(&directory.join("trace")).unwrap();
    let names: Vec<_> = trace.buffers.iter().map(|buffer| buffer.name.as_str()).collect();
    assert_eq!(names, ["weights", "biases", "out"]);
    assert_eq!(trace.param_names(0).unwrap(), ["w", "b", "out"]);
    let places = |stack: &[Frame]| {
        Vec::from_iter(stack.iter().map(|frame| format!("{}:{}", frame.function, frame.line.unwrap())))
    };
    assert_eq!(places(trace.launch_stack(0)), ["step:17", "main:27"]);
    assert_eq!(places(trace.allocation_stack(BufferId(1))), ["zeros:11", "main:24"]);
    assert_eq!([trace.output_before(0), trace.output_before(1)], ["before\n", "after\n"]);
}

fn leaks_and_unset_copies_are_named(directory: &Path) {
    build(directory, &source("story.cu"), "-g");
    let plain = wys(directory, "check -- ./app", &[]);
    assert!(plain.status == 0 && plain.out.contains("cudaMemcpy copies 4 unset bytes to the host"), "{plain:?}");
    let checked = wys(directory, "check --leaks --json -- ./app", &[]);
    assert_finds(&checked, &[("leak".into(), 11)].into());
    assert!(checked.out.contains("`biases` (4 B) is never freed") && !checked.out.contains("`weights`"), "{checked:?}");
    let stopped = wys(directory, "check --leaks --stop-after 1 -- ./app", &[]);
    assert!(stopped.status == 2 && stopped.out.contains("leaks cannot be told"), "{stopped:?}");
}

fn a_race_is_found_in_a_trace_from_a_gpu(directory: &Path) {
    let trace = source("recorded-on-a-gpu");
    let text = std::fs::read_to_string(trace.join("sources/one_event_for_all.cu")).unwrap();
    assert_finds(&wys(directory, "check --json", &[&trace]), &marks((1..).zip(text.lines())));
    let shown = wys(directory, "check", &[&trace]).out;
    assert!(shown.contains("`gather` in stream 4 reads parts[0] with no wait for `work` in stream 1"), "{shown}");
    assert!(shown.contains("it was last recorded here, in stream 3"), "{shown}");
}

/// Checks the trace from the GPU with another host log.
fn check_with_log(directory: &Path, edit: impl Fn(String) -> String) -> Ran {
    assert_eq!(run(Command::new("cp").arg("-rT").arg(source("recorded-on-a-gpu")).arg(directory.join("t"))).status, 0);
    let path = directory.join("t/data/host.jsonl");
    std::fs::write(&path, edit(std::fs::read_to_string(&path).unwrap())).unwrap();
    wys(directory, "check t", &[])
}

fn a_damaged_host_log_is_named_and_a_cut_one_is_used(directory: &Path) {
    let misspelt = check_with_log(directory, |log| log.replacen("\"allocate\"", "\"alocate\"", 1));
    assert!(misspelt.status == 2 && misspelt.err.contains("host.jsonl:2: unknown variant `alocate`"), "{misspelt:?}");
    let dangling = check_with_log(directory, |log| log.replacen("\"stack\":0", "\"stack\":9", 1));
    assert!(dangling.status == 2 && dangling.err.contains("there is no stack 9"), "{dangling:?}");
    let cut = check_with_log(directory, |log| log[..log.find("\"number\":3").unwrap()].into());
    assert!(cut.status == 0 && cut.out.contains("not looked for: races between launches"), "{cut:?}");
    assert_eq!(check_with_log(directory, |log| log.replace('\n', "\r\n")).status, 1);
}

fn names_are_read_from_source(_: &Path) {
    let kernel =
        "void k(int*, int);\n__global__ void k(const float* __restrict__ in /* x, y */,\n  Pair<int, 2> n = {}) {}";
    assert_eq!(param_names(kernel, "_Z1kPKfi", 2).unwrap(), ["in", "n"]);
    assert_eq!(param_names("void k(int* a) {}\nvoid k(float* b) {}", "_Z1kPi", 1), None);
    for (line, callee, name) in [
        ("CHECK(cudaMalloc((void**)&d_a, n * sizeof(float)));", "cudaMalloc", Some("d_a")),
        ("cudaMalloc(reinterpret_cast<void **>(&model->grads), n);", "cudaMalloc", Some("grads")),
        ("cudaMallocHost(\n  &parts[i], n);", "cudaMallocHost", Some("parts")),
        ("thrust::device_vector<float> sums(n);", "thrust::device_vector::device_vector", Some("sums")),
        ("auto* keys = upload<int>(host);", "upload", Some("keys")),
        ("cudaMalloc(&a, n); cudaMalloc(&b, n);", "cudaMalloc", None),
        ("ALLOCATE(a);\ncudaMalloc(&b, n);", "cudaMalloc", None),
    ] {
        assert_eq!(receiver(line, 1, callee).map(|found| found.name).as_deref(), name, "{line}");
    }
}

fn trial(name: &str, needs_nvcc: bool, test: impl FnOnce(&Path) + Send + 'static) -> Trial {
    Trial::ignorable_test(format!("streams::{name}"), move || {
        if needs_nvcc && (nvcc_version().is_none() || !cfg!(all(target_os = "linux", target_arch = "x86_64"))) {
            return Ok(Completion::ignored_with("needs nvcc on PATH, and Linux on x86-64"));
        }
        test(tempfile::tempdir()?.path());
        Ok(Completion::Completed)
    })
}

fn a_trace_with_only_a_refused_launch_is_saved(directory: &Path) {
    std::fs::write(directory.join("app.cu"), "__global__ void k() {} int main() { k<<<1, 2000>>>(); }").unwrap();
    build(directory, &directory.join("app.cu"), "");
    let recorded = wys(directory, "record -o trace -- ./app", &[]);
    assert!(recorded.err.contains("saved no launch") && recorded.err.contains("`wys check trace`"), "{recorded:?}");
    let checked = wys(directory, "check trace", &[]);
    assert!(checked.status == 1 && checked.out.contains("refused-call"), "{checked:?}");
}

fn a_product_that_overruns_its_result_is_found(directory: &Path) {
    is_found_and_its_twin_is_clean(directory, &source("cublas-overruns-its-result.cu"));
}

fn a_scalar_in_the_wrong_memory_is_refused_and_unset_operands_are_noted(directory: &Path) {
    is_found_and_its_twin_is_clean(directory, &source("cublas-scalar-on-the-device.cu"));
    let checked = wys(directory, "check -- ./app", &[]);
    assert!(checked.out.contains("note[uninitialised]: cublasSscal is given 32 unset bytes"), "{checked:?}");
}

fn a_copy_of_cublas_passes_on_a_kernels_fault(directory: &Path) {
    build(directory, &source("failed-fetch.cu"), "-lcublas");
    let recorded = wys(directory, "record -o trace -- ./app", &[]);
    assert_eq!(recorded.out, "CUBLAS_STATUS_EXECUTION_FAILED\n", "{recorded:?}");
}

pub fn trials() -> Vec<Trial> {
    macro_rules! listed {
        ($needs_nvcc:literal: $($test:ident),*) => { vec![$(trial(stringify!($test), $needs_nvcc, $test)),*] };
    }
    let mut trials = listed!(true:
        each_case_is_found_and_its_twin_is_clean,
        races_with_child_launches_are_found,
        a_call_that_is_cut_off_by_stop_after_is_not_refused,
        a_trace_with_only_a_refused_launch_is_saved,
        a_kernel_that_waits_for_later_work_is_undecided,
        without_debug_information_a_call_has_its_function_and_file,
        a_trace_has_the_hosts_stacks_names_and_output,
        leaks_and_unset_copies_are_named
    );
    trials.extend(listed!(false:
        a_race_is_found_in_a_trace_from_a_gpu,
        a_damaged_host_log_is_named_and_a_cut_one_is_used,
        names_are_read_from_source
    ));
    let lacks_cublas = !has_header("cublas_v2.h");
    let of_cublas = listed!(true:
        a_product_that_overruns_its_result_is_found,
        a_scalar_in_the_wrong_memory_is_refused_and_unset_operands_are_noted,
        a_copy_of_cublas_passes_on_a_kernels_fault
    );
    trials.extend(of_cublas.into_iter().map(|trial| trial.with_ignored_flag(lacks_cublas)));
    for entry in source("reported").read_dir().unwrap() {
        let path = entry.unwrap().path();
        let name = format!("{}_is_found", path.file_stem().unwrap().display());
        let lacks_library = name.starts_with("cublas") && lacks_cublas;
        let trial = trial(&name, true, move |directory| is_found_and_its_twin_is_clean(directory, &path));
        trials.push(trial.with_ignored_flag(lacks_library));
    }
    trials
}
