//! What a kernel calls: its call graph, and the system calls in it.

use crate::ir::operation::{Callee, FunctionId, Operation, SystemCall};
use crate::ir::unit::{Function, Unit};

impl Unit {
    /// Whether the kernel can launch others.
    pub fn launches_children(&self) -> bool {
        self.instructions.iter().any(|instruction| instruction.operation.launches_child())
    }

    /// Whether the kernel can choose a branch of the graph that it is in.
    pub fn sets_condition(&self) -> bool {
        let mut operations = self.instructions.iter().map(|instruction| &instruction.operation);
        operations.any(|operation| matches!(operation, Operation::SystemCall(SystemCall::SetConditional)))
    }

    /// Whether a launch does the same whenever its params and memory are the same. The heap and the device's runtime
    /// have a state of their own.
    pub fn depends_only_on_memory(&self) -> bool {
        self.instructions.iter().all(|instruction| match instruction.operation {
            Operation::SystemCall(call) => matches!(call, SystemCall::Printf | SystemCall::AssertFail),
            _ => true,
        })
    }

    /// The indices of the functions that this one may call. A call through a pointer may reach any but the kernel.
    fn callees(&self, function: &Function) -> Vec<usize> {
        let mut callees = Vec::new();
        for (_, instruction) in self.instructions_in(function.code.clone()) {
            match instruction.operation {
                Operation::Call(Callee::Direct(id)) => callees.push(id.0 as usize),
                Operation::Call(Callee::Indirect) => return (1..self.functions.len()).collect(),
                _ => {}
            }
        }
        callees
    }

    /// The functions that may be called while they are running.
    pub fn recursive_functions(&self) -> Vec<FunctionId> {
        let callees: Vec<_> = self.functions.iter().map(|function| self.callees(function)).collect();
        let reaches_itself = |&start: &usize| {
            let mut is_reached = vec![false; callees.len()];
            let mut pending = callees[start].clone();
            while let Some(next) = pending.pop() {
                if next == start {
                    return true;
                }
                if !std::mem::replace(&mut is_reached[next], true) {
                    pending.extend(&callees[next]);
                }
            }
            false
        };
        (1..callees.len()).filter(reaches_itself).map(|index| FunctionId(index as u32)).collect()
    }
}
