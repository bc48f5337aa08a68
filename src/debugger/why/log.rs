//! An execution log: each step of one cluster's warps, with the values and the memory that it wrote.
//!
//! A cluster that runs for long would not fit in memory. So the log keeps its first steps, which set up what the loops
//! use, and its last ones. Of the gap between them it knows only what may have been written.

use std::ops::Range;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::debugger::timeline::{Match, Probe};
use crate::ir::{AsyncCopy, Instruction, Operand, Operation};
use crate::machine::memory::{Access, AccessKind, AddressSpace};
use crate::machine::{LANES, Launch, Mask, Pc, Position, Step, WarpId, lanes_of};
use crate::replay::last_writer::overlapping_lanes;

/// Writes are indexed by lines of memory of this size.
const LINE: u64 = 128;

/// Steps and accesses are numbered in the order in which they took effect.
pub type StepId = u32;
pub type AccessId = u32;

/// The answer lies in the gap.
#[derive(Clone, Copy, Debug)]
pub struct Forgotten;

pub struct LoggedStep {
    pub pc: Pc,
    pub warp: WarpId,
    pub depth: u32,
    /// The lanes at the instruction, and those of them whose guard holds.
    pub lanes: Mask,
    pub active: Mask,
    pub clock: u64,
    /// How many instructions its warp had executed when it began.
    count: u64,
    /// Where its results start among the log's words.
    results: u32,
    pub accesses: Range<AccessId>,
}

pub struct LoggedAccess {
    pub access: Access,
    pub step: StepId,
    /// Where its bytes start among the log's, lane after lane. Of the reads, only that of a tensor map has any.
    data: u32,
}

struct Gap {
    /// The first step and access after it.
    step: StepId,
    access: AccessId,
    /// The clock at which it ends.
    until: u64,
    executed: FixedBitSet,
    written_lines: FxHashSet<u64>,
}

pub struct Log {
    pub launch: Arc<Launch>,
    pub cluster: u64,
    /// The clock at which it ends.
    pub until: u64,
    /// The most bytes that the steps before the gap take. Those after it take about as many.
    head_bytes: usize,
    blocks: Vec<u64>,
    steps: Vec<LoggedStep>,
    accesses: Vec<LoggedAccess>,
    words: Vec<u32>,
    bytes: Vec<u8>,
    steps_of_warp: FxHashMap<WarpId, Vec<StepId>>,
    steps_at: FxHashMap<(WarpId, Pc), Vec<StepId>>,
    writes_to_line: FxHashMap<u64, Vec<AccessId>>,
    /// The count at which each warp last began each instruction. One that waits for other lanes takes effect later.
    begun_at: FxHashMap<(WarpId, Pc), u64>,
    gap: Option<Gap>,
}

/// How many words the log takes for one result in all lanes.
fn words_of(launch: &Launch, result: &Operand) -> usize {
    match result.register().map(|id| launch.program.register(id).ty.bits()) {
        None => 0,
        Some(1) => 1,
        Some(..=32) => LANES,
        Some(_) => 2 * LANES,
    }
}

fn lines_of(access: &Access) -> impl Iterator<Item = u64> {
    lanes_of(access.lanes).flat_map(|lane| lines_at(access.addresses[lane], access.size.into()))
}

fn lines_at(address: u64, size: u64) -> Range<u64> {
    address / LINE..address.saturating_add(size).div_ceil(LINE)
}

impl Log {
    pub fn new(launch: &Arc<Launch>, cluster: u64, until: u64, head_bytes: usize) -> Self {
        Self {
            launch: launch.clone(),
            cluster,
            until,
            head_bytes,
            blocks: (0..launch.cluster.volume() as u32).map(|rank| launch.block_of(cluster, rank)).collect(),
            steps: Vec::new(),
            accesses: Vec::new(),
            words: Vec::new(),
            bytes: Vec::new(),
            steps_of_warp: FxHashMap::default(),
            steps_at: FxHashMap::default(),
            writes_to_line: FxHashMap::default(),
            begun_at: FxHashMap::default(),
            gap: None,
        }
    }

    pub fn heap_size(&self) -> usize {
        size_of_val(&self.steps[..]) + size_of_val(&self.accesses[..]) + size_of_val(&self.words[..]) + self.bytes.len()
    }

    pub fn has_gap(&self) -> bool {
        self.gap.is_some()
    }

    pub fn step(&self, id: StepId) -> &LoggedStep {
        &self.steps[id as usize]
    }

    pub fn instruction(&self, id: StepId) -> &Instruction {
        self.launch.program.instruction(self.step(id).pc)
    }

    pub fn position(&self, id: StepId) -> Position {
        Position { launch: self.launch.number, warp: self.step(id).warp, count: self.step(id).count }
    }

