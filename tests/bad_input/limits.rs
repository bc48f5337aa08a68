//! Small traces that ask for a great deal. Each is refused, or served, within the caps of [`Case::command`].

use super::{Case, YAML, zstd_of_zeros};

#[test]
fn huge_buffers_and_variables_are_refused() {
    for size in [1u64 << 41, u64::MAX] {
        let case = Case::new().yaml("size: 16", &format!("size: {size}"));
        case.is_refused(&format!("t/trace.yaml:9: launch 0: buffer `out` has {size} bytes, and the limit"));
    }
    let case = Case::new().yaml("size: 16", "size: 1099511627776");
    case.wys("run t --max-memory 4096 --out results")
        .is(2, "t/trace.yaml:9: launch 0: buffer `out` has 1.00 TiB, and wys may use 4.00 GiB");
    case.wys("info t").is(0, "1099511627776");
    Case::new().ptx(".global .b8 huge[1 << 50];", "").is_refused("k.ptx:5: a variable may have at most 32 GiB");
    Case::new()
        .ptx(".global .b8 huge[1 << 34];", "")
        .wys("run t --max-memory 4096")
        .is(2, "k.ptx:5: `huge` has 16.00 GiB");
    Case::new().ptx("", ".shared .b8 huge[1 << 50];").is_refused("bytes of shared memory, and the limit is");
    Case::new()
        .ptx("", ".local .b8 huge[1 << 50];")
        .is_refused("k.ptx:6: a thread may have at most 524288 bytes of local");
    Case::new().wys("run t/k.ptx --param 'f64[1000000000000000]' --param 1").is(2, "`--max-memory` changes that");
    let many = Case::new().yaml("version: 1", "version: 1\ndevice: {multiprocessors: 4000000000}");
    many.is_refused("t/trace.yaml:2: its device has 4000000000 multiprocessors");
}

#[test]
fn registers_cost_nothing_until_they_are_used() {
    let case = Case::new().ptx("", ".reg .b64 %many<4000000000>; mov.b64 %many3999999999, 1;");
    case.wys("run t").is(0, "matches");
    case.wys("debug t -e 'step 6' -e 'info registers all'").is(0, "%many3999999999");
    Case::new().ptx("", ".reg .b32 %more<40000000000>;").is_refused("k.ptx:12: expected a smaller whole number");
    Case::new().ptx("", &".local .b8 family<4096>;".repeat(10_000)).is_refused("k.ptx:12: expected fewer variables");
    Case::new().ptx(&".global .b8 family<4096>;".repeat(10_000), "").is_refused("k.ptx:5: expected fewer variables");
}

#[test]
fn yaml_aliases_work_until_they_stand_for_too_much() {
    Case::new().yaml("grid: [1]", "grid: &one [1]\n    cluster: *one").wys("run t").is(0, "matches");
    let notes = format!("notes: [&long {}{}]\nlaunches:", "x".repeat(100_000), ", *long".repeat(100_000));
    Case::new().yaml("launches:", &notes).is_refused("t/trace.yaml:3: its aliases stand for more than 32.00 MiB");
    let launch = format!(
        "&launch {{no_ptx: x, kernel: k, grid: [1], block: [1], params: [&p {{u8: 0}}{}]}}",
        ", *p".repeat(20_000)
    );
    Case::new()
        .with("t/trace.yaml", format!("{YAML}  - {launch}\n{}", "  - *launch\n".repeat(20_000)))
        .is_refused("its aliases stand for");
    let laughs: String =
        (1..30).map(|level| format!("l{level}: &l{level} [*l{0}, *l{0}, *l{0}]\n", level - 1)).collect();
    Case::new().yaml("launches:", &format!("l0: &l0 [ha]\n{laughs}launches:")).is_refused("its aliases stand for");
}

