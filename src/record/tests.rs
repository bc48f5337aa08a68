//! From events to traces, with a device made of plain memory. Each trace is then replayed in the interpreter.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use tempfile::TempDir;
use twox_hash::XxHash3_64;

use super::wire::{self, DeviceInfo, Geometry, MemoryEvent, MemoryKind, Site, Tensor};
use super::*;
use crate::machine::{Loader, Options, Status, run_to_end};
use crate::replay::Backend;
use crate::replay::walk::Walker;
use crate::trace::host::Action;
use crate::trace::{Loss, LossKind, Param, Target, Trace, little_endian};

/// `*out = **link + step++`, and a table of addresses.
const PTX: &str = ".version 8.5\n.target sm_90\n.address_size 64\n.file 1 \"Cargo.toml\"\n\
    .global .u64 step = 1;\n.global .u64 table[2] = {generic(step), generic(step)};\n\
    .entry k(.param .align 8 .b8 view[16], .param .u64 out) {\n.reg .u64 a, b;\n\
    ld.param.u64 a, [view+8]; ld.u64 a, [a]; ld.u64 a, [a]; ld.global.u64 b, [step]; add.u64 a, a, b;\n\
    add.u64 b, b, 1; st.global.u64 [step], b; ld.param.u64 b, [out]; st.u64 [b], a; ret; }";
const STEP: u64 = 0x7100_0000;
const TABLE: u64 = STEP + 256;
const LINK: u64 = 0x7f00_0000_0000;
const INPUT: u64 = LINK + 0x1000;
const OUT: u64 = LINK + 0x20_0000;

#[derive(Default)]
struct Memory {
    words: BTreeMap<u64, u64>,
    image: Vec<u8>,
    bytes_hashed: u64,
    bytes_read: u64,
}

impl Memory {
    fn bytes(&self, range: Range<u64>) -> Vec<u8> {
        let size = (range.end - range.start) as usize;
        let mut bytes = vec![0; size + 8];
        for (at, word) in self.words.range(range.clone()) {
            bytes[(at - range.start) as usize..][..8].copy_from_slice(&word.to_le_bytes());
        }
        bytes[..size].into()
    }
}

impl Device for Memory {
    fn fingerprints(&mut self, ranges: Vec<Range<u64>>) -> io::Result<Vec<u64>> {
        self.bytes_hashed += ranges.iter().map(|range| range.end - range.start).sum::<u64>();
        Ok(ranges.into_iter().map(|range| XxHash3_64::oneshot(&self.bytes(range))).collect())
    }

    fn read(&mut self, range: Range<u64>) -> io::Result<Vec<u8>> {
        self.bytes_read += range.end - range.start;
        Ok(self.bytes(range))
    }

    fn image(&mut self) -> io::Result<Vec<u8>> {
        Ok(self.image.clone())
    }

    fn variables(&mut self, names: Vec<String>) -> io::Result<Vec<Option<u64>>> {
        Ok(names.iter().map(|name| Some(if name == "step" { STEP } else { TABLE })).collect())
    }
}

fn event(out: u64) -> wire::LaunchEvent {
    wire::LaunchEvent {
        kernel: "k".into(),
        image: Some(1),
        virtual_architecture: 90,
        device: DeviceInfo { ordinal: 0, name: "Test".into(), sm: 90, multiprocessors: 4 },
        geometry: Geometry { grid: [1; 3], block: [1; 3], ..Geometry::default() },
        params: vec![bytemuck::bytes_of(&[7, LINK]).into(), out.to_le_bytes().into()],
        ..wire::LaunchEvent::default()
    }
}

struct Program {
    directory: TempDir,
    recorder: Recorder,
    process: Process,
    memory: Memory,
}

