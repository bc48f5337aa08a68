//! The debugger's commands, and how they are typed.

use std::path::PathBuf;
use std::str::FromStr;

use super::expression::{Expression, Format};
use crate::machine::Position;
use crate::ptx::Type;
use crate::trace::{Dim3, suggestion};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

/// How far a command moves the focused thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stride {
    Instruction,
    /// One instruction, or a whole call.
    OverCall,
    Line,
    /// To the next source line, which may be in a function that this one calls.
    IntoLine,
    OutOfFunction,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Location {
    PtxLine(u32),
    SourceLine {
        file: String,
        line: u32,
    },
    /// The start of each function of this name, or of every kernel.
    Entry(Option<String>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Goal {
    Location(Location),
    Barrier,
    Nan,
}

/// An expression, with the text that it was typed as.
#[derive(Clone, Debug, PartialEq)]
pub struct Typed {
    pub text: String,
    pub expression: Expression,
}

/// When a breakpoint or watchpoint stops.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    pub condition: Option<Typed>,
    /// Only for the thread that has the focus when it is set.
    pub this_thread: bool,
    /// How many hits to let pass.
    pub skip: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Info {
    Bookmarks,
    Breakpoints,
    Buffers,
    Instruction,
    Lanes(Option<Typed>, Format),
    Launches,
    Locals,
    Output,
    Params,
    Position,
    Registers { all: bool },
    Trail,
    Warps,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Move(Direction, Stride, u64),
    Continue(Direction),
    Until(Direction, Goal),
    /// Run this launch from its start on the GPU.
    Boundary,
    Goto(Position),
    GotoBookmark(String),
    Bookmark(String),
    Break(Option<Location>, Filter),
    Watch(Typed, Filter),
    Delete(Vec<u32>),
    Launch(usize),
    Block(Dim3),
    Thread(Dim3),
    Isolate(Option<Dim3>),
    Unisolate,
    Frame(usize),
    /// Select a frame so many levels further out.
    Up(isize),
    Print(Typed, Format),
    Examine {
        at: Typed,
        count: u64,
        ty: Option<Type>,
        format: Format,
    },
    Backtrace,
    Origin(Option<Typed>),
    /// Follow the current instruction's input of this number.
    OriginOfInput(usize),
    Retrace,
    Mismatch,
    Diff,
    Reload,
    Set(Typed, Typed),
    Ignore,
    Export(String, PathBuf),
    Info(Info),
    Help(Option<String>),
    Quit,
}

/// One row of the help, which also gives the names that are understood and completed.
pub struct Usage {
    pub names: &'static [&'static str],
    pub arguments: &'static str,
    pub help: &'static str,
}

const fn usage(names: &'static [&'static str], arguments: &'static str, help: &'static str) -> Usage {
    Usage { names, arguments, help }
}

