//! What a command gives back. It is all data, and needs no debugger to be read: `text` renders it for people.

use std::path::PathBuf;

use super::breakpoints::{Breakpoint, LogEntry};
use super::command::{Direction, Verb};
use super::debuggee::Frame;
use super::displays::Displayed;
use super::error::{Error, ExpressionError};
use super::expression::{Number, Tensor, Value};
use super::inspect::{
    Area, Block, CurrentInstruction, CurrentPlace, Input, Lane, Listing, MemoryDump, Param, RecordedLaunch, Variable,
};
use super::results::{Divergence, Unexpected};
use super::thread::{Coordinates, Moment};
use super::triton::NoTiles;
use super::why::Derivation;
use crate::checks::{Finding, NonFinite, Report};
use crate::compare::Comparison;
use crate::diff;
use crate::machine::{Cause, Fault, SourceLine};
use crate::ptx::Type;
use crate::replay::last_writer::Cell;
use crate::trace::{Dim3, Scalar, Trace, View, brief_name, host};

#[derive(Clone, Debug, Default)]
pub struct Reply {
    /// What kernels printed on the way.
    pub output: String,
    /// What happened on the way, in order.
    pub events: Vec<Event>,
    pub answer: Option<Answer>,
    /// Present if the moment, the thread or the frame is another than before, or was meant to be.
    pub stop: Option<Stop>,
    /// With a stop: the expressions of `display`.
    pub displays: Vec<Displayed>,
}

/// A command that could not be carried out to its end.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{error}")]
pub struct Failure {
    pub error: Error,
    /// What it did before that, which is mostly nothing. It has no answer.
    pub so_far: Reply,
}

impl Reply {
    pub fn was_interrupted(&self) -> bool {
        matches!(self.stop, Some(Stop { reason: StopReason::Interrupted, .. }))
    }
}

#[derive(Clone, Debug)]
pub struct Stop {
    pub reason: StopReason,
    pub place: CurrentPlace,
}

#[derive(Clone, Debug)]
pub enum StopReason {
    /// A step, or an `until`, has come to where it was going.
    Step,
    /// The moment, thread or frame that was asked for.
    Arrived,
    LaunchStart,
    Breakpoint(Breakpoint),
    Watchpoint(WatchHit),
    /// A breakpoint whose condition could not be evaluated.
    BadCondition(Breakpoint, ExpressionError),
    /// The instruction is about to make a NaN or an infinity.
    MakesNonFinite(NonFinite),
    /// The instruction is about to load one.
    LoadsNonFinite,
    /// A launch without PTX made one, as the checks describe it. The place is the nearest after that launch.
    NonFiniteWithoutPtx {
        launch: usize,
        kernel: String,
        made: String,
    },
    /// With the machine's account of it.
    Fault {
        fault: Box<Fault>,
        report: String,
    },
    /// What the checks have found at this instruction. Never empty.
    Findings(Vec<Finding>),
    ThreadExited,
    /// Going back has come to the thread's first instruction.
    ThreadStart,
    /// The chosen thread had exited, so this is its last instruction.
    ThreadEnd,
    /// A step beyond either end of a thread has gone to the thread that runs next to it.
    OtherThread(Direction),
    TraceStart,
    TraceEnd,
    IsolatedBlockFinished,
    /// The chosen block has not been run to, since it is about so many instructions ahead.
    BlockFarAhead {
        block: Dim3,
        instructions: u64,
    },
    /// The instruction that wrote the value that was asked about.
    Origin(Box<TrailStep>),
    /// Back where this value was asked about.
    Retraced(Box<Followed>),
    /// The warp is about to start this line of the launch's output, counted from 1.
    PrintsLine(usize),
    Interrupted,
}

#[derive(Clone, Debug)]
pub struct WatchHit {
    pub number: u32,
    pub expression: String,
    pub ptx_line: u32,
    /// For a Triton variable: the statement that has assigned it.
    pub statement: Option<SourceLine>,
    /// False going backward, where the stop comes before the write.
    pub has_written: bool,
    pub value: Result<Value, ExpressionError>,
}

