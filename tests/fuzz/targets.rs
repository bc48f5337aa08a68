//! What is fuzzed. No input may make one of these panic, hang or fill memory.

use std::fmt::Write;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock};
use std::{fs, io};

use fastrand::Rng;
use tempfile::TempDir;
use wys::checks::{CheckOptions, check};
use wys::dap;
use wys::debugger::{Command, Debugger, Settings};
use wys::machine::memory::RegionId;
use wys::machine::{Loader, Machine, Options, Status};
use wys::ptx::dwarf::DebugInfo;
use wys::ptx::{LineTable, Module, ParseError, SectionData, Statement, fatbin};
use wys::replay::walk::Walker;
use wys::trace::document::{Document, LaunchEntry, Patch};
use wys::trace::{Array, CType, Files, ModuleId, Trace, TraceError, brief_name, text_of};

use super::mutate;
use super::seeds::{self, Seeds};

pub struct Target {
    pub name: &'static str,
    pub seeds: fn() -> Seeds,
    pub mutate: fn(&mut Rng, &[u8], &[u8]) -> Vec<u8>,
    /// `None` if the input is refused.
    pub run: fn(&[u8]) -> Option<()>,
}

pub const TARGETS: [Target; 13] = [
    Target { name: "ptx", seeds: seeds::modules, mutate: mutate::text, run: ptx },
    Target { name: "dwarf", seeds: dwarf_seeds, mutate: mutate::binary, run: dwarf },
    Target { name: "fatbin", seeds: seeds::fatbins, mutate: mutate::binary, run: fatbins },
    Target { name: "legacy", seeds: seeds::captures, mutate: mutate::text, run: legacy },
    Target { name: "expression", seeds: seeds::commands, mutate: mutate::text, run: expression },
    Target { name: "kernel", seeds: seeds::kernels, mutate: mutate::text, run: kernel },
    Target { name: "trace", seeds: seeds::documents, mutate: mutate::text, run: document },
    Target { name: "fields", seeds: seeds::triton_documents, mutate: mutate::text, run: fields },
    Target { name: "markers", seeds: seeds::marked_builds, mutate: mutate::text, run: markers },
    Target { name: "host", seeds: seeds::host_logs, mutate: mutate::text, run: host_log },
    Target { name: "adapter", seeds: seeds::requests, mutate: mutate::text, run: adapter },
    Target { name: "npz", seeds: seeds::npz_files, mutate: mutate::binary, run: |input| array(input, ".npz") },
    Target {
        name: "safetensors",
        seeds: seeds::safetensors_files,
        mutate: mutate::binary,
        run: |input| array(input, ".safetensors"),
    },
];

impl Target {
    pub fn named(name: &str) -> &'static Self {
        // Buffers that the machine could hold would only make the inputs slow.
        wys::trace::limits::set_memory(16 << 20);
        TARGETS.iter().find(|target| target.name == name).expect("it is the name of a target")
    }
}

/// Whether to spend more on this input, which is so for one in `period`.
fn is_chosen(input: &[u8], period: u64) -> bool {
    twox_hash::XxHash3_64::oneshot(input).is_multiple_of(period)
}

fn ptx(input: &[u8]) -> Option<()> {
    let parse = || {
        let module = Module::parse("k.ptx", text_of(input))?;
        for function in module.functions() {
            let (_, _, mut lines) =
                (brief_name(&function.name), CType::of_params(&function.name, 2), LineTable::default());
            let locs = module.statements(function)?.into_iter();
            let last =
                locs.filter_map(|found| if let Statement::Loc(loc) = found { Some(lines.add(&loc)) } else { None });
            assert!(last.last().is_none_or(|id| !lines.frames(id, &module).is_empty()));
        }
        for variable in module.variables() {
            assert!(module.initial(variable)?.bytes.len() as u64 <= variable.size());
        }
        module.source_places().for_each(drop);
        DebugInfo::new(&module).map(drop)
    };
    let lines = input.iter().filter(|&&byte| byte == b'\n').count() as u32 + 1;
    parse().inspect_err(|error: &ParseError| assert!((1..=lines).contains(&error.line), "{error}")).ok()
}

