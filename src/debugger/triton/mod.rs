//! A Triton kernel as its author wrote it: a block runs one statement after another, on whole tiles.
//!
//! The compiler deals a tile out among threads, and a statement's instructions out among those of others, or even of other
//! rounds of a loop. So the kernel's PTX alone cannot say what a variable holds at a statement. Its *marked build* can.
//!
//! The debugger always runs the kernel's own PTX. When the focus comes to a block, `side_run` runs that block once in
//! each build, and undoes that. If both write the same bytes, the marked run's `transcript` gives the block's statements,
//! each with its variables. Without a marked build, `order` infers the statements from the own build's line numbers. A
//! `route` then ties each statement to a moment of the focused warp.

mod build;
mod order;
mod route;
mod side_run;
mod transcript;
mod variable;

use std::sync::Arc;

use rustc_hash::FxHashMap;

pub use build::{Header, MarkedBuild, Site};
pub use route::{Route, RoutePosition, Statement};
pub use side_run::ClusterProbe;
pub use transcript::MAX_TILE_BYTES;
pub use variable::{Held, Origin, Tile, Variable};

use self::side_run::BlockRun;
use super::error::Error;
use super::symbols::{Sources, Symbols};
use super::timeline::Timeline;
use crate::machine::{Launch, Program, WarpId};
use crate::trace::{Trace, declared_extents};

/// Why there are no Triton variables to show.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum NoTiles {
    #[error("this is not a Triton kernel")]
    NotTriton,
    #[error(
        "the trace has no marked build of this kernel; run the program again with WYS_TILES=1 in the environment, \
         and Triton 3.4 or later"
    )]
    NotRecorded,
    #[error("Triton could not compile this kernel with markers: {0}")]
    NotBuilt(String),
    #[error("the kernel's marked build cannot be used: {0}")]
    Unusable(String),
    /// With the first element that shows it.
    #[error(
        "the kernel's marked build gives this block other results than its own build, first in {0}; \
         running the program with TRITON_DEFAULT_FP_FUSION=0 may make them agree"
    )]
    ResultsDiffer(String),
    #[error("this block has been edited, which its marked build cannot follow")]
    Edited,
    #[error("this block runs for more than {} million instructions", side_run::MAX_INSTRUCTIONS / 1_000_000)]
    TooLong,
    #[error("the run of this block's marked build was interrupted")]
    Interrupted,
    #[error("the thread is not running")]
    NoThread,
}

/// What has been worked out about the focused block.
#[derive(Default)]
pub struct Statements {
    /// By the name of its file.
    builds: FxHashMap<String, CachedBuild>,
    block: Option<Block>,
    /// The statement that a command has gone to. Several may share a moment, so the moment alone does not say which.
    pinned: Option<Pinned>,
}

struct CachedBuild {
    /// The program that it was lowered beside.
    own: Arc<Program>,
    build: Result<Arc<MarkedBuild>, NoTiles>,
}

struct Block {
    /// The timeline makes a new one whenever a launch starts anew.
    launch: Arc<Launch>,
    cluster: u64,
    /// How many edits there were, and how many had been dropped.
    edits: (usize, usize),
    run: BlockRun,
    /// That of the warp which had the focus last.
    route: Option<Arc<Route>>,
}

#[derive(Clone, Copy)]
struct Pinned {
    statement: usize,
    warp: WarpId,
    clock: u64,
}

/// numba's kernels come from Python too, but only Triton's fix their number of threads.
pub fn is_triton(program: &Program) -> bool {
    let has_fixed_threads =
        ["reqntid", "maxntid"].iter().any(|name| declared_extents(program.kernel(), name).is_some());
    let declares_its_shared = program.module.variable_index("global_smem").is_some();
    let is_python = program.module.files().values().any(|path| path.ends_with(".py"));
    is_python && (declares_its_shared || has_fixed_threads && !program.kernel().name.starts_with("_Z"))
}

fn edits(timeline: &Timeline) -> (usize, usize) {
    (timeline.history.plans.edit_count(), timeline.history.plans.edits_dropped())
}

/// The first line of the statement that has a line, in any marked build of the trace.
pub fn statement_at(trace: &Trace, file: &str, line: u32) -> Option<u32> {
    headers(trace).find_map(|header| Some(header.statements().find(|lines| lines.contains(file, line))?.line))
}

/// Those of all marked builds that can be read.
pub fn headers(trace: &Trace) -> impl Iterator<Item = Header> {
    let mut seen = rustc_hash::FxHashSet::default();
    let files = trace.launches.iter().flat_map(|launch| &launch.marked).filter(move |file| seen.insert(file.name()));
    files.filter_map(|file| Header::read(&file.text().ok()?).ok())
}

