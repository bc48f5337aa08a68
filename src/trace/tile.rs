//! What `src/python/startup/_wys/tiles.py` adds, as comments, after a Triton kernel's own PTX.
//!
//! First come the names of its params. Then may come its *marked build*: a second compilation, whose PTX says where each
//! variable's elements are. The recorder saves that apart, and the debugger reads it.

/// The line between a kernel's PTX and its marked build.
const SEPARATOR: &str = "\n// wys marked build\n";

/// A module's own text, and the marked build that came after it.
pub fn split_marked_build(text: &str) -> (&str, Option<String>) {
    let Some((own, comments)) = text.split_once(SEPARATOR) else { return (text, None) };
    let lines = comments.split_inclusive('\n').map(|line| line.strip_prefix("//").unwrap_or(line));
    (own, Some(lines.collect()))
}

/// The names of the first of a Triton kernel's `count` params, from its module's own text.
pub fn triton_param_names(text: &str, count: usize) -> Option<Vec<String>> {
    /// Triton adds up to this many of its own at the end.
    const HIDDEN: usize = 2;
    let names = text.trim_end().lines().next_back()?.strip_prefix("// wys params:")?;
    let names: Vec<_> = names.split_whitespace().map(String::from).collect();
    (names.len()..=names.len() + HIDDEN).contains(&count).then_some(names)
}
