//! One execution of a source line: the instructions of that line behind a value, and what they took from elsewhere.
//!
//! Copies are folded wherever they are, so a value is seen to come straight from the line that computed it.

use std::collections::{BTreeSet, VecDeque};

use rustc_hash::FxHashSet;

use super::derivation::Compared;
use super::flow::{Datum, Definition, Dependence, Flow, Input, Place, Reader, Role, Target, Unknown, type_of_part};
use super::lines::{Line, Lines};
use crate::debugger::symbols::Symbols;
use crate::ir::{FloatOp, Operation};
use crate::machine::memory::AddressSpace;
use crate::ptx::{Kind, Type};
use crate::trace::Scalar;

/// The most values that are gone through for one line, and for the address of one element.
const MAX_VALUES: usize = 1 << 20;
const MAX_ADDRESS_VALUES: usize = 1 << 14;
const MAX_COMPARISONS: usize = 3;

/// A value that a line took from elsewhere.
#[derive(Clone, Copy, Debug)]
pub struct Taken {
    pub datum: Datum,
    pub role: Role,
    pub ty: Option<Type>,
    pub bits: Option<u64>,
    /// The magnitude of the nearest term that it is in, by which values are ranked.
    pub weight: f64,
    pub route: Route,
}

/// How a value got to the instruction that computed with it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Route {
    /// That instruction. `None` if the value was only copied.
    pub user: Option<Reader>,
    /// The last read of shared memory on the way. It is folded, but its index chose this value among the staged ones.
    pub staged_read: Option<Reader>,
}

impl Taken {
    pub fn value(&self) -> Option<Scalar> {
        Some(Scalar::new(self.ty?, self.bits?))
    }
}

#[derive(Default)]
pub struct Statement {
    /// Its inputs. A literal is among them only if it is the initial or the fallback value of a variable.
    pub taken: Vec<Taken>,
    /// The factors of each product that it adds up.
    pub terms: Vec<[Scalar; 2]>,
    pub position: Option<(usize, usize)>,
    /// If its value is a predicate, the comparisons that computed it; otherwise those that selected it.
    pub comparisons: Vec<Compared>,
    pub unknowns: BTreeSet<Unknown>,
    /// How many values were gone through to find all this.
    pub values: usize,
}

/// A log, with what is known about its program.
#[derive(Clone, Copy)]
pub struct Slicer<'a> {
    pub flow: &'a Flow,
    pub symbols: &'a Symbols,
    pub lines: &'a Lines,
}

