//! Calls and returns.
//!
//! Each function has its own registers in the warp, so a call moves only its arguments. A function that may call itself
//! has its registers saved on entry and restored on return.

use smallvec::SmallVec;

use super::Cause;
use super::flow::{Call, Callee, Flow};
use super::memory::{Layout, MAX_LOCAL};
use super::observer::Observer;
use super::op::Outcome;
use super::program::{Function, FunctionId, Holder};
use super::registers::{Mask, Row, Width, first_lane, lanes_where};
use super::turn::Turn;
use super::warp::{Frame, Path};

/// A GPU's stack ends long before this.
const MAX_DEPTH: u32 = 10_000;
/// Registers that recursion has put aside: 8 MiB for each thread, where a GPU has half of one.
const MAX_SAVED: usize = 1 << 21;

/// Arguments or results on their way, 32 bits to a row.
type Words = SmallVec<[Row; 8]>;

impl Holder {
    fn words(self) -> u32 {
        match self {
            Self::Frame { size, .. } => size.div_ceil(4),
            Self::Register(slot) => match slot.width {
                Width::Bit | Width::Word => 1,
                Width::Double => 2,
                Width::Quad => 4,
            },
        }
    }
}

impl Function {
    /// What a call counts toward [`MAX_SAVED`]. It goes by the PTX's registers, so that packing them does not move the
    /// limit, unless lowering has added more than as many again.
    fn saved_count(&self) -> usize {
        if self.saved.is_empty() { 0 } else { self.registers.len().max(self.saved.len() / 2) }
    }

    /// The size of the frame in a call that passes this many words. A variadic function keeps the surplus at its end.
    fn frame_size_for(&self, words: usize) -> u32 {
        self.frame_size + 4 * (words as u32 - self.params.iter().map(|param| param.words()).sum::<u32>())
    }
}

impl Call {
    /// Whether the call passes and expects what `callee` takes and gives.
    pub fn fits(&self, callee: &Function) -> bool {
        let agree = |a: &[Holder], b: &[Holder]| a.iter().map(|x| x.words()).eq(b.iter().map(|x| x.words()));
        let (arguments, params) = match callee.params.split_last() {
            Some((Holder::Frame { size: 0, .. }, fixed)) => {
                (self.arguments.get(..fixed.len()).unwrap_or_default(), fixed)
            }
            _ => (&*self.arguments, &*callee.params),
        };
        agree(arguments, params) && (self.results.is_empty() || agree(&self.results, &callee.returns))
    }
}

impl<O: Observer> Turn<'_, '_, O> {
    pub fn call(&mut self, path: &Path, call: &Call) -> Outcome {
        let mut callees = SmallVec::<[(FunctionId, Mask); 2]>::new();
        match call.callee {
            Callee::Direct(id) => callees.push((id, path.lanes)),
            Callee::Indirect(pointer) => {
                let mut left = path.lanes;
                while left != 0 {
                    let address = self.cx.registers.get(pointer, first_lane(left));
                    let id = Layout::function_index(address).and_then(|index| self.program.function_ids.get(&index));
                    let bad_pointer = || Cause::Illegal(format!("call through {address:#x}, which is not a function"));
                    let lanes = left & lanes_where(|lane| self.cx.registers.get(pointer, lane) == address);
                    callees.push((
                        *id.filter(|id| id.0 != 0).ok_or_else(|| bad_pointer().in_lane(first_lane(left)))?,
                        lanes,
                    ));
                    left &= !lanes;
                }
            }
        }
        let Frame { base, top, .. } = self.paths.frames[path.frame as usize];
        let arguments = self.collect(&call.arguments, base);
        for &(id, lanes) in &callees {
            let callee = self.program.function(id);
            let name = || crate::ptx::demangle(&self.program.declaration(callee).name);
            if !call.fits(callee) {
                return Err(Cause::Illegal(format!("the call does not match the parameters of `{}`", name()))
                    .in_lane(first_lane(lanes)));
            }
            if path.depth == MAX_DEPTH
                || path.depth as usize * callee.saved_count() > MAX_SAVED
                || top.next_multiple_of(callee.frame_align) + callee.frame_size_for(arguments.len()) > MAX_LOCAL
            {
                let message = format!("stack overflow in calling `{}`, {} calls deep", name(), path.depth + 1);
                return Err(Cause::Illegal(message).in_lane(first_lane(lanes)));
            }
        }
        for (id, lanes) in callees {
            self.enter(Path { lanes, ..*path }, id, &arguments);
        }
        Ok(())
    }

