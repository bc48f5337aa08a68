//! How much of a trace goes to launches that cannot be run.
//!
//! Nearly all the launches of an eager PyTorch program are such, and one training step of them writes gigabytes.
//! Leaving them out costs a replay nothing, since each launch with PTX saves whatever it finds changed.

use std::io;

use indicatif::HumanBytes;

use super::Recorder;
use crate::record::{Device, Process, wire};

pub(super) struct Allowance {
    /// The bytes after which launches without PTX are left out.
    limit: u64,
    pub used: u64,
    has_left_out: bool,
}

impl Default for Allowance {
    fn default() -> Self {
        Self { limit: 256 << 20, used: 0, has_left_out: false }
    }
}

impl Recorder {
    pub fn limit_launches_without_ptx(&mut self, bytes: u64) {
        self.allowance.limit = bytes;
    }

    /// Whether this launch and all later ones of its kernel are to be left out. The trace then says so.
    pub fn leaves_out(
        &mut self,
        process: &mut Process,
        event: &wire::LaunchEvent,
        device: &mut dyn Device,
    ) -> io::Result<bool> {
        if self.allowance.used <= self.allowance.limit || self.ptx(process, event, device)?.is_ok() {
            return Ok(false);
        }
        if !std::mem::replace(&mut self.allowance.has_left_out, true) {
            let note = format!(
                "from launch {} on, launches without PTX are left out, since those before took more than {}; \
                 `wys record --no-ptx-limit MiB` allows more",
                self.summary.launches,
                HumanBytes(self.allowance.limit)
            );
            self.note(note)?;
        }
        Ok(true)
    }
}