impl Program {
    fn new(out_size: u64) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let destination = Destination::claim(directory.path(), false).unwrap();
        let recorder = Recorder::new(Writer::new(&destination), None, true);
        let words = [(STEP, 1), (TABLE, STEP), (TABLE + 8, STEP), (LINK, INPUT + 8), (INPUT + 8, 40)].into();
        let memory = Memory { words, image: PTX.into(), ..Memory::default() };
        let mut program = Self { directory, recorder, process: Process::default(), memory };
        program.allocate_all(out_size);
        program
    }

    fn allocate_all(&mut self, out_size: u64) {
        [LINK..LINK + 8, INPUT..INPUT + 64, OUT..OUT + out_size].into_iter().for_each(|range| self.allocate(range));
    }

    fn allocate(&mut self, range: Range<u64>) {
        self.process.apply(MemoryEvent::Allocated { range, kind: MemoryKind::Device, device: Some(0), owner: 1 });
    }

    fn begin(&mut self, event: &wire::LaunchEvent) -> Started {
        (self.memory.bytes_hashed, self.memory.bytes_read) = (0, 0);
        self.recorder.begin(&mut self.process, event, &mut self.memory).unwrap().unwrap()
    }

    fn finish(&mut self, started: Started, fault: Option<&str>, output: Option<&str>) {
        let (fault, output) = (fault.map(String::from), output.map(String::from));
        self.recorder.finish(&mut self.process, started, fault, output, &mut self.memory).unwrap();
    }

    fn launch(&mut self, event: &wire::LaunchEvent) {
        let started = self.begin(event);
        let words = &mut self.memory.words;
        words.insert(little_endian(&event.params[1]), words[&words[&LINK]] + words[&STEP]);
        *words.get_mut(&STEP).unwrap() += 1;
        self.finish(started, None, None);
    }

    /// A launch without PTX that writes one word.
    fn library_launch(&mut self, address: u64, word: u64) {
        let image = std::fs::read("tests/fatbins/machine-code.fatbin").unwrap();
        let own = std::mem::replace(&mut self.memory.image, image);
        let started = self.begin(&wire::LaunchEvent { image: Some(2), ..event(address) });
        self.memory.words.insert(address, word);
        self.finish(started, None, None);
        self.memory.image = own;
    }

    fn open(&self) -> Arc<Trace> {
        Arc::new(Trace::open(self.directory.path()).unwrap())
    }

    /// The trace, once each of its launches has matched its recording.
    fn replayed(&self) -> Arc<Trace> {
        let trace = self.open();
        for launch in &trace.launches {
            let (mut computed, status) = interpret(&trace, launch.number);
            let mut recorded = Walker::at(&trace, launch.number, &mut Backend::interpreter(true, 1), &RUNNING).unwrap();
            assert!(recorded.take_recorded_result().unwrap());
            match status {
                Some(status) => assert_eq!(status, Status::Finished),
                None => assert!(computed.take_recorded_result().unwrap()),
            }
            for region in computed.memory.regions() {
                assert!(
                    region.bytes().unwrap() == recorded.memory.region(region.id).bytes().unwrap(),
                    "{} {}",
                    launch.number,
                    region.name
                );
            }
        }
        trace
    }
}

static RUNNING: AtomicBool = AtomicBool::new(false);

/// Runs one launch from its recorded start, if it has PTX.
fn interpret(trace: &Arc<Trace>, number: usize) -> (Walker, Option<Status>) {
    let mut walker = Walker::at(trace, number, &mut Backend::interpreter(true, 1), &RUNNING).unwrap();
    if trace.launches[number].no_ptx.is_some() {
        return (walker, None);
    }
    let launch = walker.load(&mut Loader::new(Options::default())).unwrap();
    let status = run_to_end(&launch, &mut walker.memory, 1, &RUNNING).status;
    (walker, Some(status))
}

fn patched(trace: &Trace, patches: &[crate::trace::Patch]) -> Vec<(String, u64, u64)> {
    let name = |target: &Target| match target {
        Target::Buffer(id) => trace.buffer(*id).name.clone(),
        Target::Symbol(name) => name.clone(),
    };
    patches.iter().map(|patch| (name(&patch.target), patch.offset, patch.file.size().unwrap())).collect()
}

