//! Comparing two traces of one program.
//!
//! Launches are paired by their kernels' names, and buffers by theirs. A launch whose outputs differ is to blame only
//! if its inputs agree: its shape, its params, and every byte that the interpreter sees it read.

use std::borrow::Cow;
use std::ops::{ControlFlow, RangeInclusive};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Settings;
use super::explain::{Explainer, Runnable};
use super::report::{LaunchDifference, LaunchResult, Report};
use super::search::{observe, pairs, run_variant};
use crate::compare::{Case, Contents, Origin, changed_regions, judge};
use crate::ir::Pc;
use crate::machine::memory::{Access, AccessKind, Region, RegionId};
use crate::machine::{Loader, Memory, Observer, Options, Step, WarpId, lanes_of};
use crate::replay::walk::{ResultSource, Walker};
use crate::replay::{Backend, Ending, Error};
use crate::trace::{Difference, Launch, Param, Trace, TraceError, brief_name, little_endian};

/// One trace, just before and just after a launch.
struct Recording {
    before: Walker,
    after: Walker,
    /// What the two differ in. `None` until a launch has been finished.
    changed: Option<Vec<RegionId>>,
    printed: Option<String>,
    failure: Option<String>,
}

impl Recording {
    fn new(trace: &Arc<Trace>) -> Result<Self, TraceError> {
        Ok(Self {
            before: Walker::new(trace)?,
            after: Walker::new(trace)?,
            changed: None,
            printed: None,
            failure: None,
        })
    }

    fn launch(&self) -> &Launch {
        self.after.launch()
    }

    fn changed(&self) -> &[RegionId] {
        self.changed.as_deref().unwrap_or_default()
    }

    /// Goes on to a launch. One whose result is not recorded is run.
    fn go_to(&mut self, number: usize, interpreter: &mut Backend, interrupt: &AtomicBool) -> Result<(), Error> {
        while self.changed.is_none() || self.after.number() < number {
            if let Some(changed) = &self.changed {
                changed.iter().try_for_each(|&id| self.before.memory.copy_region(&self.after.memory, id))?;
                self.before.advance()?;
                self.after.advance()?;
            }
            self.before.load_module()?;
            self.after.load_module()?;
            self.after.memory.forget_writes();
            self.finish(interpreter, interrupt)?;
            self.changed = Some(changed_regions(&mut self.after)?);
        }
        Ok(())
    }

    fn finish(&mut self, interpreter: &mut Backend, interrupt: &AtomicBool) -> Result<(), Error> {
        self.failure = self.launch().fault.as_ref().map(|fault| format!("failed with {fault}"));
        self.printed = self.launch().stdout.clone();
        // GPGPU-Sim's files may have no result, though their launches change nothing for the next.
        let is_unknown = matches!(self.after.result_source(), ResultSource::Unchanged) && self.failure.is_none();
        if !is_unknown && self.after.take_recorded_result()? {
            return Ok(());
        }
        let ran = interpreter.run_at(&mut self.after, interrupt)?;
        match ran.ending {
            Ending::Finished => self.printed = Some(ran.output),
            Ending::Interrupted(place) => return Err(Error::Interrupted(place)),
            Ending::Failed(failure) if failure.is_kernel_bug => self.failure = Some(failure.report),
            Ending::Failed(failure) => return Err(self.launch().error(failure.report).into()),
        }
        Ok(())
    }
}

/// A launch of A and its partner in B.
struct Pair<'a> {
    a: &'a Recording,
    b: &'a Recording,
    /// B's region for each of A's that has one of its name and size.
    regions: FxHashMap<RegionId, RegionId>,
    /// For each buffer of B that lies elsewhere in A, what to add to its addresses.
    moved: FxHashMap<RegionId, u64>,
}

