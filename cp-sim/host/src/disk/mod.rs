//! Minidisk I/O, between guest storage and image files, the cache or V-DISKs.
//!
//! A request first waits for its pages to be paged in. Then its bytes move, at once from the cache
//! or a V-DISK, and otherwise through a worker thread. Its completion waits for the modelled disk.

mod image;
mod locks;
mod paging;
mod qcow2;
mod request;
mod transfer;
mod virtual_disk;
mod workers;

pub use image::identify;
pub use paging::bring_in_pages;
pub use transfer::finish_host_io;

use crate::live::Cp;
use anyhow::{Result, ensure};
use cp_control::{DiskDefinition, Medium};
use cp_core::{GuestId, Micros, PAGE_BYTES};
use cp_link::{DiskOperation, DiskRequest, ToGuest};
use image::{Claim, Images};
use request::Request;
use rustix::io::Errno;
use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::path::PathBuf;
use std::rc::Rc;
use virtual_disk::{VirtualDisk, VirtualDisks};
use workers::{Workers, with_patience};

/// What the disks of all guests share.
pub struct Disks {
    images: Images,
    virtual_disks: VirtualDisks,
    pub workers: Workers,
    /// Guests with a disk that has been detached, and that a worker may still be using.
    detaching: Vec<GuestId>,
}

/// One guest's disks, and its requests.
#[derive(Default)]
pub struct Minidisks {
    /// A disk's place here is its handle, so one that is detached stays.
    disks: Vec<Minidisk>,
    /// Requests that wait for pages, by how many they lack and their tag.
    paging: BTreeMap<(usize, u64), Request>,
    /// When to go on with the first of those.
    pub paging_due: Option<Micros>,
    /// Since when it has been held back for lack of frames.
    held_back_since: Option<Micros>,
    /// By the time at which the modelled disk ends them, and their tag.
    pub completions: BTreeMap<(Micros, u64), ToGuest>,
}

struct Minidisk {
    definition: DiskDefinition,
    store: Store,
    is_detached: bool,
    /// Requests that wait for the host. A worker has the first since `busy_since`.
    queue: VecDeque<Request>,
    busy_since: Option<Micros>,
}

#[derive(Clone)]
enum Store {
    File(Rc<Claim>),
    Virtual(Rc<VirtualDisk>),
    Gone,
}

impl Disks {
    pub fn new(temporary_directory: PathBuf) -> io::Result<Self> {
        Ok(Self {
            images: Images::new(temporary_directory),
            virtual_disks: VirtualDisks::default(),
            workers: Workers::new()?,
            detaching: Vec::new(),
        })
    }
}

impl Minidisk {
    fn open(cp: &mut Cp, id: GuestId, definition: &DiskDefinition) -> Result<Self> {
        let store = match definition.medium {
            Medium::VDisk => Store::Virtual(virtual_disk::attach(cp, id, definition)?),
            _ => Store::File(cp.engine.disks.images.attach(definition)?.into()),
        };
        Ok(Self {
            definition: definition.clone(),
            store,
            is_detached: false,
            queue: VecDeque::new(),
            busy_since: None,
        })
    }
}

impl Minidisks {
    pub fn attach(cp: &mut Cp, id: GuestId, definitions: &[DiskDefinition]) -> Result<Self> {
        forget_unused(cp);
        let disks = definitions.iter().map(|each| Minidisk::open(cp, id, each));
        Ok(Self {
            disks: disks.collect::<Result<_>>()?,
            ..Self::default()
        })
    }

    fn index_of(&self, device: u16) -> Option<usize> {
        let is_wanted = |disk: &Minidisk| disk.definition.device == device && !disk.is_detached;
        self.disks.iter().position(is_wanted)
    }

    /// Lets go of the detached disks whose requests have ended. Returns whether that was all.
    fn close_detached(&mut self) -> bool {
        let mut are_all_closed = true;
        for disk in self.disks.iter_mut().filter(|disk| disk.is_detached) {
            match disk.queue.is_empty() && disk.busy_since.is_none() {
                true => disk.store = Store::Gone,
                false => are_all_closed = false,
            }
        }
        are_all_closed
    }

    pub fn file_id(&self, device: u16) -> Option<(u64, u64)> {
        match &self.disks[self.index_of(device)?].store {
            Store::File(claim) => Some(claim.file_id()),
            _ => None,
        }
    }

    pub fn caching(&mut self, device: u16) -> Option<&mut bool> {
        let index = self.index_of(device)?;
        Some(&mut self.disks[index].definition.cached)
    }

    pub fn has_boot_record(&self, device: u16) -> io::Result<bool> {
        let disk = &self.disks[self.index_of(device).ok_or(Errno::NODEV)?];
        let Store::File(claim) = &disk.store else {
            return Ok(false);
        };
        let (file, start) = (claim.file.clone(), disk.definition.offset_bytes);
        with_patience(move || {
            let mut magic = [0; 4];
            file.read(&mut magic, start).map(|()| &magic == b"zIPL")
        })
    }

