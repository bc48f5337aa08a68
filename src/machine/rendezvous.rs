//! Instructions at which lanes wait: for the rest of their mask, for other warps, or for a condition.

use smallvec::SmallVec;

use super::barrier::{BARRIERS, Tally};
use super::flow::{Barrier, Collective, Flow, Reduction};
use super::observer::{Event, Observer};
use super::op::Outcome;
use super::registers::{LANES, Mask, first_lane, lanes_of};
use super::turn::{Then, Turn};
use super::warp::{Path, PathState};
use super::{Cause, Fault};

type Group = SmallVec<[Path; 4]>;

fn lanes_in(paths: &[Path]) -> Mask {
    paths.iter().fold(0, |lanes, path| lanes | path.lanes)
}

impl<'a, O: Observer> Turn<'a, '_, O> {
    fn flow(&self, path: &Path) -> &'a Flow {
        &self.program.controls[path.pc as usize].flow
    }

    /// The live lanes that these lanes must meet.
    #[inline]
    fn members(&self, collective: &Collective, lanes: Mask) -> Mask {
        let Some(members) = collective.members else { return self.paths.live };
        let masks = self.cx.registers.read(members);
        lanes_of(lanes).fold(0, |all, lane| all | masks[lane]) & self.paths.live
    }

    #[inline(always)]
    pub fn meet(&mut self, path: &mut Path, collective: &Collective) -> Outcome<Then> {
        if path.lanes != self.paths.live && self.members(collective, path.lanes) & !path.lanes != 0 {
            path.state = PathState::Gathering;
            self.paths.park(*path);
            return Ok(Then::Choose);
        }
        self.cx.partners = path.lanes;
        self.run_op(path.pc, path.lanes)?;
        *path = self.advanced(path);
        Ok(Then::Continue)
    }

    #[inline]
    pub fn reach_barrier(&mut self, path: &mut Path, barrier: &Barrier) -> Outcome<Then> {
        let (id, lane) = (self.barrier_id(barrier, path), first_lane(path.lanes));
        let threads = barrier.threads.map(|threads| self.cx.registers.lane(threads, lane));
        if id >= BARRIERS || threads.is_some_and(|threads| !threads.is_multiple_of(LANES as u32)) {
            return Err(Cause::Illegal("a barrier's number must be below 16, and its count a multiple of 32".into())
                .in_lane(lane));
        }
        let is_whole = path.lanes == self.paths.live;
        if is_whole {
            self.arrive(barrier, &[*path]);
            if !barrier.waits {
                *path = self.advanced(path);
                return Ok(Then::Continue);
            }
        }
        path.state = if is_whole { PathState::AtBarrier } else { PathState::Gathering };
        self.paths.park(*path);
        Ok(Then::Choose)
    }

    fn barrier_id(&self, barrier: &Barrier, path: &Path) -> usize {
        self.cx.registers.lane(barrier.id, first_lane(path.lanes)) as usize
    }

    /// The whole warp arrives at a barrier of its block.
    #[inline]
    fn arrive(&mut self, barrier: &Barrier, paths: &[Path]) {
        let mut said = Tally::default();
        for path in paths {
            if let Flow::Barrier(own) = self.flow(path)
                && let Some((_, vote, _)) = own.reduction
            {
                said.threads += path.lanes.count_ones();
                said.ayes += (path.lanes & vote.lanes(self.cx.registers)).count_ones();
            }
        }
        let threads = barrier.threads.map(|threads| self.cx.registers.lane(threads, first_lane(paths[0].lanes)));
        let (id, waits) = (self.barrier_id(barrier, &paths[0]), barrier.waits);
        self.tell_event(&paths[0], Event::Arrive { barrier: id, threads, waits });
        if self.barriers.arrive(id, self.cx.warp.warp, threads, waits, said) {
            self.tell_event(&paths[0], Event::Open { barrier: id });
        }
    }

    /// Lets each set of gathering paths that is complete go on.
    pub fn gather(&mut self) -> Result<(), Box<Fault>> {
        let gathering = |path: &&Path| path.state == PathState::Gathering;
        while let Some(group) = self.paths.parked.iter().filter(gathering).find_map(|path| self.complete_group(path)) {
            match self.flow(&group[0]) {
                Flow::Barrier(barrier) => {
                    self.arrive(barrier, &group);
                    if barrier.waits {
                        self.paths.parked.iter_mut().for_each(|path| path.state = PathState::AtBarrier);
                        break;
                    }
                }
                _ => self.run_together(&group)?,
            }
            self.release(&group);
        }
        Ok(())
    }

    /// `first` and the paths that it waits for, if they have all come.
    fn complete_group(&self, first: &Path) -> Option<Group> {
        let mask = |collective: &Collective, lane: usize| self.members(collective, 1 << lane);
        let meets = |other: &Path| match (self.flow(first), self.flow(other)) {
            // Lanes that are busy with another mask have yet to come.
            (Flow::Collective(a), Flow::Collective(b)) => {
                a.kind == b.kind
                    && lanes_of(first.lanes).any(|own| lanes_of(other.lanes).any(|lane| mask(a, own) == mask(b, lane)))
            }
            (Flow::Barrier(a), Flow::Barrier(b)) => self.barrier_id(a, first) == self.barrier_id(b, other),
            _ => false,
        };
        let mut group = Group::from_slice(&[*first]);
        loop {
            let wanted = group.iter().fold(0, |wanted, path| match self.flow(path) {
                Flow::Collective(collective) => wanted | self.members(collective, path.lanes),
                _ => self.paths.live,
            });
            let missing = wanted & !lanes_in(&group);
            if missing == 0 {
                return Some(group);
            }
            let next = self.paths.parked.iter().find(|path| path.lanes & missing != 0)?;
            group.push(Some(*next).filter(|next| next.state == PathState::Gathering && meets(next))?);
        }
    }

    /// Runs a collective whose lanes may be at different instructions, with different registers.
    fn run_together(&mut self, group: &[Path]) -> Result<(), Box<Fault>> {
        let shared_operand = |turn: &Self, path| match turn.flow(path) {
            Flow::Collective(collective) => collective.shared_operand,
            _ => None,
        };
        self.cx.partners = lanes_in(group);
        let mut offered = [0; LANES];
        for path in group {
            if let Some(slot) = shared_operand(self, path) {
                lanes_of(path.lanes).for_each(|lane| offered[lane] = self.cx.registers.get(slot, lane));
            }
        }
        let mut done = 0;
        for path in group {
            let here = group.iter().filter(|other| other.pc == path.pc).fold(0, |lanes, other| lanes | other.lanes);
            if here & done != 0 {
                continue;
            }
            done |= here;
            // For as long as the op runs, its own operand holds what the lanes elsewhere offer.
            let (slot, mut swapped) = (shared_operand(self, path), offered);
            let mut swap = |turn: &mut Self| {
                for (slot, lane) in lanes_of(turn.cx.partners & !here).filter_map(|lane| Some((slot?, lane))) {
                    let old = turn.cx.registers.get(slot, lane);
                    turn.cx.registers.set(slot, lane, std::mem::replace(&mut swapped[lane], old));
                }
            };
            swap(self);
            let outcome = self.run_op(path.pc, here);
            swap(self);
            outcome.map_err(|trap| self.fault(path.pc, *trap))?;
        }
        Ok(())
    }

    /// Moves parked paths past the instruction that they waited at.
    fn release(&mut self, group: &[Path]) {
        let lanes = lanes_in(group);
        self.paths.parked.retain(|path| path.lanes & lanes == 0);
        for path in group {
            if self.is_observed(path.pc) {
                self.tell_after(path, path.lanes, self.clock.saturating_sub(1));
            }
            self.paths.park(self.advanced(path));
        }
    }

    /// At the start of a turn, lets go the paths whose wait is over. Returns the one to run, if that is plain.
    #[inline(always)]
    pub fn wake(&mut self) -> Result<Option<Path>, Box<Fault>> {
        if self.paths.parked.is_empty() {
            return Ok(None);
        }
        if let Some(tally) = self.barriers.take_release(self.cx.warp.warp) {
            // The usual case: the whole warp, at a plain barrier.
            if let [path] = self.paths.parked[..]
                && matches!(self.flow(&path), Flow::Barrier(barrier) if barrier.reduction.is_none())
                && !self.is_observed(path.pc)
            {
                self.paths.parked.clear();
                return Ok(Some(self.advanced(&path)));
            }
            let group = Group::from_slice(&self.paths.parked);
            for path in &group {
                if let Flow::Barrier(barrier) = self.flow(path)
                    && let Some((reduction, _, result)) = barrier.reduction
                {
                    let value = match reduction {
                        Reduction::Count => tally.ayes,
                        Reduction::All => (tally.ayes == tally.threads).into(),
                        Reduction::Any => (tally.ayes != 0).into(),
                    };
                    self.cx.registers.fill(result, value.into(), path.lanes);
                }
            }
            self.release(&group);
        } else if self.paths.running.is_none() && self.paths.any(PathState::Waiting) {
            self.retry_waiting()?;
        }
        Ok(None)
    }

    fn retry_waiting(&mut self) -> Result<(), Box<Fault>> {
        for path in Group::from_slice(&self.paths.parked) {
            if let (PathState::Waiting, Flow::Wait(condition)) = (path.state, self.flow(&path))
                && condition(&mut self.cx, path.lanes)
            {
                self.run_op(path.pc, path.lanes).map_err(|trap| self.fault(path.pc, *trap))?;
                self.release(&[path]);
            }
        }
        Ok(())
    }
}
