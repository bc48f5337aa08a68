//! The program's own memory, and the arguments of its calls.

use std::fs::File;
use std::io;
use std::marker::PhantomData;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, OnceLock};

use bytemuck::Pod;

use super::failure::{Outcome, Status, require, valid};
use crate::record::abi;
use crate::trace::Dim3;

const PAGE: u64 = 4096;

#[derive(Clone)]
pub struct Host {
    pub process: u32,
    /// How many devices it sees.
    pub devices: i32,
    memory: Arc<File>,
    /// The addresses of pinned and managed memory, and the file behind them. Their pages may be protected.
    shared: Arc<OnceLock<(Range<u64>, Arc<File>)>>,
    /// The addresses of device memory. The program faults there, but `/proc` would give zeros.
    device: Arc<OnceLock<Range<u64>>>,
}

impl Host {
    pub fn open(process: u32, devices: i32) -> io::Result<Self> {
        let path = format!("/proc/{process}/mem");
        let memory = File::options().read(true).write(true).open(&path);
        let cannot = |error| io::Error::other(format!("wys must be allowed to trace the program: {path}: {error}"));
        let memory = memory.map_err(cannot)?.into();
        Ok(Self { process, devices, memory, shared: Arc::default(), device: Arc::default() })
    }

    pub fn keep_out_of(&self, device_addresses: Range<u64>) {
        self.device.get_or_init(|| device_addresses);
    }

    pub fn share(&self, addresses: Range<u64>, file: Arc<File>) {
        self.shared.get_or_init(|| (addresses, file));
    }

    /// Makes an access through the program's mappings, or failing that through the file behind its shared memory.
    fn reach(&self, address: u64, size: usize, mut access: impl FnMut(&File, u64) -> io::Result<()>) -> io::Result<()> {
        if size > 0 && self.device.get().is_some_and(|range| range.contains(&address)) {
            return Err(io::Error::from_raw_os_error(libc::EFAULT));
        }
        access(&self.memory, address).or_else(|error| match self.shared.get() {
            Some((range, file)) if range.contains(&address) && size as u64 <= range.end - address => {
                access(file, address - range.start)
            }
            _ => Err(error),
        })
    }

    pub fn read_into(&self, address: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.reach(address, bytes.len(), |file, at| file.read_exact_at(bytes, at))
    }

    pub fn read(&self, address: u64, size: usize) -> io::Result<Vec<u8>> {
        // A wild size fails here, and not in the allocator.
        if size > PAGE as usize {
            self.read_into(address.saturating_add(size as u64 - 1), &mut [0])?;
        }
        let mut bytes = vec![0; size];
        self.read_into(address, &mut bytes).map(|()| bytes)
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.reach(address, bytes.len(), |file, at| file.write_all_at(bytes, at))
    }

    pub fn at<T>(&self, address: u64) -> Ptr<T> {
        Ptr { host: self.clone(), address, pointee: PhantomData }
    }

    /// 0 if it cannot be read.
    pub fn word(&self, address: u64) -> u64 {
        self.at(address).get().unwrap_or(0)
    }

    /// The bytes up to a NUL.
    fn c_bytes(&self, address: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        loop {
            let at = address + bytes.len() as u64;
            let page = self.read(at, (PAGE - at % PAGE) as usize)?;
            let end = memchr::memchr(0, &page);
            bytes.extend(&page[..end.unwrap_or(page.len())]);
            if end.is_some() {
                return Ok(bytes);
            }
        }
    }

    /// The PTX, cubin or fatbins that a program means by this address.
    pub fn image(&self, address: u64) -> io::Result<Vec<Vec<u8>>> {
        let part = |address| match self.at(address).get().ok().as_ref().and_then(abi::binary_size) {
            Some(size) => self.read(address, size),
            None => self.c_bytes(address),
        };
        abi::unwrapped(address, |at| self.word(at)).into_iter().map(part).collect()
    }

