//! What `diff` finds, as data.

use std::sync::Arc;

use serde::{Serialize, Serializer};
use serde_json::json;

use super::search::{Execution, Found, Onset, Pairing};
use crate::checks::{Finding, Gap};
use crate::compare::{BufferDifference, Cause, Comparison, TextDifference, Verdict};
use crate::ir::{Pc, RegisterId, SourceLine};
use crate::machine::{Launch, Position};
use crate::trace::{self, Deviation, Difference, Dim3, Loss, Scalar, Trace};

fn as_text<S: Serializer>(value: &impl std::fmt::Display, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(value)
}

/// One thread at one instruction.
#[derive(Clone, Debug, Serialize)]
pub struct CodeLocation {
    #[serde(serialize_with = "as_text")]
    pub position: Position,
    pub lane: usize,
    pub block: Dim3,
    pub thread: Dim3,
    pub module: String,
    pub ptx_line: u32,
    pub ptx: String,
    pub places: Vec<SourceLine>,
}

impl CodeLocation {
    pub(super) fn new(launch: &Launch, Execution { position, lane, pc, .. }: Execution) -> Self {
        let unit = &launch.program.ir;
        let (block, thread) = launch.coordinates(position.warp, lane);
        Self {
            position,
            lane,
            block,
            thread,
            module: unit.module.name().into(),
            ptx_line: unit.instruction(pc).line,
            ptx: unit.text(pc),
            places: unit.source_lines(pc),
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct OperandValue {
    pub register: String,
    pub value: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Results {
    pub register: String,
    pub ours: String,
    pub theirs: String,
}

/// A value's passing from one thread to another.
#[derive(Clone, Debug, Serialize)]
pub struct Handover {
    pub store: CodeLocation,
    pub load: CodeLocation,
}

/// The first write that differs, on the way to a buffer's first differing element.
#[derive(Clone, Debug, Serialize)]
pub struct FirstDifference {
    #[serde(flatten)]
    pub at: CodeLocation,
    #[serde(rename = "reason")]
    pub onset: Onset,
    /// The element that it was followed back from.
    pub element: String,
    /// What the other side has in its place, if that is something else.
    pub other_ptx: Option<String>,
    pub operands: Vec<OperandValue>,
    pub result: Option<Results>,
    /// The PTX lines of the instructions that write its operands and cannot be logged.
    pub unlogged: Vec<u32>,
    /// For a load, the store that the interpreter's value came from.
    pub stored_by: Option<CodeLocation>,
    /// How the difference first went from thread to thread.
    pub handovers: Vec<Handover>,
}

impl FirstDifference {
    pub(super) fn new(launch: &Launch, pairing: &Pairing, found: &Found, element: String) -> Option<Self> {
        let origin = &found.trail.as_ref()?.origin;
        let (unit, pc) = (&launch.program.ir, origin.at.pc);
        let name = |id| unit.register(id).name.clone();
        let show = |id: RegisterId, bits| {
            let register = unit.register(id);
            let value = Scalar::new(register.used_as.unwrap_or(register.ty), bits);
            if value.float().is_some() { format!("{value} ({:#x})", value.bits) } else { value.to_string() }
        };
        let their_text = |pc| pairing.theirs.ir.text(pc);
        let other_ptx = match origin.their_pc {
            None => Some("nothing".into()),
            Some(their) if pairing.our(their).is_none() => Some(format!("{} before it", their_text(their))),
            Some(their) => pairing.is_edited(pc).then(|| their_text(their)),
        };
        let operands =
            origin.operands.iter().map(|&(id, bits)| OperandValue { register: name(id), value: show(id, bits) });
        let result = origin.result.map(|(id, ours, theirs)| Results {
            register: name(id),
            ours: show(id, ours),
            theirs: show(id, theirs),
        });
        let writers = unit.instruction(pc).reads.iter().flat_map(|&id| unit.def_use.writers(id));
        let mut unlogged: Vec<Pc> = writers.copied().filter(|&writer| !pairing.is_logged(writer)).collect();
        unlogged.sort_unstable();
        unlogged.dedup();
        let locate = |execution| CodeLocation::new(launch, execution);
        let handovers = found.hops.iter().map(|hop| Handover { store: locate(hop.store), load: locate(hop.load) });
        Some(Self {
            at: locate(origin.at),
            onset: origin.onset,
            element,
            other_ptx,
            operands: operands.collect(),
            result,
            unlogged: unlogged.into_iter().map(|pc| unit.instruction(pc).line).collect(),
            stored_by: found.writer.map(locate),
            handovers: handovers.collect(),
        })
    }
}

/// The first few elements of a difference, each with its index and both values.
pub fn first_elements(difference: &Difference) -> impl Iterator<Item = (u64, Scalar, Scalar)> {
    [(difference.first, difference.got, difference.expected)].into_iter().chain(difference.next.iter().copied())
}

fn serialize_buffers<S: Serializer>(buffers: &[BufferDifference], serializer: S) -> Result<S::Ok, S::Error> {
    let element = |(index, ours, theirs): (u64, Scalar, Scalar)| {
        let error = Deviation::between(ours, theirs);
        json!({"index": index, "ours": ours.to_string(), "theirs": theirs.to_string(), "error": error})
    };
    serializer.collect_seq(buffers.iter().map(|BufferDifference { name, difference, reason, .. }| {
        json!({
            "buffer": name,
            "type": difference.got.ty,
            "differing": difference.count,
            "elements": difference.elements,
            "first": first_elements(difference).map(element).collect::<Vec<_>>(),
            "largest_error": difference.largest_error,
            "shape": difference.shape,
            "coordinates": difference.coordinates(),
            "worst": difference.worst_json(),
            "pattern": difference.pattern,
            "cause": reason.cause(),
            "why": reason.describe(),
        })
    }))
}

/// A launch whose two runs differ.
#[derive(Clone, Debug, Serialize)]
pub struct LaunchDifference {
    pub launch: usize,
    pub kernel: String,
    pub cause: Cause,
    #[serde(serialize_with = "serialize_buffers")]
    pub buffers: Vec<BufferDifference>,
    pub printed: Option<TextDifference>,
    pub instruction: Option<FirstDifference>,
    /// Failing that, the interpreter's last store to the element.
    pub last_store: Option<CodeLocation>,
    /// The race or the uninitialised read.
    pub finding: Option<Finding>,
    /// Whether the other side's result was another when it logged.
    pub logging_changed_result: bool,
    pub remarks: Vec<String>,
}

impl LaunchDifference {
    pub(super) fn new(launch: &trace::Launch, comparison: Comparison) -> Self {
        Self {
            launch: launch.number,
            kernel: launch.kernel.clone(),
            cause: comparison.cause().unwrap_or(Cause::Unknown),
            buffers: comparison.buffers,
            printed: comparison.text,
            instruction: None,
            last_store: None,
            finding: comparison.race.map(|race| *race),
            logging_changed_result: false,
            remarks: Vec::new(),
        }
    }

    /// A launch that fails on one side alone.
    pub(super) fn fault(launch: &trace::Launch, side: &str, report: &str) -> Self {
        let remarks = vec![format!("in {side}: {report}")];
        Self { cause: Cause::Fault, remarks, ..Self::new(launch, Comparison::default()) }
    }

    /// The moment and the thread to look at.
    pub fn stop(&self) -> Option<(Position, Dim3)> {
        let of_finding = self.finding.as_ref().map(|finding| (finding.position, finding.sides[0].thread));
        let location = self.instruction.as_ref().map(|first| &first.at).or(self.last_store.as_ref());
        of_finding.or(location.map(|location| (location.position, location.thread)))
    }
}

/// What came of one launch.
pub(super) enum LaunchResult {
    Same,
    Differs(Box<LaunchDifference>),
    /// With the reason.
    NotCompared(String),
}

impl LaunchResult {
    /// For a launch of which some output may have been left out, for the reason given. A difference in the rest stands,
    /// but agreement does not.
    pub fn unless_incomplete(self, why: Option<String>) -> Self {
        let agrees = match &self {
            Self::Same => true,
            Self::Differs(difference) => difference.cause.verdict() <= Verdict::Explained,
            Self::NotCompared(_) => false,
        };
        why.filter(|_| agrees).map_or(self, Self::NotCompared)
    }
}

impl From<LaunchDifference> for LaunchResult {
    fn from(difference: LaunchDifference) -> Self {
        Self::Differs(difference.into())
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// What the two sides are called.
    pub sides: [String; 2],
    /// How many launches were compared.
    pub launches: usize,
    /// The first mismatch.
    pub difference: Option<LaunchDifference>,
    /// The differences before it that could be neither explained nor shown to be wrong.
    pub undecided: Vec<LaunchDifference>,
    /// Those that are explained.
    pub notes: Vec<LaunchDifference>,
    /// The launches that were not compared.
    pub gaps: Vec<Gap>,
    /// What the traces lack of their programs' runs.
    pub losses: Vec<Loss>,
}

impl Report {
    pub(super) fn new(sides: [&str; 2], traces: &[&Arc<Trace>]) -> Self {
        let losses = traces.iter().flat_map(|trace| &trace.losses).cloned().collect();
        Self { sides: sides.map(String::from), losses, ..Self::default() }
    }

    pub(super) fn add(&mut self, launch: usize, result: LaunchResult) {
        match result {
            LaunchResult::NotCompared(why) => return self.gaps.push(Gap { launch, why }),
            LaunchResult::Same => {}
            LaunchResult::Differs(difference) => match difference.cause.verdict() {
                Verdict::Same | Verdict::Explained => self.notes.push(*difference),
                Verdict::Undecided => self.undecided.push(*difference),
                Verdict::Mismatch => self.difference = Some(*difference),
            },
        }
        self.launches += 1;
    }
}
