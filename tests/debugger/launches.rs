//! What one launch hands to the next.

use crate::support::{Case, after, allocate, launch, library, open, says, session, wys};

/// Each block adds 200 to `out[0]`, without an atomic.
pub const RACY_COUNT: &str = "mov.u32 %i, 0;
    L: ld.global.u32 %v, [%p]; add.u32 %v, %v, 1; st.global.u32 [%p], %v;
    add.u32 %i, %i, 1; setp.lt.u32 %more, %i, 200; @%more bra L;";

const STORE_BY_BLOCK: &str = "mov.u32 %i, %ctaid.x; mad.wide.u32 %p, %i, 4, %p;\nst.global.u32 [%p], 9;";

#[test]
fn a_racy_launch_has_one_result_however_it_is_reached() {
    let case = Case::new(RACY_COUNT, &[launch("k", 60, &allocate(1)), launch("idle", 1, "")]);
    for (options, way) in [
        (" --launch 1", "info position"),
        ("", "continue"),
        ("", "boundary"),
        ("", "goto 1:0:0:0"),
        ("", "continue; reverse-continue; continue"),
        (" --history 0", "continue; goto 0:30:0:7; continue"),
        ("", "isolate 7; continue; goto 1:0:0:0"),
    ] {
        says(&(case.trace() + options), &format!("{way}; print out[0]"), &["out[0] = 12000\n"]);
    }
}

#[test]
fn a_launch_keeps_its_start_when_it_is_left_and_come_back_to() {
    let launches = [launch("k", 3, &(allocate(1) + &after("lost"))), launch("idle", 1, "")];
    let case = Case::new(RACY_COUNT, &launches).with("lost", &[200]);
    let recorded = "launch 1; back; print out[0]; continue; print out[0]";
    says(&case.trace(), recorded, &["out[0] = 600\n", "out[0] = 200\n"]);
    let carried = "continue; print out[0]; goto 0:0:0:0; goto 1:0:0:0; print out[0]";
    says(&case.trace(), carried, &["out[0] = 600\n", "[interpreted]", "out[0] = 600\n"]);
}

#[test]
fn isolation_stays_in_its_launch() {
    let case = Case::new(STORE_BY_BLOCK, &[launch("k", 4, &allocate(5)), launch("idle", 1, "")]);
    says(&case.trace(), "isolate 1; set out[4] = 1; goto 1:0:0:0; x/5 out", &["out: 9 9 9 9 1"]);
    says(&case.trace(), "isolate 1; step; set %i = 4; goto 1:0:0:0; x/5 out", &["edits are dropped", "out: 9 9 9 9 0"]);
    says(&case.trace(), "isolate 1; goto 1:0:0:0; origin out[3]", &["of block (3,0,0), launch 0"]);
}

#[test]
fn a_launch_without_ptx_writes_only_what_it_changed() {
    let launches = [launch("k", 1, &(allocate(2) + &after("own"))), library(Some("both")), launch("idle", 1, "")];
    let case = Case::new("st.global.u32 [%p], 5;", &launches).with("own", &[5, 0]).with("both", &[5, 8]);
    says(&case.trace(), "step 2; set out[0] = 6; continue; x/2 out", &["out: 6 8"]);
    says(&case.trace(), "launch 2; origin out[1]; origin out[0]", &["launch 1 (gemm) wrote it", "st.global"]);
}

#[test]
fn origin_follows_an_address_through_a_pool_to_a_launch_without_ptx() {
    let pooled = |name| format!("alloc: [{{name: {name}, size: 8, address: 0x7f0000000000, type: s32, pooled: true}}]");
    let launches = [
        library(None).replace("after: []", &format!("{}, after: [{{buffer: pool, file: first}}]", pooled("pool"))),
        library(None).replace("after: []", "after: [{buffer: pool, file: second}]"),
        launch("idle", 1, &format!("free: [pool], {}, before: [{{buffer: out, file: second}}]", pooled("out"))),
    ];
    let case = Case::new("", &launches).with("first", &[1, 2]).with("second", &[1, 3]);
    assert_eq!(
        session(&case.trace(), "origin out[1]"),
        "out[1] = 3: launch 1 (gemm) wrote it, and the trace has no PTX for that. `launch 1` shows what it was given.\n"
    );
}

