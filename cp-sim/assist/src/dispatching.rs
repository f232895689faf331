//! Each CPU's place in the queue for the host's cores.

use cp_link::{Flags, Millis, SLICE, Ticket, Turns};
use rustix::time::{ClockId, clock_gettime};
use std::cell::Cell;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

/// How soon a CPU that its share holds back looks for QEMU's own work.
const HELD_NAP: Duration = Duration::from_millis(5);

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
    static IS_RUNNABLE: Cell<bool> = const { Cell::new(false) };
}

fn now() -> Millis {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as Millis * 1000 + time.tv_nsec as Millis / 1_000_000
}

pub struct Dispatcher(pub Turns);

impl Dispatcher {
    /// False if the CPU has waited for a while, and has to ask again.
    pub fn take_turn(&self, flags: &Flags) -> bool {
        if !IS_RUNNABLE.replace(true) {
            flags.runnable_cpus.fetch_add(1, SeqCst);
        }
        // One that has a ticket first takes that turn, or its seat would stay empty.
        let has_ticket = matches!(PLACE.get(), Place::Eligible(_));
        if flags.held.load(SeqCst) && !has_ticket {
            self.end_turn();
            flags.sleep_if(HELD_NAP, || flags.held.load(SeqCst));
            return false;
        }
        let ticket = match PLACE.get() {
            Place::Running(..) => return true,
            Place::Paused(_, until) if now() < until => {
                self.resume();
                return true;
            }
            Place::Dormant | Place::Paused(..) if flags.quick_dispatch.load(SeqCst) => return true,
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
        is_called && !flags.held.load(SeqCst)
    }

    /// The CPU has entered the wait state.
    pub fn rest(&self, flags: &Flags) {
        if IS_RUNNABLE.replace(false) {
            flags.runnable_cpus.fetch_sub(1, SeqCst);
        }
        self.end_turn();
    }

    /// Returns whether this thread had one.
    fn end_turn(&self) -> bool {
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
