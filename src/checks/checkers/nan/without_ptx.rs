//! The rule for a launch that cannot be run: it is applied to the tensors that the launch was given and left behind.
//!
//! As for an instruction, the launch makes an infinity if it leaves one and its inputs are all finite, and a NaN if it
//! leaves one and none of its inputs is. Its params are inputs too, so filling a mask with `-inf` makes nothing.

use super::values::{Floats, SpecialLanes};
use crate::checks::report::{BlindSpot, Finding, Findings, Fix, HostSide, Kind};
use crate::machine::memory::RegionId;
use crate::ptx::Type;
use crate::replay::walk::Walker;
use crate::trace::{BufferId, Param, Target, TraceError, View, brief_name, little_endian};

/// The NaNs or infinities that a launch without PTX left in one tensor.
#[derive(Clone, Debug)]
pub struct MadeValue {
    pub buffer: BufferId,
    /// That of the first.
    pub address: u64,
    /// The first, as an expression names it.
    pub element: String,
    pub ty: Type,
    pub is_nan: bool,
    pub count: u64,
    /// The first infinity that the launch was given, if it made a NaN.
    pub infinite_input: Option<String>,
    /// Whether all that it was given has a known type. If not, it may only have passed the value on.
    pub are_inputs_known: bool,
}

/// Such as `makes an infinity in h[3, 5] (f16), and in 7 more elements`.
impl std::fmt::Display for MadeValue {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let what = if self.is_nan { "a NaN" } else { "an infinity" };
        write!(f, "makes {what} in {} ({})", self.element, self.ty.to_string().trim_start_matches('.'))?;
        match self.count - 1 {
            0 => {}
            1 => write!(f, ", and in 1 more element")?,
            more => write!(f, ", and in {more} more elements")?,
        }
        if let Some(input) = &self.infinite_input {
            write!(f, "; it was given an infinity in {input}")?;
        }
        if !self.are_inputs_known {
            write!(f, "; or it only passes that on, from memory of unknown type")?;
        }
        Ok(())
    }
}

/// What a launch was given, as far as the trace shows it.
struct Arguments {
    /// The tensors that hold floats, each with its buffer.
    tensors: Vec<(BufferId, View, Floats)>,
    /// The buffers of which neither they nor a view say what they hold.
    untyped: Vec<BufferId>,
    /// The bytes of each param, with zeros in place of pointers.
    scalars: Vec<Vec<u8>>,
}

impl Arguments {
    fn of(walker: &Walker) -> Self {
        let (trace, launch) = (walker.trace(), walker.launch());
        let buffer_at = |address| match walker.memory.region_at(address)?.id {
            RegionId::Buffer(id) => Some(id),
            _ => None,
        };
        let mut buffers = Vec::new();
        let mut scalars = Vec::new();
        for param in &launch.params {
            let mut bytes = match param {
                Param::Scalar(scalar) => scalar.to_bytes(),
                Param::Bytes(bytes) => bytes.clone(),
                Param::Pointer { buffer, .. } => trace.buffer(*buffer).address.to_le_bytes().into(),
            };
            for word in bytes.chunks_exact_mut(8) {
                if let Some(id) = buffer_at(little_endian(word)) {
                    buffers.push(id);
                    word.fill(0);
                }
            }
            scalars.push(bytes);
        }
        let targets = launch.after.iter().flatten().map(|patch| &patch.target);
        buffers.extend(targets.filter_map(|target| if let Target::Buffer(id) = target { Some(*id) } else { None }));
        buffers.sort_unstable();
        buffers.dedup();

        let mut views: Vec<_> =
            launch.views.iter().filter_map(|view| Some((buffer_at(view.address)?, view.clone()))).collect();
        buffers.retain(|id| views.iter().all(|(viewed, _)| viewed != id));
        // A `char *` may point to anything, and a buffer gets its type from the first kernel that is given it.
        let is_typed = |&id: &BufferId| trace.buffer(id).ty.is_some_and(|ty| ty.size() > 1 || Floats::of(ty).is_some());
        let (typed, untyped): (Vec<_>, Vec<_>) = buffers.into_iter().partition(is_typed);
        views.extend(typed.into_iter().map(|id| (id, trace.buffer(id).view())));
        let tensors = views.into_iter().filter_map(|(id, view)| Floats::of(view.ty).map(|it| (id, view, it)));
        Self { tensors: tensors.collect(), untyped, scalars }
    }
}

/// The elements of a tensor that are not finite, among some bytes of memory from `start` on.
fn specials<'b>(
    view: &'b View,
    floats: Floats,
    start: u64,
    bytes: &'b [u8],
) -> impl Iterator<Item = (u64, &'b [u8], SpecialLanes)> {
    let size = view.ty.size();
    let skipped = view.address.wrapping_sub(start) as usize % size;
    let addresses = (start + skipped as u64..).step_by(size);
    let elements = addresses.zip(bytes.get(skipped..).unwrap_or_default().chunks_exact(size));
    elements
        .map(move |(address, element)| (address, element, floats.specials_in_bytes(element, 0)))
        .filter(|&(address, _, found)| found.not_finite != 0 && view.coordinates_of(address).is_some())
}

/// What the walker's launch, which has no PTX, makes. The walker must be at its start, and stays there.
pub fn made_without_ptx(walker: &Walker) -> Result<Option<MadeValue>, TraceError> {
    made_from(walker, &Arguments::of(walker))
}

