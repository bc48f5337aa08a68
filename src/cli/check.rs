//! `wys check`

mod text;

use std::ffi::OsString;
use std::num::NonZero;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::fresh::Program;
use super::run::parse_range;
use super::{Exit, Result, console, fresh, sarif};
use crate::checks::{CheckOptions, Finding, Kind, Report, Suppression, check_with_progress};
use crate::trace::{Overrides, Trace};

#[derive(clap::Args)]
pub struct Args {
    /// A trace directory, or its trace.yaml; or a .cu or .py file, to run and check
    #[arg(required_unless_present = "program")]
    trace: Option<PathBuf>,
    /// The launches to check: N, A..B (both included), A.. or ..B
    #[arg(long, value_name = "A..B", value_parser = parse_range)]
    launches: Option<RangeInclusive<usize>>,
    /// Also find the instructions that make NaNs and infinities
    #[arg(long)]
    nan: bool,
    /// Also report memory that the program never frees
    #[arg(long)]
    leaks: bool,
    /// Check each launch in N more orders of threads [default: 3, briefly, for kernels that poll or lock]
    #[arg(long, value_name = "N")]
    schedules: Option<u32>,
    /// Threads to check with; the findings are the same [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    /// Leave out findings that involve this source or PTX line; may be repeated
    #[arg(long, value_name = "[KIND:]FILE[:LINE]")]
    suppress: Vec<Suppression>,
    #[command(flatten)]
    overrides: Overrides,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print SARIF, which shows findings on a pull request. Run it in the repository's root
    #[arg(long, conflicts_with = "json")]
    sarif: bool,
    #[command(flatten)]
    running: fresh::CheckedProgram,
    /// In place of a trace: a program to run and check, and its arguments. After a .cu or .py file: its arguments
    #[arg(last = true, value_name = "PROGRAM")]
    program: Vec<OsString>,
}

impl Args {
    fn options(&self) -> CheckOptions {
        CheckOptions {
            nan: self.nan,
            launches: self.launches.clone(),
            suppressions: self.suppress.clone(),
            leaks: self.leaks,
            schedules: self.schedules,
            jobs: self.jobs.map(NonZero::get),
        }
    }

    /// What opens the debugger on a finding, in the order of threads that it was found in.
    fn command_for(&self, trace: &Path, finding: &Finding) -> Option<String> {
        let overrides = Overrides { schedule: finding.schedule.or(self.overrides.schedule), ..self.overrides.clone() };
        match finding.sides.first() {
            Some(side) => Some(super::tui_command_at(trace, &overrides, finding.position, side.thread)),
            // A launch without PTX has made it.
            None if finding.kind == Kind::Nan => {
                Some(format!("{} --launch {}", super::tui_command(trace, &overrides), finding.position.launch))
            }
            None => None,
        }
    }
}

pub fn run(args: &Args) -> Result {
    let (program, arguments) = match (&args.trace, args.program.split_first()) {
        (Some(source), _) if fresh::is_source(source) => (Program::Source(source), &args.program[..]),
        (Some(trace), None) if !args.running.is_given() => return check_and_print(args, trace, |_| true),
        (None, Some((name, arguments))) => (Program::Executable(name), arguments),
        (trace, _) => {
            trace.as_deref().map_or(Ok(()), super::refuse_program)?;
            return Err(
                "--nvcc, --backend, --devices, --kernel, --save, --stop-after and what follows `--` are for a \
                 program, or a .cu or .py file, and not for a trace"
                    .into(),
            );
        }
    };
    let reserves_output = args.json || args.sarif;
    let mut recording =
        args.running.record(program, arguments, reserves_output, &args.options(), args.overrides.arch)?;
    let path = recording.path().to_owned();
    check_and_print(args, &path, |report| {
        let has_findings = !report.findings.is_empty();
        if has_findings {
            recording.keep();
        } else if recording.status != 0 && report.coverage.losses.is_empty() {
            report.coverage.losses.push(format!("the program failed, with status {}", recording.status));
            console::warn(
                "wys: to trace a wrong number, give the program to `wys-tui`; then `continue`, and `why out[N]`",
            );
        }
        has_findings || args.running.save.is_some()
    })
}

/// `conclude` may add to the report. It says whether the trace will still be there when wys has ended, which it must
/// be if there are findings.
fn check_and_print(args: &Args, path: &Path, conclude: impl FnOnce(&mut Report) -> bool) -> Result {
    let trace = super::open_with(path, &args.overrides)?;
    let interrupt = super::interrupt_flag();
    let is_kept = std::cell::Cell::new(true);
    let command = |finding: &Finding| args.command_for(path, finding).filter(|_| is_kept.get());
    let mut printer = text::Printer::new(&trace, &command);
    let mut printed = Ok(());
    let mut report = check_with_progress(&trace, &args.options(), &interrupt, &mut |launch, report| {
        if !args.json && !args.sarif && printed.is_ok() {
            printed = printer.after_launch(launch, report);
        }
    })?;
    is_kept.set(conclude(&mut report));
    printed?;
    if args.json {
        console::json(&as_json(args, &trace, &report, command))?;
    } else if args.sarif {
        console::json(&sarif::log(&report, is_kept.get().then_some(path), command))?;
        console::warn(report.verdict());
    } else {
        printer.finish(&report)?;
    }
    Ok(if !report.findings.is_empty() {
        Exit::KernelAtFault
    } else if report.coverage.falls_short() {
        Exit::CouldNot
    } else {
        Exit::Fine
    })
}

fn as_json(
    args: &Args,
    trace: &Trace,
    report: &Report,
    command: impl Fn(&Finding) -> Option<String>,
) -> serde_json::Value {
    let mut value = json!(report);
    value["verdict"] = report.verdict().into();
    value["clean"] = report.is_clean().into();
    // These repeat parts of `coverage`, for scripts that read them here.
    value["gaps"] = json!(report.coverage.gaps);
    value["launches"] = (report.coverage.checked + report.coverage.incomplete).into();
    value["caveats"] = caveats(args, trace).into();
    for (name, list) in [("findings", &report.findings), ("notes", &report.notes)] {
        for (index, finding) in list.iter().enumerate() {
            value[name][index]["command"] = command(finding).into();
            if !finding.sides.is_empty() {
                value[name][index]["launch_stack"] = json!(trace.launch_stack(finding.launch));
            }
        }
    }
    value
}

/// The selected launches that were passed over, each with why it has no PTX.
fn caveats(args: &Args, trace: &Trace) -> Vec<serde_json::Value> {
    let is_selected = |number| args.launches.as_ref().is_none_or(|range| range.contains(&number));
    let selected = trace.launches.iter().filter(|launch| is_selected(launch.number));
    selected.filter_map(|launch| Some(json!({"launch": launch.number, "why": launch.no_ptx.as_ref()?}))).collect()
}
