//! Why a trace cannot be used.

use std::fmt::Display;

use crate::ptx::ParseError;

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

/// `"; did you mean `x`?"` for the known name most like `wanted`, or nothing if none is close.
pub fn suggestion<'a>(wanted: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    // A mangled name holds the plain one, which is what people type.
    let likeness = |name: &str| {
        let contained = if wanted.len() > 2 && name.contains(wanted) { 0.8 } else { 0.0 };
        strsim::normalized_damerau_levenshtein(wanted, name).max(contained)
    };
    let scored = known.into_iter().map(|name| (likeness(name), name)).filter(|(score, _)| *score >= 0.5);
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).map_or_else(String::new, |(_, name)| format!("; did you mean `{name}`?"))
}
