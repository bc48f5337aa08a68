//! One call of a library, as work in a stream and as a launch in the trace.

use std::ops::Range;
use std::sync::Arc;

use twox_hash::XxHash3_128;

use super::matrix::{Batch, Matrix};
use super::operation::Operation;
use crate::emulator::failure::{Failure, Outcome, Status};
use crate::emulator::gpu::{Gpu, Work};
use crate::emulator::memory::{DeviceMemory, Kind, Recall};
use crate::emulator::reporter::Reporter;
use crate::emulator::task::Task;
use crate::emulator::{Policy, execution};
use crate::machine::memory::Region;
use crate::record::wire::{self, Geometry};
use crate::trace::host::{Action, Area};

/// A product does this many multiplications in the time of one of the interpreter's instructions.
const MULTIPLICATIONS_PER_INSTRUCTION: u64 = 64;

pub struct Routine {
    pub name: String,
    /// Each with the size of its batch.
    pub operations: Vec<(Operation, usize)>,
}

/// A routine whose addresses and scalars in device memory have been looked up, now that its turn has come.
struct Resolved {
    name: String,
    steps: Vec<Operation>,
    /// An address in each allocation that it reaches.
    pointers: Vec<u64>,
    views: Vec<wire::View>,
}

impl Task for Routine {
    fn perform(&self, gpu: &mut Gpu, _: &Reporter, _: Policy) -> Outcome<Vec<Work>> {
        let memory = &mut gpu.memory;
        // Scalars and lists of addresses are read here, before the launch copies registered memory in. That copy is slow,
        // so it is made now only if an operand lies there.
        let mut has_fetched = false;
        let mut fetch_for = |address, memory: &mut DeviceMemory| -> Outcome {
            if !has_fetched && memory.at(address).is_some_and(|(_, found)| matches!(found.kind, Kind::Registered(_))) {
                memory.fetch_registered()?;
                has_fetched = true;
            }
            Ok(())
        };
        let mut resolved =
            Resolved { name: self.name.clone(), steps: Vec::new(), pointers: Vec::new(), views: Vec::new() };
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        for (operation, index) in
            self.operations.iter().flat_map(|(operation, count)| (0..*count).map(move |index| (operation, index)))
        {
            let mut step = operation.clone();
            let operands = step.operands();
            for matrix in operands.reads.into_iter().chain(operands.writes) {
                if matrix.batch == Batch::Listed && matrix.address != 0 {
                    resolved.reach(matrix, matrix.listed(index), memory)?;
                    reads.push(Area::bytes(matrix.listed(index).start, 8));
                    fetch_for(matrix.listed(index).start, memory)?;
                }
                if matrix.address != 0 {
                    *matrix = matrix.item(index, memory)?;
                    fetch_for(matrix.address, memory)?;
                }
            }
            step.drop_unread(memory)?;
            let operands = step.operands();
            for (matrices, areas) in [(operands.reads, &mut reads), (operands.writes, &mut writes)] {
                for matrix in matrices.into_iter().filter(|matrix| !matrix.is_empty()) {
                    resolved.reach(matrix, matrix.span(), memory)?;
                    areas.extend(memory.at(matrix.address).map(|_| matrix.area()));
                    let is_new = resolved.views.iter().all(|view| view.name != matrix.name);
                    resolved.views.extend(matrix.view().filter(|_| is_new && memory.at(matrix.address).is_some()));
                }
            }
            resolved.steps.push(step);
        }
        Ok(vec![Work::Log(Action::Compute { reads, writes }), Work::Task(Arc::new(resolved))])
    }
}

impl Resolved {
    /// Notes the allocation that holds these bytes of an operand. On a GPU, a kernel would fault or overrun without one.
    fn reach(&mut self, matrix: &Matrix, bytes: Range<u64>, memory: &DeviceMemory) -> Outcome {
        let problem = match memory.at(bytes.start) {
            Some((allocation, _)) if bytes.end <= allocation.end => {
                if !self.pointers.iter().rev().any(|pointer| allocation.contains(pointer)) {
                    self.pointers.push(bytes.start);
                }
                return Ok(());
            }
            Some((allocation, _)) => {
                format!(
                    "takes {} bytes, and its allocation ends after {}",
                    bytes.end - bytes.start,
                    allocation.end - bytes.start
                )
            }
            None if matrix.may_be_on_host => return Ok(()),
            None => format!("is at {:#x}, which is not in memory that the device can reach", bytes.start),
        };
        Err(Failure::Explained(Status::InvalidValue, format!("{} was refused: `{}` {problem}", self.name, matrix.name)))
    }

    /// Does not compute again what a benchmark's loop has had computed before.
    fn run(&self, memory: &mut DeviceMemory) -> Outcome {
        let multiplications = self.steps.iter().map(Operation::multiplications).fold(0, u64::saturating_add);
        // The result of `dot` may go to the host, where it would not be remembered.
        let is_product = |step: &Operation| matches!(step, Operation::Product(product) if !product.d.may_be_on_host);
        let key =
            self.steps.iter().all(is_product).then(|| XxHash3_128::oneshot(format!("{:?}", self.steps).as_bytes()));
        let before = match key.map(|key| memory.recall(key)).transpose()? {
            Some(Recall::Repeated(_)) => return Ok(()),
            Some(Recall::New(before)) => Some(before),
            None => None,
        };
        let since = Region::start_use();
        self.pointers.iter().filter_map(|&pointer| memory.machine.region_at(pointer)).for_each(Region::note_use);
        self.steps.iter().try_for_each(|step| step.run(memory))?;
        before.map_or(Ok(()), |before| {
            memory.remember(before, since, multiplications / MULTIPLICATIONS_PER_INSTRUCTION, "")
        })
    }
}

impl Task for Resolved {
    fn perform(&self, gpu: &mut Gpu, reporter: &Reporter, policy: Policy) -> Outcome<Vec<Work>> {
        let event = wire::LaunchEvent {
            kernel: self.name.clone(),
            library: true,
            device: gpu.device_info(),
            geometry: Geometry { grid: [1; 3], block: [1; 3], ..Geometry::default() },
            params: self.pointers.iter().map(|pointer| pointer.to_le_bytes().into()).collect(),
            views: self.views.clone(),
            ..wire::LaunchEvent::default()
        };
        execution::run_library(gpu, &event, reporter, policy, |memory| self.run(memory))?;
        Ok(Vec::new())
    }
}
