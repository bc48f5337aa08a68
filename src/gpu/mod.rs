//! Running launches on a real GPU.
//!
//! The CUDA driver lives in a worker process, because a program linked to it cannot start without it, a kernel that
//! faults spoils its process's context for good, and only the end of a process stops an endless kernel. The worker is
//! a thin wrapper of the driver and holds nothing that [`Memory`] does not, so a new one can take over at any launch.

mod addresses;
pub mod descriptors;
mod error;
pub mod fingerprint;
mod mirror;
mod module;
pub mod protocol;
mod textures;
mod worker;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use error::GpuError;
pub use protocol::Completion;
use protocol::{DeviceInfo, KernelLaunch, Request};
use worker::{Session, Worker};

use crate::ir;
use crate::machine::Memory;
use crate::trace::{Launch, Trace, param_ranges};

/// How many workers may try to place a launch's buffers. Each has another layout of its address space.
const PLACEMENT_ATTEMPTS: usize = 8;

type StartWorker = Box<dyn FnMut() -> Result<Worker, GpuError> + Send>;

pub struct Gpu {
    pub device: DeviceInfo,
    /// Whether the driver's compiler may fuse a `mul` with an `add`.
    pub fuse: bool,
    start: StartWorker,
    worker: Option<Worker>,
    /// What `worker` holds on the device.
    mirror: Option<mirror::Mirror>,
}

impl Gpu {
    /// Starts a worker on the CUDA device with this ordinal.
    pub fn open(fuse: bool, device: u32) -> Result<Self, GpuError> {
        Self::with_workers(fuse, Box::new(move || Worker::spawn(device)))
    }

    fn with_workers(fuse: bool, mut start: StartWorker) -> Result<Self, GpuError> {
        let mut worker = start()?;
        let device = worker.session(&AtomicBool::new(false)).greeting()?;
        Ok(Self { device, fuse, start, worker: Some(worker), mirror: None })
    }

    /// Runs launch `number` on `memory`, which has been prepared for it. If the kernel faults, memory stays as it was.
    pub fn launch(
        &mut self,
        trace: &Arc<Trace>,
        memory: &mut Memory,
        number: usize,
        interrupt: &AtomicBool,
    ) -> Result<Completion, GpuError> {
        let launch = trace.launch(number)?;
        let request = self.describe(trace, launch, memory)?;
        if self.mirror.as_ref().is_some_and(|mirror| !Arc::ptr_eq(&mirror.trace, trace)) {
            self.dismiss_worker();
        }
        let mut attempts = 1..PLACEMENT_ATTEMPTS;
        loop {
            let is_fresh = self.mirror.is_none();
            let result = self.attempt(trace, memory, launch, &request, interrupt);
            if !matches!(result, Ok(Completion { fault: None, .. }) | Err(GpuError::Compile { .. })) {
                self.dismiss_worker();
            }
            match result {
                Err(GpuError::Placement { .. }) if attempts.next().is_some() => {}
                Err(GpuError::Driver(error)) if error.may_pass_in_new_worker() && !is_fresh => {}
                result => return result,
            }
        }
    }

    fn dismiss_worker(&mut self) {
        self.worker = None;
        self.mirror = None;
    }

    fn describe(&self, trace: &Trace, launch: &Launch, memory: &mut Memory) -> Result<KernelLaunch, GpuError> {
        let module = &memory.add_module(launch.module, trace.module(launch.module)?)?.module;
        let kernel = launch.kernel_in(module)?;
        if module.address_size() == 32 {
            return Err(GpuError::ShortAddresses(module.name().into()));
        }
        let recorded_sm = trace.device.as_ref().and_then(|device| device.sm);
        if let Some(recorded) = recorded_sm.filter(|&sm| sm != self.device.sm && !launch.tensor_maps.is_empty()) {
            return Err(GpuError::TensorMaps { recorded, here: self.device.sm });
        }
        if launch.lists_children() && ir::decode(module, kernel)?.launches_children() {
            return Err(GpuError::ListedChildren);
        }
        if module.function_index("cudaGraphSetConditional").is_some() && ir::decode(module, kernel)?.sets_condition() {
            return Err(GpuError::GraphCondition);
        }
        let bytes = launch.param_bytes(trace, kernel)?;
        let params = param_ranges(kernel).map(|range| bytes[range.start as usize..range.end as usize].to_vec());
        Ok(KernelLaunch {
            module: launch.module.0,
            kernel: launch.kernel.clone(),
            grid: launch.grid.0,
            block: launch.block.0,
            cluster: launch.cluster.map(|cluster| cluster.0),
            shared: launch.shared,
            cooperative: launch.cooperative,
            stack: launch.stack.max(module::stack_size(module)),
            params: params.collect(),
            textures: textures::describe(launch.textures.as_deref().unwrap_or_default(), memory),
        })
    }

    fn attempt(
        &mut self,
        trace: &Arc<Trace>,
        memory: &mut Memory,
        launch: &Launch,
        request: &KernelLaunch,
        interrupt: &AtomicBool,
    ) -> Result<Completion, GpuError> {
        let worker = match &mut self.worker {
            Some(worker) => worker,
            absent => {
                let worker = absent.insert((self.start)()?);
                worker.session(interrupt).greeting()?;
                worker
            }
        };
        let session: &mut Session = &mut worker.session(interrupt);
        let mirror = self.mirror.get_or_insert_with(|| mirror::Mirror::new(trace.clone(), self.fuse));
        let baseline = mirror.upload(session, memory, launch.module)?;
        let completion: Completion = session.call(&Request::Launch(request.clone()))?;
        if completion.fault.is_none() {
            mirror.download(session, memory, &baseline)?;
        }
        Ok(completion)
    }
}

#[cfg(test)]
mod tests;