#[derive(Clone, Debug)]
pub enum Event {
    /// What the trace says must be known about a launch, such as bounds that are only a pool's.
    LaunchNote {
        launch: usize,
        note: String,
    },
    Unexpected(Box<Unexpected>),
    /// What `mismatch` has found to be not as expected.
    Mismatch(Box<Unexpected>),
    Diverged(Divergence),
    /// How a launch that `mismatch` goes to compares with its recording, and why.
    Judged {
        launch: usize,
        comparison: Box<Comparison>,
    },
    /// What the host or a launch without PTX wrote before this launch is as recorded, though a result has changed.
    InputsMayBeStale {
        launch: usize,
    },
    EditsDropped {
        count: usize,
        remaining: usize,
    },
    /// From now on, the bad accesses at this line go through.
    Ignoring {
        ptx_line: u32,
        was_on_the_way: bool,
    },
    /// On the GPU of this name, or else on the interpreter.
    LaunchRan {
        launch: usize,
        gpu: Option<String>,
    },
    LaunchFailedOnGpu {
        launch: usize,
        report: String,
    },
    /// With the reason.
    NoGpu(String),
    Isolated {
        block: Dim3,
        with_cluster: bool,
    },
    IsolationEnded,
    /// The launch ends before the chosen thread starts.
    ThreadNeverStarts(Coordinates),
    Compared(Box<diff::Report>),
    /// Registers now show the values of the other side of `diff`, which has this name.
    OtherSideShown(&'static str),
    Reloaded {
        path: PathBuf,
        launch: usize,
        breakpoints: usize,
    },
    WatchpointsDropped,
    /// The answer is about the tensors of a launch without PTX, and not about the present. It is about the launch's
    /// start only if the trace does not have its result.
    AsRecorded {
        launch: usize,
        is_after: bool,
    },
    /// The answer is about the debugger's own `launch`, and not about the one without PTX that has just been `shown`.
    NotOfShownLaunch {
        shown: usize,
        launch: usize,
    },
    /// One index has counted through a tensor of several dimensions, where NumPy would give a row.
    FlatIndex {
        tensor: String,
        shape: Vec<u64>,
    },
    /// With the name and the shape of the whole tensor.
    EmptySlice {
        tensor: String,
        shape: Vec<u64>,
    },
    /// The reloaded trace has no buffer of this name and size.
    ExpectationDropped(String),
    /// The checks have run, so that a run can stop at their findings.
    Checked(Box<Report>),
    /// A block has no Triton variables, so the breakpoints that need them cannot stop it.
    NoTiles {
        block: Dim3,
        why: NoTiles,
    },
    Logged(LogEntry),
    /// So many more messages of breakpoints were not kept.
    LogCut {
        left_out: u64,
    },
}

#[derive(Clone, Debug)]
pub enum Answer {
    Value(Variable),
    Assigned {
        target: String,
        value: Scalar,
    },
    Memory(MemoryDump),
    Backtrace {
        frames: Vec<Frame>,
        selected: usize,
    },
    BreakpointSet(Breakpoint),
    /// How many breakpoints.
    Deleted(usize),
    Undisplayed(usize),
    BookmarkSet(Bookmark),
    Exported {
        tensor: Tensor,
        path: PathBuf,
    },
    /// `origin` must be told which of these to follow. Without any, the trail ends here.
    ChooseInput(Vec<Input>),
    /// No instruction that can be shown wrote the value.
    NoInstruction(Box<Followed>, OutsideWriter),
    Help(Vec<Verb>),
    Position(CurrentPlace, Option<Cause>),
    Registers(Vec<RegisterValue>),
    Params(Vec<Param>),
    /// With the reason, if a Triton kernel's cannot be shown.
    Locals(Vec<Variable>, Option<NoTiles>),
    Listing(Listing),
    /// A launch without PTX, with its tensors before and after.
    RecordedLaunch(Box<RecordedLaunch>),
    Displays(Vec<Displayed>),
    Lanes(Vec<Lane>),
    Warps(Block),
    /// `None` once the thread has exited.
    Instruction(Option<CurrentInstruction>),
    /// All named memory, and the launch's tensors.
    Buffers {
        areas: Vec<Area>,
        /// For each area.
        shapes: Vec<Vec<u64>>,
        views: Vec<View>,
    },
    Launches {
        launches: Vec<LaunchSummary>,
        current: usize,
    },
    Breakpoints(Vec<Breakpoint>),
    Bookmarks(Vec<Bookmark>),
    Trail(Vec<TrailStep>),
    Why(Derivation),
    Output(String),
}

/// What a command comes to, apart from its events.
pub(super) enum Outcome {
    Stopped(StopReason),
    Answered(Answer),
    Done,
}

/// A value whose writer is looked for.
#[derive(Clone, Debug)]
pub struct Followed {
    pub variable: Variable,
    /// What it should be, if it is a mismatch.
    pub expected: Option<Scalar>,
    pub cell: Cell,
}

/// One use of `origin`.
#[derive(Clone, Debug)]
pub struct TrailStep {
    pub value: Followed,
    pub asked_at: Moment,
    /// The instruction that wrote it.
    pub launch: usize,
    pub thread: Coordinates,
    pub ptx_line: u32,
    pub source: Option<SourceLine>,
}

/// What gave a value, if no instruction of the trace's PTX did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OutsideWriter {
    Nothing,
    /// With `set`.
    User,
    /// It is a variable's initial value.
    Initialiser,
    Host {
        before_launch: usize,
    },
    /// With `or_host`, the trace does not show the bytes before that launch, so the host may have set them.
    LaunchWithoutPtx {
        launch: usize,
        kernel: String,
        or_host: bool,
    },
    Allocation {
        before_launch: usize,
    },
}

impl OutsideWriter {
    pub(super) fn without_ptx(trace: &Trace, launch: usize, or_host: bool) -> Self {
        Self::LaunchWithoutPtx { launch, kernel: brief_name(&trace.launches[launch].kernel), or_host }
    }
}

#[derive(Clone, Debug)]
pub struct Bookmark {
    pub name: String,
    pub moment: Moment,
}

#[derive(Clone, Debug)]
pub struct RegisterValue {
    pub name: String,
    /// `None` until it has been set.
    pub value: Option<Number>,
    pub ty: Type,
    pub other: Option<OtherValue>,
}

/// What the other side of `diff` had in a register.
#[derive(Clone, Debug)]
pub struct OtherValue {
    pub is_gpu: bool,
    /// `None` if it is the same as ours.
    pub differing: Option<Number>,
}

#[derive(Clone, Debug)]
pub struct LaunchSummary {
    pub kernel: String,
    pub grid: Dim3,
    pub block: Dim3,
    pub has_ptx: bool,
    /// The host's calls that led to it, innermost first.
    pub stack: Vec<host::Frame>,
}
