//! Reading a command as it is typed.

use std::str::FromStr;

use super::{Command, Direction, Examine, Export, Filter, Goal, Info, Stride, Topic, Verb};
use crate::debugger::error::SyntaxError;
use crate::debugger::expression::{Expression, Format};
use crate::debugger::symbols::Location;
use crate::ptx::Type;
use crate::trace::Dim3;

type Parsed<T> = Result<T, SyntaxError>;

impl FromStr for Command {
    type Err = SyntaxError;

    fn from_str(line: &str) -> Parsed<Self> {
        let line = line.trim().replace('\t', " ");
        let (name, rest) = first_word(&line);
        let direction = if Verb::reversed(name).is_some() { Direction::Backward } else { Direction::Forward };
        command(Verb::find(name)?, direction, rest)
    }
}

fn command(verb: Verb, direction: Direction, rest: &str) -> Parsed<Command> {
    let misused = || SyntaxError::Usage(verb.synopsis());
    let required = || if rest.is_empty() { Err(misused()) } else { Ok(rest) };
    let times = || Ok::<_, SyntaxError>(optional(rest, number)?.unwrap_or(1));
    let numbers = || rest.split_whitespace().map(number).collect::<Parsed<_>>();
    let starts_with_digit = rest.starts_with(|c: char| c.is_ascii_digit());
    if verb.usage().arguments.is_empty() && !rest.is_empty() {
        return Err(misused());
    }
    Ok(match verb {
        Verb::Step => Command::Move(direction, Stride::Instruction, times()?),
        Verb::Back => Command::Move(Direction::Backward, Stride::Instruction, times()?),
        Verb::Over => Command::Move(direction, Stride::OverCall, times()?),
        Verb::Next => Command::Move(direction, Stride::Line, times()?),
        Verb::Into => Command::Move(direction, Stride::IntoLine, times()?),
        Verb::Finish => Command::Move(direction, Stride::OutOfFunction, 1),
        Verb::Continue => Command::Continue(Direction::Forward),
        Verb::ReverseContinue => Command::Continue(Direction::Backward),
        Verb::Until => Command::Until(direction, goal(required()?)?),
        Verb::Boundary => Command::Boundary,
        Verb::Goto if let Some(row) = rest.strip_prefix('#') => Command::GotoRow(number(row)?),
        Verb::Goto if starts_with_digit => Command::Goto(rest.parse().map_err(SyntaxError::BadCoordinates)?),
        Verb::Goto => Command::GotoBookmark(required()?.into()),
        Verb::Bookmark if starts_with_digit => return Err(SyntaxError::NumericBookmark),
        Verb::Bookmark => Command::Bookmark(required()?.into()),
        Verb::Break | Verb::BreakOnce => {
            let (location, filter) = split_filter(rest)?;
            let command = if verb == Verb::Break { Command::Break } else { Command::BreakOnce };
            command(optional(location, str::parse)?, filter)
        }
        Verb::Watch => {
            let (value, filter) = split_filter(required()?)?;
            Command::Watch(value.parse()?, filter)
        }
        Verb::Delete => Command::Delete(numbers()?),
        Verb::Restart => Command::Restart,
        Verb::Launch => Command::Launch(number(required()?)?),
        Verb::Block => Command::Block(coordinates(required()?)?),
        Verb::Thread => Command::Thread(coordinates(required()?)?),
        Verb::Isolate if rest == "off" => Command::Unisolate,
        Verb::Isolate => Command::Isolate(optional(rest, coordinates)?),
        Verb::Print => formatted(required()?).map(|(value, format)| Command::Print(value, format))?,
        Verb::Display => Command::Display(optional(rest, formatted)?),
        Verb::Undisplay => Command::Undisplay(numbers()?),
        Verb::List => Command::List(optional(rest, str::parse)?),
        Verb::Examine => Command::Examine(examine(required()?)?),
        Verb::Backtrace => Command::Backtrace,
        Verb::Frame => Command::Frame(number(required()?)?),
        Verb::Up => Command::Up,
        Verb::Down => Command::Down,
        Verb::Origin => match rest.strip_prefix('#') {
            Some(input) => Command::OriginOfInput(number(input)?),
            None => Command::Origin(optional(rest, str::parse)?),
        },
        Verb::Why => match rest.strip_prefix('#') {
            Some(row) => Command::WhyRow(number(row)?),
            None => Command::Why(optional(rest, str::parse)?),
        },
        Verb::Retrace => Command::Retrace,
        Verb::Mismatch => Command::Mismatch,
        Verb::Diff => Command::Diff,
        Verb::Reload => Command::Reload,
        Verb::Set => {
            let assignment = rest.strip_prefix("var ").unwrap_or(rest);
            let (target, value) = assignment.split_once('=').ok_or_else(misused)?;
            Command::Set(target.parse()?, value.parse()?)
        }
        Verb::Ignore => Command::Ignore,
        Verb::Export => Command::Export(export(rest).ok_or_else(misused)?),
        Verb::Info => Command::Info(info(required()?)?),
        Verb::Help => Command::Help(optional(rest, Verb::find)?),
        Verb::Quit => Command::Quit,
    })
}

