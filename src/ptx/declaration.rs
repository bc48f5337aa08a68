//! Declarations of variables, registers and parameters.

use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::is_not;
use nom::combinator::{cut, opt, recognize};
use nom::multi::{many0, separated_list1};
use nom::sequence::{delimited, preceded, terminated};

use super::constant::{integer_expression, natural};
use super::initializer::outer_length;
use super::token::{
    Parsed, dotted, enclosed, expected, identifier, offset_in, refused, rest_of_braces, span_of, symbol,
};
use super::{Space, Type, Variable};

/// One parameter, such as `.param .align 8 .b8 name[16]`.
fn parameter<'a>(text: &'a str, input: &'a str) -> Parsed<'a, Variable> {
    let (rest, shape) = attributes(input)?;
    cut(|input| declarator(text, input, &shape)).parse(rest)
}

/// A whole statement, such as `.reg .b32 %a, %r<4>;`.
pub fn variables<'a>(text: &'a str, input: &'a str) -> Parsed<'a, Vec<Variable>> {
    let (rest, shape) = attributes(input)?;
    let declarators = separated_list1(symbol(","), |input| declarator(text, input, &shape));
    let (after, declared) = cut(terminated(declarators, symbol(";"))).parse(rest)?;
    if shape.space == Space::Reg {
        return Ok((after, declared));
    }
    // Only registers are kept as families.
    let mut members = Vec::new();
    for variable in declared {
        let member = |number| Variable { name: format!("{}{number}", variable.name), count: None, ..variable.clone() };
        match variable.count {
            Some(count) if members.len() + count as usize <= 4096 => members.extend((0..count).map(member)),
            Some(_) => return refused(rest, "a family of at most 4096 variables"),
            None => members.push(variable),
        }
    }
    Ok((after, members))
}

/// Families let a few bytes declare thousands of variables, so a scope may not have many more than it has bytes.
pub fn limit_variables(at: &str, count: usize, bytes: usize) -> Parsed<'_, ()> {
    if count > bytes / 2 + (1 << 16) { refused(at, "fewer variables") } else { Ok((at, ())) }
}

/// The `<4>` of `name<4>`.
pub fn family_size(input: &str) -> Parsed<'_, Option<u32>> {
    opt(delimited(symbol("<"), cut(natural), cut(symbol(">")))).parse(input)
}

/// A list in parentheses, or none.
pub fn parameters<'a>(text: &'a str, input: &'a str) -> Parsed<'a, Vec<Variable>> {
    opt(enclosed("(", |input| parameter(text, input), ")")).map(Option::unwrap_or_default).parse(input)
}

/// Skips an initial value.
fn initializer(input: &str) -> Parsed<'_, &str> {
    alt((recognize((symbol("{"), rest_of_braces)), is_not(",;"))).parse(input)
}

/// Skips the `(...)` of an `.attribute`, which may hold one more pair of parentheses.
pub fn attribute_list(input: &str) -> Parsed<'_, ()> {
    let arguments = opt(delimited(symbol("("), separated_list1(symbol(","), natural::<u64>), symbol(")")));
    cut(delimited(symbol("("), separated_list1(symbol(","), (dotted, arguments)), symbol(")"))).map(drop).parse(input)
}

/// Everything before the name, as a variable that has no name yet.
fn attributes(input: &str) -> Parsed<'_, Variable> {
    let mut space = None;
    let mut ty = None;
    let mut vector = 1;
    let mut declared_align = None;
    let mut is_extern = false;
    let mut describes_pointee = false;
    let mut rest = input;
    while let Ok((after, name)) = dotted(rest) {
        let before = std::mem::replace(&mut rest, after);
        match name {
            "visible" | "weak" | "common" => {}
            "extern" => is_extern = true,
            "ptr" => describes_pointee = true,
            "attribute" => rest = attribute_list(rest)?.0,
            "v2" | "v4" | "v8" => vector = u32::from(name.as_bytes()[1] - b'0'),
            "align" => {
                let (after, align) = cut(natural::<u32>).parse(rest)?;
                if !align.is_power_of_two() {
                    return refused(rest, "an alignment that is a power of two");
                }
                rest = after;
                if !describes_pointee {
                    declared_align = Some(align.into());
                }
            }
            _ => match (Space::from_name(name), Type::from_name(name)) {
                (Some(found), _) => space = space.or(Some(found)),
                (_, Some(found)) if ty.is_none() => ty = Some(found),
                _ if space.is_some() => return refused(before, "a type"),
                _ => return expected(before, "a declaration"),
            },
        }
    }
    let Some(space) = space else { return expected(input, "a declaration") };
    let Some(ty) = ty else { return refused(rest, "a type") };
    let nameless = Variable {
        name: String::new(),
        space,
        ty,
        vector,
        dimensions: Vec::new(),
        count: None,
        declared_align,
        is_extern,
        initializer: None,
        offset: 0,
    };
    Ok((rest, nameless))
}

fn declarator<'a>(text: &'a str, input: &'a str, shape: &Variable) -> Parsed<'a, Variable> {
    let extent = opt(integer_expression).map(|extent| extent.unwrap_or(0) as u64);
    let dimensions = many0(delimited(symbol("["), extent, cut(symbol("]"))));
    let (rest, (name, count, mut dimensions, initializer)) =
        (identifier, family_size, dimensions, opt(preceded(symbol("="), cut(initializer)))).parse(input)?;
    if let (Some(value), Some(outer @ 0)) = (initializer, dimensions.first_mut()) {
        *outer = outer_length(value)?.1;
    }
    let initializer = initializer.map(|value| span_of(text, value));
    let offset = offset_in(text, name);
    Ok((rest, Variable { name: name.into(), count, dimensions, initializer, offset, ..shape.clone() }))
}
