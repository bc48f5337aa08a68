//! Drawing the screen: the bars, the frames of the panes, and what lies over them.

use ratatui::Frame;
use ratatui::layout::{Constraint, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Borders, Clear, Padding, Paragraph, Wrap};

use super::app::{App, Overlay};
use super::input::SCREEN_COMMANDS;
use super::keys::GROUPS;
use super::layout::{Areas, SLOTS};
use super::prompt::Purpose;
use super::theme::Role;
use crate::debugger::command::USAGES;
use crate::machine::Status;
use crate::trace::{brief_name, columns, printable};

/// Below this there is no room for the panes.
const SMALLEST: (u16, u16) = (40, 12);

/// As many of the items as fit, leaving out the least wanted first. Each has a rank; the lowest is kept longest.
fn fitted(mut items: Vec<(u8, Vec<Span<'static>>)>, width: u16) -> Line<'static> {
    let length = |items: &[(u8, Vec<Span>)]| items.iter().flat_map(|(_, spans)| spans).map(Span::width).sum::<usize>();
    while length(&items) > width.into() && items.len() > 1 {
        items.remove((0..items.len()).max_by_key(|&index| items[index].0).unwrap_or(0));
    }
    items.into_iter().flat_map(|(_, spans)| spans).collect()
}

impl App {
    /// Text from anywhere, made safe for the terminal.
    pub(super) fn span(&self, text: impl AsRef<str>, role: Role) -> Span<'static> {
        // Plain text takes the colours of what it lies on.
        let style = if role == Role::Text { Style::new() } else { self.theme[role] };
        Span::styled(printable(text.as_ref()).replace(['\t', '\n'], " "), style)
    }

    pub fn draw(&self, frame: &mut Frame) {
        let screen = frame.area();
        frame.render_widget(Block::new().style(self.theme[Role::Text]), screen);
        self.tab_areas.borrow_mut().clear();
        if screen.width < SMALLEST.0 || screen.height < SMALLEST.1 {
            return frame.render_widget(Paragraph::new("The terminal is too small.").wrap(Wrap { trim: true }), screen);
        }
        let message = self.message_lines();
        // Wrapping at words can take a row more than the length says.
        let rows = message
            .iter()
            .map(|line| (line.width() + line.width() / 12).div_ceil(screen.width.into()).max(1))
            .sum::<usize>();
        let rows = rows.min((screen.height / 4).into()) as u16;
        let areas = Areas::new(screen, |pane| self.has(pane), self.is_zoomed.then_some(self.slot), rows);
        frame.render_widget(self.status_line(screen.width).style(self.theme[Role::Bar]), areas.status);
        for (slot, area) in areas.slots.into_iter().enumerate().filter(|(_, area)| !area.is_empty()) {
            self.draw_slot(frame, slot, area);
        }
        frame.render_widget(Paragraph::new(self.instruction_lines()), areas.instruction);
        frame.render_widget(Paragraph::new(message).wrap(Wrap { trim: false }), areas.message);
        self.draw_footer(frame, areas.footer);
        if let Some(Overlay::Pager { title, lines, top }) = &self.overlay {
            self.draw_pager(frame, title, lines, *top);
        }
    }

    fn status_line(&self, width: u16) -> Line<'static> {
        let (debugger, launch) = (&self.debugger, self.debugger.launch());
        let (block, thread) = debugger.focus().coordinates(launch);
        let item = |rank, label: &str, value: String| {
            (rank, vec![self.span(format!(" {label}"), Role::Text), self.span(value + " ", Role::Key)])
        };
        let moment = match (debugger.status(), debugger.position()) {
            (Status::Faulted(_), _) => (0, vec![self.span(" FAULT ", Role::Error)]),
            (_, Some(position)) => item(2, "at ", position.to_string()),
            (_, None) => item(2, "", "finished".into()),
        };
        let isolated = debugger.is_isolated().then(|| (0, vec![self.span(" isolated ", Role::Changed)]));
        let items = [
            item(0, "launch ", launch.number.to_string()),
            item(3, "", brief_name(&launch.program.kernel().name)),
            item(0, "block ", block.to_string()),
            (4, vec![self.span(format!("of {} ", launch.grid), Role::Text)]),
            item(0, "thread ", thread.to_string()),
            (4, vec![self.span(format!("of {} ", launch.block), Role::Text)]),
            moment,
            item(1, "", debugger.provenance().to_string()),
        ];
        fitted(items.into_iter().chain(isolated).collect(), width)
    }

    fn draw_slot(&self, frame: &mut Frame, slot: usize, area: Rect) {
        let (pane, has_edge) = (self.tabs[slot], area.x > 0);
        let block = Block::new()
            .borders(if has_edge { Borders::TOP | Borders::LEFT } else { Borders::TOP })
            .border_style(self.theme[Role::Border]);
        let inner = block.inner(area);
        frame.render_widget(block, area);
        let detail = self.draw_pane(frame, pane, inner);
        let mut title = Rect { y: area.y, height: 1, ..inner };
        let names = SLOTS[slot].iter().map(|tab| tab.name().len() + 1).sum::<usize>();
        for &tab in SLOTS[slot] {
            let role = if tab != pane {
                Role::Dim
            } else if slot == self.slot {
                Role::TitleFocused
            } else {
                Role::Title
            };
            let name = if tab == pane || names < inner.width.into() { tab.name() } else { tab.name()[..1].into() };
            let mut name = self.span(name, role);
            if tab == pane && SLOTS[slot].len() > 1 {
                name = name.patch_style(Style::new().underlined());
            }
            let place = Rect { width: (name.width() as u16 + 1).min(title.width), ..title };
            frame.render_widget(Line::from(vec![name, " ".into()]), place);
            self.tab_areas.borrow_mut().push((place, tab));
            title = Rect { x: place.right(), width: title.width - place.width, ..title };
        }
        if !detail.is_empty() {
            frame.render_widget(self.span(format!(" {detail} "), Role::Title), title);
        }
    }

    /// What the current instruction does, and the values that it reads.
    fn instruction_lines(&self) -> Vec<Line<'static>> {
        let debugger = &self.debugger;
        let Some(explanation) = debugger.explanation() else {
            let state = if *debugger.status() == Status::Finished {
                "The launch has finished"
            } else {
                "The thread has exited"
            };
            return vec![
                self.span(format!("■ {state}. Step back, go on, or choose another thread."), Role::Dim).into(),
            ];
        };
        let groups = debugger.warp_row(debugger.focus().warp).groups;
        let wait = groups.iter().find(|(lanes, ..)| lanes & debugger.focus().mask() != 0).and_then(|(.., wait)| *wait);
        let wait = self.span(wait.map_or_else(String::new, |wait| format!("  (waiting {wait})")), Role::Changed);
        let (mut inputs, is_choosing) = (vec![" ".into()], matches!(self.overlay, Some(Overlay::ChooseInput)));
        for (input, number) in debugger.inputs().into_iter().zip(1..).take(40) {
            inputs.push(" ".into());
            inputs.extend(is_choosing.then(|| self.span(format!(" {number} "), Role::Found)));
            inputs.extend([
                self.span(input.name, Role::Register),
                self.span("=", Role::Dim),
                self.span(input.value + " ", Role::Number),
            ]);
        }
        if let Some(address) = debugger.effective_address() {
            inputs.extend([
                self.span(" address ", Role::Dim),
                self.span(debugger.describe_address(address), Role::Pointer),
            ]);
        }
        vec![vec![self.span("▶ ", Role::Key), self.span(explanation, Role::Text), wait].into(), inputs.into()]
    }

    fn message_lines(&self) -> Vec<Line<'static>> {
        let role = if self.message.is_error { Role::Error } else { Role::Changed };
        let lines = self.message.lines.iter().flat_map(|text| text.lines()).map(|line| self.span(line, role).into());
        match self.debugger.status() {
            Status::Faulted(fault) if self.message.lines.is_empty() => {
                vec![self.span(fault.cause.to_string(), Role::Error).into()]
            }
            _ => lines.collect(),
        }
    }

    fn draw_footer(&self, frame: &mut Frame, area: Rect) {
        let item = |rank, key: &str, label: &str| {
            (rank, vec![self.span(format!(" {key}"), Role::Key), self.span(format!(" {label} "), Role::Text)])
        };
        let items = match &self.overlay {
            Some(Overlay::Prompt(prompt)) => {
                let scroll = prompt.input.visual_scroll(usize::from(area.width) - 2);
                let text = format!("{}{}", if prompt.purpose == Purpose::Search { '/' } else { ':' }, prompt.text());
                frame.set_cursor_position((area.x + 1 + (prompt.input.visual_cursor() - scroll) as u16, area.y));
                return frame
                    .render_widget(Paragraph::new(self.span(text, Role::Text)).scroll((0, scroll as u16)), area);
            }
            Some(Overlay::ChooseInput) => vec![item(0, "1-9", "follow that input"), item(0, "esc", "cancel")],
            Some(Overlay::ChooseWayToBlock) => {
                vec![item(0, "i", "isolate the block"), item(0, "enter", "run up to it"), item(0, "esc", "cancel")]
            }
            Some(Overlay::Pager { .. }) => vec![item(0, "↑ ↓ space", "scroll"), item(0, "esc", "close")],
            None => {
                let bindings =
                    GROUPS.iter().flat_map(|(_, bindings)| *bindings).filter(|binding| !binding.footer.is_empty());
                let rank = |label| {
                    ["origin", "command", "pane", "thread"]
                        .iter()
                        .position(|&optional| optional == label)
                        .map_or(0, |at| at as u8 + 1)
                };
                let keys = |binding| {
                    self.keys
                        .describe(binding)
                        .into_iter()
                        .take(if binding.footer == "step" { 2 } else { 1 })
                        .collect::<Vec<_>>()
                        .join("/")
                };
                bindings.map(|binding| item(rank(binding.footer), &keys(binding), binding.footer)).collect()
            }
        };
        frame.render_widget(fitted(items, area.width).style(self.theme[Role::Bar]), area);
    }

    fn draw_pager(&self, frame: &mut Frame, title: &str, lines: &[String], top: usize) {
        let screen = frame.area();
        let (width, height) = (lines.iter().map(|line| line.chars().count()).max().unwrap_or(0) + 4, lines.len() + 2);
        let fit = |wanted: usize, room: u16| Constraint::Length(wanted.min(room.into()) as u16);
        let area = screen.centered(fit(width.max(40), screen.width), fit(height, screen.height - 2));
        let page = usize::from(area.height) - 2;
        self.page.set(page);
        let place = if lines.len() > page {
            format!(" {title}, {}-{} of {} ", top + 1, lines.len().min(top + page), lines.len())
        } else {
            format!(" {title} ")
        };
        let block = Block::bordered()
            .border_type(BorderType::Rounded)
            .padding(Padding::horizontal(1))
            .title(self.span(place, Role::TitleFocused));
        let is_help = title == "Help";
        let line = |text: &String| match text.strip_prefix("  ").and_then(|rest| rest.split_once("  ")) {
            Some((keys, help)) if is_help => {
                Line::from(vec![self.span(format!("  {keys}  "), Role::Key), self.span(help, Role::Text)])
            }
            _ => self.span(text, if is_help && !text.starts_with(' ') { Role::Changed } else { Role::Text }).into(),
        };
        frame.render_widget(Clear, area);
        let text =
            Paragraph::new(lines.iter().skip(top).take(page).map(line).collect::<Vec<_>>()).wrap(Wrap { trim: false });
        frame.render_widget(text.block(block).style(self.theme[Role::Text]), area);
    }

    pub(super) fn help(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (title, bindings) in GROUPS {
            lines.push((*title).to_owned());
            lines.extend(columns(
                &bindings
                    .iter()
                    .map(|binding| [format!("  {:15}", self.keys.describe(binding).join(" ")), binding.help.into()])
                    .collect::<Vec<_>>(),
            ));
            lines.push(String::new());
        }
        lines.push("Commands, after `:`".into());
        let usages = USAGES.iter().map(|usage| (format!("{} {}", usage.names[0], usage.arguments), usage.help));
        for (usage, help) in usages.chain(SCREEN_COMMANDS.map(|[usage, help]| (usage.into(), help))) {
            match usage.trim_end() {
                short if short.len() <= 15 => lines.push(format!("  {short:15}  {help}")),
                long => lines.extend([format!("  {long}  "), format!("{:19}{help}", "")]),
            }
        }
        lines
    }
}
