//! The panes that are plain lists.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::debugger::expression::Format;
use crate::debugger::{Command, RegisterRow};
use crate::machine::RegisterId;
use crate::ptx::demangle;
use crate::trace::Scalar;
use crate::tui::app::{App, Job};
use crate::tui::layout::Pane;
use crate::tui::theme::Role;

fn widest<'a>(texts: impl Iterator<Item = &'a String>) -> usize {
    texts.map(|text| text.chars().count()).max().unwrap_or(0).min(16)
}

impl App {
    /// The register that the user has moved to; until then, the one that changed last or is read next.
    pub(in crate::tui) fn selected_register(&self) -> Option<RegisterId> {
        let rows = self.debugger.registers();
        rows.get(self.register_row(&rows)).map(|row| row.id)
    }

    fn register_row(&self, rows: &[RegisterRow]) -> usize {
        let read = self.debugger.pc().and_then(|pc| self.debugger.launch().program.instruction(pc).reads.first());
        let chosen = self
            .register
            .filter(|_| matches!(self.pane(), Pane::Registers | Pane::Lanes) || self.tabs.contains(&Pane::Lanes));
        let position = |wanted: &dyn Fn(&RegisterRow) -> bool| rows.iter().position(wanted);
        position(&|row| Some(row.id) == chosen)
            .or_else(|| position(&|row| row.has_changed))
            .or_else(|| position(&|row| Some(&row.id) == read))
            .unwrap_or(0)
    }

    pub(in crate::tui) fn shift_register(&mut self, by: isize) {
        let rows = self.debugger.registers();
        self.register = rows.get(self.register_row(&rows).saturating_add_signed(by)).or(rows.last()).map(|row| row.id);
    }

    pub(in crate::tui) fn format_of(&self, id: RegisterId) -> Format {
        self.formats.get(&id).copied().unwrap_or_default()
    }

    pub(in crate::tui) fn next_register_format(&mut self) {
        let Some(id) = self.selected_register() else { return };
        let at = Format::ALL.iter().position(|&(format, ..)| format == self.format_of(id)).unwrap_or(0);
        let (format, _, name) = Format::ALL[(at + 1) % Format::ALL.len()];
        self.formats.insert(id, format);
        self.say(format!("{}: {name}", self.debugger.launch().program.register(id).name));
    }

    pub(super) fn draw_registers(&self, frame: &mut Frame, area: Rect) -> String {
        let (rows, scope) = (self.debugger.registers(), self.debugger.scope());
        let width = widest(rows.iter().take(500).map(|row| &scope.program().register(row.id).name));
        let row = |index: usize| {
            let RegisterRow { id, value, is_live, has_changed } = rows[index];
            let (name, format) = (&scope.program().register(id).name, self.format_of(id));
            let role = |usual| {
                if has_changed {
                    Role::Changed
                } else if is_live {
                    usual
                } else {
                    Role::Dim
                }
            };
            let is_pointer =
                format == Format::Pointer || format == Format::Natural && scope.pointer_name(value).is_some();
            let (text, ty) =
                (scope.brief(value, format), if is_pointer { "ptr" } else { format.retype(value.ty).name() });
            let hex = Some(Scalar::new(Format::Hex.retype(value.ty), value.bits).to_string())
                .filter(|hex| *hex != text && value.ty.bits() > 1);
            let room = usize::from(area.width).saturating_sub(width + 7);
            // The other side's value takes the place of the hex digits.
            let other = self.debugger.other_value(&rows[index], format);
            let aside = if other.as_ref().is_some_and(|(_, differs)| *differs) { Role::Error } else { Role::Dim };
            let hex = hex.filter(|hex| text.len() + hex.len() + 2 <= room);
            let hex = other
                .map(|(other, _)| format!(" {other}"))
                .or(hex)
                .map_or_else(String::new, |hex| format!("{hex:>0$}", room.saturating_sub(text.len() + 1)));
            Line::from(vec![
                self.span(format!("{}{name:width$} ", if has_changed { '*' } else { ' ' }), role(Role::Register)),
                self.span(format!("{ty:4} "), Role::Dim),
                self.span(text, role(if is_pointer { Role::Pointer } else { Role::Text })),
                self.span(hex, aside),
            ])
        };
        let when_empty = "The thread has exited. Step back, or choose it again, to see its registers.";
        self.draw_rows(frame, Pane::Registers, area, (self.register_row(&rows), rows.len()), when_empty, row);
        String::new()
    }

    pub(super) fn draw_locals(&self, frame: &mut Frame, area: Rect) {
        let rows = self.debugger.locals();
        let width = widest(rows.iter().map(|[name, ..]| name));
        self.draw_list(frame, Pane::Locals, area, rows.len(), "No source variable is in scope.", |index| {
            let [name, ty, value] = &rows[index];
            vec![
                self.span(format!(" {name:width$} "), Role::Register),
                self.span(value, Role::Text),
                self.span(format!("  {ty}"), Role::Dim),
            ]
            .into()
        });
    }

