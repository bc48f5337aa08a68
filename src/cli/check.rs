//! `wys check`

use std::ops::RangeInclusive;
use std::path::PathBuf;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde_json::json;

use super::run::parse_range;
use super::{Exit, Result, console};
use crate::checks::{CheckOptions, Finding, Report, Side, Suppression, check};
use crate::trace::{Overrides, Trace, brief_name};

#[derive(clap::Args)]
pub struct Args {
    /// A trace directory, or its trace.yaml
    trace: PathBuf,
    /// The launches to check: N, A..B (both included), A.. or ..B
    #[arg(long, value_name = "A..B", value_parser = parse_range)]
    launches: Option<RangeInclusive<usize>>,
    /// Also find the instructions that make NaNs and infinities
    #[arg(long)]
    nan: bool,
    /// Leave out findings that involve this source or PTX line; may be repeated
    #[arg(long, value_name = "[KIND:]FILE[:LINE]")]
    suppress: Vec<Suppression>,
    #[command(flatten)]
    overrides: Overrides,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result {
    let (trace, interrupt) = (super::open_with(&args.trace, &args.overrides)?, super::interrupt_flag()?);
    let options = CheckOptions { nan: args.nan, launches: args.launches.clone(), suppressions: args.suppress.clone() };
    let report = check(&trace, &options, &interrupt)?;
    if args.json {
        let mut value = json!(report);
        for (name, list) in [("findings", &report.findings), ("notes", &report.notes)] {
            for (index, finding) in list.iter().enumerate() {
                value[name][index]["command"] = command(args, finding).into();
            }
        }
        console::json(&value)?;
    } else {
        let notes = report.notes.iter().map(|note| (Level::NOTE, note));
        for (level, finding) in report.findings.iter().map(|finding| (Level::ERROR, finding)).chain(notes) {
            console::say(render(&trace, args, level, finding) + "\n")?;
        }
        for gap in &report.gaps {
            console::say(format_args!("launch {} was not fully checked: {}", gap.launch, gap.why))?;
        }
        for caveat in &report.caveats {
            console::say(format_args!("note: in launch {}, {}", caveat.launch, caveat.why))?;
        }
        console::say(verdict(&report))?;
    }
    Ok(match (report.findings.is_empty(), report.gaps.is_empty()) {
        (false, _) => Exit::KernelAtFault,
        (true, false) => Exit::CouldNot,
        (true, true) => Exit::Fine,
    })
}

fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

fn verdict(report: &Report) -> String {
    let mut parts = vec![match report.findings.len() {
        0 if report.gaps.is_empty() => "clean".into(),
        0 => "incomplete, with no findings so far".into(),
        count => counted(count as u64, "finding", "findings"),
    }];
    parts.extend((!report.notes.is_empty()).then(|| counted(report.notes.len() as u64, "note", "notes")));
    parts.extend((report.suppressed > 0).then(|| format!("{} suppressed", report.suppressed)));
    format!("{}: {}", counted(report.launches as u64, "launch", "launches"), parts.join(", "))
}

fn command(args: &Args, finding: &Finding) -> String {
    super::tui_command(&args.trace, &args.overrides, finding.position, finding.sides[0].thread)
}

fn render(trace: &Trace, args: &Args, level: Level, finding: &Finding) -> String {
    let mut group = Group::with_title(level.primary_title(&finding.summary).id(finding.kind.name()));
    for (index, side) in finding.sides.iter().enumerate() {
        let kind = if index == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
        group = with_side(group, trace, &finding.module, side, kind);
    }
    let (kernel, times) = (brief_name(&finding.kernel), counted(finding.count, "time", "times"));
    let group = group
        .element(Level::NOTE.message(format!("first in launch {} ({kernel}); seen {times}", finding.launch)))
        .element(Level::HELP.message(command(args, finding)));
    Renderer::plain().render(&[group])
}

/// Shows the innermost source line that can be read, or else the PTX, and names the rest.
fn with_side<'a>(
    mut group: Group<'a>,
    trace: &Trace,
    module: &'a str,
    side: &'a Side,
    kind: AnnotationKind,
) -> Group<'a> {
    let snippet = |path: &'a str, line: u32, text: String| {
        let span = text.len() - text.trim_start().len()..text.trim_end().len();
        let label = format!("thread {} of block {} {}", side.thread, side.block, side.action);
        Snippet::source(text).path(path).line_start(line as usize).annotation(kind.span(span).label(label))
    };
    let shown = side.places.iter().find_map(|place| {
        let text = trace.source(&place.file).ok()?.lines().nth(place.line as usize - 1)?.to_owned();
        (!text.trim().is_empty()).then_some((place, text))
    });
    let shown_place = shown.as_ref().map(|&(place, _)| place);
    group = group.element(match shown {
        Some((place, text)) => snippet(&place.file, place.line, text),
        None => snippet(module, side.ptx_line, side.ptx.clone()),
    });
    for place in side.places.iter().filter(|&place| Some(place) != shown_place) {
        group = group.element(Origin::path(&place.file).line(place.line as usize));
    }
    match shown_place {
        Some(_) => {
            group.element(Level::NOTE.with_name("ptx").message(format!("{module}:{}: {}", side.ptx_line, side.ptx)))
        }
        None => group,
    }
}
