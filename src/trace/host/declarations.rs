//! The names that C++ source gives to a kernel's params and to allocations.
//!
//! No compiler keeps these without `-G`, so they are read from the text. A name only labels a buffer, and where the
//! text is not plain enough there is none.

use std::sync::LazyLock;

use regex::Regex;

use crate::trace::tile::triton_param_names;
use crate::trace::{Trace, brief_name};

/// How far below an allocation a `return` of its pointer is looked for.
const LINES_TO_RETURN: usize = 16;

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn without_comments(text: &str) -> String {
    static COMMENT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"//.*|/\*(?s:.*?)\*/").expect("it is valid"));
    COMMENT.replace_all(text, " ").into()
}

/// What stands before and after each occurrence of a whole word.
fn around<'t>(text: &'t str, word: &'t str) -> impl Iterator<Item = (&'t str, &'t str)> {
    let parts = text.match_indices(word).map(move |(at, _)| (&text[..at], &text[at + word.len()..]));
    parts.filter(move |(before, after)| {
        !word.is_empty() && !before.ends_with(is_in_name) && !after.starts_with(is_in_name)
    })
}

/// The items of the list that `text` opens with a bracket, and what follows the list.
fn list(text: &str) -> Option<(Vec<&str>, &str)> {
    let (mut items, mut start, mut depth) = (Vec::new(), 1, 0u32);
    for (at, c) in text.char_indices() {
        match c {
            '(' | '<' | '[' | '{' => depth += 1,
            '>' if text[..at].ends_with('-') => {}
            ')' | '>' | ']' | '}' if depth > 1 => depth -= 1,
            ')' | '>' | ']' | '}' | ',' if depth == 1 => {
                items.push(text[start..at].trim());
                start = at + 1;
                if c != ',' {
                    return Some((items, text[start..].trim_start()));
                }
            }
            _ if depth == 0 => return None,
            _ => {}
        }
    }
    None
}

fn after_template_arguments(text: &str) -> &str {
    let text = text.trim_start();
    list(text).filter(|_| text.starts_with('<')).map_or(text, |(_, rest)| rest)
}

/// The name that a declarator or an lvalue ends with, before any subscripts.
fn last_name(text: &str) -> Option<&str> {
    let text = text.split('[').next()?.trim_end_matches([' ', '\t', '\n', '\r', ')']);
    let name = text.rsplit(|c| !is_in_name(c)).next()?;
    name.starts_with(|c: char| !c.is_ascii_digit()).then_some(name)
}

/// A function's name without its namespaces.
fn unqualified(function: &str) -> &str {
    function.rsplit("::").next().unwrap_or(function)
}

/// The names of a kernel's `count` params, if a source has just one definition that fits.
pub fn param_names(source: &str, kernel: &str, count: usize) -> Option<Vec<String>> {
    let name = brief_name(kernel);
    let name = unqualified(&name);
    if !source.contains(name) {
        return None;
    }
    let source = without_comments(source);
    let mut definitions = around(&source, name).filter_map(|(_, after)| {
        let (params, rest) = list(Some(after_template_arguments(after)).filter(|text| text.starts_with('('))?)?;
        let names = params.iter().map(|param| {
            let declarator = param.split('=').next()?;
            last_name(declarator).filter(|name| name.len() < declarator.trim().len()).map(String::from)
        });
        names.collect::<Option<Vec<_>>>().filter(|names| names.len() == count && rest.starts_with('{'))
    });
    let first = definitions.next()?;
    definitions.all(|other| other == first).then_some(first)
}

/// A variable that a call gives new memory to.
#[derive(Debug, PartialEq)]
pub struct Receiver {
    pub name: String,
    /// Whether the function only hands the pointer to its caller, which may have a better name for it.
    pub is_handed_on: bool,
}

/// The variable that receives memory from the call of `callee` at a line of a source.
pub fn receiver(source: &str, line: u32, callee: &str) -> Option<Receiver> {
    let lines: Vec<_> = source.lines().skip(line.checked_sub(1)? as usize).take(LINES_TO_RETURN).collect();
    let own = without_comments(lines.first()?);
    let text = without_comments(&lines.join("\n"));
    let callee = unqualified(callee);
    let mut calls = around(&text, callee).take_while(|(before, _)| before.len() < own.len());
    // Of two such calls on one line, it is not known which this was.
    let ((before, after), None) = (calls.next()?, calls.next()) else { return None };
    let after = after_template_arguments(after);
    let statement = before.rsplit([';', '{']).next()?;
    let first_argument = || list(after).and_then(|(arguments, _)| arguments.first().copied());
    let (name, is_own) = if after.starts_with(is_in_name) {
        // A constructor, as in `device_vector<float> sums(n)`.
        (after.split(|c| !is_in_name(c)).next()?, true)
    } else if let Some((_, target)) = first_argument().and_then(|argument| argument.split_once('&')) {
        (last_name(target)?, true)
    } else if callee.starts_with("cu") {
        (last_name(first_argument()?)?, false)
    } else {
        (last_name(statement.rsplit_once('=')?.0.trim_end())?, true)
    };
    let rest_of_function = after.split("\n}").next()?;
    let returns_it = |(_, value): (&str, &str)| last_name(value.split(';').next().unwrap_or_default()) == Some(name);
    let is_handed_on = !is_own || around(rest_of_function, "return").next().is_some_and(returns_it);
    Some(Receiver { name: name.into(), is_handed_on })
}

impl Trace {
    /// What the source calls the params of a launch's kernel, if the trace has that source.
    pub fn param_names(&self, number: usize) -> Option<Vec<String>> {
        let launch = self.launches.get(number)?;
        let module = self.module(launch.module).ok()?;
        let mut sources = module.files().values().filter_map(|path| self.source(path).ok());
        let count = launch.params.len();
        triton_param_names(module.text(), count)
            .or_else(|| sources.find_map(|source| param_names(&source, &launch.kernel, count)))
    }
}
