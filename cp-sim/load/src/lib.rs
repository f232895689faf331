//! Which files the clients request, and how long they think. The model engine uses this too.

use cp_control::ClientPlan;
use fastrand::Rng;
use std::time::Duration;

/// Keeps a client without think time from spinning on a dead server.
pub const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(250);

/// A pause, and then a request.
pub struct Visit {
    pub pause_s: f64,
    pub file: usize,
}

/// What one connection does.
pub enum Itinerary {
    /// The files that are left.
    Prime(std::vec::IntoIter<usize>),
    Browse {
        plan: ClientPlan,
        files: usize,
        random: Rng,
        begun: bool,
    },
}

/// For one server after another, the itinerary of each connection.
pub fn itineraries(plan: ClientPlan, files: usize) -> impl Iterator<Item = Vec<Itinerary>> {
    let mut seeds = Rng::with_seed(plan.seed);
    std::iter::repeat_with(move || {
        let plan_one = |number| Itinerary::new(plan, files, number, seeds.fork());
        (0..plan.connections).map(plan_one).collect()
    })
}

impl Itinerary {
    fn new(plan: ClientPlan, files: usize, connection: usize, mut random: Rng) -> Self {
        if !plan.prime {
            return Self::Browse {
                plan,
                files,
                random,
                begun: false,
            };
        }
        let mut share: Vec<_> = (connection..files).step_by(plan.connections).collect();
        random.shuffle(&mut share);
        Self::Prime(share.into_iter())
    }

    pub fn cancel(&mut self) {
        *self = Self::Prime(Default::default());
    }
}

impl Iterator for Itinerary {
    type Item = Visit;

    fn next(&mut self) -> Option<Visit> {
        match self {
            Self::Prime(left) => left.next().map(|file| Visit { pause_s: 0.0, file }),
            Self::Browse {
                plan,
                files,
                random,
                begun,
            } => {
                let pause_s = if std::mem::replace(begun, true) {
                    think_time_s(random, plan.think_s, plan.think_sd_s)
                } else {
                    // Clients that started together would stay in step for many requests.
                    plan.think_s * random.f64()
                };
                Some(Visit {
                    pause_s,
                    file: random.usize(..*files),
                })
            }
        }
    }
}

/// Normally distributed (Box-Muller) and cut off at zero. A mean of zero means no thinking.
fn think_time_s(random: &mut Rng, mean_s: f64, deviation_s: f64) -> f64 {
    if mean_s == 0.0 {
        return 0.0;
    }
    let radius = (-2.0 * (1.0 - random.f64()).ln()).sqrt();
    let angle = std::f64::consts::TAU * random.f64();
    (mean_s + deviation_s * radius * angle.cos()).max(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn draws(mean_s: f64, deviation_s: f64) -> Vec<f64> {
        let mut random = Rng::with_seed(1);
        (0..20_000)
            .map(|_| think_time_s(&mut random, mean_s, deviation_s))
            .collect()
    }

    #[test]
    fn think_time_is_normal() {
        let times = draws(0.62, 0.05);
        let count = times.len() as f64;
        let within_one_deviation = times.iter().filter(|t| (*t - 0.62).abs() < 0.05).count();
        assert!((times.iter().sum::<f64>() / count - 0.62).abs() < 0.002);
        assert!((within_one_deviation as f64 / count - 0.683).abs() < 0.01);
    }

    #[test]
    fn think_time_is_never_negative() {
        assert!(draws(0.01, 0.05).iter().all(|time| *time >= 0.0));
    }

    #[test]
    fn no_think_time_ignores_the_deviation() {
        assert!(draws(0.0, 0.05).iter().all(|time| *time == 0.0));
    }
}
