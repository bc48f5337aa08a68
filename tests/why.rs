//! `why`, through `wys debug`.

use std::process::Command;

use serde_json::Value;
use wys::ptx::Type;
use wys::trace::Array;

const GATHER: &str = "gather --param table=f32[100]:range --param index=s32[32]:range --param out=f32[32] --param 20";

fn debug(arguments: &str, commands: &str) -> std::process::Output {
    let commands = commands.split("; ").flat_map(|command| ["-e", command]);
    Command::new(env!("CARGO_BIN_EXE_wys")).arg("debug").args(arguments.split(' ')).args(commands).output().unwrap()
}

/// Asserts that the session prints these pieces in this order.
#[track_caller]
fn says(arguments: &str, commands: &str, in_order: &[&str]) -> String {
    let output = debug(arguments, commands);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8(output.stdout).unwrap();
    let mut rest = &*text;
    for wanted in in_order {
        rest = rest.split_once(wanted).unwrap_or_else(|| panic!("no `{wanted}` in:\n{text}")).1;
    }
    text
}

/// One warp of a kernel of `tests/why`.
fn kernel(arguments: &str) -> String {
    format!("tests/why/kernels.ptx --grid 1 --block 32 --kernel {arguments}")
}

#[test]
fn a_tiled_product_shows_its_row_and_column_through_shared_memory() {
    let text = says(
        "sample-traces/matmul",
        "continue; why c[47]",
        &[
            "c[47] = -1.5",
            "matmul.cu:26",
            "matmul.cu:20",
            "24 terms, 7 of them zero, largest 1.75 * 1.75",
            "a[46] = 1.75  matmul.cu:15",
            "one of a[40:60]; the host wrote it before launch 0",
            "one of b[7:388:20]",
        ],
    );
    assert!(!text.contains("a_tile[46]"));
}

#[test]
fn a_wrong_element_is_followed_across_launches() {
    let arguments = "sample-traces/softmax-bug --expect probs=sample-traces/softmax-bug/expected.npy";
    says(
        arguments,
        "mismatch; why",
        &[
            "1 probs[5, 97] = NaN",
            "inf  softmax.cu:30",
            "in launch 1, exponentiate",
            "logits[597] = 120.0",
            "row_max[5] = 4.32",
            "in launch 0, find_max",
            "as 3 == 3  softmax.cu:11",
        ],
    );
}

#[test]
fn a_product_on_the_tensor_cores_is_followed_by_element() {
    says(
        "sample-traces/triton-linear",
        "continue; why hidden[1, 6]",
        &[
            "tl.dot(",
            "row 1, column 6 of the product; 64 terms",
            "one of x[1, 0:64]",
            "linear.py:13",
            "one of weight[0:64, 6]",
        ],
    );
}

#[test]
fn calls_and_recursion_are_looked_through() {
    says(
        "sample-traces/debug-build",
        "continue; why values[3]",
        &[
            "4.8  fractions.cu:44",
            "24  fractions.cu:21",
            "fractions.cu:38",
            "1  fractions.cu:15  return gcd(b, a % b);",
        ],
    );
}

#[test]
fn a_reduction_shows_what_went_in() {
    says("sample-traces/reduce", "continue; why total[0]", &["45150  reduce.cu:", "12254", "one of values[256:300]"]);
    let tally = kernel("tally --param in=s32[32]:range --param total=s32[1]");
    says(&tally, "continue; why total[0]", &["10448", "32 terms, 1 of them zero, largest 31 * 31", "one of in[0:32]"]);
}

#[test]
fn a_gather_shows_its_index_and_a_skipped_load_its_condition() {
    says(&kernel(GATHER), "continue; why out[3]", &["table[3] = 3.0", "at index[3] = 3", "as 3 < 20  kernels.cu:7"]);
    let text = says(&kernel(GATHER), "continue; why out[25]", &["from the literal -1.0", "as 25 > 20  kernels.cu:7"]);
    assert!(!text.contains("table["));
}

#[test]
fn each_half_of_a_pair_has_its_own_history() {
    let pairs = kernel("pairs --param in=f16[64]:range --param out=f16[64]");
    says(&pairs, "continue; why out[4]", &["in[0] = 0.0", "in[59] = 59.0"]);
    says(&pairs, "continue; why out[5]", &["in[1] = 1.0", "in[58] = 58.0"]);
}

#[test]
fn what_is_folded_still_shows_its_strides_and_its_staging_line() {
    says("sample-traces/matmul", "continue; why c[47]", &["matmul.cu:26", "its address uses n = 20"]);
    let pairs = kernel("pairs --param in=f16[64]:range --param out=f16[64]");
    says(&pairs, "continue; why out[4]", &["in[59] = 59.0", "passed on by kernels.cu:27 `__half2 swapped ="]);
}

#[test]
fn an_infinity_is_followed_round_a_loop() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("rates.npy");
    let rates: Vec<f32> = (0..32).map(|index| if index == 3 { 0.0 } else { 1.0 }).collect();
    Array::write(&path, Type::F32, bytemuck::cast_slice(&rates)).unwrap();
    let decay = kernel(&format!("decay --param rates={} --param out=f32[32] --param 30", path.display()));
    says(&decay, "continue; why out[0]", &["where it began", "rates[3] = 0.0"]);

    // The log of this many rounds has a gap, so `why` must not claim to have found the start.
    let long = kernel(&format!("decay --param rates={} --param out=f32[32] --param 100000", path.display()));
    assert!(!says(&long, "continue; why out[0]", &["it may have begun earlier"]).contains("where it began"));
}

