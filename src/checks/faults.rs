//! What the machine itself refuses: bad accesses, failed assertions, traps and deadlock.
//!
//! A deadlock among threads that all wait is reported as the misuse that it comes from.

use super::calling_context::{CallingContext, CallingContexts};
use super::checkers::own_buffer;
use super::code::{Category, Code};
use super::report::{Draft, DraftSide, FindingKey, Findings, Fix, Kind};
use crate::ir::{AddressSpace, Pc, RESERVED_SHARED};
use crate::machine::{BadAccess, Cause, Fault, Launch, Machine, Memory, WarpId, WarpStatus, first_lane};
use crate::trace::Trace;
use crate::trace::host::FreedByte;

/// A thread that stands for all that are stuck at one instruction.
struct StuckThread {
    context: CallingContext,
    pc: Pc,
    warp: WarpId,
    lane: usize,
    /// What it waits for; `None` if it spins.
    wait: Option<&'static str>,
}

pub fn report(fault: &Fault, machine: &Machine, memory: &Memory, trace: &Trace, code: &Code, findings: &mut Findings) {
    let Fault { position, lane, .. } = *fault;
    let context = context_of(machine, position.warp, lane, &mut findings.contexts).unwrap_or(CallingContext(fault.pc));
    let stuck = match fault.cause {
        Cause::Deadlock(_) => stuck_threads(fault, machine, &mut findings.contexts),
        _ => Vec::new(),
    };
    let mut kind = misuse(&stuck, code).or(Kind::from_name(fault.cause.kind())).unwrap_or(Kind::Illegal);
    let mut access = fault.cause.bad_access().cloned();
    if let (Kind::OutOfBounds, Some(access)) = (kind, &mut access) {
        // Looking is slow, and an instruction can fault very often, so its first bad access stands for all.
        let is_known = |&kind: &Kind| findings.has(FindingKey::error(kind, context));
        let known = [Kind::OutOfBounds, Kind::UseAfterFree].into_iter().find(is_known);
        kind = known.unwrap_or_else(|| attribute(access, fault.pc, &machine.launch, memory, trace, code));
    }
    let mut summary = fault.cause.to_string();
    // A wait for such a block ends in a deadlock, or in a trap if it is bounded.
    let lacks_room = machine.is_card_full() && machine.clusters_waiting() > 0;
    if lacks_room {
        let (fitting, all) = (machine.launch.most_resident_blocks(), machine.launch.grid.volume());
        summary += &format!("; at most {fitting} of the {all} blocks fit on the card at once");
    }
    findings.add(&machine.launch, FindingKey::error(kind, context), position, || {
        if let Some(access) = access {
            let draft = Draft::new(context, position, lane, access.to_string(), format!("makes this {}", access.kind));
            return explain_address(draft, kind, access.address, trace, &machine.launch);
        }
        let mut draft = Draft::new(context, position, lane, summary, "stops here");
        if !stuck.is_empty() {
            draft.sides = stuck.iter().map(side_of).collect();
        }
        Draft { fix: (lacks_room && kind == Kind::Deadlock).then_some(Fix::LaunchCooperatively), ..draft }
    });
}

/// For an access outside all buffers, the machine names the nearest, which may have nothing to do with it. This names
/// the buffer that its pointer came from, or else the freed allocation that it lies in, and gives the kind of defect.
fn attribute(access: &mut BadAccess, pc: Pc, launch: &Launch, memory: &Memory, trace: &Trace, code: &Code) -> Kind {
    if let Some(buffer) = own_buffer(launch, code, memory, pc, access.kind) {
        access.symbolised = buffer.describe(access.address);
    } else if let Some(FreedByte { name, offset }) = trace.freed_before(launch.number, access.address) {
        access.symbolised = format!("byte {offset} of {}, which has been freed", name.unwrap_or("an allocation"));
        return Kind::UseAfterFree;
    }
    Kind::OutOfBounds
}

/// Adds what the generic address of a bad access shows.
fn explain_address(mut draft: Draft, kind: Kind, address: u64, trace: &Trace, launch: &Launch) -> Draft {
    let is_shared_offset =
        u32::try_from(address).is_ok_and(|offset| offset >= RESERVED_SHARED && launch.shared_range().contains(&offset));
    match launch.program.layout.space_of(address) {
        // A null pointer with an index gives such a number too, so this is only a guess.
        AddressSpace::Global if is_shared_offset => {
            draft.summary += "; that may be an address in shared memory, used as a global one";
            draft.with_fix(Fix::ConvertAddress)
        }
        AddressSpace::Global if trace.is_host_memory(launch.number, address) => {
            draft.summary += "; that is the host's ordinary memory, which kernels cannot reach";
            draft.with_fix(Fix::CopyToDevice)
        }
        AddressSpace::Global => draft.with_address(address),
        AddressSpace::Cluster if kind == Kind::OutOfBounds => draft.with_fix(Fix::SizeSharedMemory),
        _ => draft,
    }
}

/// The kind of a deadlock that comes from a wrong barrier or mask. Where a thread spins, the rest wait for good reason.
fn misuse(stuck: &[StuckThread], code: &Code) -> Option<Kind> {
    let mut categories = stuck.iter().map(|thread| Category::of(code.at(thread.pc)));
    if stuck.is_empty() || stuck.iter().any(|thread| thread.wait.is_none()) {
        None
    } else if categories.clone().any(|category| matches!(category, Category::WarpCollective | Category::WarpBarrier)) {
        Some(Kind::WarpMask)
    } else {
        categories
            .all(|category| matches!(category, Category::BlockBarrier | Category::ClusterWait))
            .then_some(Kind::Barrier)
    }
}

fn side_of(thread: &StuckThread) -> DraftSide {
    // The machine words a wait for several threads.
    let action = thread.wait.map_or("loops for ever".into(), |wait| format!("waits {}", wait.replace("their", "its")));
    DraftSide::new(thread.context, thread.warp, thread.lane, action)
}

fn context_of(machine: &Machine, id: WarpId, lane: usize, contexts: &mut CallingContexts) -> Option<CallingContext> {
    let WarpStatus::Started(warp) = machine.warp(id) else { return None };
    let mut inward = warp.stack(lane).into_iter().rev().map(|frame| frame.pc);
    let outermost = CallingContext(inward.next()?);
    Some(inward.fold(outermost, |call, pc| contexts.under(call, pc)))
}

/// One thread for each instruction at which the fault's cluster is stuck, the fault's own first.
fn stuck_threads(fault: &Fault, machine: &Machine, contexts: &mut CallingContexts) -> Vec<StuckThread> {
    let launch = &*machine.launch;
    let cluster = launch.cluster_of(fault.position.warp.block).0;
    let blocks = (0..launch.cluster.volume() as u32).map(|rank| launch.block_of(cluster, rank));
    let warps = blocks.flat_map(|block| (0..launch.warps_per_block()).map(move |warp| WarpId { block, warp }));
    let mut stuck = Vec::<StuckThread>::new();
    for id in [fault.position.warp].into_iter().chain(warps) {
        let WarpStatus::Started(warp) = machine.warp(id) else { continue };
        for split in warp.splits.iter() {
            let lane = first_lane(split.lanes);
            let context = context_of(machine, id, lane, contexts).unwrap_or(CallingContext(split.pc));
            if stuck.iter().all(|known| known.context != context) {
                stuck.push(StuckThread { context, pc: split.pc, warp: id, lane, wait: split.wait(&launch.program) });
            }
        }
    }
    stuck.sort_by_key(|thread| thread.pc != fault.pc);
    stuck
}
