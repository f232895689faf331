//! Refuses a definition that CP could not run.

use anyhow::{Result, ensure};
use cp_control::{Definition, Level, MachineDefinition};
use std::collections::HashSet;

/// Below this the watermarks and the reserve leave nothing to run in.
pub const MIN_STORAGE_PAGES: u64 = 1024;
/// 4 TiB, which keeps page, slot and block numbers within 31 bits.
pub const MAX_PAGES: u64 = 1 << 30;
pub const MAX_BLOCK_PAGES: u32 = 256;
const MAX_VOLUMES: u32 = 4096;
const MAX_OVERLAP: u64 = 64;

pub fn check_definition(definition: &Definition, max_storage_pages: u64) -> Result<()> {
    let devices = &definition.devices;
    let ranges = [
        (
            "storage_pages",
            definition.storage_pages,
            MIN_STORAGE_PAGES..=max_storage_pages,
        ),
        ("xstor_pages", definition.xstor_pages, 0..=max_storage_pages),
        ("paging_pages", definition.paging_pages, 0..=MAX_PAGES),
        (
            "block_pages",
            devices.block_pages.into(),
            1..=MAX_BLOCK_PAGES.into(),
        ),
        (
            "paging_volumes",
            devices.paging_volumes.into(),
            1..=MAX_VOLUMES.into(),
        ),
        (
            "user_volumes",
            devices.user_volumes.into(),
            1..=MAX_VOLUMES.into(),
        ),
        ("overlap", devices.overlap.into(), 1..=MAX_OVERLAP),
    ];
    for (key, value, range) in ranges {
        ensure!(
            range.contains(&value),
            "{key} is {value}, outside {range:?}"
        );
    }
    for (key, ms) in [("io_ms", devices.io_ms), ("page_ms", devices.page_ms)] {
        ensure!(
            (0.0..=60_000.0).contains(&ms),
            "{key} is {ms}, outside 0..=60000"
        );
    }
    ensure!(
        definition.level == Level::Five || definition.xstor_pages == 0,
        "level 7 has no xstor"
    );
    let mut userids = HashSet::new();
    for user in &definition.users {
        ensure!(
            userids.insert(&user.userid),
            "{} is defined twice",
            user.userid
        );
        ensure!(!user.argv.is_empty(), "{} has an empty argv", user.userid);
    }
    Ok(())
}

/// Checked at logon, so that one odd entry does not stop a whole directory.
pub fn check_machine(machine: &MachineDefinition) -> Result<()> {
    let parts = [machine.standby_pages, machine.reserved_pages];
    let pages = (parts.into_iter()).fold(machine.storage_pages, u64::saturating_add);
    ensure!(
        machine.storage_pages > 0 && pages <= MAX_PAGES,
        "a guest can have at most 4T of storage"
    );
    Ok(())
}
