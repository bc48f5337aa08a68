//! From the IR to a [`Program`] that can run.
//!
//! Lowering gives each register a slot ([`allocation`]), makes each instruction an op ([`ops`]), and ranks the basic
//! blocks so that diverged lanes join again ([`reconvergence`]). It cannot fail: the decoder has checked each
//! instruction, and one that it refused becomes an op that stops the launch.

mod allocation;
mod builder;
mod emitter;
mod evaluate;
mod operands;
mod ops;
mod reconvergence;
mod state;
pub(super) mod symbols;

use std::sync::Arc;

use self::allocation::FixedRegisters;
use self::builder::Request;
use self::symbols::SymbolTable;
use super::memory::Variables;
use super::{Options, Program};
use crate::ir::{self, RegisterId};
use crate::ptx::{self, ParseError};

/// Decodes and lowers a kernel. Each register has a slot of its own.
pub fn lower(variables: &Variables, kernel: &ptx::Function, options: Options) -> Result<Program, ParseError> {
    let unit = Arc::new(ir::decode(&variables.module, kernel)?);
    Ok(builder::build(Request {
        symbols: Arc::new(SymbolTable::new(variables, kernel)),
        keep_registers: options.keep_registers,
        fused: if options.fuse { unit.fusion.predicted.clone() } else { Vec::new() },
        order_matters: unit.depends_on_block_order(),
        register_allocation: None,
        unit,
    }))
}

impl Program {
    /// The same kernel with the same instructions and schedule, but faster, since its registers share slots. Only the
    /// `watched` ones can be looked at, and they have the same slots as here.
    pub fn with_register_allocation(&self, watched: &[RegisterId]) -> Self {
        builder::build(Request {
            unit: self.ir.clone(),
            symbols: self.symbols.clone(),
            keep_registers: false,
            fused: self.fused.clone(),
            order_matters: self.order_matters,
            register_allocation: Some(FixedRegisters { watched, earlier: self }),
        })
    }
}
