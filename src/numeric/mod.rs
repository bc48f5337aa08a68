//! What an H100 computes on one value or tile: pure functions, no machine state.

pub mod atomic;
pub mod compare;
pub mod convert;
pub mod double;
pub mod float;
pub mod format;
pub mod half;
pub mod integer;
pub mod sfu;
pub mod single;
pub mod tensor;
pub mod video;
