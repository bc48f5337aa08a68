//! Following a suspect value until it is used or thrown away.
//!
//! A checker marks bits of a register with their origin. From then on the warp is followed instruction by instruction,
//! until none of its registers is marked. Marks pass through arithmetic as [`super::propagate`] says, through shuffles
//! and the arguments of calls, through shared and local memory, and through matrix instructions as
//! [`super::fragments`] says.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::finding::{Draft, Part};
use super::fragments::{self, Marks, Product};
use super::propagate;
use super::site::{Role, Site, Sites, Source};
use super::spot::Spot;
use super::touch::{Area, Touch};
use super::watch::{Here, Moment, Start, renew};
use crate::machine::memory::AccessKind;
use crate::machine::{LANES, Lanes, Mask, Pc, Position, RegisterId, first_lane, lanes_of};
use crate::ptx::Operand;

/// The instruction that made suspect values, and for each lane something that the checker wants to say about it.
pub struct Origin {
    pub spot: Spot,
    pub position: Position,
    pub details: Lanes<u64>,
}

#[derive(Clone)]
pub struct Taint {
    pub origin: Rc<Origin>,
    lane: u8,
    /// The suspect bits; never none.
    pub bits: u128,
    /// Whether it went through arithmetic, and was not just moved about.
    pub is_computed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Branch,
    Address,
    /// In global memory.
    Store,
    Print,
    /// By an instruction through which it cannot be followed.
    Opaque,
}

impl Taint {
    pub fn new(origin: &Rc<Origin>, lane: usize, bits: u128) -> Self {
        Self { origin: origin.clone(), lane: lane as u8, bits, is_computed: false }
    }

    pub fn detail(&self) -> u64 {
        self.origin.details[usize::from(self.lane)]
    }

    pub fn with_bits(&self, bits: u128) -> Option<Self> {
        (bits != 0).then(|| Self { bits, ..self.clone() })
    }

    pub fn computed(&self, bits: u128) -> Option<Self> {
        (bits != 0).then(|| Self { bits, is_computed: true, ..self.clone() })
    }

    /// The bits of both, with the origin of the first.
    pub fn join(first: Option<Self>, second: Option<Self>) -> Option<Self> {
        match (first, second) {
            (Some(a), Some(b)) => Some(Self { bits: a.bits | b.bits, is_computed: a.is_computed | b.is_computed, ..a }),
            (a, b) => a.or(b),
        }
    }

    /// A finding at the origin, with its use by a lane at `step` as the second side.
    pub fn draft(&self, step: Here, summary: String, action: &str, user: usize, how: Use) -> Draft {
        let (Origin { spot, position, .. }, lane) = (&*self.origin, usize::from(self.lane));
        let usage = match how {
            Use::Branch => "acts on a condition that depends on it",
            Use::Address => "uses an address that depends on it",
            Use::Store => "writes a value that depends on it to global memory",
            Use::Print => "prints a value that depends on it",
            Use::Opaque => "passes it on",
        };
        let sides =
            vec![Part::new(*spot, position.warp, lane, action), Part::new(step.spot, step.warp.id, user, usage)];
        Draft { summary, position: *position, lane, sides }
    }
}

/// Told of each use, with the lane that makes it.
pub type Sink = fn(&mut Moment, &Taint, usize, Use);

#[derive(Default)]
struct Row {
    lanes: Mask,
    taints: [Option<Taint>; LANES],
}

/// The marked registers of a warp.
#[derive(Default)]
pub struct Marked(FxHashMap<RegisterId, Box<Row>>);

impl Marked {
    pub fn get(&self, source: Source, lane: usize) -> Option<&Taint> {
        self.of(source.register()?, lane)
    }

    pub fn of(&self, id: RegisterId, lane: usize) -> Option<&Taint> {
        self.0.get(&id)?.taints[lane].as_ref()
    }

