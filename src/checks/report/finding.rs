//! One defect, and where it is.

use serde::{Serialize, Serializer};

use crate::ir::{Pc, SourceLine};
use crate::machine::{Launch, Position, WarpId};
use crate::trace::host::Frame;
use crate::trace::{Dim3, Trace};

macro_rules! kinds {
    ($($variant:ident $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
        pub enum Kind {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl Kind {
            pub(super) const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }
    };
}

kinds! {
    OutOfBounds "out-of-bounds",
    Misaligned "misaligned",
    UseAfterFree "use-after-free",
    Race "race",
    Uninitialised "uninitialised",
    Barrier "barrier",
    WarpMask "warp-mask",
    Deadlock "deadlock",
    Assert "assert",
    Trap "trap",
    Illegal "illegal",
    Nan "nan",
    StreamRace "stream-race",
    RefusedCall "refused-call",
    Leak "leak",
}

impl Kind {
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.name() == name)
    }
}

/// One instruction's part in a finding, such as one of the two accesses of a race.
#[derive(Clone, Debug, Serialize)]
pub struct FindingSide {
    /// What the thread did there, such as "reads".
    pub action: String,
    pub block: Dim3,
    pub thread: Dim3,
    /// `None` for an earlier step, of which only the thread and the instruction were kept.
    #[serde(serialize_with = "as_optional_text")]
    pub position: Option<Position>,
    pub kernel: String,
    pub module: String,
    pub ptx_line: u32,
    pub ptx: String,
    /// The source line, then each call that led to it, inlined or not.
    pub places: Vec<SourceLine>,
    #[serde(skip)]
    pub lane: usize,
}

impl FindingSide {
    /// What a lane does at the first instruction of `stack`. The rest are the calls that led there.
    pub fn new(launch: &Launch, warp: WarpId, lane: usize, stack: &[Pc], action: String) -> Self {
        let (block, thread) = launch.coordinates(warp, lane);
        let ir = &launch.program.ir;
        Self {
            action,
            block,
            thread,
            position: None,
            kernel: ir.kernel().name.clone(),
            module: ir.module.name().into(),
            ptx_line: ir.instruction(stack[0]).line,
            ptx: ir.text(stack[0]),
            places: stack.iter().flat_map(|&pc| ir.full_source_lines(pc)).collect(),
            lane,
        }
    }

    /// The same, at a known moment.
    pub fn at(launch: &Launch, position: Position, lane: usize, stack: &[Pc], action: String) -> Self {
        Self { position: Some(position), ..Self::new(launch, position.warp, lane, stack, action) }
    }

    /// The innermost place in the user's own files; failing that, the innermost of all.
    pub fn user_place(&self) -> Option<&SourceLine> {
        self.places.iter().find(|place| !place.is_in_library()).or(self.places.first())
    }
}

/// A call of the host's part in a finding.
#[derive(Clone, Debug, Serialize)]
pub struct HostSide {
    /// A whole clause, such as "cudaMemcpyAsync in stream 1 writes it".
    pub action: String,
    /// Innermost first.
    pub stack: Vec<Frame>,
}

impl HostSide {
    /// The call that made a launch, if the trace has its stack.
    pub fn of_launch(trace: &Trace, number: usize) -> Option<Self> {
        let stack = trace.launch_stack(number);
        (!stack.is_empty()).then(|| Self { action: "the host launches it".into(), stack: stack.to_vec() })
    }

    /// The user's own frame. Its line is 0 if the program has no debug information.
    pub fn place(&self) -> Option<SourceLine> {
        let frame = Frame::users(&self.stack)?;
        Some(SourceLine { file: frame.file.clone()?, line: frame.line.unwrap_or(0) })
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub kind: Kind,
    /// One line.
    pub summary: String,
    /// What usually mends it.
    pub fix: Option<String>,
    pub launch: usize,
    /// Those of the first side; empty if there is none.
    pub kernel: String,
    pub module: String,
    /// The first time that it was seen: the position, and the lane of that warp. Without a side, they mean nothing.
    #[serde(serialize_with = "as_text")]
    pub position: Position,
    pub lane: usize,
    /// The seed of `--schedule` that its positions need, if it was found in one of the other orders that were tried.
    pub schedule: Option<u64>,
    /// How many times a warp did it, in all launches.
    pub count: u64,
    /// The index of an earlier finding that most likely has the same cause.
    pub same_cause_as: Option<usize>,
    /// The places of all sides and calls, with those in libraries last.
    pub places: Vec<SourceLine>,
    /// The first is the one at `position`. A finding about the host, or about a launch without PTX, may have none.
    pub sides: Vec<FindingSide>,
    pub calls: Vec<HostSide>,
    /// The generic address that the summary names.
    #[serde(skip)]
    pub address: Option<u64>,
}

impl Finding {
    /// One that has been seen once.
    pub fn new(kind: Kind, summary: String, launch: usize, sides: Vec<FindingSide>, calls: Vec<HostSide>) -> Self {
        let first = sides.first();
        let mut finding = Self {
            kind,
            summary,
            fix: None,
            launch,
            kernel: first.map(|side| side.kernel.clone()).unwrap_or_default(),
            module: first.map(|side| side.module.clone()).unwrap_or_default(),
            position: first.and_then(|side| side.position).unwrap_or(Position { launch, ..Position::default() }),
            lane: first.map_or(0, |side| side.lane),
            schedule: None,
            count: 1,
            same_cause_as: None,
            places: Vec::new(),
            sides,
            calls,
            address: None,
        };
        finding.gather_places();
        finding
    }

    pub(in crate::checks) fn gather_places(&mut self) {
        let of_sides = self.sides.iter().flat_map(|side| side.places.iter().cloned());
        self.places.clear();
        for place in of_sides.chain(self.calls.iter().filter_map(HostSide::place)) {
            if !self.places.contains(&place) {
                self.places.push(place);
            }
        }
        self.places.sort_by_key(SourceLine::is_in_library);
    }
}

fn as_text<S: Serializer>(position: &Position, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(position)
}

fn as_optional_text<S: Serializer>(position: &Option<Position>, serializer: S) -> Result<S::Ok, S::Error> {
    position.map(|position| position.to_string()).serialize(serializer)
}
