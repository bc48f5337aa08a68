//! Tying a block's statements to moments of one warp. A moment is how many instructions the warp has executed.
//!
//! Each statement gets a moment at which the warp is at that statement's code in the same round of its loops, as far as
//! the compiler has left such code. The moments never go back, so that stepping forward does not undo a store.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::build::Lines;
use super::variable::Variable;
use crate::debugger::symbols::Places;
use crate::machine::{Pc, Program, WarpId};

/// One statement, one time that the block runs it.
#[derive(Debug)]
pub struct Statement {
    pub lines: Lines,
    pub function: Arc<str>,
    /// The statement that called its function.
    pub caller: Option<usize>,
    /// How many calls deep it is.
    pub depth: usize,
    /// As they are before it runs.
    pub variables: Vec<Arc<Variable>>,
}

/// What one warp executes in the kernel's own build.
pub struct WarpRun<'a> {
    pub warp: WarpId,
    pub stream: &'a [Pc],
    pub program: &'a Program,
    pub places: &'a Places,
}

/// A line of the user's files with the calls that led to it, outermost first.
pub type CallPath = Vec<(Arc<str>, u32)>;

pub struct Route {
    pub warp: WarpId,
    pub statements: Arc<[Statement]>,
    /// For each statement, the moment to stop at.
    stops: Vec<u64>,
    /// For each instruction, an index into `runs`.
    path_of: Vec<Option<usize>>,
    /// For each call path: its statements, with the moments from which its code belongs to them.
    runs: Vec<Vec<(u64, usize)>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RoutePosition {
    At(usize),
    /// In code that belongs to no statement. After the last statement, this is their number.
    Before(usize),
}

impl WarpRun<'_> {
    /// For each instruction of the program. It is empty for code that the compiler made up.
    pub fn call_paths(&self) -> Vec<CallPath> {
        let files = self.program.module.files().iter().filter(|(number, _)| !self.places.is_library(**number));
        let files: FxHashMap<u32, Arc<str>> = files.map(|(&number, path)| (number, path.as_str().into())).collect();
        let path = |pc| {
            let places = self.places.at(pc).iter().rev();
            places.filter_map(|place| Some((files.get(&place.file)?.clone(), place.line))).collect()
        };
        self.program.all_code().map(path).collect()
    }
}

fn call_path(statements: &[Statement], index: usize) -> CallPath {
    let chain = std::iter::successors(Some(&statements[index]), |statement| Some(&statements[statement.caller?]));
    let mut path: CallPath = chain.map(|statement| (statement.lines.file.clone(), statement.lines.line)).collect();
    path.reverse();
    path
}

/// The statements, the instructions and the moments of each call path, which are numbered.
struct Paths {
    statements: Vec<Vec<usize>>,
    of_instruction: Vec<Option<usize>>,
    moments: Vec<Vec<u64>>,
}

impl Paths {
    fn new(statements: &[Statement], run: &WarpRun) -> Self {
        let mut numbers = FxHashMap::<CallPath, usize>::default();
        let mut of_path: Vec<Vec<usize>> = Vec::new();
        let mut spans = Vec::new();
        for (index, statement) in statements.iter().enumerate() {
            let number = *numbers.entry(call_path(statements, index)).or_insert_with(|| {
                of_path.push(Vec::new());
                spans.push(&statement.lines);
                of_path.len() - 1
            });
            of_path[number].push(index);
        }
        // A statement is known by its first line, and its code may be on any of its lines.
        let number_of = |mut path: CallPath| {
            for (file, line) in &mut path {
                let span = spans.iter().find(|span| (span.line..=span.last_line).contains(line) && span.file == *file);
                *line = span.map_or(*line, |span| span.line);
            }
            // The function that a reduction combines with has no statements, so its code is its caller's.
            (1..=path.len()).rev().find_map(|length| numbers.get(&path[..length]).copied())
        };
        let of_instruction: Vec<_> = run.call_paths().into_iter().map(number_of).collect();
        let mut moments = vec![Vec::new(); of_path.len()];
        for (moment, &pc) in (0..).zip(run.stream) {
            of_instruction[pc as usize].inspect(|&path| moments[path].push(moment));
        }
        Self { statements: of_path, of_instruction, moments }
    }
}

/// When the code of a call path begins to run, for each of the `times` that its statement runs.
fn starts(moments: &[u64], stream: &[Pc], times: usize) -> Vec<u64> {
    let pc_at = |moment: &u64| stream[*moment as usize];
    let mut counts = FxHashMap::<Pc, usize>::default();
    moments.iter().for_each(|moment| *counts.entry(pc_at(moment)).or_default() += 1);
    // An instruction that runs as often as the statement is neither hoisted nor a copy that fills the pipeline.
    match moments.iter().map(pc_at).find(|pc| counts[pc] == times) {
        Some(pc) => moments.iter().copied().filter(|moment| pc_at(moment) == pc).collect(),
        // The loop has been unrolled, so each round has about the same share of the code.
        None => (0..times).filter_map(|time| moments.get(time * moments.len() / times).copied()).collect(),
    }
}

