//! A launch without PTX, and its tensors before and after it.

use crate::debugger::inspect::{RecordedLaunch, RecordedTensor, Snapshot};
use crate::ptx::{Kind, Type};
use crate::trace::element_name;
use crate::trace::host::Frame;

fn snapshot(Snapshot { range, nans, infinities, .. }: &Snapshot, ty: Type) -> String {
    let number = |value: f64| match ty {
        Type::F64 => format!("{value:?}"),
        _ if ty.kind() == Kind::Float => format!("{:?}", value as f32),
        _ => format!("{value:.0}"),
    };
    let range =
        range.map(
            |(least, greatest)| {
                if least == greatest { number(least) } else { format!("{} to {}", number(least), number(greatest)) }
            },
        );
    let counted = |count: u64, what| (count > 0).then(|| format!("{count} {what}"));
    let parts: Vec<_> = [counted(*nans, "NaN"), counted(*infinities, "inf"), range].into_iter().flatten().collect();
    parts.join(", ")
}

/// A tensor's name, its type and shape, what the launch did to it, and what it then held.
pub fn recorded_columns(tensor: &RecordedTensor) -> [String; 4] {
    let change = match (&tensor.after, tensor.changed) {
        (None, _) => "result not recorded".into(),
        (_, 0) => "unchanged".into(),
        (_, count) => format!("{count} changed"),
    };
    let view = &tensor.view;
    let held = snapshot(tensor.after.as_ref().unwrap_or(&tensor.before), view.ty);
    [view.name.clone(), format!("{}{:?}", view.ty, view.shape), change, held]
}

pub fn recorded_launch(launch: &RecordedLaunch) -> Vec<String> {
    let RecordedLaunch { number, kernel, stack, tensors, left_out } = launch;
    let mut lines = vec![format!("Launch {number} ({kernel}) has no PTX, so it cannot be stepped. As recorded:")];
    lines.extend(Frame::users(stack).map(|frame| format!("  from {frame}")));
    for tensor in tensors {
        let [name, ty, change, held] = recorded_columns(tensor);
        lines.push(format!("  {name} {ty}: {change}{}{held}", if held.is_empty() { "" } else { "; " }));
        if let Some((index, after)) = tensor.notable.zip(tensor.after.as_ref())
            && let Some((old, new)) = tensor.element(&tensor.before, index).zip(tensor.element(after, index))
        {
            lines.push(format!("    {} was {old}, and is {new}", element_name(&name, index, &tensor.view.shape)));
        }
    }
    lines.extend(left_out.iter().map(|name| format!("  {name} is too large to be shown")));
    lines
}
