//! Comparing a launch's result with the recorded one, and telling a real mismatch from one that is nobody's fault.
//!
//! Each differing element is judged alone. The launch is run again in ways that a GPU might have chosen, and an element
//! is excused if that changes it, by as much as it differs. So an element with only one right value is never excused.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use rustc_hash::FxHashMap;

use super::nudges::{DeviceValues, LateFusing};
use super::rerun::Rerun;
use super::writers::{Writers, Writes};
use crate::machine::memory::{AddressSpace, Layout, Region, RegionId};
use crate::machine::{Memory, Options, Program};
use crate::ptx::{Kind, Type};
use crate::trace::{self, Difference, Scalar, Trace, TraceError, little_endian};

/// A recording may lie this many times as far off as any of our own runs.
const MARGIN: f64 = 8.0;
/// Runs of one kind go on until this many in a row have excused nothing more.
const PATIENCE: u32 = 5;

/// Why a difference shows no fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Excuse {
    Scheduling,
    Device,
    Address,
    Rounding,
    Nan,
    Inherited,
}

/// The elements of one buffer that differ for one reason.
#[derive(Clone, Debug, PartialEq)]
pub struct Mismatch {
    pub region: RegionId,
    pub name: String,
    pub difference: Difference,
    pub excuse: Option<Excuse>,
}

impl std::fmt::Display for Mismatch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.difference.describe(&self.name, "the recording"))?;
        let why = match self.excuse {
            None => return Ok(()),
            Some(Excuse::Scheduling) => "they depend on the order in which threads run",
            Some(Excuse::Device) => "they depend on the clock, or on where and with whom the device runs a thread",
            Some(Excuse::Address) => "they are addresses that the device chooses",
            Some(Excuse::Rounding) => "their last bits depend on which products the driver fuses",
            Some(Excuse::Nan) => "they are NaNs, whose other bits the driver's compiler may change",
            Some(Excuse::Inherited) => "they follow from a difference in an earlier launch",
        };
        write!(f, ", as they may: {why}")
    }
}

/// An element that differs.
struct Suspect {
    offset: usize,
    excuse: Option<Excuse>,
    /// The furthest that the runs of the present kind have moved it.
    spread: f64,
}

/// A region that differs.
struct Doubt<'a> {
    region: &'a Region,
    ty: Type,
    got: &'a [u8],
    expected: &'a [u8],
    suspects: Vec<Suspect>,
    /// The furthest that the runs of the present kind have moved any element.
    spread: f64,
}

/// How far apart two buffers are in the `size` bytes at `offset`, read as values of type `ty`.
fn distance(ty: Type, a: &[u8], b: &[u8], offset: usize, size: usize) -> f64 {
    let between = |at: usize| {
        let [a, b] = [a, b].map(|bytes| Scalar::from_bytes(ty, &bytes[at..bytes.len().min(at + ty.size())]));
        match (a.float(), b.float()) {
            _ if a == b => 0.0,
            (Some(a), Some(b)) if (a - b).is_nan() => f64::INFINITY,
            (Some(a), Some(b)) => (a - b).abs().max(f64::MIN_POSITIVE),
            _ => (a.bits.wrapping_sub(b.bits) & ty.mask()).min(b.bits.wrapping_sub(a.bits) & ty.mask()) as f64,
        }
    };
    (offset / ty.size() * ty.size()..a.len().min(offset + size)).step_by(ty.size()).map(between).fold(0.0, f64::max)
}

impl<'a> Doubt<'a> {
    fn new(region: &'a Region, recorded: &'a Memory) -> Result<Option<Self>, TraceError> {
        let (got, expected) = (region.bytes()?, recorded.region(region.id).bytes()?);
        let ty = Difference::element_type(region.ty, region.size);
        let suspect = |offset| Suspect { offset, excuse: None, spread: 0.0 };
        Ok((got != expected).then(|| {
            let suspects = differing(ty, got, expected).map(suspect).collect();
            Self { region, ty, got, expected, suspects, spread: 0.0 }
        }))
    }

