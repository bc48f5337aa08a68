//! Decoding one instruction: taking its modifiers, and giving it its op and flow. Operands are in `operand.rs`.

use std::hash::BuildHasher;

use smallvec::SmallVec;

use super::Builder;
use super::function::Body;
use super::names::ScopeId;
use crate::machine::flow::{Collective, Flow, Guard};
use crate::machine::memory::AddressSpace;
use crate::machine::op::Op;
use crate::machine::program::Instruction;
use crate::machine::registers::{Reg, Slot, Value, first_lane};
use crate::machine::{Cause, Pc};
use crate::ptx::{self, Operand, Type};

/// An op, or why the instruction cannot have one.
pub type Lowered<T = Op> = Result<T, Cause>;

/// Legal PTX, perhaps, that wys does not run.
pub fn unsupported<T>(what: impl Into<String>) -> Lowered<T> {
    Err(Cause::Unsupported(what.into()))
}

/// What no assembler would accept.
pub fn invalid<T>(why: impl Into<String>) -> Lowered<T> {
    Err(Cause::Invalid(why.into()))
}

pub struct Decoded {
    pub op: Op,
    pub flow: Flow,
    pub guard: Option<Guard>,
}

pub struct Decoder<'d, 'a, 'm> {
    pub(super) builder: &'d mut Builder<'m>,
    pub body: &'d mut Body<'a>,
    pub pc: Pc,
    pub syntax: &'a ptx::Instruction<'a>,
    pub scope: ScopeId,
    pub flow: Flow,
    /// Ops to run before and after the instruction's own, which bring operands to and from their registers.
    pub before: Vec<Op>,
    pub after: Vec<Op>,
    /// The modifiers that have not been taken.
    modifiers: Vec<&'a str>,
    pub(super) scratch_in_use: SmallVec<[Slot; 4]>,
}

impl<'d, 'a, 'm> Decoder<'d, 'a, 'm> {
    pub(super) fn new(builder: &'d mut Builder<'m>, body: &'d mut Body<'a>, pc: Pc) -> Self {
        let (site, (flow, before, after, scratch_in_use)) = (body.site(pc), Default::default());
        let (syntax, scope, modifiers) = (site.syntax, site.scope, site.syntax.modifiers.clone());
        Self { builder, body, pc, syntax, scope, flow, before, after, modifiers, scratch_in_use }
    }

    pub fn decode(mut self, lower: impl FnOnce(&mut Self) -> Lowered) -> Decoded {
        let info = self.info();
        (info.reads, info.writes) = Default::default();
        let mut guard = None;
        let lowered = self.syntax.guard.as_ref().map(|operand| self.guard(operand)).transpose().and_then(|found| {
            (guard, self.info().guard) = (found, self.info().reads.pop());
            // Operands may seem wrong only because a newer form has one more type.
            let op = lower(&mut self).or_else(|cause| match (&cause, self.peek_type()) {
                (Cause::Invalid(_), Some(_)) if self.modifiers.len() < self.syntax.modifiers.len() => {
                    self.unknown_form()
                }
                _ => Err(cause),
            })?;
            match self.modifiers.first() {
                Some(modifier) => unsupported(format!("`.{modifier}` in `{}`", self.name())),
                None => Ok(op),
            }
        });
        self.info().refusal = lowered.as_ref().err().cloned().map(Box::new);
        let (op, flow) = match lowered {
            Ok(op) => (Op::sequence(self.before.into_iter().chain([op]).chain(self.after).collect()), self.flow),
            Err(cause) => (Op::new(move |_, active| Err(cause.clone().in_lane(first_lane(active)))), Flow::Next),
        };
        let op = match (guard, &flow) {
            (Some(guard), Flow::Next) if !op.is_nothing() => {
                Op::new(move |cx, lanes| match lanes & guard.lanes(cx.registers) {
                    0 => Ok(()),
                    active => op.run(cx, active),
                })
            }
            _ => op,
        };
        self.builder.program.instructions[self.pc as usize].copies = op.copies;
        Decoded { op, flow, guard }
    }

    /// What is recorded about the instruction, for analyses and for the debugger.
    pub fn info(&mut self) -> &mut Instruction {
        &mut self.builder.program.instructions[self.pc as usize]
    }

