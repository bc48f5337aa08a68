//! The client against a mock of the driver, whose kernels are closures.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard};

use twox_hash::XxHash3_64;

use super::protocol::{Compiled, Driver, DriverError, Reply};
use super::*;
use crate::machine::memory::RegionId;
use crate::machine::{Loader, Options, Status, run_to_end};
use crate::ptx::Module;
use crate::replay::walk::Walker;
use crate::trace::{BufferId, Files, ModuleId, little_endian};

const PTX: &str = ".version 8.5\n.target sm_90\n.address_size 64\n\
                   .global .u64 count = 5;\n.global .u64 links[2] = {generic(count), generic(count)};\n\
                   .entry k(.param .u64 x) { ret; }";
const X: u64 = 0x7f00_0123_0000;
const Y: u64 = 0x7f00_0140_0000;
const COUNT: u64 = 0x9000;
const LINKS: u64 = 0x9100;
static RUNNING: AtomicBool = AtomicBool::new(false);

type Bytes = BTreeMap<u64, u8>;
type Kernel = Box<dyn FnMut(&mut Bytes) -> Completion + Send>;

#[derive(Default)]
struct State {
    kernel: Option<Kernel>,
    reservations_to_refuse: usize,
    compiler_log: Option<String>,
    launches_without_a_handle: usize,
    workers: usize,
    loads: usize,
    moved: Vec<(&'static str, Range<u64>)>,
}

struct Mock {
    state: Arc<Mutex<State>>,
    bytes: Bytes,
    reserved: Vec<Range<u64>>,
    mapped: Vec<Range<u64>>,
}

fn put(bytes: &mut Bytes, address: u64, word: u64) {
    bytes.extend((address..).zip(word.to_le_bytes()));
}

fn get(bytes: &Bytes, range: Range<u64>) -> Vec<u8> {
    range.map(|address| bytes.get(&address).copied().unwrap_or(0)).collect()
}

impl Mock {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl Driver for Mock {
    fn reserve(&mut self, range: Range<u64>) -> Reply<bool> {
        assert_eq!((range.start | range.end) % (32 << 20), 0);
        self.reserved.push(range);
        let left = &mut self.state().reservations_to_refuse;
        Ok(std::mem::replace(left, left.saturating_sub(1)) == 0)
    }

