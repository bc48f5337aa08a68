//! Reading and changing registers, params and memory.

use std::path::Path;

use super::command::Typed;
use super::expression::{Format, Node, Place, Term, narrow};
use super::history::Change;
use super::{Debugger, Error};
use crate::machine::memory::{Extent, nearest_extent};
use crate::machine::{RegisterId, Status, WarpStatus};
use crate::ptx::dwarf::{Home, Shape};
use crate::ptx::{Kind, Type};
use crate::trace::{self, Array, Scalar, suggestion};

#[derive(Clone, Debug)]
pub struct RegisterRow {
    pub id: RegisterId,
    pub value: Scalar,
    /// Whether the function may still use the value.
    pub is_live: bool,
    /// Whether the last command changed it.
    pub has_changed: bool,
}

#[derive(Clone, Debug)]
pub struct ParamRow {
    pub name: String,
    pub ty: String,
    pub value: String,
    pub bytes: Vec<u8>,
}

/// A stretch of memory with a name.
#[derive(Clone, Debug, PartialEq)]
pub struct Area {
    pub extent: Extent,
    pub space: &'static str,
    pub ty: Type,
}

/// The most elements that one `x` shows.
const MAX_EXAMINED: u64 = 1 << 16;

impl Debugger {
    /// The registers of the selected frame's function: the live ones, then the others, each by name.
    pub fn registers(&self) -> Vec<RegisterRow> {
        let scope = self.scope();
        let (Some(pc), Some((view, lane))) = (scope.pc, scope.present) else { return Vec::new() };
        let row = |(id, is_live): (RegisterId, bool)| {
            let value =
                Scalar::new(self.facts.register_type(id), view.registers.get(scope.program().register(id).slot, lane));
            RegisterRow { id, value, is_live, has_changed: self.changed.contains(&id) }
        };
        let mut rows: Vec<_> = self.facts.registers(pc).map(row).collect();
        // What one step has written is of interest even if nothing reads it; all that a long run has written is not.
        let is_short_run = self.changed.len() <= 8;
        rows.sort_by_key(|row| !(row.is_live || row.has_changed && is_short_run));
        rows
    }

    /// The focused thread's value of every register of the program.
    pub(super) fn register_values(&self) -> Vec<u64> {
        let (view, pc) = self.view();
        let registers = if pc.is_some() { &self.launch().program.registers[..] } else { &[] };
        registers
            .iter()
            .map(|register| view.registers.get(register.slot, self.focus().lane) & register.ty.mask())
            .collect()
    }

    pub(super) fn differing_registers(&self, earlier: &[u64]) -> Vec<RegisterId> {
        let pairs = (0..).zip(self.register_values()).zip(earlier);
        pairs.filter(|((_, now), before)| now != *before).map(|((index, _), _)| RegisterId(index)).collect()
    }

    /// Whether the guard of the current instruction lets the focused thread execute it; `None` without one.
    pub fn guard_holds(&self) -> Option<bool> {
        let (program, pc) = (&self.launch().program, self.pc()?);
        let value =
            self.view().0.registers.get(program.register(program.instruction(pc).guard?).slot, self.focus().lane);
        Some((value != 0) != program.text(pc)[1..].trim_start().starts_with('!'))
    }

    pub(super) fn about_to_write(&self) -> Vec<RegisterId> {
        let pc = self.pc().filter(|_| self.guard_holds() != Some(false));
        pc.map_or_else(Vec::new, |pc| self.launch().program.instruction(pc).writes.to_vec())
    }

    pub fn params(&self) -> Vec<ParamRow> {
        let (launch, scope) = (self.launch(), self.scope());
        let (kernel, given) = (launch.program.kernel(), &self.trace.launches[launch.number].params);
        let rows = kernel.params.iter().zip(trace::Launch::param_ranges(kernel)).zip(given).enumerate();
        let row = |(index, ((declared, range), given)): (
            usize,
            ((&crate::ptx::Variable, std::ops::Range<u64>), &trace::Param),
        )| {
            let bytes = launch.params()[range.start as usize..range.end as usize].to_vec();
            let is_this = |(_, home): &(_, Home)| matches!(home, Home::Memory(name, 0) if *name == declared.name);
            let in_source = self.facts.source_variables(None).find(|variable| variable.homes.iter().any(is_this));
            let is_numbered = declared.name.ends_with(&format!("_param_{index}"));
            let name = in_source.map_or_else(
                || if is_numbered { format!("param_{index}") } else { declared.name.clone() },
                |variable| variable.name.clone(),
            );
            let (ty, value) = match (given, &declared.dimensions[..]) {
                (trace::Param::Scalar(scalar), []) if declared.ty.kind() != Kind::Float => {
                    (scalar.ty.to_string(), scope.brief(*scalar, Format::Natural))
                }
                (trace::Param::Pointer { buffer, offset }, _) => {
                    (declared.ty.to_string(), format!("{}{offset:+}", self.trace.buffer(*buffer).name))
                }
                (_, []) => {
                    (declared.ty.to_string(), scope.brief(Scalar::from_bytes(declared.ty, &bytes), Format::Natural))
                }
                _ => {
                    let pointers = bytes
                        .chunks_exact(8)
                        .filter_map(|word| scope.pointer_name(Scalar::from_bytes(Type::U64, word)));
                    let pointers: Vec<_> = pointers.take(8).collect();
                    (
                        format!("{}[{}]", declared.ty, bytes.len() / declared.ty.size()),
                        if pointers.is_empty() { String::new() } else { format!("{{{}}}", pointers.join(", ")) },
                    )
                }
            };
            ParamRow { name, ty, value, bytes }
        };
        rows.map(row).collect()
    }

