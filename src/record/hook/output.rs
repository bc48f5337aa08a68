//! Seeing what a kernel prints, which the driver writes to the program's standard output.

use std::ffi::c_char;
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd};

const STDOUT: i32 = 1;

unsafe extern "C" {
    fn memfd_create(name: *const c_char, flags: u32) -> i32;
    fn dup2(from: i32, to: i32) -> i32;
    fn fflush(stream: u64) -> i32;
    static stdout: u64;
}

pub struct Capture {
    collected: File,
    original: File,
}

fn send_stdout_to(file: &File) {
    // SAFETY: a null stream means all of C's streams, and standard output is only ever used by number.
    unsafe {
        fflush(stdout);
        dup2(file.as_raw_fd(), STDOUT);
    }
}

impl Capture {
    pub fn start() -> Option<Self> {
        let original = std::io::stdout().as_fd().try_clone_to_owned().ok()?.into();
        // SAFETY: the name ends in a NUL.
        let descriptor = unsafe { memfd_create(c"wys".as_ptr(), 0) };
        // SAFETY: the descriptor is new, so nothing else owns it.
        let collected = (descriptor >= 0).then(|| unsafe { File::from_raw_fd(descriptor) })?;
        send_stdout_to(&collected);
        Some(Self { collected, original })
    }

    /// Passes on what was printed, and returns it.
    pub fn finish(mut self) -> Option<String> {
        send_stdout_to(&self.original);
        let mut bytes = Vec::new();
        self.collected.rewind().and_then(|()| self.collected.read_to_end(&mut bytes)).ok()?;
        let _ = self.original.write_all(&bytes);
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }
}
