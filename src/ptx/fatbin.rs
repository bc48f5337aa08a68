//! PTX out of the containers that nvcc embeds in programs, libraries and objects.

use std::borrow::Cow;
use std::io::Read;

use object::{Object, ObjectSection};

use super::little_endian;

pub const MAGIC: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();
const KIND_PTX: u64 = 1;
const KIND_MACHINE_CODE: u64 = 2;
/// `nvcc --concat` compresses several entries as one. Their headers follow its own, from this offset.
const KIND_CONCATENATED: u64 = 0x100;
const FIRST_INNER_HEADER: usize = 72;
const FLAG_LZ4: u64 = 0x2000;
const FLAG_ZSTD: u64 = 0x8000;
const FLAG_ONE_ARCHITECTURE: u64 = 0x10_0000;
const FLAG_ONE_FAMILY: u64 = 0x20_0000;
const MIN_ENTRY_HEADER: usize = 64;
/// The most that one entry may expand to.
const MAX_PAYLOAD: u64 = 1 << 30;
/// No LZ4 block expands by more than this.
const MAX_LZ4_RATIO: u64 = 255;

/// One version of a translation unit's device code.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    pub sm: u32,
    /// Where it starts in the file.
    pub offset: usize,
    kind: u64,
    flags: u64,
    stored: &'a [u8],
    expanded_size: u64,
    /// Its own start and size among the expanded bytes, if it shares them with others.
    part: Option<(usize, usize)>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the fatbin entry at byte {offset} is damaged: {cause}")]
pub struct FatbinError {
    offset: usize,
    cause: String,
}

fn field(bytes: &[u8], offset: usize, size: usize) -> Option<u64> {
    bytes.get(offset..offset + size).map(little_endian)
}

/// The entries of every fatbin in a file of any format.
pub fn entries(file: &[u8]) -> Vec<Entry<'_>> {
    fatbins(file).concat()
}

/// The same, fatbin by fatbin. A magic number that no well-formed fatbin follows is data.
pub fn fatbins(file: &[u8]) -> Vec<Vec<Entry<'_>>> {
    let mut found = Vec::new();
    let mut from = 0;
    while let Some(start) = memchr::memmem::find(&file[from..], &MAGIC).map(|at| from + at) {
        let (entries, end) = container(file, start).unwrap_or((Vec::new(), start + MAGIC.len()));
        found.extend((!entries.is_empty()).then_some(entries));
        from = end;
    }
    found
}

fn container(file: &[u8], start: usize) -> Option<(Vec<Entry<'_>>, usize)> {
    let version = field(file, start + 4, 2)?;
    let header = field(file, start + 6, 2)? as usize;
    let end = (start + header).checked_add(field(file, start + 8, 8)?.try_into().ok()?)?;
    let mut rest = file.get(start + header..end).filter(|_| version == 1 && header >= 16)?;
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let offset = end - rest.len();
        let (header, body) = rest.split_at_checked((field(rest, 4, 4)? as usize).max(MIN_ENTRY_HEADER))?;
        let (padded, next) = body.split_at_checked(field(header, 8, 8)?.try_into().ok()?)?;
        let flags = field(header, 40, 8)?;
        let stored =
            if flags & (FLAG_LZ4 | FLAG_ZSTD) == 0 { padded } else { padded.get(..field(header, 16, 4)? as usize)? };
        let kind = field(header, 0, 2)?;
        let sm = field(header, 28, 4)? as u32;
        let expanded_size = field(header, 56, 8)?;
        let entry = Entry { sm, offset, kind, flags, stored, expanded_size, part: None };
        match kind {
            KIND_CONCATENATED => entries.extend(inner_entries(entry, header)?),
            _ => entries.push(entry),
        }
        rest = next;
    }
    Some((entries, end))
}

fn inner_entries<'a>(whole: Entry<'a>, header: &[u8]) -> Option<Vec<Entry<'a>>> {
    let mut rest = header.get(FIRST_INNER_HEADER..)?;
    let mut entries = Vec::new();
    for _ in 0..field(header, MIN_ENTRY_HEADER, 4)? {
        let word = |offset| field(rest, offset, 4).map(|word| word as usize);
        entries.push(Entry {
            sm: word(28)? as u32,
            offset: whole.offset + header.len() - rest.len(),
            kind: field(rest, 0, 2)?,
            flags: field(rest, 40, 8)? & !(FLAG_LZ4 | FLAG_ZSTD) | whole.flags & (FLAG_LZ4 | FLAG_ZSTD),
            part: Some((word(4)?, word(8)?)),
            ..whole
        });
        // It does not say how long it is, but it ends with two strings, if it has them: a name and ptxas's options.
        let end_of_string = |at| if at == 0 { Some(0) } else { Some(word(at)? + word(at + 4)? + 1) };
        let length = end_of_string(32)?.max(end_of_string(word(20)?)?).max(MIN_ENTRY_HEADER);
        rest = rest.get(length.next_multiple_of(8)..).unwrap_or_default();
    }
    Some(entries)
}

