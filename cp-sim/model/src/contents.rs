//! What a guest's pages would hold if they had bytes. Two pages are equal if their names are.

use crate::page_set::PageSet;
use cp_core::Page;
use rangemap::RangeMap;
use std::ops::Range;

const MOST_LATEST: usize = 512;

/// Where bytes come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Zero,
    /// The memory of a guest that has just booted.
    Booted,
    /// A disk that all guests share, by device number.
    Disk(u16),
    /// Data that a workload writes in the same way in every guest.
    Pattern,
    /// One store, unlike any other.
    Private(u64),
}

/// Names the bytes of one page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bytes {
    pub source: Source,
    /// In pages from the start of the source.
    pub offset: u64,
}

impl Bytes {
    pub const ZERO: Self = Self {
        source: Source::Zero,
        offset: 0,
    };

    /// What lies this many pages further on. The sum wraps, so a negative distance goes back.
    pub fn after(self, pages: i64) -> Self {
        match self.source {
            Source::Zero => self,
            source => Self {
                source,
                offset: self.offset.wrapping_add_signed(pages),
            },
        }
    }
}

/// What the guest knows about its pages, and CP does not.
#[derive(Default)]
pub struct Contents {
    /// Each run holds what page 0 would if the run went back that far, so cutting it is free.
    runs: RangeMap<Page, Bytes>,
    /// Stores that have yet to go into `runs`. Many at once go in far sooner than each alone.
    latest: Vec<(Range<Page>, Bytes)>,
    /// Those whose bytes another page may have too.
    common: PageSet,
    /// On the guest's free list. Such a page keeps its bytes, but nobody will read them.
    pub free: PageSet,
}

impl Contents {
    pub fn store(&mut self, pages: Range<Page>, first: Bytes) {
        let origin = first.after(-i64::from(pages.start));
        match first.source {
            Source::Private(_) => self.common.remove(pages.clone()),
            _ => self.common.insert(pages.clone()),
        }
        self.latest.push((pages, origin));
        if self.latest.len() == MOST_LATEST {
            self.runs.extend(self.latest.drain(..));
        }
    }

    pub fn is_private(&self, pages: &Range<Page>) -> bool {
        !self.common.overlaps(pages)
    }

    /// Of a page that has a frame, which it only gets by a store.
    pub fn of(&mut self, page: Page) -> Bytes {
        self.runs.extend(self.latest.drain(..));
        let origin = self.runs.get(&page).unwrap_or(&Bytes::ZERO);
        origin.after(page.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(offset: u64) -> Bytes {
        let source = Source::Disk(0x200);
        Bytes { source, offset }
    }

    #[test]
    fn a_file_page_has_one_name_wherever_it_lies() {
        let (mut one, mut other) = (Contents::default(), Contents::default());
        one.store(100..110, file(0));
        other.store(5..9, file(3));
        assert_eq!(one.of(104), other.of(6));
        assert_ne!(one.of(104), other.of(7));
    }

    #[test]
    fn a_store_changes_only_its_own_pages() {
        let mut contents = Contents::default();
        contents.store(100..110, file(0));
        contents.store(103..105, Bytes::ZERO);
        let found = [102, 103, 104, 105].map(|page| contents.of(page));
        assert_eq!(found, [file(2), Bytes::ZERO, Bytes::ZERO, file(5)]);
    }

    #[test]
    fn pages_are_private_once_each_has_had_a_private_store() {
        let private = |number| Bytes {
            source: Source::Private(number),
            offset: 0,
        };
        let mut contents = Contents::default();
        contents.store(60..70, file(0));
        contents.store(60..65, private(1));
        assert!(contents.is_private(&(60..65)));
        assert!(!contents.is_private(&(60..66)));
        contents.store(65..1000, private(2));
        assert!(contents.is_private(&(60..1000)));
    }
}
