//! Stopping the program around a launch.

use std::collections::hash_map::Entry;
use std::ffi::c_char;

use crate::abi::packed_params;
use crate::driver::{self, Handle, KernelCall, cu, output, read, read_many};
use crate::idle::{DeviceState, Phase};
use crate::output::Capture;
use crate::wire::{Answer, HostAction, LaunchEvent, MemoryEvent, Message, Request, Stream, Tensor};
use crate::{Hook, device, python};

pub struct Kernel {
    name: String,
    function: Handle,
    module: Handle,
    image: Option<u64>,
    /// The context in which the handles above hold.
    context: Handle,
    is_wanted: bool,
    /// Whether wys has had enough of its launches. They still count towards `--launches`.
    is_left_out: bool,
}

/// A launch that wys is saving.
pub struct Saving {
    pub context: Handle,
    kernel: Handle,
    capture: Option<Capture>,
    /// Which wait follows it.
    phase: Phase,
}

/// Each param's bytes, from whichever of the driver's two ways they are passed in.
fn params(function: Handle, call: &KernelCall) -> Answer<Vec<Vec<u8>>> {
    let packed = packed_params(call.extra, read);
    let mut params = Vec::new();
    for index in 0.. {
        let (mut offset, mut size) = (0, 0);
        let (offset_out, size_out) = (&mut offset, &mut size);
        let found =
            cu!(cuFuncGetParamInfo(function => Handle, index => u64, offset_out => &mut u64, size_out => &mut usize));
        match found {
            Err(error) if error == "CUDA_ERROR_INVALID_VALUE" => break,
            found => found?,
        }
        let address =
            if call.params != 0 { read(call.params + 8 * index) } else { packed.ok_or("it has no params")? + offset };
        params.push(read_many(address, size));
    }
    Ok(params)
}

impl Hook {
    fn kernel(&mut self, handle: Handle, context: Handle) -> Answer<&Kernel> {
        if self.kernels.get(&handle).is_none_or(|known| known.context != context) {
            let (function, module, image) = self.images.resolve(handle)?;
            let mut name = std::ptr::null();
            cu!(cuFuncGetName(&mut name => &mut *const c_char, function => Handle))?;
            let name = driver::text(name).unwrap_or_default();
            let is_wanted = self.link.ask(&Message::IsWanted { kernel: name.clone() }).unwrap_or(false);
            self.kernels
                .insert(handle, Kernel { name, function, module, image, context, is_wanted, is_left_out: false });
        }
        Ok(&self.kernels[&handle])
    }

    /// Whether the next launch of this kernel may be saved, as far as is known without asking the driver.
    pub fn may_save(&self, handle: Handle) -> bool {
        self.selection.launches.contains(&self.launches)
            && self.kernels.get(&handle).is_none_or(|known| known.is_wanted && !known.is_left_out)
    }

    pub fn is_wanted(&mut self, handle: Handle, context: Handle) -> bool {
        match self.kernel(handle, context) {
            Ok(kernel) => kernel.is_wanted && !python::leaves_out_launches(),
            Err(cause) => {
                self.lose(format!("a launch is left out, since the driver does not know its kernel: {cause}"));
                false
            }
        }
    }

    /// Keeps what a framework has said of a launch, for when its graph is launched.
    pub fn note_captured_launch(&mut self, call: &KernelCall, context: Handle) -> Option<()> {
        let tensors = Some(python::take_tensors()).filter(|tensors| !tensors.is_empty())?;
        let function = self.kernel(call.kernel, context).ok()?.function;
        self.graphs.arguments.insert((function, params(function, call).ok()?), tensors);
        Some(())
    }

