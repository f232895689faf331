//! The page cache's program text. Each request runs a few neighbouring pieces, so they lie together.

use super::cache::{Entry, Piece};

struct Cached {
    piece: Piece,
    entry: Entry,
    last_use: u64,
}

#[derive(Default)]
pub struct Text {
    pieces: Vec<Option<Cached>>,
    uses: u64,
}

/// The pieces are of one size, and start the root disk.
fn place_of(piece: Piece) -> usize {
    (piece.block / u64::from(piece.pages)) as usize
}

impl Text {
    pub fn reference(&mut self, piece: Piece) -> Option<&mut Entry> {
        let cached = self.pieces.get_mut(place_of(piece))?.as_mut()?;
        self.uses += 1;
        cached.last_use = self.uses;
        Some(&mut cached.entry)
    }

    pub fn insert(&mut self, piece: Piece, entry: Entry) {
        let place = place_of(piece);
        if self.pieces.len() <= place {
            self.pieces.resize_with(place + 1, || None);
        }
        self.uses += 1;
        self.pieces[place] = Some(Cached {
            piece,
            entry,
            last_use: self.uses,
        });
    }

    pub fn entry(&mut self, piece: Piece) -> Option<&mut Entry> {
        Some(&mut self.pieces.get_mut(place_of(piece))?.as_mut()?.entry)
    }

    pub fn remove(&mut self, piece: Piece) -> Option<Entry> {
        Some(self.pieces.get_mut(place_of(piece))?.take()?.entry)
    }

    /// Of the pieces that nobody uses, the one that was used longest ago.
    pub fn oldest_idle(&self) -> Option<Piece> {
        let idle = self
            .pieces
            .iter()
            .flatten()
            .filter(|cached| cached.entry.users == 0);
        Some(idle.min_by_key(|cached| cached.last_use)?.piece)
    }
}

#[cfg(test)]
mod tests {
    use crate::linux::cache::{Disk, Kind, PageCache, Piece};

    #[test]
    fn the_idle_piece_that_was_used_longest_ago_goes_first() {
        let piece = |number: u64| Piece {
            disk: Disk::Root,
            block: number * 64,
            pages: 64,
            kind: Kind::Text,
        };
        let mut cache = PageCache::default();
        for (number, users) in [(3, 1), (0, 0), (5, 0), (1, 0)] {
            cache.insert(piece(number), Default::default(), 0);
            cache.entry(piece(number)).users = users;
        }
        cache.reference(piece(0));
        for number in [5, 1, 0] {
            assert_eq!(cache.idle_text(), Some(piece(number)));
            cache.remove(piece(number));
        }
        assert_eq!(cache.idle_text(), None);
    }
}
