//! Expressions over registers, source variables and memory.

mod bind;
mod evaluate;
mod scope;
mod show;
mod syntax;

pub use bind::{Place, Term};
pub use evaluate::{Node, narrow};
pub use scope::Scope;
pub use show::Format;
pub use syntax::Expression;
