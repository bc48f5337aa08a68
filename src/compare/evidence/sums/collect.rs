//! Finding the float sums that several threads add to, and their addends, by watching a run.
//!
//! A thread adds with an atomic, with a bulk reduction, in a loop round `atom.cas`, or by a load and a store under a lock.
//! The last two are known by their values: what is stored is the result of one of the thread's recent additions.

use std::cell::OnceCell;
use std::ops::ControlFlow;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::reorder::{Addend, Addition, Estimate, Interval, add};
use crate::compare::operands::{self, Sources, numbers_in, part, peek};
use crate::compare::rerun::{Steering, writes};
use crate::ir::{AsyncCopy, AtomicOp, FloatForm, FloatOp, Instruction, Operation, Pc};
use crate::machine::memory::{Access, AccessKind, AddressSpace};
use crate::machine::{Event, Memory, Observer, PcSet, Program, Step, WarpId, lanes_of};
use crate::ptx::{Kind, Type};
use crate::trace::Scalar;

/// With these limits the sums take at most about 1 GiB. What does not fit is left without evidence.
const MOST_SUMS: usize = 1 << 22;
const MOST_ADDENDS: usize = 1 << 25;
/// How many of a warp's additions are remembered, in case their results are stored.
const RECENT_ADDITIONS: usize = 1 << 14;

/// Where and when a thread added to a sum.
#[derive(Clone, Copy)]
pub struct Adder {
    pub warp: WarpId,
    pub lane: u8,
    pub clock: u64,
}

pub struct Sum {
    pub address: u64,
    pub ty: Type,
    uses_global_adders: bool,
    initial: Option<u64>,
    addends: SmallVec<[Addend; 2]>,
    /// The bits that the addends have come to.
    pub total: u64,
    pub last: Adder,
    /// Whether threads that could have come in another order have added to it.
    is_contended: bool,
    estimate: OnceCell<Estimate>,
}

impl Sum {
    fn new(address: u64, ty: Type, total: u64, last: Adder, addends: SmallVec<[Addend; 2]>) -> Self {
        Self {
            address,
            ty,
            uses_global_adders: false,
            initial: None,
            addends,
            total,
            last,
            is_contended: false,
            estimate: OnceCell::new(),
        }
    }

    fn addition(&self) -> Addition<'_> {
        let Self { ty, uses_global_adders, initial, .. } = *self;
        Addition { ty, uses_global_adders, initial, addends: &self.addends }
    }

    fn estimate(&self) -> Estimate {
        *self.estimate.get_or_init(|| self.addition().estimate(self.total))
    }

    /// The results that are accepted without a second look.
    pub fn interval(&self) -> Interval {
        self.estimate().accepted()
    }

    /// Whether another order can give this result. `None` if that is too close to call.
    pub fn allows(&self, result: f64) -> Option<bool> {
        self.addition().allows(self.estimate(), result)
    }
}

fn addend(step: &Step, bits: u64) -> Addend {
    Addend { bits, progress: step.count.try_into().unwrap_or(u32::MAX) }
}

/// How an instruction takes part in sums.
#[derive(Clone, Copy)]
enum Part {
    /// `atom.add` or `red.add`, with its type, and whether it may flush subnormals.
    Atomic(Type, bool),
    /// A bulk reduction that adds. A tensor map, and not the instruction, may hold the type.
    Bulk(Option<Type>),
    Arithmetic(FloatOp, FloatForm),
    Store,
    CompareAndSwap,
    /// Any other atomic with a result, which may be taking a lock.
    Lock,
}

fn part_of(instruction: &Instruction) -> Option<Part> {
    match instruction.operation {
        Operation::Atomic(atomic) => match atomic.op {
            AtomicOp::Add if atomic.ty.kind() == Kind::Float => Some(Part::Atomic(atomic.ty, !atomic.keeps_subnormals)),
            AtomicOp::CompareAndSwap => Some(Part::CompareAndSwap),
            _ => (!instruction.writes.is_empty()).then_some(Part::Lock),
        },
        Operation::AsyncCopy(AsyncCopy::Bulk { reduction: Some((AtomicOp::Add, ty)), .. }) => {
            (ty.kind() == Kind::Float).then_some(Part::Bulk(Some(ty)))
        }
        Operation::AsyncCopy(AsyncCopy::TensorStore { reduction: Some(AtomicOp::Add), .. }) => Some(Part::Bulk(None)),
        Operation::Float(op @ (FloatOp::Add | FloatOp::Sub | FloatOp::Fma { .. }), form) => {
            Some(Part::Arithmetic(op, form))
        }
        Operation::Store(store) if !store.is_param => Some(Part::Store),
        _ => None,
    }
}

