//! A value is shown only once it is there.

use crate::support::{complaint, says};

const UNSET: &str = "tests/debugger/unset/unset.ptx --block 1 --param 7 --param 3 --param 2.5 --param buffer=s32[2]";

#[test]
fn params_have_their_values_at_every_instruction_of_the_prologue() {
    let values = ["unused = 7\n", "count = 3\n", "scale = 2.5\n", "out = buffer (&buffer[0])\n"];
    for steps in 0..9 {
        says(UNSET, &format!("step {steps}; print unused; print count; print scale; print out"), &values);
    }
    says(UNSET, "until unset.cu:16; print count", &["count = 4\n"]);
}

#[test]
fn the_params_of_a_function_have_their_values_at_its_entry() {
    let values = ["pair = {first = 5, second = 2.5}", "extra = 97"];
    says(UNSET, "break sum if extra == 97; continue; print pair; print extra", &values);
    for steps in 1..7 {
        says(UNSET, &format!("break sum; continue; step {steps}; print pair; print extra"), &values);
    }
}

#[test]
fn a_variable_has_no_value_until_it_is_set() {
    says(
        UNSET,
        "until unset.cu:16; print pair; next; print pair; print pair.first + 1",
        &["pair = (not set yet)", "pair = {first = 5, second = (not set yet)}", "= 6"],
    );
    assert!(complaint(UNSET, "until unset.cu:17; print pair.second + 1").contains("`pair` has not been set yet"));
    let round = "until unset.cu:19; print twice; next; print twice";
    says(UNSET, &format!("{round}; {round}"), &["= (not set yet)", "twice = 8", "= (not set yet)", "twice = 10"]);
}

#[test]
fn a_variable_can_be_watched_and_edited_before_it_is_set() {
    says(UNSET, "until unset.cu:19; watch twice if twice > 8; continue", &["has written twice = 10"]);
    says(UNSET, "until unset.cu:16; set pair.second = 4; print pair.second", &["pair.second = 4.0\npair.second = 4.0"]);
}

#[test]
fn a_register_has_no_value_until_it_is_written() {
    let commands = "print %r1; until fill.cu:5; print %r1; back 6; set %r1 = 4; print %r1";
    says("sample-traces/fill", commands, &["%r1 = (not set yet)", "%r1 = 0\n", "%r1 = 4\n%r1 = 4\n"]);
}

#[test]
fn shared_memory_has_the_types_that_the_source_declares() {
    says("tests/debugger/staged/staged.ptx --block 1", "info buffers", &["tile", "f32[4]", "counts", "s16[2]"]);
}
