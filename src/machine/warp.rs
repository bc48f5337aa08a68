//! One warp's state. Lanes that are at the same instruction with the same call stack make up a path.

use super::Launch;
use super::context::WarpState;
use super::flow::Rank;
use super::memory::LocalMemory;
use super::program::{FunctionId, Pc};
use super::registers::{Mask, Registers, Row};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PathState {
    Ready,
    /// It seemed to be spinning, so it runs only when no path is ready.
    Yielded,
    /// At a collective or a barrier, waiting for other lanes of the warp.
    Gathering,
    /// At a barrier, waiting for other warps.
    AtBarrier,
    /// Waiting for its instruction's condition.
    Waiting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Path {
    pub lanes: Mask,
    pub pc: Pc,
    pub state: PathState,
    pub(super) rank: Rank,
    /// An index into the warp's frames.
    pub(super) frame: u32,
    /// How many calls deep it is.
    pub depth: u32,
}

/// One call, shared by the lanes that made it together.
#[derive(Clone, Debug, Hash)]
pub(super) struct Frame {
    pub function: FunctionId,
    /// The lanes that have not returned from it.
    pub lanes: Mask,
    pub caller: u32,
    pub call: Pc,
    /// Its part of local memory.
    pub base: u32,
    pub top: u32,
    /// The function's registers as an outer call of it left them.
    pub saved: Vec<Row>,
}

/// Where a warp's lanes are.
#[derive(Clone, Debug, Default)]
pub struct Paths {
    /// The path that goes next, when the choice has been made.
    pub(super) running: Option<Path>,
    pub(super) parked: Vec<Path>,
    /// The lanes that have not exited.
    pub live: Mask,
    pub(super) frames: Vec<Frame>,
    pub(super) free_frames: Vec<u32>,
    /// How many instructions the warp has executed.
    pub issued: u64,
    pub(super) spin: super::progress::Spin,
}

impl Paths {
    pub fn iter(&self) -> impl Iterator<Item = &Path> {
        self.running.iter().chain(&self.parked)
    }

    pub fn of_lane(&self, lane: usize) -> Option<&Path> {
        self.iter().find(|path| path.lanes & 1 << lane != 0)
    }

    pub(super) fn any(&self, state: PathState) -> bool {
        self.parked.iter().any(|path| path.state == state)
    }

    pub(super) fn is_at_barrier(&self) -> bool {
        self.parked.first().is_some_and(|path| path.state == PathState::AtBarrier)
    }

    /// Sets a path aside, joining it to any that is at the same point.
    #[inline]
    pub(super) fn park(&mut self, path: Path) {
        let can_run = |state| matches!(state, PathState::Ready | PathState::Yielded);
        let joins = |other: &&mut Path| {
            (other.pc, other.frame) == (path.pc, path.frame)
                && (other.state == path.state || can_run(other.state) && can_run(path.state))
        };
        match self.parked.iter_mut().find(joins) {
            Some(other) => *other = Path { lanes: other.lanes | path.lanes, rank: other.rank.min(path.rank), ..path },
            None => self.parked.push(path),
        }
    }

    /// Takes the path to run: the deepest in calls, then the lowest in rank; if none is ready, the first that yielded.
    #[inline]
    pub(super) fn choose(&mut self) -> Option<Path> {
        let ready = self.parked.iter().enumerate().filter(|(_, path)| path.state == PathState::Ready);
        let best = ready.min_by_key(|(_, path)| (!path.depth, path.rank)).map(|(index, _)| index);
        let index = best.or_else(|| self.parked.iter().position(|path| path.state == PathState::Yielded))?;
        let path = if index + 1 == self.parked.len() { self.parked.pop()? } else { self.parked.remove(index) };
        Some(Path { state: PathState::Ready, ..path })
    }

    /// The rank at which a path of this depth must make way for another.
    #[inline]
    pub(super) fn rival(&self, depth: u32) -> Rank {
        let rivals = self.parked.iter().filter(|path| path.state == PathState::Ready && path.depth == depth);
        rivals.map(|path| path.rank).min().unwrap_or(Rank::MAX)
    }

    /// Lets the warp's other paths go before the running one, which may be waiting for them.
    pub(super) fn rotate(&mut self) {
        if let Some(path) = self.running.take() {
            self.park(Path { state: PathState::Yielded, ..path });
        }
    }
}

#[derive(Clone, Debug)]
pub struct Warp {
    pub registers: Registers,
    pub local: LocalMemory,
    pub state: WarpState,
    pub paths: Paths,
}

impl Warp {
    pub(super) fn new(launch: &Launch) -> Self {
        let (local, state, paths) = Default::default();
        Self { registers: launch.new_registers(), local, state, paths }
    }

    pub fn heap_size(&self) -> usize {
        let frames = self.paths.frames.iter().map(|frame| size_of::<Frame>() + size_of_val(frame.saved.as_slice()));
        self.registers.heap_size() + self.local.size() as usize * super::LANES + frames.sum::<usize>()
    }
}

/// Puts the warp at the kernel's first instruction, whatever it ran before.
#[multiversion::multiversion(targets("x86_64+avx2"))]
pub(super) fn start(warp: &mut Warp, launch: &Launch, index: u32, block_values: &[u64]) {
    let (program, lanes) = (&launch.program, launch.threads_of(index));
    let kernel = &program.functions[0];
    launch.prepare_registers(&mut warp.registers, index, block_values);
    for &slot in &kernel.zeroed {
        warp.registers.fill(slot, 0, Mask::MAX);
    }
    warp.local.clear();
    warp.local.reserve(kernel.frame_size);
    warp.state = WarpState::default();
    let paths = &mut warp.paths;
    (paths.live, paths.issued, paths.spin) = (lanes, 0, Default::default());
    paths.running = Some(Path { lanes, pc: 0, state: PathState::Ready, rank: 0, frame: 0, depth: 0 });
    paths.parked.clear();
    paths.free_frames.clear();
    paths.frames.clear();
    paths.frames.push(Frame {
        function: FunctionId(0),
        lanes,
        caller: 0,
        call: 0,
        base: 0,
        top: kernel.frame_size,
        saved: Vec::new(),
    });
}
