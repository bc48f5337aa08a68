//! Entering an access lane by lane and word by word.

use super::judge::Judge;
use super::shadow::{Record, word_bytes};
use crate::checks::site::Role;
use crate::checks::watch::Moment;
use crate::machine::{Mask, lanes_of};

/// What it takes to check an access as it is entered.
pub struct Checked<'c> {
    pub at: &'c Moment<'c>,
    /// Memory after a write, from `start` on.
    pub contents: &'c [u8],
    pub start: usize,
}

#[inline(always)]
pub fn enter_lanes(
    judge: &mut Judge,
    heads: &mut [Record],
    record: Record,
    lanes: Mask,
    size: usize,
    offset: impl Fn(usize) -> usize,
    checked: Option<Checked>,
) {
    let is_weak = judge.classes[record.spot().0 as usize].scope.is_none();
    let mut previous = [usize::MAX; 2];
    let contents = checked.as_ref().map(|checked| (checked.contents, checked.start)).filter(|_| record.writes());
    for lane in lanes_of(lanes) {
        // The commonest case: one whole word, with no records that still matter.
        if size == 4 && offset(lane).is_multiple_of(4) && judge.is_vacant(heads[offset(lane) / 4]) {
            let mut record = record.in_lane(lane).with_bytes(0xf);
            record.value = contents.map_or(0, |(contents, start)| word_at(contents, offset(lane) - start, 4));
            heads[offset(lane) / 4] = record;
            continue;
        }
        let (start, record) = (offset(lane), record.in_lane(lane));
        // A few lanes at one address stand for all that follow them there, unless those store something else.
        let stored = checked.as_ref().filter(|checked| checked.at.site.role == Role::Store);
        let is_third = previous == [start; 2];
        previous = [previous[1], start];
        if is_third && stored.is_none() {
            continue;
        }
        for (word, head) in (start / 4..).zip(&mut heads[start / 4..(start + size).div_ceil(4)]) {
            let (low, high) = (start.max(4 * word), (start + size).min(4 * word + 4));
            let mut record = record.with_bytes(word_bytes(low, high - low));
            if let Some(checked) = checked.as_ref().filter(|_| record.writes()) {
                let is_contested = head.time() == record.time()
                    && head.bytes() == record.bytes()
                    && head.thread >> 5 == record.thread >> 5;
                record.value = word_at(checked.contents, low - checked.start, high - low) << (8 * (low % 4));
                // Memory holds only the last of the lanes that write one word, so theirs come from their registers.
                if let Some(Checked { at, .. }) = stored.filter(|_| is_contested) {
                    [head.value, record.value] =
                        [head.lane(), lane].map(|lane| stored_word(at, lane, low - start) << (8 * (low % 4)));
                    if head.is_repeated() && head.agrees_with(record) {
                        continue;
                    }
                }
            }
            judge.enter(head, word, record, is_weak, checked.is_some());
        }
    }
}

#[inline(always)]
fn word_at(contents: &[u8], offset: usize, size: usize) -> u32 {
    match contents.get(offset..).unwrap_or_default() {
        &[a, b, c, d, ..] => u32::from_le_bytes([a, b, c, d]),
        short => short.iter().take(size).rev().fold(0, |word, &byte| word << 8 | u32::from(byte)),
    }
}

/// Up to four bytes of what a lane of an `st` stores, from `offset` on.
fn stored_word(at: &Moment, lane: usize, offset: usize) -> u32 {
    let (parts, size) = (at.site.parts(1), at.site.ty().size());
    let byte = |index: usize| {
        let part = parts.get(index / size).map_or(0, |part| part.value(at.registers(), lane));
        part.unbounded_shr(8 * (index % size) as u32) as u8
    };
    u32::from_le_bytes(std::array::from_fn(|index| byte(offset + index)))
}
