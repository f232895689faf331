//! CP's side: one pool of real storage, the tiers behind it, and the guests that share them.

mod arbiter;
mod cache;
mod cap;
mod choice;
mod early_writes;
mod invariants;
mod locking;
mod merging;
mod own;
mod paging;
mod reading;
mod replenish;
mod scanner;
mod steal;

pub use merging::shared_frames_for;
pub use paging::{PageIn, TRANSIT_BLOCKS};
pub use reading::{DiskRead, Movement, tracks_of};
pub use replenish::Progress;

use crate::by_guest::ByGuest;
use crate::dasd::Dasd;
use crate::mdc::Mdc;
use crate::shared_frames::MergeRecords;
use crate::table::Hint;
use crate::volumes::Volumes;
use crate::xstor::Xstor;
use crate::{Backing, Content, FramePool, GuestId, Micros, Page, PageTable, PageWord, Usage};
use arbiter::Arbiter;
use choice::Order;
use cp_control::{
    Counters, DeviceModel, Injection, LastUsed, Level, Limits, MdcSample, PageReport, Place,
    Sample, StorageSample, UserSample,
};
use merging::Merges;
use own::OwnStorage;
use paging::Saved;
use rangemap::RangeSet;
use scanner::Scanner;
use std::collections::BTreeMap;

/// A page belongs to the working set for this long after a reference.
const WORKING_SET_MS: u64 = 10_000;

fn last_used_s(word: PageWord) -> f64 {
    word.referenced() as f64 / 1000.0
}

#[derive(Clone, Copy, Debug)]
pub struct Config {
    pub level: Level,
    pub frames: u64,
    pub xstor_pages: u64,
    pub paging_pages: u64,
    pub mdc: bool,
    pub mdc_arbiter: bool,
    /// CP's own tables take frames.
    pub cp_storage: bool,
    pub devices: DeviceModel,
    pub inject: Option<Injection>,
}

struct Guest {
    table: PageTable,
    /// Where each page's saved copy is. It is stale unless the page is preserved or written.
    saved: Vec<u32>,
    merge_records: MergeRecords,
    dasd_pages: u64,
    kept_slots: u64,
    locked: RangeSet<Page>,
    reserved_pages: u64,
    /// The megabytes that it was using when CP last counted them.
    segments: u64,
    /// These pages are a V-DISK of that user. Only CP touches them, so no TLB holds them.
    disk_of: Option<GuestId>,
    /// Frames that count as free although this guest holds them.
    excused_frames: i64,
    counters: Counters,
}

impl Guest {
    fn has_let_go(&self, page: Page, epoch: u64) -> bool {
        (self.table).has_let_go(page, epoch, self.locked.contains(&page))
    }

    /// How many pages of the class its reservation lets CP steal.
    fn exposed_pages(&self, class: Usage) -> usize {
        let held = self.table.resident() + self.merge_records.shared_pages.cast_signed();
        match class {
            Usage::Unused => usize::MAX,
            _ => (held - self.reserved_pages.cast_signed()).max(0) as usize,
        }
    }

    fn is_protected(&self, class: Usage) -> bool {
        self.exposed_pages(class) == 0
    }
}

pub struct RealStorage<B> {
    pub backing: B,
    config: Config,
    pool: FramePool,
    guests: ByGuest<Guest>,
    order: Order,
    /// Frames fell below the low mark, and have not reached the high mark since.
    replenishing: bool,
    /// Limits on resident pages. Few guests have one.
    caps: BTreeMap<GuestId, u64>,
    xstor: Xstor,
    dasd: Dasd,
    mdc: Mdc,
    arbiter: Arbiter,
    own: OwnStorage,
    merges: Merges,
    scanner: Scanner,
    user_volumes: Volumes,
    last_used_s: LastUsed,
    discard_age: Micros,
}

impl<B: Backing> RealStorage<B> {
    pub fn new(config: Config, pool: FramePool, backing: B) -> Self {
        pool.advance_epoch(1);
        let mut storage = Self {
            backing,
            config: Config {
                frames: 0,
                ..config
            },
            pool,
            guests: ByGuest::default(),
            order: Order::new(&config),
            replenishing: false,
            caps: BTreeMap::new(),
            xstor: Xstor::default(),
            dasd: Dasd::new(&config.devices, config.paging_pages),
            mdc: Mdc::new(config.mdc),
            arbiter: Arbiter::default(),
            own: OwnStorage::default(),
            merges: Merges::new(config.frames),
            scanner: Scanner::new(),
            user_volumes: Volumes::new(&config.devices, config.devices.user_volumes),
            last_used_s: LastUsed::default(),
            discard_age: 0,
        };
        storage.set_frames(config.frames);
        storage
    }

    pub fn pool(&self) -> &FramePool {
        &self.pool
    }

