//! CP's surroundings on a Unix host.

use crate::events::Events;
use crate::process::{ChildProcess, open_log};
use anyhow::{Error, Result};
use cp_control::UserDefinition;
use cp_core::GuestId;
use cp_nucleus::{Process, Surroundings};
use rustix::process::{Resource, getrlimit};
use std::io::{ErrorKind, Write, stderr};
use std::os::fd::AsFd;

/// CP adds nothing to a log of this size, since a guest can cause lines without end.
const MAX_LOG_BYTES: u64 = 16 << 20;

pub struct Unix(pub Events);

impl Surroundings for Unix {
    fn start_service(&self, id: GuestId, user: &UserDefinition) -> Result<Box<dyn Process>> {
        ChildProcess::start(&self.0, id, user, &[], &[])
    }

    fn time_of_day_s(&self) -> u64 {
        let elapsed = std::time::UNIX_EPOCH.elapsed();
        elapsed.map_or(0, |time| time.as_secs())
    }

    fn log(&self, line: &str) {
        append(stderr(), line);
    }

    fn log_for(&self, user: &UserDefinition, lines: &[String]) {
        if let Ok(log) = open_log(user) {
            lines.iter().for_each(|line| append(&log, line));
        }
    }

    fn explain(&self, error: &Error) -> String {
        explain(error)
    }
}

fn append(mut log: impl AsFd + Write, line: &str) {
    let size = rustix::fs::fstat(&log).map_or(0, |status| status.st_size);
    if size.cast_unsigned() < MAX_LOG_BYTES {
        // CP must go on when a log is on a full disk.
        let _ = writeln!(log, "{line}");
    }
}

/// The host says "out of memory" for a limit on addresses too.
pub fn explain(error: &Error) -> String {
    let cause = error.root_cause().downcast_ref::<std::io::Error>();
    let is_memory = cause.is_some_and(|cause| cause.kind() == ErrorKind::OutOfMemory);
    match getrlimit(Resource::As).current.filter(|_| is_memory) {
        Some(limit) => format!(
            "{error:#}; `ulimit -v` allows only {}M of addresses",
            limit >> 20
        ),
        None => format!("{error:#}"),
    }
}
