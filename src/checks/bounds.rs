//! Overruns from one array into its neighbour, which the machine cannot tell from valid accesses.
//!
//! Before the launch, each address register is traced back through moves and additions to the one object that it was
//! derived from: a shared, local or module variable, or the buffer that a kernel parameter points into. An access
//! through it must then stay inside that object. Compilers put all local arrays into one `__local_depot`, and give the
//! start of each as `add.u64` of the stack pointer and a constant.
//!
//! It misses overruns through a pointer that was loaded from memory or passed to a function, or that may point into
//! either of two objects; and overruns within a struct or within dynamic shared memory.

use super::finding::{Draft, Findings, Key, Kind};
use super::site::{Role, Site, Sites, Source};
use super::touch::{Area, Touch, describe};
use super::watch::{Checker, Here, Moment, Wants};
use crate::machine::memory::{RegionId, short_name};
use crate::machine::{Function, Holder, Launch, Memory, Pc, Position, lanes_of};
use crate::ptx::{Operand, Space};
use crate::trace;

#[derive(Clone, Debug, PartialEq)]
struct Object {
    name: String,
    /// [`Space::Shared`], [`Space::Local`] or [`Space::Global`].
    space: Space,
    /// From the start of shared memory, back from the top of the stack, or from address 0.
    start: i64,
    size: i64,
    /// A parameter may point just outside the buffer that it is meant for, and so into another. It is believed only once
    /// an access through it has stayed inside.
    is_believed: bool,
}

/// What a register's value is derived from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Root {
    Unseen,
    Nothing,
    Object(usize),
    Several,
}

impl Root {
    fn either(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unseen, root) | (root, Self::Unseen) => root,
            _ if self == other => self,
            _ => Self::Several,
        }
    }

    fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unseen, _) | (_, Self::Unseen) => Self::Unseen,
            (Self::Nothing, root) | (root, Self::Nothing) => root,
            _ => Self::Several,
        }
    }

    /// After arithmetic that leaves no pointer.
    fn scrambled(self) -> Self {
        if let Self::Object(_) = self { Self::Several } else { self }
    }
}

pub struct Bounds {
    objects: Vec<Object>,
    /// For each instruction, the objects of its memory operands.
    targets: Vec<smallvec::SmallVec<[usize; 2]>>,
    /// Findings whose objects are not yet believed.
    doubted: Vec<(usize, Key, Position, Draft)>,
}

struct Tracer<'t> {
    launch: &'t Launch,
    sites: &'t Sites<'t>,
    memory: &'t Memory,
    objects: Vec<Object>,
    roots: Vec<Root>,
}

