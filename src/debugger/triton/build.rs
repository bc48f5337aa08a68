//! Reading a marked build. `src/python/startup/_wys/markers.py` writes it, and describes its markers.

use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::NoTiles;
use crate::machine::memory::Variables;
use crate::machine::{Launch, LaunchConfig, Options, Pc, Program, RegisterId, Slot, SourceLine, lower};
use crate::ptx::{Module, Type};
use crate::trace::{DataFile, Dim3, ModuleId, Scalar, Shape, Trace, element_count};

/// Triton's own limit on a tile is 2^20 elements.
const MAX_ELEMENTS: u64 = 1 << 24;

/// The first line of a marked build.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum FirstLine {
    Build(Header),
    /// With its cause.
    Failure(String),
}

#[derive(Deserialize)]
pub struct Header {
    /// Bytes of dynamic shared memory.
    shared: u32,
    threads: u32,
    /// The param that points to scratch memory, counted from 1 at the last. Each build uses that memory in its own way.
    #[serde(default)]
    pub scratch: Option<usize>,
    pub sites: Vec<Site>,
}

/// What a marker stands for.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Site {
    /// The start of a function.
    Call {
        function: String,
    },
    /// The place after a call.
    Return(()),
    Statement(Lines),
    /// An element of a variable that has just been assigned.
    Tensor {
        name: String,
        #[serde(rename = "type")]
        ty: Type,
        shape: Vec<u64>,
        pointee: Option<Type>,
    },
    Constant {
        name: String,
        #[serde(rename = "type")]
        ty: Type,
        value: String,
    },
    Other {
        name: String,
        text: String,
    },
}

/// The lines of one statement.
#[derive(Clone, Debug, Deserialize)]
pub struct Lines {
    #[serde(deserialize_with = "shared_text")]
    pub file: Arc<str>,
    pub line: u32,
    pub last_line: u32,
}

fn shared_text<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Arc<str>, D::Error> {
    String::deserialize(deserializer).map(Arc::from)
}

#[derive(Clone, Copy)]
pub struct Marker {
    pub site: usize,
    /// The registers with an element's bits, and with its place in the tile.
    pub value: Option<Slot>,
    pub index: Option<Slot>,
}

pub struct MarkedBuild {
    pub header: Arc<Header>,
    pub program: Arc<Program>,
    /// For each instruction.
    pub markers: Vec<Option<Marker>>,
}

impl Lines {
    /// `file` is the end of a path.
    pub fn contains(&self, file: &str, line: u32) -> bool {
        (self.line..=self.last_line).contains(&line) && Path::new(&*self.file).ends_with(file)
    }

    pub fn first(&self) -> SourceLine {
        SourceLine { file: self.file.to_string(), line: self.line }
    }
}

/// A constexpr, from Python's `repr` of it.
pub fn constant(ty: Type, text: &str) -> Option<Scalar> {
    match (ty, text.parse::<i64>()) {
        (Type::F64, _) => Scalar::from_float(ty, text.parse().ok()?),
        (_, Ok(value)) => Some(Scalar::new(ty, value as u64)),
        (_, Err(_)) => Some(Scalar::new(Type::U64, text.parse().ok()?)),
    }
}

fn unusable(cause: impl ToString) -> NoTiles {
    NoTiles::Unusable(cause.to_string())
}

impl Header {
    pub fn read(text: &str) -> Result<Self, NoTiles> {
        let line = text.lines().next().unwrap_or_default().trim_start_matches('/');
        let header = match serde_json::from_str(line).map_err(unusable)? {
            FirstLine::Build(header) => header,
            FirstLine::Failure(cause) => return Err(NoTiles::NotBuilt(cause)),
        };
        let is_sound = |site: &Site| match site {
            Site::Tensor { shape, .. } => element_count(shape).is_some_and(|count| (1..=MAX_ELEMENTS).contains(&count)),
            Site::Statement(lines) => (1..=lines.last_line).contains(&lines.line),
            _ => true,
        };
        if header.sites.iter().all(is_sound) { Ok(header) } else { Err(unusable("it has an impossible tile or line")) }
    }

    pub fn statements(&self) -> impl Iterator<Item = &Lines> {
        self.sites.iter().filter_map(|site| if let Site::Statement(lines) = site { Some(lines) } else { None })
    }

