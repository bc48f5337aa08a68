//! The debugger, through `wys debug` and through its replies.

mod commands;
mod files;
mod hints;
mod launches;
mod replies;
mod results;
mod support;
mod tensors;
mod tiles;
mod variables;
