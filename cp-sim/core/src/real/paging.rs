//! Preserved pages: their way from xstor to DASD, and back into real storage.

use super::{Progress, RealStorage, last_used_s};
use crate::{Backing, Block, Cause, Change, Content, GuestId, Micros, Page, PageWord, XstorSlot};
use cp_control::Tier;
use std::io;
use std::ops::Range;

/// Blocks' worth of buffer on the way to DASD, in a system with less xstor than that.
pub const TRANSIT_BLOCKS: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Saved {
    Xstor(XstorSlot),
    Dasd(Block),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PageIn {
    /// The page is no longer preserved.
    Done,
    /// Ask again when its read has ended.
    ReadyAt(Micros),
}

impl<B: Backing> RealStorage<B> {
    pub(super) fn saved(&self, id: GuestId, page: Page) -> Option<Saved> {
        let code = self.guests[&id].saved[page as usize].checked_sub(1)?;
        Some(if code % 2 == 0 {
            Saved::Xstor(XstorSlot(code / 2))
        } else {
            Saved::Dasd(Block(code / 2))
        })
    }

    pub(super) fn set_saved(&mut self, id: GuestId, page: Page, saved: Saved) {
        self.guest_mut(id).saved[page as usize] = match saved {
            Saved::Xstor(slot) => 2 * slot.0 + 1,
            Saved::Dasd(block) => 2 * block.0 + 2,
        };
    }

    pub(super) fn drop_saved(&mut self, id: GuestId, page: Page) {
        match self.saved(id, page) {
            None => return,
            Some(Saved::Xstor(slot)) => {
                self.xstor.remove(id, slot);
                self.backing.drop_xstor(slot);
            }
            Some(Saved::Dasd(block)) => {
                self.dasd.remove(block, page);
                self.guest_mut(id).dasd_pages -= 1;
            }
        }
        self.guest_mut(id).saved[page as usize] = 0;
    }

    pub(super) fn xstor_used(&self) -> u64 {
        self.xstor.used() + self.mdc.xstor.pages()
    }

    /// Pushes the oldest contents out of xstor until `pages` fit. Returns how many do.
    pub(super) fn make_xstor_room(&mut self, pages: u64, now: Micros) -> Result<u64, Progress> {
        let capacity = self
            .config
            .xstor_pages
            .max(TRANSIT_BLOCKS * self.dasd.block_pages as u64);
        while self.xstor_used() + pages > capacity {
            let has_tracks = !self.mdc.xstor.tracks.is_empty();
            match self.chooser().next_to_leave_xstor() {
                Some(id) => {
                    let block = self
                        .xstor
                        .earliest(id)
                        .take(self.dasd.block_pages)
                        .collect();
                    match self.migrate(id, block, now) {
                        Err(Progress::PagingFull | Progress::Failed(_)) if has_tracks => {
                            self.drop_oldest_track(Tier::Xstor)
                        }
                        outcome => outcome?,
                    }
                }
                None => self.drop_oldest_track(Tier::Xstor),
            }
        }
        Ok(capacity - self.xstor_used())
    }

    /// Writes one block of a guest's pages from xstor to DASD.
    fn migrate(
        &mut self,
        id: GuestId,
        mut batch: Vec<(Page, XstorSlot)>,
        now: Micros,
    ) -> Result<(), Progress> {
        let table = self.guests[&id].table.clone();
        batch.retain(|&(page, _)| {
            let wanted = table.get(page).content() == Content::Preserved;
            if !wanted {
                self.drop_saved(id, page);
            }
            wanted
        });
        if batch.is_empty() {
            return Ok(());
        }
        let (volume, room) = self.dasd.best_volume().ok_or(Progress::PagingFull)?;
        batch.truncate(room);
        let nearly_idle_at = self.dasd.volumes.nearly_idle_at(volume);
        if nearly_idle_at > now {
            return Err(Progress::BusyUntil(nearly_idle_at));
        }
        let (pages, slots): (Vec<Page>, Vec<XstorSlot>) = batch.into_iter().unzip();
        let block = self.dasd.allocate(volume, &pages);
        if let Err(error) = self.backing.write_block(block, &slots) {
            pages.iter().for_each(|&page| self.dasd.remove(block, page));
            return Err(Progress::Failed(error));
        }
        while let Some((block, slots)) = self.dasd.next_to_trim() {
            self.backing.trim_block(block, slots);
        }
        self.dasd.volumes.start(volume, pages.len() as u64, now);
        self.last_used_s.dasd_out = last_used_s(table.get(pages[0]));
        for &page in &pages {
            self.drop_saved(id, page);
            self.set_saved(id, page, Saved::Dasd(block));
            // The flag only picks a kind of fault, so losing a race with the guest is harmless.
            let word = table.get(page);
            if word.content() == Content::Preserved {
                table.replace(page, word, word.moved_to_dasd());
            }
        }
        let guest = self.guest_mut(id);
        guest.dasd_pages += pages.len() as u64;
        guest.counters.dasd_out += pages.len() as u64;
        Ok(())
    }

    /// Moves the pages of a range that are in xstor on to DASD, whatever their age.
    pub fn migrate_range(&mut self, id: GuestId, pages: Range<Page>, now: Micros) -> Progress {
        let chosen: Vec<_> = self
            .xstor
            .earliest(id)
            .filter(|(page, _)| pages.contains(page))
            .collect();
        let mut blocks = chosen.chunks(self.dasd.block_pages);
        let outcome = blocks.try_for_each(|batch| self.migrate(id, batch.to_vec(), now));
        outcome.err().unwrap_or(Progress::Enough)
    }

    /// Brings a page back, and from DASD the rest of its block with it. The frames are taken
    /// even if none is free. After an error the pages are still preserved.
    pub fn page_in(&mut self, id: GuestId, page: Page, now: Micros) -> io::Result<PageIn> {
        if self.guests[&id].table.get(page).content() != Content::Preserved {
            return Ok(PageIn::Done);
        }
        match self
            .saved(id, page)
            .expect("a preserved page has a saved copy")
        {
            Saved::Xstor(slot) => {
                if let Some(word) = self.claim_preserved(id, page) {
                    let copied = self.backing.copy_from_xstor(slot, id, page);
                    self.end_page_in(id, page, word, copied.is_ok());
                    copied?;
                    self.guest_mut(id).counters.xstor_in += u64::from(self.config.xstor_pages > 0);
                }
            }
            Saved::Dasd(block) => {
                let ready_at = self.dasd.start_read(block, now);
                if ready_at > now {
                    return Ok(PageIn::ReadyAt(ready_at));
                }
                self.read_block(id, block)?;
                self.arbiter.paging_reads += 1;
            }
        }
        Ok(PageIn::Done)
    }

    fn read_block(&mut self, id: GuestId, block: Block) -> io::Result<()> {
        let claim = |page: Option<Page>| page.zip(self.claim_preserved(id, page?));
        let claimed: Vec<_> = self.dasd.contents(block).map(claim).collect();
        let pages: Vec<_> = claimed
            .iter()
            .map(|slot| slot.map(|(page, _)| page))
            .collect();
        let read = self.backing.read_block(block, id, &pages);
        for (page, word) in claimed.into_iter().flatten() {
            self.end_page_in(id, page, word, read.is_ok());
            self.guest_mut(id).counters.dasd_in += u64::from(read.is_ok());
        }
        read
    }

    /// Makes a page busy, unless the guest has given up its contents.
    fn claim_preserved(&self, id: GuestId, page: Page) -> Option<PageWord> {
        let table = &self.guests[&id].table;
        loop {
            let word = table.get(page);
            if word.content() != Content::Preserved {
                return None;
            }
            if table.replace(page, word, word.with_content(Content::Busy)) {
                return Some(word);
            }
        }
    }

    fn end_page_in(&mut self, id: GuestId, page: Page, old: PageWord, arrived: bool) {
        let table = &self.guests[&id].table;
        if !arrived {
            self.backing.drop_frames(id, page..page + 1);
            return table.publish(page, old);
        }
        // Counted as referenced, so that it is still there when the waiting CPU wakes.
        let epoch = self.pool.epoch();
        let new = old.with_content(Content::Resident).referenced_in(epoch);
        table.note_reference(epoch);
        table.add_resident(1);
        self.pool.add_free(-1);
        table.publish(page, new);
        self.backing
            .observe(id, page, Change { old, new }, Cause::PageIn);
        self.drop_saved(id, page);
    }
}
