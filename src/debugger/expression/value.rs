//! Reading a term into a tree of values.

use super::evaluate::{Node, narrow};
use super::format::Format;
use super::scope::Scope;
use super::tensor::Tensor;
use super::term::{Bound, Readiness, Storage, Term};
use crate::debugger::symbols::element_starting_at;
use crate::machine::memory::pointer_name;
use crate::ptx::dwarf::Shape;
use crate::ptx::{Kind, Type};
use crate::trace::Scalar;

#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    /// Such as `f32`, `Fraction*` or `s32[4]`.
    pub type_name: String,
    /// Its generic address, if it is in memory.
    pub address: Option<u64>,
    pub content: Content,
    /// A tensor's extents. Its content is then an array for each dimension. It is empty for anything else.
    pub shape: Vec<u64>,
    /// Whether some of the paths that lead here leave the variable unset.
    pub may_be_unset: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Number(Number),
    /// What the source declares as a pointer or a reference.
    Pointer(Number),
    Bits128(u128),
    /// A Triton value that is no number, such as a type.
    Text(String),
    /// The first few of `length` elements.
    Array {
        elements: Vec<Value>,
        length: u64,
    },
    /// The first few of `count` members. A base class or an anonymous union has an empty name.
    Record {
        members: Vec<(String, Value)>,
        count: usize,
    },
    Unavailable(Unavailable),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Number {
    /// In the type that `format` reads it as.
    pub scalar: Scalar,
    pub format: Format,
    /// As `buffer+offset`, if the number is the address of something.
    pub points_to: Option<String>,
    /// The element that starts at that address, such as `in[385]`. The offset counts bytes, which is easily misread.
    pub element: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unavailable {
    /// No instruction has given it a value yet.
    NotSetYet,
    /// The debug information has no place for it at this instruction.
    NotHere,
    /// Its type is not understood.
    UnknownType,
    /// It is where there is no memory, or cannot be computed.
    Unreadable,
}

/// A float or an integer as an f64, for ranking and for ranges. `None` for plain bits, a predicate or a packed pair.
pub fn as_f64(value: Scalar) -> Option<f64> {
    value.float().or_else(|| Some(value.integer()? as f64))
}

impl Value {
    pub fn of(number: Number) -> Self {
        Self {
            type_name: number.scalar.ty.to_string(),
            address: None,
            content: Content::Number(number),
            shape: Vec::new(),
            may_be_unset: false,
        }
    }

    pub fn unavailable(type_name: String, why: Unavailable) -> Self {
        Self::computed(type_name, Content::Unavailable(why))
    }

    /// One that is kept nowhere in memory.
    pub fn computed(type_name: String, content: Content) -> Self {
        Self { type_name, address: None, content, shape: Vec::new(), may_be_unset: false }
    }
}

/// How much of an array or a record to read. Each level of nesting gets less than the one around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Detail {
    elements: u64,
    members: usize,
}

impl Detail {
    pub const FULL: Self = Self { elements: 16, members: 256 };
    /// For a value that shares its line with others.
    pub const BRIEF: Self = Self::FULL.nested();

    /// How much of each dimension of a tensor to read. One that the user has sliced out is meant to be seen whole.
    fn of_tensor(self, tensor: &Tensor, is_slice: bool) -> Vec<u64> {
        let (most_if_whole, most) = match (self == Self::FULL, is_slice) {
            (true, true) => (1 << 14, 1 << 10),
            (true, false) => (256, 64),
            (false, _) if tensor.shape.len() == 1 => (8, 8),
            (false, _) => (8, 4),
        };
        let mut shown = tensor.shape.clone();
        let count = |shown: &[u64]| shown.iter().fold(1u64, |count, &extent| count.saturating_mul(extent.max(1)));
        if count(&shown) > most_if_whole {
            // The longest dimension gives way first; of several as long, the outermost.
            while count(&shown) > most
                && let Some(longest) = shown.iter_mut().rev().max()
            {
                *longest = longest.next_power_of_two() / 2;
            }
        }
        shown
    }

    const fn nested(self) -> Self {
        if self.elements <= 2 {
            return Self { elements: 0, members: 0 };
        }
        Self { elements: self.elements / 2, members: self.members / 4 }
    }
}

