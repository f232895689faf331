//! Preserved pages: their way from xstor to DASD, and back into real storage.

use super::{Progress, RealStorage, last_used_s};
use crate::{Backing, Block, Cause, Change, Content, GuestId, Micros, Page, PageWord, XstorSlot};
use cp_control::Tier;
use smallvec::SmallVec;
use std::io;
use std::ops::Range;

/// Blocks' worth of buffer on the way to DASD, in a system with less xstor than that.
pub const TRANSIT_BLOCKS: u64 = 4;

/// Something for each page of a block. A usual one needs no allocation.
type PerPage<T> = SmallVec<[T; 8]>;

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

/// Joins pages that follow each other.
pub(super) fn ranges_of(pages: impl Iterator<Item = Page>) -> impl Iterator<Item = Range<Page>> {
    let mut pages = pages.peekable();
    std::iter::from_fn(move || {
        let first = pages.next()?;
        let mut end = first + 1;
        while pages.next_if_eq(&end).is_some() {
            end += 1;
        }
        Some(first..end)
    })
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

    pub(super) fn has_any_saved(&self, id: GuestId, pages: &Range<Page>) -> bool {
        let guest = &self.guests[&id];
        let codes = &guest.saved[pages.start as usize..pages.end as usize];
        guest.dasd_pages + guest.kept_slots + self.xstor.used_by(id) > 0
            && codes.iter().fold(0, |bits, code| bits | code) != 0
    }

    pub(super) fn drop_all_saved(&mut self, id: GuestId, pages: Range<Page>) {
        if self.has_any_saved(id, &pages) {
            pages.for_each(|page| self.drop_saved(id, page));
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
        mut batch: PerPage<(Page, XstorSlot)>,
        now: Micros,
    ) -> Result<(), Progress> {
        let table = &self.guests[&id].table;
        let given_up: Vec<_> = ranges_of(batch.iter().map(|(page, _)| *page))
            .flat_map(|pages| table.scan_stretches(pages))
            .filter(|(_, word)| word.content() != Content::Preserved)
            .collect();
        for (pages, _) in given_up {
            batch.retain(|(page, _)| !pages.contains(page));
            self.drop_all_saved(id, pages);
        }
        if batch.is_empty() {
            return Ok(());
        }
        if self.dasd.is_full() {
            self.give_up_kept_slots();
        }
        let (volume, room) = self.volume_for_writing(now)?;
        batch.truncate(room);
        let (pages, slots): (PerPage<Page>, PerPage<XstorSlot>) = batch.into_iter().unzip();
        let block = self.write_block(id, volume, &pages, &slots, now)?;
        for &page in &pages {
            self.drop_saved(id, page);
            self.set_saved(id, page, Some(Saved::Dasd(block)));
        }
        let table = &self.guests[&id].table;
        self.last_used_s.dasd_out = last_used_s(table.get(pages[0]));
        // The flag only picks a kind of fault, so losing a race with the guest is harmless.
        for (pages, word) in ranges_of(pages.into_iter()).flat_map(|run| table.scan_stretches(run))
        {
            if word.content() == Content::Preserved {
                table.replace_stretch(pages, word, word.moved_to_dasd());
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
        let outcome = blocks.try_for_each(|batch| self.migrate(id, batch.into(), now));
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
                if let Some((pages, word)) = self.claim_preserved(id, &mut (page..page + 1)) {
                    let copied = self.backing.copy_from_xstor(slot, id, page);
                    self.end_page_in(id, pages, word, copied.is_ok(), None);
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
        let mut claimed = PerPage::new();
        for mut rest in ranges_of(self.dasd.contents(block).flatten()) {
            claimed.extend(std::iter::from_fn(|| self.claim_preserved(id, &mut rest)));
        }
        let is_claimed = |page: &Page| claimed.iter().any(|(pages, _)| pages.contains(page));
        let slots = self.dasd.contents(block);
        let pages: PerPage<_> = slots.map(|page| page.filter(is_claimed)).collect();
        let read = self.backing.read_block(block, id, &pages);
        let kept = self.keeps_slots().then_some(block);
        for (pages, word) in claimed {
            self.guest_mut(id).counters.dasd_in += u64::from(read.is_ok()) * pages.len() as u64;
            self.end_page_in(id, pages, word, read.is_ok(), kept);
        }
        read
    }

    /// Makes the next stretch of `rest` busy, passing over those that the guest has given up.
    fn claim_preserved(
        &self,
        id: GuestId,
        rest: &mut Range<Page>,
    ) -> Option<(Range<Page>, PageWord)> {
        let table = &self.guests[&id].table;
        while rest.start < rest.end {
            let (pages, word) = table.first_stretch(rest.clone());
            if word.content() != Content::Preserved {
                rest.start = pages.end;
            } else if let (pages, true) =
                table.replace_stretch(pages, word, word.with_content(Content::Busy))
            {
                rest.start = pages.end;
                return Some((pages, word));
            }
        }
        None
    }

    fn end_page_in(
        &mut self,
        id: GuestId,
        pages: Range<Page>,
        old: PageWord,
        arrived: bool,
        kept: Option<Block>,
    ) {
        let table = &self.guests[&id].table;
        if !arrived {
            self.backing.drop_frames(id, pages.clone());
            return table.publish_stretch(pages, old);
        }
        // Counted as referenced, so that it is still there when the waiting CPU wakes.
        let epoch = self.pool.epoch();
        let new = old.with_content(Content::Resident).referenced_in(epoch);
        let new = new.with_written(kept.is_some());
        table.note_reference(epoch);
        table.add_resident(pages.len() as i64);
        self.pool.add_free(-(pages.len() as i64));
        table.publish_stretch(pages.clone(), new);
        self.backing
            .observe_all(id, pages.clone(), Change { old, new }, Cause::PageIn);
        for page in pages {
            match kept.filter(|_| new.is_written()) {
                Some(block) => _ = self.set_saved(id, page, Some(Saved::Kept(block))),
                None => self.drop_saved(id, page),
            }
        }
    }
}
