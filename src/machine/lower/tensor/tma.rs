//! Tensor copies, and the instructions that change a tensor map.

use smallvec::SmallVec;

use super::bulk::{Delivery, Reduction, put};
use super::mbarrier::in_cluster;
use super::{Decoder, Lowered, for_whole_warp, illegal, invalid, wrong_operands};
use crate::machine::context::Context;
use crate::machine::memory::{Address, AddressSpace, MAX_SHARED};
use crate::machine::op::{Op, Outcome};
use crate::machine::registers::{Slot, first_lane, lanes_of};
use crate::numeric::tensor::Swizzle;
use crate::numeric::tensor::tensor_box::TensorBox;
use crate::numeric::tensor::tensor_map::{self, DataType, Encoded, Field, MAX_RANK, TensorMap};
use crate::ptx::{Operand, Type};

/// A box row has at most 256 elements of 8 bytes.
const LONGEST_RUN: usize = 2048;
const MAP_ALIGN: usize = 64;

/// The operand `[map, {x, y}]`, with the offsets of an im2col copy.
struct Tensor {
    map: Address,
    /// For accesses to the tensor's elements.
    global: Address,
    start: Vec<Slot>,
    im2col: Option<Vec<Slot>>,
    is_store: bool,
}

impl Tensor {
    fn new<'a>(
        d: &mut Decoder<'_, 'a, '_>,
        operand: &Operand<'a>,
        offsets: &[Operand<'a>],
        is_store: bool,
    ) -> Lowered<Self> {
        let Some(rank) = d.choice(&[("1d", 1), ("2d", 2), ("3d", 3), ("4d", 4), ("5d", 5)]) else {
            return d.unknown_form();
        };
        let im2col = match (d.one_of(&["tile", "im2col", "im2col_no_offs"]), offsets) {
            (None | Some("tile"), []) => None,
            (Some("im2col"), [offsets]) if rank >= 3 && !is_store => Some(d.sources(offsets, Type::B16, rank - 2)?),
            (Some("im2col_no_offs"), []) if is_store => Some(Vec::new()),
            _ => return d.unknown_form(),
        };
        let Operand::Address { rest, .. } = operand else { return wrong_operands(d) };
        let [start] = &rest[..] else { return wrong_operands(d) };
        let (map, start) = (d.address(operand, AddressSpace::Generic)?, d.sources(start, Type::S32, rank)?);
        let global = Address { space: AddressSpace::Global, hint: map.hint ^ 64, ..map };
        Ok(Self { map, global, start, im2col, is_store })
    }

    fn read_map(&self, cx: &mut Context, lane: usize) -> Outcome<TensorMap> {
        let mut bytes = [0; tensor_map::SIZE];
        cx.memory.read(&self.map, lane, self.map.of(cx.registers, lane), MAP_ALIGN, &mut bytes)?;
        Encoded::from_bytes(bytes).decode().or_else(|invalid| illegal(lane, invalid))
    }

    fn walk<'m>(&self, cx: &Context, lane: usize, map: &'m TensorMap) -> Outcome<TensorBox<'m>> {
        let start: SmallVec<[_; MAX_RANK]> =
            self.start.iter().map(|&slot| cx.registers.get(slot, lane) as i32).collect();
        let offsets = self
            .im2col
            .as_ref()
            .map(|slots| slots.iter().map(|&slot| cx.registers.get(slot, lane) as u16).collect::<Vec<_>>());
        match TensorBox::new(map, &start, offsets.as_deref(), self.is_store) {
            Ok(runs) if runs.bytes() > MAX_SHARED.into() => {
                illegal(lane, format!("a box of {} bytes does not fit in shared memory", runs.bytes()))
            }
            Ok(runs) => Ok(runs),
            Err(invalid) => illegal(lane, invalid),
        }
    }
}

fn check_box_address(lane: usize, address: u64) -> Outcome {
    match address % 128 {
        0 => Ok(()),
        past => illegal(
            lane,
            format!("a tensor copy's shared memory must be aligned to 128 bytes, but starts {past} bytes past that"),
        ),
    }
}

