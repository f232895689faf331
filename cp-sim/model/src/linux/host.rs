//! What a guest asks of CP during one burst, and the processor time that the burst has cost.

use super::cache::{Disk, Piece};
use super::{Progress, Stop};
use crate::backing::NoBytes;
use crate::costs::{Cost, Costs};
use cp_core::{Change, DiskRead, GuestId, Micros, PAGE_BYTES, Page, PageIn, RealStorage};
use std::ops::Range;

pub struct Host<'a> {
    pub costs: &'a Costs,
    pub spent: Cost,
    storage: &'a mut RealStorage<NoBytes>,
    id: GuestId,
    uncached: &'a [Option<Disk>],
}

impl<'a> Host<'a> {
    pub fn new(
        storage: &'a mut RealStorage<NoBytes>,
        id: GuestId,
        costs: &'a Costs,
        uncached: &'a [Option<Disk>],
    ) -> Self {
        Self {
            costs,
            spent: Cost::default(),
            storage,
            id,
            uncached,
        }
    }

    /// When the burst began.
    pub fn now(&self) -> Micros {
        self.storage.backing.now
    }

    pub fn spend(&mut self, cost: Cost, times: Page) {
        self.spent += cost * f64::from(times);
    }

    pub fn trace(&mut self, pages: Range<Page>, change: Change, cause: &'static str) {
        self.storage.backing.record(self.id, pages, change, cause);
    }

    pub fn page_in(&mut self, page: Page) -> Progress {
        let outcome = self.storage.page_in(self.id, page, self.now());
        match outcome.expect("a backing without bytes cannot fail") {
            PageIn::Done => self.spend(self.costs.intercept, 1),
            PageIn::ReadyAt(at) => return Err(Stop::PageFault(at)),
        }
        Ok(())
    }

    /// Returns when the read ends.
    pub fn read(&mut self, piece: Piece) -> Micros {
        self.spend(self.costs.read_page, piece.pages);
        self.storage.counters_mut(self.id).disk_reads += 1;
        let offset = |block| block * PAGE_BYTES as u64;
        let read = DiskRead {
            guest: self.id,
            image: piece.disk as u32,
            bytes: offset(piece.block)..offset(piece.block + u64::from(piece.pages)),
            cached: !self.uncached.contains(&Some(piece.disk)),
        };
        let done_at = self.storage.read_disk(&read, self.now(), |_, _| Ok(()));
        done_at.expect("a read without bytes cannot fail")
    }
}
