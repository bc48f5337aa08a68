//! A derivation in words.

use std::cmp::Ordering;
use std::fmt;
use std::path::Path;

use super::derivation::{AddressParam, Compared, Derivation, Remark, Role, Row, Site, Unknown};
use crate::debugger::text::outside_writer;
use crate::machine::SourceLine;
use crate::ptx::Type;
use crate::trace::Scalar;

/// The parts of a row, which a view can style and fit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RowText {
    /// The lines of the tree.
    pub guides: String,
    pub head: String,
    /// `file:line`, with no directory.
    pub place: String,
    pub source: String,
    pub remarks: String,
}

impl Derivation {
    pub fn texts(&self) -> Vec<RowText> {
        let text = |(index, row): (usize, &Row)| RowText {
            guides: self.guides(index),
            head: head(row),
            place: row.site.as_ref().map_or_else(String::new, place),
            source: row.site.as_ref().map_or_else(String::new, |site| site.text.clone()),
            remarks: row.remarks.iter().map(remark).collect::<Vec<_>>().join("; "),
        };
        self.rows.iter().enumerate().map(text).collect()
    }

    pub fn lines(&self) -> Vec<String> {
        let line = |(RowText { guides, head, place, source, remarks }, number): (RowText, usize)| {
            let remarks = if remarks.is_empty() { remarks } else { format!("({remarks})") };
            let parts = [format!("{number:>2} {guides}{head}"), place, source, remarks];
            parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("  ")
        };
        self.texts().into_iter().zip(1..).map(line).collect()
    }

    fn guides(&self, index: usize) -> String {
        let own = self.rows[index].depth;
        let goes_on = |depth: usize| {
            let mut below = self.rows[index + 1..].iter().take_while(|row| row.depth >= depth);
            below.any(|row| row.depth == depth)
        };
        let guide = |depth| match (depth == own, goes_on(depth)) {
            (true, true) => "├ ",
            (true, false) => "└ ",
            (false, true) => "│",
            (false, false) => " ",
        };
        (1..=own).map(guide).collect()
    }
}

fn place(site: &Site) -> String {
    site.source.as_ref().map_or_else(|| format!("ptx:{}", site.ptx_line), short_line)
}

fn short_line(source: &SourceLine) -> String {
    format!("{}:{}", Path::new(&source.file).file_name().unwrap_or_default().display(), source.line)
}

fn head(row: &Row) -> String {
    let value = match row.value {
        _ if !row.comparisons.is_empty() => comparisons(&row.comparisons),
        Some(value) => row.pointer.clone().unwrap_or_else(|| value.to_string()),
        None => "?".into(),
    };
    let is_operand_of_test = row.name.is_none() && row.value.is_some_and(|value| value.ty != Type::Pred);
    let role = match row.role {
        Role::Value => "",
        Role::Condition if is_operand_of_test => "tested: ",
        Role::Condition => "as ",
        Role::Address => "at ",
    };
    match &row.name {
        Some(name) if row.value.is_none() => format!("{role}{name}"),
        Some(name) => format!("{role}{name} = {value}"),
        None => format!("{role}{value}"),
    }
}

fn comparisons(comparisons: &[Compared]) -> String {
    let one = |Compared { left, right, order }: &Compared| match order {
        Some(Ordering::Less) => format!("{left} < {right}"),
        Some(Ordering::Equal) => format!("{left} == {right}"),
        Some(Ordering::Greater) => format!("{left} > {right}"),
        None => format!("{left} != {right}"),
    };
    comparisons.iter().map(one).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&remark(self))
    }
}

fn remark(remark: &Remark) -> String {
    match remark {
        Remark::OneOf { count, least: Some(least), greatest: Some(greatest) } if least != greatest => {
            format!("one of {count}, from {least} to {greatest}")
        }
        Remark::OneOf { count, .. } | Remark::OneOfElements { count, slice: None } => format!("one of {count}"),
        Remark::OneOfElements { slice: Some(slice), .. } => format!("one of {slice}"),
        Remark::OutsideView { view, count: 1, element } => {
            format!("the line reads outside the view `{view}`, at {element} of its whole buffer")
        }
        Remark::OutsideView { view, count, element } => {
            format!("the line reads {count} elements outside the view `{view}`, from {element} of its whole buffer on")
        }
        Remark::InProduct { row, column } => format!("row {row}, column {column} of the product"),
        Remark::Sum { terms, zeros, largest } => sum(*terms, *zeros, largest),
        Remark::ChosenBy(compared) => format!("as {}", comparisons(compared)),
        Remark::Uses(uses) => {
            let named = |(name, value): &(String, Option<Scalar>)| match value {
                Some(value) => format!("{name} = {value}"),
                None => name.clone(),
            };
            format!("with {}", uses.iter().map(named).collect::<Vec<_>>().join(", "))
        }
        Remark::AddressUses(params) => {
            let named = |AddressParam { name, value, source }: &AddressParam| match source {
                Some(source) => format!("{name} = {value} at {}", short_line(source)),
                None => format!("{name} = {value}"),
            };
            format!("its address uses {}", params.iter().map(named).collect::<Vec<_>>().join(", "))
        }
        Remark::StagedThrough(site) => format!("passed on by {} `{}`", place(site), site.text),
        Remark::OpenedAt { index, is_same_value: true } => format!("see #{}", index + 1),
        Remark::OpenedAt { index, is_same_value: false } => format!("made like #{}", index + 1),
        Remark::MovedCode => "the compiler moved this code, and lost its line".into(),
        Remark::MaybeUnfinished => "perhaps a partial result, which the moved code finishes".into(),
        Remark::Literal(value) => format!("from the literal {value}"),
        Remark::NotOpened => "not opened, for lack of room".into(),
        Remark::InputsLeftOut(count) => format!("{count} smaller inputs left out"),
        Remark::FirstNonFinite { instructions, began_here: true } => {
            format!("where it began, {instructions} instructions back")
        }
        Remark::FirstNonFinite { instructions, began_here: false } => {
            format!("{instructions} instructions back; it may have begun earlier")
        }
        Remark::InLaunch { launch, kernel } => format!("in launch {launch}, {kernel}"),
        Remark::InBlock(block) => format!("block {block}"),
        Remark::WrotePart { bytes } => format!("it wrote only {bytes} of the bytes"),
        Remark::Differs => "this is not what was read, so the reader started from another run's result".into(),
        Remark::WrittenOutside(writer) => outside_writer(writer),
        Remark::Unknown(Unknown::Unset) => "from a value that nothing had written".into(),
        Remark::Unknown(Unknown::Edited) => "from a value that you set".into(),
        Remark::Unknown(Unknown::Forgotten) => "some inputs are too far back to follow from here".into(),
        Remark::Unknown(Unknown::Opaque) => "wys cannot follow some inputs of this instruction".into(),
        Remark::Unknown(Unknown::TooMany) => "only the latest inputs were followed".into(),
    }
}

fn sum(terms: usize, zeros: usize, largest: &[[Scalar; 2]]) -> String {
    let mut text = format!("{terms} terms");
    if zeros > 0 {
        text += &format!(", {zeros} of them zero");
    }
    if !largest.is_empty() {
        let products: Vec<_> = largest.iter().map(|[left, right]| format!("{left} * {right}")).collect();
        text += &format!(", largest {}", products.join(" and "));
    }
    text
}
