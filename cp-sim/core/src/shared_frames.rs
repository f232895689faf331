//! CP's books of the shared frames: who uses each, and which has what checksum.

use crate::slots::Slots;
use crate::{Page, SharedFrame};
use std::collections::HashMap;

#[derive(Clone, Copy, Default)]
struct Entry {
    checksum: u64,
    users: u64,
    /// Its users, and those that have left but may still have it in a TLB or pinned.
    holders: u64,
}

#[derive(Default)]
pub(crate) struct SharedFrames {
    slots: Slots,
    entries: Vec<Entry>,
    /// The frames that have users. Other bytes with the same checksum are not merged.
    by_checksum: HashMap<u64, SharedFrame>,
    users: u64,
}

impl SharedFrames {
    /// Frames that take up real storage.
    pub fn held(&self) -> u64 {
        self.slots.used()
    }

    /// Every frame has a number below this.
    pub fn numbers(&self) -> usize {
        self.entries.len()
    }

    pub fn in_use(&self) -> u64 {
        self.by_checksum.len() as u64
    }

    pub fn all_users(&self) -> u64 {
        self.users
    }

    pub fn users(&self, frame: SharedFrame) -> u64 {
        self.entries[frame.0 as usize].users
    }

    pub fn find(&self, checksum: u64) -> Option<SharedFrame> {
        self.by_checksum.get(&checksum).copied()
    }

    /// The caller holds the new frame until it calls `let_go`.
    pub fn allocate(&mut self, checksum: u64) -> SharedFrame {
        let index = self.slots.take();
        if index as usize == self.entries.len() {
            self.entries.push(Entry::default());
        }
        self.entries[index as usize] = Entry {
            checksum,
            users: 0,
            holders: 1,
        };
        SharedFrame(index)
    }

    pub fn join(&mut self, frame: SharedFrame) {
        let entry = &mut self.entries[frame.0 as usize];
        if entry.users == 0 {
            self.by_checksum.insert(entry.checksum, frame);
        }
        entry.users += 1;
        entry.holders += 1;
        self.users += 1;
    }

    /// The former user holds the frame until it calls `let_go`.
    pub fn leave(&mut self, frame: SharedFrame) {
        let entry = &mut self.entries[frame.0 as usize];
        entry.users -= 1;
        self.users -= 1;
        if entry.users == 0 {
            self.by_checksum.remove(&entry.checksum);
        }
    }

    /// True if the frame is free now.
    pub fn let_go(&mut self, frame: SharedFrame) -> bool {
        let entry = &mut self.entries[frame.0 as usize];
        entry.holders -= 1;
        if entry.holders == 0 {
            self.slots.give_back(frame.0);
        }
        entry.holders == 0
    }
}

/// What CP remembers of one guest's pages for merging. It is empty until the first scan.
#[derive(Default)]
pub(crate) struct MergeRecords {
    /// As of the page's last scan.
    pub checksums: Vec<u64>,
    /// The epoch in which the page last became protected or began merging.
    pub since: Vec<u64>,
    /// One more than the page's shared frame. It is stale once the page is not shared.
    frames: Vec<u32>,
    pub shared_pages: u64,
}

impl MergeRecords {
    pub fn prepare(&mut self, pages: Page) {
        if self.frames.is_empty() {
            self.checksums = vec![0; pages as usize];
            self.since = vec![0; pages as usize];
            self.frames = vec![0; pages as usize];
        }
    }

    pub fn frame(&self, page: Page) -> Option<SharedFrame> {
        let code = self.frames.get(page as usize)?;
        code.checked_sub(1).map(SharedFrame)
    }

    pub fn set_frame(&mut self, page: Page, frame: SharedFrame) {
        self.frames[page as usize] = frame.0 + 1;
        self.shared_pages += 1;
    }

    pub fn take_frame(&mut self, page: Page) -> Option<SharedFrame> {
        let frame = self.frame(page)?;
        self.frames[page as usize] = 0;
        self.shared_pages -= 1;
        Some(frame)
    }
}
