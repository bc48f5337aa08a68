//! The user's view: the source first, variables and tensors, `why`, findings, and the host's side.

use super::*;

fn softmax(width: u16, height: u16) -> Screen {
    Screen::expecting("softmax-bug", "probs=sample-traces/softmax-bug/expected.npy", 1e-5, width, height)
}

fn open_files(files: &[(&str, &[u8])], width: u16, height: u16) -> (Screen, tempfile::TempDir) {
    let directory = tempfile::tempdir().unwrap();
    for (name, contents) in files {
        std::fs::write(directory.path().join(name), contents).unwrap();
    }
    (Screen::new(Trace::open(directory.path()).unwrap(), width, height), directory)
}

#[test]
fn one_key_goes_round_the_arrangements() {
    let (source, ptx) = ("out[i] = i;", "ld.param.u64");
    let screen = Screen::sample("fill", 80, 24).shows(source).shows(ptx);
    screen.keys("P").shows(source).lacks(ptx).keys("P").lacks(source).shows(ptx).keys("P").shows(source).shows(ptx);
}

#[test]
fn source_first_with_a_watch_pane() {
    let commands = ":until fractions.cu:23\n:display common\n:display sum.numerator\nnn";
    assert_snapshot!("source_first_narrow", Screen::sample("debug-build", 80, 24).source_first().keys(commands).text());
    assert_snapshot!("source_first_wide", Screen::sample("debug-build", 200, 50).source_first().keys(commands).text());
}

#[test]
fn a_selected_value_is_put_in_the_watch_pane_and_taken_out() {
    let screen = Screen::sample("fill", 100, 30).keys("s\t\tW").shows("Watch");
    screen.keys("\tW").lacks("Watch");
}

#[test]
fn folding_keeps_the_instructions_and_the_labels_that_they_name() {
    let screen = Screen::sample("triton-linear", 100, 30).keys("PP").shows(".loc ").keys("/ld.global\n");
    let screen = screen.shows("inline asm");
    screen.keys("Z\x1b").lacks(".loc ").lacks("inline asm").lacks("$L__tmp").shows("ld.global");
    let screen = Screen::sample("fill", 80, 24).keys("Z/st.global\nb").shows("Breakpoint 1 at fill.ptx:42");
    screen.keys("c").shows("●42▶").shows("$L__BB0_2:");
}

#[test]
fn the_footer_offers_a_gpu_only_if_there_is_one() {
    let mut screen = Screen::sample("fill", 80, 24).lacks("g GPU").shows("tab pane").shows(": cmd");
    screen.app.has_gpu = true;
    screen.keys(".").shows("g GPU").shows("tab pane").shows(": cmd");
}

#[test]
fn a_mismatch_opens_the_map_of_wrong_elements() {
    let screen = Screen::expecting("fill", "out=tests/expect/deflated.npz", 0.0, 80, 24).source_first();
    assert_snapshot!(screen.keys("m").text());
}

#[test]
fn why_is_a_tree_whose_rows_lead_to_their_moments() {
    let screen = softmax(80, 24).source_first().keys("my");
    assert_snapshot!("why_narrow", screen.text());
    assert_snapshot!("why_wide", softmax(200, 50).source_first().keys("my").text());
    let row = screen.text().lines().skip_while(|line| !line.contains("Why")).position(|line| line.contains("__expf"));
    let screen = screen.click(20, 8 + row.unwrap() as u16).keys("\n").shows("launch 1").shows("29▶");
    screen.keys("\x1b").lacks("Why").keys("Y").shows("probs[5, 97] = NaN");
}

