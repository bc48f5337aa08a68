//! Walking through a trace's launches, with memory as each one finds it.
//!
//! A [`Walker`] stands at one launch. Every command gets its memory from one, so all start a launch from the same bytes,
//! and [`ResultSource`] is the only rule for what a launch leaves behind. [`super::binding`] puts what a trace says into the
//! machine's memory. [`Writes`] and [`writer_before`] account for what the host and the launches without PTX wrote.

mod walker;
mod writer;
mod writes;

pub use walker::{ResultSource, Walker};
pub use writer::{RegionBytes, Writer, writer_before};
pub use writes::Writes;

#[cfg(test)]
mod tests;
