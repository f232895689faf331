//! The two ways in which a table keeps its page words.

use super::run_list::RunList;
use super::{GROUP_PAGES, divide};
use crate::{AtomicU64, Change, Page, PageWord};
use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Mutex, MutexGuard};

/// A *stretch* is what one atomic step can change: one page in cells, and any run in a list.
#[derive(Clone, Copy)]
pub(super) enum Words<'a> {
    Cells(&'a [AtomicU64]),
    Runs(&'a Mutex<RunList>),
}

#[inline]
fn locked(list: &Mutex<RunList>) -> MutexGuard<'_, RunList> {
    list.lock().expect("nothing has panicked")
}

/// How many of the words, from the first on, have this value. It tests eight at a time.
fn count_leading(words: &[AtomicU64], value: u64) -> usize {
    let difference = |word: &AtomicU64| word.load(SeqCst) ^ value;
    let all_same =
        |chunk: &&[AtomicU64; 8]| chunk.iter().fold(0, |bits, word| bits | difference(word)) == 0;
    let skipped = 8 * words.as_chunks().0.iter().take_while(all_same).count();
    skipped
        + words[skipped..]
            .iter()
            .take_while(|word| difference(word) == 0)
            .count()
}

impl Words<'_> {
    #[inline]
    pub fn get(self, page: Page) -> PageWord {
        match self {
            Self::Cells(cells) => PageWord::from_stored(cells[page as usize].load(SeqCst)),
            Self::Runs(list) => locked(list).get(page),
        }
    }

    /// The first of the pages, and those after it with the same word.
    #[inline]
    pub fn first_run(self, pages: Range<Page>) -> (Range<Page>, PageWord) {
        match self {
            Self::Cells(cells) => {
                let word = self.get(pages.start);
                let others = &cells[pages.start as usize + 1..pages.end as usize];
                let alike = count_leading(others, word.stored()) as Page;
                (pages.start..pages.start + 1 + alike, word)
            }
            Self::Runs(list) => locked(list).first_run(pages),
        }
    }

    #[inline]
    pub fn first_stretch(self, pages: Range<Page>) -> (Range<Page>, PageWord) {
        match self {
            Self::Cells(_) => (pages.start..pages.start + 1, self.get(pages.start)),
            Self::Runs(_) => self.first_run(pages),
        }
    }

    /// The pages are one whole group. The visitor must not use the words.
    #[inline]
    pub fn visit_runs(
        self,
        group: Range<Page>,
        wanted: impl Fn(PageWord) -> bool,
        mut visit: impl FnMut(Range<Page>, PageWord),
    ) {
        match self {
            Self::Cells(_) => {
                let runs = divide(group, |rest| self.first_run(rest));
                for (run, word) in runs.filter(|(_, word)| wanted(*word)) {
                    visit(run, word);
                }
            }
            Self::Runs(list) => {
                let list = locked(list);
                let runs = list.runs_of_group(group.start / GROUP_PAGES);
                for (run, word) in runs.filter(|(_, word)| wanted(*word)) {
                    visit(run, word);
                }
            }
        }
    }

    /// Compares and swaps the first stretch. Returns it, and whether it had the old word.
    #[inline]
    pub fn replace(self, pages: Range<Page>, old: PageWord, new: PageWord) -> (Range<Page>, bool) {
        match self {
            Self::Cells(cells) => {
                let cell = &cells[pages.start as usize];
                let swapped = cell.compare_exchange(old.stored(), new.stored(), SeqCst, SeqCst);
                (pages.start..pages.start + 1, swapped.is_ok())
            }
            Self::Runs(_) => {
                let (run, change) =
                    self.update_run(pages, |word| if word == old { new } else { word });
                (run, change.old == old)
            }
        }
    }

    #[inline]
    pub fn store(self, pages: Range<Page>, word: PageWord) {
        match self {
            Self::Cells(cells) => {
                pages.for_each(|page| cells[page as usize].store(word.stored(), SeqCst));
            }
            Self::Runs(list) => locked(list).fill(pages, word),
        }
    }

    /// Changes the first run. In cells, another thread's changes would be lost.
    #[inline]
    pub fn update_run(
        self,
        pages: Range<Page>,
        next: impl Fn(PageWord) -> PageWord,
    ) -> (Range<Page>, Change) {
        match self {
            Self::Cells(cells) => {
                let (run, old) = self.first_run(pages);
                let new = next(old);
                for page in run.clone().filter(|_| new != old) {
                    cells[page as usize].store(new.stored(), Relaxed);
                }
                (run, Change { old, new })
            }
            Self::Runs(list) => {
                let mut list = locked(list);
                let (run, old) = list.first_run(pages);
                let new = next(old);
                if new != old {
                    list.fill(run.clone(), new);
                }
                (run, Change { old, new })
            }
        }
    }
}
