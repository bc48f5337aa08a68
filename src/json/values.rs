//! Numbers, and trees of them.

use serde_json::{Value as Json, json};

use super::merged;
use crate::debugger::Displayed;
use crate::debugger::expression::{Content, Number, Unavailable, Value};
use crate::debugger::inspect::{MAX_EXAMINED, Variable};
use crate::ptx::Kind;
use crate::trace::Scalar;

/// Exact. JSON has no NaN and no infinity, so those are strings.
pub fn scalar(value: Scalar) -> Json {
    if let Some(halves) = value.halves() {
        return halves.into_iter().map(scalar).collect();
    }
    match (value.float(), value.ty.kind()) {
        (Some(float), _) if float.is_finite() => float.into(),
        (Some(_), _) => value.to_string().into(),
        (None, Kind::Predicate) => (value.bits != 0).into(),
        (None, Kind::Signed) => (value.ty.extend(value.bits) as i64).into(),
        (None, _) => value.bits.into(),
    }
}

pub fn hex(bits: u64) -> Json {
    format!("{bits:#x}").into()
}

/// The fields of a number that may not be there, in which case `why` says so.
pub fn number(number: Option<&Number>, why: Unavailable) -> Json {
    value(&number.map_or_else(|| Value::unavailable(String::new(), why), |number| Value::of(number.clone())))
}

pub fn variable(Variable { name, value: tree }: &Variable) -> Json {
    let mut fields = merged(json!({"name": name}), value(tree));
    let cuts = cuts(name, tree);
    if !cuts.is_empty() {
        fields["cut"] = cuts.into();
    }
    fields
}

pub fn displayed(Displayed { number, expression, value: found }: &Displayed) -> Json {
    let fields = found.as_ref().map_or_else(|cause| json!({"error": cause.to_string()}), value);
    merged(json!({"number": number, "name": expression}), fields)
}

/// The fields that say what a value is.
pub fn value(value: &Value) -> Json {
    let mut fields = json!({"value": content(&value.content), "text": value.to_string()});
    if !value.type_name.is_empty() {
        fields["type"] = value.type_name.as_str().into();
    }
    if let Some(address) = value.address {
        fields["address"] = hex(address);
    }
    if !value.shape.is_empty() {
        fields["shape"] = json!(value.shape);
    }
    if value.may_be_unset {
        fields["may_be_unset"] = true.into();
    }
    match &value.content {
        Content::Number(number) | Content::Pointer(number) => {
            fields["bits"] = hex(number.scalar.bits);
            if let Some(target) = &number.points_to {
                fields["points_to"] = target.as_str().into();
            }
            if let Some(element) = &number.element {
                fields["element"] = element.as_str().into();
            }
        }
        Content::Unavailable(why) => fields["unavailable"] = unavailable(*why).into(),
        Content::Bits128(_) | Content::Text(_) | Content::Array { .. } | Content::Record { .. } => {}
    }
    fields
}

fn unavailable(why: Unavailable) -> &'static str {
    match why {
        Unavailable::NotSetYet => "not-set-yet",
        Unavailable::NotHere => "not-here",
        Unavailable::UnknownType => "unknown-type",
        Unavailable::Unreadable => "unreadable",
    }
}

fn content(tree: &Content) -> Json {
    match tree {
        Content::Number(number) | Content::Pointer(number) => scalar(number.scalar),
        Content::Bits128(bits) => format!("{bits:#034x}").into(),
        Content::Text(text) => text.as_str().into(),
        Content::Unavailable(_) => Json::Null,
        Content::Array { elements, .. } => elements.iter().map(|element| content(&element.content)).collect(),
        Content::Record { members, .. } => {
            let key = |index: usize, name: &String| if name.is_empty() { format!("#{index}") } else { name.clone() };
            let members = members.iter().enumerate();
            members.map(|(index, (name, member))| (key(index, name), content(&member.content))).collect()
        }
    }
}

/// What was not read of a value, and of each of its parts, with the commands that read it.
fn cuts(name: &str, value: &Value) -> Vec<Json> {
    if !value.shape.is_empty() {
        let total = value.shape.iter().fold(1, |count: u64, &extent| count.saturating_mul(extent));
        let rest =
            (!is_whole(value)).then(|| cut(name, count_numbers(value), total, Some(format!("export {name} FILE.npy"))));
        return rest.into_iter().collect();
    }
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || "_.[]".contains(c));
    let whole = if is_plain { name.to_owned() } else { format!("({name})") };
    let mut cuts = Vec::new();
    let parts: Vec<(String, &Value)> = match &value.content {
        Content::Array { elements, length } => {
            let shown = elements.len();
            if (shown as u64) < *length {
                let rest = match elements.first().map(|element| &element.content) {
                    Some(Content::Number(_)) => {
                        let count = (length - shown as u64).min(MAX_EXAMINED);
                        format!("x/{count} &{whole}[{shown}]")
                    }
                    _ => format!("print {whole}[{shown}]"),
                };
                cuts.push(cut(name, shown, *length, Some(rest)));
            }
            elements.iter().enumerate().map(|(index, element)| (format!("{whole}[{index}]"), element)).collect()
        }
        Content::Record { members, count } => {
            cuts.extend((members.len() < *count).then(|| cut(name, members.len(), *count as u64, None)));
            // The members of a base class are named as the record's own.
            let path = |member: &str| if member.is_empty() { whole.clone() } else { format!("{whole}.{member}") };
            members.iter().map(|(member, value)| (path(member), value)).collect()
        }
        _ => Vec::new(),
    };
    for (path, part) in parts {
        if let Some((shown, total)) = extent(part).filter(|_| !is_whole(part)) {
            cuts.push(cut(&path, shown, total, Some(format!("print {path}"))));
        }
    }
    cuts
}

fn count_numbers(tensor: &Value) -> usize {
    match &tensor.content {
        Content::Array { elements, .. } => elements.iter().map(count_numbers).sum(),
        _ => 1,
    }
}

fn cut(of: &str, shown: usize, total: u64, rest: Option<String>) -> Json {
    json!({"of": of, "shown": shown, "total": total, "rest": rest})
}

/// How many parts of an array or a record were read, and how many it has.
fn extent(value: &Value) -> Option<(usize, u64)> {
    match &value.content {
        Content::Array { elements, length } => Some((elements.len(), *length)),
        Content::Record { members, count } => Some((members.len(), *count as u64)),
        _ => None,
    }
}

fn is_whole(value: &Value) -> bool {
    match &value.content {
        Content::Array { elements, length } => elements.len() as u64 == *length && elements.iter().all(is_whole),
        Content::Record { members, count } => {
            members.len() == *count && members.iter().all(|(_, member)| is_whole(member))
        }
        _ => true,
    }
}
