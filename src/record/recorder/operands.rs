//! Giving launches the tensors of the framework's operator that made them.
//!
//! An operator allocates its results itself, so they are known only once it has returned. Its launches are then
//! written again, with those tensors as their views.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;

use super::Recorder;
use crate::record::ledger::{Key, view_in};
use crate::record::{Process, wire};
use crate::trace::document::LaunchEntry;

/// The earlier launches of an operator that makes more go without its tensors.
const MAX_LAUNCHES: usize = 64;

/// The last launches of the trace, as far back as one process made them all and they finished.
#[derive(Default)]
pub struct RecentLaunches {
    process: u64,
    /// How many launches the trace had after the last of them.
    end: usize,
    launches: VecDeque<Recent>,
}

struct Recent {
    launch: LaunchEntry,
    /// The name and the addresses of each buffer that it could reach.
    buffers: Vec<(String, Range<u64>)>,
}

impl Recorder {
    /// Keeps the launch that has just been written.
    pub(super) fn keep_recent(&mut self, process: &Process, launch: LaunchEntry, watched: &[Key]) {
        let buffers = watched.iter().filter(|key| matches!(key, Key::Buffer(_))).map(|key| {
            let contents = self.ledger.contents(key);
            (contents.name().to_owned(), contents.range.clone())
        });
        let buffers = buffers.collect();
        let recent = &mut self.recent;
        if (recent.process, recent.end + 1) != (process.serial, self.summary.launches) {
            recent.launches.clear();
        }
        if recent.launches.len() == MAX_LAUNCHES {
            recent.launches.pop_front();
        }
        (recent.process, recent.end) = (process.serial, self.summary.launches);
        recent.launches.push_back(Recent { launch, buffers });
    }

    /// Says that the process's last `count` launches were made by one operator, which had these tensors.
    pub fn add_operands(&mut self, process: &Process, count: usize, operands: &[wire::View]) -> io::Result<()> {
        let mut recent = std::mem::take(&mut self.recent);
        if (recent.process, recent.end) != (process.serial, self.summary.launches) {
            return Ok(());
        }
        let own = recent.launches.split_off(recent.launches.len().saturating_sub(count));
        let written: Vec<LaunchEntry> = own.iter().map(|recent| recent.launch.clone()).collect();
        let with_views = |Recent { mut launch, buffers }| {
            // A Triton kernel that an operator launches has its tensors already, under the names of its params.
            if launch.no_ptx.is_some() {
                let view = |operand: &wire::View| {
                    let (name, range) = buffers.iter().find(|(_, range)| range.contains(&operand.address))?;
                    view_in(operand, name, range.clone())
                };
                launch.views = operands.iter().filter_map(view).collect();
            }
            launch
        };
        self.writer.rewrite_launches(&written, &Vec::from_iter(own.into_iter().map(with_views)))
    }
}
