//! A read from a minidisk, through the cache if it may.

use super::RealStorage;
use crate::{Backing, GuestId, Micros, PAGE_BYTES, TRACK_PAGES, TrackKey, TrackSlot};
use std::io;
use std::ops::Range;

const PAGE: u64 = PAGE_BYTES as u64;
const TRACK: u64 = TRACK_PAGES * PAGE;

pub struct DiskRead {
    pub guest: GuestId,
    pub image: u32,
    pub bytes: Range<u64>,
    /// False for a disk that bypasses the cache.
    pub cached: bool,
}

impl DiskRead {
    /// Its bytes, widened to whole units of this size.
    pub fn whole(&self, unit: usize) -> Range<u64> {
        let unit = unit as u64;
        self.bytes.start / unit * unit..self.bytes.end.next_multiple_of(unit)
    }
}

/// Bytes of the image that the engine has to move into or out of its buffer.
pub enum Movement {
    FromImage(Range<u64>),
    /// Part of one track.
    FromCache(TrackSlot, Range<u64>),
    /// One whole track.
    ToCache(TrackSlot, Range<u64>),
}

/// The tracks that hold these bytes, each with its part of them.
pub fn tracks_of(bytes: Range<u64>) -> impl Iterator<Item = (u64, Range<u64>)> {
    let part = move |track| bytes.start.max(track * TRACK)..bytes.end.min((track + 1) * TRACK);
    (bytes.start / TRACK..bytes.end.div_ceil(TRACK)).map(move |track| (track, part(track)))
}

fn pages_in(bytes: &Range<u64>) -> u64 {
    (bytes.end - bytes.start).div_ceil(PAGE)
}

impl<B: Backing> RealStorage<B> {
    /// Queues an I/O for these bytes of an image, and returns when it ends.
    pub fn start_transfer(&mut self, image: u32, bytes: &Range<u64>, now: Micros) -> Micros {
        let track = bytes.start / TRACK;
        self.start_disk_io(TrackKey { image, track }, pages_in(bytes), now)
    }

    /// The bytes that `read_disk` may ask the image for, unless the cache has all that is wanted.
    pub fn bytes_to_fetch(&self, read: &DiskRead) -> Option<Range<u64>> {
        if !(read.cached && self.is_caching()) {
            return Some(read.whole(PAGE_BYTES));
        }
        let image = read.image;
        let lacks = |(track, _)| self.cached_copy(TrackKey { image, track }).is_none();
        tracks_of(read.bytes.clone())
            .any(lacks)
            .then(|| read.whole(TRACK as usize))
    }

    /// Returns when the last of its I/O ends. Neighbouring tracks that are missing share one.
    pub fn read_disk(
        &mut self,
        read: &DiskRead,
        now: Micros,
        mut carry: impl FnMut(&mut B, Movement) -> io::Result<()>,
    ) -> io::Result<Micros> {
        let image = read.image;
        if !(read.cached && self.is_caching()) {
            let bytes = read.whole(PAGE_BYTES);
            carry(&mut self.backing, Movement::FromImage(bytes.clone()))?;
            return Ok(self.start_transfer(image, &bytes, now));
        }
        let mut done_at = now;
        let mut missing = Vec::new();
        for (track, wanted) in tracks_of(read.bytes.clone()) {
            let Some((slot, ready_at)) = self.find_track(TrackKey { image, track }) else {
                self.counters_mut(read.guest).mdc_misses += pages_in(&wanted);
                missing.push(track);
                continue;
            };
            self.counters_mut(read.guest).mdc_hits += pages_in(&wanted);
            carry(&mut self.backing, Movement::FromCache(slot, wanted))?;
            done_at = done_at.max(ready_at);
        }
        self.arbiter.saved_reads += u64::from(missing.is_empty());
        for run in missing.chunk_by(|track, next| track + 1 == *next) {
            let bytes = run[0] * TRACK..(run[0] + run.len() as u64) * TRACK;
            carry(&mut self.backing, Movement::FromImage(bytes.clone()))?;
            let ready_at = self.start_transfer(image, &bytes, now);
            done_at = done_at.max(ready_at);
            for (track, whole) in tracks_of(bytes) {
                if let Some(slot) = self.admit_track(TrackKey { image, track }, ready_at, now) {
                    carry(&mut self.backing, Movement::ToCache(slot, whole))?;
                }
            }
        }
        Ok(done_at)
    }
}
