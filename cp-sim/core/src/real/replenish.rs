//! When CP steals, and how much.

use super::choice::{Batch, Choice, Exhausted};
use super::{RealStorage, last_used_s};
use crate::{Backing, GuestId, Micros, Page, TRACK_PAGES, Usage};
use cp_control::Tier;
use smallvec::smallvec;
use std::io;
use std::ops::Range;

/// Frames that one call takes at most, so that CP keeps answering guests.
const FRAMES_PER_CALL: i64 = 1024;
/// Or this fraction of a large system's frames, since each call also looks at every guest.
const CALLS_PER_STORAGE: i64 = 2048;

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
        self.chooser().fill_aging_list();
        let mut exhausted = Exhausted::default();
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

    fn steal_step(&mut self, exhausted: &mut Exhausted, now: Micros) -> Result<i64, Progress> {
        let choice = self.chooser().next(exhausted);
        let (id, class, room) = match choice.ok_or(Progress::NeedsPurge)? {
            Choice::Track => return self.demote_track(now),
            Choice::Pages(id, class) => (id, class, self.room_for(class, now)?),
            Choice::IdlePages(id) => {
                let Ok(room) = self.room_for(Usage::Stable, now) else {
                    exhausted.idle_pages = true;
                    return Ok(0);
                };
                (id, Usage::Stable, room)
            }
        };
        let missing = (2 * self.pool.low_mark() - self.pool.free()).max(1) as usize;
        let most = missing.min(room);
        let chosen = self.chooser().take(id, class, most);
        match (class, chosen.last()) {
            (Usage::Unused, _) | (_, None) => {}
            (Usage::Stable, Some((_, word))) => {
                self.last_used_s.stolen_stable = last_used_s(*word);
                self.discard_age = 0;
            }
            (_, Some((_, word))) => {
                self.last_used_s.stolen_volatile = last_used_s(*word);
                self.discard_age = now.saturating_sub(word.referenced() * 1000);
            }
        }
        self.steal(id, chosen)
    }

    /// How long the volatile pages that CP now takes have been idle. Zero while it takes stable ones.
    pub fn discard_age(&self) -> Micros {
        self.discard_age
    }

    /// Steals all of a batch that still may be. Returns how many pages that was.
    pub(super) fn steal_batch(&mut self, mut batch: Batch, now: Micros) -> Result<i64, Progress> {
        let mut taken = 0;
        while let Some(victim) = batch.peek() {
            let (id, most) = (victim.guest, self.room_for(batch.class, now)?);
            let chosen = batch.take(id, &self.guests[&id], most);
            if chosen.is_empty() && batch.peek() == Some(victim) {
                batch.forget(id); // What the guest has left is reserved.
            }
            taken += self.steal(id, chosen)?;
        }
        Ok(taken)
    }

    /// Discards every page that allows it, whether or not frames are short.
    pub fn discard_all(&mut self) {
        for class in [Usage::Unused, Usage::Volatile] {
            // One scan only: running guests could keep a second one going for ever.
            let batch = self.chooser().all_of(class);
            (self.steal_batch(batch, 0)).expect("a discard stores nothing");
        }
    }

    /// Steals the pages of a range that are in no TLB, whatever their age.
    pub fn steal_range(&mut self, id: GuestId, pages: Range<Page>, now: Micros) -> Progress {
        let table = self.guests[&id].table.clone();
        let mut stealable = table.scan(pages).filter(|(_, word)| table.may_steal(*word));
        let outcome = stealable.try_for_each(|(page, word)| {
            self.room_for(word.steal_class(), now)?;
            self.steal(id, smallvec![(page..page + 1, word)]).map(drop)
        });
        outcome.err().unwrap_or(Progress::Enough)
    }
}
