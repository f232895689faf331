//! A modelled Linux that runs Apache: what it does to its pages, and in which order.

mod balloon;
mod cache;
mod footprint;
mod host;
mod memory;
mod task;

pub use cache::Disk;
pub use footprint::can_boot_in;
pub use host::Host;
pub use memory::Hints;
pub use task::{Goal, Stop, Task};

use crate::clients::Ticket;
use balloon::Balloon;
use cache::{PIECE_PAGES, PageCache, Piece};
use cp_core::{GuestId, GuestStorage, Micros, PAGE_BYTES, Page};
use footprint::Footprint;
use memory::{Memory, Runs};
use task::{Cpus, Step};

/// How soon a task looks again for memory, or for a piece that another task is reading.
const RETRY: Micros = 1_000;
/// How long program text stays stable after a discard fault.
const REPRIEVE: Micros = 10_000_000;

pub struct Linux {
    pub cpus: Cpus,
    id: GuestId,
    /// Tells this kernel's tasks from those of the guest's earlier ones.
    incarnation: u64,
    booted: bool,
    footprint: Footprint,
    memory: Memory,
    cache: PageCache,
    balloon: Balloon,
}

/// `Err` interrupts the task. A step that is not finished then has put itself back.
type Progress = Result<(), Stop>;

impl Linux {
    /// Returns the task that does the booting, too.
    pub fn boot(
        id: GuestId,
        incarnation: u64,
        pages: GuestStorage,
        cpus: u32,
        hints: Hints,
    ) -> (Self, Task) {
        let footprint = Footprint::new(pages.table.pages());
        let linux = Self {
            cpus: Cpus::new(cpus),
            id,
            incarnation,
            booted: false,
            memory: Memory::new(pages, footprint.all().end, footprint.free_reserve(), hints),
            footprint,
            cache: PageCache::default(),
            balloon: Balloon::default(),
        };
        let steps = [Step::ReportFreePages, Step::Store(linux.footprint.all())]
            .into_iter()
            .chain(footprint::all_programs().map(Step::Open))
            .chain([Step::Listen]);
        let task = linux.task(Goal::Boot, steps);
        (linux, task)
    }

    /// The task that serves a request, unless Apache has not started yet.
    pub fn accept(&self, ticket: Ticket, file: usize, file_bytes: u64) -> Option<Task> {
        let pages = file_bytes.div_ceil(PAGE_BYTES as u64);
        let first = file as u64 * pages;
        let steps = [Step::Store(self.footprint.busy())]
            .into_iter()
            .chain(footprint::busy_programs().map(Step::Open))
            .chain([Step::Serve(first..first + pages)]);
        self.booted.then(|| self.task(Goal::Reply(ticket), steps))
    }

    fn task(&self, goal: Goal, steps: impl IntoIterator<Item = Step>) -> Task {
        Task::new(self.id, self.incarnation, goal, steps)
    }

    pub fn owns(&self, task: &Task) -> bool {
        task.incarnation == self.incarnation
    }

    pub fn run(&mut self, task: &mut Task, host: &mut Host) -> Stop {
        while let Some(step) = task.next_step() {
            if let Err(stop) = self.take_step(step, task, host) {
                return stop;
            }
        }
        Stop::Done
    }