impl Slicer<'_> {
    /// A step's line or, in a library's function, that of the call. An instruction that the compiler made up has none,
    /// and belongs to whichever line uses it.
    pub fn line_at(self, reader: Reader) -> Option<Line> {
        let program = self.flow.program();
        let pc = self.flow.log.step(reader.step).pc;
        self.lines.at(program, pc).or_else(|| self.line_at(self.flow.caller(reader)?))
    }

    pub fn line_of(self, definition: Definition) -> Option<Line> {
        self.line_at(self.flow.reader(definition.step, definition.lane))
    }

    /// The type of a definition: as it was computed, or else as it is used, or else as its register is.
    pub fn type_of(self, definition: Definition, used_as: Option<Type>) -> Option<Type> {
        let width = definition.width();
        let (made_as, held_as) = match definition.target {
            Target::Result { index, .. } => {
                let result = &self.flow.log.instruction(definition.step).results[index];
                (Some(result.ty), result.register().map(|id| self.symbols.register_type(id)))
            }
            Target::Memory { .. } => (None, None),
        };
        let telling = [made_as, used_as, held_as].into_iter().flatten().find_map(|ty| type_of_part(ty, width));
        telling.or_else(|| plain_bits(width))
    }

    /// The line that made a definition, with the tests that let it run.
    pub fn statement(self, definition: Definition, ty: Option<Type>) -> Statement {
        let mut walk = Walk::new(self, Extent::Line(self.line_of(definition)));
        let is_predicate = ty == Some(Type::Pred);
        let bits = self.flow.value(Datum::Defined(definition));
        let datum = Datum::Defined(definition);
        let taken = Taken { datum, role: Role::Value, ty, bits, weight: 1.0, route: Route::default() };
        let root = Pending { taken, is_test: is_predicate };
        walk.seen.insert((definition, Role::Value));
        let dependence = self.flow.dependence(definition);
        let selectors = dependence.inputs.iter().filter(|input| input.role == Role::Condition).map(|input| input.place);
        // Which thread issues an asynchronous copy says nothing about the value.
        let is_async = matches!(self.flow.log.instruction(definition.step).operation, Operation::AsyncCopy(_));
        let tests = [self.flow.guard_of(definition), self.flow.branch_before(definition)];
        let tests = tests.into_iter().flatten().filter(|_| !is_async);
        for test in selectors.chain(tests) {
            walk.add_test(test, !is_predicate, 1.0);
        }
        walk.take_in(root, definition, dependence);
        walk.finish()
    }

    /// What the user's own question finds in a place.
    pub fn contents(self, place: Place, ty: Type) -> Statement {
        let mut walk = Walk::new(self, Extent::Line(None));
        walk.add(Input { ty: Some(ty), ..Input::new(place, Role::Value) }, Inherited::default());
        walk.finish()
    }

    /// The tests that skipped other writes to a place, and so left its value there.
    pub fn tests_that_kept(self, place: Place) -> Statement {
        let mut walk = Walk::new(self, Extent::Line(None));
        if let [Datum::Defined(definition)] = self.flow.contents(place)[..]
            && let Some(test) = self.flow.test_that_kept(place, definition)
        {
            walk.add_test(test, false, 1.0);
        }
        walk.finish()
    }

    /// The global memory and the params that went into the address of a step's access, through any lines.
    pub fn address_inputs(self, reader: Reader) -> Vec<Taken> {
        let mut walk = Walk::new(self, Extent::AllArithmetic);
        for place in self.flow.address_of(reader) {
            walk.add(Input::new(place, Role::Address), Inherited::default());
        }
        let is_input = |taken: &Taken| matches!(taken.datum, Datum::Global { .. } | Datum::Param { .. });
        walk.finish().taken.into_iter().filter(is_input).collect()
    }

    fn compared(self, definition: Definition) -> Option<Compared> {
        let instruction = self.flow.log.instruction(definition.step);
        let Operation::Compare(_) = instruction.operation else { return None };
        let reader = self.flow.reader(definition.step, definition.lane);
        let [left, right] = [0, 1].map(|source| {
            let value = self.flow.operand_scalar(reader, &instruction.sources[source])?;
            // A test for equality names no sign.
            let signed = || Type::from_name(&format!("s{}", value.ty.bits()));
            Some(if value.ty.kind() == Kind::Bits { Scalar { ty: signed()?, ..value } } else { value })
        });
        let (left, right) = (left?, right?);
        let order = match (left.float(), right.float()) {
            (Some(left), Some(right)) => left.partial_cmp(&right),
            _ => Some(left.integer()?.cmp(&right.integer()?)),
        };
        Some(Compared { left, right, order })
    }
}

/// The type that has so many bits and says nothing more.
pub fn plain_bits(width: u32) -> Option<Type> {
    Type::from_name(&format!("b{width}"))
}

/// How far a walk goes.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Line(Option<Line>),
    /// Through every line, but into no condition.
    AllArithmetic,
}

#[derive(Clone, Copy)]
struct Pending {
    taken: Taken,
    /// Whether a comparison here is one to show.
    is_test: bool,
}

/// What an input takes over from the value that was made of it.
#[derive(Clone, Copy)]
struct Inherited {
    /// The bits that its place is known to have held.
    bits: Option<u64>,
    weight: f64,
    route: Route,
    is_test: bool,
}

impl Default for Inherited {
    fn default() -> Self {
        Self { bits: None, weight: 1.0, route: Route::default(), is_test: false }
    }
}

/// A breadth-first walk back through the dependence graph.
struct Walk<'a> {
    slicer: Slicer<'a>,
    extent: Extent,
    pending: VecDeque<Pending>,
    seen: FxHashSet<(Definition, Role)>,
    statement: Statement,
}

