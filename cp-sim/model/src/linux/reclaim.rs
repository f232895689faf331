//! Finding free pages. Reclaim takes clean page cache, then dirty page cache, then anonymous
//! memory, and program text last of all; of each, the least recently used piece.

use super::cache::{PIECE_PAGES, Piece};
use super::memory::Runs;
use super::task::Step;
use super::{Host, Linux, RETRY, Stop, Task};
use cp_core::Page;

/// Beyond the reserve.
const KEPT_FREE_PAGES: Page = 256;

enum Victim {
    Clean(Piece),
    /// They have to be written first.
    Dirty(Vec<Piece>),
    /// Another task's writes are about to yield some.
    Pending,
    Nothing,
}

/// How reclaim ended.
pub enum Reclaimed {
    /// So many of the wanted pages are available, and no more can be.
    Pages(Page),
    /// It can go on after this step.
    After(Step),
}

impl Linux {
    /// Without pages, it has planned what the task must do before `again`.
    pub(super) fn allocate(
        &mut self,
        pages: Page,
        again: Step,
        task: &mut Task,
        host: &mut Host,
    ) -> Result<Option<Runs>, Stop> {
        let mut relieved = false;
        match self.reclaim(pages, host) {
            Reclaimed::After(step) => {
                task.do_next([step, again]);
                return Ok(None);
            }
            Reclaimed::Pages(found) if found < pages => relieved = self.deflate_on_oom(host),
            Reclaimed::Pages(_) => {}
        }
        if self.memory.available() >= pages {
            let runs = self.memory.allocate(pages, host);
            self.reclaim_ahead(host);
            return Ok(Some(runs));
        }
        if !relieved && self.cache.has_anonymous() && self.kill_workload(host) {
            return Err(Stop::Killed);
        }
        task.do_next([again]);
        Err(Stop::Sleep(host.now() + RETRY))
    }

    pub(super) fn reclaim(&mut self, pages: Page, host: &mut Host) -> Reclaimed {
        while self.memory.available() < pages {
            match self.next_victim() {
                Victim::Clean(piece) => self.evict(piece, host),
                Victim::Dirty(pieces) => return Reclaimed::After(self.begin_writing(pieces)),
                Victim::Pending => return Reclaimed::After(Step::Sleep(RETRY)),
                Victim::Nothing => break,
            }
        }
        Reclaimed::Pages(self.memory.available().min(pages))
    }

    /// What `kswapd` does: the pages that it frees wait, with their frames, for the next request.
    fn reclaim_ahead(&mut self, host: &mut Host) {
        while self.memory.available() < KEPT_FREE_PAGES
            && let Some(piece) = self.cache.oldest_clean_file()
        {
            self.evict(piece, host);
        }
    }

    fn evict(&mut self, piece: Piece, host: &mut Host) {
        self.memory.free(self.cache.remove(piece), host);
        host.spend(host.costs.evict_page, piece.pages);
        self.statistics.note_eviction(piece);
        self.writeback.is_outrun = false;
    }

    fn next_victim(&self) -> Victim {
        if let Some(piece) = self.cache.oldest_clean_file() {
            return Victim::Clean(piece);
        }
        let mut dirty = batch(self.cache.idle_files().map(|(piece, _)| piece), Page::MAX);
        // A sweep uses the oldest piece next. Linux knows ages only roughly, and so gets past it.
        let passed_over = match self.writeback.is_outrun {
            true => self.cache.idle_anonymous().count() / 2,
            false => 0,
        };
        let has_clean = || self.cache.idle_anonymous().any(|(_, dirty)| !dirty);
        if dirty.is_empty() && !(self.writeback.is_outrun && has_clean()) {
            let anonymous = self.cache.idle_anonymous().skip(passed_over);
            let oldest = anonymous.take_while(|(_, dirty)| *dirty);
            dirty = batch(oldest.map(|(piece, _)| piece), self.swap.room());
        }
        if !dirty.is_empty() {
            return Victim::Dirty(dirty);
        }
        match self.cache.idle_anonymous().find(|(_, dirty)| !dirty) {
            Some((piece, _)) => Victim::Clean(piece),
            None if self.writeback.is_busy() => Victim::Pending,
            None => (self.cache.idle_text()).map_or(Victim::Nothing, Victim::Clean),
        }
    }
}

/// The first pieces that make up one piece of the largest size, as far as they fit into `room`.
pub fn batch(pieces: impl Iterator<Item = Piece>, room: Page) -> Vec<Piece> {
    let mut pages = 0;
    let fits = |piece: &Piece| {
        pages += piece.pages;
        pages <= room.min(PIECE_PAGES)
    };
    pieces.take_while(fits).collect()
}
