//! Memory in any space, as an array or a matrix of values, as hex, or as a heat map.

use std::cell::Cell;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::debugger::expression::Format;
use crate::debugger::{Area, Command, Debugger};
use crate::machine::Status;
use crate::machine::memory::nearest_extent;
use crate::ptx::{Kind, Type};
use crate::trace::Scalar;
use crate::tui::app::App;
use crate::tui::keys::Action;
use crate::tui::layout::Pane;
use crate::tui::theme::Role;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Look {
    #[default]
    Values,
    Hex,
    Heat,
}

const TYPES: [Type; 13] = [
    Type::F32,
    Type::S32,
    Type::U32,
    Type::F16,
    Type::Bf16,
    Type::F64,
    Type::S64,
    Type::U64,
    Type::S16,
    Type::U16,
    Type::S8,
    Type::U8,
    Type::E4m3,
];

/// How many bytes on each side of the cursor are kept, to show what a command wrote.
const REMEMBERED: u64 = 1 << 13;

#[derive(Default)]
pub struct MemoryView {
    /// The generic address of the cursor.
    address: Option<u64>,
    /// The type that the user has chosen for the area that starts at this address.
    ty: Option<(u64, Type)>,
    look: Look,
    /// The width of the matrix; without one, as many as fit.
    pub columns: Option<usize>,
    /// Bytes from before the last command, and their address.
    earlier: Vec<(u64, Vec<Scalar>)>,
    /// How it was last drawn.
    grid: Cell<Grid>,
}

#[derive(Clone, Copy, Default)]
struct Grid {
    columns: usize,
    first_column: usize,
    label_width: usize,
    cell_width: usize,
}

impl MemoryView {
    /// The area in view, in the type to read it as, and the index of the element at the cursor.
    fn place(&self, debugger: &Debugger) -> Option<(Area, u64)> {
        let areas = debugger.areas();
        let holds = |area: &&Area| {
            self.address.is_some_and(|address| address.wrapping_sub(area.extent.start) < area.extent.size)
        };
        let (mut area, address) = match areas.iter().find(holds) {
            Some(area) => (area.clone(), self.address?),
            None => match self.address.and_then(|address| heap_area(debugger, address)) {
                Some(area) => (area, self.address?),
                None => (areas.first()?.clone(), areas[0].extent.start),
            },
        };
        area.ty = self
            .ty
            .filter(|&(start, ty)| start == area.extent.start && ty.size() as u64 <= area.extent.size)
            .map_or(area.ty, |(_, ty)| ty);
        let index = ((address - area.extent.start) / area.ty.size() as u64).min(length(&area).saturating_sub(1));
        Some((area, index))
    }

    /// Returns false, and stays, if there is nothing at the address.
    pub fn go_to(&mut self, debugger: &Debugger, address: u64) -> bool {
        let before = self.place(debugger).map(|(area, _)| area.extent.start);
        let is_there = nearest_extent(debugger.launch(), debugger.memory(), address)
            .is_some_and(|extent| address.wrapping_sub(extent.start) < extent.size);
        if is_there {
            self.address = Some(address);
            self.columns = self.columns.filter(|_| self.place(debugger).map(|(area, _)| area.extent.start) == before);
        }
        is_there
    }

    pub fn read_as(&mut self, debugger: &Debugger, ty: Type) {
        self.ty = self.place(debugger).map(|(area, _)| (area.extent.start, ty));
    }

    fn select(&mut self, area: &Area, index: u64) {
        self.address = Some(area.extent.start + index.min(length(area).saturating_sub(1)) * area.ty.size() as u64);
    }

    pub fn shift(&mut self, debugger: &Debugger, rows: isize, columns: isize) {
        if let Some((area, index)) = self.place(debugger) {
            let by = rows.saturating_mul(self.grid.get().columns as isize).saturating_add(columns);
            self.select(&area, index.saturating_add_signed(by as i64));
        }
    }

    pub fn click(&mut self, debugger: &Debugger, row: usize, column: usize) {
        let Grid { columns, first_column, label_width, cell_width } = self.grid.get();
        if let Some((area, _)) = self.place(debugger) {
            let column =
                (first_column + column.saturating_sub(label_width) / cell_width.max(1)).min(columns.saturating_sub(1));
            self.select(&area, (row * columns + column) as u64);
        }
    }

    pub fn act(&mut self, debugger: &Debugger, action: Action) {
        let Some((area, _)) = self.place(debugger) else { return };
        match action {
            Action::NextFormat => self.read_as(
                debugger,
                TYPES[TYPES.iter().position(|&ty| ty == area.ty).map_or(0, |at| (at + 1) % TYPES.len())],
            ),
            Action::NextView => self.look = [Look::Hex, Look::Heat, Look::Values][self.look as usize],
            Action::Widen(by) => self.columns = Some(self.grid.get().columns.saturating_add_signed(by).max(1)),
            Action::NextArea(by) => {
                let areas = debugger.areas();
                let at = areas.iter().position(|other| other.extent == area.extent).unwrap_or(0) as isize;
                self.go_to(debugger, areas[(at + by).rem_euclid(areas.len() as isize) as usize].extent.start);
            }
            _ => {}
        }
    }

