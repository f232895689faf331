//! What a guest does to its pages without entering CP.

use crate::{Content, EssaOp, Event, FramePool, Page, PageTable, PageWord, Usage};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Change {
    pub old: PageWord,
    pub new: PageWord,
}

/// What a reference to a page found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Touch {
    /// The page stays until the guest's next purge.
    Resident { changed: bool },
    /// The same, in a new frame of zeros.
    Filled { changed: bool },
    /// CP has to bring it back first.
    Preserved { on_dasd: bool },
    /// An addressing exception.
    Unused,
    /// A block-volatility exception.
    Discarded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    Done(Change),
    /// A TLB may hold the page. Try again with every CPU stopped.
    InUse,
}

#[derive(Clone)]
pub struct GuestStorage {
    pub table: PageTable,
    pub pool: FramePool,
    /// Lets time pass while someone else has a page busy.
    pub pause: fn(),
}

pub(crate) fn touched(word: PageWord, store: bool, epoch: u64) -> PageWord {
    match (word.usage(), word.content()) {
        (_, Content::Resident) | (Usage::Stable, Content::Zero) => word
            .with_content(Content::Resident)
            .with_changed(word.changed() || store)
            .with_released(false)
            .referenced_in(epoch),
        _ => word,
    }
}

pub(crate) fn released(word: PageWord, mark: bool) -> PageWord {
    word.with(Usage::Stable, Content::Zero).with_released(mark)
}

impl GuestStorage {
    #[inline]
    fn update(&self, page: Page, next: impl Fn(PageWord) -> PageWord) -> Change {
        loop {
            match self.table.try_update(page, &next) {
                Some(change) => return change,
                None => (self.pause)(),
            }
        }
    }

    /// It takes a frame even if none is free. The caller pays that back by waiting later.
    pub fn touch(&self, page: Page, store: bool) -> Touch {
        let epoch = self.pool.epoch();
        self.table.note_reference(epoch);
        let change = self.update(page, |word| touched(word, store, epoch));
        self.conclude_touch(change, 1)
    }

    /// Accounts for the frames that touching this many pages took.
    pub(crate) fn conclude_touch(&self, Change { old, new }: Change, pages: Page) -> Touch {
        let changed = new.changed();
        match (old.usage(), old.content()) {
            (_, Content::Preserved) => Touch::Preserved {
                on_dasd: old.on_dasd(),
            },
            (Usage::Stable, Content::Zero) => {
                self.pool.add_free(-i64::from(pages));
                self.table.add_resident(pages.into());
                self.table.count_many(Event::FirstTouch, pages);
                Touch::Filled { changed }
            }
            (Usage::Unused, Content::Zero) => Touch::Unused,
            (_, Content::Zero) => Touch::Discarded,
            _ => Touch::Resident { changed },
        }
    }

    pub fn essa(&self, page: Page, op: EssaOp) -> Change {
        loop {
            match self.table.try_essa(page, op) {
                Some(change) => return change,
                None => (self.pause)(),
            }
        }
    }

    /// DIAGNOSE X'10' for one page. `erase` gives its frame back to the host, which zeroes it.
    /// With `cpus_stopped` the caller promises to empty the TLBs before any CPU runs again.
    pub fn release(&self, page: Page, cpus_stopped: bool, erase: impl FnOnce()) -> Release {
        let release = self.zero(page, cpus_stopped, true, erase);
        if release != Release::InUse {
            self.table.count(Event::Release);
        }
        release
    }

    /// Zeroes a page for a clearing IPL, under the same promise.
    pub fn clear(&self, page: Page, erase: impl FnOnce()) {
        self.zero(page, true, false, erase);
    }

    fn zero(&self, page: Page, cpus_stopped: bool, mark: bool, erase: impl FnOnce()) -> Release {
        let Change { old, mut new } = self.update(page, |word| {
            if !word.is_resident() {
                released(word, mark)
            } else if word.pins() > 0 {
                word.with(Usage::Stable, Content::Resident)
            } else if cpus_stopped || self.table.may_steal(word) {
                word.with_content(Content::Busy)
            } else {
                word
            }
        });
        if new.content() == Content::Busy {
            erase();
            new = released(old, mark);
            self.table.publish(page, new);
            self.table.add_resident(-1);
            self.pool.add_free(1);
        } else if new.pins() > 0 {
            // A device may still store here, so the page keeps its frame.
            erase();
        } else if new.is_resident() {
            return Release::InUse;
        }
        Release::Done(Change { old, new })
    }

    /// Keeps a page that has just been touched resident across purges.
    pub fn pin(&self, page: Page) {
        self.update(page, PageWord::pinned);
    }

    pub fn unpin(&self, page: Page, stored: bool) {
        self.update(page, |word| {
            word.unpinned().with_changed(word.changed() || stored)
        });
    }

    pub fn set_changed(&self, page: Page, changed: bool) {
        self.update(page, |word| word.with_changed(changed));
    }

    /// A system reset: the next kernel must not meet the last one's unused and volatile pages.
    pub fn reset(&self) {
        for page in 0..self.table.pages() {
            self.update(page, |word| word.after_essa(EssaOp::SetStable));
        }
    }
}
