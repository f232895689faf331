//! The control socket: one JSON object a line, and one reply to each request, in order.

use crate::{Sample, Tally, WorkloadRequest};
use serde::{Deserialize, Serialize};

/// The issuer of commands that come from the host. It has every privilege class.
pub const OPERATOR: &str = "OPERATOR";

#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
pub enum Request {
    /// Run a CP command as `user`, by default the operator.
    Command {
        #[serde(default)]
        user: Option<String>,
        text: String,
    },
    /// Take a monitor sample, once CP's clock has reached `at_s`.
    Sample {
        #[serde(default)]
        at_s: f64,
        /// Also count each guest's pages by state, which reads every page table.
        #[serde(default)]
        census: bool,
    },
    /// Turn modelled disk service time on or off.
    DiskDelay { on: bool },
    /// Only the model engine has clients of its own.
    Workload(WorkloadRequest),
    /// End every user, then CP.
    Shutdown,
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Reply {
    Command(Response),
    Sample(Box<Sample>),
    Tallies { tallies: Vec<Tally> },
    Balloon { pages: Option<u64> },
    Done {},
    Refused { error: String },
}

/// What a CP command answers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct Response {
    /// Zero, or the number of the HCP message.
    pub rc: u32,
    pub lines: Vec<String>,
}
