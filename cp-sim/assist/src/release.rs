//! The guest gives up pages, which then read as zeros. DIAGNOSE X'10' is one way to do it.

use crate::cpu::{Completion, Cpu, Exception, Outcome, PAGE, PREFIX_BYTES, absolute};
use crate::storage::{Storage, pages_of};
use cp_core::{Change, Page, Reason, Releaser};
use cp_link::GuestCause;
use std::ops::Range;

/// Real addresses of the first and the last page that are still to go.
#[derive(Clone, Copy)]
pub struct Remainder {
    first: u64,
    last: u64,
    prefix: u64,
}

/// If it meets a page that a TLB may hold, it leaves the rest in `remainder`.
pub fn diagnose_10(
    storage: &Storage,
    cpu: &Cpu,
    (rx, ry): (usize, usize),
    remainder: &mut Option<Remainder>,
) -> Outcome {
    let (first, last) = (cpu.address_in(rx), cpu.address_in(ry));
    if first % PAGE != 0 || last % PAGE != 0 || last < first || first < PREFIX_BYTES {
        return Err(Exception::Specification);
    }
    cpu.check_range(last, PAGE)?;
    *remainder = release(
        storage,
        Remainder {
            first,
            last,
            prefix: cpu.prefix,
        },
        false,
    );
    Ok(if remainder.is_some() {
        Completion::FinishAlone
    } else {
        Completion::KeepConditionCode
    })
}

pub fn release(storage: &Storage, range: Remainder, cpus_stopped: bool) -> Option<Remainder> {
    let Remainder { last, prefix, .. } = range;
    let mut first = range.first;
    while first <= last {
        // Absolute addresses follow real ones, except at the edges of the prefix area.
        let edges = [prefix, prefix + PREFIX_BYTES].into_iter();
        let end = edges
            .filter(|edge| *edge > first)
            .fold(last + PAGE, u64::min);
        let pages = pages_of(absolute(first, prefix), end - first);
        let left = release_pages(storage, pages, Reason::Diagnose, cpus_stopped);
        if !left.is_empty() {
            let first = end - u64::from(left.end - left.start) * PAGE;
            return Some(Remainder { first, ..range });
        }
        first = end;
    }
    None
}

/// Returns the pages that are left because a TLB may hold the first of them. With `cpus_stopped`
/// there are none, and the caller empties the TLBs.
pub fn release_pages(
    storage: &Storage,
    pages: Range<Page>,
    reason: Reason,
    cpus_stopped: bool,
) -> Range<Page> {
    let mut release = Release {
        storage,
        cause: match reason {
            Reason::Diagnose => GuestCause::Release,
            Reason::Balloon => GuestCause::Balloon,
            Reason::Report => GuestCause::Report,
            Reason::Clear => GuestCause::Ipl,
        },
        cpus_stopped,
        ever_used: None,
    };
    let mut end = pages.end;
    match storage.window() {
        Some(mut window) if cpus_stopped => window.close(&storage.pages, pages.clone()),
        Some(window) => end = window.first_open(pages.clone()).unwrap_or(end),
        None => {}
    }
    let left = storage
        .pages
        .release(pages.start..end, reason, &mut release);
    if let Some(used) = release.ever_used {
        let bytes = |pages: Page| u64::from(pages) * PAGE;
        (storage.qemu.forget_code)(bytes(used.start), bytes(used.end - used.start));
    }
    left.start..pages.end
}

struct Release<'a> {
    storage: &'a Storage,
    cause: GuestCause,
    cpus_stopped: bool,
    /// Spans the pages from which QEMU may have translated code.
    ever_used: Option<Range<Page>>,
}

impl Releaser for Release<'_> {
    fn cpus_stopped(&self) -> bool {
        self.cpus_stopped
    }

    fn erase(&mut self, pages: Range<Page>) {
        self.storage.erase(pages);
    }

    fn released(&mut self, page: Page, change: Change) {
        if change.old.referenced() > 0 {
            self.ever_used.get_or_insert(page..page).end = page + 1;
        }
        self.storage.trace(page, change, self.cause);
    }
}
