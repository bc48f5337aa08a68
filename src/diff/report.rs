//! What `diff` finds, as data and in words.

use serde::{Serialize, Serializer};

use super::outputs::BufferDifference;
use super::pairing::Pairing;
use super::search::Found;
use super::trail::{Moment, Reason};
use crate::checks::Finding;
use crate::machine::{Launch, Position, RegisterId, SourceLine};
use crate::trace::{Dim3, Scalar, brief_name};

pub(super) fn as_text<S: Serializer>(value: &impl std::fmt::Display, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(value)
}

/// Why two runs of a launch differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// The two sides get different results from one instruction and the same operands.
    Instruction,
    Race,
    Uninitialised,
    /// Only one side finished.
    Fault,
    /// The order of threads, as with atomics.
    Scheduling,
    /// The driver fused a `mul` and an `add` otherwise than the interpreter.
    Fusing,
    /// Both results are NaNs, with different bits.
    NanBits,
    /// An address or a clock, which each device has its own of.
    Device,
    Unknown,
}

impl Cause {
    /// Whether two right runs may differ so.
    pub fn is_excusable(self) -> bool {
        matches!(self, Self::Scheduling | Self::Fusing | Self::NanBits | Self::Device)
    }

    fn words(self) -> &'static str {
        match self {
            Self::Instruction => "an instruction gives different results",
            Self::Race => "the kernel has a race",
            Self::Uninitialised => "the kernel reads what was never written",
            Self::Fault => "only one side finishes",
            Self::Scheduling => "scheduling: the result depends on the order of threads or of their atomics",
            Self::Fusing => "known rounding: a `mul` is fused with an `add` on one side only; --no-fuse rules that out",
            Self::NanBits => "known rounding: both sides make a NaN, with different bits",
            Self::Device => "the result holds an address or a clock, which each device has its own of",
            Self::Unknown => "not found",
        }
    }
}

/// One thread at one instruction.
#[derive(Clone, Debug, Serialize)]
pub struct Spot {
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

impl Spot {
    pub(super) fn new(launch: &Launch, Moment { position, lane, pc, .. }: Moment) -> Self {
        let (program, (block, thread)) = (&launch.program, launch.coordinates(position.warp, lane));
        let (module, ptx_line) = (program.module.name().into(), program.instruction(pc).line);
        Self {
            position,
            lane,
            block,
            thread,
            module,
            ptx_line,
            ptx: program.text(pc),
            places: program.source_lines(pc),
        }
    }

    fn who(&self) -> String {
        format!("thread {} of block {}", self.thread, self.block)
    }

