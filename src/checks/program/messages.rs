//! The words for a race between launches, copies and the host, and for the wait that it lacks.

use super::classifier::Class;
use super::races::{Party, Race};
use super::{host_side, launch_near};
use crate::checks::report::{Finding, FindingSide, HostSide, Kind};
use crate::trace::host::{Action, Event, HostLog, MemoryKind, Stream, StreamKind};
use crate::trace::{Trace, brief_name};

/// An allocation in words, such as "`sums`" or "a pinned allocation of 64 bytes".
pub fn describe_allocation(size: u64, memory: MemoryKind, name: Option<&str>) -> String {
    let kind = match memory {
        MemoryKind::Pinned | MemoryKind::Pageable => "pinned",
        MemoryKind::Managed => "managed",
        MemoryKind::Device => "device",
    };
    name.map_or_else(|| format!("a {kind} allocation of {size} bytes"), |name| format!("`{name}`"))
}

/// The byte at an address, as the event at `index` finds it. A launch knows it as an element of a tensor.
pub fn describe_byte(trace: &Trace, log: &HostLog, index: usize, launch: Option<usize>, byte: u64) -> String {
    let process = log.events[index].process;
    let in_variable = || {
        log.events.iter().filter(|event| event.process == process).find_map(|event| match &event.action {
            Action::Variable { name, address, size, .. } if byte.wrapping_sub(*address) < *size => {
                Some(format!("byte {} of `{}`", byte - address, brief_name(name)))
            }
            _ => None,
        })
    };
    let in_allocation = || match &log.allocation(index, byte)?.action {
        Action::Allocate { address, size, memory, name } => {
            Some(format!("byte {} of {}", byte - address, describe_allocation(*size, *memory, name.as_deref())))
        }
        _ => None,
    };
    let element =
        launch.filter(|&launch| launch < trace.launches.len()).and_then(|launch| trace.element_at(launch, byte));
    element.or_else(in_variable).or_else(in_allocation).unwrap_or_else(|| format!("{byte:#x}"))
}

/// Who makes an access: "`fill`", "cudaMemcpyAsync" or "the host".
fn subject(trace: &Trace, event: &Event) -> String {
    match event.action.launch_number().and_then(|number| trace.launches.get(number)) {
        Some(launch) => format!("`{}`", brief_name(&launch.kernel)),
        None if event.call.is_empty() && event.stream.is_none() => "the host".into(),
        None if event.call.contains("Graph") || event.call.is_empty() => match event.action {
            Action::Copy { .. } => "a copy".into(),
            Action::Set { .. } => "a set".into(),
            _ => "a graph's node".into(),
        },
        None => event.call.clone(),
    }
}

fn verb(event: &Event, class: Class) -> &'static str {
    match event.action {
        Action::Free { .. } => "frees",
        Action::Allocate { .. } => "allocates",
        _ if class.is_write() => "writes",
        _ => "reads",
    }
}

fn in_stream(event: &Event) -> String {
    event.stream.map(|stream| format!(" in {stream}")).unwrap_or_default()
}

pub fn finding(trace: &Trace, log: &HostLog, race: Race) -> Finding {
    let [earlier, later] = [&race.earlier, &race.later].map(|party| &log.events[party.event]);
    let [first, second] = [earlier, later].map(|event| subject(trace, event));
    let [did, does] =
        [(earlier, &race.earlier), (later, &race.later)].map(|(event, party)| verb(event, party.access.class));
    let launch = later.action.launch_number().or(earlier.action.launch_number());
    let byte = describe_byte(trace, log, race.earlier.event, launch, race.later.access.address);
    let summary = match race.later.access.class {
        Class::Early { .. } => format!("{second} {does} {byte} before it waits for {first}, which {did} it"),
        Class::ReadOnlyCache => {
            format!("{second} reads {byte} through the read-only cache, which it may do before {first} has written it")
        }
        _ => format!(
            "{second}{} {does} {byte} with no wait for {first}{}, which {did} it",
            in_stream(later),
            in_stream(earlier)
        ),
    };
    let last_event = race.later.event;
    let mut waits = Vec::new();
    let fix = missing_wait(log, &race, [&first, &second], &mut waits);
    let (mut sides, mut calls) = (Vec::new(), Vec::new());
    for (Party { event: index, access }, subject, verb) in [(race.later, second, does), (race.earlier, first, did)] {
        let event = &log.events[index];
        let action = match (event.action.launch_number(), access.side) {
            (Some(number), side) => {
                sides.extend(side.map(|side| FindingSide { action: format!("{verb} it"), ..side }));
                format!("the host launches {subject}{}, as launch {number}", in_stream(event))
            }
            (None, _) => format!("{subject}{} {verb} it", in_stream(event)),
        };
        calls.push(host_side(log, index, action));
    }
    calls.extend(waits);
    let in_first_side = sides.first().and_then(|side| side.position).map(|position| position.launch);
    let launch = in_first_side.or(launch).unwrap_or_else(|| launch_near(log, last_event));
    Finding { fix: Some(fix), count: race.count, ..Finding::new(Kind::StreamRace, summary, launch, sides, calls) }
}

