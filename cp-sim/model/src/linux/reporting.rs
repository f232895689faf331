//! Free page reporting: whole free blocks go back to CP, some time after they were freed.

use super::memory::{Memory, Runs};
use super::task::Step;
use super::{Host, Linux, Task};
use cp_core::{Micros, Page, Reason};
use std::ops::Range;

/// A pageblock, which is the smallest block that Linux reports.
pub const BLOCK_PAGES: Page = 256;
/// From a free to the pass that reports it, and from one pass to the next.
pub const DELAY: Micros = 2_000_000;
/// Blocks in one report.
const CAPACITY: Page = 32;
/// The allocator's largest block, which most free memory is in.
const LARGEST_BLOCK_PAGES: Page = 1024;

/// Linux allows a pass a sixteenth of the free list, and overruns that by two reports.
fn blocks_per_pass(free_pages: Page) -> usize {
    let reports = (free_pages / LARGEST_BLOCK_PAGES).div_ceil(16 * CAPACITY) + 2;
    (reports * CAPACITY * (LARGEST_BLOCK_PAGES / BLOCK_PAGES)) as usize
}

/// Splits free runs into at most `most` whole blocks, and the rest.
fn whole_blocks(mut runs: Runs, most: usize) -> (Runs, Runs) {
    runs.sort_unstable_by_key(|run| run.start);
    let (mut blocks, mut rest) = (Runs::new(), Runs::new());
    for joined in runs.chunk_by(|run, next| run.end == next.start) {
        let (start, end) = (joined[0].start, joined[joined.len() - 1].end);
        let first = start.next_multiple_of(BLOCK_PAGES).min(end);
        let count = ((end - first) / BLOCK_PAGES).min((most - blocks.len()) as Page);
        let last = first + count * BLOCK_PAGES;
        let starts = (first..last).step_by(BLOCK_PAGES as usize);
        blocks.extend(starts.map(|start| start..start + BLOCK_PAGES));
        rest.extend([start..first, last..end]);
    }
    rest.retain(|run| !Range::is_empty(run));
    (blocks, rest)
}

impl Linux {
    /// One turn of the reporting worker.
    pub(super) fn report_free_blocks(&mut self, task: &mut Task, host: &mut Host) {
        let (memory, now) = (&mut self.memory, host.now());
        if memory.report_due.take_if(|due| *due <= now).is_some() {
            report(memory, host);
        }
        let pause = memory.report_due.map_or(DELAY, |due| due - now);
        task.do_next([Step::Sleep(pause), Step::ReportFreeBlocks]);
    }
}

fn report(memory: &mut Memory, host: &mut Host) {
    // The blocks of a report cannot be allocated meanwhile, so Linux wants as many to spare.
    if memory.available() < CAPACITY * BLOCK_PAGES {
        return;
    }
    let most = blocks_per_pass(memory.free_pages());
    let (blocks, rest) = whole_blocks(memory.take_unreported(), most);
    if blocks.len() == most {
        memory.report_due = Some(host.now() + DELAY);
    }
    host.spend(host.costs.intercept, blocks.len() as Page);
    memory.release(&blocks, Reason::Report, host);
    memory.put_back(rest, blocks);
}

#[cfg(test)]
mod tests {
    use super::*;
    use smallvec::smallvec;

    #[test]
    fn only_aligned_blocks_that_are_all_free_count() {
        let free = smallvec![600..800, 100..400, 400..600, 1030..1280];
        let (blocks, rest) = whole_blocks(free, 9);
        assert_eq!(blocks[..], [256..512, 512..768]);
        assert_eq!(rest[..], [100..256, 768..800, 1030..1280]);
    }

    #[test]
    fn a_pass_leaves_what_exceeds_its_budget() {
        let (blocks, rest) = whole_blocks(smallvec![0..768, 1024..1280], 2);
        assert_eq!(blocks[..], [0..256, 256..512]);
        assert_eq!(rest[..], [512..768, 1024..1280]);
    }
}
