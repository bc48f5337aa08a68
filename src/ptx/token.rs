//! Tokens, and the error type of every parser. Each token skips the blanks and comments before it.

use nom::bytes::complete::take_while;
use nom::combinator::{cut, opt};
use nom::error::ErrorKind;
use nom::multi::separated_list0;
use nom::sequence::{preceded, terminated};
use nom::{Err, IResult, Parser};

/// What was wanted, and the text that stood there instead.
#[derive(Debug)]
pub struct Expected<'a> {
    pub at: &'a str,
    pub what: &'static str,
}

impl<'a> nom::error::ParseError<&'a str> for Expected<'a> {
    fn from_error_kind(at: &'a str, _: ErrorKind) -> Self {
        Self { at, what: "something else" }
    }

    fn append(_: &'a str, _: ErrorKind, other: Self) -> Self {
        other
    }

    /// Of two failed alternatives, the one that got further explains more.
    fn or(self, other: Self) -> Self {
        if self.at.len() < other.at.len() { self } else { other }
    }
}

pub type Parsed<'a, T> = IResult<&'a str, T, Expected<'a>>;

/// A failure that lets an alternative be tried.
pub fn expected<'a, T>(at: &'a str, what: &'static str) -> Parsed<'a, T> {
    Err(Err::Error(Expected { at: skip_blanks(at), what }))
}

/// A failure that ends the parse.
pub fn refused<'a, T>(at: &'a str, what: &'static str) -> Parsed<'a, T> {
    Err(Err::Failure(Expected { at: skip_blanks(at), what }))
}

pub fn skip_blanks(mut text: &str) -> &str {
    loop {
        text = text.trim_ascii_start();
        match after_comment(text) {
            Some(rest) => text = rest,
            None => return text,
        }
    }
}

fn after_comment(text: &str) -> Option<&str> {
    match text.as_bytes() {
        // A preprocessor leaves lines that start with `#`.
        [b'/', b'/', ..] | [b'#', ..] => Some(&text[text.find('\n').unwrap_or(text.len())..]),
        [b'/', b'*', ..] => text[2..].split_once("*/").map(|(_, rest)| rest),
        _ => None,
    }
}

/// Skips a comment, or else one ASCII character.
fn past_mark(text: &str) -> Parsed<'_, ()> {
    match after_comment(text) {
        None if text.starts_with("/*") => refused(text, "a comment that ends"),
        after => Ok((after.unwrap_or(&text[1..]), ())),
    }
}

pub fn symbol<'a>(wanted: &'static str) -> impl Fn(&'a str) -> Parsed<'a, ()> + Copy {
    move |input| skip_blanks(input).strip_prefix(wanted).map_or_else(|| expected(input, wanted), |rest| Ok((rest, ())))
}

/// The run of name characters that starts exactly here.
pub fn word(input: &str) -> Parsed<'_, &str> {
    take_while(|c: char| c.is_ascii_alphanumeric() || c == '_' || c == '$').parse(input)
}

pub fn identifier(input: &str) -> Parsed<'_, &str> {
    let input = skip_blanks(input);
    if !input.starts_with(|c: char| c.is_ascii_alphabetic() || matches!(c, '_' | '$' | '%')) {
        return expected(input, "a name");
    }
    let (rest, _) = word(&input[1..])?;
    Ok((rest, &input[..input.len() - rest.len()]))
}

/// A directive or modifier such as `.reg` or `.shared::cta`, without its dot.
pub fn dotted(input: &str) -> Parsed<'_, &str> {
    let Some(start) = skip_blanks(input).strip_prefix('.') else { return expected(input, "a directive") };
    let (mut rest, first) = word(start)?;
    if first.is_empty() {
        return expected(input, "a directive");
    }
    while let Some(qualified) = rest.strip_prefix("::") {
        rest = word(qualified)?.0;
        // As in `.sp::2:4`.
        if let Some(ratio) = rest.strip_prefix(':').filter(|after| after.starts_with(|c: char| c.is_ascii_digit())) {
            rest = word(ratio)?.0;
        }
    }
    Ok((rest, &start[..start.len() - rest.len()]))
}

pub fn string(input: &str) -> Parsed<'_, &str> {
    let (start, ()) = symbol("\"")(input)?;
    let mut escaped = false;
    for (index, byte) in start.bytes().enumerate() {
        match byte {
            b'"' if !escaped => return Ok((&start[index + 1..], &start[..index])),
            b'\n' => break,
            _ => escaped = byte == b'\\' && !escaped,
        }
    }
    refused(input, "a string that ends on its line")
}

/// What follows `.pragma`.
pub fn pragma(input: &str) -> Parsed<'_, ()> {
    cut((separated_list0(symbol(","), string), symbol(";"))).map(drop).parse(input)
}

/// Items between `open` and `close`, separated by commas.
pub fn enclosed<'a, T>(
    open: &'static str,
    item: impl Parser<&'a str, Output = T, Error = Expected<'a>>,
    close: &'static str,
) -> impl Parser<&'a str, Output = Vec<T>, Error = Expected<'a>> {
    preceded(symbol(open), cut(terminated(separated_list0(symbol(","), item), symbol(close))))
}

const MAX_BRACES: u32 = 256;

/// Skips from just inside a `{` to just past its `}`, and returns what lay between.
pub fn rest_of_braces(input: &str) -> Parsed<'_, &str> {
    let mut rest = input;
    let mut depth = 1;
    loop {
        let Some(found) = memchr::memchr3(b'{', b'}', b'/', rest.as_bytes()) else {
            return refused(&input[input.len()..], "}");
        };
        rest = &rest[found..];
        match rest.as_bytes()[0] {
            b'{' if depth == MAX_BRACES => return refused(rest, "braces nested at most 256 deep"),
            b'{' => depth += 1,
            b'}' if depth == 1 => return Ok((&rest[1..], &input[..input.len() - rest.len()])),
            b'}' => depth -= 1,
            _ => {}
        }
        rest = past_mark(rest)?.0;
    }
}

/// Skips to just before the next `;`.
pub fn rest_of_statement(input: &str) -> Parsed<'_, &str> {
    let mut rest = input;
    loop {
        let Some(found) = memchr::memchr2(b';', b'/', rest.as_bytes()) else { return refused(input, ";") };
        rest = &rest[found..];
        if rest.starts_with(';') {
            return Ok((rest, &input[..input.len() - rest.len()]));
        }
        rest = past_mark(rest)?.0;
    }
}

/// Whether `wanted` comes next, consuming it if so.
pub fn flag<'a>(wanted: &'static str) -> impl Parser<&'a str, Output = bool, Error = Expected<'a>> {
    opt(symbol(wanted)).map(|found| found.is_some())
}

/// Where `part`, which is a slice of `text`, starts in it.
pub fn offset_in(text: &str, part: &str) -> usize {
    nom::Offset::offset(text, part)
}

pub fn span_of(text: &str, part: &str) -> super::Span {
    offset_in(text, part)..offset_in(text, part) + part.len()
}
