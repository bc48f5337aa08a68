//! What the user says that a buffer should hold in the end.

use std::sync::Arc;

use super::npy::Array;
use super::{BufferId, Difference, Scalar, Tolerance, Trace, TraceError, suggestion};
use crate::ptx::{Kind, Type};

#[derive(Clone, Debug)]
pub struct Expectation {
    pub buffer: BufferId,
    /// The type that the buffer is read in, which need not be the reference's.
    pub ty: Type,
    /// The buffer's own, or else the reference's.
    shape: Vec<u64>,
    reference: Array,
    tolerance: Tolerance,
}

fn buffer_named(trace: &Trace, name: &str) -> Result<BufferId, String> {
    let names = || trace.buffers.iter().map(|buffer| buffer.name.as_str());
    let index = names().position(|known| known == name);
    index.map(BufferId).ok_or_else(|| format!("there is no buffer `{name}`{}", suggestion(name, names())))
}

impl Expectation {
    /// From `BUFFER=FILE`, with any file that [`Array::read_any`] takes.
    pub fn new(trace: &Trace, argument: &str, tolerance: Tolerance) -> Result<Self, TraceError> {
        let bad = |cause: String| TraceError::file(argument, cause);
        let (name, file) = argument.split_once('=').ok_or_else(|| bad("expected BUFFER=FILE.npy".into()))?;
        buffer_named(trace, name).map_err(bad)?;
        if !file.contains(['.', '/']) && !std::fs::exists(file).unwrap_or(true) {
            let hint = suggestion(file, trace.buffers.iter().map(|buffer| buffer.name.as_str()));
            return Err(bad(format!("`{file}` is neither a file nor a buffer{hint}")));
        }
        Self::of_array(trace, name, Array::read_any(file, name)?, tolerance).map_err(bad)
    }

    /// That the buffer called `name` holds `reference`.
    pub fn of_array(trace: &Trace, name: &str, mut reference: Array, tolerance: Tolerance) -> Result<Self, String> {
        let id = buffer_named(trace, name)?;
        let buffer = trace.buffer(id);
        let count = (reference.bytes.len() / reference.ty.size()) as u64;
        let fits = |ty: &Type| ty.bits() >= 8 && count * ty.size() as u64 == buffer.size;
        let Some(ty) = buffer.ty.filter(|ty| ty.kind() != Kind::Bits).into_iter().chain([reference.ty]).find(fits)
        else {
            let held = Difference::element_type(buffer.ty.or(Some(reference.ty)), buffer.size);
            let length = buffer.size / held.size() as u64;
            return Err(format!("the reference has {count} elements, and `{name}` has {length} of {held}"));
        };
        if reference.ty.kind() == Kind::Bits && reference.ty.size() == ty.size() {
            reference.ty = ty;
        }
        let shape = if buffer.shape.len() > 1 { buffer.shape.clone() } else { reference.shape.clone() };
        Ok(Self { buffer: id, ty, shape, reference, tolerance })
    }

    /// The trace, in which each buffer without a shape has that of its reference, so that `c[3, 5]` names an element.
    pub fn lend_shapes(mut trace: Arc<Trace>, expectations: &[Self]) -> Arc<Trace> {
        for Self { buffer, ty, shape, .. } in expectations {
            let known = trace.buffer(*buffer);
            if known.shape.len() <= 1 && shape.len() > 1 && known.ty.is_none_or(|own| own.size() == ty.size()) {
                let buffer = &mut Arc::make_mut(&mut trace).buffers[buffer.0];
                buffer.shape = shape.clone();
                buffer.ty = Some(*ty);
            }
        }
        trace
    }

    /// The launch after which it is to hold, if only those up to `last` are run.
    pub fn launch(&self, trace: &Trace, last: usize) -> usize {
        trace.buffer(self.buffer).lifetime.end.saturating_sub(1).min(last)
    }

    /// The element that should be at `index`, if the one in `bytes` is not close enough to it.
    pub fn objection(&self, bytes: &[u8], index: usize) -> Option<Scalar> {
        let element = |bytes: &[u8], ty: Type| Some(Scalar::from_bytes(ty, bytes.chunks_exact(ty.size()).nth(index)?));
        let (got, expected) = (element(bytes, self.ty)?, element(&self.reference.bytes, self.reference.ty)?);
        let integer = |value: Scalar| value.integer().unwrap_or(value.bits.into());
        let agree = match (got.float(), expected.float().unwrap_or(integer(expected) as f64)) {
            (None, _) if expected.float().is_none() => integer(got) == integer(expected),
            (None, wanted) => integer(got) as f64 == wanted,
            (Some(value), wanted) => self.tolerance.is_near(value, wanted),
        };
        (!agree).then_some(expected)
    }

    pub fn difference(&self, bytes: &[u8]) -> Option<Difference> {
        if self.ty == self.reference.ty && bytes == self.reference.bytes {
            return None;
        }
        let elements = bytes.len() / self.ty.size();
        let wrong = |index: usize| {
            let expected = self.objection(bytes, index)?;
            Some((
                index as u64,
                Scalar::from_bytes(self.ty, &bytes[index * self.ty.size()..][..self.ty.size()]),
                expected,
            ))
        };
        Difference::of((0..elements).filter_map(wrong), elements as u64, &self.shape)
    }
}
