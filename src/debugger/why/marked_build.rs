//! `why` for a Triton variable. Only the marked build has its elements in known registers, so the question is put to a
//! second debuggee, which runs that build.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Derivation, Question, Row};
use crate::debugger::debuggee::Debuggee;
use crate::debugger::error::Error;
use crate::debugger::expression::Expression;
use crate::debugger::thread::Moment;
use crate::debugger::timeline::{Forward, Found, Match, Probe, Timeline};
use crate::debugger::triton::{ClusterProbe, MarkedBuild, Origin, Route, Site, Variable};
use crate::machine::{Launch, Pc, Position, Step, WarpId, lanes_of};
use crate::replay::last_writer::Cell;

/// The second debuggee's share of the memory for going back. `why` hardly goes back.
const HISTORY_BYTES: usize = 64 << 20;

pub struct MarkedDebuggee {
    debuggee: Debuggee,
    /// The real debuggee's moment when the question was asked, and its route then.
    asked_at: Moment,
    route: Arc<Route>,
    /// The statement that assigned the variable, until the first answer has used it.
    assignment: Option<usize>,
    /// For each warp of the marked build, how many instructions it had executed at each statement.
    statement_starts: FxHashMap<WarpId, Vec<u64>>,
    /// For each row of the last answer, its statement on the route.
    statements: Vec<Option<usize>>,
}

/// The marker that gives one element of one assignment.
struct ElementProbe<'a> {
    build: &'a MarkedBuild,
    launch: Arc<Launch>,
    cluster: u64,
    origin: Origin,
    element: u64,
    /// For each warp: the site that it passed last, and how often it has come to that of `origin`.
    passed: FxHashMap<WarpId, (Option<usize>, usize)>,
    statement_starts: FxHashMap<WarpId, Vec<u64>>,
}

impl Probe for ElementProbe<'_> {
    fn next_of_interest(&self, warp: WarpId, pc: Pc) -> Pc {
        if self.launch.cluster_of(warp.block).0 == self.cluster { pc } else { Pc::MAX }
    }

    fn before(&mut self, step: &Step) -> Option<Match> {
        let marker = self.build.markers[step.pc as usize]?;
        if let Site::Statement(_) = self.build.header.sites[marker.site] {
            self.statement_starts.entry(step.warp.id).or_default().push(step.count);
        }
        let (last, times) = self.passed.entry(step.warp.id).or_default();
        let is_new = last.replace(marker.site) != Some(marker.site);
        *times += usize::from(is_new && marker.site == self.origin.site);
        if (marker.site, *times) != (self.origin.site, self.origin.time + 1) {
            return None;
        }
        let holds = |&lane: &usize| marker.index.is_none_or(|at| step.warp.registers.get(at, lane) == self.element);
        Match::of(lanes_of(step.active).filter(holds).fold(0, |lanes, lane| lanes | 1 << lane), Found::Goal)
    }
}

impl MarkedDebuggee {
    /// Stands at the marker of a Triton variable's element, and gives the question about that. `None` if the
    /// expression is anything else.
    pub fn open(real: &mut Debuggee, value: &Expression) -> Result<Option<(Self, Question)>, Error> {
        let scope = real.scope();
        let Some((&Variable { origin, since, .. }, element)) = scope.tile_element(value)? else { return Ok(None) };
        let scalar = scope.read(&scope.bind(value)?)?;
        let (Ok(build), Some((route, _))) = (real.statements.build(&real.timeline), real.route()) else {
            return Ok(None);
        };
        let (number, cluster) = (real.launch().number, real.focus().cluster(real.launch()));
        let trace = Arc::new(build.in_place_of_own(real.trace(), real.launch().module));
        let progress = real.timeline.progress.clone();
        let mut timeline = Timeline::new(trace, number, real.timeline.history.fuses(), HISTORY_BYTES, progress)?;
        if real.is_isolated() {
            timeline.restart_isolating(Some(cluster))?;
        }
        let launch = timeline.launch().clone();
        let mut block = ClusterProbe { launch: launch.clone(), clusters: cluster..cluster + 1 };
        timeline.find_next(&mut block, Forward::FROM_NOW)?;
        let (passed, statement_starts) = Default::default();
        let mut probe = ElementProbe { build: &build, launch, cluster, origin, element, passed, statement_starts };
        let hit = timeline.find_next(&mut probe, Forward::FROM_NOW)?;
        let register = hit.as_ref().and_then(|hit| build.value_register(hit.pc));
        let (hit, id) = hit.zip(register).ok_or_else(|| Error::NotInMarkedRun(value.text.clone()))?;
        let question = Question {
            name: Some(value.text.clone()),
            launch: number,
            clock: hit.clock,
            cell: Cell::Register { id, warp: hit.thread.warp, lane: hit.thread.lane },
            first_bit: 0,
            depth: 0,
            ty: scalar.ty,
            value: Some(scalar.bits),
        };
        let trace = timeline.trace().clone();
        let debuggee = Debuggee::new(timeline, trace);
        let ElementProbe { statement_starts, .. } = probe;
        Ok(Some((
            Self {
                debuggee,
                asked_at: real.moment(),
                assignment: Some(route.assigning(since)),
                route,
                statement_starts,
                statements: Vec::new(),
            },
            question,
        )))
    }

    /// The answer, with the moments of the real debuggee in place of the marked build's.
    pub fn derive(&mut self, question: &Question) -> Result<Derivation, Error> {
        let mut derivation = super::derive(&mut self.debuggee, question)?;
        // The compiler drops the line of code that it moves out of a loop.
        if let (Some(statement), Some(Row { site: Some(site @ super::Site { source: None, .. }), .. })) =
            (self.assignment.take(), derivation.rows.get_mut(1))
        {
            let source = self.route.statements[statement].lines.first();
            let lines = self.debuggee.sources.get(&source.file).ok();
            site.text =
                lines.and_then(|lines| Some(lines.get(source.line as usize - 1)?.trim().into())).unwrap_or_default();
            site.source = Some(source);
        }
        self.statements = derivation.rows.iter().map(|row| self.statement_of(row)).collect();
        let launches = &self.debuggee.trace().launches;
        let is_marked = |moment: &Moment| launches[moment.launch].module == launches[self.asked_at.launch].module;
        for (row, statement) in derivation.rows.iter_mut().zip(&self.statements) {
            let real = statement.map(|statement| {
                let Self { asked_at, route, .. } = &*self;
                let position = Position { launch: asked_at.launch, warp: route.warp, count: route.stop(statement) };
                Moment { position: Some(position), ..*asked_at }
            });
            row.moment = row.moment.filter(|moment| !is_marked(moment)).or(real);
        }
        Ok(derivation)
    }

    /// The statement of a row of the last answer, counted from 1.
    pub fn statement(&self, row: usize) -> Option<usize> {
        *self.statements.get(row.checked_sub(1)?)?
    }

    fn statement_of(&self, row: &Row) -> Option<usize> {
        let position = row.moment?.position.filter(|position| position.launch == self.asked_at.launch)?;
        let source = row.site.as_ref()?.source.as_ref()?;
        let begun = self.statement_starts.get(&position.warp)?.partition_point(|&start| start <= position.count);
        // The compiler may have moved the instruction out of a loop, to before its statement.
        let is_there = |&index: &usize| self.route.statements[index].lines.contains(&source.file, source.line);
        let begun = begun.min(self.route.statements.len());
        (0..begun).rfind(is_there).or_else(|| (begun..self.route.statements.len()).find(is_there))
    }
}
