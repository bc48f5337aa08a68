//! Races in words.

use super::classes::AccessClass;
use super::detector::Race;
use super::numbering::Numbering;
use super::shadow::Record;
use super::shared::Guest;
use crate::checks::observer::{Observation, describe_address};
use crate::checks::report::{DraftSide, FindingKey, Fix, Kind};
use crate::machine::{WarpId, first_lane};

fn action(record: Record) -> &'static str {
    match (Numbering::is_agent(record), record.modifies()) {
        (true, true) => "starts an asynchronous write",
        (true, false) => "starts an asynchronous read",
        (false, true) if record.is_write() => "writes",
        (false, true) => "updates it atomically",
        (false, false) => "reads",
    }
}

/// What is known of whether a race does harm.
#[derive(Clone, Copy, PartialEq)]
pub enum Harm {
    Certain,
    /// Only if the value that was read is used, which a later run finds out.
    IfUsed,
    /// It does none, for this reason.
    None(&'static str),
}

/// `base` is the address of the race's area, and `other` made its earlier access.
pub fn report_race(
    at: &mut Observation,
    race: &Race,
    base: u64,
    other: WarpId,
    [old, new]: [AccessClass; 2],
    harm: Harm,
) {
    let Race { earlier, later, word, .. } = *race;
    // A race counts for its write, so that one missing barrier is one finding however many reads it spoils.
    let [first, second] = [earlier, later].map(Record::context);
    let is_first_the_writer = match (earlier.modifies(), later.modifies()) {
        (true, true) => first == second || at.contexts().stack(first) < at.contexts().stack(second),
        (writes, _) => writes,
    };
    let (context, other_context) = if is_first_the_writer { (first, second) } else { (second, first) };
    let is_note = matches!(harm, Harm::None(_));
    at.report(FindingKey { kind: Kind::Race, is_note, context, other: Some(other_context) }, |step| {
        let first_byte = (earlier.bytes() & later.bytes()).trailing_zeros();
        let address = base + 4 * word as u64 + u64::from(first_byte);
        let place = describe_address(&step.warp, address);
        let (between, barrier) = if other.block != step.warp.id.block {
            ("between blocks", Fix::OrderBlocks)
        } else if other != step.warp.id {
            ("between warps", Fix::SyncBlock)
        } else if step.warp.launch.warps_per_block() > 1 {
            // Other warps have yet to run, and mostly race too.
            ("within a warp", Fix::SyncBlock)
        } else {
            ("within a warp", Fix::SyncWarp)
        };
        let harmless = |reason| format!("harmless race {between} on {place}: {reason}");
        let because = |cause| format!("data race {between} on {place}: {cause}");
        let (summary, fix) = if let Harm::None(reason) = harm {
            (harmless(reason), barrier)
        } else if Numbering::is_agent(earlier) {
            let work = match old {
                AccessClass { is_wgmma: true, .. } => "`wgmma`",
                AccessClass { is_tcgen05: true, .. } => "`tcgen05` instruction",
                _ => "asynchronous copy",
            };
            let done = if later.modifies() { "overwritten" } else { "read" };
            let does = if earlier.modifies() { "writes" } else { "reads" };
            let fix = if old.is_tcgen05 { Fix::WaitForCommit } else { Fix::WaitForWork };
            (format!("{place} is {done} while the {work} that {does} it may be in flight"), fix)
        } else if old.is_volatile && new.is_volatile {
            (because("`volatile` orders nothing"), barrier)
        } else if old.is_of_other_size_than(new) {
            (because("accesses of different sizes are not atomic with each other"), Fix::MatchSizes)
        } else if old.scope.is_some() && new.scope.is_some() {
            (because("the scope of an atomic access is too narrow"), Fix::WidenScope)
        } else {
            (format!("data race {between} on {place}"), if first == second { Fix::OneWriter } else { barrier })
        };
        let side = DraftSide::new(earlier.context(), other, earlier.lane(), format!("{}, unordered", action(earlier)));
        let mut draft = step.draft(later.lane(), summary, action(later)).and(side).with_fix(fix).with_address(address);
        draft.if_unused = (harm == Harm::IfUsed).then(|| harmless("the value that is read reaches nothing"));
        draft
    });
}

pub fn report_access_after_exit(at: &mut Observation, guest: Guest) {
    at.report(FindingKey::error(Kind::Race, at.step.context), |step| {
        let summary = format!("access to {} of a block that has exited", describe_address(&step.warp, guest.address));
        step.draft(guest.record.lane(), summary, "makes this access").with_fix(Fix::OutliveGuests)
    });
}

/// `owner` is the warp that made the guest's access, or started it.
pub fn report_early_exit(at: &mut Observation, Guest { record, address }: Guest, owner: WarpId) {
    let is_bulk_copy = Numbering::is_agent(record);
    let is_relied_on = is_bulk_copy && at.step.warp.launch.card.sm >= 100;
    let key = if is_relied_on { FindingKey::note } else { FindingKey::error };
    at.report(key(Kind::Race, record.context()), |step| {
        let user = if is_bulk_copy { "a bulk copy" } else { "another block" };
        let place = describe_address(&step.warp, address);
        let excuse = if is_relied_on { ", as NVIDIA's own kernels for Blackwell do" } else { "" };
        let summary = format!("a block exits while {user} may still be using its {place}{excuse}");
        let side = DraftSide::new(record.context(), owner, record.lane(), "uses it, unordered");
        step.draft(first_lane(step.lanes), summary, "is the last to exit").and(side).with_fix(Fix::OutliveGuests)
    });
}