/// Whether it combines values with those in memory, though it is not an `atom` or a `red`.
pub fn is_asynchronous_reduction(instruction: &Instruction) -> bool {
    matches!(
        instruction.operation,
        Operation::AsyncCopy(
            AsyncCopy::Bulk { reduction: Some(_), .. }
                | AsyncCopy::TensorStore { reduction: Some(_), .. }
                | AsyncCopy::FromRegisters { reduction: Some(_), .. }
        )
    )
}

#[derive(Default)]
struct WarpState {
    /// The two terms of each recent addition, by its lane, type and result.
    additions: FxHashMap<(usize, Type, u64), [u64; 2]>,
    may_hold_lock: bool,
}

pub struct Collector<'a> {
    /// Memory as the usual run leaves it, for the types of its buffers.
    usual: &'a Memory,
    parts: FxHashMap<Pc, Part>,
    marks: PcSet,
    /// The types that the program's arithmetic adds in.
    added_types: Vec<Type>,
    sources: Sources,
    /// For a float atomic, what each address held before the present step.
    found: FxHashMap<u64, u64>,
    warps: FxHashMap<WarpId, WarpState>,
    sums: Vec<Sum>,
    /// The latest sum at each address. Shared addresses come with their cluster.
    open: FxHashMap<(u64, u64), u32>,
    addend_count: usize,
}

impl<'a> Collector<'a> {
    /// `None` if the program has no way to share a sum between threads.
    pub fn new(program: &Program, usual: &'a Memory) -> Option<Self> {
        let mut parts: FxHashMap<Pc, Part> =
            program.ir.all_code().filter_map(|pc| Some((pc, part_of(program.ir.instruction(pc))?))).collect();
        let mut added_types = Vec::new();
        for part in parts.values() {
            if let Part::Arithmetic(_, form) = part
                && !added_types.contains(&numbers_in(form.ty).0)
            {
                added_types.push(numbers_in(form.ty).0);
            }
        }
        if added_types.is_empty() || !parts.values().any(|part| matches!(part, Part::CompareAndSwap | Part::Lock)) {
            parts.retain(|_, part| matches!(part, Part::Atomic(..) | Part::Bulk(_)));
        }
        let marks = PcSet::new(program, |pc| parts.contains_key(&pc));
        (!parts.is_empty()).then(|| Self {
            usual,
            parts,
            marks,
            added_types,
            sources: Sources::default(),
            found: FxHashMap::default(),
            warps: FxHashMap::default(),
            sums: Vec::new(),
            open: FxHashMap::default(),
            addend_count: 0,
        })
    }

    /// The sums whose order can vary.
    pub fn finish(mut self) -> Vec<Sum> {
        self.sums.retain(|sum| sum.is_contended);
        self.sums
    }

    /// `None` for a thread's own memory.
    fn key(step: &Step, address: u64) -> Option<(u64, u64)> {
        let launch = step.warp.launch;
        match launch.program.layout.space_of(address) {
            AddressSpace::Global => Some((0, address)),
            AddressSpace::Cluster => Some((launch.cluster_of(step.warp.id.block).0, address)),
            _ => None,
        }
    }

    /// The open sum at an address, unless something else has been stored there since.
    fn open_sum(&mut self, key: (u64, u64), ty: Type, holds: impl Fn(u64) -> bool) -> Option<&mut Sum> {
        let sum = &mut self.sums[*self.open.get(&key)? as usize];
        (sum.ty == ty && holds(sum.total) && self.addend_count < MOST_ADDENDS).then_some(sum)
    }

    fn begin(&mut self, key: (u64, u64), sum: Sum) {
        if self.sums.len() < MOST_SUMS && self.addend_count < MOST_ADDENDS {
            self.open.insert(key, self.sums.len() as u32);
            self.sums.push(sum);
        }
    }