static DEBUG_BUILD: LazyLock<Arc<Trace>> =
    LazyLock::new(|| Trace::open(&seeds::path("sample-traces/debug-build")).unwrap().into());
static SECTIONS: LazyLock<[(&str, SectionData); 3]> = LazyLock::new(|| {
    let module = DEBUG_BUILD.module(ModuleId(0)).unwrap();
    ["debug_loc", "debug_abbrev", "debug_info"].map(|name| (name, module.section(name).unwrap()))
});

fn dwarf_seeds() -> Seeds {
    vec![SECTIONS.iter().flat_map(|(_, section)| section.bytes.clone()).collect()]
}

/// The input stands for the bytes of the sample's sections. Their references to labels stay where they are.
fn dwarf(input: &[u8]) -> Option<()> {
    let original = DEBUG_BUILD.module(ModuleId(0)).unwrap();
    let (mut text, mut rest) = (original.text().split(".section").next()?.to_owned(), input);
    for (name, section) in &*SECTIONS {
        let (bytes, mut at) = (rest.split_off(..section.bytes.len().min(rest.len()))?, 0);
        write!(text, ".section .{name} {{\n.b8").ok()?;
        for used in section.symbols.iter().filter(|used| used.offset + used.size <= bytes.len()) {
            bytes[at..used.offset].iter().try_for_each(|byte| write!(text, " {byte},")).ok()?;
            let addend = wys::trace::little_endian(&bytes[used.offset..][..used.size.min(4)]);
            write!(text, "\n.b{} {}+{addend}\n.b8", used.size * 8, used.name).ok()?;
            at = used.offset + used.size;
        }
        bytes[at..].iter().try_for_each(|byte| write!(text, " {byte},")).ok()?;
        text += "\n}\n";
    }
    let module =
        Module::parse("k.ptx", text.replace(".b8\n", "").replace(",\n.b", "\n.b").replace(",\n}", "\n}")).unwrap();
    let info = DebugInfo::new(&module).unwrap();
    info.variables.iter().for_each(|variable| _ = (info.name_of(&variable.shape), info.size_of(&variable.shape)));
    if is_chosen(input, 4) {
        let script = "until fractions.cu:23\ninfo locals\nprint sum.numerator\nup\ninfo locals\ninfo params\n\
                      print terms[1].missing\nprint *fractions\nx/4 terms\nset total.numerator = 1\nwatch terms[1]";
        debug(DEBUG_BUILD.with_module(ModuleId(0), module.into()).into(), script);
    }
    (info.variables.len() > 10).then_some(())
}

fn fatbins(input: &[u8]) -> Option<()> {
    let (entries, embedded) = (fatbin::entries(input), fatbin::debug_ptx(input));
    assert!(fatbin::architectures(&entries).len() <= entries.len());
    for entry in &entries {
        match entry.is_ptx() {
            true => drop(entry.text().ok()?),
            false => drop(fatbin::debug_ptx(&entry.payload().ok()?)),
        }
    }
    (!entries.is_empty() || embedded.is_some()).then_some(())
}

fn array(input: &[u8], extension: &str) -> Option<()> {
    let file = tempfile::NamedTempFile::with_suffix(extension).unwrap();
    fs::write(file.path(), input).unwrap();
    let Array { ty, shape, bytes } = Array::read_any(file.path().to_str()?, "wrong").ok()?;
    assert_eq!(shape.iter().product::<u64>() * ty.size() as u64, bytes.len() as u64);
    Some(())
}

/// The most instructions that a kernel gets.
const PATIENCE: u64 = 4000;