impl FromStr for Location {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Parsed<Self> {
        // A function's name may have `::` in it.
        Ok(match text.rsplit_once(':').filter(|(file, _)| !file.ends_with(':')) {
            Some((file, line)) => Self::SourceLine { file: file.into(), line: number(line)? },
            None if text.starts_with(|c: char| c.is_ascii_digit() || c == '-') => Self::PtxLine(number(text)?),
            None if text == "entry" => Self::Entry(None),
            None => Self::Entry(Some(text.into())),
        })
    }
}

/// Splits off a name, which a `/FORMAT` may follow without a space.
fn first_word(text: &str) -> (&str, &str) {
    let end = text.find(|c: char| c.is_whitespace() || c == '/').unwrap_or(text.len());
    (&text[..end], text[end..].trim())
}

fn number<T: FromStr>(text: &str) -> Parsed<T> {
    text.parse().map_err(|_| SyntaxError::NotWholeNumber(text.into()))
}

fn coordinates(text: &str) -> Parsed<Dim3> {
    Dim3::parse(text, 0).map_err(SyntaxError::BadCoordinates)
}

fn optional<T>(text: &str, read: impl FnOnce(&str) -> Parsed<T>) -> Parsed<Option<T>> {
    (!text.is_empty()).then(|| read(text)).transpose()
}

fn goal(text: &str) -> Parsed<Goal> {
    Ok(match text {
        "barrier" => Goal::Barrier,
        "nan" => Goal::Nan,
        location => Goal::Location(location.parse()?),
    })
}

/// Splits `WHAT [this] [skip N] [if EXPR]`.
fn split_filter(text: &str) -> Parsed<(&str, Filter)> {
    let ends_a_word = |before: &str| before.is_empty() || before.ends_with(' ');
    let is_keyword = |&at: &usize| ends_a_word(&text[..at]) && text[at + "if".len()..].starts_with([' ', '(']);
    let mut filter = Filter::default();
    let mut rest = text;
    if let Some(at) = text.match_indices("if").map(|(at, _)| at).find(is_keyword) {
        filter.condition = Some(text[at + "if".len()..].parse()?);
        rest = &text[..at];
    }
    loop {
        rest = rest.trim();
        let (before, last) = rest.rsplit_once(' ').unwrap_or(("", rest));
        if let Some(before) = before.trim_end().strip_suffix("skip").filter(|before| ends_a_word(before)) {
            filter.skip = number(last)?;
            rest = before;
        } else if last == "this" {
            filter.this_thread = true;
            rest = before;
        } else {
            return Ok((rest, filter));
        }
    }
}

/// Splits `[/LETTERS] REST`.
fn split_format(text: &str) -> (&str, &str) {
    match text.strip_prefix('/') {
        Some(text) => text.split_once(' ').unwrap_or((text, "")),
        None => ("", text),
    }
}

/// `[/LETTER] EXPR`.
fn formatted(text: &str) -> Parsed<(Expression, Format)> {
    let (letters, value) = split_format(text);
    Ok((value.parse()?, format(letters)?))
}

fn format(letters: &str) -> Parsed<Format> {
    if letters.is_empty() {
        return Ok(Format::Natural);
    }
    letters.parse().ok().and_then(Format::from_letter).ok_or_else(|| SyntaxError::UnknownFormat(letters.into()))
}

