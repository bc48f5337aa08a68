//! The changes that the driver's compiler makes to float results: it fuses products into sums, it folds constants into
//! the approximate instructions, and it folds changes of sign into choices.
//!
//! These are ptxas's rules for fusing, as read from its output:
//! - A product is a `mul` with no rounding mode, or the multiplication that ends `div.approx` and `div.full`. A sum is an
//!   `add` or `sub` with no rounding mode, and with the same type and `.ftz`. Copies and negations may come between.
//! - Every use of the product must be such a sum. Uses whose own results go unused do not count.
//! - They must be in the product's basic block, unless one of its factors is a constant or a kernel param.
//! - First each sum, in order, takes a product that nothing else uses (but not for `f16x2` and `bf16x2`). Then each
//!   sum that is left takes the product with the fewest uses, or its first operand if they tie. Once a product has
//!   become the addend of a fused sum, no more sums take it.
//!
//! What this misses is what needs more of an optimiser: blocks that merge because a loop is unrolled or a condition is
//! worked out, repeated expressions, and values that pass through local memory or into an inlined call.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::definitions::Definitions;
use super::float::{Form, is_pair};
use super::function::Body;
use super::graph::Graph;
use super::liveness::Liveness;
use super::moves::copy;
use super::values::{Meaning, Term, Value, Values};
use super::{Builder, Decoder, Lowered, approx, opcodes};
use crate::machine::flow::Flow;
use crate::machine::op::Op;
use crate::machine::registers::{self, Slot, Width};
use crate::machine::{Pc, Program, RegisterId};
use crate::ptx::{self, Kind, Type};

/// A product as one of the two operands of a sum.
#[derive(Clone, Copy)]
struct Use {
    product: Pc,
    sum: Pc,
    side: usize,
    negated: bool,
}

/// Lowers again each instruction of a function whose result the driver's compiler would change. `results` are the
/// registers that a caller reads.
pub fn apply(builder: &mut Builder, body: &mut Body, graph: &Graph, liveness: &Liveness, results: &[RegisterId]) {
    // Code for a debugger is not optimised.
    if body.declaration.is_debug || !body.sites.iter().any(|site| may_change(site.syntax)) {
        return;
    }
    let meaning = |pc| Meaning::of(&mut Decoder::new(builder, body, pc)).unwrap_or(Meaning::Opaque);
    let meanings = graph.blocks.iter().flat_map(|block| block.code.clone()).map(meaning).collect();
    let program = &builder.program;
    let values = Values::new(Definitions::new(program, graph, liveness), graph, meanings, |pc| program.overwrites(pc));
    let (uses, live) = match builder.options.fuse && !values.products.is_empty() {
        true => Uses::find(program, body, graph, &values, results),
        false => Default::default(),
    };
    let fused = choose(uses, &values);

    let mut factors: FxHashMap<Pc, Option<[Slot; 2]>> = fused.iter().map(|found| (found.product, None)).collect();
    for pc in body.code().filter(|_| !fused.is_empty()) {
        let is_gone = |&register: &RegisterId| matches!(values.result(pc, register), Value::Result { pc, .. } if factors.contains_key(&pc) || !live.contains(&pc));
        let instruction = &mut builder.program.instructions[pc as usize];
        instruction.is_fused_away = instruction.writes.iter().any(is_gone);
    }
    for pc in body.code() {
        match (values.folded(pc), values.meaning(pc), factors.get_mut(&pc)) {
            (Some(result), ..) => body.decode(builder, pc, |d| folded(d, result)),
            (_, Meaning::Product { terms, .. }, Some(kept)) => {
                body.decode(builder, pc, |d| product(d, &values, terms, kept))
            }
            (_, Meaning::Quotient { form, terms: [_, b], division }, kept) => {
                let divisor = values.constant(pc, b).map(|bits| f32::from_bits(bits as u32));
                if divisor.is_some() || kept.is_some() {
                    body.decode(builder, pc, |d| {
                        let factors = [(); 2].map(|()| {
                            if kept.is_some() { d.body.hide(d.builder, Width::Word) } else { d.scratch(Width::Word) }
                        });
                        let op = approx::quotient(d, form, division, factors, divisor)?;
                        kept.into_iter().for_each(|kept| *kept = Some(factors));
                        Ok(op)
                    });
                }
            }
            _ => {}
        }
    }
    for pc in folded_signs(body, &builder.program, &values) {
        body.decode(builder, pc, sign_only);
    }
    for found in fused {
        if let Some(factors) = factors[&found.product] {
            body.decode(builder, found.sum, |d| sum(d, found, values.products[&found.product].form, factors));
        }
    }
}

