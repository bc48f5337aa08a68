//! `wmma.load`, `wmma.store` and `wmma.mma`.

use bytemuck::Pod;

use super::mma::{elements, fragments, in_f64, on_copies, product};
use super::{Decoder, Fragment, Lowered, Word, for_whole_warp, lane_addresses, need_all_lanes, shape, wrong_operands};
use crate::machine::context::Context;
use crate::machine::memory::Address;
use crate::machine::op::Op;
use crate::machine::registers::{Lanes, Reg, Width, each_lane};
use crate::numeric::tensor::Element;
use crate::numeric::tensor::wmma::{self, Matrix, Shape};
use crate::ptx::Type;

pub fn lower(d: &mut Decoder) -> Lowered {
    for_whole_warp(d);
    let shape = shape(d)?;
    match (d.one_of(&["load", "store", "mma"]), d.one_of(&["a", "b", "c", "d"])) {
        (Some("load"), Some("a")) => transfer(d, shape, Matrix::A, false),
        (Some("load"), Some("b")) => transfer(d, shape, Matrix::B, false),
        (Some("load"), Some("c")) => transfer(d, shape, Matrix::Sum, false),
        (Some("store"), Some("d")) => transfer(d, shape, Matrix::Sum, true),
        (Some("mma"), None) => multiply(d, shape),
        _ => d.unknown_form(),
    }
}

fn multiply(d: &mut Decoder, shape: Shape) -> Lowered {
    // A fragment is the same whichever way its matrix lay in memory.
    d.ignore(&["row", "col"]);
    let is_type = |name: &&&str| Element::NAMES.iter().any(|(known, _)| known == *name);
    let types @ [sum, a, b, c] = match d.syntax.modifiers.iter().filter(is_type).count() {
        2 => elements(d).map(|[sum, c]| [sum, Element::F16, Element::F16, c])?,
        _ => elements(d)?,
    };
    let matrices = [Matrix::Sum, Matrix::A, Matrix::B, Matrix::Sum];
    let layouts = [0, 1, 2, 3].map(|index| wmma::Fragment { matrix: matrices[index], shape, element: types[index] });
    if !layouts.iter().all(|layout| layout.exists()) || c != sum && (a != Element::F16 || c == Element::S32) {
        return d.unknown_form();
    }
    if sum == Element::F64 {
        return in_f64(d, shape);
    }
    let (product, fragments) = (product(d, [sum, a, b])?, fragments(d, layouts.map(wmma::Fragment::registers), 4)?);
    Ok(on_copies(fragments, move |sources, result| wmma::multiply(&product, shape, sources, c, result)))
}

/// Where the pieces of a fragment are in memory. A piece is a whole register, or one element if those that share a
/// register are not neighbours in memory.
struct Pieces {
    at: Address,
    stride: Reg<u32>,
    element_bits: u64,
    /// For each piece and lane: the row (or column) of the matrix in memory, and the elements before it in that row.
    places: Vec<[Lanes<u32>; 2]>,
}

impl Pieces {
    #[inline(always)]
    fn addresses(&self, cx: &Context, [lines, along]: &[Lanes<u32>; 2]) -> (Address, Lanes<u64>) {
        let ((at, bases), strides) = (lane_addresses(&self.at, cx.registers), cx.registers.read(self.stride));
        let elements = |lane: usize| u64::from(lines[lane]) * u64::from(strides[lane]) + u64::from(along[lane]);
        (at, each_lane(|lane| bases[lane].wrapping_add(elements(lane) * self.element_bits / 8)))
    }
}

fn transfer(d: &mut Decoder, shape: Shape, matrix: Matrix, is_store: bool) -> Lowered {
    let ([element], space) = (elements(d)?, d.space());
    let layout = wmma::Fragment { matrix, shape, element };
    let Some(by_rows) = d.choice(&[("row", true), ("col", false)]).filter(|_| layout.exists()) else {
        return d.unknown_form();
    };
    let per_piece = if by_rows == layout.packs_along_rows() { element.per_register() } else { 1 };
    let stride = match &d.syntax.operands[..] {
        [_, _] => d.constant(if by_rows { layout.size().1 } else { layout.size().0 } as u64, Width::Word),
        [_, _, stride] => d.source(stride, Type::U32)?,
        _ => return wrong_operands(d),
    };
    let address = &d.syntax.operands[usize::from(!is_store)];
    let at = if is_store { d.written_address(address, space) } else { d.address(address, space) }?;
    let places = (0..layout.distinct_registers() * element.per_register()).step_by(per_piece).map(|index| {
        let positions: Lanes<_> = std::array::from_fn(|lane| layout.position(lane, index));
        let (rows, columns) = (positions.map(|(row, _)| row as u32), positions.map(|(_, column)| column as u32));
        if by_rows { [rows, columns] } else { [columns, rows] }
    });
    let pieces = Pieces { at, stride: stride.typed(), element_bits: element.bits() as u64, places: places.collect() };
    let op = match per_piece * element.bits() {
        8 => transfer_op::<u8, u32>,
        16 => transfer_op::<u16, u32>,
        32 => transfer_op::<u32, u32>,
        64 => transfer_op::<u64, u64>,
        _ => return d.unknown_form(),
    };
    op(d, pieces, layout.registers(), is_store)
}

/// Moves pieces of type `P` to or from `count` registers of type `T`.
fn transfer_op<P: Pod, T: Word>(d: &mut Decoder, pieces: Pieces, count: usize, is_store: bool) -> Lowered {
    let (operands, per_register) = (&d.syntax.operands, size_of::<T>() / size_of::<P>());
    if is_store {
        let fragment = Fragment::<T>::source(d, &operands[1], count)?;
        return Ok(Op::new(move |cx, active| {
            need_all_lanes(active)?;
            for (index, place) in pieces.places.iter().enumerate() {
                let parts: &[P] = bytemuck::cast_slice(cx.registers.read(fragment.0[index / per_register]));
                let (values, (at, addresses)) =
                    (each_lane(|lane| parts[lane * per_register + index % per_register]), pieces.addresses(cx, place));
                cx.memory.store(&at, &addresses, &values, active)?;
            }
            Ok(())
        }));
    }
    let fragment = Fragment::<T>::destination(d, &operands[0], count)?;
    Ok(Op::vectorised(
        #[inline(always)]
        move |cx, active| {
            need_all_lanes(active)?;
            let mut registers = [[T::zeroed(); 32]; 8];
            for (index, place) in pieces.places.iter().enumerate() {
                let (at, addresses) = pieces.addresses(cx, place);
                let values = cx.memory.load::<u64, P>(&at, &addresses, active)?;
                let (parts, per_register): (&mut [P], _) =
                    (bytemuck::cast_slice_mut(&mut registers), size_of::<T>() / size_of::<P>());
                for (lane, value) in values.into_iter().enumerate() {
                    parts[(index / per_register * 32 + lane) * per_register + index % per_register] = value;
                }
            }
            let distinct = pieces.places.len() / per_register;
            for repeat in distinct..count {
                registers[repeat] = registers[repeat - distinct];
            }
            fragment.write(cx.registers, &registers);
            Ok(())
        },
    ))
}
