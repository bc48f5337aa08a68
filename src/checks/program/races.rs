//! Work and host code that use the same bytes, with no wait between them.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustc_hash::{FxHashMap, FxHashSet};

use super::classifier::Class;
use super::footprint::{Footprint, Runner, Variables, Wanted};
use super::history::{Strength, Use, areas};
use super::suspects::{WorkOrder, suspects};
use super::{launch_near, messages};
use crate::checks::report::{Finding, Findings};
use crate::replay::Error;
use crate::trace::Trace;
use crate::trace::host::{Action, Area, Clock, Epoch, HostLog, Placement};

/// Further races are not listed, since finding the instructions of each takes another run of its launches.
const MOST_RACES: usize = 100;
/// How far back a run of programmatic launches is followed.
const MOST_OVERLAPS: usize = 8;

pub struct Party {
    /// The index of its event.
    pub event: usize,
    pub access: Wanted,
}

pub struct Race {
    pub earlier: Party,
    pub later: Party,
    /// Whether the two are nodes of graphs.
    pub is_in_graph: bool,
    /// How many pairs of events from the same two places raced.
    pub count: u64,
    /// The last of those.
    last_pair: (usize, usize),
}

/// What tells events apart for a user: the call's stack, its name, and its kernel.
type Place<'t> = (Option<usize>, &'t str, &'t str);

/// A launch that a programmatic one may overlap.
struct Prerequisite {
    event: usize,
    footprint: Footprint,
    /// The launches that may still be running when the next one starts.
    overlaps: Vec<Epoch>,
}

#[derive(Default)]
struct Process {
    order: WorkOrder,
    variables: Variables,
    /// What is over at the end of each launch that has atomic or volatile writes.
    ends: FxHashMap<Epoch, Clock>,
    prerequisites: FxHashMap<Epoch, Prerequisite>,
}

struct Races<'t> {
    trace: &'t Trace,
    log: &'t HostLog,
    found: Vec<Race>,
    by_places: FxHashMap<[Place<'t>; 2], usize>,
    /// The later event of the first race beyond [`MOST_RACES`].
    first_left_out: Option<usize>,
}

pub fn report(
    trace: &Arc<Trace>,
    log: &HostLog,
    launches: Range<usize>,
    findings: &mut Findings,
    interrupt: &AtomicBool,
) -> Result<(), Error> {
    let suspects = suspects(trace, log);
    if suspects.is_empty() {
        return Ok(());
    }
    // A launch that was not checked to its end may never finish, so it is not run again.
    let incomplete: FxHashSet<_> = findings.report.coverage.gaps.iter().map(|gap| gap.launch).collect();
    let has_programmatic =
        log.events.iter().any(|event| matches!(event.action, Action::Launch { programmatic: true, .. }));
    let mut races = Races { trace, log, found: Vec::new(), by_places: FxHashMap::default(), first_left_out: None };
    let mut processes = FxHashMap::<u32, Process>::default();
    let mut runner = Runner::new(trace, interrupt);
    for (index, event) in log.events.iter().enumerate() {
        let process = processes.entry(event.process).or_default();
        if let Action::Variable { module, name, address, .. } = &event.action {
            process.variables.insert((module.clone(), name.clone()), *address);
        }
        let Some((mut placement, freed)) = process.order.apply(log, index) else { continue };
        match event.action {
            _ if !suspects.contains(&index) => {}
            Action::Launch { number: Some(number), programmatic, .. } => {
                if !launches.contains(&number) || incomplete.contains(&number) {
                    continue;
                }
                let footprint = runner.footprint(number, programmatic, &process.variables)?;
                if interrupt.load(Relaxed) {
                    findings.add_gap(number, "the check of the order between launches was interrupted there");
                    break;
                }
                if footprint.is_cut_short {
                    findings.add_gap(number, "what it does after its first fault was not compared with other streams");
                }
                let uses = footprint.bytes.iter().filter_map(|(class, bytes)| match class {
                    Class::Any(how) => Some((*how, &bytes[..])),
                    _ => None,
                });
                races.add_work(process, index, &mut placement, &Vec::from_iter(uses));
                if has_programmatic {
                    races.add_launch_that_may_overlap(process, index, &placement, footprint, programmatic);
                }
            }
            _ => {
                let areas = areas(&event.action);
                if areas.iter().any(|(_, area)| area.has_too_many_rows()) {
                    let (most, call) = (Area::MOST_ROWS, &event.call);
                    let why = format!("only the first {most} rows that {call} touches were searched for races");
                    findings.add_gap(launch_near(log, index), why);
                }
                let mut uses: Vec<_> = areas.iter().map(|(how, area)| (*how, Vec::from_iter(area.rows()))).collect();
                uses.extend(freed.clone().map(|bytes| (Use::write(Strength::Weak), vec![bytes])));
                let uses: Vec<_> = uses.iter().map(|(how, bytes)| (*how, &bytes[..])).collect();
                races.add_work(process, index, &mut placement, &uses);
            }
        }
        freed.inspect(|bytes| process.order.history.forget(bytes));
    }
    // Those that are listed may all be suppressed.
    if let Some(event) = races.first_left_out {
        let why = format!("only the first {MOST_RACES} races between launches are listed, and there are more");
        findings.add_gap(launch_near(log, event), why);
    }
    let mut found = races.found;
    find_instructions(log, &mut found, &processes, &mut runner)?;
    // One missing wait often leaves a piece of work unordered with several others.
    let mut first_findings = FxHashMap::default();
    for race in found {
        let events = [race.earlier.event, race.later.event];
        let same_cause_as = events.iter().find_map(|event| first_findings.get(event).copied());
        let index = findings.report.findings.len();
        findings.add_whole(Finding { same_cause_as, ..messages::finding(trace, log, race) }, false);
        if findings.report.findings.len() > index {
            first_findings.extend(events.map(|event| (event, same_cause_as.unwrap_or(index))));
        }
    }
    Ok(())
}

