//! When a client makes its next request: think time, and the schedule of the load.

use cp_control::Load;
use fastrand::Rng;

/// Normally distributed (Box-Muller) and cut off at zero. A mean of zero means no thinking.
///
/// A platform's own logarithm and cosine could differ in the last bit.
pub fn think_time_s(random: &mut Rng, mean_s: f64, deviation_s: f64) -> f64 {
    if mean_s == 0.0 {
        return 0.0;
    }
    let radius = (-2.0 * libm::log(1.0 - random.f64())).sqrt();
    let angle = std::f64::consts::TAU * random.f64();
    (mean_s + deviation_s * radius * libm::cos(angle)).max(0.0)
}

/// When a round that began at `from_s` and takes `full_s` under the full load is over. Time counts
/// only by the share that the schedule gives. Never, if all its levels are zero.
pub fn end_of_round(load: &Load, from_s: f64, full_s: f64) -> Option<f64> {
    let per_turn_s = load.levels.iter().sum::<f64>() * load.step_s;
    if per_turn_s <= 0.0 {
        return None;
    }
    let turns = (full_s / per_turn_s).floor();
    let mut left_s = full_s - turns * per_turn_s;
    let mut at_s = from_s + turns * load.levels.len() as f64 * load.step_s;
    let mut step = (at_s / load.step_s) as usize;
    loop {
        let level = load.levels[step % load.levels.len()];
        step += 1;
        let step_end_s = step as f64 * load.step_s;
        let available_s = level * (step_end_s - at_s);
        if left_s < available_s {
            return Some(at_s + left_s / level);
        }
        (left_s, at_s) = (left_s - available_s, step_end_s);
    }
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

    #[test]
    fn the_schedule_stretches_a_round() {
        let load = Load {
            levels: vec![1.0, 0.0, 0.25],
            step_s: 8.0,
        };
        let end = |from_s, full_s| end_of_round(&load, from_s, full_s).unwrap();
        assert_eq!(end(1.0, 2.0), 3.0);
        assert_eq!(end(7.0, 2.0), 20.0);
        assert_eq!(end(9.0, 0.0), 16.0);
        assert_eq!(end(20.0, 2.0), 25.0);
        assert_eq!(end(1.0, 22.0), 51.0);
    }

    #[test]
    fn a_round_never_ends_without_load() {
        let load = Load {
            levels: vec![0.0],
            step_s: 1.0,
        };
        assert_eq!(end_of_round(&load, 0.0, 0.0), None);
    }
}
