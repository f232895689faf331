//! Memory that CP and a guest's QEMU both map. Both only ever use it through atomics.

use crate::Flags;
use cp_core::{FramePool, PAGE_BYTES, Page, PageTable};
use memmap2::{MmapOptions, MmapRaw};
use rustix::fs::{FallocateFlags, MemfdFlags, fallocate, memfd_create};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

/// Memory that reads as zeros, and costs nothing until it is written.
pub fn create_memory(name: &str, bytes: u64) -> io::Result<File> {
    let file = File::from(memfd_create(name, MemfdFlags::CLOEXEC)?);
    file.set_len(bytes)?;
    Ok(file)
}

/// Gives pages of such memory back to the host, in every process that maps them.
pub fn erase_pages(memory: &File, pages: Range<Page>) {
    let bytes = |pages: Page| u64::from(pages) * PAGE_BYTES as u64;
    let flags = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
    let punch = || {
        fallocate(
            memory,
            flags,
            bytes(pages.start),
            bytes(pages.end - pages.start),
        )
    };
    rustix::io::retry_on_intr(punch).expect("an unsealed memfd takes holes");
}

struct MappedCells(MmapRaw);

impl MappedCells {
    fn new(file: &File, offset: u64, cells: usize) -> io::Result<Arc<Self>> {
        let map = MmapOptions::new()
            .offset(offset)
            .len(cells * size_of::<u64>())
            .map_raw(file)?;
        Ok(Arc::new(Self(map)))
    }
}

impl AsRef<[AtomicU64]> for MappedCells {
    fn as_ref(&self) -> &[AtomicU64] {
        // SAFETY: the mapping is page-aligned and lives as long as `self`, every bit pattern is
        // a valid `AtomicU64`, and the other process too uses only atomic operations on it.
        unsafe {
            std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len() / size_of::<u64>())
        }
    }
}

pub fn map_pool(file: &File) -> io::Result<FramePool> {
    Ok(FramePool::new(MappedCells::new(file, 0, FramePool::CELLS)?))
}

/// The flags, and after them the page table.
pub struct GuestArea {
    flags: MmapRaw,
    pub table: PageTable,
}

impl GuestArea {
    /// A multiple of any host's page size.
    const TABLE_OFFSET: u64 = 64 * 1024;

    pub fn bytes_for(pages: Page) -> u64 {
        Self::TABLE_OFFSET + (PageTable::cells_for(pages) * size_of::<u64>()) as u64
    }

    pub fn map(file: &File, pages: Page) -> io::Result<Self> {
        let cells = MappedCells::new(file, Self::TABLE_OFFSET, PageTable::cells_for(pages))?;
        let flags = MmapOptions::new().len(size_of::<Flags>()).map_raw(file)?;
        Ok(Self {
            flags,
            table: PageTable::new(cells, pages),
        })
    }

    /// For a guest that lives in CP's own process.
    pub fn private(pages: Page) -> io::Result<Self> {
        let zeros = |bytes| MmapOptions::new().len(bytes).map_anon().map(MmapRaw::from);
        let cells = MappedCells(zeros(PageTable::cells_for(pages) * size_of::<u64>())?);
        Ok(Self {
            flags: zeros(size_of::<Flags>())?,
            table: PageTable::new(Arc::new(cells), pages),
        })
    }

    pub fn flags(&self) -> &Flags {
        // SAFETY: the mapping is page-aligned, large enough and lives as long as `self`. `Flags`
        // holds only atomics, for which zeros are valid, and both processes use this one type.
        unsafe { &*self.flags.as_ptr().cast() }
    }
}
