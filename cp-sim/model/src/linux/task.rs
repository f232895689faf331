//! Work that a guest has to do, and its queue for the guest's CPUs.

use super::access::Access;
use super::balloon::Driver;
use super::cache::Piece;
use crate::clients::Ticket;
use crate::contents::Bytes;
use cp_core::{GuestId, Micros, Page};
use std::collections::VecDeque;
use std::ops::Range;

/// A request seldom has more planned at once.
const USUAL_STEPS: usize = 16;

#[derive(Clone, Copy, Debug)]
pub enum Goal {
    Boot,
    Reply(Ticket),
    /// In a client guest.
    Receive(Ticket),
    /// A thread of the kernel.
    Housekeeping,
}

#[derive(Debug)]
pub enum Step {
    StartKernel,
    Listen,
    Sleep(Micros),
    Touch(Range<Page>, Action),
    TakeBuffer(Range<Page>),
    FreeBuffer(Range<Page>),
    /// Use a piece, and then those behind it, for this many pages in all.
    Walk(Piece, u64, Access),
    Open(Piece, Access),
    /// Read a piece, of which so many pages are still on disk.
    Read(Piece, Page),
    Close(Piece, Access),
    /// Take so many pages in from the network.
    Receive(u64),
    /// A database's work on one transaction.
    Query,
    /// So many microseconds of a program's own work.
    Compute(Micros),
    /// Wait until a piece is on its disk.
    Sync(Piece),
    /// Free the anonymous memory from this block on.
    Unmap(u64),
    Throttle,
    Flush,
    Gather(Vec<Piece>),
    Write(Vec<Piece>),
    Written(Vec<Piece>),
    MoveBalloon(Driver),
    ReportFreeBlocks,
    SendStatistics,
}

impl Step {
    pub fn fetch(pages: Range<Page>) -> Self {
        Self::Touch(pages, Action::Fetch)
    }

    pub fn store(pages: Range<Page>) -> Self {
        Self::Touch(pages, Action::Store)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Fetch,
    /// Of something small, after which the pages are unlike any others.
    Store,
    /// New contents, starting with these.
    Fill(Bytes),
    /// Zeros, for a new anonymous page.
    Clear,
}

/// Why a task left its processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// CP holds the virtual CPU until the page has been read.
    PageFault(Micros),
    /// CP holds the virtual CPU until it has free frames.
    NoFrames,
    /// The guest can run another task until then.
    Sleep(Micros),
    /// Memory ran out, and the workload's program is gone.
    Killed,
    Done,
}

pub struct Task {
    pub guest: GuestId,
    pub incarnation: u64,
    pub goal: Goal,
    /// The next one is last.
    steps: Vec<Step>,
}

impl Task {
    pub(super) fn new(
        guest: GuestId,
        incarnation: u64,
        goal: Goal,
        steps: impl IntoIterator<Item = Step>,
    ) -> Self {
        let mut task = Self {
            guest,
            incarnation,
            goal,
            steps: Vec::with_capacity(USUAL_STEPS),
        };
        task.do_next(steps);
        task
    }

    /// Puts these steps before all others.
    pub(super) fn do_next(&mut self, steps: impl IntoIterator<Item = Step>) {
        let others = self.steps.len();
        self.steps.extend(steps);
        self.steps[others..].reverse();
    }

    pub(super) fn next_step(&mut self) -> Option<Step> {
        self.steps.pop()
    }
}

pub struct Cpus {
    count: u32,
    idle: u32,
    pub in_page_wait: u32,
    runnable: VecDeque<Task>,
}

impl Cpus {
    pub(super) fn new(count: u32) -> Self {
        Self {
            count,
            idle: count,
            in_page_wait: 0,
            runnable: VecDeque::new(),
        }
    }

    pub fn runnable(&self) -> u32 {
        self.count - self.idle - self.in_page_wait
    }

    /// Returns the task that gets the new CPU.
    pub fn add(&mut self) -> Option<Task> {
        self.count += 1;
        self.release()
    }

    /// Returns the task if it has got a CPU, and otherwise keeps it in the queue.
    pub fn acquire(&mut self, task: Task) -> Option<Task> {
        if self.idle == 0 {
            self.runnable.push_back(task);
            return None;
        }
        self.idle -= 1;
        Some(task)
    }

    /// Returns the task that gets the CPU next.
    pub fn release(&mut self) -> Option<Task> {
        let next = self.runnable.pop_front();
        self.idle += u32::from(next.is_none());
        next
    }
}
