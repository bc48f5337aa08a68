//! Checking a launch as CUDA does, running it, and having the recorder save it.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::Emulator;
use super::code::{Kernel, attribute};
use super::failure::{Failure, Outcome, Status, describe};
use super::gpu::Gpu;
use super::hardware::{self, MULTIPROCESSORS, NAME, SM};
use crate::machine::{self, Cause, Fault};
use crate::record::abi::packed_params;
use crate::record::wire::{self, DeviceInfo, Geometry, MemoryEvent};
use crate::trace::{self, Dim3, Param, TraceError, brief_name, check_cluster, check_shape};

/// Fewer instructions take less time than waking other threads does.
const WORTH_THREADS: u64 = 20_000;
/// The key of `cudaLimitStackSize` among the settings.
const STACK: (u64, u32) = (0, 0);

pub struct KernelLaunch {
    kernel: Arc<Kernel>,
    ready: Arc<machine::Launch>,
    described: trace::Launch,
    event: wire::Launch,
}

/// The arguments of any launch call.
#[derive(Clone, Copy)]
pub struct KernelCall {
    pub function: u64,
    pub geometry: Geometry,
    /// The program's array of pointers to the params, or else its list of options, which has them in one piece.
    pub params: u64,
    pub extra: u64,
}

impl Gpu {
    /// `misshapen` is the status for a grid or block that no kernel can have.
    pub fn plan(&mut self, call: KernelCall, misshapen: Status) -> Outcome<Arc<KernelLaunch>> {
        let kernel = self.kernel(call.function)?;
        let refuse = |status, cause| {
            Failure::Explained(status, format!("a launch of {} was refused: {cause}", brief_name(kernel.name())))
        };
        let geometry = self.checked(&call, &kernel, misshapen).map_err(|failure| match failure {
            Failure::Explained(status, cause) => refuse(status, cause),
            other => other,
        })?;
        let params = self.params(&call, &kernel)?;
        let described = trace::Launch {
            module: kernel.module,
            kernel: kernel.name().into(),
            grid: Dim3(geometry.grid),
            block: Dim3(geometry.block),
            cluster: geometry.cluster.map(Dim3),
            shared: geometry.shared,
            cooperative: geometry.cooperative,
            params: params.iter().cloned().map(Param::Bytes).collect(),
            ..trace::Launch::default()
        };
        let ready = match machine::Launch::new(&self.memory.machine.trace, &described, kernel.program.clone()) {
            Err(TraceError::Launch { cause, .. }) => return Err(refuse(Status::InvalidValue, cause)),
            ready => ready?.into(),
        };
        let event = wire::Launch {
            kernel: kernel.name().into(),
            image: Some(kernel.module.0 as u64),
            virtual_architecture: kernel.architecture(),
            device: DeviceInfo { ordinal: 0, name: NAME.into(), sm: SM, multiprocessors: MULTIPROCESSORS },
            geometry,
            stack: self.settings.get(&STACK).map_or(0, |&bytes| bytes as u32),
            params,
            ..wire::Launch::default()
        };
        Ok(KernelLaunch { kernel, ready, described, event }.into())
    }

    fn checked(&mut self, call: &KernelCall, kernel: &Kernel, misshapen: Status) -> Outcome<Geometry> {
        let (geometry, function) = (call.geometry, call.function);
        let (grid, block, shared) = (Dim3(geometry.grid), Dim3(geometry.block), geometry.shared);
        let refuse = |status, cause| Err(Failure::Explained(status, cause));
        check_shape(grid, block, None).map_err(|cause| Failure::Explained(misshapen, cause))?;
        let most = self.function_attribute(function, attribute::MAX_DYNAMIC_SHARED)? as u32;
        if shared > most {
            let cause = format!("{shared} bytes of dynamic shared memory are more than its attributes allow, {most}");
            return refuse(Status::InvalidValue, cause);
        }
        if block.volume() > u64::from(32 * hardware::warps_with(kernel.registers)) {
            return refuse(
                Status::LaunchOutOfResources,
                format!("block {block} cannot have {} registers a thread", kernel.registers),
            );
        }
        let cluster = self.cluster(function, geometry.cluster)?;
        let counts_blocks = kernel.program.kernel().directive("blocksareclusters").is_none();
        check_cluster(grid, cluster.filter(|_| counts_blocks).map_or(Dim3::ONE, Dim3))
            .map_err(|cause| Failure::Explained(Status::InvalidClusterSize, cause))?;
        if geometry.cooperative {
            let room = MULTIPROCESSORS * self.occupancy(function, block.volume() as u32, shared.into())?;
            if grid.volume() > room.into() {
                return refuse(
                    Status::CooperativeLaunchTooLarge,
                    format!("grid {grid} is more than the {room} blocks that fit"),
                );
            }
        }
        Ok(Geometry { cluster: cluster.filter(|_| counts_blocks), ..geometry })
    }

    /// The most blocks that a cluster of this kernel may have.
    pub fn largest_cluster(&mut self, function: u64) -> Outcome<u32> {
        Ok(if self.function_attribute(function, attribute::LARGE_CLUSTERS)? == 0 { 8 } else { 16 })
    }

