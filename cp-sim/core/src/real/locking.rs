//! Pages that the operator has locked into real storage. Each holds a pin of CP's own.

use super::{PageIn, RealStorage};
use crate::{Backing, GuestId, Micros, Page, PageWord};
use std::io;
use std::ops::Range;

impl<B: Backing> RealStorage<B> {
    pub fn locked_pages(&self, id: GuestId) -> u64 {
        let runs = self.guests[&id].locked.iter();
        runs.map(|run| u64::from(run.end - run.start)).sum()
    }

    /// How many of these pages are not locked yet.
    pub fn unlocked_among(&self, id: GuestId, pages: &Range<Page>) -> u64 {
        let gaps = self.guests[&id].locked.gaps(pages);
        gaps.map(|gap| u64::from(gap.end - gap.start)).sum()
    }

    /// A page that has no contents gets its frame when it is first used, and keeps it from then on.
    pub fn lock(&mut self, id: GuestId, pages: Range<Page>, now: Micros) -> io::Result<()> {
        let gaps: Vec<_> = self.guests[&id].locked.gaps(&pages).collect();
        for page in gaps.into_iter().flatten() {
            self.change_pins(id, page, PageWord::pinned)?;
            self.guest_mut(id).locked.insert(page..page + 1);
            if let PageIn::ReadyAt(at) = self.page_in(id, page, now)? {
                self.page_in(id, page, at)?;
            }
        }
        Ok(())
    }

    pub fn unlock(&mut self, id: GuestId, pages: Range<Page>) -> io::Result<()> {
        let runs: Vec<_> = self.guests[&id]
            .locked
            .overlapping(&pages)
            .cloned()
            .collect();
        for run in runs {
            for page in run.start.max(pages.start)..run.end.min(pages.end) {
                self.change_pins(id, page, PageWord::unpinned)?;
                self.guest_mut(id).locked.remove(page..page + 1);
            }
        }
        Ok(())
    }

    /// CP never waits for a guest, so a busy page is a failure.
    fn change_pins(
        &self,
        id: GuestId,
        page: Page,
        next: fn(PageWord) -> PageWord,
    ) -> io::Result<()> {
        let changed = self.guests[&id].table.try_update(page, next);
        (changed.map(drop)).ok_or_else(|| io::Error::other("a page is busy; try again"))
    }
}
