//! What the checks need to know about each instruction, read from its text.

use std::cell::RefCell;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::machine::{Instruction, Pc, Program, RegisterId, Registers, Slot};
use crate::ptx::{self, Operand, Statement, Type};

/// The threads with which an operation can synchronise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Block,
    Cluster,
    Device,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Load,
    Store,
    Atomic,
    /// `ld.param` and `st.param`, by name.
    Parameter,
    /// `ldmatrix`, `stmatrix` and the like, by which a warp reaches memory as one.
    MatrixMove,
    /// It has an [`Instruction::asynchrony`].
    Asynchronous,
    /// Anything else that may reach memory.
    OtherAccess,
    Fence,
    BlockBarrier,
    ClusterArrive,
    ClusterWait,
    /// `bar.warp.sync`, whose only operand is a mask.
    WarpBarrier,
    /// `shfl.sync` and its kin, whose last operand is a mask.
    Collective,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Register(RegisterId, Slot),
    Constant(u64),
    /// A special register, a name or `_`.
    Other,
}

impl Source {
    #[inline]
    pub fn value(self, registers: &Registers, lane: usize) -> u64 {
        match self {
            Self::Register(_, slot) => registers.get(slot, lane),
            Self::Constant(bits) => bits,
            Self::Other => 0,
        }
    }

    pub fn register(self) -> Option<RegisterId> {
        if let Self::Register(id, _) = self { Some(id) } else { None }
    }
}

pub struct Site<'p> {
    pub info: &'p Instruction,
    pub syntax: ptx::Instruction<'p>,
    pub role: Role,
    /// The parts of each operand; of an address, its base and then any coordinates.
    pub operands: Vec<SmallVec<[Source; 1]>>,
    /// The modifiers that are types, in order.
    pub types: SmallVec<[Type; 2]>,
    /// `None` for a weak access.
    pub scope: Option<Scope>,
    pub acquires: bool,
    pub releases: bool,
}

impl<'p> Site<'p> {
    fn new(program: &'p Program, info: &'p Instruction, syntax: ptx::Instruction<'p>) -> Self {
        let has = |name| syntax.modifiers.contains(&name);
        let is_param = syntax.modifiers.iter().any(|name| name.starts_with("param"));
        let role = match syntax.opcode {
            _ if info.asynchrony.is_some() => Role::Asynchronous,
            "ld" | "st" if is_param => Role::Parameter,
            "ld" | "ldu" => Role::Load,
            "st" => Role::Store,
            "atom" | "red" => Role::Atomic,
            "ldmatrix" | "stmatrix" | "wmma" if !has("mma") => Role::MatrixMove,
            "tensormap" => Role::OtherAccess,
            "call" if syntax.operands.iter().any(|operand| operand.name() == Some("vprintf")) => Role::OtherAccess,
            "fence" | "membar" if !has("proxy") => Role::Fence,
            "bar" | "barrier" if has("warp") => Role::WarpBarrier,
            "barrier" if has("cluster") && has("wait") => Role::ClusterWait,
            "barrier" if has("cluster") => Role::ClusterArrive,
            "bar" | "barrier" => Role::BlockBarrier,
            "shfl" | "vote" | "match" | "redux" | "elect" if has("sync") => Role::Collective,
            _ => Role::Other,
        };
        let is_strong = ["volatile", "relaxed", "acquire", "release"].into_iter().any(has);
        let scope = (is_strong || matches!(role, Role::Atomic | Role::Fence)).then(|| match () {
            _ if has("cta") => Scope::Block,
            _ if has("cluster") => Scope::Cluster,
            _ => Scope::Device,
        });
        let does_both = has("acq_rel") || role == Role::Fence && !has("acquire") && !has("release");
        let (acquires, releases) = (does_both || has("acquire"), does_both || has("release"));
        let types: SmallVec<_> = syntax.modifiers.iter().filter_map(|name| Type::from_name(name)).collect();
        let parts = |operand| {
            let mut parts = SmallVec::new();
            flatten(program, info, types.last().copied().unwrap_or(Type::B32), operand, &mut parts);
            parts
        };
        let operands = syntax.operands.iter().map(parts).collect();
        Self { info, syntax, role, operands, types, scope, acquires, releases }
    }

    pub fn opcode(&self) -> &'p str {
        self.syntax.opcode
    }

    pub fn has(&self, modifier: &str) -> bool {
        self.syntax.modifiers.contains(&modifier)
    }

    pub fn parts(&self, operand: usize) -> &[Source] {
        self.operands.get(operand).map_or(&[], |parts| parts)
    }

    /// The first part of an operand.
    pub fn operand(&self, operand: usize) -> Source {
        self.parts(operand).first().copied().unwrap_or(Source::Other)
    }

    /// The indices of the operands that are addresses.
    pub fn addresses(&self) -> impl Iterator<Item = usize> {
        (0..self.operands.len()).filter(|&index| matches!(self.syntax.operands[index], Operand::Address { .. }))
    }

    /// Its first type.
    pub fn ty(&self) -> Type {
        self.types.first().copied().unwrap_or(Type::B32)
    }

    pub fn may_reach_memory(&self) -> bool {
        use Role::*;
        matches!(self.role, Load | Store | Atomic | MatrixMove | Asynchronous | OtherAccess)
    }

    /// The lane that a lane of a `shfl` reads.
    pub fn shuffled_lane(&self, registers: &Registers, lane: usize) -> usize {
        let Some((mode, choice)) = self.info.shuffle else { return lane };
        let [b, c] = choice.map(|slot| registers.get(slot, lane) as u32);
        mode.source(lane as u32, b, c).0 as usize
    }
}

