//! Comparing memory with the recorded result, and with what the user expects.

use std::sync::Arc;

use super::motion::Moment;
use super::probe::Cell;
use super::{Debugger, Error};
use crate::machine::memory::RegionId;
use crate::machine::{Memory, Status};
use crate::replay;
use crate::trace::{Difference, Expectation, Scalar, Trace};

/// The first wrong element of a buffer after some launch.
#[derive(Clone, Debug)]
struct Wrong {
    launch: usize,
    address: u64,
    name: String,
    difference: Difference,
}

pub struct Results {
    expectations: Vec<Expectation>,
    /// Memory after this launch as the recording has it, if it does.
    recorded: Option<(usize, Option<Memory>)>,
    /// In the order of their launches.
    wrong: Vec<Wrong>,
}

impl Results {
    pub fn new(expectations: Vec<Expectation>) -> Self {
        Self { expectations, recorded: None, wrong: Vec::new() }
    }

    /// Makes the recorded result of launch `number` ready. No data is read until it is looked at.
    pub fn follow(&mut self, trace: &Arc<Trace>, number: usize) {
        let (next, memory) = match self.recorded.take() {
            Some((last, memory)) if last <= number => (last + 1, memory),
            _ => (0, Some(Memory::new(trace.clone()))),
        };
        let advance = |mut memory: Memory, launch: &crate::trace::Launch| {
            memory.prepare(launch).ok()?;
            memory.apply(launch, launch.after.as_ref()?).ok()?;
            Some(memory)
        };
        let mut memory = memory.and_then(|memory| trace.launches[next..=number].iter().try_fold(memory, advance));
        memory.take_if(|memory| memory.load_module(trace.launches[number].module).is_err());
        self.recorded = Some((number, memory));
    }

    fn recorded(&self) -> Option<&Memory> {
        self.recorded.as_ref()?.1.as_ref()
    }

    pub fn forget_from(&mut self, launch: usize) {
        self.wrong.retain(|wrong| wrong.launch < launch);
    }

    pub fn has_mismatch_by(&self, launch: usize) -> bool {
        self.wrong.iter().any(|wrong| wrong.launch <= launch)
    }
}

impl Debugger {
    /// At the end of a launch, says what is not as it should be.
    pub(super) fn compare_results(&mut self) -> Result<(), Error> {
        let (trace, number) = (self.trace.clone(), self.launch().number);
        if self.is_isolated() {
            return Ok(());
        }
        self.results.follow(&trace, number);
        self.results.forget_from(number);
        let (mut found, is_edited) = (Vec::new(), self.timeline.has_edits());
        let memory = &mut self.timeline.memory;
        for expectation in
            self.results.expectations.iter().filter(|expectation| expectation.launch(&trace, usize::MAX) == number)
        {
            let id = RegionId::Buffer(expectation.buffer);
            found.extend(
                expectation.difference(memory.region(id).bytes()?).map(|difference| (id, difference, "the reference")),
            );
        }
        if let Some(recorded) = self.results.recorded().filter(|_| !is_edited) {
            let mismatches = replay::compare(memory, recorded, &trace.launches[number])?;
            found
                .extend(mismatches.into_iter().map(|mismatch| (mismatch.region, mismatch.difference, "the recording")));
        }
        for (id, difference, authority) in found {
            let region = self.timeline.memory.region(id);
            let (name, address) =
                (region.name.clone(), region.address + difference.first * difference.got.ty.size() as u64);
            let excuse = if self.launch().program.order_matters && authority == "the recording" {
                " They may depend on the order of threads."
            } else {
                ""
            };
            self.note(format!(
                "Launch {number}: {}.{excuse} `mismatch` goes to the store.",
                difference.describe(&name, authority)
            ));
            self.results.wrong.push(Wrong { launch: number, address, name, difference });
        }
        Ok(())
    }

    pub(super) fn go_to_mismatch(&mut self) -> Result<(), Error> {
        let start = self.moment();
        if self.is_isolated() {
            self.set_isolation(None)?;
        }
        while self.results.wrong.is_empty() {
            if *self.status() != Status::Finished {
                self.timeline.seek(u64::MAX)?;
            }
            self.report_halt()?;
            if matches!(self.status(), Status::Faulted(_)) {
                return Ok(());
            }
            if self.results.wrong.is_empty() && !self.leave_launch()? {
                self.notes.clear();
                self.go_to(start)?;
                return Err(format!(
                    "nothing differs from launch {} on; --expect BUFFER=FILE.npy says what is right",
                    start.launch
                )
                .into());
            }
        }
        self.notes.clear();
        let Wrong { launch, address, name, difference } = self.results.wrong[0].clone();
        let focus = if launch == self.launch().number { self.focus() } else { Default::default() };
        self.go_to(Moment { launch, position: None, focus })?;
        let value = format!("{name}[{}] = {} (not {})", difference.first, difference.got, difference.expected);
        self.follow(Cell::Global { address, size: difference.got.ty.size() as u64 }, value)
    }

    /// What should be at a generic address, by the reference or else by this launch's recorded result, if it is not `value`.
    pub fn objection(&self, address: u64, value: Scalar) -> Option<Scalar> {
        let region = self.memory().region_at(address)?;
        let (offset, size) = ((address - region.address) as usize, value.ty.size());
        if let Some(expectation) =
            self.results.expectations.iter().find(|expectation| RegionId::Buffer(expectation.buffer) == region.id)
        {
            return expectation.objection(region.bytes().ok()?, offset / expectation.ty.size());
        }
        let recorded = self
            .results
            .recorded()?
            .region_at(address)
            .filter(|recorded| recorded.id == region.id && region.id != RegionId::Heap)?;
        let mut bytes = [0; 8];
        recorded.peek(offset as u64, &mut bytes[..size])?;
        Some(Scalar::from_bytes(value.ty, &bytes[..size])).filter(|&recorded| recorded != value)
    }
}
