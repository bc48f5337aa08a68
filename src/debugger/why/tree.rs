//! Growing the tree breadth first, until it fills a screen. Each line is opened once, for the first value that needs it.

use std::collections::VecDeque;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::derivation::{Derivation, Remark, Row};
use super::flow::{Bits, Datum, Definition, Place, Reader, Role, Target, Unknown};
use super::groups::{Group, groups};
use super::lines::Line;
use super::question::Question;
use super::runs::{GlobalRead, Run, Runs, Writer};
use super::statement::{Statement, Taken};
use crate::debugger::debuggee::Debuggee;
use crate::debugger::error::Error;
use crate::debugger::expression::Format;
use crate::ir::{Operand, Value};
use crate::machine::WarpId;
use crate::ptx::Type;
use crate::replay::last_writer::Cell;
use crate::trace::{ModuleId, Scalar, brief_name};

const MAX_ROWS: usize = 48;
const MAX_INPUTS: usize = 8;
/// How many values are gone through to follow a NaN back round a loop.
const MAX_SKIPPED_VALUES: usize = 1 << 19;

/// An index into the nodes, which are in the order in which they were made.
type NodeId = usize;

/// What is left to do for a row.
enum Task {
    Open(Rc<Run>, Definition),
    /// With the step that read the bytes, unless the user has asked about them.
    FindWriter(GlobalRead, Option<(Rc<Run>, Reader)>),
}

struct Node {
    row: Row,
    children: Vec<NodeId>,
    /// Whether it and all above it are NaNs or infinities.
    is_non_finite: bool,
    /// Whether it or one above it is a condition.
    is_in_condition: bool,
}

struct Tree<'a> {
    runs: Runs<'a>,
    nodes: Vec<Node>,
    tasks: VecDeque<(NodeId, Task)>,
    opened: FxHashMap<(ModuleId, Option<Line>), NodeId>,
    shown_lines: FxHashSet<(ModuleId, Option<Line>)>,
    /// The params that rows have named as a part of an address: the launch, the name, and the line that used it.
    named_params: FxHashSet<(usize, String, Option<u32>)>,
}

pub fn derive(debuggee: &mut Debuggee, question: &Question) -> Result<Derivation, Error> {
    let mut tree = Tree {
        runs: Runs::new(&mut debuggee.timeline, &debuggee.sources),
        nodes: Vec::new(),
        tasks: VecDeque::new(),
        opened: FxHashMap::default(),
        shown_lines: FxHashSet::default(),
        named_params: FxHashSet::default(),
    };
    tree.plant(question)?;
    while let Some((node, task)) = tree.tasks.pop_front() {
        tree.runs.timeline.check_interrupt()?;
        match task {
            Task::Open(run, definition) => tree.open(node, &run, definition),
            Task::FindWriter(read, reader) => tree.find_writer(node, read, reader)?,
        }
    }
    let mut derivation = tree.in_preorder();
    name_pointers(debuggee, &mut derivation, question.launch);
    Ok(derivation)
}

/// Rows of other launches keep their numbers, since another buffer may have had the address then.
fn name_pointers(debuggee: &Debuggee, derivation: &mut Derivation, asked_in: usize) {
    let scope = debuggee.innermost_scope();
    for row in &mut derivation.rows {
        let is_present = row.site.as_ref().map_or(asked_in, |site| site.launch) == debuggee.launch().number;
        let wide = row.value.filter(|value| is_present && value.ty.bits() == 64);
        row.pointer = wide.and_then(|value| scope.number(value, Format::Natural).as_pointer());
    }
}

fn is_non_finite(value: Option<Scalar>) -> bool {
    value.is_some_and(|value| !value.is_finite())
}

fn is_nan(value: Option<Scalar>) -> bool {
    value.and_then(Scalar::float).is_some_and(f64::is_nan)
}

