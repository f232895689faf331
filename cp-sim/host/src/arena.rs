//! Equal slots of private memory, which cost the host nothing while they are free.

use memmap2::{Advice, MmapMut, MmapOptions, UncheckedAdvice};
use std::io;

/// With larger pages, freeing one of a guest's would free nothing or zero its neighbours.
pub fn check_host_page_size() -> anyhow::Result<()> {
    // SAFETY: the call only returns a number.
    let bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) };
    anyhow::ensure!(
        bytes as usize == cp_core::PAGE_BYTES,
        "this host's pages have {}K, and real guests need a kernel with 4K pages; \
         --engine model works here",
        bytes >> 10
    );
    Ok(())
}

/// Memory that is aligned for direct I/O.
pub fn aligned_memory(bytes: usize) -> io::Result<MmapMut> {
    let memory = MmapOptions::new().len(bytes).no_reserve_swap().map_anon()?;
    // A huge page would outlive the slots in it. A kernel without them refuses, which is as good.
    let _ = memory.advise(Advice::NoHugePage);
    Ok(memory)
}

/// Addresses are taken in pieces of this many slots, since `ulimit -v` counts them.
const CHUNK_SLOTS: usize = 1024;

pub struct Arena {
    chunks: Vec<MmapMut>,
    slot_bytes: usize,
}

impl Arena {
    pub fn new(slot_bytes: usize) -> Self {
        Self {
            chunks: Vec::new(),
            slot_bytes,
        }
    }

    /// Must come before a slot's first use.
    pub fn make(&mut self, slot: u32) -> io::Result<()> {
        while self.chunks.len() <= slot as usize / CHUNK_SLOTS {
            self.chunks
                .push(aligned_memory(CHUNK_SLOTS * self.slot_bytes)?);
        }
        Ok(())
    }

    fn locate(&mut self, slot: u32) -> (&mut MmapMut, usize) {
        let (chunk, index) = (slot as usize / CHUNK_SLOTS, slot as usize % CHUNK_SLOTS);
        (&mut self.chunks[chunk], index * self.slot_bytes)
    }

    pub fn slot(&mut self, slot: u32) -> &mut [u8] {
        let bytes = self.slot_bytes;
        let (chunk, offset) = self.locate(slot);
        &mut chunk[offset..][..bytes]
    }

    pub fn erase(&mut self, slot: u32) {
        let bytes = self.slot_bytes;
        let (chunk, offset) = self.locate(slot);
        // SAFETY: this changes the slot's bytes to zeros, and `&mut self` shows that nobody
        // holds a reference to them.
        unsafe { chunk.unchecked_advise_range(UncheckedAdvice::DontNeed, offset, bytes) }
            .expect("the slot is inside the arena");
    }
}
