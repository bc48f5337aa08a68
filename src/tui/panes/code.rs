//! The PTX and its source, side by side.

use std::path::Path;
use std::sync::Arc;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;
use rustc_hash::FxHashMap;

use crate::checks::Counts;
use crate::debugger::command::{Filter, Location};
use crate::debugger::{Command, Debugger, Direction, Source, Trigger};
use crate::machine::{Pc, Program, SourceLine};
use crate::tui::app::{App, Job};
use crate::tui::highlight::{self, Piece};
use crate::tui::input::run;
use crate::tui::layout::Pane;
use crate::tui::theme::Role;

/// How the lines of one program relate to its instructions and its sources.
pub struct Listing {
    program: Arc<Program>,
    /// The first instruction on each PTX line.
    pcs: FxHashMap<u32, Pc>,
    pub why_no_source: Option<String>,
    /// The source file in view.
    file: Option<(String, Source)>,
}

fn file_name(path: &str) -> &str {
    Path::new(path).file_name().and_then(|name| name.to_str()).unwrap_or(path)
}

impl Listing {
    pub fn new(debugger: &Debugger) -> Self {
        let program = debugger.launch().program.clone();
        let all = || 0..program.instructions.len() as Pc;
        let mut numbers: Vec<u32> = all()
            .flat_map(|pc| program.places(pc).last().into_iter().chain(program.place(pc)))
            .map(|place| place.file)
            .collect();
        numbers.dedup();
        let mut files = numbers
            .iter()
            .filter_map(|number| program.module.files().get(number))
            .map(|path| (path, debugger.sources.get(path)))
            .peekable();
        let why_no_source = match files.peek() {
            _ if numbers.is_empty() => "the PTX has no .loc; compile with -lineinfo".into(),
            None => "the PTX has .loc but no .file".into(),
            Some((path, _)) => format!("{path} is not in the trace or on this machine"),
        };
        let file = files.find_map(|(path, source)| Some((path.clone(), source.ok()?)));
        let pcs = all().rev().map(|pc| (program.instruction(pc).line, pc)).collect();
        Self { why_no_source: file.is_none().then_some(why_no_source), file, pcs, program }
    }

    pub fn is_of(&self, debugger: &Debugger) -> bool {
        Arc::ptr_eq(&self.program, &debugger.launch().program)
    }

    /// The lines of the file in view that an instruction comes from.
    fn source_lines(&self, pc: Pc) -> impl Iterator<Item = u32> {
        let is_in_view =
            |number: u32| self.program.module.files().get(&number) == self.file.as_ref().map(|(path, _)| path);
        self.program.places(pc).filter(move |place| is_in_view(place.file)).map(|place| place.line)
    }
}

/// How a line is marked in the gutter.
#[derive(Clone, Copy, Default)]
struct Marks {
    is_current: bool,
    has_breakpoint: bool,
    /// Other lanes of the warp are here.
    has_lanes: bool,
    is_related: bool,
}

const PROFILE_WIDTH: usize = 15;

impl App {
    fn line_at_cursor(&self, pane: Pane) -> u32 {
        self.cursor(pane).row as u32 + 1
    }

    fn line_count(&self, pane: Pane) -> usize {
        match pane {
            Pane::Ptx => self.listing.program.module.line_count() as usize,
            _ => self.listing.file.as_ref().map_or(0, |(_, lines)| lines.len()),
        }
    }

    pub(in crate::tui) fn gutter_width(&self, pane: Pane) -> usize {
        self.line_count(pane).max(1).ilog10() as usize + 4
    }

    /// Puts both cursors on the selected frame.
    pub(in crate::tui) fn follow_code(&mut self) {
        let Some(frame) = self.debugger.frame() else { return self.link_code(Pane::Ptx) };
        self.cursor_mut(Pane::Ptx).row = self.listing.program.instruction(frame.pc).line as usize - 1;
        if let Some(source) = frame.source {
            self.show_source(&source);
        }
    }

    fn show_source(&mut self, source: &SourceLine) -> bool {
        let Ok(lines) = self.debugger.sources.get(&source.file) else { return false };
        self.listing.file = Some((source.file.clone(), lines));
        self.cursor_mut(Pane::Source).row = source.line as usize - 1;
        true
    }

    /// After the cursor has moved in one of the two panes, brings the other's to the same code.
    pub(in crate::tui) fn link_code(&mut self, moved: Pane) {
        let (line, program) = (self.line_at_cursor(moved), self.listing.program.clone());
        match moved {
            Pane::Ptx => {
                let sources = self.listing.pcs.get(&line).map(|&pc| program.source_lines(pc));
                sources.iter().flatten().any(|source| self.show_source(source));
            }
            Pane::Source => {
                if let Some(pc) = (0..program.instructions.len() as Pc)
                    .find(|&pc| self.listing.source_lines(pc).any(|own| own == line))
                {
                    self.cursor_mut(Pane::Ptx).row = program.instruction(pc).line as usize - 1;
                }
            }
            _ => {}
        }
    }