impl Tree<'_> {
    /// Makes the first row.
    fn plant(&mut self, question: &Question) -> Result<(), Error> {
        let &Question { launch, clock, cell, first_bit, depth, ty, value, .. } = question;
        let value = value.map(|bits| Scalar::new(ty, bits));
        let row = Row { name: question.name.clone(), question: Some(question.clone()), ..Row::new(Role::Value, value) };
        self.nodes.push(Node {
            row,
            children: Vec::new(),
            is_non_finite: is_non_finite(value),
            is_in_condition: false,
        });
        let (warp, lane) = match cell {
            Cell::Global { address, size } => {
                self.tasks.push_back((0, Task::FindWriter(GlobalRead { launch, clock, address, size }, None)));
                return Ok(());
            }
            Cell::Register { warp, lane, .. } | Cell::Local { warp, lane, .. } => (warp, lane),
            Cell::Shared { cluster, .. } => {
                (WarpId { block: self.runs.timeline.first_block(launch, cluster)?, warp: 0 }, 0)
            }
        };
        let run = self.runs.of_block(launch, warp.block, clock)?;
        let (step, access) = run.flow.log.first_at(clock);
        let reader = Reader { warp, lane, depth, step };
        let place = match cell {
            Cell::Register { id, .. } => {
                Place::part(reader, &Operand::new(Value::Register(id), ty), Bits::all(ty).moved_up(first_bit))
            }
            Cell::Global { address, size } | Cell::Shared { address, size, .. } | Cell::Local { address, size, .. } => {
                Place::Memory { reader, access, address, size }
            }
        };
        for datum in run.flow.contents(place) {
            match datum {
                Datum::Defined(definition) => self.add_writer(0, &run, definition, Some(ty), place.width()),
                Datum::Unknown(why) => self.remark(0, Remark::Unknown(why)),
                // A function's param is whatever its caller passed.
                _ => self.nodes[0].row.describe(&run, &run.slicer().contents(place, ty), self.runs.sources),
            }
        }
        let tests = run.slicer().tests_that_kept(place).taken;
        self.add_inputs(0, &run, &tests);
        Ok(())
    }

    fn remark(&mut self, node: NodeId, remark: Remark) {
        self.nodes[node].row.remarks.push(remark);
    }

    fn add(&mut self, parent: NodeId, row: Row, task: Task) -> NodeId {
        let node = self.nodes.len();
        let is_non_finite = self.nodes[parent].is_non_finite && is_non_finite(row.value);
        let is_in_condition = self.nodes[parent].is_in_condition || row.role == Role::Condition;
        let row = Row { depth: self.nodes[parent].row.depth + 1, ..row };
        self.nodes.push(Node { row, children: Vec::new(), is_non_finite, is_in_condition });
        self.nodes[parent].children.push(node);
        self.tasks.push_back((node, task));
        node
    }

    fn add_definition(
        &mut self,
        parent: NodeId,
        run: &Rc<Run>,
        definition: Definition,
        role: Role,
        ty: Option<Type>,
    ) -> NodeId {
        self.shown_lines.insert((run.flow.log.launch.module, run.slicer().line_of(definition)));
        let row = Row::of_definition(run, definition, role, ty, self.runs.sources);
        self.add(parent, row, Task::Open(run.clone(), definition))
    }

    /// Adds the instruction that filled the `width` bits that a row is about.
    fn add_writer(&mut self, parent: NodeId, run: &Rc<Run>, definition: Definition, ty: Option<Type>, width: u32) {
        let written = run.flow.value(Datum::Defined(definition));
        let is_whole = definition.width() == width;
        let read = &mut self.nodes[parent];
        if read.row.value.is_none() && is_whole {
            read.row.value = ty.zip(written).map(|(ty, bits)| Scalar::new(ty, bits));
            read.is_non_finite = parent == 0 && is_non_finite(read.row.value);
        }
        let differs = read.row.value.zip(written).is_some_and(|(read, written)| read.bits != written);
        let node = self.add_definition(parent, run, definition, Role::Value, ty);
        if !is_whole {
            self.remark(node, Remark::WrotePart { bytes: (definition.width() / 8).into() });
        } else if differs {
            self.remark(node, Remark::Differs);
        }
    }

    fn find_writer(&mut self, node: NodeId, read: GlobalRead, reader: Option<(Rc<Run>, Reader)>) -> Result<(), Error> {
        if self.nodes.len() >= MAX_ROWS || !self.runs.has_room() {
            self.remark(node, Remark::NotOpened);
            return Ok(());
        }
        match self.runs.writer(read, reader.as_ref().map(|(run, _)| &**run))? {
            Writer::Outside(writer) => self.remark(node, Remark::WrittenOutside(writer)),
            Writer::User => self.remark(node, Remark::Unknown(Unknown::Edited)),
            Writer::Instruction(run, definition) => {
                let row = &self.nodes[node].row;
                let ty = row.value.map(|value| value.ty).or(row.question.as_ref().map(|question| question.ty));
                let readers_block = row.site.as_ref().map(|site| site.thread.block);
                self.add_writer(node, &run, definition, ty, 8 * read.size as u32);
                let writer = self.nodes.len() - 1;
                let block = self.nodes[writer].row.site.as_ref().map(|site| site.thread.block);
                if run.launch() != read.launch {
                    let kernel = brief_name(&run.flow.program().kernel().name);
                    self.remark(writer, Remark::InLaunch { launch: run.launch(), kernel });
                }
                let is_another = run.launch() != read.launch || block != readers_block;
                self.nodes[writer].row.remarks.extend(block.filter(|_| is_another).map(Remark::InBlock));
            }
        }
        if let Some((run, reader)) = reader {
            let inputs = self.follow_address(node, &run, reader);
            self.add_inputs(node, &run, &inputs);
        }
        Ok(())
    }

    fn open(&mut self, node: NodeId, run: &Rc<Run>, definition: Definition) {
        let slicer = run.slicer();
        let row = &self.nodes[node].row;
        let mut statement = slicer.statement(definition, row.value.map(|value| value.ty));
        let is_first_non_finite = row.remarks.iter().any(|remark| matches!(remark, Remark::FirstNonFinite { .. }));
        let opener = *self.opened.entry((run.flow.log.launch.module, slicer.line_of(definition))).or_insert(node);
        if opener != node && !is_first_non_finite {
            return self.repeat(node, opener, run, definition, &statement);
        }
        self.nodes[node].row.describe(run, &statement, self.runs.sources);
        if let Target::Memory { .. } = definition.target {
            statement.taken.extend(self.follow_address(node, run, run.flow.reader(definition.step, definition.lane)));
        }
        self.add_inputs(node, run, &statement.taken);
    }

    /// Returns the inputs of the address of a row's access. Each source line names the params among them once.
    fn follow_address(&mut self, node: NodeId, run: &Run, reader: Reader) -> Vec<Taken> {
        let inputs = run.slicer().address_inputs(reader);
        let mut params = self.nodes[node].row.address_params(run, &inputs, self.runs.sources);
        let own_line = self.nodes[node].row.site.as_ref().and_then(|site| site.source.as_ref());
        params.retain(|param| {
            let line = param.source.as_ref().or(own_line).map(|source| source.line);
            self.named_params.insert((run.launch(), param.name.clone(), line))
        });
        if !params.is_empty() {
            self.remark(node, Remark::AddressUses(params));
        }
        inputs
    }

    /// A line that is open already gets only a reference, unless a NaN has come round a loop to it.
    fn repeat(&mut self, node: NodeId, opener: NodeId, run: &Rc<Run>, definition: Definition, statement: &Statement) {
        let [row, first] = [node, opener].map(|id| &self.nodes[id].row);
        let is_same_value = (row.moment, row.value) == (first.moment, first.value);
        if self.nodes[node].is_non_finite && !is_same_value && self.nodes.len() < MAX_ROWS {
            match first_non_finite(run, statement, row.value) {
                Some((taken, earliest, began_here)) => {
                    let first = self.add_definition(node, run, earliest, Role::Value, taken.ty);
                    let instructions = run.flow.log.clock(definition.step) - run.flow.log.clock(earliest.step);
                    self.remark(first, Remark::FirstNonFinite { instructions, began_here });
                }
                None => {
                    self.nodes[node].row.describe(run, statement, self.runs.sources);
                    self.add_inputs(node, run, &statement.taken);
                }
            }
            return;
        }
        self.remark(node, Remark::OpenedAt { index: opener, is_same_value });
    }

    fn add_inputs(&mut self, parent: NodeId, run: &Rc<Run>, taken: &[Taken]) {
        let mut groups = groups(run, taken);
        // One loop or `if` decides about many lines. It and the indices behind it are worth one row each.
        let is_in_condition = self.nodes[parent].is_in_condition;
        groups.retain(|group| match group.chosen {
            Taken { role, datum: Datum::Defined(definition), .. } if is_in_condition || role == Role::Condition => {
                !self.shown_lines.contains(&(run.flow.log.launch.module, run.slicer().line_of(definition)))
            }
            _ => true,
        });
        if self.nodes.len() + groups.len().min(MAX_INPUTS) > MAX_ROWS {
            return self.remark(parent, Remark::NotOpened);
        }
        if groups.len() > MAX_INPUTS {
            groups.sort_by(|a, b| a.chosen.role.cmp(&b.chosen.role).then(b.chosen.weight.total_cmp(&a.chosen.weight)));
            self.remark(parent, Remark::InputsLeftOut(groups.split_off(MAX_INPUTS).len()));
        }
        for group in &groups {
            self.add_group(parent, run, group);
        }
    }

    fn add_group(&mut self, parent: NodeId, run: &Rc<Run>, group: &Group) {
        let node = match group.chosen.datum {
            Datum::Defined(definition) => {
                let node = self.add_definition(parent, run, definition, group.chosen.role, group.chosen.ty);
                if group.chosen.role == Role::Value && self.nodes[parent].row.remarks.contains(&Remark::MovedCode) {
                    self.remark(node, Remark::MaybeUnfinished);
                }
                if group.count() > 2 && group.chosen.role == Role::Value {
                    let (least, greatest) = group.range();
                    self.remark(node, Remark::OneOf { count: group.count(), least, greatest });
                }
                node
            }
            Datum::Global { reader, address, size } => {
                let read = GlobalRead { launch: run.launch(), clock: run.flow.log.clock(reader.step), address, size };
                let row = Row::of_element(run, group, reader, read, self.runs.timeline.trace(), self.runs.sources);
                self.add(parent, row, Task::FindWriter(read, Some((run.clone(), reader))))
            }
            Datum::Param { .. } | Datum::Special(..) | Datum::Constant(_) | Datum::Unknown(_) => return,
        };
        let staging = self.nodes[node].row.staging(&self.nodes[parent].row, run, &group.chosen, self.runs.sources);
        self.nodes[node].row.remarks.extend(staging);
    }

    fn in_preorder(self) -> Derivation {
        let mut order = Vec::new();
        let mut pending = vec![0];
        while let Some(node) = pending.pop() {
            order.push(node);
            pending.extend(self.nodes[node].children.iter().rev());
        }
        let mut rows: Vec<Row> = order.iter().map(|&node| self.nodes[node].row.clone()).collect();
        for remark in rows.iter_mut().flat_map(|row| &mut row.remarks) {
            if let Remark::OpenedAt { index, .. } = remark {
                *index = order.iter().position(|node| node == index).expect("every node has its row");
            }
        }
        Derivation { rows }
    }
}

