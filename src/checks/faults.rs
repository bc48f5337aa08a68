//! What the machine itself refuses: bad accesses, failed assertions, traps and deadlock.
//!
//! A deadlock among threads that all wait is reported as the misuse that it comes from.

use super::finding::{Draft, Findings, Key, Kind, Part};
use super::site::{Role, Sites};
use super::spot::{Spot, Spots};
use crate::machine::{Cause, Fault, Machine, Pc, WarpId, WarpStatus, first_lane};

pub fn report(fault: &Fault, machine: &Machine, sites: &Sites, findings: &mut Findings) {
    let (launch, position, lane) = (&*machine.launch, fault.position, fault.lane);
    let spot = spot_of(machine, position.warp, lane, &mut findings.spots).unwrap_or(Spot(fault.pc));
    let side = |action: String| Part::new(spot, position.warp, lane, action);
    let (mut kind, mut waiters) = (Kind::from_name(fault.cause.kind()).unwrap_or(Kind::Illegal), Vec::new());
    if let Cause::Deadlock(_) = fault.cause {
        waiters = stuck_threads(fault, machine, &mut findings.spots);
        let waits_at = |roles: &[Role]| waiters.iter().any(|&(pc, _)| roles.contains(&sites.at(pc).role));
        let barriers = [Role::BlockBarrier, Role::ClusterWait];
        let meetings = [Role::Collective, Role::WarpBarrier];
        // Where a thread spins, the others wait for good reason.
        if waits_at(&meetings) && !waiters.iter().any(|(_, side)| side.action == SPINS) {
            kind = Kind::WarpMask;
        } else if waiters.iter().all(|&(pc, _)| barriers.contains(&sites.at(pc).role)) {
            kind = Kind::Barrier;
        }
    }
    findings.add(launch, Key::error(kind, spot), position, || {
        let (summary, sides) = match fault.cause.bad_access() {
            Some(access) => (access.to_string(), vec![side(format!("makes this {}", access.kind))]),
            None if waiters.is_empty() => (fault.cause.to_string(), vec![side("stops here".into())]),
            None => (fault.cause.to_string(), waiters.into_iter().map(|(_, side)| side).collect()),
        };
        Draft { summary, position, lane, sides }
    });
}

fn spot_of(machine: &Machine, id: WarpId, lane: usize, spots: &mut Spots) -> Option<Spot> {
    let WarpStatus::Started(warp) = machine.warp(id) else { return None };
    let mut inward = warp.stack(lane).into_iter().rev().map(|frame| frame.pc);
    let outermost = Spot(inward.next()?);
    Some(inward.fold(outermost, |call, pc| spots.under(call, pc)))
}

const SPINS: &str = "loops for ever";

/// One thread for each instruction at which the fault's cluster is stuck, the fault's own first.
fn stuck_threads(fault: &Fault, machine: &Machine, spots: &mut Spots) -> Vec<(Pc, Part)> {
    let (launch, mut found) = (&*machine.launch, Vec::<(Pc, Part)>::new());
    let cluster = launch.cluster_of(fault.position.warp.block).0;
    let blocks = (0..launch.cluster.volume() as u32).map(|rank| launch.block_of(cluster, rank));
    let warps = blocks.flat_map(|block| (0..launch.warps_per_block()).map(move |warp| WarpId { block, warp }));
    for id in [fault.position.warp].into_iter().chain(warps) {
        let WarpStatus::Started(warp) = machine.warp(id) else { continue };
        for path in warp.paths.iter() {
            let spot = spot_of(machine, id, first_lane(path.lanes), spots).unwrap_or(Spot(path.pc));
            if found.iter().all(|(_, known)| known.spot != spot) {
                let action = path.wait(&launch.program).map_or(SPINS.into(), |wait| format!("waits {wait}"));
                let action = action.replace("their", "its");
                found.push((path.pc, Part::new(spot, id, first_lane(path.lanes), action)));
            }
        }
    }
    found.sort_by_key(|&(pc, _)| pc != fault.pc);
    found
}
