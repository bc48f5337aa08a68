//! Whether a kernel from `--module` can take the place of the one that a launch ran.
//!
//! An autotuner compiles many variants under one name, each for its own block and shared memory. Launched in the shape
//! of another variant, such a kernel reads out of bounds or waits for ever.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::document::LaunchEntry;
use super::launch::param_ranges;
use super::shape::{Dim3, Shape, declared_extents};
use crate::ir::{self, Base, Instruction, IntegerOp, Operand, Operation, RegisterId, Symbol, Unit, Value};
use crate::ptx::{Function, Kind, Module};

/// A kernel and the module that defines it.
#[derive(Clone, Copy)]
pub(super) struct Kernel<'m> {
    module: &'m Arc<Module>,
    function: &'m Function,
}

impl<'m> Kernel<'m> {
    pub fn find(module: &'m Arc<Module>, name: &str) -> Option<Self> {
        Some(Self { module, function: module.kernel(name)? })
    }

    fn shape_in(self, launch: &LaunchEntry) -> Result<Shape, String> {
        Shape::of(self.function, launch.grid, launch.block, launch.cluster)
    }

    /// The least dynamic shared memory that it seems to need, by the constant offsets at which it accesses that.
    fn least_dynamic_shared(self) -> u64 {
        let Ok(unit) = ir::decode(self.module, self.function) else { return 0 };
        let mut offsets = FxHashMap::default();
        let mut needed = 0;
        for instruction in &unit.instructions {
            for address in &instruction.addresses {
                let base = match address.base {
                    Base::Register(register) => offsets.get(&register).copied(),
                    Base::Symbol(symbol) => is_dynamic_shared(&unit, symbol).then_some(0),
                    Base::Zero => None,
                };
                needed = needed
                    .max(base.map_or(0, |base: i64| base.saturating_add(address.offset as i64).saturating_add(1)));
            }
            if let [result] = instruction.writes[..]
                && unit.def_use.only_writer(result).is_some()
                && let Some(offset) = offset_in_dynamic_shared(&unit, instruction, &offsets)
            {
                offsets.insert(result, offset);
            }
        }
        needed as u64
    }
}

fn is_dynamic_shared(unit: &Unit, symbol: Symbol) -> bool {
    matches!(symbol, Symbol::Variable(id) if unit.variable(id).offset.is_none())
}

/// If an instruction computes an address in dynamic shared memory, the constant part of its offset there.
fn offset_in_dynamic_shared(unit: &Unit, instruction: &Instruction, known: &FxHashMap<RegisterId, i64>) -> Option<i64> {
    let offset_of = |operand: &Operand| match operand.value {
        Value::AddressOf { symbol, offset, .. } => is_dynamic_shared(unit, symbol).then_some(offset as i64),
        _ => known.get(&operand.register()?).copied(),
    };
    let Operation::Integer(IntegerOp::Add { .. }, ty) = instruction.operation else {
        return offset_of(instruction.copied()?);
    };
    let constant = instruction.sources.iter().find_map(Operand::constant).unwrap_or(0);
    let signed = if ty.bits() == 32 { i64::from(constant as i32) } else { constant as i64 };
    instruction.sources.iter().find_map(offset_of)?.checked_add(signed)
}

/// Says how `new` does not fit `launch`. `recorded` is the kernel that ran, if the trace's PTX can be read.
pub(super) fn check_fit(launch: &LaunchEntry, new: Kernel, recorded: Option<Kernel>) -> Result<(), String> {
    let (given, taken) = (launch.params.len(), new.function.params.len());
    if given != taken {
        return Err(format!("it takes {taken} params, and the launch gives {given}"));
    }
    let shape = new.shape_in(launch)?;
    check_cluster_directives(new.function, shape.cluster)?;
    let needed = new.least_dynamic_shared();
    let has = u64::from(launch.shared);
    // If the recorded kernel seems not to fit either, the estimate is too high for this kind of code.
    if needed > has && recorded.is_none_or(|recorded| recorded.least_dynamic_shared() <= has) {
        let last = needed - 1;
        return Err(format!(
            "it reaches byte {last} of dynamic shared memory, of which the launch has {has}; see `--shared`"
        ));
    }
    let Some(recorded) = recorded else { return Ok(()) };
    let (bits, recorded_bits) = (new.module.address_size(), recorded.module.address_size());
    if bits != recorded_bits {
        return Err(format!("it has {bits}-bit addresses, and the recorded kernel has {recorded_bits}-bit ones"));
    }
    check_params(new.function, recorded.function)?;
    recorded.shape_in(launch).map_or(Ok(()), |recorded| check_same_shape(shape, recorded))
}

fn check_cluster_directives(kernel: &Function, cluster: Option<Dim3>) -> Result<(), String> {
    let Some(cluster) = cluster else {
        return match kernel.directive("explicitcluster") {
            Some(_) => Err("it has `.explicitcluster`, and the launch has no clusters".into()),
            None => Ok(()),
        };
    };
    if let Some(required) = declared_extents(kernel, "reqnctapercluster").filter(|&required| required != cluster) {
        return Err(format!("it has `.reqnctapercluster` {required}, and the launch has cluster {cluster}"));
    }
    match kernel.directive("maxclusterrank") {
        Some(&[most]) if cluster.volume() > most => {
            Err(format!("it has `.maxclusterrank` {most}, and the launch has cluster {cluster}"))
        }
        _ => Ok(()),
    }
}

fn check_params(new: &Function, recorded: &Function) -> Result<(), String> {
    let pairs = new.params.iter().zip(&recorded.params);
    let places = param_ranges(new).zip(param_ranges(recorded));
    for (index, ((param, recorded_param), (place, recorded_place))) in pairs.zip(places).enumerate() {
        let (size, recorded_size) = (place.end - place.start, recorded_place.end - recorded_place.start);
        if size != recorded_size {
            return Err(format!("its param {index} has {size} bytes, and the recorded kernel's has {recorded_size}"));
        }
        // Compilers declare either kind of number as bits.
        let kinds = [param.ty.kind(), recorded_param.ty.kind()];
        if !kinds.contains(&Kind::Bits) && (kinds[0] == Kind::Float) != (kinds[1] == Kind::Float) {
            return Err(format!(
                "its param {index} is {}, and the recorded kernel's is {}",
                param.ty, recorded_param.ty
            ));
        }
    }
    Ok(())
}

/// A kernel's directives can supply a shape that the launch leaves out.
fn check_same_shape(new: Shape, recorded: Shape) -> Result<(), String> {
    let parts = [
        ("block", new.block, recorded.block),
        ("cluster", new.cluster.unwrap_or(Dim3::ONE), recorded.cluster.unwrap_or(Dim3::ONE)),
        ("grid", new.grid, recorded.grid),
    ];
    match parts.into_iter().find(|(_, new, recorded)| new != recorded) {
        Some((part, new, recorded)) => Err(format!("it would run with {part} {new}, and the launch had {recorded}")),
        None => Ok(()),
    }
}
