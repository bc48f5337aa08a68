//! Going from a value to the instruction that wrote it.

use super::command::Typed;
use super::expression::{Format, Node, Term};
use super::motion::Moment;
use super::probe::{Cell, Hit, Probe, Sighting, WriteProbe};
use super::{Debugger, Error};
use crate::machine::memory::{Access, AddressSpace, RegionId};
use crate::machine::{Holder, Marks, Pc, Role, Step, WarpId, WarpStatus};
use crate::ptx::Type;
use crate::ptx::dwarf::Shape;
use crate::trace::{Scalar, Target};

/// Something that the current instruction reads.
#[derive(Clone, Debug)]
pub struct Input {
    pub name: String,
    pub value: String,
    cell: Cell,
    is_finite: bool,
    /// False for a guard, an address, or an operand that only picks a lane.
    is_data: bool,
}

/// One use of `origin`.
#[derive(Clone, Debug)]
pub struct TrailStop {
    /// Such as `out[7] = 2.5`.
    pub value: String,
    /// Where it was written.
    pub writer: String,
    from: Moment,
    /// The register that was followed, to choose among the parts of a vector load.
    cell: Cell,
}

/// Writes to a register within one call of its function.
struct SameCall(WriteProbe, Option<u32>);

impl Probe for SameCall {
    fn next_of_interest(&self, warp: WarpId, pc: Pc) -> Pc {
        self.0.next_of_interest(warp, pc)
    }

    fn after(&mut self, step: &Step, accesses: &[Access]) -> Option<Sighting> {
        self.0.after(step, accesses).filter(|_| self.1.is_none_or(|depth| step.depth == depth))
    }

    fn only_warp(&self) -> Option<WarpId> {
        self.0.only_warp()
    }
}

impl Debugger {
    /// The generic address that the current instruction's memory operand has for the focused thread.
    pub fn effective_address(&self) -> Option<u64> {
        let ((view, _), launch) = (self.view(), self.launch());
        let at = launch.program.instruction(self.pc()?).address?;
        Some(launch.generic(launch.cluster_of(view.id.block).1, at.space, at.of(view.registers, self.focus().lane)))
    }

    /// What the current instruction reads: memory first, then registers.
    pub fn inputs(&self) -> Vec<Input> {
        let Some(pc) = self.pc() else { return Vec::new() };
        let (program, focus, (view, _)) = (&self.launch().program, self.focus(), self.view());
        let (instruction, scope) =
            (program.instruction(pc), super::expression::Scope { present: Some((view, focus.lane)), ..self.scope() });
        let input = |name, cell, value: Option<Scalar>, is_data| {
            let text = value.map_or("(nothing there)".into(), |value| scope.brief(value, Format::Natural));
            Input { name, value: text, cell, is_finite: value.is_none_or(Scalar::is_finite), is_data }
        };
        let mut inputs = Vec::new();
        if let Some(start) =
            self.effective_address().filter(|_| matches!(program.opcode(pc), "ld" | "ldu" | "atom" | "red"))
        {
            let named = program
                .mnemonic(pc)
                .rsplit('.')
                .find_map(Type::from_name)
                .filter(|ty| ty.bits() <= 64)
                .unwrap_or(Type::B64);
            for index in 0..instruction.writes.len().max(1) {
                let held = instruction
                    .writes
                    .get(index)
                    .map(|&id| self.facts.register_type(id))
                    .filter(|ty| ty.bits() == named.bits());
                let (address, ty) = (start.wrapping_add((index * named.size()) as u64), held.unwrap_or(named));
                let value = scope.read(&Term::at(Shape::Scalar(ty), Node::Constant(address))).ok();
                inputs.extend(
                    self.cell_at(address, ty.size() as u64, focus)
                        .map(|cell| input(self.cell_name(address, ty), cell, value, true)),
                );
            }
        }
        for (index, &id) in instruction.reads.iter().chain(&instruction.guard).enumerate() {
            let (register, mut thread) = (program.register(id), focus);
            let mut name = register.name.clone();
            if let Some((mode, [b, c])) = instruction.shuffle.filter(|_| index == 0) {
                let [b, c] = [b, c].map(|slot| view.registers.get(slot, focus.lane) as u32);
                thread.lane = mode.source(focus.lane as u32, b, c).0 as usize;
                name = format!("{name} of lane {}", thread.lane);
            }
            let is_address = instruction.address.is_some_and(|address| address.base == register.slot);
            let is_data =
                index < instruction.reads.len() && !is_address && (instruction.shuffle.is_none() || index == 0);
            let value = Scalar::new(self.facts.register_type(id), view.registers.get(register.slot, thread.lane));
            if inputs.iter().all(|known: &Input| known.name != name) {
                inputs.push(input(name, Cell::Register(id, thread), Some(value), is_data));
            }
        }
        inputs
    }