#[test]
fn pointers_are_followed_through_structs_and_buffers() {
    let mut program = Program::new(64);
    program.allocate(LINK + 0x8000..LINK + 0x9000);
    program.launch(&event(OUT + 16));
    program.memory.words.extend([(INPUT + 8, 50), (STEP, 9), (TABLE + 8, OUT)]);
    program.launch(&event(OUT + 24));
    let trace = program.replayed();
    assert_eq!(Vec::from_iter(trace.buffers.iter().map(|buffer| buffer.address)), [OUT, LINK, INPUT]);
    assert!(matches!(trace.launches[0].params[1], Param::Pointer { offset: 16, .. }));
    assert!(trace.source("Cargo.toml").unwrap().contains("[package]"));
    // The device's own address of `step` is never saved.
    let before = patched(&trace, &trace.launches[1].before);
    assert_eq!(before, [("step".into(), 0, 8), ("table".into(), 8, 8), ("buf2".into(), 0, 64)]);
}

#[test]
fn unchanged_memory_is_only_hashed_and_unreachable_memory_is_not_touched() {
    let mut program = Program::new(1 << 20);
    program.allocate(1 << 40..2 << 40);
    program.launch(&event(OUT));
    program.launch(&event(OUT + (1 << 19)));
    assert_eq!(program.memory.bytes_hashed, 2 * ((1 << 20) + 64 + 8 + 24));
    assert_eq!(program.memory.bytes_read, (64 << 10) + 8);
    assert!(program.replayed().launches[1].before.is_empty());
}

#[test]
fn only_what_the_host_wrote_counts_as_initialised_until_something_unseen_runs() {
    let mut program = Program::new(1024);
    program.process.apply(MemoryEvent::Written { range: OUT + 100..OUT + 200 });
    program.launch(&event(OUT));
    program.process.apply(MemoryEvent::WrittenSomewhere);
    program.launch(&event(OUT));
    let trace = program.replayed();
    assert!(patched(&trace, &trace.launches[0].before).contains(&("buf0".into(), 100, 100)));
    assert!(patched(&trace, &trace.launches[1].before).contains(&("buf0".into(), 0, 1024)));
}

#[test]
fn a_free_of_an_inner_address_leaves_the_buffer() {
    let mut program = Program::new(64);
    program.launch(&event(OUT));
    program.process.apply(MemoryEvent::Freed { address: OUT + 8 });
    program.launch(&event(OUT));
    assert!(program.replayed().launches[1].free.is_empty());
}

#[test]
fn addresses_that_are_used_again_get_new_buffers_and_equal_data_one_file() {
    let mut program = Program::new(64);
    program.launch(&event(OUT));
    program.process.apply(MemoryEvent::Freed { address: OUT });
    program.allocate(OUT..OUT + 32);
    program.launch(&event(OUT));
    program.process = Process::default();
    program.allocate_all(64);
    program.launch(&event(OUT));
    let trace = program.replayed();
    assert_eq!(Vec::from_iter(trace.launches.iter().map(|l| (l.free.len(), l.alloc.len()))), [(0, 3), (1, 1), (3, 3)]);
    let input_file = |number: usize| trace.launches[number].before.last().unwrap().file.name();
    assert_eq!(input_file(0), input_file(2));
}

#[test]
fn a_launch_without_ptx_keeps_its_effects_and_says_why_it_cannot_run() {
    let mut program = Program::new(64);
    program.launch(&event(OUT));
    program.library_launch(INPUT + 8, 1000);
    program.launch(&event(OUT));
    let trace = program.replayed();
    assert_eq!(
        trace.launches[1].no_ptx.as_deref(),
        Some(
            "its binary has no PTX; build it again from clean with `wys build -- COMMAND` (or with `-gencode arch=compute_90,code=compute_90`)"
        )
    );
    assert_eq!(patched(&trace, trace.launches[1].after.as_ref().unwrap()), [("buf2".into(), 0, 64)]);
}

