//! TLB entries that outlive the touch that made them, as a real CPU's do.

use super::Memory;
use cp_core::{Backing, Copier, GuestId, Page, SharedFrame};
use std::collections::HashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    Own { writable: bool },
    Shared(SharedFrame),
}

pub type Tlb = HashMap<(GuestId, Page), Entry>;

pub struct CopyOnWrite<'a> {
    pub id: GuestId,
    pub memory: &'a mut Memory,
    pub tlb: &'a mut Tlb,
}

impl Copier for CopyOnWrite<'_> {
    fn copy(&mut self, frame: SharedFrame, page: Page) {
        self.memory.copy_from_shared(frame, self.id, page).unwrap();
    }

    fn forget(&mut self, frame: SharedFrame) {
        self.tlb
            .retain(|key, entry| key.0 != self.id || *entry != Entry::Shared(frame));
    }
}
