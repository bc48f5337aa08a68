//! The stepper's screen. [`App`] turns events into jobs and state into a frame; only `terminal` touches a real terminal.

mod app;
mod cursor;
mod draw;
mod highlight;
mod input;
mod keys;
mod layout;
mod panes;
mod prompt;
mod saved;
mod terminal;
mod theme;

pub use app::{App, Job};
pub use keys::Keys;
pub use saved::{Store, user_keys};
pub use terminal::{give_back, run};
pub use theme::Theme;
