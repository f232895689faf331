//! The guest pages in expanded storage, each guest's in the order in which they came.

use crate::slots::Slots;
use crate::{GuestId, Page, XstorSlot};
use std::collections::{BTreeMap, BTreeSet, VecDeque};

#[derive(Clone, Copy)]
struct Arrival {
    page: Page,
    slot: XstorSlot,
    /// The entry is dead once the slot's generation has moved on.
    generation: u32,
}

#[derive(Default)]
struct Queue {
    arrivals: VecDeque<Arrival>,
    live: usize,
    /// Its key in `by_age`.
    referenced: u64,
}

#[derive(Default)]
pub(crate) struct Xstor {
    slots: Slots,
    generations: Vec<u32>,
    queues: BTreeMap<GuestId, Queue>,
    /// For each queue, an epoch no later than the last reference to its earliest page.
    by_age: BTreeSet<(u64, GuestId)>,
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
        if slot.0 as usize == self.generations.len() {
            self.generations.push(0);
        }
        let generation = self.generations[slot.0 as usize];
        let queue = self.queues.entry(guest).or_default();
        queue.arrivals.push_back(Arrival {
            page,
            slot,
            generation,
        });
        queue.live += 1;
        if queue.live == 1 {
            self.by_age.insert((0, guest));
        }
        slot
    }

    pub fn remove(&mut self, guest: GuestId, slot: XstorSlot) {
        let generation = &mut self.generations[slot.0 as usize];
        *generation = generation.wrapping_add(1);
        self.slots.give_back(slot.0);

        let is_live = |entry: &Arrival| self.generations[entry.slot.0 as usize] == entry.generation;
        let queue = self
            .queues
            .get_mut(&guest)
            .expect("a slot in use is in a queue");
        queue.live -= 1;
        if queue.arrivals[0].slot == slot && queue.referenced > 0 {
            self.by_age
                .remove(&(std::mem::take(&mut queue.referenced), guest));
            self.by_age.insert((0, guest));
        }
        if queue.live == 0 {
            self.by_age.remove(&(0, guest));
            self.queues.remove(&guest);
        } else if queue.arrivals.len() > 2 * queue.live {
            queue.arrivals.retain(is_live);
        } else {
            while queue.arrivals.front().is_some_and(|entry| !is_live(entry)) {
                queue.arrivals.pop_front();
            }
        }
    }

    /// Of each guest's earliest page, the least recently used: its epoch, and whose it is.
    pub fn oldest(&mut self, referenced: impl Fn(GuestId, Page) -> u64) -> Option<(u64, GuestId)> {
        loop {
            let &(bound, guest) = self.by_age.first()?;
            let queue = self.queues.get_mut(&guest)?;
            queue.referenced = referenced(guest, queue.arrivals[0].page);
            if queue.referenced == bound {
                return Some((bound, guest));
            }
            self.by_age.pop_first();
            self.by_age.insert((queue.referenced, guest));
        }
    }

    pub fn earliest(&self, guest: GuestId) -> impl Iterator<Item = (Page, XstorSlot)> {
        (self
            .queues
            .get(&guest)
            .into_iter()
            .flat_map(|queue| &queue.arrivals))
        .filter(|entry| self.generations[entry.slot.0 as usize] == entry.generation)
        .map(|entry| (entry.page, entry.slot))
    }
}