    fn enter(&mut self, path: Path, id: FunctionId, arguments: &[Row]) {
        let (callee, lanes) = (self.program.function(id), path.lanes);
        let base = self.paths.frames[path.frame as usize].top.next_multiple_of(callee.frame_align);
        let top = base + callee.frame_size_for(arguments.len());
        let index = self.paths.free_frames.pop().unwrap_or(self.paths.frames.len() as u32);
        let mut saved =
            self.paths.frames.get_mut(index as usize).map_or(Vec::new(), |free| std::mem::take(&mut free.saved));
        saved.clear();
        callee.saved.iter().for_each(|&slot| self.cx.registers.export(slot, &mut saved));
        callee.zeroed.iter().for_each(|&slot| self.cx.registers.fill(slot, 0, lanes));
        if let Some(frame_base) = callee.frame_base {
            self.cx.registers.write(frame_base, &[base; _], lanes);
        }
        self.cx.memory.local.reserve(top);
        let surplus = self.deliver(&callee.params, base, arguments, lanes);
        self.cx.memory.local.set_words(base + callee.frame_size, surplus, lanes);
        let frame = Frame { function: id, lanes, caller: path.frame, call: path.pc, base, top, saved };
        match self.paths.frames.get_mut(index as usize) {
            Some(free) => *free = frame,
            None => self.paths.frames.push(frame),
        }
        self.paths.park(Path { pc: callee.code.start, rank: 0, frame: index, depth: path.depth + 1, ..path });
    }

    pub fn return_from(&mut self, path: &Path) {
        let program = self.program;
        let Frame { function, caller, call, base, .. } = self.paths.frames[path.frame as usize];
        let callee = program.function(function);
        let results = self.collect(&callee.returns, base);
        let frame = &mut self.paths.frames[path.frame as usize];
        callee
            .saved
            .iter()
            .fold(frame.saved.as_slice(), |rest, &slot| self.cx.registers.import(slot, rest, path.lanes));
        frame.lanes &= !path.lanes;
        if frame.lanes == 0 {
            self.paths.free_frames.push(path.frame);
        }
        if let Flow::Call(call) = &program.controls[call as usize].flow {
            self.deliver(&call.results, self.paths.frames[caller as usize].base, &results, path.lanes);
        }
        self.paths.park(self.advanced(&Path { pc: call, frame: caller, depth: path.depth - 1, ..*path }));
    }

    /// Takes up the stack top that `alloca` or `stackrestore` has just set.
    pub fn move_stack_top(&mut self, path: &Path) -> Outcome {
        let (frame, wanted) = (&mut self.paths.frames[path.frame as usize], self.cx.memory.stack_top);
        if !(frame.base + self.program.function(frame.function).frame_size..=MAX_LOCAL).contains(&wanted) {
            return Err(
                Cause::Illegal(format!("the stack cannot end at {wanted} bytes")).in_lane(first_lane(path.lanes))
            );
        }
        // The frame's other lanes may still need what these give up.
        if wanted > frame.top || frame.lanes & self.paths.live == path.lanes {
            frame.top = wanted;
        }
        self.cx.memory.local.reserve(frame.top);
        Ok(())
    }

    fn collect(&self, holders: &[Holder], base: u32) -> Words {
        let mut words = Words::new();
        for holder in holders {
            match *holder {
                Holder::Register(slot) => self.cx.registers.export(slot, &mut words),
                Holder::Frame { offset, size } => {
                    words.extend_from_slice(self.cx.memory.local.words(base + offset, size))
                }
            }
        }
        words
    }

    /// Returns the words that are left.
    fn deliver<'w>(&mut self, holders: &[Holder], base: u32, mut words: &'w [Row], lanes: Mask) -> &'w [Row] {
        for holder in holders {
            let own;
            (own, words) = words.split_at(holder.words() as usize);
            match *holder {
                Holder::Register(slot) => drop(self.cx.registers.import(slot, own, lanes)),
                Holder::Frame { offset, .. } => self.cx.memory.local.set_words(base + offset, own, lanes),
            }
        }
        words
    }
}
