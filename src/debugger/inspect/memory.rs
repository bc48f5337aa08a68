//! Memory in every state space, as the focused thread sees it. Addresses are generic.

use crate::debugger::command::Examine;
use crate::debugger::debuggee::Debuggee;
use crate::debugger::error::Error;
use crate::debugger::expression::{Expression, Node, Number, Storage, Term};
use crate::debugger::symbols::is_hidden;
use crate::debugger::thread::Thread;
use crate::machine::memory::{AddressSpace, Extent, nearest_extent};
use crate::numeric::tensor::tcgen05;
use crate::ptx::Type;
use crate::ptx::dwarf::Shape;
use crate::replay::last_writer::Cell;
use crate::trace::{Scalar, View};

/// The most elements that one `x` shows.
pub const MAX_EXAMINED: u64 = 1 << 16;

/// A stretch of memory with a name.
#[derive(Clone, Debug, PartialEq)]
pub struct Area {
    pub extent: Extent,
    pub space: Space,
    pub ty: Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Global,
    Const,
    Shared,
    Tensor,
    Local,
    Param,
}

impl Area {
    /// How many elements it has.
    pub fn length(&self) -> u64 {
        self.extent.size / self.ty.size() as u64
    }

    /// Tensor memory has a row for each lane. Any other area has one dimension.
    pub fn shape(&self) -> Vec<u64> {
        let lanes = tcgen05::LANES.into();
        if self.space == Space::Tensor { vec![lanes, self.length() / lanes] } else { vec![self.length()] }
    }

    pub fn address_of(&self, index: u64) -> u64 {
        self.extent.start + index * self.ty.size() as u64
    }

    pub fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.extent.start) < self.extent.size
    }
}

/// An address, with the named memory that it is in or near.
#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub value: u64,
    pub nearest: Option<Extent>,
}

impl Address {
    /// The named memory that it is in.
    pub fn extent(&self) -> Option<&Extent> {
        self.nearest.as_ref().filter(|extent| self.value.wrapping_sub(extent.start) < extent.size)
    }

    /// The address so many bytes further on, as an offset from the same start.
    pub fn relative(&self, bytes: u64) -> String {
        let value = self.value.wrapping_add(bytes);
        self.nearest.as_ref().map_or_else(|| format!("{value:#x}"), |extent| extent.relative(value))
    }
}

/// What `x` found.
#[derive(Clone, Debug)]
pub struct MemoryDump {
    pub start: Address,
    pub ty: Type,
    pub elements: Vec<Number>,
    /// Whether memory ended before all that was asked for.
    pub is_cut_short: bool,
}

pub fn address(debuggee: &Debuggee, value: u64) -> Address {
    Address { value, nearest: nearest_extent(debuggee.launch(), debuggee.memory(), value) }
}

/// All the memory that has a name.
pub fn areas(debuggee: &Debuggee) -> Vec<Area> {
    let scope = debuggee.innermost_scope();
    let launch = debuggee.launch();
    let layout = &launch.program.layout;
    let mut areas = Vec::new();
    let mut add = |space, extent: Extent| {
        if extent.size > 0 {
            areas.push(Area { ty: scope.type_at(extent.start), extent, space });
        }
    };
    for region in debuggee.memory().visible_regions(launch.module) {
        let space = if region.is_constant { Space::Const } else { Space::Global };
        add(space, Extent { name: region.name.clone(), start: region.address, size: region.size });
    }
    let (_, rank) = launch.cluster_of(debuggee.focus().warp.block);
    launch.shared_extents(rank).for_each(|extent| add(Space::Shared, extent));
    if scope.symbols.tensor_memory_type().is_some() {
        add(Space::Tensor, launch.tensor_extent(rank));
    }
    add(Space::Local, Extent { name: "(local)".into(), start: layout.local, size: scope.warp.local.size().into() });
    add(Space::Param, Extent { name: "(params)".into(), start: layout.param, size: launch.params().len() as u64 });
    areas
}

/// The shape of the buffer that an area is, or else the area's own.
pub fn area_shape(debuggee: &Debuggee, area: &Area) -> Vec<u64> {
    let mut buffers = debuggee.trace().buffers.iter();
    let buffer = buffers.find(|buffer| area.space == Space::Global && buffer.name == area.extent.name);
    buffer.map_or_else(|| area.shape(), |buffer| buffer.view().shape)
}

/// The area that holds an address: one of [`areas`], or an allocation of the device's `malloc`.
pub fn area_at(debuggee: &Debuggee, at: u64) -> Option<Area> {
    if let Some(area) = areas(debuggee).into_iter().find(|area| area.contains(at)) {
        return Some(area);
    }
    let allocation = debuggee.memory().heap().nearest(at).filter(|allocation| allocation.contains(&at))?;
    let extent = address(debuggee, allocation.start).nearest?;
    Some(Area { ty: debuggee.innermost_scope().type_at(extent.start), extent, space: Space::Global })
}

/// The values of one type from an address on, up to the first that is not there.
pub fn elements(debuggee: &Debuggee, address: u64, ty: Type, count: u64) -> Vec<Scalar> {
    let view = debuggee.timeline.view();
    let lane = debuggee.focus().lane;
    let mut bytes = vec![0; count as usize * ty.size()];
    if view.peek(lane, address, &mut bytes).is_some() {
        return bytes.chunks(ty.size()).map(|element| Scalar::from_bytes(ty, element)).collect();
    }
    let read = |(index, element): (usize, &mut [u8])| {
        view.peek(lane, address.wrapping_add((index * ty.size()) as u64), element)?;
        Some(Scalar::from_bytes(ty, element))
    };
    bytes.chunks_mut(ty.size()).enumerate().map_while(read).collect()
}

