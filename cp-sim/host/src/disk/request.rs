//! A disk request on its way through CP, and the guest storage that it reads or fills.

use super::virtual_disk::Pins;
use crate::backing::{HostBacking, TRACK_BYTES};
use cp_core::{GuestId, Micros, PAGE_BYTES, Page};
use cp_link::{DiskOperation, DiskRequest, Extent};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

/// A longer request is done in parts, each within one aligned window of this size.
pub const WINDOW: u64 = 32 * TRACK_BYTES as u64;

pub struct Request {
    pub tag: u64,
    /// Its place among the guest's disks.
    pub disk: usize,
    pub operation: DiskOperation,
    /// The bytes of the image that are still to move.
    pub rest: Range<u64>,
    /// Their guest addresses, the first last.
    extents: Vec<Extent>,
    /// The pages, of the guest or of a V-DISK, that may still be paged out.
    pub absent: Vec<(GuestId, Page)>,
    pub virtual_disk_pins: Option<Pins>,
    pub took_frames: bool,
    /// When it had its pages, which is when the modelled disk gets it.
    pub ready_at: Micros,
    pub done_at: Micros,
}

/// Where bytes of the image lie in their window.
pub fn in_window(bytes: &Range<u64>) -> Range<usize> {
    let start = (bytes.start % WINDOW) as usize;
    start..start + (bytes.end - bytes.start) as usize
}

pub fn pages_of(bytes: &Range<u64>) -> Range<Page> {
    let page = PAGE_BYTES as u64;
    (bytes.start / page) as Page..bytes.end.div_ceil(page) as Page
}

impl Request {
    pub fn new(mut request: DiskRequest, disk: usize, bytes: Range<u64>) -> Self {
        request.extents.reverse();
        Self {
            tag: request.tag,
            disk,
            operation: request.operation,
            rest: bytes,
            extents: request.extents,
            absent: Vec::new(),
            virtual_disk_pins: None,
            took_frames: false,
            ready_at: 0,
            done_at: 0,
        }
    }

    /// Those that are not read from a shared frame.
    pub fn guest_pages(&self) -> impl Iterator<Item = Page> {
        let own = self
            .extents
            .iter()
            .filter(|extent| extent.address & Extent::SHARED == 0);
        own.flat_map(|extent| pages_of(&(extent.address..extent.address + extent.length)))
    }

    pub fn next_part(&self) -> Range<u64> {
        self.rest.start..self.rest.end.min((self.rest.start / WINDOW + 1) * WINDOW)
    }

    /// Moves the next part between the guest and the window, and takes it off the rest.
    pub fn move_part(
        &mut self,
        backing: &HostBacking,
        id: GuestId,
        window: &mut [u8],
    ) -> io::Result<()> {
        let part = self.next_part();
        self.rest.start = part.end;
        let own = &backing.guests[&id].file;
        let mut bytes = &mut window[in_window(&part)];
        while !bytes.is_empty() {
            let Extent { address, length } =
                self.extents.pop().expect("the extents cover the request");
            let (piece, rest) = bytes.split_at_mut(bytes.len().min(length as usize));
            match (self.operation, address & Extent::SHARED) {
                (DiskOperation::Read, _) => own.write_all_at(piece, address)?,
                (_, 0) => own.read_exact_at(piece, address)?,
                _ => backing
                    .shared_frames
                    .read_exact_at(piece, address & !Extent::SHARED)?,
            }
            let moved = piece.len() as u64;
            if moved < length {
                self.extents.push(Extent {
                    address: address + moved,
                    length: length - moved,
                });
            }
            bytes = rest;
        }
        Ok(())
    }
}
