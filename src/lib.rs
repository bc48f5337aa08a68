//! wys runs and debugs CUDA kernels from their PTX.
//!
//! Each module imports only from those listed before it.

pub mod numeric;
pub mod ptx;
pub mod trace;
