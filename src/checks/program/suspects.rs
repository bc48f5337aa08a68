//! Which events may race, if each launch wrote all that it can reach.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::history::{History, Strength, Use, areas};
use crate::trace::Trace;
use crate::trace::host::{Action, Epoch, HostLog, Placement, Timeline};

/// What both passes over the log keep for one process.
#[derive(Default)]
pub struct WorkOrder {
    pub timeline: Timeline,
    pub history: History,
    /// The sizes of the live allocations, by address.
    sizes: FxHashMap<u64, u64>,
}

impl WorkOrder {
    /// Takes in the next event. For one that touches memory, returns its place, and the bytes that it frees.
    pub fn apply(&mut self, log: &HostLog, index: usize) -> Option<(Placement, Option<Range<u64>>)> {
        let event = &log.events[index];
        let host = self.timeline.host().clone();
        let placement = self.timeline.apply(event.stream, &event.action)?;
        // A graph's later nodes were submitted before whatever its host nodes have waited for.
        if !placement.is_in_graph {
            self.history.retire(&host);
        }
        let freed = match event.action {
            Action::Allocate { address, size, .. } => {
                self.sizes.insert(address, size);
                // CUDA itself orders new memory after what had its addresses before.
                self.history.forget(&(address..address.saturating_add(size)));
                None
            }
            Action::Free { address } => self.sizes.remove(&address).map(|size| address..address.saturating_add(size)),
            _ => None,
        };
        Some((placement, freed))
    }
}

#[derive(Default)]
struct Process {
    order: WorkOrder,
    /// For each chain, the times and events of the work that is not yet a suspect.
    unsuspected: FxHashMap<usize, Vec<(u32, usize)>>,
    launches: FxHashMap<Epoch, usize>,
    /// Where each module has its variables.
    variables: FxHashMap<String, Vec<Range<u64>>>,
}

/// The indices of the events.
pub fn suspects(trace: &Trace, log: &HostLog) -> FxHashSet<usize> {
    let mut suspects = FxHashSet::default();
    let mut processes = FxHashMap::<u32, Process>::default();
    for (index, event) in log.events.iter().enumerate() {
        let process = processes.entry(event.process).or_default();
        if let Action::Variable { module, address, size, .. } = &event.action {
            process.variables.entry(module.clone()).or_default().push(*address..address.saturating_add(*size));
        }
        let Some((placement, freed)) = process.order.apply(log, index) else { continue };
        let mut uses: Vec<_> =
            areas(&event.action).iter().filter_map(|(how, area)| Some((*how, area.hull()?))).collect();
        let anything = Use::write(Strength::Weak);
        uses.extend(freed.clone().map(|bytes| (anything, bytes)));
        if let Action::Launch { number: Some(number), programmatic, reach } = &event.action
            && let Some(launch) = trace.launches.get(*number)
        {
            let buffers = reach.as_deref().unwrap_or(&[(0, u64::MAX)]).iter().map(|&(start, end)| start..end);
            let variables = process.variables.get(trace.module_name(launch.module)).into_iter().flatten().cloned();
            uses.extend(buffers.chain(variables).map(|bytes| (anything, bytes)));
            let overlapped = placement.follows.iter().filter(|_| *programmatic);
            suspects
                .extend(overlapped.filter_map(|epoch| process.launches.get(epoch)).flat_map(|&other| [other, index]));
            process.launches.extend(placement.epoch.map(|epoch| (epoch, index)));
        }
        if process.suspect_others(&placement, &uses, &mut suspects) {
            suspects.insert(index);
        }
        if let Some(epoch) = placement.epoch {
            process.unsuspected.entry(epoch.chain).or_default().push((epoch.time, index));
            uses.into_iter().for_each(|(how, bytes)| process.order.history.record(epoch, index, how, bytes));
        }
        freed.inspect(|bytes| process.order.history.forget(bytes));
    }
    suspects
}

impl Process {
    /// Returns whether there are any. The last use on a chain hides earlier ones, so all its unordered work is suspect.
    fn suspect_others(
        &mut self,
        placement: &Placement,
        uses: &[(Use, Range<u64>)],
        suspects: &mut FxHashSet<usize>,
    ) -> bool {
        let mut has_any = false;
        for (how, bytes) in uses {
            for earlier in self.order.history.unordered(&placement.after, bytes, |other| how.races_with(other)) {
                has_any = true;
                let chain = earlier.epoch.chain;
                let work = self.unsuspected.entry(chain).or_default();
                let first = work.partition_point(|&(time, _)| time <= placement.after.time(chain));
                suspects.extend(work.drain(first..).map(|(_, event)| event));
            }
        }
        has_any
    }
}
