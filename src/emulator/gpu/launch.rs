//! Checking a launch as CUDA does, and making it ready to run.

use std::sync::Arc;

use twox_hash::XxHash3_128;

use super::Gpu;
use super::kernel::Kernel;
use crate::emulator::enums::FunctionAttribute::{AllowsLargeClusters, ClusterDepth, ClusterHeight, ClusterWidth};
use crate::emulator::enums::Limit;
use crate::emulator::failure::{Failure, Outcome, Status};
use crate::emulator::hardware::{NAME, PORTABLE_CLUSTER};
use crate::emulator::memory::LaunchKey;
use crate::machine::{self, LaunchConfig};
use crate::record::abi::packed_params;
use crate::record::wire::{self, DeviceInfo, Geometry, Wire};
use crate::trace::{Dim3, Shape, brief_name, check_cluster, check_shape, param_ranges};

pub struct KernelLaunch {
    pub kernel: Arc<Kernel>,
    pub ready: Arc<machine::Launch>,
    /// What the recorder is told.
    pub event: wire::LaunchEvent,
}

impl KernelLaunch {
    /// The same for launches that do the same to the same memory. `None` if more than memory may matter.
    pub fn key(&self, memory: &machine::Memory) -> Option<LaunchKey> {
        if !self.kernel.program.ir.depends_only_on_memory() {
            return None;
        }
        // A new texture object may have the handle of one that has been destroyed.
        let mut bytes = format!("{:?}", memory.textures).into_bytes();
        self.event.put(&mut bytes).ok()?;
        Some(XxHash3_128::oneshot(&bytes))
    }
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
    pub fn prepare_launch(&mut self, call: KernelCall, misshapen: Status) -> Outcome<Arc<KernelLaunch>> {
        let kernel = self.kernel(call.function)?;
        let refuse = |status, cause| {
            Failure::Explained(status, format!("a launch of {} was refused: {cause}", brief_name(kernel.name())))
        };
        let geometry = self.checked_geometry(&call, &kernel, misshapen).map_err(|failure| match failure {
            Failure::Explained(status, cause) => refuse(status, cause),
            other => other,
        })?;
        let params = self.params(&call, &kernel)?;
        let Geometry { grid, block, cluster, shared, cooperative, .. } = geometry;
        let shape = Shape::of(kernel.program.kernel(), Dim3(grid), Dim3(block), cluster.map(Dim3));
        let mut param_space = Vec::new();
        for (range, bytes) in param_ranges(kernel.program.kernel()).zip(&params) {
            param_space.resize(range.start as usize, 0);
            param_space.extend(bytes);
        }
        let config = LaunchConfig {
            number: 0,
            module: kernel.module,
            shape: shape.map_err(|cause| refuse(Status::InvalidValue, cause))?,
            dynamic_shared: shared,
            cooperative,
            card: self.hardware.imitated,
            params: param_space,
        };
        let ready = machine::Launch::with_config(kernel.program.clone(), config);
        let stack = self.limits.get(&Limit::StackSize).map_or(0, |&bytes| bytes as u32);
        let ready = Arc::new(ready.map_err(|cause| refuse(Status::InvalidValue, cause.to_string()))?.with_stack(stack));
        let heap =
            self.limits.get(&Limit::MallocHeapSize).copied().or(self.hardware.default_limit(Limit::MallocHeapSize));
        let event = wire::LaunchEvent {
            kernel: kernel.name().into(),
            image: Some(kernel.module.0 as u64),
            virtual_architecture: kernel.architecture(self.hardware),
            device: self.device_info(),
            geometry,
            stack,
            heap: heap.unwrap_or(0),
            params,
            ..wire::LaunchEvent::default()
        };
        Ok(KernelLaunch { kernel, ready, event }.into())
    }

    pub fn device_info(&self) -> DeviceInfo {
        DeviceInfo {
            ordinal: self.devices.current as u32,
            name: NAME.into(),
            sm: self.hardware.sm,
            multiprocessors: self.hardware.multiprocessors,
        }
    }

    fn checked_geometry(&mut self, call: &KernelCall, kernel: &Kernel, misshapen: Status) -> Outcome<Geometry> {
        let &KernelCall { geometry, function, .. } = call;
        let (grid, block) = (Dim3(geometry.grid), Dim3(geometry.block));
        let shared = geometry.shared;
        let refuse = |status, cause| Err(Failure::Explained(status, cause));
        check_shape(grid, block, None).map_err(|cause| Failure::Explained(misshapen, cause))?;
        let most = self.max_dynamic_shared(function)?;
        if shared > most {
            let cause = format!("{shared} bytes of dynamic shared memory are more than its attributes allow, {most}");
            return refuse(Status::InvalidValue, cause);
        }
        if block.volume() > self.hardware.max_threads_with(kernel.registers).into() {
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
            let room =
                self.hardware.multiprocessors * self.occupancy(function, block.volume() as u32, shared.into())?;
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
        let allows_large = self.function_attribute(function, AllowsLargeClusters)? != 0;
        Ok(if allows_large { self.hardware.largest_cluster } else { PORTABLE_CLUSTER })
    }

    /// The cluster of a launch that asks for this one.
    pub fn cluster(&mut self, function: u64, asked: Option<[u32; 3]>) -> Outcome<Option<[u32; 3]>> {
        let [x, y, z] = [ClusterWidth, ClusterHeight, ClusterDepth].map(|axis| self.function_attribute(function, axis));
        let required = Some([x?, y?, z?].map(|extent| extent as u32)).filter(|shape| !shape.contains(&0));
        let cluster = required.or(asked);
        let most = self.largest_cluster(function)?;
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
        let ranges: Vec<_> = param_ranges(kernel.program.kernel()).collect();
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
}
