//! The findings of the checks, as rows: one for each finding, and under it one for each of its sides.

use super::app::App;
use super::layout::Pane;
use crate::checks::{Finding, FindingSide};

/// What the checks have found.
pub struct Checked {
    pub findings: Vec<Finding>,
    /// Their own sentence on what they covered.
    pub verdict: String,
    pub was_interrupted: bool,
}

#[derive(Clone, Copy)]
pub enum FindingRow<'a> {
    Heading(&'a Finding),
    Side(&'a Finding, &'a FindingSide),
}

impl<'a> FindingRow<'a> {
    pub fn finding(self) -> &'a Finding {
        let (Self::Heading(finding) | Self::Side(finding, _)) = self;
        finding
    }

    /// A heading stands for its first side.
    pub fn side(self) -> Option<&'a FindingSide> {
        match self {
            Self::Heading(finding) => finding.sides.first(),
            Self::Side(_, side) => Some(side),
        }
    }
}

impl App {
    pub(in crate::tui) fn finding_rows(&self) -> Vec<FindingRow<'_>> {
        let mut rows = Vec::new();
        for finding in self.checked.iter().flat_map(|checked| &checked.findings) {
            rows.push(FindingRow::Heading(finding));
            rows.extend(finding.sides.iter().map(|side| FindingRow::Side(finding, side)));
        }
        rows
    }

    pub(in crate::tui) fn selected_finding(&self) -> Option<FindingRow<'_>> {
        self.finding_rows().get(self.cursor(Pane::Findings).row).copied()
    }
}
