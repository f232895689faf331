//! A backing that holds no bytes: only their names, the virtual clock, and the traces.

use crate::contents::{Bytes, Contents, Source};
use crate::costs::Chores;
use cp_core::{
    Backing, Block, Cause, Change, GuestId, Micros, Page, SharedFrame, TrackSlot, XstorSlot,
};
use cp_nucleus::Recorder;
use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::ops::Range;

pub struct NoBytes {
    pub now: Micros,
    /// One for each user, and then for each V-DISK.
    pub recorders: Vec<Recorder>,
    /// Likewise.
    pub contents: Vec<Contents>,
    /// Pages that CP saved although their guest had freed them.
    pub stolen_dead: u64,
    /// What CP has done since it was last charged for that.
    pub chores: Chores,
    /// Likewise, the times that merging has read or written a whole page.
    pub scanner_passes: u64,
    shared: HashMap<SharedFrame, Bytes>,
    private_stores: u64,
}

impl NoBytes {
    pub fn new(users: usize) -> Self {
        Self {
            now: 0,
            recorders: (0..users).map(|_| Recorder::default()).collect(),
            contents: (0..users).map(|_| Contents::default()).collect(),
            stolen_dead: 0,
            chores: Chores::default(),
            scanner_passes: 0,
            shared: HashMap::new(),
            private_stores: 0,
        }
    }

    /// Makes room for a V-DISK, and returns its name in real storage.
    pub fn add_space(&mut self) -> GuestId {
        self.recorders.push(Recorder::default());
        self.contents.push(Contents::default());
        GuestId(self.contents.len() as u32 - 1)
    }

    fn bytes(&mut self, guest: GuestId, page: Page) -> Bytes {
        self.contents[guest.0 as usize].of(page)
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
        self.chores.copies += 1;
        self.stolen_dead += u64::from(self.contents[guest.0 as usize].free.contains(page));
        Ok(())
    }

    fn copy_from_xstor(&mut self, _: XstorSlot, _: GuestId, _: Page) -> io::Result<()> {
        self.chores.copies += 1;
        Ok(())
    }

    fn drop_xstor(&mut self, _: XstorSlot) {}

    fn write_block(&mut self, _: Block, slots: &[XstorSlot]) -> io::Result<()> {
        self.chores.transfers += slots.len() as u64;
        Ok(())
    }

    fn read_block(&mut self, _: Block, _: GuestId, pages: &[Option<Page>]) -> io::Result<()> {
        self.chores.transfers += pages.iter().flatten().count() as u64;
        Ok(())
    }

    fn checksum(&mut self, guest: GuestId, page: Page) -> u64 {
        self.scanner_passes += 1;
        BuildHasherDefault::<DefaultHasher>::new().hash_one(self.bytes(guest, page))
    }

    fn matches_shared(&mut self, guest: GuestId, page: Page, frame: SharedFrame) -> bool {
        self.scanner_passes += 2;
        self.bytes(guest, page) == self.shared[&frame]
    }

    fn copy_to_shared(&mut self, guest: GuestId, page: Page, frame: SharedFrame) -> io::Result<()> {
        self.scanner_passes += 2;
        let bytes = self.bytes(guest, page);
        self.shared.insert(frame, bytes);
        Ok(())
    }

    /// The page has kept its name.
    fn copy_from_shared(&mut self, _: SharedFrame, _: GuestId, _: Page) -> io::Result<()> {
        Ok(())
    }

    fn drop_shared(&mut self, frame: SharedFrame) {
        self.shared.remove(&frame);
    }

    fn drop_track(&mut self, _: TrackSlot) {}

    fn observe(&mut self, guest: GuestId, page: Page, change: Change, cause: Cause) {
        self.observe_all(guest, page..page + 1, change, cause);
    }

    fn observe_all(&mut self, guest: GuestId, pages: Range<Page>, change: Change, cause: Cause) {
        self.chores.steals += u64::from(cause == Cause::Steal) * pages.len() as u64;
        self.record(guest, pages, change, cause.name());
    }
}
