//! The names of Triton's variables, and of the trace's views and buffers.

use super::evaluate::{Node, widen};
use super::scope::Scope;
use super::syntax::{Subscript, Syntax};
use super::tensor::Tensor;
use super::term::{Bound, Storage, Term};
use crate::debugger::error::ExpressionError;
use crate::debugger::triton::{Held, Variable};
use crate::ptx::dwarf::Shape;
use crate::trace::{View, dense_strides};

/// A name with any number of literal indices, such as `pair[0]`.
fn path(syntax: &Syntax) -> Option<String> {
    match syntax {
        Syntax::Name(name) => Some(name.clone()),
        Syntax::Index(base, subscripts) if let [Subscript::At(Syntax::Integer(index))] = subscripts[..] => {
            Some(format!("{}[{index}]", path(base)?))
        }
        _ => None,
    }
}

impl<'a> Scope<'a> {
    /// The variables of the Triton function that this scope is in, in the order in which they were first assigned.
    pub fn triton_variables(&self) -> impl DoubleEndedIterator<Item = &'a Variable> + use<'a> {
        self.triton.and_then(Result::ok).unwrap_or_default().iter().map(AsRef::as_ref)
    }

    /// `None` also for a param that only stands for the tensor of its name: a descriptor, or a pointer to its start.
    pub fn triton_variable(&self, name: &str) -> Option<&'a Variable> {
        let variable = self.triton_variables().find(|variable| variable.name == name)?;
        let is_handle = match &variable.held {
            Held::Tile(tile) if tile.pointee.is_some() && tile.shape.is_empty() => {
                self.tensor_of_trace(name).is_some_and(|view| tile.get(0).is_some_and(|at| at.bits == view.address))
            }
            Held::Other(_) => self.tensor_of_trace(name).is_some(),
            Held::Tile(_) | Held::NotKept => false,
        };
        (!is_handle).then_some(variable)
    }

    /// The variable that the syntax names. Each member of a tuple is a variable of its own.
    pub(super) fn triton_variable_at(&self, syntax: &Syntax) -> Option<&'a Variable> {
        self.triton_variable(&path(syntax)?)
    }

    /// A variable that is one number.
    pub fn triton_term(&self, variable: &Variable) -> Bound {
        let name = || variable.name.clone();
        match &variable.held {
            Held::Tile(tile) if tile.shape.is_empty() => {
                let bits = tile.get(0).ok_or_else(|| ExpressionError::NotHere(name()))?;
                Ok(Term::new(tile.element_shape(), Storage::Temporary(Node::Snapshot(widen(bits)))))
            }
            Held::Tile(_) => Err(ExpressionError::NotOneElement(name())),
            Held::Other(text) => Err(ExpressionError::NotNumber(text.clone())),
            Held::NotKept => Err(ExpressionError::NotKept(name())),
        }
    }

    pub(super) fn view(&self, name: &str) -> Option<&'a View> {
        self.trace().launches[self.launch_of_tensors()].views.iter().find(|view| view.name == name)
    }

    fn tensor_of_trace(&self, name: &str) -> Option<View> {
        self.trace().tensors(self.launch_of_tensors()).find(|view| view.name == name)
    }

    /// The tile, view or buffer of a name, unless another variable hides it.
    pub(super) fn named_tensor(&self, name: &str) -> Bound<Option<Tensor>> {
        match self.triton_variable(name).map(|variable| &variable.held) {
            Some(Held::Tile(tile)) => Ok((!tile.shape.is_empty()).then(|| Tensor::of_tile(name.into(), tile))),
            Some(Held::Other(_)) => Ok(None),
            Some(Held::NotKept) => Err(ExpressionError::NotKept(name.into())),
            None if self.is_variable_or_register(name) => Ok(None),
            None => Ok(self.tensor_of_trace(name).map(Tensor::from)),
        }
    }

    /// A view as C's flat array. One that has the name of its own buffer gives that.
    pub(super) fn view_term(&self, view: &View) -> Bound {
        let region = self.warp.memory.region_at(view.address).filter(|region| region.name == view.name);
        match region.and_then(|_| self.buffer(&view.name)) {
            Some(buffer) => Ok(buffer),
            None if view.strides == dense_strides(&view.shape) => {
                let array = Shape::Array(Shape::Scalar(view.ty).into(), view.shape.iter().product());
                Ok(Term::at(array, Node::Constant(view.address)))
            }
            None => Err(ExpressionError::NotContiguous(view.name.clone())),
        }
    }
}