    fn place(&self) -> String {
        let brief =
            |place: &SourceLine| format!("{}:{}", place.file.rsplit('/').next().unwrap_or_default(), place.line);
        let source = match &self.places[..] {
            [] => String::new(),
            [only] => format!(" ({})", brief(only)),
            [inner, .., outer] => format!(" ({}, inlined at {})", brief(inner), brief(outer)),
        };
        format!("{}:{}{source}", self.module, self.ptx_line)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Operand {
    pub register: String,
    pub value: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Results {
    pub register: String,
    pub ours: String,
    pub theirs: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Handover {
    pub store: Spot,
    pub load: Spot,
}

/// The first write that differs, on the way to a buffer's first differing element.
#[derive(Clone, Debug, Serialize)]
pub struct Culprit {
    #[serde(flatten)]
    pub at: Spot,
    pub reason: Reason,
    /// The element that it was followed back from.
    pub element: String,
    /// What the other side has in its place, if that is something else.
    pub other_ptx: Option<String>,
    pub operands: Vec<Operand>,
    pub result: Option<Results>,
    /// The PTX lines of the instructions that write its operands and cannot be logged.
    pub unlogged: Vec<u32>,
    /// For a load, the store that the interpreter's value came from.
    pub stored_by: Option<Spot>,
    /// How the difference first went from thread to thread.
    pub handovers: Vec<Handover>,
}

impl Culprit {
    pub(super) fn new(launch: &Launch, pairing: &Pairing, found: &Found, element: String) -> Option<Self> {
        let (origin, program) = (&found.trail.as_ref()?.origin, &launch.program);
        let (pc, name) = (origin.moment.pc, |id| program.register(id).name.clone());
        let show = |id: RegisterId, bits| {
            let register = program.register(id);
            let value = Scalar::new(register.used_as.unwrap_or(register.ty), bits);
            if value.float().is_some() { format!("{value} ({:#x})", value.bits) } else { value.to_string() }
        };
        let other_ptx = match origin.their_pc {
            None => Some("nothing".into()),
            Some(their) if pairing.our(their).is_none() => Some(format!("{} before it", pairing.theirs.text(their))),
            Some(their) => pairing.is_edited(pc).then(|| pairing.theirs.text(their)),
        };
        let feeds = |&other: &u32| {
            let writes = &program.instruction(other).writes;
            !pairing.is_logged(other) && program.instruction(pc).reads.iter().any(|id| writes.contains(id))
        };
        let spot = |moment| Spot::new(launch, moment);
        Some(Self {
            at: spot(origin.moment),
            reason: origin.reason,
            element,
            other_ptx,
            operands: origin
                .operands
                .iter()
                .map(|&(id, bits)| Operand { register: name(id), value: show(id, bits) })
                .collect(),
            result: origin.result.map(|(id, ours, theirs)| Results {
                register: name(id),
                ours: show(id, ours),
                theirs: show(id, theirs),
            }),
            unlogged: program
                .function_at(pc)
                .code
                .clone()
                .filter(feeds)
                .map(|pc| program.instruction(pc).line)
                .collect(),
            stored_by: found.writer.map(spot),
            handovers: found.hops.iter().map(|hop| Handover { store: spot(hop.store), load: spot(hop.load) }).collect(),
        })
    }

    fn lines(&self, [ours, theirs]: [&str; 2]) -> Vec<String> {
        let mut lines = vec![
            format!("{} first differs at {}, in {}", self.element, self.at.place(), self.at.who()),
            format!("    {}", self.at.ptx),
        ];
        lines.extend(self.other_ptx.iter().map(|text| format!("  {theirs} has: {text}")));
        if !self.operands.is_empty() {
            let operands = self.operands.iter().map(|operand| format!("{} = {}", operand.register, operand.value));
            lines.push(format!("  operands: {}", operands.collect::<Vec<_>>().join(", ")));
        }
        if let Some(result) = &self.result {
            lines
                .push(format!("  {}: {ours} has {}, and {theirs} has {}", result.register, result.ours, result.theirs));
        }
        if self.reason == Reason::Computed && self.other_ptx.is_none() {
            let caveat = |line| format!("  line {line} writes an operand and cannot be logged, so it may be the cause");
            lines.extend(self.unlogged.iter().take(3).map(caveat));
        }
        lines.extend(
            self.stored_by.iter().map(|store| format!("  in {ours}, {} stored that at {}", store.who(), store.place())),
        );
        for Handover { store, load } in &self.handovers {
            lines.push(format!("  then {} stores at line {},", store.who(), store.ptx_line));
            lines.push(format!("    and {} loads that at line {}", load.who(), load.ptx_line));
        }
        lines
    }
}

/// A launch whose two runs differ.
#[derive(Clone, Debug, Serialize)]
pub struct LaunchDifference {
    pub launch: usize,
    pub kernel: String,
    pub cause: Cause,
    pub buffers: Vec<BufferDifference>,
    pub instruction: Option<Culprit>,
    /// Failing that, the interpreter's last store to the element.
    pub last_store: Option<Spot>,
    /// The race or the uninitialised read.
    pub finding: Option<Finding>,
    /// Whether the other side's result was another when it logged.
    pub logging_changed_result: bool,
    pub remarks: Vec<String>,
}

impl LaunchDifference {
    pub(super) fn new(launch: &crate::trace::Launch, cause: Cause, buffers: Vec<BufferDifference>) -> Self {
        let (instruction, last_store, finding, logging_changed_result, remarks) = Default::default();
        let (launch, kernel) = (launch.number, launch.kernel.clone());
        Self { launch, kernel, cause, buffers, instruction, last_store, finding, logging_changed_result, remarks }
    }

    /// The moment and the thread to look at.
    pub fn stop(&self) -> Option<(Position, Dim3)> {
        let of_finding = self.finding.as_ref().map(|finding| (finding.position, finding.sides[0].thread));
        let spot = self.instruction.as_ref().map(|culprit| &culprit.at).or(self.last_store.as_ref());
        of_finding.or(spot.map(|spot| (spot.position, spot.thread)))
    }

    /// In words. `sides` are what to call the two, such as "the interpreter".
    pub fn lines(&self, sides: [&str; 2]) -> Vec<String> {
        let verb = if self.cause.is_excusable() { "differs, as it may" } else { "differs" };
        let mut details: Vec<_> = self.buffers.iter().flat_map(|buffer| buffer.lines(sides)).collect();
        details.push(format!("cause: {}", self.cause.words()));
        if let Some(finding) = &self.finding {
            details.push(format!("  {}", finding.summary));
            details.extend(finding.sides.iter().map(|side| {
                let place =
                    side.places.first().map_or(format!("{}:{}", finding.module, side.ptx_line), |at| at.to_string());
                format!("  {place}: thread {} of block {} {}", side.thread, side.block, side.action)
            }));
        }
        details.extend(self.instruction.iter().flat_map(|culprit| culprit.lines(sides)));
        if let Some(store) = &self.last_store {
            details.push(format!("in the interpreter, {} stores there last, at {}", store.who(), store.place()));
            details.push(format!("    {}", store.ptx));
        }
        if self.logging_changed_result {
            details.push(format!(
                "note: {} gave another result when it logged, so the log is not of the same run",
                sides[1]
            ));
        }
        details.extend(self.remarks.iter().map(|remark| format!("note: {remark}")));
        let title = format!("launch {} ({}) {verb}", self.launch, brief_name(&self.kernel));
        [title].into_iter().chain(details.iter().map(|line| format!("  {line}"))).collect()
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// What the two sides are called.
    pub sides: [String; 2],
    /// How many launches were compared.
    pub launches: usize,
    /// The first difference that nothing excuses.
    pub difference: Option<LaunchDifference>,
    /// The differences before it that two right runs may have.
    pub notes: Vec<LaunchDifference>,
    /// The launches that were not compared.
    pub gaps: Vec<crate::checks::Gap>,
}

impl Report {
    /// Files a difference, and says whether the search goes on.
    pub(super) fn add(&mut self, difference: LaunchDifference) -> bool {
        match difference.cause.is_excusable() {
            true => self.notes.push(difference),
            false => self.difference = Some(difference),
        }
        self.difference.is_none()
    }

    pub(super) fn skip(&mut self, launch: usize, why: impl Into<String>) {
        self.gaps.push(crate::checks::Gap { launch, why: why.into() });
    }

    pub fn lines(&self) -> Vec<String> {
        const GAPS_SHOWN: usize = 10;
        let ([ours, theirs], mut lines) = (self.sides.each_ref().map(String::as_str), Vec::new());
        lines.extend(
            self.gaps.iter().take(GAPS_SHOWN).map(|gap| format!("launch {} was not compared: {}", gap.launch, gap.why)),
        );
        lines.extend((self.gaps.len() > GAPS_SHOWN).then(|| format!("nor were {} more", self.gaps.len() - GAPS_SHOWN)));
        lines.extend(self.notes.iter().chain(&self.difference).flat_map(|found| found.lines([ours, theirs])));
        if self.difference.is_none() && self.launches > 0 {
            let (plural, limit) = (
                if self.launches == 1 { "" } else { "es" },
                if self.notes.is_empty() { "" } else { ", where they must" },
            );
            lines.push(format!("{ours} and {theirs} agree in {} launch{plural}{limit}", self.launches));
        }
        lines
    }
}
