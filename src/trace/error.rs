//! Why a trace cannot be used.

use std::fmt::Display;

use super::brief_name;
use crate::ptx::{Module, ParseError};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TraceError {
    #[error("{path}: {cause}")]
    File { path: String, cause: String },
    #[error("launch {number}: {cause}")]
    Launch { number: usize, cause: String },
    #[error("there is no launch {number}: the trace has {count}, numbered from 0")]
    NoSuchLaunch { number: usize, count: usize },
    #[error(transparent)]
    Ptx(#[from] ParseError),
}

impl TraceError {
    pub fn file(path: impl Display, cause: impl Display) -> Self {
        Self::File { path: path.to_string(), cause: cause.to_string() }
    }

    pub fn launch(number: usize, cause: impl Display) -> Self {
        Self::Launch { number, cause: cause.to_string() }
    }
}

/// The one of `known` whose name is most like `wanted`, if any is close.
fn nearest<T>(wanted: &str, known: impl IntoIterator<Item = T>, name_of: impl Fn(&T) -> &str) -> Option<T> {
    // Comparing takes the product of the two lengths.
    fn start(name: &str) -> &str {
        &name[..name.floor_char_boundary(200)]
    }
    // A mangled name holds the plain one, which is what people type.
    let likeness = |name: &str| {
        if name.eq_ignore_ascii_case(wanted) {
            return 1.0;
        }
        let contained = if wanted.len() > 2 && name.contains(wanted) { 0.8 } else { 0.0 };
        strsim::normalized_damerau_levenshtein(start(wanted), start(name)).max(contained)
    };
    let scored = known.into_iter().map(|item| (likeness(name_of(&item)), item)).filter(|(score, _)| *score >= 0.5);
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, item)| item)
}

/// `"; did you mean `x`?"` for the known name most like `wanted`, or nothing if none is close.
pub fn suggestion<'a>(wanted: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    nearest(wanted, known, |name| name).map_or_else(String::new, |name| format!("; did you mean `{name}`?"))
}

/// As [`suggestion`], for a kernel by its mangled or its plain name. If none is close, it names the first few.
pub(super) fn kernel_suggestion(wanted: &str, module: &Module) -> String {
    const SHOWN: usize = 5;
    let names = || module.kernels().map(|kernel| kernel.name.as_str());
    let spellings = names().flat_map(|name| [(name.to_owned(), name), (brief_name(name), name)]);
    match (nearest(wanted, spellings, |(spelling, _)| spelling), names().count()) {
        (Some((_, name)), _) => format!("; did you mean `{name}`?"),
        (None, 0) => ", nor any other".into(),
        (None, count) => {
            let more = if count > SHOWN { format!(" and {} more", count - SHOWN) } else { String::new() };
            format!("; it has `{}`{more}", names().take(SHOWN).collect::<Vec<_>>().join("`, `"))
        }
    }
}
