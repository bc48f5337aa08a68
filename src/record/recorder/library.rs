//! Telling the kernels of PyTorch and of NVIDIA's libraries from the user's, who can be told how to build theirs with PTX.

use crate::record::Process;
use crate::trace::brief_name;

/// The starts of the names of those libraries' files, and of their kernels.
const FILES: [&str; 4] = ["libtorch", "libcublas", "libcudnn", "libnccl"];
const KERNELS: [&str; 4] = ["cublas", "cudnn", "nccl", "nvjet_"];

pub fn is_library_file(name: &str) -> bool {
    FILES.iter().any(|start| name.starts_with(start))
}

/// For the process's latest launch. The caller alone does not tell, since PyTorch launches graphs of anyone's kernels.
/// Nor does the name alone, outside PyTorch's namespace, since a user's kernel may be called `cublas_like`.
pub fn is_library_kernel(process: &Process, kernel: &str) -> bool {
    let name = brief_name(kernel);
    name.starts_with("at::native::") || !process.is_launch_users && KERNELS.iter().any(|start| name.starts_with(start))
}
