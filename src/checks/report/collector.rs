//! Gathering what the checkers report into one finding for each kind and source line.

use rustc_hash::{FxHashMap, FxHashSet};

use super::causes;
use super::coverage::Gap;
use super::finding::{Finding, FindingSide, Kind};
use super::fix::Fix;
use super::summary::Report;
use super::suppression::Suppression;
use crate::checks::calling_context::{CallingContext, CallingContexts};
use crate::ir::SourceLine;
use crate::machine::{Launch, Position, WarpId};

/// What tells findings apart within a launch. It is cheap, since it is built each time that a warp repeats one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FindingKey {
    pub kind: Kind,
    pub is_note: bool,
    /// Keys whose contexts are on one source line make one finding.
    pub context: CallingContext,
    /// A second instruction, if each new one should be added to the finding as a side.
    pub other: Option<CallingContext>,
}

impl FindingKey {
    pub fn error(kind: Kind, context: CallingContext) -> Self {
        Self { kind, is_note: false, context, other: None }
    }

    pub fn note(kind: Kind, context: CallingContext) -> Self {
        Self { is_note: true, ..Self::error(kind, context) }
    }
}

/// A [`Finding`] as a checker words it.
#[derive(Clone)]
pub struct Draft {
    pub summary: String,
    pub position: Position,
    pub lane: usize,
    pub sides: Vec<DraftSide>,
    /// `None` for the usual one of its kind.
    pub fix: Option<Fix>,
    /// The one that the summary names.
    pub address: Option<u64>,
    /// For a racing read: the summary of the note that it becomes if no such value is used.
    pub if_unused: Option<String>,
}

impl Draft {
    /// A finding whose first side is what a lane does at a position.
    pub fn new(
        context: CallingContext,
        position: Position,
        lane: usize,
        summary: String,
        action: impl Into<String>,
    ) -> Self {
        let sides = vec![DraftSide::new(context, position.warp, lane, action)];
        Self { summary, position, lane, sides, fix: None, address: None, if_unused: None }
    }

    pub fn with_fix(self, fix: Fix) -> Self {
        Self { fix: Some(fix), ..self }
    }

    pub fn with_address(self, address: u64) -> Self {
        Self { address: Some(address), ..self }
    }

    pub fn and(mut self, side: DraftSide) -> Self {
        self.sides.push(side);
        self
    }
}

/// A [`FindingSide`] as a checker knows it.
#[derive(Clone)]
pub struct DraftSide {
    context: CallingContext,
    warp: WarpId,
    lane: usize,
    action: String,
}

impl DraftSide {
    pub fn new(context: CallingContext, warp: WarpId, lane: usize, action: impl Into<String>) -> Self {
        Self { context, warp, lane, action: action.into() }
    }
}

/// What tells findings apart across launches.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Identity {
    kind: Kind,
    is_note: bool,
    /// Its lines in the user's files; or else all its source lines; or else its PTX line.
    lines: Vec<SourceLine>,
}

/// One key of a launch, with all that it takes to add it to other findings.
struct Entry {
    key: FindingKey,
    draft: Draft,
    batch: u64,
    count: u64,
    /// Its index among the report's findings or notes; `None` if it is suppressed.
    index: Option<usize>,
}

/// How often one launch has had one of the report's findings or notes.
pub struct Counted {
    is_note: bool,
    index: usize,
    times: u64,
}

#[derive(Default)]
pub struct Findings {
    pub report: Report,
    /// Those of the current launch.
    pub contexts: CallingContexts,
    suppressions: Vec<Suppression>,
    /// Each key of the current launch, in the order in which they came; and its index there.
    entries: Vec<Entry>,
    in_launch: FxHashMap<FindingKey, usize>,
    /// The first cluster of those that are running, if other threads run other clusters of the launch.
    pub batch: u64,
    in_trace: FxHashMap<Identity, usize>,
    suppressed: FxHashSet<Identity>,
    /// How many findings there were when the current launch started.
    earlier_count: usize,
    /// Where each was last counted, by whether it is a note and its index.
    last_counted: FxHashMap<(bool, usize), Position>,
}

impl Findings {
    const MOST_SIDES: usize = 6;

    pub fn new(suppressions: Vec<Suppression>) -> Self {
        Self { suppressions, ..Self::default() }
    }

    pub fn start_launch(&mut self, launch: &Launch) {
        self.contexts = CallingContexts::new(launch.program.ir.instructions.len());
        self.entries.clear();
        self.in_launch.clear();
        self.earlier_count = self.report.findings.len();
    }

    pub fn end_launch(&mut self) {
        let first = self.earlier_count;
        for race in first..self.report.findings.len() {
            // The race is the cause, and its fix is the right one, so it leads.
            if let Some(read) = causes::unset_read_before(&self.report.findings[first..], race - first) {
                self.swap_errors(first + read, race);
            }
        }
        // An overrun races with the owner of each element that it reaches, well before it leaves the buffer.
        for mut index in first..self.report.findings.len() {
            while index > first && causes::goes_before(&self.report.findings[index], &self.report.findings[index - 1]) {
                self.swap_errors(index - 1, index);
                index -= 1;
            }
        }
        causes::link(&mut self.report.findings, first);
    }

