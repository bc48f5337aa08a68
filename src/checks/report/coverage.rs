//! What a check covered, and what it did not.

use std::collections::BTreeSet;

use serde::Serialize;

/// Why some of a launch was not checked.
#[derive(Clone, Debug, Serialize)]
pub struct Gap {
    pub launch: usize,
    pub why: String,
}

/// A kind of defect that the launches could have, and that no checker looked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum BlindSpot {
    StreamOrder,
    HostAccesses,
    OtherSchedules,
    FenceRules,
    EarlierBuffers,
    UntypedResults,
    HostOperators,
}

impl BlindSpot {
    fn description(self) -> &'static str {
        match self {
            Self::StreamOrder => "races between launches or with the host",
            Self::HostAccesses => "the host's own accesses to pinned and managed memory",
            Self::OtherSchedules => "other orders of locks, tickets and flags",
            Self::FenceRules => "fences of the wrong kind or in the wrong thread",
            Self::UntypedResults => "NaNs that launches without PTX leave in memory of unknown type",
            Self::HostOperators => "NaNs that PyTorch's operators make, since they ran on the CPU",
            Self::EarlierBuffers => "unset bytes in the buffers of earlier launches",
        }
    }
}

/// Each launch of the trace is counted in just one of the fields from `checked` to `not_selected`.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Coverage {
    /// Launches that ran to their end under every checker.
    pub checked: usize,
    /// Launches that were begun, but have a gap.
    pub incomplete: usize,
    pub without_ptx: usize,
    /// Launches after an interrupt, or after one whose result is not known.
    pub not_reached: usize,
    /// Launches outside the range that was asked for.
    pub not_selected: usize,
    pub gaps: Vec<Gap>,
    /// Why the trace may lack launches or calls that the program made, or would have made.
    pub losses: Vec<String>,
    pub blind_spots: BTreeSet<BlindSpot>,
}

impl Coverage {
    /// How many launches the trace has.
    pub fn launches(&self) -> usize {
        self.checked + self.incomplete + self.without_ptx + self.not_reached + self.not_selected
    }

    /// Whether every launch of the program was checked to its end.
    pub fn is_complete(&self) -> bool {
        self.checked == self.launches() && !self.falls_short()
    }

    /// Whether wys failed to do what it was asked: it checked nothing, gave up on a launch, or lost part of the
    /// program. Launches without PTX, among others that were checked, are no failure.
    pub fn falls_short(&self) -> bool {
        self.checked == 0 || self.not_reached > 0 || !self.gaps.is_empty() || !self.losses.is_empty()
    }

    /// Such as `2 launches`, or `1 of 7 launches checked; 6 have no PTX`.
    pub fn counts(&self) -> String {
        let launches = counted(self.launches(), "launch", "launches");
        if self.is_complete() {
            return launches;
        }
        let mut clauses = vec![format!("{} of {launches} checked", self.checked)];
        for (count, one, many) in [
            (self.incomplete, "was checked in part", "were checked in part"),
            (self.without_ptx, "has no PTX", "have no PTX"),
            (self.not_reached, "was not reached", "were not reached"),
            (self.not_selected, "was not selected", "were not selected"),
        ] {
            if count > 0 {
                clauses.push(counted(count, one, many));
            }
        }
        if !self.losses.is_empty() {
            clauses.push("the program may have more".into());
        }
        clauses.join("; ")
    }

    /// One line for each gap and loss, and one for the blind spots.
    pub fn details(&self) -> Vec<String> {
        let gaps = self.gaps.iter().map(|gap| format!("launch {} was not fully checked: {}", gap.launch, gap.why));
        let losses = self.losses.iter().map(|loss| format!("not all of the program was checked: {loss}"));
        let mut lines: Vec<_> = gaps.chain(losses).collect();
        if !self.blind_spots.is_empty() {
            let kinds: Vec<_> = self.blind_spots.iter().map(|spot| spot.description()).collect();
            lines.push(format!("not looked for: {}", kinds.join("; ")));
        }
        lines
    }
}

pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
