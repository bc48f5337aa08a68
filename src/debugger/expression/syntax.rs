//! The syntax of expressions: C's, with PTX's registers, types and `[address]`.

use nom::branch::alt;
use nom::bytes::complete::{tag, take_while, take_while1};
use nom::character::complete::{char, hex_digit1, multispace0, satisfy};
use nom::combinator::{map_opt, opt, recognize, verify};
use nom::number::complete::recognize_float;
use nom::sequence::{delimited, preceded, terminated};
use nom::{IResult, Parser};

use crate::machine::memory::AddressSpace;
use crate::ptx::{Type, leading_operator};

#[derive(Clone, Debug, PartialEq)]
pub enum Expression {
    Integer(u64),
    Float(f64),
    Name(String),
    Member(Box<Expression>, String),
    Index(Box<Expression>, Box<Expression>),
    /// One of `- ! ~ * &`.
    Prefix(char, Box<Expression>),
    Infix(&'static str, Box<Expression>, Box<Expression>),
    Call(String, Box<Expression>),
    Convert(Type, Box<Expression>),
    /// `(f32*)x`, or `(shared f32*)x` for an address in that space.
    PointerTo(Type, AddressSpace, Box<Expression>),
}

/// Bounds the depth of the tree, and with that the stack that walking it takes.
const MAX_LENGTH: usize = 400;

type Parsed<'a, T = Expression> = IResult<&'a str, T>;

impl std::str::FromStr for Expression {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.len() > MAX_LENGTH {
            return Err(format!("an expression may have at most {MAX_LENGTH} characters"));
        }
        match infix(text, 1) {
            Ok((rest, expression)) if rest.trim().is_empty() => Ok(expression),
            Ok((rest, _)) | Err(nom::Err::Error(nom::error::Error { input: rest, .. })) if !rest.trim().is_empty() => {
                Err(format!("cannot read `{}` in the expression", rest.trim()))
            }
            _ => Err("the expression is not complete".into()),
        }
    }
}

fn token<'a>(text: &'static str) -> impl Parser<&'a str, Output = &'a str, Error = nom::error::Error<&'a str>> {
    preceded(multispace0, tag(text))
}

fn name(input: &str) -> Parsed<'_, &str> {
    let plain = recognize((
        satisfy(|c| c.is_alphabetic() || "_$%".contains(c)),
        take_while(|c: char| c.is_alphanumeric() || "_$".contains(c)),
    ));
    // A buffer can have any name.
    preceded(multispace0, alt((plain, delimited(char('\''), take_while1(|c| c != '\''), char('\''))))).parse(input)
}

fn infix(input: &str, lowest: u8) -> Parsed<'_> {
    let (mut rest, mut left) = prefix(input)?;
    while let Some((operator, precedence)) = leading_operator(rest.trim_start()) {
        if precedence < lowest {
            break;
        }
        let (after, right) = infix(&rest.trim_start()[operator.len()..], precedence + 1)?;
        (rest, left) = (after, Expression::Infix(operator, left.into(), right.into()));
    }
    Ok((rest, left))
}

fn type_name(name: &str) -> Option<Type> {
    let c_names = [
        ("int", Type::S32),
        ("unsigned", Type::U32),
        ("long", Type::S64),
        ("float", Type::F32),
        ("double", Type::F64),
        ("half", Type::F16),
    ];
    let of_c = || c_names.into_iter().find(|&(known, _)| known == name).map(|(_, ty)| ty);
    Type::from_name(name).filter(|ty| (8..=64).contains(&ty.bits())).or_else(of_c)
}

fn prefix(input: &str) -> Parsed<'_> {
    let space = |name| match name {
        "global" => Some(AddressSpace::Global),
        "shared" => Some(AddressSpace::Shared),
        "local" => Some(AddressSpace::Local),
        "const" => Some(AddressSpace::Const),
        "param" => Some(AddressSpace::Param),
        _ => None,
    };
    let cast = (opt(map_opt(name, space)), map_opt(name, type_name), opt(token("*")));
    let mut cast =
        delimited(token("("), verify(cast, |(space, _, star)| space.is_none() || star.is_some()), token(")"));
    if let Ok((rest, (space, ty, star))) = cast.parse(input) {
        let (rest, inner) = prefix(rest)?;
        let space = space.unwrap_or(AddressSpace::Generic);
        return Ok((
            rest,
            if star.is_some() {
                Expression::PointerTo(ty, space, inner.into())
            } else {
                Expression::Convert(ty, inner.into())
            },
        ));
    }
    match input.trim_start().chars().next() {
        Some(operator @ ('-' | '!' | '~' | '*' | '&')) => {
            prefix.map(|inner| Expression::Prefix(operator, inner.into())).parse(&input.trim_start()[1..])
        }
        _ => postfix(input),
    }
}

fn postfix(input: &str) -> Parsed<'_> {
    let (mut rest, mut value) = primary(input.trim_start())?;
    loop {
        (rest, value) = if let Ok((inside, _)) = token("[").parse(rest) {
            let (after, index) = terminated(|input| infix(input, 1), token("]")).parse(inside)?;
            (after, Expression::Index(value.into(), index.into()))
        } else if let Ok((after, member)) = preceded(alt((token("."), token("->"))), name).parse(rest) {
            (after, Expression::Member(value.into(), member.into()))
        } else {
            return Ok((rest, value));
        };
    }
}

fn primary(input: &str) -> Parsed<'_> {
    let inner = |input| infix(input, 1);
    match input.chars().next() {
        Some('(') => terminated(inner, token(")")).parse(&input[1..]),
        Some('[') => {
            terminated(inner, token("]")).map(|address| Expression::Prefix('*', address.into())).parse(&input[1..])
        }
        Some('0'..='9' | '.') => number(input),
        _ => match (name, opt(token("("))).parse(input)? {
            (rest, (function, Some(_))) => terminated(inner, token(")"))
                .map(|argument| Expression::Call(function.into(), argument.into()))
                .parse(rest),
            (rest, (name, None)) => Ok((rest, Expression::Name(name.into()))),
        },
    }
}

fn number(input: &str) -> Parsed<'_> {
    let hex = |prefix| preceded(tag(prefix), map_opt(hex_digit1, |digits| u64::from_str_radix(digits, 16).ok()));
    let decimal =
        |digits: &str| digits.parse().map(Expression::Integer).or_else(|_| digits.parse().map(Expression::Float)).ok();
    alt((
        hex("0x").map(Expression::Integer),
        hex("0f").map(|bits| Expression::Float(f32::from_bits(bits as u32).into())),
        hex("0d").map(|bits| Expression::Float(f64::from_bits(bits))),
        terminated(map_opt(recognize_float, decimal), opt(char('f'))),
    ))
    .parse(input)
}
