//! What `why` is asked about.

use super::flow::{Bits, Definition, Flow, Target};
use crate::debugger::debuggee::Debuggee;
use crate::debugger::error::Error;
use crate::debugger::expression::Expression;
use crate::debugger::inspect;
use crate::debugger::reply::TrailStep;
use crate::debugger::thread::Thread;
use crate::ir::{Operation, RegisterId};
use crate::machine::Status;
use crate::ptx::Type;
use crate::ptx::dwarf::Shape;
use crate::replay::last_writer::Cell;
use crate::trace::Scalar;

/// A value, by where it was at some time.
#[derive(Clone, Debug)]
pub struct Question {
    pub name: Option<String>,
    pub launch: usize,
    pub clock: u64,
    pub cell: Cell,
    /// For a register, the part that holds the value, and how many calls deep its function is.
    pub first_bit: u32,
    pub depth: u32,
    pub ty: Type,
    /// Its bits, if they are at hand.
    pub value: Option<u64>,
}

impl Question {
    /// About an expression, at the present.
    pub fn of_expression(debuggee: &Debuggee, expression: &Expression) -> Result<Self, Error> {
        let (cell, term) = inspect::cell(debuggee, expression)?;
        // An array would be read as its address.
        if let Shape::Array(..) = term.shape {
            return Err(Error::NotOneValue(expression.text.clone()));
        }
        let value = debuggee.scope().read(&term)?;
        let outer_calls = debuggee.frame().map_or(0, |frame| frame.calls as u32);
        Ok(Self {
            name: Some(expression.text.clone()),
            depth: debuggee.timeline.depth() - outer_calls,
            value: Some(value.bits),
            ..Self::now(debuggee, cell, value.ty)
        })
    }

    /// About the address of the bad access that the focused thread is at. `None` if it is at none.
    pub fn of_bad_address(debuggee: &Debuggee) -> Option<Self> {
        let Thread { warp, lane } = debuggee.focus();
        let pc = debuggee.pc().filter(|&pc| inspect::guard_holds(debuggee, pc))?;
        let address = inspect::address(debuggee, inspect::effective_address(debuggee)?);
        let has_faulted = matches!(debuggee.status(), Status::Faulted(fault) if fault.cause.bad_access().is_some());
        if !has_faulted && !inspect::elements(debuggee, address.value, Type::B8, 1).is_empty() {
            return None;
        }
        let id = debuggee.program().instruction(pc).addresses.first()?.used_register()?;
        let value = debuggee.innermost_scope().register_value(id);
        Some(Self {
            name: Some(format!("the address {address}, from {}", debuggee.program().register(id).name)),
            value: Some(value.bits),
            ..Self::now(debuggee, Cell::Register { id, warp, lane }, value.ty)
        })
    }

    /// About what the focused thread's next instruction writes: the value that the trail has led here for, or else its
    /// first. `None` if it writes nothing, or if another warp runs first.
    pub fn of_next_write(debuggee: &Debuggee, trail: Option<&TrailStep>) -> Option<Self> {
        let Thread { warp, lane } = debuggee.focus();
        debuggee.moment().position.filter(|position| position.warp == warp)?;
        let instruction = debuggee.program().instruction(debuggee.pc()?);
        let here = (debuggee.launch().number, debuggee.coordinates(), instruction.line);
        let register = |id: RegisterId| {
            let name = debuggee.program().register(id).name.clone();
            (name, Cell::Register { id, warp, lane }, debuggee.symbols.register_type(id))
        };
        let followed = trail.filter(|step| (step.launch, step.thread, step.ptx_line) == here).map(|step| &step.value);
        let (name, cell, ty) = match (followed, instruction.writes.first(), &instruction.operation) {
            (Some(followed), ..) => {
                let ty = match followed.cell {
                    Cell::Register { id, .. } => debuggee.symbols.register_type(id),
                    Cell::Global { address, .. } | Cell::Shared { address, .. } | Cell::Local { address, .. } => {
                        debuggee.innermost_scope().type_at(address)
                    }
                };
                (followed.variable.name.clone(), followed.cell, ty)
            }
            (None, Some(&id), _) => register(id),
            (None, None, Operation::Store(store)) => {
                let address = inspect::effective_address(debuggee)?;
                let held = Some(debuggee.innermost_scope().type_at(address)).filter(|ty| ty.size() <= store.ty.size());
                let ty = held.unwrap_or(store.ty);
                let cell = Cell::in_memory(debuggee.launch(), warp, lane, address, ty.size() as u64)?;
                (inspect::element_name(debuggee, address, ty), cell, ty)
            }
            (None, None, _) => return None,
        };
        let now = Self::now(debuggee, cell, ty);
        Some(Self { name: Some(name), clock: now.clock + 1, ..now })
    }

    fn now(debuggee: &Debuggee, cell: Cell, ty: Type) -> Self {
        let timeline = &debuggee.timeline;
        Self {
            name: None,
            launch: timeline.number(),
            clock: timeline.clock_in_replay(),
            cell,
            first_bit: 0,
            depth: timeline.depth(),
            ty,
            value: None,
        }
    }

    /// About a definition, just after it was made.
    pub(super) fn of_definition(flow: &Flow, definition: Definition, value: Scalar) -> Option<Self> {
        let Definition { step, lane, target } = definition;
        let logged = flow.log.step(step);
        let (cell, bits) = match target {
            Target::Result { index, bits } => {
                let id = flow.log.instruction(step).results[index].register()?;
                (Cell::Register { id, warp: logged.warp, lane }, bits)
            }
            Target::Memory { address, size, .. } => {
                (Cell::in_memory(&flow.log.launch, logged.warp, lane, address, size)?, Bits::all(value.ty))
            }
        };
        Some(Self {
            name: None,
            launch: flow.log.launch.number,
            clock: logged.clock + 1,
            cell,
            first_bit: bits.first,
            depth: logged.depth,
            ty: value.ty,
            value: Some(value.bits),
        })
    }
}
