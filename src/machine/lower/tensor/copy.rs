//! `cp.async`: each thread copies a few bytes from global to shared memory.

use bytemuck::Pod;

use super::super::memory::without_cache_hints;
use super::{Decoder, Lowered, group_control, illegal, invalid, lane_addresses, wrong_operands};
use crate::machine::asynchrony::{Asynchrony, Queue};
use crate::machine::flow::Guard;
use crate::machine::memory::{Address, AddressSpace};
use crate::machine::op::Op;
use crate::machine::registers::{Reg, Width, lanes_of, lanes_where};
use crate::ptx::{Operand, Type};

struct Copy {
    to: Address,
    from: Address,
    /// How many bytes to read. Zeros stand for the rest.
    source_size: Reg<u32>,
    ignores_source: Option<Guard>,
}

pub fn lower(d: &mut Decoder) -> Lowered {
    if d.flag("wait_all") {
        d.info().asynchrony = Some(Asynchrony::WaitForAllCopies);
        return Ok(Op::nothing());
    }
    if let Some(op) = group_control(d, Queue::Copies)? {
        return Ok(op);
    }
    d.info().asynchrony = Some(Asynchrony::Issue(Queue::Copies));
    if d.one_of(&["ca", "cg"]).is_none() || [d.space(), d.space()] != [AddressSpace::Shared, AddressSpace::Global] {
        return d.unknown_form();
    }
    let [to, from, size, rest @ ..] = without_cache_hints(d) else { return wrong_operands(d) };
    let size = d.immediate(size)?;
    let whole = d.constant(size as u64, Width::Word);
    let (source_size, ignores_source) = match rest {
        [] => (whole, None),
        [last] if matches!(last, Operand::Not(_)) || d.declared_type(last) == Some(Type::Pred) => {
            (whole, Some(d.guard(last)?))
        }
        [last] => (d.source(last, Type::U32)?, None),
        _ => return wrong_operands(d),
    };
    let (to, from) = (d.written_address(to, AddressSpace::Shared)?, d.address(from, AddressSpace::Global)?);
    let copy = Copy { to, from, source_size: source_size.typed(), ignores_source };
    match size {
        4 => Ok(copy.op::<u32>()),
        8 => Ok(copy.op::<u64>()),
        16 => Ok(copy.op::<[u32; 4]>()),
        _ => invalid(format!("`cp.async` copies 4, 8 or 16 bytes, not {size}")),
    }
}

impl Copy {
    fn op<T: Pod>(self) -> Op {
        Op::vectorised(
            #[inline(always)]
            move |cx, active| {
                let sizes = *cx.registers.read(self.source_size);
                let ignoring = self.ignores_source.map_or(0, |guard| guard.lanes(cx.registers));
                let reading = active & !ignoring & lanes_where(|lane| sizes[lane] != 0);
                let whole = reading & lanes_where(|lane| sizes[lane] as usize == size_of::<T>());
                let (from, addresses) = lane_addresses(&self.from, cx.registers);
                let mut values =
                    if whole == 0 { [T::zeroed(); 32] } else { cx.memory.load(&from, &addresses, whole)? };
                for lane in lanes_of(active & !whole) {
                    values[lane] = T::zeroed();
                }
                for lane in lanes_of(reading & !whole) {
                    let Some(bytes) = bytemuck::bytes_of_mut(&mut values[lane]).get_mut(..sizes[lane] as usize) else {
                        return illegal(
                            lane,
                            format!("`cp.async` cannot read {} bytes for a copy of {}", sizes[lane], size_of::<T>()),
                        );
                    };
                    cx.memory.read(&from, lane, addresses[lane], size_of::<T>(), bytes)?;
                }
                let (to, addresses) = lane_addresses(&self.to, cx.registers);
                cx.memory.store(&to, &addresses, &values, active)
            },
        )
    }
}
