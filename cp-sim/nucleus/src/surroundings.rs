//! What CP needs from the place where it runs.

use anyhow::{Error, Result};
use cp_control::UserDefinition;
use cp_core::GuestId;

pub trait Surroundings {
    /// Starts a user that is no guest. When it ends, `Cp::notice_exit` is due.
    fn start_service(&self, id: GuestId, user: &UserDefinition) -> Result<Box<dyn Process>>;

    /// Seconds since 1970.
    fn time_of_day_s(&self) -> u64;

    fn log(&self, line: &str);

    fn log_for(&self, user: &UserDefinition, lines: &[String]);

    /// The error in words, with what is known here about its cause.
    fn explain(&self, error: &Error) -> String;
}

/// Dropping it ends the process, and waits for that.
pub trait Process {
    fn pid(&self) -> u32;

    /// By a signal, such as that of Ctrl-Z.
    fn is_stopped(&self) -> bool;

    fn try_exit(&mut self) -> Option<Exit>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Status(i32),
    Signal(i32),
}