    /// The context of `stream` must be current.
    pub fn before_launch(&mut self, call: &KernelCall, stream: Stream) -> Option<Saving> {
        let context = stream.context;
        let tensors = python::take_tensors();
        let is_wanted = self.is_wanted(call.kernel, context);
        self.log(Some(stream), HostAction::Launch);
        let is_selected = is_wanted && self.may_save(call.kernel);
        self.launches += u64::from(is_wanted);
        let announced = if is_selected { self.announce(call, context, tensors) } else { Ok(None) };
        match announced {
            Ok(Some(saving)) => return Some(saving),
            Ok(None) => {}
            Err(cause) => self.lose(format!("a launch of {} is left out: {cause}", self.kernels[&call.kernel].name)),
        }
        self.memory(MemoryEvent::WrittenSomewhere);
        None
    }

    fn announce(&mut self, call: &KernelCall, context: Handle, tensors: Vec<Tensor>) -> Answer<Option<Saving>> {
        const PTX_VERSION: u32 = 5;
        if self.captures > 0 {
            return Err("waiting for it would have spoilt the capture of a graph on another stream".into());
        }
        if !self.wait_for_earlier_work(context, call.kernel) {
            return Ok(None);
        }
        let current = match self.contexts.entry(context) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(device::Context::new()?),
        };
        let &Kernel { ref name, function, image, .. } = &self.kernels[&call.kernel];
        let key = (function, params(function, call)?);
        let captured = self.graphs.arguments.get(&key).filter(|_| tensors.is_empty()).cloned();
        let launch = LaunchEvent {
            kernel: name.clone(),
            image,
            virtual_architecture: output(
                |n| cu!(cuFuncGetAttribute(n => &mut u32, PTX_VERSION => u32, function => Handle)),
            )?,
            context: current.serial,
            device: current.device.clone(),
            geometry: call.geometry,
            stack: device::limit(device::STACK_SIZE)? as u32,
            heap: device::limit(device::HEAP_SIZE)?,
            params: key.1,
            depth: None,
            tensors: captured.unwrap_or(tensors),
            views: python::take_views(),
            library: false,
        };
        crate::site::flush_output();
        self.link.send(&Message::Launch { launch });
        let mut saving = Saving { context, kernel: call.kernel, capture: None, phase: Phase::AfterLaunch };
        let last = self.serve(&saving);
        if let (Some(Request::LeaveOut), Some(kernel)) = (&last, self.kernels.get_mut(&call.kernel)) {
            kernel.is_left_out = true;
        }
        let Some(Request::Run { capture_output, may_poll }) = last else { return Ok(None) };
        python::count_saved_launch();
        saving.phase = if may_poll { Phase::AfterLaunch } else { Phase::UntilKernelEnds };
        saving.capture = capture_output.then(Capture::start).flatten();
        Ok(Some(saving))
    }

    /// `status` is that of the call that started it.
    pub fn after_launch(&mut self, mut saving: Saving, status: Answer<()>) -> DeviceState {
        let state = match status {
            Ok(()) => self.waits.until_idle(saving.context, saving.kernel, saving.phase),
            Err(error) => DeviceState::Failed(error),
        };
        let output = saving.capture.take().and_then(Capture::finish);
        self.link.send(&match &state {
            DeviceState::Idle => Message::Finished { fault: None, output },
            DeviceState::Failed(error) => Message::Finished { fault: Some(error.clone()), output },
            DeviceState::Busy => Message::StillRunning,
        });
        self.serve(&saving);
        state
    }

    /// Answers requests, and returns the one that ends them.
    fn serve(&mut self, saving: &Saving) -> Option<Request> {
        let kernel = &self.kernels[&saving.kernel];
        let context = &self.contexts[&saving.context];
        loop {
            match self.link.receive()? {
                Request::Fingerprints { ranges } => {
                    self.link.send(&self.textures.refresh(&ranges).and_then(|()| context.fingerprints(&ranges)))
                }
                Request::Read { range } => self.link.send(&device::read(range)),
                Request::Image => self.link.send(&self.images.bytes(kernel.image)),
                Request::Variables { names } => {
                    let addresses = names.into_iter().map(|name| device::variable(kernel.module, name));
                    self.link.send(&Answer::Ok(addresses.collect::<Vec<_>>()));
                }
                last @ (Request::Run { .. } | Request::Done | Request::LeaveOut) => return Some(last),
            }
        }
    }
}
