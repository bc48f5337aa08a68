//! The tensor-core and asynchronous instructions. Their arithmetic and layouts are in [`crate::numeric::tensor`].

mod bulk;
mod copy;
mod matrix_move;
mod mbarrier;
mod mma;
mod tma;
mod wgmma;
mod wmma;

use super::{Decoder, Lowered, invalid};
use crate::machine::Cause;
use crate::machine::asynchrony::{Asynchrony, Queue};
use crate::machine::memory::Address;
use crate::machine::op::{Op, Outcome};
use crate::machine::registers::{Lanes, Mask, Reg, Registers, Value, Width, each_lane, first_lane};
use crate::numeric::tensor::wmma::Shape;
use crate::ptx::{Operand, Type};

pub fn lower(d: &mut Decoder) -> Lowered {
    match d.opcode() {
        "mma" => mma::lower(d),
        "wmma" => wmma::lower(d),
        "wgmma" => wgmma::lower(d),
        "ldmatrix" => matrix_move::load(d),
        "stmatrix" => matrix_move::store(d),
        "movmatrix" => matrix_move::transpose(d),
        "mbarrier" => mbarrier::lower(d),
        "tensormap" => tma::change_map(d),
        _ if !d.flag("async") => d.unknown_form(),
        "st" | "red" => bulk::from_registers(d),
        _ if d.flag("bulk") => bulk::lower(d),
        _ if d.flag("mbarrier") => mbarrier::arrive_after_copies(d),
        _ => copy::lower(d),
    }
}

fn shape(d: &mut Decoder) -> Lowered<Shape> {
    d.take(Shape::from_name).map_or_else(|| d.unknown_form(), Ok)
}

/// Takes `.sync.aligned`, and makes the op wait for the whole warp.
fn for_whole_warp(d: &mut Decoder) {
    d.ignore(&["sync", "aligned"]);
    d.wait_for_warp();
}

/// A matrix is spread over all 32 lanes, so the manual leaves an instruction undefined if some have exited.
#[inline(always)]
fn need_all_lanes(active: Mask) -> Outcome {
    match active {
        Mask::MAX => Ok(()),
        _ => {
            illegal(first_lane(active), format!("a matrix instruction needs all 32 lanes, but has only {active:#010x}"))
        }
    }
}

#[cold]
fn illegal<T>(lane: usize, why: impl ToString) -> Outcome<T> {
    Err(Cause::Illegal(why.to_string()).in_lane(lane))
}

/// The contents of a fragment's registers.
trait Word: Value<Stored = Lanes<Self>> + bytemuck::Pod {
    const TYPE: Type;
}

impl Word for u32 {
    const TYPE: Type = Type::B32;
}

impl Word for u64 {
    const TYPE: Type = Type::B64;
}

/// The registers of a vector operand.
struct Fragment<T>(Box<[Reg<T>]>);

impl<T: Word> Fragment<T> {
    fn source<'a>(d: &mut Decoder<'_, 'a, '_>, operand: &Operand<'a>, count: usize) -> Lowered<Self> {
        Ok(Self(d.sources(operand, T::TYPE, count)?.into_iter().map(|slot| slot.typed()).collect()))
    }

    fn destination<'a>(d: &mut Decoder<'_, 'a, '_>, operand: &Operand<'a>, count: usize) -> Lowered<Self> {
        Ok(Self(d.destinations(operand, T::TYPE, count)?.into_iter().map(|slot| slot.typed()).collect()))
    }

    fn len(&self) -> usize {
        self.0.len()
    }

    /// Copies the registers to the start of `room`, and returns that part.
    #[inline(always)]
    fn read<'r>(&self, registers: &Registers, room: &'r mut [Lanes<T>]) -> &'r mut [Lanes<T>] {
        for (&register, value) in self.0.iter().zip(&mut *room) {
            *value = *registers.read(register);
        }
        &mut room[..self.len()]
    }

    #[inline(always)]
    fn write(&self, registers: &mut Registers, values: &[Lanes<T>]) {
        for (&register, value) in self.0.iter().zip(values) {
            registers.write(register, value, Mask::MAX);
        }
    }
}

/// Every lane's address, and the operand to use them with.
#[inline(always)]
fn lane_addresses(at: &Address, registers: &Registers) -> (Address, Lanes<u64>) {
    let mut addresses = [0; 32];
    if at.base.width == Width::Word {
        let bases = registers.read::<u32>(at.base.typed());
        addresses
            .iter_mut()
            .zip(bases)
            .for_each(|(address, base)| *address = base.wrapping_add(at.offset as u32).into());
    } else {
        let bases = registers.read::<u64>(at.base.typed());
        addresses = each_lane(|lane| bases[lane].wrapping_add(at.offset));
    }
    (Address { offset: 0, ..*at }, addresses)
}

/// `commit_group` and `wait_group`, if the instruction is one of them. They mean something only to observers.
fn group_control(d: &mut Decoder, queue: Queue) -> Lowered<Option<Op>> {
    d.info().asynchrony = Some(match d.one_of(&["commit_group", "wait_group"]) {
        Some("commit_group") => d.operands().map(|[]| Asynchrony::Commit(queue))?,
        Some(_) => {
            let [pending] = d.operands()?;
            let Ok(pending) = d.immediate(pending)?.try_into() else {
                return invalid("a number of groups cannot be negative");
            };
            Asynchrony::Wait { queue, pending, reads_only: queue == Queue::Bulk && d.flag("read") }
        }
        None => return Ok(None),
    });
    Ok(Some(Op::nothing()))
}

fn wrong_operands<T>(d: &Decoder) -> Lowered<T> {
    invalid(format!("`{}` has the wrong operands", d.name()))
}
