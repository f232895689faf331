//! PostgreSQL under pgbench: a pool of buffers in anonymous memory, over the page cache.

use super::Linux;
use super::access::Access;
use super::cache::{Disk, Kind, Piece};
use super::task::Step;
use cp_control::Chunks;
use cp_core::{PAGE_BYTES, Page};

const BLOCK_PAGES: Page = 2;
const BLOCK_BYTES: u64 = BLOCK_PAGES as u64 * PAGE_BYTES as u64;
/// The accounts' index is one part in so many of the database.
const INDEX_PARTS: u64 = 8;

/// Each block has one buffer that it can be in. With keys drawn evenly, that misses about as
/// often as PostgreSQL's clock does.
#[derive(Default)]
pub struct Database {
    blocks: u64,
    /// The block in each buffer, and whether it has been changed there.
    buffers: Vec<Option<(u64, bool)>>,
}

fn on_disk(block: u64) -> Piece {
    Piece {
        disk: Disk::Data,
        block: block * u64::from(BLOCK_PAGES),
        pages: BLOCK_PAGES,
        kind: Kind::File,
    }
}

impl Linux {
    pub(super) fn open_database(&mut self, data: Chunks, buffer_bytes: u64) {
        if self.database.buffers.is_empty() {
            let blocks = data.count as u64 * data.bytes / BLOCK_BYTES;
            let buffers = vec![None; (buffer_bytes / BLOCK_BYTES).max(1) as usize];
            self.database = Database { blocks, buffers };
            self.data_blocks.insert(0..on_disk(blocks).block);
        }
    }
}

impl Database {
    pub fn prewarm(&mut self, chunk: usize, data: Chunks) -> Vec<Step> {
        let (chunk, blocks) = (chunk as u64, data.bytes / BLOCK_BYTES);
        (chunk * blocks..(chunk + 1) * blocks)
            .flat_map(|block| self.pin(block, false))
            .collect()
    }

    /// It looks a key up, reads or changes that row, and waits for the log if it changed it.
    pub fn transact(&mut self, draw: u64, updates: bool) -> Vec<Step> {
        let index_blocks = self.blocks / INDEX_PARTS;
        let row = index_blocks + draw % (self.blocks - index_blocks);
        let mut steps = vec![Step::Query];
        steps.extend(self.pin((row - index_blocks) / (INDEX_PARTS - 1), false));
        steps.extend(self.pin(row, updates));
        if updates {
            let log = on_disk(self.blocks);
            steps.extend([
                Step::Throttle,
                Step::Open(log, Access::Replace),
                Step::Sync(log),
            ]);
        }
        steps
    }

    fn pin(&mut self, block: u64, changes: bool) -> Vec<Step> {
        let number = block % self.buffers.len() as u64;
        let buffer = Piece {
            disk: Disk::Swap,
            kind: Kind::Anonymous { alike: false },
            ..on_disk(number)
        };
        let held = &mut self.buffers[number as usize];
        if let Some((_, is_changed)) = held.as_mut().filter(|(there, _)| *there == block) {
            *is_changed |= changes;
            let access = if changes { Access::Write } else { Access::Read };
            return vec![Step::Open(buffer, access)];
        }
        let changed = held
            .replace((block, changes))
            .filter(|(_, is_changed)| *is_changed);
        let write_back = changed.map(|(old, _)| Step::Open(on_disk(old), Access::Replace));
        let read = [
            Step::Open(on_disk(block), Access::Read),
            Step::Open(buffer, Access::Write),
        ];
        write_back.into_iter().chain(read).collect()
    }
}