    fn element<'b>(&self, bytes: &'b [u8], offset: usize) -> &'b [u8] {
        &bytes[offset..bytes.len().min(offset + self.ty.size())]
    }

    fn gap(&self, ty: Type, suspect: &Suspect) -> f64 {
        distance(ty, self.got, self.expected, suspect.offset, self.ty.size())
    }

    fn is_nan_in_both(&self, suspect: &Suspect) -> bool {
        let value = |bytes| Scalar::from_bytes(self.ty, self.element(bytes, suspect.offset)).float();
        [self.got, self.expected].into_iter().all(|bytes| value(bytes).is_some_and(f64::is_nan))
    }

    fn bytes_in<'m>(&self, memory: &'m Memory) -> &'m [u8] {
        memory.region(self.region.id).bytes().unwrap_or_default()
    }

    fn open(&self) -> impl Iterator<Item = &Suspect> {
        self.suspects.iter().filter(|suspect| suspect.excuse.is_none())
    }

    fn excuse(&mut self, excuse: Excuse, applies: impl Fn(&Self, &Suspect) -> bool) {
        for index in 0..self.suspects.len() {
            if self.suspects[index].excuse.is_none() && applies(self, &self.suspects[index]) {
                self.suspects[index].excuse = Some(excuse);
            }
        }
    }

    /// Excuses the elements that have their recorded value in `run`.
    fn excuse_reproduced(&mut self, excuse: Excuse, run: &Memory) {
        let bytes = self.bytes_in(run);
        self.excuse(excuse, |doubt, suspect| {
            doubt.element(bytes, suspect.offset) == doubt.element(doubt.expected, suspect.offset)
        });
    }

    fn forget_runs(&mut self) {
        self.spread = 0.0;
        self.suspects.iter_mut().for_each(|suspect| suspect.spread = 0.0);
    }

    fn learn(&mut self, excuse: Excuse, usual: &Memory, other: &Memory) {
        let (ty, usual, other) = (self.ty, self.bytes_in(usual), self.bytes_in(other));
        let moved = |offset| distance(ty, usual, other, offset, ty.size());
        self.spread = differing(ty, usual, other).map(moved).fold(self.spread, f64::max);
        self.suspects.iter_mut().for_each(|suspect| suspect.spread = suspect.spread.max(moved(suspect.offset)));
        self.excuse(excuse, |doubt, suspect| {
            let reach = match excuse {
                Excuse::Rounding => suspect.spread,
                // A sum in another order is near, though perhaps not as near as our runs of this one were.
                Excuse::Scheduling if ty.kind() == Kind::Float => doubt.spread,
                _ => f64::INFINITY,
            };
            suspect.spread > 0.0 && doubt.gap(ty, suspect) <= MARGIN * reach
        });
    }

    /// Where the order moves values about, excuses those that the recording has just as often, in yet other places.
    fn excuse_permuted(&mut self) {
        if self.spread == 0.0 || self.open().next().is_none() {
            return;
        }
        let values =
            |doubt: &Self, offset| [doubt.got, doubt.expected].map(|bytes| little_endian(doubt.element(bytes, offset)));
        let mut surplus = FxHashMap::<u64, i64>::default();
        for suspect in &self.suspects {
            let [got, expected] = values(self, suspect.offset);
            *surplus.entry(got).or_default() += 1;
            *surplus.entry(expected).or_default() -= 1;
        }
        self.excuse(Excuse::Scheduling, |doubt, suspect| {
            values(doubt, suspect.offset).iter().all(|value| surplus[value] == 0)
        });
    }

    /// Whether those who wrote an element could have left the recorded value in another order.
    fn is_contested(&self, suspect: &Suspect, writes: &Writes, writers: &Writers) -> bool {
        let is_near = |ty: Type| self.gap(ty, suspect) <= f64::from(writes.count) * writes.largest_step;
        // Sums that were made in shared memory are written only once.
        let is_like_its_neighbours =
            || writers.sums_in_shared && self.ty.kind() == Kind::Float && self.gap(self.ty, suspect) <= self.spread;
        // In a buffer that moves with the order, another thread may win than in any of our runs.
        let may_go_to_another = writes.is_swapped && self.spread > 0.0 && self.ty.kind() != Kind::Float;
        writes.has_conflict || may_go_to_another || writes.sum_type.is_some_and(is_near) || is_like_its_neighbours()
    }

    fn mismatches(&self) -> Vec<Mismatch> {
        let mut groups = std::collections::BTreeMap::new();
        for suspect in &self.suspects {
            groups.entry(suspect.excuse).or_insert((suspect.offset, 0)).1 += 1;
        }
        let mismatch = |(excuse, (offset, count))| {
            let [got, expected] =
                [self.got, self.expected].map(|bytes| Scalar::from_bytes(self.ty, self.element(bytes, offset)));
            let [first, elements] = [offset, self.got.len()].map(|bytes| bytes.div_ceil(self.ty.size()) as u64);
            let difference = Difference { first, got, expected, count, elements };
            Mismatch { region: self.region.id, name: self.region.name.clone(), difference, excuse }
        };
        groups.into_iter().map(mismatch).collect()
    }
}