impl Tracer<'_> {
    fn intern(&mut self, object: Option<Object>) -> Root {
        let Some(object) = object else { return Root::Nothing };
        Root::Object(self.objects.iter().position(|known| *known == object).unwrap_or_else(|| {
            self.objects.push(object);
            self.objects.len() - 1
        }))
    }

    fn variable(&self, pc: Pc, name: &str) -> Option<Object> {
        let (launch, program) = (self.launch, self.sites.program);
        let object = |space, start: i64, size: u64| {
            Some(Object { name: short_name(name), space, start, size: size as i64, is_believed: true })
        };
        let mut named = program.variables.iter().filter(|known| known.name == name && known.scope.contains(&pc));
        match (named.next(), named.next()) {
            (Some(variable), None) => match (variable.space, variable.offset) {
                (Space::Shared, Some(offset)) => object(Space::Shared, offset.into(), variable.size.into()),
                (Space::Shared, None) => {
                    object(Space::Shared, program.dynamic_shared_start.into(), launch.dynamic_shared.into())
                }
                (Space::Local, Some(offset)) => {
                    let function = program.function_at(pc);
                    let is_fixed = function.code.clone().all(|pc| self.sites.at(pc).opcode() != "alloca");
                    let start = i64::from(offset) - i64::from(function.frame_size);
                    object(Space::Local, start, variable.size.into()).filter(|_| is_fixed)
                }
                _ => None,
            },
            (None, _) => {
                let module = self.memory.trace.launches[launch.number].module;
                let mut variables =
                    self.memory.visible_regions(module).filter(|r| matches!(r.id, RegionId::Variable(..)));
                let region = variables.find(|region| region.name == name)?;
                object(Space::Global, region.address as i64, region.size)
            }
            _ => None,
        }
    }

    /// The buffer that the `index`th 64 bits that an `ld.param` reads point into.
    fn buffer(&self, site: &Site, index: usize) -> Option<Object> {
        let Some(&Operand::Address { base: Some(name), offset, .. }) = site.syntax.operands.get(1) else { return None };
        let kernel = self.sites.program.kernel();
        let (_, range) = kernel.params.iter().zip(trace::Launch::param_ranges(kernel)).find(|(p, _)| p.name == name)?;
        let bytes = self.launch.params().get(range.start.checked_add_signed(offset)? as usize + 8 * index..)?;
        let address = u64::from_le_bytes(*bytes.first_chunk().filter(|_| site.ty().bits() == 64)?);
        let region = self.memory.region_at(address).filter(|region| matches!(region.id, RegionId::Buffer(_)))?;
        let (name, start, size) = (region.name.clone(), region.address as i64, region.size as i64);
        Some(Object { name, space: Space::Global, start, size, is_believed: false })
    }

    /// The part of a depot that an `add.u64` of the stack pointer starts.
    fn local_array(&self, function: &Function, pc: Pc) -> Option<Object> {
        let start_of = |pc| match (self.sites.at(pc), &self.sites.at(pc).syntax.operands[..]) {
            (site, [_, base, Operand::Constant(offset)]) if site.opcode() == "add" && site.has("u64") => {
                offset.integer().filter(|_| matches!(base.name(), Some("%SP" | "%SPL")))
            }
            _ => None,
        };
        let (start, variables) = (start_of(pc)?, &self.sites.program.variables);
        let depot = variables.iter().find(|v| v.name.starts_with("__local_depot") && v.scope.contains(&pc))?;
        let depot = self.variable(pc, &depot.name)?;
        let end = function.code.clone().filter_map(start_of).filter(|&next| next > start).min().unwrap_or(depot.size);
        let name = format!("the array at {}+{start}", depot.name);
        Some(Object { name, start: depot.start + start, size: end - start, ..depot })
    }

    fn operand(&mut self, pc: Pc, index: usize) -> Root {
        let site = self.sites.at(pc);
        match (site.parts(index), site.syntax.operands.get(index)) {
            (&[Source::Register(id, _)], _) => self.roots[id.0 as usize],
            (
                [Source::Other],
                Some(
                    Operand::Name { name, .. }
                    | Operand::Displaced { name, .. }
                    | Operand::Element { name, .. }
                    | Operand::Address { base: Some(name), .. },
                ),
            ) if !name.starts_with('%') => self.intern(self.variable(pc, name)),
            (parts, _) => {
                let roots = parts.iter().filter_map(|part| part.register()).map(|id| self.roots[id.0 as usize]);
                roots.fold(Root::Nothing, Root::plus).scrambled()
            }
        }
    }

    /// The root of an instruction's `index`th result.
    fn result(&mut self, function: &Function, pc: Pc, index: usize) -> Root {
        let site = self.sites.at(pc);
        if site.role == Role::Parameter {
            return self.intern(self.buffer(site, index));
        }
        if site.role != Role::Other || site.opcode() == "call" {
            return Root::Nothing;
        }
        if let array @ Some(_) = self.local_array(function, pc) {
            return self.intern(array);
        }
        let [a, b, c] = [1, 2, 3].map(|operand| self.operand(pc, operand));
        let rounds_down = matches!(site.operand(2), Source::Constant(mask) if mask as u32 >> 16 == 0xffff);
        match site.opcode() {
            "mov" | "cvt" | "cvta" | "mapa" if site.info.writes.len() == 1 => a,
            "add" | "or" | "xor" => a.plus(b),
            "and" if rounds_down => a,
            "sub" => a.plus(b.scrambled()),
            "mad" => a.plus(b).scrambled().plus(c),
            "selp" => a.either(b),
            "setp" => Root::Nothing,
            _ => a.plus(b).plus(c).scrambled(),
        }
    }

    fn trace(&mut self, function: &Function) {
        let program = self.sites.program;
        let ids = function.registers.clone().map(|id| id as usize);
        ids.clone().for_each(|id| self.roots[id] = Root::Nothing);
        let written = function.code.clone().flat_map(|pc| &program.instruction(pc).writes);
        written.for_each(|id| self.roots[id.0 as usize] = Root::Unseen);
        for id in ids {
            let holds =
                |holder: &Holder| matches!(holder, Holder::Register(slot) if *slot == program.registers[id].slot);
            if function.params.iter().any(holds) {
                self.roots[id] = Root::Nothing;
            }
        }
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for pc in function.code.clone() {
                for (index, id) in program.instruction(pc).writes.iter().enumerate() {
                    let (old, result) = (self.roots[id.0 as usize], self.result(function, pc, index));
                    self.roots[id.0 as usize] = old.either(result);
                    has_changed |= old.either(result) != old;
                }
            }
        }
    }
}

