//! The same values in other places, where atomics chose the places: queues, compacted lists and hash tables.
//!
//! This applies to a buffer only if each of our other orders leaves the same values in it. The other side must then have
//! those values too. It must also keep whatever else all our orders keep: each value stays with the counter that placed
//! it, values that one thread stores together stay together, and so do the [`links`] within what one atomic reserved.

mod links;
mod placements;

use rustc_hash::FxHashSet;
use twox_hash::XxHash3_64;

use self::links::Links;
use self::placements::{Placement, Placements};
use super::Model;
use super::orders::Orders;
use crate::compare::Reason;
use crate::compare::elements::{Element, ElementSet, Outputs, Ruling, RunResult};
use crate::compare::rerun::Rerun;
use crate::replay::Error;

fn hash(words: &[u64]) -> u64 {
    XxHash3_64::oneshot(bytemuck::cast_slice(words))
}

/// Something that stays the same when atomics move values about.
#[derive(Clone, Copy)]
enum Invariant {
    /// The values in each family of buffers that exchange values.
    Values,
    /// The values that each counter placed.
    Counters,
    /// The tuples: what one thread stores from one atomic to the next.
    Tuples,
}

pub struct Permutation {
    placements: Placements,
    /// The elements whose places atomics choose.
    placed: ElementSet,
    /// Those of them that our orders changed, and for each output how many more another order may.
    varied: ElementSet,
    plausible_surprises: Vec<usize>,
    /// For each output, a number that it shares with those that it exchanges values with.
    families: Vec<u64>,
    invariants: Vec<Invariant>,
    links: Links,
}

impl Permutation {
    /// `None` if no buffer keeps its values in all orders. Elements in `explained` vary for some other reason.
    pub fn find(
        rerun: &mut Rerun,
        outputs: &Outputs,
        orders: &Orders,
        explained: &ElementSet,
    ) -> Result<Option<Self>, Error> {
        let mut varied = orders.varied.clone();
        varied.difference_with(explained);
        let families = find_families(outputs, orders, &varied);
        let candidates: Vec<usize> = (0..families.len()).filter(|&index| families[index].is_some()).collect();
        if candidates.is_empty() {
            return Ok(None);
        }
        let Some(placements) = Placements::watch(rerun, outputs, &candidates)? else { return Ok(None) };

        // An element can keep its value in all our orders by chance, but then its store has placed others too.
        let mut placed = outputs.empty_set();
        for output in candidates.iter().map(|&index| &outputs.list[index]) {
            let store = |element| Some(placements.of(outputs, element)).filter(|by| by.tuple != 0).map(|by| by.pc);
            let stores: FxHashSet<_> = output.members(&varied).map(store).collect();
            placed.extend(output.elements.clone().filter(|&element| stores.contains(&store(element))));
        }
        placed.difference_with(explained);

        let plausible_surprises = outputs.list.iter().map(|output| orders.plausible_surprises(output)).collect();
        // Values that pass between buffers, as the links of lists do, are handed on and not laid out.
        let keeps_its_values = |index: usize| families.iter().filter(|&&other| other == families[index]).count() == 1;
        let links = Links::find(outputs, orders, &placements, &placed, keeps_its_values);
        let families = families.into_iter().map(Option::unwrap_or_default).collect();
        let mut model =
            Self { placements, placed, varied, plausible_surprises, families, invariants: Vec::new(), links };
        for invariant in [Invariant::Values, Invariant::Counters, Invariant::Tuples] {
            if orders.results.iter().all(|result| model.violations(invariant, outputs, result).is_empty()) {
                model.invariants.push(invariant);
            }
        }
        Ok(Some(model))
    }

    /// The elements of `other` that break an invariant.
    fn violations(&self, invariant: Invariant, outputs: &Outputs, other: &RunResult) -> Vec<Element> {
        let moved = || other.changed.intersection(&self.placed);
        let tuple = |element| self.placements.of(outputs, element).tuple as usize;
        let class = |element| {
            let family = self.families[outputs.index_of(element)];
            match invariant {
                Invariant::Counters => hash(&[family, self.placements.counters[tuple(element)].into()]),
                Invariant::Values | Invariant::Tuples => family,
            }
        };
        if let Invariant::Values | Invariant::Counters = invariant {
            let ours = moved().map(|element| hash(&[class(element), outputs.usual_bits(element)]));
            let theirs = |element| hash(&[class(element), outputs.bits(other, element)]);
            let mut extra = Multiset::difference(moved().map(theirs).collect(), ours.collect());
            return moved().filter(|&element| extra.take(theirs(element))).collect();
        }
        let fingerprints = |bits: &dyn Fn(Element) -> u64| {
            let mut by_tuple = vec![0_u64; self.placements.counters.len()];
            for element in self.placed.ones() {
                let Placement { tuple, field, .. } = self.placements.of(outputs, element);
                let sum = &mut by_tuple[tuple as usize];
                *sum = sum.wrapping_add(hash(&[field.into(), bits(element)]));
            }
            by_tuple
        };
        let ours = fingerprints(&|element| outputs.usual_bits(element));
        let theirs = fingerprints(&|element| outputs.bits(other, element));
        let mut extra = Multiset::difference(theirs.clone(), ours.clone());
        let is_broken: Vec<bool> = theirs.iter().zip(ours).map(|(&new, old)| new != old && extra.take(new)).collect();
        moved().filter(|&element| is_broken[tuple(element)]).collect()
    }
}

