//! Races in words.

use super::classes::Class;
use super::judge::{Numbering, Race};
use super::shadow::Record;
use crate::checks::finding::{Draft, Key, Kind, Part};
use crate::checks::touch::describe;
use crate::checks::watch::Moment;
use crate::machine::{WarpId, first_lane};

fn verb(record: Record, class: Class) -> &'static str {
    match (Numbering::is_agent(record), record.writes()) {
        (true, true) => "starts an asynchronous write",
        (true, false) => "starts an asynchronous read",
        (_, true) if class.is_atomic => "updates it atomically",
        (_, true) => "writes",
        (_, false) => "reads",
    }
}

/// A race counts for the site of its write, so that one missing barrier is one finding however many reads it spoils.
pub fn race(at: &mut Moment, race: &Race, base: u64, other: WarpId, classes: &[Class], excuse: Option<&str>) {
    let Race { earlier, later, word, .. } = *race;
    let mut spots = [earlier, later].map(|record| (!record.writes(), record.spot()));
    spots.sort_unstable();
    let key = Key { kind: Kind::Race, is_note: excuse.is_some(), site: spots[0].1, other: Some(spots[1].1) };
    at.report(key, |step| {
        let [old, new] = [earlier, later].map(|record| classes[record.spot().0 as usize]);
        let place = describe(
            &step.warp,
            base + 4 * word as u64 + u64::from((earlier.bytes() & later.bytes()).trailing_zeros()),
        );
        let between = match () {
            _ if other.block != step.warp.id.block => "between blocks",
            _ if other != step.warp.id => "between warps",
            _ => "within a warp",
        };
        let summary = match excuse {
            Some(excuse) => format!("harmless race {between} on {place}: {excuse}"),
            _ if Numbering::is_agent(earlier) => {
                let work = if old.is_product { "`wgmma`" } else { "asynchronous copy" };
                let (done, does) = (
                    if later.writes() { "overwritten" } else { "read" },
                    if earlier.writes() { "writes" } else { "reads" },
                );
                format!("{place} is {done} while the {work} that {does} it may be in flight")
            }
            _ if old.is_volatile && new.is_volatile => {
                format!("data race {between} on {place}: `volatile` orders nothing")
            }
            _ if old.scope.is_some() && new.scope.is_some() => {
                format!("data race {between} on {place}: the scope of an atomic access is too narrow")
            }
            _ => format!("data race {between} on {place}"),
        };
        let side = Part::new(earlier.spot(), other, earlier.lane(), format!("{}, unordered", verb(earlier, old)));
        Draft::at(step, later.lane(), summary, verb(later, new)).and(side)
    });
}

pub fn late_guest(at: &mut Moment, lane: usize, address: u64) {
    at.report(Key::error(Kind::Race, at.step.spot), |step| {
        let summary = format!("access to {} of a block that has exited", describe(&step.warp, address));
        Draft::at(step, lane, summary, "makes this access")
    });
}

pub fn early_exit(at: &mut Moment, guest: Record, owner: WarpId, address: u64) {
    at.report(Key::error(Kind::Race, guest.spot()), |step| {
        let user = if Numbering::is_agent(guest) { "a bulk copy" } else { "another block" };
        let summary = format!("a block exits while {user} may still be using its {}", describe(&step.warp, address));
        let side = Part::new(guest.spot(), owner, guest.lane(), "uses it, unordered");
        Draft::at(step, first_lane(step.lanes), summary, "is the last to exit").and(side)
    });
}