    pub fn frames(&self) -> u64 {
        self.config.frames
    }

    /// Without those of CP's own tables.
    pub fn pageable_frames(&self) -> u64 {
        self.config.frames - self.own.frames
    }

    /// Changes the size of real storage. What no longer fits goes at the next `replenish`.
    pub fn set_frames(&mut self, frames: u64) {
        self.pool
            .add_free(frames.cast_signed() - self.config.frames.cast_signed());
        self.pool
            .set_low_mark((frames / 128).clamp(4, 8192).cast_signed());
        self.config.frames = frames;
        self.take_own_frames();
    }

    pub fn set_disk_delay(&mut self, on: bool) {
        self.config.devices.delay = on;
        self.dasd.volumes.delay = on;
        self.user_volumes.delay = on;
    }

    pub fn add_guest(&mut self, id: GuestId, table: PageTable) {
        let saved = vec![0; table.pages() as usize];
        let counters = Counters::default();
        self.guests.insert(
            id,
            Guest {
                table,
                saved,
                merge_records: MergeRecords::default(),
                dasd_pages: 0,
                kept_slots: 0,
                locked: RangeSet::new(),
                reserved_pages: 0,
                segments: 0,
                disk_of: None,
                excused_frames: 0,
                counters,
            },
        );
    }

    /// A V-DISK is paged like a guest, and goes with `remove_guest`. Its id is above any user's.
    pub fn add_virtual_disk(&mut self, id: GuestId, table: PageTable, owner: GuestId) {
        self.add_guest(id, table);
        self.guest_mut(id).disk_of = Some(owner);
    }

    /// What has happened to the pages of a user's V-DISKs.
    pub fn virtual_disk_counters(&self, owner: GuestId) -> Counters {
        let disks = self
            .guests
            .iter()
            .rev()
            .take_while(|(_, disk)| disk.disk_of.is_some());
        let mut counters = Counters::default();
        for (id, _) in disks.filter(|(_, disk)| disk.disk_of == Some(owner)) {
            counters += self.counters(id);
        }
        counters
    }

    /// A guest that does not purge keeps its frames from being stolen. While it is excused, as many
    /// others stand in for them, beyond the size of real storage. Returns how many.
    pub fn excuse(&mut self, id: GuestId, excused: bool) -> u64 {
        let guest = self.guest_mut(id);
        let held =
            |(_, word): &(Page, PageWord)| word.has_own_frame() && !guest.table.may_steal(*word);
        let frames = match excused {
            true => guest
                .table
                .resident_in(0..guest.table.pages())
                .filter(held)
                .count() as i64,
            false => 0,
        };
        let before = std::mem::replace(&mut guest.excused_frames, frames);
        self.pool.add_free(frames - before);
        frames.cast_unsigned()
    }

    /// Negative while guests hold more than real storage has.
    pub fn free_frames(&self) -> i64 {
        self.pool.free()
            - self
                .guests
                .values()
                .map(|guest| guest.excused_frames)
                .sum::<i64>()
    }

    /// Takes back the frames and slots of a guest that has stopped for good.
    pub fn remove_guest(&mut self, id: GuestId) -> Counters {
        self.excuse(id, false);
        let table = self.guests[&id].table.clone();
        self.drop_all_saved(id, 0..table.pages());
        self.forget_merges(id);
        self.backing.drop_frames(id, 0..table.pages());
        self.pool.add_free(table.resident());
        self.order.forget(id);
        let counters = self.counters(id);
        self.guests.remove(&id);
        self.caps.remove(&id);
        counters
    }

    fn guest_mut(&mut self, id: GuestId) -> &mut Guest {
        self.guests.get_mut(&id).expect("the guest is logged on")
    }

    pub fn set_reserved(&mut self, id: GuestId, pages: u64) {
        self.guest_mut(id).reserved_pages = pages;
    }

    /// Starts a new epoch, and frees the saved copies and shared frames that guests have given up.
    pub fn tick(&mut self, now: Micros) {
        self.pool.advance_epoch(now / 1000);
        for disk in self.guests.values().filter(|guest| guest.disk_of.is_some()) {
            disk.table.note_purged(self.pool.epoch());
        }
        self.sweep();
        self.settle_merges();
        self.count_own_storage();
        self.arbitrate(now);
    }

    fn sweep(&mut self) {
        let (mut stale, mut unshared) = (Vec::new(), Vec::new());
        for (id, guest) in self.guests.iter() {
            guest.table.visit_hinted(Hint::Dropped, |pages| {
                for (pages, word) in guest.table.scan_stretches(pages) {
                    let needs_copy = word.content() == Content::Preserved || word.is_written();
                    if !needs_copy && self.has_any_saved(id, &pages) {
                        stale.push((id, pages.clone()));
                    }
                    if !word.is_shared() && guest.merge_records.shared_pages > 0 {
                        let merged =
                            pages.filter(|page| guest.merge_records.frame(*page).is_some());
                        unshared.extend(merged.map(|page| (id, page)));
                    }
                }
                false
            });
        }
        for (id, page) in unshared {
            self.leave_frame(id, page);
        }
        for (id, pages) in stale {
            self.drop_all_saved(id, pages);
        }
    }

