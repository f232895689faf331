//! The memory that a guest needs whatever it serves, as measured in a live guest.
//!
//! ```text
//! | anonymous | busy kernel | rest of the kernel | page descriptors | free list and page cache
//! ```

use super::cache::{Disk, Kind, Piece};
use crate::contents::{Bytes, Source};
use cp_control::LinuxKind;
use cp_core::Page;
use fastrand::Rng;
use std::ops::Range;

const ANONYMOUS_PAGES: Page = 380;
const KERNEL_PAGES: Page = 3900;
/// Of those, what a request uses.
const BUSY_KERNEL_PAGES: Page = 900;
/// Of the others, those that hold zeros.
const ZERO_KERNEL_PAGES: Page = 900;
/// Of the busy pages, those that a request changes.
const WRITTEN_PAGES: Page = 230;
/// Of the rest, those that a request allocates and frees. Linux does not use them again soon.
const BUFFER_PAGES: Page = 2;
const BUFFERS: Page = 32;
/// Of all, those that are set aside before the allocator starts.
const IMAGE_PAGES: Page = 1940;
/// `struct page` has 64 bytes.
const DESCRIPTORS_PER_PAGE: Page = 64;
const FIRST_DESCRIPTOR: Page = ANONYMOUS_PAGES + KERNEL_PAGES;

/// Program files come in pieces of this size, of which a request runs so many.
const PROGRAM_PIECE_PAGES: Page = 64;
const PIECES_PER_REQUEST: u64 = 5;

/// Where one Linux differs from another.
pub struct Distribution {
    /// Read at boot.
    program_pieces: u64,
    /// Of those, the ones that requests run.
    text_pieces: u64,
    least_pages: Page,
    /// Its `cmm` keeps to its target when the guest has nothing left to give.
    pub balloon_searches_on: bool,
}

const CPSIM: Distribution = Distribution {
    program_pieces: 26,
    text_pieces: PIECES_PER_REQUEST,
    least_pages: 24 * 256,
    balloon_searches_on: false,
};

/// Its programs are fitted to just fill the recommended 64M of a 1G guest. It boots in the least
/// that it did in the study.
const SLES_10: Distribution = Distribution {
    program_pieces: 92,
    text_pieces: 92,
    least_pages: 192 * 256,
    balloon_searches_on: true,
};

fn distribution(kind: LinuxKind) -> &'static Distribution {
    match kind {
        LinuxKind::Cpsim => &CPSIM,
        LinuxKind::Sles10 => &SLES_10,
    }
}

pub fn least_pages(kind: LinuxKind) -> Page {
    distribution(kind).least_pages
}

pub struct Footprint {
    pub distribution: &'static Distribution,
    guest_pages: Page,
}

impl Footprint {
    pub fn new(kind: LinuxKind, guest_pages: Page) -> Self {
        Self {
            distribution: distribution(kind),
            guest_pages,
        }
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

    pub fn buffers(&self) -> impl Iterator<Item = Range<Page>> {
        let ends = (0..BUFFERS).map(|number| FIRST_DESCRIPTOR - number * BUFFER_PAGES);
        ends.map(|end| end - BUFFER_PAGES..end)
    }

    pub fn descriptors(&self, pages: &Range<Page>) -> Range<Page> {
        FIRST_DESCRIPTOR + pages.start / DESCRIPTORS_PER_PAGE
            ..FIRST_DESCRIPTOR + pages.end.div_ceil(DESCRIPTORS_PER_PAGE)
    }

    /// The low watermark: a quarter above `min_free_kbytes`, which is 4 × √(size in KiB).
    pub fn free_reserve(&self) -> Page {
        (4 * u64::from(self.guest_pages)).isqrt() as Page * 5 / 4
    }

    /// What a pass of reclaim looks at when it finds nothing.
    pub fn mapped_pages(&self) -> Page {
        ANONYMOUS_PAGES + self.distribution.text_pieces as Page * PROGRAM_PIECE_PAGES
    }

    pub fn all_programs(&self) -> impl Iterator<Item = Piece> {
        (0..self.distribution.program_pieces).map(|number| self.program(number))
    }

    /// Those that one request runs.
    pub fn busy_programs(&self, random: &mut Rng) -> impl Iterator<Item = Piece> + use<'_> {
        let pieces = self.distribution.text_pieces;
        let first = random.u64(..pieces);
        (first..first + PIECES_PER_REQUEST).map(move |number| self.program(number % pieces))
    }

    fn program(&self, number: u64) -> Piece {
        Piece {
            disk: Disk::Root,
            block: number * u64::from(PROGRAM_PIECE_PAGES),
            pages: PROGRAM_PIECE_PAGES,
            kind: if number < self.distribution.text_pieces {
                Kind::Text
            } else {
                Kind::File
            },
        }
    }
}
