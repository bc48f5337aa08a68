//! The top level of a module, with bodies skipped over.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use nom::Parser;
use nom::branch::alt;
use nom::combinator::{cut, opt};
use nom::multi::{many0, separated_list0, separated_list1};
use nom::sequence::{preceded, separated_pair, terminated};

use super::constant::natural;
use super::declaration::{attribute_list, limit_variables, parameters, variables};
use super::token::{
    Parsed, dotted, flag, identifier, offset_in, pragma, refused, rest_of_braces, skip_blanks, span_of, string, symbol,
};
use super::{Function, Span, Variable};

#[derive(Debug, Default)]
pub struct Outline {
    /// The architecture, then any options.
    pub target: Vec<String>,
    pub address_size: Option<u32>,
    pub files: BTreeMap<u32, String>,
    pub variables: Vec<Variable>,
    pub functions: Vec<Function>,
    pub aliases: Vec<(String, String)>,
    pub sections: Vec<(String, Span)>,
}

pub fn outline(text: &str) -> Parsed<'_, Outline> {
    let mut outline = Outline::default();
    let mut rest = skip_blanks(text.trim_start_matches('\u{feff}'));
    if !rest.starts_with(".version") {
        return refused(rest, ".version");
    }
    // Text taken out of a fatbin ends in NULs.
    while !rest.trim_start_matches('\0').is_empty() {
        let after = cut(|input| item(text, input, &mut outline)).parse(rest)?.0;
        limit_variables(rest, outline.variables.len(), offset_in(text, after))?;
        rest = skip_blanks(after);
    }
    Ok((rest, outline))
}

fn item<'a>(text: &'a str, input: &'a str, outline: &mut Outline) -> Parsed<'a, ()> {
    let (mut rest, mut directive) = dotted(input)?;
    while matches!(directive, "visible" | "weak" | "extern" | "common") {
        (rest, directive) = dotted(rest)?;
    }
    match directive {
        "version" => {
            let number = nom::character::complete::u32;
            separated_pair(number, symbol("."), number).map(drop).parse(skip_blanks(rest))
        }
        "target" => separated_list1(symbol(","), identifier)
            .map(|names| outline.target = names.into_iter().map(Into::into).collect())
            .parse(rest),
        "address_size" => match natural(rest)? {
            (rest, size @ (32 | 64)) => {
                outline.address_size = Some(size);
                Ok((rest, ()))
            }
            _ => refused(rest, "32 or 64"),
        },
        "file" => terminated((natural, string), many0(preceded(symbol(","), natural::<u64>)))
            .map(|(index, path)| drop(outline.files.insert(index, unescape(path))))
            .parse(rest),
        "section" => (dotted, preceded(symbol("{"), rest_of_braces))
            .map(|(name, body)| outline.sections.push((name.into(), span_of(text, body))))
            .parse(rest),
        "alias" => terminated(separated_pair(identifier, symbol(","), identifier), symbol(";"))
            .map(|(alias, original)| outline.aliases.push((alias.into(), original.into())))
            .parse(rest),
        "pragma" => pragma(rest),
        "nv_intermediate_source_section" => preceded(symbol("{"), rest_of_source_section).parse(rest),
        "entry" | "func" => {
            let (rest, mut found) = function(text, rest, directive == "entry")?;
            found.is_debug = outline.target.iter().any(|option| option == "debug");
            found.span.start = offset_in(text, input);
            outline.variables.extend(static_variables(text, &found)?.1);
            outline.functions.push(found);
            Ok((rest, ()))
        }
        _ => variables(text, input).map(|(rest, found)| (rest, outline.variables.extend(found))),
    }
}

/// Passes over the text of a compiler's intermediate code, and the brace that ends it.
fn rest_of_source_section(mut rest: &str) -> Parsed<'_, ()> {
    loop {
        if let Ok((after, _)) = symbol("}").parse(rest) {
            return Ok((after, ()));
        }
        let name = (symbol(".ir_name"), symbol(":"), string);
        let file = (symbol(".sourceFileName"), symbol(":"), natural::<u32>);
        let (source, _) = (symbol(".code_block"), symbol("{"), name, file, symbol(".source_begin")).parse(rest)?;
        // It is not PTX, so its braces and quotes need not pair up.
        let Some((_, after)) = source.split_once(".source_end") else { return refused(source, ".source_end") };
        rest = symbol("}").parse(after)?.0;
    }
}

/// The `.global` and `.const` variables that a function's body declares, each named `function::variable`.
fn static_variables<'a>(text: &'a str, function: &Function) -> Parsed<'a, Vec<Variable>> {
    static SPACES: LazyLock<[Finder; 2]> = LazyLock::new(|| [".global", ".const"].map(Finder::new));
    let body = &text[function.body.clone().unwrap_or_default()];
    let mut found = Vec::new();
    for space in &*SPACES {
        // What one attempt has read is not read by the next, or a long run of mentions would take quadratic time.
        let mut read = 0;
        for at in space.find_iter(body.as_bytes()) {
            if at < read || body[..at].ends_with(|c: char| c.is_ascii_alphanumeric()) {
                continue;
            }
            let (rest, declared) = match variables(text, &body[at..]) {
                Ok(parsed) => parsed,
                Err(nom::Err::Error(error) | nom::Err::Failure(error)) => (error.at, Vec::new()),
                Err(incomplete) => return Err(incomplete),
            };
            let qualified =
                |variable: Variable| Variable { name: format!("{}::{}", function.name, variable.name), ..variable };
            found.extend(declared.into_iter().map(qualified));
            read = offset_in(body, rest);
            limit_variables(&body[at..], found.len(), read)?;
        }
    }
    Ok((body, found))
}

/// Compilers write a path's backslashes and its bytes beyond ASCII as C escapes.
fn unescape(path: &str) -> String {
    let mut bytes = Vec::new();
    let mut rest = path.as_bytes();
    loop {
        let (byte, taken) = match *rest {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => ((a & 7) << 6 | (b & 7) << 3 | c & 7, 4),
            [b'\\', escaped @ (b'\\' | b'"'), ..] => (escaped, 2),
            [byte, ..] => (byte, 1),
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
        };
        bytes.push(byte);
        rest = &rest[taken..];
    }
}

/// A directive between a function's parameters and its body.
fn tuning(input: &str) -> Parsed<'_, (String, Vec<u64>)> {
    match dotted(input)? {
        (rest, "pragma") => pragma.map(|()| ("pragma".into(), vec![])).parse(rest),
        (rest, "language") => separated_list1(symbol(","), alt((string.map(drop), natural::<u64>.map(drop))))
            .map(|_| ("language".into(), vec![]))
            .parse(rest),
        (rest, name) => separated_list0(symbol(","), natural).map(|values| (name.into(), values)).parse(rest),
    }
}

fn function<'a>(text: &'a str, input: &'a str, is_kernel: bool) -> Parsed<'a, Function> {
    let parameters = || |input| parameters(text, input);
    let attributes = opt(preceded(symbol(".attribute"), attribute_list));
    let (rest, (_, returns, name, params, directives, is_prototype)) =
        (attributes, parameters(), identifier, parameters(), many0(tuning), flag(";")).parse(input)?;
    let (rest, body) =
        if is_prototype { (rest, None) } else { preceded(symbol("{"), rest_of_braces).map(Some).parse(rest)? };
    let body = body.map(|body| span_of(text, body));
    let span = offset_in(text, input)..offset_in(text, rest);
    Ok((rest, Function { name: name.into(), is_kernel, is_debug: false, returns, params, directives, body, span }))
}
