//! Sorting what a line took into the rows below it: one for each other line, and one for each buffer.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::flow::{Datum, Role};
use super::lines::Line;
use super::runs::Run;
use super::statement::Taken;
use crate::debugger::expression::as_f64;
use crate::machine::memory::RegionId;
use crate::trace::Scalar;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Line(Option<Line>),
    /// With the line that reads it.
    Buffer(Option<RegionId>, Option<Line>),
}

/// Values of one line, or elements of one buffer.
pub struct Group {
    /// The one that counts most, which stands for all.
    pub chosen: Taken,
    members: Vec<Taken>,
}

/// A pointer is the largest term of an address, but it is the index that may be wrong.
fn by_rank(run: &Run, a: &Taken, b: &Taken) -> Ordering {
    let is_pointer = |taken: &Taken| {
        taken.value().is_some_and(|value| {
            value.ty.bits() == 64 && value.float().is_none() && run.regions.at(value.bits).is_some()
        })
    };
    let is_nan = |taken: &Taken| taken.value().and_then(Scalar::float).is_some_and(f64::is_nan);
    is_pointer(b).cmp(&is_pointer(a)).then(a.weight.total_cmp(&b.weight)).then(is_nan(a).cmp(&is_nan(b)))
}

impl Group {
    pub fn count(&self) -> usize {
        self.members.len()
    }

    pub fn addresses(&self) -> BTreeSet<u64> {
        let address =
            |taken: &Taken| if let Datum::Global { address, .. } = taken.datum { Some(address) } else { None };
        self.members.iter().filter_map(address).collect()
    }

    /// The least and the greatest of its numbers.
    pub fn range(&self) -> (Option<Scalar>, Option<Scalar>) {
        let number = |value: Scalar| Some((as_f64(value)?, value));
        let numbers = self.members.iter().filter_map(Taken::value).filter_map(number);
        let order = |a: &(f64, Scalar), b: &(f64, Scalar)| a.0.total_cmp(&b.0);
        let ends = [numbers.clone().min_by(order), numbers.max_by(order)];
        ends.map(|end| end.map(|(_, value)| value)).into()
    }
}

/// Values come before conditions, and otherwise the groups are in the order of the walk.
pub fn groups(run: &Run, taken: &[Taken]) -> Vec<Group> {
    let slicer = run.slicer();
    let mut indices = FxHashMap::<Key, usize>::default();
    let mut groups = Vec::<Group>::new();
    for role in [Role::Value, Role::Condition, Role::Address] {
        for &taken in taken.iter().filter(|taken| taken.role == role) {
            let key = match taken.datum {
                Datum::Defined(definition) => Key::Line(slicer.line_of(definition)),
                Datum::Global { reader, address, .. } => {
                    Key::Buffer(run.regions.at(address).map(|region| region.id), slicer.line_at(reader))
                }
                Datum::Param { .. } | Datum::Special(..) | Datum::Constant(_) | Datum::Unknown(_) => continue,
            };
            let index = *indices.entry(key).or_insert_with(|| {
                groups.push(Group { chosen: taken, members: Vec::new() });
                groups.len() - 1
            });
            let group = &mut groups[index];
            // A line that gives a value gets no second row for a condition.
            if group.chosen.role == role {
                group.members.push(taken);
                group.chosen = std::cmp::max_by(taken, group.chosen, |a, b| by_rank(run, a, b));
            }
        }
    }
    groups
}
