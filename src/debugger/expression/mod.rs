//! Expressions over registers, source variables and memory.
//!
//! `syntax` parses one. A [`Scope`] knows the names at an instruction, and `bind` turns the syntax into a [`Term`]: a type
//! and a storage. `evaluate` computes a term for all lanes of a warp at once, and `value` reads it into a [`Value`] tree.
//! What has several elements is a [`Tensor`], and `subscript` selects from one.

mod bind;
mod evaluate;
mod format;
mod scope;
mod subscript;
mod syntax;
mod tensor;
mod tensor_names;
mod term;
mod value;

pub use evaluate::{Node, narrow};
pub use format::Format;
pub use scope::Scope;
pub use syntax::Expression;
pub use tensor::Tensor;
pub use term::{Storage, Term};
pub use value::{Content, Detail, Number, Unavailable, Value, as_f64};
