//! Running the launch in other orders of blocks, warps and lanes, to see what depends on the order.

use crate::compare::elements::{ElementSet, Output, Outputs, RunResult};
use crate::compare::rerun::Rerun;
use crate::ir::{DataFlow, Instruction, Operation, SystemCall};
use crate::machine::{Machine, Program, ThreadOrder};
use crate::replay::Error;

/// The reversed order and the first interleaving show whether anything varies. The others are run only if it does.
const FIRST_ORDERS: u64 = 2;
const ALL_ORDERS: u64 = 6;

/// Whether a thread can see how far others have come without a race. If none can, all orders give the same result.
pub fn may_matter(program: &Program) -> bool {
    let sees_others = |instruction: &Instruction| {
        let effects = instruction.effects;
        let is_strong_access =
            effects.order.is_some() && effects.asynchrony.is_none() && !instruction.addresses.is_empty();
        is_strong_access
            || effects.data_flow == DataFlow::Schedule
            || super::sums::is_asynchronous_reduction(instruction)
            || matches!(instruction.operation, Operation::Load(load) if load.is_uncached)
            || matches!(instruction.operation, Operation::SystemCall(SystemCall::Malloc | SystemCall::AlignedMalloc))
    };
    program.ir.instructions.iter().any(sees_others)
}

/// The results of the other orders that finished.
pub struct Orders<'a> {
    pub results: Vec<RunResult<'a>>,
    /// The elements that any of them changed.
    pub varied: ElementSet,
}

impl<'a> Orders<'a> {
    pub fn none(outputs: &Outputs) -> Self {
        Self { results: Vec::new(), varied: outputs.empty_set() }
    }

    pub fn run(rerun: &mut Rerun, outputs: &Outputs<'a>, usual_text: &str) -> Result<Self, Error> {
        let mut orders = Self::none(outputs);
        for seed in 0..ALL_ORDERS {
            let is_steady = |result: &RunResult| result.changed.is_clear() && result.printed == usual_text;
            if orders.results.len() as u64 == FIRST_ORDERS && orders.results.iter().all(is_steady) {
                break;
            }
            let order = if seed == 0 { ThreadOrder::Reversed } else { ThreadOrder::Interleaved(seed) };
            let machine = Machine::new(rerun.allocated.clone()).in_order(order);
            if let Some(result) = rerun.result(machine, &mut (), outputs)? {
                orders.varied.union_with(&result.changed);
                orders.results.push(result);
            }
        }
        Ok(orders)
    }

    /// How many elements of a buffer one more order may plausibly change that none of ours did.
    ///
    /// A few orders cannot show every element that varies. So each of ours is left out in turn, to see how many elements
    /// the others would then have missed. One order will hardly find more new ones than all of ours found together.
    pub fn plausible_surprises(&self, output: &Output) -> usize {
        const MARGIN: usize = 4;
        const BY_CHANCE: usize = 8;
        let missed_without = |left_out: usize| {
            let mut only_here = self.results[left_out].changed.clone();
            for (_, other) in self.results.iter().enumerate().filter(|&(index, _)| index != left_out) {
                only_here.difference_with(&other.changed);
            }
            output.count(&only_here)
        };
        let most_missed = (0..self.results.len()).map(missed_without).max().unwrap_or(0);
        (MARGIN * most_missed).min(output.count(&self.varied)) + BY_CHANCE
    }
}
