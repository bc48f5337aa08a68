//! `wys run --profile`

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde_json::json;

use super::{Exit, Result, console};
use crate::checks::{Counts, Profile, profile};
use crate::machine::{Launch, Loader, Status};
use crate::replay::walk::Walker;
use crate::replay::{Backend, Error, all_cores, has_unlisted_children};
use crate::trace::{Trace, brief_name};

/// Profiles each launch from its recorded state.
pub fn run(
    trace: &Arc<Trace>,
    launches: RangeInclusive<usize>,
    mut backend: Backend,
    as_json: bool,
    interrupt: &AtomicBool,
) -> Result {
    let mut loader = Loader::new(backend.options());
    let mut walker = Walker::at(trace, *launches.start(), &mut backend, interrupt)?;
    let jobs = if let Backend::Interpreter { jobs, .. } = backend { jobs } else { all_cores() };
    let mut reports = Vec::new();
    let mut exit = Exit::Fine;
    let mut has_profiled = false;
    // Whether memory has the result of the walker's launch.
    let mut has_run = false;
    for number in launches {
        if walker.number() < number {
            if !walker.settle(std::mem::take(&mut has_run))? {
                walker.finish(&mut backend, interrupt)?;
            }
            walker.advance()?;
        }
        if walker.launch().no_ptx.is_some() {
            console::warn(format_args!("note: launch {number} has no PTX to profile"));
            continue;
        }
        let launch = walker.load(&mut loader)?;
        let leaves_out_children = has_unlisted_children(walker.launch(), &launch.program);
        if leaves_out_children {
            console::warn(format_args!("note: the profile of launch {number} leaves out the launches that it makes"));
        }
        walker.keep_start();
        // Later launches need what the children write too. Unless the trace has that, the whole family runs afterwards.
        has_run = !leaves_out_children || walker.result_source().is_in_trace();
        let memory = if has_run { &mut walker.memory } else { &mut walker.memory.fork()? };
        let profile = profile(&launch, memory, jobs, interrupt);
        has_profiled = true;
        if as_json {
            reports.push(to_json(&launch, &profile));
        } else {
            print(trace, &launch, &profile)?;
        }
        let (why, status) = match &profile.status {
            Status::Finished => continue,
            Status::Stopped => (Error::Interrupted(profile.stopped_at.clone()).to_string(), Exit::CouldNot),
            Status::Faulted(fault) if fault.cause.is_kernel_bug() => (fault.report(&launch), Exit::KernelAtFault),
            Status::Faulted(fault) => (fault.report(&launch), Exit::CouldNot),
        };
        console::warn(format_args!("wys: the profile of launch {number} is incomplete: {why}"));
        exit = status;
        break;
    }
    if as_json {
        console::json(&json!({"launches": reports}))?;
    }
    Ok(if has_profiled { exit } else { Exit::CouldNot })
}

fn to_json(launch: &Launch, profile: &Profile) -> serde_json::Value {
    let with = |counts: Counts, file: &str, line: u32| {
        let mut value = json!(counts);
        value["file"] = file.into();
        value["line"] = line.into();
        value
    };
    let module = launch.program.module.name();
    let ptx: Vec<_> = profile.by_ptx_line().into_iter().map(|(line, counts)| with(counts, module, line)).collect();
    let source: Vec<_> =
        profile.by_source_line().into_iter().map(|(at, counts)| with(counts, &at.file, at.line)).collect();
    json!({"launch": launch.number, "kernel": launch.program.kernel().name, "ptx_lines": ptx, "source_lines": source})
}

/// By source line, or by PTX line if the module has no line information.
fn print(trace: &Trace, launch: &Launch, profile: &Profile) -> Result<()> {
    let module = &launch.program.module;
    let row = |file: &str, line: u32, counts: Counts, text: &str| {
        let mean = |mean: Option<f64>| mean.map_or(String::new(), |mean| format!("{mean:.1}"));
        [
            format!("{}:{line}", file.rsplit('/').next().unwrap_or(file)),
            counts.executed.to_string(),
            mean(counts.mean_lanes()),
            if counts.shared_requests > 0 { counts.bank_conflicts.to_string() } else { String::new() },
            mean(counts.sectors_per_request()),
            text.split_whitespace().collect::<Vec<_>>().join(" "),
        ]
    };
    let mut rows = vec![["line", "executed", "lanes", "conflicts", "sectors/request", ""].map(String::from)];
    for lines in profile.by_source_line().chunk_by(|(a, _), (b, _)| a.file == b.file) {
        let source = trace.source(&lines[0].0.file).unwrap_or_default();
        let text = |line: u32| source.lines().nth(line as usize - 1).unwrap_or_default();
        rows.extend(lines.iter().map(|(at, counts)| row(&at.file, at.line, *counts, text(at.line))));
    }
    if rows.len() == 1 {
        rows.extend(
            profile.by_ptx_line().into_iter().map(|(line, counts)| row(module.name(), line, counts, module.line(line))),
        );
    }
    console::say(format_args!("launch {} ({})", launch.number, brief_name(&launch.program.kernel().name)))?;
    Ok(console::table(&rows)?)
}
