//! Why a command could not be carried out. A `suggestion` is empty, or a clause that names what may have been meant.

use std::fmt;
use std::path::PathBuf;

use super::triton::{MAX_TILE_BYTES, NoTiles};
use crate::compare::Cause;
use crate::machine::Position;
use crate::ptx::{ParseError, Type};
use crate::replay;
use crate::trace::{Dim3, Scalar, TraceError};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// With where a run of a whole launch was, if that is known. A command gives a stop instead.
    #[error("stopped{}", .0.as_ref().map_or(String::new(), |place| format!(" at {place}")))]
    Interrupted(Option<String>),
    #[error(transparent)]
    Trace(#[from] TraceError),
    #[error(transparent)]
    Replay(replay::Error),
    #[error(transparent)]
    Expression(#[from] ExpressionError),
    #[error(transparent)]
    Location(#[from] LocationError),

    #[error("there is no block {block} in a grid of {grid}")]
    NoSuchBlock { block: Dim3, grid: Dim3 },
    #[error("there is no thread {thread} in a block of {block}")]
    NoSuchThread { thread: Dim3, block: Dim3 },
    #[error("launch {} has no warp {} of block {}", .0.launch, .0.warp.warp, .0.warp.block)]
    NoSuchWarp(Position),
    #[error("this warp has no lane {0}")]
    NoSuchLane(usize),
    #[error("there is no frame {index}: the backtrace has {count}")]
    NoSuchFrame { index: usize, count: usize },
    #[error("there is no breakpoint {0}")]
    NoSuchBreakpoint(u32),
    #[error("there is no display {0}")]
    NoSuchDisplay(u32),
    #[error("there is no line {line}: {file} has {count}")]
    NoSuchLine { file: String, line: u32, count: usize },
    #[error("there is no bookmark `{name}`{suggestion}")]
    NoSuchBookmark { name: String, suggestion: String },
    #[error("there is no buffer `{name}`{suggestion}")]
    NoSuchBuffer { name: String, suggestion: String },
    #[error("the instruction has {count} inputs, numbered from 1; for a row of `why`, use `goto #N`")]
    NoSuchInput { count: usize },
    #[error("there is no memory at {0}")]
    NoMemoryAt(String),

    #[error("that warp never gets to position {0}")]
    PositionNotReached(Position),
    #[error("the thread has exited; choose another, or go back")]
    ThreadExited,
    #[error("this is the innermost frame")]
    InnermostFrame,
    #[error("this kernel has no barrier")]
    NoBarrier,
    #[error("this kernel has no code there; set a breakpoint and continue")]
    NoCodeInKernel,
    #[error("no block is isolated")]
    NotIsolated,
    #[error("launch {launch} failed when it was run again: {report}")]
    RerunFailed { launch: usize, report: String },
    #[error("{0}")]
    NoMismatch(Box<MismatchCoverage>),
    /// With the reason that `diff` gave.
    #[error("{0}")]
    NotLogged(String),
    #[error("the trail is empty; `origin` starts one")]
    EmptyTrail,
    #[error("there is no such row; the last `why` gave {count}")]
    NoSuchRow { count: usize },
    #[error("row {0} has no instruction or value to go on from")]
    RowLeadsNowhere(usize),
    #[error("the focused thread is not about to write a value; say which one, as in `why out[3]`")]
    NothingToExplain,
    #[error("`{0}` is an array; `why` takes one element, as in `why out[3]`")]
    NotOneValue(String),
    #[error("the launch has not stopped at a bad access")]
    NoBadAccess,

    #[error("`{0}` is not a register or a place in memory")]
    NotStored(String),
    #[error("`{0}` is a param of the kernel: the host gave it, and nothing writes it")]
    KernelParam(String),
    #[error("`{0}` is a Triton variable, which is read from the kernel's marked build and cannot be changed")]
    InMarkedBuild(String),
    #[error("`{0}` is not assigned here: a stop comes before its statement, and `next` runs that statement")]
    NotAssigned(String),
    #[error("`{0}` cannot be followed: it is a constexpr, or a fault comes before it in the marked build")]
    NotInMarkedRun(String),
    #[error("only one element can be set at a time")]
    NotScalar,
    #[error("{value} does not fit in {ty}")]
    DoesNotFit { value: Scalar, ty: Type },
    #[error("a recursive call has put this frame's registers aside")]
    RegistersSaved,
    #[error("that cannot be changed: it is not a register or memory of a running thread")]
    NotEditable,
    #[error("the launch was run as a whole, so there is no moment to change; step back into it first")]
    RunAsWhole,
    #[error("`x` shows at most {limit} elements; `export` saves a whole buffer")]
    TooManyElements { limit: u64 },

    #[error("{} does not end in .npy", .0.display())]
    NotNpy(PathBuf),
    #[error("{} exists already; `export --force` replaces it", .0.display())]
    FileExists(PathBuf),
    #[error("`{0}` cannot be read now")]
    Unreadable(String),
    #[error("this trace was not read from a file")]
    NothingToReload,
    /// With what the compiler or the recorder said.
    #[error("{0}")]
    Rebuild(String),
}

/// What `mismatch` has looked at without finding one, from some launch to the end of the trace.
#[derive(Clone, Debug, Default)]
pub struct MismatchCoverage {
    pub first_launch: usize,
    pub launches: usize,
    /// How many of those were compared with a recorded result.
    pub with_recording: usize,
    /// Whether the interpreter made that recording, so that it says nothing about what is right.
    pub is_recording_interpreted: bool,
    /// Those of them that differ from it for a cause that two right runs may have.
    pub explained: Vec<(usize, Cause)>,
    /// The buffers of `--expect` that were compared, and those whose last launch comes too early for that.
    pub expected: Vec<String>,
    pub not_reached: Vec<String>,
}

impl fmt::Display for MismatchCoverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { first_launch, launches, with_recording, is_recording_interpreted, explained, expected, not_reached } =
            self;
        if *with_recording == 0 && expected.is_empty() {
            write!(f, "from launch {first_launch} on there is nothing to compare with")?;
        } else if *is_recording_interpreted && expected.is_empty() {
            write!(f, "there is no independent reference: the trace was recorded without a GPU, so from launch ")?;
            write!(f, "{first_launch} on the interpreter was only compared with itself")?;
        } else {
            write!(f, "nothing is wrong from launch {first_launch} on in what was compared: ")?;
            write!(f, "{with_recording} of {launches} launches with the recording")?;
        }
        if !expected.is_empty() {
            write!(f, ", and {} with the reference", expected.join(", "))?;
        }
        if !not_reached.is_empty() {
            write!(f, "; {} ended before that launch, and went unchecked", not_reached.join(", "))?;
        } else if expected.is_empty() {
            write!(f, "; --expect BUFFER=FILE.npy says what is right")?;
        }
        explained.iter().try_for_each(|(launch, cause)| {
            write!(f, "\n  launch {launch} differs, but is right ({})", cause.describe())
        })
    }
}

