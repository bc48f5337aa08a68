//! The library that takes the place of libcudart and libcuda in a program under `wys record --backend cpu`.
//!
//! It exports all their names, and knows almost none of them: a call goes to wys as a name and the words that its
//! arguments lie in. `build.rs` compiles it with no dependencies, and links it once for each library.
//!
//! It is one boundary with C. SAFETY, throughout: the C library is called as its manual says, and a pointer that is
//! followed is one that the program passed to CUDA for that purpose.
#![cfg(target_os = "linux")]

/// No call of CUDA has more than 16 words of arguments. For one with fewer, the rest are read from the caller's frame.
macro_rules! forward {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(
            a: u64, b: u64, c: u64, d: u64, e: u64, f: u64, g: u64, h: u64,
            i: u64, j: u64, k: u64, l: u64, m: u64, n: u64, o: u64, p: u64,
        ) -> u64 {
            crate::call(stringify!($name), &[a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p])
        }
    )*};
}

// What wys's Python code calls, beside CUDA's own functions.
forward!(wys_allocate wys_prepare_to_write wys_free wys_describe wys_draw wys_gelu wys_written);
forward!(wys_mark wys_begin_trace wys_end_trace);
forward!(wys_describe_calls wys_finish wys_note wys_operator);

#[path = "../../record/hook/eager.rs"]
mod eager;
mod exports;
#[path = "../../record/hook/link.rs"]
#[allow(dead_code, reason = "the hook uses the rest")]
mod link;
mod orders;
#[cfg(target_arch = "x86_64")]
mod protection;
#[path = "../protocol.rs"]
mod protocol;
#[path = "../../record/site.rs"]
#[allow(dead_code, reason = "the hook uses the rest")]
mod site;
mod special;
#[path = "../../record/wire.rs"]
#[allow(dead_code, reason = "the hook uses the rest")]
mod wire;

use std::cell::Cell;
use std::sync::{Mutex, MutexGuard, PoisonError};

use link::Link;
use protocol::{Call, Hello};

static STATE: Mutex<State> = Mutex::new(State { process: 0, idle: Vec::new(), registrations: Vec::new(), sent: 0 });

thread_local! {
    /// Whether a call has returned anything but 0 since the thread's last error was cleared.
    static MAY_HAVE_FAILED: Cell<bool> = const { Cell::new(false) };
}

struct State {
    /// The process that the links belong to. A forked one must make its own.
    process: u32,
    /// Each call takes a link for itself, so that one thread's wait does not hold up another.
    idle: Vec<Link>,
    /// What nvcc's code says before `main`. wys hears of it only in a process that goes on to use CUDA.
    registrations: Vec<Call>,
    sent: usize,
}

fn state() -> MutexGuard<'static, State> {
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The numbers of the process and the thread in `/proc`, which all three libraries agree on.
fn identity() -> (u32, u32) {
    thread_local!(static KNOWN: Cell<(u32, (u32, u32))> = const { Cell::new((0, (0, 0))) });
    if KNOWN.get().0 != std::process::id() {
        let path = std::fs::read_link("/proc/thread-self").unwrap_or_else(|_| orders::give_up("/proc is not mounted"));
        let number = |index| path.iter().nth(index).and_then(|part| part.to_str()?.parse().ok()).unwrap_or(0);
        KNOWN.set((std::process::id(), (number(0), number(2))));
    }
    KNOWN.get().1
}

fn connect(process: u32) -> Link {
    let mut link = Link::connect().unwrap_or_else(|| orders::give_up("wys is no longer there"));
    orders::follow(&mut link, &Hello { process, library: orders::own_file() });
    link
}

fn call(name: &str, words: &[u64]) -> u64 {
    if name.contains("Launch") {
        site::flush_output();
    }
    let value = call_from(name, words, if site::needs_stack(name) { site::return_addresses() } else { Vec::new() });
    MAY_HAVE_FAILED.set(MAY_HAVE_FAILED.get() || value != 0);
    value
}

fn call_from(name: &str, words: &[u64], stack: Vec<u64>) -> u64 {
    let (process, thread) = identity();
    let mut link = {
        let mut state = state();
        if state.process != process {
            // One link is spare: its end tells wys if the program dies in a launch.
            state.idle = vec![connect(process), connect(process)];
            state.process = process;
            state.sent = 0;
        }
        let mut link = state.idle.pop().unwrap_or_else(|| connect(process));
        for registration in &state.registrations[state.sent..] {
            orders::follow(&mut link, registration);
        }
        state.sent = state.registrations.len();
        link
    };
    let value = orders::follow(&mut link, &Call { name: name.into(), thread, words: words.into(), stack });
    state().idle.push(link);
    value
}

/// The first word is the handle of a fatbin.
fn register(name: &str, words: &[u64]) {
    state().registrations.push(Call { name: name.into(), words: words.into(), ..Call::default() });
}

/// Drops what is registered for a fatbin, whose library may be going away.
fn unregister(fatbin: u64) {
    let mut state = state();
    let is_kept = |call: &Call| call.words[0] != fatbin;
    state.sent = state.registrations[..state.sent].iter().filter(|call| is_kept(call)).count();
    state.registrations.retain(is_kept);
}
