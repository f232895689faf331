//! The pages that reclaim can take: the page cache, and the workload's anonymous memory.

use super::memory::Runs;
use super::text::Text;
use cp_core::{Micros, Page};
use hashlink::LinkedHashMap;

/// The most that the guest kernel reads with one I/O.
pub const PIECE_PAGES: Page = 256;

/// By device number. All guests share the first two, read-only.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Disk {
    Root = 0x100,
    Web = 0x200,
    Swap = 0x201,
    Data = 0x202,
}

impl Disk {
    pub const ALL: [Self; 4] = [Self::Root, Self::Web, Self::Swap, Self::Data];

    pub fn is_shared(self) -> bool {
        matches!(self, Self::Root | Self::Web)
    }
}

/// Pages that are read, used and dropped together. Anonymous ones belong to the swap disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Piece {
    pub disk: Disk,
    /// Where it starts on the disk, in pages.
    pub block: u64,
    pub pages: Page,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    File,
    /// `alike`: it holds the same in every guest.
    Anonymous {
        alike: bool,
    },
    /// Program text, which is used through page tables and so without telling CP.
    Text,
}

impl Piece {
    pub fn is_anonymous(self) -> bool {
        self.disk == Disk::Swap
    }
}

pub struct Entry {
    pub runs: Runs,
    pub users: u32,
    pub volatile: bool,
    /// It is newer than what its disk has.
    pub dirty: bool,
    /// When its read ends.
    pub ready_at: Micros,
    /// It does not become volatile sooner.
    pub stable_until: Micros,
}

/// The least recently used piece is first.
type List = LinkedHashMap<Piece, Entry>;

#[derive(Default)]
pub struct PageCache {
    files: List,
    anonymous: List,
    text: Text,
    file_pages: Page,
}

fn idle(list: &List) -> impl Iterator<Item = (Piece, bool)> {
    let unused = list.iter().filter(|(_, entry)| entry.users == 0);
    unused.map(|(piece, entry)| (*piece, entry.dirty))
}

impl PageCache {
    /// Program text included.
    pub fn file_pages(&self) -> Page {
        self.file_pages
    }

    pub fn reference(&mut self, piece: Piece) -> Option<&mut Entry> {
        match piece.kind {
            Kind::Text => self.text.reference(piece),
            Kind::File => self.files.to_back(&piece),
            Kind::Anonymous { .. } => self.anonymous.to_back(&piece),
        }
    }

    /// Adds a piece that the caller is going to fill and use.
    pub fn insert(&mut self, piece: Piece, runs: Runs, stable_until: Micros) {
        let entry = Entry {
            runs,
            users: 1,
            volatile: false,
            dirty: false,
            ready_at: Micros::MAX,
            stable_until,
        };
        match piece.kind {
            Kind::Text => self.text.insert(piece, entry),
            Kind::File => _ = self.files.insert(piece, entry),
            Kind::Anonymous { .. } => _ = self.anonymous.insert(piece, entry),
        }
        self.file_pages += if piece.is_anonymous() { 0 } else { piece.pages };
    }

    /// Of a piece that is in use or dirty. It does not count as a reference.
    pub fn entry(&mut self, piece: Piece) -> &mut Entry {
        let entry = match piece.kind {
            Kind::Text => self.text.entry(piece),
            Kind::File => self.files.get_mut(&piece),
            Kind::Anonymous { .. } => self.anonymous.get_mut(&piece),
        };
        entry.expect("such a piece stays in the cache")
    }

    pub fn remove(&mut self, piece: Piece) -> Runs {
        self.file_pages -= if piece.is_anonymous() { 0 } else { piece.pages };
        let entry = match piece.kind {
            Kind::Text => self.text.remove(piece),
            Kind::File => self.files.remove(&piece),
            Kind::Anonymous { .. } => self.anonymous.remove(&piece),
        };
        entry.expect("the piece is in the cache").runs
    }

    /// The files' pieces that nobody uses, oldest first, and whether each is dirty.
    pub fn idle_files(&self) -> impl Iterator<Item = (Piece, bool)> {
        idle(&self.files)
    }

    pub fn oldest_clean_file(&self) -> Option<Piece> {
        let mut clean = self.idle_files().filter(|(_, dirty)| !dirty);
        clean.next().map(|(piece, _)| piece)
    }

    pub fn idle_anonymous(&self) -> impl Iterator<Item = (Piece, bool)> {
        idle(&self.anonymous)
    }

    pub fn idle_text(&self) -> Option<Piece> {
        self.text.oldest_idle()
    }

    pub fn has_anonymous(&self) -> bool {
        !self.anonymous.is_empty()
    }

    /// The anonymous pieces from this block on, and whether each is in use.
    pub fn anonymous_from(&self, block: u64) -> Vec<(Piece, bool)> {
        let pieces = self.anonymous.iter().filter(|(p, _)| p.block >= block);
        pieces.map(|(p, entry)| (*p, entry.users > 0)).collect()
    }
}
