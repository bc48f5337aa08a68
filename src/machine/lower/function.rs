//! Lowering one function: its names and frame, then each instruction, then what needs the whole of it.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::decoder::{Decoded, Decoder, Lowered};
use super::graph::Graph;
use super::liveness::Liveness;
use super::names::{Names, ScopeId, Symbol};
use super::{Builder, fusion, opcodes};
use crate::machine::flow::{Control, Flow};
use crate::machine::memory::MAX_LOCAL;
use crate::machine::op::Op;
use crate::machine::program::{Function, Holder, Instruction, Pc, RegisterId, Variable};
use crate::machine::registers::{Slot, Width};
use crate::ptx::{self, ParseError, Space, Statement};
use crate::trace;

/// An instruction as it is written, and the scope that it stands in.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub syntax: &'a ptx::Instruction<'a>,
    pub scope: ScopeId,
}

/// A function that is being lowered.
pub struct Body<'a> {
    pub declaration: &'a ptx::Function,
    pub start: Pc,
    pub sites: Vec<Site<'a>>,
    pub names: Names<'a>,
    /// Holds the local address of the frame.
    pub frame_base: Option<Slot>,
    /// Registers that are not in the PTX, and that hold their values from one instruction to another.
    pub hidden: Vec<Slot>,
    /// Global atomics that depend on the order of blocks only if their result is used.
    pub fetches: Vec<Pc>,
    /// Registers that lanes read from each other, perhaps from a lane that never set its own.
    pub exchanged: Vec<RegisterId>,
    /// The registers that have served as addresses since they were last written, in the order of the text.
    pub bases: FxHashSet<Slot>,
    labels: FxHashMap<String, Pc>,
    frame: FrameLayout,
}

#[derive(Default)]
struct FrameLayout {
    /// The end of what lasts as long as the function does.
    lasting: u32,
    /// The end of the parameters of calls. They lie after the rest, and each scope uses the room of the one before.
    passing: u32,
    size: u32,
    align: u32,
}

impl FrameLayout {
    /// Variables take whole words, so that a call can copy them by rows.
    fn place(&mut self, variable: &ptx::Variable, is_passing: bool) -> u32 {
        let limited = |bytes: u64| bytes.min((2 * MAX_LOCAL).into()).next_multiple_of(4) as u32;
        let (end, align) = (if is_passing { &mut self.passing } else { &mut self.lasting }, limited(variable.align()));
        let offset = end.next_multiple_of(align);
        *end = (offset + limited(variable.size())).min(2 * MAX_LOCAL);
        (self.size, self.align) = (self.size.max(*end), self.align.max(align));
        offset
    }
}

