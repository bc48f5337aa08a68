//! The `.section` blocks that hold debug information.

use nom::Parser;
use nom::branch::alt;
use nom::combinator::{cut, opt, recognize};
use nom::multi::separated_list1;
use nom::sequence::{preceded, terminated};
use rustc_hash::FxHashMap;

use super::Type;
use super::constant::{integer_expression, natural};
use super::token::{Parsed, dotted, identifier, refused, skip_blanks, symbol};

/// A section's bytes. Where it names a label or symbol that it does not define, they hold only the offset from that.
#[derive(Debug, Default)]
pub struct SectionData {
    pub bytes: Vec<u8>,
    pub labels: FxHashMap<String, usize>,
    pub symbols: Vec<SymbolUse>,
}

#[derive(Debug)]
pub struct SymbolUse {
    pub offset: usize,
    pub size: usize,
    pub name: String,
}

impl SectionData {
    /// The C string at `offset`.
    pub fn string(&self, offset: usize) -> Option<String> {
        let text = std::ffi::CStr::from_bytes_until_nul(self.bytes.get(offset..)?).ok()?;
        Some(text.to_string_lossy().into_owned())
    }

    pub(super) fn append<'a>(&mut self, input: &'a str) -> Parsed<'a, ()> {
        let mut rest = skip_blanks(input);
        while !rest.is_empty() {
            if let Ok((after, label)) = terminated(identifier, symbol(":")).parse(rest) {
                self.labels.insert(label.into(), self.bytes.len());
                rest = skip_blanks(after);
                continue;
            }
            let (after, name) = dotted(rest)?;
            let Some(size) = Type::from_name(name).map(Type::size).filter(|&size| size <= 8) else {
                return refused(rest, ".b8, .b16, .b32 or .b64");
            };
            let (after, values) = cut(separated_list1(symbol(","), datum)).parse(after)?;
            for (name, value) in values {
                self.symbols.extend(name.map(|name| SymbolUse { offset: self.bytes.len(), size, name: name.into() }));
                self.bytes.extend_from_slice(&value.to_le_bytes()[..size]);
            }
            rest = skip_blanks(after);
        }
        Ok((rest, ()))
    }
}

/// A number, `label`, `label+4`, or `end-start`, which is kept whole as a name.
fn datum(input: &str) -> Parsed<'_, (Option<&str>, i64)> {
    let name = alt((recognize((identifier, opt((symbol("-"), identifier)))), recognize(dotted)));
    let relative = (name.map(Some), opt(preceded(symbol("+"), natural)).map(|offset| offset.unwrap_or(0)));
    alt((relative, integer_expression.map(|value| (None, value)))).parse(skip_blanks(input))
}
