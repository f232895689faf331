//! What stands in for the TLBs under KVM: a second mapping of storage, with some pages open.
//!
//! An open page is pinned. Closing them all at each purge would cost a fault for every page in
//! use, so a hand goes round and closes a few. Those that the guest does not ask for again grow
//! old, and CP steals them.

use cp_core::{GuestStorage, PAGE_BYTES, Page, Usage};
use memmap2::{MmapOptions, MmapRaw};
use rustix::mm::{self, MapFlags, MprotectFlags, ProtFlags};
use std::collections::BTreeSet;
use std::ffi::c_void;
use std::fs::File;
use std::io;
use std::ops::Range;

/// KVM's memory slots start at one.
const SEGMENT_BYTES: usize = 1 << 20;
/// Of the host's limit on a process's mappings, what the rest of QEMU may need.
const OTHER_MAPPINGS: usize = 4096;
/// At least this part of a guest's frames is closed, so that CP always has a choice.
const CLOSED_PART: usize = 4;
/// One purge closes at most this part of the open pages.
const PART_PER_PURGE: usize = 32;

pub struct Window {
    space: MmapRaw,
    open: BTreeSet<Page>,
    /// Of neighbouring open pages. Each costs two of the host's mappings.
    runs: usize,
    most_runs: usize,
    hand: Page,
    /// Open pages that the guest has called unused or volatile since the last purge.
    given_up: BTreeSet<Page>,
    /// Open pages that the next purge closes.
    due: BTreeSet<Page>,
    is_purge_due: bool,
}

impl Window {
    pub fn map(memory: &File, pages: Page) -> io::Result<Self> {
        let limit = std::fs::read_to_string("/proc/sys/vm/max_map_count")?;
        let limit: usize = limit.trim().parse().map_err(io::Error::other)?;
        let length = pages as usize * PAGE_BYTES;
        let mut space = MmapOptions::new();
        let space = space.len(length + SEGMENT_BYTES).no_reserve_swap();
        let window = Self {
            space: space.map_anon()?.into(),
            open: BTreeSet::new(),
            runs: 0,
            most_runs: limit.saturating_sub(OTHER_MAPPINGS) / 2,
            hand: 0,
            given_up: BTreeSet::new(),
            due: BTreeSet::new(),
            is_purge_due: false,
        };
        let flags = MapFlags::SHARED | MapFlags::FIXED;
        // SAFETY: this replaces a part of `space`, to which nothing refers yet.
        unsafe { mm::mmap(window.start(), length, ProtFlags::empty(), flags, memory, 0) }?;
        Ok(window)
    }

    pub fn start(&self) -> *mut c_void {
        let space = self.space.as_mut_ptr();
        let aligned = space.map_addr(|address| address.next_multiple_of(SEGMENT_BYTES));
        aligned.cast()
    }

    /// For a page that has just been touched for a store. False if all must be closed first.
    pub fn open(&mut self, storage: &GuestStorage, page: Page) -> bool {
        if self.is_full() {
            return false;
        }
        if self.open.insert(page) {
            storage.pin(page);
            self.runs = self.runs + 1 - self.open_neighbours(page..page + 1);
            self.protect(page..page + 1, MprotectFlags::READ | MprotectFlags::WRITE);
        }
        true
    }

    pub fn first_open(&self, pages: Range<Page>) -> Option<Page> {
        self.open.range(pages).next().copied()
    }

    pub fn note_given_up(&mut self, page: Page) {
        if self.open.contains(&page) {
            self.given_up.insert(page);
        }
    }

    pub fn note_wanted(&mut self, pages: Range<Page>) {
        self.due.extend(self.open.range(pages));
    }

    /// Returns whether `tidy` has something to do.
    pub fn start_purge(&mut self, storage: &GuestStorage) -> bool {
        if !self.open.is_empty() {
            storage.table.note_reference(storage.pool.epoch()); // Or CP would not ask again.
        }
        let is_given_up = |page: &Page| storage.table.get(*page).usage() != Usage::Stable;
        let given_up = std::mem::take(&mut self.given_up);
        self.due.extend(given_up.into_iter().filter(is_given_up));
        let was_due = self.is_purge_due;
        self.is_purge_due = !self.due.is_empty() || self.excess(storage) > 0;
        self.is_purge_due && !was_due
    }

    /// With every CPU stopped.
    pub fn tidy(&mut self, storage: &GuestStorage) {
        if std::mem::take(&mut self.is_purge_due) {
            let due = std::mem::take(&mut self.due);
            self.close_these(storage, due.into_iter().collect());
            let count = self.excess(storage);
            let round = (self.open.range(self.hand..)).chain(self.open.range(..self.hand));
            let pages: Vec<_> = round.take(count).copied().collect();
            self.hand = pages.last().map_or(self.hand, |page| page + 1);
            self.close_these(storage, pages);
        }
        if self.is_full() {
            self.close(storage, 0..storage.table.pages());
        }
    }

    /// With every CPU stopped.
    pub fn close(&mut self, storage: &GuestStorage, pages: Range<Page>) {
        self.close_these(storage, self.open.range(pages).copied().collect());
    }

