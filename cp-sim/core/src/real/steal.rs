//! Taking frames: unused pages first, then volatile ones, and only then stable ones.
//!
//! Within a class the least recently used page goes first. A track of the minidisk cache goes
//! before any volatile or stable page that has been used more recently than it has.
//!
//! Stealing a merged page frees a frame only if it is the last to use it, so stable ones go by
//! the age of their shared frame.

use super::paging::Saved;
use super::{RealStorage, last_used_s};
use crate::victims::Victim;
use crate::{Backing, Cause, Change, Content, GuestId, Micros, Page, PageWord, TRACK_PAGES, Usage};
use cp_control::{Injection, Tier};
use std::io;
use std::ops::Range;

/// Frames that one call takes at most, so that CP keeps answering guests.
const FRAMES_PER_CALL: i64 = 1024;
/// Or this fraction of a large system's frames, since each call also looks at every guest.
const CALLS_PER_STORAGE: i64 = 2048;
/// Pages that are busy at one time.
pub(super) const PAGES_PER_STEP: usize = 64;
/// `drop-stable` loses every page whose number is a multiple of this.
const INJECTED_LOSS_STRIDE: Page = 16;

/// Why `replenish` returned.
#[derive(Debug)]
pub enum Progress {
    Enough,
    /// Call again soon.
    More,
    /// Every page is pinned, reserved or perhaps in a TLB.
    NeedsPurge,
    /// The paging volumes have enough to do until then.
    BusyUntil(Micros),
    PagingFull,
    /// The host refused to store a page, which is still where it was.
    Failed(io::Error),
}

impl<B: Backing> RealStorage<B> {
    /// Once free frames have fallen below the low mark, steals until there are twice as many.
    pub fn replenish(&mut self, now: Micros) -> Progress {
        if !self.replenishing {
            // Armed first: a guest that finds frames short after our look must ring.
            self.pool.rearm_bell();
            if !self.pool.is_short() {
                return Progress::Enough;
            }
            self.replenishing = true;
        }
        let mut exhausted = [false; 3];
        let most = FRAMES_PER_CALL.max(self.config.frames.cast_signed() / CALLS_PER_STORAGE);
        let mut taken = 0;
        while self.pool.free() < 2 * self.pool.low_mark() {
            if taken >= most {
                return Progress::More;
            }
            match self.steal_step(&mut exhausted, now) {
                Ok(frames) => taken += frames.max(1),
                // The cache goes before a guest does, whatever its age and its minimum.
                Err(Progress::PagingFull | Progress::Failed(_)) if self.mdc.storage.pages() > 0 => {
                    self.drop_oldest_track(Tier::Storage);
                    taken += TRACK_PAGES.cast_signed();
                }
                Err(obstacle) => return obstacle,
            }
        }
        self.replenishing = false;
        self.replenish(now)
    }

    fn steal_step(&mut self, exhausted: &mut [bool; 3], now: Micros) -> Result<i64, Progress> {
        let next = (0..3).find_map(|rank| {
            let victim = if exhausted[rank] {
                None
            } else {
                self.next_victim(rank)
            };
            exhausted[rank] = victim.is_none();
            victim.map(|victim| (rank, victim))
        });
        let Some((rank, victim)) = next else {
            self.mdc.storage.oldest().ok_or(Progress::NeedsPurge)?;
            return self.demote_track(now);
        };
        let class = self.victims[rank].class;
        let oldest_track = self.mdc.storage.oldest().filter(|_| class != Usage::Unused);
        if oldest_track.is_some_and(|referenced| referenced < victim.age) {
            return self.demote_track(now);
        }
        let mut most =
            PAGES_PER_STEP.min((2 * self.pool.low_mark() - self.pool.free()).max(1) as usize);
        if class == Usage::Stable {
            most = most.min(self.make_xstor_room(1, now)? as usize);
        }
        let claimed = self.claim_victims(rank, victim.guest, most);
        match (class, claimed.last()) {
            (Usage::Unused, _) | (_, None) => {}
            (Usage::Stable, Some((_, word))) => self.last_used_s.stolen_stable = last_used_s(*word),
            (_, Some((_, word))) => self.last_used_s.stolen_volatile = last_used_s(*word),
        }
        self.take_frames(victim.guest, claimed)
            .map_err(Progress::Failed)
    }

    /// The class's oldest page that can be stolen now. It scans when its batch has run out.
    fn next_victim(&mut self, rank: usize) -> Option<Victim> {
        let class = self.victims[rank].class;
        for may_scan in [true, false] {
            let victims = &mut self.victims[rank];
            while let Some(victim) = victims.peek() {
                let guest = &self.guests[&victim.guest];
                if victims.still_holds(victim, &guest.table, guest.table.get(victim.page))
                    && !guest.is_protected(class, 0)
                {
                    return Some(victim);
                }
                victims.pop();
            }
            if may_scan {
                self.gather_victims(rank);
            }
        }
        None
    }

    fn gather_victims(&mut self, rank: usize) {
        let class = self.victims[rank].class;
        let frame_ages = (class == Usage::Stable && !self.has_too_many_shared())
            .then(|| self.ages_of_shared_frames());
        let age_if_merged = |id, page, word: PageWord| match &frame_ages {
            Some(ages) => *ages.get(self.guests[&id].merge_records.frame(page)?.0 as usize)?,
            None => Some(word.referenced()),
        };
        let exposed = self
            .guests
            .iter()
            .filter(|(_, guest)| !guest.is_protected(class, 0));
        let size = (self.config.frames as usize / 16).max(PAGES_PER_STEP);
        let tables = exposed.map(|(id, guest)| (*id, &guest.table));
        self.victims[rank].refill(tables, size, age_if_merged);
    }

