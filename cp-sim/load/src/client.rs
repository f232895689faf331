//! The clients: a thread for each connection, which requests a file, checks it and thinks.

use crate::files;
use crate::http::Connection;
use crate::tally::{Outcome, Server};
use cp_control::ClientPlan;
use cpsim_load::{Itinerary, PAUSE_AFTER_FAILURE, Visit, itineraries};
use serde::Deserialize;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

/// Priming gives up on a connection after this many failures in a row.
const PRIMING_ATTEMPTS: usize = 2;

#[derive(Deserialize)]
pub struct Plan {
    /// One for each server.
    sockets: Vec<PathBuf>,
    /// One for each file.
    checksums: Vec<u64>,
    #[serde(flatten)]
    clients: ClientPlan,
}

struct Client {
    plan: Arc<Plan>,
    server: Arc<Server>,
    number: usize,
    connection: Connection,
}

pub fn start(plan: Plan) -> io::Result<Vec<Arc<Server>>> {
    let plan = Arc::new(plan);
    let mut servers = Vec::new();
    let itineraries = itineraries(plan.clients, plan.checksums.len());
    for (socket, itineraries) in plan.sockets.iter().zip(itineraries) {
        let server = Arc::new(Server::new(itineraries.len()));
        for (number, itinerary) in itineraries.into_iter().enumerate() {
            let client = Client {
                plan: plan.clone(),
                server: server.clone(),
                number,
                connection: Connection::new(socket.clone()),
            };
            thread::Builder::new().spawn(move || client.run(itinerary))?;
        }
        servers.push(server);
    }
    Ok(servers)
}

impl Client {
    fn run(mut self, itinerary: Itinerary) {
        for Visit { pause_s, file } in itinerary {
            thread::sleep(Duration::from_secs_f64(pause_s));
            if !self.plan.clients.prime {
                self.fetch(file);
            } else if !(0..PRIMING_ATTEMPTS).any(|_| self.fetch(file)) {
                break;
            }
        }
        self.server.connection_finished();
    }

    /// Returns false if the request failed.
    fn fetch(&mut self, file: usize) -> bool {
        let deadline = Instant::now() + Duration::from_secs_f64(self.plan.clients.timeout_s);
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