    fn map(&mut self, range: Range<u64>) -> Reply<()> {
        assert!(self.reserved.iter().any(|reserved| reserved.start <= range.start && range.end <= reserved.end));
        assert!(self.mapped.iter().all(|mapped| mapped.end <= range.start || range.end <= mapped.start));
        self.mapped.push(range);
        Ok(())
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Reply<()> {
        assert!(address <= LINKS || self.mapped.iter().any(|mapped| mapped.contains(&address)));
        self.state().moved.push(("up", address..address + bytes.len() as u64));
        self.bytes.extend((address..).zip(bytes.iter().copied()));
        Ok(())
    }

    fn read(&mut self, range: Range<u64>) -> Reply<Vec<u8>> {
        self.state().moved.push(("down", range.clone()));
        Ok(get(&self.bytes, range))
    }

    fn fingerprint(&mut self, ranges: &[Range<u64>]) -> Reply<Vec<u64>> {
        Ok(ranges.iter().map(|range| XxHash3_64::oneshot(&get(&self.bytes, range.clone()))).collect())
    }

    fn load(&mut self, _: usize, _: &str, variables: &[&str]) -> Reply<Compiled> {
        assert_eq!(variables, ["count", "links"]);
        self.state().loads += 1;
        [(COUNT, 5), (LINKS, COUNT), (LINKS + 8, COUNT)]
            .into_iter()
            .for_each(|(at, word)| put(&mut self.bytes, at, word));
        let log = self.state().compiler_log.clone();
        Ok(log.map_or(Compiled::Loaded(vec![Some(COUNT), Some(LINKS)]), |log| Compiled::Refused { log }))
    }

    fn launch(&mut self, launch: &KernelLaunch) -> Reply<Completion> {
        assert_eq!(launch.params, [X.to_le_bytes()]);
        if self.state().launches_without_a_handle > 0 {
            self.state().launches_without_a_handle -= 1;
            let (doing, description) = Default::default();
            return Err(DriverError { doing, name: DriverError::HANDLE_TAKEN.into(), description });
        }
        let kernel = self.state().kernel.take();
        Ok(kernel.map(|mut kernel| kernel(&mut self.bytes)).unwrap_or_default())
    }
}

fn walker_of(ptx: &str, launch: &str) -> Walker {
    let mut files = Files::new(".".as_ref()).unwrap();
    files.add("k.ptx", ptx.into());
    let document = serde_yaml::from_str(&format!("{{version: 1, launches: [{{module: k.ptx, {launch}}}]}}")).unwrap();
    let mut walker = Walker::new(&Arc::new(Trace::new(document, Arc::new(files)).unwrap())).unwrap();
    walker.load_module().unwrap();
    walker
}

struct Bench {
    gpu: Gpu,
    trace: Arc<Trace>,
    memory: Memory,
    state: Arc<Mutex<State>>,
}

impl Bench {
    fn new(state: State) -> Self {
        let alloc = format!("[{{name: x, size: 70000, address: {X}}}, {{name: y, size: 16, address: {Y}}}]");
        let walker = walker_of(PTX, &format!("kernel: k, grid: [1], block: [1], alloc: {alloc}, params: [{{ptr: x}}]"));
        let state = Arc::new(Mutex::new(state));
        let shared = state.clone();
        let start = move || {
            shared.lock().unwrap().workers += 1;
            let mock = Mock { state: shared.clone(), bytes: Bytes::new(), reserved: vec![], mapped: vec![] };
            let (mut input, requests) = std::io::pipe().unwrap();
            let (replies, mut output) = std::io::pipe().unwrap();
            let frames = std::iter::from_fn(move || protocol::receive(&mut input).ok());
            let device = DeviceInfo { name: "Mock".into(), sm: 90 };
            std::thread::spawn(move || protocol::serve(Ok((mock, device)), frames, &mut output));
            Ok(Worker::over(requests, replies))
        };
        let gpu = Gpu::with_workers(true, Box::new(start)).unwrap();
        Self { gpu, trace: walker.trace().clone(), memory: walker.memory, state }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn run(&mut self, mut kernel: impl FnMut(&mut Bytes) + Send + 'static) -> Result<Completion, GpuError> {
        self.state().moved.clear();
        self.state().kernel = Some(Box::new(move |bytes| (kernel(bytes), Completion::default()).1));
        self.memory.forget_writes();
        self.gpu.launch(&self.trace, &mut self.memory, 0, &RUNNING)
    }

    fn word(&self, id: RegionId, offset: usize) -> u64 {
        little_endian(&self.memory.region(id).bytes().unwrap()[offset..][..8])
    }
}

#[test]
fn only_what_changed_moves_and_is_marked_written() {
    let mut bench = Bench::new(State::default());
    bench.run(|bytes| put(bytes, X + 66000, 7)).unwrap();
    assert_eq!(bench.word(RegionId::Buffer(BufferId(0)), 66000), 7);
    let written: Vec<_> = bench.memory.regions().filter(|region| region.was_written()).map(|r| &r.name).collect();
    assert_eq!(written, ["x"]);
    assert_eq!(bench.state().moved.last(), Some(&("down", X + 65536..X + 70000)));

    bench.run(|_| {}).unwrap();
    assert_eq!(bench.state().moved, []);
    bench.memory.poke(Y, &[9]).unwrap();
    bench.run(|bytes| assert_eq!(bytes[&Y], 9)).unwrap();
    assert_eq!(bench.state().moved, [("up", Y..Y + 16)]);
    assert_eq!(bench.state().loads, 1);
}

#[test]
fn addresses_in_initialisers_keep_their_meaning_on_each_side() {
    let (mut bench, links) = (Bench::new(State::default()), RegionId::Variable(ModuleId(0), 1));
    let count_here = bench.word(links, 0);
    bench
        .run(|bytes| {
            assert_eq!(little_endian(&get(bytes, LINKS..LINKS + 8)), COUNT);
            put(bytes, LINKS + 8, Y);
        })
        .unwrap();
    assert_eq!([bench.word(links, 0), bench.word(links, 8)], [count_here, Y]);
}

#[test]
fn a_refused_address_is_tried_in_new_workers() {
    let mut bench = Bench::new(State { reservations_to_refuse: 2, ..State::default() });
    bench.run(|_| {}).unwrap();
    assert_eq!(bench.state().workers, 3);
    let error = Bench::new(State { reservations_to_refuse: 99, ..State::default() }).run(|_| {}).unwrap_err();
    assert_eq!(error, GpuError::Placement { buffer: "x".into(), address: X });
}

#[test]
fn a_taken_handle_is_tried_once_in_a_new_worker() {
    let mut bench = Bench::new(State::default());
    bench.run(|_| {}).unwrap();
    bench.state().launches_without_a_handle = 1;
    bench.run(|_| {}).unwrap();
    assert_eq!(bench.state().workers, 2);
    bench.state().launches_without_a_handle = 2;
    assert!(matches!(bench.run(|_| {}), Err(GpuError::Driver(error)) if error.name == DriverError::HANDLE_TAKEN));
}

#[test]
fn a_fault_leaves_memory_alone_and_ends_only_the_worker() {
    let mut bench = Bench::new(State::default());
    let fault = DriverError { doing: "the kernel".into(), name: "CUDA_ERROR_ASSERT".into(), description: "".into() };
    bench.state().kernel = Some(Box::new(move |bytes| {
        put(bytes, Y, 1);
        Completion { fault: Some(fault.clone()), ..Completion::default() }
    }));
    assert!(bench.gpu.launch(&bench.trace, &mut bench.memory, 0, &RUNNING).unwrap().fault.is_some());
    bench.run(|bytes| put(bytes, Y + 8, 2)).unwrap();
    let y = RegionId::Buffer(BufferId(1));
    assert_eq!((bench.word(y, 0), bench.word(y, 8), bench.state().workers), (0, 2, 2));
}

#[test]
fn the_interrupt_flag_ends_an_endless_kernel() {
    static INTERRUPT: AtomicBool = AtomicBool::new(false);
    let mut bench = Bench::new(State::default());
    bench.state().kernel = Some(Box::new(|_| {
        INTERRUPT.store(true, Relaxed);
        loop {
            std::thread::park();
        }
    }));
    assert_eq!(bench.gpu.launch(&bench.trace, &mut bench.memory, 0, &INTERRUPT), Err(GpuError::Interrupted));
    assert!(bench.run(|_| {}).is_ok());
}

#[test]
fn the_compilers_log_is_shown() {
    let mut bench = Bench::new(State { compiler_log: Some("line 6; error".into()), ..State::default() });
    assert_eq!(bench.run(|_| {}).unwrap_err().to_string(), "the driver cannot compile k.ptx:\nline 6; error");
}

#[cfg(unix)]
#[test]
fn a_worker_that_cannot_start_is_quoted() {
    let script = "echo 'libcuda.so.1: cannot open shared object file' >&2; exit 127";
    let start = move || Ok(Worker::start(std::process::Command::new("sh").args(["-c", script])).unwrap());
    let error = Gpu::with_workers(true, Box::new(start)).err().unwrap();
    assert_eq!(error, GpuError::NoDriver("libcuda.so.1: cannot open shared object file".into()));
}

#[test]
fn fusing_is_forbidden_only_where_it_could_happen() {
    let ptx = |rounding: &str| {
        format!(
            ".version 8.5\n.target sm_90\n.address_size 64\n.func f() {{ .reg .f64 d; add{rounding}.f64 d, d, d; }}
            .entry k() {{ .reg .pred p; .reg .b32 a, b; .reg .b64 w; call f;
                @p mul{rounding}.ftz.f32 a, a, b; sub{rounding}.bf16x2 a, a, b;
                add.rz.f32 a, a, b; add.s32 a, a, b; atom.add.f32 a, [w], b; // mul.f32
            }}
            .entry other() {{ call f; }}"
        )
    };
    assert_eq!(module::without_fusing(&Module::parse("k", ptx("")).unwrap().into()).unwrap(), ptx(".rn"));
}

#[test]
fn the_fingerprint_kernel_sees_every_byte_of_its_range_and_no_other() {
    let alloc = format!("[{{name: table, size: 48, address: {Y}}}, {{name: x, size: 4200, address: {X}}}]");
    let launch = format!("kernel: fingerprint, grid: [2], block: [256], alloc: {alloc}, params: [{{ptr: table}}]");
    let hashes = |changed: u64| {
        let mut walker = walker_of(fingerprint::PTX, &launch);
        let launch = walker.load(&mut Loader::new(Options::default())).unwrap();
        let mut memory = walker.memory;
        memory.poke(Y, bytemuck::cast_slice(&[X, X + 2101, 0, X + 2101, X + 4199, 0])).unwrap();
        memory.poke(X + changed, &[1]).unwrap();
        assert_eq!(run_to_end(&launch, &mut memory, 1, &RUNNING).status, Status::Finished);
        let table = memory.region(RegionId::Buffer(BufferId(0))).bytes().unwrap();
        [little_endian(&table[16..24]), little_endian(&table[40..])]
    };
    let plain = hashes(4199);
    for (changed, range) in [(0, 0), (2055, 0), (2100, 0), (2101, 1), (4198, 1)] {
        let found = hashes(changed);
        assert!(found[range] != plain[range] && found[1 - range] == plain[1 - range], "byte {changed}");
    }
}
