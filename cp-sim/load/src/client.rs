//! The clients: a thread for each connection, which requests a file, checks it and thinks.

use crate::files;
use crate::http::Connection;
use crate::tally::{Outcome, Server};
use fastrand::Rng;
use serde::Deserialize;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

/// Keeps a client without think time from spinning on a dead server.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(250);
/// Priming gives up on a connection after this many failures in a row.
const PRIMING_ATTEMPTS: usize = 2;

#[derive(Deserialize)]
pub struct Plan {
    /// One for each server.
    sockets: Vec<PathBuf>,
    connections: usize,
    /// One for each file.
    checksums: Vec<u64>,
    /// Request each file from each server once, without thinking, and then stop.
    prime: bool,
    think_s: f64,
    think_sd_s: f64,
    timeout_s: f64,
    seed: u64,
}

struct Client {
    plan: Arc<Plan>,
    server: Arc<Server>,
    number: usize,
    connection: Connection,
    random: Rng,
}

pub fn start(plan: Plan) -> io::Result<Vec<Arc<Server>>> {
    let plan = Arc::new(plan);
    let mut seeds = Rng::with_seed(plan.seed);
    let mut servers = Vec::new();
    for socket in &plan.sockets {
        let server = Arc::new(Server::new(plan.connections));
        for number in 0..plan.connections {
            let client = Client {
                plan: plan.clone(),
                server: server.clone(),
                number,
                connection: Connection::new(socket.clone()),
                random: seeds.fork(),
            };
            thread::Builder::new().spawn(move || client.run())?;
        }
        servers.push(server);
    }
    Ok(servers)
}

impl Client {
    fn run(mut self) {
        if self.plan.prime {
            self.prime();
        } else {
            self.browse();
        }
        self.server.connection_finished();
    }

    fn prime(&mut self) {
        let all = 0..self.plan.checksums.len();
        let mut share: Vec<_> = all
            .skip(self.number)
            .step_by(self.plan.connections)
            .collect();
        self.random.shuffle(&mut share);
        for file in share {
            if !(0..PRIMING_ATTEMPTS).any(|_| self.fetch(file)) {
                return;
            }
        }
    }

    fn browse(&mut self) -> ! {
        // Clients that started together would stay in step for many requests.
        let mut pause_s = self.plan.think_s * self.random.f64();
        loop {
            thread::sleep(Duration::from_secs_f64(pause_s));
            let file = self.random.usize(..self.plan.checksums.len());
            self.fetch(file);
            pause_s = think_time_s(&mut self.random, self.plan.think_s, self.plan.think_sd_s);
        }
    }

    /// Returns false if the request failed.
    fn fetch(&mut self, file: usize) -> bool {
        let deadline = Instant::now() + Duration::from_secs_f64(self.plan.timeout_s);
        let answered = self.server.record(self.number, || {
            match self.connection.get(&files::name(file), deadline) {
                Ok(checksum) if checksum == self.plan.checksums[file] => Outcome::Good,
                Ok(_) => Outcome::BadBody,
                Err(failure) => Outcome::Failed(failure),
            }
        });
        if !answered {
            thread::sleep(PAUSE_AFTER_FAILURE);
        }
        answered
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
