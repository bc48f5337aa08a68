//! The answer of `why`: a tree of values, each with the line that made it.

use std::cmp::Ordering;

pub use super::flow::{Role, Unknown};
use super::question::Question;
use crate::debugger::error::Error;
use crate::debugger::reply::OutsideWriter;
use crate::debugger::thread::{Coordinates, Moment};
use crate::machine::SourceLine;
use crate::replay::last_writer::Cell;
use crate::trace::{Dim3, Scalar};

#[derive(Clone, Debug, Default)]
pub struct Derivation {
    /// Each row comes before those that its value was made from. The first is the value that was asked about.
    pub rows: Vec<Row>,
}

impl Derivation {
    /// An optional field of the row with this number, counted from 1. It is an error if either is missing.
    fn of_row<'a, T>(&'a self, number: usize, part: impl Fn(&'a Row) -> Option<T>) -> Result<T, Error> {
        let row = self.rows.get(number.wrapping_sub(1)).ok_or(Error::NoSuchRow { count: self.rows.len() })?;
        part(row).ok_or(Error::RowLeadsNowhere(number))
    }

    pub(in crate::debugger) fn moment(&self, number: usize) -> Result<Moment, Error> {
        self.of_row(number, |row| row.moment)
    }

    pub(in crate::debugger) fn question(&self, number: usize) -> Result<Question, Error> {
        self.of_row(number, |row| row.question.clone())
    }
}

#[derive(Clone, Debug)]
pub struct Row {
    /// How far below the first row it is.
    pub depth: usize,
    /// What it is to the row that it is under.
    pub role: Role,
    /// For an element of a buffer, and for what was asked about.
    pub name: Option<String>,
    pub value: Option<Scalar>,
    /// The value as `buffer+offset (&element)`, if it is an address in the present launch.
    pub pointer: Option<String>,
    /// For a condition, the comparisons that it was made of.
    pub comparisons: Vec<Compared>,
    /// The instruction that made the value or, for an element, read it.
    pub site: Option<Site>,
    /// The moment just before that instruction.
    pub moment: Option<Moment>,
    pub remarks: Vec<Remark>,
    /// What gives a tree with this row at its top.
    pub(super) question: Option<Question>,
}

impl Row {
    /// For an element that a launch without PTX wrote: that launch, and the element's address.
    pub fn writer_without_ptx(&self) -> Option<(usize, u64)> {
        let Cell::Global { address, .. } = self.question.as_ref()?.cell else { return None };
        self.remarks.iter().find_map(|remark| match remark {
            Remark::WrittenOutside(OutsideWriter::LaunchWithoutPtx { launch, .. }) => Some((*launch, address)),
            _ => None,
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Site {
    pub launch: usize,
    pub thread: Coordinates,
    pub ptx_line: u32,
    pub source: Option<SourceLine>,
    /// The source line, or else the PTX instruction.
    pub text: String,
}

/// Two operands, as a statement that was true. Compilers invert tests freely, so their results alone would mislead.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Compared {
    pub left: Scalar,
    pub right: Scalar,
    /// `None` if one is a NaN.
    pub order: Option<Ordering>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AddressParam {
    pub name: String,
    pub value: Scalar,
    /// The line that used it, if that is not the row's own.
    pub source: Option<SourceLine>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Remark {
    /// So many values of this line, more than two, went into the row above. This one counted most.
    OneOf {
        count: usize,
        least: Option<Scalar>,
        greatest: Option<Scalar>,
    },
    /// The same for the elements of a buffer. `slice` names them all, if one can.
    OneOfElements {
        count: usize,
        slice: Option<String>,
    },
    /// So many of the elements that the row stands for lie in the buffer of this view, but in no view of the launch.
    OutsideView {
        view: String,
        count: usize,
        /// The first of them, by its coordinates in the whole buffer.
        element: String,
    },
    /// It is this element of a matrix instruction's result.
    InProduct {
        row: usize,
        column: usize,
    },
    /// It adds up products. `largest` has the factors of the few that count most.
    Sum {
        terms: usize,
        zeros: usize,
        largest: Vec<[Scalar; 2]>,
    },
    /// The line chose the value by these comparisons of its own.
    ChosenBy(Vec<Compared>),
    /// The params and special registers that the line used.
    Uses(Vec<(String, Option<Scalar>)>),
    /// The params, other than pointers, that went into the address of its element, such as strides.
    AddressUses(Vec<AddressParam>),
    /// On its way to the row above, it was read from shared memory on a third line.
    StagedThrough(Site),
    /// It was computed by code that has no line.
    MovedCode,
    /// Such code went on from it, and may be the rest of its line.
    MaybeUnfinished,
    /// What a variable that it used started from, or fell back on.
    Literal(Scalar),
    /// Its line is opened in the row of this index, for the same value or for another.
    OpenedAt {
        index: usize,
        is_same_value: bool,
    },
    /// The tree had no room for its inputs.
    NotOpened,
    /// So many more lines or buffers went into it.
    InputsLeftOut(usize),
    /// It is the earliest NaN or infinity that was found, so many instructions of the launch before the row above.
    FirstNonFinite {
        instructions: u64,
        /// Whether its line is known to have made it, and not to have been given it.
        began_here: bool,
    },
    /// It was written in another launch than the row above.
    InLaunch {
        launch: usize,
        kernel: String,
    },
    InBlock(Dim3),
    /// It wrote only so many bytes of the element.
    WrotePart {
        bytes: u64,
    },
    /// It is not the value that was read, so the run that the reader started from was not this one.
    Differs,
    WrittenOutside(OutsideWriter),
    Unknown(Unknown),
}
