//! The padding in the stack variables of a debug build, from its DWARF.
//!
//! Such a build copies a struct word by word, and a word of padding then looks just like an unset number.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::ptx::Module;
use crate::ptx::dwarf::{DebugInfo, Shape, VariableLocation};

/// Less padding than this is told from a number by how it is copied.
const WORD: u64 = 4;
/// How many members and elements of one variable are looked at. It bounds the work for huge or circular types.
const MOST_PARTS: usize = 1 << 12;

/// The stretches of padding in each PTX variable, by its name.
#[derive(Default)]
pub struct Padding(FxHashMap<String, Vec<Range<u64>>>);

impl Padding {
    /// Empty if the module has no DWARF that can be read.
    pub fn of(module: &Module) -> Self {
        let info = DebugInfo::new(module).unwrap_or_default();
        let mut padding = Self::default();
        for variable in &info.variables {
            for (_, location) in &variable.locations {
                if let VariableLocation::Memory(name, start) = location {
                    padding.0.entry(name.clone()).or_default().extend(gaps(&info, &variable.shape, *start));
                }
            }
        }
        padding
    }

    pub fn in_variable(&self, name: &str) -> &[Range<u64>] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }
}

/// The stretches of a word or more that no member takes, in a value that lies at `start`.
fn gaps(info: &DebugInfo, shape: &Shape, start: u64) -> Vec<Range<u64>> {
    let bytes_of = |shape, start: u64| start..start.saturating_add(info.size_of(shape));
    let mut taken = Vec::new();
    let mut pending = vec![(shape, start)];
    let mut budget = MOST_PARTS;
    while let Some((shape, start)) = pending.pop() {
        match shape {
            Shape::Record(index) => {
                let members = &info.records[*index].members;
                // The size of a bit field or of an unknown type is not known, so any byte may be part of it.
                if members.len() <= budget && members.iter().all(|member| member.shape != Shape::Opaque) {
                    budget -= members.len();
                    pending.extend(members.iter().map(|member| (&member.shape, start.saturating_add(member.offset))));
                    continue;
                }
            }
            Shape::Array(element, length) if *length <= budget as u64 => {
                budget -= *length as usize;
                let start_of = |index: u64| start.saturating_add(index.saturating_mul(info.size_of(element)));
                pending.extend((0..*length).map(|index| (&**element, start_of(index))));
                continue;
            }
            _ => {}
        }
        taken.push(bytes_of(shape, start));
    }
    taken.sort_by_key(|bytes| bytes.start);
    let end = bytes_of(shape, start).end;
    let mut found = Vec::new();
    let mut free_from = start;
    for bytes in taken.into_iter().chain(std::iter::once(end..end)) {
        if bytes.start.saturating_sub(free_from) >= WORD {
            found.push(free_from..bytes.start);
        }
        free_from = free_from.max(bytes.end);
    }
    found
}
