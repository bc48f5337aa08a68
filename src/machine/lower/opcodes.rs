//! Which function lowers which opcode.

use super::{
    Decoder, Lowered, approx, atomic, bits, blackwell, compare, control, convert, float, integer, memory, moves, sync,
    system, tensor, video, warp,
};
use crate::ptx::Kind;

pub fn lower(d: &mut Decoder) -> Lowered {
    let is_float = d.peek_type().is_some_and(|ty| ty.kind() == Kind::Float);
    match d.opcode() {
        "add" | "sub" | "mul" | "fma" if d.has("f32x2") => blackwell::on_pairs(d),
        "add" | "sub" | "fma" if blackwell::is_mixed(d) => blackwell::mixed(d),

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

        "div" if d.has("approx") || d.has("full") => approx::div(d),
        "rcp" | "sqrt" if d.has("approx") => approx::function(d),
        "rsqrt" | "ex2" | "lg2" | "sin" | "cos" | "tanh" => approx::function(d),
        "add" | "sub" | "mul" => float::add_sub_mul(d),
        "fma" | "mad" => float::fma(d),
        "div" | "rcp" => float::div(d),
        "sqrt" => float::sqrt(d),
        "abs" | "neg" => float::abs_neg(d),
        "min" | "max" => float::min_max(d),
        "copysign" => float::copysign(d),
        "testp" => float::testp(d),
        "cvt" => convert::cvt(d),
        "setp" => compare::setp(d),
        "set" => compare::set(d),
        "selp" => compare::selp(d),
        "slct" => compare::slct(d),

        "vadd" | "vsub" | "vabsdiff" | "vmin" | "vmax" | "vshl" | "vshr" | "vset" => video::scalar(d),
        "vadd2" | "vsub2" | "vabsdiff2" | "vmin2" | "vmax2" | "vavrg2" | "vset2" => video::simd(d),
        "vadd4" | "vsub4" | "vabsdiff4" | "vmin4" | "vmax4" | "vavrg4" | "vset4" => video::simd(d),
        "vmad" => video::vmad(d),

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

        "st" | "red" if d.has("async") => tensor::lower(d),
        "mma" | "wmma" | "wgmma" | "ldmatrix" | "stmatrix" | "movmatrix" => tensor::lower(d),
        "cp" | "mbarrier" | "tensormap" => tensor::lower(d),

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
