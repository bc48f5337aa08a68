//! What kind of thing each instruction is, as far as comparing two runs of it goes.

use super::rewrite::is_store;
use super::trail::Reason;

use crate::machine::{Pc, Program, RegisterId, Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    None,
    /// From the registers of other lanes.
    InWarp,
    /// `bar.red`
    InBlock,
    /// It hands a value to a function or back.
    ToParam,
    FromParam,
    /// It chooses the next instruction.
    Control,
}

#[derive(Clone, Copy, Debug)]
pub struct Nature {
    /// Why its result would differ when its operands do not.
    pub reason: Reason,
    pub passing: Passing,
    pub is_store: bool,
    /// Whether what it stores comes from a register.
    pub is_plain_store: bool,
    /// The register that its memory operand is relative to.
    pub base: Option<RegisterId>,
}

impl Nature {
    pub fn of(program: &Program, pc: Pc) -> Self {
        let (instruction, opcode) = (program.instruction(pc), program.opcode(pc));
        let has = |names: &[&str]| program.mnemonic(pc).split(['.', ':']).any(|modifier| names.contains(&modifier));
        let reason = match opcode {
            "mov" | "cvt" if instruction.reads.is_empty() => Reason::Device,
            "cvta" | "mapa" | "alloca" | "stacksave" | "createpolicy" => Reason::Device,
            "atom" | "mbarrier" | "activemask" => Reason::Timing,
            "ld" if has(&["volatile", "relaxed", "acquire", "cv"]) => Reason::Timing,
            "ld" | "ldu" | "ldmatrix" => Reason::Loaded,
            "wmma" if has(&["load"]) => Reason::Loaded,
            _ => Reason::Computed,
        };
        let passing = match (opcode, program.role(pc)) {
            (_, Role::Branch | Role::Call { .. } | Role::Return) => Passing::Control,
            ("shfl" | "vote" | "match" | "redux" | "mma" | "wmma" | "wgmma", _) => Passing::InWarp,
            ("ldmatrix" | "stmatrix" | "movmatrix", _) => Passing::InWarp,
            ("bar" | "barrier", _) if has(&["red"]) => Passing::InBlock,
            ("st", _) if has(&["param"]) => Passing::ToParam,
            ("ld", _) if has(&["param"]) => Passing::FromParam,
            _ => Passing::None,
        };
        let is_base = |&id: &RegisterId| instruction.address.is_some_and(|at| at.base == program.register(id).slot);
        let base = instruction.reads.iter().copied().find(is_base);
        Self { reason, passing, is_store: is_store(program, pc), is_plain_store: opcode == "st", base }
    }
}
