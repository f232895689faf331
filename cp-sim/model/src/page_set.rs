//! A set of a guest's pages, with a bit for each.

use cp_core::Page;
use fixedbitset::FixedBitSet;
use std::ops::Range;

#[derive(Default)]
pub struct PageSet(FixedBitSet);

impl PageSet {
    pub fn insert(&mut self, pages: Range<Page>) {
        if self.0.len() < pages.end as usize {
            self.0.grow((pages.end as usize).next_power_of_two());
        }
        self.0.insert_range(self.bits_of(&pages));
    }

    pub fn remove(&mut self, pages: Range<Page>) {
        self.0.remove_range(self.bits_of(&pages));
    }

    pub fn contains(&self, page: Page) -> bool {
        self.0.contains(page as usize)
    }

    pub fn overlaps(&self, pages: &Range<Page>) -> bool {
        self.0.contains_any_in_range(self.bits_of(pages))
    }

    fn bits_of(&self, pages: &Range<Page>) -> Range<usize> {
        let within = |page: Page| self.0.len().min(page as usize);
        within(pages.start)..within(pages.end)
    }
}
