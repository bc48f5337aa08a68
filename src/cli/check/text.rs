//! A report of the checks as text. Each launch's findings are printed as soon as it has been checked.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use crate::checks::{Finding, FindingSide, HostSide, Kind, Report};
use crate::cli::console;
use crate::ir::SourceLine;
use crate::trace::host::Frame;
use crate::trace::{BufferId, Trace, brief_name};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);
const CLEAR_LINE: &str = "\r\x1b[K";

pub struct Printer<'p> {
    trace: &'p Trace,
    /// What opens the debugger on a finding.
    command: &'p dyn Fn(&Finding) -> Option<String>,
    /// The count that each printed finding had then.
    printed_counts: Vec<u64>,
    /// When progress was last shown; `None` if nobody is watching.
    progress_shown: Option<Instant>,
    is_progress_visible: bool,
}

impl<'p> Printer<'p> {
    pub fn new(trace: &'p Trace, command: &'p dyn Fn(&Finding) -> Option<String>) -> Self {
        let progress_shown = io::stderr().is_terminal().then(Instant::now);
        Self { trace, command, printed_counts: Vec::new(), progress_shown, is_progress_visible: false }
    }

    pub fn after_launch(&mut self, number: usize, report: &Report) -> io::Result<()> {
        self.print_new_findings(report)?;
        if self.progress_shown.is_some_and(|shown| shown.elapsed() >= PROGRESS_INTERVAL) {
            eprint!("{CLEAR_LINE}checked {} of {} launches", number + 1, self.trace.launches.len());
            (self.progress_shown, self.is_progress_visible) = (Some(Instant::now()), true);
        }
        Ok(())
    }

    fn clear_progress(&mut self) {
        if std::mem::take(&mut self.is_progress_visible) {
            eprint!("{CLEAR_LINE}");
        }
    }

    fn print_new_findings(&mut self, report: &Report) -> io::Result<()> {
        for (index, finding) in report.findings.iter().enumerate().skip(self.printed_counts.len()) {
            self.printed_counts.push(finding.count);
            if finding.same_cause_as.is_none() {
                let related = report.findings[index..].iter().filter(|other| other.same_cause_as == Some(index));
                self.clear_progress();
                console::say(self.render(Level::ERROR, finding, related.collect()) + "\n")?;
            }
        }
        Ok(())
    }

    pub fn finish(mut self, report: &Report) -> io::Result<()> {
        self.clear_progress();
        self.print_new_findings(report)?;
        for note in &report.notes {
            console::say(self.render(Level::NOTE, note, Vec::new()) + "\n")?;
        }
        let counted = report.findings.iter().zip(&self.printed_counts);
        for (finding, _) in counted.filter(|(it, then)| it.count > **then && it.same_cause_as.is_none()) {
            console::say(format!("{} came again in later launches: {} times in all", heading(finding), finding.count))?;
        }
        let stacks = report.findings.iter().flat_map(|finding| &finding.calls);
        if stacks.filter_map(HostSide::place).any(|place| place.line == 0) {
            console::say("build the program with `-g` to see the host's lines")?;
        }
        report.coverage.details().iter().try_for_each(console::say)?;
        console::say(report.verdict())
    }

    /// `related` are the findings with the same cause, each of which gets one line.
    fn render(&self, level: Level, finding: &Finding, related: Vec<&Finding>) -> String {
        let mut group = Group::with_title(level.primary_title(&finding.summary).id(finding.kind.name()));
        let mut kinds = [AnnotationKind::Primary].into_iter().chain(std::iter::repeat(AnnotationKind::Context));
        for (side, kind) in finding.sides.iter().zip(kinds.by_ref()) {
            group = self.with_side(group, side, kind);
        }
        for (call, kind) in finding.calls.iter().zip(kinds) {
            group = self.with_call(group, call, kind);
        }
        let also = |other: &Finding| format!("{}: {}", heading(other), other.summary);
        let group = group
            .elements(related.into_iter().map(|other| Level::NOTE.with_name("also").message(also(other))))
            .elements(self.notes(finding).into_iter().map(|note| Level::NOTE.message(note)))
            .elements(finding.fix.iter().map(|fix| Level::HELP.with_name("fix").message(fix)))
            .elements((self.command)(finding).map(|command| Level::HELP.message(command)));
        Renderer::plain().render(&[group])
    }

