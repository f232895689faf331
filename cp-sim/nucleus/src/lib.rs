//! The CP process: its users, its control socket, its commands and its care for free frames.
//!
//! An [`Engine`] supplies the rest: a clock, guests, and a place for their bytes.

mod balloon;
mod control;
mod cp;
mod definition;
mod engine;
mod events;
mod links;
mod logon;
mod monitor;
mod orders;
mod process;
mod program;
mod shortage;
mod trace;
mod user;

pub use control::Peer;
pub use cp::Cp;
pub use definition::{MAX_BLOCK_PAGES, MAX_PAGES};
pub use engine::{Engine, Link, Started};
pub use events::Source;
pub use process::cpu_seconds;
pub use program::main;
pub use trace::Recorder;
