//! What the model engine adds to the definition and to the control socket.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelDefinition {
    pub machine: MachineType,
    pub processors: u32,
    /// The clock runs as fast as it can, but only while the first client and every service
    /// wait for a sample. Otherwise it follows the wall clock.
    pub lockstep: bool,
    /// What every guest serves.
    pub files: u32,
    pub file_bytes: u64,
}

/// Whose processor times apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MachineType {
    Z9,
    Z990,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case", deny_unknown_fields)]
pub enum WorkloadRequest {
    /// Replace the clients of every guest.
    Start(ClientPlan),
    Stop,
    /// Each guest's tally since the last such request, in the order of the directory.
    Take,
    /// The pages in a guest's balloon.
    Balloon {
        userid: String,
    },
}

/// How the clients of each server behave, on either engine.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct ClientPlan {
    pub connections: usize,
    /// Request each file from each server once, without thinking, and then stop.
    pub prime: bool,
    pub think_s: f64,
    pub think_sd_s: f64,
    pub timeout_s: f64,
    pub seed: u64,
}

/// What one server's connections have seen, on either engine.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Tally {
    /// One entry for each correct response.
    pub latencies_ms: Vec<f32>,
    pub bad_bodies: u64,
    /// Failed requests, including the timeouts.
    pub errors: u64,
    pub timeouts: u64,
    /// Why the latest request failed, if it did.
    pub failing: Option<String>,
    /// The age of the oldest request that is still open.
    pub waiting_s: f64,
    /// No connection has anything left to request.
    pub finished: bool,
}

impl Tally {
    /// Returns the counts so far, and starts again from zero.
    pub fn take(&mut self) -> Self {
        let failing = self.failing.clone();
        std::mem::replace(
            self,
            Self {
                failing,
                ..Self::default()
            },
        )
    }
}
