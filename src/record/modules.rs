//! From the code that a program loaded to the PTX that it was compiled from.

use std::path::PathBuf;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use twox_hash::XxHash3_128;

use super::abi::cubin_size;
use super::wire::LaunchEvent;
use crate::ptx::Module;
use crate::ptx::fatbin::{self, Entry};
use crate::ptx::link::link;

/// The PTX of one loaded image, or why there is none.
pub type Image = Result<Ptx, String>;

#[derive(Clone)]
pub struct Ptx {
    pub module: Arc<Module>,
    /// How it falls short of the PTX that ran.
    pub caveat: Option<String>,
    /// Its name in the trace, once it is there.
    pub file: Option<String>,
    /// The index and the address of each variable, from then on.
    pub variables: Vec<(usize, u64)>,
}

/// A directory in which compilers leave each cubin beside its PTX.
#[derive(Default)]
pub struct Compiled {
    directory: Option<PathBuf>,
    seen: FxHashSet<(PathBuf, u64)>,
    by_hash: FxHashMap<u128, PathBuf>,
}

/// Leaves out whatever follows the cubin. `None` for anything but a whole one.
pub fn cubin_hash(cubin: &[u8]) -> Option<u128> {
    Some(XxHash3_128::oneshot(cubin.get(..cubin_size(cubin)?)?))
}

impl Compiled {
    pub fn new(directory: PathBuf) -> Self {
        Self { directory: Some(directory), ..Self::default() }
    }

    fn ptx_of(&mut self, cubin: &[u8]) -> Option<Vec<u8>> {
        for entry in self.directory.as_ref()?.read_dir().ok()?.flatten() {
            // A file that was still being written is read again.
            let path = entry.path();
            let size = entry.metadata().map_or(0, |metadata| metadata.len());
            if path.extension() == Some("cubin".as_ref()) && self.seen.insert((path.clone(), size)) {
                let hash = std::fs::read(&path).ok().and_then(|bytes| cubin_hash(&bytes));
                self.by_hash.extend(hash.map(|hash| (hash, path.with_extension("ptx"))));
            }
        }
        std::fs::read(self.by_hash.get(&cubin_hash(cubin)?)?).ok()
    }

    /// The PTX that `launch` runs, out of the image that its kernel was loaded from.
    pub fn find(&mut self, image: &[u8], launch: &LaunchEvent) -> Image {
        match cubin_size(image).and_then(|_| self.ptx_of(image)) {
            Some(ptx) => from_text(&ptx),
            None => ptx_in(image, launch.device.sm, launch.virtual_architecture, Some(&launch.kernel)),
        }
    }
}

/// The PTX in an image that suits a GPU of architecture `sm`, and has `kernel`. That for `ran` is preferred.
///
/// After `-rdc`, an image is the linker's fatbin and then those of the objects. Their PTX is linked into one module.
pub fn ptx_in(image: &[u8], sm: u32, ran: u32, kernel: Option<&str>) -> Image {
    if image.starts_with(&fatbin::MAGIC) {
        let fatbins = fatbin::fatbins(image);
        return match linked(ptx_of_objects(fatbins.get(1..).unwrap_or_default(), sm, ran))? {
            Some(ptx) if kernel.is_none_or(|name| ptx.module.kernel(name).is_some()) => Ok(ptx),
            _ => from_fatbin(&fatbins.concat(), sm, ran, kernel),
        };
    }
    if cubin_size(image).is_none() {
        return from_text(image);
    }
    from_debug_section(image).unwrap_or_else(|| {
        Err("it was loaded as machine code alone; load its PTX instead, or compile it with `-lineinfo`".into())
    })
}

/// The PTX for `sm` of all that a program gives to the driver's linker: PTX, cubins, fatbins, objects and libraries.
pub fn link_inputs(inputs: &[Vec<u8>], sm: u32) -> Image {
    let mut objects = Vec::new();
    for input in inputs {
        match &fatbin::fatbins(input)[..] {
            [] => objects.push(ptx_in(input, sm, sm, None)?),
            fatbins => objects.extend(ptx_of_objects(fatbins, sm, sm)),
        }
    }
    linked(objects)?
        .ok_or_else(|| format!("none of what it links has PTX; {}", fatbin::way_to_ptx(&format!("sm_{sm}"))))
}

