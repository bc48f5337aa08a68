//! Finding bugs by watching the machine run.
//!
//! [`check`] walks a trace's launches, and runs each twice. A quick [`prepass`] finds what can be left out, and loops
//! that never end. Then the launch runs under all [`checkers`], which listen to the same events from the [`observer`],
//! and tell the [`report`] what they find and what they could not judge. Those that follow a value use [`taint`]
//! tracking. What the machine itself refuses is worded in [`faults`]. [`profile()`] counts the same events instead.

mod calling_context;
mod checkers;
mod children;
mod code;
mod explain;
mod faults;
mod following;
mod launch;
mod observer;
mod orders;
mod parallel;
mod prepass;
mod profile;
mod program;
mod repeats;
mod report;
mod run;
mod taint;
mod trace;

pub use checkers::{MadeValue, NanInputs, NanRule, NonFinite, made_without_ptx, non_finite_lanes};
pub use launch::{RaceVerdict, find_race};
pub use profile::{Counts, Profile, profile};
pub use report::{BlindSpot, Coverage, Finding, FindingSide, Gap, HostSide, Kind, Report, Suppression};
pub use trace::{CheckOptions, check, check_with_progress};