#[rustfmt::skip]
pub const USAGES: &[Usage] = &[
    usage(&["step", "s", "stepi", "si"], "[N]", "Execute N instructions of this thread"),
    usage(&["back", "reverse-step", "rs"], "[N]", "Undo N instructions of this thread"),
    usage(&["over", "nexti", "ni"], "[N]", "As step, but a call counts as one instruction"),
    usage(&["next", "n"], "[N]", "Go to the next source line, over calls"),
    usage(&["into"], "[N]", "Go to the next source line, into calls"),
    usage(&["finish"], "", "Go on until this function returns, inlined or not"),
    usage(&["continue", "c"], "", "Go on to a breakpoint, a fault or the end of the trace"),
    usage(&["until", "advance"], "LINE | FILE:LINE | barrier | nan", "Go on to there; for nan, to the next new NaN or infinity"),
    usage(&["reverse-continue", "rc"], "", "Continue backward; over, next, into, finish and until take reverse- too"),
    usage(&["boundary", "g"], "", "Run this launch from its start on the GPU, and stop at the next"),
    usage(&["goto"], "POSITION | BOOKMARK", "Go to LAUNCH:BLOCK:WARP:COUNT, or to a bookmark"),
    usage(&["bookmark"], "NAME", "Give this moment a name"),
    usage(&["break", "b"], "[LINE | FILE:LINE | FUNCTION | entry] [WHEN]", "Stop there. WHEN is [this] [skip N] [if EXPR]"),
    usage(&["watch"], "EXPR [WHEN]", "Stop when a register or memory is written"),
    usage(&["delete", "d"], "[N]...", "Remove those breakpoints and watchpoints, or all"),
    usage(&["launch"], "N", "Start launch N from the recorded state, dropping all edits"),
    usage(&["block"], "X,Y,Z", "Focus the same thread of another block"),
    usage(&["thread", "t"], "X,Y,Z", "Focus another thread of this block"),
    usage(&["isolate"], "[X,Y,Z | off]", "Restart the launch with only this block or its cluster"),
    usage(&["print", "p"], "[/x /d /u /f /t /a /H /B] EXPR", "Show a value: %r4, out[7], p->x, *(f32*)%rd2, [%rd2+4]"),
    usage(&["x"], "[/COUNT TYPE] EXPR", "Show memory: x/8f32 out, x/4xw %rd2, x/16 &tile[1]"),
    usage(&["backtrace", "bt", "where"], "", "Show the calls, inlined ones too"),
    usage(&["frame", "f"], "N", "Select a frame of the backtrace"),
    usage(&["up"], "", "Select the caller's frame"),
    usage(&["down"], "", "Select the callee's frame"),
    usage(&["origin", "o"], "[EXPR | #N]", "Go to what wrote a value, or an input of this instruction"),
    usage(&["retrace"], "", "Go back to where the last origin started"),
    usage(&["mismatch"], "", "Go to the store of the first element that is wrong"),
    usage(&["diff"], "", "From this launch on, go to the instruction at which the GPU first differs"),
    usage(&["reload"], "", "Read the --module file or the trace again, and keep the breakpoints"),
    usage(&["set"], "EXPR = VALUE", "Change a register or memory, and go on from there"),
    usage(&["ignore"], "", "Let this instruction's bad accesses through"),
    usage(&["export"], "BUFFER FILE.npy", "Save a buffer as it is now"),
    usage(&["info", "i"], "TOPIC", "registers [all], lanes [EXPR], warps, instruction, params, locals, buffers, launches, breakpoints, bookmarks, trail, output, position"),
    usage(&["help", "h"], "[COMMAND]", "Show this"),
    usage(&["quit", "q", "exit"], "", "Leave"),
];

const REVERSIBLE: [&str; 5] = ["over", "next", "into", "finish", "until"];

pub const INFO_TOPICS: [&str; 13] = [
    "registers",
    "lanes",
    "locals",
    "launches",
    "breakpoints",
    "buffers",
    "bookmarks",
    "warps",
    "instruction",
    "params",
    "position",
    "trail",
    "output",
];

/// Every command's full name.
pub fn names() -> impl Iterator<Item = String> {
    USAGES.iter().map(|usage| usage.names[0].to_owned()).chain(REVERSIBLE.map(|name| format!("reverse-{name}")))
}

/// The command that a name, or the start of one, stands for.
pub fn find_usage(name: &str) -> Result<&'static Usage, String> {
    let mut started = USAGES.iter().filter(|usage| usage.names[0].starts_with(name));
    match (USAGES.iter().find(|usage| usage.names.contains(&name)), started.next(), started.next()) {
        (Some(usage), ..) | (None, Some(usage), None) => Ok(usage),
        (None, Some(a), Some(b)) => Err(format!("`{name}` could be `{}` or `{}`", a.names[0], b.names[0])),
        _ => {
            Err(format!("there is no command `{name}`{}", suggestion(name, USAGES.iter().map(|usage| usage.names[0]))))
        }
    }
}

impl FromStr for Typed {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(Self { text: text.trim().into(), expression: text.parse()? })
    }
}

impl FromStr for Location {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(match text.rsplit_once(':').filter(|(file, _)| !file.ends_with(':')) {
            Some((file, line)) => Self::SourceLine { file: file.into(), line: number(line)? },
            None if text.starts_with(|c: char| c.is_ascii_digit() || c == '-') => Self::PtxLine(number(text)?),
            None => Self::Entry((text != "entry").then(|| text.into())),
        })
    }
}