#[test]
fn values_that_no_instruction_made_say_so() {
    let staged = kernel("half_staged --param in=f32[32]:range --param out=f32[32]");
    says(&staged, "continue; why out[20]", &["from a value that nothing had written"]);
    says(&staged, "set in[2] = 7; continue; why out[2]", &["14.0", "in[2] = 7.0", "from a value that you set"]);
    says(&staged, "until barrier; set staged[0] = 4; continue; why out[0]", &["8.0", "from a value that you set"]);
}

#[test]
fn a_row_can_be_gone_to_and_opened() {
    says(
        &kernel(GATHER),
        "continue; why out[3]; goto #3; why; why #2",
        &["thread (3,0,0) of block (0,0,0)", "ld.global.f32", "1 %f", "table[3] = 3.0", "1 3.0"],
    );
    for (commands, complaint) in [
        ("why #1", "no such row"),
        ("continue; why", "say which one"),
        ("why 1 + 1", "1 + 1"),
        ("why out", "takes one element"),
    ] {
        let output = debug(&kernel(GATHER), commands);
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains(complaint), "{commands}");
    }
}

#[test]
fn asking_does_not_move() {
    let text = says("sample-traces/pipeline", "step 30; info position; why smoothed[0]; info position", &[]);
    let places: Vec<_> = text.lines().filter(|line| line.contains("position")).collect();
    assert_eq!(places, [places[0]; 3]);
}

#[test]
fn the_tree_is_data_in_json() {
    let text = says(&(kernel(GATHER) + " --json"), "continue; why out[3]", &[]);
    let answer: Value = serde_json::from_str(text.lines().last().unwrap()).unwrap();
    let index = &answer["rows"][3];
    assert_eq!((&index["name"], &index["value"], &index["role"]), (&"index[3]".into(), &3.into(), &"address".into()));
    assert_eq!((&index["depth"], &index["source"]["line"]), (&3.into(), &8.into()));
    assert_eq!(index["remarks"][0]["writer"]["kind"], "host");
}

#[test]
fn of_two_tests_the_one_that_decided_is_shown() {
    let tests = ".loc 1 1 1\nmov.u32 %i, %ntid.x; setp.gt.u32 %a, %i, 5; setp.lt.u32 %b, %i, 9;\n.loc 1 2 1\n";
    let joined = "and.pred %a, %a, %b; selp.u32 %v, 1, 2, %a;";
    let nested = "selp.u32 %w, 1, 2, %b; selp.u32 %v, %w, 2, %a;";
    for selection in [joined, nested] {
        let file = tempfile::Builder::new().suffix(".ptx").tempfile().unwrap();
        let ptx = format!(
            ".version 8.0\n.target sm_90\n.address_size 64\n.file 1 \"k.cu\"\n\
             .entry k() {{ .reg .b32 %i, %v, %w; .reg .pred %a, %b;\n{tests}{selection}\nret; }}\n"
        );
        std::fs::write(&file, ptx).unwrap();
        let text = says(&format!("{} --block 32", file.path().display()), "step 5; why %v", &["as 32 > 9"]);
        assert!(!text.contains("32 > 5"), "{text}");
    }
}

#[test]
fn an_element_of_a_mask_shows_its_comparison() {
    says(
        "sample-traces/triton-attention",
        "until :24; why mask[0, 5]",
        &["mask[0, 5] = false", "└ 0 < 5  attention.py:23"],
    );
}

#[test]
fn at_a_bad_access_the_address_is_explained() {
    let bare = "sample-traces/fill/fill.ptx --param out=s32[10] --param 12";
    says(bare, "continue; why", &["the address out+40, outside its 40 bytes", "10  fill.cu:4", "threadIdx.x = 10"]);
}

#[test]
fn a_condition_that_is_cut_short_shows_the_comparison_that_ended_it() {
    let arguments =
        "tests/why/debug.ptx --grid 1 --block 32 --param in=f32[32]:range --param out=f32[32] --param 5 --param 3";
    let text = says(arguments, "continue; why out[6]", &["as 6 > 5", "debug.cu:7"]);
    assert!(!text.contains("as true"), "{text}");
}

#[test]
fn a_converted_param_is_not_shown_as_the_result_of_another_line() {
    let arguments = kernel("moments --param in=f32[2]:range --param out=f32[2] --param 100");
    let text = says(&arguments, "continue; why out[1]", &["variance = in[1] / n", "= 100"]);
    assert!(!text.contains("float mean"), "{text}");
}

#[test]
fn code_that_has_lost_its_line_has_a_row_of_its_own() {
    says(
        "tests/why/moved.ptx --grid 1 --block 1 --param x=f32[8]:range",
        "continue; why x[0]",
        &[
            "2.0  moved.py:4",
            "0.2  ptx:20",
            "lost its line",
            "25.0  moved.py:3",
            "a partial result",
            "2 terms, largest 4.0 * 4.0 and 3.0",
        ],
    );
}
