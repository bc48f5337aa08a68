//! Giving an expression its meaning at one instruction: what its names are, and what type it has.

use std::sync::Arc;

use super::evaluate::{Class, Node, narrow, widen};
use super::scope::Scope;
use super::syntax::{Arithmetic, Comparison, Expression, Infix, Prefix, Syntax};
use super::term::{Bound, Readiness, Storage, Term};
use crate::debugger::error::ExpressionError;
use crate::machine::Preset;
use crate::machine::memory::{AddressSpace, RANK_SHIFT};
use crate::ptx::Type;
use crate::ptx::dwarf::Shape;
use crate::trace::Scalar;

/// Damaged DWARF may nest records without end, so a search for a member looks into no more than this many.
const MAX_RECORDS_SEARCHED: usize = 1000;

fn integer(value: i64) -> Term {
    Term::temporary(Type::S64, Node::Constant(value as u64))
}

impl Scope<'_> {
    pub fn bind(&self, expression: &Expression) -> Bound {
        self.term(&expression.syntax)
    }

    /// An expression as a test for [`Node::holds`].
    pub fn bind_condition(&self, expression: &Expression) -> Bound<Node> {
        self.condition(self.bind(expression)?)
    }

    pub(super) fn term(&self, syntax: &Syntax) -> Bound {
        match syntax {
            &Syntax::Integer(value) => {
                let ty = if i64::try_from(value).is_ok() { Type::S64 } else { Type::U64 };
                Ok(Term::temporary(ty, Node::Constant(value)))
            }
            Syntax::Float(value) => Ok(Term::temporary(Type::F64, Node::Constant(value.to_bits()))),
            Syntax::Name(name) => self.find(name),
            Syntax::Member(record, member) => match &**record {
                Syntax::Name(name) if let Some(term) = self.find_dotted(name, member) => Ok(term),
                _ => self.member(self.term(record)?, member),
            },
            Syntax::Index(..) if let Some(member) = self.triton_variable_at(syntax) => self.triton_term(member),
            Syntax::Index(base, subscripts) => self.subscript(base, subscripts),
            Syntax::Repeat(first, count) => self.repeated(first, count),
            Syntax::Prefix(operator, operand) => self.prefix(*operator, self.term(operand)?),
            Syntax::Infix(operator, left, right) => self.infix(*operator, self.term(left)?, self.term(right)?),
            Syntax::Call(function, argument) => match self.reduction(function, argument)? {
                Some(term) => Ok(term),
                None => self.call(function, self.term(argument)?),
            },
            Syntax::Convert(ty, inner) => Ok(Term::temporary(*ty, self.converted(self.term(inner)?, *ty)?)),
            Syntax::PointerTo(ty, space, inner) => {
                let mut address = self.scalar(self.term(inner)?)?.0.offset(self.program().layout.window(*space));
                if *space == AddressSpace::Shared {
                    // An address without a rank means the block's own memory.
                    let rank = Node::OfBlock(Preset::Shared { offset: 0, dynamic: false });
                    address = Node::arithmetic(Arithmetic::BitOr, Class::Unsigned, address, rank);
                }
                Ok(Term::pointer(Shape::Scalar(*ty).into(), address))
            }
        }
    }

    /// The type that a term is read as; an array stands for its address.
    pub fn scalar_type(&self, shape: &Shape) -> Bound<Type> {
        match shape {
            Shape::Scalar(ty) => Ok(*ty),
            Shape::Pointer(_) | Shape::Reference(_) | Shape::Array(..) => Ok(Type::U64),
            Shape::Opaque | Shape::Record(_) => Err(ExpressionError::NotNumber(self.debug_info().name_of(shape))),
        }
    }

    /// The term's value, and the type that it has.
    pub(super) fn scalar(&self, term: Term) -> Bound<(Node, Type)> {
        let ty = self.scalar_type(&term.shape)?;
        let node = match (term.storage, term.readiness) {
            (Storage::Memory(address), _) if matches!(term.shape, Shape::Array(..)) => address,
            (_, Readiness::Unset(variable)) => return Err(ExpressionError::NotSetYet(variable)),
            (Storage::Memory(address), _) => Node::Load(address.into(), ty),
            (Storage::Register(id), _) => Node::Register(self.program().slot(id), ty),
            (Storage::Temporary(node), _) => node,
        };
        Ok((node, ty))
    }

    /// The term's value in another type. A constant stays one, so that a comparison with it can take the fast path.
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

    fn condition(&self, term: Term) -> Bound<Node> {
        let (node, ty) = self.scalar(term)?;
        // -0.0 has a bit set, and is false all the same.
        Ok(match Class::of(ty) {
            Class::Float => Node::compare(Comparison::NotEqual, Class::Float, node, Node::Constant(0)),
            Class::Signed | Class::Unsigned => node,
        })
    }

    /// What a reference refers to; any other term as it is.
    pub(super) fn followed(&self, term: Term) -> Term {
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
            _ if Class::of(ty) == Class::Float => Err(ExpressionError::FloatAsAddress),
            _ => {
                let present = self.evaluate(&address).unwrap_or_default();
                let window = if self.is_shared_address(present) { self.program().layout.shared } else { 0 };
                Ok((Shape::Scalar(self.type_at(present + window)).into(), address.offset(window)))
            }
        }
    }

    /// Whether an integer, taken as an address in the shared space, lies in a shared variable or just after one.
    fn is_shared_address(&self, value: u64) -> bool {
        const MAX_CLUSTER_SIZE: u64 = 16;
        let generic = self.program().layout.shared + value % (1 << RANK_SHIFT);
        value >> RANK_SHIFT < MAX_CLUSTER_SIZE
            && self.launch().shared_extents(0).any(|extent| generic.wrapping_sub(extent.start) <= extent.size)
    }

    /// The element of an array, or of what a pointer points to.
    pub(super) fn element(&self, array: Term, index: Term) -> Bound {
        let (shape, start) = self.pointee(array.clone())?;
        let address = self.element_address(start.clone(), &shape, Arithmetic::Add, index)?;
        let shape = (*shape).clone();
        if !matches!(array.shape, Shape::Array(..)) {
            return Ok(self.followed(Term::at(shape, address)));
        }
        let offset = self.evaluate(&address).and_then(|own| Ok(own.wrapping_sub(self.evaluate(&start)?)));
        let bytes = offset.ok().map(|offset| self.bytes_of(&shape, offset));
        Ok(self.followed(array.part(shape, address, bytes)))
    }

    fn element_address(&self, start: Node, element: &Shape, operator: Arithmetic, index: Term) -> Bound<Node> {
        let (index, ty) = self.scalar(index)?;
        if Class::of(ty) == Class::Float {
            return Err(ExpressionError::FloatAsIndex);
        }
        let size = Node::Constant(self.debug_info().size_of(element));
        let offset = Node::arithmetic(Arithmetic::Multiply, Class::Signed, index, size);
        Ok(Node::arithmetic(operator, Class::Unsigned, start, offset))
    }

    fn member(&self, term: Term, name: &str) -> Bound {
        let missing = ExpressionError::NoSuchMember { ty: self.debug_info().name_of(&term.shape), member: name.into() };
        let record = if matches!(term.shape, Shape::Pointer(_)) { self.element(term, integer(0))? } else { term };
        match (&record.storage, self.find_member(&record.shape, name, &mut Vec::new())) {
            (Storage::Memory(address), Some((offset, shape))) => {
                let bytes = self.bytes_of(&shape, offset);
                Ok(self.followed(record.part(shape, address.clone().offset(offset), Some(bytes))))
            }
            _ => Err(missing),
        }
    }

    /// A member's offset and type. It may belong to a base class or an anonymous union, which have no names.
    fn find_member(&self, record: &Shape, name: &str, searched: &mut Vec<usize>) -> Option<(u64, Shape)> {
        let &Shape::Record(index) = record else { return None };
        if searched.contains(&index) || searched.len() >= MAX_RECORDS_SEARCHED {
            return None;
        }
        searched.push(index);
        self.debug_info().records[index].members.iter().find_map(|member| {
            if !member.name.is_empty() {
                return (member.name == name).then(|| (member.offset, member.shape.clone()));
            }
            let (offset, shape) = self.find_member(&member.shape, name, searched)?;
            Some((member.offset.wrapping_add(offset), shape))
        })
    }

    fn prefix(&self, operator: Prefix, operand: Term) -> Bound {
        match operator {
            Prefix::AddressOf => {
                let Storage::Memory(address) = operand.storage else { return Err(ExpressionError::NoAddress) };
                let target = if let Shape::Array(element, _) = operand.shape { element } else { operand.shape.into() };
                Ok(Term::pointer(target, address))
            }
            Prefix::Dereference => self.element(operand, integer(0)),
            Prefix::Not => self.infix(Infix::Compare(Comparison::Equal), operand, integer(0)),
            Prefix::Complement => self.infix(Infix::Arithmetic(Arithmetic::BitXor), operand, integer(-1)),
            Prefix::Negate => match (&operand.storage, &operand.shape) {
                (&Storage::Temporary(Node::Constant(bits)), Shape::Scalar(Type::F64)) => {
                    Ok(Term::temporary(Type::F64, Node::Constant((-f64::from_bits(bits)).to_bits())))
                }
                (&Storage::Temporary(Node::Constant(value)), &Shape::Scalar(ty)) if Class::of(ty) != Class::Float => {
                    Ok(integer((value as i64).wrapping_neg()))
                }
                _ => self.infix(Infix::Arithmetic(Arithmetic::Multiply), operand, integer(-1)),
            },
        }
    }

    fn infix(&self, operator: Infix, left: Term, right: Term) -> Bound {
        match operator {
            Infix::And | Infix::Or => {
                let node =
                    Node::Infix(operator, Class::Signed, self.condition(left)?.into(), self.condition(right)?.into());
                Ok(Term::temporary(Type::Pred, node))
            }
            Infix::Compare(comparison) => self.comparison(comparison, left, right),
            Infix::Arithmetic(operator) => self.arithmetic(operator, left, right),
        }
    }

    /// The 64-bit type that C's usual arithmetic conversions would bring two operands to.
    fn common_type(&self, left: &Term, right: &Term) -> Bound<Type> {
        let classes = [self.scalar_type(&left.shape)?, self.scalar_type(&right.shape)?].map(Class::of);
        Ok(if classes.contains(&Class::Float) {
            Type::F64
        } else if classes.contains(&Class::Unsigned) {
            Type::U64
        } else {
            Type::S64
        })
    }

    fn arithmetic(&self, operator: Arithmetic, left: Term, right: Term) -> Bound {
        use Arithmetic::*;
        let is_pointer = |term: &Term| matches!(term.shape, Shape::Pointer(_) | Shape::Array(..));
        match (operator, is_pointer(&left), is_pointer(&right)) {
            (Add | Subtract, true, false) => {
                let (element, start) = self.pointee(left)?;
                return Ok(Term::pointer(element.clone(), self.element_address(start, &element, operator, right)?));
            }
            (Add, false, true) => return self.arithmetic(Add, right, left),
            (Subtract, true, true) => return self.pointer_difference(left, right),
            _ => {}
        }
        let ty = self.common_type(&left, &right)?;
        if ty == Type::F64 && matches!(operator, BitAnd | BitOr | BitXor | ShiftLeft | ShiftRight) {
            return Err(ExpressionError::NeedsIntegers(Infix::Arithmetic(operator).symbol()));
        }
        let node = Node::arithmetic(operator, Class::of(ty), self.converted(left, ty)?, self.converted(right, ty)?);
        Ok(Term::temporary(ty, node))
    }

    /// How many elements one pointer lies after another.
    fn pointer_difference(&self, left: Term, right: Term) -> Bound {
        let (left_element, left) = self.pointee(left)?;
        let (right_element, right) = self.pointee(right)?;
        let size = self.debug_info().size_of(&left_element);
        if size != self.debug_info().size_of(&right_element) {
            return Err(ExpressionError::MixedPointers);
        }
        let bytes = Node::arithmetic(Arithmetic::Subtract, Class::Signed, left, right);
        Ok(Term::temporary(Type::S64, Node::arithmetic(Arithmetic::Divide, Class::Signed, bytes, Node::Constant(size))))
    }

    fn comparison(&self, comparison: Comparison, left: Term, right: Term) -> Bound {
        let ty = self.common_type(&left, &right)?;
        let is_integer_equality = ty == Type::S64 && matches!(comparison, Comparison::Equal | Comparison::NotEqual);
        // A literal means what it would in the type that it is compared with: `%f1 == 0.1`, `%r1 == 0xffffffff`.
        let operand = |term: Term, other: Type| match (&term.storage, other) {
            (Storage::Temporary(Node::Constant(_)), Type::F32 | Type::F16 | Type::Bf16) => self.converted(term, other),
            (&Storage::Temporary(Node::Constant(value)), Type::S32 | Type::U32 | Type::B32)
                if is_integer_equality && let Some(scalar) = Scalar::from_integer(other, (value as i64).into()) =>
            {
                Ok(Node::Constant(widen(scalar)))
            }
            _ => self.converted(term, ty),
        };
        let left_type = self.scalar_type(&left.shape)?;
        let right_type = self.scalar_type(&right.shape)?;
        let node = Node::compare(comparison, Class::of(ty), operand(left, right_type)?, operand(right, left_type)?);
        Ok(Term::temporary(Type::Pred, node))
    }

    fn call(&self, function: &str, argument: Term) -> Bound {
        // A packed pair would be taken for one integer, which is always finite.
        if let Shape::Scalar(ty) = argument.shape
            && Scalar::new(ty, 0).halves().is_some()
        {
            return Err(ExpressionError::NotNumber(ty.to_string()));
        }
        let value = self.converted(argument, Type::F64)?;
        let magnitude = Node::arithmetic(Arithmetic::BitAnd, Class::Unsigned, value, Node::Constant(u64::MAX >> 1));
        // Without their signs, the bits of finite floats are less than infinity's, and those of NaNs are greater.
        let comparison = match function {
            "abs" => return Ok(Term::temporary(Type::F64, magnitude)),
            "isnan" => Comparison::Greater,
            "isinf" => Comparison::Equal,
            "isfinite" => Comparison::Less,
            _ => return Err(ExpressionError::NoSuchFunction(function.into())),
        };
        let infinity = Node::Constant(f64::INFINITY.to_bits());
        Ok(Term::temporary(Type::Pred, Node::compare(comparison, Class::Unsigned, magnitude, infinity)))
    }
}
