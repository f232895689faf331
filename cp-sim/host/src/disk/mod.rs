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
use anyhow::Result;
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
}

/// One guest's disks, and its requests.
#[derive(Default)]
pub struct Minidisks {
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
    /// Requests that wait for the host. A worker has the first since `busy_since`.
    queue: VecDeque<Request>,
    busy_since: Option<Micros>,
}

#[derive(Clone)]
enum Store {
    File(Rc<Claim>),
    Virtual(Rc<VirtualDisk>),
}

impl Disks {
    pub fn new(temporary_directory: PathBuf) -> io::Result<Self> {
        Ok(Self {
            images: Images::new(temporary_directory),
            virtual_disks: VirtualDisks::default(),
            workers: Workers::new()?,
        })
    }
}

impl Minidisks {
    pub fn attach(cp: &mut Cp, id: GuestId, definitions: &[DiskDefinition]) -> Result<Self> {
        forget_unused(cp);
        let attach = |definition: &DiskDefinition| {
            let store = match definition.medium {
                Medium::VDisk => Store::Virtual(virtual_disk::attach(cp, id, definition)?),
                _ => Store::File(cp.engine.disks.images.attach(definition)?.into()),
            };
            Ok(Minidisk {
                definition: definition.clone(),
                store,
                queue: VecDeque::new(),
                busy_since: None,
            })
        };
        Ok(Self {
            disks: definitions.iter().map(attach).collect::<Result<_>>()?,
            ..Self::default()
        })
    }

    fn index_of(&self, device: u16) -> Option<usize> {
        self.disks
            .iter()
            .position(|disk| disk.definition.device == device)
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

/// Frees what CP held for the disks whose last link has gone.
pub fn forget_unused(cp: &mut Cp) {
    for image in cp.engine.disks.images.take_unused() {
        cp.storage.forget_image(image);
    }
    virtual_disk::forget_unused(cp);
}

fn minidisks(cp: &mut Cp, id: GuestId) -> &mut Minidisks {
    &mut cp.guest_mut(id).expect("the guest is logged on").link.disks
}

pub fn start_request(cp: &mut Cp, id: GuestId, request: DiskRequest) {
    let (tag, device) = (request.tag, request.device);
    match admit(cp, id, request) {
        Ok(request) => paging::start(cp, id, request),
        Err(error) => fail(cp, id, tag, device, &error),
    }
}

fn admit(cp: &mut Cp, id: GuestId, request: DiskRequest) -> io::Result<Request> {
    let disks = minidisks(cp, id);
    let index = disks.index_of(request.device).ok_or(Errno::NODEV)?;
    let definition = &disks.disks[index].definition;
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

fn fail(cp: &mut Cp, id: GuestId, tag: u64, device: u16, error: &io::Error) {
    cp.guest_mut(id)
        .expect("the guest is logged on")
        .send(ToGuest::DiskDone {
            tag,
            error: Errno::IO.raw_os_error(),
            took_frames: false,
        });
    cp.warn(format!(
        "I/O error on {}'s minidisk {device:04X}: {error}",
        cp.userid(id)
    ));
}
