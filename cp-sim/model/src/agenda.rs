//! What is going to happen, in order of time and then of arrival.

use crate::clients::Ticket;
use crate::linux::{Stop, Task};
use cp_core::Micros;
use std::collections::BTreeMap;

pub enum Event {
    /// A client has finished thinking.
    Request(Ticket),
    Timeout(Ticket),
    /// A task has had its processor time.
    BurstEnd(Task, Stop),
    /// CP's own work has had its processor time.
    ChoresEnd,
    /// The page for which a virtual CPU waits has been read.
    PageRead(Task),
    /// A sleeping task wants a virtual CPU again.
    Wake(Task),
}

#[derive(Default)]
pub struct Agenda {
    events: BTreeMap<(Micros, u64), Event>,
    added: u64,
}

impl Agenda {
    pub fn add(&mut self, at: Micros, event: Event) {
        self.added += 1;
        self.events.insert((at, self.added), event);
    }

    pub fn next_at(&self) -> Micros {
        self.events
            .first_key_value()
            .map_or(Micros::MAX, |((at, _), _)| *at)
    }

    pub fn pop(&mut self) -> Option<Event> {
        self.events.pop_first().map(|(_, event)| event)
    }
}
