//! Loops that can never end, although they count or store and so never repeat the machine's whole state.
//!
//! A survey watches every instruction for a while. Going back from the branches and barriers that were executed, through
//! registers and memory, it finds all that *steers* the threads. If none of the memory among that changes, and a warp
//! comes to an instruction with those registers as they once were there, it will do so for ever. A branch that only
//! chooses how long to wait does not steer: both ways lead to the same next instruction that matters.

use std::hash::BuildHasher;

use fixedbitset::FixedBitSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::site::{Role, Site, Sites};
use crate::machine::memory::{Access, AccessKind, AddressSpace};
use crate::machine::{Holder, LANES, Mask, Pc, RegisterId, Step, WarpId, each_lane, lanes_of};

#[derive(Default)]
struct Word {
    value: Option<[u8; 4]>,
    has_changed: bool,
    readers: SmallVec<[Pc; 2]>,
    writers: SmallVec<[Pc; 2]>,
}

#[derive(Default)]
struct Laps {
    /// A hash of each steering register that the warp has written, and of all those together.
    registers: FxHashMap<RegisterId, u64>,
    state: u64,
    /// The states in which it has come to instructions that matter.
    seen: FxHashSet<u64>,
    /// The lanes that have run, and those whose last such state repeated an earlier one.
    ran: Mask,
    repeat: Mask,
    instructions: u64,
}

pub struct Survey<'p> {
    sites: &'p Sites<'p>,
    /// What an earlier survey found: the registers that steer, and the instructions that do so or that reach memory.
    steering: FixedBitSet,
    matters: FixedBitSet,
    executed: FixedBitSet,
    /// By address, and by the cluster or thread whose own that address is.
    words: FxHashMap<(u64, u64), Word>,
    warps: FxHashMap<WarpId, Laps>,
}

impl<'p> Survey<'p> {
    pub fn new(sites: &'p Sites<'p>) -> Self {
        let steering = FixedBitSet::with_capacity(sites.program.registers.len());
        let executed = FixedBitSet::with_capacity(sites.all.len());
        Self {
            sites,
            steering,
            matters: executed.clone(),
            executed,
            words: FxHashMap::default(),
            warps: FxHashMap::default(),
        }
    }

    /// A survey that watches the registers which this one found to steer.
    pub fn sequel(self) -> Self {
        let (mut matters, steering) = self.slice();
        matters.extend(self.executed.ones().filter(|&pc| self.sites.all[pc].may_reach_memory()));
        Self { steering, matters, ..Self::new(self.sites) }
    }

    #[inline(never)]
    pub fn after(&mut self, step: &Step, accesses: &[Access]) {
        let (program, view) = (self.sites.program, step.warp);
        self.executed.insert(step.pc as usize);
        accesses.iter().for_each(|access| self.note(step, access));
        let laps = self.warps.entry(view.id).or_default();
        (laps.ran, laps.instructions) = (laps.ran | step.lanes, laps.instructions + 1);
        for &id in program.instruction(step.pc).writes.iter().filter(|id| self.steering[id.0 as usize]) {
            let slot = program.register(id).slot;
            let hash = FxBuildHasher.hash_one((id, each_lane(|lane| view.registers.get(slot, lane))));
            laps.state ^= hash ^ laps.registers.insert(id, hash).unwrap_or(0);
        }
        if self.sites.at(step.pc).opcode() == "call" {
            // Where a function returns to is as good as a register.
            let (id, hash) =
                (RegisterId(u32::MAX - step.depth), FxBuildHasher.hash_one((step.pc, step.depth, step.lanes)));
            laps.state ^= hash ^ laps.registers.insert(id, hash).unwrap_or(0);
        }
        if self.matters[step.pc as usize] {
            let is_new = laps.seen.insert(FxBuildHasher.hash_one((laps.state, step.pc, step.lanes, step.depth)));
            laps.repeat = if is_new { laps.repeat & !step.lanes } else { laps.repeat | step.lanes };
        }
    }

    fn note(&mut self, step: &Step, access: &Access) {
        let (launch, id) = (step.warp.launch, step.warp.id);
        for lane in lanes_of(access.lanes) {
            let start = access.addresses[lane];
            let owner = match launch.program.layout.space_of(start) {
                AddressSpace::Cluster => launch.cluster_of(id.block).0,
                AddressSpace::Local => (id.block << 5 | u64::from(id.warp)) * LANES as u64 + lane as u64,
                _ => 0,
            };
            for address in (start & !3..start.saturating_add(access.size.into())).step_by(4) {
                // Memory may end within a word.
                let (word, mut value) = (self.words.entry((address, owner)).or_default(), [0; 4]);
                (1..=4).rev().find_map(|size| step.warp.peek(lane, address, &mut value[..size]));
                word.has_changed |= word.value.replace(value).is_some_and(|old| old != value);
                for (list, other) in [(&mut word.readers, AccessKind::Write), (&mut word.writers, AccessKind::Read)] {
                    if access.kind != other && !list.contains(&step.pc) {
                        list.push(step.pc);
                    }
                }
            }
        }
    }

