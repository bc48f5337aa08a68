//! From the return addresses of a call to the frames that the user wrote.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::SystemTime;

use rustc_hash::FxHashMap;

use super::binary::Binary;
use crate::gpu::fingerprint::merged;
use crate::record::RangeMap;
use crate::record::wire::Site;
use crate::trace::brief_name;
use crate::trace::host::Frame;

const MOST_FRAMES: usize = 24;
/// The starts of the names of libraries whose frames say nothing of the program: CUDA's, their shims, and C's.
const HIDDEN_LIBRARIES: [&str; 9] =
    ["libcuda", "libcupti", "libcublas", "libcurand", "libnv", "libwys", "libc.so", "libc-", "ld-linux"];
/// The starts of the names of libraries that lie between wys and the code that has called CUDA.
const CALLED_LIBRARIES: [&str; 3] = ["libcuda", "libcupti", "libwys"];

/// One line of `/proc/PID/maps`.
struct Mapping<'l> {
    range: Range<u64>,
    permissions: &'l str,
    offset: u64,
    path: &'l str,
}

fn mappings(maps: &str) -> impl Iterator<Item = Mapping<'_>> {
    let number = |text| u64::from_str_radix(text, 16).ok();
    maps.lines().filter_map(move |line| {
        let mut fields = line.splitn(6, ' ');
        let (start, end) = fields.next()?.split_once('-')?;
        let (permissions, offset) = (fields.next()?, number(fields.next()?)?);
        Some(Mapping { range: number(start)?..number(end)?, permissions, offset, path: fields.nth(2)?.trim_start() })
    })
}

/// What a process has where. Reading that takes milliseconds under PyTorch, so all of a process's traces share it.
#[derive(Default)]
pub struct MemoryMap {
    /// Each file, and the offset in it. Code that was made at run time has no file.
    code: RangeMap<(PathBuf, u64)>,
    /// The private memory that it can read.
    pub(super) ordinary: Vec<(u64, u64)>,
}

impl MemoryMap {
    pub fn of(maps: &str) -> Self {
        let (mut code, mut ordinary) = (RangeMap::default(), Vec::new());
        for Mapping { range, permissions, offset, path } in mappings(maps) {
            if permissions.starts_with('r') && permissions.ends_with('p') && !path.starts_with("/dev/") {
                ordinary.push(range.clone());
            }
            if permissions.contains('x') {
                code.insert(range, (path.into(), offset));
            }
        }
        Self { code, ordinary: merged(ordinary).into_iter().map(|range| (range.start, range.end)).collect() }
    }

    pub(super) fn has_code_at(&self, addresses: &[u64]) -> bool {
        addresses.iter().all(|&address| self.code.at(address).is_some())
    }

    /// The name of the executable or library that made a call of CUDA, from the call's return addresses.
    pub fn caller(&self, return_addresses: &[u64]) -> Option<&str> {
        let mut files = return_addresses.iter().filter_map(|&address| self.code.at(address)?.1.0.file_name()?.to_str());
        files.find(|name| !CALLED_LIBRARIES.iter().any(|start| name.starts_with(start)))
    }
}

/// By path and time of modification, since a program may be rebuilt and recorded again.
type Binaries = FxHashMap<(PathBuf, Option<SystemTime>), Option<Binary>>;

/// All traces share these: `pytest --wys` writes one for each test, and PyTorch's libraries are slow to read.
static BINARIES: LazyLock<Mutex<Binaries>> = LazyLock::new(Mutex::default);

/// Innermost first. Under Python, only those native frames are kept that have lines, such as an extension's.
pub fn stack(site: &Site, memory: &MemoryMap) -> Vec<Frame> {
    let mut binaries = BINARIES.lock().unwrap_or_else(PoisonError::into_inner);
    let is_python = !site.python.is_empty();
    let mut frames = Vec::new();
    for &address in &site.return_addresses {
        // The call is the instruction before the one that it returns to.
        let call = address.saturating_sub(1);
        let Some((range, (path, offset))) = memory.code.at(call).filter(|(_, (path, _))| is_shown(path)) else {
            continue;
        };
        let modified = path.metadata().and_then(|metadata| metadata.modified()).ok();
        let binary = binaries.entry((path.clone(), modified)).or_insert_with(|| Binary::open(path));
        if let Some(binary) = binary.as_ref().filter(|binary| binary.has_lines() || !is_python) {
            frames.extend(binary.frames(offset + (call - range.start)));
        }
    }
    let mut frames = without_wrappers(frames);
    frames.retain(|frame| frame.line.is_some() || !is_python);
    frames.truncate(frames.iter().position(|frame| frame.function == "main").map_or(usize::MAX, |main| main + 1));
    frames.iter_mut().for_each(|frame| frame.function = brief_name(&frame.function));
    frames.extend(site.python.iter().map(|frame| Frame {
        function: frame.function.clone(),
        file: Some(frame.file.clone()),
        line: Some(frame.line),
        module: frame.module.clone(),
    }));
    frames.truncate(MOST_FRAMES);
    frames
}

fn is_shown(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    // What the Python interpreter is doing is in the Python frames.
    let is_python = name.starts_with("python") || name.starts_with("libpython") || name.starts_with("_ctypes");
    // Triton compiles its launcher on the spot, so that has lines, but they are not the user's.
    let is_launcher = name.starts_with("cuda_utils.") || name.starts_with("__triton_launcher.");
    path.is_absolute() && !is_python && !is_launcher && !HIDDEN_LIBRARIES.iter().any(|start| name.starts_with(start))
}

/// Drops the frames between the program's call and CUDA: a static runtime's, the templates of CUDA's headers, and the
/// stubs that nvcc makes of a kernel.
fn without_wrappers(mut frames: Vec<Frame>) -> Vec<Frame> {
    const WRAPPERS: [&str; 4] = ["__cuda", "libcudart_static", "__device_stub_", "__wrapper__device_stub"];
    let mut stubs = Vec::<&str>::new();
    let first_own = frames.iter().position(|Frame { function, file, line, .. }| {
        let brief = brief_name(function);
        let name = brief.rsplit("::").next().unwrap_or_default();
        let is_api = match file.as_ref().filter(|_| line.is_some()) {
            Some(file) => file.contains("/cuda_runtime"),
            None => brief.strip_prefix("cuda").is_some_and(|rest| rest.starts_with(char::is_uppercase)),
        };
        // The innermost stub's name holds the kernel's, which the outermost has as its own.
        let is_kernel = stubs.iter().any(|stub| stub.contains(&format!("{}{name}", name.len())));
        if name.contains("__device_stub_") {
            stubs.push(function);
        } else if is_kernel {
            stubs.clear();
        }
        !(is_api || is_kernel || name.is_empty() || WRAPPERS.iter().any(|start| name.starts_with(start)))
    });
    frames.split_off(first_own.unwrap_or(frames.len()))
}