/// Calls `access` with the pieces of a run as they lie in shared memory.
fn swizzled(
    swizzle: Swizzle,
    address: u32,
    bytes: &mut [u8],
    mut access: impl FnMut(u64, &mut [u8]) -> Outcome,
) -> Outcome {
    if swizzle == Swizzle::None {
        return access(address.into(), bytes);
    }
    if bytes.len() != swizzle.span() as usize {
        let mut chunks = (address..).step_by(16).zip(bytes.chunks_mut(16));
        return chunks.try_for_each(|(address, chunk)| access(swizzle.apply(address, 0).into(), chunk));
    }
    // A whole span stays in one piece. Its chunks trade places in pairs, so doing that again undoes it.
    let flip = (swizzle.apply(address, 0) ^ address) as usize / 16;
    let permute = |bytes: &mut [u8]| {
        let chunks = bytes.as_chunks_mut::<16>().0;
        (0..chunks.len()).filter(|index| index ^ flip > *index).for_each(|index| chunks.swap(index, index ^ flip));
    };
    permute(bytes);
    access(address.into(), bytes).map(|()| permute(bytes))
}

pub fn load<'a>(d: &mut Decoder<'_, 'a, '_>, delivery: Delivery, operands: &[Operand<'a>]) -> Lowered {
    let [_, tensor, offsets @ ..] = operands else { return wrong_operands(d) };
    let tensor = Tensor::new(d, tensor, offsets, false)?;
    Ok(Op::new(move |cx, active| {
        let mut room = [0; LONGEST_RUN];
        lanes_of(active).try_for_each(|lane| {
            let map = tensor.read_map(cx, lane)?;
            let runs = tensor.walk(cx, lane, &map)?;
            delivery.deliver(cx, lane, runs.bytes(), |cx, to, address| {
                check_box_address(lane, address)?;
                runs.clone().try_for_each(|run| {
                    let bytes = &mut room[..run.len as usize];
                    if !run.inside.is_empty() {
                        cx.memory.read(
                            &tensor.global,
                            lane,
                            run.global,
                            16,
                            &mut bytes[run.inside.start as usize..run.inside.end as usize],
                        )?;
                    }
                    map.finish_load(&run, bytes);
                    let start = (address as u32).wrapping_add(run.shared);
                    swizzled(map.swizzle, start, bytes, |address, piece| cx.memory.write(to, lane, address, 16, piece))
                })
            })
        })
    }))
}

fn reduction(operation: &str, data_type: DataType) -> Option<Reduction> {
    let ty = match data_type {
        DataType::U8 | DataType::U16 => return None,
        DataType::U32 => Type::U32,
        DataType::S32 => Type::S32,
        DataType::U64 => Type::U64,
        DataType::S64 => Type::S64,
        DataType::F16 => Type::F16,
        DataType::Bf16 => Type::Bf16,
        DataType::F32 | DataType::F32Ftz | DataType::Tf32 | DataType::Tf32Ftz => Type::F32,
        DataType::F64 => Type::F64,
    };
    Reduction::new(operation, ty, matches!(data_type, DataType::F32Ftz | DataType::Tf32Ftz))
}

pub fn store<'a>(d: &mut Decoder<'_, 'a, '_>, operation: Option<&'static str>, operands: &[Operand<'a>]) -> Lowered {
    let [tensor, from] = operands else { return wrong_operands(d) };
    let (from, tensor) = (d.address(from, AddressSpace::Shared)?, Tensor::new(d, tensor, &[], true)?);
    let reductions = DataType::ALL.map(|data_type| reduction(operation?, data_type));
    Ok(Op::new(move |cx, active| {
        let mut room = [0; LONGEST_RUN];
        lanes_of(active).try_for_each(|lane| {
            let (map, (from, address)) = (tensor.read_map(cx, lane)?, in_cluster(cx, &from, lane, "the source")?);
            check_box_address(lane, address)?;
            let reduction = reductions[map.data_type as usize].as_ref();
            if let (Some(operation), None) = (operation, reduction) {
                return illegal(lane, format!("`.{operation}` cannot reduce into a tensor of {:?}", map.data_type));
            }
            for run in tensor.walk(cx, lane, &map)?.filter(|run| !run.inside.is_empty()) {
                let (bytes, start) = (&mut room[..run.len as usize], (address as u32).wrapping_add(run.shared));
                swizzled(map.swizzle, start, bytes, |address, piece| cx.memory.read(&from, lane, address, 16, piece))?;
                let (inside, outside) =
                    bytes[..run.inside.end.next_multiple_of(16) as usize].split_at(run.inside.end as usize);
                put(cx, &tensor.global, lane, run.global, 16, inside, reduction)?;
                // An H100 stores whole 16-byte chunks, even past the end of a row. That is not the kernel's fault.
                if !outside.is_empty() {
                    _ = put(cx, &tensor.global, lane, run.global + inside.len() as u64, 1, outside, reduction);
                }
            }
            Ok(())
        })
    }))
}

