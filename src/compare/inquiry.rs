//! Looking for evidence about one result that differs from the interpreter's usual one.

use rustc_hash::FxHashSet;

use super::cause::{Reason, Verdict};
use super::elements::{ElementSet, Outputs, Ruling, RunResult};
use super::evidence::device::DeviceValues;
use super::evidence::fusing::{self, Found, Goal};
use super::evidence::last_bits::{UncertainInstructions, unknown_map_bytes};
use super::evidence::orders::{self, Orders};
use super::evidence::{Addresses, DerivedValues, Model, Nans, Permutation, Sums, SumsAndDerived, Winners};
use super::printed::{self, sorted_lines};
use super::rerun::Rerun;
use crate::machine::Memory;
use crate::replay::Error;

/// What the interpreter gives in its one fixed order.
#[derive(Clone, Copy)]
pub struct UsualRun<'a> {
    pub memory: &'a Memory,
    pub text: &'a str,
    pub instructions: u64,
}

pub struct Inquiry<'a, 'r> {
    rerun: &'a mut Rerun<'r>,
    outputs: &'a Outputs<'a>,
    usual: UsualRun<'a>,
    /// The result in question.
    theirs: &'a RunResult<'a>,
    carried_addresses: &'a FxHashSet<u64>,
    models: Vec<Box<dyn Model + 'a>>,
    /// What the models so far say of `theirs`.
    ruling: Ruling,
    /// `None` until they have been run.
    orders: Option<Orders<'a>>,
    /// The elements that our other orders change in a way that no model accounts for.
    uncovered: ElementSet,
    /// The elements that vary with a clock or an id, and those that vary with the rounding of sums.
    device_dependent: ElementSet,
    sum_dependent: ElementSet,
}

