//! The page cache. Reclaim takes the least recently used piece, and program text last of all.

use super::memory::Runs;
use cp_core::{Micros, Page};
use hashlink::LinkedHashMap;

/// The most that the guest kernel reads with one I/O.
pub const PIECE_PAGES: Page = 256;

/// By device number. All guests share both, read-only.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Disk {
    Root = 0x100,
    Web = 0x200,
}

impl Disk {
    pub const ALL: [Self; 2] = [Self::Root, Self::Web];
}

/// Pages of a file that are read, used and dropped together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Piece {
    pub disk: Disk,
    /// Where it starts on the disk, in pages.
    pub block: u64,
    pub pages: Page,
    /// Program text, which is used through page tables and so without telling CP.
    pub mapped: bool,
}

pub struct Entry {
    pub runs: Runs,
    pub users: u32,
    pub volatile: bool,
    /// When its read ends.
    pub ready_at: Micros,
    /// It does not become volatile sooner.
    pub stable_until: Micros,
}

#[derive(Default)]
pub struct PageCache {
    /// Unmapped pieces, then mapped ones; in each, the least recently used first.
    lists: [LinkedHashMap<Piece, Entry>; 2],
}

impl PageCache {
    fn list(&mut self, piece: Piece) -> &mut LinkedHashMap<Piece, Entry> {
        &mut self.lists[usize::from(piece.mapped)]
    }

    pub fn reference(&mut self, piece: Piece) -> Option<&mut Entry> {
        self.list(piece).to_back(&piece)
    }

    /// Adds a piece that the caller is going to read and use.
    pub fn insert(&mut self, piece: Piece, runs: Runs, stable_until: Micros) {
        let entry = Entry {
            runs,
            users: 1,
            volatile: false,
            ready_at: Micros::MAX,
            stable_until,
        };
        self.list(piece).insert(piece, entry);
    }

    pub fn in_use(&mut self, piece: Piece) -> &mut Entry {
        self.list(piece)
            .get_mut(&piece)
            .expect("a piece in use stays in the cache")
    }

    pub fn remove(&mut self, piece: Piece) -> Runs {
        self.list(piece)
            .remove(&piece)
            .expect("the piece is in the cache")
            .runs
    }

    pub fn evict(&mut self) -> Option<Runs> {
        let (&piece, _) = self
            .lists
            .iter()
            .flatten()
            .find(|(_, entry)| entry.users == 0)?;
        Some(self.remove(piece))
    }
}
