//! Comparing two traces of one program.
//!
//! Launches are paired by their kernels' names, and buffers by theirs. A launch whose outputs differ is to blame only
//! if its inputs agree: its shape, its params, and every byte that the interpreter sees it read.

use std::borrow::Cow;
use std::ops::{ControlFlow, RangeInclusive};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use rustc_hash::FxHashMap;

use super::explain::{Inquiry, Rerun};
use super::locate::observe;
use super::outputs::BufferDifference;
use super::report::{Cause, LaunchDifference, Report};
use super::search::run_variant;
use super::{Settings, pairing};
use crate::machine::memory::{Access, AccessKind, Region, RegionId};
use crate::machine::{Memory, Observer, Pc, Step, WarpId, lanes_of};
use crate::replay::{Backend, Ending, Error, changed};
use crate::trace::{Launch, Param, Trace, TraceError, brief_name, little_endian};

/// One trace, just before and just after a launch.
struct Side {
    trace: Arc<Trace>,
    before: Memory,
    after: Memory,
    /// What the two differ in.
    changed: Vec<RegionId>,
    next: usize,
    failure: Option<String>,
}

impl Side {
    fn new(trace: &Arc<Trace>) -> Self {
        let (before, after) = (Memory::new(trace.clone()), Memory::new(trace.clone()));
        Self { trace: trace.clone(), before, after, changed: Vec::new(), next: 0, failure: None }
    }

    fn launch(&self) -> &Launch {
        &self.trace.launches[self.next - 1]
    }

    /// Goes on to a launch. One whose result is not recorded is run.
    fn go_to(&mut self, number: usize, interpreter: &mut Backend, interrupt: &AtomicBool) -> Result<(), Error> {
        for launch in &self.trace.launches[self.next..=number] {
            self.changed.iter().try_for_each(|&id| self.before.copy_region(&self.after, id))?;
            for memory in [&mut self.before, &mut self.after] {
                memory.prepare(launch)?;
                memory.load_module(launch.module)?;
                memory.forget_writes();
            }
            self.failure = launch.fault.as_ref().map(|fault| format!("failed with {fault}"));
            match &launch.after {
                Some(after) => self.after.apply(launch, after)?,
                None if self.failure.is_some() => {}
                None => match interpreter.run(&mut self.after, launch.number, interrupt)?.ending {
                    Ending::Finished => {}
                    Ending::Interrupted(place) => return Err(Error::Interrupted(place)),
                    Ending::Failed(failure) if failure.is_kernel_bug => self.failure = Some(failure.report),
                    Ending::Failed(failure) => return Err(launch.error(failure.report).into()),
                },
            }
            self.changed = changed(&mut self.after, launch)?;
        }
        self.next = number + 1;
        Ok(())
    }
}

struct Pair<'a> {
    a: &'a Side,
    b: &'a Side,
    /// B's region for each of A's that has one of its name and size.
    regions: FxHashMap<RegionId, RegionId>,
    /// For each buffer of B that lies elsewhere in A, what to add to its addresses.
    moved: FxHashMap<RegionId, u64>,
}

impl<'a> Pair<'a> {
    fn new(a: &'a Side, b: &'a Side) -> Self {
        let visible = |side: &'a Side| side.before.visible_regions(side.launch().module);
        let by_name: FxHashMap<_, _> = visible(b).map(|region| ((&region.name, region.size), region)).collect();
        let (mut regions, mut moved) = (FxHashMap::default(), FxHashMap::default());
        for (ours, theirs) in visible(a).filter_map(|ours| Some((ours, by_name.get(&(&ours.name, ours.size))?))) {
            regions.insert(ours.id, theirs.id);
            moved.extend(
                (ours.address != theirs.address).then(|| (theirs.id, ours.address.wrapping_sub(theirs.address))),
            );
        }
        Self { a, b, regions, moved }
    }