/// Follows a NaN or an infinity back through lines that only passed it on. Gives the last that it comes to, and whether
/// that line is known to have made it; `None` if this statement made it, or read it from memory.
fn first_non_finite(run: &Run, statement: &Statement, value: Option<Scalar>) -> Option<(Taken, Definition, bool)> {
    let carries = |taken: &&Taken| {
        taken.role == Role::Value && if is_nan(value) { is_nan(taken.value()) } else { is_non_finite(taken.value()) }
    };
    // A line that feeds itself is one statement over all rounds of its loop. Going to its oldest input passes them at once.
    let oldest_carrier = |statement: &Statement| {
        let defined = statement.taken.iter().filter(carries).filter_map(|&taken| match taken.datum {
            Datum::Defined(definition) => Some((taken, definition)),
            _ => None,
        });
        defined.min_by_key(|(_, definition)| definition.step)
    };
    let (mut taken, mut definition) = oldest_carrier(statement)?;
    let mut values = 0;
    loop {
        let earlier = run.slicer().statement(definition, taken.ty);
        values += earlier.values;
        match oldest_carrier(&earlier) {
            Some(carrier) if values < MAX_SKIPPED_VALUES => (taken, definition) = carrier,
            _ => {
                let was_given_one = earlier.taken.iter().any(|taken| carries(&taken));
                let is_cut_off =
                    [Unknown::Forgotten, Unknown::TooMany].iter().any(|why| earlier.unknowns.contains(why));
                return Some((taken, definition, !was_given_one && !is_cut_off));
            }
        }
    }
}