/// Runs the launches that take part in races once more, for the instruction and the thread of each access.
fn find_instructions(
    log: &HostLog,
    races: &mut [Race],
    processes: &FxHashMap<u32, Process>,
    runner: &mut Runner,
) -> Result<(), Error> {
    let mut by_event = BTreeMap::<usize, Vec<&mut Wanted>>::new();
    for party in races.iter_mut().flat_map(|race| [&mut race.earlier, &mut race.later]) {
        by_event.entry(party.event).or_default().push(&mut party.access);
    }
    for (index, mut wanted) in by_event {
        let event = &log.events[index];
        if let Action::Launch { number: Some(number), programmatic, .. } = event.action {
            runner.find(number, programmatic, &processes[&event.process].variables, &mut wanted)?;
        }
    }
    Ok(())
}

/// The first byte that two sorted lists share.
fn first_shared(mut a: &[Range<u64>], mut b: &[Range<u64>]) -> Option<u64> {
    while let ([x, rest_of_a @ ..], [y, rest_of_b @ ..]) = (a, b) {
        match x.start.max(y.start) {
            first if first < x.end.min(y.end) => return Some(first),
            _ if x.end <= y.end => a = rest_of_a,
            _ => b = rest_of_b,
        }
    }
    None
}

/// A byte that two launches use in ways that `clash`, with the earlier's class and the later's.
fn clash_between(
    earlier: &Footprint,
    later: &Footprint,
    clash: impl Fn(Class, Class) -> bool,
) -> Option<([Class; 2], u64)> {
    let pairs = later.bytes.iter().flat_map(|later| earlier.bytes.iter().map(move |earlier| (earlier, later)));
    pairs.filter(|((a, _), (b, _))| clash(*a, *b)).find_map(|((a, x), (b, y))| Some(([*a, *b], first_shared(x, y)?)))
}

