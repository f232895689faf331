//! What each server's connections have seen.

use crate::http::Failure;
use cp_control::{Tally, Task, Work};
use std::sync::{Mutex, MutexGuard};
use std::time::Instant;

pub enum Outcome {
    Good,
    BadBody,
    Failed(Failure),
}

pub struct Server {
    work: Work,
    state: Mutex<State>,
}

struct State {
    tally: Tally,
    /// For each connection, when its open request began.
    began: Vec<Option<Instant>>,
    working: usize,
}

impl Server {
    pub fn new(work: Work, connections: usize) -> Self {
        let state = Mutex::new(State {
            tally: Tally::default(),
            began: vec![None; connections],
            working: connections,
        });
        Self { work, state }
    }

    /// Times and counts one request. Returns false if it failed.
    pub fn record(&self, connection: usize, task: Task, request: impl FnOnce() -> Outcome) -> bool {
        let began = Instant::now();
        self.state().began[connection] = Some(began);
        let outcome = request();
        let latency_ms = began.elapsed().as_secs_f32() * 1000.0;
        let mut state = self.state();
        state.began[connection] = None;
        let tally = &mut state.tally;
        tally.failing = None;
        match outcome {
            Outcome::Good => tally.served(task, &self.work, latency_ms),
            Outcome::BadBody => tally.bad_bodies += 1,
            Outcome::Failed(failure) => {
                tally.errors += 1;
                tally.timeouts += u64::from(matches!(failure, Failure::Timeout));
                tally.failing = Some(failure.to_string());
            }
        }
        tally.failing.is_none()
    }

    pub fn connection_finished(&self) {
        self.state().working -= 1;
    }

    /// Returns the counts so far, and starts again from zero.
    pub fn take(&self) -> Tally {
        let mut state = self.state();
        let mut tally = state.tally.take();
        let open = state.began.iter().flatten();
        tally.open_s = open.map(|began| began.elapsed().as_secs_f64()).collect();
        tally.finished = state.working == 0;
        tally
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no thread panics with the tally")
    }
}
