//! Saving a kernel's PTX and its sources.

use std::io;
use std::path::Path;

use super::Recorder;
use crate::ptx::{Module, Space};
use crate::record::modules::Ptx;
use crate::record::{Device, Process, wire};
use crate::trace::host::{Action, param_names};
use crate::trace::{brief_name, source_hash, split_marked_build, text_of};

impl Recorder {
    /// The kernel's PTX, which is saved with its sources, or why there is none.
    pub(super) fn ptx(
        &mut self,
        process: &mut Process,
        event: &wire::LaunchEvent,
        device: &mut dyn Device,
    ) -> io::Result<Result<Ptx, String>> {
        let known = process
            .images
            .remove(&(event.image, event.context))
            .filter(|image| image.as_ref().map_or(true, |ptx| ptx.module.kernel(&event.kernel).is_some()));
        let mut image = match (known, event.image) {
            (Some(known), _) => known,
            (None, Some(_)) => self.compiled.find(&device.image()?, event),
            (None, None) => Err("the driver loaded it by itself".into()),
        };
        if let Some(ptx) = image.as_mut().ok().filter(|ptx| ptx.file.is_none()) {
            let module = &ptx.module;
            // With `-G`, headers come first.
            let source = module.files().values().min_by_key(|path| !path.ends_with(".cu"));
            let stem = source.and_then(|path| Path::new(path).file_stem()?.to_str());
            let has_several = module.kernels().count() > 1;
            let stem = stem.filter(|_| has_several).map_or_else(|| last_word(&event.kernel), String::from);
            let (text, marked) = split_marked_build(module.text());
            let file = self.writer.store_text("modules", format!("{stem}.ptx").as_ref(), text.as_bytes())?;
            if let Some(marked) = marked {
                self.marked.insert(file.clone(), self.writer.store(marked.as_bytes())?);
            }
            ptx.file = Some(file);
            module.files().values().try_for_each(|path| self.save_source(&process.resolve(path), path))?;
            let held = module.variables().iter().enumerate().filter(|(_, variable)| {
                matches!(variable.space, Space::Global | Space::Const) && !variable.is_extern && variable.size() > 0
            });
            let (indices, names): (Vec<_>, Vec<_>) =
                held.map(|(index, variable)| (index, variable.name.clone())).unzip();
            let found = indices.into_iter().zip(device.variables(names)?);
            ptx.variables = found.filter_map(|(index, address)| Some((index, address?))).collect();
            for &(index, address) in &ptx.variables {
                let variable = &module.variables()[index];
                let (module, name) = (ptx.file.clone().unwrap_or_default(), variable.name.clone());
                self.journal.state(process, Action::Variable { module, name, address, size: variable.size() });
            }
        }
        process.images.insert((event.image, event.context), image.clone());
        Ok(image.and_then(|ptx| {
            let sizes = event.params.iter().map(|param| param.len() as u64);
            let is_same = ptx
                .module
                .kernel(&event.kernel)
                .is_some_and(|kernel| kernel.params.iter().map(|param| param.size()).eq(sizes));
            if is_same { Ok(ptx) } else { Err("the PTX that was found does not define it with these params".into()) }
        }))
    }

    /// Saves a copy of a source file, or else its hash, by which a reader may show the file itself.
    pub(super) fn save_source(&mut self, found: &Path, path: &str) -> io::Result<()> {
        let header = &self.writer.header;
        if header.sources.contains_key(path) || header.source_hashes.contains_key(path) || !found.is_file() {
            return Ok(());
        }
        let Ok(bytes) = std::fs::read(found) else { return Ok(()) };
        if self.saves_sources {
            let copy = self.writer.store_text("sources", name_of_copy(found).as_ref(), &bytes)?;
            self.writer.header.sources.insert(path.into(), copy);
            self.summary.sources.push(path.into());
        } else {
            self.writer.header.source_hashes.insert(path.into(), source_hash(&text_of(&bytes)));
        }
        Ok(())
    }

    /// What the source calls the params of a launch's kernel; none if that is not known.
    pub(super) fn param_names(
        &mut self,
        process: &Process,
        module: &Module,
        event: &wire::LaunchEvent,
        file: &str,
    ) -> Vec<String> {
        let find = || {
            let mut sources = module.files().values().filter_map(|path| process.read_source(path));
            sources.find_map(|source| param_names(&source, &event.kernel, event.params.len())).unwrap_or_default()
        };
        self.param_names.entry((file.into(), event.kernel.clone())).or_insert_with(find).clone()
    }
}

/// Whether pytest looks for tests in a file of this name.
pub fn is_named_as_test(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    name.strip_suffix(".py").is_some_and(|stem| stem.starts_with("test_") || stem.ends_with("_test"))
}

/// A trace often lies in the user's project, where pytest would take the copy of a test for another test.
fn name_of_copy(source: &Path) -> String {
    let name = source.file_name().unwrap_or_default().to_string_lossy();
    if is_named_as_test(source) || name == "conftest.py" { format!("{name}.txt") } else { name.into() }
}

/// A kernel's name without its namespaces or tags.
fn last_word(kernel: &str) -> String {
    brief_name(kernel).split('[').next().and_then(|path| path.rsplit("::").next()).unwrap_or_default().into()
}
