//! Each CPU's place in the queue for the host's cores.

use cp_link::{Millis, SLICE, Ticket, Turns};
use rustix::time::{ClockId, clock_gettime};
use std::cell::Cell;

#[derive(Clone, Copy)]
enum Place {
    /// It has never run, or this thread is no CPU's.
    Dormant,
    Eligible(Ticket),
    Running(Ticket, Millis),
    /// Until that time it may come back without queueing, while the host's caches hold its code.
    Paused(Ticket, Millis),
}

thread_local! {
    static PLACE: Cell<Place> = const { Cell::new(Place::Dormant) };
}

fn now() -> Millis {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as Millis * 1000 + time.tv_nsec as Millis / 1_000_000
}

pub struct Dispatcher(pub Turns);

impl Dispatcher {
    /// False if the CPU has waited for a while, and has to ask again.
    pub fn take_turn(&self) -> bool {
        let ticket = match PLACE.get() {
            Place::Running(..) => return true,
            Place::Paused(_, until) if now() < until => {
                self.resume();
                return true;
            }
            Place::Dormant | Place::Paused(..) => self.0.join(now()),
            Place::Eligible(ticket) => ticket,
        };
        self.0.nap(ticket);
        let now = now();
        let is_called = self.0.look(ticket, now);
        PLACE.set(if is_called {
            Place::Running(ticket, now + SLICE)
        } else {
            Place::Eligible(ticket)
        });
        is_called
    }

    /// Returns whether this thread had one.
    pub fn end_turn(&self) -> bool {
        let Place::Running(ticket, until) = PLACE.get() else {
            return false;
        };
        PLACE.set(Place::Paused(ticket, until));
        self.0.leave(ticket, now());
        true
    }

    /// Lends this thread's core to another guest during a wait that no queueing may prolong.
    pub fn standing_aside(&self, wait: impl FnOnce()) {
        let had_turn = self.end_turn();
        wait();
        if had_turn {
            self.resume();
        }
    }

    fn resume(&self) {
        if let Place::Paused(ticket, until) = PLACE.get() {
            self.0.resume(ticket, until, now());
            PLACE.set(Place::Running(ticket, until));
        }
    }
}