/// Runs the start of the first launch, as `wys run` does or as the debugger does. Returns its buffers too.
fn start(trace: &Arc<Trace>, is_allocated: bool) -> Result<(Status, Vec<Vec<u8>>), TraceError> {
    trace.check_size()?;
    let mut walker = Walker::new(trace)?;
    let recorded = trace.launch(0)?;
    let mut loader = Loader::new(Options { fuse: true, keep_registers: !is_allocated });
    let launch = if is_allocated { walker.load_allocated(&mut loader, &[]) } else { walker.load(&mut loader) }?;
    let mut memory = walker.memory;
    // Starting all blocks of a cooperative grid at once is slow, and no instruction is counted for it.
    if launch.cooperative && launch.grid.volume() > 16 {
        return Ok((Status::Stopped, Vec::new()));
    }
    let status = Machine::new(launch.clone()).run(&mut memory, &mut (), PATIENCE);
    if let Status::Faulted(fault) = &status {
        assert!(fault.report(&launch).contains("in thread"));
    }
    let buffers = recorded.alloc.iter().map(|&id| memory.region(RegionId::Buffer(id)).bytes().map(Vec::from));
    Ok((status, buffers.collect::<Result<_, _>>()?))
}

fn legacy(input: &[u8]) -> Option<()> {
    let directory = tempfile::tempdir().unwrap();
    for (name, bytes) in ["params.config0", "ptx.config0"].into_iter().zip(input.splitn(2, |&byte| byte == 0)) {
        fs::write(directory.path().join(name), bytes).unwrap();
    }
    start(&Trace::open(directory.path()).ok()?.into(), true).ok().map(drop)
}

fn document(input: &[u8]) -> Option<()> {
    let directory = tempfile::tempdir().unwrap();
    fs::copy(seeds::path("sample-traces/pipeline/pipeline.ptx"), directory.path().join("pipeline.ptx")).unwrap();
    fs::write(directory.path().join("trace.yaml"), input).unwrap();
    let trace = Trace::open(directory.path()).ok()?;
    for launch in &trace.launches {
        launch.param_bytes(&trace, launch.kernel_in(&*trace.module(launch.module).ok()?).ok()?).ok()?;
    }
    Some(())
}

/// A copy of one of the project's traces, with other contents in one of its files.
fn with_file(trace: &str, file: &str, contents: &[u8]) -> Option<(Arc<Trace>, TempDir)> {
    let (original, copy) = (seeds::path(trace), tempfile::tempdir().unwrap());
    for path in seeds::paths(&[&format!("{trace}/**/*.*")]) {
        let target = copy.path().join(path.strip_prefix(&original).unwrap());
        fs::create_dir_all(target.parent().unwrap()).unwrap();
        fs::copy(path, target).unwrap();
    }
    fs::write(copy.path().join(file), contents).unwrap();
    Some((Trace::open(copy.path()).ok()?.into(), copy))
}

/// The input is a `trace.yaml` with views, shapes and a host log.
fn fields(input: &[u8]) -> Option<()> {
    let (trace, _directory) = with_file(seeds::TRITON, "trace.yaml", input)?;
    start(&trace, true).ok()?;
    debug(trace, "info buffers\ninfo launches\ninfo params\nprint x[1:3, ::7]\nprint hidden[19, 63]\nprint w[:, 2]");
    Some(())
}

/// The input is the marked build of the sample's second kernel.
fn markers(input: &[u8]) -> Option<()> {
    // An edited branch could make it run for as long as the debugger allows.
    if memchr::memmem::find(input, b"bra").is_some() {
        return None;
    }
    let (trace, _directory) = with_file(seeds::TRITON, seeds::MARKED, &zstd::encode_all(input, 1).unwrap())?;
    debug(trace, "launch 1\nnext\nnext\ninfo locals\nprint i[1:5]\nwhy i[3]\nreverse-next\nbacktrace")
}

fn host_log(input: &[u8]) -> Option<()> {
    let (trace, _directory) = with_file(seeds::STREAMS, "data/host.jsonl", input)?;
    check(&trace, &CheckOptions { leaks: true, jobs: Some(1), ..CheckOptions::default() }, &AtomicBool::new(false))
        .ok()?;
    debug(trace, "info launches\ninfo buffers")
}