#[test]
fn a_race_shows_both_sides_and_goes_to_each() {
    let source =
        "__global__ void shift()\n{\n    cell[threadIdx.x] = 1;\n    next[threadIdx.x] = cell[threadIdx.x ^ 32];\n}\n";
    let ptx = ".version 8.0 .target sm_90 .address_size 64
.file 1 \"/home/someone/projects/kernels/experiments/second-try/source/gpu/shift.cu\"
.global .u32 next[64];
.entry shift() {
.reg .u32 %r<5>; .reg .u64 %rd0; .shared .align 4 .b8 cell[256];
.loc 1 3 5
mov.u32 %r0, %tid.x;
mov.u32 %r1, cell;
mad.lo.u32 %r2, %r0, 4, %r1;
st.shared.u32 [%r2], 1;
.loc 1 4 5
xor.b32 %r3, %r0, 32;
mad.lo.u32 %r3, %r3, 4, %r1;
ld.shared.u32 %r4, [%r3];
mov.u64 %rd0, next;
mad.wide.u32 %rd0, %r0, 4, %rd0;
st.global.u32 [%rd0], %r4;
ret;
}";
    let yaml = "version: 1
sources: {/home/someone/projects/kernels/experiments/second-try/source/gpu/shift.cu: shift.cu}
launches: [{module: k.ptx, kernel: shift, grid: [1], block: [64], after: []}]";
    let files =
        [("shift.cu", source), ("k.ptx", ptx), ("trace.yaml", yaml)].map(|(name, text)| (name, text.as_bytes()));
    let (screen, _directory) = open_files(&files, 80, 24);
    let screen = screen.source_first().keys("K");
    assert_snapshot!(screen.text());
    let screen = screen.keys("j\n").shows("block (0,0,0)  thread (32,0,0)").shows("3▶");
    screen.keys("j\n").shows("block (0,0,0)  thread (0,0,0)").shows("4▶").shows("3!");
}

/// A cast to f16 that overflows, between two other launches. Only the last has PTX.
fn eager_step(width: u16, height: u16) -> (Screen, tempfile::TempDir) {
    let source = "print('step 0')\nx = batch * 100\nhidden = x.half()\nfinish[(1,)]()\nprint('loss', loss)\n";
    let yaml = "version: 1
sources: {step.py: step.py}
host: host.jsonl
launches:
  - {kernel: multiply, no_ptx: machine code, grid: [1], block: [32], params: [{ptr: x}],
     alloc: [{name: x, size: 24, type: f32, shape: [2, 3]}], after: [{buffer: x, file: x.bin}]}
  - {kernel: cast, no_ptx: machine code, grid: [1], block: [32], params: [{ptr: x}, {ptr: hidden}],
     alloc: [{name: hidden, size: 12, type: f16, shape: [2, 3]}], after: [{buffer: hidden, file: hidden.bin}]}
  - {module: k.ptx, kernel: finish, grid: [1], block: [1], after: []}";
    let mut log = String::from("{\"output\": \"step 0\\n\"}\n");
    for launch in 0..3 {
        let inner =
            serde_json::json!({"function": "forward", "file": "step.py", "line": launch + 2, "module": "block"});
        log += &format!(
            "{}\n",
            serde_json::json!({"stack": [inner, {"function": "main", "file": "train.py", "line": 9}]})
        );
        log +=
            &format!("{}\n", serde_json::json!({"event": {"stack": launch, "action": {"launch": {"number": launch}}}}));
    }
    log += "{\"output\": \"loss nan\\n\"}\n";
    let x = [1f32, 2.0, 3.0, 4.0, 70000.0, 6.0];
    let hidden = x.map(|value| half::f16::from_f32(value).to_bits());
    let files = [
        ("step.py", source.as_bytes()),
        ("trace.yaml", yaml.as_bytes()),
        ("host.jsonl", log.as_bytes()),
        ("k.ptx", b".version 8.0 .target sm_90 .address_size 64\n.entry finish() {\nret; }"),
        ("x.bin", bytemuck::cast_slice(&x)),
        ("hidden.bin", bytemuck::cast_slice(&hidden)),
    ];
    open_files(&files, width, height)
}

