//! Equal slots of private memory, which cost the host nothing while they are free.

use memmap2::{Advice, MmapMut, MmapOptions, UncheckedAdvice};
use std::io;

/// Memory that is aligned for direct I/O.
pub fn aligned_memory(bytes: usize) -> io::Result<MmapMut> {
    let memory = MmapOptions::new().len(bytes).no_reserve_swap().map_anon()?;
    // A huge page would outlive the slots in it. A kernel without them refuses, which is as good.
    let _ = memory.advise(Advice::NoHugePage);
    Ok(memory)
}

pub struct Arena {
    memory: MmapMut,
    slot_bytes: usize,
}

impl Arena {
    pub fn new(slots: u64, slot_bytes: usize) -> io::Result<Self> {
        Ok(Self {
            memory: aligned_memory(slots as usize * slot_bytes)?,
            slot_bytes,
        })
    }

    pub fn slot(&mut self, slot: u32) -> &mut [u8] {
        &mut self.memory[slot as usize * self.slot_bytes..][..self.slot_bytes]
    }

    pub fn erase(&mut self, slot: u32) {
        let offset = slot as usize * self.slot_bytes;
        // SAFETY: this changes the slot's bytes to zeros, and `&mut self` shows that nobody
        // holds a reference to them.
        unsafe {
            self.memory
                .unchecked_advise_range(UncheckedAdvice::DontNeed, offset, self.slot_bytes)
        }
        .expect("the slot is inside the arena");
    }
}