/// Which of some moments make up a longest run that never goes back. This is patience sorting.
fn longest_ascent(moments: &[Option<u64>]) -> Vec<bool> {
    let mut tails: Vec<(u64, usize)> = Vec::new();
    let mut previous = vec![None; moments.len()];
    for (index, moment) in moments.iter().enumerate().filter_map(|(index, moment)| Some((index, (*moment)?))) {
        let length = tails.partition_point(|&(tail, _)| tail <= moment);
        previous[index] = length.checked_sub(1).map(|shorter| tails[shorter].1);
        tails.splice(length..tails.len().min(length + 1), [(moment, index)]);
    }
    let mut is_kept = vec![false; moments.len()];
    std::iter::successors(tails.last().map(|tail| tail.1), |&index| previous[index]).for_each(|at| is_kept[at] = true);
    is_kept
}

impl Route {
    /// For the statements of a marked build.
    pub(super) fn through(statements: Arc<[Statement]>, run: &WarpRun) -> Self {
        let paths = Paths::new(&statements, run);
        let mut own_starts = vec![None; statements.len()];
        for (indices, moments) in paths.statements.iter().zip(&paths.moments) {
            for (&index, start) in indices.iter().zip(starts(moments, run.stream, indices.len())) {
                own_starts[index] = Some(start);
            }
        }
        Self::of_paths(statements, &own_starts, paths, run.warp)
    }

    /// For statements of which it is known when their own code starts, if they have any.
    pub(super) fn with_starts(statements: Arc<[Statement]>, starts: &[Option<u64>], run: &WarpRun) -> Self {
        let paths = Paths::new(&statements, run);
        Self::of_paths(statements, starts, paths, run.warp)
    }

    fn of_paths(statements: Arc<[Statement]>, starts: &[Option<u64>], paths: Paths, warp: WarpId) -> Self {
        let is_in_order = longest_ascent(starts);
        let mut path_of_statement = vec![0; statements.len()];
        let mut runs = Vec::new();
        for (path, indices) in paths.statements.iter().enumerate() {
            indices.iter().for_each(|&index| path_of_statement[index] = path);
            runs.push(indices.iter().filter_map(|&index| Some((starts[index]?, index))).collect());
        }
        let mut next_in_order = vec![u64::MAX; statements.len() + 1];
        for index in (0..statements.len()).rev() {
            next_in_order[index] = starts[index].filter(|_| is_in_order[index]).unwrap_or(next_in_order[index + 1]);
        }
        // A statement whose code starts out of order takes any of its code that lies between its neighbours' moments.
        // Without such code, it shares the moment of the statement before it.
        let mut stops = Vec::new();
        for (index, &path) in path_of_statement.iter().enumerate() {
            let earliest = stops.last().copied().unwrap_or(0);
            let moments = &paths.moments[path];
            let between = moments.get(moments.partition_point(|&moment| moment < earliest));
            let between = between.copied().filter(|&moment| moment <= next_in_order[index]).unwrap_or(earliest);
            stops.push(if is_in_order[index] { next_in_order[index] } else { between });
        }
        Self { warp, statements, stops, path_of: paths.of_instruction, runs }
    }

    /// The moment to stop at for a statement.
    pub fn stop(&self, statement: usize) -> u64 {
        self.stops[statement]
    }

    /// The statement that assigned a value which this one is the first to see. For a param, that is the call.
    pub fn assigning(&self, since: usize) -> usize {
        let depth = self.statements[since].depth;
        self.statements[..since].iter().rposition(|earlier| earlier.depth <= depth).unwrap_or(since)
    }

    /// The first statement whose moment is not before this one.
    pub fn first_from(&self, moment: u64) -> usize {
        self.stops.partition_point(|&stop| stop < moment)
    }

    /// The statement that an instruction belongs to at some moment.
    pub(super) fn locate(&self, pc: Pc, moment: u64) -> RoutePosition {
        let runs = self.path_of[pc as usize].map_or(&[][..], |path| &self.runs[path]);
        match runs.get(runs.partition_point(|&(start, _)| start <= moment).saturating_sub(1)) {
            Some(&(_, statement)) => RoutePosition::At(statement),
            None => RoutePosition::Before(self.first_from(moment)),
        }
    }

    /// The statement at a position, and then each that called it, with their indices.
    pub fn calls(&self, here: RoutePosition) -> impl Iterator<Item = (usize, &Statement)> {
        let (RoutePosition::At(index) | RoutePosition::Before(index)) = here;
        let innermost = self.statements.len().checked_sub(1).map(|last| index.min(last));
        let indices = std::iter::successors(innermost, |&index| self.statements[index].caller);
        indices.map(|index| (index, &self.statements[index]))
    }
}
