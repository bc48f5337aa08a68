//! Putting one value of a log into the user's terms.

use std::collections::BTreeSet;

use super::derivation::{AddressParam, Remark, Row, Site};
use super::elements::slice_of;
use super::flow::{Datum, Definition, Reader, Role, product_magnitude};
use super::groups::Group;
use super::lines::Line;
use super::question::Question;
use super::runs::{GlobalRead, Run};
use super::statement::{Statement, Taken, plain_bits};
use crate::debugger::symbols::{Sources, is_hidden, missed_view};
use crate::debugger::thread::{Moment, Thread};
use crate::ir::Special;
use crate::machine::SourceLine;
use crate::ptx::{Place, Type};
use crate::replay::last_writer::Cell;
use crate::trace::{Scalar, Trace, param_ranges};

const LARGEST_TERMS: usize = 2;
const MAX_USES: usize = 4;

impl Row {
    pub(super) fn new(role: Role, value: Option<Scalar>) -> Self {
        Self {
            depth: 0,
            role,
            name: None,
            value,
            pointer: None,
            comparisons: Vec::new(),
            site: None,
            moment: None,
            remarks: Vec::new(),
            question: None,
        }
    }

    fn at(self, run: &Run, reader: Reader, sources: &Sources) -> Self {
        let focus = Thread { warp: reader.warp, lane: reader.lane };
        let moment = Moment { launch: run.launch(), position: Some(run.flow.log.position(reader.step)), focus };
        Self { site: Some(site_of(run, reader, sources)), moment: Some(moment), ..self }
    }

    fn source(&self) -> Option<&SourceLine> {
        self.site.as_ref()?.source.as_ref()
    }

    pub(super) fn of_definition(
        run: &Run,
        definition: Definition,
        role: Role,
        ty: Option<Type>,
        sources: &Sources,
    ) -> Self {
        let ty = run.slicer().type_of(definition, ty);
        let value = ty.zip(run.flow.value(Datum::Defined(definition))).map(|(ty, bits)| Scalar::new(ty, bits));
        let question = value.and_then(|value| Question::of_definition(&run.flow, definition, value));
        let is_moved = matches!(run.slicer().line_of(definition), Some(Line::Moved { .. }));
        let remarks = is_moved.then_some(Remark::MovedCode).into_iter().collect();
        Self { question, remarks, ..Self::new(role, value) }.at(
            run,
            run.flow.reader(definition.step, definition.lane),
            sources,
        )
    }

    /// The element that stands for a group, and the line that read it.
    pub(super) fn of_element(
        run: &Run,
        group: &Group,
        reader: Reader,
        read: GlobalRead,
        trace: &Trace,
        sources: &Sources,
    ) -> Self {
        let GlobalRead { launch, clock, address, size } = read;
        let Taken { role, ty, bits, .. } = group.chosen;
        let tensor = run.regions.at(address).map(|region| region.tensor_at(trace, launch, address));
        let held = tensor.as_ref().map(|tensor| tensor.ty).filter(|ty| ty.size() as u64 == size);
        let ty = ty.or(held).or_else(|| plain_bits(8 * size as u32));
        let tensor = tensor.filter(|tensor| !is_hidden(trace, launch, tensor));
        let name =
            tensor.as_ref().and_then(|tensor| tensor.element_at(address)).unwrap_or_else(|| format!("[{address:#x}]"));
        let cell = Cell::Global { address, size };
        let question =
            |ty| Question { name: Some(name.clone()), launch, clock, cell, first_bit: 0, depth: 0, ty, value: bits };
        let mut row = Self::new(role, ty.zip(bits).map(|(ty, bits)| Scalar::new(ty, bits))).at(run, reader, sources);
        row.question = ty.map(question);
        row.name = Some(name);
        let addresses = group.addresses();
        if addresses.len() > 1 {
            let slice = tensor.and_then(|tensor| slice_of(&tensor, &addresses));
            row.remarks.push(Remark::OneOfElements { count: addresses.len(), slice });
        }
        row.remarks.extend(outside_view(trace, launch, &addresses));
        row
    }

    /// Adds what the line's own instructions show.
    pub(super) fn describe(&mut self, run: &Run, statement: &Statement, sources: &Sources) {
        if self.value.is_some_and(|value| value.ty == Type::Pred) {
            self.comparisons.clone_from(&statement.comparisons);
        } else if !statement.comparisons.is_empty() {
            self.remarks.push(Remark::ChosenBy(statement.comparisons.clone()));
        }
        self.remarks.extend(statement.position.map(|(row, column)| Remark::InProduct { row, column }));
        self.remarks.extend(sum_of(&statement.terms));
        self.remarks.extend(uses_of(run, &statement.taken, sources));
        let literal = statement.taken.iter().find(|taken| matches!(taken.datum, Datum::Constant(_)));
        self.remarks
            .extend(literal.and_then(Taken::value).filter(|_| self.comparisons.is_empty()).map(Remark::Literal));
        self.remarks.extend(statement.unknowns.iter().copied().map(Remark::Unknown));
    }