    fn swap_errors(&mut self, a: usize, b: usize) {
        self.report.findings.swap(a, b);
        let of_trace = self.in_trace.iter_mut().filter(|(identity, _)| !identity.is_note).map(|(_, index)| index);
        let of_launch = self.entries.iter_mut().filter(|entry| !entry.key.is_note).flat_map(|entry| &mut entry.index);
        for index in of_trace.chain(of_launch).filter(|index| [a, b].contains(index)) {
            *index = a + b - *index;
        }
    }

    /// An empty set for one more run of the current launch.
    pub fn for_another_run(&self, launch: &Launch) -> Self {
        let mut other = Self::new(self.suppressions.clone());
        other.start_launch(launch);
        other
    }

    /// Takes the errors of a run in the order that `seed` gives, but for those that are known already.
    pub fn add_from_order(&mut self, seed: u64, other: Self) {
        let mut errors: Vec<_> = other.in_trace.into_iter().filter(|(identity, _)| !identity.is_note).collect();
        errors.sort_by_key(|&(_, index)| index);
        for (identity, index) in errors {
            let next = self.report.findings.len();
            if *self.in_trace.entry(identity).or_insert(next) == next {
                self.report.findings.push(Finding { schedule: Some(seed), ..other.report.findings[index].clone() });
            }
        }
        other.suppressed.into_iter().for_each(|identity| self.suppress(identity));
    }

    /// Adds a finding that no checker of a running launch made. The caller has already counted its repeats.
    pub fn add_whole(&mut self, finding: Finding, is_note: bool) {
        if self.is_suppressed(&finding) {
            self.suppress(Identity { kind: finding.kind, is_note, lines: finding.places });
        } else {
            self.list(is_note).push(finding);
        }
    }

    fn list(&mut self, is_note: bool) -> &mut Vec<Finding> {
        if is_note { &mut self.report.notes } else { &mut self.report.findings }
    }

    fn is_suppressed(&self, finding: &Finding) -> bool {
        self.suppressions.iter().any(|rule| rule.covers(finding))
    }

    fn suppress(&mut self, identity: Identity) {
        self.suppressed.insert(identity);
        self.report.suppressed = self.suppressed.len();
    }

    /// Says why some of a launch went unchecked, unless that has been said.
    pub fn add_gap(&mut self, launch: usize, why: impl Into<String>) {
        let (gaps, why) = (&mut self.report.coverage.gaps, why.into());
        if gaps.iter().rev().take_while(|gap| gap.launch == launch).all(|gap| gap.why != why) {
            gaps.push(Gap { launch, why });
        }
    }

    /// Whether this launch has had such a finding.
    pub fn has(&self, key: FindingKey) -> bool {
        self.in_launch.contains_key(&key)
    }

    /// Whether this launch has had such a finding, from any instruction of the key's source line.
    pub fn has_on_same_line(&self, launch: &Launch, key: FindingKey) -> bool {
        let identity = self.identity(launch, key);
        self.entries.iter().any(|entry| self.identity(launch, entry.key) == identity)
    }

    /// Whether this launch has had an error of a kind, even a suppressed one.
    pub fn has_error_of(&self, kind: Kind) -> bool {
        self.entries.iter().any(|entry| entry.key.kind == kind && !entry.key.is_note)
    }

    /// Counts a finding once for each position. It is drafted only if it is new.
    pub fn add(&mut self, launch: &Launch, key: FindingKey, position: Position, draft: impl FnOnce() -> Draft) {
        let entry = self.entry(launch, key, draft);
        if let Some(index) = self.entries[entry].index
            && self.last_counted.insert((key.is_note, index), position) != Some(position)
        {
            self.count(entry, 1);
        }
    }

    fn entry(&mut self, launch: &Launch, key: FindingKey, draft: impl FnOnce() -> Draft) -> usize {
        if let Some(&known) = self.in_launch.get(&key) {
            return known;
        }
        let draft = draft();
        let index = self.add_new(launch, key, draft.clone());
        self.in_launch.insert(key, self.entries.len());
        self.entries.push(Entry { key, draft, batch: self.batch, count: 0, index });
        self.entries.len() - 1
    }

    fn count(&mut self, entry: usize, times: u64) {
        self.entries[entry].count += times;
        if let Entry { key, index: Some(index), .. } = self.entries[entry] {
            let finding = &mut self.list(key.is_note)[index];
            finding.count = (finding.count + times).max(1);
        }
    }

    pub fn counts_of_launch(&self) -> Vec<Counted> {
        let counted =
            |entry: &Entry| Some(Counted { is_note: entry.key.is_note, index: entry.index?, times: entry.count });
        self.entries.iter().filter_map(counted).collect()
    }

