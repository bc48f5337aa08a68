//! The names of symbols, as their source has them.

use std::fmt;

/// Each substitution in a mangled name can double what it stands for.
const MAX_DEMANGLED: usize = 1 << 18;

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        (self.0.len() + text.len() <= MAX_DEMANGLED).then(|| self.0.push_str(text)).ok_or(fmt::Error)
    }
}

/// Under `-rdc`, nvcc names a `static` symbol `__nv_static_N_FILE_NAME`, where FILE has N characters.
fn without_file_prefix(name: &str) -> Option<&str> {
    let (length, rest) = name.strip_prefix("__nv_static_")?.split_once('_')?;
    rest.get(length.parse().ok()?..)?.strip_prefix('_')
}

/// The source-level name of a C++ or Rust symbol; any other name as it is.
pub fn demangle(name: &str) -> String {
    let name = without_file_prefix(name).unwrap_or(name);
    // Rust's older mangling is also valid C++, so it is tried first. A plain name such as `f` would read as a type.
    let rust = || rustc_demangle::try_demangle(name).ok().map(|symbol| format!("{symbol:#}"));
    let cpp = || {
        let mut text = Bounded(String::new());
        cpp_demangle::Symbol::new(name).ok()?.structured_demangle(&mut text, &Default::default()).ok().map(|()| text.0)
    };
    name.starts_with('_').then(|| rust().or_else(cpp)).flatten().unwrap_or_else(|| name.into())
}
