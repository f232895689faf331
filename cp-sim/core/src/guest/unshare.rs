//! Copy on write: a guest takes a merged page back, without entering CP.

use crate::{Content, Event, GuestStorage, Page, PageWord, SharedFrame, Sharing};
use std::ops::Range;

/// What a copy on write needs of whoever holds the bytes and the TLBs.
pub trait Copier {
    /// Gives the page a frame of its own, with the same bytes.
    fn copy(&mut self, frame: SharedFrame, page: Page);

    /// When this returns, none of the guest's TLB entries leads to the frame.
    fn forget(&mut self, frame: SharedFrame);
}

impl GuestStorage {
    /// Ends the sharing of a page that has just been touched. Returns whether that took a frame,
    /// which it does even if none is free.
    pub fn unshare(&self, page: Page, copier: &mut impl Copier) -> bool {
        let claim = |word: PageWord| match word.is_shared() {
            true => word.with_content(Content::Busy),
            false => word,
        };
        let old = self.update(page, claim).old;
        if !old.is_shared() {
            return false;
        }
        let frame = self.table.shared_frame(page).expect("it is merged");
        if !old.has_own_frame() {
            copier.copy(frame, page);
        }
        // In this order, so that a TLB fill in progress finds either no frame or `forget`.
        self.table.set_shared_frame(page, None);
        copier.forget(frame);
        self.table.publish(page, old.with_sharing(Sharing::Private));
        self.conclude_unshare(page..page + 1, old)
    }

    pub(super) fn conclude_unshare(&self, pages: Range<Page>, old: PageWord) -> bool {
        let count = pages.end - pages.start;
        self.table.note_dropped(pages);
        self.table.count_many(Event::CopyOnWrite, count);
        if !old.has_own_frame() {
            self.pool.add_free(-i64::from(count));
            self.table.add_resident(count.into());
        }
        !old.has_own_frame()
    }
}
