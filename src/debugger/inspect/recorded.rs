//! A launch without PTX. It cannot be stepped, but the trace has its tensors before and after it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::debugger::error::Error;
use crate::debugger::expression::as_f64;
use crate::machine::Memory;
use crate::machine::memory::RegionId;
use crate::replay::walk::Walker;
use crate::replay::{Backend, all_cores};
use crate::trace::host::Frame;
use crate::trace::{
    BufferId, Launch, Param, Scalar, Target, Trace, TraceError, View, brief_name, coordinates, dense_strides,
    element_count, little_endian,
};

/// A larger tensor is only named, since each is held twice.
const MAX_TENSOR_BYTES: u64 = 1 << 28;

#[derive(Clone, Debug)]
pub struct RecordedLaunch {
    pub number: usize,
    pub kernel: String,
    /// The host's calls that made it, innermost first.
    pub stack: Vec<Frame>,
    /// Those that it changed come first.
    pub tensors: Vec<RecordedTensor>,
    /// The names of the tensors that are too large to be read.
    pub left_out: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct RecordedTensor {
    pub view: View,
    pub buffer: BufferId,
    pub before: Snapshot,
    /// `None` if the trace does not have the launch's result.
    pub after: Option<Snapshot>,
    /// How many elements the launch changed.
    pub changed: u64,
    /// The index of the first that it changed to a NaN or an infinity; or else of the first that it changed.
    pub notable: Option<u64>,
}

/// A tensor's elements at one time.
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// In row-major order.
    pub bytes: Arc<[u8]>,
    /// The least and the greatest finite number.
    pub range: Option<(f64, f64)>,
    pub nans: u64,
    pub infinities: u64,
}

impl Snapshot {
    fn of(view: &View, memory: &Memory, buffer: BufferId) -> Result<Self, TraceError> {
        let region = memory.region(RegionId::Buffer(buffer));
        let all = region.bytes()?;
        let size = view.ty.size();
        let count = element_count(&view.shape).unwrap_or(0);
        let start = view.address.wrapping_sub(region.address) as usize;
        let bytes: Arc<[u8]> = if view.strides == dense_strides(&view.shape) {
            all.get(start..start + count as usize * size).unwrap_or_default().into()
        } else {
            let element = |index| {
                let steps = coordinates(index, &view.shape).into_iter().zip(&view.strides);
                let offset: i64 = steps.map(|(coordinate, stride)| coordinate as i64 * stride).sum();
                &all[start.wrapping_add_signed(offset as isize * size as isize)..][..size]
            };
            (0..count).flat_map(element).copied().collect()
        };
        let mut snapshot = Self { bytes: bytes.clone(), range: None, nans: 0, infinities: 0 };
        let values = bytes.chunks_exact(size).map(|element| Scalar::from_bytes(view.ty, element));
        for number in values.filter_map(as_f64) {
            snapshot.nans += u64::from(number.is_nan());
            snapshot.infinities += u64::from(number.is_infinite());
            if number.is_finite() {
                let (least, greatest) = snapshot.range.unwrap_or((number, number));
                snapshot.range = Some((least.min(number), greatest.max(number)));
            }
        }
        Ok(snapshot)
    }
}

impl RecordedTensor {
    pub fn element(&self, snapshot: &Snapshot, index: u64) -> Option<Scalar> {
        let bytes = snapshot.bytes.chunks_exact(self.view.ty.size()).nth(index as usize)?;
        Some(Scalar::from_bytes(self.view.ty, bytes))
    }

    fn set_result(&mut self, after: Snapshot) {
        let ty = self.view.ty;
        let pairs = (0..).zip(self.before.bytes.chunks_exact(ty.size()).zip(after.bytes.chunks_exact(ty.size())));
        let mut changed = pairs.filter(|(_, (old, new))| old != new).map(|(index, (_, new))| (index, new));
        let first = changed.clone().next();
        self.changed = changed.clone().count() as u64;
        let non_finite = changed.find(|(_, new)| !Scalar::from_bytes(ty, new).is_finite());
        self.notable = non_finite.or(first).map(|(index, _)| index);
        self.after = Some(after);
    }
}

/// The launch's views, and the other buffers that its params point into or that it changed.
pub fn tensors_of(trace: &Trace, launch: &Launch) -> Vec<(View, BufferId)> {
    let live =
        || (0..trace.buffers.len()).map(BufferId).filter(|&id| trace.buffer(id).lifetime.contains(&launch.number));
    let buffer_at =
        |address: u64| live().find(|&id| address.wrapping_sub(trace.buffer(id).address) < trace.buffer(id).size);
    let views = launch.views.iter().filter_map(|view| Some((view.clone(), buffer_at(view.address)?)));
    let mut tensors: Vec<_> = views.collect();
    let mut buffers = Vec::new();
    for param in &launch.params {
        match param {
            Param::Pointer { buffer, .. } => buffers.push(*buffer),
            Param::Bytes(bytes) => buffers.extend(bytes.chunks_exact(8).map(little_endian).filter_map(buffer_at)),
            Param::Scalar(_) => {}
        }
    }
    for patch in launch.after.iter().flatten() {
        if let Target::Buffer(id) = patch.target {
            buffers.push(id);
        }
    }
    for id in buffers {
        if tensors.iter().all(|&(_, known)| known != id) {
            tensors.push((trace.buffer(id).view(), id));
        }
    }
    tensors
}

/// Reads a launch's tensors from the recording. Edits, and results that differ from it, do not show there.
pub fn recorded_launch(trace: &Arc<Trace>, number: usize, interrupt: &AtomicBool) -> Result<RecordedLaunch, Error> {
    let launch = trace.launch(number)?;
    let mut walker = Walker::at(trace, number, &mut Backend::interpreter(true, all_cores()), interrupt)?;
    let mut tensors = Vec::new();
    let mut left_out = Vec::new();
    for (view, buffer) in tensors_of(trace, launch) {
        if element_count(&view.shape).is_none_or(|count| count > MAX_TENSOR_BYTES / view.ty.size() as u64) {
            left_out.push(view.name);
            continue;
        }
        let before = Snapshot::of(&view, &walker.memory, buffer)?;
        tensors.push(RecordedTensor { view, buffer, before, after: None, changed: 0, notable: None });
    }
    if launch.after.is_some() {
        walker.take_recorded_result()?;
        for tensor in &mut tensors {
            tensor.set_result(Snapshot::of(&tensor.view, &walker.memory, tensor.buffer)?);
        }
    }
    tensors.sort_by_key(|tensor| tensor.changed == 0);
    let stack = trace.launch_stack(number).to_vec();
    Ok(RecordedLaunch { number, kernel: brief_name(&launch.kernel), stack, tensors, left_out })
}