fn made_from(walker: &Walker, arguments: &Arguments) -> Result<Option<MadeValue>, TraceError> {
    // The first new infinity and the first new NaN, and the tensors that it writes.
    let mut made: [Option<MadeValue>; 2] = [None, None];
    let mut patches = Vec::new();
    for patch in walker.launch().after.iter().flatten() {
        let Target::Buffer(buffer) = patch.target else { continue };
        let mut tensors = arguments.tensors.iter().filter(|(id, ..)| *id == buffer).peekable();
        if tensors.peek().is_none() {
            continue;
        }
        let region = walker.memory.region(RegionId::Buffer(buffer));
        let mut new = vec![0; patch.file.measure()?.min(region.size) as usize];
        patch.file.read_into(&mut new)?;
        let start = region.address + patch.offset;
        for (_, view, floats) in tensors {
            for (address, element, found) in specials(view, *floats, start, &new) {
                if region
                    .bytes()?
                    .get((address - region.address) as usize..)
                    .is_some_and(|old| old.starts_with(element))
                {
                    continue;
                }
                let is_nan = found.nan != 0;
                let first = made[usize::from(is_nan)].get_or_insert_with(|| MadeValue {
                    buffer,
                    address,
                    element: view.element_at(address).unwrap_or_default(),
                    ty: view.ty,
                    is_nan,
                    count: 0,
                    infinite_input: None,
                    are_inputs_known: arguments.untyped.is_empty(),
                });
                first.count += 1;
            }
        }
        patches.push((start, new));
    }
    if made.iter().all(Option::is_none) {
        return Ok(None);
    }

    let mut given = SpecialLanes::default();
    let mut first_given = None;
    for (buffer, view, floats) in &arguments.tensors {
        let region = walker.memory.region(RegionId::Buffer(*buffer));
        // A new tensor may start with any bits, so what the launch overwrites is no input.
        let is_overwritten = |address: u64, old: &[u8]| {
            let mut now = patches.iter().filter_map(|(start, new)| new.get(address.checked_sub(*start)? as usize..));
            now.any(|new| new.len() >= old.len() && !new.starts_with(old))
        };
        let inputs = specials(view, *floats, region.address, region.bytes()?);
        for (address, _, found) in inputs.filter(|&(address, old, _)| !is_overwritten(address, old)) {
            given = given | found;
            first_given = first_given.or_else(|| view.element_at(address));
        }
    }
    let [infinity, nan] = made;
    let is_given = |value: &MadeValue| is_among_scalars(&arguments.scalars, value);
    Ok(nan
        .filter(|nan| given.nan == 0 && !is_given(nan))
        .map(|nan| MadeValue { infinite_input: first_given, ..nan })
        .or(infinity.filter(|infinity| given.not_finite == 0 && !is_given(infinity))))
}

/// Whether a param holds such a value: in the tensor's type, or in the wider one that kernels compute in.
fn is_among_scalars(scalars: &[Vec<u8>], made: &MadeValue) -> bool {
    [made.ty, Type::F32].into_iter().filter_map(Floats::of).any(|floats| {
        // Integers and padding often look like some NaN, so only the two that programs write count.
        let format = floats.format;
        let quiet = format.infinity() | 1 << (format.fraction_bits - 1);
        let wanted = if made.is_nan { quiet } else { format.infinity() };
        let mut elements = scalars.iter().flat_map(|bytes| bytes.chunks_exact(format.width() as usize / 8));
        elements.any(|element| format.magnitude(little_endian(element)) == wanted)
    })
}

/// Reports what the walker's launch makes, unless an earlier launch of its kernel has.
pub fn check_without_ptx(walker: &Walker, findings: &mut Findings) -> Result<(), TraceError> {
    let (launch, arguments) = (walker.launch(), Arguments::of(walker));
    let is_untyped = |target: &Target| matches!(target, Target::Buffer(id) if arguments.untyped.contains(id));
    if launch.after.as_ref().is_none_or(|after| after.iter().any(|patch| is_untyped(&patch.target))) {
        findings.report.coverage.blind_spots.insert(BlindSpot::UntypedResults);
    }
    let Some(made) = made_from(walker, &arguments)? else { return Ok(()) };
    let mut earlier = findings.report.findings.iter_mut().filter(|finding| finding.kind == Kind::Nan).peekable();
    if earlier.peek().is_some() && !made.are_inputs_known {
        return Ok(());
    }
    if let Some(known) = earlier.find(|finding| finding.kernel == launch.kernel) {
        known.count += 1;
        return Ok(());
    }
    let summary = format!("launch {} ({}), which has no PTX, {made}", launch.number, brief_name(&launch.kernel));
    let call = HostSide::of_launch(walker.trace(), launch.number);
    let finding = Finding::new(Kind::Nan, summary, launch.number, Vec::new(), call.into_iter().collect());
    let fix = match (made.is_nan, &made.infinite_input) {
        (true, Some(_)) => Fix::HandleInfinity,
        (true, None) => Fix::StayInDomain,
        (false, _) => Fix::AvoidOverflow,
    };
    let fix = Some(fix.text().into());
    findings.add_whole(Finding { kernel: launch.kernel.clone(), fix, ..finding }, false);
    Ok(())
}
