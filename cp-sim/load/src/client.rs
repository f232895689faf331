//! The clients: a thread for each connection, which makes a request, checks the answer and thinks.

use crate::files;
use crate::http::Connection;
use crate::tally::{Outcome, Server};
use cp_control::{ClientPlan, Task, Work};
use cpsim_load::{Itinerary, PAUSE_AFTER_FAILURE, Visit, itineraries};
use serde::Deserialize;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};
use xxhash_rust::xxh3::xxh3_64;

/// Priming gives up on a connection after this many failures in a row.
const PRIMING_ATTEMPTS: usize = 2;

/// What linux-guest/programs/workload answers when all that it read was right.
const INTACT: &[u8] = b"ok\n";

/// Servers that follow one plan.
#[derive(Deserialize)]
pub struct Group {
    /// One for each server.
    sockets: Vec<PathBuf>,
    /// One for each of Apache's files.
    checksums: Vec<u64>,
    #[serde(flatten)]
    plan: ClientPlan,
}

struct Client {
    group: Arc<Group>,
    server: Arc<Server>,
    number: usize,
    connection: Connection,
}

pub fn start(groups: Vec<Group>) -> io::Result<Vec<Arc<Server>>> {
    let began = Instant::now();
    let mut servers = Vec::new();
    for group in groups.into_iter().map(Arc::new) {
        let itineraries = itineraries(&group.plan, group.sockets.len(), group.checksums.len());
        for (socket, itineraries) in group.sockets.iter().zip(itineraries) {
            let server = Arc::new(Server::new(group.plan.work, itineraries.len()));
            for (number, itinerary) in itineraries.into_iter().enumerate() {
                let client = Client {
                    group: group.clone(),
                    server: server.clone(),
                    number,
                    connection: Connection::new(socket.clone()),
                };
                thread::Builder::new().spawn(move || client.run(itinerary, began))?;
            }
            servers.push(server);
        }
    }
    Ok(servers)
}

impl Client {
    fn run(mut self, mut itinerary: Itinerary, began: Instant) {
        while let Some(Visit { pause_s, task }) = itinerary.next(began.elapsed().as_secs_f64()) {
            // A load that is next to nothing can put the next request beyond any clock.
            thread::sleep(Duration::try_from_secs_f64(pause_s).unwrap_or(Duration::MAX));
            if !self.group.plan.prime {
                self.request(task);
            } else if !(0..PRIMING_ATTEMPTS).any(|_| self.request(task)) {
                break;
            }
        }
        self.server.connection_finished();
    }

    /// Returns false if the request failed.
    fn request(&mut self, task: Task) -> bool {
        let deadline = Instant::now() + Duration::from_secs_f64(self.group.plan.timeout_s);
        let expected = match task {
            Task::Fetch { file } => self.group.checksums[file],
            _ => xxh3_64(INTACT),
        };
        let path = match self.group.plan.work {
            Work::Profile(profile) if profile.cpu_us > 0 && !self.group.plan.prime => {
                format!("{}?cpu={}", path(task), profile.cpu_us)
            }
            _ => path(task),
        };
        let answered = self.server.record(self.number, task, || {
            match self.connection.get(&path, deadline) {
                Ok(checksum) if checksum == expected => Outcome::Good,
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

fn path(task: Task) -> String {
    match task {
        Task::Fetch { file } => files::name(file),
        Task::Rewrite { chunk, keep } => format!("rewrite/{chunk}/{keep}"),
        Task::Touch { chunk, .. } => format!("touch/{chunk}"),
        Task::Check { chunk } => format!("check/{chunk}"),
        Task::Free => "free".into(),
        Task::Read { chunk } => format!("read/{chunk}"),
        Task::Update { chunk } => format!("update/{chunk}"),
        Task::Store { chunk } => format!("store/{chunk}"),
        Task::Prewarm { chunk } => format!("prewarm/{chunk}"),
        Task::Transact { .. } => "transact".into(),
        Task::Run => "run".into(),
    }
}
