//! What an engine does for CP: it holds the bytes.

use crate::{Change, Page};
use std::io;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GuestId(pub u32);

/// Room for one page in expanded storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct XstorSlot(pub u32);

/// Room for one block of pages in paging space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block(pub u32);

/// Room for one track of the minidisk cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TrackSlot(pub u32);

/// A frame that holds the bytes of merged pages. They do not change while it is in use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SharedFrame(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Steal,
    PageIn,
}

impl Cause {
    /// As a trace shows it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Steal => "STEAL",
            Self::PageIn => "PAGEIN",
        }
    }
}

/// A page is busy while any of these reads or writes its frame, except for `checksum`.
pub trait Backing {
    /// The frames leave the host, and read as zeros from then on.
    fn drop_frames(&mut self, guest: GuestId, pages: Range<Page>);

    fn copy_to_xstor(&mut self, guest: GuestId, page: Page, slot: XstorSlot) -> io::Result<()>;

    fn copy_from_xstor(&mut self, slot: XstorSlot, guest: GuestId, page: Page) -> io::Result<()>;

    fn drop_xstor(&mut self, slot: XstorSlot);

    fn write_block(&mut self, block: Block, slots: &[XstorSlot]) -> io::Result<()>;

    /// `pages` names the destination of each of the block's slots that is still wanted.
    fn read_block(
        &mut self,
        block: Block,
        guest: GuestId,
        pages: &[Option<Page>],
    ) -> io::Result<()>;

    /// These slots of the block hold no page any more, and the host needs their room.
    fn trim_block(&mut self, _block: Block, _slots: Range<usize>) {}

    /// False if the host has no memory for the track.
    fn make_track(&mut self, _slot: TrackSlot) -> bool {
        true
    }

    fn drop_track(&mut self, slot: TrackSlot);

    /// Of a page's own frame, which the guest may be storing to. It only picks pages to compare.
    fn checksum(&mut self, guest: GuestId, page: Page) -> u64;

    /// Whether every byte is the same.
    fn matches_shared(&mut self, guest: GuestId, page: Page, frame: SharedFrame) -> bool;

    fn copy_to_shared(&mut self, guest: GuestId, page: Page, frame: SharedFrame) -> io::Result<()>;

    fn copy_from_shared(
        &mut self,
        frame: SharedFrame,
        guest: GuestId,
        page: Page,
    ) -> io::Result<()>;

    fn drop_shared(&mut self, frame: SharedFrame);

    /// CP has changed a page's state.
    fn observe(&mut self, _guest: GuestId, _page: Page, _change: Change, _cause: Cause) {}

    /// The same for neighbouring pages.
    fn observe_all(&mut self, guest: GuestId, pages: Range<Page>, change: Change, cause: Cause) {
        pages.for_each(|page| self.observe(guest, page, change, cause));
    }
}
