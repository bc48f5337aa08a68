//! Values, and the other things that fit into a sentence.

use std::fmt::{self, Display, Formatter};

use super::tensors::in_line;
use crate::debugger::Displayed;
use crate::debugger::breakpoints::{Breakpoint, Trigger};
use crate::debugger::expression::{Content, Format, Number, Unavailable, Value};
use crate::debugger::inspect::{Address, Input, Space, Warp, WarpPhase};
use crate::debugger::reply::{Followed, OtherValue};
use crate::debugger::symbols::Location;
use crate::debugger::thread::{Coordinates, Moment};
use crate::debugger::timeline::Provenance;
use crate::ptx::Kind;
use crate::trace::Scalar;

fn reread(scalar: Scalar, format: Format) -> Scalar {
    Scalar::new(format.retype(scalar.ty), scalar.bits)
}

pub(super) fn hex(scalar: Scalar) -> String {
    reread(scalar, Format::Hex).to_string()
}

/// In a few characters. An address shows as what it points to.
impl Display for Number {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { scalar, format, points_to, .. } = self;
        match (points_to, format) {
            (Some(name), _) => f.write_str(name),
            (None, Format::Pointer) => f.write_str(&hex(*scalar)),
            (None, Format::Binary) => {
                write!(f, "{:#0width$b}", scalar.bits, width = 2 + scalar.ty.bits().min(64) as usize)
            }
            (None, _) => write!(f, "{scalar}"),
        }
    }
}

impl Number {
    /// An address with the element that it points to, such as `in+1540 (&in[385])`.
    pub fn as_pointer(&self) -> Option<String> {
        let name = self.points_to.as_ref()?;
        Some(self.element.as_ref().map_or_else(|| name.clone(), |element| format!("{name} (&{element})")))
    }
}

/// A value as `print` shows it: an integer in decimal, with the other ways to read it that could be meant.
pub(super) fn in_full(value: &Value) -> String {
    let (scalar, points_to, element) = match &value.content {
        Content::Number(Number { scalar, format: Format::Natural, points_to, element }) => (scalar, points_to, element),
        Content::Pointer(number) | Content::Number(number) if let Some(pointer) = number.as_pointer() => {
            return pointer + unset_warning(value);
        }
        _ => return value.to_string(),
    };
    let [signed, unsigned] = [Format::Signed, Format::Unsigned].map(|format| reread(*scalar, format).to_string());
    let number = match (scalar.ty.kind(), points_to) {
        (Kind::Float | Kind::Predicate, _) => scalar.to_string(),
        (_, Some(name)) if let Some(element) = element => {
            format!("{unsigned} ({:#x}, {name}, &{element})", scalar.bits)
        }
        (_, Some(name)) => format!("{unsigned} ({:#x}, {name})", scalar.bits),
        _ if signed == unsigned => signed,
        (Kind::Signed, _) => format!("{signed} ({}, {unsigned} unsigned)", hex(*scalar)),
        _ => format!("{unsigned} ({}, {signed} signed)", hex(*scalar)),
    };
    number + unset_warning(value)
}

fn unset_warning(value: &Value) -> &'static str {
    if value.may_be_unset { " (may not be set)" } else { "" }
}

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.shape.is_empty() {
            write!(f, "{}{}", self.content, unset_warning(self))
        } else {
            f.write_str(&in_line(self, 0))
        }
    }
}

impl Display for Displayed {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let value = self.value.as_ref().map_or_else(|cause| format!("({cause})"), in_full);
        write!(f, "{}: {} = {value}", self.number, self.expression)
    }
}