/// Each line of the input is one request. `None` if one is not JSON.
fn adapter(input: &[u8]) -> Option<()> {
    let text = text_of(input);
    // These reach outside the process, or could make a loop endless.
    if ["export", "reload", "gpu", "diff", "set ", "ignore"].iter().any(|word| text.contains(word)) {
        return None;
    }
    let framed = text.lines().take(24).map(|line| format!("Content-Length: {}\r\n\r\n{line}", line.len()));
    let open = |_: &dap::Configuration, progress| {
        let debugger = Debugger::new(DEBUG_BUILD.clone(), None, Settings::default(), progress);
        Ok((debugger.map_err(|error| error.to_string())?, Vec::new()))
    };
    dap::serve(
        io::Cursor::new(framed.collect::<String>()),
        io::sink(),
        io::empty(),
        dap::Host { open, abandon: || () },
    );
    text.lines().try_for_each(|line| serde_json::from_str::<serde_json::Value>(line).ok().map(drop))
}

/// Runs each line as a command. `None` if one is in error.
fn debug(trace: Arc<Trace>, script: &str) -> Option<()> {
    let mut debugger = Debugger::new(trace, None, Settings::default(), Default::default()).ok()?;
    let (mut is_edited, mut outcome) = (false, Some(()));
    for line in script.lines().take(16) {
        let done = match line.parse() {
            // These reach outside the process.
            Err(_) | Ok(Command::Export(..) | Command::Boundary | Command::Diff | Command::Reload) => None,
            Ok(Command::Move(.., 100..)) => None,
            // An edit can make a loop endless.
            Ok(command) if is_edited && command.moves() && !line.starts_with("step") && !line.starts_with("back") => {
                None
            }
            Ok(Command::Origin(_) | Command::OriginOfInput(_) | Command::Mismatch) if is_edited => None,
            Ok(command) => {
                is_edited |= matches!(command, Command::Set(..) | Command::Ignore);
                debugger.execute(&command).ok().map(|reply| drop(reply.to_string()))
            }
        };
        outcome = outcome.and(done);
    }
    outcome
}

fn expression(input: &[u8]) -> Option<()> {
    let script = text_of(input);
    script.lines().find(|line| line.parse::<Command>().is_ok())?;
    debug(DEBUG_BUILD.clone(), &format!("until fractions.cu:42\n{script}"))
}

/// The input is that of [`seeds::kernels`]. Every buffer starts with small numbers and a few of all sizes.
fn kernel(input: &[u8]) -> Option<()> {
    static CONTENTS: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let mut random = Rng::with_seed(0);
        (0..4096).flat_map(|_| (random.u32(..) >> [0, 24, 28, 28][random.usize(..4)]).to_le_bytes()).collect()
    });
    let text = text_of(input);
    let mut launch: LaunchEntry = serde_json::from_str(text.lines().next()?.strip_prefix("//")?).ok()?;
    let mut files = Files::new(&seeds::path("tests/fuzz")).unwrap();
    (launch.module, launch.before, launch.after) = ("k.ptx".into(), Vec::new(), None);
    for (index, buffer) in launch.alloc.iter_mut().enumerate() {
        // From this size up, memory is mapped, and a tool such as valgrind would not see an overrun.
        buffer.size = buffer.size.min(if buffer.address.is_some() { 1 << 19 } else { 1 << 15 });
        files.add(index.to_string(), CONTENTS[..CONTENTS.len().min(buffer.size as usize)].into());
        launch.before.push(Patch { buffer: Some(buffer.name.clone()), file: index.to_string(), ..Patch::default() });
    }
    files.add("k.ptx", text.into());
    let trace = Arc::new(Trace::new(Document { launches: vec![launch], ..Document::default() }, files.into()).ok()?);
    let (status, buffers) = start(&trace, true).ok()?;
    if status == Status::Finished && is_chosen(input, 3) {
        assert!(start(&trace, false) == Ok((Status::Finished, buffers)), "the debugger's result is not that of a run");
    }
    if status == Status::Finished && is_chosen(input, 4) {
        check(&trace, &CheckOptions { nan: true, ..CheckOptions::default() }, &AtomicBool::new(false)).ok()?;
    }
    if status != Status::Stopped && is_chosen(input, 7) {
        let script = "step 12\ninfo instruction\ninfo registers\ninfo params\ninfo buffers\ncontinue\ninfo warps\n\
                      backtrace\nback 2\ninfo instruction\norigin #1\nreverse-next";
        debug(trace, script);
    }
    (status == Status::Finished).then_some(())
}
