//! The load generator in virtual time. Its clients choose files and pauses as `cpsim-load`'s do.

use crate::agenda::{Agenda, Event};
use cp_control::{ClientPlan, Site, Tally, Task, Work};
use cp_core::{GuestId, Micros};
use cpsim_load::{Itinerary, PAUSE_AFTER_FAILURE, Visit, itineraries};
use std::collections::BTreeMap;

/// Names one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    pub server: GuestId,
    connection: usize,
    serial: u64,
}

impl Ticket {
    /// Spreads the connections evenly over the client guests.
    pub fn lane(self) -> usize {
        self.server.0 as usize + self.connection
    }
}

/// A task, with what the server knows about its data.
pub struct Request {
    pub task: Task,
    pub work: Work,
    pub site: Site,
    pub is_priming: bool,
}

#[derive(Default)]
pub struct Clients {
    servers: BTreeMap<GuestId, Server>,
    began: Micros,
    priming: bool,
    last_serial: u64,
}

struct Server {
    tally: Tally,
    connections: Vec<Connection>,
}

struct Connection {
    itinerary: Itinerary,
    timeout: Micros,
    site: Site,
    /// Of its latest request.
    serial: u64,
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Thinking {
        task: Task,
    },
    Waiting {
        task: Task,
        since: Micros,
    },
    /// The request has timed out. The next one follows when the server is done with it.
    GivenUp,
    Finished,
}

fn micros(seconds: f64) -> Micros {
    (seconds * 1e6).round() as Micros
}

impl Clients {
    pub fn start(
        &mut self,
        groups: &[ClientPlan],
        mut guests: impl Iterator<Item = GuestId>,
        site: Site,
        now: Micros,
        agenda: &mut Agenda,
    ) {
        self.stop();
        self.began = now;
        for plan in groups {
            let count = plan.servers.unwrap_or(usize::MAX);
            let servers: Vec<_> = guests.by_ref().take(count).collect();
            let site = plan.site.unwrap_or(site);
            let itineraries = itineraries(plan, servers.len(), site.files as usize);
            for (server, itineraries) in servers.into_iter().zip(itineraries) {
                self.connect(server, plan, site, itineraries, agenda);
            }
        }
    }

    fn connect(
        &mut self,
        server: GuestId,
        plan: &ClientPlan,
        site: Site,
        itineraries: Vec<Itinerary>,
        agenda: &mut Agenda,
    ) {
        self.priming = plan.prime;
        let connect = |itinerary| Connection {
            itinerary,
            site,
            timeout: micros(plan.timeout_s),
            serial: 0,
            state: State::Finished,
        };
        let connections = itineraries.into_iter().map(connect).collect();
        let tally = Tally::default();
        self.servers.insert(server, Server { tally, connections });
        for connection in 0..plan.connections {
            let ticket = Ticket {
                server,
                connection,
                serial: 0,
            };
            self.think(ticket, self.began, agenda);
        }
    }

    pub fn stop(&mut self) {
        self.servers.clear();
    }

    /// Nothing, if the connection has moved on since the ticket was made.
    fn find(&mut self, ticket: Ticket) -> Option<(&mut Tally, &mut Connection)> {
        let server = self.servers.get_mut(&ticket.server)?;
        let connection = server.connections.get_mut(ticket.connection)?;
        (connection.serial == ticket.serial).then_some((&mut server.tally, connection))
    }

    fn think(&mut self, ended: Ticket, from: Micros, agenda: &mut Agenda) {
        self.last_serial += 1;
        let (serial, now_s) = (self.last_serial, (from - self.began) as f64 / 1e6);
        let Some((_, connection)) = self.find(ended) else {
            return;
        };
        (connection.serial, connection.state) = (serial, State::Finished);
        if let Some(Visit { pause_s, task }) = connection.itinerary.next(now_s) {
            connection.state = State::Thinking { task };
            agenda.add(
                from + micros(pause_s),
                Event::Request(Ticket { serial, ..ended }),
            );
        }
    }

    /// Returns what to request.
    pub fn begin(&mut self, ticket: Ticket, now: Micros, agenda: &mut Agenda) -> Option<Request> {
        let is_priming = self.priming;
        let (_, connection) = self.find(ticket)?;
        let State::Thinking { task } = connection.state else {
            return None;
        };
        connection.state = State::Waiting { task, since: now };
        agenda.add(
            now.saturating_add(connection.timeout),
            Event::Timeout(ticket),
        );
        Some(Request {
            task,
            work: *connection.itinerary.work(),
            site: connection.site,
            is_priming,
        })
    }

    /// The size of the file that the client is waiting for, if it is.
    pub fn awaited_bytes(&mut self, ticket: Ticket) -> Option<u64> {
        let (_, connection) = self.find(ticket)?;
        let is_fetch = matches!(
            connection.state,
            State::Waiting {
                task: Task::Fetch { .. },
                ..
            }
        );
        is_fetch.then_some(connection.site.file_bytes)
    }

    pub fn answer(&mut self, ticket: Ticket, now: Micros, agenda: &mut Agenda) {
        if let Some((tally, connection)) = self.find(ticket)
            && let State::Waiting { task, since } = connection.state
        {
            let latency_ms = (now - since) as f32 / 1000.0;
            tally.served(task, connection.itinerary.work(), latency_ms);
        }
        self.think(ticket, now, agenda);
    }

    pub fn time_out(&mut self, ticket: Ticket) {
        if let Some((tally, connection)) = self.find(ticket) {
            connection.state = State::GivenUp;
            tally.errors += 1;
            tally.timeouts += 1;
            tally.failing = Some("no complete response in time".into());
        }
    }

    /// Priming gives up on a server that is not there.
    pub fn fail(&mut self, ticket: Ticket, now: Micros, agenda: &mut Agenda) {
        let priming = self.priming;
        if let Some((tally, connection)) = self.find(ticket) {
            tally.errors += u64::from(connection.state != State::GivenUp);
            tally.failing = Some("the connection was closed".into());
            if priming {
                connection.itinerary.cancel();
            }
        }
        self.think(
            ticket,
            now + micros(PAUSE_AFTER_FAILURE.as_secs_f64()),
            agenda,
        );
    }

    /// Fails the server's open requests.
    pub fn lose_server(&mut self, server: GuestId, now: Micros, agenda: &mut Agenda) {
        let connections = self
            .servers
            .get(&server)
            .into_iter()
            .flat_map(|server| &server.connections);
        let open: Vec<_> = connections
            .enumerate()
            .filter(|(_, each)| matches!(each.state, State::Waiting { .. } | State::GivenUp))
            .map(|(connection, each)| Ticket {
                server,
                connection,
                serial: each.serial,
            })
            .collect();
        open.into_iter()
            .for_each(|ticket| self.fail(ticket, now, agenda));
    }

    pub fn take(&mut self, now: Micros) -> Vec<Tally> {
        let take = |server: &mut Server| {
            let mut tally = server.tally.take();
            tally.finished = true;
            for connection in &server.connections {
                tally.finished &= connection.state == State::Finished;
                if let State::Waiting { since, .. } = connection.state {
                    tally.open_s.push((now - since) as f64 / 1e6);
                }
            }
            tally
        };
        self.servers.values_mut().map(take).collect()
    }
}