/// The offsets of the elements in which two buffers differ.
fn differing(ty: Type, a: &[u8], b: &[u8]) -> impl Iterator<Item = usize> {
    let pairs = (0..).step_by(ty.size()).zip(a.chunks(ty.size()).zip(b.chunks(ty.size())));
    pairs.filter(|(_, (a, b))| a != b).map(|(offset, _)| offset)
}

/// Whether a value is an address that wys made up.
pub fn is_our_address(value: u64, memory: &Memory, program: &Program) -> bool {
    let is_function = Layout::function_index(value).is_some_and(|index| index < program.module.functions().len());
    let is_in_memory = match memory.region_at(value).map(|region| region.id) {
        Some(RegionId::Heap) => {
            let heap = memory.heap();
            heap.was_freed(value) || heap.nearest(value).is_some_and(|allocation| value <= allocation.end)
        }
        Some(RegionId::Variable(..)) => true,
        _ => false,
    };
    is_function || is_in_memory || program.layout.space_of(value) != AddressSpace::Global
}

/// The regions that a launch changed, here or in the recording.
pub fn changed(computed: &mut Memory, launch: &trace::Launch) -> Result<Vec<RegionId>, TraceError> {
    let patched = launch.after.iter().flatten().map(|patch| computed.resolve(launch, &patch.target));
    let mut changed = patched.collect::<Result<Vec<_>, _>>()?;
    changed
        .extend(computed.visible_regions(launch.module).filter(|region| region.was_written()).map(|region| region.id));
    changed.sort_unstable();
    changed.dedup();
    Ok(changed)
}

/// Compares all that the launch changed, and excuses nothing.
pub fn compare(computed: &mut Memory, recorded: &Memory, launch: &trace::Launch) -> Result<Vec<Mismatch>, TraceError> {
    let regions = changed(computed, launch)?;
    Ok(Verdict::new(computed, recorded, &regions)?.mismatches())
}

/// The differences between a computed result and the recorded one.
pub struct Verdict<'a> {
    computed: &'a Memory,
    doubts: Vec<Doubt<'a>>,
}

impl<'a> Verdict<'a> {
    pub fn new(computed: &'a Memory, recorded: &'a Memory, regions: &[RegionId]) -> Result<Self, TraceError> {
        let doubts = regions.iter().filter_map(|&id| Doubt::new(computed.region(id), recorded).transpose());
        Ok(Self { computed, doubts: doubts.collect::<Result<_, _>>()? })
    }

    pub fn mismatches(&self) -> Vec<Mismatch> {
        self.doubts.iter().flat_map(Doubt::mismatches).collect()
    }

    fn open(&self) -> usize {
        self.doubts.iter().map(|doubt| doubt.open().count()).sum()
    }