    /// The names of all variables, in all functions.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.sites.iter().filter_map(|site| match site {
            Site::Tensor { name, .. } | Site::Constant { name, .. } | Site::Other { name, .. } => Some(name.as_str()),
            Site::Call { .. } | Site::Return(()) | Site::Statement(_) => None,
        })
    }
}

impl MarkedBuild {
    /// Lowers it to run on the memory of the kernel's `own` build.
    pub fn read(file: &DataFile, own: &Program, fuse: bool) -> Result<Self, NoTiles> {
        let text = file.text().map_err(unusable)?;
        let header = Header::read(&text)?;
        let module = Arc::new(Module::parse(file.name(), text).map_err(unusable)?);
        let variables = Variables::with_layout(own.layout, module.clone());
        // The variables, which are tables and the formats of `device_print`, are those that the own build has loaded.
        let own_variables = Variables::with_layout(own.layout, own.module.clone());
        let is_shared_with_own = |(index, variable): (usize, &crate::ptx::Variable)| {
            let own_address = || own_variables.index(&variable.name).and_then(|index| own_variables.address(index));
            variables.address(index).is_none_or(|address| own_address() == Some(address))
        };
        if !module.variables().iter().enumerate().all(is_shared_with_own) {
            return Err(unusable("its module has other variables than the kernel's"));
        }
        let kernel = module.kernel(&own.kernel().name).ok_or_else(|| unusable("it is that of another kernel"))?;
        let program = lower(&variables, kernel, Options { fuse, keep_registers: true }).map_err(unusable)?;
        let markers = find_markers(&program, header.sites.len())?;
        Ok(Self { header: header.into(), program: program.into(), markers })
    }

    pub fn is_marker(&self, pc: Pc) -> bool {
        self.markers[pc as usize].is_some()
    }

    /// The register with the element of a marker.
    pub fn value_register(&self, pc: Pc) -> Option<RegisterId> {
        let slot = self.markers[pc as usize]?.value?;
        self.program.function_at(pc).register_ids().find(|&id| self.program.slot(id) == slot)
    }

    /// A trace in which every launch of a module runs this build.
    pub fn in_place_of_own(&self, trace: &Trace, module: ModuleId) -> Trace {
        let mut marked = trace.with_module(module, self.program.module.clone());
        for launch in marked.launches.iter_mut().filter(|launch| launch.module == module) {
            launch.shared = self.header.shared;
            launch.block = Dim3([self.header.threads, 1, 1]);
        }
        marked
    }

    /// The same launch as `own`, of this build.
    pub fn launch(&self, own: &Launch) -> Result<Arc<Launch>, NoTiles> {
        let sizes = |program: &Program| Vec::from_iter(program.kernel().params.iter().map(|param| param.size()));
        if sizes(&self.program) != sizes(&own.program) {
            return Err(unusable("it takes other params than the kernel"));
        }
        let block = Dim3([self.header.threads, 1, 1]);
        let cluster = own.has_explicit_cluster.then_some(own.cluster);
        let config = LaunchConfig {
            shape: Shape::of(self.program.kernel(), own.grid, block, cluster).map_err(unusable)?,
            dynamic_shared: self.header.shared,
            number: own.number,
            module: own.module,
            cooperative: own.cooperative,
            card: own.card,
            params: own.params().to_vec(),
        };
        Launch::with_config(self.program.clone(), config).map(Arc::new).map_err(unusable)
    }
}

fn find_markers(program: &Program, sites: usize) -> Result<Vec<Option<Marker>>, NoTiles> {
    let mut markers = vec![None; program.instructions.len()];
    let text = program.module.text();
    for function in &program.functions {
        let slots: FxHashMap<&str, Slot> =
            function.register_ids().map(|id| (program.register(id).name.as_str(), program.slot(id))).collect();
        for pc in function.code.clone() {
            let line = text[program.instruction(pc).span.start..].lines().next().unwrap_or_default();
            let Some((_, comment)) = line.split_once("// wys ") else { continue };
            let bad = || unusable(format!("line {} is no marker", program.instruction(pc).line));
            let mut words = comment.split_whitespace();
            let site = words.next().and_then(|site| site.parse().ok()).filter(|&site| site < sites).ok_or_else(bad)?;
            let mut register = || words.next().map(|name| slots.get(name).copied().ok_or_else(bad)).transpose();
            markers[pc as usize] = Some(Marker { site, value: register()?, index: register()? });
        }
    }
    Ok(markers)
}
