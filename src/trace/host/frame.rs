//! The host's call stacks.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::trace::document::is_default;

/// Parts of the paths of installed headers and packages.
const LIBRARY_PATHS: [&str; 8] = [
    "/site-packages/",
    "/dist-packages/",
    "/lib/python3",
    "/usr/include/",
    "/include/c++/",
    "/include/cccl/",
    "/include/thrust/",
    "/include/cub/",
];

/// A call in the host's code, in C++ or Python.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Frame {
    /// Empty if the binary has no symbol for it.
    #[serde(skip_serializing_if = "is_default")]
    pub function: String,
    /// Without debug information, this is at most the name of the file that was compiled.
    #[serde(skip_serializing_if = "is_default")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub line: Option<u32>,
    /// The PyTorch module that the function is a method of, such as `encoder.layers.0.norm`.
    #[serde(skip_serializing_if = "is_default")]
    pub module: Option<String>,
}

impl Frame {
    /// The innermost frame of a stack that is the user's own; failing that, the innermost of all.
    pub fn users(stack: &[Self]) -> Option<&Self> {
        stack.iter().find(|frame| frame.is_users()).or(stack.first())
    }

    /// Whether its file is known, and is not an installed library's, nor code that Python made at run time.
    pub fn is_users(&self) -> bool {
        let is_foreign = |file: &String| file == "<string>" || LIBRARY_PATHS.iter().any(|part| file.contains(part));
        !self.file.as_ref().is_none_or(is_foreign)
    }
}

impl fmt::Display for Frame {
    /// Such as `main at app.cu:12`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.function.is_empty() { "an unnamed function" } else { &self.function })?;
        if let Some(module) = &self.module {
            // The modules of a `Sequential` have only numbers for names.
            let kind = if module.starts_with(|first: char| first.is_ascii_digit()) { "module " } else { "" };
            write!(f, " of {kind}{module}")?;
        }
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, " at {file}:{line}"),
            (Some(file), None) => write!(f, " in {file}"),
            (None, _) => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_compiled_models_launch_belongs_to_the_users_line() {
        let frame = |file: &str| Frame { function: "f".into(), file: Some(file.into()), line: Some(1), module: None };
        let stack = ["<string>", "/env/site-packages/torch/wrapper.py", "/home/train.py"].map(frame);
        assert_eq!(Frame::users(&stack), Some(&stack[2]));
    }
}