fn may_change(syntax: &ptx::Instruction) -> bool {
    let has = |names: &[&str]| syntax.modifiers.iter().any(|modifier| names.contains(modifier));
    has(&["approx", "full"]) || changes_sign(syntax) || syntax.opcode == "mul" && !has(&["lo", "hi", "wide", "rn"])
}

fn changes_sign(syntax: &ptx::Instruction) -> bool {
    matches!(syntax.opcode, "abs" | "neg") && syntax.modifiers == ["f32"]
}

/// Each `abs` and `neg` that becomes part of a choice between floats, where it leaves the other bits of a NaN alone.
fn folded_signs(body: &Body, program: &Program, values: &Values) -> FxHashSet<Pc> {
    let is_choice = |&pc: &Pc| {
        let syntax = body.site(pc).syntax;
        matches!(syntax.opcode, "selp" | "slct") && syntax.modifiers.first() == Some(&"f32")
    };
    let (mut found, mut readers) = (FxHashSet::default(), Vec::from_iter(body.code().filter(is_choice)));
    while let Some(reader) = readers.pop() {
        for &register in &program.instruction(reader).reads {
            if let Value::Result { pc, .. } = values.source(reader, Term::Register(register))
                && changes_sign(body.site(pc).syntax)
                && found.insert(pc)
            {
                readers.push(pc);
            }
        }
    }
    found
}

fn sign_only(d: &mut Decoder) -> Lowered {
    let (ty, sign) = (d.ty()?, 1 << 31);
    let (kept, flipped) = if d.opcode() == "abs" { (!sign, 0) } else { (u32::MAX, sign) };
    d.unary([ty; 2], move |bits: u32| bits & kept ^ flipped)
}

/// Whether the instruction becomes machine code with branches in it, which ends a basic block.
fn branches_inside(program: &Program, syntax: &ptx::Instruction, values: &Values, pc: Pc) -> bool {
    let (instruction, flow) = (program.instruction(pc), &program.controls[pc as usize].flow);
    let has = |modifier| syntax.modifiers.contains(&modifier);
    let ty = syntax.modifiers.iter().find_map(|name| Type::from_name(name)).unwrap_or(Type::B32);
    let may_be_skipped = instruction.guard.is_some_and(|guard| values.constant(pc, Term::Register(guard)).is_none());
    match syntax.opcode {
        "call" | "membar" => true,
        "fence" => !has("proxy") && !has("mbarrier_init"),
        "griddepcontrol" => has("launch_dependents"),
        "div" | "rem" if ty.kind() != Kind::Float => ty != Type::U32,
        "div" | "rcp" | "sqrt" => !has("approx") && !has("full"),
        "rsqrt" => ty == Type::F64 && !has("ftz"),
        "ld" | "prefetch" | "prefetchu" | "trap" => may_be_skipped,
        // The graph knows where these lead.
        "bra" => false,
        _ => may_be_skipped && (instruction.address.is_some() || !matches!(flow, Flow::Next)),
    }
}

/// A search backward from all that a function does that can be seen, for the uses of its products.
struct Uses<'a> {
    values: &'a Values<'a>,
    /// For each instruction, its basic block in the machine code.
    blocks: FxHashMap<Pc, usize>,
    live: FxHashSet<Pc>,
    pending: Vec<Pc>,
    /// The values that something other than a fitting sum uses.
    needed: FxHashSet<Value>,
    in_sums: Vec<Use>,
}

