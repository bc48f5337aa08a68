//! What one instruction does to a warp, as a closure; and the shapes that lift a scalar function over the lanes.

use super::Trap;
use super::context::Context;
use super::registers::{Mask, Reg, Slot, Value, lanes_of};
use crate::ptx::Type;

pub type Outcome<T = ()> = Result<T, Box<Trap>>;

pub trait Body: Fn(&mut Context<'_, '_>, Mask) -> Outcome + Send + Sync + 'static {}
impl<F: Fn(&mut Context<'_, '_>, Mask) -> Outcome + Send + Sync + 'static> Body for F {}

/// It is given the lanes to act on, which are never none. If it traps, it should have changed nothing.
pub struct Op(Box<dyn Body>);

/// A closure takes the target features of the function that it is written in. So the choice of instruction set is
/// made here, once, while lowering, and running the op tests nothing.
#[multiversion::multiversion(targets("x86_64+avx2+fma+f16c+bmi1+bmi2+lzcnt+popcnt"))]
fn for_this_processor<F: Body>(body: F) -> Op {
    Op(Box::new(move |cx: &mut Context<'_, '_>, active: Mask| body(cx, active)))
}

impl Op {
    /// An op that is compiled once, for the baseline instruction set.
    pub fn new(body: impl Fn(&mut Context<'_, '_>, Mask) -> Outcome + Send + Sync + 'static) -> Self {
        Self(Box::new(body))
    }

    /// An op that is also compiled for the widest vectors at hand. Mark `body` as `#[inline(always)]`.
    pub fn vectorised(body: impl Fn(&mut Context<'_, '_>, Mask) -> Outcome + Send + Sync + 'static) -> Self {
        for_this_processor(body)
    }

    pub fn nothing() -> Self {
        Self::new(|_, _| Ok(()))
    }

    pub fn sequence(mut ops: Vec<Self>) -> Self {
        match ops.len() {
            1 => ops.remove(0),
            _ => Self::new(move |cx, active| ops.iter().try_for_each(|op| op.run(cx, active))),
        }
    }

    #[inline(always)]
    pub fn run(&self, cx: &mut Context, active: Mask) -> Outcome {
        (self.0)(cx, active)
    }

    /// A function of any number of operands of any types, called lane by lane. It is several times slower than the
    /// shapes below, but costs next to nothing to compile. Each operand arrives widened as its type says.
    pub fn scalar<const N: usize>(
        d: Slot,
        sources: [(Slot, Type); N],
        f: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
    ) -> Self {
        Self::scalar_boxed(d, sources, Box::new(f))
    }

    fn scalar_boxed<const N: usize>(
        d: Slot,
        sources: [(Slot, Type); N],
        f: Box<dyn Fn([u64; N]) -> u64 + Send + Sync>,
    ) -> Self {
        Self::new(move |cx, active| {
            for lane in lanes_of(active) {
                let result = f(sources.map(|(slot, ty)| ty.extend(cx.registers.get(slot, lane))));
                cx.registers.set(d, lane, result);
            }
            Ok(())
        })
    }
}

macro_rules! shape {
    ($name:ident: $($source:ident $Source:ident),*) => {
        impl Op {
            /// `f` is computed for all lanes, active or not, so it must not panic on any value.
            pub fn $name<D: Value, $($Source: Value),*>(
                d: Reg<D>,
                $($source: Reg<$Source>,)*
                f: impl Fn($($Source),*) -> D + Send + Sync + 'static,
            ) -> Self {
                Self::vectorised(#[inline(always)] move |cx, active| {
                    cx.registers.compute(d, active, #[inline(always)] |banks, lane| f($(banks.lane($source, lane)),*));
                    Ok(())
                })
            }
        }
    };
}

shape!(unary: a A);
shape!(binary: a A, b B);
shape!(ternary: a A, b B, c C);
shape!(quaternary: a A, b B, c C, e E);