    pub fn busy_since(&self) -> Option<Micros> {
        self.disks.iter().filter_map(|disk| disk.busy_since).min()
    }

    pub fn next_due(&self) -> Option<Micros> {
        let completion = self.completions.keys().next().map(|(at, _)| *at);
        completion.into_iter().chain(self.paging_due).min()
    }
}

/// Gives a running guest another disk, and returns its handle.
pub fn attach(cp: &mut Cp, id: GuestId, definition: &DiskDefinition) -> Result<usize> {
    forget_unused(cp);
    let handle = minidisks(cp, id).disks.len();
    ensure!(
        handle <= u16::MAX.into(),
        "it has attached too many disks; log it off and on"
    );
    let disk = Minidisk::open(cp, id, definition)?;
    minidisks(cp, id).disks.push(disk);
    Ok(handle)
}

/// Returns the disk's handle. A part that the host already has still ends, and the rest fail.
pub fn detach(cp: &mut Cp, id: GuestId, device: u16) -> usize {
    let disks = minidisks(cp, id);
    let handle = disks.index_of(device).expect("the guest has the disk");
    disks.disks[handle].is_detached = true;
    cp.engine.disks.detaching.push(id);
    handle
}

/// Frees what CP held for the disks whose last link has gone.
pub fn forget_unused(cp: &mut Cp) {
    for id in std::mem::take(&mut cp.engine.disks.detaching) {
        if (cp.guest_mut(id)).is_some_and(|guest| !guest.link.disks.close_detached()) {
            cp.engine.disks.detaching.push(id);
        }
    }
    for image in cp.engine.disks.images.take_unused() {
        cp.storage.forget_image(image);
    }
    virtual_disk::forget_unused(cp);
}

fn minidisks(cp: &mut Cp, id: GuestId) -> &mut Minidisks {
    &mut cp.guest_mut(id).expect("the guest is logged on").link.disks
}

pub fn start_request(cp: &mut Cp, id: GuestId, request: DiskRequest) {
    let disk = minidisks(cp, id).disks.get(usize::from(request.handle));
    let (tag, device) = (request.tag, disk.map_or(0, |disk| disk.definition.device));
    if disk.is_some_and(|disk| disk.is_detached) {
        // No cause for a warning: Linux has not heard yet, or QEMU flushes as it closes the disk.
        return refuse(cp, id, tag);
    }
    match admit(cp, id, request) {
        Ok(request) => paging::start(cp, id, request),
        Err(error) => fail(cp, id, tag, device, &error),
    }
}

fn admit(cp: &mut Cp, id: GuestId, request: DiskRequest) -> io::Result<Request> {
    let disks = minidisks(cp, id);
    let index = usize::from(request.handle);
    let definition = &disks.disks.get(index).ok_or(Errno::NODEV)?.definition;
    let length: u64 = request.extents.iter().map(|extent| extent.length).sum();
    if request.offset.saturating_add(length) > definition.size_bytes {
        return Err(Errno::INVAL.into());
    }
    if request.operation == DiskOperation::Write && !definition.writable {
        return Err(Errno::ROFS.into());
    }
    let swapped = u64::from(definition.swap) * length / PAGE_BYTES as u64;
    let start = definition.offset_bytes + request.offset;
    let counters = cp.storage.counters_mut(id);
    match request.operation {
        DiskOperation::Read => {
            counters.disk_reads += 1;
            counters.guest_swap_in += swapped;
        }
        DiskOperation::Write => {
            counters.disk_writes += 1;
            counters.guest_swap_out += swapped;
        }
        DiskOperation::Flush => {}
    }
    Ok(Request::new(request, index, start..start + length))
}

/// Answers a request whose bytes have all moved, or that has failed.
fn conclude(cp: &mut Cp, id: GuestId, request: Request, outcome: io::Result<()>) {
    let (tag, now) = (request.tag, cp.now());
    if let Err(error) = outcome {
        let device = minidisks(cp, id).disks[request.disk].definition.device;
        return fail(cp, id, tag, device, &error);
    }
    let done = ToGuest::DiskDone {
        tag,
        error: 0,
        took_frames: request.took_frames,
    };
    let guest = cp.guest_mut(id).expect("the guest is logged on");
    match request.done_at > now {
        true => {
            _ = guest
                .link
                .disks
                .completions
                .insert((request.done_at, tag), done)
        }
        false => guest.send(done),
    }
}

fn refuse(cp: &mut Cp, id: GuestId, tag: u64) {
    cp.guest_mut(id)
        .expect("the guest is logged on")
        .send(ToGuest::DiskDone {
            tag,
            error: Errno::IO.raw_os_error(),
            took_frames: false,
        });
}

fn fail(cp: &mut Cp, id: GuestId, tag: u64, device: u16, error: &io::Error) {
    refuse(cp, id, tag);
    cp.warn(format!(
        "I/O error on {}'s minidisk {device:04X}: {error}",
        cp.userid(id)
    ));
}
