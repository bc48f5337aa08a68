//! What names mean at one instruction: source variables first, then registers, PTX variables and buffers.

use super::bind::{Bound, Place, Term};
use super::evaluate::{Class, Node, widen};
use crate::debugger::facts::Facts;
use crate::machine::memory::{AddressSpace, RegionId, nearest_extent, short_name};
use crate::machine::{Launch, Memory, Pc, Preset, Program, RegisterId, Variable, WarpId, WarpView, each_lane};
use crate::ptx::dwarf::{DebugInfo, Home, LabelRange, Shape, SourceVariable};
use crate::ptx::{Space, Type};
use crate::trace::{self, Difference, Scalar, suggestion};

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub launch: &'a Launch,
    pub memory: &'a Memory,
    pub facts: &'a Facts,
    /// `None` where no thread is at hand, and so only memory has names.
    pub pc: Option<Pc>,
    /// How many of the innermost inlined calls to look past.
    pub skipped_inlines: usize,
    /// The present state and the lane to read in it, for names whose type depends on a value.
    pub present: Option<(WarpView<'a>, usize)>,
}

/// A scalar, or an array of them.
fn shape_of(ty: Option<Type>, size: u64) -> Shape {
    let ty = Difference::element_type(ty.filter(|&ty| ty != Type::B8), size);
    Shape::Array(Shape::Scalar(ty).into(), size / ty.size() as u64)
}

fn variable_shape(ty: Option<Type>, size: u64) -> Shape {
    ty.filter(|ty| ty.size() as u64 == size && size <= 8).map_or_else(|| shape_of(ty, size), Shape::Scalar)
}