/// Objects that lack PTX are left out, since they may well not be needed. A call of their code is refused when it is reached.
fn ptx_of_objects(fatbins: &[Vec<Entry>], sm: u32, ran: u32) -> Vec<Ptx> {
    let own = fatbins.iter().filter(|entries| !fatbin::is_device_runtime(entries));
    own.filter_map(|entries| from_fatbin(entries, sm, ran, None).ok()).collect()
}

/// `None` if there is nothing to link.
fn linked(objects: Vec<Ptx>) -> Result<Option<Ptx>, String> {
    let modules: Vec<_> = objects.iter().map(|object| object.module.clone()).collect();
    if modules.is_empty() {
        return Ok(None);
    }
    let module = link(&modules).map_err(|error| format!("its files cannot be linked: {}", error.message))?;
    let caveat = objects.into_iter().find_map(|object| object.caveat);
    Ok(Some(Ptx { module, caveat, file: None, variables: Vec::new() }))
}

/// One piece of PTX, or several that were linked, with a NUL after each.
fn from_text(text: &[u8]) -> Image {
    let text = String::from_utf8_lossy(text);
    let pieces = text.split_terminator('\0').filter(|piece| !piece.is_empty()).map(|piece| parse(piece, None));
    linked(pieces.collect::<Result<_, _>>()?)?.map_or_else(|| parse("", None), Ok)
}

fn parse(text: &str, caveat: Option<String>) -> Image {
    let module = Module::parse("its PTX", text.trim_end_matches('\0').into()).map_err(|error| error.to_string())?;
    Ok(Ptx { module: Arc::new(module), caveat, file: None, variables: Vec::new() })
}

fn from_debug_section(cubin: &[u8]) -> Option<Image> {
    let caveat = "its PTX is the copy kept for debuggers, which has no source lines";
    Some(parse(&fatbin::debug_ptx(cubin)?, Some(caveat.into())))
}

fn from_fatbin(entries: &[Entry], sm: u32, ran: u32, kernel: Option<&str>) -> Image {
    let defines_kernel =
        |image: &Image| image.as_ref().map_or(true, |ptx| kernel.is_none_or(|name| ptx.module.kernel(name).is_some()));
    // The driver prefers code made for its own GPU alone, such as sm_90a, and cannot use that of another.
    let is_usable = |entry: &&Entry| entry.sm == sm || entry.sm < sm && !entry.architecture().ends_with('a');
    let mut candidates: Vec<_> = entries.iter().filter(|entry| entry.is_ptx()).filter(is_usable).collect();
    candidates.sort_by_key(|entry| std::cmp::Reverse((entry.sm == ran, entry.sm, entry.architecture())));
    let parse_entry = |entry: &&Entry| {
        let caveat = format!("its PTX is for sm_{}, and what ran was compiled from PTX for sm_{ran}", entry.sm);
        parse(&entry.text().map_err(|error| error.to_string())?, (entry.sm != ran).then_some(caveat))
    };
    let machine_code =
        entries.iter().filter(|entry| entry.is_machine_code() && entry.sm / 10 == sm / 10 && entry.sm <= sm);
    let for_debuggers = machine_code.rev().filter_map(|entry| from_debug_section(&entry.payload().ok()?));
    candidates.iter().map(parse_entry).chain(for_debuggers).find(defines_kernel).unwrap_or_else(|| {
        let others = fatbin::architectures(entries.iter().filter(|entry| entry.is_ptx())).join(", ");
        let has = if others.is_empty() { "no PTX".into() } else { format!("PTX only for {others}") };
        Err(format!("its binary has {has}; {}", fatbin::way_to_ptx(&format!("sm_{sm}"))))
    })
}
