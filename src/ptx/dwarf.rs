//! The source variables and types that `-G` describes in DWARF.
//!
//! PTX has no addresses, so its DWARF refers to labels and symbols. Each is given a made-up address here, which gimli
//! carries through and [`Reader::symbol`] turns back into a name.

use std::sync::Arc;

use gimli::{AttributeValue, DwAt, EndianSlice, LittleEndian, Reader as _, UnitOffset, constants as dw};
use rustc_hash::FxHashMap;

use super::{Module, ParseError, SectionData, Type, little_endian};

/// A type in the source language.
#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    /// `void`, or a type that is not understood.
    Opaque,
    Scalar(Type),
    Pointer(Arc<Shape>),
    Reference(Arc<Shape>),
    Array(Arc<Shape>, u64),
    /// An index into [`DebugInfo::records`], since a record may point to itself.
    Record(usize),
}

#[derive(Clone, Debug, Default)]
pub struct Record {
    pub name: String,
    pub size: u64,
    pub members: Vec<Member>,
}

#[derive(Clone, Debug)]
pub struct Member {
    /// Empty for a base class or an anonymous union.
    pub name: String,
    pub offset: u64,
    pub shape: Shape,
}

/// The code between two labels.
pub type LabelRange = (String, String);

#[derive(Clone, Debug, PartialEq)]
pub enum VariableLocation {
    Register(String),
    /// At an offset from a PTX variable.
    Memory(String, u64),
    Constant(u64),
}

#[derive(Clone, Debug)]
pub struct SourceVariable {
    pub name: String,
    pub shape: Shape,
    /// Where it is visible; `None` for everywhere.
    pub scope: Option<LabelRange>,
    /// How many blocks and inlined calls enclose it.
    pub depth: usize,
    /// How many of those are inlined calls.
    pub inline_depth: usize,
    /// Where it is kept, everywhere in its scope or in a part.
    pub locations: Vec<(Option<LabelRange>, VariableLocation)>,
}

#[derive(Debug, Default)]
pub struct DebugInfo {
    pub records: Vec<Record>,
    pub variables: Vec<SourceVariable>,
}

type Bytes<'a> = EndianSlice<'a, LittleEndian>;
type Entry<'a> = gimli::DebuggingInformationEntry<Bytes<'a>>;

/// A made-up address holds a symbol's number above this bit, and an offset below it.
const SYMBOL_SHIFT: u32 = 32;
const MAX_TYPE_DEPTH: usize = 64;

impl DebugInfo {
    /// Empty for a module without variables. DWARF that is damaged gives what came before the damage.
    pub fn new(module: &Module) -> Result<Self, ParseError> {
        let strings = module.section("debug_str")?;
        let mut symbols = Vec::new();
        let mut linked = |name| module.section(name).map(|section| link(section, &strings, &mut symbols));
        let info = linked("debug_info")?;
        let abbreviations = linked("debug_abbrev")?;
        let location_lists = linked("debug_loc")?;
        let mut found = Self::default();
        let mut units = gimli::DebugInfo::new(&info, LittleEndian).units();
        while let Ok(Some(unit)) = units.next() {
            let Ok(abbreviations) = unit.abbreviations(&gimli::DebugAbbrev::new(&abbreviations, LittleEndian)) else {
                break;
            };
            let mut cursor = unit.entries(&abbreviations);
            let mut entries = Vec::new();
            while let Ok(Some(entry)) = cursor.next_dfs() {
                entries.push(entry.clone());
            }
            let strings = &strings;
            let location_lists = &*location_lists;
            let symbols = &*symbols;
            let shapes = FxHashMap::default();
            Reader { unit, entries: &entries, strings, location_lists, symbols, shapes, found: &mut found }
                .read_variables();
        }
        Ok(found)
    }

