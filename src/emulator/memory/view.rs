//! The emulator's memory as the recorder's device.

use std::io;
use std::ops::Range;
use std::sync::LazyLock;

use rayon::prelude::*;
use twox_hash::XxHash3_64;

use super::arena::Arena;
use super::{Allocation, DeviceMemory, Fingerprint};
use crate::gpu::fingerprint::CHUNK;
use crate::machine::Memory;
use crate::machine::memory::{Region, Variables};
use crate::record::{Device, LARGEST_READ, Process, RangeMap};
use crate::trace::document::VariableArea;

/// Fewer take less time than waking another thread does.
const HASHES_PER_JOB: usize = 16;

/// What the recorder sees at a launch.
pub struct View<'m> {
    machine: &'m Memory,
    allocations: &'m mut RangeMap<Allocation>,
    shared: &'m Arena,
    variables: &'m Variables,
    /// Whether the program has gone on since the recorder last looked.
    has_host_run: bool,
}

impl DeviceMemory {
    pub fn view<'m>(&'m mut self, variables: &'m Variables) -> (&'m mut Process, View<'m>) {
        let view = View {
            machine: &self.machine,
            allocations: &mut self.allocations,
            shared: &self.shared,
            variables,
            has_host_run: true,
        };
        (&mut self.process, view)
    }
}

impl View<'_> {
    /// For the results of a launch whose inputs have just been saved. What it has not written is not read again.
    pub fn after_launch(self) -> Self {
        Self { has_host_run: false, ..self }
    }

    fn part<'r>(&self, region: &'r Region, range: &Range<u64>) -> io::Result<&'r [u8]> {
        static ZEROS: LazyLock<Vec<u8>> = LazyLock::new(|| vec![0; LARGEST_READ as usize]);
        let size = range.end - range.start;
        // For less than a chunk, asking takes longer than reading.
        if (CHUNK..=LARGEST_READ).contains(&size) && self.shared.is_untouched(range) {
            return Ok(&ZEROS[..size as usize]);
        }
        let offsets = (range.start - region.address) as usize..(range.end - region.address) as usize;
        region.bytes().map_err(io::Error::other)?.get(offsets).ok_or(io::ErrorKind::InvalidInput.into())
    }
}

impl Device for View<'_> {
    fn fingerprints(&mut self, ranges: Vec<Range<u64>>) -> io::Result<Vec<u64>> {
        let hash = |range: &Range<u64>| {
            let (_, found) = self.allocations.at(range.start).ok_or(io::ErrorKind::InvalidInput)?;
            let region = self.machine.region(found.region);
            // The program writes to memory on the host without the region's knowledge.
            let may_be_stale = self.has_host_run && found.kind.is_on_host();
            let is_current = |known: &&Fingerprint| !may_be_stale && known.version == region.version();
            let hash = match found.fingerprints.get(&range.start).filter(is_current) {
                Some(known) => known.hash,
                None => XxHash3_64::oneshot(self.part(region, range)?),
            };
            Ok(Fingerprint { hash, version: region.version() })
        };
        let all: Vec<_> = ranges.par_iter().with_min_len(HASHES_PER_JOB).map(hash).collect::<io::Result<_>>()?;
        let hashes = all.iter().map(|fingerprint| fingerprint.hash).collect();
        for (range, fingerprint) in ranges.iter().zip(all) {
            if let Some(found) = self.allocations.at_mut(range.start) {
                found.fingerprints.insert(range.start, fingerprint);
            }
        }
        Ok(hashes)
    }

    fn read(&mut self, range: Range<u64>) -> io::Result<Vec<u8>> {
        Ok(self.in_place(&range).ok_or(io::ErrorKind::InvalidInput)?.into())
    }

    fn in_place(&self, range: &Range<u64>) -> Option<&[u8]> {
        self.part(self.machine.region_at(range.start)?, range).ok()
    }

    fn image(&mut self) -> io::Result<Vec<u8>> {
        Ok(self.variables.module.text().into())
    }

    fn variables(&mut self, names: Vec<String>) -> io::Result<Vec<Option<u64>>> {
        Ok(names.iter().map(|name| self.variables.address(self.variables.index(name)?)).collect())
    }

    fn variable_area(&self) -> Option<VariableArea> {
        let declared = self.variables.module.variables().iter().enumerate();
        let end = declared.filter_map(|(index, variable)| Some(self.variables.address(index)? + variable.size())).max();
        let address = self.variables.layout.constant;
        end.map(|end| VariableArea { address, size: end - address })
    }
}
