//! The service processor's commands for standby storage, which Linux takes in increments.

use crate::cpu::PAGE;
use crate::release::release_pages;
use crate::storage::Storage;
use cp_core::{Page, Reason};
use cp_link::{Answer, Call};

const READ_SCP_INFO: u32 = 0x0002_0001;
const READ_SCP_INFO_FORCED: u32 = 0x0012_0001;
/// Of storage element 0, the only one.
const READ_STORAGE_INFO: u32 = 0x0004_0001;
const UNASSIGN_STORAGE: u32 = 0x000c_0001;
const ASSIGN_STORAGE: u32 = 0x000d_0001;

const READ_COMPLETE: u16 = 0x0010;
const COMPLETE: u16 = 0x0020;
const TOO_SHORT: u16 = 0x0300;
const REJECTED: u16 = 0x03f0;

/// Offsets into the control block.
const RESPONSE: usize = 6;
const INCREMENTS: usize = 8;
const INCREMENT_MIB: usize = 10;
const FACILITIES: usize = 48;
const LARGE_INCREMENT_MIB: usize = 100;
const ENTRIES: usize = 16;

/// In the third byte of the facilities: storage can be read, attached and assigned.
const RECONFIGURES_STORAGE: u8 = 0xe0;

fn halfword(block: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_be_bytes(*block.get(at..)?.first_chunk()?))
}

fn put(block: &mut [u8], at: usize, bytes: &[u8]) {
    block[at..][..bytes.len()].copy_from_slice(bytes);
}

/// Amends QEMU's answer, which stands for a guest that has only initial storage.
pub fn serve(storage: &Storage, command: u32, block: &mut [u8]) {
    let is_scp_info = matches!(command, READ_SCP_INFO | READ_SCP_INFO_FORCED);
    if !(is_scp_info
        || matches!(
            command,
            READ_STORAGE_INFO | ASSIGN_STORAGE | UNASSIGN_STORAGE
        ))
    {
        return;
    }
    let Answer::Storage {
        increment_pages: increment_pages @ 1..,
        assigned,
    } = storage.link.call(Call::Storage)
    else {
        return;
    };
    let response = match command {
        _ if is_scp_info => return announce(storage, increment_pages, block),
        READ_STORAGE_INFO => list(&assigned, block),
        _ => change(storage, increment_pages, command == ASSIGN_STORAGE, block),
    };
    put(block, RESPONSE, &response.to_be_bytes());
}

fn announce(storage: &Storage, increment_pages: Page, block: &mut [u8]) {
    if halfword(block, RESPONSE) != Some(READ_COMPLETE) || block.len() < LARGE_INCREMENT_MIB + 4 {
        return;
    }
    let increments = (storage.pages.table.pages() / increment_pages) as u16;
    let mib = ((u64::from(increment_pages) * PAGE) >> 20) as u32;
    put(block, INCREMENTS, &increments.to_be_bytes());
    block[INCREMENT_MIB] = mib.try_into().unwrap_or(0);
    put(block, LARGE_INCREMENT_MIB, &mib.to_be_bytes());
    block[FACILITIES + 2] |= RECONFIGURES_STORAGE;
}

fn list(assigned: &[u16], block: &mut [u8]) -> u16 {
    if block.len() < ENTRIES + 4 * assigned.len() {
        return TOO_SHORT;
    }
    let (last_element, standby) = (0, 0);
    let counts = [last_element, assigned.len() as u16, standby, 0];
    put(
        block,
        INCREMENTS,
        counts.map(u16::to_be_bytes).as_flattened(),
    );
    for (index, number) in assigned.iter().enumerate() {
        put(
            block,
            ENTRIES + 4 * index,
            &(u32::from(*number) << 16).to_be_bytes(),
        );
    }
    READ_COMPLETE
}

fn change(storage: &Storage, increment_pages: Page, assign: bool, block: &[u8]) -> u16 {
    let Some(number) = halfword(block, INCREMENTS) else {
        return TOO_SHORT;
    };
    if !matches!(
        storage.link.call(Call::Increment { number, assign }),
        Answer::Done
    ) {
        return REJECTED;
    }
    let mut pages = Page::from(number - 1) * increment_pages..Page::from(number) * increment_pages;
    // A page that a TLB may still hold keeps its frame, until CP steals it.
    while !assign && !pages.is_empty() {
        pages = release_pages(storage, pages, Reason::Clear, false);
        pages.next();
    }
    COMPLETE
}
