//! A parsed module: its text, its outline, and its parts on demand.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::outline::{Outline, outline};
use super::token::{Parsed, offset_in};
use super::{Function, Initial, Place, SectionData, Statement, Type, Variable, body, initializer};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}:{line}: {message}")]
pub struct ParseError {
    pub file: String,
    pub line: u32,
    pub message: String,
}

#[derive(Debug)]
pub struct Module {
    name: String,
    text: String,
    line_starts: Vec<usize>,
    outline: Outline,
    /// Definitions win over prototypes, and aliases lead to their originals.
    function_indices: FxHashMap<String, usize>,
    /// Definitions win over `.extern` declarations.
    variable_indices: FxHashMap<String, usize>,
    debug_strings: OnceLock<Option<SectionData>>,
}

impl Module {
    /// Parses the outline of `text`. `name` is what errors call the module.
    pub fn parse(name: impl Into<String>, text: String) -> Result<Self, ParseError> {
        let line_starts = [0].into_iter().chain(memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1)).collect();
        let mut module = Self {
            name: name.into(),
            text,
            line_starts,
            outline: Outline::default(),
            function_indices: FxHashMap::default(),
            variable_indices: FxHashMap::default(),
            debug_strings: OnceLock::new(),
        };
        module.outline = module.finish(outline(&module.text))?;
        for (index, function) in module.outline.functions.iter().enumerate() {
            if function.body.is_some() || !module.function_indices.contains_key(&function.name) {
                module.function_indices.insert(function.name.clone(), index);
            }
        }
        for (alias, original) in &module.outline.aliases {
            if let Some(&index) = module.function_indices.get(original) {
                module.function_indices.insert(alias.clone(), index);
            }
        }
        for (index, variable) in module.outline.variables.iter().enumerate() {
            if !variable.is_extern || !module.variable_indices.contains_key(&variable.name) {
                module.variable_indices.insert(variable.name.clone(), index);
            }
        }
        Ok(module)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Such as `sm_90a`.
    pub fn target(&self) -> &str {
        self.outline.target.first().map_or("", String::as_str)
    }

    /// Bits in an address. PTX's default is 32.
    pub fn address_size(&self) -> u32 {
        self.outline.address_size.unwrap_or(32)
    }

    /// The paths that `.file` gives, by their numbers.
    pub fn files(&self) -> &BTreeMap<u32, String> {
        &self.outline.files
    }

    pub fn variables(&self) -> &[Variable] {
        &self.outline.variables
    }

    pub fn variable_index(&self, name: &str) -> Option<usize> {
        self.variable_indices.get(name).copied()
    }

    /// Definitions and prototypes, in the order of the text.
    pub fn functions(&self) -> &[Function] {
        &self.outline.functions
    }

    pub fn function_index(&self, name: &str) -> Option<usize> {
        self.function_indices.get(name).copied()
    }

    pub fn kernels(&self) -> impl Iterator<Item = &Function> {
        self.functions().iter().filter(|function| function.is_kernel && function.body.is_some())
    }

    pub fn kernel(&self, name: &str) -> Option<&Function> {
        Some(&self.functions()[self.function_index(name)?]).filter(|found| found.is_kernel && found.body.is_some())
    }

    pub fn statements(&self, function: &Function) -> Result<Vec<Statement<'_>>, ParseError> {
        self.finish(body::statements(&self.text, &self.text[function.body.clone().unwrap_or_default()]))
    }

    pub fn initial(&self, variable: &Variable) -> Result<Initial<'_>, ParseError> {
        // The fields of a texture or the like are not memory.
        let is_opaque = matches!(variable.ty, Type::TexRef | Type::SamplerRef | Type::SurfRef);
        match variable.initializer.clone().filter(|_| !is_opaque) {
            Some(span) => self.finish(initializer::initial(&self.text[span], variable)),
            None => Ok(Initial::default()),
        }
    }

    /// The contents of every `.section` called `name` (without its dot), joined.
    pub fn section(&self, name: &str) -> Result<SectionData, ParseError> {
        let mut data = SectionData::default();
        for (_, span) in self.outline.sections.iter().filter(|(known, _)| known == name) {
            self.finish(data.append(&self.text[span.clone()]))?;
        }
        Ok(data)
    }

    pub(super) fn debug_string(&self, label: &str, offset: i64) -> Option<String> {
        let strings = self.debug_strings.get_or_init(|| self.section("debug_str").ok()).as_ref()?;
        let start = if label == "debug_str" { 0 } else { *strings.labels.get(label)? };
        strings.string(start.checked_add_signed(offset as isize)?)
    }

    /// The place of every `.loc`, and of every call that one is inlined at.
    pub fn source_places(&self) -> impl Iterator<Item = Place> {
        let locs = memchr::memmem::find_iter(self.text.as_bytes(), ".loc")
            .filter_map(|at| body::loc(&self.text[at + 4..]).ok());
        locs.flat_map(|(_, loc)| [loc.place].into_iter().chain(loc.inlined_at))
    }

    pub fn line_count(&self) -> u32 {
        (self.line_starts.len() - usize::from(self.text.ends_with('\n'))) as u32
    }

    /// The number, from 1, of the line that holds a byte of the text.
    pub fn line_of(&self, offset: usize) -> u32 {
        self.line_starts.partition_point(|&start| start <= offset) as u32
    }

    /// Where a line starts in the text; its end, for a line past the last.
    pub fn line_start(&self, line: u32) -> usize {
        self.line_starts.get(line.saturating_sub(1) as usize).copied().unwrap_or(self.text.len())
    }

    pub fn line(&self, line: u32) -> &str {
        self.text[self.line_start(line)..self.line_start(line.saturating_add(1))].trim_end()
    }

    pub fn error_at(&self, offset: usize, message: impl Into<String>) -> ParseError {
        ParseError { file: self.name.clone(), line: self.line_of(offset), message: message.into() }
    }

    fn finish<T>(&self, parsed: Parsed<'_, T>) -> Result<T, ParseError> {
        match parsed {
            Ok((_, value)) => Ok(value),
            Err(nom::Err::Error(error) | nom::Err::Failure(error)) => {
                let offset = offset_in(&self.text, error.at);
                let next = self.text[offset..].split_whitespace().next();
                let found = next.map_or("the end of the file".into(), |word| format!("`{word:.40}`"));
                let quote = if error.what.contains(' ') { "" } else { "`" };
                Err(self.error_at(offset, format!("expected {quote}{}{quote}, found {found}", error.what)))
            }
            Err(nom::Err::Incomplete(_)) => unreachable!("only complete parsers are used"),
        }
    }
}
