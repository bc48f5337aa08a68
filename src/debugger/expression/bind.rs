//! Giving an expression its meaning at one instruction: what its names are, and what type it has.

use std::sync::Arc;

use super::Scope;
use super::evaluate::{Class, Node, narrow, widen};
use super::syntax::Expression;
use crate::machine::RegisterId;
use crate::machine::memory::{AddressSpace, RANK_SHIFT};
use crate::ptx::Type;
use crate::ptx::dwarf::Shape;
use crate::trace::Scalar;

#[derive(Clone, Debug)]
pub enum Place {
    /// Only a value.
    Nowhere(Node),
    Register(RegisterId),
    /// At this generic address.
    Memory(Node),
}

#[derive(Clone, Debug)]
pub struct Term {
    pub shape: Shape,
    pub place: Place,
}

pub type Bound<T = Term> = Result<T, String>;

impl Term {
    pub fn value(ty: Type, node: Node) -> Self {
        Self { shape: Shape::Scalar(ty), place: Place::Nowhere(node) }
    }

    pub fn at(shape: Shape, address: Node) -> Self {
        Self { shape, place: Place::Memory(address) }
    }

    fn pointer(target: Arc<Shape>, address: Node) -> Self {
        Self { shape: Shape::Pointer(target), place: Place::Nowhere(address) }
    }
}

fn plus(address: Node, offset: Node) -> Node {
    Node::infix("+", Class::Unsigned, address, offset)
}