#[test]
fn until_nan_names_each_launch_without_ptx_that_made_one() {
    let floats = |name: &str| format!("alloc: [{{name: {name}, size: 4, type: f32}}]");
    let maker = |name: &str| {
        let result = format!("after: [{{buffer: {name}, file: inf.bin}}]");
        format!(
            "kernel: cast, no_ptx: machine code, grid: [1], block: [1], {}, params: [{{ptr: {name}}}], {result}",
            floats(name)
        )
    };
    let launches = [maker("early"), maker("out"), launch("idle", 1, "after: []"), maker("late")];
    let infinity = [f32::INFINITY.to_bits() as i32];
    let case = Case::new("", &launches).with("inf.bin", &infinity);
    let forward =
        ["Launch 0 (cast), which has no PTX, makes an infinity in early[0]", "Launch 1 (", "Launch 3 (", "the end"];
    says(&case.trace(), "until nan; until nan; until nan; until nan", &forward);
    says(&case.trace(), "continue; reverse-until nan; reverse-until nan", &["Launch 3 (", "Launch 1 ("]);
    says(&case.trace(), "launch 3", &["cast", "late", "inf"]);
    says(&case.trace(), "launch 3; backtrace", &["Launch 3 has no PTX, so this is about launch 2", "idle"]);
    for (way, first_found) in [
        ("until nan; until nan; launch 0; until nan", "early[0]"),
        ("continue; launch 1; until nan", "out[0]"),
        ("launch 3; until nan", "late[0]"),
        ("continue; launch 1; reverse-until nan", "early[0]"),
        ("launch 3; reverse-until nan", "out[0]"),
    ] {
        let said = session(&case.trace(), way);
        let (_, last) = said.rsplit_once("makes an infinity in ").expect(&said);
        assert!(last.starts_with(first_found), "{way}: {said}");
    }

    let without_any_ptx = Case::new("", &launches[..2]).with("inf.bin", &infinity);
    says(&without_any_ptx.trace(), "print out[0]; until nan", &["out[0] = inf", "Launch 0 ("]);
    let verdict = open(&without_any_ptx.trace(), 1 << 20).debuggee().check().unwrap().verdict();
    assert!(verdict.starts_with("0 of 2 launches checked"), "{verdict}");
    let report = String::from_utf8(wys(&["check", "--nan", &without_any_ptx.trace()]).stdout).unwrap();
    assert!(report.contains(" --launch 0\n"), "{report}");
}

#[test]
fn the_range_of_a_recorded_tensor_is_given_in_its_own_type() {
    let launches = [launch("idle", 1, &(allocate(2) + "after: []")), library(Some("large.bin"))];
    let case = Case::new("", &launches).with("large.bin", &[3, 16_777_217]);
    says(&case.trace(), "launch 1", &["3 to 16777217"]);
}

#[test]
fn the_tensors_of_a_launch_without_ptx_have_names_while_it_is_shown() {
    let view = "views: [{name: result, buffer: out, offset: 0, type: s32, shape: [1, 2]}]";
    let launches = [
        launch("k", 1, &(allocate(2) + &after("own"))),
        format!("{}, {view}", library(Some("both"))),
        launch("idle", 1, ""),
    ];
    let case = Case::new("st.global.u32 [%p], 5;", &launches).with("own", &[5, 0]).with("both", &[5, 8]);
    let trace = case.trace();
    says(&trace, "launch 1; print result[0, 1]", &["As recorded after launch 1:\nresult[0, 1] = 8\n"]);
    says(&trace, "launch 1; why result[0, 1]", &["result[0, 1] = 8: launch 1 (gemm) wrote it"]);
    says(&trace, "launch 1; why result[0, 0]", &["As recorded after launch 1:", "result[0, 0] = 5", "st.global"]);
    says(&trace, "launch 1; origin result[0, 0]", &["As recorded after launch 1:", "st.global"]);
    assert!(session(&trace, "launch 1; step; print out[1]").ends_with("\nout[1] = 0\n"));
}

#[test]
fn launches_are_listed_by_their_brief_names() {
    let launches = [launch("idle", 1, &(allocate(2) + "after: []")), library(None).replace("gemm", "_Z4gemmIfEvPT_")];
    says(&Case::new("", &launches).trace(), "info launches", &["(no PTX) gemm\n"]);
}
