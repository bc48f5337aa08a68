//! Values as text.

use super::Scope;
use super::bind::{Bound, Place, Term};
use super::evaluate::{Node, narrow};
use crate::machine::memory::pointer_name;
use crate::ptx::dwarf::{Member, Shape};
use crate::ptx::{Kind, Type};
use crate::trace::Scalar;

/// How to read a value's bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// In the type that it has, or seems to have.
    #[default]
    Natural,
    Hex,
    Signed,
    Unsigned,
    Float,
    Halves,
    Bfloats,
    Binary,
    Pointer,
}

impl Format {
    /// With gdb's letter for each, where it has one.
    pub const ALL: [(Self, char, &str); 9] = [
        (Self::Natural, 'n', "natural"),
        (Self::Hex, 'x', "hex"),
        (Self::Signed, 'd', "signed"),
        (Self::Unsigned, 'u', "unsigned"),
        (Self::Float, 'f', "float"),
        (Self::Halves, 'H', "f16 pairs"),
        (Self::Bfloats, 'B', "bf16 pairs"),
        (Self::Binary, 't', "binary"),
        (Self::Pointer, 'a', "pointer"),
    ];

    pub fn from_letter(letter: char) -> Option<Self> {
        Self::ALL.into_iter().find(|&(_, known, _)| known == letter).map(|(format, ..)| format)
    }

    /// The type of the same width that this format reads `ty` as.
    pub fn retype(self, ty: Type) -> Type {
        let name = match (self, ty.bits()) {
            (Self::Natural | Self::Binary | Self::Pointer, _) | (_, 1) => return ty,
            (Self::Halves, 32) => return Type::F16x2,
            (Self::Bfloats, 32) => return Type::Bf16x2,
            (Self::Bfloats, 16) => return Type::Bf16,
            (Self::Float, _) if ty.kind() == Kind::Float => return ty,
            (Self::Float, _) | (Self::Halves, 16) => 'f',
            (Self::Signed, _) => 's',
            (Self::Unsigned, _) => 'u',
            _ => 'b',
        };
        Type::from_name(&format!("{name}{}", ty.bits())).unwrap_or(ty)
    }
}

/// How many elements of an array and members of a record are shown, and how deep.
const MAX_ELEMENTS: u64 = 16;
const MAX_MEMBERS: usize = 256;
const MAX_DEPTH: usize = 4;