/// What would order the two. A wait that seems meant to, and does not, is added to `waits`.
fn missing_wait(log: &HostLog, race: &Race, [first, second]: [&str; 2], waits: &mut Vec<HostSide>) -> String {
    let [earlier, later] = [&race.earlier, &race.later].map(|party| &log.events[party.event]);
    let fix = match (race.later.access.class, earlier.stream, later.stream) {
        (Class::Early { .. }, ..) => {
            return "call cudaGridDependencySynchronize() (`griddepcontrol.wait`) before this access".into();
        }
        (Class::ReadOnlyCache, ..) => {
            return "ptxas may move `ld.global.nc` above `griddepcontrol.wait`; read it without `__restrict__` or `__ldg`".into();
        }
        (_, Some(own), Some(other)) if own == other && race.is_in_graph => {
            return format!(
                "no path of edges leads from {first} to {second} in the graph; add one, or under capture an event"
            );
        }
        (_, Some(own), Some(other)) => {
            let is_default = |stream: Stream| matches!(stream.kind, StreamKind::Legacy);
            let reason = match (own.kind, other.kind) {
                _ if own.context != other.context => "streams of two devices or contexts do not wait for each other; ",
                _ if is_default(own) || is_default(other) => {
                    "a non-blocking stream and the default stream do not wait for each other; "
                }
                (StreamKind::PerThread, _) | (_, StreamKind::PerThread) => {
                    "a per-thread default stream waits for no other stream; "
                }
                _ => "",
            };
            format!(
                "{reason}put both in one stream, or record an event in {own} after {first} and have {other} wait for it"
            )
        }
        (_, Some(own), None) => format!("wait for {own} first, as with cudaStreamSynchronize"),
        (_, None, _) => String::new(),
    };
    waits.extend(useless_wait(log, race, first));
    match earlier.action {
        Action::Copy { asynchronous: false, .. } | Action::Set { asynchronous: false, .. }
            if !earlier.call.contains("Graph") =>
        {
            format!("{first} may return before the device has the bytes; {fix}")
        }
        _ => fix,
    }
}

/// The last wait between the two, on the later one's side, if it is for an event that does not follow the earlier.
fn useless_wait(log: &HostLog, race: &Race, first: &str) -> Vec<HostSide> {
    let [earlier, later] = [&race.earlier, &race.later].map(|party| &log.events[party.event]);
    let own = |index: &usize| log.events[*index].process == later.process;
    let wait = (race.earlier.event..race.later.event).rev().filter(own).find_map(|index| match log.events[index] {
        Event { action: Action::WaitForEvent { event }, stream, .. } if stream == later.stream => Some((index, event)),
        _ => None,
    });
    let Some((wait, event)) = wait else { return Vec::new() };
    let Some(record) = (0..wait).rev().filter(own).find(|&index| log.events[index].action == Action::Record { event })
    else {
        return vec![host_side(
            log,
            wait,
            "this waits for an event that has not been recorded, which is no wait".into(),
        )];
    };
    let recorded = &log.events[record];
    let why = match recorded.stream == earlier.stream {
        true => format!("it was last recorded here, before {first}"),
        false => format!("it was last recorded here,{}", in_stream(recorded)),
    };
    vec![
        host_side(log, wait, format!("this waits for an event that does not follow {first}")),
        host_side(log, record, why),
    ]
}
