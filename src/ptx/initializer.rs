//! The initial values of module variables.

use nom::Parser;
use nom::branch::alt;
use nom::combinator::{cut, opt, peek};
use nom::sequence::{delimited, preceded};

use super::constant::{expression, integer_expression, natural};
use super::token::{Parsed, enclosed, flag, identifier, refused, skip_blanks, symbol};
use super::{Constant, Variable};

/// A variable's first bytes; the rest of it is zero.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Initial<'a> {
    pub bytes: Vec<u8>,
    /// Addresses, which only a loader can fill in, each with the offset that it goes to.
    pub addresses: Vec<(usize, AddressOf<'a>)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AddressOf<'a> {
    pub name: &'a str,
    pub offset: i64,
    /// Whether it is written `generic(name)`; otherwise it is an address in the variable's own space.
    pub is_generic: bool,
    /// The bits to keep: `0xff00(name)` takes the second byte of an address.
    pub mask: u64,
}

enum Value<'a> {
    Constant(Constant),
    Address(AddressOf<'a>),
    List(Vec<Value<'a>>),
}

const MAX_NESTING: usize = 16;

fn address(input: &str) -> Parsed<'_, AddressOf<'_>> {
    let name = alt((
        delimited((symbol("generic"), symbol("(")), identifier, symbol(")")).map(|name| (name, true)),
        identifier.map(|name| (name, false)),
    ));
    let offset = opt(preceded(peek(alt((symbol("+"), symbol("-")))), integer_expression));
    (name, offset)
        .map(|((name, is_generic), offset)| AddressOf { name, is_generic, offset: offset.unwrap_or(0), mask: u64::MAX })
        .parse(input)
}

fn masked(input: &str) -> Parsed<'_, Value<'_>> {
    let (rest, (mask, ())) = (natural::<u64>, symbol("(")).parse(input)?;
    let constant = integer_expression
        .map(|value| Value::Constant(Constant::Unsigned((value as u64 & mask) >> (mask.trailing_zeros() % 64))));
    let address = address.map(|address| Value::Address(AddressOf { mask, ..address }));
    cut((alt((constant, address)), symbol(")"))).map(|(value, ())| value).parse(rest)
}

fn value(input: &str, depth: usize) -> Parsed<'_, Value<'_>> {
    if depth > MAX_NESTING {
        return refused(input, "an initialiser nested at most 16 deep");
    }
    if skip_blanks(input).starts_with('{') {
        return enclosed("{", |input| value(input, depth + 1), "}").map(Value::List).parse(input);
    }
    match (expression, flag("(")).parse(input) {
        Ok((rest, (constant, false))) => Ok((rest, Value::Constant(constant))),
        Ok(_) => masked(input),
        Err(nom::Err::Error(_)) => address.map(Value::Address).parse(input),
        Err(failure) => Err(failure),
    }
}

/// How many elements an initialiser gives to an array whose extent was left open.
pub(super) fn outer_length(input: &str) -> Parsed<'_, u64> {
    cut(enclosed("{", |input| value(input, 1), "}")).map(|items| items.len() as u64).parse(input)
}

pub(super) fn initial<'a>(input: &'a str, variable: &Variable) -> Parsed<'a, Initial<'a>> {
    let (rest, value) = value(input, 0)?;
    if !skip_blanks(rest).is_empty() {
        return refused(rest, ";");
    }
    let mut initial = Initial::default();
    match initial.place(value, variable) {
        Some(()) if initial.bytes.len() as u64 <= variable.size() => Ok((rest, initial)),
        _ => refused(input, "an initialiser that fits its variable"),
    }
}

impl<'a> Initial<'a> {
    /// Appends the values in reading order. ptxas does the same: it does not pad a short inner list.
    fn place(&mut self, value: Value<'a>, variable: &Variable) -> Option<()> {
        let bits = match value {
            Value::List(items) => return items.into_iter().try_for_each(|item| self.place(item, variable)),
            Value::Constant(constant) => constant.bits_as(variable.ty)?,
            Value::Address(address) => {
                self.addresses.push((self.bytes.len(), address));
                0
            }
        };
        self.bytes.extend_from_slice(&u128::from(bits).to_le_bytes()[..variable.ty.size()]);
        Some(())
    }
}
