//! What `continue` stops at, besides breakpoints.

use super::debuggee::Debuggee;
use super::error::Error;
use super::navigate::run::StopAt;
use super::reply::Event;
use crate::checks::Finding;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Catch {
    /// Without this they are let through, as by `ignore`.
    pub bad_accesses: bool,
    pub nans: bool,
    pub findings: bool,
}

impl Default for Catch {
    fn default() -> Self {
        Self { bad_accesses: true, nans: false, findings: false }
    }
}

#[derive(Default)]
pub struct Catcher {
    pub wanted: Catch,
    /// `None` until the checks have run to their end.
    findings: Option<Vec<Finding>>,
}

impl Catcher {
    /// The first run that is to stop at findings runs the checks.
    pub fn stop_at(&mut self, debuggee: &Debuggee, events: &mut Vec<Event>) -> Result<StopAt<'_>, Error> {
        let Catch { bad_accesses, nans, findings } = self.wanted;
        if findings && self.findings.is_none() {
            let report = debuggee.check()?;
            if debuggee.timeline.progress.is_interrupted() {
                return Err(Error::Interrupted(None));
            }
            self.findings = Some(report.findings.clone());
            events.push(Event::Checked(report.into()));
        }
        let findings = self.findings.as_deref().filter(|_| findings).unwrap_or_default();
        Ok(StopAt { bad_accesses, nans, findings })
    }
}
