//! What stands in for the TLBs under KVM: a second mapping of storage, with some pages open.
//!
//! An open page is pinned. Closing them all at each purge would cost a fault for every page in
//! use, so a hand goes round and closes a few. Those that the guest does not ask for again grow
//! old, and CP steals them.

mod mapping;
mod traps;

pub use mapping::{Mapping, View, or_end};

use cp_core::{GuestStorage, Page, Sharing, Touch, Usage};
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Range;

/// Of the host's limit on a process's mappings, what the rest of QEMU may need, and what the CPUs
/// may take between the window's being full and their stopping.
const OTHER_MAPPINGS: usize = 4096;
/// At least this part of a guest's frames is closed, so that CP always has a choice.
const CLOSED_PART: usize = 4;
/// One purge closes at most this part of the open pages.
const PART_PER_PURGE: usize = 32;
/// One purge looks at so many open pages for the scanner's marks.
const LOOKS_PER_PURGE: usize = 128;
/// Each costs every purge a touch. Beyond so many, pages take turns.
const MOST_UNPINNED: usize = 128;

pub struct Window {
    pub mapping: Mapping,
    open: BTreeMap<Page, View>,
    /// How many of them show a shared frame.
    shared: usize,
    /// Read-only pages that are on their way to being merged, which a pin would hold up. Each
    /// purge touches them instead, as if a TLB were filled again at once.
    unpinned: BTreeSet<Page>,
    /// Places at which the host may have to start another of its mappings.
    edges: usize,
    most_edges: usize,
    hand: Page,
    merging_hand: Page,
    /// Open pages that the guest has called unused or volatile since the last purge.
    given_up: BTreeSet<Page>,
    /// Open pages that the next purge closes.
    due: BTreeSet<Page>,
    /// Writable pages whose change bit is to go off.
    unchanged: BTreeSet<Page>,
    is_purge_due: bool,
}

impl Window {
    pub fn new(mapping: Mapping) -> io::Result<Self> {
        let limit = std::fs::read_to_string("/proc/sys/vm/max_map_count")?;
        let limit: usize = limit.trim().parse().map_err(io::Error::other)?;
        Ok(Self {
            mapping,
            open: BTreeMap::new(),
            shared: 0,
            unpinned: BTreeSet::new(),
            edges: 0,
            most_edges: limit.saturating_sub(OTHER_MAPPINGS),
            hand: 0,
            merging_hand: 0,
            given_up: BTreeSet::new(),
            due: BTreeSet::new(),
            unchanged: BTreeSet::new(),
            is_purge_due: false,
        })
    }

    /// For a page that has just been touched. Afterwards the window may be full.
    pub fn open(&mut self, storage: &GuestStorage, page: Page, view: View) {
        let old = self.view(page);
        // Only `close` takes a right away, since KVM may be about to use it.
        if old == Some(View::Writable) || old == Some(view) {
            return;
        }
        if old.is_none() || self.unpinned.remove(&page) {
            if view != View::Writable && is_merging(storage, page) && self.may_unpin() {
                self.unpinned.insert(page);
            } else {
                storage.pin(page);
            }
        }
        self.record(page, Some(view));
        self.mapping.show(page, old, view);
    }

    /// The page has its own frame again, and is still busy.
    pub fn leave_shared_frame(&mut self, page: Page) {
        if let old @ Some(View::Shared(_)) = self.view(page) {
            self.record(page, Some(View::ReadOnly));
            self.mapping.show(page, old, View::ReadOnly);
        }
    }

    pub fn is_full(&self) -> bool {
        self.edges >= self.most_edges
    }

    pub fn first_open(&self, pages: Range<Page>) -> Option<Page> {
        self.open.range(pages).next().map(|(page, _)| *page)
    }

    pub fn note_given_up(&mut self, page: Page) {
        if self.open.contains_key(&page) {
            self.given_up.insert(page);
        }
    }

    pub fn note_wanted(&mut self, pages: Range<Page>) {
        self.due.extend(self.open.range(pages).map(|open| open.0));
    }

    /// Returns whether that is left to `tidy`, because a store would go unnoticed.
    pub fn set_changed(&mut self, storage: &GuestStorage, page: Page, changed: bool) -> bool {
        let must_close = !changed && self.view(page) == Some(View::Writable);
        if must_close {
            self.unchanged.insert(page);
        } else {
            self.unchanged.remove(&page);
            storage.set_changed(page, changed);
        }
        must_close
    }

    /// Before CP hears of a purge. Returns the pages that must first be opened again, because
    /// they still show a frame that CP is about to take.
    pub fn renew_unpinned(&mut self, storage: &GuestStorage) -> Vec<Page> {
        let mut merged = Vec::new();
        self.unpinned.retain(|&page| {
            let touch = storage.touch(page, false);
            if matches!(touch, Touch::Resident { shared: true, .. })
                && self.open[&page] == View::ReadOnly
            {
                merged.push(page);
            } else if !is_merging(storage, page) {
                storage.pin(page);
                return false;
            }
            true
        });
        merged
    }