    fn take_step(&mut self, step: Step, task: &mut Task, host: &mut Host) -> Progress {
        match step {
            Step::ReportFreePages => self.memory.report_free_pages(host),
            Step::Listen => self.booted = true,
            Step::Store(mut pages) => {
                let touched = self.memory.touch(&mut pages, true, host);
                return touched.inspect_err(|_| task.do_next([Step::Store(pages)]));
            }
            Step::Fetch(mut pages) => {
                let touched = self.memory.touch(&mut pages, false, host);
                return touched.inspect_err(|_| task.do_next([Step::Fetch(pages)]));
            }
            Step::Serve(blocks) if blocks.is_empty() => {}
            Step::Serve(blocks) => {
                let pages = (blocks.end - blocks.start).min(PIECE_PAGES.into());
                let piece = Piece {
                    disk: Disk::Web,
                    block: blocks.start,
                    pages: pages as Page,
                    mapped: false,
                };
                task.do_next([
                    Step::Open(piece),
                    Step::Serve(blocks.start + pages..blocks.end),
                ]);
            }
            Step::Open(piece) => {
                let opened = self.open(piece, task, host);
                return opened.inspect_err(|_| task.do_next([Step::Open(piece)]));
            }
            Step::Read(piece) => return self.read(piece, host),
            Step::Close(piece) => self.close(piece, host),
            Step::MoveBalloon => return self.move_balloon(task, host),
        }
        Ok(())
    }

    /// Finds a piece in the page cache or makes room for it, and plans its use.
    fn open(&mut self, piece: Piece, task: &mut Task, host: &mut Host) -> Progress {
        let mut stable_until = 0;
        if let Some(entry) = self.cache.reference(piece) {
            if entry.ready_at > host.now() {
                return Err(Stop::Sleep(entry.ready_at.min(host.now() + RETRY)));
            }
            let intact = match (entry.volatile, piece.mapped) {
                (false, _) => true,
                (true, false) => self.memory.make_stable(&entry.runs, host),
                (true, true) if self.memory.execute(&entry.runs, host) => return Ok(()),
                (true, true) => false,
            };
            if intact {
                (entry.volatile, entry.users) = (false, entry.users + 1);
                task.do_next(
                    entry
                        .runs
                        .iter()
                        .cloned()
                        .map(Step::Fetch)
                        .chain([Step::Close(piece)]),
                );
                task.do_next(
                    entry
                        .runs
                        .iter()
                        .map(|run| Step::Store(self.footprint.descriptors(run))),
                );
                return Ok(());
            }
            self.memory.free(self.cache.remove(piece), host);
            if piece.mapped {
                stable_until = host.now() + REPRIEVE;
            }
        }
        let runs = self
            .allocate(piece.pages, host)
            .ok_or(Stop::Sleep(host.now() + RETRY))?;
        let descriptors = runs.iter().map(|run| self.footprint.descriptors(run));
        let filling = descriptors.chain(runs.iter().cloned()).map(Step::Store);
        let using = runs.iter().cloned().map(Step::Fetch);
        task.do_next(
            filling
                .chain([Step::Read(piece)])
                .chain(using)
                .chain([Step::Close(piece)]),
        );
        self.cache.insert(piece, runs, stable_until);
        Ok(())
    }

    fn read(&mut self, piece: Piece, host: &mut Host) -> Progress {
        let ready_at = host.read(piece);
        self.cache.in_use(piece).ready_at = ready_at;
        if ready_at > host.now() {
            Err(Stop::Sleep(ready_at))
        } else {
            Ok(())
        }
    }

    fn close(&mut self, piece: Piece, host: &mut Host) {
        if piece.disk == Disk::Web {
            host.spend(host.costs.send_page, piece.pages);
        }
        let entry = self.cache.in_use(piece);
        entry.users -= 1;
        entry.volatile = entry.users == 0
            && host.now() >= entry.stable_until
            && self.memory.make_volatile(&entry.runs, host);
    }

    /// Out of memory, the kernel takes pages back from the balloon.
    fn allocate(&mut self, pages: Page, host: &mut Host) -> Option<Runs> {
        if self.reclaim(pages, host) < pages {
            self.balloon.give_up(&mut self.memory, host);
        }
        (self.memory.available() >= pages).then(|| self.memory.allocate(pages, host))
    }

    /// Shrinks the page cache until `pages` are available, and returns how many of them are.
    fn reclaim(&mut self, pages: Page, host: &mut Host) -> Page {
        while self.memory.available() < pages
            && let Some(runs) = self.cache.evict()
        {
            self.memory.free(runs, host);
        }
        self.memory.available().min(pages)
    }
}
