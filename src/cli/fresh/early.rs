//! Checking a program's launches while it still runs, so that a long run tells of a defect at once.
//!
//! This is only a first look, on a thread of its own. The verdict comes from the check of the whole trace.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;

use crate::checks::{CheckOptions, Finding, check};
use crate::cli::console;
use crate::trace::{Trace, brief_name};

/// A program that ends sooner is checked only once.
const FIRST_LOOK: Duration = Duration::from_secs(2);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);

/// Runs `record`, which writes a trace to `directory`, and meanwhile prints a line for each finding.
pub fn report_during<T>(directory: &Path, options: &CheckOptions, record: impl FnOnce() -> T) -> T {
    let has_ended = AtomicBool::new(false);
    thread::scope(|scope| {
        let watcher = scope.spawn(|| watch(directory, options, &has_ended));
        let recorded = record();
        has_ended.store(true, Relaxed);
        watcher.thread().unpark();
        recorded
    })
}

fn watch(directory: &Path, options: &CheckOptions, has_ended: &AtomicBool) {
    let mut next = options.launches.as_ref().map_or(0, |launches| *launches.start());
    let mut told = FxHashSet::default();
    let mut pause = FIRST_LOOK;
    loop {
        thread::park_timeout(pause);
        if has_ended.load(Relaxed) {
            return;
        }
        let started = Instant::now();
        // It fails while there is no launch yet, or one is half written.
        let opened = Trace::open(directory);
        // A long trace is read less often.
        pause = SHORTEST_PAUSE.max(4 * started.elapsed());
        let Ok(trace) = opened.map(Arc::new) else { continue };
        let Some(last) = trace.launches.iter().rposition(|launch| launch.after.is_some()).filter(|&last| last >= next)
        else {
            continue;
        };
        let options = CheckOptions { launches: Some(next..=last), ..options.clone() };
        let Ok(report) = check(&trace, &options, has_ended) else { continue };
        next = last + 1;
        for finding in report.findings.iter().filter(|_| !has_ended.load(Relaxed)) {
            let place = place_of(finding);
            if told.insert((finding.kind.name(), place.clone())) {
                let Finding { launch, summary, .. } = finding;
                let kernel = brief_name(&finding.kernel);
                console::warn(format_args!("wys: found so far, in launch {launch} ({kernel}){place}: {summary}"));
            }
        }
    }
}

fn place_of(finding: &Finding) -> String {
    let line = finding.sides.first().and_then(|side| side.places.last());
    line.map_or_else(String::new, |line| format!(" at {}:{}", line.file, line.line))
}
