//! Drives one CUDA device for `wys` and `wys-tui`, which start it themselves.

mod capture;
mod cuda;

use std::io;
use std::sync::mpsc::channel;

use wys::gpu::protocol;

fn main() -> io::Result<()> {
    let Some(device) = std::env::args().nth(1).and_then(|ordinal| ordinal.parse().ok()) else {
        eprintln!("wys starts this program itself: use `wys run --backend gpu`");
        std::process::exit(2);
    };
    let (sender, requests) = channel();
    // On its own thread, so that the worker ends with wys even while a kernel never does.
    std::thread::spawn(move || {
        while protocol::receive(&mut io::stdin().lock()).is_ok_and(|frame| sender.send(frame).is_ok()) {}
        capture::exit_at_once();
    });
    let (mut replies, capture) = capture::Capture::start()?;
    protocol::serve(cuda::Cuda::open(device, capture), requests, &mut replies)
}