impl Statements {
    /// The marked build of the present launch.
    pub fn build(&mut self, timeline: &Timeline) -> Result<Arc<MarkedBuild>, NoTiles> {
        let launch = timeline.launch();
        let file = timeline.trace().launches[launch.number].marked.as_ref().ok_or(NoTiles::NotRecorded)?;
        if self.builds.get(file.name()).is_none_or(|cached| !Arc::ptr_eq(&cached.own, &launch.program)) {
            let build = if timeline.trace().is_replaced(launch.module) {
                Err(NoTiles::Unusable("it belongs to the recorded module, which has been replaced".into()))
            } else {
                MarkedBuild::read(file, &launch.program, timeline.history.fuses()).map(Arc::new)
            };
            self.builds.insert(file.name().into(), CachedBuild { own: launch.program.clone(), build });
        }
        self.builds[file.name()].build.clone()
    }

    /// What the present launch's marked build says of itself, if it has one that can be run.
    pub fn header(&mut self, timeline: &Timeline) -> Option<Arc<Header>> {
        self.build(timeline).ok().map(|build| build.header.clone())
    }

    fn focused_block(&self, timeline: &Timeline) -> Option<&Block> {
        self.block.as_ref().filter(|block| {
            Arc::ptr_eq(&block.launch, timeline.launch())
                && block.cluster == timeline.focus.cluster(timeline.launch())
                && block.edits == edits(timeline)
        })
    }

    /// Works out the statements of the focused block, if the launch has a marked build or `needs_order` is set. The
    /// timeline is left where it was, unless this is interrupted.
    pub fn follow(
        &mut self,
        timeline: &mut Timeline,
        symbols: &Symbols,
        sources: &Sources,
        needs_order: bool,
    ) -> Result<(), Error> {
        let build = self.build(timeline);
        let is_wanted = build.is_ok() || needs_order && is_triton(&timeline.launch().program);
        if !is_wanted || timeline.pc().is_none() {
            return Ok(());
        }
        if self.focused_block(timeline).is_none() {
            (self.block, self.pinned) = (None, None);
            let cluster = timeline.focus.cluster(timeline.launch());
            let run = side_run::run_block(timeline, cluster, build)?;
            let launch = timeline.launch().clone();
            self.block = Some(Block { launch, cluster, edits: edits(timeline), run, route: None });
            timeline.check_interrupt()?;
        }
        let warp = timeline.focus.warp;
        if let Some(Block { run, route, launch, .. }) = &mut self.block
            && route.as_ref().is_none_or(|route| route.warp != warp)
        {
            *route = run.streams.get(&warp).map(|stream| {
                let warp_run = route::WarpRun { warp, stream, program: &launch.program, places: symbols.places() };
                Arc::new(match &run.statements {
                    Ok(statements) => Route::through(statements.clone(), &warp_run),
                    Err(_) => order::infer(&warp_run, sources),
                })
            });
        }
        Ok(())
    }

    /// The focused warp's way through its block's statements, if that has been worked out.
    pub fn route(&self, timeline: &Timeline) -> Option<&Arc<Route>> {
        let route = self.focused_block(timeline)?.route.as_ref()?;
        (route.warp == timeline.focus.warp && timeline.pc().is_some()).then_some(route)
    }

    /// Why the statements of the focused block have no variables, if they have none.
    pub fn why_no_tiles(&self, timeline: &Timeline) -> Option<&NoTiles> {
        let launch = timeline.launch();
        let Some(file) = &timeline.trace().launches[launch.number].marked else {
            return Some(if is_triton(&launch.program) { &NoTiles::NotRecorded } else { &NoTiles::NotTriton });
        };
        match (self.focused_block(timeline).map(|block| &block.run.statements), self.builds.get(file.name())) {
            (Some(Err(why)), _) | (None, Some(CachedBuild { build: Err(why), .. })) => Some(why),
            _ if timeline.pc().is_none() => Some(&NoTiles::NoThread),
            _ => self.route(timeline).is_none().then_some(&NoTiles::Interrupted),
        }
    }

    /// Says that the present moment is that of a statement on the route.
    pub fn pin(&mut self, timeline: &Timeline, statement: usize) {
        self.pinned = Some(Pinned { statement, warp: timeline.focus.warp, clock: timeline.clock() });
    }

    pub fn unpin(&mut self) {
        self.pinned = None;
    }

    /// The statement that a command has gone to, unless the debugger has moved since.
    pub fn pinned(&self, timeline: &Timeline) -> Option<usize> {
        let Pinned { statement, warp, clock } = self.pinned?;
        let is_present = self.route(timeline).is_some() && (warp, clock) == (timeline.focus.warp, timeline.clock());
        is_present.then_some(statement)
    }

    /// Where the focused warp is among the statements of its route.
    pub fn route_position(&self, timeline: &Timeline, route: &Route) -> RoutePosition {
        match (self.pinned(timeline), timeline.pc()) {
            (Some(statement), _) => RoutePosition::At(statement),
            (None, Some(pc)) => route.locate(pc, timeline.executed()),
            (None, None) => RoutePosition::Before(route.statements.len()),
        }
    }
}
