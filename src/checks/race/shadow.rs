//! For each word of memory, the earlier accesses that a later one could race with.

use bytemuck::{Pod, Zeroable};

use crate::checks::spot::{Spot, Spots};
use crate::machine::memory::Storage;

/// One lane's access to some bytes of a word.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub struct Record {
    /// From the top: the time, the spot, whether it is [`Self::is_repeated`], whether it writes, and its bytes.
    packed: u64,
    /// Its actor's number, times 32, plus its lane.
    pub thread: u32,
    /// What the word held after a write.
    pub value: u32,
    /// The next record of the word, in the overflow; 0 for none.
    next: u32,
}

/// Who made an access, where and when: a record without its value and its link.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub struct Stamp(u64, u32);

impl From<Stamp> for Record {
    fn from(Stamp(packed, thread): Stamp) -> Self {
        Self { packed, thread, value: 0, next: 0 }
    }
}

impl Record {
    pub fn stamp(self) -> Stamp {
        Stamp(self.packed, self.thread)
    }

    /// With no bytes yet.
    pub fn new(time: u64, spot: Spot, writes: bool, thread: u32) -> Self {
        Self { packed: time << 27 | u64::from(spot.0) << 6 | u64::from(writes) << 4, thread, value: 0, next: 0 }
    }

    pub fn time(self) -> u64 {
        self.packed >> 27
    }

    pub fn spot(self) -> Spot {
        Spot((self.packed >> 6) as u32 % Spots::MOST as u32)
    }

    /// Whether other lanes of its warp wrote the same value.
    pub fn is_repeated(self) -> bool {
        self.packed & 1 << 5 != 0
    }

    pub fn repeat(&mut self) {
        self.packed |= 1 << 5;
    }

    pub fn writes(self) -> bool {
        self.packed & 1 << 4 != 0
    }

    /// One bit for each; none in a record that is not in use.
    pub fn bytes(self) -> u8 {
        self.packed as u8 & 0xf
    }

    pub fn with_bytes(self, bytes: u8) -> Self {
        Self { packed: self.packed & !0xf | u64::from(bytes), ..self }
    }

    /// From the record of lane 0.
    pub fn in_lane(self, lane: usize) -> Self {
        Self { thread: self.thread + lane as u32, ..self }
    }

    pub fn lane(self) -> usize {
        self.thread as usize % 32
    }

    pub fn is_last(self) -> bool {
        self.next == 0
    }

    /// Whether two writes gave the bytes that they share the same value.
    pub fn agrees_with(self, other: Self) -> bool {
        let differences = (self.value ^ other.value).to_le_bytes();
        (0..4).all(|byte| self.bytes() & other.bytes() & 1 << byte == 0 || differences[byte] == 0)
    }
}

/// The bytes of its word that `size` bytes at `offset` take, as [`Record::bytes`] has them.
#[inline(always)]
pub fn word_bytes(offset: usize, size: usize) -> u8 {
    (0xf >> (4 - size)) << (offset % 4)
}

/// The newest record of each word of one area. Pages that are never touched take no room.
pub struct Shadow(Storage);

impl Shadow {
    pub fn new(bytes: usize) -> std::io::Result<Self> {
        Storage::zeroed(bytes.div_ceil(4) * size_of::<Record>()).map(Self)
    }

    #[inline]
    pub fn heads(&mut self) -> &mut [Record] {
        bytemuck::cast_slice_mut(self.0.bytes_mut())
    }
}

/// The older records of all words, as linked lists.
pub struct Overflow {
    records: Vec<Record>,
    free: u32,
    limit: usize,
    /// Whether a record has been dropped for want of room.
    pub has_forgotten: bool,
}

impl Overflow {
    pub fn new(bytes: usize) -> Self {
        let limit = (bytes / size_of::<Record>()).min(u32::MAX as usize);
        Self { records: vec![Record::zeroed()], free: 0, limit, has_forgotten: false }
    }

    /// Moves a word's records to `list`, newest first.
    #[inline]
    pub fn take(&mut self, head: Record, list: &mut Vec<Record>) {
        list.clear();
        list.extend((head.bytes() != 0).then_some(head));
        let mut next = head.next;
        while next != 0 {
            let record = &mut self.records[next as usize];
            list.push(*record);
            (self.free, next) = (next, std::mem::replace(record, Record { next: self.free, ..*record }).next);
        }
    }

    /// The head of a list that has `newest` and then those of `older` that are still in use.
    #[inline]
    pub fn link(&mut self, newest: Record, older: &[Record]) -> Record {
        let mut head = Record::zeroed();
        for &record in older.iter().rev().filter(|record| record.bytes() != 0) {
            head = self.push(record, head);
        }
        self.push(newest, head)
    }

    /// The head of a list that has `newest` and then all of the list at `head`.
    #[inline(always)]
    pub fn push(&mut self, newest: Record, head: Record) -> Record {
        let next = match self.free {
            _ if head.bytes() == 0 => 0,
            0 if self.records.len() == self.limit => {
                self.has_forgotten = true;
                head.next
            }
            0 => {
                self.records.push(head);
                self.records.len() as u32 - 1
            }
            slot => {
                self.free = std::mem::replace(&mut self.records[slot as usize], head).next;
                slot
            }
        };
        Record { next, ..newest }
    }
}