    /// An expression for the element at the cursor.
    pub fn selected(&self, debugger: &Debugger) -> Option<String> {
        let (area, index) = self.place(debugger)?;
        let address = area.extent.start + index * area.ty.size() as u64;
        let names_it = |text: &String| {
            let Ok(value) = format!("&{text}").parse() else { return false };
            debugger.locate(&value).ok() == Some((address, area.ty))
        };
        let name = &area.extent.name;
        [format!("{name}[{index}]"), format!("'{name}'[{index}]")]
            .into_iter()
            .find(names_it)
            .or_else(|| Some(format!("*({}*){address:#x}", area.ty)))
    }

    /// Keeps what lies around the cursor, and around where the instruction points, before a command changes it.
    pub fn remember(&mut self, debugger: &Debugger, command: &Command) {
        if !command.moves() && !matches!(command, Command::Set(..)) {
            return;
        }
        let keep = |(area, index): (Area, u64)| {
            let start = (index * area.ty.size() as u64).saturating_sub(REMEMBERED);
            (
                area.extent.start + start,
                debugger.elements(area.extent.start + start, Type::B8, (area.extent.size - start).min(2 * REMEMBERED)),
            )
        };
        self.earlier = self.place(debugger).map(keep).into_iter().collect();
    }

    fn was_written(&self, address: u64, value: Scalar) -> bool {
        self.earlier.iter().any(|(start, bytes)| {
            let old = bytes.get(address.wrapping_sub(*start) as usize..).and_then(|rest| rest.get(..value.ty.size()));
            old.is_some_and(|old| !old.iter().map(|byte| byte.bits as u8).eq(value.to_bytes()))
        })
    }
}

/// An allocation of device `malloc`, which has no name of its own.
fn heap_area(debugger: &Debugger, address: u64) -> Option<Area> {
    let allocation = debugger.memory().heap().nearest(address).filter(|allocation| allocation.contains(&address))?;
    let extent = nearest_extent(debugger.launch(), debugger.memory(), allocation.start)?;
    Some(Area { ty: debugger.scope().type_at(extent.start), extent, space: "global" })
}

fn length(area: &Area) -> u64 {
    area.extent.size / area.ty.size() as u64
}

fn number(value: Scalar) -> f64 {
    value.float().unwrap_or_else(|| {
        if value.ty.kind() == Kind::Signed { value.ty.extend(value.bits) as i64 as f64 } else { value.bits as f64 }
    })
}

/// The width of the longest text of a type; floats are rounded to fit.
fn text_width(ty: Type, look: Look) -> usize {
    match (look, ty.kind(), ty.size()) {
        (Look::Heat, ..) => 1,
        (Look::Hex, _, size) | (_, Kind::Bits, size) => 2 * size,
        (_, Kind::Float, size) => 7 + size / 2,
        (.., size) => [4, 6, 11, 20][size.ilog2() as usize],
    }
}

fn cell_text(value: Scalar, look: Look, width: usize) -> String {
    let text = value.to_string();
    match value.float() {
        _ if look == Look::Hex || value.ty.kind() == Kind::Bits => format!("{:01$x}", value.bits, 2 * value.ty.size()),
        Some(float) if text.len() > width => {
            let is_plain = (1e-3..1e6).contains(&float.abs());
            let forms = (0..width)
                .rev()
                .map(|digits| if is_plain { format!("{float:.digits$}") } else { format!("{float:.digits$e}") });
            forms.into_iter().find(|text| text.len() <= width).unwrap_or(text)
        }
        _ => text,
    }
}

