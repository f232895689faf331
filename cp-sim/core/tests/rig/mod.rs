//! CP and its guests in one thread, with one number standing for each page's bytes.

#![allow(dead_code, unused_imports, reason = "each test file uses a part")]

mod memory;
mod tlb;

use cp_control::{
    AgeList, AgeListSize, DeviceModel, KsmRun, KsmSettings, Level, Sample, UserSample,
};
use cp_core::*;
pub use memory::{CHECKSUM_PERIOD, Memory};
use proptest::prelude::*;
use std::collections::BTreeMap;
pub use tlb::Entry;
use tlb::{CopyOnWrite, Tlb};

pub const GUEST: GuestId = GuestId(0);
pub const OTHER: GuestId = GuestId(1);
pub const GUEST_PAGES: Page = 600;

pub fn config(frames: u64, xstor_pages: u64, paging_pages: u64) -> Config {
    let devices = DeviceModel {
        delay: true,
        paging_volumes: 2,
        user_volumes: 2,
        overlap: 1,
        io_ms: 12.0,
        page_ms: 0.1,
        block_pages: 8,
    };
    Config {
        level: Level::Five,
        frames,
        xstor_pages,
        paging_pages,
        mdc: true,
        mdc_arbiter: false,
        cp_storage: false,
        devices,
        inject: None,
    }
}

pub fn at_level_7(config: Config) -> Config {
    Config {
        level: Level::Seven,
        xstor_pages: 0,
        ..config
    }
}

pub fn age_lists() -> impl Strategy<Value = AgeList> {
    let mostly = || prop::bool::weighted(0.8);
    (0..30u64, mostly(), mostly()).prop_map(|(pages, early_writes, keep_slot)| AgeList {
        size: AgeListSize::Pages(pages),
        early_writes,
        keep_slot,
    })
}

pub struct Rig {
    pub cp: RealStorage<Memory>,
    pub now: Micros,
    guests: BTreeMap<GuestId, GuestStorage>,
    tlb: Tlb,
}

impl Rig {
    pub fn new(config: Config) -> Self {
        let pool = FramePool::new(private_cells(FramePool::CELLS));
        let mut rig = Self {
            cp: RealStorage::new(config, pool, Memory::default()),
            now: 0,
            guests: BTreeMap::new(),
            tlb: Tlb::new(),
        };
        rig.logon(GUEST);
        rig.logon(OTHER);
        rig
    }

    pub fn roomy() -> Self {
        Self::new(config(4096, 4096, 4096))
    }

    pub fn logon(&mut self, id: GuestId) {
        let table = PageTable::new(
            private_cells(PageTable::cells_for(GUEST_PAGES)),
            GUEST_PAGES,
        );
        self.cp.add_guest(id, table.clone());
        let pause = || panic!("a page was left busy");
        self.guests.insert(
            id,
            GuestStorage {
                table,
                pool: self.cp.pool().clone(),
                pause,
            },
        );
    }

    pub fn logoff(&mut self, id: GuestId) {
        self.cp.remove_guest(id);
        self.guests.remove(&id);
        self.tlb.retain(|key, _| key.0 != id);
    }

    pub fn guest(&self, id: GuestId) -> &GuestStorage {
        &self.guests[&id]
    }

