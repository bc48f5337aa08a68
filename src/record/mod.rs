//! Programs to traces.
//!
//! A [`Recorder`] turns what a program does into a trace. It is told of memory through a [`Process`], and of each
//! launch twice, before and after; then it looks at the [`Device`] for what changed. It knows nothing of CUDA. On a
//! GPU, [`remote`] drives it, from a hook inside the program (`hook/`, which `build.rs` compiles). Without one, the
//! emulator does, and is the device too. Either way [`program`] runs the program, and a [`Writer`] fills the
//! [`Destination`].

pub mod abi;
mod contents;
mod destination;
#[cfg(unix)]
#[path = "hook/eager.rs"]
mod eager;
mod hook_events;
mod journal;
mod ledger;
mod modules;
mod names;
#[cfg(target_os = "linux")]
mod output;
mod page_table;
mod polling;
mod process;
#[cfg(target_os = "linux")]
pub mod program;
mod range_map;
mod recorder;
#[cfg(unix)]
pub mod remote;
pub mod site;
pub mod textures;
mod topological;
pub mod wire;
mod writer;

use std::io;
use std::ops::Range;

pub use contents::LARGEST_READ;
pub use destination::Destination;
pub use modules::*;
pub use process::Process;
pub use range_map::RangeMap;
pub use recorder::{Recorder, Started, Summary, is_named_as_test};
pub use topological::topological_order;
pub use writer::Writer;

use crate::trace::document::VariableArea;

/// The device of a program that is stopped at a launch.
pub trait Device {
    /// A hash of each range, to be compared only with earlier ones of the same range.
    fn fingerprints(&mut self, ranges: Vec<Range<u64>>) -> io::Result<Vec<u64>>;
    fn read(&mut self, range: Range<u64>) -> io::Result<Vec<u8>>;
    /// The same bytes without a copy, if they are in this process.
    fn in_place(&self, _: &Range<u64>) -> Option<&[u8]> {
        None
    }
    /// The PTX, cubin or fatbin that the kernel was loaded from.
    fn image(&mut self) -> io::Result<Vec<u8>>;
    /// The addresses of these variables of the kernel's module.
    fn variables(&mut self, names: Vec<String>) -> io::Result<Vec<Option<u64>>>;
    /// Where all those variables lie, if a replay can put them there too. A GPU has a layout of its own.
    fn variable_area(&self) -> Option<VariableArea> {
        None
    }
}

#[cfg(test)]
mod tests;
