//! The topics of `info`. Some are the debugger's own lists, which `inspect` cannot see.

use super::Debugger;
use crate::debugger::command::Info;
use crate::debugger::error::Error;
use crate::debugger::expression::Format;
use crate::debugger::inspect::{self, Register};
use crate::debugger::reply::{Answer, Bookmark, LaunchSummary, RegisterValue};
use crate::debugger::triton::NoTiles;
use crate::machine::Status;
use crate::ptx::demangle;

impl Debugger {
    pub(super) fn info(&self, topic: &Info) -> Result<Answer, Error> {
        let debuggee = &self.debuggee;
        Ok(match topic {
            Info::Position => {
                let cause =
                    if let Status::Faulted(fault) = debuggee.status() { Some(fault.cause.clone()) } else { None };
                Answer::Position(inspect::place(debuggee), cause)
            }
            &Info::Registers { all } => Answer::Registers(self.register_values(all)),
            Info::Params => Answer::Params(inspect::params(debuggee)),
            Info::Locals => Answer::Locals(
                inspect::locals(debuggee),
                debuggee.why_no_tiles().filter(|why| *why != NoTiles::NotTriton),
            ),
            Info::Lanes(value, format) => Answer::Lanes(inspect::lanes(debuggee, value.as_ref(), *format)?),
            Info::Warps => Answer::Warps(inspect::block(debuggee)),
            Info::Instruction => Answer::Instruction(inspect::current_instruction(debuggee)),
            Info::Buffers => {
                let areas = inspect::areas(debuggee);
                let shapes = areas.iter().map(|area| inspect::area_shape(debuggee, area)).collect();
                Answer::Buffers {
                    areas,
                    shapes,
                    views: debuggee.trace().launches[debuggee.launch().number].views.clone(),
                }
            }
            Info::Launches => {
                let launches = debuggee.trace().launches.iter().map(|launch| LaunchSummary {
                    kernel: demangle(&launch.kernel),
                    grid: launch.grid,
                    block: launch.block,
                    has_ptx: launch.no_ptx.is_none(),
                    stack: debuggee.trace().launch_stack(launch.number).to_vec(),
                });
                Answer::Launches { launches: launches.collect(), current: debuggee.launch().number }
            }
            Info::Breakpoints => Answer::Breakpoints(self.breakpoints.list.clone()),
            Info::Bookmarks => {
                let bookmarks = self.bookmarks.iter().map(|(name, &moment)| Bookmark { name: name.clone(), moment });
                Answer::Bookmarks(bookmarks.collect())
            }
            Info::Trail => Answer::Trail(self.trail.clone()),
            Info::Output => Answer::Output(debuggee.output()),
        })
    }

    /// By default, those that are live or have just changed. For a thread that has exited none is, so all are given.
    fn register_values(&self, all: bool) -> Vec<RegisterValue> {
        let scope = self.debuggee.scope();
        let mut registers = inspect::registers(&self.debuggee);
        registers.retain(|register| all || register.is_live || register.has_changed || self.debuggee.pc().is_none());
        let describe = |register: &Register| RegisterValue {
            name: scope.program().register(register.id).name.clone(),
            ty: register.value.ty,
            value: (!scope.is_unset(register.id)).then(|| scope.number(register.value, Format::Natural)),
            other: self.other_value(register, Format::Natural),
        };
        registers.iter().map(describe).collect()
    }
}