    fn counters(&self, id: GuestId) -> Counters {
        let guest = &self.guests[&id];
        let mut counters = guest.counters;
        counters += guest.table.counters();
        counters
    }

    /// The guest that holds the most pages anywhere, with its V-DISKs. Paging space alone would
    /// name an idle one.
    pub fn largest_guest(&self) -> Option<GuestId> {
        let mut pages = BTreeMap::new();
        for (id, guest) in self.guests.iter() {
            let saved = guest.dasd_pages + self.xstor.used_by(id);
            *pages.entry(guest.disk_of.unwrap_or(id)).or_insert(0) +=
                saved.cast_signed() + guest.table.resident();
        }
        pages.retain(|id, _| self.guests.get(id).is_some());
        pages
            .into_iter()
            .max_by_key(|(_, pages)| *pages)
            .map(|(id, _)| id)
    }

    pub fn paging_volumes(&self) -> u32 {
        self.config.devices.paging_volumes
    }

    /// Paging space in use, and all of it.
    pub fn paging_use(&self) -> (u64, u64) {
        (self.dasd.used_pages(), self.dasd.capacity_pages())
    }

    /// Fills in what real storage knows of the system.
    pub fn describe(&self, sample: &mut Sample) {
        let within = |limits: Limits, size: u64| Limits {
            max_pages: limits.max_pages.min(size),
            ..limits
        };
        sample.storage = StorageSample {
            frames: self.config.frames,
            free_frames: self.free_frames(),
            cp_frames: self.own.frames,
            xstor_pages: self.config.xstor_pages,
            xstor_used: self.xstor_used().min(self.config.xstor_pages),
            paging_pages: self.dasd.capacity_pages(),
            paging_used: self.dasd.used_pages(),
            paging_high: self.dasd.high_pages,
            aging_pages: self.order.aging_pages(),
            last_used_s: self.last_used_s,
        };
        sample.level = self.config.level;
        sample.mdc = MdcSample {
            on: self.mdc.on,
            storage_pages: self.mdc.storage.pages(),
            xstor_pages: self.mdc.xstor.pages(),
            storage_limits: within(self.mdc.storage.limits, self.config.frames),
            xstor_limits: within(self.mdc.xstor.limits, self.config.xstor_pages),
        };
        sample.ksm = self.describe_ksm();
        sample.devices = self.config.devices;
        sample.paging_busy_s = self.dasd.volumes.busy_s();
        sample.user_disk_busy_s = self.user_volumes.busy_s();
    }

    /// Fills in what real storage knows of a guest, and adds to its counters.
    pub fn describe_guest(&self, id: GuestId, census: bool, sample: &mut UserSample) {
        let guest = &self.guests[&id];
        sample.resident_pages = guest.table.resident().max(0).cast_unsigned();
        sample.shared_pages = guest.merge_records.shared_pages;
        // Without xstor, its slots only gather a block that is on its way to DASD.
        (sample.xstor_pages, sample.dasd_pages) = match self.config.xstor_pages {
            0 => (0, guest.dasd_pages + self.xstor.used_by(id)),
            _ => (self.xstor.used_by(id), guest.dasd_pages),
        };
        sample.kept_slots = guest.kept_slots;
        sample.invalid_pages =
            (self.order.aging.as_ref()).map_or(0, |aging| aging.invalid_pages(id));
        sample.reserved_pages = guest.reserved_pages;
        sample.cap_pages = self.caps.get(&id).copied();
        sample.counters += self.counters(id);
        let working_epoch = self.pool.epoch().saturating_sub(WORKING_SET_MS);
        sample.census = census.then(|| guest.table.census(working_epoch));
    }

    pub fn describe_page(&self, id: GuestId, page: Page) -> PageReport {
        let word = self.guests[&id].table.get(page);
        let place = match (word.content(), self.saved(id, page)) {
            (Content::Zero, _) => Place::Nowhere,
            (Content::Preserved, Some(Saved::Xstor(_))) => Place::Xstor,
            (Content::Preserved, _) => Place::Dasd,
            _ if word.is_shared() => Place::Shared,
            _ => Place::Storage,
        };
        let idle_ms = (word.referenced() > 0).then(|| self.pool.epoch() - word.referenced());
        PageReport {
            state: word.name(),
            place,
            changed: word.changed(),
            pins: word.pins(),
            idle_ms,
        }
    }
}
