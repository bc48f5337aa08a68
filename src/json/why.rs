//! The tree that `why` gives.

use serde_json::{Value as Json, json};

use super::{answers, stops, values};
use crate::debugger::why::{AddressParam, Compared, Derivation, Remark, Role, Row, RowText, Unknown};
use crate::trace::Scalar;

pub fn derivation(derivation: &Derivation) -> Json {
    json!({"rows": derivation.rows.iter().zip(derivation.texts()).map(row).collect::<Json>()})
}

fn row((row, text): (&Row, RowText)) -> Json {
    let site = row.site.as_ref();
    json!({
        "depth": row.depth,
        "role": match row.role {
            Role::Value => "value",
            Role::Condition => "condition",
            Role::Address => "address",
        },
        "head": text.head,
        "name": row.name,
        "value": row.value.map(values::scalar),
        "type": row.value.map(|value| value.ty.to_string()),
        "comparisons": comparisons(&row.comparisons),
        "position": row.moment.as_ref().map(stops::position),
        "block": site.map(|site| site.thread.block),
        "thread": site.map(|site| site.thread.thread),
        "ptx_line": site.map(|site| site.ptx_line),
        "source": site.and_then(|site| site.source.as_ref()),
        "text": site.map(|site| &site.text),
        "remarks": row.remarks.iter().map(remark).collect::<Json>(),
    })
}

fn comparisons(comparisons: &[Compared]) -> Json {
    comparisons.iter().map(|compared| pair([compared.left, compared.right])).collect()
}

fn pair(pair: [Scalar; 2]) -> Json {
    pair.into_iter().map(values::scalar).collect()
}

fn remark(remark: &Remark) -> Json {
    let fields = match remark {
        Remark::OneOf { count, least, greatest } => json!({
            "kind": "one-of",
            "count": count,
            "least": least.map(values::scalar),
            "greatest": greatest.map(values::scalar),
        }),
        Remark::OneOfElements { count, slice } => json!({"kind": "one-of", "count": count, "slice": slice}),
        Remark::InProduct { row, column } => json!({"kind": "in-product", "row": row, "column": column}),
        Remark::Sum { terms, zeros, largest } => {
            json!({"kind": "sum", "count": terms, "zeros": zeros, "largest": largest.iter().copied().map(pair).collect::<Json>()})
        }
        Remark::ChosenBy(compared) => json!({"kind": "chosen-by", "comparisons": comparisons(compared)}),
        Remark::Uses(uses) => {
            let named =
                |(name, value): &(String, Option<Scalar>)| json!({"name": name, "value": value.map(values::scalar)});
            json!({"kind": "uses", "inputs": uses.iter().map(named).collect::<Json>()})
        }
        Remark::AddressUses(params) => {
            let named = |AddressParam { name, value, source }: &AddressParam| json!({"name": name, "value": values::scalar(*value), "source": source});
            json!({"kind": "address-uses", "inputs": params.iter().map(named).collect::<Json>()})
        }
        Remark::StagedThrough(site) => json!({"kind": "staged-through", "source": site.source}),
        Remark::OpenedAt { index, is_same_value: true } => json!({"kind": "same-value", "row": index + 1}),
        Remark::OpenedAt { index, is_same_value: false } => json!({"kind": "same-line", "row": index + 1}),
        Remark::Literal(value) => json!({"kind": "literal", "value": values::scalar(*value)}),
        Remark::MovedCode => json!({"kind": "moved-code"}),
        Remark::MaybeUnfinished => json!({"kind": "maybe-unfinished"}),
        Remark::NotOpened => json!({"kind": "not-opened"}),
        Remark::InputsLeftOut(count) => json!({"kind": "inputs-left-out", "count": count}),
        Remark::FirstNonFinite { instructions, began_here } => {
            json!({"kind": "first-non-finite", "count": instructions, "began_here": began_here})
        }
        Remark::OutsideView { view, count, element } => {
            json!({"kind": "outside-view", "view": view, "count": count, "element": element})
        }
        Remark::InLaunch { launch, kernel } => json!({"kind": "other-launch", "launch": launch, "kernel": kernel}),
        Remark::InBlock(block) => json!({"kind": "other-block", "block": block}),
        Remark::WrotePart { bytes } => json!({"kind": "wrote-part", "count": bytes}),
        Remark::Differs => json!({"kind": "differs"}),
        Remark::WrittenOutside(writer) => json!({"kind": "written-outside", "writer": answers::outside_writer(writer)}),
        Remark::Unknown(Unknown::Unset) => json!({"kind": "unset"}),
        Remark::Unknown(Unknown::Edited) => json!({"kind": "edited"}),
        Remark::Unknown(Unknown::Forgotten | Unknown::TooMany | Unknown::Opaque) => json!({"kind": "not-followed"}),
    };
    super::merged(fields, json!({"text": remark.to_string()}))
}
