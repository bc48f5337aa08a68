//! wys's side of the conversation with the hook in one process.

use std::io::{self, BufReader, BufWriter, Write};
use std::ops::Range;
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use regex::Regex;

use super::eager::Eager;
use super::wire::{Answer, BUFFER_SIZE, LaunchEvent, Message, Request, Selection, Site, Wire};
use super::{Device, Process, Recorder, Summary};
use crate::ptx::demangle;
use crate::trace::host::Action;
use crate::trace::{Loss, LossKind};

/// What all the processes of one program share.
pub struct Server {
    pub recorder: Mutex<Recorder>,
    /// Matched against each kernel's name, mangled and not.
    pub kernels: Option<Regex>,
    /// Counted among the launches of those kernels.
    pub launches: Range<u64>,
    /// How long the hook waits for the device to be idle.
    pub launch_wait: Duration,
    /// Called after each launch.
    pub progress: Box<dyn Fn(&Summary) + Send + Sync>,
}

/// A connection to a library inside the program.
pub struct Link {
    input: BufReader<Eager>,
    output: BufWriter<UnixStream>,
}

pub fn is_disconnection(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset)
}

impl Link {
    /// Lets `talk` have a connection, which ends without an error when the program closes it.
    pub fn open(socket: UnixStream, talk: impl FnOnce(&mut Self) -> io::Result<()>) -> io::Result<()> {
        let input = BufReader::with_capacity(BUFFER_SIZE, Eager(socket.try_clone()?));
        match talk(&mut Self { input, output: BufWriter::with_capacity(BUFFER_SIZE, socket) }) {
            Err(error) if is_disconnection(&error) => Ok(()),
            result => result,
        }
    }

    pub fn send(&mut self, message: &impl Wire) -> io::Result<()> {
        message.put(&mut self.output)?;
        self.output.flush()
    }

    pub fn receive<T: Wire>(&mut self) -> io::Result<T> {
        T::get(&mut self.input)
    }

    /// Sends a message, and waits for its reply.
    pub fn request<T: Wire>(&mut self, message: &impl Wire) -> io::Result<T> {
        self.send(message)?;
        self.receive()
    }

    fn ask<T: Wire>(&mut self, request: Request) -> io::Result<T> {
        self.request::<Answer<T>>(&request)?.map_err(io::Error::other)
    }
}

impl Device for Link {
    fn fingerprints(&mut self, ranges: Vec<Range<u64>>) -> io::Result<Vec<u64>> {
        self.ask(Request::Fingerprints { ranges })
    }

    fn read(&mut self, range: Range<u64>) -> io::Result<Vec<u8>> {
        self.ask(Request::Read { range })
    }

    fn image(&mut self) -> io::Result<Vec<u8>> {
        self.ask(Request::Image)
    }

    fn variables(&mut self, names: Vec<String>) -> io::Result<Vec<Option<u64>>> {
        self.ask(Request::Variables { names })
    }
}

impl Server {
    pub fn recorder(&self) -> MutexGuard<'_, Recorder> {
        self.recorder.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn into_recorder(self) -> Recorder {
        self.recorder.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes that a process runs on unrecorded after this error.
    pub fn give_up_saving(&self, error: &io::Error) {
        self.lose(LossKind::NotSaved, format!("recording stopped while the program ran on: {error}"));
    }

    fn lose(&self, kind: LossKind, cause: String) {
        self.recorder().lose(Loss::new(kind, cause));
    }

    /// Records a process until it ends. After an error it runs on unrecorded.
    pub fn serve(&self, socket: UnixStream) -> io::Result<()> {
        let mut process = Process::default();
        Link::open(socket, |hook| {
            loop {
                let message = hook.receive().inspect_err(|_| self.note_exit(&mut process))?;
                self.handle(message, &mut process, hook)?;
            }
        })
    }

    /// The hook falls silent after the last launch that is asked for, so only without one does the log have every call.
    fn note_exit(&self, process: &mut Process) {
        if self.launches.end == u64::MAX {
            self.recorder().log(process, &Site::default(), None, Action::Exit { watched: false });
        }
    }

    pub fn is_wanted(&self, kernel: &str) -> bool {
        self.kernels.as_ref().is_none_or(|pattern| pattern.is_match(kernel) || pattern.is_match(&demangle(kernel)))
    }

    fn handle(&self, message: Message, process: &mut Process, hook: &mut Link) -> io::Result<()> {
        match message {
            Message::Hello { process: id } => {
                *process = Process::with_id(id);
                let wait_microseconds = self.launch_wait.as_micros().try_into().unwrap_or(u64::MAX);
                hook.send(&Selection { launches: self.launches.clone(), wait_microseconds })
            }
            Message::Failed { cause } => Err(io::Error::other(cause)),
            Message::Lost { cause, is_fault } => {
                self.lose(if is_fault { LossKind::Fault } else { LossKind::NotSaved }, cause);
                Ok(())
            }
            Message::Memory { event } => {
                process.apply(event);
                Ok(())
            }
            Message::Host { site, stream, action, wants_answer } => {
                self.recorder().log(process, &site, stream.map(Into::into), action.into());
                if wants_answer { hook.send(&true) } else { Ok(()) }
            }
            Message::Operands { launches, operands } => {
                let added = self.recorder().add_operands(process, launches as usize, &operands);
                added.inspect_err(|error| self.give_up_saving(error))
            }
            Message::IsWanted { kernel } => hook.send(&self.is_wanted(&kernel)),
            Message::Launch { launch } => match self.save(&launch, process, hook) {
                Ok(last) => hook.send(&last),
                Err(error) => {
                    if !is_disconnection(&error) {
                        self.give_up_saving(&error);
                    }
                    // Closing the connection tells the hook to stop.
                    Err(io::ErrorKind::ConnectionReset.into())
                }
            },
            Message::Finished { .. } | Message::StillRunning => Err(io::ErrorKind::InvalidData.into()),
        }
    }

    /// Returns the request that ends the talk of this launch.
    fn save(&self, launch: &LaunchEvent, process: &mut Process, hook: &mut Link) -> io::Result<Request> {
        let mut recorder = self.recorder();
        if recorder.leaves_out(process, launch, hook)? {
            return Ok(Request::LeaveOut);
        }
        let Some(started) = recorder.begin(process, launch, hook)? else { return Ok(Request::Done) };
        let may_poll = recorder.may_poll(&started);
        match hook.request(&Request::Run { capture_output: started.may_print, may_poll }) {
            Ok(Message::Finished { fault, output }) => recorder.finish(process, started, fault, output, hook)?,
            Ok(Message::StillRunning) => recorder.leave_running(process, started)?,
            cut_off => {
                recorder.invalidate(&started);
                return cut_off.and(Err(io::ErrorKind::InvalidData.into()));
            }
        }
        (self.progress)(&recorder.summary);
        Ok(Request::Done)
    }
}
