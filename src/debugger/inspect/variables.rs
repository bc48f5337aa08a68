//! Expressions, registers, params and source variables.

use crate::debugger::debuggee::Debuggee;
use crate::debugger::error::ExpressionError;
use crate::debugger::expression::{
    Content, Detail, Expression, Format, Number, Scope, Storage, Tensor, Term, Unavailable, Value,
};
use crate::debugger::triton::{self, Held};
use crate::machine::RegisterId;
use crate::machine::memory::AddressSpace;
use crate::ptx::dwarf::{SourceVariable, VariableLocation};
use crate::ptx::{self, Kind, Type};
use crate::trace::{self, Scalar};

/// A command that changes no more registers than this is taken for a step, whose results are listed first even if
/// nothing reads them.
const FEW_CHANGES: usize = 8;

/// The most pointers that are listed for a param that is a struct.
const MAX_POINTERS: usize = 8;

#[derive(Clone, Copy, Debug)]
pub struct Register {
    pub id: RegisterId,
    pub value: Scalar,
    /// Whether the function may still use the value.
    pub is_live: bool,
    /// Whether the last command changed it.
    pub has_changed: bool,
    /// Whether it is one of only a few that the last command changed, as a step does.
    pub is_step_result: bool,
}

/// A value with what it is called: a variable's name, or an expression.
#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub struct Param {
    pub name: String,
    pub ty: Type,
    pub value: ParamValue,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Debug)]
pub enum ParamValue {
    Number(Number),
    Pointer {
        buffer: String,
        offset: i128,
    },
    /// An array, which is how PTX declares a struct; with the first few pointers in it, as `buffer+offset`.
    Bytes {
        pointers: Vec<String>,
    },
}

/// An expression's value in a scope. A register that is named alone is not shown before it has been set.
pub fn evaluate(
    scope: &Scope,
    expression: &Expression,
    format: Format,
    detail: Detail,
) -> Result<Value, ExpressionError> {
    if let Some(Held::Other(text)) = scope.triton_variable(&expression.text).map(|variable| &variable.held) {
        return Ok(Value::computed(String::new(), Content::Text(text.clone())));
    }
    match scope.shown_tensor(expression)? {
        Some(tensor) => Ok(scope.tensor_value(&tensor, format, detail)),
        None => value_of(scope, &scope.bind(expression)?, format, detail),
    }
}

pub(super) fn value_of(scope: &Scope, term: &Term, format: Format, detail: Detail) -> Result<Value, ExpressionError> {
    let mut value = scope.value(term, format, detail)?;
    if matches!(term.storage, Storage::Register(id) if scope.is_unset(id)) {
        value.content = Content::Unavailable(Unavailable::NotSetYet);
    }
    Ok(value)
}

/// The registers of the selected frame's function: the live ones, then the others, each by name.
pub fn registers(debuggee: &Debuggee) -> Vec<Register> {
    let scope = debuggee.scope();
    let Some(pc) = scope.pc else { return Vec::new() };
    let was_step = debuggee.changed.len() <= FEW_CHANGES;
    let read = |(id, is_live): (RegisterId, bool)| Register {
        id,
        value: scope.register_value(id),
        is_live,
        has_changed: debuggee.changed.contains(&id),
        is_step_result: was_step && debuggee.changed.contains(&id),
    };
    let mut registers: Vec<_> = debuggee.symbols.registers(pc).map(read).collect();
    registers.sort_by_key(|register| !(register.is_live || register.is_step_result));
    registers
}

/// The source variables of the selected frame, and its template parameters.
pub fn locals(debuggee: &Debuggee) -> Vec<Variable> {
    let scope = debuggee.scope();
    let read =
        |variable: &SourceVariable| Variable { name: variable.name.clone(), value: local_value(&scope, variable) };
    let declared = scope.source_variables().into_iter().filter(|variable| variable.scope.is_some()).map(read);
    let of_triton = scope.triton_variables().map(|variable| Variable {
        name: variable.name.clone(),
        value: triton_value(&scope, variable, Format::Natural),
    });
    declared.chain(of_triton).chain(template_parameters(&scope)).collect()
}

/// Whether the kernel is one whose source variables can be shown, or should have been.
pub fn has_locals(debuggee: &Debuggee) -> bool {
    let is_marked = debuggee.trace().launches[debuggee.launch().number].marked.is_some();
    is_marked || !debuggee.symbols.debug_info().variables.is_empty() || !debuggee.scope().template_values().is_empty()
}

pub(super) fn template_parameters(scope: &Scope) -> impl Iterator<Item = Variable> {
    let values = scope.template_values().into_iter();
    values.map(|(name, value)| Variable { name, value: Value::of(scope.number(value, Format::Natural)) })
}

