//! Descriptions of the present state: for `info`, and for front ends to draw.

use super::command::{Info, Typed, USAGES, find_usage};
use super::expression::Format;
use super::probe::Thread;
use super::{Debugger, Error};
use crate::checks::{self, Profile};
use crate::machine::{Mask, Pc, Status, WarpId, WarpStatus, lanes_of};
use crate::ptx::demangle;
use crate::trace::{brief_name, columns};

#[derive(Clone, Debug)]
pub struct LaneRow {
    pub thread: Thread,
    /// `None` once it has exited.
    pub pc: Option<Pc>,
    /// Whether it executes with the focused thread.
    pub is_active: bool,
    pub value: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WarpPhase {
    NotStarted,
    Running,
    Diverged,
    Waiting,
    Done,
}

/// Lanes that are at one instruction, and what they wait for.
pub type Group = (Mask, Pc, Option<&'static str>);

#[derive(Clone, Debug)]
pub struct WarpRow {
    pub phase: WarpPhase,
    pub groups: Vec<Group>,
}

pub(super) fn help(name: Option<&str>) -> Result<Vec<String>, Error> {
    let usages = match name {
        Some(name) => std::slice::from_ref(find_usage(name.trim_start_matches("reverse-"))?),
        None => USAGES,
    };
    Ok(columns(
        &usages
            .iter()
            .map(|usage| [format!("{} {}", usage.names[0], usage.arguments), usage.help.into()])
            .collect::<Vec<_>>(),
    ))
}

impl Debugger {
    pub fn warp_row(&self, id: WarpId) -> WarpRow {
        let program = &self.launch().program;
        let is_left_out = self.is_isolated()
            && self.launch().cluster_of(id.block).0 != self.launch().cluster_of(self.focus().warp.block).0;
        let mut groups: Vec<Group> = match self.timeline.machine.warp(id) {
            WarpStatus::Started(warp) => {
                warp.paths.iter().map(|path| (path.lanes, path.pc, path.wait(program))).collect()
            }
            WarpStatus::Finished if !is_left_out => return WarpRow { phase: WarpPhase::Done, groups: Vec::new() },
            _ => return WarpRow { phase: WarpPhase::NotStarted, groups: Vec::new() },
        };
        groups.sort_by_key(|&(lanes, ..)| lanes.trailing_zeros());
        let phase = match groups.len() {
            _ if groups.iter().all(|(.., wait)| wait.is_some()) => WarpPhase::Waiting,
            1 => WarpPhase::Running,
            _ => WarpPhase::Diverged,
        };
        WarpRow { phase, groups }
    }

    /// A warp's state in words.
    pub fn describe_warp(&self, row: &WarpRow) -> String {
        let program = &self.launch().program;
        let describe = |&(lanes, pc, wait): &Group| {
            let wait = wait.map_or_else(String::new, |wait| format!(", waiting {wait}"));
            format!("{lanes:08x} at line {}{wait}", program.instruction(pc).line)
        };
        match row.phase {
            WarpPhase::NotStarted => "not started".into(),
            WarpPhase::Done => "done".into(),
            _ => row.groups.iter().map(describe).collect::<Vec<_>>().join("; "),
        }
    }

    /// Each thread of the focused warp, with the value that an expression has in it.
    pub fn lanes(&self, value: Option<&Typed>, format: Format) -> Result<Vec<LaneRow>, Error> {
        let (focus, scope) = (self.focus(), self.scope());
        let (groups, term) =
            (self.warp_row(focus.warp).groups, value.map(|value| scope.bind(&value.expression)).transpose()?);
        let row = |lane: usize| {
            let group = groups.iter().find(|(lanes, ..)| lanes & 1 << lane != 0);
            let scope = super::expression::Scope { present: scope.present.map(|(view, _)| (view, lane)), ..scope };
            let value = term.as_ref().map(|term| scope.show_nested(term, format, 1).unwrap_or("?".into()));
            LaneRow {
                thread: Thread { lane, ..focus },
                pc: group.map(|&(_, pc, _)| pc),
                is_active: group.is_some_and(|(lanes, ..)| lanes & focus.mask() != 0),
                value,
            }
        };
        Ok(lanes_of(self.launch().threads_of(focus.warp.warp)).map(row).collect())
    }

    /// The present moment and thread, then the PTX line and the source line.
    pub fn whereabouts(&self) -> Vec<String> {
        let (launch, program) = (self.launch(), &self.launch().program);
        let isolated = if self.is_isolated() { ", isolated" } else { "" };
        let (kernel, thread) = (brief_name(&program.kernel().name), self.focus().describe(launch));
        let mut lines = vec![format!(
            "launch {} ({kernel}), {thread}, {} [{}{isolated}]",
            launch.number,
            self.moment(),
            self.provenance()
        )];
        if let Some(frame) = self.frame().filter(|_| self.pc().is_some()) {
            lines.push(format!(
                "  {}:{}: {}",
                program.module.name(),
                program.instruction(frame.pc).line,
                program.text(frame.pc)
            ));
            if let Some(source) = frame.source {
                let text = self
                    .sources
                    .line(&source.file, source.line)
                    .map_or_else(String::new, |text| format!(": {}", text.trim()));
                lines.push(format!("  {source}{text}"));
            }
        }
        lines
    }

    pub(super) fn info(&self, topic: &Info) -> Result<Vec<String>, Error> {
        let (launch, scope) = (self.launch(), self.scope());
        let program = &launch.program;
        let (lines, nothing) = match topic {
            Info::Position => {
                let fault =
                    if let Status::Faulted(fault) = self.status() { Some(fault.cause.to_string()) } else { None };
                (self.whereabouts().into_iter().chain(fault).collect(), "")
            }
            &Info::Registers { all } => {
                let rows = self
                    .registers()
                    .into_iter()
                    .filter(|row| all || row.is_live || row.has_changed || self.pc().is_none());
                let row = |row: super::RegisterRow| {
                    [
                        program.register(row.id).name.clone(),
                        row.value.ty.to_string(),
                        scope.brief(row.value, Format::Natural),
                        scope.brief(row.value, Format::Hex),
                        self.other_value(&row, Format::Natural).map_or_else(String::new, |(text, _)| text),
                    ]
                };
                (
                    columns(&rows.map(row).collect::<Vec<_>>()),
                    "No register is live; `info registers all` shows every one.",
                )
            }
            Info::Params => (
                columns(
                    &self
                        .params()
                        .into_iter()
                        .map(|row| [row.name, row.ty, row.value, hex::encode(row.bytes)])
                        .collect::<Vec<_>>(),
                ),
                "The kernel has no params.",
            ),
            Info::Locals => (columns(&self.locals()), "No source variables here; they need a build with -G."),
            Info::Lanes(value, format) => {
                let row = |row: LaneRow| {
                    let place = row.pc.map_or("exited".into(), |pc| {
                        format!(
                            "{} line {}",
                            if row.is_active { "active at" } else { "at" },
                            program.instruction(pc).line
                        )
                    });
                    [
                        format!("lane {}", row.thread.lane),
                        format!("thread {}", row.thread.coordinates(launch).1),
                        place,
                        row.value.unwrap_or_default(),
                    ]
                };
                (columns(&self.lanes(value.as_ref(), *format)?.into_iter().map(row).collect::<Vec<_>>()), "")
            }
            Info::Warps => {
                let (block, started) =
                    (self.focus().warp.block, launch.cluster_count() - self.timeline.machine.clusters_waiting());
                let started = if self.is_isolated() { 1 } else { started } * launch.cluster.volume();
                let header = format!(
                    "block {}; {started} of {} blocks have started",
                    launch.grid.point(block),
                    launch.grid.volume()
                );
                let warps = (0..launch.warps_per_block()).map(|warp| {
                    format!("  warp {warp}: {}", self.describe_warp(&self.warp_row(WarpId { block, warp })))
                });
                ([header].into_iter().chain(warps).collect(), "")
            }
            Info::Instruction => {
                let address =
                    self.effective_address().map(|address| format!("  address {}", self.describe_address(address)));
                let inputs = self
                    .inputs()
                    .into_iter()
                    .zip(1..)
                    .map(|(input, number)| format!("  #{number} {} = {}", input.name, input.value));
                (
                    self.pc()
                        .map(|pc| program.text(pc))
                        .into_iter()
                        .chain(self.explanation())
                        .chain(inputs)
                        .chain(address)
                        .collect(),
                    "The thread has exited.",
                )
            }
            Info::Buffers => {
                let row = |area: super::Area| {
                    [
                        area.extent.name,
                        area.space.into(),
                        format!("{}[{}]", area.ty, area.extent.size / area.ty.size() as u64),
                        format!("{:#x}", area.extent.start),
                    ]
                };
                (columns(&self.areas().into_iter().map(row).collect::<Vec<_>>()), "There are no buffers.")
            }
            Info::Launches => {
                let row = |other: &crate::trace::Launch| {
                    [
                        format!("{}{}", if other.number == launch.number { '>' } else { ' ' }, other.number),
                        other.grid.to_string(),
                        other.block.to_string(),
                        demangle(&other.kernel),
                    ]
                };
                (columns(&self.trace.launches.iter().map(row).collect::<Vec<_>>()), "")
            }
            Info::Breakpoints => (
                self.points().iter().map(|point| format!("{point}; hits: {}", point.hits)).collect(),
                "There are no breakpoints.",
            ),
            Info::Bookmarks => (
                self.bookmarks.iter().map(|(name, moment)| format!("{name}: {moment}")).collect(),
                "There are no bookmarks.",
            ),
            Info::Trail => (
                self.trail.iter().map(|stop| format!("{} <- {}", stop.value, stop.writer)).collect(),
                "The trail is empty.",
            ),
            Info::Output => (self.output().lines().map(String::from).collect::<Vec<_>>(), "Nothing has been printed."),
        };
        Ok(if lines.is_empty() { vec![nothing.into()] } else { lines })
    }

    /// A generic address as `buffer+offset`, even if it lies outside.
    pub fn describe_address(&self, address: u64) -> String {
        match crate::machine::memory::nearest_extent(self.launch(), self.memory(), address) {
            Some(extent) if address.wrapping_sub(extent.start) < extent.size => extent.relative(address),
            Some(extent) => format!("{}, outside its {} bytes", extent.relative(address), extent.size),
            None => format!("{address:#x}"),
        }
    }

    /// Runs this launch from its start, apart from the timeline, and counts what each instruction does.
    pub fn profile(&mut self) -> Result<Profile, Error> {
        let interrupt = self.progress().interrupt.clone();
        let mut memory = self.timeline.history.memory_before(self.timeline.number(), &interrupt)?;
        let launch = self.timeline.history.loader.launch(&mut memory, self.timeline.machine.launch.number)?;
        Ok(checks::profile(&launch, &mut memory, &interrupt))
    }

    /// The names that could finish a word in a command.
    pub fn names(&self) -> Vec<String> {
        let files = self
            .launch()
            .program
            .module
            .files()
            .values()
            .filter_map(|path| Some(format!("{}:", std::path::Path::new(path).file_name()?.to_str()?)));
        let specials = ["%tid.x", "%tid.y", "%tid.z", "%ctaid.x", "%ctaid.y", "%ctaid.z", "%laneid"].map(String::from);
        self.scope().names().into_iter().chain(specials).chain(files).chain(self.bookmarks.keys().cloned()).collect()
    }
}
