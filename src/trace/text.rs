//! Showing text that came from a trace.

use std::borrow::Cow;

use crate::ptx::demangle;

/// Whether a character could steer a terminal, or reorder the text around it.
pub fn is_unprintable(c: char) -> bool {
    c.is_control() && !matches!(c, '\n' | '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text with such characters written as escapes.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return text.into();
    }
    let mut shown = String::new();
    text.chars().for_each(|c| if is_unprintable(c) { shown.extend(c.escape_default()) } else { shown.push(c) });
    shown.into()
}

/// A function's name without its template arguments, its parameters and its return type.
pub fn brief_name(mangled: &str) -> String {
    let full = demangle(mangled).replace("(anonymous namespace)::", "");
    let mut depth = 0u32;
    let outside_brackets = |&c: &char| {
        depth += u32::from(matches!(c, '<' | '('));
        let is_outside = depth == 0;
        depth = depth.saturating_sub(matches!(c, '>' | ')').into());
        is_outside
    };
    let plain: String = full.chars().filter(outside_brackets).collect();
    // GCC marks the copies that it specialises, as in `f() [clone .isra.0]`.
    let plain = plain.split(" [clone ").next().unwrap_or_default();
    let name = plain.trim_end_matches(" const").rsplit(' ').next().filter(|name| !name.is_empty());
    name.map_or(full, str::to_owned)
}

/// Rows with their columns lined up.
pub fn columns<const N: usize>(rows: &[[String; N]]) -> Vec<String> {
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(100));
    let line =
        |row: &[String; N]| row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect::<String>();
    rows.iter().map(|row| line(row).trim_end().to_owned()).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_clone_has_its_functions_name() {
        assert_eq!(super::brief_name("_ZN2at4copyEi.isra.0"), "at::copy");
    }
}
