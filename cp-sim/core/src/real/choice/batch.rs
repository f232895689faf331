//! Finds the least recently used pages of one class, across all guests.
//!
//! Guests change their pages without telling CP, so there is no list to keep in order. CP scans
//! the tables for a batch of old pages instead, and checks each again when its turn comes.

use super::Chosen;
use crate::real::Guest;
use crate::table::Hint;
use crate::{GuestId, Page, PageTable, PageWord, Usage};
use std::collections::VecDeque;
use std::ops::Range;

/// The order of the fields keeps pages that were used together next to each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Victim {
    /// The epoch by which it is ranked: `referenced`, unless it is merged.
    pub age: u64,
    pub guest: GuestId,
    pub page: Page,
    referenced: u64,
    merged: bool,
}

/// Neighbouring victims of one age.
#[derive(Clone, Copy)]
struct Run {
    first: Victim,
    pages: Page,
}

/// Drops all but the oldest `size` pages, of which there must be as many. Returns the newest age.
fn keep_oldest(batch: &mut Vec<Run>, size: usize) -> u64 {
    let (mut undecided, mut wanted) = (0..batch.len(), size);
    loop {
        let middle = undecided.len() / 2;
        let index = undecided.start + middle;
        let (older, run, _) =
            batch[undecided.clone()].select_nth_unstable_by_key(middle, |run| run.first);
        let older_pages: usize = older.iter().map(|run| run.pages as usize).sum();
        if wanted <= older_pages {
            undecided.end = index;
        } else if wanted > older_pages + run.pages as usize {
            wanted -= older_pages + run.pages as usize;
            undecided.start = index + 1;
        } else {
            run.pages = (wanted - older_pages) as Page;
            batch.truncate(index + 1);
            return batch[index].first.age;
        }
    }
}

pub struct Batch {
    pub class: Usage,
    /// The oldest is first.
    runs: VecDeque<Run>,
    pages: u64,
}

impl Batch {
    pub fn new(class: Usage) -> Self {
        Self {
            class,
            runs: VecDeque::new(),
            pages: 0,
        }
    }

    /// With those that no longer hold.
    pub fn pages(&self) -> u64 {
        self.pages
    }

    pub fn peek(&self) -> Option<Victim> {
        self.runs.front().map(|run| run.first)
    }

    /// The page that `peek` names, and its neighbours of the same age.
    pub fn oldest_run(&self) -> Range<Page> {
        (self.runs.front()).map_or(0..0, |run| run.first.page..run.first.page + run.pages)
    }

    /// Removes so many pages of the oldest run.
    pub fn pop(&mut self, pages: Page) {
        if let Some(run) = self.runs.front_mut() {
            run.first.page += pages;
            run.pages -= pages;
            self.pages -= u64::from(pages);
            if run.pages == 0 {
                self.runs.pop_front();
            }
        }
    }

    /// Adds pages that all have this word, as the youngest.
    pub fn push(&mut self, guest: GuestId, pages: Range<Page>, word: PageWord) {
        let first = Victim {
            age: word.referenced(),
            guest,
            page: pages.start,
            referenced: word.referenced(),
            merged: word.is_shared(),
        };
        let count = pages.end - pages.start;
        self.pages += u64::from(count);
        let continues = |last: &&mut Run| {
            let page = last.first.page + last.pages;
            Victim { page, ..last.first } == first
        };
        match self.runs.back_mut().filter(continues) {
            Some(last) => last.pages += count,
            None => self.runs.push_back(Run {
                first,
                pages: count,
            }),
        }
    }

    /// Moves all of another batch to the young end of this one.
    pub fn append(&mut self, younger: &mut Self) {
        self.runs.append(&mut younger.runs);
        self.pages += std::mem::take(&mut younger.pages);
    }

    pub fn forget(&mut self, guest: GuestId) {
        self.runs.retain(|run| run.first.guest != guest);
        self.count();
    }

    fn count(&mut self) {
        self.pages = self.runs.iter().map(|run| u64::from(run.pages)).sum();
    }

    pub fn still_holds(&self, victim: Victim, table: &PageTable, word: PageWord) -> bool {
        word.referenced() == victim.referenced
            && word.steal_class() == self.class
            && table.may_steal(word)
            && word.is_shared() == victim.merged
    }

    /// The next victims that still hold, for as long as they belong to one guest.
    pub(in crate::real) fn take(&mut self, id: GuestId, guest: &Guest, most: usize) -> Chosen {
        let (mut chosen, mut count) = (Chosen::new(), 0);
        while let Some(victim) = self.peek().filter(|victim| victim.guest == id) {
            let room = most
                .min(guest.exposed_pages(self.class))
                .saturating_sub(count);
            if room == 0 {
                break;
            }
            let (mut pages, word) = guest.table.first_stretch(self.oldest_run());
            pages.end = pages.start + pages.len().min(room) as Page;
            self.pop(pages.end - pages.start);
            if self.still_holds(victim, &guest.table, word) {
                count += pages.len();
                chosen.push((pages, word));
            }
        }
        chosen
    }

    /// A merged page for which `age_if_merged` has no age is left alone.
    pub fn refill<'a>(
        &mut self,
        tables: impl Iterator<Item = (GuestId, &'a PageTable)>,
        size: usize,
        age_if_merged: impl Fn(GuestId, Page, PageWord) -> Option<u64>,
    ) {
        let mut runs = Vec::new();
        let (class, mut gathered, mut newest_wanted) = (self.class, 0, u64::MAX);
        for (guest, table) in tables {
            table.visit_hinted(Hint::of_class(class), |group| {
                let mut any = false;
                let in_class = |word: PageWord| word.is_resident() && word.steal_class() == class;
                table.visit_runs(group, in_class, |run, word| {
                    any = true;
                    let (referenced, merged) = (word.referenced(), word.is_shared());
                    if referenced > newest_wanted || !table.may_steal(word) {
                        return;
                    }
                    let mut gather = |age, page, pages: Page| {
                        let first = Victim {
                            age,
                            guest,
                            page,
                            referenced,
                            merged,
                        };
                        runs.push(Run { first, pages });
                        gathered += pages as usize;
                    };
                    if !merged {
                        gather(referenced, run.start, run.end - run.start);
                        return;
                    }
                    for page in run {
                        if let Some(age) = age_if_merged(guest, page, word)
                            && age <= newest_wanted
                        {
                            gather(age, page, 1);
                        }
                    }
                });
                if gathered >= 2 * size {
                    (newest_wanted, gathered) = (keep_oldest(&mut runs, size), size);
                }
                any
            });
        }
        if gathered > size {
            keep_oldest(&mut runs, size);
        }
        runs.sort_unstable_by_key(|run| run.first);
        self.runs = runs.into();
        self.count();
    }
}
