//! Moves the bytes of requests that have their pages.
//!
//! Each link has one part of one request with a worker at a time. No part starts beside one that
//! it overlaps if either writes, so the cache cannot disagree with the file.

use super::image::Claim;
use super::request::{Request, in_window};
use super::workers::{Finished, Job};
use super::{Store, conclude, minidisks};
use crate::backing::TRACK_BYTES;
use crate::live::Cp;
use cp_core::{DiskRead, GuestId, Movement, PAGE_BYTES, TrackKey, tracks_of};
use cp_link::DiskOperation;
use rustix::io::Errno;
use std::io;
use std::ops::Range;
use std::rc::Rc;

/// Where bytes of the image lie in their track.
fn in_track(bytes: &Range<u64>) -> Range<usize> {
    let start = bytes.start as usize % TRACK_BYTES;
    start..start + in_window(bytes).len()
}

pub fn start(cp: &mut Cp, id: GuestId, mut request: Request) {
    request.ready_at = cp.now();
    let index = request.disk;
    let disk = &minidisks(cp, id).disks[index];
    let outcome = match disk.store.clone() {
        _ if disk.is_detached => Err(Errno::NODEV.into()),
        Store::Gone => Err(Errno::NODEV.into()),
        Store::Virtual(disk) => disk.transfer(cp, id, &mut request),
        Store::File(claim) => match read_cached(cp, id, &claim, &mut request) {
            Ok(false) => {
                minidisks(cp, id).disks[index].queue.push_back(request);
                return run_queue(cp, id, index, &claim);
            }
            outcome => outcome.map(drop),
        },
    };
    conclude(cp, id, request, outcome);
}

fn next_read(cp: &mut Cp, id: GuestId, claim: &Claim, request: &Request) -> DiskRead {
    DiskRead {
        guest: id,
        image: claim.image_number(),
        bytes: request.next_part(),
        cached: minidisks(cp, id).disks[request.disk].definition.cached,
    }
}

/// Reads the leading parts that the cache has whole. True if nothing is left for the host.
fn read_cached(cp: &mut Cp, id: GuestId, claim: &Claim, request: &mut Request) -> io::Result<bool> {
    while request.operation == DiskOperation::Read && !request.rest.is_empty() {
        let read = next_read(cp, id, claim, request);
        // The write may be the last of a link that has ended, which its successor must see.
        let is_changing = cp.engine.disks.workers.is_writing(read.image, &read.bytes);
        if is_changing || cp.storage.bytes_to_fetch(&read).is_some() {
            break;
        }
        let mut window = cp.engine.disks.workers.take_window()?;
        let outcome = finish_read(cp, &read, request, &mut window);
        cp.engine.disks.workers.give_back(window);
        outcome?;
    }
    Ok(request.operation != DiskOperation::Flush && request.rest.is_empty())
}

/// The window has whatever the cache lacks.
fn finish_read(
    cp: &mut Cp,
    read: &DiskRead,
    request: &mut Request,
    window: &mut [u8],
) -> io::Result<()> {
    let done_at = cp
        .storage
        .read_disk(read, request.ready_at, |backing, movement| {
            match movement {
                Movement::FromImage(_) => {}
                Movement::FromCache(slot, bytes) => window[in_window(&bytes)]
                    .copy_from_slice(&backing.tracks.slot(slot.0)[in_track(&bytes)]),
                Movement::ToCache(slot, bytes) => {
                    backing
                        .tracks
                        .slot(slot.0)
                        .copy_from_slice(&window[in_window(&bytes)]);
                }
            }
            Ok(())
        })?;
    request.done_at = request.done_at.max(done_at);
    request.move_part(&cp.storage.backing, read.guest, window)
}

/// Gives a worker the link's next part, unless one has a part already.
fn run_queue(cp: &mut Cp, id: GuestId, index: usize, claim: &Rc<Claim>) {
    let now = cp.now();
    while let disk = &mut minidisks(cp, id).disks[index]
        && disk.busy_since.is_none()
        && let Some(mut request) = disk.queue.pop_front()
    {
        match submit(cp, id, claim, &mut request) {
            Ok(true) => {
                let disk = &mut minidisks(cp, id).disks[index];
                disk.queue.push_front(request);
                disk.busy_since = Some(now);
            }
            outcome => conclude(cp, id, request, outcome.map(drop)),
        }
    }
}

