//! Pages in what a disk request needs, while its guest runs on. The pages are pinned, so they stay.
//!
//! A guest's requests take turns, the one that lacks least first, with one read for each volume.
//! So neither its own faults nor another guest's queue on the paging volumes
//! behind all of them.

use super::request::{Request, pages_of};
use super::{Store, conclude, minidisks, transfer};
use crate::intercepts::stop_for_lost_page;
use crate::live::Cp;
use cp_core::{Content, GuestId, Micros, PageIn, RESERVE_FRAMES};
use std::collections::BTreeSet;
use std::io;

/// A step waits for this many free frames. If it took the count below zero, every guest that needs
/// one frame would wait until the last request had its pages.
const FRAMES_PER_STEP: i64 = 32;
const FRAMES_RETRY: Micros = 2_000;
/// But CPUs may take each frame as it is freed, so after this long a step goes into the reserve.
const FRAMES_PATIENCE: Micros = 50_000;

pub fn start(cp: &mut Cp, id: GuestId, mut request: Request) {
    let guest = cp.user(id).guest().expect("the guest is logged on");
    let is_absent = |page: &_| !guest.area.table.get(*page).is_resident();
    request.absent = request
        .guest_pages()
        .filter(is_absent)
        .map(|page| (id, page))
        .collect();
    if let Store::Virtual(disk) = &guest.link.disks.disks[request.disk].store {
        let pages = pages_of(&request.rest);
        request.virtual_disk_pins = Some(disk.pin(pages.clone()));
        request
            .absent
            .extend(disk.paged_out(pages).map(|page| (disk.id, page)));
    }
    if request.absent.is_empty() {
        return transfer::start(cp, id, request);
    }
    request.took_frames = true;
    let disks = minidisks(cp, id);
    disks
        .paging
        .insert((request.absent.len(), request.tag), request);
    disks.paging_due = Some(0);
}

pub fn bring_in_pages(cp: &mut Cp, id: GuestId, now: Micros) {
    let pool = cp.storage.pool();
    // When CP can steal nothing, the requests' own pins may be the cause.
    let is_short = pool.is_short() && pool.free() < FRAMES_PER_STEP && !cp.shortage.is_blocked;
    let has_reserve = pool.free() > -RESERVE_FRAMES;
    let disks = minidisks(cp, id);
    let waited = now - *disks.held_back_since.get_or_insert(now);
    if is_short && !(waited >= FRAMES_PATIENCE && has_reserve) {
        disks.paging_due = Some(now + FRAMES_RETRY);
        return;
    }
    (disks.held_back_since, disks.paging_due) = (None, None);
    let Some((_, mut request)) = disks.paging.pop_first() else {
        return;
    };
    let due = match read_some(cp, &mut request, now) {
        Err(error) => return stop_for_lost_page(cp, id, &error),
        Ok(Some(due)) => {
            let key = (request.absent.len(), request.tag);
            minidisks(cp, id).paging.insert(key, request);
            due
        }
        Ok(None) => {
            proceed(cp, id, request);
            now
        }
    };
    let disks = minidisks(cp, id);
    disks.paging_due = (!disks.paging.is_empty()).then_some(due);
}

/// Returns when the first read ends, unless every page is there.
fn read_some(cp: &mut Cp, request: &mut Request, now: Micros) -> io::Result<Option<Micros>> {
    let (mut reads, mut on_their_way) = (BTreeSet::new(), Vec::new());
    while reads.len() < cp.storage.paging_volumes() as usize
        && let Some((owner, page)) = request.absent.pop()
    {
        if let PageIn::ReadyAt(at) = cp.storage.page_in(owner, page, now)? {
            reads.insert(at);
            on_their_way.push((owner, page));
        }
    }
    request.absent.extend(on_their_way.into_iter().rev());
    Ok(reads.first().copied())
}

/// A page that the guest gave up while it was paged out has no frame for the bytes.
fn proceed(cp: &mut Cp, id: GuestId, request: Request) {
    let table = &cp
        .user(id)
        .guest()
        .expect("the guest is logged on")
        .area
        .table;
    if request
        .guest_pages()
        .any(|page| table.get(page).content() == Content::Zero)
    {
        let cause = io::Error::other("the guest gave up a page of the request");
        return conclude(cp, id, request, Err(cause));
    }
    transfer::start(cp, id, request);
}