impl Scope<'_> {
    /// `buffer+offset`, if the value is a generic address of something.
    pub fn pointer_name(&self, value: Scalar) -> Option<String> {
        let is_address = value.ty.kind() != Kind::Float && value.ty.bits() >= self.program().module.address_size();
        is_address.then(|| pointer_name(self.launch, self.memory, value.bits)).flatten()
    }

    /// A value in a few characters. A pointer shows as what it points to.
    pub fn brief(&self, value: Scalar, format: Format) -> String {
        let shared = || pointer_name(self.launch, self.memory, self.program().layout.shared.wrapping_add(value.bits));
        match format {
            Format::Natural => self.pointer_name(value).unwrap_or_else(|| value.to_string()),
            Format::Pointer => {
                self.pointer_name(value).or_else(shared).unwrap_or_else(|| self.brief(value, Format::Hex))
            }
            Format::Binary => format!("{:#0width$b}", value.bits, width = 2 + value.ty.bits().min(64) as usize),
            _ => Scalar::new(format.retype(value.ty), value.bits).to_string(),
        }
    }

    /// A value in full: an integer in decimal, with the other ways to read it that could be meant.
    fn verbose(&self, value: Scalar) -> String {
        let [signed, unsigned, hex] =
            [Format::Signed, Format::Unsigned, Format::Hex].map(|format| self.brief(value, format));
        match (value.ty.kind(), self.pointer_name(value)) {
            (Kind::Float | Kind::Predicate, _) => value.to_string(),
            (_, Some(name)) => format!("{unsigned} ({:#x}, {name})", value.bits),
            _ if signed == unsigned => signed,
            (Kind::Signed, _) => format!("{signed} ({hex}, {unsigned} unsigned)"),
            _ => format!("{unsigned} ({hex}, {signed} signed)"),
        }
    }

    fn evaluate(&self, node: &Node) -> Bound<u64> {
        let (view, lane) = self.present.ok_or("there is no state to read")?;
        Ok(node.values(&view, 1 << lane)?[lane])
    }

    /// The exact bits of a term that is a number or a pointer.
    pub fn read(&self, term: &Term) -> Bound<Scalar> {
        let ty = self.scalar_type(&term.shape)?;
        // Reading it as bits keeps a NaN's payload.
        let raw = match (&term.place, ty.kind()) {
            (Place::Register(_) | Place::Memory(_), Kind::Float) => {
                Term { shape: Shape::Scalar(Format::Hex.retype(ty)), ..term.clone() }
            }
            _ => return Ok(narrow(ty, self.evaluate(&self.scalar(term.clone())?.0)?)),
        };
        Ok(Scalar::new(ty, self.read(&raw)?.bits))
    }

    /// The generic address of a term that is in memory.
    pub fn address(&self, term: &Term) -> Option<Bound<u64>> {
        if let Place::Memory(address) = &term.place { Some(self.evaluate(address)) } else { None }
    }

    /// What `print` shows.
    pub fn show(&self, term: &Term, format: Format) -> Bound<String> {
        match (&term.shape, &term.place, self.present) {
            (Shape::Scalar(Type::B128), &Place::Register(id), Some((view, lane))) => {
                let [low, high] = self.program().register(id).slot.halves().map(|half| view.registers.get(half, lane));
                Ok(format!("{high:#018x}{low:016x}"))
            }
            (Shape::Scalar(_), ..) if format == Format::Natural => Ok(self.verbose(self.read(term)?)),
            _ => self.show_nested(term, format, 0),
        }
    }

    pub fn show_nested(&self, term: &Term, format: Format, depth: usize) -> Bound<String> {
        let (Shape::Array(..) | Shape::Record(_), Some(start)) = (&term.shape, self.address(term)) else {
            return match (&term.shape, format) {
                (Shape::Opaque, _) => Ok("(unknown)".into()),
                (Shape::Pointer(_) | Shape::Reference(_), Format::Natural) => {
                    let address = self.read(term)?;
                    Ok(self.pointer_name(address).unwrap_or_else(|| format!("{:#x}", address.bits)))
                }
                _ => Ok(self.brief(self.read(term)?, format)),
            };
        };
        let start = start?;
        let part = |shape: &Shape, offset: u64| {
            self.show_nested(&Term::at(shape.clone(), Node::Constant(start.wrapping_add(offset))), format, depth + 1)
        };
        let parts: Bound<Vec<String>> = match &term.shape {
            _ if depth >= MAX_DEPTH => Ok(vec!["...".into()]),
            Shape::Array(element, length) => {
                let (size, shown) = (self.debug_info().size_of(element), MAX_ELEMENTS >> depth);
                let more = (*length > shown).then(|| Ok(format!("... {length} in all")));
                (0..shown.min(*length)).map(|index| part(element, index.wrapping_mul(size))).chain(more).collect()
            }
            &Shape::Record(index) => {
                let named =
                    |name: &str, value: String| if name.is_empty() { value } else { format!("{name} = {value}") };
                let (members, shown) = (&self.debug_info().records[index].members, MAX_MEMBERS >> (2 * depth));
                let more = (members.len() > shown).then(|| Ok("...".into()));
                let member = |member: &Member| Ok(named(&member.name, part(&member.shape, member.offset)?));
                members.iter().take(shown).map(member).chain(more).collect()
            }
            _ => Ok(Vec::new()),
        };
        Ok(format!("{{{}}}", parts?.join(", ")))
    }
}
