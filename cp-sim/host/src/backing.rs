//! Where the live engine keeps bytes: memory files, shared frames, two arenas and the paging file.

use crate::arena::Arena;
use crate::direct::DirectFile;
use crate::paging_file::PagingFile;
use anyhow::Context;
use cp_control::Definition;
use cp_core::{
    Backing, Block, Cause, Change, GuestId, PAGE_BYTES, Page, SharedFrame, TRACK_PAGES,
    TRANSIT_BLOCKS, TrackSlot, XstorSlot, shared_frames_for,
};
use cp_nucleus::{MAX_BLOCK_PAGES, Recorder};
use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::time::Instant;
use xxhash_rust::xxh3::xxh3_64;

pub const TRACK_BYTES: usize = TRACK_PAGES as usize * PAGE_BYTES;

pub struct GuestMemory {
    pub file: File,
    pub recorder: Recorder,
}

pub struct HostBacking {
    pub guests: HashMap<GuestId, GuestMemory>,
    pub shared_frames: File,
    pub tracks: Arena,
    pub started: Instant,
    xstor: Arena,
    pub paging: PagingFile,
}

fn offset_of(page: Page) -> u64 {
    u64::from(page) * PAGE_BYTES as u64
}

fn read_page(memory: &File, page: Page) -> io::Result<[u8; PAGE_BYTES]> {
    let mut bytes = [0; PAGE_BYTES];
    memory.read_exact_at(&mut bytes, offset_of(page))?;
    Ok(bytes)
}

impl HostBacking {
    pub fn new(definition: &Definition) -> anyhow::Result<Self> {
        let directory = &definition.paging_directory;
        let file = DirectFile::temporary(directory)
            .with_context(|| format!("cannot make a paging file in {}", directory.display()))?;
        // One more for an early write.
        let transit_pages = (TRANSIT_BLOCKS + 1) * u64::from(MAX_BLOCK_PAGES);
        let mut xstor = Arena::new(PAGE_BYTES);
        xstor
            .make((definition.xstor_pages + transit_pages) as u32)
            .context("cannot map xstor")?;
        Ok(Self {
            guests: HashMap::new(),
            shared_frames: cp_link::create_memory(
                "cpsim-shared-frames",
                shared_frames_for(definition.storage_pages) * PAGE_BYTES as u64,
            )?,
            tracks: Arena::new(TRACK_BYTES),
            started: Instant::now(),
            xstor,
            paging: PagingFile::new(file, definition.devices.block_pages as usize * PAGE_BYTES)?,
        })
    }

    pub fn guest(&mut self, id: GuestId) -> &mut GuestMemory {
        self.guests.get_mut(&id).expect("the guest is logged on")
    }

    /// QEMU maps this, so a stray store faults instead of changing other guests' pages.
    pub fn shared_frames_for_reading(&self) -> io::Result<File> {
        File::open(format!("/proc/self/fd/{}", self.shared_frames.as_raw_fd()))
    }

    /// The states are in the form of ESSA's result.
    pub fn record(&mut self, id: GuestId, page: Page, states: (u8, u8), cause: &'static str) {
        let started = self.started;
        self.guest(id)
            .recorder
            .record(page, states, cause, || started.elapsed().as_secs_f64());
    }
}

impl Backing for HostBacking {
    fn drop_frames(&mut self, guest: GuestId, pages: Range<Page>) {
        cp_link::erase_pages(&self.guest(guest).file, pages);
    }

    fn copy_to_xstor(&mut self, guest: GuestId, page: Page, slot: XstorSlot) -> io::Result<()> {
        self.guests[&guest]
            .file
            .read_exact_at(self.xstor.slot(slot.0), offset_of(page))
    }

    fn copy_from_xstor(&mut self, slot: XstorSlot, guest: GuestId, page: Page) -> io::Result<()> {
        self.guests[&guest]
            .file
            .write_all_at(self.xstor.slot(slot.0), offset_of(page))
    }

    fn drop_xstor(&mut self, slot: XstorSlot) {
        self.xstor.erase(slot.0);
    }

    fn write_block(&mut self, block: Block, slots: &[XstorSlot]) -> io::Result<()> {
        let room = self.paging.block_to_write(block)?;
        for (bytes, slot) in room.chunks_mut(PAGE_BYTES).zip(slots) {
            bytes.copy_from_slice(self.xstor.slot(slot.0));
        }
        room[slots.len() * PAGE_BYTES..].fill(0);
        Ok(())
    }

    fn read_block(
        &mut self,
        block: Block,
        guest: GuestId,
        pages: &[Option<Page>],
    ) -> io::Result<()> {
        let length = pages
            .iter()
            .rposition(Option::is_some)
            .map_or(0, |last| last + 1)
            * PAGE_BYTES;
        let contents = self.paging.read(block, length)?;
        for (bytes, page) in contents.chunks(PAGE_BYTES).zip(pages) {
            if let Some(page) = *page {
                self.guests[&guest]
                    .file
                    .write_all_at(bytes, offset_of(page))?;
            }
        }
        Ok(())
    }

    fn trim_block(&mut self, block: Block, slots: Range<usize>) {
        self.paging
            .trim(block, slots.start * PAGE_BYTES..slots.end * PAGE_BYTES);
    }

    fn make_track(&mut self, slot: TrackSlot) -> bool {
        self.tracks.make(slot.0).is_ok()
    }

    fn drop_track(&mut self, slot: TrackSlot) {
        self.tracks.erase(slot.0);
    }

    fn checksum(&mut self, guest: GuestId, page: Page) -> u64 {
        read_page(&self.guests[&guest].file, page).map_or(0, |bytes| xxh3_64(&bytes))
    }

    fn matches_shared(&mut self, guest: GuestId, page: Page, frame: SharedFrame) -> bool {
        let own = read_page(&self.guests[&guest].file, page);
        let shared = read_page(&self.shared_frames, frame.0);
        matches!((&own, &shared), (Ok(own), Ok(shared)) if own == shared)
    }

    fn copy_to_shared(&mut self, guest: GuestId, page: Page, frame: SharedFrame) -> io::Result<()> {
        let bytes = read_page(&self.guests[&guest].file, page)?;
        self.shared_frames.write_all_at(&bytes, offset_of(frame.0))
    }

    fn copy_from_shared(
        &mut self,
        frame: SharedFrame,
        guest: GuestId,
        page: Page,
    ) -> io::Result<()> {
        let bytes = read_page(&self.shared_frames, frame.0)?;
        self.guests[&guest]
            .file
            .write_all_at(&bytes, offset_of(page))
    }

    fn drop_shared(&mut self, frame: SharedFrame) {
        cp_link::erase_pages(&self.shared_frames, frame.0..frame.0 + 1);
    }

    fn observe(&mut self, guest: GuestId, page: Page, change: Change, cause: Cause) {
        self.record(
            guest,
            page,
            (change.old.essa_result(), change.new.essa_result()),
            cause.name(),
        );
    }
}
