//! A launch's code as the checkers see it: the IR, and the questions that several of them ask of it.

use std::cell::RefCell;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use crate::ir::{
    AsyncCopy, Barrier, Fence, Hint, Instruction, MatrixFamily, MatrixMultiply, MatrixOp, Operation, Pc,
    TensorMemoryOp, Unit, Warp, WarpOp,
};
use crate::machine::Program;

/// What part an instruction plays in memory accesses and synchronisation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    Load,
    Store,
    Atomic,
    /// `ld.param` and `st.param`.
    Param,
    /// `ldmatrix`, `stmatrix`, `wmma.load`, `wmma.store`, `tcgen05.ld` and `tcgen05.st`, by which a whole warp reaches memory together.
    MatrixTransfer,
    /// It starts asynchronous work, waits for some, or uses an mbarrier.
    Asynchronous,
    /// `printf`, `st.bulk`, `discard`, and the instructions that edit tensor maps or manage tensor memory.
    OtherAccess,
    /// Any fence but a proxy fence.
    Fence,
    BlockBarrier,
    ClusterArrive,
    ClusterWait,
    /// `bar.warp.sync`
    WarpBarrier,
    /// `shfl.sync` and its kin, which have a mask of members.
    WarpCollective,
    /// It works on registers alone, or changes the flow of control.
    Other,
}

impl Category {
    #[inline]
    pub fn of(instruction: &Instruction) -> Self {
        use Operation::*;

        use crate::ir::SystemCall::{AlignedMalloc, AssertFail, Free, Malloc};
        match &instruction.operation {
            _ if instruction.effects.asynchrony.is_some() => Self::Asynchronous,
            AsyncCopy(_) | AsyncGroup(_) => Self::Asynchronous,
            Load(transfer) | Store(transfer) if transfer.is_param => Self::Param,
            Load(_) => Self::Load,
            Store(_) => Self::Store,
            Atomic(_) => Self::Atomic,
            Texture(op) => match (op.reads_memory(), op.writes_memory()) {
                (true, true) => Self::Atomic,
                (true, false) => Self::Load,
                (false, true) => Self::Store,
                (false, false) => Self::Other,
            },
            Matrix(MatrixOp::Load { .. } | MatrixOp::LoadFragment { .. }) => Self::MatrixTransfer,
            Matrix(MatrixOp::Store { .. } | MatrixOp::StoreFragment { .. }) => Self::MatrixTransfer,
            TensorMap(_) | Hint(self::Hint::Discard) => Self::OtherAccess,
            SystemCall(call) if !matches!(call, AssertFail | Malloc | AlignedMalloc | Free) => Self::OtherAccess,
            Fence(self::Fence::Memory(_) | self::Fence::SharedOnly(_) | self::Fence::MbarrierInit(_)) => Self::Fence,
            Barrier(self::Barrier::Block { .. }) => Self::BlockBarrier,
            Barrier(self::Barrier::Warp) => Self::WarpBarrier,
            Barrier(self::Barrier::ClusterArrive(_)) => Self::ClusterArrive,
            Barrier(self::Barrier::ClusterWait) => Self::ClusterWait,
            Warp(warp) if warp.has_members => Self::WarpCollective,
            Warp(_) | Matrix(MatrixOp::Transpose | MatrixOp::Multiply(_)) => Self::Other,
            Fence(self::Fence::Proxy(_)) | Mbarrier(..) => Self::Other,
            Move | Pack | Unpack | Select | SelectBySign { .. } | Pointer(_) => Self::Other,
            Integer(..) | Bits(..) | Float(..) | FloatPairs(..) | MixedFloat(..) => Self::Other,
            Convert(_) | Compare(_) | Video(_) => Self::Other,
            Branch(_) | Switch(_) | Call(_) | SystemCall(_) | Return | Exit | Trap => Self::Other,
            Stack(_) | Sleep | Hint(_) | Refused(_) => Self::Other,
            Matrix(MatrixOp::LoadBytes { .. } | MatrixOp::StoreBytes(_)) => Self::MatrixTransfer,
            TensorMemory(TensorMemoryOp::Load(..) | TensorMemoryOp::Store(_)) => Self::MatrixTransfer,
            TensorMemory(_) | BulkClear => Self::OtherAccess,
            CancelQuery(_) => Self::Other,
        }
    }

    /// Whether the machine may report accesses of such an instruction that a checker cares about.
    pub fn accesses_memory(self) -> bool {
        use Category::*;
        match self {
            Load | Store | Atomic | MatrixTransfer | Asynchronous | OtherAccess => true,
            Param | Fence | BlockBarrier | ClusterArrive | ClusterWait | WarpBarrier | WarpCollective | Other => false,
        }
    }
}

pub fn as_matrix_multiply(instruction: &Instruction) -> Option<&MatrixMultiply> {
    if let Operation::Matrix(MatrixOp::Multiply(multiply)) = &instruction.operation { Some(multiply) } else { None }
}

/// Whether it is a `wgmma.mma_async`.
pub fn is_wgmma(instruction: &Instruction) -> bool {
    as_matrix_multiply(instruction).is_some_and(|multiply| matches!(multiply.family, MatrixFamily::Wgmma { .. }))
}

/// Whether it is a `cp.async.bulk` or a `cp.reduce.async.bulk`, of a tensor or not.
#[inline]
pub fn is_bulk_copy(instruction: &Instruction) -> bool {
    use AsyncCopy::*;
    matches!(instruction.operation, Operation::AsyncCopy(Bulk { .. } | TensorLoad { .. } | TensorStore { .. }))
}

#[inline]
pub fn is_discard(instruction: &Instruction) -> bool {
    matches!(instruction.operation, Operation::Hint(Hint::Discard))
}

pub fn is_shuffle(instruction: &Instruction) -> bool {
    matches!(instruction.operation, Operation::Warp(Warp { op: WarpOp::Shuffle(_), .. }))
}

/// Whether it is any form of `mov`.
pub fn is_move(instruction: &Instruction) -> bool {
    matches!(instruction.operation, Operation::Move | Operation::Pack | Operation::Unpack)
}

pub struct Code<'p> {
    pub program: &'p Program,
    pub ir: &'p Unit,
    /// What can follow each instruction that has been asked about.
    reachable: RefCell<FxHashMap<Pc, FixedBitSet>>,
}

impl<'p> Code<'p> {
    pub fn new(program: &'p Program) -> Self {
        Self { program, ir: &program.ir, reachable: RefCell::default() }
    }

    #[inline]
    pub fn at(&self, pc: Pc) -> &'p Instruction {
        self.ir.instruction(pc)
    }

    pub fn instructions(&self) -> impl DoubleEndedIterator<Item = (Pc, &'p Instruction)> + use<'p> {
        self.ir.instructions_in(self.ir.all_code())
    }

    pub fn any(&self, test: impl Fn(&Instruction) -> bool) -> bool {
        self.ir.instructions.iter().any(test)
    }

    pub fn is_result_used(&self, instruction: &Instruction) -> bool {
        instruction.writes.iter().any(|&id| !self.ir.def_use.readers(id).is_empty())
    }

    /// Whether `to` can follow `from` in one call of their function.
    pub fn reaches(&self, from: Pc, to: Pc) -> bool {
        self.reachable.borrow_mut().entry(from).or_insert_with(|| self.ir.reachable_from([from]))[to as usize]
    }

    /// Whether `later` can follow `earlier`, and not the other way round.
    pub fn is_past(&self, earlier: Pc, later: Pc) -> bool {
        self.reaches(earlier, later) && !self.reaches(later, earlier)
    }
}
