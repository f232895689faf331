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
/// Of the others, those that hold zeros.
const ZERO_KERNEL_PAGES: Page = 900;
/// Of the busy pages, those that a request changes.
const WRITTEN_PAGES: Page = 230;
/// Of all, those that are set aside before the allocator starts.
const IMAGE_PAGES: Page = 1940;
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

    /// What booting stores in all of it. Guests start as copies of one, so they are all alike.
    pub fn contents(&self) -> [(Range<Page>, Bytes); 2] {
        let zeros = self.busy().end..self.busy().end + ZERO_KERNEL_PAGES;
        let booted = Bytes {
            source: Source::Booted,
            offset: 0,
        };
        [(self.all(), booted), (zeros, Bytes::ZERO)]
    }

    /// The first of the busy pages.
    pub fn written(&self) -> Range<Page> {
        0..WRITTEN_PAGES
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
