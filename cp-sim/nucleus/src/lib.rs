//! CP's state: its users, its commands and its care for free frames. It does no I/O.
//!
//! An [`Engine`] supplies a clock, guests, and a place for their bytes. [`Surroundings`] supply
//! logs and processes.

mod balloon;
mod cp;
mod definition;
mod engine;
mod links;
mod logon;
mod monitor;
mod orders;
mod reconfiguration;
mod requests;
mod scheduler;
mod shortage;
mod surroundings;
mod trace;
mod user;

pub use cp::Cp;
pub use definition::{MAX_BLOCK_PAGES, MAX_PAGES, check_definition};
pub use engine::{Engine, Link, Started};
pub use surroundings::{Exit, Process, Surroundings};
pub use trace::Recorder;
