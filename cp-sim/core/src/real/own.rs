//! CP's own storage: its frame table, and the page tables of its guests.

use super::RealStorage;
use crate::{Backing, Content, GuestId, Page, PageTable, PageWord};

/// An entry of the frame table has 32 bytes.
const ENTRIES_PER_FRAME: u64 = 128;
/// Each megabyte that a guest uses has a table of two frames.
const SEGMENT_PAGES: Page = 256;
const FRAMES_PER_SEGMENT: u64 = 2;
/// Page tables beyond this fraction of real storage count as paged out.
const MOST_TABLES: u64 = 5;
/// Guests do not tell CP when they use a new megabyte, so each tick looks at so many.
const SEGMENTS_PER_TICK: u32 = 256;

#[derive(Default)]
pub(super) struct OwnStorage {
    /// Taken out of the pool.
    pub frames: u64,
    /// Where the count has got to: the guest, its next page, and the segments in use before that.
    cursor: (u32, Page, u64),
}

/// CP needs the table to find the page, or to remember that it has discarded it.
fn is_in_use(word: PageWord) -> bool {
    word.content() != Content::Zero || word.is_discarded()
}

fn has_table(table: &PageTable, first: Page) -> bool {
    let segment = first..table.pages().min(first + SEGMENT_PAGES);
    table.scan_runs(segment).any(|(_, word)| is_in_use(word))
}

impl<B: Backing> RealStorage<B> {
    pub(super) fn count_own_storage(&mut self) {
        if self.config.cp_storage {
            self.count_segments();
            self.take_own_frames();
        }
    }

    pub(super) fn take_own_frames(&mut self) {
        let segments: u64 = self.guests.values().map(|guest| guest.segments).sum();
        let tables = (segments * FRAMES_PER_SEGMENT).min(self.config.frames / MOST_TABLES);
        let frames = self.config.frames / ENTRIES_PER_FRAME + tables;
        let frames = frames * u64::from(self.config.cp_storage);
        let before = std::mem::replace(&mut self.own.frames, frames);
        (self.pool).add_free(before.cast_signed() - frames.cast_signed());
    }

    fn count_segments(&mut self) {
        let (first, mut page, mut in_use) = std::mem::take(&mut self.own.cursor);
        let mut allowance = SEGMENTS_PER_TICK;
        for (id, guest) in self.guests.iter_mut_from(GuestId(first)) {
            if id.0 != first {
                (page, in_use) = (0, 0);
            }
            while page < guest.table.pages() {
                if allowance == 0 {
                    self.own.cursor = (id.0, page, in_use);
                    return;
                }
                in_use += u64::from(has_table(&guest.table, page));
                (page, allowance) = (page + SEGMENT_PAGES, allowance - 1);
            }
            guest.segments = in_use;
        }
    }
}