    /// Makes the next victims busy, for as long as they belong to one guest.
    pub(super) fn claim_victims(
        &mut self,
        rank: usize,
        id: GuestId,
        most: usize,
    ) -> Vec<(Page, PageWord)> {
        let (victims, guest) = (&mut self.victims[rank], &self.guests[&id]);
        let mut claimed = Vec::with_capacity(most);
        while let Some(victim) = victims.peek().filter(|victim| victim.guest == id) {
            if claimed.len() == most || guest.is_protected(victims.class, claimed.len()) {
                break;
            }
            victims.pop();
            let word = guest.table.get(victim.page);
            if victims.still_holds(victim, &guest.table, word)
                && guest
                    .table
                    .replace(victim.page, word, word.with_content(Content::Busy))
            {
                claimed.push((victim.page, word));
            }
        }
        claimed
    }

    /// Saves what must be saved of these busy pages, and frees their frames. Returns how many
    /// pages that was.
    pub(super) fn take_frames(
        &mut self,
        id: GuestId,
        mut claimed: Vec<(Page, PageWord)>,
    ) -> io::Result<i64> {
        claimed.sort_unstable_by_key(|(page, _)| *page);
        let table = self.guests[&id].table.clone();
        let mut failure = None;
        let mut stolen = Vec::with_capacity(claimed.len());
        for (page, old) in claimed {
            match self.save(id, page, old) {
                Ok(new) => stolen.push((page, Change { old, new })),
                Err(error) => {
                    table.publish(page, old);
                    failure = Some(error);
                }
            }
        }
        for run in stolen.chunk_by(|(page, _), (next, _)| page + 1 == *next) {
            self.backing
                .drop_frames(id, run[0].0..run[0].0 + run.len() as Page);
        }
        let (pages, mut frames) = (stolen.len() as i64, 0);
        for (page, change) in stolen {
            table.publish(page, change.new);
            frames += i64::from(change.old.has_own_frame());
            if change.old.is_shared() {
                self.leave_frame(id, page);
            }
            self.backing.observe(id, page, change, Cause::Steal);
        }
        table.add_resident(-frames);
        self.pool.add_free(frames);
        failure.map_or(Ok(pages), Err)
    }

    /// Copies a page to xstor if its state calls for that, and returns its next state.
    fn save(&mut self, id: GuestId, page: Page, word: PageWord) -> io::Result<PageWord> {
        let class = word.steal_class();
        if class != Usage::Stable {
            let counters = &mut self.guest_mut(id).counters;
            counters.stolen_unused += u64::from(class == Usage::Unused);
            counters.stolen_volatile += u64::from(class == Usage::Volatile);
            return Ok(word.after_steal());
        }
        if self.config.inject == Some(Injection::DropStable)
            && page.is_multiple_of(INJECTED_LOSS_STRIDE)
        {
            return Ok(word.with(Usage::Stable, Content::Zero));
        }
        if !word.has_own_frame() {
            self.copy_back(id, page)?;
        }
        self.drop_saved(id, page);
        let slot = self.xstor.add(id, page);
        self.set_saved(id, page, Saved::Xstor(slot));
        if let Err(error) = self.backing.copy_to_xstor(id, page, slot) {
            self.drop_saved(id, page);
            if !word.has_own_frame() {
                self.backing.drop_frames(id, page..page + 1);
            }
            return Err(error);
        }
        let has_xstor = self.config.xstor_pages > 0;
        let counters = &mut self.guest_mut(id).counters;
        counters.stolen_stable += 1;
        counters.xstor_out += u64::from(has_xstor);
        Ok(word.after_steal())
    }

    /// Discards every page that allows it, whether or not frames are short.
    pub fn discard_all(&mut self) {
        for rank in 0..3 {
            if self.victims[rank].class == Usage::Stable {
                continue;
            }
            // One scan only: running guests could keep a second one going for ever.
            let tables = self.guests.iter().map(|(id, guest)| (*id, &guest.table));
            self.victims[rank].refill(tables, self.config.frames as usize, |_, _, word| {
                Some(word.referenced())
            });
            while let Some(victim) = self.victims[rank].peek() {
                let claimed = self.claim_victims(rank, victim.guest, PAGES_PER_STEP);
                if claimed.is_empty() {
                    self.victims[rank].pop();
                }
                self.take_frames(victim.guest, claimed)
                    .expect("a discard stores nothing");
            }
        }
    }

    /// Steals the pages of a range that are in no TLB, whatever their age.
    pub fn steal_range(&mut self, id: GuestId, pages: Range<Page>, now: Micros) -> Progress {
        let table = self.guests[&id].table.clone();
        for (page, word) in table.scan(pages).filter(|(_, word)| table.may_steal(*word)) {
            if word.steal_class() == Usage::Stable
                && let Err(obstacle) = self.make_xstor_room(1, now)
            {
                return obstacle;
            }
            if table.replace(page, word, word.with_content(Content::Busy))
                && let Err(error) = self.take_frames(id, vec![(page, word)])
            {
                return Progress::Failed(error);
            }
        }
        Progress::Enough
    }
}