impl<'a> Scope<'a> {
    pub fn program(&self) -> &'a Program {
        &self.launch.program
    }

    pub fn debug_info(&self) -> &'a DebugInfo {
        self.facts.debug_info()
    }

    pub fn present_value(&self, node: &Node) -> Option<u64> {
        let (view, lane) = self.present?;
        Some(node.values(&view, 1 << lane).ok()?[lane])
    }

    /// The type to show what lies at a generic address in.
    pub fn type_at(&self, address: u64) -> Type {
        let hint = match self.program().layout.space_of(address) {
            AddressSpace::Global => self.memory.region_at(address).and_then(|region| region.ty),
            AddressSpace::Cluster => self.facts.shared_type,
            _ => None,
        };
        let size = nearest_extent(self.launch, self.memory, address).map_or(4, |extent| extent.size);
        Difference::element_type(hint, size)
    }

    pub fn find(&self, name: &str) -> Bound {
        if let Some(variable) = self.source_variables().into_iter().find(|variable| variable.name == name) {
            return self.source_variable(variable);
        }
        let found = self.register(name).map(|id| self.register_term(id)).or_else(|| self.special(name, None));
        let constant = |value: f64| Term::value(Type::F64, Node::Constant(value.to_bits()));
        let found = found.or_else(|| self.buffer(name)).or_else(|| self.ptx_variable(name)).or_else(|| match name {
            "nan" => Some(constant(f64::NAN)),
            "inf" => Some(constant(f64::INFINITY)),
            "true" | "false" => Some(Term::value(Type::Pred, Node::Constant((name == "true").into()))),
            _ => None,
        });
        found.ok_or_else(|| match self.pc {
            None if name.starts_with('%') => {
                format!("`{name}` needs a thread that is running; choose one with `thread`")
            }
            _ => format!("there is no `{name}` here{}", suggestion(name, self.names().iter().map(String::as_str))),
        })
    }

    /// `%tid.x`, `threadIdx.x`, or an element of a vector register.
    pub fn find_dotted(&self, name: &str, suffix: &str) -> Option<Term> {
        let of_cuda = [("threadIdx", "%tid"), ("blockIdx", "%ctaid"), ("blockDim", "%ntid"), ("gridDim", "%nctaid")];
        let special = of_cuda.into_iter().find(|&(cuda, _)| cuda == name).map_or(name, |(_, ptx)| ptx);
        self.register(&format!("{name}.{suffix}"))
            .map(|id| self.register_term(id))
            .or_else(|| self.special(special, Some(suffix)))
    }

    /// Every name that [`Self::find`] knows, for completion.
    pub fn names(&self) -> Vec<String> {
        let program = self.program();
        let registers = self.pc.into_iter().flat_map(|pc| program.function_at(pc).registers.clone());
        let module = self.memory.trace.launches[self.launch.number].module;
        (self.source_variables().into_iter().map(|variable| variable.name.clone()))
            .chain(registers.map(|id| program.register(RegisterId(id)).name.clone()))
            .chain(self.memory.visible_regions(module).map(|region| region.name.clone()))
            .chain(self.visible_variables().map(|variable| short_name(&variable.name)))
            .chain((0..program.kernel().params.len()).map(|index| format!("param_{index}")))
            .collect()
    }

    fn register(&self, name: &str) -> Option<RegisterId> {
        let (program, pc) = (self.program(), self.pc?);
        let named =
            program.function_at(pc).registers.clone().map(RegisterId).filter(|&id| program.register(id).name == name);
        // The innermost scope that holds the instruction; or else the one that was left last.
        named.max_by_key(|&id| {
            let scope = &program.register(id).scope;
            (scope.contains(&pc), scope.start <= pc, scope.start, !scope.end)
        })
    }

    pub fn register_term(&self, id: RegisterId) -> Term {
        Term { shape: Shape::Scalar(self.facts.register_type(id)), place: Place::Register(id) }
    }

    fn special(&self, name: &str, suffix: Option<&str>) -> Option<Term> {
        let (preset, ty) = Preset::special(name, suffix)?;
        let of_warp = |warp| each_lane(|lane| preset.value(self.launch, WarpId { block: 0, warp }, lane));
        let node = match preset.differs_between_threads(self.launch) {
            true => Node::OfThread((0..self.launch.warps_per_block()).map(of_warp).collect()),
            false => Node::OfBlock(preset),
        };
        Some(Term::value(ty, node))
    }

    fn buffer(&self, name: &str) -> Option<Term> {
        let region =
            self.memory.regions().find(|region| matches!(region.id, RegionId::Buffer(_)) && region.name == name)?;
        Some(Term::at(shape_of(region.ty, region.size), Node::Constant(region.address)))
    }

    fn visible_variables(&self) -> impl Iterator<Item = &'a Variable> + use<'a> {
        let pc = self.pc;
        self.program().variables.iter().filter(move |variable| {
            variable.space == Space::Shared || pc.is_some_and(|pc| variable.scope.contains(&pc))
        })
    }

    /// A variable or param by its name in the PTX, or by the short form of that.
    pub fn ptx_variable(&self, name: &str) -> Option<Term> {
        let (program, layout) = (self.program(), &self.program().layout);
        let is_meant = |own: &str| {
            own == name
                || name.starts_with("param_") && own.ends_with(&format!("_{name}"))
                || own.contains(name) && short_name(own) == name
        };
        let plus = |node, offset| Node::infix("+", Class::Unsigned, node, Node::Constant(offset));
        if let Some(variable) = self
            .visible_variables()
            .filter(|variable| is_meant(&variable.name))
            .max_by_key(|variable| variable.scope.start)
        {
            let (offset, size) = (variable.offset.unwrap_or(0), u64::from(variable.size));
            if variable.space == Space::Shared {
                let address = Node::OfBlock(Preset::Shared { offset, dynamic: variable.offset.is_none() });
                let size = if variable.offset.is_none() { self.launch.dynamic_shared.into() } else { size };
                let ty = Some(variable.ty).filter(|&ty| ty != Type::B8).or(self.facts.shared_type);
                return Some(Term::at(variable_shape(ty, size), plus(address, layout.shared)));
            }
            let function = program.function_at(variable.scope.start);
            let base = match function.frame_base {
                Some(base) => Node::Register(base.slot(), Type::U32),
                None if function.code.start == 0 => Node::Constant(0),
                None => return None,
            };
            return Some(Term::at(
                variable_shape(Some(variable.ty), size),
                plus(base, layout.local + u64::from(offset)),
            ));
        }
        let kernel = program.kernel();
        let mut params = kernel.params.iter().zip(trace::Launch::param_ranges(kernel)).enumerate();
        if let Some((_, (param, range))) =
            params.find(|(index, (param, _))| param.name == name || format!("param_{index}") == name)
        {
            return Some(Term::at(
                variable_shape(Some(param.ty), param.size()),
                Node::Constant(layout.param + range.start),
            ));
        }
        let module = self.memory.trace.launches[self.launch.number].module;
        let region = self
            .memory
            .visible_regions(module)
            .find(|region| matches!(region.id, RegionId::Variable(..)) && is_meant(&region.name))?;
        Some(Term::at(variable_shape(region.ty, region.size), Node::Constant(region.address)))
    }

    fn covers(&self, (first, last): &LabelRange) -> bool {
        let Some((pc, labels)) = self.pc.map(|pc| (pc, &self.program().function_at(pc).labels)) else { return false };
        labels.get(first).zip(labels.get(last)).is_some_and(|(&first, &last)| (first..last).contains(&pc))
    }

    /// The source variables that are visible, innermost first.
    pub fn source_variables(&self) -> Vec<&'a SourceVariable> {
        let inlines = self
            .pc
            .and_then(|pc| self.program().instruction(pc).location)
            .map_or(0, |id| self.program().lines.places(id).count() - 1);
        let mut found: Vec<_> = self
            .facts
            .source_variables(self.pc)
            .filter(|variable| variable.scope.as_ref().is_none_or(|scope| self.covers(scope)))
            .collect();
        if self.skipped_inlines > 0 {
            found.retain(|variable| variable.inline_depth + self.skipped_inlines <= inlines);
        }
        found.sort_by_key(|variable| std::cmp::Reverse(variable.depth));
        found
    }

    pub fn source_variable(&self, variable: &SourceVariable) -> Bound {
        let home = variable.homes.iter().find(|(range, _)| range.as_ref().is_none_or(|range| self.covers(range)));
        let place = home.and_then(|(_, home)| match (home, &variable.shape) {
            (Home::Register(name), Shape::Scalar(_) | Shape::Pointer(_) | Shape::Reference(_)) => {
                Some(Place::Register(self.register(name)?))
            }
            (Home::Memory(name, offset), _) => match self.ptx_variable(name)?.place {
                Place::Memory(start) => {
                    Some(Place::Memory(Node::infix("+", Class::Unsigned, start, Node::Constant(*offset))))
                }
                _ => None,
            },
            (&Home::Constant(bits), &Shape::Scalar(ty)) => {
                Some(Place::Nowhere(Node::Constant(widen(Scalar::new(ty, bits)))))
            }
            _ => None,
        });
        let place = place.ok_or_else(|| format!("`{}` has no value here", variable.name))?;
        let shape = match &variable.shape {
            // An `extern __shared__` array is as long as the launch makes it.
            Shape::Array(element, 0) => Shape::Array(
                element.clone(),
                u64::from(self.launch.dynamic_shared) / self.debug_info().size_of(element).max(1),
            ),
            shape => shape.clone(),
        };
        Ok(self.followed(Term { shape, place }))
    }
}
