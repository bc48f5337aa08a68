//! Addresses that the device chooses: those of variables, functions, the heap, and shared and local memory.
//!
//! An integer can look like one of our addresses by chance. So a value counts only if it is traced to an instruction that
//! takes an address, and if the other side's value fits: an object lies in one place, so all pointers into it must be
//! off by the same amount, and no two variables lie in the same one. A single pointer into the middle of an object could
//! have any offset, so it is left undecided.

use std::ops::ControlFlow;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Model;
use crate::compare::Reason;
use crate::compare::elements::{Element, Outputs, Ruling, RunResult};
use crate::compare::operands;
use crate::compare::rerun::{Rerun, Steering};
use crate::ir::{DataFlow, Instruction, Operation, Pc, PointerOp, Value};
use crate::machine::memory::{Access, AddressSpace, Layout, RegionId};
use crate::machine::{Mask, Memory, Observer, PcSet, Program, Step, WarpId, lanes_of, lanes_where};
use crate::replay::Error;
use crate::trace::little_endian;

/// What a pointer points into.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Object {
    Function(usize),
    /// By its start.
    Variable(u64),
    Allocation(u64),
    /// An address in shared or local memory. A GPU may lay those out otherwise, so each address stands alone.
    OnChip(u64),
}

impl Object {
    fn start(self) -> u64 {
        match self {
            Self::Function(index) => Layout::function_address(index),
            Self::Variable(start) | Self::Allocation(start) | Self::OnChip(start) => start,
        }
    }
}

fn object_at(address: u64, memory: &Memory, program: &Program) -> Option<Object> {
    if let Some(index) = Layout::function_index(address).filter(|&index| index < program.ir.module.functions().len()) {
        return Some(Object::Function(index));
    }
    if program.layout.space_of(address) != AddressSpace::Global {
        return Some(Object::OnChip(address));
    }
    let (region, start) = memory.pointee(address)?;
    match region.id {
        RegionId::Variable(..) => Some(Object::Variable(start)),
        RegionId::Heap => Some(Object::Allocation(start)),
        RegionId::Buffer(_) | RegionId::Workspace => None,
    }
}

/// Whether a value could be an address that wys made up.
pub fn is_our_address(value: u64, memory: &Memory, program: &Program) -> bool {
    object_at(value, memory, program).is_some()
}

/// Follows addresses through a run, by their values.
struct Tracer {
    /// The instructions that have a result as wide as a pointer.
    candidates: PcSet,
    word_bits: u32,
    traced: FxHashMap<u64, Object>,
    /// The lanes in which the present instruction reads a traced address.
    carriers: Mask,
}

fn takes_address(instruction: &Instruction) -> bool {
    let names_symbol = instruction.sources.iter().any(|source| matches!(source.value, Value::AddressOf { .. }));
    let is_conversion = matches!(
        instruction.operation,
        Operation::Pointer(PointerOp::ToGeneric(AddressSpace::Global) | PointerOp::FromGeneric(AddressSpace::Global))
    );
    names_symbol || instruction.effects.data_flow == DataFlow::Device && !is_conversion
}

impl Observer for Tracer {
    fn next_of_interest(&self, _: WarpId, pc: Pc) -> Pc {
        self.candidates.next(pc)
    }

    fn before(&mut self, step: &Step) -> ControlFlow<()> {
        let sources = &operands::instruction(step).sources;
        let is_traced = |bits| self.traced.contains_key(&bits);
        self.carriers = lanes_where(|lane| sources.iter().any(|source| is_traced(step.value(source, lane))));
        ControlFlow::Continue(())
    }

    fn after(&mut self, step: &Step, accesses: &[Access]) -> ControlFlow<()> {
        let instruction = operands::instruction(step);
        let memory = step.warp.memory;
        for result in instruction.results.iter().filter(|result| result.ty.bits() == self.word_bits) {
            for lane in lanes_of(step.active) {
                let value = step.value(result, lane);
                let Some(object) = object_at(value, memory, &step.warp.launch.program) else { continue };
                // Initialisers hold addresses, and `malloc` returns its result through memory.
                let is_from_variable = accesses.iter().any(|access| {
                    memory.region_at(access.addresses[lane]).is_some_and(|at| matches!(at.id, RegionId::Variable(..)))
                });
                let is_from_malloc = object == Object::Allocation(value)
                    && matches!(instruction.operation, Operation::Load(load) if load.is_param);
                if takes_address(instruction) || self.carriers >> lane & 1 == 1 || is_from_variable || is_from_malloc {
                    self.traced.insert(value, object);
                }
            }
        }
        ControlFlow::Continue(())
    }
}

impl Steering for Tracer {}

