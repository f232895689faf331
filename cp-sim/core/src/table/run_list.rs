//! Page words as runs of neighbours that have the same one.
//!
//! A modelled guest uses its pages hundreds at a time, so this takes far less time and memory than
//! a word for each. Another process cannot share it.

use super::GROUP_PAGES;
use crate::{Page, PageWord};
use smallvec::{SmallVec, smallvec};
use std::ops::Range;

/// It starts where the one before it ends.
#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
struct Run {
    end: Page,
    word: PageWord,
}

pub(super) struct RunList {
    /// One list for each group keeps searches short. Within it, neighbours differ.
    groups: Vec<SmallVec<[Run; 6]>>,
}

/// It starts where the page would be if the runs were equally long, as in a group with many.
#[inline]
fn place_of(page: Page, runs: &[Run]) -> usize {
    let mut place = (page % GROUP_PAGES) as usize * runs.len() / GROUP_PAGES as usize;
    while runs[place].end <= page {
        place += 1;
    }
    while place > 0 && runs[place - 1].end > page {
        place -= 1;
    }
    place
}

impl RunList {
    pub fn new(pages: Page) -> Self {
        let group = |first: Page| {
            let end = pages.min(first.saturating_add(GROUP_PAGES));
            let word = PageWord::NEW;
            smallvec![Run { end, word }]
        };
        Self {
            groups: (0..pages)
                .step_by(GROUP_PAGES as usize)
                .map(group)
                .collect(),
        }
    }

    #[inline]
    fn run_with(&self, page: Page) -> Run {
        let runs = &self.groups[(page / GROUP_PAGES) as usize];
        runs[place_of(page, runs)]
    }

    #[inline]
    pub fn get(&self, page: Page) -> PageWord {
        self.run_with(page).word
    }

    /// The first of the pages, and those after it with the same word.
    #[inline]
    pub fn first_run(&self, pages: Range<Page>) -> (Range<Page>, PageWord) {
        let Run { mut end, word } = self.run_with(pages.start);
        while end < pages.end && end.is_multiple_of(GROUP_PAGES) {
            match self.groups[(end / GROUP_PAGES) as usize][0] {
                next if { next.word } == word => end = next.end,
                _ => break,
            }
        }
        (pages.start..end.min(pages.end), word)
    }

    #[inline]
    pub fn runs_of_group(&self, group: Page) -> impl Iterator<Item = (Range<Page>, PageWord)> {
        let runs = self.groups[group as usize].iter();
        runs.scan(group * GROUP_PAGES, |start, run| {
            Some((std::mem::replace(start, run.end)..run.end, run.word))
        })
    }

    pub fn fill(&mut self, mut pages: Range<Page>, word: PageWord) {
        while !pages.is_empty() {
            let group_start = pages.start / GROUP_PAGES * GROUP_PAGES;
            let end = pages.end.min(group_start.saturating_add(GROUP_PAGES));
            self.fill_within_group(group_start, pages.start..end, word);
            pages.start = end;
        }
    }

    fn fill_within_group(&mut self, group_start: Page, pages: Range<Page>, word: PageWord) {
        let runs = &mut self.groups[(group_start / GROUP_PAGES) as usize];
        let mut first = place_of(pages.start, runs);
        let start = runs[..first].last().map_or(group_start, |run| run.end);
        if start < pages.start {
            let (end, word) = (pages.start, runs[first].word);
            runs.insert(first, Run { end, word });
            first += 1;
        }
        let covered = runs[first..].iter().take_while(|run| run.end <= pages.end);
        let after = first + covered.count();
        if runs[..first].last().is_some_and(|run| { run.word } == word) {
            first -= 1;
        }
        let end = pages.end;
        if runs.get(after).is_none_or(|run| { run.word } != word) {
            if first == after {
                return runs.insert(first, Run { end, word });
            }
            runs[first] = Run { end, word };
            first += 1;
        }
        if first < after {
            runs.drain(first..after);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const PAGES: Page = 2 * GROUP_PAGES + 100;

    /// Half of them lie at or beside the edge of a group, where they often meet.
    fn edge() -> impl Strategy<Value = Page> {
        let near_a_group = (0..3u32, 0..5u32)
            .prop_map(|(group, offset)| (group * GROUP_PAGES + offset).saturating_sub(2));
        prop_oneof![0..=PAGES, near_a_group]
    }

    proptest! {
        #[test]
        fn runs_say_what_a_word_for_each_page_would(
            fills in prop::collection::vec((edge(), edge(), 0..3u64), 1..30)
        ) {
            let mut list = RunList::new(PAGES);
            let mut words = vec![PageWord::NEW; PAGES as usize];
            for (one, other, epoch) in fills {
                let pages = one.min(other)..one.max(other);
                let word = PageWord::NEW.referenced_in(epoch);
                words[pages.start as usize..pages.end as usize].fill(word);
                list.fill(pages, word);
                let mut start = 0;
                for alike in words.chunk_by(PageWord::eq) {
                    let end = start + alike.len() as Page;
                    prop_assert_eq!(list.first_run(start..PAGES), (start..end, alike[0]));
                    prop_assert_eq!(list.first_run(start..start + 1).0, start..start + 1);
                    prop_assert_eq!(list.get(end - 1), alike[0]);
                    start = end;
                }
                for (group, words) in (0..).zip(words.chunks(GROUP_PAGES as usize)) {
                    let found = list.runs_of_group(group).map(|(run, word)| (run.len(), word));
                    let expected = words.chunk_by(PageWord::eq).map(|run| (run.len(), run[0]));
                    prop_assert!(found.eq(expected));
                }
            }
        }
    }
}
