//! The calls that wys's own Python code makes. `src/python` has the callers.

use std::io::{self, Read, Write};
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::Call;
use crate::emulator::Policy;
use crate::emulator::failure::{Outcome, Status};
use crate::emulator::gpu::{Gpu, Work};
use crate::emulator::host::{Ptr, Text};
use crate::emulator::libraries::gelu;
use crate::emulator::libraries::philox::{Distribution, Draw};
use crate::emulator::memory::Kind;
use crate::emulator::reporter::Reporter;
use crate::emulator::task::Task;
use crate::record::wire::{MemoryEvent, Tensor, Wire, wire};
use crate::trace::host::{Action, Area};

/// Tensors belong to no context, so no reset takes their memory from under PyTorch.
const NO_OWNER: u64 = 0;

wire! {
    /// One of PyTorch's operators, which has run on the CPU.
    struct Operator {
        name: String,
        reads: Vec<Strided>,
        writes: Vec<Strided>,
    }
}

wire! {
    /// Rows of `size` bytes, with the extent and the stride in bytes of each further dimension.
    struct Strided {
        address: u64,
        size: u64,
        extents: Vec<u64>,
        strides: Vec<u64>,
    }
}

impl Strided {
    fn area(&self) -> Area {
        let repeats = self.extents.iter().zip(&self.strides);
        repeats.fold(Area::bytes(self.address, self.size), |area, (&extent, &stride)| area.repeated(extent, stride))
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct DrawRequest {
    count: u64,
    threads: u64,
    seed: u64,
    position: u64,
    distribution: u64,
    scale: f64,
    shift: f64,
}

/// For the trace that is being written.
struct Note(String);

impl Task for Note {
    fn perform(&self, _: &mut Gpu, reporter: &Reporter, _: Policy) -> Outcome<Vec<Work>> {
        reporter.note(self.0.clone());
        Ok(Vec::new())
    }
}

calls! { call:
    wys_allocate(out: Ptr<u64>, size: u64) => out.set(call.gpu.memory.allocate(size, Kind::Tensor, NO_OWNER)?);
    wys_prepare_to_write(address: u64) => {
        call.gpu.memory.prepare_to_write(address);
        Ok(())
    };
    wys_free(address: u64) => call.gpu.memory.free(address, |kind| kind == Kind::Tensor);
    wys_describe(address: u64, name: Text, element: Text, shape: Ptr<u64>, rank: usize) => {
        let (range, _) = call.gpu.memory.at(address).ok_or(Status::InvalidValue)?;
        let tensor = Tensor { range, name: given(&name)?, element: given(&element)?, shape: shape.get_many(rank)? };
        call.gpu.memory.process.apply(MemoryEvent::Tensor { tensor });
        Ok(())
    };
    // The host has written `size` bytes at each of these addresses.
    wys_written(starts: Ptr<u64>, count: usize, size: u64) => {
        for start in starts.get_many(count)? {
            call.gpu.memory.process.apply(MemoryEvent::Written { range: start..start.saturating_add(size) });
        }
        Ok(())
    };

    // Fills the program's own memory with random numbers.
    wys_draw(address: u64, request: Ptr<DrawRequest>) => {
        let DrawRequest { count, threads, seed, position, distribution, scale, shift } = request.get()?;
        let distribution = match distribution {
            0 => Distribution::Normal { mean: shift as f32, deviation: scale as f32 },
            1 => Distribution::Uniform { low: shift as f32, width: scale as f32 },
            _ => Distribution::Integers { range: scale as u32 },
        };
        let draw = Draw { seed, threads: threads as usize, distribution };
        for (round, first) in (position..).zip((0..count).step_by(4 * draw.threads)) {
            let mut words = draw.round(round);
            words.truncate((count - first) as usize);
            call.gpu.host.write(address + 4 * first, bytemuck::cast_slice(&words))?;
        }
        Ok(())
    };

    // Works in place on `f32` numbers in the program's own memory.
    wys_gelu(address: u64, count: usize, gives_slope: u32) => {
        const PART: usize = 1 << 20;
        let mut room = vec![0.0; count.min(PART)];
        for first in (0..count).step_by(PART) {
            let (numbers, address) = (&mut room[..PART.min(count - first)], address + 4 * first as u64);
            call.gpu.host.read_into(address, bytemuck::cast_slice_mut(numbers))?;
            gelu::apply(numbers, gives_slope != 0);
            call.gpu.host.write(address, bytemuck::cast_slice(numbers))?;
        }
        Ok(())
    };

    // The stack holds for the thread's calls until `wys_finish`, and the views for its next launch.
    wys_describe_calls(stack: u64, stack_size: usize, views: u64, views_size: usize) => {
        call.thread().python_stack = call.decode(stack, stack_size)?;
        call.thread().views = call.decode(views, views_size)?;
        Ok(())
    };
    wys_finish() => {
        call.thread().python_stack.clear();
        call.served.work.push(Work::Wait);
        Ok(())
    };
    wys_operator(stream: u64, operator: u64, size: usize) => {
        call.context()?;
        let Operator { name, reads, writes } = call.decode(operator, size)?;
        let [reads, writes] = [reads, writes].map(|tensors| tensors.iter().map(Strided::area).collect());
        call.submit(stream, [Work::Name(name), Work::Log(Action::Compute { reads, writes })])
    };

    wys_note(text: Text) => {
        call.served.work.push(Work::Task(Arc::new(Note(text.text()?))));
        Ok(())
    };

    // 1 as a `wys.recording()` block is entered, and -1 as it is left.
    wys_mark(change: i32) => {
        call.gpu.marks = call.gpu.marks.saturating_add_signed(change);
        Ok(())
    };
    wys_begin_trace(directory: Text, refusal: Ptr<u64>) => {
        let directory = directory.text()?;
        let cause = call.gpu.begin_side_trace(directory.as_ref()).err();
        call.give_cause(&refusal, cause.map(|error| error.to_string()))
    };
    // A trace without launches is never written, so its first loss is given here.
    wys_end_trace(loss: Ptr<u64>) => {
        let summary = call.gpu.end_side_trace().ok_or(Status::IllegalState)?;
        let unwritten = summary.losses.first().filter(|_| summary.launches == 0);
        call.give_cause(&loss, unwritten.map(|loss| loss.cause.clone()))
    };
}

fn given(text: &Text) -> Outcome<Option<String>> {
    Ok(Some(text.text()?).filter(|text| !text.is_empty()))
}

impl Call<'_> {
    /// Reads what `_wys/wire.py` has encoded.
    fn decode<T: Wire>(&self, address: u64, size: usize) -> Outcome<T> {
        Ok(T::get(&mut &self.gpu.host.read(address, size)?[..])?)
    }

    /// Gives the program the text, or a null pointer if nothing went wrong.
    fn give_cause(&mut self, out: &Ptr<u64>, cause: Option<String>) -> Outcome {
        match cause {
            Some(cause) => self.give_text(out, Some(&cause)),
            None => out.set(0),
        }
    }
}