    pub fn opcode(&self) -> &'a str {
        self.syntax.opcode
    }

    /// The opcode with all its modifiers.
    pub fn name(&self) -> String {
        self.syntax.modifiers.iter().fold(self.opcode().to_owned(), |name, modifier| name + "." + modifier)
    }

    /// Says that this mix of modifiers is not one that wys knows.
    pub fn unknown_form<T>(&self) -> Lowered<T> {
        unsupported(format!("`{}`", self.name()))
    }

    /// Whether a modifier is there, without taking it.
    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers.contains(&modifier)
    }

    /// Takes the first modifier that `read` makes something of.
    pub fn take<T>(&mut self, read: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (index, found) = self.modifiers.iter().enumerate().find_map(|(index, &name)| Some((index, read(name)?)))?;
        self.modifiers.remove(index);
        Some(found)
    }

    /// Takes a modifier, and says whether it was there.
    pub fn flag(&mut self, modifier: &str) -> bool {
        self.take(|name| (name == modifier).then_some(())).is_some()
    }

    /// Takes the first modifier that is one of these.
    pub fn one_of(&mut self, names: &[&'static str]) -> Option<&'static str> {
        self.take(|name| names.iter().find(|&&known| known == name).copied())
    }

    /// Takes the first modifier that the table has, and gives its value.
    pub fn choice<T: Copy>(&mut self, table: &[(&str, T)]) -> Option<T> {
        self.take(|name| table.iter().find(|(known, _)| *known == name).map(|&(_, value)| value))
    }

    /// Takes all of these that are there. For modifiers that cannot change a result, such as cache hints.
    pub fn ignore(&mut self, names: &[&str]) {
        self.modifiers.retain(|name| !names.contains(name));
    }

    /// Takes the first modifier that is a type.
    pub fn ty(&mut self) -> Lowered<Type> {
        self.take(Type::from_name).map_or_else(|| self.unknown_form(), Ok)
    }

    /// The first type among the modifiers, without taking it.
    pub fn peek_type(&self) -> Option<Type> {
        self.modifiers.iter().find_map(|name| Type::from_name(name))
    }

    /// Takes the first modifier that is a state space.
    pub fn space(&mut self) -> AddressSpace {
        use AddressSpace::*;
        // A function's params are in its frame.
        let param = if self.body.declaration.is_kernel { Param } else { Local };
        let names = [
            ("global", Global),
            ("shared", Shared),
            ("shared::cta", Shared),
            ("shared::cluster", Cluster),
            ("local", Local),
            ("const", Const),
            ("param", param),
            ("param::entry", Param),
            ("param::func", Local),
        ];
        self.choice(&names).unwrap_or(Generic)
    }

    /// Takes `.v2`, `.v4` or `.v8`; 1 without any.
    pub fn vector_length(&mut self) -> usize {
        self.choice(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1)
    }

    /// The operands, of which there must be `N`.
    pub fn operands<const N: usize>(&self) -> Lowered<&'a [Operand<'a>; N]> {
        let found = self.syntax.operands.len();
        self.syntax
            .operands
            .as_slice()
            .try_into()
            .or_else(|_| invalid(format!("`{}` takes {N} operands, not {found}", self.name())))
    }

    /// Says that what the instruction does could depend on the order in which blocks run.
    pub fn depends_on_block_order(&mut self) {
        self.builder.program.order_matters = true;
    }

    /// Makes the op wait for every lane of the warp, as `.sync.aligned` does.
    pub fn wait_for_warp(&mut self) {
        self.flow = Flow::Collective(Collective { kind: self.pc.into(), members: None, shared_operand: None }.into());
    }

    /// Makes the op wait for the lanes of a `membermask`, which may be at another instruction of the same name.
    pub fn wait_for_members(&mut self, members: Reg<u32>, shared_operand: Option<Slot>) {
        let mut name = self.syntax.modifiers.clone();
        name.push(self.opcode());
        name.sort_unstable();
        let kind = rustc_hash::FxBuildHasher.hash_one(name) | 1 << 63;
        self.flow = Flow::Collective(Collective { kind, members: Some(members), shared_operand }.into());
    }

    /// `d = f(a, ...)` through [`Op::scalar`].
    pub fn scalar<const N: usize>(
        &mut self,
        result: Type,
        sources: [Type; N],
        f: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
    ) -> Lowered {
        let (d, slots) = self.slots(result, &sources)?;
        Ok(Op::scalar(d, std::array::from_fn(|index| (slots[index], sources[index])), f))
    }

    /// The registers of an instruction whose operands are one result and then its sources.
    pub fn slots(&mut self, result: Type, sources: &[Type]) -> Lowered<(Slot, SmallVec<[Slot; 4]>)> {
        let operands = &self.syntax.operands;
        if operands.len() != sources.len() + 1 {
            return invalid(format!("`{}` takes {} operands, not {}", self.name(), sources.len() + 1, operands.len()));
        }
        let slots =
            operands[1..].iter().zip(sources).map(|(operand, &ty)| self.source(operand, ty)).collect::<Lowered<_>>()?;
        Ok((self.destination(&operands[0], result)?, slots))
    }
}

macro_rules! shape {
    ($name:ident $count:literal: $($index:literal $Source:ident),*) => {
        impl Decoder<'_, '_, '_> {
            /// `d = f(a, ...)`, vectorised. `types` are the PTX types of the operands, the result's first. Each Rust type
            /// must be kept at the same width as its PTX type.
            pub fn $name<D: Value, $($Source: Value),*>(
                &mut self,
                types: [Type; $count],
                f: impl Fn($($Source),*) -> D + Send + Sync + 'static,
            ) -> Lowered {
                let (d, sources) = self.slots(types[0], &types[1..])?;
                Ok(Op::$name(d.typed(), $(sources[$index].typed(),)* f))
            }
        }
    };
}

shape!(unary 2: 0 A);
shape!(binary 3: 0 A, 1 B);
shape!(ternary 4: 0 A, 1 B, 2 C);
shape!(quaternary 5: 0 A, 1 B, 2 C, 3 E);