    pub fn size_of(&self, shape: &Shape) -> u64 {
        match shape {
            Shape::Opaque => 1,
            Shape::Scalar(ty) => ty.size() as u64,
            Shape::Pointer(_) | Shape::Reference(_) => 8,
            Shape::Array(element, length) => self.size_of(element).saturating_mul(*length),
            Shape::Record(index) => self.records[*index].size,
        }
    }

    pub fn name_of(&self, shape: &Shape) -> String {
        match shape {
            Shape::Opaque => "void".into(),
            Shape::Scalar(ty) => ty.to_string(),
            Shape::Pointer(target) => self.name_of(target) + "*",
            Shape::Reference(target) => self.name_of(target) + "&",
            Shape::Array(element, length) => {
                let inner = self.name_of(element);
                let (base, extents) = inner.split_at(inner.find('[').unwrap_or(inner.len()));
                format!("{base}[{length}]{extents}")
            }
            Shape::Record(index) => self.records[*index].name.clone(),
        }
    }
}

/// A section's bytes with its references filled in.
fn link(mut section: SectionData, strings: &SectionData, symbols: &mut Vec<String>) -> Vec<u8> {
    for used in section.symbols {
        let value = match strings.labels.get(&used.name).or(section.labels.get(&used.name)) {
            Some(&offset) => offset as u64,
            None if used.name.starts_with('.') => 0,
            None => {
                symbols.push(used.name);
                (symbols.len() as u64) << SYMBOL_SHIFT
            }
        };
        let field = &mut section.bytes[used.offset..][..used.size];
        let addend = little_endian(field);
        field.copy_from_slice(&value.wrapping_add(addend).to_le_bytes()[..used.size]);
    }
    section.bytes
}

struct Reader<'r, 'a> {
    unit: gimli::UnitHeader<Bytes<'a>>,
    /// In the order of their offsets, each followed by its descendants.
    entries: &'r [Entry<'a>],
    strings: &'r SectionData,
    location_lists: &'r [u8],
    symbols: &'r [String],
    shapes: FxHashMap<UnitOffset, Shape>,
    found: &'r mut DebugInfo,
}

impl<'r, 'a> Reader<'r, 'a> {
    fn read_variables(&mut self) {
        let mut enclosing: Vec<&Entry> = Vec::new();
        for entry in self.entries {
            enclosing.retain(|outer| outer.depth() < entry.depth());
            match entry.tag() {
                dw::DW_TAG_subprogram | dw::DW_TAG_lexical_block | dw::DW_TAG_inlined_subroutine => {
                    enclosing.push(entry)
                }
                dw::DW_TAG_variable | dw::DW_TAG_formal_parameter => {
                    let scope = enclosing.iter().rev().find_map(|outer| self.range(outer));
                    // The entries of a function that was only inlined are patterns for its instances.
                    if scope.is_some() || enclosing.is_empty() {
                        let inline_depth =
                            enclosing.iter().filter(|outer| outer.tag() == dw::DW_TAG_inlined_subroutine).count();
                        let name = self.name(entry);
                        let shape = self.shape_of(entry, 0);
                        let locations = self.locations(entry);
                        self.found.variables.push(SourceVariable {
                            name,
                            shape,
                            scope,
                            depth: enclosing.len(),
                            inline_depth,
                            locations,
                        });
                    }
                }
                _ => {}
            }
        }
    }

    fn symbol(&self, address: u64) -> Option<(String, u64)> {
        let name = self.symbols.get(((address >> SYMBOL_SHIFT) as usize).checked_sub(1)?)?;
        Some((name.clone(), address % (1 << SYMBOL_SHIFT)))
    }

    fn range(&self, entry: &Entry) -> Option<LabelRange> {
        let label = |name| match entry.attr_value(name)? {
            AttributeValue::Addr(address) => Some(self.symbol(address)?.0),
            _ => None,
        };
        Some((label(dw::DW_AT_low_pc)?, label(dw::DW_AT_high_pc)?))
    }