impl From<replay::Error> for Error {
    fn from(error: replay::Error) -> Self {
        match error {
            replay::Error::Interrupted(place) => Self::Interrupted(place),
            error => Self::Replay(error),
        }
    }
}

/// Why an expression has no meaning or no value here.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ExpressionError {
    #[error("there is no `{name}` here{suggestion}")]
    UnknownName { name: String, suggestion: String },
    #[error("there is no `{name}` here{suggestion}; Triton's variables cannot be shown, since {why}")]
    NoTiles { name: String, suggestion: String, why: NoTiles },
    #[error("`{0}` was not kept: the tiles of this block take more than {limit} MiB", limit = MAX_TILE_BYTES >> 20)]
    NotKept(String),
    #[error("`{0}` needs a thread that is running; choose one with `thread`")]
    NeedsThread(String),
    #[error("`{0}` has no value here")]
    NotHere(String),
    #[error("`{0}` has not been set yet")]
    NotSetYet(String),
    #[error("a value of type {ty} has no member `{member}`")]
    NoSuchMember { ty: String, member: String },
    #[error("there is no function `{0}`; there are abs, isnan, isinf, isfinite, min, max and sum")]
    NoSuchFunction(String),
    #[error("a value of type {0} is not a number")]
    NotNumber(String),
    #[error("`{0}` is not a tensor or an array of numbers")]
    NotTensor(String),
    #[error("one element of `{0}` is needed here; min, max, sum, isnan, isinf and isfinite take several")]
    NotOneElement(String),
    #[error("that slice of `{0}` has no elements")]
    NoElements(String),
    #[error("a function takes at most {limit} elements; give it a slice")]
    TooManyToReduce { limit: u64 },
    #[error("the elements of `{0}` do not lie one after another; give a coordinate for each dimension")]
    NotContiguous(String),
    #[error("that has no shape, or fewer dimensions; give one index, as in `out[7]`")]
    NoShape,
    #[error("`{name}` has the shape {shape:?}, so it takes no more than {} subscripts", shape.len())]
    TooManySubscripts { name: String, shape: Vec<u64> },
    #[error("{given} is out of range in a dimension of {extent}")]
    OutOfRange { given: i64, extent: u64 },
    #[error("a slice's step cannot be 0")]
    ZeroStep,
    #[error("the count after `@` cannot be negative")]
    NegativeCount,
    #[error("a float is not an address; without a -G build, an array of any shape takes one index")]
    FloatAsAddress,
    #[error("the pointers' elements differ in size; cast both to `u64` for their distance in bytes")]
    MixedPointers,
    #[error("an index must be an integer")]
    FloatAsIndex,
    #[error("`{0}` needs integers")]
    NeedsIntegers(&'static str),
    #[error("that is not in memory, so it has no address")]
    NoAddress,
    #[error("there is no memory at {0:#x}")]
    NoMemory(u64),
    #[error("division by zero")]
    DivisionByZero,
}

