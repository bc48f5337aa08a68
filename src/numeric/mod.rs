//! What an H100 computes on one value or tile: pure functions, no machine state.

pub mod format;
