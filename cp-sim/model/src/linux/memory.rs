//! The page allocator, and what the guest tells CP about its pages.

use super::cache::PIECE_PAGES;
use super::reporting;
use super::task::Action;
use super::{Host, Progress, Stop};
use crate::contents::Bytes;
use cp_core::{Change, Content, EssaOp, Event, GuestStorage, Micros, Page, Reason, Touch};
use smallvec::SmallVec;
use std::ops::Range;

pub type Runs = SmallVec<[Range<Page>; 2]>;

/// Which pages the guest marks with ESSA.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hints {
    None,
    Unused,
    UnusedAndVolatile,
}

impl Hints {
    pub fn chosen_by(kernel_parameters: &[String], has_essa: bool) -> Self {
        let are_off = |name: &'static str| {
            let values = kernel_parameters.iter();
            let values = values.filter_map(move |each| each.strip_prefix(name));
            values.map(|value| {
                let value = value.trim_matches('"').to_ascii_lowercase();
                value.starts_with(['n', 'f', '0']) || value.starts_with("of")
            })
        };
        if !has_essa || are_off("cmma=").any(|off| off) {
            Self::None
        } else if are_off("page_discard=").next_back() == Some(true) {
            Self::Unused
        } else {
            Self::UnusedAndVolatile
        }
    }
}

/// The pages that were added last are taken first.
#[derive(Default)]
pub struct FreeList {
    runs: Vec<Range<Page>>,
    pages: Page,
}

impl FreeList {
    pub fn pages(&self) -> Page {
        self.pages
    }

    pub fn add(
        &mut self,
        runs: impl IntoIterator<Item = Range<Page>, IntoIter: DoubleEndedIterator>,
    ) {
        for run in runs.into_iter().rev() {
            self.pages += run.end - run.start;
            match self.runs.last_mut() {
                Some(top) if top.start == run.end => top.start = run.start,
                _ => self.runs.push(run),
            }
        }
    }

    pub fn take(&mut self, mut pages: Page) -> Runs {
        self.pages -= pages;
        let mut taken = Runs::new();
        while pages > 0 {
            let top = self.runs.last_mut().expect("the list has that many pages");
            let end = top.end.min(top.start + pages);
            taken.push(top.start..end);
            pages -= end - top.start;
            top.start = end;
            self.runs.pop_if(|top| Range::is_empty(top));
        }
        taken
    }
}

pub struct Memory {
    pages: GuestStorage,
    free: FreeList,
    /// Free blocks that CP has been told of. They are used last.
    reported: Runs,
    /// When the free pages are next looked through for such blocks, if any kernel thread does.
    pub report_due: Option<Micros>,
    reserve: Page,
    hints: Hints,
}

impl Memory {
    pub fn new(pages: GuestStorage, first_free: Page, reserve: Page, hints: Hints) -> Self {
        let mut free = FreeList::default();
        free.add(std::iter::once(first_free..pages.table.pages()));
        Self {
            pages,
            free,
            reported: Runs::new(),
            report_due: None,
            reserve,
            hints,
        }
    }

    pub fn free_pages(&self) -> Page {
        self.free.pages() + self.reported.len() as Page * reporting::BLOCK_PAGES
    }

    pub fn available(&self) -> Page {
        self.free_pages() - self.reserve
    }

    /// Booting frees every page that the kernel does not keep.
    pub fn start(&mut self, host: &mut Host) {
        let all = self.take_unreported();
        self.free(all, host);
    }

    pub fn allocate(&mut self, pages: Page, host: &mut Host) -> Runs {
        let mut runs = self.free.take(pages.min(self.free.pages()));
        let mut missing = pages - runs.iter().map(|run| run.end - run.start).sum::<Page>();
        while missing > 0 {
            self.free.add(self.reported.pop());
            let part = missing.min(reporting::BLOCK_PAGES);
            runs.extend(self.free.take(part));
            missing -= part;
        }
        self.hint(&runs, EssaOp::SetStable, host);
        for run in &runs {
            host.contents().free.remove(run.clone());
        }
        runs
    }

    pub fn free(&mut self, runs: Runs, host: &mut Host) {
        if runs.is_empty() {
            return;
        }
        self.hint(&runs, EssaOp::SetUnused, host);
        for run in &runs {
            host.contents().free.insert(run.clone());
        }
        self.free.add(runs);
        self.report_due.get_or_insert(host.now() + reporting::DELAY);
    }

    /// The caller has to put them back.
    pub fn take_unreported(&mut self) -> Runs {
        self.free.take(self.free.pages())
    }

    pub fn put_back(&mut self, unreported: Runs, reported_blocks: Runs) {
        self.free.add(unreported);
        self.reported.extend(reported_blocks.into_iter().rev());
    }

    /// Returns whether this kernel does that.
    pub fn make_volatile(&self, runs: &Runs, host: &mut Host) -> bool {
        let wanted = self.hints == Hints::UnusedAndVolatile;
        if wanted {
            self.hint(runs, EssaOp::SetVolatile, host);
        }
        wanted
    }