    pub(super) fn origin_of_input(&mut self, number: usize) -> Result<(), Error> {
        let inputs = self.inputs();
        let input = inputs
            .get(number.wrapping_sub(1))
            .ok_or(format!("the instruction has {} inputs, numbered from 1", inputs.len()))?;
        self.follow(input.cell, format!("{} = {}", input.name, input.value))
    }

    /// The number of the input that the value being followed came from, if just one can be meant.
    pub fn likely_input(&self) -> Option<usize> {
        let inputs = self.inputs();
        let only = |wanted: &dyn Fn(&Input) -> bool| match (0..inputs.len())
            .filter(|&index| wanted(&inputs[index]))
            .collect::<Vec<_>>()[..]
        {
            [index] => Some(index + 1),
            _ => None,
        };
        let (program, pc) = (&self.launch().program, self.pc()?);
        let part = match (self.trail.last().map(|stop| stop.cell), program.opcode(pc)) {
            (Some(Cell::Register(id, _)), "ld") => program
                .instruction(pc)
                .writes
                .iter()
                .position(|&written| written == id)
                .filter(|&index| index < inputs.len()),
            _ => None,
        };
        part.map(|index| index + 1)
            .or_else(|| only(&|input| input.is_data))
            .or_else(|| only(&|input| input.is_data && !input.is_finite))
    }

    pub(super) fn origin(&mut self, value: Option<&Typed>) -> Result<(), Error> {
        if let Some(value) = value {
            let (cell, term) = self.cell(value)?;
            let shown = self.scope().show_nested(&term, Format::Natural, 1)?;
            return self.follow(cell, format!("{} = {shown}", value.text));
        }
        if let Some(number) = self.likely_input() {
            return self.origin_of_input(number);
        }
        let inputs = self.inputs();
        self.note(if inputs.is_empty() {
            "This instruction reads only constants and params: the trail ends here."
        } else {
            "Which input? Say `origin #N`:"
        });
        self.notes.extend(
            inputs.iter().zip(1..).map(|(input, number)| format!("  #{number} {} = {}", input.name, input.value)),
        );
        Ok(())
    }

    pub(super) fn follow(&mut self, cell: Cell, value: String) -> Result<(), Error> {
        self.timeline.fill_in()?;
        let (from, now) = (self.moment(), self.clock());
        let depth = match cell {
            Cell::Register(_, thread) if thread == self.focus() => {
                self.frame().map(|frame| self.depth() - frame.calls as u32)
            }
            _ => None,
        };
        let hit = match cell {
            Cell::Local { address, size, thread } if thread == self.focus() => self.find_local_writer(address, size)?,
            _ => self.timeline.find_previous(&mut SameCall(WriteProbe::new(cell, self.timeline.launch()), depth))?,
        };
        let found = match (hit, cell) {
            (Some(hit), _) => Ok((self.launch().number, hit)),
            (None, Cell::Global { address, size }) => self.find_earlier_writer(address, size)?,
            (None, _) => Err("nothing has written it".into()),
        };
        match found {
            Ok((launch, hit)) => {
                if launch != self.launch().number {
                    self.timeline.enter(launch)?;
                }
                self.timeline.focus = hit.thread;
                self.timeline.seek(hit.clock)?;
                let (program, thread) = (&self.launch().program, hit.thread.describe(self.launch()));
                let source = program
                    .place(hit.pc)
                    .map_or_else(String::new, |place| format!(" ({})", program.source_line(place)));
                let writer =
                    format!("PTX line {}{source}, {thread}, launch {launch}", program.instruction(hit.pc).line);
                self.note(format!("{value} was written by {writer}."));
                self.trail.push(TrailStop { value, writer, from, cell });
            }
            Err(why) => {
                self.timeline.focus = from.focus;
                self.timeline.seek(now)?;
                self.note(format!("{value}: {why}."));
            }
        }
        Ok(())
    }