impl Display for Content {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::new();
        match self {
            Self::Pointer(Number { scalar, format: Format::Natural, points_to: None, .. }) => {
                return write!(f, "{:#x}", scalar.bits);
            }
            Self::Number(number) | Self::Pointer(number) => return write!(f, "{number}"),
            Self::Bits128(bits) => return write!(f, "{bits:#034x}"),
            Self::Text(text) => return f.write_str(text),
            Self::Unavailable(why) => return write!(f, "{why}"),
            Self::Array { elements, length } => {
                parts.extend(elements.iter().map(Value::to_string));
                parts.extend((*length > elements.len() as u64).then(|| format!("... {length} in all")));
            }
            Self::Record { members, count } => {
                for (name, value) in members {
                    parts.push(if name.is_empty() { value.to_string() } else { format!("{name} = {value}") });
                }
                parts.extend((*count > members.len()).then(|| "...".into()));
            }
        }
        write!(f, "{{{}}}", parts.join(", "))
    }
}

impl Display for Unavailable {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotSetYet => "(not set yet)",
            Self::NotHere => "(not here)",
            Self::UnknownType => "(unknown)",
            Self::Unreadable => "(unreadable)",
        })
    }
}

pub fn input_value(input: &Input) -> String {
    input.value.as_ref().map_or_else(|| "(nothing there)".into(), Number::to_string)
}

/// Such as `out[7] = 2.5`.
impl Display for Followed {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} = {}", self.variable.name, self.variable.value)?;
        self.expected.map_or(Ok(()), |expected| write!(f, " (not {expected})"))
    }
}

impl Display for OtherValue {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let side = if self.is_gpu { "GPU" } else { "other" };
        match &self.differing {
            Some(number) => write!(f, "{side} {number}"),
            None => write!(f, "{side} same"),
        }
    }
}

/// As `buffer+offset`, even if it lies outside.
impl Display for Address {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.relative(0))?;
        match &self.nearest {
            Some(nearest) if self.extent().is_none() => write!(f, ", outside its {} bytes", nearest.size),
            _ => Ok(()),
        }
    }
}

impl Display for Space {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Global => "global",
            Self::Const => "const",
            Self::Shared => "shared",
            Self::Tensor => "tensor",
            Self::Local => "local",
            Self::Param => "param",
        })
    }
}

impl Display for Warp {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.phase {
            WarpPhase::NotStarted => return f.write_str("not started"),
            WarpPhase::Done => return f.write_str("done"),
            WarpPhase::Running | WarpPhase::Diverged | WarpPhase::Waiting => {}
        }
        for (index, split) in self.splits.iter().enumerate() {
            let separator = if index == 0 { "" } else { "; " };
            write!(f, "{separator}{:08x} at line {}", split.lanes, split.ptx_line)?;
            split.waiting.map_or(Ok(()), |what| write!(f, ", waiting {what}"))?;
        }
        Ok(())
    }
}

impl Display for Coordinates {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "thread {} of block {}", self.thread, self.block)
    }
}

impl Display for Moment {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.position {
            Some(position) => write!(f, "position {position}"),
            None => write!(f, "the end of launch {}", self.launch),
        }
    }
}

impl Display for Provenance {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Recorded => "recorded",
            Self::Interpreted => "interpreted",
            Self::Gpu(_) => "from the GPU",
            Self::Edited => "edited",
        })
    }
}

impl Display for Breakpoint {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let number = self.number;
        let kind = if self.is_temporary { "Temporary breakpoint" } else { "Breakpoint" };
        match &self.trigger {
            Trigger::Reach { location: Location::PtxLine(line), module } => {
                write!(f, "{kind} {number} at {module}:{line}")?;
            }
            Trigger::Reach { location, .. } => write!(f, "{kind} {number} at {location}")?,
            Trigger::Write(watched) => write!(f, "Watchpoint {number} on {}", watched.text)?,
            Trigger::Assign(watched) => {
                write!(f, "Watchpoint {number} on {} in {}", watched.value.text, watched.function)?
            }
        }
        if let Some(thread) = self.thread {
            write!(f, " for {thread}")?;
        }
        if self.filter.skip > 0 {
            write!(f, " skip {}", self.filter.skip)?;
        }
        self.filter.condition.as_ref().map_or(Ok(()), |condition| write!(f, " if {}", condition.text))
    }
}
