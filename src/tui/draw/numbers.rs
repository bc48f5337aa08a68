//! The numbers of a matrix: as text that fits a cell, and summed up for a heat map.

use crate::debugger::expression::as_f64;
use crate::ptx::{Kind, Type};
use crate::trace::Scalar;
use crate::tui::state::Look;

/// How many characters a number has in the key of a heat map.
const KEY_WIDTH: usize = 6;

pub fn number(value: Scalar) -> f64 {
    as_f64(value).unwrap_or(value.bits as f64)
}

/// The width of a cell's text. Floats are rounded to fit, and integers get that of the longest of those `nearby`.
pub fn text_width(ty: Type, look: Look, nearby: impl Fn() -> Vec<Option<Scalar>>) -> usize {
    match (look, ty.kind(), ty.size()) {
        (_, Kind::Predicate, _) => 2,
        (Look::Hex, _, size) | (_, Kind::Bits, size) => 2 * size,
        (_, Kind::Float, size) => 7 + size / 2,
        (.., size) => {
            let largest = nearby().into_iter().flatten().map(|value| number(value).abs()).fold(1.0, f64::max);
            let digits_and_sign = largest.log10() as usize + 2;
            digits_and_sign.clamp(3, [4, 6, 11, 20][size.ilog2().min(3) as usize])
        }
    }
}

/// A float with as many digits as fit, or `None` if none do.
fn rounded(float: f64, width: usize) -> Option<String> {
    let is_plain = (1e-3..1e6).contains(&float.abs());
    let form = |digits| if is_plain { format!("{float:.digits$}") } else { format!("{float:.digits$e}") };
    (0..width).rev().map(form).find(|text| text.len() <= width)
}

pub fn cell_text(value: Scalar, look: Look, width: usize) -> String {
    let text = value.to_string();
    match (value.ty.kind(), value.float()) {
        (Kind::Predicate, _) => value.bits.to_string(),
        (kind, _) if look == Look::Hex || kind == Kind::Bits => format!("{:01$x}", value.bits, 2 * value.ty.size()),
        (_, Some(float)) if text.len() > width => rounded(float, width).unwrap_or(text),
        _ => text,
    }
}

/// The least and the greatest finite value in view.
#[derive(Default)]
pub struct ValueRange(Option<(f64, f64)>);

impl ValueRange {
    pub fn add(&mut self, value: f64) {
        if value.is_finite() {
            let (least, greatest) = self.0.unwrap_or((value, value));
            self.0 = Some((least.min(value), greatest.max(value)));
        }
    }

    /// How far a value lies from the least to the greatest, from 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        self.0
            .filter(|(least, greatest)| greatest > least)
            .map_or(0.0, |(least, greatest)| (value - least) / (greatest - least))
    }

    pub fn key(&self) -> String {
        let short = |value: f64| {
            let text = format!("{:?}", value as f32);
            if text.len() > KEY_WIDTH { rounded(value, KEY_WIDTH).unwrap_or(text) } else { text }
        };
        self.0.map_or_else(String::new, |(least, greatest)| format!("  ░ {} █ {}", short(least), short(greatest)))
    }
}

/// The elements that one cell of a heat map stands for.
#[derive(Default)]
pub struct Block {
    sum: f64,
    count: u64,
    /// A NaN comes before an infinity, and that before a negative one, which masks leave on purpose.
    non_finite: Option<f64>,
}

impl Block {
    pub fn add(&mut self, value: f64) {
        if value.is_finite() {
            self.sum += value;
            self.count += 1;
        } else if self.non_finite.is_none_or(|known| value.is_nan() || value > known) {
            self.non_finite = Some(value);
        }
    }

    /// Their mean, unless one is not finite: that must not be lost among the others.
    pub fn value(&self) -> Option<f64> {
        self.non_finite.or((self.count > 0).then(|| self.sum / self.count as f64))
    }
}