impl<'t> Races<'t> {
    /// Compares an event's uses of memory with the earlier ones, and then adds them to those.
    fn add_work(
        &mut self,
        process: &mut Process,
        index: usize,
        placement: &mut Placement,
        uses: &[(Use, &[Range<u64>])],
    ) {
        let all = || uses.iter().flat_map(|&(how, ranges)| ranges.iter().map(move |bytes| (how, bytes)));
        let WorkOrder { timeline, history, .. } = &mut process.order;
        // Work that reads another's flag may well wait for it, so it counts as coming after all of the other.
        let mut learnt = Clock::default();
        for (how, bytes) in all().filter(|(how, _)| !how.is_write && how.strength != Strength::Weak) {
            for earlier in history.unordered(&placement.after, bytes, |other| how.may_learn_from(other)) {
                process.ends.get(&earlier.epoch).inspect(|end| learnt.join(end));
            }
        }
        if learnt != Clock::default() {
            placement.after.join(&learnt);
            timeline.learn(self.log.events[index].stream, &learnt);
        }
        for (how, bytes) in all() {
            for earlier in history.unordered(&placement.after, bytes, |other| how.races_with(other)) {
                self.add([earlier.event, index], [earlier.how, how].map(Class::Any), earlier.address, placement);
            }
        }
        let Some(epoch) = placement.epoch else { return };
        all().for_each(|(how, bytes)| history.record(epoch, index, how, bytes.clone()));
        if uses.iter().any(|(how, _)| how.is_write && how.strength >= Strength::Device) {
            let mut end = placement.after.clone();
            end.add(epoch);
            process.ends.insert(epoch, end);
        }
    }

    /// Compares what a programmatic launch does before its wait with what the launches that it may overlap do.
    fn add_launch_that_may_overlap(
        &mut self,
        process: &mut Process,
        index: usize,
        placement: &Placement,
        footprint: Footprint,
        is_programmatic: bool,
    ) {
        let host = process.order.timeline.host();
        let mut overlaps = if is_programmatic { placement.follows.clone() } else { Vec::new() };
        let further = overlaps.iter().filter_map(|epoch| process.prerequisites.get(epoch)).flat_map(|it| &it.overlaps);
        overlaps.extend(Vec::from_iter(further.filter(|&&epoch| !host.covers(epoch)).take(MOST_OVERLAPS)));
        for earlier in overlaps.iter().filter_map(|epoch| process.prerequisites.get(epoch)) {
            let has_flag = |a, b| matches!((a, b), (Class::Any(a), Class::Any(b)) if b.may_learn_from(a));
            let clash = |a: Class, b| match b {
                Class::Early { is_write: true } if a == Class::LateRead => true,
                Class::Early { .. } | Class::ReadOnlyCache => matches!(a, Class::Any(_)) && a.is_write(),
                _ => false,
            };
            if clash_between(&earlier.footprint, &footprint, has_flag).is_none()
                && let Some((classes, address)) = clash_between(&earlier.footprint, &footprint, clash)
            {
                self.add([earlier.event, index], classes, address, placement);
            }
        }
        if process.prerequisites.len().is_power_of_two() {
            process.prerequisites.retain(|&epoch, _| !host.covers(epoch));
        }
        if footprint.waits_first {
            overlaps.clear();
        }
        process
            .prerequisites
            .extend(placement.epoch.map(|epoch| (epoch, Prerequisite { event: index, footprint, overlaps })));
    }

    fn place(&self, index: usize) -> Place<'t> {
        let event = &self.log.events[index];
        let launch = event.action.launch_number().and_then(|number| self.trace.launches.get(number));
        // A library's call is logged both as work and as a launch.
        let kernel = launch.filter(|launch| launch.no_ptx.is_none()).map_or("", |launch| &launch.kernel);
        (event.stack, &event.call, kernel)
    }

    fn add(&mut self, events: [usize; 2], classes: [Class; 2], address: u64, placement: &Placement) {
        let mut places = events.map(|event| self.place(event));
        places.sort_unstable();
        let pair = (events[0], events[1]);
        match self.by_places.entry(places) {
            Entry::Occupied(known) => {
                let race = &mut self.found[*known.get()];
                race.count += u64::from(std::mem::replace(&mut race.last_pair, pair) != pair);
            }
            Entry::Vacant(new) if self.found.len() < MOST_RACES => {
                new.insert(self.found.len());
                let [earlier, later] = [0, 1].map(|side| Party {
                    event: events[side],
                    access: Wanted { class: classes[side], address, side: None },
                });
                self.found.push(Race { earlier, later, is_in_graph: placement.is_in_graph, count: 1, last_pair: pair });
            }
            Entry::Vacant(_) => _ = self.first_left_out.get_or_insert(events[1]),
        }
    }
}
