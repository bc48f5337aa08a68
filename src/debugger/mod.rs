//! The debugger. A [`Command`] goes in and a [`Reply`] comes out, both as data; [`text`] renders a reply for people.
//!
//! Each module uses only those before it here:
//!
//! - `symbols` and [`expression`]: the program in the user's terms, and values as trees.
//! - `timeline`: any moment of the trace, reached forward or backward.
//! - `triton`: the statements of a Triton kernel, and its variables as whole tiles, which expressions can name.
//! - [`Debuggee`]: the present moment, thread and frame. [`inspect`] reads it, and `edit` changes it.
//! - `breakpoints`, `catch` and `results`: what to stop at, and what should come out.
//! - `navigate`: the commands that move. [`why`]: how a value came about.
//! - [`Debugger`]: holds all these, and hands each command to one.

mod breakpoints;
mod catch;
mod changes;
pub mod command;
mod completion;
mod debuggee;
mod dispatch;
mod displays;
mod edit;
mod error;
pub mod expression;
pub mod inspect;
mod navigate;
mod other_side;
mod placeholder;
mod reload;
pub mod reply;
mod results;
mod settings;
mod symbols;
pub mod text;
mod thread;
mod timeline;
mod triton;
pub mod why;

pub use breakpoints::{Breakpoint, Trigger};
pub use catch::Catch;
pub use command::{Command, Direction};
pub use debuggee::{Debuggee, Frame};
pub use dispatch::Debugger;
pub use displays::Displayed;
pub use error::{Error, ExpressionError, LocationError, MismatchCoverage, SyntaxError};
pub use reply::{Answer, Event, Failure, Reply, Stop, StopReason};
pub use results::{Divergence, LaterWriter, Unexpected};
pub use settings::{Rebuild, Settings};
pub use symbols::{Location, Source};
pub use thread::{Coordinates, Moment, Thread};
pub use timeline::{Progress, Provenance};
pub use triton::NoTiles;
