//! What the names in a function's body mean, scope by scope.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Builder;
use crate::machine::preset::Preset;
use crate::machine::program::{Pc, Register, RegisterId};
use crate::machine::registers::Width;
use crate::ptx::{self, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScopeId(usize);

#[derive(Clone, Copy, Debug)]
pub enum Symbol<'a> {
    /// `number` is the 7 of `%r7`, if a family was declared.
    Register {
        variable: &'a ptx::Variable,
        scope: ScopeId,
        number: Option<u32>,
    },
    /// A `.local` variable, or a `.param` of a function or a call.
    Frame {
        variable: &'a ptx::Variable,
        offset: u32,
    },
    Shared {
        variable: &'a ptx::Variable,
        address: Preset,
    },
    KernelParam {
        variable: &'a ptx::Variable,
        offset: u32,
    },
    /// A `.global` or `.const` variable, by its index among the module's.
    Static(usize),
    Label(Pc),
    Targets {
        labels: &'a [(&'a str, Option<u32>)],
        params: &'a [Type],
    },
}

struct Scope<'a> {
    parent: Option<ScopeId>,
    code: Range<Pc>,
    /// Each with the first instruction that can see it.
    symbols: FxHashMap<&'a str, (Symbol<'a>, Pc)>,
    families: FxHashMap<&'a str, &'a ptx::Variable>,
}

#[derive(Default)]
pub struct Names<'a> {
    scopes: Vec<Scope<'a>>,
    /// Registers get their room when first used, since compilers declare many more than they use.
    registers: FxHashMap<(usize, Option<u32>, u32), RegisterId>,
}

impl<'a> Names<'a> {
    pub fn open(&mut self, parent: Option<ScopeId>, pc: Pc) -> ScopeId {
        self.scopes.push(Scope {
            parent,
            code: pc..Pc::MAX,
            symbols: Default::default(),
            families: Default::default(),
        });
        ScopeId(self.scopes.len() - 1)
    }

    /// Returns the enclosing scope.
    pub fn close(&mut self, scope: ScopeId, pc: Pc) -> Option<ScopeId> {
        self.scopes[scope.0].code.end = pc;
        self.scopes[scope.0].parent
    }

    pub fn code(&self, scope: ScopeId) -> Range<Pc> {
        self.scopes[scope.0].code.clone()
    }

    pub fn declare(&mut self, scope: ScopeId, name: &'a str, symbol: Symbol<'a>, visible_from: Pc) {
        let scope = &mut self.scopes[scope.0];
        if let Symbol::Register { variable: variable @ ptx::Variable { count: Some(_), .. }, .. } = symbol {
            scope.families.insert(name, variable);
        } else {
            scope.symbols.insert(name, (symbol, visible_from));
        }
    }

    pub fn find(&self, innermost: ScopeId, name: &str, pc: Pc) -> Option<Symbol<'a>> {
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit()).len();
        std::iter::successors(Some(innermost), |scope| self.scopes[scope.0].parent).find_map(|id| {
            let scope = &self.scopes[id.0];
            // The family's own name may end in digits.
            let member = (stem..name.len()).find_map(|split| {
                let (variable, number) = (*scope.families.get(&name[..split])?, name[split..].parse().ok()?);
                (Some(number) < variable.count).then_some(Symbol::Register {
                    variable,
                    scope: id,
                    number: Some(number),
                })
            });
            member.or_else(|| scope.symbols.get(name).filter(|(_, from)| *from <= pc).map(|&(symbol, _)| symbol))
        })
    }

    /// One element of a declared register; element 0 for a scalar.
    pub fn register(
        &mut self,
        builder: &mut Builder,
        variable: &ptx::Variable,
        scope: ScopeId,
        number: Option<u32>,
        element: u32,
    ) -> RegisterId {
        *self.registers.entry((variable.offset, number, element)).or_insert_with(|| {
            let mut name = variable.name.clone();
            name.extend(number.map(|number| number.to_string()));
            if variable.vector > 1 {
                name = format!("{name}.{}", ELEMENTS[element as usize % ELEMENTS.len()]);
            }
            let (ty, slot): (Type, _) = (variable.ty, builder.next_slot(Width::of(variable.ty)));
            let program = &mut builder.program;
            program.registers.push(Register {
                name,
                ty,
                slot,
                used_as: None,
                scope: self.scopes[scope.0].code.clone(),
            });
            RegisterId(program.registers.len() as u32 - 1)
        })
    }
}

/// Which element of a vector a suffix names.
pub fn element_index(suffix: &str) -> Option<usize> {
    ELEMENTS.iter().chain(&["r", "g", "b", "a"]).position(|&name| name == suffix).map(|index| index % 4)
}

pub const ELEMENTS: [&str; 4] = ["x", "y", "z", "w"];