    /// Bytes of B, with its pointers to buffers as they would be in A.
    fn translated<'b>(&self, bytes: &'b [u8]) -> Cow<'b, [u8]> {
        let mut translated = Cow::from(bytes);
        let words = bytes.chunks_exact(8).map(little_endian).enumerate().take_while(|_| !self.moved.is_empty());
        for (index, word) in words {
            // A pointer may be to the end of its buffer.
            let region = self.b.before.region_at(word).or_else(|| self.b.before.region_at(word.wrapping_sub(1)));
            if let Some(distance) = region.and_then(|region| self.moved.get(&region.id)) {
                translated.to_mut()[index * 8..][..8].copy_from_slice(&word.wrapping_add(*distance).to_le_bytes());
            }
        }
        translated
    }

    fn in_b(&self, memory: &'a Memory, region: &Region) -> Result<Option<Cow<'a, [u8]>>, TraceError> {
        self.regions.get(&region.id).map(|&id| Ok(self.translated(memory.region(id).bytes()?))).transpose()
    }

    /// The first thing that the host gave the two launches differently, other than memory.
    fn other_argument(&self) -> Option<String> {
        let (a, b) = (self.a.launch(), self.b.launch());
        let is_same = |pair: (&Param, &Param)| match pair {
            (Param::Pointer { buffer: ours, offset }, Param::Pointer { buffer: theirs, offset: their_offset }) => {
                self.a.trace.buffer(*ours).name == self.b.trace.buffer(*theirs).name && offset == their_offset
            }
            (Param::Bytes(ours), Param::Bytes(theirs)) => *ours == *self.translated(theirs),
            (ours, theirs) => ours == theirs,
        };
        let index = a.params.iter().zip(&b.params).position(|pair| !is_same(pair));
        index.filter(|_| a.kernel == b.kernel).map(|index| format!("param {index}"))
    }

    /// The first input that differs, if any does.
    fn other_input(&self, inquiry: &Inquiry) -> Result<Option<String>, Error> {
        if let Some(argument) = self.other_argument() {
            return Ok(Some(argument));
        }
        let mut reads = Reads { pair: self, theirs: FxHashMap::default(), first: None };
        observe(&inquiry.launch, inquiry.before, &mut reads, inquiry.interrupt)?;
        Ok(reads.first)
    }

    /// How the elements that either launch changed differ.
    fn outputs(
        &self,
        compare: impl Fn(
            &Region,
            [&[u8]; 2],
            &dyn Fn(std::ops::Range<usize>) -> bool,
        ) -> Result<Option<BufferDifference>, Error>,
    ) -> Result<Vec<BufferDifference>, Error> {
        let (Self { a, b, .. }, mut found) = (self, Vec::new());
        let is_changed = |id| a.changed.contains(id) || self.regions.get(id).is_some_and(|id| b.changed.contains(id));
        for region in a.after.visible_regions(a.launch().module).filter(|region| is_changed(&region.id)) {
            let Some((old, new)) = self.in_b(&b.before, region)?.zip(self.in_b(&b.after, region)?) else { continue };
            let (ours_old, ours) = (a.before.region(region.id).bytes()?, region.bytes()?);
            let counts =
                |at: std::ops::Range<usize>| ours[at.clone()] != ours_old[at.clone()] || new[at.clone()] != old[at];
            found.extend(compare(region, [ours, &new], &counts)?);
        }
        Ok(found)
    }
}

/// Finds the first read of global memory that would have given something else in B.
struct Reads<'p, 'a> {
    pair: &'p Pair<'a>,
    theirs: FxHashMap<RegionId, Option<Cow<'a, [u8]>>>,
    first: Option<String>,
}

impl Reads<'_, '_> {
    fn differs(&mut self, now: &Memory, address: u64, size: usize) -> Option<String> {
        let (pair, id) = (self.pair, now.region_at(address)?.id);
        let region = matches!(id, RegionId::Buffer(_) | RegionId::Variable(..)).then(|| pair.a.before.region(id))?;
        let theirs = self.theirs.entry(id).or_insert_with(|| pair.in_b(&pair.b.before, region).ok().flatten());
        let Some(theirs) = theirs else { return Some(format!("the size of `{}`", region.name)) };
        let start = (address - region.address) as usize;
        let (at, ours) = (start..start + size, region.bytes().ok()?.get(start..start + size)?);
        // What the launch has written itself is no input.
        (*ours != theirs[at.clone()] && *ours == now.region(id).bytes().ok()?[at])
            .then(|| format!("byte {start} of `{}`", region.name))
    }
}

impl Observer for Reads<'_, '_> {
    fn next_of_interest(&self, _: WarpId, pc: Pc) -> Pc {
        if self.first.is_none() { pc } else { Pc::MAX }
    }

    fn after(&mut self, step: &Step, accesses: &[Access]) -> ControlFlow<()> {
        for access in accesses.iter().filter(|access| access.kind == AccessKind::Read) {
            let differs = |lane| self.differs(step.warp.memory, access.addresses[lane], access.size as usize);
            let found = lanes_of(access.lanes).find_map(differs);
            self.first = self.first.take().or(found);
        }
        ControlFlow::Continue(())
    }
}