    /// A call copies its arguments and results, so the writer of one is the store on the other side of the call.
    fn find_local_writer(&mut self, mut address: u64, size: u64) -> Result<Option<Hit>, Error> {
        let (program, thread) = (self.launch().program.clone(), self.focus());
        let stack = |debugger: &Self| match debugger.timeline.machine.warp(thread.warp) {
            WarpStatus::Started(warp) => warp.stack(thread.lane),
            _ => Vec::new(),
        };
        let translate = |address: u64, from: (&[Holder], u32), to: (&[Holder], u32)| {
            from.0.iter().zip(to.0).find_map(|pair| {
                let (&Holder::Frame { offset, size }, &Holder::Frame { offset: other, .. }) = pair else { return None };
                let within = address.wrapping_sub(program.layout.local + u64::from(from.1 + offset));
                (within < size.into()).then(|| program.layout.local + u64::from(to.1 + other) + within)
            })
        };
        match &stack(self)[..] {
            [own, caller, ..]
                if let Role::Call { arguments, .. } = program.role(caller.pc)
                    && let Some(passed) = translate(
                        address,
                        (&program.function_at(own.pc).params, own.base),
                        (arguments, caller.base),
                    ) =>
            {
                address = passed
            }
            [own, ..] => {
                let call =
                    (program.function_at(own.pc).code.start..own.pc).rev().find_map(|pc| match program.role(pc) {
                        Role::Call { results, .. } => Some(Some(results)),
                        _ => (program.opcode(pc) != "ld").then_some(None),
                    });
                if let Some(results) = call
                    .flatten()
                    .filter(|results| translate(address, (results, own.base), (results, own.base)).is_some())
                {
                    let returns = Marks::new(&program, |pc| matches!(program.role(pc), Role::Return));
                    if self.retreat_thread(Some(returns), |step| step.active & thread.mask() != 0)? {
                        let callee = stack(self)[0];
                        address = translate(
                            address,
                            (results, own.base),
                            (&program.function_at(callee.pc).returns, callee.base),
                        )
                        .unwrap_or(address);
                    }
                }
            }
            [] => {}
        }
        self.timeline.find_previous(&mut WriteProbe::new(Cell::Local { address, size, thread }, self.timeline.launch()))
    }

    /// The last launch before this one that wrote global memory there, or else who did.
    fn find_earlier_writer(&mut self, address: u64, size: u64) -> Result<Result<(usize, Hit), String>, Error> {
        let (trace, region) = (self.trace.clone(), self.memory().region_at(address).ok_or("there is no memory there")?);
        let (id, name, offset) = (region.id, region.name.clone(), address - region.address);
        let mut number = self.launch().number;
        loop {
            let launch = &trace.launches[number];
            let covers = |patch: &crate::trace::Patch| {
                let is_here = match (&patch.target, id) {
                    (Target::Buffer(buffer), _) => id == RegionId::Buffer(*buffer),
                    (Target::Symbol(symbol), RegionId::Variable(module, _)) => {
                        module == launch.module && *symbol == name
                    }
                    _ => false,
                };
                is_here
                    && patch.offset < offset + size
                    && patch.file.measure().is_ok_and(|length| offset < patch.offset + length)
            };
            if number != self.launch().number && !self.timeline.history.is_runnable(number) {
                if launch.after.iter().flatten().any(covers) {
                    return Ok(Err(format!("launch {number} wrote it, and the trace has no PTX for that")));
                }
            } else if number != self.launch().number
                && let Some(hit) = self
                    .timeline
                    .find_last_in(number, |launch| WriteProbe::new(Cell::Global { address, size }, launch))?
            {
                return Ok(Ok((number, hit)));
            }
            match id {
                _ if launch.before.iter().any(covers) => {
                    return Ok(Err(format!("the host wrote it before launch {number}")));
                }
                RegionId::Buffer(buffer) if launch.alloc.contains(&buffer) => {
                    return Ok(Err(format!("nothing has written it since it was allocated before launch {number}")));
                }
                RegionId::Variable(..) if number == 0 => return Ok(Err("it has its initial value".into())),
                _ if number == 0 => return Ok(Err("nothing has written it".into())),
                _ => number -= 1,
            }
        }
    }

    pub(super) fn retrace(&mut self) -> Result<(), Error> {
        let stop = self.trail.pop().ok_or("the trail is empty; `origin` starts one")?;
        self.go_to(stop.from)?;
        self.note(format!("Back where {} was asked about.", stop.value));
        Ok(())
    }

    /// A cell of memory as `buffer[index]` where it is an element of that type, and as `[name+offset]` otherwise.
    pub fn cell_name(&self, address: u64, ty: Type) -> String {
        let (launch, size) = (self.launch(), ty.size() as u64);
        match crate::machine::memory::nearest_extent(launch, self.memory(), address)
            .filter(|extent| address.wrapping_sub(extent.start) < extent.size)
        {
            _ if launch.program.layout.space_of(address) == AddressSpace::Local => {
                format!("[local+{}]", address - launch.program.layout.local)
            }
            Some(extent)
                if self.scope().type_at(address).size() == ty.size()
                    && (address - extent.start).is_multiple_of(size) =>
            {
                format!("{}[{}]", extent.name, (address - extent.start) / size)
            }
            Some(extent) => format!("[{}]", extent.relative(address)),
            None => format!("[{address:#x}]"),
        }
    }
}