    /// The params among the inputs of its element's address. A wrong stride shows there.
    pub(super) fn address_params(&self, run: &Run, inputs: &[Taken], sources: &Sources) -> Vec<AddressParam> {
        let mut params = Vec::<AddressParam>::new();
        for taken in inputs {
            let Datum::Param { offset, size } = taken.datum else { continue };
            let ty = taken.ty.or_else(|| Type::from_name(&format!("u{}", 8 * size)));
            let Some(value) = (Taken { ty, ..*taken }).value() else { continue };
            let name = param_name(run, offset, sources);
            let is_pointer = run.regions.at(value.bits).is_some();
            if !is_pointer && params.len() < MAX_USES && params.iter().all(|known| known.name != name) {
                let source = taken.route.user.and_then(|user| site_of(run, user, sources).source);
                let source = source.filter(|source| Some(source) != self.source());
                params.push(AddressParam { name, value, source });
            }
        }
        params
    }

    /// The folded line through which its value came to `user`, if there is one. A wrong index into a tile shows there.
    pub(super) fn staging(&self, user: &Self, run: &Run, taken: &Taken, sources: &Sources) -> Option<Remark> {
        let site = site_of(run, taken.route.staged_read?, sources);
        let is_third_line = [self.source(), user.source(), None].iter().all(|&other| other != site.source.as_ref());
        (is_third_line && taken.role == Role::Value).then_some(Remark::StagedThrough(site))
    }
}

fn site_of(run: &Run, reader: Reader, sources: &Sources) -> Site {
    let log = &run.flow.log;
    let program = run.flow.program();
    let pc = log.step(reader.step).pc;
    let source = match run.slicer().line_at(reader) {
        Some(Line::Source { file, line }) => Some(program.source_line(Place { file, line, column: 0 })),
        Some(Line::Ptx(_) | Line::Moved { .. }) | None => None,
    };
    let text = source
        .as_ref()
        .and_then(|source| Some(sources.get(&source.file).ok()?.get(source.line as usize - 1)?.trim().to_owned()));
    Site {
        launch: run.launch(),
        thread: Thread { warp: reader.warp, lane: reader.lane }.coordinates(&log.launch),
        ptx_line: program.instruction(pc).line,
        source,
        text: text.unwrap_or_else(|| program.text(pc)),
    }
}

fn outside_view(trace: &Trace, launch: usize, addresses: &BTreeSet<u64>) -> Option<Remark> {
    let mut outside = addresses.iter().filter_map(|&address| Some((address, missed_view(trace, launch, address)?)));
    let (first, view) = outside.next()?;
    Some(Remark::OutsideView {
        view: view.name.clone(),
        count: 1 + outside.count(),
        element: trace.element_at(launch, first)?,
    })
}

fn sum_of(terms: &[[Scalar; 2]]) -> Option<Remark> {
    let mut largest: Vec<_> = terms.iter().copied().filter(|&term| product_magnitude(term) != 0.0).collect();
    let zeros = terms.len() - largest.len();
    largest.sort_by(|&a, &b| product_magnitude(b).total_cmp(&product_magnitude(a)));
    largest.truncate(LARGEST_TERMS);
    (terms.len() > 1).then_some(Remark::Sum { terms: terms.len(), zeros, largest })
}

fn uses_of(run: &Run, taken: &[Taken], sources: &Sources) -> Option<Remark> {
    let mut uses = Vec::new();
    for taken in taken.iter().filter(|taken| taken.role == Role::Value) {
        let named = match taken.datum {
            Datum::Param { offset, size } => {
                let ty = taken.ty.or_else(|| plain_bits(8 * size as u32));
                // The name of a pointer says more than its number.
                let is_pointer = |value: &Scalar| size == 8 && run.regions.at(value.bits).is_some();
                (param_name(run, offset, sources), Taken { ty, ..*taken }.value().filter(|value| !is_pointer(value)))
            }
            Datum::Special(special, bits) => (special_name(special), bits.map(|bits| Scalar::new(special.ty(), bits))),
            _ => continue,
        };
        // Many threads may have had a part in one value. The first is the one that the row names.
        if uses.len() < MAX_USES && uses.iter().all(|(known, _)| *known != named.0) {
            uses.push(named);
        }
    }
    (!uses.is_empty()).then_some(Remark::Uses(uses))
}

fn param_name(run: &Run, offset: u64, sources: &Sources) -> String {
    let mut params = param_ranges(run.flow.program().kernel()).enumerate();
    let Some((index, range)) = params.find(|(_, range)| range.contains(&offset)) else {
        return format!("(params)+{offset}");
    };
    let name = sources.param_names(run.launch()).get(index).cloned().unwrap_or_else(|| format!("param_{index}"));
    if range.start == offset { name } else { format!("{name}+{}", offset - range.start) }
}

fn special_name(special: Special) -> String {
    let on_axis = |name: &str, axis: u8| format!("{name}.{}", ["x", "y", "z"][usize::from(axis)]);
    match special {
        Special::Tid(axis) => on_axis("threadIdx", axis),
        Special::Ntid(axis) => on_axis("blockDim", axis),
        Special::Ctaid(axis) => on_axis("blockIdx", axis),
        Special::Nctaid(axis) => on_axis("gridDim", axis),
        Special::LaneId => "%laneid".into(),
        Special::Clock(_) => "the clock".into(),
        _ => "a special register".into(),
    }
}
