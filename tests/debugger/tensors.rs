//! Coordinates, slices and views in expressions.

use wys::trace::Array;

use crate::support::{Case, complaint, launch, says, session};

/// `out` is 0 to 23 in the shape 2 x 3 x 4. `turned` is its second matrix transposed, and `odd` every other element.
fn counting(body: &str) -> Case {
    let more = "alloc: [{name: out, size: 96, type: s32, shape: [2, 3, 4]}], before: [{buffer: out, file: in.bin}], \
                views: [{name: turned, buffer: out, offset: 48, type: s32, shape: [4, 3], strides: [1, 4]}, \
                {name: odd, buffer: out, offset: 4, type: s32, shape: [5], strides: [2]}]";
    Case::new(body, &[launch("k", 3, more)]).with("in.bin", &Vec::from_iter(0..24))
}

#[test]
fn subscripts_mean_what_they_do_in_numpy() {
    let case = counting("");
    for (expression, value) in [
        ("out[1, 2, 3]", "23"),
        ("out[-1, 0, -2]", "14"),
        ("out[1, 1]", "[16, 17, 18, 19]"),
        ("out[:, 1, 2]", "[6, 18]"),
        ("out[0, 0, ::-1]", "[3, 2, 1, 0]"),
        ("out[0, 0, 1:99:2]", "[1, 3]"),
        ("out[0, 0, -3:-1]", "[1, 2]"),
        ("out[1, 1:, 2:][1, 0]", "22"),
        ("out[1, ::-1, 1][1:]", "[17, 13]"),
        ("out[0, :2, 1 + 1:]", "s32[2, 2]\n[[2, 3],\n [6, 7]]"),
        ("out[5]@3", "[5, 6, 7]"),
        ("param_0[1, 0, 1]", "13"),
        ("((s32*)param_0 + 2)[1:3]", "[3, 4]"),
        ("&out[7] - &out[2]", "5"),
        ("*(2 + &out[3])", "5"),
        ("turned[3, 1]", "19"),
        ("turned[1, :]", "[13, 17, 21]"),
        ("odd", "[1, 3, 5, 7, 9]"),
        ("odd[2]", "5"),
        ("sum(turned[:, 0]) + max(odd) - min(out[1, :, :])", "51"),
    ] {
        assert_eq!(session(&case.trace(), &format!("print {expression}")), format!("{expression} = {value}\n"));
    }
    says(&case.trace(), "print out[7]", &["One index counts through all of `out`", "out[7] = 7"]);
}

#[test]
fn an_empty_slice_comes_with_the_shape() {
    let case = counting("");
    let shape = "The slice is empty: `out` has the shape [2, 3, 4].\n";
    assert_eq!(session(&case.trace(), "print out[0, 0, 3:1]"), format!("{shape}out[0, 0, 3:1] = []\n"));
    says(&case.trace(), "print out[91:97, 0]", &[shape, "s32[0, 4]"]);
}

#[test]
fn a_wrong_subscript_says_what_is_wrong() {
    let case = counting("");
    for (expression, why) in [
        ("out[0, 3, 0]", "3 is out of range in a dimension of 3"),
        ("out[0, 0, -5]", "-5 is out of range"),
        ("out[0, 0, 0, 0]", "has the shape [2, 3, 4]"),
        ("out[0, 0, ::0]", "step cannot be 0"),
        ("out[0, 0.5, 0]", "must be an integer"),
        ("out[0, :] + 1", "one element of `out` is needed"),
        ("turned[5]", "give a coordinate for each dimension"),
        ("max(out[0, 0, 2:2])", "has no elements"),
        ("out[0]@-1", "cannot be negative"),
        ("out[1,]", "cannot read"),
        ("&out[1] - (u8*)out", "differ in size"),
        ("isnan(*(f16x2*)out)", "f16x2 is not a number"),
    ] {
        let said = complaint(&case.trace(), &format!("print {expression}"));
        assert!(said.contains(why), "{expression}: {said}");
    }
}

#[test]
fn export_keeps_the_shape_of_a_buffer_a_slice_and_a_view() {
    let case = counting("");
    let file = case.path("with space.npy");
    for (expression, shape, start) in
        [("out", &[2, 3, 4][..], [0, 1]), ("out[:, 1, 1:]", &[2, 3], [5, 6]), ("turned", &[4, 3], [12, 16])]
    {
        session(&case.trace(), &format!("export --force {expression} {file}"));
        let array = Array::read(file.as_ref()).unwrap();
        assert_eq!((&array.shape[..], &array.bytes[..8]), (shape, bytemuck::cast_slice::<i32, u8>(&start)));
    }
}

#[test]
fn an_element_can_be_set_watched_and_followed_by_its_coordinates() {
    let case = counting("ld.global.u32 %v, [%p+76];\nadd.u32 %v, %v, 100;\nst.global.u32 [%p+76], %v;");
    says(&case.trace(), "set turned[3, 1] = 5; step; info instruction", &["#1 turned[3, 1] = 5"]);
    says(&case.trace(), "watch out[1, 1, 3]; continue", &["has written out[1, 1, 3] = 119"]);
    says(&case.trace(), "continue; origin out[1, 1, 3]", &["out[1, 1, 3] = 319 was written", "block (2,0,0)"]);
    // A condition on a slice is worked out anew at each hit.
    says(&case.trace(), "break 5 if max(out[1, :, :]) > 200; continue", &["block (2,0,0)"]);
    says(&case.trace(), "break 5 if out[0, blockIdx.x, 0] == 4; continue", &["block (1,0,0)"]);
}

#[test]
fn a_nan_is_found_in_an_array_and_behind_a_pointer() {
    let asked = |name| format!("print isnan({name}); set {name}[1] = nan; print isnan({name}); print isfinite({name})");
    let answers = [") = false", ") = true", ") = false"];
    says("sample-traces/matmul", &format!("until barrier; {}", asked("a_tile")), &answers);
    says("sample-traces/debug-build", &format!("next 2; {}", asked("values")), &answers);
    says("sample-traces/matmul", &asked("param_0"), &answers);
}

#[test]
fn more_memory_than_there_is_cannot_be_watched() {
    assert!(complaint(&counting("").trace(), "watch out[0]@9223372036854775807").contains("no memory at"));
}

#[test]
fn a_read_outside_a_view_is_pointed_out_and_not_named_as_the_views() {
    let more = "alloc: [{name: out, size: 96, type: s32, shape: [6, 4]}], \
                views: [{name: out, buffer: out, offset: 0, type: s32, shape: [6, 2], strides: [4, 1]}]";
    let reading = |offset| {
        let body = format!("ld.global.u32 %v, [%p+{offset}];\nadd.u32 %v, %v, 1;\nst.global.u32 [%p], %v;");
        Case::new(&body, &[launch("k", 1, more)])
    };
    let said = ["#1 [0x", "└ [0x", "outside the view `out`, at out[0, 2] of its whole buffer", "`goto #N`"];
    says(&reading(8).trace(), "step; info instruction; continue; why out[0, 0]", &said);
    let inside = session(&reading(16).trace(), "continue; why out[0, 0]");
    assert!(inside.contains("out[1, 0] = 0") && !inside.contains("outside"), "{inside}");
}
