//! Which findings most likely have one cause, so that one edit mends them all.

use super::finding::{Finding, FindingSide, Kind};

fn is_bad_access(kind: Kind) -> bool {
    matches!(kind, Kind::OutOfBounds | Kind::Misaligned | Kind::UseAfterFree)
}

fn share_a_line(a: &Finding, b: &Finding) -> bool {
    let is_same_line = |a: &FindingSide, b: &FindingSide| match (a.user_place(), b.user_place()) {
        (None, None) => a.ptx_line == b.ptx_line,
        (a, b) => a == b,
    };
    a.sides.iter().any(|own| b.sides.iter().any(|other| is_same_line(own, other)))
}

fn follows_from(earlier: &Finding, later: &Finding) -> bool {
    let is_same_thread = (earlier.position.warp, earlier.lane) == (later.position.warp, later.lane);
    match (earlier.kind, later.kind) {
        _ if earlier.launch != later.launch => false,
        _ if earlier.sides.is_empty() || later.sides.is_empty() => false,
        // A missing test of the index lets one thread past the end of each array in turn.
        (a, b) if a == b && is_bad_access(a) => is_same_thread || share_a_line(earlier, later),
        // What lies outside an array is unset, or is another thread's.
        (Kind::OutOfBounds, Kind::Race | Kind::Uninitialised) => share_a_line(earlier, later),
        // A read that comes too early finds nothing there yet.
        (Kind::Race, Kind::Uninitialised) => earlier.sides.iter().any(|side| side.ptx_line == later.sides[0].ptx_line),
        // A barrier that some threads miss does not order them.
        (Kind::Barrier, Kind::Race) => earlier.position.warp.block == later.position.warp.block,
        (a, b) => a == b && share_a_line(earlier, later),
    }
}

/// A read that comes too early is seen to be unset before it is seen to race. This finds such a read before a race.
pub fn unset_read_before(findings: &[Finding], race: usize) -> Option<usize> {
    let is_its_effect = |read: &Finding| read.kind == Kind::Uninitialised && follows_from(&findings[race], read);
    findings[..race].iter().position(is_its_effect).filter(|_| findings[race].kind == Kind::Race)
}

/// Whether a finding should be read before one that was seen earlier. A bad access is more often a race's cause than its
/// effect, but it is the effect of an unset index.
pub fn goes_before(later: &Finding, earlier: &Finding) -> bool {
    is_bad_access(later.kind) && earlier.kind == Kind::Race
}

/// Links each finding from `first` on to the first of those that have its cause.
pub fn link(findings: &mut [Finding], first: usize) {
    for index in first..findings.len() {
        let related = (first..index).find(|&earlier| follows_from(&findings[earlier], &findings[index]));
        findings[index].same_cause_as = related.map(|earlier| findings[earlier].same_cause_as.unwrap_or(earlier));
    }
}