#[test]
fn nobody_is_told_to_build_pytorch_again() {
    let mut program = Program::new(64);
    program.memory.image = std::fs::read("tests/fatbins/machine-code.fatbin").unwrap();
    program.launch(&wire::LaunchEvent { kernel: "_ZN2at6native4fillEPf".into(), ..event(OUT) });
    assert!(program.open().launches[0].no_ptx.as_ref().unwrap().starts_with("it is a kernel of PyTorch"));
}

#[test]
fn a_kernel_belongs_to_the_binary_that_launches_it_unless_it_is_in_a_graph() {
    let (of_user, of_library) = ("its binary has no PTX; build it", "it is a kernel of");
    for (caller, call, kernel, reason) in [
        ("app", "cuLaunchKernel", "_Z11cublas_likePf", of_user),
        ("libcublasLt.so.13", "cuLaunchKernel", "sm80_xmma_gemm", of_library),
        ("libtorch_cuda.so", "cuGraphLaunch", "own", of_user),
        ("libtorch_cuda.so", "cuGraphLaunch", "nvjet_hsh", of_library),
    ] {
        let mut program = Program::new(64);
        program.memory.image = std::fs::read("tests/fatbins/machine-code.fatbin").unwrap();
        let files = (1..).zip(["libwys_hook.so", "libcuda.so.1", "libcudart.so.13", caller, "app"]);
        let maps = String::from_iter(files.map(|(at, file)| format!("{at}000-{at}fff r-xp 0 0:0 1 /none/{file}\n")));
        program.process.memory_map = journal::MemoryMap::of(&maps);
        let site = Site {
            return_addresses: vec![0x1008, 0x2008, 0x3008, 0x4008, 0x5008],
            call: call.into(),
            ..Site::default()
        };
        program.recorder.log(&mut program.process, &site, None, Action::UNSAVED_LAUNCH);
        program.launch(&wire::LaunchEvent { kernel: kernel.into(), ..event(OUT) });
        assert!(program.open().launches[0].no_ptx.as_ref().unwrap().starts_with(reason), "{kernel}");
    }
}

#[test]
fn launches_without_ptx_are_left_out_once_they_have_had_their_share() {
    let mut program = Program::new(64);
    program.recorder.limit_launches_without_ptx(0);
    let leaves_out = |program: &mut Program, image| {
        let event = wire::LaunchEvent { image: Some(image), ..event(OUT) };
        program.recorder.leaves_out(&mut program.process, &event, &mut program.memory).unwrap()
    };
    program.launch(&event(OUT));
    assert!(!leaves_out(&mut program, 2));
    program.library_launch(INPUT + 8, 1000);
    assert!(leaves_out(&mut program, 2) && !leaves_out(&mut program, 1));
    // This is what the launch that is left out does.
    program.memory.words.insert(INPUT + 8, 2000);
    program.process.apply(MemoryEvent::WrittenSomewhere);
    program.launch(&event(OUT));
    let trace = program.replayed();
    assert_eq!(trace.launches.len(), 3);
    assert!(trace.notes[0].starts_with("from launch 2 on, launches without PTX are left out"));
}

#[test]
fn an_operators_tensors_become_views_of_those_of_its_launches_that_reach_them() {
    let mut program = Program::new(64);
    let view = |name: &str, address| wire::View {
        name: name.into(),
        address,
        element: "f16".into(),
        shape: vec![4, 8],
        strides: vec![1, 4],
    };
    program.library_launch(OUT, 1);
    program.library_launch(OUT, 2);
    program.library_launch(INPUT + 16, 3);
    program.recorder.add_operands(&program.process, 2, &[view("x", INPUT), view("result", OUT)]).unwrap();
    program.launch(&event(OUT));
    let trace = program.replayed();
    let names = |launch: usize| Vec::from_iter(trace.launches[launch].views.iter().map(|view| view.name.as_str()));
    assert_eq!([0, 1, 2, 3].map(names), [vec![], vec!["x", "result"], vec!["x"], vec![]]);
    assert_eq!(trace.element_at(1, OUT + 8).unwrap(), "result[0, 1]");
}

