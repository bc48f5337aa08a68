//! Finding the source file that a `.file` directive names.
//!
//! PTX from a stranger can name any file on this machine, and the lines of that file would end up in reports. So a file
//! outside the trace is shown only if the user has allowed its directory, or the trace proves by a hash that it already
//! knows the contents.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use twox_hash::XxHash3_128;

use super::error::TraceError;
use super::files::{Files, read_text};

#[derive(Clone, Debug, Default)]
pub(super) struct Sources {
    /// The trace's own copies, by the path in the PTX.
    pub copies: BTreeMap<String, String>,
    /// The [`source_hash`] of each source that was recorded without a copy.
    pub hashes: BTreeMap<String, String>,
    /// The directories of `--source-dir`, in canonical form.
    pub allowed: Vec<PathBuf>,
}

/// How a trace identifies a source that it does not hold.
pub fn source_hash(text: &str) -> String {
    format!("{:032x}", XxHash3_128::oneshot(text.as_bytes()))
}

/// The text at `path`, relative to the canonical `directory`, if it lies inside once links are followed.
pub(super) fn read_inside(directory: &Path, path: &str) -> Option<String> {
    let found = directory.join(path).canonicalize().ok()?;
    if found.starts_with(directory) { read_regular(&found) } else { None }
}

/// Reading a pipe, or one of the sizeless files in `/proc`, could block for ever.
fn read_regular(path: &Path) -> Option<String> {
    let metadata = path.metadata().ok()?;
    if metadata.is_file() && metadata.len() > 0 { read_text(path).ok() } else { None }
}

impl Sources {
    pub fn text(&self, path: &str, files: &Arc<Files>) -> Result<String, TraceError> {
        if let Some(copy) = self.copies.get(path) {
            return files.file(copy).text();
        }
        let mut directories = self.allowed.iter().map(PathBuf::as_path).chain([files.directory()]);
        let found = self.with_recorded_hash(path).or_else(|| directories.find_map(|root| read_inside(root, path)));
        found.ok_or_else(|| {
            TraceError::file(path, "the trace has no copy of this source; `--source-dir DIR` shows sources under DIR")
        })
    }

    fn with_recorded_hash(&self, path: &str) -> Option<String> {
        let recorded = self.hashes.get(path)?;
        read_regular(Path::new(path)).filter(|text| source_hash(text) == *recorded)
    }
}
