//! The one way in which a page loses its frame: claimed, saved if it must be, and published.

use super::choice::Chosen;
use super::paging::Saved;
use super::{Progress, RealStorage};
use crate::{Backing, Cause, Change, Content, GuestId, Micros, Page, PageWord, Usage};
use cp_control::Injection;
use std::io;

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
    pub(super) fn claim(&self, id: GuestId, mut chosen: Chosen) -> Chosen {
        let table = &self.guests[&id].table;
        chosen.retain(|&(page, word)| {
            table.may_steal(word) && table.replace(page, word, word.with_content(Content::Busy))
        });
        chosen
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
    fn take_frames(&mut self, id: GuestId, mut claimed: Vec<(Page, PageWord)>) -> io::Result<i64> {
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

    /// Copies a page to xstor if its state calls for that and paging space has no copy. Returns
    /// its next state.
    fn save(&mut self, id: GuestId, page: Page, word: PageWord) -> io::Result<PageWord> {
        let class = word.steal_class();
        if class != Usage::Stable {
            let counters = &mut self.guest_mut(id).counters;
            counters.stolen_unused += u64::from(class == Usage::Unused);
            counters.stolen_volatile += u64::from(class == Usage::Volatile);
            self.drop_saved(id, page);
            return Ok(word.after_steal());
        }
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
