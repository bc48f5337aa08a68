//! What the driver's compiler knows about float values before a kernel runs: which are constants, which are copies of
//! others, and which are products.

use rustc_hash::FxHashMap;

use super::convert::integer_of;
use super::definitions::Definitions;
use super::float::{Form, format_of, is_pair};
use super::graph::Graph;
use super::names::Symbol;
use super::{Decoder, approx};
use crate::machine::memory::AddressSpace;
use crate::machine::{Pc, RegisterId};
use crate::numeric::convert;
use crate::numeric::float::{Arithmetic, Clamp};
use crate::numeric::format::{Format, Rounding};
use crate::numeric::sfu::{self, Division};
use crate::ptx::{Operand, Type};

/// An operand.
#[derive(Clone, Copy, PartialEq)]
pub enum Term {
    Constant(u64),
    Register(RegisterId),
    Other,
}

/// What an instruction does, as far as it matters here. One that names no rounding mode `may_fuse`.
#[derive(Clone, Copy)]
pub enum Meaning {
    Opaque,
    Copy(Term),
    /// Two words to 64 bits, and back.
    Pack([Term; 2]),
    Unpack {
        whole: Term,
        parts: [Term; 2],
    },
    /// A load from the kernel's params or from constant memory, at `base` plus a constant.
    BankLoad {
        base: Term,
    },
    Negate(Form, Term),
    Sum {
        form: Form,
        terms: [Term; 2],
        subtracts: bool,
        may_fuse: bool,
    },
    Product {
        form: Form,
        terms: [Term; 2],
        may_fuse: bool,
    },
    Quotient {
        form: Form,
        terms: [Term; 2],
        division: Division,
    },
    /// An approximate function, and the exact one.
    Function(Form, fn(f64) -> f64, Term),
    FromInteger(convert::Integer, Term),
    /// From the first format to the second, rounding to nearest.
    Convert([Format; 2], Term),
    /// Two halves to a word, the low one first.
    Halves([Term; 2]),
    Magnitude(Form, Term),
}

fn term(d: &mut Decoder, operand: &Operand, ty: Type) -> Term {
    match (operand, d.register(operand)) {
        (_, Some(register)) => Term::Register(register),
        (Operand::Constant(constant), _) => constant.bits_as(ty).map_or(Term::Other, Term::Constant),
        _ => Term::Other,
    }
}