    pub(in crate::tui) fn location_at_cursor(&self) -> Location {
        match (self.pane(), &self.listing.file) {
            (Pane::Source, Some((path, _))) => {
                Location::SourceLine { file: path.clone(), line: self.line_at_cursor(Pane::Source) }
            }
            _ => Location::PtxLine(self.line_at_cursor(Pane::Ptx)),
        }
    }

    /// The numbers of the breakpoints on each line of a pane.
    fn breakpoints(&self, pane: Pane) -> Vec<(u32, u32)> {
        let (program, path) = (&self.listing.program, self.listing.file.as_ref().map_or("", |(path, _)| path));
        let own = self.debugger.points().iter().filter_map(|point| match (&point.trigger, pane) {
            (Trigger::Reach { location: Location::PtxLine(line), module }, Pane::Ptx)
                if module == program.module.name() =>
            {
                Some((*line, point.number))
            }
            (Trigger::Reach { location: Location::SourceLine { file, line }, .. }, Pane::Source)
                if Path::new(path).ends_with(file) =>
            {
                Some((*line, point.number))
            }
            _ => None,
        });
        let reached = self.debugger.breakpoint_instructions().into_iter().filter_map(|(point, pc)| {
            match (pane, &point.trigger) {
                (Pane::Ptx, _) => Some((program.instruction(pc).line, point.number)),
                (_, Trigger::Reach { location: Location::SourceLine { .. }, .. }) => None,
                _ => Some((self.listing.source_lines(pc).next()?, point.number)),
            }
        });
        own.chain(reached).collect()
    }

    pub(in crate::tui) fn toggle_breakpoint(&mut self) -> Option<Job> {
        let (pane, location) =
            (if self.pane() == Pane::Source { Pane::Source } else { Pane::Ptx }, self.location_at_cursor());
        let line = match self.debugger.resolve(&location) {
            Ok(Location::PtxLine(line) | Location::SourceLine { line, .. }) => line,
            _ => self.line_at_cursor(pane),
        };
        let numbers: Vec<u32> =
            self.breakpoints(pane).into_iter().filter(|&(own, _)| own == line).map(|(_, number)| number).collect();
        run(if numbers.is_empty() {
            Command::Break(Some(location), Filter::default())
        } else {
            Command::Delete(numbers)
        })
    }

    pub(in crate::tui) fn search_again(&mut self, direction: Direction) {
        let pane = if self.pane() == Pane::Source { Pane::Source } else { Pane::Ptx };
        let (count, start, wanted) = (self.line_count(pane), self.cursor(pane).row, self.search.to_ascii_lowercase());
        if wanted.is_empty() {
            return self.complain("There is nothing to search for: `/` asks.");
        }
        let rows = (1..=count).map(|distance| {
            (start + if direction == Direction::Forward { distance } else { count - distance }) % count
        });
        match rows.into_iter().find(|&row| self.text_of(pane, row).to_ascii_lowercase().contains(&wanted)) {
            Some(row) => {
                self.cursor_mut(pane).row = row;
                self.focus(pane);
                self.link_code(pane);
            }
            None => self.complain(format!(
                "`{}` is not in the {}.",
                self.search,
                if pane == Pane::Ptx { "PTX" } else { "source" }
            )),
        }
    }

    fn text_of(&self, pane: Pane, row: usize) -> String {
        match (pane, &self.listing.file) {
            (Pane::Source, Some((_, lines))) => lines[row].replace('\t', "    "),
            _ => highlight::tidy_ptx(self.listing.program.module.line(row as u32 + 1)),
        }
    }

    pub(super) fn draw_ptx(&self, frame: &mut Frame, mut area: Rect) -> String {
        let (debugger, program) = (&self.debugger, &self.listing.program);
        if let Some(why) = &self.listing.why_no_source {
            let [code, note] = Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(area);
            let place = debugger
                .frame()
                .and_then(|frame| frame.source)
                .map_or_else(String::new, |source| format!(" This is line {}.", source.line));
            frame.render_widget(self.span(format!("No source: {why}.{place}"), Role::Dim), note);
            area = code;
        }
        let line_of = |pc| program.instruction(pc).line;
        let (current, breakpoints) = (
            debugger.frame().filter(|_| debugger.pc().is_some()).map(|frame| line_of(frame.pc)),
            self.breakpoints(Pane::Ptx),
        );
        let (groups, source_line) =
            (debugger.warp_row(debugger.focus().warp).groups, self.line_at_cursor(Pane::Source));
        self.draw_code(frame, Pane::Ptx, area, |line| Marks {
            is_current: Some(line) == current,
            has_breakpoint: breakpoints.iter().any(|&(own, _)| own == line),
            has_lanes: groups.iter().any(|&(_, pc, _)| line_of(pc) == line),
            is_related: self
                .listing
                .pcs
                .get(&line)
                .is_some_and(|&pc| self.listing.source_lines(pc).any(|own| own == source_line)),
        });
        file_name(program.module.name()).into()
    }