impl App {
    pub(super) fn draw_memory(&self, frame: &mut Frame, screen: Rect) {
        let (debugger, view) = (&self.debugger, &self.memory);
        let Some((area, index)) = view.place(debugger) else {
            return self.draw_list(frame, Pane::Memory, screen, 0, "There is no memory.", |_| Line::default());
        };
        let [header, screen] = Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(screen);
        let (length, size) = (length(&area) as usize, area.ty.size() as u64);
        let read = |first: usize, count: usize| {
            debugger.elements(
                area.extent.start + first as u64 * size,
                area.ty,
                count.min(length.saturating_sub(first)) as u64,
            )
        };
        // Integers are mostly far shorter than their type allows.
        let nearby = read((index as usize / 1024 * 1024).saturating_sub(1024), 3072);
        let longest = (nearby.iter().map(|&value| number(value).abs()).fold(1.0, f64::max).log10() + 2.0) as usize;
        let is_integer = view.look == Look::Values && matches!(area.ty.kind(), Kind::Signed | Kind::Unsigned);
        let (label_width, text_width) = (
            length.max(1).ilog10() as usize + 2,
            text_width(area.ty, view.look).min(if is_integer { longest.max(3) } else { usize::MAX }),
        );
        let cell_width = text_width + usize::from(view.look != Look::Heat);
        let fitting = (usize::from(screen.width).saturating_sub(label_width) / cell_width).max(1);
        let columns = view.columns.unwrap_or(1 << fitting.ilog2());
        let first_column = (index as usize % columns + 1).saturating_sub(fitting);
        view.grid.set(Grid { columns, first_column, label_width, cell_width });

        let rows = self.cursor(Pane::Memory).window_at(index as usize / columns, screen, length.div_ceil(columns));
        let rows: Vec<_> = rows
            .map(|row| row * columns + first_column)
            .map(|first| (first, read(first, fitting.min(columns - first_column))))
            .collect();
        let finite =
            rows.iter().flat_map(|(_, values)| values).map(|&value| number(value)).filter(|value| value.is_finite());
        let range =
            finite.fold((f64::INFINITY, f64::NEG_INFINITY), |(least, most), value| (least.min(value), most.max(value)));
        for ((first, values), place) in rows.iter().zip(screen.rows()) {
            let cell = |(at, &value): (usize, &Scalar)| {
                let look = match view.look {
                    Look::Heat => self.heat_cell(number(value), range),
                    look => Span::raw(format!("{:>text_width$}", cell_text(value, look, text_width))),
                };
                [
                    Span::raw(" ".repeat(cell_width - text_width)),
                    look.patch_style(self.cell_style(area.extent.start + at as u64 * size, value, at as u64 == index)),
                ]
            };
            let label = self.span(format!("{first:>0$} ", label_width - 1), Role::Dim);
            frame.render_widget(
                [label].into_iter().chain((*first..).zip(values).flat_map(cell)).collect::<Line>(),
                place,
            );
        }
        frame.render_widget(self.memory_header(&area, index, (view.look == Look::Heat).then_some(range)), header);
    }

    fn heat_cell(&self, value: f64, (least, most): (f64, f64)) -> Span<'static> {
        if !value.is_finite() {
            return self.span(if value.is_nan() { "N" } else { "∞" }, Role::Wrong);
        }
        let share = if most > least { (value - least) / (most - least) } else { 0.0 };
        // The shade says the same as the colour, for screens and eyes that have none.
        Span::styled(["░", "▒", "▓", "█"][((share * 4.0) as usize).min(3)], self.theme.heat(share))
    }

    fn cell_style(&self, address: u64, value: Scalar, is_selected: bool) -> Style {
        let objection = self
            .debugger
            .objection(address, value)
            .map(|_| if *self.debugger.status() == Status::Finished { Role::Wrong } else { Role::Pending });
        let roles = [
            is_selected.then_some(if self.pane() == Pane::Memory { Role::Found } else { Role::Cursor }),
            self.memory
                .was_written(address, value)
                .then_some(Role::Changed)
                .filter(|_| !is_selected || self.pane() != Pane::Memory),
            (!value.is_finite()).then_some(Role::Error).filter(|_| !is_selected),
            objection.filter(|&role| role == Role::Pending || !is_selected || self.pane() != Pane::Memory),
        ];
        roles.into_iter().flatten().fold(Style::new(), |style, role| style.patch(self.theme[role]))
    }

    /// The element at the cursor in full, and what the area is.
    fn memory_header(&self, area: &Area, index: u64, range: Option<(f64, f64)>) -> Line<'static> {
        let address = area.extent.start + index * area.ty.size() as u64;
        let place = match self.memory.columns {
            Some(columns) => format!("{}[{}][{}]", area.extent.name, index / columns as u64, index % columns as u64),
            None => format!("{}[{index}]", area.extent.name),
        };
        let mut spans = vec![self.span(place, Role::Pointer)];
        if let Some(&value) = self.debugger.elements(address, area.ty, 1).first() {
            spans.push(self.span(format!(" = {}", self.debugger.scope().brief(value, Format::Natural)), Role::Text));
            let verb = if *self.debugger.status() == Status::Finished { "should be" } else { "should end as" };
            spans.extend(
                self.debugger
                    .objection(address, value)
                    .map(|expected| self.span(format!(", {verb} {expected}"), Role::Changed)),
            );
        }
        spans.extend(
            range.map(|(least, most)| self.span(format!("  ░ {:?} █ {:?}", least as f32, most as f32), Role::Text)),
        );
        spans.push(self.span(format!("  {} {}[{}]", area.space, area.ty, length(area)), Role::Dim));
        spans.into()
    }
}