    fn each(&mut self, judge: impl FnMut(&mut Doubt<'a>)) {
        self.doubts.iter_mut().for_each(judge);
    }

    /// Excuses what it can. `has_strayed` says that the launch did not start from the recorded state.
    /// A launch that cannot be run again excuses nothing more.
    pub fn look_for_excuses(
        &mut self,
        trace: &Arc<Trace>,
        number: usize,
        options: Options,
        has_strayed: bool,
        interrupt: &AtomicBool,
    ) {
        let Some(Ok(mut rerun)) = (self.open() > 0).then(|| Rerun::new(trace, number, options, interrupt)) else {
            return;
        };
        let (program, computed) = (rerun.launch.program.clone(), self.computed);
        let word = program.module.address_size() as usize / 8;
        let holds_our_address = |bytes: &[u8], memory: &Memory, offset: usize| {
            let value = bytes.get(offset / word * word..).and_then(|rest| rest.get(..word));
            value.is_some_and(|value| is_our_address(little_endian(value), memory, &program))
        };
        self.each(|doubt| {
            doubt.excuse(Excuse::Address, |doubt, suspect| holds_our_address(doubt.got, computed, suspect.offset))
        });

        let watched = self
            .doubts
            .iter()
            .flat_map(|doubt| doubt.open().map(|suspect| (doubt.region.address + suspect.offset as u64, doubt.ty)));
        let mut writers = Writers::new(&program, watched);
        let Some(usual) = rerun.usual(&mut writers) else { return };
        self.each(|doubt| {
            // A GPU has addresses of its own in the same places.
            let bytes = doubt.bytes_in(&usual);
            doubt.excuse(Excuse::Address, |_, suspect| holds_our_address(bytes, &usual, suspect.offset));
            if has_strayed {
                doubt.excuse_reproduced(Excuse::Inherited, &usual);
            }
        });

        if DeviceValues::new(&program, 0).is_some() {
            self.vary(Excuse::Device, &usual, |seed| rerun.nudged(DeviceValues::new(&program, seed)?));
        }
        self.vary(Excuse::Scheduling, &usual, |seed| rerun.in_other_order(seed));
        self.each(|doubt| {
            doubt.excuse_permuted();
            doubt.excuse(Excuse::Scheduling, |doubt, suspect| {
                let writes = writers.of(doubt.region.address + suspect.offset as u64);
                writes.is_some_and(|writes| doubt.is_contested(suspect, writes, &writers))
            });
        });

        if self.open() > 0 && LateFusing::new(&program, 0).is_some() {
            self.vary(Excuse::Rounding, &usual, |seed| rerun.nudged(LateFusing::new(&program, seed)?));
        }
        if self.open() > 0
            && let Some(other) = rerun.with_other_fusing()
        {
            self.each(|doubt| {
                let (usual, other) = (doubt.bytes_in(&usual), doubt.bytes_in(&other));
                doubt.excuse(Excuse::Rounding, |doubt, &Suspect { offset, .. }| {
                    let [usual, other, expected] =
                        [usual, other, doubt.expected].map(|bytes| doubt.element(bytes, offset));
                    other == expected && other != usual
                });
            });
        }
        self.each(|doubt| doubt.excuse(Excuse::Nan, Doubt::is_nan_in_both));
    }

    /// Learns from one seeded run after another, while they help.
    fn vary(&mut self, excuse: Excuse, usual: &Memory, mut run: impl FnMut(u64) -> Option<Memory>) {
        self.each(Doubt::forget_runs);
        let (mut seed, mut in_vain) = (0, 0);
        while let open @ 1.. = self.open() {
            if let Some(other) = run(seed) {
                self.each(|doubt| doubt.learn(excuse, usual, &other));
            }
            (seed, in_vain) = (seed + 1, if self.open() < open { 0 } else { in_vain + 1 });
            let has_effect = self.doubts.iter().any(|doubt| doubt.spread > 0.0);
            if in_vain == if has_effect { 4 * PATIENCE } else { PATIENCE } {
                break;
            }
        }
    }
}
