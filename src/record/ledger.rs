//! The buffers and variables that the trace has so far.
//!
//! A buffer enters the trace when a launch first reaches it. It leaves when it is freed, or when its addresses are
//! needed for another: by a new tensor of the same pool, or by another process.

use std::collections::hash_map::Entry;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::contents::Contents;
use super::names::Names;
use super::process::Extent;
use super::range_map::RangeMap;
use super::wire;
use crate::ptx::{Initial, Type};
use crate::trace::document::{Alloc, LaunchEntry};
use crate::trace::{ViewEntry, dense_strides};

struct Buffer {
    contents: Contents,
    /// The serial of the allocation that it lies in.
    allocation: u64,
    ty: Option<Type>,
    shape: Vec<u64>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Key {
    /// By its address.
    Buffer(u64),
    Variable {
        module: String,
        name: String,
    },
}

/// The type and the name of a buffer for which no framework gives any.
#[derive(Default)]
pub struct Guess {
    pub ty: Option<Type>,
    pub name: Option<String>,
}

#[derive(Default)]
pub struct Ledger {
    buffers: RangeMap<Buffer>,
    variables: FxHashMap<(String, String), Contents>,
    names: Names,
}

/// A tensor as a view of the buffer at `range`, in which it starts, if all of it lies there.
pub fn view_in(view: &wire::View, buffer: &str, range: Range<u64>) -> Option<ViewEntry> {
    let is_dense = view.strides == dense_strides(&view.shape);
    let entry = ViewEntry {
        name: view.name.clone(),
        buffer: buffer.into(),
        offset: view.address - range.start,
        ty: Type::from_name(&view.element)?,
        shape: view.shape.clone(),
        strides: if is_dense { Vec::new() } else { view.strides.clone() },
    };
    entry.clone().resolve_in(range).is_ok().then_some(entry)
}

impl Ledger {
    pub fn contents(&mut self, key: &Key) -> &mut Contents {
        let found = match key {
            Key::Buffer(address) => self.buffers.at_mut(*address).map(|buffer| &mut buffer.contents),
            Key::Variable { module, name } => self.variables.get_mut(&(module.clone(), name.clone())),
        };
        found.expect("nothing leaves the ledger while a launch holds its key")
    }

    /// The name of the buffer that starts at `address`.
    pub fn name(&self, address: u64) -> Option<&str> {
        self.buffers.at(address).map(|(_, buffer)| buffer.contents.name())
    }

    /// A tensor as a view of the buffer that holds it, unless that buffer is the very tensor.
    pub fn view(&self, view: &wire::View) -> Option<ViewEntry> {
        let (range, buffer) = self.buffers.at(view.address)?;
        let entry = view_in(view, buffer.contents.name(), range)?;
        let is_alike = (buffer.ty, &buffer.shape) == (Some(entry.ty), &entry.shape);
        let is_the_buffer = is_alike && entry.strides.is_empty() && entry.offset == 0 && entry.name == entry.buffer;
        (!is_the_buffer).then_some(entry)
    }

    /// Frees the buffers in `range` that lie in this allocation.
    pub fn free(&mut self, range: Range<u64>, allocation: u64, launch: &mut LaunchEntry) {
        self.free_if(range, launch, |_, buffer| buffer.allocation == allocation);
    }

    fn free_if(&mut self, range: Range<u64>, launch: &mut LaunchEntry, is_over: impl Fn(&Range<u64>, &Buffer) -> bool) {
        let over = self.buffers.overlapping(range).filter(|(range, buffer)| is_over(range, buffer));
        for range in Vec::from_iter(over.map(|(range, _)| range)) {
            launch.free.extend(self.buffers.remove(range).iter().map(|(_, buffer)| buffer.contents.name().into()));
        }
    }

    /// Makes sure that the trace has this extent as a buffer.
    pub fn hold(&mut self, extent: &Extent, guess: Guess, launch: &mut LaunchEntry) -> Key {
        let tensor = &extent.tensor;
        let range = tensor.range.clone();
        let declared_type = tensor.element.as_deref().and_then(Type::from_name);
        let is_same = |found: &Range<u64>, buffer: &Buffer| {
            (found, buffer.allocation) == (&range, extent.allocation)
                && (declared_type.is_none() || (declared_type, &tensor.shape) == (buffer.ty, &buffer.shape))
        };
        self.free_if(range.clone(), launch, |found, buffer| !is_same(found, buffer));
        if self.buffers.at(range.start).is_none() {
            let name = match tensor.name.as_ref().or(guess.name.as_ref().filter(|_| !extent.is_pool)) {
                Some(name) => self.names.like(name),
                None => self.names.numbered(if extent.is_pool { "pool" } else { "buf" }),
            };
            let ty = declared_type.or(guess.ty.filter(|_| !extent.is_pool));
            let shape = tensor.shape.clone();
            launch.alloc.push(Alloc {
                name: name.clone(),
                size: range.end - range.start,
                address: Some(range.start),
                ty,
                shape: shape.clone(),
                pooled: extent.is_part || extent.is_pool,
            });
            let contents = Contents::of_buffer(name, range.clone());
            self.buffers.insert(range.clone(), Buffer { contents, allocation: extent.allocation, ty, shape });
        }
        Key::Buffer(range.start)
    }

    /// The buffers that the trace already has inside a pool, and the gaps between them.
    pub fn split(&mut self, pool: &Extent, launch: &mut LaunchEntry) -> (Vec<Key>, Vec<Range<u64>>) {
        let range = pool.tensor.range.clone();
        self.free_if(range.clone(), launch, |found, buffer| {
            buffer.allocation != pool.allocation || found.start < range.start || found.end > range.end
        });
        (
            self.buffers.overlapping(range.clone()).map(|(found, _)| Key::Buffer(found.start)).collect(),
            self.buffers.gaps(range),
        )
    }

    /// Makes sure that the trace's variable is compared with the one at `range`. Processes share the trace's.
    pub fn hold_variable<'m>(
        &mut self,
        module: &str,
        name: &str,
        range: Range<u64>,
        initial: impl FnOnce() -> Initial<'m>,
    ) -> Key {
        match self.variables.entry((module.into(), name.into())) {
            Entry::Occupied(known) => known.into_mut().range = range,
            Entry::Vacant(new) => drop(new.insert(Contents::of_variable(name.into(), range, initial()))),
        }
        Key::Variable { module: module.into(), name: name.into() }
    }
}
