//! The server program: the steps of each kind of request.

use super::access::Access;
use super::cache::{Disk, Kind, PIECE_PAGES, Piece};
use super::database::Database;
use super::task::Step;
use super::{Goal, Host, Linux, RETRY, Task};
use crate::clients::{Request, Ticket};
use cp_control::{Task as Asked, Work};
use cp_core::{EssaOp, Micros, PAGE_BYTES, Page};
use std::ops::Range;
use std::slice::from_ref;

/// How far apart the web disks of groups with different files lie, in pages.
const SITE_BLOCKS: u64 = 1 << 40;
/// Linux's defaults.
const USUAL_DIRTY_LIMIT: f64 = 0.2;
const USUAL_EXPIRY: Micros = 30_000_000;
/// As in cp-sim/cpsim/config/profile.py.
const PROFILE_DIRTY_LIMIT: f64 = 0.8;

fn pages_in(bytes: u64) -> u64 {
    bytes.div_ceil(PAGE_BYTES as u64)
}

fn walk(disk: Disk, kind: Kind, block: u64, pages: u64, access: Access) -> Step {
    let first = Piece {
        disk,
        block,
        pages: pages.min(PIECE_PAGES.into()) as Page,
        kind,
    };
    Step::Walk(first, pages, access)
}

fn steps_of(
    &Request {
        task, work, site, ..
    }: &Request,
    database: &mut Database,
) -> Vec<Step> {
    let (pages, alike) = work
        .data()
        .map_or((0, 0), |data| (pages_in(data.bytes), data.alike));
    let data = |chunk, access| walk(Disk::Data, Kind::File, chunk as u64 * pages, pages, access);
    let anonymous = |chunk, access| {
        let kind = Kind::Anonymous {
            alike: chunk < alike,
        };
        walk(Disk::Swap, kind, chunk as u64 * pages, pages, access)
    };
    match task {
        Asked::Fetch { file } => {
            let pages = pages_in(site.file_bytes);
            let block = u64::from(site.number) * SITE_BLOCKS + file as u64 * pages;
            vec![walk(Disk::Web, Kind::File, block, pages, Access::Send)]
        }
        Asked::Rewrite { chunk, keep } => vec![
            Step::Unmap(keep as u64 * pages),
            anonymous(chunk, Access::Write),
        ],
        Asked::Touch { chunk, .. } => vec![anonymous(chunk, Access::Write)],
        Asked::Check { chunk } => vec![anonymous(chunk, Access::Read)],
        Asked::Free => vec![Step::Unmap(0)],
        Asked::Read { chunk } | Asked::Store { chunk } => vec![data(chunk, Access::Read)],
        Asked::Update { chunk } => vec![Step::Throttle, data(chunk, Access::Write)],
        Asked::Prewarm { chunk } => match work {
            Work::Postgres { data, .. } => database.prewarm(chunk, data),
            _ => unreachable!("only a database is prewarmed"),
        },
        Asked::Transact { draw, updates } => database.transact(draw, updates),
        Asked::Run => unreachable!("the engine refuses a plan with a command"),
    }
}

impl Linux {
    pub fn is_serving(&self) -> bool {
        self.serving
    }

    /// The task that serves a request, after any thread that this is the first to need.
    pub fn accept(
        &mut self,
        ticket: Ticket,
        request: &Request,
    ) -> impl Iterator<Item = Task> + use<> {
        let flusher = match request.work {
            Work::Dirty {
                dirty_limit,
                dirty_expiry_s,
                ..
            } => self.start_flusher(dirty_limit, (dirty_expiry_s * 1e6) as Micros),
            Work::Postgres {
                data, buffer_bytes, ..
            } => {
                self.open_database(data, buffer_bytes);
                self.start_flusher(USUAL_DIRTY_LIMIT, USUAL_EXPIRY)
            }
            Work::Profile(profile) if profile.dirty.chunks > 0 => self.start_flusher(
                PROFILE_DIRTY_LIMIT,
                (profile.dirty_expiry_s * 1e6) as Micros,
            ),
            _ => None,
        };
        let mut steps = steps_of(request, &mut self.database);
        if let Work::Profile(profile) = request.work {
            // Reading a clean chunk leaves the cache as writing and syncing it does.
            let clean_pages = profile.clean.chunks as u64 * pages_in(profile.chunk_bytes);
            self.data_blocks
                .extend((clean_pages > 0).then_some(0..clean_pages));
            steps.extend((!request.is_priming).then_some(Step::Compute(profile.cpu_us)));
        }
        let task = self.run_program(Goal::Reply(ticket), steps);
        flusher.into_iter().chain([task])
    }

    /// What a client guest does with a response.
    pub fn receive_file(&mut self, ticket: Ticket, bytes: u64) -> Task {
        self.run_program(Goal::Receive(ticket), vec![Step::Receive(pages_in(bytes))])
    }

    fn run_program(&mut self, goal: Goal, work: Vec<Step>) -> Task {
        let programs = self.footprint.busy_programs(&mut self.random);
        let programs = programs.map(|piece| Step::Open(piece, Access::Execute));
        let (busy, written) = (self.footprint.busy(), self.footprint.written());
        let buffer = self.free_buffers.pop_front();
        let steps = [Step::fetch(busy), Step::store(written)]
            .into_iter()
            .chain(buffer.clone().map(Step::TakeBuffer))
            .chain(programs)
            .chain(work)
            .chain(buffer.map(Step::FreeBuffer));
        self.task(goal, steps)
    }

    pub(super) fn take_buffer(&mut self, pages: Range<Page>, task: &mut Task, host: &mut Host) {
        self.memory.hint(from_ref(&pages), EssaOp::SetStable, host);
        task.do_next([Step::store(pages)]);
    }

    pub(super) fn free_buffer(&mut self, pages: Range<Page>, host: &mut Host) {
        self.memory.hint(from_ref(&pages), EssaOp::SetUnused, host);
        self.free_buffers.push_back(pages);
    }

    pub(super) fn walk(piece: Piece, pages: u64, access: Access, task: &mut Task) {
        let left = pages - u64::from(piece.pages);
        if left > 0 {
            let next = Piece {
                block: piece.block + u64::from(piece.pages),
                pages: left.min(PIECE_PAGES.into()) as Page,
                ..piece
            };
            task.do_next([Step::Walk(next, left, access)]);
        }
        task.do_next([Step::Open(piece, access)]);
    }

    pub(super) fn unmap(&mut self, block: u64, task: &mut Task, host: &mut Host) {
        if block < self.mapped_blocks && !self.free_anonymous(block, host) {
            task.do_next([Step::Sleep(RETRY), Step::Unmap(block)]);
        }
    }

    /// Returns false if some pieces had to stay, because another task is using them.
    fn free_anonymous(&mut self, block: u64, host: &mut Host) -> bool {
        let pieces = self.cache.anonymous_from(block);
        for &(piece, _) in pieces.iter().filter(|(_, in_use)| !in_use) {
            self.memory.free(self.cache.remove(piece), host);
        }
        let done = !pieces.iter().any(|(_, in_use)| *in_use);
        if done {
            self.swap.remove_from(block);
            self.mapped_blocks = block;
        }
        done
    }

    /// The out-of-memory killer. Returns whether it found its victim.
    pub(super) fn kill_workload(&mut self, host: &mut Host) -> bool {
        let was_serving = std::mem::replace(&mut self.serving, false);
        self.statistics.oom_kills += u64::from(was_serving);
        self.free_anonymous(0, host);
        was_serving
    }
}
