//! What usually mends each kind of defect, in the words of the kernel's language.

use super::finding::Kind;
use crate::ir::Unit;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fix {
    GuardIndex,
    SizeSharedMemory,
    ConvertAddress,
    CopyToDevice,
    Align,
    AlignRows,
    FreeLater,
    Initialise,
    SyncWarp,
    SyncBlock,
    OrderBlocks,
    OneWriter,
    WidenScope,
    MatchSizes,
    WaitForWork,
    WaitForCommit,
    WaitForTensorMemory,
    OwnLanes,
    Deallocate,
    OutliveGuests,
    CoherentLoad,
    UniformBarrier,
    MatchMask,
    LaunchCooperatively,
    AvoidOverflow,
    AvoidZero,
    HandleInfinity,
    StayInDomain,
}

impl Fix {
    /// The fix for a finding whose checker names none.
    pub(super) fn usual_for(kind: Kind) -> Option<Self> {
        match kind {
            Kind::OutOfBounds => Some(Self::GuardIndex),
            Kind::Misaligned => Some(Self::Align),
            Kind::UseAfterFree => Some(Self::FreeLater),
            Kind::Uninitialised => Some(Self::Initialise),
            Kind::Barrier => Some(Self::UniformBarrier),
            Kind::WarpMask => Some(Self::MatchMask),
            _ => None,
        }
    }

    pub(super) fn text_for(self, ir: &Unit) -> &'static str {
        self.in_triton().filter(|_| ir.is_from_triton()).unwrap_or(self.text())
    }

    fn in_triton(self) -> Option<&'static str> {
        Some(match self {
            Self::GuardIndex => "give the access a `mask=` that covers every dimension, and check its strides",
            Self::Initialise => "give a masked load an `other=`, or make the tensor with `zeros` and not `empty`",
            Self::SyncWarp | Self::SyncBlock => "put `tl.debug_barrier()` between the two, or write to another tensor",
            Self::OrderBlocks => "programs run in no order: write to another tensor, or split the kernel in two",
            Self::OneWriter => "check that each program has offsets of its own, or use `tl.atomic_add` and its kin",
            _ => return None,
        })
    }

    pub fn text(self) -> &'static str {
        match self {
            Self::GuardIndex => "test the index against the length first, and check the size that was allocated",
            Self::SizeSharedMemory => "check the index, and the size of the array or the launch's dynamic shared bytes",
            Self::ConvertAddress => "convert the address with `cvta.shared`, or use the instruction for shared memory",
            Self::CopyToDevice => "copy it to memory from `cudaMalloc`; so too for each pointer inside a struct",
            Self::Align => "use a narrower access here, or make the pointer and its offset multiples of the size",
            Self::AlignRows => {
                "start each row at a multiple of 16 bytes: pad by 8 halves or 4 floats, and use `alignas(32)`"
            }
            Self::FreeLater => "free the memory after its last use, and replace every copy of the old pointer",
            Self::Initialise => "set it before this read: new memory and variables do not start as zero",
            Self::SyncWarp => "put `__syncwarp()` between the two: the lanes of a warp need not run in step",
            Self::SyncBlock => "put `__syncthreads()` between the two; in a loop, also before the next round writes",
            Self::OrderBlocks => {
                "blocks run in no order: split the kernel in two, or pass a flag with release and acquire"
            }
            Self::OneWriter => "give each thread an element of its own, or use an atomic operation",
            Self::WidenScope => "give both accesses a scope that holds both threads, such as the device's",
            Self::MatchSizes => "use atomic accesses of one size for these bytes",
            Self::WaitForWork => "wait for its group or mbarrier first, and then meet the other threads at a barrier",
            Self::WaitForCommit => "follow it with `tcgen05.commit`, and wait for that mbarrier first",
            Self::WaitForTensorMemory => "follow it with `tcgen05.wait::ld` or `tcgen05.wait::st`, before any barrier",
            Self::OwnLanes => "add `32 * (warp % 4) << 16` to the address, with the warp's number in its block",
            Self::Deallocate => "call `tcgen05.dealloc` from one warp, once all have finished with the memory",
            Self::OutliveGuests => "before the block exits, wait for its bulk stores and call `cluster.sync()`",
            Self::CoherentLoad => "use a plain load: drop `__ldg`, or the `const __restrict__` of this pointer",
            Self::UniformBarrier => {
                "move the barrier out of the condition, so that every thread of the block comes to it"
            }
            Self::MatchMask => "let all lanes of the mask come here, or take the mask from `__ballot_sync` beforehand",
            Self::LaunchCooperatively => {
                "launch no more blocks than fit, as `cudaLaunchCooperativeKernel` ensures, and loop over the work"
            }
            Self::AvoidOverflow => {
                "scale or clamp the inputs, or use a wider type; in a softmax, check the maximum that is subtracted"
            }
            Self::AvoidZero => "find why the divisor, or the logarithm's input, is zero or tiny; clamp it from below",
            Self::HandleInfinity => {
                "find why an input is infinite; if a wholly masked row gives `-inf - -inf`, mask with a finite number"
            }
            Self::StayInDomain => "guard against `0 / 0`, and against the root or logarithm of a negative number",
        }
    }
}