pub struct Addresses {
    word_size: usize,
    traced: FxHashMap<u64, Object>,
    /// The buffers lie in the same place on every device, so a pointer into one is not the device's choice.
    buffers: Vec<std::ops::Range<u64>>,
}

impl Addresses {
    /// `None` if no word in which `other` differs holds one of our addresses. `usual` is memory after the usual run, and
    /// `carried` are the addresses that earlier launches have left in it.
    pub fn trace(
        rerun: &mut Rerun,
        outputs: &Outputs,
        other: &RunResult,
        usual: &Memory,
        carried: &FxHashSet<u64>,
    ) -> Result<Option<Self>, Error> {
        let program = rerun.program();
        let word_bits = program.ir.module.address_size();
        let word_size = word_bits as usize / 8;
        let holds_address = |element| {
            words(outputs, other, element, word_size).is_some_and(|[ours, _]| is_our_address(ours, usual, &program))
        };
        if !other.changed.ones().any(holds_address) {
            return Ok(None);
        }
        let has_word = |pc| program.ir.instruction(pc).results.iter().any(|result| result.ty.bits() == word_bits);
        let known = carried.iter().filter_map(|&address| Some((address, object_at(address, usual, &program)?)));
        let mut tracer =
            Tracer { candidates: PcSet::new(&program, has_word), word_bits, traced: known.collect(), carriers: 0 };
        if !rerun.observe(&mut tracer)? {
            return Ok(None);
        }
        let buffers = usual.regions().filter(|region| matches!(region.id, RegionId::Buffer(_)));
        let buffers = buffers.map(|buffer| buffer.address..buffer.address + buffer.size).collect();
        Ok(Some(Self { word_size, traced: tracer.traced, buffers }))
    }

    /// Whether a device could have given an object's address as `theirs`, where we gave `ours`.
    fn is_plausible(&self, object: Object, [ours, theirs]: [u64; 2]) -> bool {
        const NULL_PAGE: u64 = 4096;
        const MALLOC_ALIGNMENT: u64 = 16;
        let is_elsewhere = theirs >= NULL_PAGE && !self.buffers.iter().any(|buffer| buffer.contains(&theirs));
        match object {
            // A GPU gives a function's offset in its code, which may be small.
            Object::Function(_) => theirs != 0,
            Object::Allocation(_) => is_elsewhere && theirs.wrapping_sub(ours).is_multiple_of(MALLOC_ALIGNMENT),
            Object::Variable(_) | Object::OnChip(_) => is_elsewhere,
        }
    }
}

/// Our value and theirs of the aligned word that holds an element.
fn words(outputs: &Outputs, other: &RunResult, element: Element, size: usize) -> Option<[u64; 2]> {
    let index = outputs.index_of(element);
    let output = &outputs.list[index];
    let address = output.address + output.bytes_of(element).start as u64;
    let start = (address - address % size as u64).checked_sub(output.address)? as usize;
    let word = |contents: &[u8]| contents.get(start..start + size).map(little_endian);
    Some([word(output.usual)?, word(&other.contents[index])?])
}

impl Model for Addresses {
    fn rule(&self, outputs: &Outputs, other: &RunResult) -> Ruling {
        let mut ruling = Ruling::default();
        let pointers = || {
            other.changed.ones().filter_map(|element| {
                let pair @ [ours, _] = words(outputs, other, element, self.word_size)?;
                let object = *self.traced.get(&ours)?;
                self.is_plausible(object, pair).then_some((element, object, pair))
            })
        };
        // Where the other side has each object, by the first pointer into it; and which object it has at each place.
        let mut their_starts = FxHashMap::default();
        let mut objects = FxHashMap::default();
        let mut first_pointers = FxHashMap::default();
        let mut confirmed = FxHashSet::default();
        for (_, object, [ours, theirs]) in pointers() {
            let their_start = *their_starts.entry(object).or_insert(theirs.wrapping_sub(ours - object.start()));
            objects.entry(their_start).or_insert(object);
            if ours == object.start() || *first_pointers.entry(object).or_insert(ours) != ours {
                confirmed.insert(object);
            }
        }
        for (element, object, [ours, theirs]) in pointers() {
            let their_start = theirs.wrapping_sub(ours - object.start());
            // A GPU may give freed memory out again, and may fold identical functions or overlay variables on a stack.
            let is_alone = !matches!(object, Object::Variable(_)) || objects.get(&their_start) == Some(&object);
            if their_starts[&object] == their_start && is_alone {
                let is_confirmed = confirmed.contains(&object);
                ruling.add(if is_confirmed { Reason::Address } else { Reason::UnverifiedDevice }, element);
            }
        }
        ruling
    }
}