impl<'a> Uses<'a> {
    /// The uses of the products that only fitting sums use, in the order of the text; and the instructions that matter.
    fn find(
        program: &Program,
        body: &Body,
        graph: &Graph,
        values: &'a Values<'a>,
        results: &[RegisterId],
    ) -> (Vec<Use>, FxHashSet<Pc>) {
        let (blocks, live, pending, needed, in_sums) = Default::default();
        let mut uses = Self { values, blocks, live, pending, needed, in_sums };
        let graph = graph.without_untaken_branches(program, |pc| {
            let (register, guard) = (program.instruction(pc).guard?, program.controls[pc as usize].guard?);
            Some((values.constant(pc, Term::Register(register))? != 0) != (guard.invert != 0))
        });
        let (mut last_in, mut count) = (vec![None; graph.blocks.len()], 0);
        for index in graph.reverse_postorder() {
            let block = &graph.blocks[index];
            let mut fresh = || (count += 1, count).1;
            let mut current = match block.predecessors[..] {
                [only] if graph.blocks[only].successors.len() == 1 => last_in[only].unwrap_or_else(&mut fresh),
                _ => fresh(),
            };
            for pc in block.code.clone() {
                uses.blocks.insert(pc, current);
                if branches_inside(program, body.site(pc).syntax, values, pc) {
                    current = fresh();
                }
                let (instruction, flow) = (program.instruction(pc), &program.controls[pc as usize].flow);
                if instruction.stores || instruction.writes.is_empty() || !matches!(flow, Flow::Next) {
                    uses.keep(pc);
                }
                if matches!(flow, Flow::Return) {
                    results.iter().for_each(|&register| uses.need(values.source(pc, Term::Register(register))));
                }
            }
            last_in[index] = Some(current);
        }
        while let Some(pc) = uses.pending.pop() {
            uses.visit(program, pc);
        }
        let Self { needed, mut in_sums, live, .. } = uses;
        in_sums.retain(|found| !needed.contains(&Value::Result { pc: found.product, negated: false }));
        in_sums.sort_unstable_by_key(|found| (found.sum, found.side));
        (in_sums, live)
    }

    fn keep(&mut self, pc: Pc) {
        if self.live.insert(pc) {
            self.pending.push(pc);
        }
    }

    fn need(&mut self, value: Value) {
        let mut stack: SmallVec<[Value; 4]> = smallvec::smallvec![value];
        while let Some(value) = stack.pop() {
            match value {
                Value::Result { pc, .. } => {
                    self.needed.insert(Value::Result { pc, negated: false });
                    self.keep(pc);
                }
                Value::Merged { pc, register } if self.needed.insert(value) => {
                    let definitions = &self.values.definitions;
                    let writers = definitions.reaching(pc, register).unwrap_or_else(|| {
                        let is_new = self.needed.insert(Value::Merged { pc: Pc::MAX, register });
                        let all = if is_new { definitions.writers(register) } else { &[] };
                        all.iter().map(|&(writer, _)| writer).collect()
                    });
                    stack.extend(writers.into_iter().map(|writer| self.values.result(writer, register)));
                }
                _ => {}
            }
        }
    }

    fn visit(&mut self, program: &Program, pc: Pc) {
        let (instruction, values) = (program.instruction(pc), self.values);
        let read = |&register| values.source(pc, Term::Register(register));
        instruction.guard.iter().for_each(|guard| self.need(read(guard)));
        let Meaning::Sum { form, terms, may_fuse: true, .. } = values.meaning(pc) else {
            return instruction.reads.iter().for_each(|register| self.need(read(register)));
        };
        let operands = terms.map(|term| values.source(pc, term));
        for (side, value) in operands.into_iter().enumerate() {
            if let Value::Result { pc: product, negated } = value
                && let Some(found) = values.products.get(&product)
                && (found.form.ty, found.form.arithmetic.flush) == (form.ty, form.arithmetic.flush)
                && (found.has_fixed_factor || self.blocks.get(&product) == self.blocks.get(&pc) && product < pc)
                && !matches!(operands[1 - side], Value::Result { pc: other, .. } if other == product)
            {
                self.in_sums.push(Use { product, sum: pc, side, negated });
                self.keep(product);
            } else {
                self.need(value);
            }
        }
    }
}

