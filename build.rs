//! Compiles the library that `wys record` injects into programs. `cargo install` installs no libraries, so the binary
//! carries it.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    for path in ["src/record/hook", "src/record/wire.rs", "src/gpu/fingerprint.ptx"] {
        println!("cargo::rerun-if-changed={path}");
    }
    let variable = |name| env::var(name).expect("Cargo sets it");
    if variable("CARGO_CFG_TARGET_OS") != "linux" {
        return;
    }
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["src/record/hook/lib.rs", "--crate-name=wys_hook", "--crate-type=cdylib", "--edition=2024"]);
    // The programs that it joins use the shared C library, even where wys itself does not.
    rustc.args(["-Copt-level=2", "-Cpanic=abort", "-Cstrip=symbols", "-Ctarget-feature=-crt-static"]);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(["--target", &variable("TARGET"), "-o"]).arg(Path::new(&variable("OUT_DIR")).join("libwys_hook.so"));
    assert!(rustc.status().expect("rustc can be started").success(), "the recorder's hook does not compile");
}
