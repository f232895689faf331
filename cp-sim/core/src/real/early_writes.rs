//! Level 7's slots for pages that are still resident: written early, or kept after a read.
//!
//! Such a page can be stolen without a write for as long as its word says that it `is_written`.

use super::choice::Chosen;
use super::paging::{Saved, ranges_of};
use super::{Progress, RealStorage};
use crate::{Backing, Block, GuestId, Micros, Page, PageWord};
use cp_control::AgeList;

/// Blocks that one call writes at most, so that CP keeps answering guests.
const BLOCKS_PER_CALL: usize = 64;
/// Beyond this many tenths of paging space, slots are left to the pages that need them.
const ROOMY_TENTHS: u64 = 8;

impl<B: Backing> RealStorage<B> {
    /// Nothing at level 5.4.
    pub fn age_list(&self) -> Option<AgeList> {
        self.order.aging.as_ref().map(|aging| aging.settings)
    }

    pub fn set_age_list(&mut self, settings: AgeList) {
        if let Some(aging) = &mut self.order.aging {
            aging.settings = settings;
        }
    }

    /// Keeps the aging list filled and written while frames are scarce. Returns when to go on.
    pub fn age(&mut self, now: Micros) -> Option<Micros> {
        let target = self.age_list()?.target_pages(self.config.frames);
        if self.pool.free() > 2 * self.pool.low_mark() + target.cast_signed() {
            return None;
        }
        self.chooser().fill_aging_list();
        if !self.has_spare_slots() {
            return None;
        }
        for _ in 0..BLOCKS_PER_CALL {
            let (volume, room) = match self.volume_for_writing(now) {
                Ok(found) => found,
                Err(Progress::BusyUntil(at)) => return self.has_unwritten_pages().then_some(at),
                Err(_) => return None,
            };
            let most = room.min(self.dasd.block_pages);
            let (id, chosen) = self.chooser().next_to_write(most)?;
            // A steal meets the same error, and reports it.
            self.write_early(id, chosen, volume, now).ok()?;
        }
        Some(now)
    }

    fn has_unwritten_pages(&self) -> bool {
        (self.order.aging.as_ref()).is_some_and(|aging| aging.unwritten_pages() > 0)
    }

    fn has_spare_slots(&self) -> bool {
        self.dasd.used_pages() * 10 < self.dasd.capacity_pages() * ROOMY_TENTHS
    }

    pub(super) fn keeps_slots(&self) -> bool {
        self.age_list().is_some_and(|list| list.keep_slot) && self.has_spare_slots()
    }

    /// Where paging space has this resident page as it is now.
    pub(super) fn current_slot(&self, id: GuestId, page: Page, word: PageWord) -> Option<Block> {
        match word.is_written().then(|| self.saved(id, page))? {
            Some(Saved::Kept(block)) => Some(block),
            _ => None,
        }
    }

    fn write_early(
        &mut self,
        id: GuestId,
        chosen: Chosen,
        volume: u32,
        now: Micros,
    ) -> Result<(), Progress> {
        let mut unwritten = Chosen::new();
        for (pages, word) in chosen.into_iter().filter(|(_, word)| !word.is_shared()) {
            let lacking = pages.filter(|page| self.current_slot(id, *page, word).is_none());
            unwritten.extend(ranges_of(lacking).map(|pages| (pages, word)));
        }
        let claimed = self.claim(id, unwritten);
        if claimed.is_empty() {
            return Ok(());
        }
        let pages: Vec<_> = claimed
            .iter()
            .flat_map(|(pages, _)| pages.clone())
            .collect();
        pages.iter().for_each(|page| self.drop_saved(id, *page));
        let slots: Vec<_> = pages.iter().map(|page| self.xstor.add(id, *page)).collect();
        let mut copied = 0;
        let written = (pages.iter().zip(&slots))
            .try_for_each(|(page, slot)| {
                (self.backing.copy_to_xstor(id, *page, *slot)).map(|()| copied += 1)
            })
            .map_err(Progress::Failed)
            .and_then(|()| self.write_block(id, volume, &pages, &slots, now));
        for (index, slot) in slots.into_iter().enumerate() {
            self.xstor.remove(id, slot);
            if index < copied {
                self.backing.drop_xstor(slot);
            }
        }
        let block = written.as_ref().ok().copied();
        for (pages, word) in claimed {
            for page in pages.clone() {
                self.set_saved(id, page, block.map(Saved::Kept));
            }
            (self.guests[&id].table).publish_stretch(pages, word.with_written(block.is_some()));
        }
        written.map(drop)
    }

    /// For when paging space is full. z/VM would abend instead.
    pub(super) fn give_up_kept_slots(&mut self) {
        let keepers = self.guests.iter().filter(|(_, guest)| guest.kept_slots > 0);
        for (id, pages) in Vec::from_iter(keepers.map(|(id, guest)| (id, guest.table.pages()))) {
            for page in 0..pages {
                if matches!(self.saved(id, page), Some(Saved::Kept(_))) {
                    self.drop_saved(id, page);
                }
            }
        }
    }
}
