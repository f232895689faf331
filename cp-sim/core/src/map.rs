//! A guest's pages as a picture shows them: one state each, and only a sample of them.

use crate::{Content, Page, PageTable, PageWord, Usage};
use cp_control::PageMap;

/// `cpsim/results/page_states.py` has each state's name, glyph and colour, in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum PageState {
    Stable,
    Volatile,
    Shared,
    Unused,
    Ballooned,
    Discarded,
    PagedOut,
    Untouched,
}

/// The letter of each state in a map.
const CODES: &[u8; 8] = b"svmubdpn";

impl PageState {
    fn of(word: PageWord) -> Self {
        match (word.steal_class(), word.content()) {
            _ if word.released() => Self::Ballooned,
            (_, Content::Preserved) => Self::PagedOut,
            (Usage::Unused, _) => Self::Unused,
            _ if word.is_shared() => Self::Shared,
            (Usage::Stable, Content::Zero) => Self::Untouched,
            (Usage::Stable, _) => Self::Stable,
            (_, Content::Zero) => Self::Discarded,
            _ => Self::Volatile,
        }
    }
}

impl PageTable {
    /// Draws `cells` pages, and estimates each state's total from `probes` pages.
    pub fn map(&self, cells: u32, probes: u32) -> PageMap {
        let code = |state| char::from(CODES[state as usize]);
        PageMap {
            cells: self.probe(cells).map(code).collect(),
            pages: self.totals(probes).into(),
            numbers: None,
        }
    }

    fn totals(&self, probes: u32) -> [u64; CODES.len()] {
        let mut totals = [0; CODES.len()];
        if probes >= self.pages() {
            for (run, word) in self.scan_runs(0..self.pages()) {
                totals[PageState::of(word) as usize] += u64::from(run.end - run.start);
            }
        } else {
            for (state, (_, pages)) in self.probe(probes).zip(self.stretches(probes)) {
                totals[state as usize] += pages;
            }
        }
        totals
    }

    /// The first page and the length of each of so many equal parts of storage.
    fn stretches(&self, count: u32) -> impl Iterator<Item = (u64, u64)> {
        let (pages, count) = (u64::from(self.pages()), u64::from(count));
        (0..count).map(move |number| {
            let first = number * pages / count;
            (first, (number + 1) * pages / count - first)
        })
    }

    /// One page of each stretch. It is always the same one, so that a map changes only when pages
    /// do, but at no fixed offset, which would fall into step with Linux's aligned blocks.
    pub fn probed(&self, count: u32) -> impl Iterator<Item = Page> {
        const GOLDEN_RATIO: u32 = 0x9e37_79b9;
        let numbered = (1u32..).zip(self.stretches(count));
        numbered.map(|(number, (first, pages))| {
            let offset = (u64::from(number.wrapping_mul(GOLDEN_RATIO)) * pages) >> 32;
            (first + offset) as Page
        })
    }

    fn probe(&self, count: u32) -> impl Iterator<Item = PageState> {
        self.probed(count).map(|page| PageState::of(self.get(page)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::private_cells;
    use {Content::*, Usage::*};

    fn table(pages: Page, word_at: impl Fn(Page) -> PageWord) -> PageTable {
        let table = PageTable::new(private_cells(PageTable::cells_for(pages)), pages);
        (0..pages).for_each(|page| table.publish(page, word_at(page)));
        table
    }

    #[test]
    fn each_word_has_its_state() {
        let word = |usage, content| PageWord::NEW.with(usage, content);
        let words = [
            word(Stable, Resident),
            word(PotentiallyVolatile, Resident).with_changed(true),
            word(PotentiallyVolatile, Resident),
            word(Volatile, Resident),
            word(Unused, Resident),
            word(Unused, Zero),
            PageWord::NEW.with_released(true),
            word(Volatile, Zero),
            word(Stable, Preserved),
            PageWord::NEW,
        ];
        let table = table(10, |page| words[page as usize]);
        assert_eq!(table.map(10, 10).cells, "ssvvuubdpn");
        assert_eq!(table.map(10, 10).pages, [2, 2, 0, 2, 1, 1, 1, 1]);
        assert_eq!(table.map(20, 0).cells, "ssssvvvvuuuubbddppnn");
    }

    #[test]
    fn a_sample_is_not_misled_by_aligned_blocks() {
        let quarter_stable = |page| match page % 64 {
            0..16 => PageWord::NEW.with(Stable, Resident),
            _ => PageWord::NEW,
        };
        let pages = table(65536, quarter_stable).map(0, 1024).pages;
        assert_eq!(pages.iter().sum::<u64>(), 65536);
        assert!(pages[0].abs_diff(16384) < 512, "{pages:?}");
    }
}
