//! `print`, `why` and `origin` of the tensors of the launch without PTX that has just been shown.

use super::{Debugger, print};
use crate::debugger::command::{Command, Info};
use crate::debugger::debuggee::Debuggee;
use crate::debugger::error::Error;
use crate::debugger::expression::{Detail, Expression, Format, Scope};
use crate::debugger::inspect::{self, Variable};
use crate::debugger::navigate::origin;
use crate::debugger::reply::{Answer, Event, Followed, Outcome, OutsideWriter};
use crate::debugger::timeline::{LastWrite, WrittenRegions};
use crate::debugger::why::Question;
use crate::machine::{Memory, WarpView};
use crate::ptx::dwarf::Shape;
use crate::replay::last_writer::Cell;
use crate::replay::walk::RegionBytes;
use crate::trace::Scalar;

/// Memory around a launch without PTX, as it was recorded.
struct Recording {
    launch: usize,
    before: Memory,
    /// `None` if the trace does not have the launch's result.
    after: Option<Memory>,
}

impl Recording {
    fn read(debuggee: &mut Debuggee, launch: usize) -> Result<Self, Error> {
        let start = debuggee.timeline.history.recorded_start(launch)?;
        let mut after = None;
        if start.launch().after.is_some() {
            let mut end = start.fork()?;
            end.take_recorded_result()?;
            after = Some(end.memory);
        }
        Ok(Self { launch, before: start.memory, after })
    }

    fn scope<'a>(&self, debuggee: &'a Debuggee, memory: &'a Memory) -> Scope<'a> {
        let own = debuggee.innermost_scope();
        Scope { warp: WarpView { memory, ..own.warp }, pc: None, without_ptx: Some(self.launch), ..own }
    }

    fn latest(&self) -> &Memory {
        self.after.as_ref().unwrap_or(&self.before)
    }
}

impl Debugger {
    /// `None` unless the command asks about nothing but the shown launch's tensors.
    pub(super) fn ask_launch_without_ptx(
        &mut self,
        command: &Command,
        events: &mut Vec<Event>,
    ) -> Result<Option<Outcome>, Error> {
        let (
            Some(launch),
            Command::Print(expression, _) | Command::Why(Some(expression)) | Command::Origin(Some(expression)),
        ) = (self.debuggee.shown_without_ptx, command)
        else {
            return Ok(None);
        };
        let trace = self.debuggee.trace();
        let tensors = inspect::tensors_of(trace, &trace.launches[launch]);
        let names = expression.names();
        if names.is_empty() || !names.iter().all(|name| tensors.iter().any(|(view, _)| view.name == *name)) {
            return Ok(None);
        }
        let recording = Recording::read(&mut self.debuggee, launch)?;
        events.push(Event::AsRecorded { launch, is_after: recording.after.is_some() });
        if let Command::Print(_, format) = command {
            return print(&recording.scope(&self.debuggee, recording.latest()), expression, *format, events).map(Some);
        }

        let (followed, value, writer) = self.find_recorded_writer(&recording, expression)?;
        let outcome = match (writer, command) {
            (Err(writer), _) => Outcome::Answered(Answer::NoInstruction(followed.into(), writer)),
            (Ok((launch, hit)), Command::Why(_)) => self.explain(&Question {
                name: Some(expression.text.clone()),
                launch,
                clock: hit.clock + 1,
                cell: followed.cell,
                first_bit: 0,
                depth: 0,
                ty: value.ty,
                value: Some(value.bits),
            })?,
            (Ok((launch, hit)), _) => {
                let asked_at = self.debuggee.moment();
                origin::go_to_writer(&mut self.debuggee.timeline, &mut self.trail, followed, asked_at, launch, &hit)?
            }
        };
        Ok(Some(outcome))
    }

    /// For a command whose answer could be taken for one about the shown launch.
    pub(super) fn warn_of_shown_launch(&self, command: &Command) -> Option<Event> {
        let is_about_launch = match command {
            Command::Backtrace | Command::Examine(_) | Command::Export(_) | Command::Why(_) => true,
            Command::Info(topic) => matches!(topic, Info::Params | Info::Locals | Info::Buffers),
            Command::Print(expression, _) => !expression.names().is_empty(),
            _ => false,
        };
        let shown = self.debuggee.shown_without_ptx.filter(|_| is_about_launch && self.has_ptx())?;
        Some(Event::NotOfShownLaunch { shown, launch: self.debuggee.launch().number })
    }

    /// An element, its value after the launch, and what gave it that.
    fn find_recorded_writer(
        &mut self,
        recording: &Recording,
        element: &Expression,
    ) -> Result<(Followed, Scalar, LastWrite), Error> {
        let scope = recording.scope(&self.debuggee, recording.latest());
        let not_one_value = || Error::NotOneValue(element.text.clone());
        let term = scope.bind(element)?;
        let address = scope.address(&term)?.filter(|_| matches!(term.shape, Shape::Scalar(_)));
        let address = address.ok_or_else(not_one_value)?;
        let value = scope.read(&term)?;
        let size = value.ty.size() as u64;
        let shown = inspect::evaluate(&scope, element, Format::Natural, Detail::BRIEF)?;
        let variable = Variable { name: element.text.clone(), value: shown };
        let followed = Followed { variable, expected: None, cell: Cell::Global { address, size } };

        let launch = recording.launch;
        if recording.scope(&self.debuggee, &recording.before).read(&term)?.bits != value.bits {
            return Ok((followed, value, Err(OutsideWriter::without_ptx(self.debuggee.trace(), launch, false))));
        }
        let region = recording.before.region_at(address).ok_or_else(|| Error::NoMemoryAt(format!("{address:#x}")))?;
        let offset = address - region.address;
        let location = RegionBytes { region: region.id, bytes: offset..offset + size };
        let writer = self.debuggee.timeline.writer_before(launch, location, address, &mut WrittenRegions::default())?;
        Ok((followed, value, writer))
    }
}