/// The uses that are fused.
fn choose(uses: Vec<Use>, values: &Values) -> Vec<Use> {
    let mut counts = FxHashMap::<Pc, usize>::default();
    uses.iter().for_each(|found| *counts.entry(found.product).or_default() += 1);
    let (mut fused, mut addends) = (Vec::new(), FxHashSet::default());
    let mut sums: Vec<&[Use]> = uses.chunk_by(|a, b| a.sum == b.sum).collect();
    let goes_first = |product| counts[&product] == 1 && !is_pair(values.products[&product].form.ty);
    for is_first_round in [true, false] {
        sums.retain(|operands| {
            let free = operands
                .iter()
                .filter(|found| (!is_first_round || goes_first(found.product)) && !addends.contains(&found.product));
            let Some(&taken) = free.min_by_key(|found| counts[&found.product]) else { return true };
            addends.extend(operands.iter().filter(|found| found.side != taken.side).map(|found| found.product));
            fused.push(taken);
            false
        });
    }
    fused
}

fn folded(d: &mut Decoder, result: f32) -> Lowered {
    opcodes::lower(d)?;
    d.before.clear();
    let Some(to) = d.register(&d.syntax.operands[0]) else { return Ok(Op::nothing()) };
    Ok(copy(d.builder.program.register(to).slot, d.constant(result.to_bits().into(), Width::Word)))
}

/// A `mul` that says in `kept` where its factors stay until it next runs.
fn product(d: &mut Decoder, values: &Values, terms: [Term; 2], kept: &mut Option<[Slot; 2]>) -> Lowered {
    let form = Form::rounded(d)?;
    let (to, mut factors) = form.slots::<2>(d)?;
    for (factor, term) in factors.iter_mut().zip(terms) {
        let stays = match term {
            Term::Constant(_) => true,
            // In the debugger, the user may set any register.
            Term::Register(register) => {
                values.definitions.is_written_once(register) && !d.builder.options.keep_registers
            }
            Term::Other => false,
        };
        if !stays {
            let hidden = d.body.hide(d.builder, factor.width);
            d.before.push(copy(hidden, std::mem::replace(factor, hidden)));
        }
    }
    *kept = Some(factors);
    Ok(form.mul(to, factors))
}

/// An `add` or `sub` that uses the factors of a product in place of the product's register.
fn sum(d: &mut Decoder, found: Use, product: Form, [a, b]: [Slot; 2]) -> Lowered {
    let (form, subtracts) = (Form::rounded(d)?, d.opcode() == "sub");
    let (to, terms) = form.slots::<2>(d)?;
    d.info().fused_with = Some(found.product);
    let negated_if = |d: &mut Decoder, condition: bool, slot: Slot| match condition {
        true => computed(d, slot.width, |to| product.neg(to, slot)),
        false => slot,
    };
    let factor = negated_if(d, found.negated != (subtracts && found.side == 1), a);
    let addend = negated_if(d, subtracts && found.side == 0, terms[1 - found.side]);
    if !d.builder.options.keep_registers {
        return Ok(form.fma(to, [factor, b, addend]));
    }
    // A lane whose product the user has set adds what it was set to.
    let unsubtracted = negated_if(d, found.negated, a);
    let expected = computed(d, to.width, |to| product.mul(to, [unsubtracted, b]));
    let fused = computed(d, to.width, |to| form.fma(to, [factor, b, addend]));
    let plain = computed(d, to.width, |to| if subtracts { form.sub(to, terms) } else { form.add(to, terms) });
    let slots = [to, terms[found.side], expected, fused, plain];
    Ok(if to.width == Width::Word { if_equal::<u32>(slots) } else { if_equal::<u64>(slots) })
}

/// A scratch register, and an op that fills it before the instruction's own.
fn computed(d: &mut Decoder, width: Width, op: impl FnOnce(Slot) -> Op) -> Slot {
    let slot = d.scratch(width);
    d.before.push(op(slot));
    slot
}

fn if_equal<T: registers::Value + Eq>(slots: [Slot; 5]) -> Op {
    let [to, a, b, then, otherwise] = slots.map(Slot::typed::<T>);
    Op::quaternary(to, a, b, then, otherwise, |a, b, then, otherwise| if a == b { then } else { otherwise })
}