/// For each output whose values only move, the number of its family.
fn find_families(outputs: &Outputs, orders: &Orders, varied: &ElementSet) -> Vec<Option<u64>> {
    // How much each order changes a sum of hashes of an output's values.
    let balances = |index: usize| -> Vec<u64> {
        let output = &outputs.list[index];
        let balance = |result: &RunResult| {
            output.members(varied).fold(0_u64, |sum, element| {
                let [ours, theirs] = [output.usual, &result.contents[index]].map(|bytes| output.value(bytes, element));
                sum.wrapping_add(hash(&[theirs.bits])).wrapping_sub(hash(&[ours.bits]))
            })
        };
        orders.results.iter().map(balance).collect()
    };
    let mut families = vec![None; outputs.list.len()];
    let mut unbalanced = Vec::new();
    let mut total = vec![0_u64; orders.results.len()];
    for index in (0..families.len()).filter(|&index| outputs.list[index].count(varied) > 0) {
        let balances = balances(index);
        if balances.iter().all(|&balance| balance == 0) {
            families[index] = Some(index as u64);
        } else {
            unbalanced.push(index);
            total.iter_mut().zip(balances).for_each(|(total, balance)| *total = total.wrapping_add(balance));
        }
    }
    // The heads and the links of lists keep their values only together.
    if total.iter().all(|&balance| balance == 0) {
        unbalanced.iter().for_each(|&index| families[index] = Some(unbalanced[0] as u64));
    }
    families
}

/// Hashes, each with a count. A sorted list takes a third of the memory of a hash map.
struct Multiset {
    sorted: Vec<u64>,
    /// For the first of each run of equal hashes, how many have been taken.
    taken: Vec<u32>,
}

impl Multiset {
    /// What `items` has more often than `removed`.
    fn difference(mut items: Vec<u64>, mut removed: Vec<u64>) -> Self {
        items.sort_unstable();
        removed.sort_unstable();
        let mut removed = removed.into_iter().peekable();
        items.retain(|&item| {
            while removed.next_if(|&other| other < item).is_some() {}
            removed.next_if_eq(&item).is_none()
        });
        Self { taken: vec![0; items.len()], sorted: items }
    }

    /// Removes one such item. Returns whether there was one.
    fn take(&mut self, item: u64) -> bool {
        let first = self.sorted.partition_point(|&other| other < item);
        let Some(taken) = self.taken.get_mut(first) else { return false };
        let is_left = self.sorted.get(first + *taken as usize) == Some(&item);
        *taken += u32::from(is_left);
        is_left
    }
}

impl Model for Permutation {
    fn rule(&self, outputs: &Outputs, other: &RunResult) -> Ruling {
        let mut ruling = Ruling::default();
        let violated = self.invariants.iter().find_map(|&invariant| {
            Some((invariant, self.violations(invariant, outputs, other))).filter(|(_, elements)| !elements.is_empty())
        });
        match violated {
            Some((Invariant::Values, elements)) => ruling.add_all(Reason::OtherValues, &elements.into_iter().collect()),
            Some((_, elements)) => ruling.add_all(Reason::OtherGrouping, &elements.into_iter().collect()),
            None => ruling = self.links.rule(outputs, other, &self.placed),
        }
        let mut moved = other.changed.clone();
        moved.intersect_with(&self.placed);
        // A hash table with another hash function has the same values too, but far more of them are out of place.
        let mut surprises = moved.clone();
        surprises.difference_with(&self.varied);
        for (output, &plausible) in outputs.list.iter().zip(&self.plausible_surprises) {
            if output.count(&surprises) > plausible {
                output.members(&surprises).for_each(|element| moved.remove(element));
            }
        }
        ruling.add_all(Reason::Permuted, &moved);
        ruling
    }
}

#[cfg(test)]
mod tests {
    use super::Multiset;

    #[test]
    fn a_difference_of_multisets_keeps_the_counts() {
        let mut extra = Multiset::difference(vec![7, 3, 7, 7, 9, 1], vec![9, 7, 2, 1]);
        let taken = [7, 7, 7, 3, 3, 9, 2, 10].map(|item| extra.take(item));
        assert_eq!(taken, [true, true, false, true, false, false, false, false]);
    }
}
