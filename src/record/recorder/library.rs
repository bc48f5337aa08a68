//! Telling the kernels of PyTorch and of NVIDIA's libraries from the user's, who can be told how to build theirs with PTX.

use crate::record::Process;
use crate::record::wire::Site;
use crate::trace::brief_name;

/// The starts of the names of those libraries' files, and of some of their kernels.
const FILES: [&str; 4] = ["libtorch_cuda", "libcublas", "libcudnn", "libnccl"];
const KERNELS: [&str; 4] = ["cublas", "cudnn", "nccl", "nvjet_"];

/// Whether a launch is made by one of those libraries. `None` if that is unknown, or if it is a graph of anyone's kernels.
pub fn is_made_by_library(process: &Process, site: &Site) -> Option<bool> {
    let file = process.memory_map.caller(&site.return_addresses).filter(|_| !site.call.contains("Graph"))?;
    Some(FILES.iter().any(|start| file.starts_with(start)))
}

/// For the process's latest launch. Its caller tells more than its name, since a user's kernel may be called `cublas_like`.
pub fn is_library_kernel(process: &Process, kernel: &str) -> bool {
    let name = brief_name(kernel);
    let has_library_prefix = || KERNELS.iter().any(|start| name.starts_with(start));
    name.starts_with("at::native::") || process.is_launched_by_library.unwrap_or_else(has_library_prefix)
}