impl Meaning {
    pub fn of(d: &mut Decoder) -> Option<Self> {
        let (opcode, ty) = (d.opcode(), d.peek_type()?);
        Some(match (opcode, d.syntax.operands.as_slice()) {
            ("add" | "sub", _) if super::blackwell::is_mixed(d) => return None,
            ("mov", _) if d.vector_length() > 1 => return None,
            ("mov", [_, Operand::Vector(parts)]) if ty == Type::B64 && parts.len() == 2 => {
                Self::Pack([0, 1].map(|index| term(d, &parts[index], Type::B32)))
            }
            ("mov", [_, Operand::Vector(parts)]) if ty == Type::B32 && parts.len() == 2 => {
                Self::Halves([0, 1].map(|index| term(d, &parts[index], Type::B16)))
            }
            ("mov", [Operand::Vector(parts), whole]) if ty == Type::B64 && parts.len() == 2 => {
                Self::Unpack { whole: term(d, whole, ty), parts: [0, 1].map(|index| term(d, &parts[index], Type::B32)) }
            }
            ("mov", [to, from]) if d.register(to).is_some() => match (term(d, from, ty), from.name()) {
                // The address of a variable is as fixed as a param.
                (Term::Other, Some(name)) if !name.starts_with('%') && ty.bits() == 64 => {
                    Self::BankLoad { base: Term::Constant(0) }
                }
                (Term::Other, _) => return None,
                (from, _) => Self::Copy(from),
            },
            // The result of a call.
            ("ld", [_, Operand::Address { base: Some(name), .. }])
                if let Some(Symbol::Frame { .. }) = d.symbol(name) =>
            {
                return None;
            }
            ("ld", [_, Operand::Address { base, .. }])
                if matches!(d.space(), AddressSpace::Param | AddressSpace::Const) =>
            {
                let register = base.and_then(|name| d.register(&Operand::Name { name, suffix: None }));
                Self::BankLoad { base: register.map_or(Term::Constant(0), Term::Register) }
            }
            ("cvt", [_, a]) => match d.syntax.modifiers[..] {
                ["f32", "f32"] => Self::Copy(term(d, a, ty)),
                ["rn", "f32", from] if let Some(integer) = Type::from_name(from).and_then(integer_of) => {
                    Self::FromInteger(integer, term(d, a, Type::B64))
                }
                ["rn", _, from] | [_, from] if !is_pair(ty) && ty != Type::Tf32 => {
                    let from = Type::from_name(from)?;
                    Self::Convert([format_of(from)?, format_of(ty)?], term(d, a, from))
                }
                _ => return None,
            },
            ("abs", [_, a]) if !is_pair(ty) => Self::Magnitude(Form::exact(d).ok()?, term(d, a, ty)),
            ("neg", [_, a]) => Self::Negate(Form::exact(d).ok()?, term(d, a, ty)),
            ("add" | "sub" | "mul", [_, a, b]) if format_of(ty).is_some() => {
                let names_mode = d.has("rn");
                let (form, terms) = (Form::rounded(d).ok()?, [term(d, a, ty), term(d, b, ty)]);
                let may_fuse = !names_mode && form.arithmetic.rounding == Rounding::NearestEven;
                match opcode {
                    "mul" => Self::Product { form, terms, may_fuse: may_fuse && form.arithmetic.clamp == Clamp::None },
                    _ => Self::Sum { form, terms, subtracts: opcode == "sub", may_fuse },
                }
            }
            ("div", [_, a, b]) if ty == Type::F32 => {
                let (form, division) = approx::division(d).ok()?;
                Self::Quotient { form, terms: [term(d, a, ty), term(d, b, ty)], division }
            }
            (_, [_, a]) if ty == Type::F32 && d.has("approx") => {
                let (form, a) = (Form::exact(d).ok()?, term(d, a, ty));
                let exact = match opcode {
                    "rcp" => {
                        let (division, one) =
                            (Division::reciprocal_of(form.arithmetic.flush), Term::Constant(Format::F32.one()));
                        return Some(Self::Quotient { form, terms: [one, a], division });
                    }
                    "rsqrt" => |x: f64| 1.0 / x.sqrt(),
                    "sqrt" => f64::sqrt,
                    "ex2" => f64::exp2,
                    "lg2" => f64::log2,
                    "sin" => f64::sin,
                    "cos" => f64::cos,
                    _ => return None,
                };
                Self::Function(form, exact, a)
            }
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Constant(u64),
    /// A kernel param or the like, which a machine instruction can read without holding it in a register.
    Banked,
    /// A result of the instruction `pc`. Only a product is ever `negated`.
    Result {
        pc: Pc,
        negated: bool,
    },
    /// What `pc` finds in a register that several instructions may have written.
    Merged {
        pc: Pc,
        register: RegisterId,
    },
    Unknown,
}

/// A result that is a rounded product, whose factors a later sum could use in its place.
#[derive(Clone, Copy)]
pub struct Product {
    pub form: Form,
    /// Whether a factor needs no register.
    pub has_fixed_factor: bool,
}

pub struct Values<'g> {
    pub definitions: Definitions<'g>,
    pub products: FxHashMap<Pc, Product>,
    start: Pc,
    meanings: Vec<Meaning>,
    /// The results that are not simply their instruction's own.
    known: FxHashMap<(Pc, RegisterId), Value>,
}

impl<'g> Values<'g> {
    /// `meanings` has each instruction of the function, and `results` gives what it writes if it has no guard.
    pub fn new<'p>(
        definitions: Definitions<'g>,
        graph: &Graph,
        meanings: Vec<Meaning>,
        results: impl Fn(Pc) -> &'p [RegisterId],
    ) -> Self {
        let (products, known) = Default::default();
        let mut values = Self { definitions, products, start: graph.blocks[0].code.start, meanings, known };
        for pc in graph.reverse_postorder().into_iter().flat_map(|block| graph.blocks[block].code.clone()) {
            for &register in results(pc) {
                if let Some(value) = values.evaluate(pc, register) {
                    values.known.insert((pc, register), value);
                }
            }
        }
        values
    }

    pub fn meaning(&self, pc: Pc) -> Meaning {
        self.meanings[(pc - self.start) as usize]
    }

    /// What `pc` leaves in `register`.
    pub fn result(&self, pc: Pc, register: RegisterId) -> Value {
        self.known.get(&(pc, register)).copied().unwrap_or(Value::Result { pc, negated: false })
    }

    /// The value of an operand of `pc`.
    pub fn source(&self, pc: Pc, term: Term) -> Value {
        match term {
            Term::Constant(bits) => Value::Constant(bits),
            Term::Register(register) => match self.definitions.sole(pc, register) {
                Some(writer) => self.result(writer, register),
                None => Value::Merged { pc, register },
            },
            Term::Other => Value::Unknown,
        }
    }

    /// The bits of an operand of `pc`, if it is a constant.
    pub fn constant(&self, pc: Pc, term: Term) -> Option<u64> {
        if let Value::Constant(bits) = self.source(pc, term) { Some(bits) } else { None }
    }

    /// The result of an approximate instruction whose operands are all constants. The compiler works it out on the host.
    pub fn folded(&self, pc: Pc) -> Option<f32> {
        let single = |term| self.constant(pc, term).map(|bits| f32::from_bits(bits as u32));
        match self.meaning(pc) {
            Meaning::Function(form, exact, a) => sfu::folded(exact, single(a)?, form.arithmetic.flush),
            Meaning::Quotient { terms: [a, b], division, .. } => Some(division.folded(single(a)?, single(b)?)),
            _ => None,
        }
    }

    fn evaluate(&mut self, pc: Pc, register: RegisterId) -> Option<Value> {
        if let Some(result) = self.folded(pc) {
            return Some(Value::Constant(result.to_bits().into()));
        }
        match self.meaning(pc) {
            Meaning::Copy(from) => Some(self.source(pc, from)),
            Meaning::Unpack { whole, parts } => {
                let index = parts.iter().position(|part| matches!(part, Term::Register(part) if *part == register))?;
                match self.source(pc, whole) {
                    Value::Result { pc: packer, .. } if let Meaning::Pack(parts) = self.meaning(packer) => {
                        Some(self.source(packer, parts[index]))
                    }
                    Value::Constant(bits) => Some(Value::Constant(bits >> (32 * index) & 0xffff_ffff)),
                    Value::Banked => Some(Value::Banked),
                    _ => None,
                }
            }
            Meaning::BankLoad { base } => {
                matches!(self.source(pc, base), Value::Constant(_) | Value::Banked).then_some(Value::Banked)
            }
            Meaning::Negate(form, a) => self.negated(form, self.source(pc, a)),
            Meaning::FromInteger(source, a) => Some(Value::Constant(convert::integer_to_float(
                source.read(self.constant(pc, a)?),
                Arithmetic::plain(Format::F32),
            ))),
            Meaning::Convert([from, to], a) => {
                let (from, to) = (convert::Source { format: from, flush: false }, Arithmetic::plain(to));
                let conversion = convert::FloatToFloat { from, to, whole: false, finite: false };
                Some(Value::Constant(conversion.apply(self.constant(pc, a)?)))
            }
            Meaning::Halves(parts) => match parts.map(|part| self.source(pc, part)) {
                [Value::Constant(low), Value::Constant(high)] => {
                    Some(Value::Constant((high & 0xffff) << 16 | low & 0xffff))
                }
                [Value::Banked, _] if parts[0] == parts[1] => Some(Value::Banked),
                _ => None,
            },
            Meaning::Magnitude(form, a) => match self.source(pc, a) {
                Value::Constant(bits) => Some(Value::Constant(form.arithmetic.abs(bits))),
                Value::Banked => Some(Value::Banked),
                _ => None,
            },
            Meaning::Sum { form, terms: [a, b], subtracts, .. } if !is_pair(form.ty) => {
                let operation = if subtracts { Arithmetic::sub } else { Arithmetic::add };
                Some(Value::Constant(operation(form.arithmetic, self.constant(pc, a)?, self.constant(pc, b)?)))
            }
            Meaning::Product { form, terms, may_fuse } => {
                self.product(pc, form, terms.map(|term| self.source(pc, term)), may_fuse)
            }
            Meaning::Quotient { form, terms: [a, b], division } => {
                let factors = match (self.source(pc, a), self.constant(pc, b)) {
                    (a, Some(b)) => {
                        [a, Value::Constant(division.folded_reciprocal(f32::from_bits(b as u32)).to_bits().into())]
                    }
                    (a, None) if division.flush && !division.full => [a, Value::Result { pc, negated: false }],
                    _ => [Value::Unknown; 2],
                };
                self.product(pc, form, factors, true)
            }
            _ => None,
        }
    }

    fn product(&mut self, pc: Pc, form: Form, factors: [Value; 2], may_fuse: bool) -> Option<Value> {
        let format = form.arithmetic.format;
        let is_bare = !is_pair(form.ty) && form.arithmetic.clamp == Clamp::None;
        match factors {
            [Value::Constant(_), Value::Constant(_)] if is_pair(form.ty) => None,
            [Value::Constant(a), Value::Constant(b)] => Some(Value::Constant(form.arithmetic.mul(a, b))),
            [Value::Constant(one), other] | [other, Value::Constant(one)]
                if is_bare && format.magnitude(one) == format.one() =>
            {
                if format.is_negative(one) {
                    self.negated(form, other)
                } else {
                    Some(other)
                }
            }
            _ if may_fuse => {
                let has_fixed_factor =
                    factors.iter().any(|factor| matches!(factor, Value::Constant(_) | Value::Banked));
                self.products.insert(pc, Product { form, has_fixed_factor });
                None
            }
            _ => None,
        }
    }

    fn negated(&self, form: Form, value: Value) -> Option<Value> {
        match value {
            Value::Constant(bits) if !is_pair(form.ty) => Some(Value::Constant(form.arithmetic.neg(bits))),
            Value::Banked => Some(value),
            Value::Result { pc, negated } => {
                let product = self.products.get(&pc)?.form;
                // Other negations are instructions of their own.
                let is_free = if form.arithmetic.flush {
                    form.ty == Type::F32 && product.arithmetic.flush
                } else {
                    form.ty != Type::Bf16x2
                };
                let fits = is_free && product.ty == form.ty;
                fits.then_some(Value::Result { pc, negated: !negated })
            }
            _ => None,
        }
    }
}