    fn referred(&self, value: AttributeValue<Bytes<'a>>) -> Option<usize> {
        let offset = match value {
            AttributeValue::UnitRef(offset) => offset,
            AttributeValue::DebugInfoRef(offset) => offset.to_unit_offset(&self.unit)?,
            _ => return None,
        };
        self.entries.binary_search_by_key(&offset, Entry::offset).ok()
    }

    /// An attribute of the entry, or of the one that it is an instance of.
    fn inherited(&self, entry: &Entry<'a>, name: DwAt) -> Option<AttributeValue<Bytes<'a>>> {
        let origin = || self.entries[self.referred(entry.attr_value(dw::DW_AT_abstract_origin)?)?].attr_value(name);
        entry.attr_value(name).or_else(origin)
    }

    fn name(&self, entry: &Entry<'a>) -> String {
        match self.inherited(entry, dw::DW_AT_name) {
            Some(AttributeValue::String(name)) => name.to_string_lossy().into_owned(),
            Some(AttributeValue::DebugStrRef(offset)) => self.strings.string(offset.0).unwrap_or_default(),
            _ => String::new(),
        }
    }

    fn children(&self, index: usize) -> impl Iterator<Item = &'r Entry<'a>> + use<'r, 'a> {
        let depth = self.entries[index].depth();
        self.entries[index + 1..]
            .iter()
            .take_while(move |entry| entry.depth() > depth)
            .filter(move |entry| entry.depth() == depth + 1)
    }

    /// The type that an entry's `DW_AT_type` names.
    fn shape_of(&mut self, user: &Entry<'a>, depth: usize) -> Shape {
        let index = self.inherited(user, dw::DW_AT_type).and_then(|value| self.referred(value));
        let Some(index) = index.filter(|_| depth < MAX_TYPE_DEPTH) else { return Shape::Opaque };
        let entry = &self.entries[index];
        if let Some(known) = self.shapes.get(&entry.offset()) {
            return known.clone();
        }
        let number = |entry: &Entry, name| entry.attr(name).and_then(gimli::Attribute::udata_value);
        let size = number(entry, dw::DW_AT_byte_size).unwrap_or(0);
        let scalar = |kind: &str| {
            Type::from_name(&format!("{kind}{}", size.saturating_mul(8))).map_or(Shape::Opaque, Shape::Scalar)
        };
        match entry.tag() {
            dw::DW_TAG_base_type => match entry.attr_value(dw::DW_AT_encoding) {
                Some(AttributeValue::Encoding(dw::DW_ATE_float)) => scalar("f"),
                Some(AttributeValue::Encoding(dw::DW_ATE_signed | dw::DW_ATE_signed_char)) => scalar("s"),
                Some(AttributeValue::Encoding(dw::DW_ATE_boolean)) => Shape::Scalar(Type::Pred),
                _ => scalar("u"),
            },
            dw::DW_TAG_enumeration_type => scalar("s"),
            dw::DW_TAG_pointer_type => Shape::Pointer(self.shape_of(entry, depth + 1).into()),
            dw::DW_TAG_reference_type | dw::DW_TAG_rvalue_reference_type => {
                Shape::Reference(self.shape_of(entry, depth + 1).into())
            }
            dw::DW_TAG_array_type => {
                let length = |range| {
                    number(range, dw::DW_AT_count)
                        .or(number(range, dw::DW_AT_upper_bound).map(|last| last.wrapping_add(1)))
                };
                let lengths: Vec<_> =
                    self.children(index).take(MAX_TYPE_DEPTH).map(|range| length(range).unwrap_or(0)).collect();
                lengths
                    .into_iter()
                    .rfold(self.shape_of(entry, depth + 1), |inner, length| Shape::Array(inner.into(), length))
            }
            dw::DW_TAG_structure_type | dw::DW_TAG_class_type | dw::DW_TAG_union_type => {
                self.record(index, size, depth)
            }
            _ => self.shape_of(entry, depth + 1),
        }
    }

    fn record(&mut self, index: usize, size: u64, depth: usize) -> Shape {
        let entry = &self.entries[index];
        let number = self.found.records.len();
        let name = self.name(entry);
        // CUDA's half types are structs around their bits.
        match name.as_str() {
            "__half" => return Shape::Scalar(Type::F16),
            "__nv_bfloat16" => return Shape::Scalar(Type::Bf16),
            _ => {}
        }
        self.found.records.push(Record { name, size, members: Vec::new() });
        self.shapes.insert(entry.offset(), Shape::Record(number));
        let is_field = |child: &&Entry| {
            matches!(child.tag(), dw::DW_TAG_member | dw::DW_TAG_inheritance) && !child.has_attr(dw::DW_AT_declaration)
        };
        for child in self.children(index).filter(is_field) {
            let offset =
                child.attr(dw::DW_AT_data_member_location).map_or(Some(0), |place| match place.exprloc_value() {
                    Some(mut expression) => (expression.0.read_u8() == Ok(dw::DW_OP_plus_uconst.0))
                        .then(|| expression.0.read_uleb128().ok())?,
                    None => place.udata_value(),
                });
            // A bit field or a virtual base has no plain place, so it shows as unknown and not as a wrong value.
            let is_plain = offset.is_some() && !child.has_attr(dw::DW_AT_bit_size);
            let shape = if is_plain { self.shape_of(child, depth + 1) } else { Shape::Opaque };
            let member = Member { name: self.name(child), offset: offset.unwrap_or(0), shape };
            self.found.records[number].members.push(member);
        }
        Shape::Record(number)
    }

    fn locations(&self, entry: &Entry<'a>) -> Vec<(Option<LabelRange>, VariableLocation)> {
        let everywhere =
            |location: Option<VariableLocation>| location.map(|location| (None, location)).into_iter().collect();
        let Some(attribute) = entry.attr(dw::DW_AT_location) else {
            let constant = entry.attr(dw::DW_AT_const_value);
            return everywhere(
                constant
                    .and_then(|value| value.udata_value().or(value.sdata_value().map(|bits| bits as u64)))
                    .map(VariableLocation::Constant),
            );
        };
        if let Some(expression) = attribute.exprloc_value() {
            return everywhere(self.location(expression.0));
        }
        let start = match attribute.value() {
            AttributeValue::LocationListsRef(offset) => offset.0,
            other => other.udata_value().map_or(usize::MAX, |offset| offset as usize),
        };
        let mut list = Bytes::new(self.location_lists.get(start..).unwrap_or_default(), LittleEndian);
        let mut next = || {
            let first = self.symbol(list.read_u64().ok()?)?.0;
            let last = self.symbol(list.read_u64().ok()?)?.0;
            let length = list.read_u16().ok()?;
            Some(self.location(list.split(length.into()).ok()?).map(|location| (Some((first, last)), location)))
        };
        std::iter::from_fn(&mut next).flatten().collect()
    }

    /// gimli cannot evaluate these: the operand of `DW_OP_regx` is a register's name in ASCII.
    fn location(&self, mut expression: Bytes) -> Option<VariableLocation> {
        let mut location = match gimli::DwOp(expression.read_u8().ok()?) {
            dw::DW_OP_regx => {
                let name = expression.read_uleb128().ok()?.to_be_bytes();
                VariableLocation::Register(String::from_utf8_lossy(&name).trim_start_matches('\0').into())
            }
            dw::DW_OP_addr => {
                self.symbol(expression.read_u64().ok()?).map(|(name, offset)| VariableLocation::Memory(name, offset))?
            }
            _ => return None,
        };
        while let Ok(operation) = expression.read_u8() {
            match (gimli::DwOp(operation), &mut location) {
                (dw::DW_OP_plus_uconst, VariableLocation::Memory(_, offset)) => {
                    *offset = offset.wrapping_add(expression.read_uleb128().ok()?)
                }
                _ => return None,
            }
        }
        Some(location)
    }
}
