//! More than one device. They share the addresses and the interpreter, and differ in whose memory is whose.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{DEFAULT_POOL, Gpu, PRIMARY};
use crate::emulator::Policy;
use crate::emulator::failure::Outcome;
use crate::emulator::gpu::Work;
use crate::emulator::memory::{Kind, Transfer};
use crate::emulator::reporter::Reporter;
use crate::emulator::task::Task;
use crate::trace::host::{Action, Area};

/// The devices' primary contexts and default pools are this far apart, among handles that are never reached otherwise.
const DEVICE_STEP: u64 = 1 << 40;

#[derive(Default)]
pub struct Devices {
    /// The device of the thread whose call is being read.
    pub current: i32,
    /// The device of each context and pool. Any other handle belongs to the first.
    ordinals: FxHashMap<u64, i32>,
    /// A kernel on the first of each pair may reach the memory of the second.
    pub peers: FxHashSet<(i32, i32)>,
}

impl Devices {
    pub fn of(&self, handle: u64) -> i32 {
        self.ordinals.get(&handle).copied().unwrap_or(0)
    }

    pub fn assign(&mut self, handle: u64, device: i32) {
        self.ordinals.insert(handle, device);
    }
}

impl Gpu {
    pub fn primary_context(&mut self, device: i32) -> u64 {
        let context = PRIMARY + device as u64 * DEVICE_STEP;
        self.devices.assign(context, device);
        self.contexts.entry(context).or_default();
        context
    }

    pub fn default_pool(&mut self, device: i32) -> u64 {
        let pool = DEFAULT_POOL + device as u64 * DEVICE_STEP;
        self.add_pool(pool, device);
        pool
    }

    pub fn add_pool(&mut self, pool: u64, device: i32) {
        self.devices.assign(pool, device);
        self.pools.entry(pool).or_default();
    }

    /// A device whose memory a kernel on `device` has used since a time, although it has no access to it.
    pub fn trespassed_on(&self, device: i32, since: u64) -> Option<i32> {
        // Memory from pools and mappings has no context, and every device may reach it.
        let owned = self
            .memory
            .all()
            .filter(|(_, found)| found.kind == Kind::Device(0) && self.contexts.contains_key(&found.owner));
        let used = owned.filter(|(range, _)| {
            self.memory.machine.region_at(range.start).is_some_and(|region| region.is_used_since(since))
        });
        used.map(|(_, found)| self.devices.of(found.owner))
            .find(|&owner| owner != device && !self.devices.peers.contains(&(device, owner)))
    }

    /// Work that reaches a module's variable must find the current device's copy of it, whenever its turn comes.
    pub fn bound_to_device(&self, work: Work) -> Vec<Work> {
        let is_variable = |address| {
            self.memory.at(address).is_some_and(|(_, found)| found.kind == Kind::Variable { is_managed: false })
        };
        let Work::Copy(copy) = &work else { return vec![work] };
        if self.host.devices == 1 || !is_variable(copy.to.address) && !is_variable(copy.from.address) {
            return vec![work];
        }
        // All copies of a variable have one address, so the log leaves it out.
        let area = |address| Vec::from_iter((!is_variable(address)).then(|| Area::bytes(address, copy.extent[0])));
        let log = Work::Log(Action::Compute { reads: area(copy.from.address), writes: area(copy.to.address) });
        vec![log, Work::Task(Arc::new(CopyOnDevice { device: self.devices.current, copy: copy.clone() }))]
    }
}

struct CopyOnDevice {
    device: i32,
    copy: Transfer,
}

impl Task for CopyOnDevice {
    fn perform(&self, gpu: &mut Gpu, _: &Reporter, _: Policy) -> Outcome<Vec<Work>> {
        gpu.memory.show_variables_of(self.device)?;
        gpu.memory.copy(&self.copy).map(|()| Vec::new())
    }
}
