//! A modelled Linux that runs one workload: what it does to its pages, and in which order.

mod access;
mod balloon;
mod cache;
mod database;
mod footprint;
mod host;
mod memory;
mod reclaim;
mod reporting;
mod statistics;
mod swap;
mod task;
mod text;
mod workload;
mod writeback;

pub use balloon::Driver;
pub use cache::Disk;
pub use footprint::least_pages;
pub use host::Host;
pub use memory::Hints;
pub use task::{Goal, Stop, Task};

use access::Access;
use balloon::Balloon;
use cache::PageCache;
use cp_control::{LinuxKind, MachineDefinition};
use cp_core::{GuestId, GuestStorage, Micros, PAGE_BYTES, Page};
use database::Database;
use footprint::Footprint;
use memory::Memory;
use rangemap::RangeSet;
use statistics::Statistics;
use std::collections::VecDeque;
use std::ops::Range;
use swap::Swap;
use task::{Cpus, Step};
use writeback::Writeback;

/// How soon a task looks again for memory, or for a piece that another task is reading.
const RETRY: Micros = 1_000;

pub struct Linux {
    pub cpus: Cpus,
    id: GuestId,
    /// Tells this kernel's tasks from those of the guest's earlier ones.
    incarnation: u64,
    /// The workload's program is running.
    serving: bool,
    /// The one that was freed longest ago is first.
    free_buffers: VecDeque<Range<Page>>,
    footprint: Footprint,
    memory: Memory,
    cache: PageCache,
    /// No anonymous piece reaches beyond these.
    mapped_blocks: u64,
    swap: Swap,
    /// The blocks of the workload's data file that exist.
    data_blocks: RangeSet<u64>,
    database: Database,
    writeback: Writeback,
    /// By driver.
    balloons: [Balloon; 2],
    statistics: Statistics,
    random: fastrand::Rng,
}

/// `Err` interrupts the task. A step that is not finished then has put itself back.
type Progress = Result<(), Stop>;

impl Linux {
    /// Returns the task that does the booting, too, and the threads of the balloon device.
    pub fn boot(
        id: GuestId,
        incarnation: u64,
        pages: GuestStorage,
        machine: &MachineDefinition,
        kind: LinuxKind,
        hints: Hints,
    ) -> (Self, Vec<Task>) {
        let footprint = Footprint::new(kind, pages.table.pages());
        let swap = machine.disks.iter().find(|d| d.swap);
        let swap_pages = swap.map_or(0, |disk| disk.size_bytes / PAGE_BYTES as u64);
        let linux = Self {
            cpus: Cpus::new(machine.cpus),
            id,
            incarnation,
            serving: false,
            free_buffers: footprint.buffers().collect(),
            memory: Memory::new(pages, footprint.all().end, footprint.free_reserve(), hints),
            footprint,
            cache: PageCache::default(),
            mapped_blocks: 0,
            swap: Swap::new(swap_pages.try_into().unwrap_or(Page::MAX)),
            data_blocks: RangeSet::new(),
            database: Database::default(),
            writeback: Writeback::default(),
            balloons: Default::default(),
            statistics: Statistics::new(machine.balloon),
            random: fastrand::Rng::with_seed(id.0.into()),
        };
        let programs = linux
            .footprint
            .all_programs()
            .map(|piece| Step::Open(piece, Access::Execute));
        let steps = [Step::StartKernel].into_iter().chain(programs);
        let mut tasks = vec![linux.task(Goal::Boot, steps.chain([Step::Listen]))];
        if let Some(device) = machine.balloon {
            tasks.push(linux.thread(Step::SendStatistics));
            if device.free_page_reporting {
                tasks.push(linux.thread(Step::ReportFreeBlocks));
            }
        }
        (linux, tasks)
    }

    fn task(&self, goal: Goal, steps: impl IntoIterator<Item = Step>) -> Task {
        Task::new(self.id, self.incarnation, goal, steps)
    }

    fn thread(&self, step: Step) -> Task {
        self.task(Goal::Housekeeping, [step])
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
            Step::StartKernel => self.start_kernel(task, host),
            Step::Listen => self.serving = true,
            Step::Sleep(time) => return Err(Stop::Sleep(host.now() + time)),
            Step::Touch(mut pages, mut action) => {
                let touched = self.memory.touch(&mut pages, &mut action, host);
                return touched.inspect_err(|_| task.do_next([Step::Touch(pages, action)]));
            }
            Step::TakeBuffer(pages) => self.take_buffer(pages, task, host),
            Step::FreeBuffer(pages) => self.free_buffer(pages, host),
            Step::Walk(piece, pages, access) => Self::walk(piece, pages, access, task),
            Step::Open(piece, access) => return self.open(piece, access, task, host),
            Step::Read(piece, unread) => return self.read(piece, unread, task, host),
            Step::Close(piece, access) => self.close(piece, access, host),
            Step::Receive(pages) => host.spent += host.costs.receive_page * pages as f64,
            Step::Query => host.spent += host.costs.query,
            Step::Compute(time) => host.spent.guest += time as f64,
            Step::Sync(piece) => self.sync(piece, task),
            Step::Unmap(block) => self.unmap(block, task, host),
            Step::Throttle => self.throttle(task),
            Step::Flush => self.flush(task, host.now()),
            Step::Gather(pieces) => self.gather(pieces, task),
            Step::Write(pieces) => return Self::write(pieces, task, host),
            Step::Written(pieces) => self.end_writing(&pieces, host),
            Step::MoveBalloon(driver) => return self.move_balloon(driver, task, host),
            Step::ReportFreeBlocks => self.report_free_blocks(task, host),
            Step::SendStatistics => self.send_statistics(task, host),
        }
        Ok(())
    }

    fn start_kernel(&mut self, task: &mut Task, host: &mut Host) {
        *host.contents() = Default::default();
        for (pages, bytes) in self.footprint.contents() {
            host.contents().store(pages, bytes);
        }
        self.memory.start(host);
        task.do_next([Step::fetch(self.footprint.all())]);
    }
}
