//! What names mean at one instruction: source variables first, then registers, PTX variables and buffers.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use super::evaluate::{Node, widen};
use super::term::{Bound, Readiness, Storage, Term};
use crate::debugger::error::ExpressionError;
use crate::debugger::placeholder::has_placeholder;
use crate::debugger::symbols::{Assignment, Sources, Symbols, template_values};
use crate::debugger::triton::{self, NoTiles};
use crate::machine::memory::{AddressSpace, RegionId, nearest_extent, short_name};
use crate::machine::{Launch, Pc, Preset, Program, RegisterId, Variable, WarpId, WarpView, each_lane};
use crate::numeric::tensor::tcgen05;
use crate::ptx::dwarf::{DebugInfo, LabelRange, Shape, SourceVariable, VariableLocation};
use crate::ptx::{Kind, Space, Type, demangle};
use crate::trace::{self, Difference, Scalar, Trace, brief_name, suggestion};

/// CUDA's names for the special registers.
const CUDA_NAMES: [(&str, &str); 4] =
    [("threadIdx", "%tid"), ("blockIdx", "%ctaid"), ("blockDim", "%ntid"), ("gridDim", "%nctaid")];

/// The lexical scope at an instruction, and the thread whose values are read in it.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub symbols: &'a Symbols,
    pub sources: &'a Sources,
    /// The variables of a Triton kernel, or why there are none. `None` where they are of no concern.
    pub triton: Option<Result<&'a [Arc<triton::Variable>], &'a NoTiles>>,
    pub warp: WarpView<'a>,
    pub lane: usize,
    /// `None` where no thread is at hand, and so only memory has names.
    pub pc: Option<Pc>,
    /// How many of the innermost inlined calls to look past.
    pub skipped_inlines: usize,
    /// A launch without PTX, whose tensors have names in place of those of the warp's launch.
    pub without_ptx: Option<usize>,
    /// Whether a variable may have been set by other means than the instructions before `pc`: by the user, or by the
    /// write that a watchpoint has just seen.
    pub may_be_preset: bool,
}

fn array_shape(ty: Option<Type>, size: u64) -> Shape {
    let ty = Difference::element_type(ty.filter(|&ty| ty != Type::B8), size);
    Shape::Array(Shape::Scalar(ty).into(), size / ty.size() as u64)
}

/// A scalar if the variable is just one, and otherwise an array.
fn variable_shape(ty: Option<Type>, size: u64) -> Shape {
    ty.filter(|ty| ty.size() as u64 == size && size <= 8).map_or_else(|| array_shape(ty, size), Shape::Scalar)
}

fn constant(name: &str) -> Option<Term> {
    let (ty, bits) = match name {
        "nan" => (Type::F64, f64::NAN.to_bits()),
        "inf" => (Type::F64, f64::INFINITY.to_bits()),
        "true" | "True" => (Type::Pred, 1),
        "false" | "False" => (Type::Pred, 0),
        _ => return None,
    };
    Some(Term::temporary(ty, Node::Constant(bits)))
}

/// Whether `wanted` is a PTX variable's name, or the short form of it.
fn is_named(variable: &str, wanted: &str) -> bool {
    variable == wanted
        || wanted.starts_with("param_") && variable.ends_with(&format!("_{wanted}"))
        || variable.contains(wanted) && short_name(variable) == wanted
}

