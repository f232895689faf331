//! A backing that objects to any slot being used twice, or read when empty.

use cp_core::{Backing, Block, GuestId, Page, TrackSlot, XstorSlot};
use std::collections::HashMap;
use std::io;
use std::ops::Range;

#[derive(Default)]
pub struct Memory {
    pub frames: HashMap<(GuestId, Page), u64>,
    pub xstor: HashMap<XstorSlot, u64>,
    pub blocks: HashMap<Block, Vec<u64>>,
    pub tracks: HashMap<TrackSlot, u64>,
    pub disk_is_full: bool,
}

impl Backing for Memory {
    fn drop_frames(&mut self, guest: GuestId, pages: Range<Page>) {
        for page in pages {
            self.frames.remove(&(guest, page));
        }
    }

    fn copy_to_xstor(&mut self, guest: GuestId, page: Page, slot: XstorSlot) -> io::Result<()> {
        assert_eq!(self.xstor.insert(slot, self.frames[&(guest, page)]), None);
        Ok(())
    }

    fn copy_from_xstor(&mut self, slot: XstorSlot, guest: GuestId, page: Page) -> io::Result<()> {
        assert_eq!(self.frames.insert((guest, page), self.xstor[&slot]), None);
        Ok(())
    }

    fn drop_xstor(&mut self, slot: XstorSlot) {
        assert!(self.xstor.remove(&slot).is_some());
    }

    fn write_block(&mut self, block: Block, slots: &[XstorSlot]) -> io::Result<()> {
        if self.disk_is_full {
            return Err(io::ErrorKind::StorageFull.into());
        }
        self.blocks
            .insert(block, slots.iter().map(|slot| self.xstor[slot]).collect());
        Ok(())
    }

    fn read_block(
        &mut self,
        block: Block,
        guest: GuestId,
        pages: &[Option<Page>],
    ) -> io::Result<()> {
        for (index, page) in pages.iter().enumerate() {
            if let Some(page) = *page {
                assert_eq!(
                    self.frames
                        .insert((guest, page), self.blocks[&block][index]),
                    None
                );
            }
        }
        Ok(())
    }

    fn drop_track(&mut self, slot: TrackSlot) {
        // A track can be pushed out before it has been filled.
        self.tracks.remove(&slot);
    }
}
