//! The guest pages in expanded storage, each guest's in the order in which they came.

use crate::by_guest::ByGuest;
use crate::slots::Slots;
use crate::{GuestId, Page, XstorSlot};
use std::collections::{BTreeSet, VecDeque};

#[derive(Default)]
struct Queue {
    /// A page that has left leaves a gap, but never at the front.
    arrivals: VecDeque<Option<(Page, XstorSlot)>>,
    /// The number of the first. The others count on from there, and may wrap.
    first_number: u32,
    live: usize,
    /// Its key in `by_age`.
    referenced: u64,
    /// It is in `moved_on`.
    has_moved_on: bool,
}

impl Queue {
    fn first(&self) -> (Page, XstorSlot) {
        self.arrivals[0].expect("no gap is at the front")
    }

    fn drop_first(&mut self) {
        self.arrivals[0] = None;
        while self.arrivals.front() == Some(&None) {
            self.arrivals.pop_front();
            self.first_number = self.first_number.wrapping_add(1);
        }
    }

    fn close_gaps(&mut self, numbers: &mut [u32]) {
        self.arrivals.retain(Option::is_some);
        self.first_number = 0;
        for (number, (_, slot)) in (0..).zip(self.arrivals.iter().flatten()) {
            numbers[slot.0 as usize] = number;
        }
    }
}

#[derive(Default)]
pub(crate) struct Xstor {
    slots: Slots,
    /// By slot, its number in its queue.
    numbers: Vec<u32>,
    queues: ByGuest<Queue>,
    /// For each queue, an epoch no later than the last reference to its earliest page.
    by_age: BTreeSet<(u64, GuestId)>,
    /// The exceptions: queues whose earliest page has left. The next is often just as old.
    moved_on: Vec<GuestId>,
}

impl Xstor {
    pub fn used(&self) -> u64 {
        self.slots.used()
    }

    pub fn used_by(&self, guest: GuestId) -> u64 {
        self.queues.get(&guest).map_or(0, |queue| queue.live as u64)
    }

    pub fn add(&mut self, guest: GuestId, page: Page) -> XstorSlot {
        let slot = XstorSlot(self.slots.take());
        if slot.0 as usize == self.numbers.len() {
            self.numbers.push(0);
        }
        if self.queues.get(&guest).is_none() {
            self.queues.insert(guest, Queue::default());
            self.by_age.insert((0, guest));
        }
        let queue = self.queues.get_mut(&guest).expect("it has just been made");
        self.numbers[slot.0 as usize] =
            queue.first_number.wrapping_add(queue.arrivals.len() as u32);
        queue.arrivals.push_back(Some((page, slot)));
        queue.live += 1;
        slot
    }

    pub fn remove(&mut self, guest: GuestId, slot: XstorSlot) {
        self.slots.give_back(slot.0);
        let queue = (self.queues.get_mut(&guest)).expect("a slot in use is in a queue");
        queue.live -= 1;
        if queue.live == 0 {
            self.by_age.remove(&(queue.referenced, guest));
            self.moved_on.retain(|other| *other != guest);
            return self.queues.remove(&guest);
        }
        if queue.first().1 == slot {
            queue.drop_first();
            if !std::mem::replace(&mut queue.has_moved_on, true) {
                self.moved_on.push(guest);
            }
        } else {
            let place = self.numbers[slot.0 as usize].wrapping_sub(queue.first_number);
            queue.arrivals[place as usize] = None;
        }
        if queue.arrivals.len() > 2 * queue.live {
            queue.close_gaps(&mut self.numbers);
        }
    }

    /// Of each guest's earliest page, the least recently used: its epoch, and whose it is.
    pub fn oldest(&mut self, referenced: impl Fn(GuestId, Page) -> u64) -> Option<(u64, GuestId)> {
        while let Some(guest) = self.moved_on.pop() {
            self.rank_again(guest, &referenced);
        }
        loop {
            let &(bound, guest) = self.by_age.first()?;
            if self.rank_again(guest, &referenced) == bound {
                return Some((bound, guest));
            }
        }
    }

    /// Returns the queue's new key.
    fn rank_again(&mut self, guest: GuestId, referenced: impl Fn(GuestId, Page) -> u64) -> u64 {
        let queue = self.queues.get_mut(&guest).expect("it has pages in xstor");
        let epoch = referenced(guest, queue.first().0);
        if epoch != queue.referenced {
            self.by_age.remove(&(queue.referenced, guest));
            self.by_age.insert((epoch, guest));
        }
        (queue.referenced, queue.has_moved_on) = (epoch, false);
        epoch
    }

    pub fn earliest(&self, guest: GuestId) -> impl Iterator<Item = (Page, XstorSlot)> {
        let queue = self.queues.get(&guest).into_iter();
        queue.flat_map(|queue| queue.arrivals.iter().flatten().copied())
    }
}
