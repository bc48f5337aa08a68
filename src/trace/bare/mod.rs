//! A trace of one launch, made from a `.ptx` file and arguments.

mod argument;
mod elements;
mod pointee;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::argument::Argument;
pub use self::argument::PARAM_FORMS;
use self::pointee::{Pointee, pointees};
use super::document::{self, Alloc, Document, Param, Patch, VERSION};
use super::error::kernel_suggestion;
use super::npy::Array;
use super::sources::read_inside;
use super::{Dim3, Files, Trace, TraceError, brief_name, read_text};
use crate::card::{Card, HOPPER};
use crate::ptx::{Function, Module, demangle};

/// How to launch a bare module's kernel.
#[derive(Clone, Debug)]
pub struct BareLaunch {
    /// It may be left out if the module has just one.
    pub kernel: Option<String>,
    pub grid: Dim3,
    pub block: Dim3,
    pub shared: u32,
    /// In the forms of [`PARAM_FORMS`].
    pub params: Vec<String>,
}

/// A trace that is not on disk.
pub struct Draft {
    document: Document,
    files: Vec<(String, Vec<u8>)>,
    directory: PathBuf,
}

impl Draft {
    pub fn new(path: &Path, launch: &BareLaunch) -> Result<Self, TraceError> {
        let text = read_text(path).map_err(|error| TraceError::file(path.display(), error))?;
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let module = Arc::new(Module::parse(&name, text)?);
        let kernel =
            choose_kernel(&module, launch.kernel.as_deref()).map_err(|cause| TraceError::file(&name, cause))?;
        if kernel.params.len() != launch.params.len() {
            let declared: Vec<_> = kernel.params.iter().map(|param| param.ty.name()).collect();
            let (taken, given) = (declared.len(), launch.params.len());
            let cause = format!(
                "`{}` takes {taken} params ({}), and --param gives {given}",
                demangle(&kernel.name),
                declared.join(", ")
            );
            return Err(TraceError::file(name, cause));
        }
        let recorded = document::LaunchEntry {
            module: name,
            kernel: kernel.name.clone(),
            grid: launch.grid,
            block: launch.block,
            shared: launch.shared,
            ..Default::default()
        };
        let mut draft = Self::of(&module, recorded, Vec::new());
        draft.directory = path.parent().unwrap_or(path).into();
        draft.add_params(&module, kernel, &launch.params)?;
        draft.add_sources(&module)?;
        Ok(draft)
    }

    /// Makes the trace name this card as its device, if one is given.
    pub fn on_card(mut self, card: Option<Card>) -> Self {
        if let Some(card) = card {
            self.document.device = Some(document::Device { sm: Some(card.intended_sm()), ..Default::default() });
        }
        self
    }

    fn add_params(&mut self, module: &Arc<Module>, kernel: &Function, texts: &[String]) -> Result<(), TraceError> {
        let bad = |index: usize, cause| TraceError::file(format!("--param {}", texts[index]), cause);
        let mut arguments = Vec::new();
        for (index, (text, declared)) in texts.iter().zip(&kernel.params).enumerate() {
            let (name, value) = text.split_once('=').map_or((None, &**text), |(name, value)| (Some(name), value));
            let name = name.map_or_else(|| format!("param{index}"), String::from);
            arguments.push((name, Argument::parse(value, declared).map_err(|cause| bad(index, cause))?));
        }
        let buffers: Vec<_> =
            (0..texts.len()).filter(|&index| !matches!(arguments[index].1, Argument::Value(_))).collect();
        // Finding them decodes the kernel, which only a file's type calls for.
        let has_file = arguments.iter().any(|(_, argument)| matches!(argument, Argument::File(_)));
        let mut pointees = if has_file { pointees(module, kernel, &buffers) } else { Vec::new() }.into_iter();
        for (index, (name, argument)) in arguments.into_iter().enumerate() {
            let param = match argument {
                Argument::Value(param) => param,
                Argument::Buffer(array) => {
                    pointees.next();
                    self.add_buffer(name, array, index)
                }
                Argument::File(array) => {
                    let held = array.ty;
                    let pointee = pointees.next().unwrap_or(Pointee::Unknown);
                    let array = elements::suited(array, &pointee).map_err(|cause| bad(index, cause))?;
                    if array.ty != held {
                        let note = format!("`{name}` is converted from {held} to {}, which the kernel takes", array.ty);
                        self.document.notes.push(note);
                    }
                    self.add_buffer(name, array, index)
                }
            };
            self.document.launches[0].params.push(param);
        }
        Ok(())
    }

