//! Programs to traces.
//!
//! A [`Recorder`] turns what a program does into a trace. It is told of memory through a [`Process`], and of each
//! launch twice, before and after; then it looks at the [`Device`] for what changed. It knows nothing of CUDA. On a
//! GPU, [`program`] drives it, from a hook inside the program (`hook/`, which `build.rs` compiles). Without one,
//! [`cpu`] does, and is the device too.

pub mod abi;
mod contents;
#[cfg(target_os = "linux")]
pub mod cpu;
mod ledger;
mod modules;
mod process;
#[cfg(target_os = "linux")]
pub mod program;
mod recorder;
#[cfg(unix)]
pub mod remote;
pub mod wire;
mod writer;

use std::io;
use std::ops::Range;

pub use process::Process;
pub use recorder::{Recorder, Started, Summary};
pub use writer::Writer;

/// The device of a program that is stopped at a launch.
pub trait Device {
    /// A hash of each range, to be compared only with earlier ones of the same range.
    fn fingerprints(&mut self, ranges: Vec<Range<u64>>) -> io::Result<Vec<u64>>;
    fn read(&mut self, range: Range<u64>) -> io::Result<Vec<u8>>;
    /// The PTX, cubin or fatbin that the kernel was loaded from.
    fn image(&mut self) -> io::Result<Vec<u8>>;
    /// The addresses of these variables of the kernel's module.
    fn variables(&mut self, names: Vec<String>) -> io::Result<Vec<Option<u64>>>;
}

#[cfg(test)]
mod tests;