fn flatten(program: &Program, info: &Instruction, ty: Type, operand: &Operand, parts: &mut SmallVec<[Source; 1]>) {
    match operand {
        Operand::Name { name, .. } | Operand::Address { base: Some(name), .. } => {
            let suffix = if let Operand::Name { suffix, .. } = operand { *suffix } else { None };
            let first = parts.len();
            for &id in info.reads.iter().chain(&info.writes) {
                // The elements of a vector register are named `v.x` and so on.
                let register = program.register(id);
                let is_named = match register.name.split_once('.') {
                    Some((vector, element)) => vector == *name && suffix.is_none_or(|suffix| suffix == element),
                    None => register.name == *name,
                };
                let source = Source::Register(id, register.slot);
                if is_named && !parts[first..].contains(&source) {
                    parts.push(source);
                }
            }
            if parts.len() == first {
                parts.push(Source::Other);
            }
            if let Operand::Address { rest, .. } = operand {
                rest.iter().for_each(|item| flatten(program, info, Type::S32, item, parts));
            }
        }
        Operand::Constant(constant) => parts.push(constant.bits_as(ty).map_or(Source::Other, Source::Constant)),
        Operand::Not(inner) | Operand::Negated(inner) => flatten(program, info, ty, inner, parts),
        Operand::Pair(a, b) => [a, b].into_iter().for_each(|part| flatten(program, info, ty, part, parts)),
        Operand::Vector(items) | Operand::List(items) => {
            items.iter().for_each(|item| flatten(program, info, ty, item, parts))
        }
        _ => parts.push(Source::Other),
    }
}

/// The sites of a program, by [`Pc`].
pub struct Sites<'p> {
    pub program: &'p Program,
    pub all: Vec<Site<'p>>,
    reachable: RefCell<FxHashMap<Pc, FixedBitSet>>,
}

impl<'p> Sites<'p> {
    pub fn new(program: &'p Program) -> Result<Self, ptx::ParseError> {
        let mut all = Vec::with_capacity(program.instructions.len());
        for function in &program.functions {
            let statements = program.module.statements(program.declaration(function))?;
            let mut written = statements.into_iter().filter_map(|statement| match statement {
                Statement::Instruction(syntax) => Some(syntax),
                _ => None,
            });
            for info in function.code.clone().map(|pc| program.instruction(pc)) {
                let (span, (guard, modifiers, operands)) = (info.span.clone(), Default::default());
                let closing_brace = ptx::Instruction { span, guard, opcode: "ret", modifiers, operands };
                all.push(Site::new(program, info, written.next().unwrap_or(closing_brace)));
            }
        }
        Ok(Self { program, all, reachable: RefCell::default() })
    }

    #[inline]
    pub fn at(&self, pc: Pc) -> &Site<'p> {
        &self.all[pc as usize]
    }

    /// Whether all lanes go from this instruction to the next, with nothing else run by them between.
    pub fn goes_straight_on(&self, pc: Pc) -> bool {
        matches!(self.program.role(pc), crate::machine::Role::Plain)
    }

    /// Whether `later` can follow `earlier` in one call of their function, and not the other way round.
    pub fn is_past(&self, earlier: Pc, later: Pc) -> bool {
        self.reaches(earlier, later) && !self.reaches(later, earlier)
    }

    pub fn reaches(&self, from: Pc, to: Pc) -> bool {
        self.reachable.borrow_mut().entry(from).or_insert_with(|| self.reachable_from(vec![from]))[to as usize]
    }

    fn reachable_from(&self, mut stack: Vec<Pc>) -> FixedBitSet {
        let mut seen = FixedBitSet::with_capacity(self.all.len() + 1);
        while let Some(pc) = stack.pop() {
            stack.extend(self.program.successors(pc).into_iter().filter(|&next| !seen.put(next as usize)));
        }
        seen
    }

    /// The conditional branches that can follow a barrier or a collective, and are in no loop. A thread that comes to one
    /// has not simply returned.
    pub fn late_branches(&self) -> impl Iterator<Item = Pc> {
        let is_meeting = |site: &Site| matches!(site.role, Role::BlockBarrier | Role::WarpBarrier | Role::Collective);
        let sites = || (0..).zip(&self.all);
        let mut late = self.reachable_from(sites().filter(|(_, site)| is_meeting(site)).map(|(pc, _)| pc).collect());
        for (pc, _) in sites() {
            let heads = self.program.successors(pc).into_iter().filter(|&next| next <= pc);
            heads.for_each(|head| late.remove_range(head as usize..pc as usize + 1));
        }
        let is_branch = |site: &Site| site.opcode() == "bra" && site.info.guard.is_some();
        sites().filter(move |&(pc, site)| late[pc as usize] && is_branch(site)).map(|(pc, _)| pc)
    }
}
