//! Which pages go next: unused pages, then volatile ones, then stable ones.
//!
//! Within a class the least recently used page goes first, except that level 7 takes stable pages
//! from its aging list. A track of the minidisk cache goes before any volatile or stable page that
//! has been used more recently than it has. At level 7 a volatile page that is busy outlasts a
//! stable one that has long been idle.
//!
//! Stealing a merged page frees a frame only if it is the last to use it, so stable ones go by
//! the age of their shared frame.
//!
//! This module only chooses. `steal.rs` checks, claims and saves what it names, so a bad choice
//! costs time and never a byte.

mod aging;
mod batch;

pub(super) use batch::Batch;

use super::merging::{Merges, shared_limit};
use super::{Config, Guest, RealStorage, TRANSIT_BLOCKS};
use crate::by_guest::ByGuest;
use crate::mdc::Mdc;
use crate::xstor::Xstor;
use crate::{Backing, GuestId, Page, PageWord, SharedFrame, Usage};
use aging::Aging;
use batch::Victim;
use cp_control::{Injection, Level};
use smallvec::SmallVec;
use std::ops::Range;

/// One scan finds this fraction of the frames, and at least so many pages.
const SCANS_PER_STORAGE: usize = 16;
const MIN_SCAN_PAGES: usize = 64;
/// A stable page of the aging list goes before a volatile one once idle so many times as long.
const IDLE_FACTOR: u64 = 4;

/// Stretches of one guest's pages, each with the word on which the choice rests.
pub(super) type Chosen = SmallVec<[(Range<Page>, PageWord); 4]>;

pub(super) enum Choice {
    /// The oldest track of the minidisk cache.
    Track,
    Pages(GuestId, Usage),
    /// Stable pages ahead of their turn. Should they find no room, volatile pages are still there.
    IdlePages(GuestId),
}

/// What lasts from one choice to the next: a batch for each class, in the order of stealing.
pub(super) struct Order {
    batches: [Batch; 3],
    /// At level 7. The batch of stable pages is then the old end of its aging list.
    pub aging: Option<Aging>,
}

impl Order {
    pub fn new(config: &Config) -> Self {
        let mut classes = [Usage::Unused, Usage::Volatile, Usage::Stable];
        if config.inject == Some(Injection::StableFirst) {
            classes.reverse();
        }
        Self {
            batches: classes.map(Batch::new),
            aging: (config.level == Level::Seven).then(Aging::new),
        }
    }

    pub fn classes(&self) -> [Usage; 3] {
        self.batches.each_ref().map(|batch| batch.class)
    }

    pub fn forget(&mut self, id: GuestId) {
        self.batches.iter_mut().for_each(|batch| batch.forget(id));
        self.aging.iter_mut().for_each(|aging| aging.forget(id));
    }

    pub fn aging_pages(&self) -> u64 {
        let old_end = &self.batches[self.rank_of(Usage::Stable)];
        (self.aging.as_ref()).map_or(0, |aging| aging.unwritten_pages() + old_end.pages())
    }

    fn rank_of(&self, class: Usage) -> usize {
        let rank = self.batches.iter().position(|batch| batch.class == class);
        rank.expect("each class has a batch")
    }
}

/// What this round of steals has already tried in vain.
#[derive(Default)]
pub(super) struct Exhausted {
    /// By rank.
    classes: [bool; 3],
    pub idle_pages: bool,
}

/// All that a choice may look at. It has no way to the pages' bytes.
pub(super) struct Chooser<'a> {
    order: &'a mut Order,
    xstor: &'a mut Xstor,
    guests: &'a ByGuest<Guest>,
    mdc: &'a Mdc,
    merges: &'a Merges,
    config: &'a Config,
    epoch: u64,
}

impl<B: Backing> RealStorage<B> {
    pub(super) fn chooser(&mut self) -> Chooser<'_> {
        Chooser {
            epoch: self.pool.epoch(),
            order: &mut self.order,
            xstor: &mut self.xstor,
            guests: &self.guests,
            mdc: &self.mdc,
            merges: &self.merges,
            config: &self.config,
        }
    }
}