    pub fn access(&self, id: AccessId) -> &LoggedAccess {
        &self.accesses[id as usize]
    }

    /// The first step, and the first access, that had not taken effect at a clock.
    pub fn first_at(&self, clock: u64) -> (StepId, AccessId) {
        let step = self.steps.partition_point(|step| step.clock < clock);
        (step as StepId, self.steps.get(step).map_or(self.accesses.len() as AccessId, |step| step.accesses.start))
    }

    /// The clock of a step, or the log's end for the one after its last.
    pub fn clock(&self, id: StepId) -> u64 {
        self.steps.get(id as usize).map_or(self.until, |step| step.clock)
    }

    /// What a step left in one lane of result number `index`: at most its low 64 bits.
    pub fn result(&self, id: StepId, index: usize, lane: usize) -> Option<u64> {
        let results = &self.instruction(id).results;
        let earlier: usize = results[..index].iter().map(|result| words_of(&self.launch, result)).sum();
        let words = &self.words[self.step(id).results as usize + earlier..];
        match words_of(&self.launch, &results[index]) {
            0 => None,
            1 => Some((words[0] >> lane & 1).into()),
            LANES => Some(words[lane].into()),
            _ => Some(u64::from(words[LANES + lane]) << 32 | u64::from(words[lane])),
        }
    }

    /// What one lane's part of memory held after the step that made this access.
    pub fn data(&self, id: AccessId, lane: usize) -> &[u8] {
        let LoggedAccess { access, data, .. } = self.access(id);
        let earlier_lanes = (access.lanes & ((1 << lane) - 1)).count_ones();
        &self.bytes[(data + earlier_lanes * access.size) as usize..][..access.size as usize]
    }

    /// A warp's last step at any of `pcs` before step `before` that `accept` takes.
    pub fn last_step(
        &self,
        warp: WarpId,
        pcs: &[Pc],
        before: StepId,
        accept: impl Fn(&LoggedStep) -> bool,
    ) -> Result<Option<StepId>, Forgotten> {
        let mut last = None;
        for steps in pcs.iter().filter_map(|&pc| self.steps_at.get(&(warp, pc))) {
            let earlier = steps[..steps.partition_point(|&id| id < before)].iter().rev().copied();
            last = earlier.take_while(|&id| Some(id) > last).find(|&id| accept(self.step(id))).or(last);
        }
        let crossed = self.gap.as_ref().filter(|gap| before >= gap.step && last < Some(gap.step));
        let may_be_in_gap = crossed.is_some_and(|gap| pcs.iter().any(|&pc| gap.executed.contains(pc as usize)));
        if may_be_in_gap { Err(Forgotten) } else { Ok(last) }
    }

    /// The steps of one thread before and after step `middle`, each nearest first. They stop at the gap.
    pub fn steps_around(
        &self,
        warp: WarpId,
        lane: usize,
        middle: StepId,
    ) -> (impl Iterator<Item = StepId>, impl Iterator<Item = StepId>) {
        let steps = self.steps_of_warp.get(&warp).map_or(&[][..], Vec::as_slice);
        let (earlier, later) = steps.split_at(steps.partition_point(|&id| id < middle));
        let gap = self.gap.as_ref().map_or(0, |gap| gap.step);
        let is_on_this_side = move |&id: &StepId| (id >= gap) == (middle >= gap);
        let has_lane = move |&id: &StepId| self.step(id).active & 1 << lane != 0;
        (
            earlier.iter().rev().copied().take_while(is_on_this_side).filter(has_lane),
            later.iter().copied().skip_while(move |&id| id == middle).take_while(is_on_this_side).filter(has_lane),
        )
    }

    /// The last write to any of these bytes before access `before`, with the lane that made it. The thread matters only
    /// for local memory, of which each has its own.
    pub fn last_write(
        &self,
        (warp, lane): (WarpId, usize),
        address: u64,
        size: u64,
        before: AccessId,
    ) -> Result<Option<(AccessId, usize)>, Forgotten> {
        let is_private = self.launch.program.layout.space_of(address) == AddressSpace::Local;
        let writer = |id: AccessId| {
            let LoggedAccess { access, step, .. } = self.access(id);
            let lanes = match is_private {
                true if self.step(*step).warp != warp => return None,
                true => 1 << lane,
                false => Mask::MAX,
            };
            Some((id, access.last_writer(overlapping_lanes(access, address, size) & lanes)?))
        };
        let last_in_line = |line| {
            let writes = self.writes_to_line.get(&line)?;
            writes[..writes.partition_point(|&id| id < before)].iter().rev().find_map(|&id| writer(id))
        };
        let last = lines_at(address, size).filter_map(last_in_line).max();
        let crossed =
            self.gap.as_ref().filter(|gap| before >= gap.access && last.is_none_or(|(id, _)| id < gap.access));
        let may_be_in_gap =
            crossed.is_some_and(|gap| lines_at(address, size).any(|line| gap.written_lines.contains(&line)));
        if may_be_in_gap { Err(Forgotten) } else { Ok(last) }
    }

