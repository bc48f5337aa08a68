//! wys runs and debugs CUDA kernels from their PTX.
//!
//! Each module imports only from those listed before it.

pub mod ptx;

pub mod numeric;

pub mod trace;

pub mod machine;

pub mod gpu;

pub mod record;

pub mod replay;

pub mod checks;

pub mod diff;

pub mod debugger;

pub mod tui;

pub mod cli;