impl Bounds {
    pub fn new(launch: &Launch, sites: &Sites, memory: &Memory) -> Self {
        let roots = vec![Root::Nothing; sites.program.registers.len()];
        let mut tracer = Tracer { launch, sites, memory, objects: Vec::new(), roots };
        sites.program.functions.iter().for_each(|function| tracer.trace(function));
        let targets_of = |(pc, site): (Pc, &Site)| {
            // A copy has one operand in each of two spaces, so each access finds its own.
            let is_simple = site.role != Role::Asynchronous || site.opcode() == "cp" && !site.has("bulk");
            let operands = site.syntax.operands.iter().enumerate().filter(|_| site.may_reach_memory() && is_simple);
            let addresses = operands.filter(|(_, operand)| matches!(operand, Operand::Address { .. }));
            let roots = addresses.map(|(index, _)| tracer.operand(pc, index));
            roots.filter_map(|root| if let Root::Object(object) = root { Some(object) } else { None }).collect()
        };
        let targets = (0..).zip(&sites.all).map(targets_of).collect();
        Self { objects: tracer.objects, targets, doubted: Vec::new() }
    }

    #[cold]
    fn report(&mut self, at: &mut Moment, touch: &Touch, index: usize, origin: i64) {
        let (object, key, step) = (&mut self.objects[index], Key::error(Kind::OutOfBounds, at.step.spot), at.step);
        let offset = |lane| origin + touch.offset(lane) as i64;
        let is_inside = |&lane: &usize| offset(lane) >= 0 && offset(lane) + touch.size as i64 <= object.size;
        let Some(lane) = lanes_of(touch.lanes).find(|lane| !is_inside(lane)) else { return };
        let is_believed = object.is_believed || lanes_of(touch.lanes).any(|lane| is_inside(&lane));
        let draft = |step: Here| {
            let (Object { name, size, .. }, offset) = (&*object, offset(lane));
            let distance = match offset - size {
                _ if offset < 0 => format!("{} bytes before the start of {name}", -offset),
                ..=0 => format!("just past the end of {name} ({size} bytes)"),
                past => format!("{past} bytes past the end of {name} ({size} bytes)"),
            };
            let place = describe(&step.warp, touch.addresses[lane]);
            let summary = format!("{}-byte {} {distance}, at {place}", touch.size, touch.kind);
            Draft::at(step, lane, summary, format!("makes this {}", touch.kind))
        };
        if is_believed {
            at.report(key, draft);
        } else if self.doubted.iter().all(|&(_, known, ..)| known != key) {
            self.doubted.push((index, key, step.position(), draft(step)));
        }
        object.is_believed = is_believed;
    }
}

impl Checker for Bounds {
    fn wants(&self, pc: Pc, _: &Site) -> Wants {
        Wants { touches: !self.targets[pc as usize].is_empty(), ..Wants::default() }
    }

    fn touch(&mut self, at: &mut Moment, touch: &Touch) {
        let (space, base) = match touch.area {
            Area::Global(_) => (Space::Global, touch.base as i64),
            Area::Shared(_) => (Space::Shared, 0),
            Area::Local => (Space::Local, -i64::from(at.step.stack_top)),
        };
        let targets = &self.targets[at.step.pc as usize];
        let Some(&index) = targets.iter().find(|&&index| self.objects[index].space == space) else { return };
        let (origin, size) = (base - self.objects[index].start, self.objects[index].size);
        if origin + touch.start as i64 >= 0 && origin + touch.end as i64 <= size {
            self.objects[index].is_believed = true;
        } else {
            self.report(at, touch, index, origin);
        }
    }

    fn finish(&mut self, launch: &Launch, findings: &mut Findings) {
        for (_, key, moment, draft) in self.doubted.drain(..).filter(|(index, ..)| self.objects[*index].is_believed) {
            findings.add(launch, key, moment, || draft);
        }
    }
}
