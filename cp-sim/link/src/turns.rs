//! The queue in which all guests' CPUs wait for the host's cores.
//!
//! It has no lock, and a seat lapses by itself, so a QEMU that is killed or stopped holds up the
//! others for one slice at most. A race can only let one CPU too many run.

use cp_core::FramePool;
use memmap2::{MmapOptions, MmapRaw};
use rustix::thread::futex;
use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

/// On the host's monotonic clock.
pub type Millis = u64;

/// How long a turn lasts. A CPU that is still busy then runs on, but is no longer counted.
pub const SLICE: Millis = 50;

const BELLS: usize = 256;
/// More than one, because a CPU that comes back within its slice does not wait.
const SEATS_PER_CORE: usize = 4;
const MAX_CORES: usize = 256;
/// A seat holds the end of the turn above these bits, and the end of the ticket in them.
const TICKET_BITS: u32 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket(u32);

impl Ticket {
    fn seat(self, until: Millis) -> u64 {
        until << TICKET_BITS | u64::from(self.0 % (1 << TICKET_BITS))
    }

    fn owns(self, seat: u64) -> bool {
        self.seat(seat >> TICKET_BITS) == seat
    }
}

fn is_taken(seat: u64, now: Millis) -> bool {
    seat >> TICKET_BITS > now
}

#[repr(C)]
struct Board {
    cores: AtomicU32,
    issued: AtomicU32,
    called: AtomicU32,
    bells: [AtomicU32; BELLS],
    seats: [AtomicU64; SEATS_PER_CORE * MAX_CORES],
}

pub struct Turns(MmapRaw);

const _: () = assert!(FramePool::CELLS * size_of::<u64>() <= Turns::OFFSET as usize);

impl Turns {
    /// In the pool's memory, after the frame counts. A multiple of any host's page size.
    const OFFSET: u64 = 64 * 1024;
    pub const END: u64 = Self::OFFSET + size_of::<Board>() as u64;

    pub fn map(pool: &File) -> io::Result<Self> {
        let mut options = MmapOptions::new();
        options.offset(Self::OFFSET).len(size_of::<Board>());
        options.map_raw(pool).map(Self)
    }

    fn board(&self) -> &Board {
        // SAFETY: the mapping is page-aligned, large enough and lives as long as `self`. `Board`
        // holds only atomics, for which zeros are valid, and all processes use this one type.
        unsafe { &*self.0.as_ptr().cast() }
    }

    pub fn set_cores(&self, cores: u32) {
        self.board().cores.store(cores, SeqCst);
    }

    pub fn join(&self, now: Millis) -> Ticket {
        let ticket = Ticket(self.board().issued.fetch_add(1, SeqCst));
        self.call_waiting(now, Some(ticket));
        ticket
    }

    /// Whether the ticket has been called, perhaps because a seat has lapsed by now.
    pub fn look(&self, ticket: Ticket, now: Millis) -> bool {
        self.call_waiting(now, Some(ticket));
        self.ahead_of(ticket).is_none()
    }

    /// Sleeps until the ticket is called, or it is time to look for lapsed seats.
    pub fn nap(&self, ticket: Ticket) {
        let rings = self.bell(ticket).load(SeqCst);
        if let Some(ahead) = self.ahead_of(ticket) {
            // Those further back look less often, as any one look serves the whole queue.
            let limit = Duration::from_millis(SLICE + 2 * u64::from(ahead));
            let (flags, limit) = (futex::Flags::empty(), limit.try_into().ok());
            // A time-out, a signal and a missed wake all mean the same: look again.
            let _ = futex::wait(self.bell(ticket), flags, rings, limit.as_ref());
        }
    }

    pub fn leave(&self, ticket: Ticket, now: Millis) {
        for seat in self.seats() {
            let _ = seat.fetch_update(SeqCst, SeqCst, |held| ticket.owns(held).then_some(0));
        }
        self.call_waiting(now, None);
    }

    /// Takes a seat without waiting.
    pub fn resume(&self, ticket: Ticket, until: Millis, now: Millis) {
        self.sit(ticket.seat(until), now);
    }

    fn cores(&self) -> usize {
        (self.board().cores.load(SeqCst) as usize).clamp(1, MAX_CORES)
    }

    fn seats(&self) -> impl Iterator<Item = &AtomicU64> {
        self.board().seats[..SEATS_PER_CORE * self.cores()].iter()
    }

