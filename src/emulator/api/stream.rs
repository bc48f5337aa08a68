//! Streams, events, host functions and waiting.

use super::Call;
use crate::emulator::failure::{Outcome, Status, require, valid};
use crate::emulator::gpu::{Event, LEGACY, NON_BLOCKING, PER_THREAD, Stream, Work};
use crate::emulator::host::Ptr;
use crate::trace::host::{self, Action, StreamKind};

/// Flags of an event.
const DISABLE_TIMING: u32 = 2;
const ALL_EVENT_FLAGS: u32 = 0b111;
/// A flag of recording one.
const EXTERNAL: u32 = 1;

calls! { call:
    cudaDeviceSynchronize | cudaThreadSynchronize | cuCtxSynchronize() => {
        let context = Some(call.context()?);
        call.gpu.streams.invalidate_captures(|_, _| true, Status::StreamCaptureUnsupported)?;
        call.log(Action::WaitForDevice { context });
        call.wait()
    };
    cudaStreamSynchronize | cuStreamSynchronize | cudaStreamQuery | cuStreamQuery(stream: u64) => {
        call.enter(stream)?;
        call.log(Action::WaitForStream);
        call.wait_for(stream)
    };
    cudaEventSynchronize | cuEventSynchronize | cudaEventQuery | cuEventQuery(event: u64) => {
        call.gpu.streams.event(event)?;
        call.log(Action::WaitForEvent { event });
        call.wait()
    };

    cudaStreamCreate(out: Ptr<u64>) => call.create_stream(&out, 0, 0);
    cudaStreamCreateWithFlags | cuStreamCreate(out: Ptr<u64>, flags: u32) => call.create_stream(&out, flags, 0);
    cudaStreamCreateWithPriority | cuStreamCreateWithPriority(out: Ptr<u64>, flags: u32, priority: i32) =>
        call.create_stream(&out, flags, priority);
    cudaStreamDestroy | cuStreamDestroy(stream: u64) => {
        require(stream > PER_THREAD, Status::InvalidResourceHandle)?;
        require(call.gpu.streams.streams.remove(&stream).is_some(), Status::InvalidResourceHandle)
    };
    cudaStreamGetFlags | cuStreamGetFlags(stream: u64, out: Ptr<u32>) => out.set(call.stream_state(stream)?.flags);
    cudaStreamGetPriority | cuStreamGetPriority(stream: u64, out: Ptr<i32>) =>
        out.set(call.stream_state(stream)?.priority);
    cudaStreamGetId | cuStreamGetId(stream: u64, out: Ptr<u64>) => out.set(call.stream(stream)?);
    cudaStreamGetDevice | cuStreamGetDevice(stream: u64, out: Ptr<i32>) => {
        let context = call.context_of(stream)?;
        out.set(call.gpu.devices.of(context))
    };
    cuStreamGetCtx(stream: u64, out: Ptr<u64>) => out.set(call.context_of(stream)?);
    cuStreamGetCtx_v2(stream: u64, out: Ptr<u64>, green_context: Ptr<u64>) =>
        out.set(call.context_of(stream)?).and(green_context.set_if_given(0));
    // These only tune caches and scheduling.
    cudaStreamSetAttribute | cuStreamSetAttribute | cudaStreamCopyAttributes | cuStreamCopyAttributes(stream: u64) =>
        call.stream(stream).map(drop);

    cudaLaunchHostFunc | cuLaunchHostFunc(stream: u64, function: u64, data: u64) =>
        valid(function != 0).and_then(|()| call.submit(stream, [Work::Host { function, data, stream: None }]));
    cudaStreamAddCallback | cuStreamAddCallback(stream: u64, function: u64, data: u64, flags: u32) => {
        valid(function != 0 && flags == 0)?;
        require(call.tails(stream)?.is_none(), Status::StreamCaptureUnsupported)?;
        call.submit(stream, [Work::Host { function, data, stream: Some(stream) }])
    };

    cudaEventCreate(out: Ptr<u64>) => call.create_event(&out, 0);
    cudaEventCreateWithFlags | cuEventCreate(out: Ptr<u64>, flags: u32) => call.create_event(&out, flags);
    cudaEventDestroy | cuEventDestroy(event: u64) =>
        require(call.gpu.streams.events.remove(&event).is_some(), Status::InvalidResourceHandle);
    cudaEventRecord | cuEventRecord(event: u64, stream: u64) => call.record(event, stream, 0);
    cudaEventRecordWithFlags | cuEventRecordWithFlags(event: u64, stream: u64, flags: u32) =>
        call.record(event, stream, flags);
    cudaStreamWaitEvent | cuStreamWaitEvent(stream: u64, event: u64) => {
        let stream = call.stream(stream)?;
        let point = call.gpu.streams.event(event)?.captured.clone();
        match point {
            Some(point) => call.gpu.streams.join(stream, point),
            None => call.submit(stream, [Work::Log(Action::WaitForEvent { event })]),
        }
    };
    cudaEventElapsedTime | cuEventElapsedTime(out: Ptr<f32>, events: [u64; 2]) => {
        let time_of = |event| call.gpu.streams.events.get(&event).filter(|event| event.is_timed)?.time;
        let [start, end] = events.map(time_of);
        let (start, end) = start.zip(end).ok_or(Status::InvalidResourceHandle)?;
        // Each difference is zero where it would be negative. The answer is in milliseconds.
        out.set(1000.0 * ((end - start).as_secs_f32() - (start - end).as_secs_f32()))
    };
}