impl<'a> Entry<'a> {
    pub fn is_ptx(&self) -> bool {
        self.kind == KIND_PTX
    }

    pub fn is_machine_code(&self) -> bool {
        self.kind == KIND_MACHINE_CODE
    }

    /// Such as `sm_90a`.
    pub fn architecture(&self) -> String {
        let suffix =
            [(FLAG_ONE_ARCHITECTURE, "a"), (FLAG_ONE_FAMILY, "f")].into_iter().find(|(flag, _)| self.flags & flag != 0);
        format!("sm_{}{}", self.sm, suffix.map_or("", |(_, suffix)| suffix))
    }

    pub fn payload(&self) -> Result<Cow<'a, [u8]>, FatbinError> {
        let expanded = self.expanded()?;
        let Some((start, size)) = self.part else { return Ok(expanded) };
        let missing = || FatbinError { offset: self.offset, cause: "it lies beyond the bytes that it shares".into() };
        Ok(expanded.get(start..start + size).ok_or_else(missing)?.to_vec().into())
    }

    fn expanded(&self) -> Result<Cow<'a, [u8]>, FatbinError> {
        let damaged = |cause: String| FatbinError { offset: self.offset, cause };
        let is_lz4 = match self.flags & (FLAG_LZ4 | FLAG_ZSTD) {
            0 => return Ok(self.stored.into()),
            flags => flags == FLAG_LZ4,
        };
        let size = self.expanded_size;
        if size > MAX_PAYLOAD || is_lz4 && size > self.stored.len() as u64 * MAX_LZ4_RATIO {
            return Err(damaged(format!("it claims to expand to {size} bytes")));
        }
        if is_lz4 {
            return lz4_flex::block::decompress(self.stored, size as usize)
                .map(Cow::from)
                .map_err(|e| damaged(e.to_string()));
        }
        let mut bytes = Vec::new();
        let read = zstd::Decoder::with_buffer(self.stored)
            .and_then(|frame| frame.single_frame().take(size).read_to_end(&mut bytes));
        read.map(|_| bytes.into()).map_err(|error| damaged(error.to_string()))
    }

    /// The text of a PTX entry.
    pub fn text(&self) -> Result<String, FatbinError> {
        Ok(String::from_utf8_lossy(&self.payload()?).trim_end_matches('\0').into())
    }
}

/// The PTX that a cubin built with `-lineinfo` or `-G` holds for debuggers. It has no `.loc`.
pub fn debug_ptx(cubin: &[u8]) -> Option<String> {
    let lines = object::File::parse(cubin).ok()?.section_by_name(".nv_debug_ptx_txt")?.data().ok()?;
    Some(String::from_utf8_lossy(lines).replace('\0', "\n"))
}

/// The architectures of these entries, each once, lowest first.
pub fn architectures<'a>(entries: impl IntoIterator<Item = &'a Entry<'a>>) -> Vec<String> {
    let known: std::collections::BTreeSet<_> =
        entries.into_iter().map(|entry| (entry.sm, entry.architecture())).collect();
    known.into_iter().map(|(_, name)| name).collect()
}

/// How to get PTX into a binary that has none for an architecture such as `sm_90`.
pub fn way_to_ptx(architecture: &str) -> String {
    format!("build it again from clean with `wys build -- COMMAND` (or with {})", flag_for_ptx(architecture))
}

/// What to tell nvcc so that it embeds PTX beside the machine code for an architecture such as `sm_90`.
pub fn flag_for_ptx(architecture: &str) -> String {
    let compute = architecture.replace("sm_", "compute_");
    format!("`-gencode arch={compute},code={compute}`")
}

/// For each fatbin in some bytes, the architectures for which it has PTX. NVIDIA's device runtime is left out.
pub fn ptx_targets(file: &[u8]) -> Vec<Vec<String>> {
    let own = fatbins(file).into_iter().filter(|entries| !is_device_runtime(entries));
    own.map(|entries| architectures(entries.iter().filter(|entry| entry.is_ptx()))).collect()
}

/// Whether a fatbin is that of `libcudadevrt`, which nvcc links into programs that launch kernels from kernels. wys
/// serves its calls itself.
pub fn is_device_runtime(entries: &[Entry]) -> bool {
    /// The driver's calls that only the device runtime makes.
    const SYSTEM_CALLS: &[u8] = b"__cuda_syscall_cnp";
    // It has machine code for many GPUs and PTX for the newest alone. Looking for that first spares most decompression.
    let mut ptx = entries.iter().filter(|entry| entry.is_ptx());
    let (Some(only), None) = (ptx.next(), ptx.next()) else { return false };
    entries.iter().any(|entry| entry.sm < only.sm)
        && only.payload().is_ok_and(|text| memchr::memmem::find(&text, SYSTEM_CALLS).is_some())
}
