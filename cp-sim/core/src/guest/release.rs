//! Pages that a guest gives back. They read as zeros afterwards.

use crate::{Change, Content, Event, GuestStorage, Page, PageWord, Sharing, Usage};
use std::ops::Range;

/// The most pages that are busy at once, which bounds the wait of whoever meets one.
const RUN_PAGES: Page = 512;

/// Why pages are given back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// DIAGNOSE X'10', with which the CMM1 balloon inflates.
    Diagnose,
    /// The virtio balloon has inflated.
    Balloon,
    /// Free page reporting: the guest may use the pages again without saying so.
    Report,
    /// A clearing IPL.
    Clear,
}

impl Reason {
    fn inflates(self) -> bool {
        matches!(self, Self::Diagnose | Self::Balloon)
    }

    /// A reported page is still on the guest's free list, so it stays unused if it was.
    pub(super) fn applied_to(self, word: PageWord) -> PageWord {
        let usage = match (self, word.usage()) {
            (Self::Report, Usage::Unused) => Usage::Unused,
            _ => Usage::Stable,
        };
        word.with(usage, Content::Zero)
            .with_released(self.inflates())
    }
}

/// What a release needs of whoever holds the bytes.
pub trait Releaser {
    /// True promises that the TLBs are emptied before any CPU runs again.
    fn cpus_stopped(&self) -> bool;

    /// Gives the frames back to the host, which zeroes them.
    fn erase(&mut self, pages: Range<Page>);

    fn released(&mut self, _page: Page, _change: Change) {}
}

/// A device can only read a merged page, and CP keeps the shared frame for it.
fn is_open_to_devices(word: PageWord) -> bool {
    word.pins() > 0 && !word.is_shared()
}

impl GuestStorage {
    /// Stops at a page that a TLB may hold, and returns the pages that are left.
    pub fn release(
        &self,
        pages: Range<Page>,
        reason: Reason,
        releaser: &mut impl Releaser,
    ) -> Range<Page> {
        let (cpus_stopped, epoch) = (releaser.cpus_stopped(), self.pool.epoch());
        let mut busy = pages.start..pages.start;
        let (mut freed, mut next) = (0, pages.start);
        while next < pages.end {
            let Change { old, new } = self.update(next, |word| {
                if !word.is_resident() {
                    reason.applied_to(word)
                } else if is_open_to_devices(word) {
                    // Marked like a store, as CP may unlock the page before it has been erased.
                    word.with(Usage::Stable, Content::Resident)
                        .with_sharing(Sharing::Private)
                        .referenced_in(epoch)
                } else if cpus_stopped || self.table.may_steal(word) {
                    word.with_content(Content::Busy)
                } else {
                    word
                }
            });
            let new = if new.content() == Content::Busy {
                if busy.end != next || busy.end - busy.start == RUN_PAGES {
                    freed += self.free_frames(busy, reason, releaser);
                    busy = next..next;
                }
                busy.end += 1;
                reason.applied_to(old)
            } else if is_open_to_devices(new) {
                // A device may still store here, so the page keeps its frame.
                releaser.erase(next..next + 1);
                self.table.note_reference(epoch);
                new
            } else if new.is_resident() {
                break;
            } else {
                new
            };
            releaser.released(next, Change { old, new });
            next += 1;
        }
        freed += self.free_frames(busy, reason, releaser);
        self.count_release(reason, next - pages.start, freed);
        next..pages.end
    }

    fn free_frames(&self, busy: Range<Page>, reason: Reason, releaser: &mut impl Releaser) -> Page {
        let mut count = 0;
        if !busy.is_empty() {
            releaser.erase(busy.clone());
            for page in busy.clone() {
                let word = self.table.get(page).with_content(Content::Resident);
                self.table.publish(page, reason.applied_to(word));
                count += Page::from(word.has_own_frame());
            }
            self.table.note_dropped(busy);
            self.table.add_resident(-i64::from(count));
            self.pool.add_free(count.into());
        }
        count
    }

    pub(super) fn count_release(&self, reason: Reason, pages: Page, frames_freed: Page) {
        match reason {
            Reason::Diagnose => self.table.count_many(Event::Release, pages),
            Reason::Balloon => self.table.count_many(Event::Inflation, pages),
            Reason::Report => {
                self.table.count_many(Event::Report, pages);
                self.table.count_many(Event::ReportedFrame, frames_freed);
            }
            Reason::Clear => {}
        }
        if reason.inflates() && frames_freed > 0 {
            self.table.count_many(Event::BalloonFrame, frames_freed);
        }
    }

    /// Pages that leave the virtio balloon, which unlike CMM1's tells CP. They get their frames
    /// when they are next touched.
    pub fn deflate(&self, pages: Range<Page>) {
        for page in pages {
            self.update(page, |word| word.with_released(false));
        }
    }
}