    fn notes(&self, finding: &Finding) -> Vec<String> {
        let Finding { launch, count, .. } = *finding;
        let seen = format!("seen {count} {}", if count == 1 { "time" } else { "times" });
        if finding.sides.is_empty() {
            return (count > 1).then_some(seen).into_iter().collect();
        }
        let mut notes = vec![format!("first in launch {launch} ({}); {seen}", brief_name(&finding.kernel))];
        notes.extend(finding.schedule.map(|seed| format!("found in another order of threads: --schedule {seed}")));
        // A race between launches has their calls among its sides.
        if finding.kind != Kind::StreamRace {
            notes.extend(Frame::users(self.trace.launch_stack(launch)).map(|frame| format!("launched by {frame}")));
        }
        if finding.kind != Kind::Race
            && let Some(id) = finding.address.and_then(|address| self.nearest_buffer(launch, address))
            && let Some(frame) = Frame::users(self.trace.allocation_stack(id))
        {
            notes.push(format!("`{}` was allocated by {frame}", self.trace.buffer(id).name));
        }
        notes
    }

    /// The last buffer that has held an address by then, or else a live one that lies close to it.
    fn nearest_buffer(&self, launch: usize, address: u64) -> Option<BufferId> {
        let candidates = self.trace.buffers.iter().enumerate().filter_map(|(index, buffer)| {
            let distance =
                buffer.address.saturating_sub(address) + address.saturating_sub(buffer.address + buffer.size);
            let held_it = buffer.lifetime.start <= launch && address.wrapping_sub(buffer.address) < buffer.size;
            (held_it || buffer.lifetime.contains(&launch) && distance <= buffer.size).then_some((distance, index))
        });
        candidates.rev().min_by_key(|&(distance, _)| distance).map(|(_, index)| BufferId(index))
    }

    fn text_at(&self, file: &str, line: u32) -> Option<String> {
        let text = self.trace.source(file).ok()?.lines().nth(line.checked_sub(1)? as usize)?.to_owned();
        (!text.trim().is_empty()).then_some(text)
    }

    /// Leads with the user's line, and shows the PTX in its place if that cannot be read.
    fn with_side<'a>(&self, group: Group<'a>, side: &'a FindingSide, kind: AnnotationKind) -> Group<'a> {
        let label = format!("thread {} of block {} {}", side.thread, side.block, side.action);
        let origin = |place: &'a SourceLine| Origin::path(&place.file).line(place.line as usize);
        let ptx = || snippet(&side.module, side.ptx_line, side.ptx.clone(), kind, label.clone());
        let Some(own) = side.user_place() else { return group.element(ptx()) };
        let callers = side.places.iter().filter(|&place| place != own && !place.is_in_library()).map(origin);
        let library = side.places.first().filter(|&innermost| innermost != own);
        let library = library.map(|place| Level::NOTE.with_name("in").message(place.to_string()));
        let Some(text) = self.text_at(&own.file, own.line) else {
            return group.element(origin(own)).elements(callers).element(ptx()).elements(library);
        };
        group
            .element(snippet(&own.file, own.line, text, kind, label.clone()))
            .elements(callers)
            .elements(library)
            .element(Level::NOTE.with_name("ptx").message(format!("{}:{}: {}", side.module, side.ptx_line, side.ptx)))
    }

    fn with_call<'a>(&self, group: Group<'a>, call: &'a HostSide, kind: AnnotationKind) -> Group<'a> {
        let frame = Frame::users(&call.stack);
        if let Some(Frame { file: Some(file), line: Some(line), .. }) = frame
            && let Some(text) = self.text_at(file, *line)
        {
            return group.element(snippet(file, *line, text, kind, call.action.clone()));
        }
        let place = frame.map_or(String::new(), |frame| format!(", from {frame}"));
        group.element(Level::NOTE.with_name("host").message(format!("{}{place}", call.action)))
    }
}

fn snippet<'a>(
    path: &'a str,
    line: u32,
    text: String,
    kind: AnnotationKind,
    label: String,
) -> Snippet<'a, annotate_snippets::Annotation<'a>> {
    let span = text.len() - text.trim_start().len()..text.trim_end().len();
    Snippet::source(text).path(path).line_start(line as usize).annotation(kind.span(span).label(label))
}

/// Such as `race at scan.cu:12`.
fn heading(finding: &Finding) -> String {
    let in_ptx = finding.sides.first().map(|side| format!("{}:{}", side.module, side.ptx_line));
    let place = finding.places.first().map(ToString::to_string).or(in_ptx);
    format!("{} at {}", finding.kind.name(), place.unwrap_or_else(|| format!("launch {}", finding.launch)))
}
