//! The virtio balloon: the pages that its driver names, and its statistics.

use crate::cpu::PAGE;
use crate::release::release_pages;
use crate::storage::Storage;
use cp_control::GuestStats;
use cp_core::{Page, Reason};
use cp_link::Extent;
use std::ops::Range;

/// `CPSIM_BALLOON_*`.
#[derive(Clone, Copy)]
pub enum Request {
    Inflate,
    Deflate,
    Report,
}

/// `CpsimStat`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Stat {
    value: u64,
    tag: u16,
}

/// Every CPU is stopped, unless it deflates. Returns whether their TLBs have to be emptied.
pub fn serve(storage: &Storage, request: Request, extents: &[Extent]) -> bool {
    let runs = runs_of(extents, storage.pages.table.pages());
    let reason = match request {
        Request::Inflate => Reason::Balloon,
        Request::Report => Reason::Report,
        Request::Deflate => {
            runs.into_iter().for_each(|run| storage.pages.deflate(run));
            return false;
        }
    };
    let mut in_tlb = false;
    for run in runs {
        let left = release_pages(storage, run, reason, in_tlb);
        if !left.is_empty() {
            in_tlb = true;
            release_pages(storage, left, reason, true);
        }
    }
    in_tlb
}

/// The whole pages of the extents that lie within storage, with neighbours joined.
fn runs_of(extents: &[Extent], storage_pages: Page) -> Vec<Range<Page>> {
    let within = |page: u64| page.min(storage_pages.into()) as Page;
    let mut runs: Vec<_> = extents
        .iter()
        .map(|extent| {
            let end = extent.address.saturating_add(extent.length);
            within(extent.address.div_ceil(PAGE))..within(end / PAGE)
        })
        .filter(|run| !run.is_empty())
        .collect();
    runs.sort_unstable_by_key(|run| run.start);
    runs.dedup_by(|next, run| {
        let joins = next.start <= run.end;
        if joins {
            run.end = run.end.max(next.end);
        }
        joins
    });
    runs
}

/// The tags are virtio's, except for that of the refaults, which cpsim's kernel adds.
pub fn statistics(sent: &[Stat]) -> GuestStats {
    let count = |tag| Some(sent.iter().rfind(|stat| stat.tag == tag)?.value);
    let pages = |tag| Some(count(tag)? / PAGE);
    GuestStats {
        age_s: 0.0,
        swap_in: pages(0),
        swap_out: pages(1),
        major_faults: count(2),
        minor_faults: count(3),
        free_pages: pages(4),
        total_pages: pages(5),
        available_pages: pages(6),
        cache_pages: pages(7),
        oom_kills: count(10),
        refaults: count(0xff00),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs(extents: &[(u64, u64)]) -> Vec<(Page, Page)> {
        let extent = |&(address, length)| Extent { address, length };
        let runs = runs_of(&extents.iter().map(extent).collect::<Vec<_>>(), 100);
        runs.iter().map(|run| (run.start, run.end)).collect()
    }

    #[test]
    fn pages_in_any_order_become_runs() {
        let pages = [7, 3, 5, 4, 4, 9, 8].map(|page| (page * PAGE, PAGE));
        assert_eq!(runs(&pages), [(3, 6), (7, 10)]);
    }

    #[test]
    fn only_whole_pages_within_storage_count() {
        assert_eq!(runs(&[(PAGE + 1, 3 * PAGE), (8 * PAGE, 9)]), [(2, 4)]);
        assert_eq!(runs(&[(98 * PAGE, u64::MAX)]), [(98, 100)]);
        assert_eq!(runs(&[(1 << 44, PAGE), (u64::MAX, u64::MAX)]), []);
    }

    #[test]
    fn a_statistic_that_was_not_sent_stays_missing() {
        let sent = [(4, 3 * PAGE), (2, 3), (0x1234, 9)].map(|(tag, value)| Stat { value, tag });
        let expected = GuestStats {
            free_pages: Some(3),
            major_faults: Some(3),
            ..GuestStats::default()
        };
        assert_eq!(statistics(&sent), expected);
    }
}
