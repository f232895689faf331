//! Paging space: blocks of one guest's pages, striped over the volumes.

use crate::slots::Slots;
use crate::volumes::Volumes;
use crate::{Block, Micros, Page};
use cp_control::DeviceModel;
use std::collections::HashMap;

/// Not a valid page: the largest guest has one page fewer.
const EMPTY: Page = Page::MAX;

pub(crate) struct Dasd {
    pub volumes: Volumes,
    pub block_pages: usize,
    blocks: u64,
    used_blocks: u64,
    /// Block `n` is number `n / volumes` on volume `n % volumes`.
    in_use: Vec<Slots>,
    /// The page in each slot of each block that has ever been used.
    contents: Vec<Page>,
    reads: HashMap<Block, Micros>,
    pub high_pages: u64,
}

impl Dasd {
    pub fn new(model: &DeviceModel, pages: u64) -> Self {
        Self {
            volumes: Volumes::new(model, model.paging_volumes),
            block_pages: model.block_pages as usize,
            blocks: pages / u64::from(model.block_pages),
            in_use: (0..model.paging_volumes)
                .map(|_| Slots::default())
                .collect(),
            used_blocks: 0,
            contents: Vec::new(),
            reads: HashMap::new(),
            high_pages: 0,
        }
    }

    pub fn capacity_pages(&self) -> u64 {
        self.blocks * self.block_pages as u64
    }

    /// A block counts in full until its last page has gone.
    pub fn used_pages(&self) -> u64 {
        self.used_blocks * self.block_pages as u64
    }

    /// Of the volumes with room, the one that can write first.
    pub fn best_volume(&self) -> Option<u32> {
        let count = self.volumes.count();
        let used = |volume: u32| self.in_use[volume as usize].used();
        (0..count)
            .filter(|&volume| used(volume) * u64::from(count) + u64::from(volume) < self.blocks)
            .min_by_key(|&volume| (self.volumes.nearly_idle_at(volume), used(volume)))
    }

    pub fn allocate(&mut self, volume: u32, pages: &[Page]) -> Block {
        let block = Block(self.in_use[volume as usize].take() * self.volumes.count() + volume);
        let start = block.0 as usize * self.block_pages;
        if self.contents.len() <= start {
            self.contents.resize(start + self.block_pages, EMPTY);
        }
        self.contents[start..][..pages.len()].copy_from_slice(pages);
        self.used_blocks += 1;
        self.high_pages = self.high_pages.max(self.used_pages());
        block
    }

    pub fn contents(&self, block: Block) -> impl Iterator<Item = Option<Page>> {
        let slots = &self.contents[block.0 as usize * self.block_pages..][..self.block_pages];
        slots.iter().map(|&page| (page != EMPTY).then_some(page))
    }

    pub fn remove(&mut self, block: Block, page: Page) {
        let slots = &mut self.contents[block.0 as usize * self.block_pages..][..self.block_pages];
        *slots
            .iter_mut()
            .find(|slot| **slot == page)
            .expect("the page is in its block") = EMPTY;
        if slots.iter().all(|&slot| slot == EMPTY) {
            let count = self.volumes.count();
            self.in_use[(block.0 % count) as usize].give_back(block.0 / count);
            self.used_blocks -= 1;
            self.reads.remove(&block);
        }
    }

    /// When the block's read ends. Faults on one block share one read.
    pub fn start_read(&mut self, block: Block, now: Micros) -> Micros {
        let pages = self.contents(block).flatten().count() as u64;
        let volume = block.0 % self.volumes.count();
        *self
            .reads
            .entry(block)
            .or_insert_with(|| self.volumes.start(volume, pages, now))
    }
}