pub fn lower(builder: &mut Builder, index: usize) -> Result<(), ParseError> {
    let module = builder.module;
    let declaration = &module.functions()[index];
    let mut statements = module.statements(declaration)?;
    // Old PTX may declare these outside the kernel.
    let outer = module.variables().iter().filter(|variable| matches!(variable.space, Space::Reg | Space::Local));
    if declaration.is_kernel {
        statements.splice(..0, outer.cloned().map(Statement::Declare));
    }
    // A function may run off its end.
    let brace = declaration.span.end - 1..declaration.span.end;
    let (guard, modifiers, operands) = Default::default();
    statements.push(Statement::Instruction(ptx::Instruction {
        span: brace,
        guard,
        opcode: "ret",
        modifiers,
        operands,
    }));

    let (start, first_register) = (builder.program.instructions.len() as Pc, builder.program.registers.len() as u32);
    let (sites, names, frame_base, hidden, fetches, exchanged, bases, labels, frame) = Default::default();
    let mut body =
        Body { declaration, start, sites, names, frame_base, hidden, fetches, exchanged, bases, labels, frame };
    let [returns, params] = body.declare_all(builder, &statements);
    if body.frame.size > MAX_LOCAL {
        return Err(module
            .error_at(declaration.span.start, format!("a thread may have at most {MAX_LOCAL} bytes of local memory")));
    }
    for pc in body.code() {
        builder.ops.push(Op::nothing());
        builder.program.controls.push(Control {
            flow: Flow::Next,
            guard: None,
            next_rank: 0,
            run_end: pc,
            block_end: pc,
            is_bypass: false,
        });
        body.decode(builder, pc, opcodes::lower);
    }

    let registers = first_register..builder.program.registers.len() as u32;
    let graph = Graph::new(&builder.program, body.code());
    let results = returns.iter().filter_map(|&(_, register)| register).collect::<Vec<_>>();

    let liveness = Liveness::new(&builder.program, &graph, registers.clone(), &results);
    fusion::apply(builder, &mut body, &graph, &liveness, &results);
    let program = &mut builder.program;
    let is_used = |&pc: &Pc| program.instruction(pc).writes.iter().any(|&id| liveness.is_live_after(pc, id));
    program.order_matters |= body.fetches.iter().any(is_used);
    graph.order(program);

    let kept: FxHashSet<_> = body.exchanged.iter().chain(&builder.watched).collect();
    let code = body.start..program.instructions.len() as Pc;
    let zeroed = registers
        .clone()
        .map(RegisterId)
        .filter(|id| builder.options.keep_registers || liveness.is_live_on_entry(*id) || kept.contains(id));
    program.functions.push(Function {
        declaration: index,
        code,
        zeroed: zeroed.map(|id| program.register(id).slot).collect(),
        registers,
        params: params.into_iter().map(|(holder, _)| holder).collect(),
        returns: returns.into_iter().map(|(holder, _)| holder).collect(),
        labels: body.labels,
        frame_size: body.frame.size,
        frame_align: body.frame.align.max(4),
        frame_base: body.frame_base.map(Slot::typed),
        exchanged: body.exchanged,
        hidden: body.hidden,
        saved: Vec::new(),
    });
    Ok(())
}

impl<'a> Body<'a> {
    pub fn code(&self) -> Range<Pc> {
        self.start..self.start + self.sites.len() as Pc
    }

