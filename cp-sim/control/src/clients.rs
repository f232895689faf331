//! What the clients of a group of servers do, and what they have seen, on either engine.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Deserialize)]
pub struct ClientPlan {
    /// How many servers follow this plan. By default, all that no earlier plan has taken.
    pub servers: Option<usize>,
    pub connections: usize,
    /// Bring each server's data into being or into its caches, without thinking, and then stop.
    pub prime: bool,
    pub think_s: f64,
    pub think_sd_s: f64,
    pub timeout_s: f64,
    pub seed: u64,
    #[serde(default)]
    pub work: Work,
    pub load: Option<Load>,
    /// Only for the model engine.
    pub site: Option<crate::Site>,
}

/// The share of the full load in each step of time. The last step is followed by the first.
#[derive(Clone, Debug, Deserialize)]
pub struct Load {
    pub levels: Vec<f64>,
    pub step_s: f64,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Work {
    #[default]
    Apache,
    /// Sweeps through anonymous memory whose size swings from `least_chunks` to all and back.
    Memknobs {
        data: Chunks,
        least_chunks: usize,
        period_s: f64,
    },
    /// Touches anonymous memory, holds it for `duty` of the period, checks it and frees it.
    Cycle {
        data: Chunks,
        period_s: f64,
        duty: f64,
        duty_spread: f64,
    },
    /// Reads and updates random chunks of a file.
    Dirty {
        data: Chunks,
        writes: f64,
        /// The share of the guest's cache and free memory that may be dirty.
        dirty_limit: f64,
        /// What has been dirty for this long is written back.
        dirty_expiry_s: f64,
    },
    /// pgbench's transactions, on a database that is primed in the chunks of `data`.
    Postgres {
        data: Chunks,
        /// The database's own cache.
        buffer_bytes: u64,
        writes: f64,
    },
    Profile(Profile),
    Command,
}

/// A guest that is described by the sizes of its memory. Each request takes one busy chunk.
///
/// The anonymous chunks are followed by the free ones, and the file's clean chunks by its dirty ones.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Profile {
    pub chunk_bytes: u64,
    pub anonymous: Part,
    pub free: Part,
    pub clean: Part,
    pub dirty: Part,
    /// The share of the requests for anonymous memory that change it.
    pub writes: f64,
    pub dirty_expiry_s: f64,
    /// Processor time for each request, beyond what its memory takes.
    pub cpu_us: u64,
}

/// In chunks. The busy ones come first.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Part {
    pub chunks: usize,
    pub busy: usize,
}

/// A server's data. No two pages are equal, in a server or between servers, except that the first
/// `alike` chunks are the same in every server and are only read once they have been written.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Chunks {
    pub count: usize,
    pub bytes: u64,
    pub alike: usize,
}

impl Work {
    pub fn data(&self) -> Option<Chunks> {
        match *self {
            Self::Memknobs { data, .. } | Self::Cycle { data, .. } | Self::Dirty { data, .. } => {
                Some(data)
            }
            Self::Profile(profile) => Some(Chunks {
                count: profile.anonymous.chunks + profile.free.chunks,
                bytes: profile.chunk_bytes,
                alike: 0,
            }),
            Self::Apache | Self::Postgres { .. } | Self::Command => None,
        }
    }
}

/// One request. Whatever a server reads, it checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// Send a file.
    Fetch { file: usize },
    /// Free the anonymous chunks from `keep` up; read this one if it is held, and write it.
    Rewrite { chunk: usize, keep: usize },
    /// Write an anonymous chunk that is not held. `first`: it never has been.
    Touch { chunk: usize, first: bool },
    /// Read an anonymous chunk.
    Check { chunk: usize },
    /// Free all anonymous chunks.
    Free,
    /// Read a chunk of the file.
    Read { chunk: usize },
    /// Read a chunk of the file if it exists, and write it into the page cache.
    Update { chunk: usize },
    /// Bring a chunk of the file into being: on its disk, and clean in the page cache.
    Store { chunk: usize },
    /// Read a chunk of the database through its own cache.
    Prewarm { chunk: usize },
    /// One transaction. On a real server pgbench draws for itself.
    Transact { draw: u64, updates: bool },
    /// Run the user's command.
    Run,
}

/// Memory that was written for the first time since it was allocated, and how long that took.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Touches {
    pub bytes: u64,
    pub ms: f64,
}

/// What one server's connections have seen.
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
    /// The age of each request that is still open.
    pub open_s: Vec<f64>,
    /// No connection has anything left to request.
    pub finished: bool,
    /// In the chunks that correct responses worked through.
    pub bytes: u64,
    pub first_touch: Touches,
    pub retouch: Touches,
    /// The anonymous memory that the server was last told to hold.
    pub held_bytes: u64,
}

impl Tally {
    /// Counts a correct response.
    pub fn served(&mut self, task: Task, work: &Work, latency_ms: f32) {
        self.latencies_ms.push(latency_ms);
        self.failing = None;
        let bytes = work.data().map_or(0, |data| data.bytes);
        match task {
            Task::Free => {
                self.held_bytes = 0;
                return;
            }
            Task::Rewrite { keep, .. } => self.held_bytes = keep as u64 * bytes,
            Task::Touch { chunk, first } => {
                self.held_bytes = (chunk as u64 + 1) * bytes;
                let touches = if first {
                    &mut self.first_touch
                } else {
                    &mut self.retouch
                };
                touches.bytes += bytes;
                touches.ms += f64::from(latency_ms);
            }
            _ => {}
        }
        self.bytes += bytes;
    }

    /// Returns the counts so far, and starts again from zero.
    pub fn take(&mut self) -> Self {
        let lasting = Self {
            failing: self.failing.clone(),
            held_bytes: self.held_bytes,
            ..Self::default()
        };
        std::mem::replace(self, lasting)
    }
}
