//! The scalar, memory and warp instructions, against what an H100 did. `tools/isa/record.py` made the
//! traces: a mismatch at `out[i]` is in the form on line `i / 256` of those in `forms.ptx` that end in a store.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use serde_json::Value;
use wys::machine::memory::Variables;
use wys::machine::{Options, lower};
use wys::ptx::Module;
use wys::trace::ModuleId;

fn matches_the_recording(family: &str) {
    let trace = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/isa").join(family);
    let output = Command::new(env!("CARGO_BIN_EXE_wys")).args(["run", "--json"]).arg(trace).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    // The last launch's `after` holds the results of all.
    let last = report["launches"].as_array().unwrap().last().unwrap();
    assert!(last["result"] == "match" && last["mismatches"] == serde_json::json!([]), "{last:#}");
}

macro_rules! families {
    ($($family:ident)*) => {$(
        #[test]
        fn $family() {
            matches_the_recording(stringify!($family));
        }
    )*};
}

families!(float half approx convert compare video contraction);
families!(integer constant atomic memory warp);

/// `tools/isa/spellings.py` made the module.
#[test]
fn every_spelling_that_ptxas_accepts_is_lowered() {
    let module = Arc::new(Module::parse("spellings.ptx", include_str!("isa/spellings.ptx").into()).unwrap());
    let variables = Variables::new(ModuleId(0), module.clone());
    let program = lower(&variables, module.kernel("spellings").unwrap(), Options::default()).unwrap();
    let refusals = Vec::from_iter(program.instructions.iter().filter_map(|instruction| instruction.refusal.as_ref()));
    assert!(program.instructions.len() > 700 && refusals.is_empty(), "{refusals:#?}");
}
