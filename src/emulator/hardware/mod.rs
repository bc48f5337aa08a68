//! The GPU that programs are told of.

mod attributes;
mod properties;

use std::fs::File;
use std::ops::{Deref, RangeInclusive};
use std::sync::Mutex;

use object::{Object, ObjectSection};

use super::enums::Limit;
use super::lock;
use crate::card::{self, Card};
use crate::ptx::fatbin::ptx_targets;
use crate::trace::limits;

pub const NAME: &str = "wys interpreter";

pub const WARP_SIZE: u32 = 32;
/// The shared memory that a block may have without asking for more.
pub const DEFAULT_SHARED: u32 = 48 << 10;
/// The most blocks that a cluster may have without asking for more.
pub const PORTABLE_CLUSTER: u32 = 8;

/// The card that the interpreter imitates, to which it dereferences, and what only the driver's API tells of it. Sizes
/// are in bytes.
pub struct Hardware {
    pub imitated: card::Card,
    /// The compute capability that programs are told of, even if the card only stands in for it.
    pub sm: u32,
    /// Whether the user chose it.
    is_chosen: bool,
    /// From the most urgent to the least.
    pub stream_priorities: RangeInclusive<i32>,
    memory: u64,
    l2_cache: i32,
    persisting_l2_cache: i32,
    /// How much of that is set aside until the program chooses.
    default_persisting_l2_cache: u64,
    access_policy_window: i32,
    printf_buffer: u64,
    clock_khz: i32,
    memory_clock_khz: i32,
    memory_bus_bits: i32,
    copy_engines: i32,
    single_to_double_speed: i32,
}

/// It has an H100's memory, and an H200's caches and clocks. So does every other card.
pub const HOPPER: Hardware = Hardware {
    imitated: card::HOPPER,
    sm: card::HOPPER.sm,
    is_chosen: false,
    stream_priorities: -5..=0,
    memory: 80 << 30,
    l2_cache: 60 << 20,
    persisting_l2_cache: 39_321_600,
    default_persisting_l2_cache: 11_796_480,
    access_policy_window: 128 << 20,
    printf_buffer: 8_650_752,
    clock_khz: 1_980_000,
    memory_clock_khz: 3_201_000,
    memory_bus_bits: 6016,
    copy_engines: 3,
    single_to_double_speed: 2,
};

impl Deref for Hardware {
    type Target = card::Card;

    fn deref(&self) -> &card::Card {
        &self.imitated
    }
}

pub fn uuid_of(device: i32) -> [u8; 16] {
    b"wys interpreter.".map(|byte| byte ^ device as u8)
}

/// For each fatbin in a program's own file, the architectures for which it has PTX.
fn targets_in_program(process: u32) -> Option<Vec<Vec<String>>> {
    let file = object::ReadCache::new(File::open(format!("/proc/{process}/exe")).ok()?);
    let program = object::File::parse(&file).ok()?;
    let sections = [".nv_fatbin", "__nv_relfatbin"].map(|name| program.section_by_name(name)?.data().ok());
    Some(sections.into_iter().flatten().flat_map(ptx_targets).collect())
}

impl Hardware {
    fn of(card: Card, is_chosen: bool) -> &'static Self {
        // Each is made once, however many processes use it.
        static MADE: Mutex<Vec<&Hardware>> = Mutex::new(Vec::new());
        let mut made = lock(&MADE);
        made.iter().copied().find(|known| (known.imitated, known.is_chosen) == (card, is_chosen)).unwrap_or_else(|| {
            let new = &*Box::leak(Box::new(Self { imitated: card, sm: card.intended_sm(), is_chosen, ..HOPPER }));
            made.push(new);
            new
        })
    }

    /// The card that the user has chosen, or else one that fits the PTX in a process's own file.
    pub fn for_process(chosen: Option<Card>, process: u32) -> &'static Self {
        let fitting = || card::HOPPER.or_better_for(&targets_in_program(process).unwrap_or_default());
        Self::of(chosen.unwrap_or_else(fitting), chosen.is_some())
    }

    /// This card, unless the user did not choose it and another fits better the first image that a process loads.
    pub fn for_first_image(&'static self, parts: &[Vec<u8>]) -> &'static Self {
        let targets: Vec<_> = parts.iter().flat_map(|part| ptx_targets(part)).collect();
        if self.is_chosen { self } else { Self::of(self.imitated.or_better_for(&targets), false) }
    }

    /// Its memory, or as much as wys may use.
    pub fn usable_memory(&self) -> u64 {
        limits::memory().min(self.memory)
    }

    /// The value of a limit until the program sets it; `None` if the card does not have it.
    pub fn default_limit(&self, limit: Limit) -> Option<u64> {
        match limit {
            Limit::StackSize => Some(1024),
            Limit::PrintfFifoSize => Some(self.printf_buffer),
            Limit::MallocHeapSize => Some(8 << 20),
            Limit::DeviceRuntimeSyncDepth => None,
            Limit::DeviceRuntimePendingLaunchCount => Some(2048),
            Limit::MaxL2FetchGranularity => Some(64),
            Limit::PersistingL2CacheSize => Some(self.default_persisting_l2_cache),
        }
    }
}