    /// The source variables of the selected frame: name, type and value.
    pub fn locals(&self) -> Vec<[String; 3]> {
        let scope = self.scope();
        let variables = scope.source_variables().into_iter().filter(|variable| variable.scope.is_some());
        let row = |variable: &crate::ptx::dwarf::SourceVariable| {
            let value = scope.source_variable(variable).and_then(|term| scope.show_nested(&term, Format::Natural, 0));
            [variable.name.clone(), scope.debug_info().name_of(&variable.shape), value.unwrap_or("(not here)".into())]
        };
        variables.map(row).collect()
    }

    /// All the memory that has a name, as the focused thread sees it.
    pub fn areas(&self) -> Vec<Area> {
        let (launch, scope) = (self.launch(), self.scope());
        let regions = self.memory().visible_regions(self.trace.launches[launch.number].module).map(|region| {
            (
                Extent { name: region.name.clone(), start: region.address, size: region.size },
                if region.is_constant { "const" } else { "global" },
            )
        });
        let shared =
            launch.shared_extents(launch.cluster_of(self.focus().warp.block).1).map(|extent| (extent, "shared"));
        let layout = &launch.program.layout;
        let local =
            (Extent { name: "(local)".into(), start: layout.local, size: self.view().0.local.size().into() }, "local");
        let params =
            (Extent { name: "(params)".into(), start: layout.param, size: launch.params().len() as u64 }, "param");
        let all = regions.chain(shared).chain([local, params]).filter(|(extent, _)| extent.size > 0);
        all.map(|(extent, space)| Area { ty: scope.type_at(extent.start), extent, space }).collect()
    }

    /// The values of one type from a generic address on, up to the first that is not there.
    pub fn elements(&self, address: u64, ty: Type, count: u64) -> Vec<Scalar> {
        let (view, mut count) = (self.view().0, count as usize);
        let mut bytes = vec![0; count * ty.size()];
        if view.peek(self.focus().lane, address, &mut bytes).is_none() {
            let is_there = |&index: &usize| {
                view.peek(
                    self.focus().lane,
                    address.wrapping_add((index * ty.size()) as u64),
                    &mut bytes[index * ty.size()..][..ty.size()],
                )
                .is_some()
            };
            count = (0..count).take_while(is_there).count();
        }
        bytes.chunks(ty.size()).take(count).map(|bytes| Scalar::from_bytes(ty, bytes)).collect()
    }

    pub fn show(&self, value: &Typed, format: Format) -> Result<String, Error> {
        let scope = self.scope();
        Ok(scope.show(&scope.bind(&value.expression)?, format)?)
    }

    /// The memory that an expression points to, or is: its generic address and the type of its elements.
    pub fn locate(&self, at: &Typed) -> Result<(u64, Type), Error> {
        let scope = self.scope();
        let term = scope.bind(&at.expression)?;
        let is_pointer = matches!(term.shape, Shape::Pointer(_))
            || scope.read(&term).is_ok_and(|value| scope.pointer_name(value).is_some());
        let (mut shape, address) = match scope.address(&term) {
            Some(address) if !is_pointer || matches!(term.shape, Shape::Array(..)) => (term.shape, address?),
            _ => {
                let (shape, address) = scope.pointee(term)?;
                ((*shape).clone(), scope.read(&Term::value(Type::U64, address))?.bits)
            }
        };
        while let Shape::Array(element, _) = shape {
            shape = (*element).clone();
        }
        Ok((
            address,
            scope
                .scalar_type(&shape)
                .ok()
                .filter(|ty| (8..=64).contains(&ty.bits()))
                .unwrap_or_else(|| scope.type_at(address)),
        ))
    }

