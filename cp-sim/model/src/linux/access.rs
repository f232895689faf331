//! Using a piece: finding it in memory, or making room for it and reading it.

use super::cache::{Disk, Kind, Piece};
use super::memory::Runs;
use super::task::{Action, Step};
use super::{Host, Linux, Progress, RETRY, Stop, Task};
use crate::contents::{Bytes, Source};
use cp_core::{Micros, Page};

/// How long program text stays stable after a discard fault.
const REPRIEVE: Micros = 10_000_000;
/// What one fault reads from the swap disk: 2 to the power of `vm.page-cluster`.
const SWAP_READAHEAD: Page = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Execute,
    Send,
    Read,
    Write,
    /// Write all of it, so what its disk has need not be read.
    Replace,
}

impl Access {
    /// What is alike in all guests is only written once.
    fn to_existing(self, piece: Piece) -> Self {
        match piece.kind {
            Kind::Anonymous { alike: true } => Self::Read,
            _ => self,
        }
    }
}

impl Linux {
    /// Plans the use of a piece, or else what has to happen before the next attempt.
    pub(super) fn open(
        &mut self,
        piece: Piece,
        access: Access,
        task: &mut Task,
        host: &mut Host,
    ) -> Progress {
        if piece.is_anonymous() && !self.serving {
            self.kill_workload(host);
            return Err(Stop::Killed);
        }
        let again = Step::Open(piece, access);
        let mut stable_until = 0;
        if let Some(entry) = self.cache.reference(piece) {
            if entry.ready_at > host.now() {
                task.do_next([again]);
                return Err(Stop::Sleep(entry.ready_at.min(host.now() + RETRY)));
            }
            let intact = match (entry.volatile, piece.kind) {
                (false, _) => true,
                (true, Kind::Text) if self.memory.execute(&entry.runs, host) => return Ok(()),
                (true, Kind::Text) => false,
                (true, _) => self.memory.make_stable(&entry.runs, host),
            };
            if intact {
                (entry.volatile, entry.users) = (false, entry.users + 1);
                plan_use(piece, access.to_existing(piece), &entry.runs, task, host);
                let descriptors = entry.runs.iter().map(|run| self.footprint.descriptors(run));
                task.do_next(descriptors.map(Step::store));
                return Ok(());
            }
            self.memory.free(self.cache.remove(piece), host);
            if piece.kind == Kind::Text {
                stable_until = host.now() + REPRIEVE;
            }
        }
        let Some(runs) = self.allocate(piece.pages, again, task, host)? else {
            return Ok(());
        };
        let access = if self.is_on_disk(piece) {
            access.to_existing(piece)
        } else {
            access
        };
        plan_use(piece, access, &runs, task, host);
        let is_new = access == Access::Replace || !self.is_on_disk(piece);
        self.plan_filling(piece, is_new, &runs, task, host);
        self.cache.insert(piece, runs, stable_until);
        Ok(())
    }

    /// Whether a piece that is not in memory is on its disk, or has yet to be written.
    fn is_on_disk(&self, piece: Piece) -> bool {
        match piece.disk {
            Disk::Root | Disk::Web => true,
            Disk::Swap => self.swap.holds(piece),
            Disk::Data => self.data_blocks.contains(&piece.block),
        }
    }

    fn plan_filling(
        &mut self,
        piece: Piece,
        is_new: bool,
        runs: &Runs,
        task: &mut Task,
        host: &mut Host,
    ) {
        self.statistics.note_miss(piece, is_new);
        if is_new {
            host.spend(host.costs.guest_fault, piece.pages);
            task.do_next([Step::Read(piece, 0)]);
            task.do_next(
                runs.iter()
                    .map(|run| Step::Touch(run.clone(), Action::Clear)),
            );
        } else {
            task.do_next(fill(runs, bytes_of(piece, host)).chain([Step::Read(piece, piece.pages)]));
        }
        task.do_next(
            runs.iter()
                .map(|run| Step::store(self.footprint.descriptors(run))),
        );
        if piece.is_anonymous() {
            self.mapped_blocks = self.mapped_blocks.max(piece.block + u64::from(piece.pages));
        }
    }

    /// Does the next I/O for a piece of which the last `unread` pages are still on disk.
    pub(super) fn read(
        &mut self,
        piece: Piece,
        unread: Page,
        task: &mut Task,
        host: &mut Host,
    ) -> Progress {
        let mut pages = unread;
        if piece.is_anonymous() && unread > 0 {
            pages = pages.min(SWAP_READAHEAD);
            self.statistics.swap_in += u64::from(pages);
            self.statistics.major_faults += 1;
        }
        let first = piece.block + u64::from(piece.pages - unread);
        let done_at = match pages {
            0 => host.now(),
            _ => host.read(piece.disk, first, pages),
        };
        if pages < unread {
            task.do_next([Step::Read(piece, unread - pages)]);
        } else {
            let entry = self.cache.entry(piece);
            (entry.ready_at, entry.dirty) = (done_at, unread == 0 && piece.is_anonymous());
            if unread > 0 && !piece.is_anonymous() {
                self.memory.pass_through_volatile(&entry.runs, host);
            }
        }
        host.sleep_until(done_at)
    }

    pub(super) fn close(&mut self, piece: Piece, access: Access, host: &mut Host) {
        match access {
            Access::Execute => {}
            Access::Send => host.spend(host.costs.send_page, piece.pages),
            Access::Read => host.spend(host.costs.use_page * 0.5, piece.pages),
            Access::Write | Access::Replace => {
                host.spend(host.costs.use_page, piece.pages);
                self.make_dirty(piece, host.now());
            }
        }
        self.put(piece, host);
    }

    /// Gives up one use of a piece. Clean page cache that nobody uses becomes volatile.
    pub(super) fn put(&mut self, piece: Piece, host: &mut Host) {
        let entry = self.cache.entry(piece);
        entry.users -= 1;
        entry.volatile = entry.users == 0
            && !(entry.dirty || piece.is_anonymous())
            && host.now() >= entry.stable_until
            && self.memory.make_volatile(&entry.runs, host);
    }
}

fn plan_use(piece: Piece, access: Access, runs: &Runs, task: &mut Task, host: &mut Host) {
    task.do_next([Step::Close(piece, access)]);
    if matches!(access, Access::Write | Access::Replace) {
        task.do_next(fill(runs, bytes_of(piece, host)));
    } else {
        task.do_next(runs.iter().cloned().map(Step::fetch));
    }
}

fn bytes_of(piece: Piece, host: &mut Host) -> Bytes {
    let source = match (piece.disk, piece.kind) {
        (Disk::Root | Disk::Web, _) => Source::Disk(piece.disk as u16),
        (_, Kind::Anonymous { alike: true }) => Source::Pattern,
        _ => return host.private_bytes(),
    };
    let offset = piece.block;
    Bytes { source, offset }
}

fn fill(runs: &Runs, first: Bytes) -> impl Iterator<Item = Step> {
    runs.iter().scan(first, |next, run| {
        let bytes = std::mem::replace(next, next.after((run.end - run.start).into()));
        Some(Step::Touch(run.clone(), Action::Fill(bytes)))
    })
}
