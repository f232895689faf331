//! Minidisk I/O, between image files, the cache and guest storage.
//!
//! The bytes move as soon as a request comes, and only its completion waits for the modelled
//! disk. So requests take effect in order, and the cache cannot disagree with the file.

use crate::arena::aligned_memory;
use crate::backing::{HostBacking, TRACK_BYTES};
use crate::direct::DirectFile;
use anyhow::{Context, ensure};
use cp_control::DiskDefinition;
use cp_core::{DiskRead, GuestId, Micros, Movement, PAGE_BYTES, RealStorage, TrackKey, tracks_of};
use cp_link::{DiskOperation, DiskRequest, Extent};
use memmap2::MmapMut;
use rustix::io::Errno;
use std::collections::HashMap;
use std::io::{self, Seek};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::rc::{Rc, Weak};

const TRACK: u64 = TRACK_BYTES as u64;
/// A longer request is done in parts, each within one aligned window of this size.
const WINDOW: u64 = 32 * TRACK;

pub struct Minidisk {
    pub definition: DiskDefinition,
    file: DirectFile,
    /// The cache's name for the file, shared by all who have it open.
    image: Rc<u32>,
}

pub struct Images {
    open: HashMap<(u64, u64), Weak<u32>>,
    last_image: u32,
    window: MmapMut,
}

/// One request on its way through.
pub struct Transfer<'a> {
    pub storage: &'a mut RealStorage<HostBacking>,
    pub guest: GuestId,
    pub disk: &'a Minidisk,
    pub now: Micros,
}

impl Images {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            open: HashMap::new(),
            last_image: 0,
            window: aligned_memory(WINDOW as usize)?,
        })
    }

    /// A file that nobody had open gets a new name, as it may have been changed meanwhile.
    pub fn attach(&mut self, definition: &DiskDefinition) -> anyhow::Result<Minidisk> {
        let path = definition.path.display();
        let mut file = DirectFile::open(&definition.path, definition.writable)
            .with_context(|| format!("cannot open {path}"))?;
        let size = file.buffered.seek(io::SeekFrom::End(0))?;
        let end = definition
            .offset_bytes
            .saturating_add(definition.size_bytes);
        ensure!(
            end <= size,
            "minidisk {:04X} ends beyond the end of {path}",
            definition.device
        );
        let metadata = file.buffered.metadata()?;
        let known = self
            .open
            .entry((metadata.dev(), metadata.ino()))
            .or_default();
        let image = known.upgrade().unwrap_or_else(|| {
            self.last_image += 1;
            Rc::new(self.last_image)
        });
        *known = Rc::downgrade(&image);
        Ok(Minidisk {
            definition: definition.clone(),
            file,
            image,
        })
    }

    /// Returns when the modelled disk has finished.
    pub fn serve(&mut self, mut transfer: Transfer, request: &DiskRequest) -> io::Result<Micros> {
        let definition = &transfer.disk.definition;
        let length: u64 = request.extents.iter().map(|extent| extent.length).sum();
        if request.offset.saturating_add(length) > definition.size_bytes {
            return Err(Errno::INVAL.into());
        }
        let counters = transfer.storage.counters_mut(transfer.guest);
        let swapped = u64::from(definition.swap) * length / PAGE_BYTES as u64;
        match request.operation {
            DiskOperation::Read => {
                counters.disk_reads += 1;
                counters.guest_swap_in += swapped;
            }
            DiskOperation::Write if definition.writable => {
                counters.disk_writes += 1;
                counters.guest_swap_out += swapped;
            }
            DiskOperation::Write => return Err(Errno::ROFS.into()),
            DiskOperation::Flush => {
                return transfer
                    .disk
                    .file
                    .buffered
                    .sync_data()
                    .map(|()| transfer.now);
            }
        }
        let mut extents = request.extents.clone();
        extents.reverse();
        let mut start = definition.offset_bytes + request.offset;
        let (end, mut done_at) = (start + length, transfer.now);
        while start < end {
            let part = start..end.min((start / WINDOW + 1) * WINDOW);
            start = part.end;
            done_at = done_at.max(match request.operation {
                DiskOperation::Read => transfer.read(part, &mut self.window, &mut extents)?,
                _ => transfer.write(part, &mut self.window, &mut extents)?,
            });
        }
        Ok(done_at)
    }
}

