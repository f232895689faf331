//! Writing dirty pieces: for reclaim, for a task that dirties too much, and in the background.

use super::cache::Piece;
use super::reclaim::batch;
use super::task::Step;
use super::{Host, Linux, Progress, RETRY, Task};
use cp_core::{Micros, Page};
use hashlink::LinkedHashMap;

/// How often the idle flusher looks for work. Linux's is woken instead.
const FLUSHER_PERIOD: Micros = 100_000;

#[derive(Default)]
pub struct Writeback {
    /// Dirty page cache, and since when it is. The oldest is first.
    dirty: LinkedHashMap<Piece, Micros>,
    dirty_pages: Page,
    /// Pages on their way to a disk.
    writing_pages: Page,
    /// Of free memory and page cache together, the share that may be dirty.
    limit: f64,
    /// `vm.dirty_expire_centisecs`
    expiry: Micros,
    flusher_runs: bool,
    /// A piece was stored to again while it was being swapped out, and none has gone since.
    pub is_outrun: bool,
}

impl Writeback {
    pub fn is_busy(&self) -> bool {
        self.writing_pages > 0
    }
}

impl Linux {
    /// Sets the dirty limit and expiry. Returns the flusher thread, unless that runs already.
    pub(super) fn start_flusher(&mut self, limit: f64, expiry: Micros) -> Option<Task> {
        (self.writeback.limit, self.writeback.expiry) = (limit, expiry);
        let runs = std::mem::replace(&mut self.writeback.flusher_runs, true);
        (!runs).then(|| self.thread(Step::Flush))
    }

    pub(super) fn make_dirty(&mut self, piece: Piece, now: Micros) {
        let was_dirty = std::mem::replace(&mut self.cache.entry(piece).dirty, true);
        if piece.is_anonymous() {
            self.swap.remove(piece);
        } else if !was_dirty {
            self.writeback.dirty.insert(piece, now);
            self.writeback.dirty_pages += piece.pages;
            self.data_blocks
                .insert(piece.block..piece.block + u64::from(piece.pages));
        }
    }

    fn dirty_limit_pages(&self) -> Page {
        let dirtyable = self.memory.available() + self.cache.file_pages();
        (f64::from(dirtyable) * self.writeback.limit) as Page
    }

    fn oldest_dirty(&self) -> Vec<Piece> {
        batch(self.writeback.dirty.keys().copied(), Page::MAX)
    }

    /// The flusher works from three quarters of the limit on, and on what has expired.
    pub(super) fn flush(&mut self, task: &mut Task, now: Micros) {
        let oldest = self.writeback.dirty.front();
        let expired = oldest.is_some_and(|(_, since)| now >= since + self.writeback.expiry);
        let step = if expired || self.writeback.dirty_pages > self.dirty_limit_pages() / 4 * 3 {
            self.begin_writing(self.oldest_dirty())
        } else {
            Step::Sleep(FLUSHER_PERIOD)
        };
        task.do_next([step, Step::Flush]);
    }

    pub(super) fn sync(&mut self, piece: Piece, task: &mut Task) {
        if self.writeback.dirty.contains_key(&piece) {
            task.do_next([self.begin_writing(vec![piece])]);
        }
    }

    /// Holds up a writer while too much is dirty.
    pub(super) fn throttle(&mut self, task: &mut Task) {
        let unwritten = self.writeback.dirty_pages + self.writeback.writing_pages;
        if unwritten > self.dirty_limit_pages() {
            let step = match self.writeback.dirty_pages {
                0 => Step::Sleep(RETRY),
                _ => self.begin_writing(self.oldest_dirty()),
            };
            task.do_next([step, Step::Throttle]);
        }
    }

    /// Returns the step that does the rest. A store from now on makes a piece dirty again.
    pub(super) fn begin_writing(&mut self, pieces: Vec<Piece>) -> Step {
        for &piece in &pieces {
            let entry = self.cache.entry(piece);
            (entry.dirty, entry.users) = (false, entry.users + 1);
            self.writeback.writing_pages += piece.pages;
            if piece.is_anonymous() {
                self.swap.add(piece);
                self.statistics.swap_out += u64::from(piece.pages);
            } else {
                self.writeback.dirty.remove(&piece);
                self.writeback.dirty_pages -= piece.pages;
            }
        }
        Step::Gather(pieces)
    }

    /// The device reads the pages, so CP has to bring back any that it has paged out.
    pub(super) fn gather(&mut self, pieces: Vec<Piece>, task: &mut Task) {
        task.do_next([Step::Write(pieces.clone())]);
        for piece in pieces.into_iter().rev() {
            let runs = &self.cache.entry(piece).runs;
            task.do_next(runs.iter().cloned().map(Step::fetch));
        }
    }

    /// Neighbours on the disk share an I/O, and swap slots are handed out in order.
    pub(super) fn write(mut pieces: Vec<Piece>, task: &mut Task, host: &mut Host) -> Progress {
        pieces.sort_unstable_by_key(|piece| piece.block);
        let adjoin = |one: &Piece, next: &Piece| {
            one.is_anonymous() || one.block + u64::from(one.pages) == next.block
        };
        let mut done_at = host.now();
        for run in pieces.chunk_by(adjoin) {
            let pages = run.iter().map(|piece| piece.pages).sum();
            done_at = done_at.max(host.write(run[0].disk, run[0].block, pages));
        }
        task.do_next([Step::Written(pieces)]);
        host.sleep_until(done_at)
    }

    pub(super) fn end_writing(&mut self, pieces: &[Piece], host: &mut Host) {
        for &piece in pieces {
            self.writeback.writing_pages -= piece.pages;
            self.writeback.is_outrun |= piece.is_anonymous() && self.cache.entry(piece).dirty;
            self.put(piece, host);
        }
    }
}
