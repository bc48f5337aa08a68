//! Runs of loads that the checkers judge at one go.
//!
//! Unrolled code loads many elements through a few registers, with nothing between them that could change a verdict. So
//! at the first load of such a stretch, each checker is asked about all that is read through each register. If none
//! objects, the loads run unobserved. Otherwise each is checked as any other access is.

use std::rc::Rc;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashSet;

use super::site::{Role, Site, Sites, Source};
use super::touch::{Area, Regions, extremes, extremes_of_words};
use crate::machine::memory::{Address, AddressSpace};
use crate::machine::{Lanes, Pc, Step, Width};
use crate::ptx::Operand;

#[derive(Clone, Copy)]
pub struct Load {
    pub pc: Pc,
    pub offset: i64,
    pub size: usize,
}

/// The loads of a stretch that have one base.
pub struct Group {
    at: Address,
    loads: Rc<[Load]>,
    /// From the base, the first byte that they read and the one after the last.
    reach: [i64; 2],
}

/// What a warp is about to read by the loads of a group.
pub struct Reads<'r> {
    pub loads: &'r Rc<[Load]>,
    /// The low 32 bits of each lane's base.
    pub bases: &'r Lanes<u32>,
    pub area: Area,
    /// As in a [`super::touch::Touch`]. Not all bytes between the two ends need be read.
    pub base: u64,
    pub start: usize,
    pub end: usize,
}

impl Group {
    /// `None` unless all lanes stay inside one area. `room` is scratch space.
    #[inline]
    pub fn reads<'r>(&'r self, step: &'r Step, regions: &Regions, room: &'r mut Lanes<u32>) -> Option<Reads<'r>> {
        let (launch, registers, slot) = (step.warp.launch, step.warp.registers, self.at.base);
        let (bases, [low, high]) = if slot.width == Width::Word {
            let bases = registers.read::<u32>(slot.typed());
            (bases, extremes_of_words(bases, step.active).map(u64::from))
        } else {
            let ends = extremes(registers.read::<u64>(slot.typed()), step.active, room);
            (&*room, ends)
        };
        let (first, last) = (low.checked_add_signed(self.reach[0])?, high.checked_add_signed(self.reach[1])?);
        let (area, base, start, end) = if self.at.space == AddressSpace::Shared {
            let is_inside = first >= launch.program.static_shared.start.into() && last <= launch.shared_end().into();
            is_inside.then_some((Area::Shared(0), launch.program.layout.shared, first, last))?
        } else {
            let index = regions.index_of(first)?;
            let (base, size) = (regions.0[index].address, regions.0[index].size);
            (last - base <= size).then_some((Area::Global(index), base, first - base, last - base))?
        };
        Some(Reads { loads: &self.loads, bases, area, base, start: start as usize, end: end as usize })
    }
}

pub struct Stretches {
    /// For each instruction, the groups of the stretch that it begins.
    pub groups: Vec<Vec<Group>>,
    /// The loads that are in any stretch.
    pub members: FixedBitSet,
}

/// The name of a plain load's base, its operand and its size, if it could be in a stretch.
fn plain_load<'p>(site: &Site<'p>, is_clustered: bool) -> Option<(&'p str, Address, usize)> {
    let at = site.info.address.filter(|_| site.role == Role::Load && site.scope.is_none())?;
    let &Operand::Address { base: Some(name), .. } = site.syntax.operands.get(1)? else { return None };
    // Any other base is worked out only when the load runs.
    let is_at_hand = match site.operand(1) {
        Source::Register(_, slot) => slot == at.base && !site.has("const"),
        _ => at.space == AddressSpace::Shared,
    };
    let is_known = at.space == AddressSpace::Global || at.space == AddressSpace::Shared && !is_clustered;
    let length = [("v2", 2), ("v4", 4), ("v8", 8)].into_iter().find(|(name, _)| site.has(name)).map_or(1, |v| v.1);
    let is_near = i32::try_from(at.offset as i64).is_ok();
    (is_at_hand && is_known && is_near).then_some((name, at, length * site.ty().size()))
}

/// A group so far, with its base as a register and by name.
type Gathered<'p> = (Source, &'p str, Address, Vec<Load>);

impl Stretches {
    pub fn new(sites: &Sites, is_clustered: bool) -> Self {
        let (program, count) = (sites.program, sites.all.len());
        let (mut members, mut joins) = (FixedBitSet::with_capacity(count), FixedBitSet::with_capacity(count + 1));
        let kernel = program.functions[0].code.clone();
        for pc in kernel.clone() {
            joins.extend(program.successors(pc).into_iter().filter(|&next| next != pc + 1).map(|next| next as usize));
        }
        let mut found: Vec<Vec<Gathered>> = vec![Vec::new(); count];
        // The first load of the stretch that is still open, its space, and the registers written since.
        let (mut open, mut written) = (None, FxHashSet::default());
        for (pc, site) in kernel.zip(&sites.all) {
            let load = plain_load(site, is_clustered);
            open = open.filter(|_| !joins[pc as usize] && (load.is_none() || site.info.guard.is_none()));
            if let Some((name, at, size)) = load {
                let base = site.operand(1);
                let is_ready = base.register().is_none_or(|id| !written.contains(&id));
                let head = open.filter(|&(_, space)| is_ready && space == at.space).map_or(pc, |(head, _)| head);
                if head == pc {
                    written.clear();
                }
                let (groups, load) = (&mut found[head as usize], Load { pc, offset: at.offset as i64, size });
                match groups.iter_mut().find(|group| (group.0, group.1) == (base, name)) {
                    Some((.., loads)) => loads.push(load),
                    None => groups.push((base, name, at, vec![load])),
                }
                members.insert(pc as usize);
                open = site.info.guard.is_none().then_some((head, at.space));
            }
            written.extend(site.info.writes.iter().copied());
            let is_inert = matches!(site.role, Role::Other | Role::Load | Role::Parameter) && site.scope.is_none();
            open = open.filter(|_| is_inert && sites.goes_straight_on(pc));
        }
        let group = |(.., at, loads): Gathered| {
            let widen =
                |[low, high]: [i64; 2], load: &Load| [low.min(load.offset), high.max(load.offset + load.size as i64)];
            Group { at, reach: loads.iter().fold([i64::MAX, i64::MIN], widen), loads: loads.into() }
        };
        Self { groups: found.into_iter().map(|groups| groups.into_iter().map(group).collect()).collect(), members }
    }
}
