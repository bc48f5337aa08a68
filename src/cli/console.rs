//! All that `wys` prints goes through here, so that control characters in a trace cannot steer the terminal.

use std::fmt::Display;
use std::io::{self, Write};

use serde::Serialize;

use crate::trace::{columns, printable};

/// Prints a line of results.
pub fn say(line: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable(&line.to_string()))
}

/// Prints a line to standard error. If even that fails, there is nobody left to tell.
pub fn warn(line: impl Display) {
    let _ = writeln!(io::stderr(), "{}", printable(&line.to_string()));
}

pub fn json(value: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string_pretty(value)?)
}

/// Prints rows with their columns lined up.
pub fn table<const N: usize>(rows: &[[String; N]]) -> io::Result<()> {
    say(columns(rows).join("\n"))
}