    /// For a launch that would only find again what an earlier one did.
    pub fn count_again(&mut self, counts: &[Counted]) {
        counts.iter().for_each(|&Counted { is_note, index, times }| self.list(is_note)[index].count += times);
    }

    /// Whether there is an error that stands whether or not racing reads are used.
    pub fn has_certain_error(&self) -> bool {
        self.entries.iter().any(|entry| !entry.key.is_note && entry.draft.if_unused.is_none())
    }

    /// Makes notes of the racing reads, for [`Self::absorb`].
    pub fn excuse_racing_reads(&mut self) {
        for Entry { key, draft, .. } in &mut self.entries {
            if let Some(summary) = draft.if_unused.take() {
                (key.is_note, draft.summary) = (true, summary);
            }
        }
    }

    /// The same, where it is not known whether they do harm.
    pub fn leave_racing_reads_undecided(&mut self) {
        for Entry { key, draft, .. } in &mut self.entries {
            if draft.if_unused.take().is_some() {
                key.is_note = true;
                draft.summary += "; it is an error if the value is used";
            }
        }
    }

    /// Leaves the notes of a kind out of what [`Self::absorb`] takes.
    pub fn withdraw_notes(&mut self, kind: Kind) {
        self.entries.retain(|entry| !entry.key.is_note || entry.key.kind != kind);
    }

    /// Adds what was found in the parts of one run of the launch, just as if it had been found here, cluster by cluster.
    pub fn absorb(&mut self, launch: &Launch, parts: Vec<Self>) {
        let mut entries = Vec::new();
        for part in parts {
            let mut adopt = |context| self.contexts.adopt(&part.contexts, context);
            for mut entry in part.entries {
                (entry.key.context, entry.key.other) = (adopt(entry.key.context), entry.key.other.map(&mut adopt));
                entry.draft.sides.iter_mut().for_each(|side| side.context = adopt(side.context));
                entries.push(entry);
            }
            part.report.coverage.gaps.into_iter().for_each(|gap| self.add_gap(gap.launch, gap.why));
            self.report.coverage.blind_spots.extend(part.report.coverage.blind_spots);
        }
        entries.sort_by_key(|entry| entry.batch);
        for Entry { key, draft, count, .. } in entries {
            let entry = self.entry(launch, key, || draft);
            self.count(entry, count);
        }
    }

    /// Returns the index of the finding that the draft makes or adds to; `None` if it is suppressed.
    fn add_new(&mut self, launch: &Launch, key: FindingKey, draft: Draft) -> Option<usize> {
        let identity = self.identity(launch, key);
        let finding = self.describe(launch, key, draft);
        if self.is_suppressed(&finding) {
            self.suppress(identity);
            return None;
        }
        let next = self.list(key.is_note).len();
        let index = *self.in_trace.entry(identity).or_insert(next);
        match self.list(key.is_note).get_mut(index) {
            Some(known) if known.launch == launch.number => Self::add_sides(known, finding.sides),
            Some(_) => {}
            None => self.list(key.is_note).push(finding),
        }
        Some(index)
    }

    fn identity(&self, launch: &Launch, key: FindingKey) -> Identity {
        let ir = &launch.program.ir;
        let stack = self.contexts.stack(key.context);
        let mut lines: Vec<_> = stack.iter().flat_map(|&pc| ir.full_source_lines(pc)).collect();
        // One call of a library is one finding, however many of the library's lines it spoils.
        if lines.iter().any(|line| !line.is_in_library()) {
            lines.retain(|line| !line.is_in_library());
        }
        if lines.is_empty() {
            lines.push(SourceLine { file: ir.module.name().into(), line: ir.instruction(stack[0]).line });
        }
        Identity { kind: key.kind, is_note: key.is_note, lines }
    }

    fn describe(&self, launch: &Launch, key: FindingKey, draft: Draft) -> Finding {
        let Draft { summary, position, lane, sides, fix, address, .. } = draft;
        let describe_side = |DraftSide { context, warp, lane, action }| {
            FindingSide::new(launch, warp, lane, &self.contexts.stack(context), action)
        };
        let mut sides: Vec<_> = sides.into_iter().take(Self::MOST_SIDES).map(describe_side).collect();
        sides[0].position = Some(position);
        let fix = fix.or(Fix::usual_for(key.kind)).filter(|_| !key.is_note);
        let fix = fix.map(|fix| fix.text_for(&launch.program.ir).into());
        Finding { fix, lane, address, count: 0, ..Finding::new(key.kind, summary, launch.number, sides, Vec::new()) }
    }

    /// Adds those that are at places which the finding did not have before.
    fn add_sides(finding: &mut Finding, mut sides: Vec<FindingSide>) {
        let is_same_place = |a: &FindingSide, b: &FindingSide| {
            a.user_place() == b.user_place() && (!a.places.is_empty() || a.ptx_line == b.ptx_line)
        };
        sides.retain(|side| !finding.sides.iter().any(|known| is_same_place(known, side)));
        sides.truncate(Self::MOST_SIDES - finding.sides.len());
        finding.sides.extend(sides);
        finding.gather_places();
    }
}