    /// The lanes in which any of these is marked.
    pub fn lanes<'a>(&self, ids: impl IntoIterator<Item = &'a RegisterId>) -> Mask {
        ids.into_iter().filter_map(|id| self.0.get(id)).fold(0, |lanes, row| lanes | row.lanes)
    }

    /// The lanes in which a register is marked, with their marks.
    pub fn each(&self, source: Source) -> impl Iterator<Item = (usize, &Taint)> {
        let row = source.register().and_then(|id| self.0.get(&id));
        row.into_iter().flat_map(|row| lanes_of(row.lanes).filter_map(|lane| Some((lane, row.taints[lane].as_ref()?))))
    }

    /// Adds to the marks that are there.
    fn mark(&mut self, id: RegisterId, lane: usize, taint: Taint) {
        let row = self.0.entry(id).or_default();
        (row.lanes, row.taints[lane]) = (row.lanes | 1 << lane, Taint::join(row.taints[lane].take(), Some(taint)));
    }

    fn clear(&mut self, id: RegisterId, lanes: Mask) {
        let Some(row) = self.0.get_mut(&id) else { return };
        lanes_of(row.lanes & lanes).for_each(|lane| row.taints[lane] = None);
        row.lanes &= !lanes;
        if row.lanes == 0 {
            self.0.remove(&id);
        }
    }
}

/// Marked bytes of a cluster's shared memory and of its threads' local memory, by address and thread.
type Spilled = FxHashMap<(u64, u32), Taint>;

pub struct Tracker {
    warps: Vec<Marked>,
    clusters: Vec<Spilled>,
    /// For each `ld.param` and `st.param` of a call, made-up registers that stand for what it passes.
    passed: FxHashMap<Pc, SmallVec<[RegisterId; 1]>>,
}

impl Tracker {
    pub fn new(sites: &Sites) -> Self {
        Self { warps: Vec::new(), clusters: Vec::new(), passed: passed_values(sites) }
    }

    pub fn start(&mut self, start: &Start) {
        renew(&mut self.warps, &start.warps, |warp| warp.0.clear());
        renew(&mut self.clusters, &(start.cluster..start.cluster + 1), Spilled::clear);
    }

    pub fn marked(&self, at: &Moment) -> &Marked {
        &self.warps[at.seat.warp]
    }

    /// Adds to the marks of a register, or with `None` takes them away.
    pub fn set(&mut self, at: &mut Moment, register: Source, lane: usize, taint: Option<Taint>) {
        let (Some(id), marked) = (register.register(), &mut self.warps[at.seat.warp]) else { return };
        match taint {
            Some(taint) => marked.mark(id, lane, taint),
            None => marked.clear(id, 1 << lane),
        }
        at.follow(!marked.0.is_empty());
    }

    /// Passes marks from an instruction's sources to its results, apart from what goes through memory.
    #[inline]
    pub fn before(&mut self, at: &mut Moment, sink: Sink) {
        if !self.warps[at.seat.warp].0.is_empty() {
            self.pass_on(at, sink);
        }
    }

