//! Telling the host log what a call does.

use super::Emulator;
use super::api::{Api, is_library_call};
use super::failure::{Failure, Status};
use super::gpu::{Gpu, Work};
use super::memory::{Extent, Fill, Rows, Transfer};
use super::protocol::{AfterAccess, Call};
use crate::record::site::is_refusal;
use crate::record::wire::Site;
use crate::trace::host::{Action, Area, Stream};

/// Where the work that is being done comes from.
#[derive(Default)]
pub struct Origin {
    pub site: Site,
    pub stream: Option<Stream>,
}

impl Origin {
    pub fn of(call: &Call, gpu: &mut Gpu) -> Self {
        let python = gpu.thread(call.thread).python_stack.clone();
        Self { site: Site { call: call.name.clone(), return_addresses: call.stack.clone(), python }, stream: None }
    }
}

fn area(rows: Rows, [width, height, depth]: Extent) -> Area {
    Area::bytes(rows.address, width).repeated(height, rows.pitch).repeated(depth, rows.plane)
}

/// What the host log says that a failed call returns, if the failure leaves work undone.
fn refusal(api: Api, name: &str, status: Status) -> Option<&'static str> {
    if is_library_call(name) {
        // Programs probe for attributes, algorithms and free memory, and a failed clean-up skips no work.
        let is_harmless = ["Attribute", "Algo", "Destroy"].iter().any(|word| name.contains(word));
        // The library's shim turns the status into one of that library's own.
        return (!is_harmless && status != Status::MemoryAllocation).then_some("an error");
    }
    let names = status.names();
    is_refusal(name, status as u32).then_some(if api == Api::Driver { names.in_driver } else { names.in_runtime })
}

impl Emulator<'_> {
    /// Logs a piece of work, just before it is done. After a fault none is, but a kernel that hung may have waited for it.
    pub(super) fn log_work(&self, gpu: &mut Gpu, origin: &mut Origin, work: &Work) {
        gpu.watch.launch_ended(&mut gpu.memory);
        let asynchronous = origin.site.call.contains("Async");
        let kind = |rows: Rows| gpu.memory.cuda_kind(rows.address);
        let action = match *work {
            Work::Enter(stream) => return origin.stream = Some(stream),
            Work::Name(ref name) => return origin.site.call.clone_from(name),
            Work::Log(ref action) => action.clone(),
            Work::Kernel(_) => Action::UNSAVED_LAUNCH,
            Work::Copy(Transfer { to, from, extent }) => Action::Copy {
                to: area(to, extent),
                to_memory: kind(to),
                from: area(from, extent),
                from_memory: kind(from),
                asynchronous,
            },
            Work::Fill(Fill { to, extent, .. }) => {
                Action::Set { to: area(to, extent), to_memory: kind(to), asynchronous }
            }
            Work::Host { .. } => Action::HostFunction,
            Work::Record(event) => Action::Record { event },
            _ => return,
        };
        self.log(gpu, origin, action);
    }

    pub(super) fn log(&self, gpu: &mut Gpu, origin: &Origin, action: Action) {
        gpu.watch.apply(origin.stream, &action, &gpu.memory);
        self.with_current_trace(gpu, |gpu, reporter, _| {
            reporter.server.recorder().log(&mut gpu.memory.process, &origin.site, origin.stream, action);
        });
    }

    /// Logs a call that has failed, if CUDA would have refused it too.
    pub(super) fn log_failure(&self, gpu: &mut Gpu, api: Api, call: &Call, failure: &Failure) {
        let (status, cause) = match failure {
            Failure::Cuda(status) => (*status, None),
            Failure::Explained(status, cause) => (*status, Some(cause.clone())),
            Failure::Refused(..) | Failure::Abandoned => return,
        };
        if let Some(error) = refusal(api, &call.name, status).filter(|_| gpu.fault != Some(status)) {
            let origin = Origin::of(call, gpu);
            self.log(gpu, &origin, Action::Refused { error: error.into(), cause });
        }
    }

    /// The shim has caught the host's code, or a system call, at protected memory or at the device's.
    pub(super) fn log_access(&self, gpu: &mut Gpu, call: &Call) -> AfterAccess {
        let &[address, size, is_write] = &call.words[..] else { return AfterAccess::Nothing };
        let is_write = is_write != 0;
        let (hit, next) = if gpu.memory.may_be_protected(address) || size > 0 {
            gpu.watch.access(address..address.saturating_add(size.max(1)), is_write, size == 0)
        } else {
            // The host cannot reach device memory, so the program crashes, as it would with a GPU.
            let is_on_device = gpu.memory.at(address).is_some() || gpu.memory.machine.freed_at(address).is_some();
            (is_on_device.then_some(address), AfterAccess::Nothing)
        };
        if let Some(address) = hit {
            let site = Site { return_addresses: call.stack.clone(), ..Site::default() };
            self.log(gpu, &Origin { site, stream: None }, Action::Access { address, is_write });
        }
        next
    }
}
