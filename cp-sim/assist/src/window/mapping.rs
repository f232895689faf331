//! The window's pages as the host's kernel has them mapped.

use super::traps::Traps;
use cp_core::{PAGE_BYTES, Page, SharedFrame};
use memmap2::{MmapOptions, MmapRaw};
use rustix::mm::{self, MapFlags, MprotectFlags, ProtFlags};
use std::ffi::c_void;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::Arc;

/// KVM's memory slots start at one, and one page table maps one.
const SEGMENT_BYTES: usize = 1 << 20;

/// What KVM finds at an open page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    Writable,
    ReadOnly,
    Shared(SharedFrame),
}

pub struct Mapping {
    space: MmapRaw,
    memory: File,
    shared_frames: File,
    /// On a stock host kernel these take the place of closed pages.
    pub traps: Option<Arc<Traps>>,
}

impl Mapping {
    /// Every page is closed.
    pub fn new(memory: File, shared_frames: File, with_traps: bool) -> io::Result<Self> {
        let length = memory.metadata()?.len() as usize;
        let mut space = MmapOptions::new();
        let space = space.len(length + SEGMENT_BYTES).no_reserve_swap();
        let traps = with_traps.then(|| Traps::new(length)).transpose()?;
        let mapping = Self {
            space: space.map_anon()?.into(),
            memory,
            shared_frames,
            traps: traps.map(Arc::new),
        };
        mapping.map_closed(0..(length / PAGE_BYTES) as Page)?;
        Ok(mapping)
    }

    pub fn address_of(&self, page: Page) -> *mut c_void {
        let space = self.space.as_mut_ptr();
        let start = space.map_addr(|address| address.next_multiple_of(SEGMENT_BYTES));
        start.wrapping_add(page as usize * PAGE_BYTES).cast()
    }

    /// A CPU that is running finds either the old view or the new one.
    pub fn show(&self, page: Page, old: Option<View>, new: View) {
        let (pages, read) = (page..page + 1, ProtFlags::READ);
        let access = match new {
            View::Writable => read | ProtFlags::WRITE,
            View::ReadOnly | View::Shared(_) => read,
        };
        or_end(match new {
            View::Shared(frame) => self.map(pages, access, &self.shared_frames, frame.0),
            _ if self.traps.is_some() || matches!(old, Some(View::Shared(_))) => {
                self.map(pages, access, &self.memory, page)
            }
            _ => self.protect(pages, access),
        });
    }

    /// With every CPU stopped.
    pub fn hide(&self, pages: Range<Page>, any_is_shared: bool) {
        if self.traps.is_none() && !any_is_shared {
            return or_end(self.protect(pages, ProtFlags::empty()));
        }
        // A whole segment would lose its page table, and the guest's storage keys with it.
        let step = (SEGMENT_BYTES / PAGE_BYTES / 2) as Page;
        for first in pages.clone().step_by(step as usize) {
            or_end(self.map_closed(first..pages.end.min(first + step)));
        }
    }

    fn map_closed(&self, pages: Range<Page>) -> io::Result<()> {
        let first = pages.start;
        let Some(traps) = &self.traps else {
            return self.map(pages, ProtFlags::empty(), &self.memory, first);
        };
        let access = ProtFlags::READ | ProtFlags::WRITE;
        self.map(pages.clone(), access, &traps.holes, first)?;
        traps.arm(self.address_of(first).addr(), pages.len() * PAGE_BYTES)
    }

    fn map(&self, pages: Range<Page>, access: ProtFlags, file: &File, at: Page) -> io::Result<()> {
        let (start, length) = (self.address_of(pages.start), pages.len() * PAGE_BYTES);
        let flags = MapFlags::SHARED | MapFlags::FIXED;
        let offset = u64::from(at) * PAGE_BYTES as u64;
        // SAFETY: the pages are inside `space`, which only KVM accesses.
        unsafe { mm::mmap(start, length, access, flags, file, offset) }?;
        Ok(())
    }

    fn protect(&self, pages: Range<Page>, access: ProtFlags) -> io::Result<()> {
        let (start, length) = (self.address_of(pages.start), pages.len() * PAGE_BYTES);
        let access = MprotectFlags::from_bits_retain(access.bits());
        // SAFETY: as in `map`.
        Ok(unsafe { mm::mprotect(start, length, access) }?)
    }
}

pub fn or_end<T>(result: io::Result<T>) -> T {
    result.unwrap_or_else(|error| {
        eprintln!("cpsim: the host cannot change how guest storage is mapped: {error}");
        std::process::exit(1)
    })
}