fn number<T: FromStr>(text: &str) -> Result<T, String> {
    text.parse().map_err(|_| format!("expected a whole number, found `{text}`"))
}

fn optional<T>(text: &str, read: impl FnOnce(&str) -> Result<T, String>) -> Result<Option<T>, String> {
    (!text.is_empty()).then(|| read(text)).transpose()
}

/// What to stop at, and the words after it that say when.
fn filtered(text: &str) -> Result<(&str, Filter), String> {
    let is_word_at = |at: usize| (at == 0 || text[..at].ends_with(' ')) && text[at + 2..].starts_with([' ', '(']);
    let condition = text.match_indices("if").map(|(at, _)| at).find(|&at| is_word_at(at));
    let mut filter = Filter { condition: condition.map(|at| text[at + 2..].parse()).transpose()?, ..Filter::default() };
    let mut rest = text[..condition.unwrap_or(text.len())].trim();
    loop {
        let (before, last) = rest.rsplit_once(' ').unwrap_or(("", rest));
        match before.trim_end().strip_suffix("skip").filter(|before| before.is_empty() || before.ends_with(' ')) {
            Some(before) => (filter.skip, rest) = (number(last)?, before.trim_end()),
            None if last == "this" => (filter.this_thread, rest) = (true, before.trim_end()),
            None => return Ok((rest, filter)),
        }
    }
}

/// Splits `/FORMAT REST`.
fn with_format(text: &str) -> (&str, &str) {
    text.strip_prefix('/').map_or(("", text), |text| text.split_once(' ').unwrap_or((text, "")))
}

fn format(letters: &str) -> Result<Format, String> {
    let known = letters.parse().ok().and_then(Format::from_letter).or(letters.is_empty().then_some(Format::Natural));
    known.ok_or(format!("`/{letters}` is not a format; there are /x /d /u /f /t /a /H /B"))
}

/// `x/8f32`, or gdb's `x/8fw`.
fn examine(text: &str) -> Result<Command, String> {
    let (letters, at) = with_format(text);
    let (count, letters) = letters.split_at(letters.find(|c: char| !c.is_ascii_digit()).unwrap_or(letters.len()));
    let (at, count) = (at.parse()?, optional(count, number)?.unwrap_or(1));
    if let Some(ty) = Type::from_name(letters).filter(|ty| (8..=64).contains(&ty.bits())) {
        return Ok(Command::Examine { at, count, ty: Some(ty), format: Format::Natural });
    }
    let sizes = [('b', Type::B8), ('h', Type::B16), ('w', Type::B32), ('g', Type::B64)];
    let ty = sizes.into_iter().find(|&(letter, _)| letters.contains(letter)).map(|(_, ty)| ty);
    Ok(Command::Examine { at, count, ty, format: format(&letters.replace(sizes.map(|(letter, _)| letter), ""))? })
}

fn info(text: &str) -> Result<Info, String> {
    let (topic, rest) = text.split_at(text.find([' ', '/']).unwrap_or(text.len()));
    let topic = match topic {
        "args" => "params",
        "threads" | "blocks" => "warps",
        "watchpoints" | "break" => "breakpoints",
        _ => INFO_TOPICS.into_iter().find(|known| !topic.is_empty() && known.starts_with(topic)).unwrap_or(topic),
    };
    Ok(match (topic, rest.trim()) {
        ("registers", rest @ ("" | "all")) => Info::Registers { all: rest == "all" },
        ("lanes", rest) => Info::Lanes(optional(with_format(rest).1, str::parse)?, format(with_format(rest).0)?),
        ("bookmarks", "") => Info::Bookmarks,
        ("breakpoints", "") => Info::Breakpoints,
        ("buffers", "") => Info::Buffers,
        ("instruction", "") => Info::Instruction,
        ("launches", "") => Info::Launches,
        ("locals", "") => Info::Locals,
        ("output", "") => Info::Output,
        ("params", "") => Info::Params,
        ("position", "") => Info::Position,
        ("trail", "") => Info::Trail,
        ("warps", "") => Info::Warps,
        _ => return Err(format!("`info` takes one of: {}", INFO_TOPICS.join(", "))),
    })
}

impl FromStr for Command {
    type Err = String;

