//! The swap disk. A piece that has been read back keeps its place until it is changed.

use super::cache::Piece;
use cp_core::Page;
use std::collections::BTreeMap;

pub struct Swap {
    room: Page,
    /// The size of each piece, by its first block.
    pieces: BTreeMap<u64, Page>,
}

impl Swap {
    pub fn new(room: Page) -> Self {
        let pieces = BTreeMap::new();
        Self { room, pieces }
    }

    pub fn room(&self) -> Page {
        self.room
    }

    pub fn holds(&self, piece: Piece) -> bool {
        self.pieces.contains_key(&piece.block)
    }

    pub fn add(&mut self, piece: Piece) {
        self.room -= piece.pages;
        self.pieces.insert(piece.block, piece.pages);
    }

    pub fn remove(&mut self, piece: Piece) {
        self.room += self.pieces.remove(&piece.block).unwrap_or(0);
    }

    pub fn remove_from(&mut self, block: u64) {
        self.room += self.pieces.split_off(&block).values().sum::<Page>();
    }
}
