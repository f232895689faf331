//! The one way in which a page loses its frame: claimed, saved if it must be, and published.

use super::choice::Chosen;
use super::paging::Saved;
use super::{Progress, RealStorage};
use crate::{Backing, Cause, Change, Content, GuestId, Micros, Page, PageWord, Usage};
use cp_control::Injection;
use smallvec::SmallVec;
use std::io;
use std::ops::Range;

/// Pages that are busy at one time.
const PAGES_PER_STEP: usize = 64;
/// `drop-stable` loses every page whose number is a multiple of this.
const INJECTED_LOSS_STRIDE: Page = 16;

impl<B: Backing> RealStorage<B> {
    /// Steals those of the chosen pages that are in no TLB and still as they were when chosen.
    /// Returns how many that was.
    pub(super) fn steal(&mut self, id: GuestId, chosen: Chosen) -> Result<i64, Progress> {
        let claimed = self.claim(id, chosen);
        self.take_frames(id, claimed).map_err(Progress::Failed)
    }

    /// Makes those pages busy. The caller must publish each again.
    pub(super) fn claim(&self, id: GuestId, chosen: Chosen) -> Chosen {
        let table = &self.guests[&id].table;
        let mut claimed = Chosen::with_capacity(chosen.len());
        for (mut rest, word) in chosen {
            while !rest.is_empty() && table.may_steal(word) {
                let busy = word.with_content(Content::Busy);
                let (pages, replaced) = table.replace_stretch(rest.clone(), word, busy);
                rest.start = pages.end;
                claimed.extend(replaced.then_some((pages, word)));
            }
        }
        claimed
    }

    /// How many pages of the class one step may steal.
    pub(super) fn room_for(&mut self, class: Usage, now: Micros) -> Result<usize, Progress> {
        Ok(match class {
            Usage::Stable => PAGES_PER_STEP.min(self.make_xstor_room(1, now)? as usize),
            _ => PAGES_PER_STEP,
        })
    }

    /// Saves what must be saved of these busy pages, and frees their frames. Returns how many
    /// pages that was.
    fn take_frames(&mut self, id: GuestId, mut claimed: Chosen) -> io::Result<i64> {
        claimed.sort_unstable_by_key(|(pages, _)| pages.start);
        let mut failure = None;
        let mut stolen = SmallVec::<[_; 4]>::with_capacity(claimed.len());
        for (pages, old) in claimed {
            if old.steal_class() != Usage::Stable {
                let new = self.discard(id, pages.clone(), old);
                stolen.push((pages, Change { old, new }));
                continue;
            }
            for page in pages.clone() {
                let saved = self.save(id, page, old).map(|new| Change { old, new });
                let last = stolen.last_mut().filter(|_| page > pages.start);
                match (saved, last) {
                    (Ok(change), Some((last, alike))) if (last.end, *alike) == (page, change) => {
                        last.end += 1;
                    }
                    (Ok(change), _) => stolen.push((page..page + 1, change)),
                    (Err(error), _) => {
                        self.guests[&id].table.publish(page, old);
                        failure = Some(error);
                    }
                }
            }
        }
        for run in stolen.chunk_by(|(pages, _), (next, _)| pages.end == next.start) {
            self.backing
                .drop_frames(id, run[0].0.start..run[run.len() - 1].0.end);
        }
        let (mut count, mut frames) = (0, 0);
        for (pages, change) in stolen {
            (self.guests[&id].table).publish_stretch(pages.clone(), change.new);
            count += pages.len() as i64;
            frames += i64::from(change.old.has_own_frame()) * pages.len() as i64;
            if change.old.is_shared() {
                pages.clone().for_each(|page| self.leave_frame(id, page));
            }
            self.backing.observe_all(id, pages, change, Cause::Steal);
        }
        self.guests[&id].table.add_resident(-frames);
        self.pool.add_free(frames);
        failure.map_or(Ok(count), Err)
    }

    /// Returns the next state of unused or volatile pages.
    fn discard(&mut self, id: GuestId, pages: Range<Page>, word: PageWord) -> PageWord {
        let counters = &mut self.guest_mut(id).counters;
        *match word.steal_class() {
            Usage::Unused => &mut counters.stolen_unused,
            _ => &mut counters.stolen_volatile,
        } += pages.len() as u64;
        self.drop_all_saved(id, pages);
        word.after_steal()
    }

    /// Copies a stable page to xstor, unless paging space has a copy. Returns its next state.
    fn save(&mut self, id: GuestId, page: Page, word: PageWord) -> io::Result<PageWord> {
        if self.config.inject == Some(Injection::DropStable)
            && page.is_multiple_of(INJECTED_LOSS_STRIDE)
        {
            self.drop_saved(id, page);
            return Ok(word.with(Usage::Stable, Content::Zero));
        }
        if let Some(block) = self.current_slot(id, page, word) {
            self.set_saved(id, page, Some(Saved::Dasd(block)));
            self.guest_mut(id).counters.stolen_stable += 1;
            return Ok(word.after_steal().moved_to_dasd());
        }
        if !word.has_own_frame() {
            self.copy_back(id, page)?;
        }
        self.drop_saved(id, page);
        let slot = self.xstor.add(id, page);
        self.set_saved(id, page, Some(Saved::Xstor(slot)));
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
}