    fn from_str(line: &str) -> Result<Self, String> {
        let line = line.trim().replace('\t', " ");
        let (name, rest) = line.split_at(line.find(|c: char| c.is_whitespace() || c == '/').unwrap_or(line.len()));
        let (direction, name) = match name.strip_prefix("reverse-").filter(|name| REVERSIBLE.contains(name)) {
            Some(name) => (Direction::Backward, name),
            None => (Direction::Forward, name),
        };
        let (usage, rest) = (find_usage(name)?, rest.trim());
        let times = || Ok::<_, String>(optional(rest, number)?.unwrap_or(1));
        let misused = || format!("usage: {} {}", usage.names[0], usage.arguments).trim_end().to_owned();
        let is_required =
            !usage.arguments.is_empty() && (!usage.arguments.starts_with('[') || usage.arguments.ends_with("EXPR"));
        if if rest.is_empty() { is_required } else { usage.arguments.is_empty() } {
            return Err(misused());
        }
        Ok(match usage.names[0] {
            "step" => Self::Move(direction, Stride::Instruction, times()?),
            "back" => Self::Move(Direction::Backward, Stride::Instruction, times()?),
            "over" => Self::Move(direction, Stride::OverCall, times()?),
            "next" => Self::Move(direction, Stride::Line, times()?),
            "into" => Self::Move(direction, Stride::IntoLine, times()?),
            "finish" => Self::Move(direction, Stride::OutOfFunction, 1),
            "continue" => Self::Continue(direction),
            "reverse-continue" => Self::Continue(Direction::Backward),
            "until" if rest == "barrier" => Self::Until(direction, Goal::Barrier),
            "until" if rest == "nan" => Self::Until(direction, Goal::Nan),
            "until" => Self::Until(direction, Goal::Location(rest.parse()?)),
            "boundary" => Self::Boundary,
            "goto" if rest.starts_with(|c: char| c.is_ascii_digit()) => Self::Goto(rest.parse()?),
            "goto" => Self::GotoBookmark(rest.into()),
            "bookmark" if rest.starts_with(|c: char| c.is_ascii_digit()) => {
                return Err("a bookmark's name cannot start with a digit".into());
            }
            "bookmark" => Self::Bookmark(rest.into()),
            "break" => {
                filtered(rest).and_then(|(place, filter)| Ok(Self::Break(optional(place, str::parse)?, filter)))?
            }
            "watch" => filtered(rest).and_then(|(cell, filter)| Ok(Self::Watch(cell.parse()?, filter)))?,
            "delete" => Self::Delete(rest.split_whitespace().map(number).collect::<Result<_, _>>()?),
            "launch" => Self::Launch(number(rest)?),
            "block" => Self::Block(Dim3::parse(rest, 0)?),
            "thread" => Self::Thread(Dim3::parse(rest, 0)?),
            "isolate" if rest == "off" => Self::Unisolate,
            "isolate" => Self::Isolate(optional(rest, |block| Dim3::parse(block, 0))?),
            "print" => Self::Print(with_format(rest).1.parse()?, format(with_format(rest).0)?),
            "x" => examine(rest)?,
            "backtrace" => Self::Backtrace,
            "frame" => Self::Frame(number(rest)?),
            "up" => Self::Up(1),
            "down" => Self::Up(-1),
            "origin" if rest.starts_with('#') => Self::OriginOfInput(number(&rest[1..])?),
            "origin" => Self::Origin(optional(rest, str::parse)?),
            "retrace" => Self::Retrace,
            "mismatch" => Self::Mismatch,
            "diff" => Self::Diff,
            "reload" => Self::Reload,
            "set" => {
                let (target, value) = rest.strip_prefix("var ").unwrap_or(rest).split_once('=').ok_or_else(misused)?;
                Self::Set(target.parse()?, value.parse()?)
            }
            "ignore" => Self::Ignore,
            "export" => rest
                .split_once(' ')
                .map(|(buffer, path)| Self::Export(buffer.into(), path.trim().into()))
                .ok_or_else(misused)?,
            "info" => Self::Info(info(rest)?),
            "help" => Self::Help((!rest.is_empty()).then(|| rest.into())),
            _ => Self::Quit,
        })
    }
}
