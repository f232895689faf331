//! V-DISKs: disks that are pages of CP's own. They take frames and are paged like a guest's.

use super::request::{Request, in_window, pages_of};
use crate::backing::GuestMemory;
use crate::live::Cp;
use anyhow::{Result, ensure};
use cp_control::DiskDefinition;
use cp_core::{Content, GuestId, GuestStorage, PAGE_BYTES, Page};
use cp_link::{DiskOperation, GuestArea, create_memory};
use cp_nucleus::{MAX_PAGES, Recorder};
use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::rc::{Rc, Weak};

pub struct VirtualDisk {
    /// Its name in real storage.
    pub id: GuestId,
    pages: GuestStorage,
}

/// Keeps the pages that a request has brought in from leaving again before the others have come.
pub struct Pins(Rc<VirtualDisk>, Range<Page>);

struct Entry {
    id: GuestId,
    /// Whose counters show its paging: the user who linked it first.
    owner: GuestId,
    disk: Weak<VirtualDisk>,
}

#[derive(Default)]
pub struct VirtualDisks {
    by_name: HashMap<PathBuf, Entry>,
    made: u32,
}

pub fn attach(cp: &mut Cp, owner: GuestId, definition: &DiskDefinition) -> Result<Rc<VirtualDisk>> {
    let end = definition
        .offset_bytes
        .saturating_add(definition.size_bytes);
    let pages = end.div_ceil(PAGE_BYTES as u64);
    let disks = &mut cp.engine.disks.virtual_disks;
    if let Some(disk) = disks
        .by_name
        .get(&definition.path)
        .and_then(|entry| entry.disk.upgrade())
    {
        ensure!(
            pages == u64::from(disk.pages.table.pages()),
            "links to one V-DISK differ in size"
        );
        return Ok(disk);
    }
    ensure!(pages <= MAX_PAGES, "a V-DISK can have at most 4T");
    let memory = GuestMemory {
        file: create_memory("cpsim-v-disk", pages * PAGE_BYTES as u64)?,
        recorder: Recorder::default(),
    };
    let table = GuestArea::private(pages as Page)?.table;
    let id = GuestId(cp.users.len() as u32 + disks.made);
    disks.made += 1;
    let pages = GuestStorage {
        table: table.clone(),
        pool: cp.storage.pool().clone(),
        pause: || unreachable!("only CP's thread makes these pages busy"),
    };
    let disk = Rc::new(VirtualDisk { id, pages });
    let entry = Entry {
        id,
        owner,
        disk: Rc::downgrade(&disk),
    };
    disks.by_name.insert(definition.path.clone(), entry);
    cp.storage.backing.guests.insert(id, memory);
    cp.storage.add_virtual_disk(id, table, owner);
    Ok(disk)
}

pub fn forget_unused(cp: &mut Cp) {
    let disks = &mut cp.engine.disks.virtual_disks.by_name;
    for (_, entry) in disks.extract_if(|_, entry| entry.disk.strong_count() == 0) {
        cp.users[entry.owner.0 as usize].counters += cp.storage.remove_guest(entry.id);
        cp.storage.backing.guests.remove(&entry.id);
        cp.shortage.look_again();
    }
}

impl VirtualDisk {
    pub fn pin(self: &Rc<Self>, pages: Range<Page>) -> Pins {
        pages.clone().for_each(|page| self.pages.pin(page));
        Pins(self.clone(), pages)
    }

    pub fn paged_out(&self, pages: Range<Page>) -> impl Iterator<Item = Page> {
        pages.filter(|page| self.pages.table.get(*page).content() == Content::Preserved)
    }

    /// A page that was never written reads as zeros, and takes no frame for that.
    pub fn transfer(&self, cp: &mut Cp, guest: GuestId, request: &mut Request) -> io::Result<()> {
        let writes = request.operation == DiskOperation::Write;
        request.took_frames |= writes;
        for page in pages_of(&request.rest) {
            if writes || self.pages.table.get(page).is_resident() {
                self.pages.touch(page, writes);
            }
        }
        let backing = &cp.storage.backing;
        let file = &backing.guests[&self.id].file;
        let mut window = cp.engine.disks.workers.take_window()?;
        while !request.rest.is_empty() {
            let part = request.next_part();
            if !writes {
                file.read_exact_at(&mut window[in_window(&part)], part.start)?;
            }
            request.move_part(backing, guest, &mut window)?;
            if writes {
                file.write_all_at(&window[in_window(&part)], part.start)?;
            }
        }
        cp.engine.disks.workers.give_back(window);
        Ok(())
    }
}

impl Drop for Pins {
    fn drop(&mut self) {
        self.1
            .clone()
            .for_each(|page| self.0.pages.unpin(page, false));
    }
}