#[test]
fn deep_nesting_is_refused() {
    let deep = |open: &str, close: &str| format!("{}1{}", open.repeat(100_000), close.repeat(100_000));
    Case::new().yaml("[4]", &deep("[", "]")).is_refused("t/trace.yaml:7: it is nested more than 32 deep");
    Case::new().yaml("[4]", &deep("[a\"b, \"]\", ", "]")).is_refused("it is nested more than 32 deep");
    Case::new().ptx("", &deep("{", "}")).is_refused("k.ptx:12: expected braces nested at most 256 deep");
    for (open, close) in [("(", ")"), ("-", ""), ("1?1:", "")] {
        let case = Case::new().ptx("", &format!("mov.u32 %r3, {};", deep(open, close)));
        case.is_refused("k.ptx:12: expected an expression nested at most 100 deep");
    }
    Case::new()
        .with("commands", format!("print {}", deep("(", ")")))
        .wys("debug t < commands")
        .is(2, "at most 400 characters");
    Case::new().wys(&format!("debug t -e 'print {}'", "(".repeat(400))).is(2, "not complete");
}

#[test]
fn text_that_invites_quadratic_work_is_read_once() {
    Case::new().ptx("", &"/* ".repeat(300_000)).is_refused("k.ptx:12: expected a comment that ends");
    Case::new().ptx("", &" .global".repeat(100_000)).is_refused("k.ptx:13: expected a type");
    let (name, other) = ("a".repeat(300_000), "b".repeat(300_000));
    Case::new().yaml("_Z3addPii", &name).edited("t/k.ptx", "_Z3addPii", &other).is_refused("has no kernel");
    // Each level of this name doubles what it stands for.
    let levels: String = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ".chars().map(|at| format!("S_IS{at}_S{at}_E")).collect();
    let name = format!("_Z1f1AIiiE{levels}");
    Case::new().yaml("_Z3addPii", &name).wys("info t").is(0, &name);
}

#[test]
fn zstd_is_not_expanded_past_its_place() {
    let bomb = || Case::new().with("t/bomb.zst", zstd_of_zeros(100_000));
    bomb()
        .yaml("in.bin", "bomb.zst")
        .is_refused("t/trace.yaml:11: launch 0: bomb.zst: it holds more than the 16 bytes");
    bomb()
        .yaml("out.bin", "bomb.zst")
        .wys("run t")
        .is(2, "t/trace.yaml:16: launch 0: bomb.zst: it holds more than the 16 bytes");
    bomb().yaml("k.ptx", "bomb.zst").wys("run t").is(2, "bomb.zst: it holds more than 512.00 MiB of text");
}

#[test]
fn recursion_and_printing_without_end_are_stopped() {
    Case::new()
        .ptx(".func again() { call again; }", "call again;")
        .wys("run t")
        .is(1, "stack overflow in calling `again`, 10001 calls deep");
    let moves: String = (0..5000).map(|number| format!("mov.b64 %w{number}, 0;")).collect();
    let wide = format!(".func again() {{ .reg .b64 %w<5000>; call again; {moves} }}");
    Case::new().ptx(&wide, "call again;").wys("run t").is(1, "stack overflow in calling `again`");
    let printer =
        Case::new().printing(&"%99999s".repeat(20), "bra print;").with("t/in.bin", []).yaml("size: 16", "size: 256");
    printer.wys("run t").is(2, "more than 64 MiB of `printf` output");
}

#[test]
fn whatever_else_fills_memory_meets_the_total_limit() {
    // Each warp of a cooperative grid keeps its 16 MiB of local memory while it waits for the others.
    let case = Case::new()
        .ptx("", ".local .b8 frame[500000]; st.local.u32 [frame], 1; wait: ld.volatile.u32 %r3, [%a0]; bra wait;");
    let case = case.yaml("grid: [1]", "grid: [1000]\n    cooperative: true");
    case.wys("run t --max-memory 100").is(2, "out of memory: wys may use 100.00 MiB");
}