impl<'a> Pair<'a> {
    fn new(a: &'a Recording, b: &'a Recording) -> Self {
        let visible = |side: &'a Recording| side.before.memory.visible_regions(side.launch().module);
        let by_name: FxHashMap<_, _> = visible(b).map(|region| ((&region.name, region.size), region)).collect();
        let mut regions = FxHashMap::default();
        let mut moved = FxHashMap::default();
        for ours in visible(a) {
            let Some(theirs) = by_name.get(&(&ours.name, ours.size)) else { continue };
            regions.insert(ours.id, theirs.id);
            if ours.address != theirs.address {
                moved.insert(theirs.id, ours.address.wrapping_sub(theirs.address));
            }
        }
        Self { a, b, regions, moved }
    }

    /// Bytes of B, with its pointers to buffers as they would be in A.
    fn translated<'b>(&self, bytes: &'b [u8]) -> Cow<'b, [u8]> {
        let mut translated = Cow::from(bytes);
        if self.moved.is_empty() {
            return translated;
        }
        let memory = &self.b.before.memory;
        for (index, word) in bytes.chunks_exact(8).map(little_endian).enumerate() {
            if let Some(distance) = memory.pointee(word).and_then(|(region, _)| self.moved.get(&region.id)) {
                translated.to_mut()[index * 8..][..8].copy_from_slice(&word.wrapping_add(*distance).to_le_bytes());
            }
        }
        translated
    }

    /// What one of B's memories holds in the place of a region of A.
    fn in_b(&self, memory: &'a Memory, region: &Region) -> Result<Option<Cow<'a, [u8]>>, TraceError> {
        self.regions.get(&region.id).map(|&id| Ok(self.translated(memory.region(id).bytes()?))).transpose()
    }

    /// The first param that the host gave the two launches differently.
    fn differing_param(&self) -> Option<String> {
        let (a, b) = (self.a.launch(), self.b.launch());
        let name = |side: &'a Recording, buffer| &side.after.trace().buffer(buffer).name;
        let is_same = |pair: (&Param, &Param)| match pair {
            (Param::Pointer { buffer: ours, offset }, Param::Pointer { buffer: theirs, offset: their_offset }) => {
                name(self.a, *ours) == name(self.b, *theirs) && offset == their_offset
            }
            (Param::Bytes(ours), Param::Bytes(theirs)) => *ours == *self.translated(theirs),
            (ours, theirs) => ours == theirs,
        };
        let index = a.params.iter().zip(&b.params).position(|pair| !is_same(pair));
        index.filter(|_| a.kernel == b.kernel).map(|index| format!("param {index}"))
    }

    /// The first input that differs, if any does.
    fn differing_input(&self, start: &mut Walker, fuse: bool, interrupt: &AtomicBool) -> Result<Option<String>, Error> {
        let param = self.differing_param();
        if param.is_some() || start.launch().no_ptx.is_some() {
            return Ok(param);
        }
        let launch = start.load(&mut Loader::new(Options { fuse, keep_registers: true }))?;
        let mut reads =
            Reads { pair: self, theirs: FxHashMap::default(), overwritten: FxHashMap::default(), first: None };
        observe(&launch, &start.memory, &mut reads, interrupt)?;
        Ok(reads.first)
    }

    /// The buffers that either launch changed. An element that neither changed counts as equal.
    fn outputs(&self) -> Result<Vec<Contents<'a>>, TraceError> {
        let Self { a, b, .. } = self;
        let is_changed =
            |id| a.changed().contains(id) || self.regions.get(id).is_some_and(|id| b.changed().contains(id));
        let mut outputs = Vec::new();
        for region in a.after.memory.visible_regions(a.launch().module).filter(|region| is_changed(&region.id)) {
            let Some(their_old) = self.in_b(&b.before.memory, region)? else { continue };
            let Some(mut theirs) = self.in_b(&b.after.memory, region)? else { continue };
            let (our_old, ours) = (a.before.memory.region(region.id).bytes()?, region.bytes()?);
            if *our_old != *their_old {
                let size = Difference::element_type(region.ty, region.size).size();
                for start in (0..ours.len()).step_by(size) {
                    let at = start..ours.len().min(start + size);
                    if ours[at.clone()] == our_old[at.clone()] && theirs[at.clone()] == their_old[at.clone()] {
                        theirs.to_mut()[at.clone()].copy_from_slice(&ours[at]);
                    }
                }
            }
            outputs.push(Contents::new(region, theirs)?);
        }
        Ok(outputs)
    }

    /// Says so if B's launch changed a buffer that has no partner in A.
    fn output_only_in_b(&self) -> Option<String> {
        let &id = self.b.changed().iter().find(|id| !self.regions.values().any(|paired| paired == *id))?;
        let name = &self.b.after.memory.region(id).name;
        Some(format!("in B it writes `{name}`, and A has no buffer of that name and size"))
    }

    fn compare(&self, settings: &Settings, interrupt: &AtomicBool) -> Result<LaunchResult, Error> {
        let Self { a, b, .. } = self;
        let launch = a.launch();
        match (&a.failure, &b.failure) {
            (Some(report), Some(_)) => return Ok(LaunchResult::NotCompared(format!("it fails in both: {report}"))),
            (Some(report), None) => return Ok(LaunchDifference::fault(launch, "A", report).into()),
            (None, Some(report)) => return Ok(LaunchDifference::fault(launch, "B", report).into()),
            (None, None) => {}
        }
        if let Some(&id) = a.changed().iter().find(|id| !self.regions.contains_key(id)) {
            let name = &a.after.memory.region(id).name;
            return Ok(LaunchResult::NotCompared(format!(
                "it writes `{name}`, and B has no buffer of that name and size"
            )));
        }
        let case = Case {
            buffers: self.outputs()?,
            our_text: a.printed.as_deref().unwrap_or_default(),
            their_text: a.printed.as_ref().and(b.printed.as_deref()),
            origin: Origin::Elsewhere,
            tolerance: settings.tolerance,
            fuse: settings.fuse,
            carried_addresses: &Default::default(),
        };
        if case.is_identical() {
            return Ok(LaunchResult::Same);
        }
        let mut start = a.before.fork()?;
        let comparison = judge(case, &mut start, interrupt)?;
        if comparison.cause().is_none() {
            return Ok(LaunchResult::Same);
        }
        if let Some(input) = self.differing_input(&mut start, settings.fuse, interrupt)? {
            return Ok(LaunchResult::NotCompared(format!(
                "its outputs differ, but so do its inputs, first in {input}"
            )));
        }
        if launch.no_ptx.is_some() {
            let remarks = vec!["it has no PTX, so only its params are known to agree".into()];
            return Ok(LaunchDifference { remarks, ..LaunchDifference::new(launch, comparison) }.into());
        }

        // If B's PTX is an edit of A's, the interpreter can stand in for B.
        let theirs = b.launch();
        let module = b.after.trace().module(theirs.module)?;
        let is_alike = (&launch.kernel, launch.grid, launch.block) == (&theirs.kernel, theirs.grid, theirs.block);
        let is_edited = module.text() != a.after.trace().module(launch.module)?.text();
        let mut backend = settings.interpreter();
        let run = || run_variant(&mut backend, &start, module.clone(), None, interrupt).ok();
        let result = (is_alike && is_edited).then(run).flatten();
        let other = result.as_ref().map(|result| Runnable { backend: &mut backend, module, result });
        let (mut found, _) = Explainer::new(&mut start, settings, interrupt)?.explain(comparison, other)?;
        if !is_alike {
            let Launch { kernel, grid, block, .. } = theirs;
            found.remarks.push(format!("B launches {} with grid {grid} and block {block}", brief_name(kernel)));
        }
        Ok(found.into())
    }
}

