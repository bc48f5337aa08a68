//! PTX text to syntax tree.
//!
//! Library modules run to tens of megabytes, so [`Module::parse`] reads only the outline: function bodies,
//! initialisers and debug sections are skipped over, and parsed when someone asks for them.

mod body;
mod constant;
mod declaration;
mod demangle;
pub mod dwarf;
pub mod fatbin;
mod initializer;
mod line_table;
pub mod link;
mod module;
mod outline;
mod section;
mod syntax;
mod token;
mod types;

pub use constant::leading_operator;
pub use demangle::demangle;
pub use initializer::{AddressOf, Initial};
pub use line_table::{LineTable, LocationId, SourceFrame};
pub use module::{Module, ParseError};
pub use section::{SectionData, SymbolUse};
pub use syntax::*;
pub use types::{Kind, Space, Type, little_endian};

#[cfg(test)]
mod tests;