    /// Notes that an atomic has added to `old`. Returns what that gave.
    fn add_atomically(&mut self, step: &Step, lane: usize, address: u64, term: Term, old: u64) -> u64 {
        let Term { ty, uses_global_adders, bits } = term;
        let total = add(ty, uses_global_adders, old, bits);
        let Some(key) = Self::key(step, address) else { return total };
        let adder = Adder { warp: step.warp.id, lane: lane as u8, clock: step.clock };
        if let Some(sum) = self.open_sum(key, ty, |total| total == old) {
            sum.is_contended |= (sum.last.warp, sum.last.lane) != (adder.warp, adder.lane);
            sum.addends.push(addend(step, bits));
            (sum.total, sum.last) = (total, adder);
        } else {
            let sum = Sum::new(address, ty, total, adder, smallvec::smallvec![addend(step, bits)]);
            self.begin(key, Sum { uses_global_adders, initial: Some(old), ..sum });
        }
        self.addend_count += 1;
        total
    }

    fn note_atomic(&mut self, step: &Step, accesses: &[Access], packed: Type, may_flush: bool) {
        let (ty, count) = numbers_in(packed);
        for (access, lane) in writes(accesses) {
            let is_global = step.warp.launch.program.layout.space_of(access.addresses[lane]) == AddressSpace::Global;
            let uses_global_adders = is_global && (may_flush || ty != Type::F32);
            for index in 0..access.size / ty.size() as u32 {
                let address = access.addresses[lane] + u64::from(index) * ty.size() as u64;
                let bits = part(ty, self.sources.get((index / count) as usize, lane), index % count);
                let Some(&old) = self.found.get(&address) else { continue };
                let total = self.add_atomically(step, lane, address, Term { ty, uses_global_adders, bits }, old);
                self.found.insert(address, total);
            }
        }
    }

    /// A bulk reduction reads pieces of shared memory, and then adds them all to one stretch.
    fn note_bulk(&mut self, step: &Step, accesses: &[Access], ty: Option<Type>) {
        let mut pending: Vec<u8> = Vec::new();
        for (access, lane) in accesses.iter().flat_map(|access| lanes_of(access.lanes).map(move |lane| (access, lane)))
        {
            let (address, size) = (access.addresses[lane], access.size as usize);
            if access.kind == AccessKind::Read {
                if step.warp.launch.program.layout.space_of(address) == AddressSpace::Cluster {
                    let end = pending.len();
                    pending.resize(end + size, 0);
                    step.warp.peek(lane, address, &mut pending[end..]);
                }
                continue;
            }
            let ty = ty.or_else(|| self.usual.region_at(address)?.ty).filter(|ty| ty.kind() == Kind::Float);
            let terms: Vec<u8> = pending.drain(..size.min(pending.len())).collect();
            let Some((ty, _)) = ty.map(numbers_in) else { continue };
            for (address, bytes) in (address..).step_by(ty.size()).zip(terms.chunks_exact(ty.size())) {
                let term = Term { ty, uses_global_adders: ty != Type::F32, bits: Scalar::from_bytes(ty, bytes).bits };
                let open = Self::key(step, address).and_then(|key| Some(self.open_sum(key, ty, |_| true)?.total));
                let Some(now) = peek(step, lane, address, ty.size()) else { continue };
                // What was there has been overwritten, so find a value that leads to the new one.
                let leads_here = |&old: &u64| add(ty, term.uses_global_adders, old, term.bits) == now;
                let difference = add(ty, false, now, term.bits ^ 1 << (ty.bits() - 1));
                let likely = [0, difference, difference.wrapping_add(1), difference.wrapping_sub(1)];
                if let Some(old) = open.into_iter().chain(likely).find(leads_here) {
                    self.add_atomically(step, lane, address, term, old);
                }
            }
        }
    }

    fn note_arithmetic(&mut self, step: &Step, op: FloatOp, form: FloatForm) {
        let Some(result) = operands::instruction(step).results.first() else { return };
        let (ty, count) = numbers_in(form.ty);
        let additions = &mut self.warps.entry(step.warp.id).or_default().additions;
        if additions.len() > RECENT_ADDITIONS {
            additions.clear();
        }
        for lane in lanes_of(step.active) {
            for index in 0..count {
                let source = |number| part(ty, self.sources.get(number, lane), index);
                let terms = match op {
                    FloatOp::Add => [source(0), source(1)],
                    FloatOp::Sub => [source(0), source(1) ^ form.arithmetic.format.sign_bit()],
                    _ => [form.arithmetic.mul(source(0), source(1)), source(2)],
                };
                additions.insert((lane, ty, part(ty, step.value(result, lane), index)), terms);
            }
        }
    }