/// The memory that an expression points to, or is: its address and the type of its elements.
pub fn locate(debuggee: &Debuggee, at: &Expression) -> Result<(u64, Type), Error> {
    let scope = debuggee.scope();
    if let Some(tensor) = scope.shown_tensor(at)?
        && let Some(address) = tensor.address_of(&vec![0; tensor.shape.len()])
    {
        return Ok((address, tensor.ty));
    }
    let term = scope.bind(at)?;
    let is_pointer = match term.shape {
        Shape::Array(..) => false,
        Shape::Pointer(_) => true,
        _ => scope.read(&term).is_ok_and(|value| scope.pointer_name(value).is_some()),
    };
    let (mut shape, address) = match scope.address(&term)? {
        Some(address) if !is_pointer => (term.shape, address),
        _ => {
            let (shape, address) = scope.pointee(term)?;
            ((*shape).clone(), scope.evaluate(&address)?)
        }
    };
    while let Shape::Array(element, _) = shape {
        shape = (*element).clone();
    }
    let declared = scope.scalar_type(&shape).ok().filter(|ty| (8..=64).contains(&ty.bits()));
    Ok((address, declared.unwrap_or_else(|| scope.type_at(address))))
}

/// The register or memory that an expression names now, and a term that reads the same place at any time.
pub fn cell(debuggee: &Debuggee, value: &Expression) -> Result<(Cell, Term), Error> {
    let scope = debuggee.scope();
    let Thread { warp, lane } = debuggee.focus();
    let term = scope.bind(value)?;
    match &term.storage {
        &Storage::Register(id) => Ok((Cell::Register { id, warp, lane }, term)),
        Storage::Memory(address) => {
            let address = scope.evaluate(address)?;
            let size = scope.debug_info().size_of(&term.shape);
            // `first@count` can be given any count.
            if matches!(term.shape, Shape::Array(..)) {
                let last = address.saturating_add(size.saturating_sub(1));
                scope.warp.peek(lane, last, &mut [0]).ok_or_else(|| Error::NoMemoryAt(format!("{last:#x}")))?;
            }
            let cell = Cell::in_memory(debuggee.launch(), warp, lane, address, size);
            let cell = cell.ok_or_else(|| Error::KernelParam(value.text.clone()))?;
            Ok((cell, Term { storage: Storage::Memory(Node::Constant(address)), ..term }))
        }
        Storage::Temporary(_) => Err(not_stored(debuggee, value)),
    }
}

/// Why an expression that has a value cannot be followed or changed.
pub fn not_stored(debuggee: &Debuggee, value: &Expression) -> Error {
    match value.names().first().filter(|name| debuggee.scope().triton_variable(name).is_some()) {
        Some(&name) => Error::InMarkedBuild(name.into()),
        None => Error::NotStored(value.text.clone()),
    }
}

/// A place in memory as `tensor[2, 5]` where it is an element of that type, and as `[name+offset]` otherwise.
pub fn element_name(debuggee: &Debuggee, at: u64, ty: Type) -> String {
    let is_element =
        |view: &View| view.ty.size() == ty.size() && at.abs_diff(view.address).is_multiple_of(ty.size() as u64);
    let tensor = debuggee.trace().tensor_at(debuggee.launch().number, at);
    if tensor.as_ref().is_some_and(|tensor| is_hidden(debuggee.trace(), debuggee.launch().number, tensor)) {
        return format!("[{at:#x}]");
    }
    if let Some(name) = tensor.filter(is_element).and_then(|view| view.element_at(at)) {
        return name;
    }
    let layout = &debuggee.program().layout;
    match layout.space_of(at) {
        AddressSpace::Local => return format!("[local+{}]", at - layout.local),
        AddressSpace::Tensor if ty.size() == 4 => return layout.cell_at(at).to_string(),
        AddressSpace::Tensor => return format!("[{}+{}]", layout.cell_at(at), at % 4),
        _ => {}
    }
    let address = address(debuggee, at);
    let Some(extent) = address.extent() else { return format!("[{at:#x}]") };
    let offset = at - extent.start;
    let size = ty.size() as u64;
    if debuggee.innermost_scope().type_at(at).size() == ty.size() && offset.is_multiple_of(size) {
        format!("{}[{}]", extent.name, offset / size)
    } else {
        format!("[{}]", extent.relative(at))
    }
}

pub fn dump(debuggee: &Debuggee, examine: &Examine) -> Result<MemoryDump, Error> {
    if examine.count > MAX_EXAMINED {
        return Err(Error::TooManyElements { limit: MAX_EXAMINED });
    }
    let (start, natural) = locate(debuggee, &examine.at)?;
    let ty = examine.ty.unwrap_or(natural);
    let values = elements(debuggee, start, ty, examine.count);
    let start = address(debuggee, start);
    let is_cut_short = (values.len() as u64) < examine.count;
    if is_cut_short && values.is_empty() {
        return Err(Error::NoMemoryAt(start.relative(0)));
    }
    let scope = debuggee.scope();
    let elements = values.into_iter().map(|value| scope.number(value, examine.format)).collect();
    Ok(MemoryDump { start, ty, elements, is_cut_short })
}