    fn pass_on(&mut self, at: &mut Moment, sink: Sink) {
        let (marked, site, step) = (&mut self.warps[at.seat.warp], at.site, at.step);
        let (info, mut results) = (site.info, Marks::new());
        let mut report = |sources: &[RegisterId], lanes: Mask, how| {
            let lanes = marked.lanes(sources) & lanes;
            if let Some(taint) = sources.iter().find_map(|&id| marked.of(id, first_lane(lanes)).filter(|_| lanes != 0))
            {
                sink(at, taint, first_lane(lanes), how);
            }
        };
        let is_arithmetic = !info.writes.is_empty() && !info.stores;
        if !is_arithmetic {
            report(info.guard.as_slice(), step.lanes, Use::Branch);
        }
        for part in site.addresses().flat_map(|operand| site.parts(operand)) {
            report(part.register().as_slice(), step.active, Use::Address);
        }
        match (site.role, self.passed.get(&step.pc)) {
            _ if site.opcode() == "brx" => report(&info.reads, step.active, Use::Branch),
            _ if site.opcode() == "movmatrix" => fragments::transposed(site, marked, &mut results),
            _ if let Some(product) = Product::of(site) => match product.has_lines() {
                true => product.results(step.warp.registers, marked, &mut results),
                false => report(&info.reads, step.active, Use::Opaque),
            },
            (_, Some(passed)) => {
                let (is_load, own) = (site.opcode() == "ld", site.parts(usize::from(site.opcode() == "st")));
                for (own, &passed) in own.iter().map(|own| own.register()).zip(passed) {
                    let (from, to) = if is_load { (Some(passed), own) } else { (own, Some(passed)) };
                    let moved = |lane| Some((to?, lane, marked.of(from?, lane)?.clone()));
                    results.extend(lanes_of(step.active).filter_map(moved));
                    marked.clear(passed, step.active);
                }
            }
            (Role::Other | Role::Collective | Role::BlockBarrier, _) if is_arithmetic => {
                propagate::results(site, &step, marked, &mut results)
            }
            _ => {}
        }
        // Whether a guarded instruction ran at all is as suspect as its guard.
        for lane in lanes_of(marked.lanes(&info.guard) & step.lanes).filter(|_| is_arithmetic) {
            let guard = info.guard.and_then(|guard| marked.of(guard, lane)?.computed(u128::MAX));
            results.extend(info.writes.iter().filter_map(|&id| Some((id, lane, guard.clone()?))));
        }
        info.writes.iter().for_each(|&id| marked.clear(id, step.active));
        results.into_iter().for_each(|(id, lane, taint)| marked.mark(id, lane, taint));
        at.follow(!marked.0.is_empty());
    }

    /// Passes marks to and from memory. Returns the marks on what each lane writes.
    #[inline]
    pub fn touch(&mut self, at: &mut Moment, touch: &Touch, sink: Sink) -> Vec<(usize, Taint)> {
        if self.is_idle(at) { Vec::new() } else { self.move_marks(at, touch, sink) }
    }

    /// Whether nothing that the warp can reach is marked.
    #[inline]
    pub fn is_idle(&self, at: &Moment) -> bool {
        self.warps[at.seat.warp].0.is_empty() && self.clusters[at.seat.cluster].is_empty()
    }

    fn move_marks(&mut self, at: &mut Moment, touch: &Touch, sink: Sink) -> Vec<(usize, Taint)> {
        let (site, data, mut read, mut written) = (at.site, fragments::stored(at.site, touch), Vec::new(), Vec::new());
        let is_spilled = !matches!(touch.area, Area::Global(_)) && !self.clusters[at.seat.cluster].is_empty();
        let is_marked = data.iter().any(|part| self.marked(at).lanes(&part.register()) != 0);
        for lane in lanes_of(touch.lanes).filter(|_| is_spilled || is_marked) {
            let old = if touch.kind == AccessKind::Write { None } else { self.spilled(at, touch, lane) };
            if touch.kind != AccessKind::Read {
                let (pieces, marked) = (fragments::pieces(site, touch, lane, data), self.marked(at));
                let stored = pieces.iter().map(|piece| piece.stored(marked.get(piece.register, piece.lane)?));
                let mut new = stored.fold(None, Taint::join);
                if touch.kind == AccessKind::Atomic && !site.has("exch") {
                    new = Taint::join(old.clone(), new).and_then(|taint| taint.computed(u128::MAX));
                }
                self.spill(at, touch, lane, new.as_ref());
                written.extend(new.map(|taint| (lane, taint)));
            }
            read.extend(old.map(|taint| (lane, taint)));
        }
        if !self.load(at, touch, &read) {
            let how = if site.opcode() == "call" { Use::Print } else { Use::Opaque };
            read.iter().for_each(|(lane, taint)| sink(at, taint, *lane, how));
        }
        written
    }

    /// The marks on what a lane reads from shared or local memory.
    pub fn spilled(&self, at: &Moment, touch: &Touch, lane: usize) -> Option<Taint> {
        let spilled = &self.clusters[at.seat.cluster];
        let bytes = (0..touch.size).filter(|_| !matches!(touch.area, Area::Global(_)) && !spilled.is_empty());
        let of = |byte| spilled.get(&key(at, touch, lane, byte))?.with_bits(0xff << (8 * (byte % 16)));
        bytes.map(of).fold(None, Taint::join)
    }

