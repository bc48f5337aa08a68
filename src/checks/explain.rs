//! What a trace knows of a finding's address and the checkers do not: its element, and the host's last write near it.

use super::report::{Finding, HostSide, Kind};
use crate::ptx::Type;
use crate::trace::host::{Action, HostLog};
use crate::trace::{Buffer, Trace, TraceError};

pub fn explain(trace: &Trace, finding: &mut Finding) -> Result<(), TraceError> {
    let Some(address) = finding.address else { return Ok(()) };
    name_element(trace, finding, address);
    if finding.kind == Kind::Uninitialised {
        finding.calls.extend(short_write(trace, trace.host_log()?, finding.launch, address));
        finding.gather_places();
    }
    Ok(())
}

/// Turns `in+1540` into `in+1540 (in[385])`, since an offset in bytes is easily taken for an index.
fn name_element(trace: &Trace, finding: &mut Finding, address: u64) {
    for buffer in trace.buffers.iter().filter(|buffer| buffer.ty.is_some_and(|ty| ty != Type::B8)) {
        let offset = address.wrapping_sub(buffer.address) as i64;
        let place = format!(" {}{offset:+}", buffer.name);
        if let Some(start) = finding.summary.find(&place) {
            let is_inside = buffer.lifetime.contains(&finding.launch) && (offset as u64) < buffer.size;
            let in_tensor = is_inside.then(|| trace.element_at(finding.launch, address)).flatten();
            let element = in_tensor.unwrap_or_else(|| element_beyond(buffer, offset));
            return finding.summary.insert_str(start + place.len(), &format!(" ({element})"));
        }
    }
}

/// The element that would be at an offset if the buffer's first dimension had no ends.
fn element_beyond(buffer: &Buffer, offset: i64) -> String {
    let view = buffer.view();
    let mut rest = offset.div_euclid(view.ty.size() as i64);
    let mut coordinates = Vec::new();
    for stride in view.strides.iter().map(|&stride| stride.max(1)) {
        coordinates.push(rest.div_euclid(stride));
        rest = rest.rem_euclid(stride);
    }
    format!("{}{coordinates:?}", view.name)
}

/// The host's last copy or set into the allocation that holds an address, if it left that address out.
fn short_write(trace: &Trace, log: &HostLog, launch: usize, address: u64) -> Option<HostSide> {
    let launched = log.launch(launch)?;
    let allocation = log.allocation(launched, address)?;
    let Action::Allocate { address: start, size, .. } = allocation.action else { return None };
    let since_allocation = log.events[..launched].iter().rev().take_while(|&event| !std::ptr::eq(event, allocation));
    let (event, written) = since_allocation.filter(|event| event.process == allocation.process).find_map(|event| {
        let (Action::Copy { to, .. } | Action::Set { to, .. }) = &event.action else { return None };
        (to.address.wrapping_sub(start) < size).then_some((event, to))
    })?;
    if written.rows().any(|row| row.contains(&address)) {
        return None;
    }
    let holds_it = |buffer: &&Buffer| buffer.lifetime.contains(&launch) && buffer.address == start;
    let name = &trace.buffers.iter().find(holds_it)?.name;
    let count = written.size.saturating_mul(written.row_count());
    let action = format!("the host's last write to `{name}` sets only {count} of its {size} bytes");
    Some(HostSide { action, stack: log.stack(event).to_vec() })
}