#[test]
fn a_view_names_the_buffer_that_replaced_an_older_one() {
    let mut program = Program::new(64);
    program.launch(&event(OUT));
    // No param points to the input, so it gets its type only as pointers are followed.
    let (name, element) = (String::from("x"), String::from("u64"));
    let tensor =
        Tensor { range: INPUT..INPUT + 64, name: Some(name.clone()), element: Some(element.clone()), shape: vec![8] };
    let view = wire::View { name: "row".into(), address: INPUT + 8, element, shape: vec![2], strides: vec![1] };
    program.launch(&wire::LaunchEvent { tensors: vec![tensor], views: vec![view], ..event(OUT) });
    let trace = program.replayed();
    assert_eq!(trace.element_at(1, INPUT + 16).unwrap(), "row[1]");
    assert_eq!(trace.element_at(1, INPUT + 40).unwrap(), "x[5]");
}

#[test]
fn in_a_pool_each_tensor_has_its_own_bounds() {
    let mut program = Program::new(20 << 20);
    program.process.has_pools = true;
    let tensor =
        Tensor { range: OUT + 512..OUT + 544, name: Some("y".into()), element: Some("u64".into()), shape: vec![2, 2] };
    program.launch(&wire::LaunchEvent { tensors: vec![tensor.clone()], ..event(OUT + 512) });
    program.library_launch(OUT + (5 << 20), 3);
    assert!(program.memory.bytes_read < 80 << 10);
    program.launch(&event(OUT + 544));
    let trace = program.replayed();
    assert_eq!((&*trace.buffers[0].name, trace.buffers[0].size, &trace.buffers[0].shape), ("y", 32, &vec![2, 2]));
    assert_eq!(trace.buffer(trace.launches[1].alloc[0]).size, 64 << 10);
    assert!(trace.launches[0].notes.is_empty() && trace.launches[2].notes[0].contains("overruns go unseen"));

    let too_short = Tensor { range: OUT + 512..OUT + 516, ..tensor };
    program.launch(&wire::LaunchEvent { tensors: vec![too_short], ..event(OUT + 512) });
    let (_, status) = interpret(&program.open(), 3);
    assert!(matches!(status, Some(Status::Faulted(fault)) if fault.cause.kind() == "out-of-bounds"));
}

#[test]
fn neighbouring_mappings_are_one_buffer() {
    let mut program = Program::new(0);
    for range in [OUT..OUT + 4096, OUT + 8192..OUT + 12288, OUT + 4096..OUT + 8192] {
        program.process.apply(MemoryEvent::Allocated { range, kind: MemoryKind::Mapped, device: Some(0), owner: 0 });
    }
    program.launch(&event(OUT));
    program.process.apply(MemoryEvent::Unmapped { range: OUT + 8192..OUT + 12288 });
    program.launch(&event(OUT));
    let trace = program.replayed();
    assert_eq!([trace.buffers[0].size, trace.buffers[3].size], [12288, 8192]);
}

#[test]
fn the_trace_is_valid_after_a_fault_and_in_the_middle_of_a_launch() {
    let mut program = Program::new(64);
    let printed = "a \"b\"\n\u{1b}\u{7f}é end: true\n";
    let started = program.begin(&event(OUT));
    program.finish(started, Some("CUDA_ERROR_ASSERT"), Some(printed));
    program.recorder.note("a remark".into()).unwrap();
    program.begin(&event(OUT));
    let trace = program.open();
    assert_eq!(
        (trace.launches[0].fault.as_deref(), trace.launches[0].stdout.as_deref()),
        (Some("CUDA_ERROR_ASSERT"), Some(printed))
    );
    assert_eq!(trace.notes[0], "a remark");
    let kinds: Vec<_> = trace.losses.iter().map(|loss| loss.kind).collect();
    assert_eq!(kinds, [LossKind::Unfinished, LossKind::Fault, LossKind::Unfinished]);
    assert_eq!(trace.losses[2].cause, "launch 1 was cut off, so its result is not recorded");
    assert!(patched(&trace, &trace.launches[1].before).contains(&("buf2".into(), 0, 64)));
}