/// Finds the first load or atomic operation in global memory that would have given something else in B.
struct Reads<'p, 'a> {
    pair: &'p Pair<'a>,
    theirs: FxHashMap<RegionId, Option<Cow<'a, [u8]>>>,
    /// Bytes that the launch has stored to, which are no inputs any more. Stores where A and B agree are left out.
    overwritten: FxHashMap<RegionId, FixedBitSet>,
    first: Option<String>,
}

impl Reads<'_, '_> {
    /// Takes in one lane's access. Names the input that it reads, if that differs.
    fn differs(&mut self, now: &Memory, kind: AccessKind, address: u64, size: usize) -> Option<String> {
        let Pair { a, b, .. } = self.pair;
        let id = now.region_at(address)?.id;
        let region = matches!(id, RegionId::Buffer(_) | RegionId::Variable(..)).then(|| a.before.memory.region(id))?;
        let theirs = self.theirs.entry(id).or_insert_with(|| self.pair.in_b(&b.before.memory, region).ok().flatten());
        let Some(theirs) = theirs else {
            return (kind != AccessKind::Write).then(|| format!("the size of `{}`", region.name));
        };
        let start = (address - region.address) as usize;
        let mut bytes = start..start + size;
        let ours = region.bytes().ok()?;
        if *ours.get(bytes.clone())? == theirs[bytes.clone()] {
            return None;
        }
        let overwritten = self.overwritten.entry(id).or_insert_with(|| FixedBitSet::with_capacity(ours.len()));
        if kind == AccessKind::Write {
            overwritten.insert_range(bytes);
            return None;
        }
        let is_differing_input = bytes.any(|byte| ours[byte] != theirs[byte] && !overwritten.contains(byte));
        is_differing_input.then(|| format!("byte {start} of `{}`", region.name))
    }
}

