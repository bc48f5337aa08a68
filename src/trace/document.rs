//! `trace.yaml` exactly as it is written, before any name in it is resolved.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, MapAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Dim3, Loss, Scalar, ViewEntry};
use crate::numeric::texture;
use crate::ptx::{Kind, Type};

/// The newest format that this build reads, and the one that it writes.
pub const VERSION: u32 = 1;

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Document {
    pub version: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub device: Option<Device>,
    /// Whether it was recorded without a GPU, so that its results are the interpreter's own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub interpreted: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub sources: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub source_hashes: BTreeMap<String, String>,
    /// The file that holds the host log.
    #[serde(default, skip_serializing_if = "is_default")]
    pub host: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub streamed: bool,
    /// What the user should know about the whole recording.
    #[serde(default, skip_serializing_if = "is_default")]
    pub notes: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub losses: Vec<Loss>,
    pub launches: Vec<LaunchEntry>,
}

impl Document {
    /// Every file that it names, as often as it names it.
    pub fn file_names(&self) -> impl Iterator<Item = &str> {
        let modules = self.launches.iter().map(|launch| &launch.module).filter(|name| !name.is_empty());
        let patches = self.launches.iter().flat_map(|launch| launch.before.iter().chain(launch.after.iter().flatten()));
        let marked = self.launches.iter().flat_map(|launch| &launch.marked);
        let texts = self.sources.values().chain(&self.host).chain(modules).chain(marked);
        texts.chain(patches.map(|patch| &patch.file)).map(String::as_str)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Device {
    pub name: String,
    pub sm: Option<u32>,
    pub multiprocessors: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LaunchEntry {
    /// Empty if, and only if, there is a `no_ptx`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub module: String,
    /// The marked build of a Triton kernel.
    #[serde(default, skip_serializing_if = "is_default")]
    pub marked: Option<String>,
    pub kernel: String,
    /// Why the launch has no PTX, and so cannot be run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub no_ptx: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub notes: Vec<String>,
    pub grid: Dim3,
    pub block: Dim3,
    #[serde(default, skip_serializing_if = "is_default")]
    pub shared: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cluster: Option<Dim3>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cooperative: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stack: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub heap: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub variables: Option<VariableArea>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub free: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub alloc: Vec<Alloc>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub before: Vec<Patch>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub views: Vec<ViewEntry>,
    #[serde(default)]
    pub params: Vec<Param>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tensor_maps: Vec<TensorMap>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub textures: Option<Vec<texture::Object>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub depth: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub after: Option<Vec<Patch>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stdout: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub fault: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub left_running: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub end: bool,
}

/// The addresses at which the interpreter had a module's variables while it recorded.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct VariableArea {
    pub address: u64,
    pub size: u64,
}

impl VariableArea {
    /// The constants come first, and the globals start this far in.
    pub const ROOM_FOR_CONSTANTS: u64 = 1 << 20;

    pub fn overlaps(self, address: u64, size: u64) -> bool {
        self.address < address.saturating_add(size) && address < self.address.saturating_add(self.size)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Alloc {
    pub name: String,
    pub size: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub address: Option<u64>,
    #[serde(default, rename = "type", skip_serializing_if = "is_default")]
    pub ty: Option<Type>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub shape: Vec<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub pooled: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Patch {
    #[serde(default, skip_serializing_if = "is_default")]
    pub buffer: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub symbol: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub offset: u64,
    pub file: String,
}

/// The opaque bytes of a `CUtensorMap`, and the arguments of `cuTensorMapEncodeTiled` that made them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TensorMap {
    #[serde(with = "hex")]
    pub bytes: Vec<u8>,
    #[serde(rename = "type")]
    pub element_type: u32,
    pub address: u64,
    pub dims: Vec<u64>,
    pub strides: Vec<u64>,
    #[serde(rename = "box")]
    pub box_dims: Vec<u32>,
    pub element_strides: Vec<u32>,
    pub interleave: u32,
    pub swizzle: u32,
    pub l2_promotion: u32,
    pub oob_fill: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Param {
    Scalar(Scalar),
    Pointer { buffer: String, offset: i64 },
    Bytes(Vec<u8>),
}

impl Serialize for Param {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        match self {
            Self::Scalar(scalar) => match (scalar.float(), scalar.ty.kind()) {
                // Text cannot say which NaN it is.
                (Some(value), _) if value.is_nan() => map.serialize_entry("bytes", &hex::encode(scalar.to_bytes()))?,
                (Some(value), _) => map.serialize_entry(&scalar.ty, &value)?,
                (_, Kind::Signed) => map.serialize_entry(&scalar.ty, &(scalar.ty.extend(scalar.bits) as i64))?,
                _ => map.serialize_entry(&scalar.ty, &scalar.bits)?,
            },
            Self::Pointer { buffer, offset } => {
                // The offset comes first, so that a trace which is cut between the two has no valid pointer.
                if *offset != 0 {
                    map.serialize_entry("offset", offset)?;
                }
                map.serialize_entry("ptr", buffer)?;
            }
            Self::Bytes(bytes) => map.serialize_entry("bytes", &hex::encode(bytes))?,
        }
        map.end()
    }
}

impl<'de> Deserialize<'de> for Param {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(ParamVisitor)
    }
}

struct ParamVisitor;

impl<'de> Visitor<'de> for ParamVisitor {
    type Value = Param;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a param such as {s32: 7}, {ptr: x, offset: 16} or {bytes: \"0a1b\"}")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Param, M::Error> {
        let mut values = Vec::new();
        let mut given_offset = None;
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "offset" => given_offset = Some(map.next_value()?),
                "ptr" => values.push(Param::Pointer { buffer: map.next_value()?, offset: 0 }),
                "bytes" => {
                    values.push(Param::Bytes(hex::decode(map.next_value::<String>()?).map_err(de::Error::custom)?))
                }
                _ => values.push(Param::Scalar(scalar(&key, &mut map)?)),
            }
        }
        match (values.pop(), values.is_empty(), given_offset) {
            (Some(Param::Pointer { buffer, .. }), true, Some(offset)) => Ok(Param::Pointer { buffer, offset }),
            (Some(param), true, None) => Ok(param),
            _ => Err(de::Error::invalid_value(de::Unexpected::Map, &self)),
        }
    }
}

fn scalar<'de, M: MapAccess<'de>>(key: &str, map: &mut M) -> Result<Scalar, M::Error> {
    let unknown = || de::Error::custom(format!("unknown kind of param `{key}`; expected a type, `ptr` or `bytes`"));
    let ty = Type::from_name(key).filter(|ty| (8..=64).contains(&ty.bits())).ok_or_else(unknown)?;
    if ty.kind() == Kind::Float {
        return Scalar::from_float(ty, map.next_value()?).ok_or_else(unknown);
    }
    let value: i128 = map.next_value()?;
    Scalar::from_integer(ty, value).ok_or_else(|| de::Error::custom(format!("{value} does not fit in {ty}")))
}
