//! Answers and errors that a newcomer could misread say what they mean, and what to do next.

use crate::support::{complaint, says};

const FILL: &str = "sample-traces/fill";
const ATTENTION: &str = "sample-traces/triton-attention";

#[test]
fn an_error_names_the_way_on() {
    for (trace, commands, hint) in [
        (FILL, "print i", "need a build with -G"),
        (FILL, "break 3", "`:3` one of the source"),
        (FILL, "break :900", "host code cannot be stepped"),
        (ATTENTION, "until :26; print p", "`next` runs that statement"),
        (ATTENTION, "mismatch", "there is no independent reference"),
        (ATTENTION, "mismatch", "--expect BUFFER=FILE.npy"),
        (FILL, "mismatch", "nothing is wrong"),
    ] {
        let said = complaint(trace, commands);
        assert!(said.contains(hint), "{commands}: {said}");
    }
    assert!(!complaint("sample-traces/debug-build", "print nope").contains("-G"));
}

#[test]
fn a_pointer_shows_its_element() {
    says(FILL, "print &out[4]; print (u8*)out + 1", &["= out+16 (&out[4])\n", "= out+1\n"]);
    let bare = "tests/debugger/unset/unset.ptx --block 1 --param 7 --param 3 --param 2.5 --param out=s32[2]";
    says(bare, "print out", &["out = out (&out[0])\n`print out[0:8]` shows"]);
    let commands = "launch 2; until :59; print pointers[2, 3]; why pointers[2, 3]";
    says("tests/debugger/tiles/trace", commands, &["(&source[2, 3])", "1 pointers[2, 3] = source+", "(&source[2, 3])"]);
}

#[test]
fn delete_says_what_it_has_counted() {
    says(
        FILL,
        "break :5; break :6; delete; display 1; undisplay",
        &["Breakpoints deleted: 2.", "Displays deleted: 1."],
    );
}
