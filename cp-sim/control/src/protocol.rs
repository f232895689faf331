//! The control socket: one JSON object a line, and one reply to each request, in order.

use crate::{Sample, Tally, WorkloadRequest};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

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
    /// A picture of each guest's pages, and their totals by state as estimated from `probes` pages.
    Maps {
        cells: u16,
        #[serde(default)]
        probes: u32,
        /// Also say which page each cell shows.
        #[serde(default)]
        numbered: bool,
    },
    /// Only the model engine's clock can be steered.
    Clock(ClockRequest),
    /// Turn modelled disk service time on or off.
    DiskDelay { on: bool },
    /// Only the model engine has clients of its own.
    Workload(WorkloadRequest),
    /// Only the live engine has saved systems.
    SavedSystem(SavedSystemRequest),
    /// End every user, then CP.
    Shutdown,
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Reply {
    Command(Response),
    Sample(Box<Sample>),
    Tallies {
        tallies: Vec<Tally>,
    },
    Balloon {
        pages: Option<u64>,
    },
    Maps {
        maps: BTreeMap<String, PageMap>,
    },
    Clock {
        speed: f64,
        paused: bool,
        stops_at_s: Option<f64>,
    },
    Saved {
        saved: bool,
    },
    Done {},
    Refused {
        error: String,
    },
}

/// What is left out stays as it is.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClockRequest {
    /// Virtual seconds for each second of the wall clock.
    pub speed: Option<f64>,
    pub paused: Option<bool>,
    /// Run for this long, and then pause.
    pub step_s: Option<f64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct PageMap {
    /// In the order of addresses, a letter for the state of one page in each part of storage.
    pub cells: String,
    /// The total of each state. It is exact if there are as many probes as pages.
    pub pages: Vec<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub numbers: Option<Vec<u32>>,
}

/// A saved system is named after the guest that was saved.
#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case", deny_unknown_fields)]
pub enum SavedSystemRequest {
    /// Have a guest drop its translated code, so that only what it runs from now on is saved.
    Prepare { user: String },
    /// Begin to save a guest, which runs on afterwards.
    Save { user: String },
    /// Whether that has finished. If it failed, the refusal says why.
    Query { user: String },
    /// Log a guest on, in the state that `from` was saved in.
    Start { user: String, from: String },
    /// Delete every saved system that is not still being written.
    Purge,
}

/// What a CP command answers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct Response {
    /// Zero, or the number of the HCP message.
    pub rc: u32,
    pub lines: Vec<String>,
}
