//! What subscripts mean. One index follows C's rules, so `out[7]` counts through a whole buffer, whatever its shape.
//! Coordinates and ranges follow NumPy's, and so does any subscript of a tile or of a slice.

use super::evaluate::{Class, Node, widen};
use super::scope::Scope;
use super::syntax::{Arithmetic, Expression, Subscript, Syntax};
use super::tensor::{Elements, Selection, Tensor};
use super::term::{Bound, Readiness, Storage, Term};
use crate::debugger::error::ExpressionError;
use crate::debugger::triton::{Held, Variable};
use crate::machine::memory::nearest_extent;
use crate::ptx::Type;
use crate::ptx::dwarf::Shape;
use crate::trace::{Scalar, View};

/// The most elements that a function such as `max` takes. It cannot be interrupted.
const MAX_REDUCED: u64 = 1 << 26;

fn is_index(subscript: &Subscript) -> bool {
    matches!(subscript, Subscript::At(_))
}

impl Scope<'_> {
    /// The tensor, slice or array of numbers that an expression is. A pointer stands for the tensor that starts there.
    pub fn tensor(&self, expression: &Expression) -> Bound<Tensor> {
        let syntax = &expression.syntax;
        let found = match self.whole_or_slice(syntax)? {
            Some(tensor) => Some(tensor),
            None => self.tensor_behind(syntax)?,
        };
        found.ok_or_else(|| ExpressionError::NotTensor(expression.text.clone()))
    }

    /// As [`Self::tensor`], but only if the expression is shown as one. A buffer without a shape is shown as C's array.
    pub fn shown_tensor(&self, expression: &Expression) -> Bound<Option<Tensor>> {
        let is_buffer =
            |name: &str| self.view(name).is_none() && self.triton_variable(name).is_none_or(|v| !v.is_tile());
        let tensor = self.whole_or_slice(&expression.syntax)?;
        Ok(tensor.filter(|tensor| match &expression.syntax {
            Syntax::Name(name) => tensor.shape.len() > 1 || !is_buffer(name),
            _ => true,
        }))
    }

    /// `None` unless the syntax is a tensor's name or a slice.
    pub(super) fn whole_or_slice(&self, syntax: &Syntax) -> Bound<Option<Tensor>> {
        match syntax {
            Syntax::Name(name) => self.named_tensor(name),
            Syntax::Repeat(..) => {
                self.array(syntax.root_name(), &self.term(syntax)?)?.map(|all| all.slice(&[])).transpose()
            }
            Syntax::Index(..) if let Some(member) = self.triton_variable_at(syntax) => self.named_tensor(&member.name),
            Syntax::Index(base, subscripts) => match self.subscripted(base, subscripts)? {
                Some(whole) if subscripts.len() < whole.shape.len() || !subscripts.iter().all(is_index) => {
                    let selections = subscripts.iter().map(|subscript| self.selection(subscript));
                    whole.slice(&selections.collect::<Bound<Vec<_>>>()?).map(Some)
                }
                _ => Ok(None),
            },
            _ => Ok(None),
        }
    }

    /// The tensor that subscripts select from by NumPy's rules; `None` where C's apply.
    fn subscripted(&self, base: &Syntax, subscripts: &[Subscript]) -> Bound<Option<Tensor>> {
        let is_one_index = matches!(subscripts, [Subscript::At(_)]);
        match (self.whole_or_slice(base)?, base) {
            (Some(whole), Syntax::Name(name)) if is_one_index && !whole.is_tile() => {
                Ok(Some(whole).filter(|whole| whole.shape.len() == 1 && self.view(name).is_some()))
            }
            (Some(whole), _) => Ok(Some(whole)),
            (None, _) if is_one_index => Ok(None),
            (None, _) => {
                let term = self.term(base)?;
                match (&term.shape, subscripts) {
                    (Shape::Array(..), _) if subscripts.iter().all(is_index) => Ok(None),
                    (Shape::Pointer(_) | Shape::Scalar(_), [_]) => self.rest_of_memory(base, term).map(Some),
                    _ => self.tensor_behind(base)?.map(Some).ok_or(ExpressionError::NoShape),
                }
            }
        }
    }

    /// An array of numbers; or for a pointer, the tensor that starts there or that has the pointer's name.
    fn tensor_behind(&self, syntax: &Syntax) -> Bound<Option<Tensor>> {
        let term = self.term(syntax)?;
        if let Shape::Array(..) = term.shape {
            return self.array(syntax.root_name(), &term);
        }
        let address = self.read(&term).ok().map(|pointer| pointer.bits);
        let launch = self.launch_of_tensors();
        let starting = address.and_then(|at| self.trace().tensor_at(launch, at).filter(|view| view.address == at));
        let by_name = || match syntax {
            Syntax::Name(name) => self.trace().tensors(launch).find(|view| view.name == *name),
            _ => None,
        };
        Ok(starting.or_else(by_name).map(Tensor::from))
    }

    /// `None` if its elements are not numbers.
    fn array(&self, name: &str, term: &Term) -> Bound<Option<Tensor>> {
        if let Readiness::Unset(variable) = &term.readiness {
            return Err(ExpressionError::NotSetYet(variable.clone()));
        }
        let mut shape = Vec::new();
        let mut element = &term.shape;
        while let Shape::Array(inner, length) = element {
            shape.push(*length);
            element = inner;
        }
        let ty = self.scalar_type(element).ok().filter(|ty| ty.bits() <= 64);
        Ok(ty.zip(self.address(term)?).map(|(ty, address)| View::dense(name.into(), address, ty, shape).into()))
    }

    /// What a pointer points to, as an array that reaches to the end of the memory that it is in.
    fn rest_of_memory(&self, syntax: &Syntax, pointer: Term) -> Bound<Tensor> {
        let (element, address) = self.pointee(pointer)?;
        let address = self.evaluate(&address)?;
        let extent = nearest_extent(self.launch(), self.warp.memory, address);
        let bytes = extent.and_then(|extent| extent.size.checked_sub(address.checked_sub(extent.start)?));
        let length = bytes.ok_or(ExpressionError::NoMemory(address))? / self.debug_info().size_of(&element).max(1);
        let array = Term::at(Shape::Array(element.clone(), length), Node::Constant(address));
        let tensor = self.array(syntax.root_name(), &array)?;
        tensor.ok_or_else(|| ExpressionError::NotNumber(self.debug_info().name_of(&element)))
    }

    /// `first@count`, as in gdb: an array that starts with `first`.
    pub(super) fn repeated(&self, first: &Syntax, count: &Syntax) -> Bound {
        let Term { shape, storage: Storage::Memory(address), .. } = self.term(first)? else {
            return Err(ExpressionError::NoAddress);
        };
        let count = u64::try_from(self.whole_number(count)?).map_err(|_| ExpressionError::NegativeCount)?;
        Ok(Term::at(Shape::Array(shape.into(), count), address))
    }

    fn index(&self, syntax: &Syntax) -> Bound<Node> {
        let (node, ty) = self.scalar(self.term(syntax)?)?;
        if Class::of(ty) == Class::Float { Err(ExpressionError::FloatAsIndex) } else { Ok(node) }
    }

    fn whole_number(&self, syntax: &Syntax) -> Bound<i64> {
        Ok(self.evaluate(&self.index(syntax)?)? as i64)
    }

    fn selection(&self, subscript: &Subscript) -> Bound<Selection> {
        let optional = |syntax: &Option<Syntax>| syntax.as_ref().map(|syntax| self.whole_number(syntax)).transpose();
        Ok(match subscript {
            Subscript::At(index) => Selection::At(self.whole_number(index)?),
            Subscript::Range { start, stop, step } => match optional(step)?.unwrap_or(1) {
                0 => return Err(ExpressionError::ZeroStep),
                step => Selection::Range { start: optional(start)?, stop: optional(stop)?, step },
            },
        })
    }

    /// The one element that subscripts select.
    pub(super) fn subscript(&self, base: &Syntax, subscripts: &[Subscript]) -> Bound {
        let many = || ExpressionError::NotOneElement(base.root_name().into());
        let indices = subscripts.iter().map(|subscript| match subscript {
            Subscript::At(index) => Ok(index),
            Subscript::Range { .. } => Err(many()),
        });
        let indices = indices.collect::<Bound<Vec<_>>>()?;
        let Some(whole) = self.subscripted(base, subscripts)? else {
            let mut term = self.term(base)?;
            for (position, index) in indices.into_iter().enumerate() {
                if position > 0 && !matches!(term.shape, Shape::Array(..)) {
                    return Err(ExpressionError::NoShape);
                }
                term = self.element(term, self.term(index)?)?;
            }
            return Ok(term);
        };
        whole.check_rank(indices.len())?;
        if indices.len() < whole.shape.len() {
            return Err(many());
        }
        let (first, strides) = whole.layout();
        // Which part of memory a pointer or a slice stands for has been worked out for this thread and moment.
        let is_fixed = matches!(base, Syntax::Name(name) if self.named_tensor(name)?.is_some());
        let mut offset = if is_fixed { Node::Constant(first as u64) } else { Node::Snapshot(first as u64) };
        for ((index, stride), &extent) in indices.into_iter().zip(strides).zip(&whole.shape) {
            let coordinate = Node::Coordinate(self.index(index)?.into(), extent);
            offset = Node::arithmetic(Arithmetic::Add, Class::Signed, offset, coordinate.times(stride));
        }
        Ok(match &whole.elements {
            Elements::Memory(start) => {
                Term::at(Shape::Scalar(whole.ty), offset.times(whole.ty.size() as i64).offset(*start))
            }
            Elements::Tile(tile) => {
                let bits =
                    tile.get(self.evaluate(&offset)?).ok_or_else(|| ExpressionError::NotHere(whole.name.clone()))?;
                Term::new(tile.element_shape(), Storage::Temporary(Node::Snapshot(widen(bits))))
            }
        })
    }

    /// For one element of a Triton variable that the kernel computes: that variable, and the element's place in
    /// row-major order.
    pub fn tile_element(&self, expression: &Expression) -> Bound<Option<(&Variable, u64)>> {
        let (variable, subscripts) = match &expression.syntax {
            whole if let Some(variable) = self.triton_variable_at(whole) => (variable, &[][..]),
            Syntax::Index(base, subscripts) if let Some(variable) = self.triton_variable_at(base) => {
                (variable, &subscripts[..])
            }
            _ => return Ok(None),
        };
        let Held::Tile(tile) = &variable.held else { return Ok(None) };
        if subscripts.len() != tile.shape.len() || !subscripts.iter().all(is_index) {
            return Ok(None);
        }
        let selections = subscripts.iter().map(|subscript| self.selection(subscript)).collect::<Bound<Vec<_>>>()?;
        let element = Tensor::of_tile(variable.name.clone(), tile).slice(&selections)?;
        Ok(Some((variable, element.layout().0 as u64)))
    }

    /// A function of all of a tensor's elements. `None` if the argument is no tensor.
    pub(super) fn reduction(&self, function: &str, argument: &Syntax) -> Bound<Option<Term>> {
        let not_tensor = || ExpressionError::NotTensor(argument.root_name().into());
        let tensor = match (self.whole_or_slice(argument)?, function) {
            (Some(tensor), _) => tensor,
            (None, "min" | "max" | "sum") => self.tensor_behind(argument)?.ok_or_else(not_tensor)?,
            // An address is never a NaN, so the question is about what lies there.
            (None, "isnan" | "isinf" | "isfinite") => match self.term(argument)?.shape {
                Shape::Array(..) | Shape::Pointer(_) => self.tensor_behind(argument)?.ok_or_else(not_tensor)?,
                Shape::Scalar(Type::U64 | Type::S64 | Type::B64)
                    if let Some(tensor) = self.tensor_behind(argument)? =>
                {
                    tensor
                }
                _ => return Ok(None),
            },
            (None, _) => return Ok(None),
        };
        if tensor.length() > MAX_REDUCED {
            return Err(ExpressionError::TooManyToReduce { limit: MAX_REDUCED });
        }
        let mut totals = Totals::default();
        tensor
            .for_each(&self.warp, self.lane, &mut |element| totals.add(element))
            .ok_or_else(|| ExpressionError::NotHere(tensor.name.clone()))?;
        let is_float = Class::of(tensor.ty) == Class::Float;
        let (ty, bits) = match function {
            "isnan" => (Type::Pred, Some(totals.has_nan.into())),
            "isinf" => (Type::Pred, Some(totals.has_infinity.into())),
            "isfinite" => (Type::Pred, Some((!totals.has_nan && !totals.has_infinity).into())),
            "min" | "max" if totals.has_nan => (Type::F64, Some(f64::NAN.to_bits())),
            "min" if is_float => (tensor.ty, totals.floats.map(|(least, _)| least.to_bits())),
            "max" if is_float => (tensor.ty, totals.floats.map(|(_, greatest)| greatest.to_bits())),
            "sum" if is_float => (Type::F64, Some(totals.float_sum.to_bits())),
            "min" => (tensor.ty, totals.integers.map(|(least, _)| least as u64)),
            "max" => (tensor.ty, totals.integers.map(|(_, greatest)| greatest as u64)),
            "sum" => (Type::S64, Some(totals.integer_sum)),
            "abs" => return Err(ExpressionError::NotOneElement(tensor.name.clone())),
            _ => return Err(ExpressionError::NoSuchFunction(function.into())),
        };
        let bits = bits.ok_or_else(|| ExpressionError::NoElements(tensor.name.clone()))?;
        Ok(Some(Term::temporary(ty, Node::Snapshot(bits))))
    }
}

/// All that the functions of a tensor need, so that one pass over its elements serves.
#[derive(Default)]
struct Totals {
    has_nan: bool,
    has_infinity: bool,
    /// The least and the greatest.
    floats: Option<(f64, f64)>,
    integers: Option<(i128, i128)>,
    float_sum: f64,
    integer_sum: u64,
}

impl Totals {
    fn add(&mut self, element: Scalar) {
        if let Some(value) = element.float() {
            self.has_nan |= value.is_nan();
            self.has_infinity |= value.is_infinite();
            let (least, greatest) = self.floats.unwrap_or((value, value));
            self.floats = Some((least.min(value), greatest.max(value)));
            self.float_sum += value;
        } else {
            let bits = widen(element);
            let value = if Class::of(element.ty) == Class::Unsigned { bits.into() } else { i128::from(bits as i64) };
            let (least, greatest) = self.integers.unwrap_or((value, value));
            self.integers = Some((least.min(value), greatest.max(value)));
            self.integer_sum = self.integer_sum.wrapping_add(bits);
        }
    }
}
