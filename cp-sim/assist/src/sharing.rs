//! Merged pages: reading them from CP's shared frames, and copying them before a store.

use crate::cpu::PAGE;
use crate::storage::{Access, Defer, Storage, pages_of};
use crate::window::Window;
use cp_core::{Copier, Event, PAGE_BYTES, Page, SharedFrame};
use memmap2::{MmapOptions, MmapRaw};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, MutexGuard};

/// Each shared frame can cut a device's buffer into two more pieces, and a virtio request may
/// have 1024 in all. With this many mapped, further pages are copied instead.
const MAX_PINNED_FRAMES: usize = 320;
/// QEMU cannot split a load of up to this size between two places.
const LONGEST_LOAD: u64 = 8;

pub struct SharedFrames {
    pub file: File,
    pub map: MmapRaw,
    /// A frame is pinned through the page that it was mapped for, but QEMU unmaps by frame.
    pinned: Mutex<Vec<(SharedFrame, Page)>>,
}

/// The start of what a device wants to read.
pub struct Readable {
    pub length: u64,
    /// Where in the shared frames, unless it is in the guest's own storage.
    pub shared_offset: Option<u64>,
}

fn offset_of(frame: SharedFrame) -> u64 {
    u64::from(frame.0) * PAGE
}

impl SharedFrames {
    pub fn map(file: File) -> io::Result<Self> {
        Ok(Self {
            map: MmapOptions::new().map_raw_read_only(&file)?,
            file,
            pinned: Mutex::default(),
        })
    }

    fn pinned(&self) -> MutexGuard<'_, Vec<(SharedFrame, Page)>> {
        self.pinned.lock().expect("a panic ends the process")
    }
}

struct Unsharing<'a> {
    storage: &'a Storage,
    page: Page,
    window: Option<MutexGuard<'a, Window>>,
}

impl Copier for Unsharing<'_> {
    fn copy(&mut self, frame: SharedFrame, page: Page) {
        let Storage { shared, memory, .. } = self.storage;
        let (map, offset) = (&shared.map, offset_of(frame) as usize);
        assert!(offset + PAGE_BYTES <= map.len(), "{frame:?} does not exist");
        // SAFETY: the bytes are inside the mapping, and CP does not change a frame that is in use.
        let bytes = unsafe { std::slice::from_raw_parts(map.as_ptr().add(offset), PAGE_BYTES) };
        if let Err(error) = memory.write_all_at(bytes, u64::from(page) * PAGE) {
            eprintln!("cpsim: the host has no memory for a copy of a merged page: {error}");
            std::process::exit(1);
        }
    }

    fn forget(&mut self, frame: SharedFrame) {
        match &mut self.window {
            Some(window) => window.leave_shared_frame(self.page),
            None => (self.storage.qemu.forget_frame)(offset_of(frame)),
        }
    }
}

impl Storage {
    pub fn unshare(&self, page: Page) {
        let mut unsharing = Unsharing {
            storage: self,
            page,
            window: self.window(),
        };
        let took_frame = self.pages.unshare(page, &mut unsharing);
        drop(unsharing);
        if took_frame {
            self.account_for_frame();
        }
    }

    /// For a page that an access has just found shared. It takes no lock and never waits.
    pub fn shared_offset(&self, address: u64) -> Option<u64> {
        let frame = self.pages.table.shared_frame(self.page_at(address)?)?;
        Some(offset_of(frame) + address % PAGE)
    }

    /// Grants the bytes up to the first merged page or, if that comes first, its bytes alone.
    pub fn device_read(&self, address: u64, length: u64, defer: Defer) -> Readable {
        let own = |length| Readable {
            length,
            shared_offset: None,
        };
        let pages = pages_of(address, length);
        let indivisible = length <= LONGEST_LOAD && pages.len() > 1;
        for page in pages {
            let before = (u64::from(page) * PAGE).saturating_sub(address);
            match self.access(page, false, defer) {
                Ok(Access::Shared) => {
                    if indivisible || self.shared.pinned().len() >= MAX_PINNED_FRAMES {
                        self.unshare(page);
                    } else if before > 0 {
                        return own(before);
                    } else {
                        return Readable {
                            length: length.min(PAGE - address % PAGE),
                            shared_offset: self.shared_offset(address),
                        };
                    }
                }
                Ok(_) => {}
                Err(_) => {
                    self.pages.table.count(Event::RefusedAccess);
                    return own(before);
                }
            }
        }
        own(length)
    }

    /// A device has mapped these bytes of the shared frames for those at `address`.
    pub fn pin_shared(&self, address: u64, offset: u64, length: u64) {
        for (frame, page) in pages_of(offset, length).zip(pages_of(address, length)) {
            self.pages.pin(page);
            self.shared.pinned().push((SharedFrame(frame), page));
        }
    }

    /// Where several pages pin one frame, any of them keeps it as well as another.
    pub fn unpin_shared(&self, offset: u64, length: u64) {
        for frame in pages_of(offset, length).map(SharedFrame) {
            let mut pinned = self.shared.pinned();
            let index = pinned.iter().position(|pin| pin.0 == frame);
            let (_, page) = pinned.swap_remove(index.expect("QEMU unmaps what it mapped"));
            drop(pinned);
            self.pages.unpin(page, false);
        }
    }
}