/// The verdicts of all models on one result.
fn rule(models: &[Box<dyn Model + '_>], outputs: &Outputs, result: &RunResult) -> Ruling {
    let mut ruling = Ruling::default();
    models.iter().for_each(|model| ruling.merge(model.rule(outputs, result)));
    ruling
}

impl<'a, 'r> Inquiry<'a, 'r> {
    pub fn new(
        rerun: &'a mut Rerun<'r>,
        outputs: &'a Outputs<'a>,
        usual: UsualRun<'a>,
        theirs: &'a RunResult<'a>,
        carried_addresses: &'a FxHashSet<u64>,
    ) -> Self {
        Self {
            rerun,
            outputs,
            usual,
            theirs,
            carried_addresses,
            models: Vec::new(),
            ruling: Ruling::default(),
            orders: None,
            uncovered: outputs.empty_set(),
            device_dependent: outputs.empty_set(),
            sum_dependent: outputs.empty_set(),
        }
    }

    /// Gives each of the `asked` elements a reason.
    pub fn rule_on_elements(&mut self, asked: ElementSet) -> Result<Ruling, Error> {
        if !asked.is_clear() {
            self.gather_evidence(&asked)?;
        }
        let unexplained = self.unexplained(&asked);
        let mut ruling = Ruling::default();
        if !unexplained.is_clear() {
            match self.find_equal_run(&unexplained)? {
                Some(reason) => ruling.add_all(reason, &unexplained),
                None => {
                    let mut rest = unexplained.clone();
                    ruling = self.rule_on_last_bits(&mut rest)?;
                    ruling.merge(self.rule_on_unexplained(&rest));
                }
            }
        }
        self.ruling.retain(|reason, elements| {
            elements.intersect_with(&asked);
            elements.difference_with(&unexplained);
            if reason.verdict() != Verdict::Explained {
                elements.clear();
            }
        });
        ruling.merge(std::mem::take(&mut self.ruling));
        Ok(ruling)
    }

    fn unexplained(&self, asked: &ElementSet) -> ElementSet {
        let mut unexplained = asked.clone();
        unexplained.difference_with(&self.ruling.accepted(self.outputs));
        unexplained
    }

    fn adopt(&mut self, model: Option<impl Model + 'a>) {
        if let Some(model) = model {
            self.ruling.merge(model.rule(self.outputs, self.theirs));
            self.models.push(Box::new(model));
        }
    }

    /// Makes one model after another, until nothing is left to explain.
    fn gather_evidence(&mut self, asked: &ElementSet) -> Result<(), Error> {
        let (outputs, usual) = (self.outputs, self.usual);
        let nans = Nans::find(self.rerun, outputs, self.theirs)?;
        self.adopt(nans);
        let addresses = Addresses::trace(self.rerun, outputs, self.theirs, usual.memory, self.carried_addresses)?;
        self.adopt(addresses);
        if self.unexplained(asked).is_clear() {
            return Ok(());
        }

        let device_values = DeviceValues::find(self.rerun, outputs, usual.text)?;
        device_values.iter().for_each(|found| self.device_dependent.union_with(&found.varied));
        self.adopt(device_values);
        if self.unexplained(asked).is_clear() || !orders::may_matter(&self.rerun.program()) {
            return Ok(());
        }

        if let Some(sums) = Sums::find(self.rerun, outputs, usual.memory)? {
            self.sum_dependent = sums.elements(outputs);
            self.ruling.merge(sums.rule(outputs, self.theirs));
            if self.unexplained(asked).is_clear() {
                return Ok(());
            }
            let derived = DerivedValues::find(self.rerun, outputs, &sums, usual.instructions)?;
            self.sum_dependent.union_with(&derived.varied);
            // Moving the sums may yet account for these.
            self.ruling.take(Reason::BeyondRounding);
            self.ruling.take(Reason::UnverifiedOrder);
            self.adopt(Some(SumsAndDerived { sums, derived }));
        }
        if self.unexplained(asked).is_clear() {
            return Ok(());
        }

        let orders = Orders::run(self.rerun, outputs, usual.text)?;
        if !orders.varied.is_clear() {
            let permutation = Permutation::find(self.rerun, outputs, &orders, &self.sum_dependent)?;
            self.adopt(permutation);
            let winners = Winners::find(self.rerun, outputs, &orders)?;
            self.adopt(winners);
        }
        self.hold_models_against(&orders);
        self.orders = Some(orders);
        Ok(())
    }

    /// Our other orders are legal runs, so a model that refutes one of them is wrong about that buffer.
    fn hold_models_against(&mut self, orders: &Orders) {
        let outputs = self.outputs;
        for result in &orders.results {
            let own = rule(&self.models, outputs, result);
            self.uncovered.extend(result.changed.difference(&own.with_verdict(Verdict::Explained, outputs)));
            self.ruling.retain(|reason, elements| {
                let Some(wrongly_refuted) = own.get(reason).filter(|_| reason.verdict() == Verdict::Mismatch) else {
                    return;
                };
                for output in outputs.list.iter().filter(|output| output.members(wrongly_refuted).next().is_some()) {
                    elements.grow(output.elements.end);
                    elements.remove_range(output.elements.clone());
                }
            });
        }
        // If winning has effects that nothing accounts for, the other side's winner may not fit the rest of its result.
        if !self.uncovered.is_clear() {
            self.ruling.take(Reason::OtherWinner);
        }
    }

    /// Looks for one legal run that gives all the unexplained elements.
    fn find_equal_run(&mut self, unexplained: &ElementSet) -> Result<Option<Reason>, Error> {
        let (outputs, theirs, models) = (self.outputs, self.theirs, &self.models);
        // The rest of their differences are explained, or within the tolerance.
        let mut ignored = theirs.changed.clone();
        ignored.difference_with(unexplained);
        let is_met = |run: &RunResult| {
            let mut differing = outputs.differing(|index| [&run.contents[index], &theirs.contents[index]]);
            differing.difference_with(&ignored);
            differing.is_disjoint(unexplained) && differing.is_subset(&rule(models, outputs, run).accepted(outputs))
        };
        if self.orders.iter().flat_map(|orders| &orders.results).any(is_met) {
            return Ok(Some(Reason::OtherOrder));
        }
        let goal = Goal { outputs, theirs, unexplained, ignored: &ignored, is_met: &is_met };
        Ok(match fusing::search(self.rerun, &goal)? {
            Found::Match => Some(Reason::OtherFusing),
            Found::CutShort => Some(Reason::UnverifiedFusing),
            Found::Nothing => None,
        })
    }

    /// Takes out of `unexplained` the elements that may differ only because the card's last bits are not known.
    fn rule_on_last_bits(&mut self, unexplained: &mut ElementSet) -> Result<Ruling, Error> {
        let mut ruling = Ruling::default();
        let mut maps = unknown_map_bytes(self.rerun, self.outputs)?;
        maps.intersect_with(unexplained);
        unexplained.difference_with(&maps);
        ruling.add_all(Reason::UnknownMapBytes, &maps);
        let Some(uncertain) = UncertainInstructions::find(self.rerun) else { return Ok(ruling) };
        let found = uncertain.weigh(self.rerun, self.outputs, self.theirs, unexplained)?;
        unexplained.difference_with(&found.near);
        ruling.add_all(Reason::UnknownLastBits, &found.near);
        // These look for the other side's exact bits among our values, so one other last bit would refute a result.
        for reason in [Reason::OtherValues, Reason::OtherGrouping, Reason::NeverOffered] {
            let Some(refuted) = self.ruling.get(reason) else { continue };
            let outputs = self.outputs.list.iter().filter(|output| output.count(&found.dependent) > 0);
            let mut undecided: ElementSet = outputs.flat_map(|output| output.members(refuted)).collect();
            undecided.intersect_with(unexplained);
            unexplained.difference_with(&undecided);
            ruling.add_all(Reason::UnverifiedOrder, &undecided);
        }
        Ok(ruling)
    }

    /// Tells the elements that are wrong from those that cannot be decided.
    fn rule_on_unexplained(&self, unexplained: &ElementSet) -> Ruling {
        let outputs = self.outputs;
        let mut ruling = Ruling::default();
        let mut rest = unexplained.clone();
        let mut assign = |reason, elements: &ElementSet, rest: &mut ElementSet| {
            let mut chosen = rest.clone();
            chosen.intersect_with(elements);
            rest.difference_with(&chosen);
            ruling.add_all(reason, &chosen);
        };
        for (reason, refuted) in self.ruling.iter().filter(|(reason, _)| reason.verdict() != Verdict::Explained) {
            assign(reason, refuted, &mut rest);
        }
        assign(Reason::UnverifiedDevice, &self.device_dependent, &mut rest);
        if let Some(orders) = &self.orders {
            if orders.results.is_empty() {
                // No other order finished, so nothing is known to be fixed.
                assign(Reason::UnverifiedOrder, unexplained, &mut rest);
            }
            assign(Reason::UnverifiedOrder, &orders.varied, &mut rest);
            assign(Reason::UnverifiedOrder, &self.sum_dependent, &mut rest);
            // Where an element varies in a way that no model covers, its neighbours may be steady only by chance.
            for output in outputs.list.iter().filter(|output| output.count(&self.uncovered) > 0) {
                if output.count(&rest) <= orders.plausible_surprises(output) {
                    let steady: ElementSet = output.members(&rest).collect();
                    assign(Reason::UnverifiedOrder, &steady, &mut rest);
                }
            }
        }
        ruling.add_all(Reason::NoEvidence, &rest);
        ruling
    }

    /// Gives a reason for the text that the other side printed, which is not the usual one.
    pub fn rule_on_text(&mut self) -> Result<Reason, Error> {
        let (outputs, usual, theirs) = (self.outputs, self.usual, &*self.theirs.printed);
        if let Some(reason) = printed::rule(self.rerun, usual.text, theirs)? {
            return Ok(reason);
        }
        let program = self.rerun.program();
        let (our_lines, their_lines) = (sorted_lines(usual.text), sorted_lines(theirs));
        if fusing::opposite(self.rerun, outputs)?.is_some_and(|run| sorted_lines(&run.printed) == their_lines) {
            return Ok(Reason::OtherFusing);
        }
        if orders::may_matter(&program) {
            let orders = self.orders.take().map_or_else(|| Orders::run(self.rerun, outputs, usual.text), Ok)?;
            let texts = || orders.results.iter().map(|run| sorted_lines(&run.printed));
            if texts().any(|lines| lines == their_lines) {
                return Ok(Reason::OtherOrder);
            }
            if texts().any(|lines| lines != our_lines) {
                return Ok(Reason::UnverifiedOrder);
            }
        }
        let is_from_device = printed::has_our_address(usual.text, usual.memory, &program)
            || DeviceValues::find(self.rerun, outputs, usual.text)?.is_some_and(|found| found.changes_text);
        if is_from_device {
            return Ok(Reason::UnverifiedDevice);
        }
        Ok(match UncertainInstructions::find(self.rerun) {
            Some(uncertain) if uncertain.can_change_text(self.rerun, outputs, usual.text)? => Reason::UnverifiedText,
            _ => Reason::NoEvidence,
        })
    }
}
