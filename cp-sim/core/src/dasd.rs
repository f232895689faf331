//! Paging space: blocks of one guest's pages, striped over the volumes.
//!
//! Space is counted in pages, so blocks that are partly empty can outnumber those that would fill
//! it. Their empty slots are then trimmed, which keeps the host's file within that size too.

use crate::slots::Slots;
use crate::volumes::Volumes;
use crate::{Block, Micros, Page};
use cp_control::DeviceModel;
use std::collections::{BinaryHeap, HashMap};
use std::ops::Range;

/// Neither is a valid page. An empty slot still takes room on the host, and a trimmed one does not.
const EMPTY: Page = Page::MAX;
const TRIMMED: Page = Page::MAX - 1;

struct Volume {
    blocks: Slots,
    free_pages: u64,
}

pub(crate) struct Dasd {
    pub volumes: Volumes,
    pub block_pages: usize,
    capacity_pages: u64,
    used_pages: u64,
    /// Block `n` is number `n / volumes` on volume `n % volumes`.
    space: Vec<Volume>,
    /// The page in each slot of each block that has ever been used.
    contents: Vec<Page>,
    untrimmed_slots: u64,
    /// Every block with an empty slot, and some that have none any more.
    to_trim: BinaryHeap<u32>,
    /// By block, whether it is among those.
    is_to_trim: Vec<bool>,
    reads: HashMap<Block, Micros>,
    pub high_pages: u64,
}

impl Dasd {
    pub fn new(model: &DeviceModel, pages: u64) -> Self {
        let count = u64::from(model.paging_volumes);
        let volume = |index| Volume {
            blocks: Slots::default(),
            free_pages: pages / count + u64::from(index < pages % count),
        };
        Self {
            volumes: Volumes::new(model, model.paging_volumes),
            block_pages: model.block_pages as usize,
            capacity_pages: pages,
            used_pages: 0,
            space: (0..count).map(volume).collect(),
            contents: Vec::new(),
            untrimmed_slots: 0,
            to_trim: BinaryHeap::new(),
            is_to_trim: Vec::new(),
            reads: HashMap::new(),
            high_pages: 0,
        }
    }

    pub fn capacity_pages(&self) -> u64 {
        self.capacity_pages
    }

    pub fn used_pages(&self) -> u64 {
        self.used_pages
    }

    pub fn is_full(&self) -> bool {
        self.used_pages == self.capacity_pages
    }

    /// Of the volumes with room, the one that can write first, and how many pages it has room for.
    pub fn best_volume(&self) -> Option<(u32, usize)> {
        let (volume, space) = (0..)
            .zip(&self.space)
            .filter(|(_, space)| space.free_pages > 0)
            .min_by_key(|(volume, space)| {
                (self.volumes.nearly_idle_at(*volume), space.blocks.used())
            })?;
        Some((volume, space.free_pages as usize))
    }

    pub fn allocate(&mut self, volume: u32, pages: &[Page]) -> Block {
        let space = &mut self.space[volume as usize];
        space.free_pages -= pages.len() as u64;
        let block = Block(space.blocks.take() * self.volumes.count() + volume);
        let range = self.slots_of(block);
        if self.contents.len() < range.end {
            self.contents.resize(range.end, TRIMMED);
            self.is_to_trim.resize(block.0 as usize + 1, false);
        }
        let slots = &mut self.contents[range];
        self.untrimmed_slots += slots.iter().filter(|slot| **slot == TRIMMED).count() as u64;
        slots.fill(EMPTY);
        slots[..pages.len()].copy_from_slice(pages);
        if pages.len() < self.block_pages {
            self.note_empty_slot(block);
        }
        self.used_pages += pages.len() as u64;
        self.high_pages = self.high_pages.max(self.used_pages);
        block
    }

    fn note_empty_slot(&mut self, block: Block) {
        if !std::mem::replace(&mut self.is_to_trim[block.0 as usize], true) {
            self.to_trim.push(block.0);
        }
    }

    /// The next empty slots to give back to the host, while it holds more than paging space.
    pub fn next_to_trim(&mut self) -> Option<(Block, Range<usize>)> {
        while self.untrimmed_slots > self.capacity_pages {
            let block = Block(*self.to_trim.peek()?);
            let range = self.slots_of(block);
            let slots = &mut self.contents[range];
            let Some(first) = slots.iter().position(|slot| *slot == EMPTY) else {
                self.to_trim.pop();
                self.is_to_trim[block.0 as usize] = false;
                continue;
            };
            let count = slots[first..]
                .iter()
                .take_while(|slot| **slot == EMPTY)
                .count();
            slots[first..][..count].fill(TRIMMED);
            self.untrimmed_slots -= count as u64;
            return Some((block, first..first + count));
        }
        None
    }

    fn slots_of(&self, block: Block) -> Range<usize> {
        let start = block.0 as usize * self.block_pages;
        start..start + self.block_pages
    }

    pub fn contents(&self, block: Block) -> impl Iterator<Item = Option<Page>> {
        let slots = &self.contents[self.slots_of(block)];
        slots.iter().map(|&page| (page < TRIMMED).then_some(page))
    }

    pub fn remove(&mut self, block: Block, page: Page) {
        self.note_empty_slot(block);
        let range = self.slots_of(block);
        let slots = &mut self.contents[range];
        *slots
            .iter_mut()
            .find(|slot| **slot == page)
            .expect("the page is in its block") = EMPTY;
        let count = self.volumes.count();
        let space = &mut self.space[(block.0 % count) as usize];
        space.free_pages += 1;
        self.used_pages -= 1;
        if slots.iter().all(|&slot| slot >= TRIMMED) {
            space.blocks.give_back(block.0 / count);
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

    /// A block whose pages keep their slots can be read again later.
    pub fn end_read(&mut self, block: Block) {
        self.reads.remove(&block);
    }
}
