//! How virtual time follows the wall clock: at some speed, or in steps.

use cp_control::{ClockRequest, Reply};
use cp_core::Micros;
use std::time::Instant;

const SPEEDS: std::ops::RangeInclusive<f64> = 0.01..=1000.0;
const STEPS_S: std::ops::RangeInclusive<f64> = 0.0..=3600.0;

pub struct Pace {
    speed: f64,
    paused: bool,
    /// The virtual time that is due.
    horizon: Micros,
    looked: Instant,
}

impl Default for Pace {
    fn default() -> Self {
        Self {
            speed: 1.0,
            paused: false,
            horizon: 0,
            looked: Instant::now(),
        }
    }
}

/// The next time that a client can ask for. 16.35 s, in microseconds, rounds up to 16_350_001.
fn exact_in_seconds(mut time: Micros) -> Micros {
    while time as f64 / 1e6 * 1e6 > time as f64 {
        time += 1;
    }
    time
}

impl Pace {
    /// A model that cannot keep up owes at most a second of the wall clock.
    pub fn horizon(&mut self, now: Micros) -> Micros {
        let looked = std::mem::replace(&mut self.looked, Instant::now());
        if !self.paused {
            let virtual_time = |seconds: f64| (seconds * self.speed * 1e6) as Micros;
            let due = self.horizon + virtual_time((self.looked - looked).as_secs_f64());
            self.horizon = due.min(now + virtual_time(1.0));
        }
        self.horizon
    }

    /// Whether virtual time can pass more quickly than a service does its work.
    pub fn outruns_services(&self) -> bool {
        self.paused || self.speed > 1.0
    }

    pub fn set(&mut self, request: ClockRequest, now: Micros) -> Reply {
        let outside = |range: std::ops::RangeInclusive<f64>, value: Option<f64>| {
            value.is_some_and(|value| !range.contains(&value))
        };
        if outside(SPEEDS, request.speed) || outside(STEPS_S, request.step_s) {
            return Reply::Refused {
                error: format!("speed must be in {SPEEDS:?}, and step_s in {STEPS_S:?}"),
            };
        }
        self.speed = request.speed.unwrap_or(self.speed);
        if let Some(paused) = request.step_s.map(|_| true).or(request.paused) {
            let step = (request.step_s.unwrap_or(0.0) * 1e6).round() as Micros;
            (self.paused, self.looked) = (paused, Instant::now());
            self.horizon = exact_in_seconds(now + step);
        }
        Reply::Clock {
            speed: self.speed,
            paused: self.paused,
            stops_at_s: self.paused.then_some(self.horizon as f64 / 1e6),
        }
    }
}
