//! What the clients request, and when. The model engine uses this too.

mod pace;
mod profile;

use cp_control::{ClientPlan, Task, Work};
use fastrand::Rng;
use pace::{end_of_round, think_time_s};
use std::collections::VecDeque;
use std::time::Duration;

/// Keeps a client without think time from spinning on a dead server.
pub const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(250);

/// `Rng::usize` and `Rng::shuffle` draw other numbers where a pointer has 32 bits, as in a browser.
fn below(random: &mut Rng, count: usize) -> usize {
    random.u64(..count as u64) as usize
}

/// A pause, and then a request.
#[derive(Debug)]
pub struct Visit {
    pub pause_s: f64,
    pub task: Task,
}

/// What one connection does. It goes in rounds: a request and a think, or a whole cycle.
pub struct Itinerary {
    plan: ClientPlan,
    files: usize,
    connection: usize,
    /// How far the server's swings lag behind the first server's, as a share of the period.
    lag: f64,
    random: Rng,
    /// The rest of the round, each task with the time before which it must not begin.
    queued: VecDeque<(f64, Task)>,
    round_began_s: f64,
    rounds: u64,
    /// The next chunk of a sweep.
    cursor: usize,
    endless: bool,
}

/// For each of a group's servers, the itinerary of each connection.
pub fn itineraries(plan: &ClientPlan, servers: usize, files: usize) -> Vec<Vec<Itinerary>> {
    let mut seeds = Rng::with_seed(plan.seed);
    let plan_server = |server| {
        let lag = server as f64 / servers as f64;
        let plan_one = |number| Itinerary::new(plan, files, number, lag, seeds.fork());
        (0..plan.connections).map(plan_one).collect()
    };
    (0..servers).map(plan_server).collect()
}

impl Itinerary {
    fn new(plan: &ClientPlan, files: usize, connection: usize, lag: f64, random: Rng) -> Self {
        let mut itinerary = Self {
            plan: plan.clone(),
            files,
            connection,
            lag,
            random,
            queued: VecDeque::new(),
            round_began_s: 0.0,
            rounds: 0,
            cursor: connection,
            endless: !plan.prime,
        };
        if plan.prime {
            itinerary.queued = itinerary.priming().into_iter().map(|t| (0.0, t)).collect();
        }
        itinerary
    }

    pub fn work(&self) -> &Work {
        &self.plan.work
    }

    pub fn cancel(&mut self) {
        self.queued.clear();
        self.endless = false;
    }

    /// Call this when the previous request has ended, with the time since the clients started.
    pub fn next(&mut self, now_s: f64) -> Option<Visit> {
        if self.queued.is_empty() && self.endless {
            self.plan_round(now_s);
        }
        let (at_s, task) = self.queued.pop_front()?;
        let pause_s = (at_s - now_s).max(0.0);
        Some(Visit { pause_s, task })
    }

    fn priming(&mut self) -> Vec<Task> {
        let share = |count| (self.connection..count).step_by(self.plan.connections);
        match self.plan.work {
            Work::Apache => {
                let mut tasks: Vec<_> =
                    share(self.files).map(|file| Task::Fetch { file }).collect();
                for last in 1..tasks.len() {
                    tasks.swap(last, below(&mut self.random, last + 1));
                }
                tasks
            }
            // All that the buffer will ever cover, so that its first swing is like later ones.
            Work::Memknobs { data, .. } => share(data.count)
                .map(|chunk| Task::Rewrite {
                    chunk,
                    keep: data.count,
                })
                .collect(),
            Work::Dirty { data, .. } => share(data.count)
                .map(|chunk| Task::Update { chunk })
                .collect(),
            Work::Postgres { data, .. } => share(data.count)
                .map(|chunk| Task::Prewarm { chunk })
                .collect(),
            // One connection, or the others would take the frames of what it has freed.
            Work::Profile(profile) if self.connection == 0 => profile::priming(&profile),
            Work::Cycle { .. } | Work::Profile(_) | Work::Command => Vec::new(),
        }
    }

    fn plan_round(&mut self, now_s: f64) {
        let Some(at_s) = self.next_round_s(now_s) else {
            return;
        };
        let task = match self.plan.work {
            Work::Apache => Task::Fetch {
                file: below(&mut self.random, self.files),
            },
            Work::Memknobs {
                data,
                least_chunks,
                period_s,
            } => self.sweep_on(least_chunks, data.count, at_s / period_s),
            Work::Cycle {
                data,
                period_s,
                duty,
                duty_spread,
            } => {
                let duty = duty + duty_spread * (2.0 * self.random.f64() - 1.0);
                self.queue_cycle(data.count, at_s, duty.clamp(0.0, 1.0) * period_s);
                Task::Free
            }
            Work::Dirty { data, writes, .. } => {
                let chunk = below(&mut self.random, data.count);
                if self.random.f64() < writes {
                    Task::Update { chunk }
                } else {
                    Task::Read { chunk }
                }
            }
            Work::Postgres { writes, .. } => Task::Transact {
                draw: self.random.u64(..),
                updates: self.random.f64() < writes,
            },
            Work::Profile(profile) => {
                let place = (self.connection, self.plan.connections);
                profile::next(&profile, place, &mut self.cursor, &mut self.random)
            }
            Work::Command => Task::Run,
        };
        self.queued.push_back((at_s, task));
        (self.round_began_s, self.rounds) = (at_s, self.rounds + 1);
    }

    fn next_round_s(&mut self, now_s: f64) -> Option<f64> {
        let plan = &self.plan;
        let under_full_load_s = match (plan.work, self.rounds) {
            (Work::Cycle { period_s, .. }, 0) => self.lag * period_s,
            (Work::Cycle { period_s, .. }, _) => self.round_began_s + period_s,
            // Clients that started together would stay in step for many requests.
            (_, 0) => now_s + plan.think_s * self.random.f64(),
            _ => now_s + think_time_s(&mut self.random, plan.think_s, plan.think_sd_s),
        }
        .max(now_s);
        match &plan.load {
            Some(load) => {
                let from_s = self.round_began_s;
                end_of_round(load, from_s, (under_full_load_s - from_s).max(0.0))
            }
            None => Some(under_full_load_s),
        }
    }

    /// The size goes evenly from `least` to `most` and back in each period.
    fn sweep_on(&mut self, least: usize, most: usize, periods: f64) -> Task {
        let least = least.max(self.plan.connections).min(most);
        let height = 1.0 - (2.0 * (periods - self.lag).rem_euclid(1.0) - 1.0).abs();
        let keep = least + ((most - least) as f64 * height).round() as usize;
        let chunk = if self.cursor < keep {
            self.cursor
        } else {
            self.connection
        };
        self.cursor = chunk + self.plan.connections;
        Task::Rewrite { chunk, keep }
    }

    fn queue_cycle(&mut self, chunks: usize, at_s: f64, hold_s: f64) {
        let first = self.rounds == 0;
        let touches = (0..chunks).map(|chunk| (at_s, Task::Touch { chunk, first }));
        let checks = (0..chunks).map(|chunk| (at_s + hold_s, Task::Check { chunk }));
        self.queued.extend(touches.chain(checks));
    }
}
