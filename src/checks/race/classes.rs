//! What kind of access each instruction makes, as far as races go.

use fixedbitset::FixedBitSet;

use crate::checks::site::{Role, Scope, Site, Sites};
use crate::machine::{Asynchrony, BarrierUse};
use crate::ptx::Operand;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Class {
    /// `None` for a weak access.
    pub scope: Option<Scope>,
    pub is_atomic: bool,
    pub is_volatile: bool,
    /// A volatile load that cannot be polling a flag: its value is never tested, or it is of shared memory and in no loop.
    pub is_volatile_data: bool,
    /// A load whose value is the first guess of a compare-and-swap.
    pub seeds_swap: bool,
    pub is_product: bool,
    pub is_invalidation: bool,
    /// It is served where all multiprocessors see the same.
    pub bypasses_cache: bool,
}

pub fn classify(sites: &Sites) -> Vec<Class> {
    let tested = tested_registers(sites);
    let guesses = guessed_registers(sites);
    // Compilers put a copy of a loop's first round before it.
    let is_volatile_load = |site: &Site| site.role == Role::Load && site.has("volatile");
    let looping = (0..).zip(&sites.all).filter(|&(pc, site)| is_volatile_load(site) && sites.reaches(pc, pc));
    let polled: Vec<_> = looping.map(|(_, site)| site.syntax.operands.get(1)).collect();
    let class = |site: &Site| {
        let (scope, is_atomic) = match site.info.asynchrony {
            Some(Asynchrony::Barrier(BarrierUse::Initialise | BarrierUse::Invalidate)) => (None, false),
            Some(Asynchrony::Barrier(_)) => (Some(Scope::Cluster), true),
            Some(_) if site.has("reduce") || site.opcode() == "red" => (Some(Scope::Device), true),
            Some(_) => (None, false),
            None => (site.scope, site.role == Role::Atomic),
        };
        let is_volatile = site.has("volatile");
        let is_read_once = site.has("shared") && !polled.contains(&site.syntax.operands.get(1));
        let is_data = is_read_once || site.info.writes.iter().all(|id| !tested[id.0 as usize]);
        let bypasses_cache = scope.is_some() || site.role != Role::Load || site.has("cg") || site.has("cv");
        let seeds_swap = site.role == Role::Load && site.info.writes.iter().any(|id| guesses[id.0 as usize]);
        let (is_volatile_data, is_product) = (is_volatile_load(site) && is_data, site.opcode() == "wgmma");
        let is_invalidation = matches!(site.info.asynchrony, Some(Asynchrony::Barrier(BarrierUse::Invalidate)));
        Class {
            scope,
            is_atomic,
            is_volatile,
            is_volatile_data,
            seeds_swap,
            is_product,
            is_invalidation,
            bypasses_cache,
        }
    };
    sites.all.iter().map(class).collect()
}

/// Whether a store is to a variable that a debug build keeps on the stack.
fn is_in_frame(site: &Site) -> bool {
    matches!(site.syntax.operands.first(), Some(Operand::Address { base: Some("%SP"), .. }))
}

/// The registers whose values may reach a comparison, or go where they cannot be followed.
fn tested_registers(sites: &Sites) -> FixedBitSet {
    let mut tested = FixedBitSet::with_capacity(sites.program.registers.len());
    let mut has_changed = sites.all.iter().any(|site| site.has("volatile"));

    while std::mem::take(&mut has_changed) {
        for site in sites.all.iter().rev() {
            let may_be_frame = site.role == Role::Store && is_in_frame(site);
            let tests = matches!(site.opcode(), "setp" | "set" | "brx") || site.role == Role::Parameter || may_be_frame;
            if tests || site.role != Role::Load && site.info.writes.iter().any(|id| tested[id.0 as usize]) {
                has_changed |= site.info.reads.iter().fold(false, |any, id| !tested.put(id.0 as usize) | any);
            }
        }
    }
    tested
}

/// The registers whose values may be copied to what an `atom.cas` expects.
fn guessed_registers(sites: &Sites) -> FixedBitSet {
    let mut guessed = FixedBitSet::with_capacity(sites.program.registers.len());
    let swaps = sites.all.iter().filter(|site| site.has("cas"));
    guessed.extend(swaps.filter_map(|site| Some(site.operand(2).register()?.0 as usize)));
    // In a debug build the operation is behind a call.
    let callees = &sites.all[sites.program.functions[0].code.end as usize..];
    if callees.iter().any(|site| site.has("cas")) {
        let arguments = sites.all.iter().filter(|site| site.role == Role::Parameter).flat_map(|site| &site.info.reads);
        guessed.extend(arguments.map(|id| id.0 as usize));
    }
    let mut has_changed = !guessed.is_clear();
    while std::mem::take(&mut has_changed) {
        for site in sites.all.iter().rev().filter(|site| matches!(site.opcode(), "mov" | "cvt" | "selp")) {
            if site.info.writes.iter().any(|id| guessed[id.0 as usize]) {
                has_changed |= site.info.reads.iter().fold(false, |any, id| !guessed.put(id.0 as usize) | any);
            }
        }
    }
    guessed
}