    /// Returns the pointer to it, which is param number `index`.
    fn add_buffer(&mut self, name: String, Array { ty, bytes, .. }: Array, index: usize) -> Param {
        let file = format!("data/{index}.bin");
        let launch = &mut self.document.launches[0];
        launch.alloc.push(Alloc { name: name.clone(), size: bytes.len() as u64, ty: Some(ty), ..Alloc::default() });
        launch.before.push(Patch { buffer: Some(name.clone()), file: file.clone(), ..Patch::default() });
        self.files.push((file, bytes));
        Param::Pointer { buffer: name, offset: 0 }
    }

    /// A launch of a kernel in `module`, and the contents of the data files that it names.
    pub fn of(module: &Module, launch: document::LaunchEntry, mut files: Vec<(String, Vec<u8>)>) -> Self {
        files.push((module.name().into(), module.text().into()));
        // An H100 runs PTX for itself and for older cards.
        let card = module.target().parse::<Card>().ok().filter(|card| card.intended_sm() > HOPPER.sm);
        let document = Document { version: VERSION, launches: vec![launch], ..Default::default() };
        Self { document, files, directory: ".".into() }.on_card(card)
    }

    fn add_sources(&mut self, module: &Module) -> Result<(), TraceError> {
        let beside = Files::new(&self.directory)?;
        for (number, path) in module.files() {
            if let Some(text) = read_inside(beside.directory(), path) {
                let copy = format!("sources/{number}/{}", Path::new(path).file_name().unwrap_or_default().display());
                self.document.sources.insert(path.clone(), copy.clone());
                self.files.push((copy, text.into()));
            }
        }
        Ok(())
    }

    /// Writes the trace to a directory that is new or empty.
    pub fn save(&self, directory: &Path) -> Result<(), TraceError> {
        if directory.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(TraceError::file(directory.display(), "it is not empty; save to a new directory"));
        }
        let yaml = serde_yaml::to_string(&self.document).map_err(|error| TraceError::file("trace.yaml", error))?;
        for (name, bytes) in self.files.iter().chain([&("trace.yaml".into(), yaml.into_bytes())]) {
            let path = directory.join(name);
            let created = fs::create_dir_all(path.parent().unwrap_or(directory)).and_then(|()| File::create_new(&path));
            created
                .and_then(|mut file| file.write_all(bytes))
                .map_err(|error| TraceError::file(path.display(), error))?;
        }
        Ok(())
    }

    pub fn open(self) -> Result<Trace, TraceError> {
        let mut files = Files::new(&self.directory)?;
        self.files.into_iter().for_each(|(name, bytes)| files.add(name, bytes));
        Trace::new(self.document, Arc::new(files))
    }
}

/// The kernel of this name, mangled or plain.
pub fn choose_kernel<'m>(module: &'m Module, wanted: Option<&str>) -> Result<&'m Function, String> {
    let is_meant = |name: &str| wanted.is_none_or(|wanted| name == wanted || brief_name(name) == wanted);
    let found: Vec<_> = module.kernels().filter(|kernel| is_meant(&kernel.name)).collect();
    match (&found[..], wanted) {
        ([kernel], _) => Ok(kernel),
        ([], Some(wanted)) => Err(format!("there is no kernel `{wanted}`{}", kernel_suggestion(wanted, module))),
        ([], None) => Err("it has no kernel".into()),
        _ => Err(format!(
            "choose one with --kernel: {}",
            found.iter().take(20).map(|kernel| &*kernel.name).collect::<Vec<_>>().join(", ")
        )),
    }
}
