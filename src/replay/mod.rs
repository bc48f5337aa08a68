//! Running a trace's launches, on either backend.

mod backend;
pub mod binding;
mod children;
pub mod last_writer;
mod lost_pointer;
mod results;
mod trial;
pub mod walk;

pub use backend::{Backend, Ending, Failure, Ran};
pub use children::{UnlistedChildren, has_unlisted_children};
pub use lost_pointer::lost_pointer;
pub use results::save_results;
pub use trial::run_and_undo;

use crate::trace::TraceError;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Trace(#[from] TraceError),
    #[error("launch {wanted} needs the result of launch {earlier}, which is not recorded and did not finish: {why}")]
    EarlierLaunch { wanted: usize, earlier: usize, why: String },
    #[error("launch {number}: {cause}")]
    Gpu { number: usize, cause: crate::gpu::GpuError },
    /// With where it was, if that is known.
    #[error("stopped{}", .0.as_ref().map_or(String::new(), |place| format!(" at {place}")))]
    Interrupted(Option<String>),
}

/// How many threads the interpreter uses, unless the user says otherwise.
pub fn all_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