    pub fn state(&self, id: GuestId, page: Page) -> &'static str {
        self.guest(id).table.get(page).name()
    }

    fn touch(&mut self, id: GuestId, page: Page, store: bool) -> Result<Entry, Touch> {
        loop {
            match self.guest(id).touch(page, store) {
                Touch::Resident {
                    writable,
                    shared: false,
                } => return Ok(Entry::Own { writable }),
                Touch::Resident { .. } if store || self.cp.pool().unmerging() => {
                    let (memory, tlb) = (&mut self.cp.backing, &mut self.tlb);
                    self.guests[&id].unshare(page, &mut CopyOnWrite { id, memory, tlb });
                }
                Touch::Resident { .. } => {
                    let frame = self.guest(id).table.shared_frame(page);
                    return Ok(Entry::Shared(frame.unwrap()));
                }
                Touch::Filled { writable } => {
                    assert_eq!(
                        self.cp.backing.frames.insert((id, page), 0),
                        None,
                        "an old frame"
                    );
                    return Ok(Entry::Own { writable });
                }
                Touch::Preserved { .. } => {
                    if let PageIn::ReadyAt(at) = self.cp.page_in(id, page, self.now).unwrap() {
                        self.now = at;
                    }
                }
                refused => return Err(refused),
            }
        }
    }

    pub fn read(&mut self, id: GuestId, page: Page) -> Result<u64, Touch> {
        let entry = self.touch(id, page, false)?;
        Ok(self.read_through(entry, id, page))
    }

    /// As a CPU does: it touches the page only if its TLB does not allow the access.
    fn translate(&mut self, id: GuestId, page: Page, store: bool) -> Result<Entry, Touch> {
        let entry = match self.tlb.get(&(id, page)) {
            Some(&entry) if !store || entry == (Entry::Own { writable: true }) => entry,
            _ => self.touch(id, page, store)?,
        };
        self.tlb.insert((id, page), entry);
        Ok(entry)
    }

    pub fn cpu_read(&mut self, id: GuestId, page: Page) -> Result<u64, Touch> {
        let entry = self.translate(id, page, false)?;
        Ok(self.read_through(entry, id, page))
    }

    pub fn cpu_write(&mut self, id: GuestId, page: Page, value: u64) -> bool {
        let stored = self.translate(id, page, true).is_ok();
        if stored {
            *self.cp.backing.frames.get_mut(&(id, page)).unwrap() = value;
        }
        stored
    }

    /// As a device does. What it returns stays good for `read_through` until `unpin`.
    pub fn pin_for_reading(&mut self, id: GuestId, page: Page) -> Result<Entry, Touch> {
        let entry = self.touch(id, page, false)?;
        self.guest(id).pin(page);
        Ok(entry)
    }

    /// As CP does for a disk read: it pages in, and stores without a touch.
    pub fn store_into_pinned(&mut self, id: GuestId, page: Page, value: u64) {
        while let PageIn::ReadyAt(at) = self.cp.page_in(id, page, self.now).unwrap() {
            self.now = at;
        }
        *self.cp.backing.frames.get_mut(&(id, page)).unwrap() = value;
    }

    pub fn read_through(&self, entry: Entry, id: GuestId, page: Page) -> u64 {
        match entry {
            Entry::Own { .. } => self.cp.backing.frames[&(id, page)],
            Entry::Shared(frame) => self.cp.backing.shared[&frame],
        }
    }

    pub fn set_ksm(&mut self, run: KsmRun) {
        self.cp.set_ksm(KsmSettings {
            run: Some(run),
            ..KsmSettings::default()
        });
    }

    /// Lets the scanner work for one of its batches.
    pub fn scan_batch(&mut self) {
        while let Some(at) = self.cp.scan(self.now) {
            if std::mem::replace(&mut self.now, at) < at {
                return;
            }
        }
    }

    pub fn full_scan(&mut self) {
        let scans = self.sample().ksm.full_scans;
        while self.sample().ksm.full_scans == scans {
            self.scan_batch();
        }
    }

    /// False if the page raised an exception.
    pub fn write(&mut self, id: GuestId, page: Page, value: u64) -> bool {
        let stored = self.touch(id, page, true).is_ok();
        if stored {
            self.cp.backing.frames.insert((id, page), value);
        }
        stored
    }

    pub fn release(&mut self, id: GuestId, page: Page) {
        let frames = &mut self.cp.backing.frames;
        let mut zeroes = Stopped(|page| _ = frames.insert((id, page), 0));
        self.guests[&id].release(page..page + 1, cp_core::Reason::Diagnose, &mut zeroes);
        if !self.guests[&id].table.get(page).is_resident() {
            frames.remove(&(id, page));
        }
        self.tlb.remove(&(id, page));
    }

    /// Starts an epoch, in which every guest empties its TLBs.
    pub fn purge(&mut self) {
        self.tick();
        for id in self.guests.keys().copied().collect::<Vec<_>>() {
            self.purge_guest(id);
        }
    }

    pub fn tick(&mut self) {
        self.now += 1000;
        self.cp.tick(self.now);
    }

    pub fn purge_guest(&mut self, id: GuestId) {
        self.tlb.retain(|key, _| key.0 != id);
        self.guest(id).table.note_purged(self.cp.pool().epoch());
    }

    pub fn steal(&mut self, id: GuestId, page: Page) {
        self.purge();
        assert!(matches!(
            self.cp.steal_range(id, page..page + 1, self.now),
            Progress::Enough
        ));
    }

    /// Steals, waiting for the paging volumes, until there is enough or something is in the way.
    pub fn replenish(&mut self) -> Progress {
        loop {
            self.cp.age(self.now);
            match self.cp.replenish(self.now) {
                Progress::More => {}
                Progress::BusyUntil(at) => self.now = at,
                end => return end,
            }
        }
    }

    pub fn cache(&mut self, track: u64) {
        let key = TrackKey { image: 1, track };
        match self.cp.find_track(key) {
            Some((slot, _)) => assert_eq!(self.cp.backing.tracks[&slot], track),
            None => {
                if let Some(slot) = self.cp.admit_track(key, self.now, self.now) {
                    assert_eq!(
                        self.cp.backing.tracks.insert(slot, track),
                        None,
                        "a slot in use"
                    );
                }
            }
        }
    }

    pub fn sample(&self) -> Sample {
        let mut sample = Sample::default();
        self.cp.describe(&mut sample);
        sample
    }

    pub fn user(&self, id: GuestId) -> UserSample {
        let mut user = UserSample::default();
        self.cp.describe_guest(id, true, &mut user);
        user
    }

    /// How many places in storage and xstor hold this value.
    pub fn bytes_of(&self, value: u64) -> usize {
        let memory = &self.cp.backing;
        memory
            .frames
            .values()
            .chain(memory.shared.values())
            .chain(memory.xstor.values())
            .filter(|held| **held == value)
            .count()
    }

    /// Pages that have been written to paging space or read from it, and not changed since.
    pub fn unchanged_pages(&self, id: GuestId) -> usize {
        let table = &self.guest(id).table;
        let is_unchanged = |page: &Page| table.get(*page).is_written();
        (0..GUEST_PAGES).filter(is_unchanged).count()
    }

    /// Frames are conserved, each has one owner, and CP's books agree with what is really held.
    pub fn check(&self) {
        self.cp.assert_invariants();
        let (
            memory,
            Sample {
                storage, mdc, ksm, ..
            },
        ) = (&self.cp.backing, self.sample());
        let held = (memory.frames.len() + memory.shared.len()) as u64 + mdc.storage_pages;
        assert_eq!(ksm.frames, memory.shared.len() as u64);
        assert_eq!(
            storage.free_frames + (held + storage.cp_frames) as i64,
            storage.frames as i64
        );
        assert_eq!(
            memory.tracks.len() as u64 * TRACK_PAGES,
            mdc.storage_pages + mdc.xstor_pages
        );
        assert!(memory.xstor.len() as u64 + mdc.xstor_pages <= storage.xstor_pages.max(32));
        assert!(storage.paging_used <= storage.paging_pages);
        let on_host = memory.blocks.values().flatten().flatten().count();
        assert!(
            on_host as u64 <= storage.paging_pages,
            "the paging file is too large"
        );
        let (mut resident, mut in_xstor, mut shared) = (0, 0, 0);
        for (&id, guest) in &self.guests {
            for page in 0..GUEST_PAGES {
                let word = guest.table.get(page);
                assert!(
                    STATES.contains(&word.essa_result()),
                    "{id:?} page {page} is {word:?}"
                );
                assert_eq!(
                    word.has_own_frame(),
                    memory.frames.contains_key(&(id, page))
                );
            }
            let user = self.user(id);
            assert!(user.xstor_pages + user.dasd_pages >= user.census.unwrap().stable_preserved);
            resident += user.resident_pages;
            in_xstor += user.xstor_pages;
            assert!(user.shared_pages >= user.census.unwrap().shared);
            shared += user.shared_pages;
        }
        assert_eq!(shared, ksm.pages_shared + ksm.pages_sharing);
        let has_xstor = self.sample().storage.xstor_pages > 0;
        let in_slots = memory.xstor.len() as u64 * u64::from(has_xstor);
        assert_eq!((resident, in_xstor), (memory.frames.len() as u64, in_slots));
    }
}

const STATES: [u8; 8] = [0x0, 0x2, 0x3, 0x4, 0x7, 0x8, 0xc, 0xf];

/// Releases with the CPUs stopped, and calls the function for each page that it erases.
struct Stopped<F>(F);

impl<F: FnMut(Page)> cp_core::Releaser for Stopped<F> {
    fn cpus_stopped(&self) -> bool {
        true
    }

    fn erase(&mut self, pages: std::ops::Range<Page>) {
        pages.for_each(&mut self.0);
    }
}
