//! CP as a Unix process: its command line, control socket, signals, logs and children.

mod control;
mod events;
mod process;
mod program;
mod unix;

pub use control::{Control, Peer};
pub use events::{Events, Source};
pub use process::{ChildProcess, cpu_seconds};
pub use program::{Program, main};
