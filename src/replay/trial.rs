//! Runs that leave no mark on memory.

use crate::machine::Memory;
use crate::trace::TraceError;

/// Lets `run` change memory, and then puts it back as it was.
pub fn run_and_undo<T>(memory: &mut Memory, run: impl FnOnce(&mut Memory) -> T) -> Result<T, TraceError> {
    let heap = memory.heap().clone();
    memory.forget_writes();
    memory.keep_history(true);
    let result = run(memory);
    let undo = memory.take_undo();
    memory.keep_history(false);
    memory.undo(&undo)?;
    *memory.heap() = heap;
    Ok(result)
}