    /// Whether an instruction has effects that cannot be followed, and so must be taken to steer.
    fn always_steers(&self, pc: Pc, site: &Site) -> bool {
        let returns = &self.sites.program.function_at(pc).returns;
        match site.role {
            _ if returns.iter().any(|holder| matches!(holder, Holder::Register(_))) => true,
            Role::Load | Role::Store | Role::Atomic => false,
            Role::Other if matches!(site.opcode(), "bra" | "nanosleep") => false,
            Role::Other => site.info.writes.is_empty() || site.opcode() == "call" || site.has("cc"),
            _ => true,
        }
    }

    /// Whether the ways out of a branch lead to different instructions that matter, or to none. The branches on the way
    /// that have not been executed are added to `branches`.
    fn diverts(&self, branch: Pc, steers: &FixedBitSet, registers: &FixedBitSet, branches: &mut FixedBitSet) -> bool {
        let ends = |start: Pc| {
            let (mut seen, mut stack, mut ends) = (FxHashSet::from_iter([start]), vec![start], Vec::new());
            while let Some(pc) = stack.pop() {
                let site = self.sites.at(pc);
                let sets_steering = site.info.writes.iter().any(|id| registers[id.0 as usize]);
                if steers[pc as usize] || sets_steering || site.may_reach_memory() || self.always_steers(pc, site) {
                    ends.push(pc);
                } else {
                    branches.extend((site.opcode() == "bra").then_some(pc as usize));
                    stack.extend(self.sites.program.successors(pc).into_iter().filter(|&next| seen.insert(next)));
                }
            }
            ends.sort_unstable();
            ends
        };
        let ways: Vec<_> = self.sites.program.successors(branch).into_iter().map(ends).collect();
        ways[0].is_empty() || ways.iter().any(|way| *way != ways[0])
    }

    /// The instructions and the registers that steer.
    fn slice(&self) -> (FixedBitSet, FixedBitSet) {
        let (mut steers, mut registers) = (FixedBitSet::with_capacity(self.executed.len()), self.steering.clone());
        let flows: FxHashSet<(Pc, Pc)> = (self.words.values())
            .flat_map(|word| word.writers.iter().flat_map(|&from| word.readers.iter().map(move |&to| (from, to))))
            .collect();
        let mut branches = steers.clone();
        branches.extend(self.executed.ones().filter(|&pc| self.sites.all[pc].opcode() == "bra"));
        loop {
            let before = [&steers, &registers, &branches].map(|set| set.count_ones(..));
            for pc in branches.clone().ones().rev() {
                if !steers[pc] && self.diverts(pc as Pc, &steers, &registers, &mut branches) {
                    steers.insert(pc);
                }
            }
            for pc in self.executed.ones().rev() {
                let site = &self.sites.all[pc];
                let info = site.info;
                if self.always_steers(pc as Pc, site) || info.writes.iter().any(|id| registers[id.0 as usize]) {
                    steers.insert(pc);
                    registers.extend(info.writes.iter().map(|id| id.0 as usize));
                }
                if steers[pc] {
                    registers.extend(info.reads.iter().chain(&info.guard).map(|id| id.0 as usize));
                } else if info.stores {
                    // A store that moves on, or starts, may yet reach what is polled.
                    let address = site.addresses().filter_map(|operand| site.operand(operand).register());
                    registers.extend(address.chain(info.guard).map(|id| id.0 as usize));
                }
            }
            flows.iter().for_each(|&(from, to)| steers.set(from as usize, steers[from as usize] | steers[to as usize]));
            if before == [&steers, &registers, &branches].map(|set| set.count_ones(..)) {
                return (steers, registers);
            }
        }
    }

    /// Whether nothing steers but the registers that were watched, and memory that did not change.
    pub fn is_closed(&self) -> bool {
        let (steers, registers) = self.slice();
        let is_polled = |word: &Word| word.readers.iter().any(|&pc| steers[pc as usize]);
        registers == self.steering && !self.words.values().any(|word| word.has_changed && is_polled(word))
    }

    /// Whether an instruction reads from memory something that steers.
    pub fn polls(&self, pc: Pc) -> bool {
        let site = self.sites.at(pc);
        site.may_reach_memory() && site.info.writes.iter().any(|id| self.steering[id.0 as usize])
    }

    /// Whether nearly all that ran was a spin. A warp whose turn had only just come has had no time to repeat.
    pub fn mostly_spins(&self) -> bool {
        let all: u64 = self.warps.values().map(|laps| laps.instructions).sum();
        self.warps.values().filter(|laps| laps.repeat == 0).map(|laps| laps.instructions).sum::<u64>() <= all / 16
    }

    /// Whether all lanes that ran spin, and so do these.
    pub fn all_spin(&self, mut free: impl Iterator<Item = (WarpId, Mask)>) -> bool {
        self.warps.values().all(|laps| laps.ran & !laps.repeat == 0)
            && free.all(|(id, lanes)| lanes & !self.warps.get(&id).map_or(0, |laps| laps.repeat) == 0)
    }
}