impl Call<'_> {
    pub(super) fn stream_state(&mut self, handle: u64) -> Outcome<&mut Stream> {
        let stream = self.stream(handle)?;
        self.gpu.streams.stream(stream)
    }

    pub(super) fn context_of(&mut self, stream: u64) -> Outcome<u64> {
        if stream > PER_THREAD { Ok(self.stream_state(stream)?.context) } else { self.context() }
    }

    /// Fails unless a stream belongs to a device. `subject` leads up to that device's number in the message.
    pub(super) fn require_stream_on(&mut self, device: i32, stream: u64, subject: &str) -> Outcome {
        if self.gpu.host.devices == 1 {
            return Ok(());
        }
        let context = self.context_of(stream)?;
        match self.gpu.devices.of(context) {
            own if own == device => Ok(()),
            own => {
                let cause = format!("its stream is on device {own}, and {subject} {device}");
                Err(self.refused(Status::InvalidResourceHandle, cause))
            }
        }
    }

    /// Tells the host log of something that is never captured.
    pub(super) fn log(&mut self, action: Action) {
        self.served.work.push(Work::Log(action));
    }

    /// Has the rest of the call's work take place in a stream.
    pub(super) fn enter(&mut self, handle: u64) -> Outcome {
        let id = self.stream(handle)?;
        let &mut Stream { context, flags, .. } = self.gpu.streams.stream(id)?;
        let (kind, context) = match id {
            LEGACY => (StreamKind::Legacy, self.context()?),
            _ if flags & NON_BLOCKING != 0 => (StreamKind::NonBlocking, context),
            _ if self.gpu.is_per_thread(id) => (StreamKind::PerThread, context),
            _ => (StreamKind::Blocking, context),
        };
        self.served.work.push(Work::Enter(host::Stream { kind, id, context }));
        Ok(())
    }

    fn create_stream(&mut self, out: &Ptr<u64>, flags: u32, priority: i32) -> Outcome {
        let context = self.context()?;
        let priorities = &self.gpu.hardware.stream_priorities;
        let priority = priority.clamp(*priorities.start(), *priorities.end());
        valid(flags <= NON_BLOCKING)?;
        let handle = self.create(out)?;
        self.gpu.streams.streams.insert(handle, Stream { context, flags, priority, captured: None });
        Ok(())
    }

    fn create_event(&mut self, out: &Ptr<u64>, flags: u32) -> Outcome {
        let context = self.context()?;
        valid(flags & !ALL_EVENT_FLAGS == 0)?;
        let handle = self.create(out)?;
        self.gpu
            .streams
            .events
            .insert(handle, Event { context, is_timed: flags & DISABLE_TIMING == 0, ..Event::default() });
        Ok(())
    }

    /// In a capture, an event marks a point for other streams, unless it is to be recorded when the graph runs.
    fn record(&mut self, event: u64, stream: u64, flags: u32) -> Outcome {
        let context = self.gpu.streams.event(event)?.context;
        self.require_stream_on(self.gpu.devices.of(context), stream, "its event on device")?;
        let point = self.tails(stream)?.filter(|_| flags != EXTERNAL);
        self.gpu.streams.event(event)?.captured.clone_from(&point);
        if point.is_some() { Ok(()) } else { self.submit(stream, [Work::Record(event)]) }
    }
}
