//! The targets of `tests/fuzz` under libFuzzer. `run.py` builds and starts this.
//!
//! `WYS_FUZZ_TARGET` names the target. `WYS_FUZZ_DIR` gets its seeds in `corpus`, and in `finds` the first input to
//! panic at each line; the run goes on after a panic.
#![cfg_attr(fuzzing, no_main)]
#![cfg_attr(not(fuzzing), allow(dead_code))]

#[path = "../../tests/fuzz/mutate.rs"]
mod mutate;
#[path = "../../tests/fuzz/seeds.rs"]
mod seeds;
#[path = "../../tests/fuzz/targets.rs"]
mod targets;

use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};
use std::{env, fs, panic};

use targets::Target;

static TARGET: LazyLock<&Target> = LazyLock::new(|| Target::named(&env::var("WYS_FUZZ_TARGET").unwrap()));
static SEEDS: LazyLock<seeds::Seeds> = LazyLock::new(|| (TARGET.seeds)());
static DIRECTORY: LazyLock<PathBuf> = LazyLock::new(|| env::var_os("WYS_FUZZ_DIR").unwrap().into());
/// A file name for where the last panic was, and its message.
static PANIC: Mutex<(String, String)> = Mutex::new((String::new(), String::new()));

fn begin() {
    for (index, seed) in SEEDS.iter().enumerate() {
        fs::write(DIRECTORY.join(format!("corpus/seed-{index}")), seed).unwrap();
    }
    panic::set_hook(Box::new(|panic| {
        let place = panic.location().unwrap();
        let file = place.file().rsplit("src/").next().unwrap().replace('/', "-");
        *PANIC.lock().unwrap() = (format!("panic-{file}-{}", place.line()), panic.to_string());
    }));
}

fn run(input: &[u8]) {
    if panic::catch_unwind(|| (TARGET.run)(input)).is_err() {
        let (name, message) = &*PANIC.lock().unwrap();
        let path = DIRECTORY.join("finds").join(name);
        if !path.exists() {
            eprintln!("{message}");
            fs::write(path, input).unwrap();
        }
    }
}

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(init: begin(), |input: &[u8]| run(input));

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_mutator!(|room: &mut [u8], length: usize, most: usize, seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    if random.u8(..8) == 0 {
        return libfuzzer_sys::fuzzer_mutate(room, length, most);
    }
    let donor = random.choice(&*SEEDS).unwrap();
    let changed = (TARGET.mutate)(&mut random, &room[..length], donor);
    let length = changed.len().min(most);
    room[..length].copy_from_slice(&changed[..length]);
    length
});

#[cfg(not(fuzzing))]
fn main() {
    eprintln!("use tools/fuzz/run.py");
}
