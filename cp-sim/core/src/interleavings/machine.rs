//! CP and a guest of two pages, with one number standing for each page's bytes.

use super::AtomicU64;
use crate::*;
use cp_control::DeviceModel;
use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;

pub const GUEST: GuestId = GuestId(0);
const PAGES: Page = 2;

/// The guest's own frames, and then one shared frame.
#[derive(Clone)]
pub struct Frames(Cells);

impl Frames {
    fn own(&self, page: Page) -> &AtomicU64 {
        &(*self.0).as_ref()[page as usize]
    }

    fn shared(&self, frame: SharedFrame) -> &AtomicU64 {
        self.own(PAGES + frame.0)
    }
}

pub struct Bytes {
    frames: Frames,
    xstor: HashMap<XstorSlot, u64>,
}

impl Backing for Bytes {
    fn drop_frames(&mut self, _: GuestId, pages: Range<Page>) {
        self.frames.erase(pages);
    }

    fn copy_to_xstor(&mut self, _: GuestId, page: Page, slot: XstorSlot) -> io::Result<()> {
        self.xstor.insert(slot, self.frames.own(page).load(SeqCst));
        Ok(())
    }

    fn copy_from_xstor(&mut self, slot: XstorSlot, _: GuestId, page: Page) -> io::Result<()> {
        self.frames.own(page).store(self.xstor[&slot], SeqCst);
        Ok(())
    }

    fn drop_xstor(&mut self, slot: XstorSlot) {
        self.xstor.remove(&slot);
    }

    fn write_block(&mut self, _: Block, _: &[XstorSlot]) -> io::Result<()> {
        unreachable!("xstor has room for every page")
    }

    fn read_block(&mut self, _: Block, _: GuestId, _: &[Option<Page>]) -> io::Result<()> {
        unreachable!("xstor has room for every page")
    }

    fn drop_track(&mut self, _: TrackSlot) {}

    fn checksum(&mut self, _: GuestId, page: Page) -> u64 {
        self.frames.own(page).load(SeqCst)
    }

    fn matches_shared(&mut self, _: GuestId, page: Page, frame: SharedFrame) -> bool {
        self.frames.own(page).load(SeqCst) == self.frames.shared(frame).load(SeqCst)
    }

    fn copy_to_shared(&mut self, _: GuestId, page: Page, frame: SharedFrame) -> io::Result<()> {
        self.frames
            .shared(frame)
            .store(self.frames.own(page).load(SeqCst), SeqCst);
        Ok(())
    }

    fn copy_from_shared(&mut self, frame: SharedFrame, _: GuestId, page: Page) -> io::Result<()> {
        self.frames.copy(frame, page);
        Ok(())
    }

    fn drop_shared(&mut self, frame: SharedFrame) {
        self.frames.shared(frame).store(0, SeqCst);
    }
}

impl Copier for Frames {
    fn copy(&mut self, frame: SharedFrame, page: Page) {
        self.own(page)
            .store(self.shared(frame).load(SeqCst), SeqCst);
    }

    fn forget(&mut self, _: SharedFrame) {}
}

impl Releaser for Frames {
    fn cpus_stopped(&self) -> bool {
        false
    }

    fn erase(&mut self, pages: Range<Page>) {
        pages.for_each(|page| self.own(page).store(0, SeqCst));
    }
}

#[derive(Clone)]
pub struct Guest {
    pub pages: GuestStorage,
    pub frames: Frames,
}

impl Guest {
    /// False if the page is not there to be stored into.
    pub fn reach_for_store(&self, page: Page) -> bool {
        match self.pages.touch(page, true) {
            Touch::Resident { shared: true, .. } => {
                _ = self.pages.unshare(page, &mut self.frames.clone())
            }
            Touch::Resident { .. } | Touch::Filled { .. } => {}
            _ => return false,
        }
        true
    }

    /// As through a TLB entry or a device's pointer.
    pub fn store_unchecked(&self, page: Page, value: u64) {
        self.frames.own(page).store(value, SeqCst);
    }

    pub fn store(&self, page: Page, value: u64) -> bool {
        self.reach_for_store(page)
            .then(|| self.store_unchecked(page, value))
            .is_some()
    }

    pub fn load(&self, page: Page) -> Option<u64> {
        let cell = match self.pages.touch(page, false) {
            Touch::Resident { shared: true, .. } => {
                self.frames.shared(self.pages.table.shared_frame(page)?)
            }
            Touch::Resident { .. } | Touch::Filled { .. } => self.frames.own(page),
            _ => return None,
        };
        Some(cell.load(SeqCst))
    }

    pub fn purge(&self) {
        self.pages.table.note_purged(self.pages.pool.epoch());
    }
}

pub struct Machine {
    pub cp: RealStorage<Bytes>,
    pub guest: Guest,
}

impl Machine {
    /// Both pages hold `value`, and are in no TLB.
    pub fn holding(value: u64) -> Self {
        let (pool, frames) = (
            FramePool::new(private_cells(FramePool::CELLS)),
            Frames(private_cells(3)),
        );
        let table = PageTable::new(private_cells(PageTable::cells_for(PAGES)), PAGES);
        let config = Config {
            level: cp_control::Level::Five,
            frames: 64,
            xstor_pages: 64,
            paging_pages: 0,
            mdc: false,
            mdc_arbiter: false,
            cp_storage: false,
            devices: DeviceModel {
                overlap: 1,
                paging_volumes: 1,
                user_volumes: 1,
                block_pages: 1,
                ..DeviceModel::default()
            },
            inject: None,
        };
        let bytes = Bytes {
            frames: frames.clone(),
            xstor: HashMap::new(),
        };
        let mut cp = RealStorage::new(config, pool.clone(), bytes);
        cp.add_guest(GUEST, table.clone());
        let pause = loom::thread::yield_now;
        let guest = Guest {
            pages: GuestStorage { table, pool, pause },
            frames,
        };
        (0..PAGES).for_each(|page| assert!(guest.store(page, value)));
        cp.tick(0);
        guest.purge();
        Self { cp, guest }
    }

    /// Returns what the guest's side does.
    pub fn race<T: 'static>(
        &mut self,
        guest: fn(&Guest) -> T,
        cp: impl FnOnce(&mut RealStorage<Bytes>),
    ) -> T {
        let theirs = self.guest.clone();
        let thread = loom::thread::spawn(move || guest(&theirs));
        cp(&mut self.cp);
        let outcome = thread.join().expect("the guest's side does not panic");
        self.cp.tick(0);
        self.cp.assert_invariants();
        outcome
    }

    pub fn contents(&mut self, page: Page) -> Option<u64> {
        self.cp
            .page_in(GUEST, page, 0)
            .expect("xstor does not fail");
        self.guest.load(page)
    }
}