    pub(super) fn draw_source(&self, frame: &mut Frame, area: Rect) -> String {
        let Some((path, _)) = &self.listing.file else { return String::new() };
        let (selected, breakpoints) =
            (self.debugger.frame().filter(|_| self.debugger.pc().is_some()), self.breakpoints(Pane::Source));
        let current = selected.as_ref().and_then(|frame| frame.source.as_ref());
        self.draw_code(frame, Pane::Source, area, |line| Marks {
            is_current: current.is_some_and(|current| current.line == line && current.file == *path),
            has_breakpoint: breakpoints.iter().any(|&(own, _)| own == line),
            ..Marks::default()
        });
        match (current, &selected) {
            (Some(current), _) if self.debugger.sources.get(&current.file).is_err() => {
                format!("{}:{} is not in the trace", file_name(&current.file), current.line)
            }
            (_, Some(frame)) => format!("{} in {}", file_name(path), frame.function),
            _ => file_name(path).into(),
        }
    }

    fn draw_code(&self, frame: &mut Frame, pane: Pane, area: Rect, marks: impl Fn(u32) -> Marks) {
        let (cursor, digits) = (self.cursor(pane), self.gutter_width(pane) - 3);
        let profile =
            self.profile.as_ref().filter(|(launch, _)| pane == Pane::Ptx && *launch == self.debugger.launch().number);
        for (row, place) in cursor.window(area, self.line_count(pane)).zip(area.rows()) {
            let (line, text) = (row as u32 + 1, self.text_of(pane, row));
            let Marks { is_current, has_breakpoint, has_lanes, is_related } = marks(line);
            let mut gutter = vec![
                if has_breakpoint { self.span("●", Role::Breakpoint) } else { " ".into() },
                self.span(format!("{line:digits$}"), if is_related { Role::Related } else { Role::Dim }),
                self.span(
                    if is_current {
                        "▶ "
                    } else if has_lanes {
                        "▷ "
                    } else {
                        "  "
                    },
                    Role::Key,
                ),
            ];
            gutter.extend(profile.map(|(_, lines)| {
                self.span(
                    format!("{:PROFILE_WIDTH$}", lines.get(&line).map(summary).unwrap_or_default()),
                    Role::Related,
                )
            }));
            let gutter = Line::from(gutter);
            let [left, right] =
                Layout::horizontal([Constraint::Length(gutter.width() as u16), Constraint::Fill(1)]).areas(place);
            let pieces = match &self.listing.file {
                Some((path, _)) if pane == Pane::Source => highlight::source(&text, path),
                _ => highlight::ptx(&text),
            };
            if is_current || row == cursor.row && (self.pane() == pane || pane == Pane::Ptx) {
                frame.buffer_mut().set_style(place, self.theme[if is_current { Role::Current } else { Role::Cursor }]);
            }
            frame.render_widget(gutter, left);
            frame.render_widget(Paragraph::new(self.marked(&text, pieces)).scroll((0, cursor.indent as u16)), right);
        }
    }

    /// The pieces of a line, with those that the search has found picked out.
    fn marked(&self, text: &str, pieces: Vec<Piece>) -> Line<'static> {
        let (lower, wanted) = (text.to_ascii_lowercase(), self.search.to_ascii_lowercase());
        let found: Vec<usize> =
            if wanted.is_empty() { Vec::new() } else { lower.match_indices(&wanted).map(|(at, _)| at).collect() };
        let mut end = 0;
        let span = |(role, piece): Piece| -> Span<'static> {
            end += piece.len();
            self.span(
                piece,
                if found.iter().any(|&at| at < end && end - piece.len() < at + wanted.len()) {
                    Role::Found
                } else {
                    role
                },
            )
        };
        pieces.into_iter().map(span).collect()
    }
}

fn summary(counts: &Counts) -> String {
    let short = |count: u64| match count {
        ..10_000 => count.to_string(),
        10_000..1_000_000 => format!("{}k", count / 1000),
        1_000_000..1_000_000_000 => format!("{}M", count / 1_000_000),
        _ => format!("{}G", count / 1_000_000_000),
    };
    let memory = match counts.sectors_per_request() {
        Some(sectors) => format!("{sectors:.1}s"),
        None if counts.shared_requests > 0 => short(counts.bank_conflicts) + "c",
        None => String::new(),
    };
    format!("{:>4} {:2.0} {memory:>5}", short(counts.executed), counts.mean_lanes().unwrap_or_default())
}
