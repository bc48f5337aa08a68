use std::path::Path;

use super::log::Plan;
use super::search::run_variant;
use super::*;
use crate::machine::Loader;
use crate::ptx::Module;

#[test]
fn logging_changes_no_result() {
    let interrupt = AtomicBool::new(false);
    for name in ["isa/contraction", "isa/half", "tensor/copies", "tensor/tma"] {
        let trace = Arc::new(Trace::open(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(name)).unwrap());
        for recorded in trace.launches.iter().take(3) {
            let (mut backend, number) = (Backend::interpreter(true, 1), recorded.number);
            let mut memory = memory_before(&trace, number, &mut backend, &interrupt).unwrap();
            let launch = Loader::new(backend.options()).launch(&mut memory, number).unwrap();
            let (program, plan) = (&launch.program, Plan::around(&trace, &launch, WarpId::default(), 100, 0xd000));
            let text = rewrite::with_logging(program, &rewrite::entries(program), &plan, launch.grid, launch.block);
            let module = Module::parse(name, text).unwrap();
            assert_eq!(module.line_count(), program.module.line_count());
            let Ok(logged) = run_variant(&mut backend, &memory, number, module.into(), Some(&plan), &interrupt) else {
                panic!("launch {number} of {name} does not run with logging");
            };
            backend.run(&mut memory, number, &interrupt).unwrap();
            for region in memory.visible_regions(recorded.module) {
                assert!(region.bytes() == logged.region(region.id).bytes(), "{name}, launch {number}: {}", region.name);
            }
            let log = logged.region_at(plan.address).unwrap().bytes().unwrap();
            assert_eq!(
                plan.read(log).filter(|records| records.peek().is_some()).count() as u64,
                launch.block.volume().min(32)
            );
        }
    }
}
