//! Observers that change the results which a GPU is free to make otherwise, to see what depends on them.

use std::ops::ControlFlow;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::machine::memory::Access;
use crate::machine::{Event, Machine, Marks, Observer, Pc, Program, Slot, Step, WarpId, lanes_of};
use crate::ptx::{Kind, Type};
use crate::trace::Scalar;

/// New values for registers, which can be set only once the machine has stopped.
#[derive(Default)]
pub struct Edits(Vec<(WarpId, Slot, usize, u64)>);

impl Edits {
    /// Gives a lane another result of the step's instruction.
    fn change_result(&mut self, step: &Step, lane: usize, change: impl FnOnce(u64) -> u64) {
        let program = &step.warp.launch.program;
        if let Some(slot) = program.instruction(step.pc).writes.first().map(|&id| program.register(id).slot) {
            self.0.push((step.warp.id, slot, lane, change(step.warp.registers.get(slot, lane))));
        }
    }

    fn stop_if_any(&self) -> ControlFlow<()> {
        if self.0.is_empty() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }

    pub fn apply(&mut self, machine: &mut Machine) {
        for (warp, slot, lane, bits) in self.0.drain(..) {
            machine.registers_mut(warp).into_iter().for_each(|registers| registers.set(slot, lane, bits));
        }
    }
}

pub trait Nudge: Observer {
    fn edits(&mut self) -> &mut Edits;
}

fn marks(program: &Program, pcs: &FxHashMap<Pc, impl Sized>) -> Marks {
    Marks::new(program, |pc| pcs.contains_key(&pc))
}

fn is_debug(program: &Program, pc: Pc) -> bool {
    program.declaration(program.function_at(pc)).is_debug
}

/// The spacing of the floats of this type near `value`, at most.
pub fn step_near(ty: Type, value: f64) -> f64 {
    let fraction_bits = match ty {
        Type::F64 => 52,
        Type::F32 => 23,
        Type::F16 => 10,
        _ => 7,
    };
    value.abs() / 2f64.powi(fraction_bits)
}

/// The float type that an instruction works in, and how many of them an operand holds.
pub fn float_type(program: &Program, pc: Pc) -> Option<(Type, u32)> {
    Some(match program.mnemonic(pc).split('.').find_map(Type::from_name).filter(|ty| ty.kind() == Kind::Float)? {
        Type::F16x2 => (Type::F16, 2),
        Type::Bf16x2 => (Type::Bf16, 2),
        ty => (ty, 1),
    })
}

#[derive(Clone, Copy)]
enum Reading {
    Time,
    Multiprocessor,
    WarpSlot,
    /// Without optimisation, lanes that have parted need not join again.
    ActiveLanes,
    Other,
}

/// Changes what the clocks say, and where threads run.
pub struct DeviceValues {
    readings: FxHashMap<Pc, Reading>,
    marks: Marks,
    seed: u64,
    /// What is added to a time. It only grows.
    delay: u64,
    edits: Edits,
}

impl DeviceValues {
    /// `None` if the program reads no such thing.
    pub fn new(program: &Program, seed: u64) -> Option<Self> {
        use Reading::*;
        let stems = [
            ("%clock", Time),
            ("%globaltimer", Time),
            ("%smid", Multiprocessor),
            ("%warpid", WarpSlot),
            ("%gridid", Other),
            ("%envreg", Other),
            ("%pm", Other),
        ];
        let reading = |pc: Pc| {
            if program.opcode(pc) == "activemask" {
                return is_debug(program, pc).then_some((pc, ActiveLanes));
            }
            let instruction = program.instruction(pc);
            let text = &program.module.text()[instruction.span.clone()];
            let source = text
                .rsplit(',')
                .next()
                .filter(|_| instruction.reads.is_empty() && instruction.address.is_none())?
                .trim();
            // The first two hold the address of the grid's barrier.
            let is_workspace = matches!(source.trim_end_matches([';', ' ']), "%envreg1" | "%envreg2");
            stems.iter().find(|(stem, _)| source.starts_with(stem) && !is_workspace).map(|&(_, reading)| (pc, reading))
        };
        let readings: FxHashMap<_, _> = (0..program.instructions.len() as Pc).filter_map(reading).collect();
        let (marks, delay) = (marks(program, &readings), fastrand::Rng::with_seed(seed).u64(..1 << 62));
        (!readings.is_empty()).then(|| Self { readings, marks, seed, delay, edits: Edits::default() })
    }
}

impl Observer for DeviceValues {
    fn next_of_interest(&self, _: WarpId, pc: Pc) -> Pc {
        self.marks.next(pc)
    }

