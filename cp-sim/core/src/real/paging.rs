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
    /// The page is resident. The slot is of use only while the page `is_written`.
    Kept(Block),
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
        Some(match code % 3 {
            0 => Saved::Xstor(XstorSlot(code / 3)),
            1 => Saved::Dasd(Block(code / 3)),
            _ => Saved::Kept(Block(code / 3)),
        })
    }

    /// Returns what it was. Only the guest's books change.
    pub(super) fn set_saved(
        &mut self,
        id: GuestId,
        page: Page,
        saved: Option<Saved>,
    ) -> Option<Saved> {
        let (before, guest) = (self.saved(id, page), self.guest_mut(id));
        for (place, change) in [(before, -1), (saved, 1)] {
            match place {
                Some(Saved::Dasd(_)) => {
                    guest.dasd_pages = guest.dasd_pages.strict_add_signed(change)
                }
                Some(Saved::Kept(_)) => {
                    guest.kept_slots = guest.kept_slots.strict_add_signed(change)
                }
                _ => {}
            }
        }
        guest.saved[page as usize] = match saved {
            None => 0,
            Some(Saved::Xstor(slot)) => 3 * slot.0 + 1,
            Some(Saved::Dasd(block)) => 3 * block.0 + 2,
            Some(Saved::Kept(block)) => 3 * block.0 + 3,
        };
        before
    }

    pub(super) fn drop_saved(&mut self, id: GuestId, page: Page) {
        if self.guests[&id].saved[page as usize] == 0 {
            return;
        }
        match self.set_saved(id, page, None) {
            Some(Saved::Xstor(slot)) => {
                self.xstor.remove(id, slot);
                self.backing.drop_xstor(slot);
            }
            Some(Saved::Dasd(block) | Saved::Kept(block)) => self.dasd.remove(block, page),
            None => {}
        }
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
        if self.dasd.best_volume().is_none() {
            self.give_up_kept_slots();
        }
        let (volume, room) = self.volume_for_writing(now)?;
        batch.truncate(room);
        let (pages, slots): (Vec<Page>, Vec<XstorSlot>) = batch.into_iter().unzip();
        let block = self.write_block(id, volume, &pages, &slots, now)?;
        self.last_used_s.dasd_out = last_used_s(table.get(pages[0]));
        for &page in &pages {
            self.drop_saved(id, page);
            self.set_saved(id, page, Some(Saved::Dasd(block)));
            // The flag only picks a kind of fault, so losing a race with the guest is harmless.
            let word = table.get(page);
            if word.content() == Content::Preserved {
                table.replace(page, word, word.moved_to_dasd());
            }
        }
        Ok(())
    }

    /// A volume that can start a write now, and how many pages it has room for.
    pub(super) fn volume_for_writing(&self, now: Micros) -> Result<(u32, usize), Progress> {
        let (volume, room) = self.dasd.best_volume().ok_or(Progress::PagingFull)?;
        match self.dasd.volumes.nearly_idle_at(volume) {
            at if at > now => Err(Progress::BusyUntil(at)),
            _ => Ok((volume, room)),
        }
    }

    pub(super) fn write_block(
        &mut self,
        id: GuestId,
        volume: u32,
        pages: &[Page],
        slots: &[XstorSlot],
        now: Micros,
    ) -> Result<Block, Progress> {
        let block = self.dasd.allocate(volume, pages);
        if let Err(error) = self.backing.write_block(block, slots) {
            pages.iter().for_each(|&page| self.dasd.remove(block, page));
            return Err(Progress::Failed(error));
        }
        while let Some((block, slots)) = self.dasd.next_to_trim() {
            self.backing.trim_block(block, slots);
        }
        self.dasd.volumes.start(volume, pages.len() as u64, now);
        self.guest_mut(id).counters.dasd_out += pages.len() as u64;
        Ok(block)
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
                    self.end_page_in(id, page, word, copied.is_ok(), None);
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
            Saved::Kept(_) => unreachable!("{id:?} page {page} was stolen without being saved"),
        }
        Ok(PageIn::Done)
    }

    fn read_block(&mut self, id: GuestId, block: Block) -> io::Result<()> {
        self.dasd.end_read(block);
        let claim = |page: Option<Page>| page.zip(self.claim_preserved(id, page?));
        let claimed: Vec<_> = self.dasd.contents(block).map(claim).collect();
        let pages: Vec<_> = claimed
            .iter()
            .map(|slot| slot.map(|(page, _)| page))
            .collect();
        let read = self.backing.read_block(block, id, &pages);
        let kept = self.keeps_slots().then_some(block);
        for (page, word) in claimed.into_iter().flatten() {
            self.end_page_in(id, page, word, read.is_ok(), kept);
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

    fn end_page_in(
        &mut self,
        id: GuestId,
        page: Page,
        old: PageWord,
        arrived: bool,
        kept: Option<Block>,
    ) {
        let table = &self.guests[&id].table;
        if !arrived {
            self.backing.drop_frames(id, page..page + 1);
            return table.publish(page, old);
        }
        // Counted as referenced, so that it is still there when the waiting CPU wakes.
        let epoch = self.pool.epoch();
        let new = old.with_content(Content::Resident).referenced_in(epoch);
        let new = new.with_written(kept.is_some());
        table.note_reference(epoch);
        table.add_resident(1);
        self.pool.add_free(-1);
        table.publish(page, new);
        self.backing
            .observe(id, page, Change { old, new }, Cause::PageIn);
        match kept.filter(|_| new.is_written()) {
            Some(block) => _ = self.set_saved(id, page, Some(Saved::Kept(block))),
            None => self.drop_saved(id, page),
        }
    }
}