/// False if the request has ended without the host.
fn submit(cp: &mut Cp, id: GuestId, claim: &Rc<Claim>, request: &mut Request) -> io::Result<bool> {
    if minidisks(cp, id).disks[request.disk].is_detached {
        // Another user may have the link by now, and a late write would undo that user's.
        return Err(Errno::NODEV.into());
    }
    if read_cached(cp, id, claim, request)? {
        return Ok(false);
    }
    let mut window = cp.engine.disks.workers.take_window()?;
    let mut bytes = request.next_part();
    match request.operation {
        DiskOperation::Read => {
            let read = next_read(cp, id, claim, request);
            bytes = (cp.storage.bytes_to_fetch(&read)).unwrap_or_else(|| read.whole(PAGE_BYTES));
        }
        DiskOperation::Write => request.move_part(&cp.storage.backing, id, &mut window)?,
        DiskOperation::Flush => {}
    }
    let job = Job {
        guest: id,
        disk: request.disk,
        claim: claim.clone(),
        operation: request.operation,
        bytes,
    };
    cp.engine.disks.workers.submit(job, window);
    Ok(true)
}

pub fn finish_host_io(cp: &mut Cp) {
    let finished = cp.engine.disks.workers.take_finished();
    // These first, since each job that ends lets further reads try the cache.
    for each in finished.iter().filter(|each| each.job.writes()) {
        update_cache(cp, &each.job, each.outcome.is_ok().then_some(&each.window));
    }
    for Finished {
        job,
        mut window,
        outcome,
    } in finished
    {
        let request = take_request(cp, &job);
        let step = request.map(|mut request| {
            let outcome = outcome.and_then(|()| finish_part(cp, &job, &mut request, &mut window));
            (request, outcome)
        });
        cp.engine.disks.workers.give_back(window);
        match step {
            None => continue,
            Some((request, Ok(()))) if !request.rest.is_empty() => {
                minidisks(cp, job.guest).disks[job.disk]
                    .queue
                    .push_front(request);
            }
            Some((request, outcome)) => conclude(cp, job.guest, request, outcome),
        }
        run_queue(cp, job.guest, job.disk, &job.claim);
    }
}

/// There is none if the guest has logged off, and perhaps on again, since it made the request.
fn take_request(cp: &mut Cp, job: &Job) -> Option<Request> {
    let disk = cp
        .guest_mut(job.guest)?
        .link
        .disks
        .disks
        .get_mut(job.disk)?;
    if !matches!(&disk.store, Store::File(claim) if Rc::ptr_eq(claim, &job.claim)) {
        return None;
    }
    disk.busy_since = None;
    disk.queue.pop_front()
}

fn finish_part(cp: &mut Cp, job: &Job, request: &mut Request, window: &mut [u8]) -> io::Result<()> {
    match job.operation {
        DiskOperation::Read => {
            let mut read = next_read(cp, job.guest, &job.claim, request);
            // Caching may have been turned on since less than whole tracks were asked for.
            read.cached &= (job.bytes.start | job.bytes.end).is_multiple_of(TRACK_BYTES as u64);
            return finish_read(cp, &read, request, window);
        }
        DiskOperation::Write => {
            let image = job.claim.image_number();
            let done_at = cp
                .storage
                .start_transfer(image, &job.bytes, request.ready_at);
            request.done_at = request.done_at.max(done_at);
        }
        DiskOperation::Flush => {}
    }
    Ok(())
}

/// Even for a disk that bypasses the cache, since another link may not. After a write that
/// failed, nobody knows what the file holds.
fn update_cache(cp: &mut Cp, job: &Job, written: Option<&[u8]>) {
    let image = job.claim.image_number();
    for (track, changed) in tracks_of(job.bytes.clone()) {
        let key = TrackKey { image, track };
        match (written, cp.storage.cached_copy(key)) {
            (Some(window), Some(slot)) => cp.storage.backing.tracks.slot(slot.0)
                [in_track(&changed)]
            .copy_from_slice(&window[in_window(&changed)]),
            _ => cp.storage.forget_track(key),
        }
    }
}