impl Scope<'_> {
    pub fn bind(&self, expression: &Expression) -> Bound {
        match expression {
            &Expression::Integer(value) => {
                Ok(Term::value(if value >> 63 == 0 { Type::S64 } else { Type::U64 }, Node::Constant(value)))
            }
            Expression::Float(value) => Ok(Term::value(Type::F64, Node::Constant(value.to_bits()))),
            Expression::Name(name) => self.find(name),
            Expression::Member(record, member) => match &**record {
                Expression::Name(name) if let Some(term) = self.find_dotted(name, member) => Ok(term),
                _ => self.member(self.bind(record)?, member),
            },
            Expression::Index(array, index) => {
                let (element, start) = self.pointee(self.bind(array)?)?;
                Ok(self.followed(Term::at(
                    (*element).clone(),
                    self.element_address(start, &element, "+", self.bind(index)?)?,
                )))
            }
            Expression::Prefix(operator, operand) => self.prefix(*operator, self.bind(operand)?),
            Expression::Infix(operator, left, right) => self.infix(operator, self.bind(left)?, self.bind(right)?),
            Expression::Call(function, argument) => self.call(function, self.bind(argument)?),
            &Expression::Convert(ty, ref inner) => Ok(Term::value(ty, self.converted(self.bind(inner)?, ty)?)),
            &Expression::PointerTo(ty, space, ref inner) => {
                let mut address =
                    plus(self.scalar(self.bind(inner)?)?.0, Node::Constant(self.program().layout.window(space)));
                if space == AddressSpace::Shared {
                    // An address without a rank means the block's own memory.
                    let rank = Node::OfBlock(crate::machine::Preset::Shared { offset: 0, dynamic: false });
                    address = Node::infix("|", Class::Unsigned, address, rank);
                }
                Ok(Term::pointer(Shape::Scalar(ty).into(), address))
            }
        }
    }

    /// The type that a term is read as; an array stands for its address.
    pub fn scalar_type(&self, shape: &Shape) -> Bound<Type> {
        match shape {
            Shape::Scalar(ty) => Ok(*ty),
            Shape::Pointer(_) | Shape::Reference(_) | Shape::Array(..) => Ok(Type::U64),
            _ => Err(format!("a value of type {} is not a number", self.debug_info().name_of(shape))),
        }
    }

    /// The term's value, and the type that it has.
    pub fn scalar(&self, term: Term) -> Bound<(Node, Type)> {
        let ty = self.scalar_type(&term.shape)?;
        let node = match term.place {
            Place::Memory(address) if matches!(term.shape, Shape::Array(..)) => address,
            Place::Memory(address) => Node::Load(address.into(), ty),
            Place::Register(id) => Node::Register(self.program().register(id).slot, ty),
            Place::Nowhere(node) => node,
        };
        Ok((node, ty))
    }

    pub fn converted(&self, term: Term, to: Type) -> Bound<Node> {
        let (node, from) = self.scalar(term)?;
        Ok(match (node, Class::of(from), Class::of(to)) {
            (node, ..) if from == to => node,
            (Node::Constant(value), Class::Signed, Class::Float) => {
                Node::Constant(widen(narrow(to, (value as i64 as f64).to_bits())))
            }
            (Node::Constant(value), Class::Float, Class::Float) => Node::Constant(widen(narrow(to, value))),
            (node, Class::Float, Class::Float) if to == Type::F64 => node,
            (node, Class::Signed | Class::Unsigned, _) if matches!(to, Type::S64 | Type::U64) => node,
            (node, class, _) => Node::Convert(to, class, node.into()),
        })
    }

    /// The lanes in which the term is not zero, as a node for [`Node::holds`].
    pub fn condition(&self, term: Term) -> Bound<Node> {
        let (node, ty) = self.scalar(term)?;
        Ok(if Class::of(ty) == Class::Float { Node::infix("!=", Class::Float, node, Node::Constant(0)) } else { node })
    }

    /// What a reference refers to; any other term as it is.
    pub fn followed(&self, term: Term) -> Term {
        match (&term.shape, self.scalar(term.clone())) {
            (Shape::Reference(target), Ok((address, _))) => Term::at((**target).clone(), address),
            _ => term,
        }
    }

    /// The type and address of what a term points to. A plain integer points to whatever its buffer holds.
    pub fn pointee(&self, term: Term) -> Bound<(Arc<Shape>, Node)> {
        let shape = term.shape.clone();
        let (address, ty) = self.scalar(term)?;
        match shape {
            Shape::Pointer(target) | Shape::Array(target, _) if *target != Shape::Opaque => Ok((target, address)),
            _ if Class::of(ty) == Class::Float => Err("a float is not an address".into()),
            _ => {
                let present = self.present_value(&address).unwrap_or_default();
                let is_shared = self.launch.shared_extents(0).any(|extent| {
                    (present % (1 << RANK_SHIFT)).wrapping_sub(extent.start - self.program().layout.shared)
                        <= extent.size
                });
                let window =
                    if is_shared && present >> (RANK_SHIFT + 4) == 0 { self.program().layout.shared } else { 0 };
                Ok((Shape::Scalar(self.type_at(present + window)).into(), plus(address, Node::Constant(window))))
            }
        }
    }

    fn element_address(&self, start: Node, element: &Shape, operator: &'static str, index: Term) -> Bound<Node> {
        let (index, ty) = self.scalar(index)?;
        if Class::of(ty) == Class::Float {
            return Err("an index must be an integer".into());
        }
        let offset = Node::infix("*", Class::Signed, index, Node::Constant(self.debug_info().size_of(element)));
        Ok(Node::infix(operator, Class::Unsigned, start, offset))
    }

    fn member(&self, term: Term, name: &str) -> Bound {
        let missing = format!("a value of type {} has no member `{name}`", self.debug_info().name_of(&term.shape));
        let (record, address) = match (&term.shape, &term.place) {
            (Shape::Pointer(_), _) => self.pointee(term)?,
            (shape, Place::Memory(address)) => (shape.clone().into(), address.clone()),
            _ => return Err(missing),
        };
        let (offset, shape) = self.find_member(&record, name, &mut Vec::new()).ok_or(missing)?;
        Ok(self.followed(Term::at(shape, plus(address, Node::Constant(offset)))))
    }

    /// `searched` lists the records that have been, since damaged DWARF may put a record inside itself.
    fn find_member(&self, record: &Shape, name: &str, searched: &mut Vec<usize>) -> Option<(u64, Shape)> {
        let (&Shape::Record(index), ..1000) = (record, searched.len()) else { return None };
        if searched.contains(&index) {
            return None;
        }
        searched.push(index);
        self.debug_info().records[index].members.iter().find_map(|member| match &*member.name {
            "" => self
                .find_member(&member.shape, name, searched)
                .map(|(offset, shape)| (member.offset.wrapping_add(offset), shape)),
            own => (own == name).then(|| (member.offset, member.shape.clone())),
        })
    }

    fn prefix(&self, operator: char, operand: Term) -> Bound {
        let constant = |value: i64| Term::value(Type::S64, Node::Constant(value as u64));
        match (operator, &operand.place) {
            ('&', Place::Memory(address)) => {
                let target = if let Shape::Array(element, _) = operand.shape { element } else { operand.shape.into() };
                Ok(Term::pointer(target, address.clone()))
            }
            ('&', _) => Err("that is not in memory, so it has no address".into()),
            ('*', _) => self.pointee(operand).map(|(target, address)| Term::at((*target).clone(), address)),
            ('!', _) => self.infix("==", operand, constant(0)),
            ('~', _) => self.infix("^", operand, constant(-1)),
            (_, &Place::Nowhere(Node::Constant(value))) => match operand.shape {
                Shape::Scalar(Type::F64) => Ok(Term::value(Type::F64, Node::Constant(value ^ 1 << 63))),
                _ => Ok(constant((value as i64).wrapping_neg())),
            },
            _ => self.infix("*", operand, constant(-1)),
        }
    }

    fn infix(&self, operator: &'static str, left: Term, right: Term) -> Bound {
        if matches!(operator, "&&" | "||") {
            return Ok(Term::value(
                Type::Pred,
                Node::infix(operator, Class::Signed, self.condition(left)?, self.condition(right)?),
            ));
        }
        if let ("+" | "-", Shape::Pointer(_) | Shape::Array(..), Shape::Scalar(_)) =
            (operator, &left.shape, &right.shape)
        {
            let (element, start) = self.pointee(left)?;
            return Ok(Term::pointer(element.clone(), self.element_address(start, &element, operator, right)?));
        }
        let is_comparison = matches!(operator, "==" | "!=" | "<" | "<=" | ">" | ">=");
        let types = [self.scalar_type(&left.shape)?, self.scalar_type(&right.shape)?];
        let has = |class| types.iter().any(|&ty| Class::of(ty) == class);
        let ty = if has(Class::Float) {
            Type::F64
        } else if has(Class::Unsigned) {
            Type::U64
        } else {
            Type::S64
        };
        if ty == Type::F64 && matches!(operator, "&" | "|" | "^" | "<<" | ">>") {
            return Err(format!("`{operator}` needs integers"));
        }
        // A literal means what it would in the type that it is compared with: `%f1 == 0.1`, `%r1 == 0xffffffff`.
        let operand = |term: Term, other: Type| match (&term.place, other) {
            (Place::Nowhere(Node::Constant(_)), Type::F32 | Type::F16 | Type::Bf16) if is_comparison => {
                self.converted(term, other)
            }
            (&Place::Nowhere(Node::Constant(value)), Type::S32 | Type::U32 | Type::B32)
                if matches!(operator, "==" | "!=")
                    && ty == Type::S64
                    && let Some(scalar) = Scalar::from_integer(other, (value as i64).into()) =>
            {
                Ok(Node::Constant(widen(scalar)))
            }
            _ => self.converted(term, ty),
        };
        let node = Node::infix(operator, Class::of(ty), operand(left, types[1])?, operand(right, types[0])?);
        Ok(Term::value(if is_comparison { Type::Pred } else { ty }, node))
    }

    fn call(&self, function: &str, argument: Term) -> Bound {
        let value = self.converted(argument, Type::F64)?;
        let magnitude = Node::infix("&", Class::Unsigned, value, Node::Constant(u64::MAX >> 1));
        let against_infinity = |operator| {
            let infinity = Node::Constant(f64::INFINITY.to_bits());
            Ok(Term::value(Type::Pred, Node::infix(operator, Class::Unsigned, magnitude.clone(), infinity)))
        };
        match function {
            "isnan" => against_infinity(">"),
            "isinf" => against_infinity("=="),
            "isfinite" => against_infinity("<"),
            "abs" => Ok(Term::value(Type::F64, magnitude)),
            _ => Err(format!("there is no function `{function}`; there are abs, isnan, isinf and isfinite")),
        }
    }
}