    pub(super) fn examine(
        &self,
        at: &Typed,
        count: u64,
        ty: Option<Type>,
        format: Format,
    ) -> Result<Vec<String>, Error> {
        if count > MAX_EXAMINED {
            return Err(format!("`x` shows at most {MAX_EXAMINED} elements; `export` saves a whole buffer").into());
        }
        let ((address, natural), scope) = (self.locate(at)?, self.scope());
        let ty = ty.unwrap_or(natural);
        let (values, each) = (self.elements(address, ty, count), if ty.size() == 8 { 4 } else { 8 });
        let extent = nearest_extent(self.launch(), self.memory(), address);
        let name = |address| extent.as_ref().map_or(format!("{address:#x}"), |extent| extent.relative(address));
        let place = |index: usize| name(address.wrapping_add((index * ty.size()) as u64));
        if values.is_empty() && count > 0 {
            return Err(format!("there is no memory at {}", place(0)).into());
        }
        let row = |(row, values): (usize, &[Scalar])| {
            format!(
                "{}: {}",
                place(row * each),
                values.iter().map(|&value| scope.brief(value, format)).collect::<Vec<_>>().join(" ")
            )
        };
        let end = (values.len() < count as usize).then(|| format!("{}: no memory", place(values.len())));
        Ok(values.chunks(each).enumerate().map(row).chain(end).collect())
    }

    pub(super) fn set(&mut self, target: &Typed, value: &Typed) -> Result<String, Error> {
        let scope = self.scope();
        let (term, value) = (scope.bind(&target.expression)?, scope.bind(&value.expression)?);
        let (Shape::Scalar(_) | Shape::Pointer(_), mut ty) = (&term.shape, scope.scalar_type(&term.shape)?) else {
            return Err("only one element can be set at a time".into());
        };
        // A register of plain bits may hold a float, whatever it seems to hold.
        if let (&Place::Register(id), Shape::Scalar(Type::F64), Place::Nowhere(Node::Constant(_))) =
            (&term.place, &value.shape, &value.place)
            && scope.program().register(id).ty.kind() == Kind::Bits
        {
            ty = Format::Float.retype(ty);
        }
        let given = scope.read(&value)?;
        let integer = i128::from(given.ty.extend(given.bits) as i64);
        if given.float().is_none()
            && ty.kind() != Kind::Float
            && ty != Type::Pred
            && Scalar::from_integer(ty, integer).is_none()
        {
            return Err(format!("{given} does not fit in {ty}").into());
        }
        let new = narrow(ty, scope.present_value(&scope.converted(value, ty)?).ok_or("the value cannot be read")?);
        let change = match (&term.place, scope.address(&term).transpose()?) {
            (Place::Register(_), _) if self.frame_registers.is_some() => {
                return Err("a recursive call has put this frame's registers aside".into());
            }
            (Place::Register(_), _) if self.pc().is_none() => return Err("the thread has exited".into()),
            (&Place::Register(id), _) => Change::Register(scope.program().register(id).slot, new.bits),
            (_, Some(address)) => Change::Memory { address, bytes: new.to_bytes() },
            _ => return Err(format!("`{}` is not a register or a place in memory", target.text).into()),
        };
        self.timeline.edit(change)?;
        self.results.forget_from(self.timeline.number());
        Ok(format!("{} = {new}", target.text))
    }

    /// Whether the launch has stopped at a bad access that it could go on from.
    pub(super) fn can_ignore(&self) -> bool {
        let machine = &self.timeline.machine;
        matches!(self.status(), Status::Faulted(fault) if fault.cause.bad_access().is_some()
            && !machine.forgiven.contains(&fault.pc)
            && matches!(machine.warp(fault.position.warp), WarpStatus::Started(_)))
    }

    pub(super) fn ignore(&mut self) -> Result<String, Error> {
        match self.status() {
            Status::Faulted(fault) if self.can_ignore() => {
                let (pc, line) = (fault.pc, self.launch().program.instruction(fault.pc).line);
                self.timeline.edit(Change::Forgive(pc))?;
                Ok(format!(
                    "For the rest of this launch, a bad read at PTX line {line} gives zeros, and a bad write is dropped."
                ))
            }
            _ => Err("the launch has not stopped at a bad access".into()),
        }
    }

    pub(super) fn export(&self, name: &str, path: &Path) -> Result<String, Error> {
        let areas = self.areas();
        let hint = || suggestion(name, areas.iter().map(|area| area.extent.name.as_str()));
        let area = areas
            .iter()
            .find(|area| area.extent.name == name)
            .ok_or_else(|| format!("there is no buffer `{name}`{}", hint()))?;
        if path.extension().is_none_or(|extension| extension != "npy") {
            return Err(format!("{} does not end in .npy", path.display()).into());
        }
        let mut bytes = vec![0; area.extent.size as usize];
        self.view()
            .0
            .peek(self.focus().lane, area.extent.start, &mut bytes)
            .ok_or(format!("`{name}` cannot be read now"))?;
        Array::write(path, area.ty, &bytes)?;
        Ok(format!("Wrote {} elements of {} to {}.", bytes.len() / area.ty.size(), area.ty, path.display()))
    }
}
