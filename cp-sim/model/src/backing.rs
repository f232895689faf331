//! A backing that holds no bytes: only their names, the virtual clock, and the traces.

use crate::contents::{Bytes, Contents, Source};
use cp_core::{
    Backing, Block, Cause, Change, GuestId, Micros, Page, SharedFrame, TrackSlot, XstorSlot,
};
use cp_nucleus::Recorder;
use std::io;
use std::ops::Range;

pub struct NoBytes {
    pub now: Micros,
    /// One for each user.
    pub recorders: Vec<Recorder>,
    /// Likewise.
    pub contents: Vec<Contents>,
    /// Pages that CP saved although their guest had freed them.
    pub stolen_dead: u64,
    private_stores: u64,
}

impl NoBytes {
    pub fn new(users: usize) -> Self {
        Self {
            now: 0,
            recorders: (0..users).map(|_| Recorder::default()).collect(),
            contents: (0..users).map(|_| Contents::default()).collect(),
            stolen_dead: 0,
            private_stores: 0,
        }
    }

    /// Bytes that no page has held before.
    pub fn private_bytes(&mut self) -> Bytes {
        self.private_stores += 1;
        Bytes {
            source: Source::Private(self.private_stores),
            offset: 0,
        }
    }

    #[inline]
    pub fn record(&mut self, id: GuestId, pages: Range<Page>, change: Change, cause: &'static str) {
        let recorder = &mut self.recorders[id.0 as usize];
        let states = (change.old.essa_result(), change.new.essa_result());
        for page in pages.start.max(recorder.pages.start)..pages.end.min(recorder.pages.end) {
            recorder.record(page, states, cause, || self.now as f64 / 1e6);
        }
    }
}

impl Backing for NoBytes {
    fn drop_frames(&mut self, _: GuestId, _: Range<Page>) {}

    fn copy_to_xstor(&mut self, guest: GuestId, page: Page, _: XstorSlot) -> io::Result<()> {
        self.stolen_dead += u64::from(self.contents[guest.0 as usize].free.contains(&page));
        Ok(())
    }

    fn copy_from_xstor(&mut self, _: XstorSlot, _: GuestId, _: Page) -> io::Result<()> {
        Ok(())
    }

    fn drop_xstor(&mut self, _: XstorSlot) {}

    fn write_block(&mut self, _: Block, _: &[XstorSlot]) -> io::Result<()> {
        Ok(())
    }

    fn read_block(&mut self, _: Block, _: GuestId, _: &[Option<Page>]) -> io::Result<()> {
        Ok(())
    }

    /// No two pages are alike.
    fn checksum(&mut self, guest: GuestId, page: Page) -> u64 {
        u64::from(guest.0 + 1) << 32 | u64::from(page)
    }

    fn matches_shared(&mut self, _: GuestId, _: Page, _: SharedFrame) -> bool {
        false
    }

    fn copy_to_shared(&mut self, _: GuestId, _: Page, _: SharedFrame) -> io::Result<()> {
        Ok(())
    }

    fn copy_from_shared(&mut self, _: SharedFrame, _: GuestId, _: Page) -> io::Result<()> {
        Ok(())
    }

    fn drop_shared(&mut self, _: SharedFrame) {}

    fn drop_track(&mut self, _: TrackSlot) {}

    fn observe(&mut self, guest: GuestId, page: Page, change: Change, cause: Cause) {
        self.record(guest, page..page + 1, change, cause.name());
    }
}
