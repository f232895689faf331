//! What a guest asks of CP during one burst, and the processor time that the burst has cost.

use super::cache::Disk;
use super::{Progress, Stop};
use crate::backing::NoBytes;
use crate::contents::{Bytes, Contents};
use crate::costs::{Cost, Costs};
use cp_control::GuestStats;
use cp_core::{
    Change, DiskRead, GuestId, GuestStorage, Micros, PAGE_BYTES, Page, PageIn, RealStorage, Touch,
};
use std::ops::Range;

pub struct Host<'a> {
    pub costs: &'a Costs,
    pub spent: Cost,
    /// What the guest has sent through its balloon device.
    pub statistics: Option<GuestStats>,
    storage: &'a mut RealStorage<NoBytes>,
    id: GuestId,
    uncached: &'a [Option<Disk>],
    /// The guest's swap disk, if that is a V-DISK.
    pub swap_space: Option<&'a (GuestId, GuestStorage)>,
}

fn bytes_of(block: u64, pages: Page) -> Range<u64> {
    block * PAGE_BYTES as u64..(block + u64::from(pages)) * PAGE_BYTES as u64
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
            statistics: None,
            storage,
            id,
            uncached,
            swap_space: None,
        }
    }

    /// When the burst began.
    pub fn now(&self) -> Micros {
        self.storage.backing.now
    }

    pub fn sleep_until(&self, time: Micros) -> Progress {
        if time > self.now() {
            return Err(Stop::Sleep(time));
        }
        Ok(())
    }

    pub fn spend(&mut self, cost: Cost, times: Page) {
        self.spent += cost * f64::from(times);
    }

    /// The guest's processor has paged in for it, and made room in the minidisk cache.
    pub fn pay_for_chores(&mut self) {
        self.spent += (self.costs).of_chores(std::mem::take(&mut self.storage.backing.chores));
    }

    pub fn trace(&mut self, pages: Range<Page>, change: Change, cause: &'static str) {
        self.storage.backing.record(self.id, pages, change, cause);
    }

    pub fn contents(&mut self) -> &mut Contents {
        &mut self.storage.backing.contents[self.id.0 as usize]
    }

    pub fn private_bytes(&mut self) -> Bytes {
        self.storage.backing.private_bytes()
    }

    pub fn page_in(&mut self, page: Page) -> Progress {
        let outcome = self.storage.page_in(self.id, page, self.now());
        match outcome.expect("a backing without bytes cannot fail") {
            PageIn::Done => self.spend(self.costs.intercept, 1),
            PageIn::ReadyAt(at) => return Err(Stop::PageFault(at)),
        }
        Ok(())
    }

    /// A guest's private disks are images of their own, and lie on different volumes.
    fn image(&self, disk: Disk) -> u32 {
        let owner = if disk.is_shared() { 0 } else { self.id.0 + 1 };
        owner * 0x10001 + disk as u32
    }

    /// Returns when its pages are there, if the disk is a V-DISK. Their frames are taken at once.
    fn use_virtual_disk(
        &mut self,
        disk: Disk,
        block: u64,
        pages: Page,
        store: bool,
    ) -> Option<Micros> {
        let (id, space) = self.swap_space.filter(|_| disk == Disk::Swap)?;
        let mut done_at = self.now();
        for block in block..block + u64::from(pages) {
            let page = (block % u64::from(space.table.pages())) as Page;
            let mut at = self.now();
            while let Touch::Preserved { .. } = space.touch_run(&mut (page..page + 1), store).0 {
                if let Ok(PageIn::ReadyAt(ready_at)) = self.storage.page_in(*id, page, at) {
                    (at, done_at) = (ready_at, done_at.max(ready_at));
                }
            }
            if store {
                let bytes = self.private_bytes();
                self.storage.backing.contents[id.0 as usize].store(page..page + 1, bytes);
            }
        }
        Some(done_at)
    }

    /// Returns when the read ends.
    pub fn read(&mut self, disk: Disk, block: u64, pages: Page) -> Micros {
        self.spend(self.costs.transfer_page, pages);
        let counters = self.storage.counters_mut(self.id);
        counters.disk_reads += 1;
        counters.guest_swap_in += u64::from(disk == Disk::Swap) * u64::from(pages);
        if let Some(done_at) = self.use_virtual_disk(disk, block, pages, false) {
            return done_at;
        }
        let read = DiskRead {
            guest: self.id,
            image: self.image(disk),
            bytes: bytes_of(block, pages),
            cached: !self.uncached.contains(&Some(disk)),
        };
        let done_at = self.storage.read_disk(&read, self.now(), |_, _| Ok(()));
        done_at.expect("a read without bytes cannot fail")
    }

    /// Returns when the write ends.
    pub fn write(&mut self, disk: Disk, block: u64, pages: Page) -> Micros {
        self.spend(self.costs.transfer_page, pages);
        let counters = self.storage.counters_mut(self.id);
        counters.disk_writes += 1;
        counters.guest_swap_out += u64::from(disk == Disk::Swap) * u64::from(pages);
        if let Some(done_at) = self.use_virtual_disk(disk, block, pages, true) {
            return done_at;
        }
        let (image, now) = (self.image(disk), self.now());
        self.storage
            .start_transfer(image, &bytes_of(block, pages), now)
    }
}