/// Finds the first of A's `launches` whose inputs agree with B's and whose outputs do not.
pub fn compare_traces(
    [a, b]: [&Arc<Trace>; 2],
    launches: RangeInclusive<usize>,
    settings: &Settings,
    interrupt: &AtomicBool,
) -> Result<Report, Error> {
    let names = |trace: &Trace| Vec::from_iter(trace.launches.iter().map(|launch| brief_name(&launch.kernel)));
    let partners: FxHashMap<_, _> = pairing::pairs(&names(a), &names(b)).into_iter().collect();
    let (mut a, mut b, mut interpreter) =
        (Side::new(a), Side::new(b), Backend::interpreter(settings.fuse, settings.jobs));
    let mut report = Report { sides: ["A".into(), "B".into()], ..Report::default() };
    for number in (0..a.trace.launches.len()).filter(|number| launches.contains(number)) {
        let Some(&partner) = partners.get(&number) else {
            report.skip(number, "B has no such launch");
            continue;
        };
        a.go_to(number, &mut interpreter, interrupt)?;
        b.go_to(partner, &mut interpreter, interrupt)?;
        match judge(&Pair::new(&a, &b), settings, interrupt)? {
            Ok(found) => {
                report.launches += 1;
                let remark = (partner != number).then(|| format!("in B it is launch {partner}"));
                let renumbered = |mut found: LaunchDifference| (found.remarks.extend(remark), found).1;
                if found.map(renumbered).is_some_and(|found| !report.add(found)) {
                    break;
                }
            }
            Err(why) => report.skip(number, why),
        }
    }
    Ok(report)
}

/// How two launches differ, or why they cannot be compared.
fn judge(
    pair: &Pair,
    settings: &Settings,
    interrupt: &AtomicBool,
) -> Result<Result<Option<LaunchDifference>, String>, Error> {
    let (Pair { a, b, .. }, launch) = (pair, pair.a.launch());
    if let (Some(failure), None) | (None, Some(failure)) = (&a.failure, &b.failure) {
        let remarks = vec![format!("in {}: {failure}", if a.failure.is_some() { "A" } else { "B" })];
        return Ok(Ok(Some(LaunchDifference { remarks, ..LaunchDifference::new(launch, Cause::Fault, Vec::new()) })));
    }
    if let Some(&id) = a.changed.iter().find(|id| !pair.regions.contains_key(id)) {
        return Ok(Err(format!("it writes `{}`, and B has no buffer of that name and size", a.after.region(id).name)));
    }
    let buffers = pair.outputs(|region, sides, counts| {
        Ok(BufferDifference::new(region, sides, region.ty, settings.tolerance, counts))
    })?;
    if buffers.is_empty() {
        return Ok(Ok(None));
    }
    let unequal = |input| Ok(Err(format!("its outputs differ, but so do its inputs, first in {input}")));
    if launch.no_ptx.is_some() {
        let remarks = vec!["it has no PTX, so only its params are known to agree".into()];
        let found = LaunchDifference { remarks, ..LaunchDifference::new(launch, Cause::Unknown, buffers) };
        return pair.other_argument().map_or(Ok(Ok(Some(found))), unequal);
    }
    let mut before = a.before.fork()?;
    let inquiry = Inquiry::new(&mut before, launch.number, settings, interrupt)?;
    let buffers = pair.outputs(|region, sides, counts| inquiry.compare(region, sides, counts))?;
    if buffers.is_empty() {
        return Ok(Ok(None));
    }
    if let Some(input) = pair.other_input(&inquiry)? {
        return unequal(input);
    }
    // If B's PTX is an edit of A's, the interpreter can stand in for B.
    let (theirs, mut backend) = (b.launch(), Backend::interpreter(settings.fuse, settings.jobs));
    let module = b.trace.module(theirs.module)?;
    let is_alike = (&launch.kernel, launch.grid, launch.block) == (&theirs.kernel, theirs.grid, theirs.block);
    let is_edited = module.text() != inquiry.launch.program.module.text();
    let run = || run_variant(&mut backend, inquiry.before, launch.number, module.clone(), None, interrupt).ok();
    let result = (is_alike && is_edited).then(run).flatten();
    let rerun = result.as_ref().map(|result| Rerun { backend: &mut backend, module, result: (result, launch.module) });
    let mut found = inquiry.explain(buffers, &a.after, rerun)?.0;
    if !is_alike {
        found.remarks.push(format!(
            "B launches {} with grid {} and block {}",
            brief_name(&theirs.kernel),
            theirs.grid,
            theirs.block
        ));
    }
    Ok(Ok(Some(found)))
}
