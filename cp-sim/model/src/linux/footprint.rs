//! The memory that a guest needs whatever it serves, as measured in a live guest.
//!
//! ```text
//! | anonymous | busy kernel | rest of the kernel | page descriptors | free list and page cache
//! ```

use super::cache::{Disk, Kind, PIECE_PAGES, Piece};
use crate::contents::{Bytes, Source};
use cp_core::Page;
use std::ops::Range;

const ANONYMOUS_PAGES: Page = 380;
const KERNEL_PAGES: Page = 3900;
/// Of those, what a request uses.
const BUSY_KERNEL_PAGES: Page = 900;
/// Of the others, those that are the same in every guest, and those that hold zeros.
const ALIKE_KERNEL_PAGES: Page = 1300;
const ZERO_KERNEL_PAGES: Page = 600;
/// Of all, those that are set aside before the allocator starts.
const IMAGE_PAGES: Page = 2400;
/// `struct page` has 64 bytes.
const DESCRIPTORS_PER_PAGE: Page = 64;
const FIRST_DESCRIPTOR: Page = ANONYMOUS_PAGES + KERNEL_PAGES;

/// Program files come in pieces of this size: so many at boot, of which a request runs so many.
const PROGRAM_PIECE_PAGES: Page = 64;
const PROGRAM_PIECES: u64 = 26;
const BUSY_PROGRAM_PIECES: u64 = 5;

pub struct Footprint {
    guest_pages: Page,
}

pub fn can_boot_in(guest_pages: Page) -> bool {
    let footprint = Footprint::new(guest_pages);
    footprint.all().end + footprint.free_reserve() + PIECE_PAGES <= guest_pages
}

impl Footprint {
    pub fn new(guest_pages: Page) -> Self {
        Self { guest_pages }
    }

    /// What is never reclaimed.
    pub fn all(&self) -> Range<Page> {
        0..self.descriptors(&(0..self.guest_pages)).end
    }

    /// `MemTotal`, which leaves out the kernel's image and the descriptors.
    pub fn managed_pages(&self) -> Page {
        self.guest_pages - self.guest_pages / DESCRIPTORS_PER_PAGE - IMAGE_PAGES
    }

    /// What booting stores in all of it.
    pub fn contents(&self, private: Bytes) -> [(Range<Page>, Bytes); 4] {
        let alike = self.busy().end..self.busy().end + ALIKE_KERNEL_PAGES;
        let zero = alike.end..alike.end + ZERO_KERNEL_PAGES;
        let rest = (zero.end..self.all().end, private.after(zero.end.into()));
        let kernel = Bytes {
            source: Source::Kernel,
            offset: 0,
        };
        [
            (self.busy(), private),
            (alike, kernel),
            (zero, Bytes::ZERO),
            rest,
        ]
    }

    pub fn busy(&self) -> Range<Page> {
        0..ANONYMOUS_PAGES + BUSY_KERNEL_PAGES
    }

    pub fn descriptors(&self, pages: &Range<Page>) -> Range<Page> {
        FIRST_DESCRIPTOR + pages.start / DESCRIPTORS_PER_PAGE
            ..FIRST_DESCRIPTOR + pages.end.div_ceil(DESCRIPTORS_PER_PAGE)
    }

    /// The low watermark: a quarter above `min_free_kbytes`, which is 4 × √(size in KiB).
    pub fn free_reserve(&self) -> Page {
        (4 * u64::from(self.guest_pages)).isqrt() as Page * 5 / 4
    }
}

pub fn all_programs() -> impl Iterator<Item = Piece> {
    (0..PROGRAM_PIECES).map(|number| Piece {
        disk: Disk::Root,
        block: number * u64::from(PROGRAM_PIECE_PAGES),
        pages: PROGRAM_PIECE_PAGES,
        kind: if number < BUSY_PROGRAM_PIECES {
            Kind::Text
        } else {
            Kind::File
        },
    })
}

pub fn busy_programs() -> impl Iterator<Item = Piece> {
    all_programs().take_while(|piece| piece.kind == Kind::Text)
}