pub fn change_map(d: &mut Decoder) -> Lowered {
    match d.one_of(&["replace", "cp_fenceproxy"]) {
        Some("replace") if d.flag("tile") && d.flag("b1024") => replace(d),
        Some("cp_fenceproxy") => publish(d),
        _ => d.unknown_form(),
    }
}

fn replace(d: &mut Decoder) -> Lowered {
    let (space, ty) = (d.space(), d.ty()?);
    let (map, axis, value) = match &d.syntax.operands[..] {
        [map, value] => (map, None, value),
        [map, axis, value] => (map, Some(d.immediate(axis)? as usize), value),
        _ => return wrong_operands(d),
    };
    let field = match axis {
        None => d.choice(&[
            ("global_address", Field::Address),
            ("rank", Field::Rank),
            ("elemtype", Field::Type),
            ("interleave_layout", Field::Interleave),
            ("swizzle_mode", Field::Swizzle),
            ("fill_mode", Field::NanFill),
        ]),
        Some(axis) if axis >= MAX_RANK - usize::from(d.has("global_stride")) => {
            return invalid(format!("`{}` has no ordinal {axis}", d.name()));
        }
        Some(axis) => d.choice(&[
            ("box_dim", Field::BoxDim(axis)),
            ("global_dim", Field::Dim(axis)),
            ("global_stride", Field::Stride(axis)),
            ("element_stride", Field::ElementStride(axis)),
        ]),
    };
    let field = match field {
        // Later GPUs have more types and swizzles.
        Some(Field::Type) if !(0..13).contains(&d.immediate(value)?) => return d.unknown_form(),
        Some(Field::Swizzle) if !(0..4).contains(&d.immediate(value)?) => return d.unknown_form(),
        Some(field) if matches!(ty.bits(), 32 | 64) => field,
        _ => return d.unknown_form(),
    };
    let (at, value) = (d.written_address(map, space)?, d.source(value, ty)?);
    Ok(Op::new(move |cx, active| {
        lanes_of(active).try_for_each(|lane| {
            let (address, mut bytes) = (at.of(cx.registers, lane), [0; tensor_map::SIZE]);
            cx.memory.read(&at, lane, address, 8, &mut bytes)?;
            let mut map = Encoded::from_bytes(bytes);
            map.replace(field, cx.registers.get(value, lane));
            cx.memory.write(&at, lane, address, 8, &map.to_bytes())
        })
    }))
}

/// `tensormap.cp_fenceproxy`: the warp copies one map from shared to global memory.
fn publish(d: &mut Decoder) -> Lowered {
    for_whole_warp(d);
    d.ignore(&["global", "shared::cta", "tensormap::generic", "release"]);
    d.ignore(&super::super::memory::SCOPES);
    let [to, from, size] = d.operands()?;
    if d.immediate(size)? != tensor_map::SIZE as i64 {
        return invalid(format!("a tensor map has {} bytes", tensor_map::SIZE));
    }
    let (to, from) = (d.written_address(to, AddressSpace::Global)?, d.address(from, AddressSpace::Shared)?);
    Ok(Op::new(move |cx, active| {
        let (lane, mut bytes) = (first_lane(active), [0; tensor_map::SIZE]);
        cx.memory.read(&from, lane, from.of(cx.registers, lane), 4, &mut bytes)?;
        cx.memory.write(&to, lane, to.of(cx.registers, lane), 4, &bytes)
    }))
}