impl<'a> Scope<'a> {
    pub fn launch(&self) -> &'a Launch {
        self.warp.launch
    }

    /// The number of the launch whose views and buffers have names.
    pub(super) fn launch_of_tensors(&self) -> usize {
        self.without_ptx.unwrap_or(self.launch().number)
    }

    pub fn trace(&self) -> &'a Trace {
        self.sources.trace()
    }

    pub fn program(&self) -> &'a Program {
        &self.warp.launch.program
    }

    pub fn debug_info(&self) -> &'a DebugInfo {
        self.symbols.debug_info()
    }

    /// A node's value in this scope's thread.
    pub fn evaluate(&self, node: &Node) -> Bound<u64> {
        Ok(node.values(&self.warp, 1 << self.lane)?[self.lane])
    }

    /// The type to show what lies at a generic address in.
    pub fn type_at(&self, address: u64) -> Type {
        let hint = match self.program().layout.space_of(address) {
            AddressSpace::Global => self.warp.memory.region_at(address).and_then(|region| region.ty),
            AddressSpace::Cluster => self.declared_shared_type(address).or(self.symbols.shared_type()),
            AddressSpace::Tensor => self.symbols.tensor_memory_type(),
            _ => None,
        };
        let size = nearest_extent(self.launch(), self.warp.memory, address).map_or(4, |extent| extent.size);
        Difference::element_type(hint, size)
    }

    /// The type that the debug information gives the elements of the shared variable at a generic address.
    fn declared_shared_type(&self, address: u64) -> Option<Type> {
        let mut variables =
            self.symbols.source_variables(self.pc).chain(self.symbols.source_variables(None)).peekable();
        variables.peek()?;
        let extent = nearest_extent(self.launch(), self.warp.memory, address)?;
        let mut shared = self.program().variables.iter().filter(|variable| variable.space == Space::Shared);
        let own = shared.find(|variable| is_named(&variable.name, &extent.name))?;
        let is_there = |(_, location): &(_, VariableLocation)| matches!(location, VariableLocation::Memory(name, 0) if *name == own.name);
        let mut shape = &variables.find(|variable| variable.locations.iter().any(is_there))?.shape;
        while let Shape::Array(element, _) = shape {
            shape = element;
        }
        self.scalar_type(shape).ok().filter(|ty| (8..=64).contains(&ty.bits()))
    }

    pub(super) fn find(&self, name: &str) -> Bound {
        if let Some(variable) = self.source_variables().into_iter().find(|variable| variable.name == name) {
            return self.source_variable(variable);
        }
        if let Some(variable) = self.triton_variable(name) {
            return self.triton_term(variable);
        }
        if let Some(view) = self.view(name) {
            return self.view_term(view);
        }
        let found = (self.register(name).map(|id| self.register_term(id)))
            .or_else(|| self.special_register(name, None))
            .or_else(|| self.buffer(name))
            .or_else(|| self.ptx_variable(name))
            .or_else(|| self.source_param(name))
            .or_else(|| self.template_value(name))
            .or_else(|| self.tensor_memory(name))
            .or_else(|| constant(name));
        found.ok_or_else(|| {
            if self.pc.is_none() && name.starts_with('%') {
                return ExpressionError::NeedsThread(name.into());
            }
            let suggestion = suggestion(name, self.names().iter().map(String::as_str));
            match self.triton {
                Some(Err(why)) if !name.starts_with('%') => {
                    let suggestion =
                        if suggestion.is_empty() { " (`info buffers` lists the tensors)".into() } else { suggestion };
                    ExpressionError::NoTiles { name: name.into(), suggestion, why: why.clone() }
                }
                None if !name.starts_with('%') && self.lacks_source_variables() => {
                    let suggestion = suggestion + " (source variables need a build with -G)";
                    ExpressionError::UnknownName { name: name.into(), suggestion }
                }
                _ => ExpressionError::UnknownName { name: name.into(), suggestion },
            }
        })
    }

    /// Whether the kernel was compiled from C++ without the debug information that names its variables.
    fn lacks_source_variables(&self) -> bool {
        let has_python = self.program().module.files().values().any(|path| path.ends_with(".py"));
        !has_placeholder(self.trace()) && !has_python && self.debug_info().variables.is_empty()
    }

    pub(super) fn is_variable_or_register(&self, name: &str) -> bool {
        self.source_variables().iter().any(|variable| variable.name == name) || self.register(name).is_some()
    }

    /// The template parameters of the function that this scope is in, as far as they are numbers.
    pub fn template_values(&self) -> Vec<(String, Scalar)> {
        let program = self.program();
        let Some(pc) = self.pc.map(|pc| program.nearest_with_line(pc)) else { return Vec::new() };
        let levels = program.instruction(pc).location.map(|id| program.lines.frames(id, &program.module));
        let Some(level) = levels.into_iter().flatten().nth(self.skipped_inlines) else { return Vec::new() };
        let function = level.inlined.unwrap_or_else(|| demangle(&program.declaration(program.function_at(pc)).name));
        if !function.contains('<') {
            return Vec::new();
        }
        let Ok(source) = self.sources.get(&program.source_line(level.place).file) else { return Vec::new() };
        template_values(&brief_name(&function), &function, &source[..source.len().min(level.place.line as usize)])
    }

    fn template_value(&self, name: &str) -> Option<Term> {
        let (_, value) = self.template_values().into_iter().find(|(known, _)| known == name)?;
        Some(Term::temporary(value.ty, Node::Constant(value.bits)))
    }

    /// `%tid.x`, `threadIdx.x`, or an element of a vector register.
    pub(super) fn find_dotted(&self, name: &str, suffix: &str) -> Option<Term> {
        if let Some(id) = self.register(&format!("{name}.{suffix}")) {
            return Some(self.register_term(id));
        }
        let special = CUDA_NAMES.into_iter().find(|&(cuda, _)| cuda == name).map_or(name, |(_, ptx)| ptx);
        self.special_register(special, Some(suffix))
    }

    /// The names of all variables, registers, buffers and params.
    pub fn names(&self) -> Vec<String> {
        let program = self.program();
        let registers = self.pc.into_iter().flat_map(|pc| program.function_at(pc).register_ids());
        let mut names: Vec<_> = self.source_variables().into_iter().map(|variable| variable.name.clone()).collect();
        names.extend(self.triton_variables().map(|variable| variable.name.clone()));
        names.extend(self.template_values().into_iter().map(|(name, _)| name));
        names.extend(self.trace().launches[self.launch_of_tensors()].views.iter().map(|view| view.name.clone()));
        names.extend(registers.map(|id| program.register(id).name.clone()));
        names.extend(self.warp.memory.visible_regions(self.launch().module).map(|region| region.name.clone()));
        names.extend(self.visible_variables().map(|variable| short_name(&variable.name)));
        names.extend(self.sources.param_names(self.launch().number).iter().cloned());
        names.extend((0..program.kernel().params.len()).map(|index| format!("param_{index}")));
        names.extend(self.symbols.tensor_memory_type().map(|_| tcgen05::NAME.into()));
        names
    }

    fn register(&self, name: &str) -> Option<RegisterId> {
        let pc = self.pc?;
        let program = self.program();
        let registers = program.function_at(pc).register_ids();
        // Blocks may declare the same name. The innermost that holds the instruction wins, or else the one left last.
        registers.filter(|&id| program.register(id).name == name).max_by_key(|&id| {
            let block = &program.register(id).scope;
            (block.contains(&pc), block.start <= pc, block.start, Reverse(block.end))
        })
    }

    /// A register's value, in the type that it seems to hold.
    pub fn register_value(&self, id: RegisterId) -> Scalar {
        Scalar::new(self.symbols.register_type(id), self.warp.registers.get(self.program().slot(id), self.lane))
    }

    /// Whether a register has yet to get its first value, from an instruction or from the user.
    pub fn is_unset(&self, id: RegisterId) -> bool {
        self.register_value(id).bits == 0 && self.pc.is_some_and(|pc| self.symbols.is_never_written_before(id, pc))
    }

    fn register_term(&self, id: RegisterId) -> Term {
        Term::new(Shape::Scalar(self.symbols.register_type(id)), Storage::Register(id))
    }

    fn special_register(&self, name: &str, suffix: Option<&str>) -> Option<Term> {
        let launch = self.launch();
        let (preset, ty) = Preset::special(name, suffix)?;
        let node = if preset.differs_between_threads(launch) {
            let of_warp = |warp| each_lane(|lane| preset.value(launch, WarpId { block: 0, warp }, lane));
            Node::OfThread((0..launch.warps_per_block()).map(of_warp).collect())
        } else {
            Node::OfBlock(preset)
        };
        Some(Term::temporary(ty, node))
    }

    pub(super) fn buffer(&self, name: &str) -> Option<Term> {
        let mut regions = self.warp.memory.regions();
        let region = regions.find(|region| matches!(region.id, RegionId::Buffer(_)) && region.name == name)?;
        Some(Term::at(array_shape(region.ty, region.size), Node::Constant(region.address)))
    }

    fn visible_variables(&self) -> impl Iterator<Item = &'a Variable> + use<'a> {
        let pc = self.pc;
        self.program().variables.iter().filter(move |variable| {
            variable.space == Space::Shared || pc.is_some_and(|pc| variable.scope.contains(&pc))
        })
    }

    /// A variable or param by its name in the PTX, or by the short form of that.
    fn ptx_variable(&self, name: &str) -> Option<Term> {
        let named = self.visible_variables().filter(|variable| is_named(&variable.name, name));
        match named.max_by_key(|variable| variable.scope.start) {
            Some(variable) if variable.space == Space::Shared => Some(self.shared_variable(variable)),
            Some(variable) => self.frame_variable(variable),
            None => self.kernel_param(name).or_else(|| self.module_variable(name)),
        }
    }

    fn shared_variable(&self, variable: &Variable) -> Term {
        let dynamic = variable.offset.is_none();
        let address = Node::OfBlock(Preset::Shared { offset: variable.offset.unwrap_or(0), dynamic });
        let size = if dynamic { self.launch().dynamic_shared } else { variable.size };
        let ty = Some(variable.ty).filter(|&ty| ty != Type::B8).or(self.symbols.shared_type());
        Term::at(variable_shape(ty, size.into()), address.offset(self.program().layout.shared))
    }

    /// The block's tensor memory, as an array of lanes of columns. A kernel may well call its address `tmem` too, so
    /// `%tmem` names it as well.
    fn tensor_memory(&self, name: &str) -> Option<Term> {
        let ty = self.symbols.tensor_memory_type().filter(|_| name.trim_start_matches('%') == tcgen05::NAME)?;
        let lane = Shape::Array(Shape::Scalar(ty).into(), tcgen05::COLUMNS.into());
        // Like a shared address, its address has the block's rank in its upper bits.
        let rank = Node::OfBlock(Preset::Shared { offset: 0, dynamic: false });
        Some(Term::at(Shape::Array(lane.into(), tcgen05::LANES.into()), rank.offset(self.program().layout.tensor)))
    }

    fn frame_variable(&self, variable: &Variable) -> Option<Term> {
        let function = self.program().function_at(variable.scope.start);
        let frame = match function.frame_base {
            Some(base) => Node::Register(base.slot(), Type::U32),
            // The kernel's frame is the first on the stack.
            None if function.code.start == 0 => Node::Constant(0),
            None => return None,
        };
        let offset = self.program().layout.local + u64::from(variable.offset.unwrap_or(0));
        Some(Term::at(variable_shape(Some(variable.ty), variable.size.into()), frame.offset(offset)))
    }

    fn kernel_param(&self, name: &str) -> Option<Term> {
        let kernel = self.program().kernel();
        let mut params = kernel.params.iter().zip(trace::param_ranges(kernel)).enumerate();
        let (_, (param, range)) =
            params.find(|(index, (param, _))| param.name == name || format!("param_{index}") == name)?;
        let address = Node::Constant(self.program().layout.param + range.start);
        Some(Term::at(variable_shape(Some(param.ty), param.size()), address))
    }

    /// A param of the kernel by its name in the source, as the host gave it.
    fn source_param(&self, name: &str) -> Option<Term> {
        let launch = self.launch().number;
        let index = self.sources.param_names(launch).iter().position(|known| known == name)?;
        let term = self.kernel_param(&format!("param_{index}"))?;
        // PTX declares every integer as unsigned, and the trace may know better.
        match (&term.shape, self.trace().launches[launch].params.get(index)) {
            (Shape::Scalar(declared), Some(trace::Param::Scalar(given))) if declared.kind() != Kind::Float => {
                Some(Term { shape: Shape::Scalar(given.ty), ..term })
            }
            _ => Some(term),
        }
    }

    fn module_variable(&self, name: &str) -> Option<Term> {
        let mut regions = self.warp.memory.visible_regions(self.launch().module);
        let region =
            regions.find(|region| matches!(region.id, RegionId::Variable(..)) && is_named(&region.name, name))?;
        Some(Term::at(variable_shape(region.ty, region.size), Node::Constant(region.address)))
    }

    /// Whether this scope's instruction lies between two labels.
    fn is_within(&self, (first, last): &LabelRange) -> bool {
        let Some(pc) = self.pc else { return false };
        let labels = &self.program().function_at(pc).labels;
        labels.get(first).zip(labels.get(last)).is_some_and(|(&first, &last)| (first..last).contains(&pc))
    }

    /// The source variables that are visible, innermost first.
    pub fn source_variables(&self) -> Vec<&'a SourceVariable> {
        let is_visible = |variable: &&SourceVariable| variable.scope.as_ref().is_none_or(|range| self.is_within(range));
        let mut found: Vec<_> = self.symbols.source_variables(self.pc).filter(is_visible).collect();
        if self.skipped_inlines > 0 {
            let location = self.pc.and_then(|pc| self.program().instruction(pc).location);
            let inlines = location.map_or(0, |id| self.program().lines.places(id).count() - 1);
            found.retain(|variable| variable.inline_depth + self.skipped_inlines <= inlines);
        }
        found.sort_by_key(|variable| Reverse(variable.depth));
        found
    }

    pub fn source_variable(&self, variable: &SourceVariable) -> Bound {
        let not_here = || ExpressionError::NotHere(variable.name.clone());
        let mut locations = variable.locations.iter();
        let (_, location) = locations
            .find(|(range, _)| range.as_ref().is_none_or(|range| self.is_within(range)))
            .ok_or_else(not_here)?;
        let shape = match &variable.shape {
            // An `extern __shared__` array is as long as the launch makes it.
            Shape::Array(element, 0) => {
                let length = u64::from(self.launch().dynamic_shared) / self.debug_info().size_of(element).max(1);
                Shape::Array(element.clone(), length)
            }
            shape => shape.clone(),
        };
        let (storage, assignment) = self.storage(location, &shape).ok_or_else(not_here)?;
        let name = variable.name.clone();
        let readiness = match assignment {
            // Until the prologue has copied a param to its location, it is still where the caller put it.
            Assignment::InParam { name, offset } if let Some(address) = self.address_in(&name, offset) => {
                return Ok(self.followed(Term::at(shape, address)));
            }
            Assignment::Set => Readiness::Set,
            Assignment::MaybeSet => Readiness::MaybeSet,
            Assignment::Partly(_) if self.may_be_preset => Readiness::Set,
            Assignment::Partly(written) => Readiness::Partly(name, written),
            Assignment::Unset | Assignment::InParam { .. } if self.may_be_preset => Readiness::MaybeSet,
            Assignment::Unset | Assignment::InParam { .. } => Readiness::Unset(name),
        };
        Ok(self.followed(Term { shape, storage, readiness }))
    }

    /// Where a source variable with this location is kept, and whether it has been put there yet.
    fn storage(&self, location: &VariableLocation, shape: &Shape) -> Option<(Storage, Assignment)> {
        match (location, shape) {
            (VariableLocation::Register(name), Shape::Scalar(_) | Shape::Pointer(_) | Shape::Reference(_)) => {
                let id = self.register(name)?;
                Some((Storage::Register(id), self.symbols.register_assignment(id, self.pc?)))
            }
            (VariableLocation::Memory(name, offset), _) => {
                let bytes = self.bytes_of(shape, *offset);
                let assignment = self.pc.map_or(Assignment::Set, |pc| self.symbols.memory_assignment(name, bytes, pc));
                Some((Storage::Memory(self.address_in(name, *offset)?), assignment))
            }
            (&VariableLocation::Constant(bits), &Shape::Scalar(ty)) => {
                Some((Storage::Temporary(Node::Constant(widen(Scalar::new(ty, bits)))), Assignment::Set))
            }
            (VariableLocation::Register(_) | VariableLocation::Constant(_), _) => None,
        }
    }

    /// The bytes that a value of some type takes, from an offset on.
    pub(super) fn bytes_of(&self, shape: &Shape, offset: u64) -> Range<u64> {
        offset..offset.saturating_add(self.debug_info().size_of(shape))
    }

    /// The address of a byte of a PTX variable or param.
    fn address_in(&self, name: &str, offset: u64) -> Option<Node> {
        match self.ptx_variable(name)?.storage {
            Storage::Memory(start) => Some(start.offset(offset)),
            Storage::Register(_) | Storage::Temporary(_) => None,
        }
    }
}
