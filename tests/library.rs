//! The documented API. `docs/library.md` has the example.

use std::time::Duration;

use wys::{Error, Kernel};

const FILL: &str = include_str!("../sample-traces/fill/fill.ptx");

fn fill(length: usize, count: i32) -> Kernel {
    Kernel::new(FILL, "fill").grid(2, 1, 1).block(64, 1, 1).output::<i32>("out", length).scalar(count)
}

#[test]
fn a_saved_kernel_is_a_trace_with_the_same_result() {
    let recorded = std::fs::read("sample-traces/fill/data/out-0.bin").unwrap();
    let (kernel, directory) = (fill(100, 100), tempfile::tempdir().unwrap());
    assert_eq!(kernel.run().unwrap().buffer::<u8>("out"), recorded[..400]);
    kernel.save(&directory).unwrap();
    let mut run = std::process::Command::new(env!("CARGO_BIN_EXE_wys"));
    assert!(run.args(["run", ".", "--out", "."]).current_dir(&directory).output().unwrap().status.success());
    assert_eq!(std::fs::read(directory.path().join("0/out.bin")).unwrap(), recorded[..400]);
}

#[test]
fn ptx_for_a_newer_card_runs_on_that_card() {
    let multiprocessors = |target: &str| {
        let ptx = format!(
            ".version 8.8\n.target {target}\n.entry k(.param .u64 out) {{ .reg .u64 %a; .reg .u32 %n; \
             ld.param.u64 %a, [out]; mov.u32 %n, %nsmid; st.global.u32 [%a], %n; ret; }}"
        );
        Kernel::new(ptx, "k").block(1, 1, 1).output::<u32>("out", 1).run().unwrap().buffer::<u32>("out")
    };
    assert_eq!(multiprocessors("sm_80"), multiprocessors("sm_90"));
    assert_ne!(multiprocessors("sm_100"), multiprocessors("sm_90"));
}

#[test]
fn errors_tell_whose_fault_it_is() {
    assert!(matches!(fill(99, 100).run(), Err(Error::Fault(report)) if report.contains("just past the end")));
    let found = fill(99, 100).check().unwrap();
    assert_eq!((found[0].kind, &*found[0].source_lines[0].0), ("out-of-bounds", "fill.cu"));

    assert!(matches!(fill(1, 1).scalar(0u8).run(), Err(Error::CannotRun(cause)) if cause.contains("gives 3 params")));
    assert!(matches!(Kernel::new(FILL, "fil").check(), Err(Error::CannotRun(cause)) if cause.contains("did you mean")));

    let endless = ".version 8.0\n.target sm_90\n.entry k() { .reg .u64 %n; again: add.u64 %n, %n, 1; bra again; }";
    let endless = Kernel::new(endless, "k").timeout(Duration::from_millis(10));
    assert!(matches!(endless.run(), Err(Error::TimedOut(place)) if place.contains("kernel.ptx:3")));
    assert!(matches!(endless.check(), Err(Error::TimedOut(_))));
}
