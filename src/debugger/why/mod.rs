//! `why`: the source lines and values from which a value was computed.
//!
//! The block that made the value is run again under a `log`. `flow` reads a dynamic dependence graph off that, and
//! `statement` cuts the graph into executions of source lines. `tree` shows one value of each line or buffer that a line
//! used. Global memory may come from any block or launch, so `runs` finds its writer and logs that block in turn.

mod derivation;
mod elements;
mod flow;
mod groups;
mod lines;
mod log;
mod marked_build;
mod question;
mod rows;
mod runs;
mod statement;
#[cfg(test)]
mod tests;
mod text;
mod tree;

pub use derivation::{AddressParam, Compared, Derivation, Remark, Role, Row, Site, Unknown};
pub(super) use marked_build::MarkedDebuggee;
pub use question::Question;
pub use text::RowText;
pub use tree::derive;