impl<'a> Walk<'a> {
    fn new(slicer: Slicer<'a>, extent: Extent) -> Self {
        Self { slicer, extent, pending: VecDeque::new(), seen: FxHashSet::default(), statement: Statement::default() }
    }

    /// A test has the `weight` of the value that it let through, so that the rows for both are about the same term.
    fn add_test(&mut self, test: Place, is_shown: bool, weight: f64) {
        self.add(Input::new(test, Role::Condition), Inherited { is_test: is_shown, weight, ..Inherited::default() });
    }

    fn add(&mut self, input: Input, Inherited { bits: copied, weight, route, is_test }: Inherited) {
        if self.extent == Extent::AllArithmetic && input.role == Role::Condition {
            return;
        }
        let flow = self.slicer.flow;
        let contents = flow.contents(input.place);
        let is_whole = contents.len() == 1;
        let ty = input.ty.and_then(|ty| type_of_part(ty, input.place.width())).filter(|_| is_whole);
        for datum in contents {
            let bits = flow.value(datum).or(copied.filter(|_| is_whole));
            let taken = Taken { datum, role: input.role, ty, bits, weight: input.weight.unwrap_or(weight), route };
            self.pending.push_back(Pending { taken, is_test });
            if let Datum::Defined(definition) = datum
                && (input.role == Role::Value || is_test)
                && let Some(test) = flow.test_that_kept(input.place, definition)
            {
                // Where `a && b` is a branch, the comparison that made it false is the one that kept `b` from being tried.
                self.add_test(test, is_test, taken.weight);
            }
        }
    }

    fn finish(mut self) -> Statement {
        let limit = if self.extent == Extent::AllArithmetic { MAX_ADDRESS_VALUES } else { MAX_VALUES };
        while let Some(pending) = self.pending.pop_front() {
            match pending.taken.datum {
                Datum::Defined(_) if self.seen.len() >= limit => _ = self.statement.unknowns.insert(Unknown::TooMany),
                Datum::Defined(definition) if self.seen.insert((definition, pending.taken.role)) => {
                    self.visit(pending, definition);
                }
                Datum::Defined(_) | Datum::Constant(_) => {}
                Datum::Unknown(why) => _ = self.statement.unknowns.insert(why),
                Datum::Global { .. } | Datum::Param { .. } | Datum::Special(..) => {
                    self.statement.taken.push(pending.taken)
                }
            }
        }
        Statement { values: self.seen.len(), ..self.statement }
    }

    fn visit(&mut self, pending: Pending, definition: Definition) {
        let flow = self.slicer.flow;
        let dependence = flow.dependence(definition);
        let is_choice = self.is_one_of_several(definition);
        let is_literal = is_choice && dependence.is_copy && self.is_literal(&dependence);
        let is_in_register = matches!(definition.target, Target::Result { .. });
        // Compilers put a register's first value on any line that suits them, so only a stored literal gets a row.
        let is_folded =
            dependence.is_copy && (is_in_register || !is_literal) || self.converts_param(definition, &dependence);
        if is_literal && is_in_register && pending.taken.role == Role::Value {
            let ty = self.slicer.type_of(definition, pending.taken.ty);
            self.statement.taken.push(Taken { datum: Datum::Constant(pending.taken.bits), ty, ..pending.taken });
        }
        if let Extent::Line(own) = self.extent
            && !is_folded
            && self.slicer.line_of(definition).is_some_and(|line| Some(line) != own)
        {
            let ty = self.slicer.type_of(definition, pending.taken.ty);
            return self.statement.taken.push(Taken { ty, ..pending.taken });
        }
        if pending.taken.role == Role::Value && is_in_register {
            let branch = if is_choice { flow.branch_before(definition) } else { None };
            for test in flow.guard_of(definition).into_iter().chain(branch) {
                self.add_test(test, pending.is_test, pending.taken.weight);
            }
        }
        self.take_in(pending, definition, dependence);
    }