    /// Starts the gap, which ends in time for about as many steps as have been kept.
    fn open_gap(&mut self, clock: u64) {
        let until = self.until.saturating_sub(self.steps.len() as u64);
        self.gap = (until > clock).then(|| Gap {
            step: self.steps.len() as StepId,
            access: self.accesses.len() as AccessId,
            until,
            executed: FixedBitSet::with_capacity(self.launch.program.instructions.len()),
            written_lines: FxHashSet::default(),
        });
    }

    fn keep(&mut self, step: &Step, accesses: &[Access]) {
        let id = self.steps.len() as StepId;
        let warp = step.warp.id;
        let first_access = self.accesses.len() as AccessId;
        self.steps.push(LoggedStep {
            pc: step.pc,
            warp,
            depth: step.depth,
            lanes: step.lanes,
            active: step.active,
            clock: step.clock,
            count: self.begun_at.get(&(warp, step.pc)).copied().unwrap_or(step.count),
            results: self.words.len() as u32,
            accesses: first_access..first_access + accesses.len() as AccessId,
        });
        self.steps_of_warp.entry(warp).or_default().push(id);
        self.steps_at.entry((warp, step.pc)).or_default().push(id);
        let instruction = step.warp.launch.program.instruction(step.pc);
        for result in &instruction.results {
            self.keep_result(step, result);
        }
        let reads_map = matches!(
            instruction.operation,
            Operation::AsyncCopy(AsyncCopy::TensorLoad { .. } | AsyncCopy::TensorStore { .. })
        );
        let mut lanes_seen = 0;
        for access in accesses {
            // Each lane of a tensor copy reads its map first.
            let is_map = reads_map && access.lanes & lanes_seen == 0;
            lanes_seen |= access.lanes;
            self.keep_access(step, access, is_map);
        }
    }

    fn keep_result(&mut self, step: &Step, result: &Operand) {
        let Some(id) = result.register() else { return };
        let slot = step.warp.launch.program.slot(id);
        let values = (0..LANES).map(|lane| step.warp.registers.get(slot, lane));
        match words_of(step.warp.launch, result) {
            1 => self.words.push(values.rev().fold(0, |mask, value| mask << 1 | (value & 1) as u32)),
            LANES => self.words.extend(values.map(|value| value as u32)),
            _ => {
                self.words.extend(values.clone().map(|value| value as u32));
                self.words.extend(values.map(|value| (value >> 32) as u32));
            }
        }
    }

    fn keep_access(&mut self, step: &Step, access: &Access, is_map: bool) {
        let id = self.accesses.len() as AccessId;
        let data = self.bytes.len() as u32;
        self.accesses.push(LoggedAccess { access: access.clone(), step: self.steps.len() as StepId - 1, data });
        let is_write = access.kind != AccessKind::Read;
        for lane in lanes_of(access.lanes).filter(|_| is_write || is_map) {
            let start = self.bytes.len();
            self.bytes.resize(start + access.size as usize, 0);
            // Only a bad write that the user lets through has no memory, and nothing reads what it wrote.
            _ = step.warp.peek(lane, access.addresses[lane], &mut self.bytes[start..]);
        }
        for line in lines_of(access).filter(|_| is_write) {
            let writes = self.writes_to_line.entry(line).or_default();
            if writes.last() != Some(&id) {
                writes.push(id);
            }
        }
    }
}

impl Probe for Log {
    fn next_of_interest(&self, warp: WarpId, pc: Pc) -> Pc {
        if self.blocks.contains(&warp.block) { pc } else { Pc::MAX }
    }

    /// Naming one warp keeps a fast-forward from passing over that warp's whole cluster.
    fn only_warp(&self) -> Option<WarpId> {
        Some(WarpId { block: self.blocks[0], warp: 0 })
    }

    fn before(&mut self, step: &Step) -> Option<Match> {
        if step.warp.launch.program.instruction(step.pc).effects.collective.is_some() {
            self.begun_at.insert((step.warp.id, step.pc), step.count);
        }
        None
    }

    fn after(&mut self, step: &Step, accesses: &[Access]) -> Option<Match> {
        if self.gap.is_none() && self.heap_size() > self.head_bytes {
            self.open_gap(step.clock);
        }
        match self.gap.as_mut().filter(|gap| step.clock < gap.until) {
            Some(gap) => {
                gap.executed.insert(step.pc as usize);
                let writes = accesses.iter().filter(|access| access.kind != AccessKind::Read);
                gap.written_lines.extend(writes.flat_map(lines_of));
            }
            None => self.keep(step, accesses),
        }
        None
    }
}
