//! Having each Python that the program starts run `src/python/startup`, which adapts its frameworks.

use std::process::Command;
use std::{fs, io};

use super::{Harness, prepend_paths};

macro_rules! sources {
    ($($name:literal),* $(,)?) => { &[$(($name, include_bytes!(concat!("../../python/startup/", $name)))),*] };
}

const SOURCES: &[(&str, &[u8])] = sources!(
    "sitecustomize.py",
    "_wys/__init__.py",
    "_wys/arguments.py",
    "_wys/dispatch_mode.py",
    "_wys/driver.py",
    "_wys/gelu.py",
    "_wys/gpu.py",
    "_wys/hardware.py",
    "_wys/inductor.py",
    "_wys/layout.py",
    "_wys/markers.py",
    "_wys/numba_hooks.py",
    "_wys/operands.py",
    "_wys/operators.py",
    "_wys/patching.py",
    "_wys/philox.py",
    "_wys/settings.py",
    "_wys/stacks.py",
    "_wys/storages.py",
    "_wys/streams.py",
    "_wys/tiles.py",
    "_wys/torch_cuda.py",
    "_wys/torch_modes.py",
    "_wys/triton_cache.py",
    "_wys/triton_hooks.py",
    "_wys/wire.py",
);

pub fn install_python_startup(harness: &Harness, program: &mut Command) -> io::Result<()> {
    let directory = harness.directory.join("python");
    fs::create_dir_all(directory.join("_wys"))?;
    for (name, source) in SOURCES {
        harness.add_file(&format!("python/{name}"), source)?;
    }
    prepend_paths(program, "PYTHONPATH", vec![directory])
}