impl Chooser<'_> {
    /// Among all guests. Nothing, if every page is pinned, reserved or perhaps in a TLB.
    pub fn next(&mut self, exhausted: &mut Exhausted) -> Option<Choice> {
        let oldest_track = self.mdc.storage.oldest();
        let classes = exhausted.classes.iter_mut().enumerate();
        for (rank, is_exhausted) in classes.filter(|(_, is)| !**is) {
            let Some(victim) = self.oldest(rank) else {
                *is_exhausted = true;
                continue;
            };
            let class = self.order.batches[rank].class;
            let idle = (class == Usage::Volatile && !exhausted.idle_pages)
                .then(|| self.far_idler_than(victim))
                .flatten();
            let age = idle.unwrap_or(victim).age;
            if class != Usage::Unused && oldest_track.is_some_and(|referenced| referenced < age) {
                return Some(Choice::Track);
            }
            return Some(match idle {
                Some(idle) => Choice::IdlePages(idle.guest),
                None => Choice::Pages(victim.guest, class),
            });
        }
        oldest_track.map(|_| Choice::Track)
    }

    /// The old end of the aging list, if there is one and it has been idle far longer.
    fn far_idler_than(&mut self, volatile: Victim) -> Option<Victim> {
        self.order.aging.as_ref()?;
        let stable = self.first_that_holds(self.order.rank_of(Usage::Stable))?;
        let idle = |victim: Victim| self.epoch.saturating_sub(victim.age);
        (idle(stable) > IDLE_FACTOR * idle(volatile)).then_some(stable)
    }

    /// The pages that `next` has announced.
    pub fn take(&mut self, id: GuestId, class: Usage, most: usize) -> Chosen {
        let rank = self.order.rank_of(class);
        self.order.batches[rank].take(id, &self.guests[&id], most)
    }

    /// At level 7, brings the aging list up to its size.
    pub fn fill_aging_list(&mut self) {
        let rank = self.order.rank_of(Usage::Stable);
        let takes_merged = !self.spares_shared();
        let (old_end, aging) = (&mut self.order.batches[rank], &mut self.order.aging);
        if let Some(aging) = aging {
            let target = aging.settings.target_pages(self.config.frames);
            let wanted = target.max(1).saturating_sub(old_end.pages());
            aging.demand_scan(self.guests, wanted, takes_merged, self.epoch);
            if !aging.settings.early_writes {
                aging.advance_all(old_end);
            }
        }
    }

    /// The oldest pages of the aging list that no early write has considered.
    pub fn next_to_write(&mut self, most: usize) -> Option<(GuestId, Chosen)> {
        let rank = self.order.rank_of(Usage::Stable);
        let old_end = &mut self.order.batches[rank];
        (self.order.aging.as_mut()?).advance(self.guests, most, old_end)
    }

    /// Real storage may have shrunk, or more of it be reserved, since pages were merged.
    fn spares_shared(&self) -> bool {
        let in_use = self.merges.frames.in_use();
        in_use == 0 || in_use <= shared_limit(self.config.frames, self.guests)
    }

    /// One guest's oldest pages of a class, without those that are merged.
    pub fn oldest_of(&self, id: GuestId, class: Usage, pages: usize) -> Batch {
        let mut batch = Batch::new(class);
        let table = [(id, &self.guests[&id].table)];
        batch.refill(table.into_iter(), pages, |_, _, _| None);
        batch
    }

    pub fn all_of(&self, class: Usage) -> Batch {
        let mut batch = Batch::new(class);
        let tables = self.guests.iter().map(|(id, guest)| (id, &guest.table));
        batch.refill(tables, self.config.frames as usize, |_, _, word| {
            Some(word.referenced())
        });
        batch
    }

    /// Whose earliest pages go from xstor to DASD. Nobody's, if the cache's oldest track goes.
    pub fn next_to_leave_xstor(&mut self) -> Option<GuestId> {
        let age = |id, page| self.guests[&id].table.get(page).referenced();
        let (referenced, oldest) = self.xstor.oldest(age)?;
        if (self.mdc.xstor.oldest()).is_some_and(|track| track <= referenced) {
            return None;
        }
        // In a mere buffer, a few old pages behind many new ones would each take a block and an I/O.
        let block_pages = u64::from(self.config.devices.block_pages);
        let is_buffer = self.config.xstor_pages < TRANSIT_BLOCKS * block_pages;
        if !is_buffer || self.xstor.used_by(oldest) >= block_pages {
            return Some(oldest);
        }
        let guests = self.guests.keys();
        guests.max_by_key(|&id| self.xstor.used_by(id))
    }

    /// The class's oldest page that can be stolen now. It scans when its batch has run out.
    fn oldest(&mut self, rank: usize) -> Option<Victim> {
        let mut may_scan = true;
        loop {
            if let Some(victim) = self.first_that_holds(rank) {
                return Some(victim);
            }
            // The aging list passes over merged pages, which a scan by age finds in the end.
            let is_stable = self.order.batches[rank].class == Usage::Stable;
            if is_stable && may_scan && self.overtake_early_writes() {
                continue;
            }
            if !std::mem::take(&mut may_scan) {
                return None;
            }
            self.scan(rank);
        }
    }

    fn first_that_holds(&mut self, rank: usize) -> Option<Victim> {
        let batch = &mut self.order.batches[rank];
        while let Some(victim) = batch.peek() {
            let guest = &self.guests[&victim.guest];
            let (pages, word) = guest.table.first_stretch(batch.oldest_run());
            if batch.still_holds(victim, &guest.table, word) && !guest.is_protected(batch.class) {
                return Some(victim);
            }
            batch.pop(pages.end - pages.start);
        }
        None
    }

    /// Returns false if the aging list is empty, and stays so.
    fn overtake_early_writes(&mut self) -> bool {
        self.fill_aging_list();
        let rank = self.order.rank_of(Usage::Stable);
        self.next_to_write(MIN_SCAN_PAGES).is_some() || self.order.batches[rank].pages() > 0
    }

    fn scan(&mut self, rank: usize) {
        let (class, guests) = (self.order.batches[rank].class, self.guests);
        let frame_ages =
            (class == Usage::Stable && self.spares_shared()).then(|| self.ages_of_shared_frames());
        let age_if_merged = |id, page, word: PageWord| match &frame_ages {
            Some(ages) => *ages.get(guests[&id].merge_records.frame(page)?.0 as usize)?,
            None => Some(word.referenced()),
        };
        let exposed = guests
            .iter()
            .filter(|(_, guest)| !guest.is_protected(class));
        let size = (self.config.frames as usize / SCANS_PER_STORAGE).max(MIN_SCAN_PAGES);
        let tables = exposed.map(|(id, guest)| (id, &guest.table));
        self.order.batches[rank].refill(tables, size, age_if_merged);
    }

    /// For each shared frame that stealing can free, the epoch by which its pages are ranked. One
    /// with n users costs n pages of paging, so it must have been idle n times as long.
    fn ages_of_shared_frames(&self) -> Vec<Option<u64>> {
        let frames = &self.merges.frames;
        let mut stealable = vec![(0, 0); frames.numbers()];
        for guest in self.guests.values() {
            if guest.merge_records.shared_pages == 0 || guest.is_protected(Usage::Stable) {
                continue;
            }
            for (page, word) in guest.table.resident_in(0..guest.table.pages()) {
                if word.is_shared()
                    && guest.table.may_steal(word)
                    && let Some(frame) = guest.merge_records.frame(page)
                {
                    let (users, newest) = &mut stealable[frame.0 as usize];
                    *users += 1;
                    *newest = word.referenced().max(*newest);
                }
            }
        }
        let now = self.epoch;
        let age = |(frame, (users, newest)): (u32, (u64, u64))| {
            (users > 0 && users == frames.users(SharedFrame(frame)))
                .then(|| now - now.saturating_sub(newest) / users)
        };
        (0..).zip(stealable).map(age).collect()
    }
}