/// `/8f32 EXPR`, or with gdb's letters for size and format, `/8fw EXPR`.
fn examine(text: &str) -> Parsed<Examine> {
    const SIZES: [(char, Type); 4] = [('b', Type::B8), ('h', Type::B16), ('w', Type::B32), ('g', Type::B64)];
    let (letters, at) = split_format(text);
    let at = at.parse()?;
    let (digits, letters) = letters.split_at(letters.find(|c: char| !c.is_ascii_digit()).unwrap_or(letters.len()));
    let count = optional(digits, number)?.unwrap_or(1);
    if let Some(ty) = Type::from_name(letters).filter(|ty| (8..=64).contains(&ty.bits())) {
        return Ok(Examine { at, count, ty: Some(ty), format: Format::Natural });
    }
    let ty = SIZES.into_iter().find(|&(letter, _)| letters.contains(letter)).map(|(_, ty)| ty);
    let format = format(&letters.replace(SIZES.map(|(letter, _)| letter), ""))?;
    Ok(Examine { at, count, ty, format })
}

fn export(text: &str) -> Option<Export> {
    let forced = text.strip_prefix("--force ").or_else(|| text.strip_suffix(" --force"));
    // Both the expression and the path may have spaces, but the expression only within brackets or quotes.
    let (mut depth, mut is_quoted) = (0u32, false);
    let ends_expression = |c: char| {
        is_quoted ^= c == '\'';
        depth = (depth + u32::from(matches!(c, '[' | '('))).saturating_sub(matches!(c, ']' | ')').into());
        c == ' ' && depth == 0 && !is_quoted
    };
    let (tensor, path) = forced.unwrap_or(text).trim().split_once(ends_expression)?;
    Some(Export { tensor: tensor.into(), path: path.trim().into(), force: forced.is_some() })
}

fn info(text: &str) -> Parsed<Info> {
    let unknown = || SyntaxError::UnknownTopic(Topic::ALL.iter().map(|topic| topic.name()).collect());
    let (name, rest) = first_word(text);
    let info = match Topic::find(name).ok_or_else(unknown)? {
        Topic::Registers if rest == "all" => return Ok(Info::Registers { all: true }),
        Topic::Lanes => {
            let (letters, value) = split_format(rest);
            return Ok(Info::Lanes(optional(value, str::parse)?, format(letters)?));
        }
        Topic::Registers => Info::Registers { all: false },
        Topic::Bookmarks => Info::Bookmarks,
        Topic::Breakpoints => Info::Breakpoints,
        Topic::Buffers => Info::Buffers,
        Topic::Instruction => Info::Instruction,
        Topic::Launches => Info::Launches,
        Topic::Locals => Info::Locals,
        Topic::Output => Info::Output,
        Topic::Params => Info::Params,
        Topic::Position => Info::Position,
        Topic::Trail => Info::Trail,
        Topic::Warps => Info::Warps,
    };
    if rest.is_empty() { Ok(info) } else { Err(unknown()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_of_a_verb_parses_to_a_command_of_that_verb() {
        let arguments = ["", "1", "a", "a = 1", "a a.npy", "locals"];
        for &verb in Verb::ALL {
            for name in verb.usage().names {
                let command = arguments.iter().find_map(|rest| format!("{name} {rest}").parse::<Command>().ok());
                assert_eq!(command.map(|command| command.verb()), Some(verb), "{name}");
            }
        }
    }

    #[test]
    fn a_reversed_name_may_be_cut() {
        assert_eq!("reverse-n".parse(), Ok(Command::Move(Direction::Backward, Stride::Line, 1)));
        assert_eq!("reverse-c".parse(), Ok(Command::Continue(Direction::Backward)));
    }

    #[test]
    fn the_help_lists_every_topic() {
        for topic in Topic::ALL {
            assert!(Verb::Info.usage().help.contains(topic.name()), "{topic:?}");
        }
    }

    #[test]
    fn a_filter_is_split_from_a_name_that_holds_its_keywords() {
        let (what, filter) = split_filter("diff_skip this skip 2 if (x > 1)").unwrap();
        assert_eq!((what, filter.this_thread, filter.skip), ("diff_skip", true, 2));
        assert_eq!(filter.condition.unwrap().text, "(x > 1)");
    }
}