impl Observer for Reads<'_, '_> {
    fn next_of_interest(&self, _: WarpId, pc: Pc) -> Pc {
        if self.first.is_none() { pc } else { Pc::MAX }
    }

    fn after(&mut self, step: &Step, accesses: &[Access]) -> ControlFlow<()> {
        for access in accesses {
            let differs =
                |lane| self.differs(step.warp.memory, access.kind, access.addresses[lane], access.size as usize);
            let found = lanes_of(access.lanes).find_map(differs);
            self.first = self.first.take().or(found);
        }
        ControlFlow::Continue(())
    }
}

/// Finds the first of A's `launches` whose inputs agree with B's and whose outputs do not.
pub fn compare_traces(
    traces: [&Arc<Trace>; 2],
    launches: RangeInclusive<usize>,
    settings: &Settings,
    interrupt: &AtomicBool,
) -> Result<Report, Error> {
    let [our_names, their_names] =
        traces.map(|trace| trace.launches.iter().map(|launch| brief_name(&launch.kernel)).collect::<Vec<_>>());
    let partners: FxHashMap<_, _> = pairs(&our_names, &their_names).into_iter().collect();
    let mut a = Recording::new(traces[0])?;
    let mut b = Recording::new(traces[1])?;
    let mut interpreter = settings.interpreter();
    let is_whole_trace = launches == (0..=usize::MAX);
    let mut report = Report::new(["A", "B"], &traces);
    for number in launches.take_while(|&number| number < our_names.len()) {
        let Some(&partner) = partners.get(&number) else {
            report.add(number, LaunchResult::NotCompared("B has no such launch".into()));
            continue;
        };
        a.go_to(number, &mut interpreter, interrupt)?;
        b.go_to(partner, &mut interpreter, interrupt)?;
        let pair = Pair::new(&a, &b);
        let mut result = pair.compare(settings, interrupt)?.unless_incomplete(pair.output_only_in_b());
        if let LaunchResult::Differs(difference) = &mut result
            && partner != number
        {
            difference.remarks.push(format!("in B it is launch {partner}"));
        }
        report.add(number, result);
        if report.difference.is_some() {
            return Ok(report);
        }
    }
    if is_whole_trace {
        let paired: FxHashSet<usize> = partners.into_values().collect();
        for number in (0..their_names.len()).filter(|number| !paired.contains(number)) {
            report.add(number, LaunchResult::NotCompared("that is B's number for it, and A has no such launch".into()));
        }
    }
    Ok(report)
}
