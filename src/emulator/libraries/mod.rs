//! NVIDIA's libraries, computed on the CPU. Their own code links CUDA's runtime statically, so it cannot run here.
//!
//! `api` turns each call into a [`Routine`]: a few [`Operation`]s on [`Matrix`]es. It takes its turn in a stream as a
//! kernel does, and is saved as a launch without PTX. All arithmetic is done in `f64`, and rounded once.

mod dense;
mod element;
mod epilogue;
pub mod gelu;
mod matrix;
mod operation;
pub mod philox;
mod routine;

use rustc_hash::FxHashMap;

pub use self::dense::Number;
pub use self::element::Element;
pub use self::epilogue::{Activation, Epilogue, Gradient};
pub use self::matrix::{Batch, FillMode, Matrix, Scalar, Structure};
pub use self::operation::{Operation, Product, Reduction};
pub use self::routine::Routine;
use crate::record::cubin_hash;

/// What the libraries keep for one process.
#[derive(Default)]
pub struct Libraries {
    pub blas_handles: FxHashMap<u64, BlasHandle>,
    /// The attributes of each of cuBLASLt's descriptors, by its handle or its address in the program.
    pub descriptors: FxHashMap<u64, FxHashMap<u32, Vec<u8>>>,
    /// What NVRTC or nvJitLink made each cubin from, by its hash.
    sources: FxHashMap<u128, Vec<Vec<u8>>>,
}

#[derive(Clone, Copy, Default)]
pub struct BlasHandle {
    pub stream: u64,
    pub has_scalars_on_device: bool,
    /// These only choose among cuBLAS's own kernels. They are kept to be asked for again.
    pub math_mode: u32,
    pub atomics_mode: u32,
    pub multiprocessors: u32,
}

impl Libraries {
    pub fn note_sources(&mut self, cubin: &[u8], sources: Vec<Vec<u8>>) {
        // A source may be a cubin from an earlier step.
        let sources = self.with_sources_for_cubins(sources);
        self.sources.extend(cubin_hash(cubin).map(|hash| (hash, sources)));
    }

    /// The parts of an image, with each cubin that the program compiled replaced by the PTX that it came from.
    pub fn with_sources_for_cubins(&self, parts: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
        let replace =
            |part: Vec<u8>| cubin_hash(&part).and_then(|hash| self.sources.get(&hash).cloned()).unwrap_or(vec![part]);
        parts.into_iter().flat_map(replace).collect()
    }
}