    /// What has been read is volatile for a moment, until its reader looks it up. That takes two
    /// ESSAs, and is too short for a discard.
    pub fn pass_through_volatile(&self, runs: &Runs, host: &mut Host) {
        if self.hints == Hints::UnusedAndVolatile {
            (0..2).for_each(|_| _ = self.hint(runs, EssaOp::GetState, host));
        }
    }

    /// Returns false if CP has discarded any of the pages.
    pub fn make_stable(&self, runs: &Runs, host: &mut Host) -> bool {
        self.hint(runs, EssaOp::SetStableIfResident, host)
    }

    /// Making pages stable ends at the first discarded one, and then returns false.
    pub fn hint(&self, runs: &[Range<Page>], op: EssaOp, host: &mut Host) -> bool {
        if self.hints == Hints::None {
            return true;
        }
        runs.iter().all(|run| {
            let mut rest = run.clone();
            while !rest.is_empty() {
                if op == EssaOp::SetStableIfResident
                    && self.pages.table.get(rest.start).is_discarded()
                {
                    rest.end = rest.start + 1;
                }
                let (alike, change) = self.pages.essa_run(&mut rest, op);
                host.spend(host.costs.essa, alike.end - alike.start);
                host.trace(alike, change, "ESSA");
                if op == EssaOp::SetStableIfResident && change.old.is_discarded() {
                    return false;
                }
            }
            true
        })
    }

    /// Gives the pages' frames back to CP.
    pub fn release(&self, runs: &Runs, reason: Reason, host: &mut Host) {
        let cause = match reason {
            Reason::Balloon => "BALLOON",
            Reason::Report => "REPORT",
            _ => "DIAG10",
        };
        for mut rest in runs.iter().cloned() {
            while !rest.is_empty() {
                let (alike, change) = self.pages.release_run(&mut rest, reason);
                host.trace(alike, change, cause);
            }
        }
    }

    pub fn announce_deflation(&self, runs: &Runs) {
        runs.iter().for_each(|run| self.pages.deflate(run.clone()));
    }

    /// Runs volatile program text. Returns false after a discard fault.
    pub fn execute(&self, runs: &Runs, host: &mut Host) -> bool {
        for mut rest in runs.iter().cloned() {
            while !rest.is_empty() {
                if self.pages.touch_run(&mut rest, false).0 == Touch::Discarded {
                    self.pages.table.count(Event::DiscardFault);
                    host.spend(host.costs.intercept, 1);
                    return false;
                }
            }
        }
        true
    }

    /// Uses stable pages, and leaves in `rest` those that it has not got to.
    pub fn touch(&self, rest: &mut Range<Page>, action: &mut Action, host: &mut Host) -> Progress {
        let store = *action != Action::Fetch;
        while rest.start < rest.end {
            // No more at once, so that CP can hold back a guest that takes frames.
            let first = rest.start;
            let mut part = first..rest.end.min(first + PIECE_PAGES);
            let (touch, Change { old, new }) = self.pages.touch_run(&mut part, store);
            rest.start = part.start;
            Self::note_store(first..rest.start, action, host);
            match touch {
                Touch::Resident { .. } => continue,
                Touch::Filled { .. } if old.is_shared() => {
                    host.spend(host.costs.new_frame(false), rest.start - first);
                }
                Touch::Filled { .. } => {
                    host.trace(first..rest.start, Change { old, new }, "TOUCH");
                    let cost = host.costs.new_frame(self.hints != Hints::None);
                    host.spend(cost, rest.start - first);
                }
                Touch::Preserved { .. } => self.page_in(part, host)?,
                Touch::Unused | Touch::Discarded => {
                    panic!("page {first} is in use, but {}", old.name())
                }
            }
            if self.pages.pool.free() < 0 {
                self.pages.table.count(Event::FrameWait);
                return Err(Stop::NoFrames);
            }
        }
        Ok(())
    }

    fn note_store(pages: Range<Page>, action: &mut Action, host: &mut Host) {
        let count = pages.end - pages.start;
        match action {
            Action::Fill(bytes) if count > 0 => {
                host.contents().store(pages, *bytes);
                *bytes = bytes.after(count.into());
            }
            Action::Clear if count > 0 => host.contents().store(pages, Bytes::ZERO),
            Action::Store if count > 0 && !host.contents().is_private(&pages) => {
                let bytes = host.private_bytes();
                host.contents().store(pages, bytes);
            }
            _ => {}
        }
    }

    /// Faults in the first page, and those after it for as long as that needs no waiting.
    fn page_in(&self, pages: Range<Page>, host: &mut Host) -> Progress {
        let first = pages.start;
        let follows_at_once = |page: &Page| {
            let word = self.pages.table.get(*page);
            *page == first || word.content() == Content::Preserved && !word.on_dasd()
        };
        pages
            .take_while(follows_at_once)
            .try_for_each(|page| host.page_in(page))
    }
}
