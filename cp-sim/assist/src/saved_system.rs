//! Writes a stopped machine to a saved system, and reads one into a new machine.
//!
//! Pages go through the same accesses as a device's, so frames are counted and waited for as
//! usual. The file holds the offset of its index, the bytes of pages, the index, and QEMU's state.

use crate::cpu::PAGE;
use crate::storage::{Defer, Storage, pages_of};
use cp_core::{PAGE_BYTES, Page, SavedState, Touch};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// Pages between two chances for CP to steal.
const BATCH_PAGES: usize = 64;
const BATCH_BYTES: usize = BATCH_PAGES * PAGE_BYTES;
/// Where the index starts and where it ends.
const HEADER_BYTES: usize = 2 * size_of::<u64>();

#[derive(Deserialize, Serialize)]
struct Index<T> {
    /// All pages in order: a `SavedState`, and how many pages have it.
    runs: Vec<(u8, Page)>,
    machine: T,
}

fn address_of(page: Page) -> u64 {
    u64::from(page) * PAGE
}

fn ranges(runs: &[(u8, Page)]) -> impl Iterator<Item = (Range<Page>, SavedState)> {
    runs.iter().scan(0, |next, &(state, count)| {
        *next += count;
        Some((*next - count..*next, SavedState(state)))
    })
}

fn check(errno: i32) -> io::Result<()> {
    match errno {
        0 => Ok(()),
        errno => Err(io::Error::from_raw_os_error(errno)),
    }
}

/// Does for the stopped CPUs what they do between instructions: purges, and waits for frames.
fn let_cp_steal(storage: &Storage) {
    // Each CPU really empties its TLB before its next instruction.
    (storage.qemu.settle_cpus)();
    let in_debt =
        || (0..(storage.qemu.cpu_count)() as usize).fold(false, |_, cpu| storage.cpu_settled(cpu));
    while in_debt() {
        storage.wait_to_run();
    }
}

pub fn write(storage: &Storage, path: &Path, machine: impl Serialize) -> io::Result<()> {
    // No purge will close a page until this is over.
    if let Some(mut window) = storage.window() {
        window.close(&storage.pages, 0..storage.pages.table.pages());
    }
    let mut file = File::options().write(true).open(path)?;
    let mut output = BufWriter::with_capacity(BATCH_BYTES, &file);
    output.write_all(&[0; HEADER_BYTES])?;
    let runs = write_pages(storage, &mut output)?;
    // A copy takes over translated code, but has never referred to these pages, so it would
    // not notice when they are used again.
    for (pages, _) in ranges(&runs).filter(|(_, state)| !state.has_bytes()) {
        (storage.qemu.forget_code)(address_of(pages.start), address_of(pages.end - pages.start));
    }
    let index = postcard::to_stdvec(&Index { runs, machine }).map_err(io::Error::other)?;
    output.flush()?;
    drop(output);
    let start = file.stream_position()?;
    file.write_all(&index)?;
    let header = [start, start + index.len() as u64].map(u64::to_ne_bytes);
    file.write_all_at(header.as_flattened(), 0)?;
    check((storage.qemu.save_devices)(file.as_raw_fd()))
}

fn write_pages(storage: &Storage, output: &mut impl Write) -> io::Result<Vec<(u8, Page)>> {
    let state_of = |page| SavedState::of(storage.pages.table.get(page));
    let mut runs: Vec<(u8, Page)> = Vec::new();
    let mut bytes = [0; PAGE_BYTES];
    let mut written = 0;
    for page in 0..storage.pages.table.pages() {
        // CP may discard a volatile page until it has been touched.
        let state = match state_of(page) {
            state if !state.has_bytes() => state,
            _ if storage.pages.touch(page, false) == Touch::Discarded => state_of(page),
            _ => {
                if !storage.qemu.read(address_of(page), &mut bytes) {
                    return Err(io::Error::other(format!("page {page:#x} cannot be read")));
                }
                output.write_all(&bytes)?;
                let state = state_of(page);
                written += 1;
                if written % BATCH_PAGES == 0 {
                    let_cp_steal(storage);
                }
                state
            }
        };
        match runs.last_mut() {
            Some((last, count)) if *last == state.0 => *count += 1,
            _ => runs.push((state.0, 1)),
        }
    }
    Ok(runs)
}

/// Returns what `write` was given as `machine`.
pub fn read<T: DeserializeOwned>(storage: &Storage, mut file: File) -> io::Result<T> {
    let mut header = [[0; size_of::<u64>()]; 2];
    file.read_exact(header.as_flattened_mut())?;
    let [start, end] = header.map(u64::from_ne_bytes);
    let mut index = vec![0; (end - start) as usize];
    file.read_exact_at(&mut index, start)?;
    let Index { runs, machine } = postcard::from_bytes(&index).map_err(io::Error::other)?;
    read_pages(storage, &runs, BufReader::with_capacity(BATCH_BYTES, &file))?;
    file.seek(io::SeekFrom::Start(end))?;
    check((storage.qemu.load_devices)(file.as_raw_fd()))?;
    Ok(machine)
}

fn read_pages(storage: &Storage, runs: &[(u8, Page)], mut input: impl Read) -> io::Result<()> {
    let mut buffer = vec![0; BATCH_BYTES];
    let mut stored = 0;
    for (pages, state) in ranges(runs) {
        if !state.has_bytes() {
            pages.for_each(|page| storage.pages.restore(page, state));
            continue;
        }
        for first in pages.clone().step_by(BATCH_PAGES) {
            let batch = first..pages.end.min(first + BATCH_PAGES as Page);
            let bytes = &mut buffer[..batch.len() * PAGE_BYTES];
            input.read_exact(bytes)?;
            store(storage, first, bytes)?;
            stored += batch.len();
            batch.for_each(|page| storage.pages.restore(page, state));
            if stored >= BATCH_PAGES {
                stored = 0;
                let_cp_steal(storage);
            }
        }
    }
    Ok(())
}

/// By way of the memory file, which spares the host a fault and a clearing for each page.
fn store(storage: &Storage, first: Page, bytes: &[u8]) -> io::Result<()> {
    let address = address_of(first);
    for page in pages_of(address, bytes.len() as u64) {
        // No purge comes while the machine is stopped, but other guests give frames up.
        storage.renew_patience();
        if storage.device_access(address_of(page), PAGE, true, Defer::Never) < PAGE {
            return Err(io::Error::other(format!("page {page:#x} cannot be stored")));
        }
    }
    storage.memory.write_all_at(bytes, address)
}