    pub(super) fn draw_params(&self, frame: &mut Frame, area: Rect) {
        let rows = self.debugger.params();
        let [names, types, values] = [
            widest(rows.iter().map(|row| &row.name)),
            widest(rows.iter().map(|row| &row.ty)),
            widest(rows.iter().map(|row| &row.value)),
        ];
        self.draw_list(frame, Pane::Params, area, rows.len(), "The kernel has no params.", |index| {
            let row = &rows[index];
            Line::from(vec![
                self.span(format!("{:names$} ", row.name), Role::Label),
                self.span(format!("{:types$} ", row.ty), Role::Dim),
                self.span(format!("{:values$} ", row.value), Role::Text),
                self.span(hex::encode(&row.bytes), Role::Dim),
            ])
        });
    }

    pub(super) fn draw_stack(&self, frame: &mut Frame, area: Rect) {
        let frames = self.debugger.frames();
        self.draw_list(frame, Pane::Stack, area, frames.len(), "The thread has exited.", |index| {
            let level = &frames[index];
            let place = level.source.as_ref().map_or_else(String::new, |source| {
                format!(" {}:{}", source.file.rsplit('/').next().unwrap_or_default(), source.line)
            });
            let (mark, inlined) = (
                if index == self.debugger.frame_index() { "▶" } else { " " },
                if level.is_inlined { " inlined" } else { "" },
            );
            vec![
                self.span(format!("{mark}{index} "), Role::Key),
                self.span(&level.function, Role::Text),
                self.span(place + inlined, Role::Dim),
            ]
            .into()
        });
    }

    pub(super) fn draw_launches(&self, frame: &mut Frame, area: Rect) {
        let launches = &self.debugger.trace.launches;
        self.draw_list(frame, Pane::Launches, area, launches.len(), "", |index| {
            let (launch, mark) = (&launches[index], if index == self.debugger.launch().number { "▶" } else { " " });
            let (role, remark) = if launch.no_ptx.is_some() { (Role::Dim, "(no PTX) ") } else { (Role::Text, "") };
            let shape = self.span(format!(" {} × {}", launch.grid, launch.block), Role::Dim);
            vec![
                self.span(format!("{mark}{index} "), Role::Key),
                self.span(remark.to_owned() + &demangle(&launch.kernel), role),
                shape,
            ]
            .into()
        });
    }

    pub(super) fn draw_trail(&self, frame: &mut Frame, area: Rect) {
        let trail = &self.debugger.trail;
        self.draw_list(frame, Pane::Trail, area, trail.len(), "Each use of `origin` adds a step here.", |index| {
            vec![
                self.span(&trail[index].value, Role::Text),
                self.span(format!(" ← {}", trail[index].writer), Role::Dim),
            ]
            .into()
        });
    }

    pub(super) fn draw_findings(&self, frame: &mut Frame, area: Rect) {
        let findings = self.findings.as_deref().unwrap_or_default();
        let when_empty =
            if self.findings.is_some() { "Nothing was found." } else { "The checks have not been run; see the help." };
        self.draw_list(frame, Pane::Findings, area, findings.len(), when_empty, |index| {
            let finding = &findings[index];
            let place = finding.places.first().map_or_else(String::new, |place| {
                format!("{}:{} ", place.file.rsplit('/').next().unwrap_or_default(), place.line)
            });
            vec![
                self.span(format!("{} ", finding.kind.name()), Role::Error),
                self.span(place, Role::Label),
                self.span(&finding.summary, Role::Text),
            ]
            .into()
        });
    }

    pub(in crate::tui) fn go_to_finding(&mut self, index: usize) -> Option<Job> {
        let finding = self.findings.as_ref()?.get(index)?;
        let sides = finding.sides.iter().map(|side| {
            format!("  thread {} of block {} {} at PTX line {}", side.thread, side.block, side.action, side.ptx_line)
        });
        let lines = [format!("{}: {}", finding.kind.name(), finding.summary)].into_iter().chain(sides).collect();
        let commands = vec![
            Command::Launch(finding.launch),
            Command::Goto(finding.position),
            Command::Thread(finding.sides[0].thread),
        ];
        Some(Job::Finding(commands, lines))
    }

    pub(super) fn draw_output(&self, frame: &mut Frame, area: Rect) {
        let output = self.debugger.output();
        let lines: Vec<&str> = output.lines().collect();
        self.draw_list(frame, Pane::Output, area, lines.len(), "No kernel has printed anything yet.", |index| {
            self.span(lines[index], Role::Text).into()
        });
    }
}
