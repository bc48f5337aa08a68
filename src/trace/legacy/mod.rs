//! The directories that GPGPU-Sim's WatchYourStep tool writes: `params.configN` and `ptx.configN` for each launch N.
//!
//! Each launch has its own copies of its buffers, so launches do not depend on each other.

mod capture;
mod losses;

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use capture::Capture;

use super::document::{self, Alloc, Document, Param, Patch, VERSION};
use super::{CType, Dim3, Files, Overrides, Trace, TraceError};
use crate::ptx::Module;

/// The dynamic shared memory that a launch gets when it uses some and nobody says how much: CUDA's default limit.
const GUESSED_SHARED: u32 = 48 << 10;
const MAX_LAUNCHES: usize = 100_000;

fn last_number(directory: &Path) -> Option<usize> {
    let names = directory.read_dir().ok()?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    names.filter_map(|name| name.strip_prefix("params.config")?.parse().ok()).max()
}

/// The directory of captures that `path` means, if any: itself, or the `data` in it.
pub(super) fn find(path: &Path) -> Option<PathBuf> {
    let candidates = [path.to_owned(), path.join("data")];
    candidates.into_iter().filter(|_| !path.join("trace.yaml").exists()).find(|found| last_number(found).is_some())
}

pub(super) fn open(directory: &Path, overrides: &Overrides) -> Result<Trace, TraceError> {
    let last = last_number(directory).unwrap_or_default();
    if last >= MAX_LAUNCHES {
        return Err(TraceError::file(format!("params.config{last}"), format!("the limit is {MAX_LAUNCHES} launches")));
    }
    let on_disk = Arc::new(Files::new(directory)?);
    let mut files = Files::new(directory)?;
    let whole = overrides.read_module(&mut files, None)?;
    let mut launches: Vec<document::LaunchEntry> = Vec::new();
    for number in 0..=last {
        let name = format!("params.config{number}");
        let mut launch = if directory.join(&name).exists() {
            let capture = Capture::parse(&name, &on_disk.file(&name).text()?)?;
            let cut = || {
                let name = format!("ptx.config{number}");
                Ok::<_, TraceError>(Module::parse(&name, on_disk.file(&name).text()?)?)
            };
            match whole.as_ref().filter(|module| module.kernel(&capture.kernel).is_some()) {
                Some(module) => launch(number, capture, Ok(module), overrides.shared, &mut files),
                None => launch(number, capture, cut().as_ref(), overrides.shared, &mut files),
            }
        } else {
            let kernel = "(not captured)".into();
            let no_ptx = Some(format!("{name} is missing"));
            document::LaunchEntry { kernel, no_ptx, grid: Dim3::ONE, block: Dim3::ONE, ..Default::default() }
        };
        launch.free = launches.last().iter().flat_map(|last| &last.alloc).map(|buffer| buffer.name.clone()).collect();
        launches.push(launch);
    }
    let lossy = launches.iter().filter(|launch| !launch.notes.is_empty() || launch.no_ptx.is_some()).count();
    let note = format!("GPGPU-Sim may have lost something of {lossy} of these launches; `wys info` says what");
    let notes = (lossy > 0).then_some(note).into_iter().collect();
    let trace = Trace::new(Document { version: VERSION, notes, launches, ..Document::default() }, Arc::new(files))?;
    Ok(Trace { is_legacy: true, ..trace })
}

fn launch(
    number: usize,
    capture: Capture,
    module: Result<&Module, &TraceError>,
    shared: Option<u32>,
    files: &mut Files,
) -> document::LaunchEntry {
    let (kernel, grid, block) = (capture.kernel.clone(), capture.grid, capture.block);
    let mut launch =
        document::LaunchEntry { kernel, grid, block, notes: losses::in_params(&capture), ..Default::default() };
    let usable = module.map_err(|error| format!("its PTX was cut short or is missing ({error})"));
    match usable.and_then(|module| Ok((module, losses::in_module(module, &capture.kernel)?))) {
        Ok((module, uses)) => {
            launch.module = module.name().into();
            launch.shared = shared.unwrap_or(if uses.dynamic_shared { GUESSED_SHARED } else { 0 });
            if uses.dynamic_shared && shared.is_none() {
                let note = "the size of dynamic shared memory is not saved, so it gets 48 KiB; `--shared` sets it";
                launch.notes.push(note.into());
            }
            let lost = |name| format!("`{name}` is not saved, so whatever the program wrote to it is lost");
            launch.notes.extend(uses.variables.into_iter().map(lost));
        }
        Err(cause) => launch.no_ptx = Some(format!("{cause}; give the program's whole PTX with `--module FILE`")),
    }
    let declared = module.ok().and_then(|module| module.kernel(&capture.kernel)).map_or(&[][..], |found| &found.params);
    let types = CType::of_params(&capture.kernel, capture.params.len());
    for (index, (param, ty)) in capture.params.into_iter().zip(types).enumerate() {
        if !param.is_pointer {
            launch.params.push(ty.param(declared.get(index), &param.bytes));
            continue;
        }
        let name = format!("launch{number}_param{index}");
        let size = param.bytes.len() as u64;
        launch.alloc.push(Alloc { name: name.clone(), size, ty: ty.pointee(), ..Alloc::default() });
        launch.before.push(Patch { buffer: Some(name.clone()), file: name.clone(), ..Patch::default() });
        launch.params.push(Param::Pointer { buffer: name.clone(), offset: 0 });
        files.add(name, param.bytes);
    }
    launch
}

/// The part of a `wys.outN` file that lists one pointer param's memory.
pub fn listing(index: usize, bytes: &[u8]) -> String {
    const ROW: usize = 24;
    let mut text = format!("param {index}: size = {}, data = ", bytes.len());
    for (at, byte) in bytes.iter().enumerate() {
        let _ = write!(text, "{} {byte}", if at % ROW == 0 { "\n" } else { "" });
    }
    text + "\n"
}