    pub fn site(&self, pc: Pc) -> Site<'a> {
        self.sites[(pc - self.start) as usize]
    }

    /// A register of this function's own, which survives a recursive call.
    pub fn hide(&mut self, builder: &mut Builder, width: Width) -> Slot {
        let slot = builder.program.allocation.add(width);
        self.hidden.push(slot);
        slot
    }

    /// Gives an instruction the op that `lower` makes of it, in place of any that it had.
    pub fn decode(&mut self, builder: &mut Builder, pc: Pc, lower: impl FnOnce(&mut Decoder<'_, 'a, '_>) -> Lowered) {
        let Decoded { op, flow, guard } = Decoder::new(builder, self, pc).decode(lower);
        let control = &mut builder.program.controls[pc as usize];
        (control.flow, control.guard, builder.ops[pc as usize]) = (flow, guard, op);
    }

    /// Finds every name and instruction. Returns where the results and the arguments are held.
    fn declare_all(
        &mut self,
        builder: &mut Builder,
        statements: &'a [Statement<'a>],
    ) -> [Vec<(Holder, Option<RegisterId>)>; 2] {
        let root = self.names.open(None, self.start);
        let count = statements.iter().filter(|statement| matches!(statement, Statement::Instruction(_))).count();
        self.names.close(root, self.start + count as Pc);
        let mut variables = Vec::new();
        let mut signature = self.declare_signature(builder, root, &mut variables);

        let mut lasting = FxHashMap::default();
        for statement in statements {
            if let Statement::Declare(variable @ ptx::Variable { space: Space::Local, .. }) = statement {
                lasting.insert((variable.offset, &variable.name), self.frame.place(variable, false));
            }
        }
        self.frame.passing = self.frame.lasting;

        let (mut scope, mut passing, mut location) = (root, Vec::new(), None);
        for statement in statements {
            let pc = self.code().end;
            match statement {
                Statement::Instruction(syntax) => {
                    self.sites.push(Site { syntax, scope });
                    let (span, line) = (syntax.span.clone(), builder.module.line_of(syntax.span.start));
                    builder.program.instructions.push(Instruction { span, line, location, ..Default::default() });
                }
                Statement::Loc(loc) => location = Some(builder.program.lines.add(loc)),
                Statement::Label(name) => {
                    self.names.declare(scope, name, Symbol::Label(pc), 0);
                    self.labels.insert((*name).into(), pc);
                }
                Statement::Targets { name, targets, params } => {
                    self.names.declare(scope, name, Symbol::Targets { labels: targets, params }, 0)
                }
                Statement::OpenScope => {
                    scope = self.names.open(Some(scope), pc);
                    passing.push(self.frame.passing);
                }
                Statement::CloseScope => {
                    scope = self.names.close(scope, pc).unwrap_or(root);
                    self.frame.passing = passing.pop().unwrap_or(self.frame.passing);
                }
                Statement::Declare(variable) => {
                    let symbol = match variable.space {
                        Space::Reg => Symbol::Register { variable, scope, number: None },
                        Space::Shared => Symbol::Shared { variable, address: builder.place_shared(variable) },
                        Space::Local => Symbol::Frame { variable, offset: lasting[&(variable.offset, &variable.name)] },
                        Space::Param => Symbol::Frame { variable, offset: self.frame.place(variable, true) },
                        Space::Global | Space::Const | Space::Tex => {
                            let name = format!("{}::{}", self.declaration.name, variable.name);
                            let is_this = |known: &ptx::Variable| known.offset == variable.offset && known.name == name;
                            // Otherwise it is left undeclared, so that an instruction that uses it says so.
                            let Some(index) = builder.module.variables().iter().position(is_this) else { continue };
                            Symbol::Static(index)
                        }
                    };
                    self.names.declare(scope, &variable.name, symbol, pc);
                    variables.push((symbol, scope));
                }
            }
        }
        // The further arguments come last, where each call can give them the room that they need.
        if let Some(variable) =
            self.declaration.params.last().filter(|last| last.is_open() && !self.declaration.is_kernel)
        {
            self.frame.passing = self.frame.size;
            let offset = self.frame.place(variable, true);
            self.names.declare(root, &variable.name, Symbol::Frame { variable, offset }, 0);
            signature[1].pop();
            signature[1].push((Holder::Frame { offset, size: 0 }, None));
        }
        builder.program.variables.extend(variables.into_iter().filter_map(|(symbol, scope)| {
            let Symbol::Frame { variable, offset } = symbol else { return None };
            let (name, space, ty, size) = (variable.name.clone(), variable.space, variable.ty, variable.size() as u32);
            Some(Variable { name, space, ty, offset: Some(offset), size, scope: self.names.code(scope) })
        }));
        signature
    }

    fn declare_signature(
        &mut self,
        builder: &mut Builder,
        root: ScopeId,
        variables: &mut Vec<(Symbol<'a>, ScopeId)>,
    ) -> [Vec<(Holder, Option<RegisterId>)>; 2] {
        let declaration = self.declaration;
        if declaration.is_kernel {
            for (variable, range) in declaration.params.iter().zip(trace::Launch::param_ranges(declaration)) {
                self.names.declare(
                    root,
                    &variable.name,
                    Symbol::KernelParam { variable, offset: range.start as u32 },
                    0,
                );
            }
            return Default::default();
        }
        let mut declare = |variable: &'a ptx::Variable| {
            if variable.space == Space::Reg {
                self.names.declare(root, &variable.name, Symbol::Register { variable, scope: root, number: None }, 0);
                let holder = |element| {
                    let id = self.names.register(builder, variable, root, None, element);
                    (Holder::Register(builder.program.register(id).slot), Some(id))
                };
                return (0..variable.vector).map(holder).collect();
            }
            let offset = self.frame.place(variable, false);
            self.names.declare(root, &variable.name, Symbol::Frame { variable, offset }, 0);
            variables.push((Symbol::Frame { variable, offset }, root));
            vec![(Holder::Frame { offset, size: variable.size() as u32 }, None)]
        };
        [&declaration.returns, &declaration.params].map(|list| list.iter().flat_map(&mut declare).collect())
    }
}
