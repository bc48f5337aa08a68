//! How much a trace may ask for. `docs/limits.md` lists these with the limits of the parser and the machine.

use std::sync::OnceLock;

use indicatif::HumanBytes;

/// One PTX or source file. The largest library modules have a tenth of this.
pub const MAX_TEXT: u64 = 512 << 20;
/// `trace.yaml`, which takes about 500 bytes a launch.
pub const MAX_YAML: u64 = 256 << 20;
/// What YAML's aliases may add to `trace.yaml`.
pub const MAX_ALIASED: u64 = 32 << 20;
pub const MAX_YAML_DEPTH: usize = 32;
/// The host log, which takes about 100 bytes a call.
pub const MAX_HOST_LOG: u64 = 256 << 20;
/// All buffers that exist at one time: well above any GPU's memory.
pub const MAX_LIVE_BYTES: u64 = 1 << 40;
pub const MAX_MULTIPROCESSORS: u32 = 4096;

static MEMORY: OnceLock<u64> = OnceLock::new();

/// The most memory that the process may use. By default, nine tenths of the machine's or the container's.
pub fn memory() -> u64 {
    *MEMORY.get_or_init(|| {
        let Ok(mut system) = sysinfo::System::new() else { return u64::MAX };
        system.refresh_memory();
        match system.total_memory() {
            0 => u64::MAX,
            total => system.cgroup_limits().map_or(total, |group| group.total_memory) / 10 * 9,
        }
    })
}

/// Has no effect once [`memory`] has been asked.
pub fn set_memory(bytes: u64) {
    let _ = MEMORY.set(bytes);
}

/// The limit on memory, in words that say how to change it.
pub fn describe_memory() -> String {
    format!("wys may use {} of memory; `--max-memory` changes that", HumanBytes(memory()))
}

/// Fails, in words that follow the name of a buffer, if it could not be held in memory.
pub fn check_fits(bytes: u64) -> Result<(), String> {
    if bytes > memory() { Err(format!("has {}, and {}", HumanBytes(bytes), describe_memory())) } else { Ok(()) }
}