    /// Returns whether `tidy` has something to do.
    pub fn start_purge(&mut self, storage: &GuestStorage) -> bool {
        if !self.open.is_empty() {
            storage.table.note_reference(storage.pool.epoch()); // Or CP would not ask again.
        }
        let is_given_up = |page: &Page| storage.table.get(*page).usage() != Usage::Stable;
        let given_up = std::mem::take(&mut self.given_up);
        self.due.extend(given_up.into_iter().filter(is_given_up));
        self.heed_scanner(storage);
        let was_due = self.is_purge_due;
        self.is_purge_due = !self.due.is_empty() || self.excess(storage) > 0;
        self.is_purge_due && !was_due
    }

    fn heed_scanner(&mut self, storage: &GuestStorage) {
        let unmerging = storage.pool.unmerging() && self.shared > 0;
        if !storage.pool.merging() && !unmerging {
            return;
        }
        for page in self.round(self.merging_hand, LOOKS_PER_PURGE) {
            self.merging_hand = page + 1;
            let is_due = match (storage.table.get(page).sharing(), self.open[&page]) {
                (Sharing::Merging | Sharing::Shared, _) if unmerging => true,
                (Sharing::Protected, View::Writable) => true,
                // Only its pin keeps CP from taking the frame that it shows.
                (Sharing::Merging, View::ReadOnly) => !self.unpinned.contains(&page),
                _ => false,
            };
            if is_due {
                self.due.insert(page);
            } else if !self.may_unpin() {
                if self.unpinned.remove(&page) {
                    storage.pin(page);
                }
            } else if is_merging(storage, page)
                && self.open[&page] != View::Writable
                && self.unpinned.insert(page)
            {
                storage.touch(page, false);
                storage.unpin(page, false);
            }
        }
    }

    fn may_unpin(&self) -> bool {
        self.unpinned.len() < MOST_UNPINNED
    }

    /// With every CPU stopped.
    pub fn tidy(&mut self, storage: &GuestStorage) {
        for page in std::mem::take(&mut self.unchanged) {
            self.close(storage, page..page + 1);
            storage.set_changed(page, false);
        }
        if std::mem::take(&mut self.is_purge_due) {
            let due = std::mem::take(&mut self.due);
            self.close_these(storage, due.into_iter().collect());
            let pages = self.round(self.hand, self.excess(storage));
            self.hand = pages.last().map_or(self.hand, |page| page + 1);
            self.close_these(storage, pages);
        }
        if self.is_full() {
            self.close(storage, 0..storage.table.pages());
        }
    }

    /// With every CPU stopped.
    pub fn close(&mut self, storage: &GuestStorage, pages: Range<Page>) {
        let pages = self.open.range(pages).map(|(page, _)| *page);
        self.close_these(storage, pages.collect());
    }

    fn close_these(&mut self, storage: &GuestStorage, mut pages: Vec<Page>) {
        pages.retain(|page| self.open.contains_key(page));
        for run in pages.chunk_by(|page, next| page + 1 == *next) {
            let run = run[0]..run[0] + run.len() as Page;
            let neighbours = [run.start.wrapping_sub(1), run.end];
            if self.is_full() && neighbours.iter().any(|page| self.open.contains_key(page)) {
                // Whole runs close without a split, and these pages are among them.
                return self.close(storage, 0..storage.table.pages());
            }
            let is_shared = |(_, view): (&Page, &View)| matches!(view, View::Shared(_));
            let any_is_shared = self.open.range(run.clone()).any(is_shared);
            self.mapping.hide(run.clone(), any_is_shared);
            for page in run {
                let was_writable = self.view(page) == Some(View::Writable);
                self.record(page, None);
                if !self.unpinned.remove(&page) {
                    storage.touch(page, false); // It may have been in use until now.
                    storage.unpin(page, was_writable);
                }
            }
        }
    }

    fn excess(&self, storage: &GuestStorage) -> usize {
        let (own, resident) = (self.open.len() - self.shared, storage.table.resident());
        let excess = own.saturating_sub(resident as usize * (CLOSED_PART - 1) / CLOSED_PART);
        // The closed ones may all be locked.
        let least = usize::from(storage.pool.free() < 0);
        (excess.max(least)).min(self.open.len().div_ceil(PART_PER_PURGE))
    }

    /// So many open pages, from `hand` on and round again.
    fn round(&self, hand: Page, count: usize) -> Vec<Page> {
        let round = self.open.range(hand..).chain(self.open.range(..hand));
        round.take(count).map(|(page, _)| *page).collect()
    }

    fn view(&self, page: Page) -> Option<View> {
        self.open.get(&page).copied()
    }

    fn record(&mut self, page: Page, new: Option<View>) {
        let old = match new {
            Some(view) => self.open.insert(page, view),
            None => self.open.remove(&page),
        };
        let shared = |view| usize::from(matches!(view, Some(View::Shared(_))));
        let neighbours = [page.wrapping_sub(1), page + 1].map(|page| self.view(page));
        let edges = |view| {
            let differs = |other: &&Option<View>| **other != view || shared(view) > 0;
            neighbours.iter().filter(differs).count()
        };
        self.edges = self.edges + edges(new) - edges(old);
        self.shared = self.shared + shared(new) - shared(old);
    }
}

fn is_merging(storage: &GuestStorage, page: Page) -> bool {
    let sharing = storage.table.get(page).sharing();
    matches!(sharing, Sharing::Protected | Sharing::Merging)
}

#[cfg(test)]
mod tests;
