//! z/VM 7's choice among stable pages: by a trial of each, and not by the time of its last use.
//!
//! ```text
//!             demand scan            next visit          early write        steal
//! active ---> invalid but resident ---> global aging list ---> its old end ---> paging space
//!    ^------------------ any touch revalidates the page -----------'
//! ```
//!
//! A page is invalid while it is in no TLB and listed with the epoch of its last reference. A
//! touch stamps it anew, which is all that revalidation takes.

use super::{Batch, Chosen};
use crate::by_guest::ByGuest;
use crate::real::Guest;
use crate::table::GROUP_PAGES;
use crate::{GuestId, Page, PageWord, Usage};
use cp_control::AgeList;
use std::collections::BTreeMap;

/// A user's invalid section aims at this many times the square root of its resident pages. So a
/// small guest has a larger share of its pages on trial.
const TARGET_FACTOR: u64 = 4;

struct UserList {
    invalid: Batch,
    /// The next active page to invalidate.
    hand: Page,
    /// The pages that the hand has passed in `epoch`.
    passed: Page,
    epoch: u64,
}

pub struct Aging {
    pub settings: AgeList,
    /// The young end of the aging list, which early writes have not reached.
    unwritten: Batch,
    users: BTreeMap<GuestId, UserList>,
    /// The user whom the demand scan visits next, or the first after it.
    next_visit: u32,
    /// The epoch in which a whole scan last found nothing. Only a purge changes that.
    vain_in: u64,
}

impl Aging {
    pub fn new() -> Self {
        Self {
            settings: AgeList::default(),
            unwritten: Batch::new(Usage::Stable),
            users: BTreeMap::new(),
            next_visit: 0,
            vain_in: 0,
        }
    }

    pub fn unwritten_pages(&self) -> u64 {
        self.unwritten.pages()
    }

    pub fn invalid_pages(&self, id: GuestId) -> u64 {
        self.users.get(&id).map_or(0, |user| user.invalid.pages())
    }

    pub fn forget(&mut self, id: GuestId) {
        self.users.remove(&id);
        self.unwritten.forget(id);
    }

    /// Goes round the users until the young end has this many pages.
    pub(in crate::real) fn demand_scan(
        &mut self,
        guests: &ByGuest<Guest>,
        wanted: u64,
        takes_merged: bool,
        epoch: u64,
    ) {
        let mut vain_visits = 0;
        while self.unwritten_pages() < wanted && self.vain_in < epoch {
            let mut round = guests
                .iter_from(GuestId(self.next_visit))
                .chain(guests.iter());
            let Some((id, guest)) = round.next() else {
                return;
            };
            self.next_visit = id.0 + 1;
            match self.visit(id, guest, takes_merged, epoch) {
                true => vain_visits = 0,
                false => vain_visits += 1,
            }
            // One round invalidates pages, and only the second can age them.
            if vain_visits >= 2 * guests.len() {
                self.vain_in = epoch;
            }
        }
    }

    /// Returns whether it brought any page to the aging list.
    fn visit(&mut self, id: GuestId, guest: &Guest, takes_merged: bool, epoch: u64) -> bool {
        let mut user = self.users.remove(&id).unwrap_or(UserList {
            invalid: Batch::new(Usage::Stable),
            hand: 0,
            passed: 0,
            epoch,
        });
        if user.epoch < epoch {
            (user.passed, user.epoch) = (0, epoch);
        }
        let on_trial = user.invalid.pages();
        let aged = user.invalid.take(id, guest, on_trial as usize);
        for (pages, word) in &aged {
            self.unwritten.push(id, pages.clone(), *word);
        }
        user.invalid.forget(id);
        if !guest.is_protected(Usage::Stable) {
            // A user who revalidated most of the last trial gets a smaller one.
            let aged_pages: usize = aged.iter().map(|(pages, _)| pages.len()).sum();
            let is_busy = 2 * (aged_pages as u64) < on_trial;
            let resident = guest.table.resident().max(1).cast_unsigned();
            let target = (TARGET_FACTOR * resident.isqrt()).min(resident.div_ceil(4));
            user.invalidate(
                id,
                guest,
                target.div_ceil(1 + u64::from(is_busy)),
                takes_merged,
            );
        }
        self.users.insert(id, user);
        !aged.is_empty()
    }

    /// The next pages of the young end that are still invalid, all of one guest. They move to the
    /// old end.
    pub(in crate::real) fn advance(
        &mut self,
        guests: &ByGuest<Guest>,
        most: usize,
        old_end: &mut Batch,
    ) -> Option<(GuestId, Chosen)> {
        let unwritten = &mut self.unwritten;
        let victim = unwritten.peek()?;
        let id = victim.guest;
        let chosen = unwritten.take(id, &guests[&id], most);
        if unwritten.peek() == Some(victim) {
            unwritten.forget(id); // What the guest has left is reserved.
        }
        for (pages, word) in &chosen {
            old_end.push(id, pages.clone(), *word);
        }
        Some((id, chosen))
    }

    pub fn advance_all(&mut self, old_end: &mut Batch) {
        old_end.append(&mut self.unwritten);
    }
}

impl UserList {
    /// The hand goes at most once round the guest's storage in an epoch. With few active pages it
    /// would otherwise list them again and again, and read the whole table each time.
    fn invalidate(&mut self, id: GuestId, guest: &Guest, target: u64, takes_merged: bool) {
        let table = &guest.table;
        let is_active = |word: PageWord| {
            table.may_steal(word)
                && word.steal_class() == Usage::Stable
                && (takes_merged || !word.is_shared())
        };
        while self.invalid.pages() < target && self.passed < table.pages() {
            let first = self.hand;
            let end = (first + 1).next_multiple_of(GROUP_PAGES).min(table.pages());
            let end = first + (end - first).min(table.pages() - self.passed);
            self.hand = end;
            for (run, word) in table.stable_runs(first..end) {
                let room = (target - self.invalid.pages()) as Page;
                if room == 0 {
                    self.hand = run.start;
                    break;
                }
                if is_active(word) {
                    let taken = run.start..run.end.min(run.start + room);
                    self.invalid.push(id, taken.clone(), word);
                    if taken.end < run.end {
                        self.hand = taken.end;
                        break;
                    }
                }
            }
            self.passed += self.hand - first;
            self.hand %= table.pages();
        }
    }
}
