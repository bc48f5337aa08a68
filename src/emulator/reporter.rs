//! Telling the user, and the trace, what a status code does not tell the program.

use super::failure::{Failure, Status};
use crate::record::remote::Server;
use crate::trace::{Loss, LossKind};

pub struct Reporter<'s> {
    pub server: &'s Server,
    pub warn: &'s (dyn Fn(&str) + Sync),
}

impl Reporter<'_> {
    pub fn warn(&self, text: &str) {
        (self.warn)(text);
    }

    /// Adds to the notes of the trace.
    pub fn note(&self, text: String) {
        let noted = self.server.recorder().note(text);
        noted.unwrap_or_else(|error| self.server.give_up_saving(&error));
    }

    /// Returns the status that the program gets.
    pub fn report(&self, failure: Failure) -> Status {
        match failure {
            Failure::Cuda(status) => status,
            Failure::Abandoned => Status::InvalidValue,
            Failure::Explained(status, cause) => {
                self.note(cause);
                status
            }
            Failure::Refused(status, cause) => {
                self.lose(LossKind::Unserved, &cause);
                status
            }
        }
    }

    /// Shows all of `cause` the first time, and keeps its first line in the trace.
    pub fn lose(&self, kind: LossKind, cause: &str) {
        let is_new = self.server.recorder().lose(Loss::new(kind, cause.lines().next().unwrap_or_default()));
        if is_new {
            self.warn(cause);
        }
    }
}
