//! A guest's operations on many pages at once, for a guest that runs in CP's own thread.
//!
//! Each takes the first pages of `rest` that are all in the same state, does to them what the
//! operation for one page would, and removes them from `rest`. They use no compare-and-swap, so
//! another thread's changes would be lost.

use super::touched;
use crate::{Change, EssaOp, GuestStorage, Page, PageWord, Reason, Sharing, Touch};
use std::ops::Range;

impl GuestStorage {
    /// Pages that cannot be used stay in `rest`. A copy on write counts as `Filled`.
    pub fn touch_run(&self, rest: &mut Range<Page>, store: bool) -> (Touch, Change) {
        let epoch = self.pool.epoch();
        self.table.note_reference(epoch);
        let next = |word: PageWord| match word.is_shared() && (store || self.pool.unmerging()) {
            true => touched(word.with_sharing(Sharing::Private), store, epoch),
            false => touched(word, store, epoch),
        };
        let (pages, change) = self.table.update_run(rest.clone(), next);
        let mut touch = self.conclude_touch(change, pages.end - pages.start);
        let Change { old, new } = change;
        if old.is_shared() && !new.is_shared() && self.conclude_unshare(pages.clone(), old) {
            touch = Touch::Filled {
                writable: new.changed(),
            };
        }
        if change.new.is_resident() {
            rest.start = pages.end;
        }
        (touch, change)
    }

    pub fn essa_run(&self, rest: &mut Range<Page>, op: EssaOp) -> (Range<Page>, Change) {
        let (pages, change) = self
            .table
            .update_run(rest.clone(), |word| word.after_essa(op));
        self.table.count_essa(op, change, pages.end - pages.start);
        rest.start = pages.end;
        (pages, change)
    }

    /// A clearing IPL.
    pub fn clear_all(&self) {
        let mut rest = 0..self.table.pages();
        while !rest.is_empty() {
            self.release_run(&mut rest, Reason::Clear);
        }
    }

    /// A release by a guest without TLBs, pins or bytes.
    pub fn release_run(&self, rest: &mut Range<Page>, reason: Reason) -> (Range<Page>, Change) {
        let (pages, change) = self
            .table
            .update_run(rest.clone(), |word| reason.applied_to(word));
        let count = pages.end - pages.start;
        let freed = count * Page::from(change.old.has_own_frame());
        if change.old.is_resident() {
            self.table.note_dropped(pages.clone());
        }
        self.table.add_resident(-i64::from(freed));
        self.pool.add_free(freed.into());
        self.count_release(reason, count, freed);
        rest.start = pages.end;
        (pages, change)
    }
}
