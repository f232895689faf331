//! Finds pages to merge, at the pace of KSM's controls.

use super::{Guest, RealStorage};
use crate::{Backing, GuestId, Micros, Page, PageWord, Sharing, Usage};
use cp_control::{KsmRun, KsmSample, KsmSettings};
use std::collections::HashMap;

/// One call examines at most so many pages, and passes over at most so many that are not
/// resident, so that CP keeps answering guests.
const PAGES_PER_CALL: u64 = 32;
const WINDOW_PAGES: Page = 1 << 16;
/// A scanner that never slept would stop the model's clock.
const SHORTEST_SLEEP: Micros = 1_000;

/// The pages of one scan that were not merged.
#[derive(Default)]
struct Tally {
    unshared: u64,
    volatile: u64,
}

pub(super) struct Scanner {
    run: KsmRun,
    pages_to_scan: u32,
    sleep_millisecs: u32,
    slept_at: Option<Micros>,
    /// Pages examined since then.
    batch: u64,
    next: (GuestId, Page),
    /// This scan's steady pages that have no match yet, by checksum: KSM's unstable tree.
    candidates: HashMap<u64, (GuestId, Page)>,
    this_scan: Tally,
    last_scan: Tally,
    full_scans: u64,
}

impl Scanner {
    /// With Linux's defaults.
    pub fn new() -> Self {
        Self {
            run: KsmRun::Stop,
            pages_to_scan: 100,
            sleep_millisecs: 20,
            slept_at: None,
            batch: 0,
            next: (GuestId(0), 0),
            candidates: HashMap::new(),
            this_scan: Tally::default(),
            last_scan: Tally::default(),
            full_scans: 0,
        }
    }

    pub fn forget(&mut self, id: GuestId) {
        self.candidates.retain(|_, (guest, _)| *guest != id);
    }

    fn wakes_at(&self) -> Micros {
        let sleep = (Micros::from(self.sleep_millisecs) * 1000).max(SHORTEST_SLEEP);
        self.slept_at.map_or(0, |at| at + sleep)
    }

    fn start_over(&mut self) {
        self.next = (GuestId(0), 0);
        self.candidates.clear();
        self.last_scan = std::mem::take(&mut self.this_scan);
    }
}

impl<B: Backing> RealStorage<B> {
    pub fn set_ksm(&mut self, settings: KsmSettings) {
        let scanner = &mut self.scanner;
        scanner.pages_to_scan = settings.pages_to_scan.unwrap_or(scanner.pages_to_scan);
        scanner.sleep_millisecs = settings.sleep_millisecs.unwrap_or(scanner.sleep_millisecs);
        let run = settings.run.unwrap_or(scanner.run);
        if (run == KsmRun::Unmerge) != (scanner.run == KsmRun::Unmerge) {
            (scanner.this_scan, scanner.full_scans) = Default::default();
            scanner.start_over();
        }
        scanner.run = run;
        self.pool.set_scanner(run);
    }

    pub(super) fn describe_ksm(&self) -> KsmSample {
        let (scanner, frames) = (&self.scanner, &self.merges.frames);
        KsmSample {
            run: scanner.run as u8,
            pages_to_scan: scanner.pages_to_scan.into(),
            sleep_millisecs: scanner.sleep_millisecs.into(),
            pages_shared: frames.in_use(),
            pages_sharing: frames.all_users() - frames.in_use(),
            pages_unshared: scanner.last_scan.unshared,
            pages_volatile: scanner.last_scan.volatile,
            full_scans: scanner.full_scans,
            frames: frames.held(),
        }
    }

    /// Does a little of the scanner's work, and returns when to call again.
    pub fn scan(&mut self, now: Micros) -> Option<Micros> {
        let batch = match self.scanner.run {
            KsmRun::Merge if !self.guests.is_empty() => self.scanner.pages_to_scan.into(),
            KsmRun::Unmerge if self.merges.frames.in_use() > 0 => u64::MAX,
            _ => return None,
        };
        if now < self.scanner.wakes_at() {
            return Some(self.scanner.wakes_at());
        }
        let most = batch.saturating_sub(self.scanner.batch).min(PAGES_PER_CALL);
        let goes_on = most > 0 && self.scan_some(most as usize);
        if goes_on && self.scanner.batch < batch {
            return Some(now);
        }
        (self.scanner.slept_at, self.scanner.batch) = (Some(now), 0);
        Some(self.scanner.wakes_at())
    }

    /// False if it is time to sleep: at the end of a scan, or when unmerging has to wait.
    fn scan_some(&mut self, most: usize) -> bool {
        let unmerging = self.scanner.run == KsmRun::Unmerge;
        if unmerging && self.pool.is_short() {
            return false;
        }
        let (wanted, next) = self.scanner.next;
        let is_user = |(_, guest): &(_, &mut Guest)| guest.disk_of.is_none();
        let Some((id, guest)) = self.guests.iter_mut_from(wanted).find(is_user) else {
            self.scanner.start_over();
            self.scanner.full_scans += u64::from(!unmerging);
            return false;
        };
        let size = guest.table.pages();
        guest.merge_records.prepare(size);
        let first = if id == wanted { next.min(size) } else { 0 };
        let end = size.min(first.saturating_add(WINDOW_PAGES));
        let pages: Vec<_> = guest.table.resident_in(first..end).take(most).collect();
        let next = pages.get(most - 1).map_or(end, |(page, _)| page + 1);
        self.scanner.next = match next < size {
            true => (id, next),
            false => (GuestId(id.0 + 1), 0),
        };
        self.scanner.batch += pages.len() as u64;
        for (page, word) in pages {
            // A frame with one user saves nothing, and makes a store dearer.
            let alone = |frame| self.merges.frames.users(frame) == 1;
            let frame = self.guests[&id].merge_records.frame(page);
            if word.is_shared() && (unmerging || frame.is_some_and(alone)) {
                self.unmerge(id, page);
            } else if !(unmerging || word.is_shared() || word.usage() == Usage::Unused) {
                self.examine(id, page, word);
            }
        }
        true
    }

    fn examine(&mut self, id: GuestId, page: Page, word: PageWord) {
        debug_assert!(matches!(
            word.sharing(),
            Sharing::Private | Sharing::Protected
        ));
        self.protect(id, page, word);
        let checksum = self.backing.checksum(id, page);
        let last = &mut self.records(id).checksums[page as usize];
        if std::mem::replace(last, checksum) != checksum {
            self.scanner.this_scan.volatile += 1;
        } else if let Some(frame) = self.merges.frames.find(checksum) {
            self.scanner.this_scan.unshared += u64::from(!self.merge_into(id, page, frame));
        } else if let Some(other) = self.scanner.candidates.insert(checksum, (id, page))
            && self.merge_pair([other, (id, page)], checksum)
        {
            self.scanner.candidates.remove(&checksum);
            self.scanner.this_scan.unshared -= 1;
        } else {
            self.scanner.this_scan.unshared += 1;
        }
    }
}