#[test]
fn a_launch_without_ptx_shows_its_tensors_before_and_after() {
    let (screen, _directory) = eager_step(80, 24);
    let screen = screen.keys("x");
    assert_snapshot!(screen.text());
    let screen = screen.keys("j").shows("x[1, 1] = 70000.0").keys("y").shows("launch 0").shows("2▶ x = batch * 100");
    screen.keys("))").shows("launch 2").shows("ret;").lacks("Tensors");
}

#[test]
fn an_element_is_followed_through_launches_without_ptx() {
    let (screen, _directory) = eager_step(80, 24);
    let screen = screen.keys("xy").shows("launch 1").shows("x[1, 1] = 70000.0");
    let screen = screen.keys("y").shows("launch 0").shows("x[1, 1] = 70000.0");
    let screen = screen.keys("n").shows("launch 1").keys(":print hidden[0, 2]\n").shows("hidden[0, 2] = 3.0");
    screen.keys(":print hidden[2, 0]\n").shows("is no element of this launch's tensors");
}

#[test]
fn the_search_for_a_nan_starts_from_the_launch_that_is_shown() {
    let (screen, _directory) = eager_step(80, 24);
    let screen = screen.keys("x:why hidden[1,1]\n").shows("x[1, 1] = 70000.0");
    screen.keys("o").shows("launch 0").keys("x").shows("launch 1").shows("makes an infinity in hidden[1, 1]");
}

#[test]
fn why_leads_into_a_launch_without_ptx_and_keeps_to_the_row() {
    let yaml = "version: 1
launches:
  - {kernel: row_sums, no_ptx: machine code, grid: [1], block: [32], params: [{ptr: x}, {ptr: sums}],
     alloc: [{name: x, size: 24, type: f32, shape: [2, 3]}, {name: sums, size: 8, type: f32}],
     before: [{buffer: x, file: x.bin}], after: [{buffer: sums, file: sums.bin}]}
  - {module: k.ptx, kernel: copy, grid: [1], block: [1], params: [{ptr: sums}]}";
    let ptx = ".version 8.0 .target sm_90 .address_size 64
        .entry copy(.param .u64 p) { .reg .b64 %p; .reg .f32 %v; ld.param.u64 %p, [p];
        ld.global.f32 %v, [%p+4];
        st.global.f32 [%p], %v; }";
    let files = [
        ("trace.yaml", yaml.as_bytes()),
        ("k.ptx", ptx.as_bytes()),
        ("x.bin", bytemuck::cast_slice(&[1f32, 2.0, 3.0, 4.0, 5.0, 6.0])),
        ("sums.bin", bytemuck::cast_slice(&[6f32, 15.0])),
    ];
    let (screen, _directory) = open_files(&files, 120, 30);
    let screen = screen.keys("c:why sums[0]\njjy").shows("launch 0").shows("sums[1] = 15.0");
    let screen = screen.keys("y").shows("x[1, 0] = 4.0").shows("cannot tell which elements");
    screen.keys(":view x[0, 2]\n").shows("launch 0").shows("x[0, 2] = 3.0");
}

#[test]
fn a_command_can_be_typed_over_a_long_reply() {
    Screen::sample("fill", 80, 24).keys("?:print 6 * 7\n").shows("= 42");
}

#[test]
fn launches_have_the_hosts_stack() {
    let (screen, _directory) = eager_step(80, 24);
    let screen = screen.keys("Hk");
    assert_snapshot!(screen.text());
    screen.keys("\n").shows("hidden[1, 1] = inf");
}

#[test]
fn the_output_pane_has_what_the_program_printed() {
    let (screen, _directory) = eager_step(100, 30);
    screen.keys("[").shows("step 0").shows("loss nan");
}

#[test]
fn typed_commands_do_not_act_on_another_launch_than_the_one_that_is_shown() {
    let (screen, _directory) = eager_step(80, 24);
    let screen = screen.keys("x:set x[0] = 1\n").shows("would act on launch 2");
    screen.keys(":why hidden[0, 2]\n").shows("x[0, 2] = 3.0").shows("The launch was given this");
}