    fn close_these(&mut self, storage: &GuestStorage, mut pages: Vec<Page>) {
        pages.retain(|page| self.open.contains(page));
        for run in pages.chunk_by(|page, next| page + 1 == *next) {
            let run = run[0]..run[0] + run.len() as Page;
            let runs = self.runs - 1 + self.open_neighbours(run.clone());
            if runs > self.runs && self.is_full() {
                // Whole runs close without a split, and these pages are among them.
                return self.close(storage, 0..storage.table.pages());
            }
            self.runs = runs;
            self.protect(run.clone(), MprotectFlags::empty());
            for page in run {
                self.open.remove(&page);
                storage.touch(page, false); // It may have been in use until now.
                storage.unpin(page, true);
            }
        }
    }

    fn excess(&self, storage: &GuestStorage) -> usize {
        let resident = storage.table.resident() as usize;
        let excess = (self.open.len() + resident.div_ceil(CLOSED_PART)).saturating_sub(resident);
        // The closed ones may all be locked.
        let least = usize::from(storage.pool.free() < 0);
        (excess.max(least)).min(self.open.len().div_ceil(PART_PER_PURGE))
    }

    fn is_full(&self) -> bool {
        self.runs >= self.most_runs
    }

    fn open_neighbours(&self, pages: Range<Page>) -> usize {
        let neighbours = [pages.start.checked_sub(1), Some(pages.end)];
        let is_open = |page: &Page| self.open.contains(page);
        neighbours.into_iter().flatten().filter(is_open).count()
    }

    fn protect(&self, pages: Range<Page>, flags: MprotectFlags) {
        let offset = pages.start as usize * PAGE_BYTES;
        let start = self.start().wrapping_byte_add(offset);
        // SAFETY: the pages are inside the window, which only KVM accesses.
        if let Err(error) = unsafe { mm::mprotect(start, pages.len() * PAGE_BYTES, flags) } {
            eprintln!("cpsim: the host cannot change the protection of guest storage: {error}");
            std::process::exit(1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use cp_core::{EssaOp, FramePool, PageTable, private_cells};
    use proptest::prelude::*;

    const PAGES: Page = 96;

    fn guest() -> (GuestStorage, Window) {
        let flags = rustix::fs::MemfdFlags::CLOEXEC;
        let memory = File::from(rustix::fs::memfd_create("storage", flags).unwrap());
        memory.set_len(u64::from(PAGES) << 12).unwrap();
        let storage = GuestStorage {
            table: PageTable::new(private_cells(PageTable::cells_for(PAGES)), PAGES),
            pool: FramePool::new(private_cells(FramePool::CELLS)),
            pause: || {},
        };
        (storage, Window::map(&memory, PAGES).unwrap())
    }

    fn fault(storage: &GuestStorage, window: &mut Window, page: Page) {
        storage.touch(page, true);
        while !window.open(storage, page) {
            window.tidy(storage);
        }
    }

    fn purge(storage: &GuestStorage, window: &mut Window) {
        if window.start_purge(storage) {
            window.tidy(storage);
        }
    }

    /// As the host's kernel has them.
    fn writable_runs(window: &Window) -> Vec<Range<Page>> {
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        let page_at = |text| {
            let address = usize::from_str_radix(text, 16).ok()?;
            let page = address.checked_sub(window.start().addr())? / PAGE_BYTES;
            (page <= PAGES as usize).then_some(page as Page)
        };
        let run = |line| {
            let (start, end) = str::split_once(line, " rw-s ")?.0.split_once('-')?;
            Some(page_at(start)?..page_at(end)?)
        };
        maps.lines().filter_map(run).collect()
    }

    #[test]
    fn purges_close_a_quarter_and_what_the_guest_gives_up() {
        let (storage, mut window) = guest();
        (0..PAGES).for_each(|page| fault(&storage, &mut window, page));
        storage.essa(90, EssaOp::SetVolatile);
        window.note_given_up(90);
        window.note_given_up(91);
        purge(&storage, &mut window);
        assert_eq!(writable_runs(&window), [3..90, 91..PAGES]);
        (0..7).for_each(|_| purge(&storage, &mut window));
        assert_eq!(writable_runs(&window), [23..90, 91..PAGES]);
        // The pool has no frame, so one more goes at each purge.
        window.note_wanted(50..PAGES - 1);
        purge(&storage, &mut window);
        assert_eq!(writable_runs(&window), [24..50, PAGES - 1..PAGES]);
    }

    proptest! {
        #[test]
        fn just_the_pinned_pages_can_be_reached(
            steps in prop::collection::vec((0..8u8, 0..PAGES), 1..200),
            most_runs in 1..12usize,
        ) {
            let (storage, mut window) = guest();
            window.most_runs = most_runs;
            for (step, page) in steps {
                match step {
                    0 => purge(&storage, &mut window),
                    1 => window.close(&storage, page..page + 3),
                    _ => fault(&storage, &mut window, page),
                }
            }
            let runs = writable_runs(&window);
            prop_assert!(runs.len() == window.runs && window.runs <= most_runs);
            let pinned = (0..PAGES).filter(|page| storage.table.get(*page).pins() > 0);
            prop_assert!(pinned.eq(runs.into_iter().flatten()));
        }
    }
}