    /// Marks an instruction's results, given the marks on what lanes read. False if it does not read into registers.
    pub fn load(&mut self, at: &mut Moment, touch: &Touch, read: &[(usize, Taint)]) -> bool {
        let (site, marked) = (at.site, &mut self.warps[at.seat.warp]);
        match site.role {
            _ if read.is_empty() || site.opcode() == "red" => return true,
            Role::Load | Role::Atomic | Role::MatrixMove => {
                for (lane, taint) in read {
                    for piece in fragments::pieces(site, touch, *lane, site.parts(0)) {
                        let own = piece.register.register().zip(piece.loaded(taint));
                        own.into_iter().for_each(|(id, taint)| marked.mark(id, piece.lane, taint));
                    }
                }
            }
            _ if let Some(product) = Product::of(site) => {
                product.read(touch, read).into_iter().for_each(|(id, lane, taint)| marked.mark(id, lane, taint))
            }
            _ => return false,
        }
        at.follow(!marked.0.is_empty());
        true
    }

    /// Sets the marks on what a lane writes to shared or local memory. A byte with any good bit counts as good.
    pub fn spill(&mut self, at: &Moment, touch: &Touch, lane: usize, taint: Option<&Taint>) {
        let spilled = &mut self.clusters[at.seat.cluster];
        for byte in (0..touch.size).filter(|_| !matches!(touch.area, Area::Global(_))) {
            match taint.filter(|taint| (taint.bits >> (8 * (byte % 16))) as u8 == 0xff) {
                Some(taint) => spilled.insert(key(at, touch, lane, byte), taint.clone()),
                None => spilled.remove(&key(at, touch, lane, byte)),
            };
        }
    }
}

fn key(at: &Moment, touch: &Touch, lane: usize, byte: usize) -> (u64, u32) {
    let thread = if touch.area == Area::Local { at.seat.warp * LANES + lane } else { 0 };
    (touch.addresses[lane] + byte as u64, thread as u32)
}

/// A caller and its callee name a parameter differently, so it is known by function, place in the signature and offset.
fn passed_values<'s>(sites: &'s Sites) -> FxHashMap<Pc, SmallVec<[RegisterId; 1]>> {
    let (program, mut numbers, mut passed) = (sites.program, FxHashMap::default(), FxHashMap::default());
    let place_in_call = |call: &'s Site, name: &str| {
        let operands = call.syntax.operands.iter();
        let mut lists =
            operands.clone().flat_map(|list| if let Operand::List(items) = list { &items[..] } else { &[] });
        Some((operands.clone().find_map(Operand::name)?, lists.position(|item| item.name() == Some(name))?))
    };
    for (pc, site) in (0..).zip(&sites.all).filter(|(_, site)| site.role == Role::Parameter) {
        let is_load = site.opcode() == "ld";
        let Some(&Operand::Address { base: Some(name), offset, .. }) = site.syntax.operands.get(usize::from(is_load))
        else {
            continue;
        };
        let own = program.declaration(program.function_at(pc));
        let place = match own.returns.iter().chain(&own.params).position(|variable| variable.name == name) {
            Some(index) => (!own.is_kernel).then_some((own.name.as_str(), index)),
            None => {
                let (earlier, later) = sites.all.split_at(pc as usize);
                let is_call = |site: &&Site| site.opcode() == "call";
                let call = if is_load { earlier.iter().rfind(is_call) } else { later.iter().find(is_call) };
                call.and_then(|call| place_in_call(call, name))
            }
        };
        let Some(place) = place else { continue };
        let number = |index: usize| {
            let next = RegisterId((program.registers.len() + numbers.len()) as u32);
            *numbers.entry((place, offset.wrapping_add((index * site.ty().size()) as i64))).or_insert(next)
        };
        passed.insert(pc, (0..site.parts(usize::from(!is_load)).len()).map(number).collect());
    }
    passed
}
