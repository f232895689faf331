//! A backing that objects to any slot being used twice, or read when empty.

use cp_core::{Backing, Block, GuestId, Page, SharedFrame, TrackSlot, XstorSlot};
use std::collections::HashMap;
use std::io;
use std::ops::Range;

/// Values that differ by a multiple of this have the same checksum.
pub const CHECKSUM_PERIOD: u64 = 1000;

#[derive(Default)]
pub struct Memory {
    pub frames: HashMap<(GuestId, Page), u64>,
    pub shared: HashMap<SharedFrame, u64>,
    pub xstor: HashMap<XstorSlot, u64>,
    pub blocks: HashMap<Block, Vec<Option<u64>>>,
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
        self.blocks.insert(
            block,
            slots.iter().map(|slot| Some(self.xstor[slot])).collect(),
        );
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
                    self.frames.insert(
                        (guest, page),
                        self.blocks[&block][index].expect("a trimmed slot")
                    ),
                    None
                );
            }
        }
        Ok(())
    }

    fn trim_block(&mut self, block: Block, slots: Range<usize>) {
        let written = self.blocks.get_mut(&block).into_iter().flatten();
        written
            .take(slots.end)
            .skip(slots.start)
            .for_each(|slot| *slot = None);
    }

    fn checksum(&mut self, guest: GuestId, page: Page) -> u64 {
        1 + self.frames[&(guest, page)] % CHECKSUM_PERIOD
    }

    fn matches_shared(&mut self, guest: GuestId, page: Page, frame: SharedFrame) -> bool {
        self.frames[&(guest, page)] == self.shared[&frame]
    }

    fn copy_to_shared(&mut self, guest: GuestId, page: Page, frame: SharedFrame) -> io::Result<()> {
        assert_eq!(self.shared.insert(frame, self.frames[&(guest, page)]), None);
        Ok(())
    }

    fn copy_from_shared(
        &mut self,
        frame: SharedFrame,
        guest: GuestId,
        page: Page,
    ) -> io::Result<()> {
        assert_eq!(self.frames.insert((guest, page), self.shared[&frame]), None);
        Ok(())
    }

    fn drop_shared(&mut self, frame: SharedFrame) {
        assert!(self.shared.remove(&frame).is_some());
    }

    fn drop_track(&mut self, slot: TrackSlot) {
        // A track can be pushed out before it has been filled.
        self.tracks.remove(&slot);
    }
}
