//! What a saved system keeps of a page's state.

use crate::{Content, GuestStorage, Page, PageWord, Usage};

/// The part of a page's word that belongs to the guest. Where the bytes are is up to each CP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SavedState(pub u8);

const USAGE: u8 = 0b11;
const CHANGED: u8 = 1 << 2;
const RELEASED: u8 = 1 << 3;
const HAS_BYTES: u8 = 1 << 4;

impl SavedState {
    pub fn of(word: PageWord) -> Self {
        let flag = |flag: u8, on: bool| if on { flag } else { 0 };
        let has_bytes = word.content() != Content::Zero && word.usage() != Usage::Unused;
        Self(
            word.usage() as u8
                | flag(CHANGED, word.changed())
                | flag(RELEASED, word.released())
                | flag(HAS_BYTES, has_bytes),
        )
    }

    pub fn has_bytes(self) -> bool {
        self.0 & HAS_BYTES != 0
    }

    fn usage(self) -> Usage {
        use Usage::*;
        [Stable, Unused, PotentiallyVolatile, Volatile][usize::from(self.0 & USAGE)]
    }
}

impl GuestStorage {
    /// For a new page. If it has bytes, they must have been stored since the last purge.
    pub fn restore(&self, page: Page, state: SavedState) {
        self.update(page, |word| {
            word.with(state.usage(), word.content())
                .with_changed(state.0 & CHANGED != 0)
                .with_released(state.0 & RELEASED != 0)
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{FramePool, PageTable, private_cells};
    use {Content::*, Usage::*};

    #[test]
    fn a_restored_page_is_as_it_was_but_for_its_place() {
        let cases = [
            (Stable, Resident, Resident),
            (Stable, Preserved, Resident),
            (Stable, Zero, Zero),
            (Unused, Resident, Zero),
            (Unused, Zero, Zero),
            (PotentiallyVolatile, Resident, Resident),
            (Volatile, Resident, Resident),
            (Volatile, Zero, Zero),
        ];
        for (usage, content, restored_content) in cases {
            for flag in [false, true] {
                let storage = GuestStorage {
                    table: PageTable::new(private_cells(PageTable::cells_for(1)), 1),
                    pool: FramePool::new(private_cells(FramePool::CELLS)),
                    pause: || {},
                };
                let word = PageWord::NEW.with(usage, content);
                let word = word.with_changed(flag).with_released(!flag);
                let state = SavedState::of(word);
                if state.has_bytes() {
                    storage.touch(0, true);
                }
                storage.restore(0, state);
                assert_eq!(storage.table.get(0), word.with_content(restored_content));
                assert_eq!(storage.pool.free(), -i64::from(state.has_bytes()));
            }
        }
    }
}