    /// The cluster of a launch that asks for this one.
    pub fn cluster(&mut self, function: u64, asked: Option<[u32; 3]>) -> Outcome<Option<[u32; 3]>> {
        let [x, y, z] = attribute::CLUSTER.map(|id| self.function_attribute(function, id));
        let required = Some([x?, y?, z?].map(|extent| extent as u32)).filter(|shape| !shape.contains(&0));
        let (cluster, most) = (required.or(asked), self.largest_cluster(function)?);
        let cause = match (cluster.map(Dim3), asked.map(Dim3)) {
            (Some(shape), Some(asked)) if shape != asked => {
                format!("cluster {asked} is not the {shape} that it requires")
            }
            (Some(shape), _) if shape.volume() > most.into() => format!("cluster {shape} has more than {most} blocks"),
            _ => return Ok(cluster),
        };
        Err(Failure::Explained(Status::InvalidClusterSize, cause))
    }

    fn params(&self, call: &KernelCall, kernel: &Kernel) -> Outcome<Vec<Vec<u8>>> {
        let ranges: Vec<_> = trace::Launch::param_ranges(kernel.program.kernel()).collect();
        let addresses = match packed_params(call.extra, |at| self.host.word(at)) {
            Some(packed) => ranges.iter().map(|range| packed.wrapping_add(range.start)).collect(),
            None => self.host.at::<u64>(call.params).get_many(ranges.len())?,
        };
        ranges
            .iter()
            .zip(addresses)
            .map(|(range, at)| Ok(self.host.read(at, (range.end - range.start) as usize)?))
            .collect()
    }

    pub fn run(&mut self, launch: &KernelLaunch, emulator: &Emulator, interrupt: &AtomicBool) -> Outcome {
        let (KernelLaunch { kernel, ready, described, event }, server) = (launch, emulator.server);
        let stopped = |error: io::Error| emulator.refuse(format!("a launch could not be saved: {error}"));
        let fetched = self.memory.fetch_registered()?;
        self.memory.machine.prepare(described)?;
        let is_wanted = server.is_wanted(kernel.name());
        let is_selected = is_wanted && server.launches.contains(&self.launches);
        self.launches += u64::from(is_wanted);
        let saving = is_selected.then(|| server.recorder()).and_then(|mut recorder| {
            let (process, mut view) = self.memory.view(&kernel.variables);
            let started = recorder.begin(process, event, &mut view).map_err(stopped).ok()??;
            Some((recorder, started))
        });

        let warps = ready.grid.volume().saturating_mul(ready.warps_per_block().into());
        let is_small = kernel.cost.load(Relaxed).max(20).saturating_mul(warps) < WORTH_THREADS;
        let jobs = if is_small { 1 } else { rayon::current_num_threads() };
        let run = machine::run_to_end(ready, &mut self.memory.machine, jobs, interrupt);
        kernel.cost.store(run.instructions / warps, Relaxed);
        self.output += &run.output;
        let number = saving.as_ref().map(|(recorder, _)| recorder.summary.launches - 1);
        self.fault = match run.status {
            machine::Status::Finished => None,
            machine::Status::Stopped => Some(Status::NotSupported),
            machine::Status::Faulted(fault) => Some(report(*fault, ready, number, emulator)),
        };

        match saving {
            None => self.memory.process.apply(MemoryEvent::WrittenSomewhere),
            // wys did not get to the end, so the launch stays in the trace as cut off.
            Some((mut recorder, started)) if self.fault == Some(Status::NotSupported) => recorder.distrust(&started),
            Some((mut recorder, started)) => {
                let fault = self.fault.and_then(|status| describe(status as u32)).map(|[_, name, _]| name.into());
                let (process, mut view) = self.memory.view(&kernel.variables);
                recorder.finish(process, started, fault, Some(run.output), &mut view).unwrap_or_else(stopped);
                self.memory.launches = recorder.summary.launches;
                (server.progress)(&recorder.summary);
            }
        }
        self.memory.write_back(fetched)
    }
}

/// Tells the user of a fault in launch `number` of the trace, and returns what the program is to learn of it.
fn report(mut fault: Fault, launch: &machine::Launch, number: Option<usize>, emulator: &Emulator) -> Status {
    fault.position.launch = number.unwrap_or(0);
    let name = brief_name(&launch.program.kernel().name);
    let subject = number.map_or_else(|| format!("a launch of {name}"), |number| format!("launch {number} ({name})"));
    if !fault.cause.is_kernel_bug() {
        emulator.refuse(format!("{subject} needs a GPU (`--backend gpu`): {}", fault.report(launch)));
        return Status::NotSupported;
    }
    (emulator.warn)(&format!("{subject} failed: {}", fault.report(launch)));
    match fault.cause {
        Cause::OutOfBounds(_) | Cause::UseAfterFree(_) => Status::IllegalAddress,
        Cause::Misaligned(_) => Status::MisalignedAddress,
        Cause::Assert { .. } => Status::Assert,
        Cause::Trap => Status::LaunchFailure,
        // A GPU would hang.
        Cause::Deadlock(_) => Status::LaunchTimeout,
        _ => Status::IllegalInstruction,
    }
}
