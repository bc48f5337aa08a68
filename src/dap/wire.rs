//! Messages as bytes: a `Content-Length` header, an empty line, and that many bytes of JSON.
//!
//! The protocol crate's own reader forgets which request it could not read, so that request could get no answer.

use std::fmt::Display;
use std::io::{self, BufRead, Read, Write};
use std::sync::{Arc, Mutex, PoisonError};

use emmy_dap_types::events::{Event, OutputEventBody};
use emmy_dap_types::types::OutputEventCategory;
use serde_json::{Value as Json, json};

use crate::trace::{printable, text_of};

/// In bytes. An editor's requests are far shorter.
pub const LONGEST_MESSAGE: u64 = 1 << 20;

/// The next message's JSON, or `None` at the end. What is no header is passed over, which finds the start of the next
/// message after one whose length was wrong. Of one that is too long, it keeps one byte more than [`LONGEST_MESSAGE`].
pub fn read_message(input: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut length: Option<u64> = None;
    loop {
        let mut line = Vec::new();
        if input.take(LONGEST_MESSAGE).read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
        let line = text_of(&line).to_ascii_lowercase();
        if let Some((_, value)) = line.rsplit_once("content-length:") {
            // Without a length there is an empty message, which gets its error.
            length = Some(value.trim().parse().unwrap_or(0));
        } else if let Some(length) = length.filter(|_| line.trim().is_empty()) {
            let mut content = Vec::new();
            let mut message = input.take(length);
            message.by_ref().take(LONGEST_MESSAGE + 1).read_to_end(&mut content)?;
            io::copy(&mut message, &mut io::sink())?;
            return Ok(Some(content));
        }
    }
}

/// What a response repeats of its request.
#[derive(Clone, Default)]
pub struct Ticket {
    seq: i64,
    pub command: String,
}

impl Ticket {
    pub fn of(request: &Json) -> Self {
        Self { seq: request["seq"].as_i64().unwrap_or(0), command: request["command"].as_str().unwrap_or("").into() }
    }
}

/// The editor, as every thread writes to it.
#[derive(Clone)]
pub struct Client(Arc<Mutex<Outbox>>);

struct Outbox {
    output: Box<dyn Write + Send>,
    last_seq: i64,
}

impl Client {
    pub fn new(output: impl Write + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(Outbox { output: Box::new(output), last_seq: 0 })))
    }

    /// A `body` of null is none.
    pub fn respond(&self, ticket: &Ticket, body: Json) {
        self.send(
            "response",
            json!({"request_seq": ticket.seq, "command": ticket.command, "success": true, "body": body}),
        );
    }

    pub fn refuse(&self, ticket: &Ticket, why: impl Display) {
        let message = why.to_string();
        let response = json!({
            "request_seq": ticket.seq,
            "command": ticket.command,
            "success": false,
            "message": message,
            "body": {},
        });
        self.send("response", response);
    }

    pub fn event(&self, event: Event) {
        let mut message = json!(event);
        // The protocol leaves out a field that has no value, and the crate writes null for it.
        if let Some(body) = message["body"].as_object_mut() {
            body.retain(|_, value| !value.is_null());
        }
        self.send("event", message);
    }

    /// Shows a line in the editor's console.
    pub fn print(&self, category: OutputEventCategory, line: &str) {
        let output = format!("{}\n", printable(line));
        self.event(Event::Output(OutputEventBody { category: Some(category), output, ..OutputEventBody::default() }));
    }

    fn send(&self, kind: &str, mut message: Json) {
        let mut outbox = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        outbox.last_seq += 1;
        message["seq"] = outbox.last_seq.into();
        message["type"] = kind.into();
        if let Some(fields) = message.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        let content = message.to_string();
        let bytes = format!("Content-Length: {}\r\n\r\n{content}", content.len());
        // If the editor has gone, its end of the input closes too, and that ends the session.
        let _ = outbox.output.write_all(bytes.as_bytes()).and_then(|()| outbox.output.flush());
    }
}