/// Where bytes of the file lie in their window.
fn in_window(bytes: &Range<u64>) -> Range<usize> {
    let start = (bytes.start % WINDOW) as usize;
    start..start + (bytes.end - bytes.start) as usize
}

/// Where bytes of the file lie in their track.
fn in_track(bytes: &Range<u64>) -> Range<usize> {
    let start = (bytes.start % TRACK) as usize;
    start..start + in_window(bytes).len()
}

/// Pairs the bytes with guest addresses, using up extents from the end of the list.
fn copy_extents(
    extents: &mut Vec<Extent>,
    mut bytes: &mut [u8],
    copy: impl Fn(&mut [u8], u64) -> io::Result<()>,
) -> io::Result<()> {
    while !bytes.is_empty() {
        let Extent { address, length } = extents.pop().expect("the extents cover the request");
        let (piece, rest) = bytes.split_at_mut(bytes.len().min(length as usize));
        copy(piece, address)?;
        let copied = piece.len() as u64;
        if copied < length {
            extents.push(Extent {
                address: address + copied,
                length: length - copied,
            });
        }
        bytes = rest;
    }
    Ok(())
}

impl Minidisk {
    fn read(&self, bytes: &Range<u64>, buffer: &mut [u8]) -> io::Result<()> {
        let read = self.file.read(buffer, bytes.start)?;
        let disk_end = self.definition.offset_bytes + self.definition.size_bytes;
        if bytes.start + (read as u64) < bytes.end.min(disk_end) {
            return Err(io::Error::other("the image has been cut short"));
        }
        buffer[read..].fill(0);
        Ok(())
    }
}

impl Transfer<'_> {
    fn key(&self, track: u64) -> TrackKey {
        TrackKey {
            image: *self.disk.image,
            track,
        }
    }

    fn read(
        &mut self,
        part: Range<u64>,
        window: &mut [u8],
        to: &mut Vec<Extent>,
    ) -> io::Result<Micros> {
        let disk = self.disk;
        let read = DiskRead {
            guest: self.guest,
            image: *disk.image,
            bytes: part.clone(),
            cached: disk.definition.cached,
        };
        let done_at = self
            .storage
            .read_disk(&read, self.now, |backing, movement| {
                match movement {
                    Movement::FromImage(bytes) => {
                        disk.read(&bytes, &mut window[in_window(&bytes)])?
                    }
                    Movement::FromCache(slot, bytes) => window[in_window(&bytes)]
                        .copy_from_slice(&backing.tracks.slot(slot.0)[in_track(&bytes)]),
                    Movement::ToCache(slot, bytes) => backing
                        .tracks
                        .slot(slot.0)
                        .copy_from_slice(&window[in_window(&bytes)]),
                }
                Ok(())
            })?;
        let memory = &self.storage.backing.guest(self.guest).file;
        copy_extents(to, &mut window[in_window(&part)], |bytes, at| {
            memory.write_all_at(bytes, at)
        })?;
        Ok(done_at)
    }

    /// Updates the cache even for a disk that bypasses it: another link may not.
    fn write(
        &mut self,
        part: Range<u64>,
        window: &mut [u8],
        from: &mut Vec<Extent>,
    ) -> io::Result<Micros> {
        let backing = &self.storage.backing;
        let (own, shared) = (&backing.guests[&self.guest].file, &backing.shared_frames);
        copy_extents(from, &mut window[in_window(&part)], |bytes, at| {
            let memory = if at & Extent::SHARED == 0 {
                own
            } else {
                shared
            };
            memory.read_exact_at(bytes, at & !Extent::SHARED)
        })?;
        let written = self.disk.file.write(&window[in_window(&part)], part.start);
        for (track, changed) in tracks_of(part.clone()) {
            if written.is_err() {
                self.storage.forget_track(self.key(track));
            } else if let Some(slot) = self.storage.cached_copy(self.key(track)) {
                let bytes = &window[in_window(&changed)];
                let cached = self.storage.backing.tracks.slot(slot.0);
                cached[in_track(&changed)].copy_from_slice(bytes);
            }
        }
        written.map(|()| {
            self.storage
                .start_transfer(*self.disk.image, &part, self.now)
        })
    }
}
