//! Finds the least recently used pages of one class, across all guests.
//!
//! Guests change their pages without telling CP, so there is no list to keep in order. CP scans
//! the tables for a batch of old pages instead, and checks each again when its turn comes.

use crate::table::Hint;
use crate::{GuestId, Page, PageTable, PageWord, Usage};
use std::cmp::Reverse;
use std::ops::Range;

/// The order of the fields keeps pages that were used together next to each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Victim {
    pub referenced: u64,
    pub guest: GuestId,
    pub page: Page,
}

pub(crate) struct Victims {
    pub class: Usage,
    /// The oldest is last.
    batch: Vec<Victim>,
}

impl Victims {
    pub fn new(class: Usage) -> Self {
        Self {
            class,
            batch: Vec::new(),
        }
    }

    pub fn peek(&self) -> Option<Victim> {
        self.batch.last().copied()
    }

    pub fn pop(&mut self) {
        self.batch.pop();
    }

    pub fn forget(&mut self, guest: GuestId) {
        self.batch.retain(|victim| victim.guest != guest);
    }

    pub fn still_holds(&self, victim: Victim, table: &PageTable, word: PageWord) -> bool {
        word.referenced() == victim.referenced
            && word.steal_class() == self.class
            && table.may_steal(word)
    }

    pub fn refill<'a>(
        &mut self,
        tables: impl Iterator<Item = (GuestId, &'a PageTable)>,
        size: usize,
    ) {
        self.batch.clear();
        let mut newest_wanted = u64::MAX;
        for (guest, table) in tables {
            let class = self.class;
            let mut gather = |pages: Range<Page>| {
                let mut any = false;
                for (page, word) in table.scan(pages) {
                    if word.is_resident() && word.steal_class() == class {
                        any = true;
                        if word.referenced() <= newest_wanted && table.may_steal(word) {
                            self.batch.push(Victim {
                                referenced: word.referenced(),
                                guest,
                                page,
                            });
                        }
                        if self.batch.len() >= 2 * size {
                            newest_wanted = self.batch.select_nth_unstable(size).1.referenced;
                            self.batch.truncate(size);
                        }
                    }
                }
                any
            };
            match class {
                Usage::Unused => table.visit_hinted(Hint::Unused, gather),
                Usage::Volatile => table.visit_hinted(Hint::Volatile, gather),
                _ => _ = gather(0..table.pages()),
            }
        }
        self.batch.sort_unstable_by_key(|victim| Reverse(*victim));
        self.batch.drain(..self.batch.len().saturating_sub(size));
    }
}
