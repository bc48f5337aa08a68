//! Tracing each address register back, through moves and additions, to where it came from.
//!
//! That is one object if it can be: a shared, local or module variable, or the buffer that a kernel parameter points
//! into. Compilers put all local arrays into one `__local_depot`, and give the start of each as `add.u64` of the stack
//! pointer and a constant. Failing that it is an *anchor*: a register that is loaded, passed to a function, or set in
//! several ways. Which object an anchor points into is found each time that it is set.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::checks::site::{Role, Site, Sites, Source};
use crate::machine::memory::{Region, RegionId, short_name};
use crate::machine::{Function, Holder, Launch, Memory, Pc, RegisterId, Variable};
use crate::ptx::{Operand, Space};
use crate::trace;

#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub name: String,
    /// [`Space::Shared`], [`Space::Local`] or [`Space::Global`].
    pub space: Space,
    /// From the start of shared memory, back from the top of the stack, or from address 0.
    pub start: i64,
    pub size: i64,
    /// A pointer may point just outside the buffer that it is meant for, and so into another. It is believed only once
    /// an access through it has stayed inside.
    pub is_believed: bool,
}

impl Object {
    pub fn of_region(region: &Region) -> Self {
        let (name, start, size) = (short_name(&region.name), region.address as i64, region.size as i64);
        Self { name, space: Space::Global, start, size, is_believed: matches!(region.id, RegionId::Variable(..)) }
    }

    pub fn in_shared(launch: &Launch, variable: &Variable) -> Self {
        let dynamic = (launch.program.dynamic_shared_start, launch.dynamic_shared);
        let (name, (start, size)) =
            (short_name(&variable.name), variable.offset.map_or(dynamic, |at| (at, variable.size)));
        Self { name, space: Space::Shared, start: start.into(), size: size.into(), is_believed: true }
    }
}

/// What a register's value is derived from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    Unseen,
    Nothing,
    Object(usize),
    Anchor(RegisterId),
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
        match self {
            Self::Object(_) => Self::Several,
            // It was an index.
            Self::Anchor(_) => Self::Nothing,
            _ => self,
        }
    }

    fn negated(self) -> Self {
        if let Self::Anchor(_) = self { Self::Several } else { self.scrambled() }
    }
}

/// Whether an instruction only moves a pointer on, which does not change what it is meant for.
pub fn advances(site: &Site, id: RegisterId) -> bool {
    matches!(site.opcode(), "add" | "sub") && site.info.reads.contains(&id)
}

pub struct Tracer<'t> {
    launch: &'t Launch,
    sites: &'t Sites<'t>,
    memory: &'t Memory,
    pub objects: Vec<Object>,
    roots: Vec<Root>,
    /// The instructions that set each anchor.
    anchors: FxHashMap<RegisterId, Vec<Pc>>,
}

impl<'t> Tracer<'t> {
    /// Traces registers to objects.
    pub fn new(launch: &'t Launch, sites: &'t Sites<'t>, memory: &'t Memory) -> Self {
        let roots = vec![Root::Nothing; sites.program.registers.len()];
        let mut tracer = Self { launch, sites, memory, objects: Vec::new(), roots, anchors: FxHashMap::default() };
        sites.program.functions.iter().for_each(|function| tracer.trace(function, &[]));
        tracer
    }

    /// Traces the rest to anchors. Returns those that are set from several objects.
    pub fn trace_anchors(&mut self) -> FxHashSet<RegisterId> {
        let (sites, program, mut writers) = (self.sites, self.sites.program, FxHashMap::<_, Vec<_>>::default());
        for (pc, site) in (0..).zip(&sites.all) {
            site.info.writes.iter().for_each(|&id| writers.entry(id).or_default().push(pc));
        }
        writers.retain(|&id, pcs| {
            let (root, first) = (self.roots[id.0 as usize], sites.at(pcs[0]));
            let is_chosen = pcs.len() > 1 || first.opcode() == "selp";
            let is_wide = program.register(id).ty.bits() == 64;
            pcs.retain(|&pc| !advances(sites.at(pc), id));
            root == Root::Several && is_chosen
                || root == Root::Nothing && is_wide && (is_chosen || first.opcode() == "ld")
        });
        let merged = writers.keys().copied().filter(|id| self.roots[id.0 as usize] == Root::Several).collect();
        self.anchors = writers;
        for function in &program.functions {
            if self.anchors.keys().any(|id| function.registers.contains(&id.0)) {
                self.trace(function, &program.live_ranges(function));
            }
        }
        merged
    }

    fn intern(&mut self, object: Option<Object>) -> Root {
        let Some(object) = object else { return Root::Nothing };
        Root::Object(self.objects.iter().position(|known| *known == object).unwrap_or_else(|| {
            self.objects.push(object);
            self.objects.len() - 1
        }))
    }

    fn variable(&self, pc: Pc, name: &str) -> Option<Object> {
        let (launch, program) = (self.launch, self.sites.program);
        let mut named = program.variables.iter().filter(|known| known.name == name && known.scope.contains(&pc));
        match (named.next(), named.next()) {
            (Some(variable), None) => match (variable.space, variable.offset) {
                (Space::Shared, _) => Some(Object::in_shared(launch, variable)),
                (Space::Local, Some(offset)) => {
                    let function = program.function_at(pc);
                    let is_fixed = function.code.clone().all(|pc| self.sites.at(pc).opcode() != "alloca");
                    let start = i64::from(offset) - i64::from(function.frame_size);
                    let (name, size) = (short_name(name), variable.size.into());
                    is_fixed.then_some(Object { name, space: Space::Local, start, size, is_believed: true })
                }
                _ => None,
            },
            (None, _) => {
                let module = self.memory.trace.launches[launch.number].module;
                let mut variables =
                    self.memory.visible_regions(module).filter(|r| matches!(r.id, RegionId::Variable(..)));
                variables.find(|region| region.name == name).map(Object::of_region)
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
        self.memory.region_at(address).filter(|region| matches!(region.id, RegionId::Buffer(_))).map(Object::of_region)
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

    pub fn operand(&mut self, pc: Pc, index: usize) -> Root {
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
            "sub" => a.plus(b.negated()),
            "mad" => a.plus(b).scrambled().plus(c),
            "selp" => a.either(b),
            "setp" => Root::Nothing,
            _ => a.plus(b).plus(c).scrambled(),
        }
    }

    /// `lives` are those of its registers, if there are anchors.
    fn trace(&mut self, function: &Function, lives: &[Range<Pc>]) {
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
                    let life = lives.get((id.0 - function.registers.start) as usize);
                    let is_outlived = |pcs: &[Pc]| pcs.iter().any(|pc| life.is_some_and(|life| life.contains(pc)));
                    let result = match self.result(function, pc, index) {
                        _ if self.anchors.contains_key(id) => Root::Anchor(*id),
                        // The anchor may be set anew before this is used.
                        Root::Anchor(anchor) if is_outlived(&self.anchors[&anchor]) => Root::Several,
                        root => root,
                    };
                    let old = self.roots[id.0 as usize];
                    self.roots[id.0 as usize] = old.either(result);
                    has_changed |= old.either(result) != old;
                }
            }
        }
    }
}