impl Scope<'_> {
    /// `buffer+offset`, if the value is a generic address of something.
    pub fn pointer_name(&self, value: Scalar) -> Option<String> {
        let is_address = value.ty.kind() != Kind::Float && value.ty.bits() >= self.program().module.address_size();
        is_address.then(|| pointer_name(self.launch(), self.warp.memory, value.bits)).flatten()
    }

    pub fn number(&self, value: Scalar, format: Format) -> Number {
        let in_shared = || {
            let generic = self.program().layout.shared.wrapping_add(value.bits);
            pointer_name(self.launch(), self.warp.memory, generic)
        };
        let points_to = match format {
            Format::Natural => self.pointer_name(value),
            Format::Pointer => self.pointer_name(value).or_else(in_shared),
            _ => None,
        };
        let element =
            points_to.as_ref().and_then(|_| element_starting_at(self.trace(), self.launch_of_tensors(), value.bits));
        Number { scalar: Scalar::new(format.retype(value.ty), value.bits), format, points_to, element }
    }

    /// The exact bits of a term that is a number or a pointer.
    pub fn read(&self, term: &Term) -> Bound<Scalar> {
        let ty = self.scalar_type(&term.shape)?;
        if ty.kind() == Kind::Float && !matches!(term.storage, Storage::Temporary(_)) {
            // Reading it as bits keeps a NaN's payload.
            let bits = Term { shape: Shape::Scalar(Format::Hex.retype(ty)), ..term.clone() };
            return Ok(Scalar::new(ty, self.read(&bits)?.bits));
        }
        Ok(narrow(ty, self.evaluate(&self.scalar(term.clone())?.0)?))
    }

    /// The generic address of a term that is in memory.
    pub fn address(&self, term: &Term) -> Bound<Option<u64>> {
        match &term.storage {
            Storage::Memory(address) => self.evaluate(address).map(Some),
            Storage::Register(_) | Storage::Temporary(_) => Ok(None),
        }
    }

    pub fn value(&self, term: &Term, format: Format, detail: Detail) -> Bound<Value> {
        let address = self.address(term)?;
        Ok(Value {
            type_name: self.debug_info().name_of(&term.shape),
            address,
            content: self.content(term, address, format, detail)?,
            shape: Vec::new(),
            may_be_unset: term.readiness == Readiness::MaybeSet,
        })
    }

    pub fn tensor_value(&self, tensor: &Tensor, format: Format, detail: Detail) -> Value {
        let shown = detail.of_tensor(tensor, tensor.is_slice());
        Value {
            address: tensor.address_of(&vec![0; tensor.shape.len()]),
            shape: tensor.shape.clone(),
            ..Value::computed(tensor.type_name(), self.tensor_content(tensor, &mut Vec::new(), &shown, format))
        }
    }

    /// The elements whose coordinates start with `prefix`.
    fn tensor_content(&self, tensor: &Tensor, prefix: &mut Vec<u64>, shown: &[u64], format: Format) -> Content {
        let Some(&length) = tensor.shape.get(prefix.len()) else {
            return match tensor.get(&self.warp, self.lane, prefix).map(|element| self.number(element, format)) {
                Some(number) if tensor.holds_pointers() => Content::Pointer(number),
                Some(number) => Content::Number(number),
                None => Content::Unavailable(Unavailable::Unreadable),
            };
        };
        let count = shown[prefix.len()];
        let part = |coordinate| {
            prefix.push(coordinate);
            let content = self.tensor_content(tensor, prefix, shown, format);
            prefix.pop();
            Value::computed(String::new(), content)
        };
        Content::Array { elements: (0..count).map(part).collect(), length }
    }

    /// An array's element or a record's member, by its index. A member comes with its name.
    pub fn part(&self, whole: &Term, index: u64) -> Option<(Option<&str>, Term)> {
        let start = self.address(whole).ok()??;
        let (name, shape, offset) = match &whole.shape {
            Shape::Array(element, length) if index < *length => {
                (None, &**element, index.wrapping_mul(self.debug_info().size_of(element)))
            }
            &Shape::Record(record) => {
                let member = self.debug_info().records[record].members.get(index as usize)?;
                (Some(member.name.as_str()), &member.shape, member.offset)
            }
            _ => return None,
        };
        let address = Node::Constant(start.wrapping_add(offset));
        Some((name, whole.part(shape.clone(), address, Some(self.bytes_of(shape, offset)))))
    }

    fn content(&self, term: &Term, address: Option<u64>, format: Format, detail: Detail) -> Bound<Content> {
        if let Readiness::Unset(_) = term.readiness {
            return Ok(Content::Unavailable(Unavailable::NotSetYet));
        }
        let parts = |count: u64| {
            (0..count).map_while(|index| self.part(term, index)).map(|(name, part)| {
                // The whole says whether it may be unset, for its parts too.
                Ok((name, Value { may_be_unset: false, ..self.value(&part, format, detail.nested())? }))
            })
        };
        Ok(match (&term.shape, address) {
            (Shape::Opaque, _) => Content::Unavailable(Unavailable::UnknownType),
            (&Shape::Array(_, length), Some(_)) => {
                let elements = parts(detail.elements).map(|part: Bound<_>| Ok(part?.1));
                Content::Array { elements: elements.collect::<Bound<_>>()?, length }
            }
            (&Shape::Record(index), Some(_)) => {
                let members = parts(detail.members as u64)
                    .map(|part| part.map(|(name, value)| (name.unwrap_or_default().to_owned(), value)));
                let count = self.debug_info().records[index].members.len();
                Content::Record { members: members.collect::<Bound<_>>()?, count }
            }
            (Shape::Scalar(Type::B128), _) if let Storage::Register(id) = term.storage => {
                let halves = self.program().slot(id).halves();
                let [low, high] = halves.map(|half| u128::from(self.warp.registers.get(half, self.lane)));
                Content::Bits128(high << 64 | low)
            }
            (Shape::Pointer(_) | Shape::Reference(_), _) => Content::Pointer(self.number(self.read(term)?, format)),
            _ => Content::Number(self.number(self.read(term)?, format)),
        })
    }
}