pub(super) fn triton_value(scope: &Scope, variable: &triton::Variable, format: Format) -> Value {
    match &variable.held {
        Held::Tile(tile) => scope.tensor_value(&Tensor::of_tile(variable.name.clone(), tile), format, Detail::BRIEF),
        Held::Other(text) => Value::computed(String::new(), Content::Text(text.clone())),
        Held::NotKept => Value::unavailable(String::new(), Unavailable::NotHere),
    }
}

/// The source variable that a register holds at the current instruction; or else the param that it is a copy of.
pub fn variable_in(debuggee: &Debuggee, id: RegisterId) -> Option<String> {
    let scope = debuggee.innermost_scope();
    let is_there = |variable: &&SourceVariable| matches!(scope.source_variable(variable), Ok(Term { storage: Storage::Register(own), .. }) if own == id);
    let variable = scope.source_variables().into_iter().find(is_there);
    variable.map(|variable| variable.name.clone()).or_else(|| param_in(&scope, id))
}

/// The source's name for the param that is all that is ever loaded into a register.
fn param_in(scope: &Scope, id: RegisterId) -> Option<String> {
    let program = scope.program();
    let writer = program.def_use.only_writer(id)?;
    let load = program.instruction(writer);
    let operand = program.address(writer).filter(|operand| operand.space == AddressSpace::Param)?;
    if load.results.len() != 1 || load.addresses.iter().any(|address| address.used_register().is_some()) {
        return None;
    }
    let offset = operand.of(scope.warp.registers, scope.lane);
    let size = program.register(id).ty.size() as u64;
    let index = trace::param_ranges(program.kernel()).position(|range| range == (offset..offset + size))?;
    scope.sources.param_names(scope.launch().number).get(index).cloned()
}

pub(super) fn local_value(scope: &Scope, variable: &SourceVariable) -> Value {
    let value = scope.source_variable(variable).and_then(|term| scope.value(&term, Format::Natural, Detail::FULL));
    let value = value.unwrap_or_else(|error| {
        let why = if let ExpressionError::NotHere(_) = error { Unavailable::NotHere } else { Unavailable::Unreadable };
        Value::unavailable(String::new(), why)
    });
    Value { type_name: scope.debug_info().name_of(&variable.shape), ..value }
}

/// The kernel's params, as the host gave them.
pub fn params(debuggee: &Debuggee) -> Vec<Param> {
    let launch = debuggee.launch();
    let kernel = launch.program.kernel();
    let given = &debuggee.trace().launches[launch.number].params;
    let mut params = Vec::new();
    for (index, (declared, range)) in kernel.params.iter().zip(trace::param_ranges(kernel)).enumerate() {
        let bytes = launch.params()[range.start as usize..range.end as usize].to_vec();
        let value = param_value(debuggee, declared, &given[index], &bytes);
        let ty = if let ParamValue::Number(number) = &value { number.scalar.ty } else { declared.ty };
        params.push(Param { name: param_name(debuggee, declared, index), ty, value, bytes });
    }
    params
}

fn param_name(debuggee: &Debuggee, declared: &ptx::Variable, index: usize) -> String {
    let is_this = |(_, location): &(_, VariableLocation)| matches!(location, VariableLocation::Memory(name, 0) if *name == declared.name);
    match debuggee.symbols.source_variables(None).find(|variable| variable.locations.iter().any(is_this)) {
        Some(variable) => variable.name.clone(),
        None if let Some(name) = debuggee.sources.param_names(debuggee.launch().number).get(index) => name.clone(),
        None if declared.name.ends_with(&format!("_param_{index}")) => format!("param_{index}"),
        None => declared.name.clone(),
    }
}

fn param_value(debuggee: &Debuggee, declared: &ptx::Variable, given: &trace::Param, bytes: &[u8]) -> ParamValue {
    let scope = debuggee.innermost_scope();
    let is_scalar = declared.dimensions.is_empty();
    match given {
        trace::Param::Pointer { buffer, offset } => {
            ParamValue::Pointer { buffer: debuggee.trace().buffer(*buffer).name.clone(), offset: (*offset).into() }
        }
        // PTX declares every integer as unsigned, and the trace may know better.
        trace::Param::Scalar(scalar) if is_scalar && declared.ty.kind() != Kind::Float => {
            ParamValue::Number(scope.number(*scalar, Format::Natural))
        }
        _ if is_scalar => ParamValue::Number(scope.number(Scalar::from_bytes(declared.ty, bytes), Format::Natural)),
        _ => {
            let words = bytes.chunks_exact(8).map(|word| Scalar::from_bytes(Type::U64, word));
            ParamValue::Bytes {
                pointers: words.filter_map(|word| scope.pointer_name(word)).take(MAX_POINTERS).collect(),
            }
        }
    }
}

/// What an expression can name here, for completion.
pub fn names(debuggee: &Debuggee) -> Vec<String> {
    let mut names = debuggee.scope().names();
    names.extend(["%tid.x", "%tid.y", "%tid.z", "%ctaid.x", "%ctaid.y", "%ctaid.z", "%laneid"].map(String::from));
    names
}