/// Why a location names no code.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum LocationError {
    #[error(
        "line {line} of {module} is not in a function; a bare number is a line of the PTX, and `:{line}` one of the source"
    )]
    OutsideFunctions { module: String, line: u32 },
    #[error("there is no instruction from line {0} to the end of its function")]
    NoInstructionFrom(u32),
    #[error("no `.file` of the trace is `{file}`{suggestion}")]
    NoSuchFile { file: String, suggestion: String },
    #[error("there is no source line here, so `:{0}` needs the name of a file")]
    NoCurrentFile(u32),
    #[error("{file} has no device code in the trace from line {line} on; host code cannot be stepped")]
    NoCodeFrom { file: String, line: u32 },
    #[error("there is no function `{name}`{suggestion}")]
    NoSuchFunction { name: String, suggestion: String },
    #[error(transparent)]
    Ptx(#[from] ParseError),
}

/// Why a line is not a command.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum SyntaxError {
    #[error("there is no command `{name}`{suggestion}")]
    UnknownCommand { name: String, suggestion: String },
    #[error("`{name}` could be `{}` or `{}`", candidates[0], candidates[1])]
    AmbiguousCommand { name: String, candidates: [&'static str; 2] },
    /// With the command's name and arguments.
    #[error("usage: {0}")]
    Usage(String),
    #[error("`info` takes one of: {}", .0.join(", "))]
    UnknownTopic(Vec<&'static str>),
    #[error("expected a whole number, found `{0}`")]
    NotWholeNumber(String),
    /// With what the parser of positions or coordinates said.
    #[error("{0}")]
    BadCoordinates(String),
    #[error("`/{0}` is not a format; there are /x /d /u /f /t /a /H /B")]
    UnknownFormat(String),
    #[error("a bookmark's name cannot start with a digit")]
    NumericBookmark,
    #[error("an expression may have at most {limit} characters")]
    ExpressionTooLong { limit: usize },
    #[error("cannot read `{0}` in the expression")]
    UnreadableExpression(String),
    #[error("the expression is not complete")]
    IncompleteExpression,
}