#[test]
fn a_launch_that_is_left_running_has_no_result_and_later_ones_start_afresh() {
    for (losses, ran_beside_others) in [(vec![], true), (vec![Loss::new(LossKind::Stopped, "Ctrl-C")], false)] {
        let mut program = Program::new(64);
        let started = program.begin(&event(OUT));
        program.recorder.leave_running(&mut program.process, started).unwrap();
        program.memory.words.insert(OUT + 8, 5);
        program.launch(&event(OUT));
        losses.into_iter().for_each(|loss| assert!(program.recorder.lose(loss)));
        program.recorder.close();
        let trace = Trace::open(program.directory.path()).unwrap();
        assert!(trace.launches[0].is_cut_off && !trace.launches[1].is_cut_off);
        assert_eq!(trace.launches[0].ran_beside_others, ran_beside_others);
        assert!(patched(&trace, &trace.launches[1].before).contains(&("buf0".into(), 0, 64)));
    }
}

#[test]
fn a_full_host_log_is_a_loss_and_launches_are_still_saved() {
    let mut program = Program::new(64);
    let launch = |program: &mut Program| {
        program.recorder.log(&mut program.process, &Site::default(), None, Action::UNSAVED_LAUNCH);
        program.launch(&event(OUT));
    };
    launch(&mut program);
    program.recorder.journal.leave_room(10);
    launch(&mut program);
    assert_eq!(program.replayed().launches.len(), 2);

    let summary = program.recorder.close();
    let trace = Trace::open(program.directory.path()).unwrap();
    let cause = "the host's later calls are missing, since its log reached 256.00 MiB";
    assert_eq!(trace.losses, [Loss::new(LossKind::NotSaved, cause)]);
    assert_eq!(summary.losses, trace.losses);
    let log = trace.host_log().unwrap();
    assert!(log.launch(0).is_some() && log.launch(1).is_none());
}

#[test]
fn a_trace_made_without_a_gpu_says_so_once_in_either_form() {
    let mut program = Program::new(64);
    program.launch(&event(OUT));
    assert!(!program.open().is_interpreted);
    let index = program.directory.path().join("trace.yaml");
    let text = std::fs::read_to_string(&index).unwrap();
    let note = "this trace was recorded without a GPU: its results came from the interpreter";
    for header in ["interpreted: true".into(), format!("notes: ['{note}']")] {
        std::fs::write(&index, format!("{header}\n{text}")).unwrap();
        let trace = program.open();
        assert!(trace.is_interpreted);
        assert_eq!(trace.notes.iter().filter(|own| *own == note).count(), 1);
    }
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config::with_cases(64))]

    #[test]
    fn any_printed_text_is_read_back(printed in "(\\PC|[\\n\\r\\t \\x00\\x1b\\u{85}\\u{2028}\\u{feff}]|\\n\\n|\\n- |\\n\\.\\.\\.){0,8}") {
        let mut program = Program::new(64);
        for _ in 0..2 {
            let started = program.begin(&event(OUT));
            program.finish(started, None, Some(&printed));
        }
        let trace = program.open();
        let read = Vec::from_iter(trace.launches.iter().map(|launch| launch.stdout.as_ref()));
        assert_eq!(read, [Some(&printed); 2]);
    }
}

#[test]
fn a_recorded_launch_that_is_cut_anywhere_has_its_true_inputs_or_is_left_out() {
    let mut program = Program::new(64);
    program.launch(&event(OUT));
    program.memory.words.extend([(INPUT + 8, 50), (STEP, 9)]);
    program.launch(&event(OUT + 24));
    let whole = program.open();
    let index = program.directory.path().join("trace.yaml");
    let text = std::fs::read_to_string(&index).unwrap();
    let inputs =
        |trace: &Trace| trace.launches.get(1).map(|launch| (launch.params.clone(), patched(trace, &launch.before)));
    let mut kept = 0;
    for cut in text.rfind("\n- module").unwrap() + 1..text.len() {
        std::fs::write(&index, &text[..cut]).unwrap();
        let found = inputs(&program.open());
        assert!(found.is_none() || found == inputs(&whole), "{}", &text[..cut]);
        kept += usize::from(found.is_some());
    }
    assert!(kept > 0);
}