    /// The file that is mapped at an address.
    pub fn file_at(&self, address: u64) -> Option<String> {
        std::fs::read_to_string(format!("/proc/{}/maps", self.process)).ok()?.lines().find_map(|line| {
            let mut bounds = line.split(['-', ' ']).map(|bound| u64::from_str_radix(bound, 16).ok());
            (bounds.next()??..bounds.next()??).contains(&address).then_some(line[line.find('/')?..].into())
        })
    }
}

/// A pointer of the program's.
pub struct Ptr<T> {
    host: Host,
    pub address: u64,
    pointee: PhantomData<T>,
}

/// A C string.
pub type Text = Ptr<u8>;

impl<T: Pod> Ptr<T> {
    pub fn get(&self) -> Outcome<T> {
        let mut value = T::zeroed();
        self.host.read_into(self.address, bytemuck::bytes_of_mut(&mut value))?;
        Ok(value)
    }

    pub fn get_many(&self, count: usize) -> Outcome<Vec<T>> {
        Ok(bytemuck::pod_collect_to_vec(&self.host.read(self.address, count.saturating_mul(size_of::<T>()))?))
    }

    pub fn set(&self, value: T) -> Outcome {
        self.set_many(&[value])
    }

    pub fn set_many(&self, values: &[T]) -> Outcome {
        Ok(self.host.write(self.address, bytemuck::cast_slice(values))?)
    }

    /// For a result that the program may decline with a null pointer.
    pub fn set_if_given(&self, value: T) -> Outcome {
        if self.address == 0 { Ok(()) } else { self.set(value) }
    }
}

impl Text {
    pub fn text(&self) -> Outcome<String> {
        Ok(String::from_utf8_lossy(&self.host.c_bytes(self.address)?).into_owned())
    }

    /// Writes as much as fits in `room` bytes.
    pub fn set_text(&self, text: &str, room: i32) -> Outcome {
        valid(room > 0)?;
        self.set_many(&text.bytes().take(room as usize - 1).chain([0]).collect::<Vec<_>>())
    }
}

pub type Words<'w> = std::iter::Copied<std::slice::Iter<'w, u64>>;

/// What C passes in one or more words.
pub trait Argument: Sized {
    fn take(words: &mut Words, host: &Host) -> Outcome<Self>;
}

macro_rules! integers {
    ($($ty:ty),*) => {$(
        impl Argument for $ty {
            fn take(words: &mut Words, _: &Host) -> Outcome<Self> {
                Ok(words.next().unwrap_or(0) as Self)
            }
        }
    )*};
}

integers!(u32, i32, u64, usize);

impl<T> Argument for Ptr<T> {
    fn take(words: &mut Words, host: &Host) -> Outcome<Self> {
        Ok(host.at(u64::take(words, host)?))
    }
}

impl<T: Argument + Copy + Default, const N: usize> Argument for [T; N] {
    fn take(words: &mut Words, host: &Host) -> Outcome<Self> {
        let mut values = [T::default(); N];
        for value in &mut values {
            *value = T::take(words, host)?;
        }
        Ok(values)
    }
}

/// An ordinal that names a device.
pub struct Device(pub i32);

impl Device {
    pub fn check(ordinal: i32, host: &Host) -> Outcome<Self> {
        require((0..host.devices).contains(&ordinal), Status::InvalidDevice).map(|()| Self(ordinal))
    }
}

impl Argument for Device {
    fn take(words: &mut Words, host: &Host) -> Outcome<Self> {
        Self::check(i32::take(words, host)?, host)
    }
}

/// A `dim3`, whose three numbers share two words.
impl Argument for Dim3 {
    fn take(words: &mut Words, host: &Host) -> Outcome<Self> {
        let [xy, z] = <[u64; 2]>::take(words, host)?;
        Ok(Self([xy as u32, (xy >> 32) as u32, z as u32]))
    }
}
