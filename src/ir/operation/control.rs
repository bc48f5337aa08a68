//! Calls, the stack, and instructions that only advise the hardware.

use super::Operation;

/// An index into [`crate::ir::Unit::instructions`].
pub type Pc = u32;

/// An index into [`crate::ir::Unit::functions`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FunctionId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    Direct(FunctionId),
    /// Source `a` is the function's address.
    Indirect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SystemCall {
    /// `vprintf(format, arguments)`
    Printf,
    /// `__assertfail(condition, file, line, function, character size)`
    AssertFail,
    Malloc,
    /// `__cuda_syscall_aligned_malloc(size, alignment)`
    AlignedMalloc,
    Free,
    /// `cudaGraphSetConditional(handle, value)`. Without a GPU, a handle is the address of its value.
    SetConditional,
    /// With `has_own_stream`, stream 0 is the thread's own and not its block's.
    Runtime {
        call: RuntimeCall,
        has_own_stream: bool,
    },
}

/// A function of CUDA's device runtime. Its arguments are those that CUDA's header declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuntimeCall {
    /// The first half of `<<<>>>`, which gives a buffer for the params.
    PrepareLaunch,
    /// The second half, which starts the kernel.
    LaunchPrepared,
    /// The same two steps, where the second names the kernel and its shape.
    AllocateParams,
    Launch,
    MakeStream,
    EndStream,
    MakeEvent,
    EndEvent,
    RecordEvent,
    WaitForEvent,
    Malloc,
    Free,
    /// These two work in one, two or three dimensions, and are launches too.
    Copy,
    Set,
    TakeLastError,
    PeekAtLastError,
    ErrorName,
    ErrorString,
    GetDevice,
    CountDevices,
    GetAttribute,
    GetVersion,
}

impl Operation {
    pub fn launches_child(&self) -> bool {
        use RuntimeCall::*;
        matches!(self, Self::SystemCall(SystemCall::Runtime { call: LaunchPrepared | Launch | Copy | Set, .. }))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackOp {
    /// `alloca`: `d` is the local address of `a` more bytes.
    Allocate { align: u32 },
    /// `stacksave`: `d` is the top of the stack.
    Save,
    /// `stackrestore`: `a` becomes the top of the stack.
    Restore,
}

/// An instruction that cannot change what a kernel computes here. Its sources are not decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hint {
    /// `prefetch` and `prefetchu`.
    Prefetch,
    /// `cp.async.bulk.prefetch`
    BulkPrefetch,
    /// `applypriority`
    Eviction,
    /// `discard`: a weak write of 128 indeterminate bytes at `[p]`, which only the checks notice.
    Discard,
    /// `createpolicy`: `d` is an opaque value.
    CreatePolicy,
    /// `griddepcontrol.launch_dependents`. Launches run one after another.
    LaunchDependents,
    /// `griddepcontrol.wait`
    WaitForPrerequisites,
    /// `setmaxnreg`
    RegisterLimit,
    /// `pmevent`
    PerformanceEvent,
}
