//! What a guest does to its pages without entering CP.

mod release;
mod runs;
mod saved_system;
mod unshare;

pub use release::{Reason, Releaser};
pub use saved_system::SavedState;
pub use unshare::Copier;

use crate::{Content, EssaOp, Event, FramePool, Page, PageTable, PageWord, Sharing, Usage};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Change {
    pub old: PageWord,
    pub new: PageWord,
}

/// What a reference to a page found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Touch {
    /// The page stays until the guest's next purge. Unless it is `writable`, a store has to touch
    /// it again. If it is `shared`, read it from its shared frame or `unshare` it.
    Resident { writable: bool, shared: bool },
    /// The same, in a new frame.
    Filled { writable: bool },
    /// CP has to bring it back first.
    Preserved { on_dasd: bool },
    /// An addressing exception.
    Unused,
    /// A block-volatility exception.
    Discarded,
}

#[derive(Clone)]
pub struct GuestStorage {
    pub table: PageTable,
    pub pool: FramePool,
    /// Lets time pass while someone else has a page busy.
    pub pause: fn(),
}

fn touched(word: PageWord, store: bool, epoch: u64) -> PageWord {
    let word = match word.sharing() {
        Sharing::Protected if store => word.with_sharing(Sharing::Private),
        _ => word,
    };
    match (word.usage(), word.content()) {
        (_, Content::Resident) | (Usage::Stable, Content::Zero) => word
            .with_content(Content::Resident)
            .with_changed(word.changed() || store)
            .with_written(word.is_written() && !store)
            .with_released(false)
            .referenced_in(epoch),
        _ => word,
    }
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
    fn conclude_touch(&self, Change { old, new }: Change, pages: Page) -> Touch {
        let writable = new.changed() && new.sharing() == Sharing::Private && !new.is_written();
        match (old.usage(), old.content()) {
            (_, Content::Preserved) => Touch::Preserved {
                on_dasd: old.on_dasd(),
            },
            (Usage::Stable, Content::Zero) => {
                self.pool.add_free(-i64::from(pages));
                self.table.add_resident(pages.into());
                self.table.count_many(Event::FirstTouch, pages);
                Touch::Filled { writable }
            }
            (Usage::Unused, Content::Zero) => Touch::Unused,
            (_, Content::Zero) => Touch::Discarded,
            _ => Touch::Resident {
                writable,
                shared: new.is_shared(),
            },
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