    fn bell(&self, ticket: Ticket) -> &AtomicU32 {
        &self.board().bells[ticket.0 as usize % BELLS]
    }

    fn ahead_of(&self, ticket: Ticket) -> Option<u32> {
        let ahead = ticket.0.wrapping_sub(self.board().called.load(SeqCst));
        (ahead.cast_signed() >= 0).then_some(ahead)
    }

    fn sit(&self, sitter: u64, now: Millis) -> Option<&AtomicU64> {
        let take = |held| (!is_taken(held, now)).then_some(sitter);
        self.seats()
            .find(|seat| seat.fetch_update(SeqCst, SeqCst, take).is_ok())
    }

    fn call_waiting(&self, now: Millis, awake: Option<Ticket>) {
        let Board { issued, called, .. } = self.board();
        loop {
            let next = called.load(SeqCst);
            let running = self.seats().filter(|seat| is_taken(seat.load(SeqCst), now));
            if next == issued.load(SeqCst) || running.count() >= self.cores() {
                return;
            }
            // The seat comes first, or its owner could leave before it was taken.
            let (ticket, after) = (Ticket(next), next.wrapping_add(1));
            let sitter = ticket.seat(now + SLICE);
            let seat = self.sit(sitter, now);
            if called
                .compare_exchange(next, after, SeqCst, SeqCst)
                .is_err()
            {
                seat.map(|seat| seat.compare_exchange(sitter, 0, SeqCst, SeqCst));
            } else if awake != Some(ticket) {
                self.bell(ticket).fetch_add(1, SeqCst);
                // It can only fail for a bad address.
                let _ = futex::wake(self.bell(ticket), futex::Flags::empty(), i32::MAX as u32);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::create_memory;

    const NOW: Millis = 1000;

    fn four_in_line(first_ticket: u32) -> (Turns, [Ticket; 4]) {
        let turns = Turns::map(&create_memory("test", Turns::END).unwrap()).unwrap();
        turns.set_cores(2);
        turns.board().issued.store(first_ticket, SeqCst);
        turns.board().called.store(first_ticket, SeqCst);
        let tickets = [(); 4].map(|()| turns.join(NOW));
        (turns, tickets)
    }

    fn called(turns: &Turns, tickets: [Ticket; 4], now: Millis) -> [bool; 4] {
        tickets.map(|ticket| turns.look(ticket, now))
    }

    #[test]
    fn one_runs_for_each_core_in_order_of_arrival() {
        for first_ticket in [0, (1 << TICKET_BITS) - 1, u32::MAX - 2] {
            let (turns, tickets) = four_in_line(first_ticket);
            assert_eq!(called(&turns, tickets, NOW), [true, true, false, false]);
            turns.leave(tickets[1], NOW);
            assert_eq!(called(&turns, tickets, NOW), [true, true, true, false]);
        }
    }

    #[test]
    fn a_seat_that_is_never_left_lapses() {
        let (turns, tickets) = four_in_line(0);
        assert!(!turns.look(tickets[2], NOW + SLICE - 1));
        assert_eq!(called(&turns, tickets, NOW + SLICE), [true; 4]);
    }

    #[test]
    fn one_that_resumes_holds_back_the_queue() {
        let (turns, tickets) = four_in_line(0);
        turns.leave(tickets[0], NOW);
        turns.resume(tickets[0], NOW + SLICE, NOW);
        turns.leave(tickets[1], NOW);
        assert!(!turns.look(tickets[3], NOW));
        turns.leave(tickets[0], NOW);
        assert!(turns.look(tickets[3], NOW));
    }

    /// The clock stands still, so a seat that was lost would hang the test.
    #[test]
    fn racing_threads_lose_no_seat() {
        let (turns, tickets) = four_in_line(0);
        tickets.iter().for_each(|&ticket| turns.leave(ticket, NOW));
        let take_turns = || {
            for _ in 0..2000 {
                let ticket = turns.join(NOW);
                while !turns.look(ticket, NOW) {
                    turns.nap(ticket);
                }
                turns.leave(ticket, NOW);
            }
        };
        std::thread::scope(|scope| (0..6).for_each(|_| _ = scope.spawn(take_turns)));
        assert!(turns.seats().all(|seat| seat.load(SeqCst) == 0));
    }
}