    /// Notes a store or a successful `cas`, each number of which may be a sum that the thread has just added to.
    fn note_store(&mut self, step: &Step, access: &Access, lane: usize) {
        for index in 0..self.added_types.len() {
            let ty = self.added_types[index];
            let addresses = (access.addresses[lane]..).step_by(ty.size()).take(access.size as usize / ty.size());
            for address in addresses {
                let Some((key, total)) = Self::key(step, address).zip(peek(step, lane, address, ty.size())) else {
                    return;
                };
                let Some(warp) = self.warps.get(&step.warp.id) else { return };
                let Some(&terms) = warp.additions.get(&(lane, ty, total)) else { continue };
                let may_hold_lock = warp.may_hold_lock;
                let adder = Adder { warp: step.warp.id, lane: lane as u8, clock: step.clock };
                if let Some(sum) = self.open_sum(key, ty, |old| terms.contains(&old)) {
                    // Threads of one block that take no lock are kept in order by barriers.
                    let is_other_thread = (sum.last.warp, sum.last.lane) != (adder.warp, adder.lane);
                    sum.is_contended |= sum.last.warp.block != adder.warp.block || is_other_thread && may_hold_lock;
                    sum.addends.push(addend(step, terms[usize::from(terms[0] == sum.total)]));
                    (sum.total, sum.last) = (total, adder);
                } else {
                    let addends = terms.map(|bits| addend(step, bits)).into();
                    self.begin(key, Sum::new(address, ty, total, adder, addends));
                }
                self.addend_count += 1;
            }
        }
    }
}

/// One float that an atomic adds.
#[derive(Clone, Copy)]
struct Term {
    ty: Type,
    uses_global_adders: bool,
    bits: u64,
}

impl Observer for Collector<'_> {
    fn next_of_interest(&self, _: WarpId, pc: Pc) -> Pc {
        self.marks.next(pc)
    }

    fn before(&mut self, step: &Step) -> ControlFlow<()> {
        match self.parts[&step.pc] {
            Part::Atomic(packed, _) => {
                self.sources.read(step);
                self.found.clear();
                let (ty, count) = numbers_in(packed);
                let numbers = operands::instruction(step).sources.len() * count as usize;
                for lane in lanes_of(step.active) {
                    let Some(first) = step.address(lane) else { continue };
                    let addresses = (first..).step_by(ty.size()).take(numbers);
                    self.found.extend(addresses.filter_map(|at| Some((at, peek(step, lane, at, ty.size())?))));
                }
            }
            Part::Arithmetic(..) | Part::CompareAndSwap => self.sources.read(step),
            Part::Bulk(_) | Part::Store | Part::Lock => {}
        }
        ControlFlow::Continue(())
    }

    fn after(&mut self, step: &Step, accesses: &[Access]) -> ControlFlow<()> {
        let part = self.parts[&step.pc];
        if let Part::CompareAndSwap | Part::Lock = part {
            self.warps.entry(step.warp.id).or_default().may_hold_lock = true;
        }
        match part {
            Part::Atomic(ty, may_flush) => self.note_atomic(step, accesses, ty, may_flush),
            Part::Bulk(ty) => self.note_bulk(step, accesses, ty),
            Part::Arithmetic(op, form) => self.note_arithmetic(step, op, form),
            Part::Store => writes(accesses).for_each(|(access, lane)| self.note_store(step, access, lane)),
            Part::CompareAndSwap => {
                let Some(found) = operands::instruction(step).results.first() else { return ControlFlow::Continue(()) };
                for (access, lane) in writes(accesses) {
                    if step.value(found, lane) == self.sources.get(0, lane) {
                        self.note_store(step, access, lane);
                    }
                }
            }
            Part::Lock => {}
        }
        ControlFlow::Continue(())
    }

    fn event(&mut self, step: &Step, event: Event) {
        if event == (Event::Exit { live: 0 }) {
            self.warps.remove(&step.warp.id);
        }
    }
}

impl Steering for Collector<'_> {}