#[test]
fn the_ptx_that_ran_is_chosen_from_a_fatbin_or_found_for_a_cubin() {
    let directory = tempfile::tempdir().unwrap();
    let mut compiled = modules::Compiled::new(directory.path().into());
    let mut find = |name: &str, virtual_architecture| {
        let launch = wire::LaunchEvent { kernel: "_Z4fillPii".into(), virtual_architecture, ..event(0) };
        let ptx = compiled.find(&std::fs::read(format!("tests/fatbins/{name}")).unwrap(), &launch).unwrap();
        (ptx.module.target().to_owned(), ptx.caveat.is_some())
    };
    assert_eq!(find("zstd.fatbin", 75), ("sm_75".into(), false));
    assert_eq!(find("zstd.fatbin", 90), ("sm_90a".into(), false));
    assert_eq!(find("lineinfo.cubin", 90), ("sm_90".into(), true));
    std::fs::copy("tests/fatbins/cuobjdump-sm_75.ptx", directory.path().join("a.ptx")).unwrap();
    std::fs::copy("tests/fatbins/lineinfo.cubin", directory.path().join("a.cubin")).unwrap();
    assert_eq!(find("lineinfo.cubin", 90), ("sm_75".into(), false));
}

#[cfg(unix)]
#[test]
fn a_process_that_dies_in_a_launch_leaves_that_launch_and_its_inputs() {
    use wire::{Answer, Message, Request, Selection, Wire};

    let Program { directory, recorder, mut memory, .. } = Program::new(64);
    let kernels = Some(regex::Regex::new(r"^fill\(").unwrap());
    let server = remote::Server {
        recorder: recorder.into(),
        kernels,
        launches: 2..5,
        launch_wait: Default::default(),
        progress: Box::new(|_| {}),
    };
    let (mut hook, socket) = std::os::unix::net::UnixStream::pair().unwrap();
    let serving = std::thread::spawn(move || server.serve(socket));
    Message::Hello { process: std::process::id() }.put(&mut hook).unwrap();
    assert_eq!(Selection::get(&mut hook).unwrap().launches, 2..5);
    for (kernel, is_wanted) in [("_Z4fillPii", true), ("_Z6refillPii", false)] {
        Message::IsWanted { kernel: kernel.into() }.put(&mut hook).unwrap();
        assert_eq!(bool::get(&mut hook).unwrap(), is_wanted);
    }
    let allocated = MemoryEvent::Allocated { range: LINK..LINK + 8, kind: MemoryKind::Shared, device: None, owner: 1 };
    Message::Memory { event: allocated }.put(&mut hook).unwrap();
    Message::Launch { launch: event(0) }.put(&mut hook).unwrap();
    loop {
        match Request::get(&mut hook).unwrap() {
            Request::Fingerprints { ranges } => Answer::Ok(memory.fingerprints(ranges).unwrap()).put(&mut hook),
            Request::Read { range } => Answer::Ok(memory.bytes(range)).put(&mut hook),
            Request::Image => Answer::Ok(memory.image.clone()).put(&mut hook),
            Request::Variables { names } => Answer::Ok(memory.variables(names).unwrap()).put(&mut hook),
            Request::Run { .. } | Request::Done | Request::LeaveOut => break,
        }
        .unwrap();
    }
    drop(hook);
    serving.join().unwrap().unwrap();
    let trace = Trace::open(directory.path()).unwrap();
    assert!(trace.launches[0].after.is_none());
    assert_eq!(patched(&trace, &trace.launches[0].before), [("buf0".into(), 0, 8)]);
}