    /// Makes a definition a part of this statement, and goes on to its inputs.
    fn take_in(&mut self, Pending { taken, is_test }: Pending, definition: Definition, dependence: Dependence) {
        let Dependence { inputs, is_copy, terms, position, unknown } = dependence;
        if taken.role == Role::Value {
            if !self.is_product_outside_sum(definition, taken.route) {
                self.statement.terms.extend(terms);
            }
            self.statement.position = self.statement.position.or(position);
        }
        self.statement.unknowns.extend(unknown);
        let compared = if is_test { self.slicer.compared(definition) } else { None };
        if self.statement.comparisons.len() < MAX_COMPARISONS {
            self.statement.comparisons.extend(compared.filter(|new| !self.statement.comparisons.contains(new)));
        }
        let is_whole_copy = is_copy && matches!(inputs[..], [only] if only.place.width() == definition.width());
        let own_type = self.slicer.type_of(definition, taken.ty).filter(|_| is_whole_copy);
        let flow = self.slicer.flow;
        let here = flow.reader(definition.step, definition.lane);
        let is_shared =
            |address| matches!(flow.program().layout.space_of(address), AddressSpace::Shared | AddressSpace::Cluster);
        for input in inputs {
            let reads_shared = matches!(input.place, Place::Memory { address, .. } if is_shared(address));
            let route = if is_copy {
                Route { staged_read: taken.route.staged_read.or(reads_shared.then_some(here)), ..taken.route }
            } else {
                Route { user: Some(here), staged_read: None }
            };
            let role = input.role.max(taken.role);
            let is_test = is_test && (is_copy || input.place.width() == 1);
            let input = Input { role, ty: taken.ty.filter(|_| is_whole_copy).or(own_type).or(input.ty), ..input };
            let bits = taken.bits.filter(|_| is_whole_copy);
            self.add(input, Inherited { bits, weight: taken.weight, route, is_test });
        }
    }

    fn is_product_outside_sum(&self, definition: Definition, route: Route) -> bool {
        let float_op = |step| match self.slicer.flow.log.instruction(step).operation {
            Operation::Float(op, _) | Operation::FloatPairs(op, _) => Some(op),
            _ => None,
        };
        let user = route.user.and_then(|user| float_op(user.step));
        float_op(definition.step) == Some(FloatOp::Mul)
            && !matches!(user, Some(FloatOp::Add | FloatOp::Sub | FloatOp::Fma { .. }))
    }

    /// Whether another instruction could have filled the same place.
    fn is_one_of_several(&self, definition: Definition) -> bool {
        let Target::Result { index, .. } = definition.target else { return true };
        let flow = self.slicer.flow;
        let register = flow.log.instruction(definition.step).results[index].register();
        register.is_some_and(|id| flow.program().def_use.writers(id).len() > 1)
    }

    /// Compilers convert a param once, on the line of its first use. A row for that would pass for the line's own result.
    fn converts_param(&self, definition: Definition, dependence: &Dependence) -> bool {
        let is_conversion =
            matches!(self.slicer.flow.log.instruction(definition.step).operation, Operation::Convert(_));
        is_conversion && self.has_only_params(dependence)
    }

    fn has_only_params(&self, dependence: &Dependence) -> bool {
        let flow = self.slicer.flow;
        let is_param = |datum| match datum {
            Datum::Param { .. } => true,
            Datum::Defined(definition) if !self.is_one_of_several(definition) => {
                let earlier = flow.dependence(definition);
                earlier.is_copy && self.has_only_params(&earlier)
            }
            _ => false,
        };
        dependence.inputs.iter().flat_map(|input| flow.contents(input.place)).all(is_param)
    }

    /// Whether a copy is of a literal, which the compiler may have put in a register of its own long before.
    fn is_literal(&self, copy: &Dependence) -> bool {
        let flow = self.slicer.flow;
        let is_literal = |datum| match datum {
            Datum::Constant(_) => true,
            Datum::Defined(definition) if !self.is_one_of_several(definition) => {
                flow.log.instruction(definition.step).copied().is_some()
                    && self.is_literal(&flow.dependence(definition))
            }
            _ => false,
        };
        copy.inputs.iter().flat_map(|input| flow.contents(input.place)).all(is_literal)
    }
}