    fn after(&mut self, step: &Step, _: &[Access]) -> ControlFlow<()> {
        self.delay += 1 + (step.clock + self.seed) % 7 * (self.seed % 4 * 40 + 1);
        for lane in lanes_of(step.active) {
            self.edits.change_result(step, lane, |value| match self.readings[&step.pc] {
                Reading::Time => value.wrapping_add(self.delay),
                Reading::Multiprocessor => (value + self.seed + 1) % u64::from(step.warp.launch.multiprocessors),
                // Programs often take it for an index among the block's warps.
                Reading::WarpSlot if self.seed.is_multiple_of(2) => {
                    (value + 1) % u64::from(step.warp.launch.warps_per_block())
                }
                Reading::WarpSlot => (value + self.seed) % 64,
                Reading::ActiveLanes => 1 << lane,
                Reading::Other => value.wrapping_add(self.seed + 1),
            });
        }
        self.edits.stop_if_any()
    }
}

impl Nudge for DeviceValues {
    fn edits(&mut self) -> &mut Edits {
        &mut self.edits
    }
}

/// Changes the last bits of each sum that was not fused, but takes a product that the driver might have fused into it.
/// A product is known by its value, so it is followed through memory and calls.
pub struct LateFusing {
    /// Each with its type, and whether it is a product.
    sites: FxHashMap<Pc, ((Type, u32), bool)>,
    marks: Marks,
    /// The magnitudes of each warp's products, by lane.
    products: FxHashMap<WarpId, FxHashSet<(usize, u64)>>,
    /// The product that each lane of the present sum takes.
    taken: Vec<(usize, u64)>,
    rng: fastrand::Rng,
    edits: Edits,
}

impl LateFusing {
    /// `None` if the program has no such sums.
    pub fn new(program: &Program, seed: u64) -> Option<Self> {
        let site = |pc: Pc| {
            let (ty, name) = (float_type(program, pc)?, program.mnemonic(pc));
            let is_product = match program.opcode(pc) {
                _ if is_debug(program, pc) => return None,
                _ if name.split('.').any(|modifier| matches!(modifier, "rn" | "rz" | "rm" | "rp")) => return None,
                "mul" | "div" | "rcp" => true,
                "add" | "sub" if program.instruction(pc).fused_with.is_none() => false,
                _ => return None,
            };
            Some((pc, (ty, is_product)))
        };
        let sites: FxHashMap<_, _> = (0..program.instructions.len() as Pc).filter_map(site).collect();
        let has_both = [false, true].iter().all(|wanted| sites.values().any(|(_, is_product)| is_product == wanted));
        let (marks, rng, (products, taken, edits)) =
            (marks(program, &sites), fastrand::Rng::with_seed(seed), Default::default());
        has_both.then_some(Self { sites, marks, products, taken, rng, edits })
    }
}

/// An operand without its signs.
fn magnitudes((ty, count): (Type, u32), bits: u64) -> u64 {
    (0..count).fold(0, |all, part| all | bits & ty.mask() >> 1 << (part * ty.bits()))
}

impl Observer for LateFusing {
    fn next_of_interest(&self, _: WarpId, pc: Pc) -> Pc {
        self.marks.next(pc)
    }

    fn before(&mut self, step: &Step) -> ControlFlow<()> {
        self.taken.clear();
        if let ((ty, false), Some(products)) = (self.sites[&step.pc], self.products.get(&step.warp.id)) {
            let program = &step.warp.launch.program;
            for lane in lanes_of(step.active) {
                let operands = program
                    .instruction(step.pc)
                    .reads
                    .iter()
                    .map(|&id| step.warp.registers.get(program.register(id).slot, lane));
                self.taken.extend(
                    operands
                        .map(|bits| (lane, magnitudes(ty, bits)))
                        .filter(|found| found.1 != 0 && products.contains(found))
                        .max(),
                );
            }
        }
        ControlFlow::Continue(())
    }

    fn after(&mut self, step: &Step, _: &[Access]) -> ControlFlow<()> {
        let (program, ((ty, count), is_product)) = (&step.warp.launch.program, self.sites[&step.pc]);
        if let (true, Some(&result)) = (is_product, program.instruction(step.pc).writes.first()) {
            let products = self.products.entry(step.warp.id).or_default();
            if products.len() > 1 << 16 {
                products.clear();
            }
            let value = |lane| magnitudes((ty, count), step.warp.registers.get(program.register(result).slot, lane));
            products.extend(lanes_of(step.active).map(|lane| (lane, value(lane))));
        }
        for (lane, product) in self.taken.drain(..) {
            let sign = if self.rng.bool() { 1.0 } else { -1.0 };
            let nudged = |sum: u64, shift: u32| {
                let [sum, product] =
                    [sum, product].map(|bits| Scalar::new(ty, bits >> shift & ty.mask()).float().unwrap_or(0.0));
                Scalar::from_float(ty, sum + sign * step_near(ty, sum.abs().max(product))).map_or(0, |new| new.bits)
                    << shift
            };
            self.edits
                .change_result(step, lane, |sum| (0..count).fold(0, |all, part| all | nudged(sum, part * ty.bits())));
        }
        self.edits.stop_if_any()
    }

    fn event(&mut self, step: &Step, event: Event) {
        if event == (Event::Exit { live: 0 }) {
            self.products.remove(&step.warp.id);
        }
    }
}

impl Nudge for LateFusing {
    fn edits(&mut self) -> &mut Edits {
        &mut self.edits
    }
}
