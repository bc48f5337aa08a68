//! Which function lowers which opcode.

use super::{Decoder, Lowered, atomic, bits, control, integer, memory, moves, sync, system, warp};
use crate::ptx::Kind;

pub fn lower(d: &mut Decoder) -> Lowered {
    let is_float = d.peek_type().is_some_and(|ty| ty.kind() == Kind::Float);
    match d.opcode() {
        "add" | "sub" | "mad" if d.has("cc") => integer::with_carry(d),
        "addc" | "subc" | "madc" => integer::with_carry(d),
        "add" | "sub" if !is_float => integer::add_sub(d),
        "mul" if !is_float => integer::mul(d),
        "mad" if !is_float => integer::mad(d),
        "div" | "rem" if !is_float => integer::div_rem(d),
        "abs" | "neg" if !is_float => integer::abs_neg(d),
        "min" | "max" if !is_float => integer::min_max(d),
        "mul24" | "mad24" => integer::mul24(d),
        "sad" => integer::sad(d),
        "dp4a" | "dp2a" => integer::dot(d),

        "and" | "or" | "xor" => bits::logic(d),
        "not" | "cnot" => bits::not(d),
        "lop3" => bits::lop3(d),
        "shl" | "shr" => bits::shift(d),
        "shf" => bits::funnel_shift(d),
        "prmt" => bits::prmt(d),
        "popc" | "clz" | "brev" | "bfind" => bits::scan(d),
        "bfe" => bits::bfe(d),
        "bfi" => bits::bfi(d),
        "bmsk" | "szext" => bits::mask(d),
        "fns" => bits::fns(d),

        "mov" => moves::mov(d),
        "cvta" => moves::cvta(d),
        "isspacep" => moves::isspacep(d),
        "mapa" | "getctarank" => moves::cluster_address(d),
        "ld" | "ldu" => memory::load(d),
        "st" => memory::store(d),
        "prefetch" | "prefetchu" | "applypriority" | "discard" | "createpolicy" => memory::cache_hint(d),
        "atom" | "red" => atomic::lower(d),

        "bra" => control::branch(d),
        "brx" => control::switch(d),
        "call" => control::call(d),
        "ret" | "exit" => control::leave(d),
        "alloca" | "stacksave" | "stackrestore" => control::stack(d),
        "trap" | "brkpt" => system::trap(d),
        "nanosleep" => system::nanosleep(d),
        "griddepcontrol" | "setmaxnreg" | "pmevent" => system::no_effect(d),

        "bar" | "barrier" => sync::barrier(d),
        "membar" | "fence" => sync::fence(d),
        "shfl" => warp::shuffle(d),
        "vote" => warp::vote(d),
        "match" => warp::matching(d),
        "redux" => warp::redux(d),
        "elect" => warp::elect(d),
        "activemask" => warp::activemask(d),
        _ => d.unknown_form(),
    }
}
