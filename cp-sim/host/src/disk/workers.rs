//! Threads that wait for the host's disks in CP's place. They see only a file and a buffer.

use super::image::Claim;
use super::request::{WINDOW, in_window};
use crate::arena::aligned_memory;
use cp_core::GuestId;
use cp_link::DiskOperation;
use memmap2::MmapMut;
use rustix::event::{EventfdFlags, eventfd};
use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::time::Duration;

const SPARE_WINDOWS: usize = 2;
/// How long a logon may hold CP up.
const LOGON_PATIENCE: Duration = Duration::from_secs(3);

pub struct Job {
    pub guest: GuestId,
    pub disk: usize,
    /// It keeps the image locked until the job has ended, whatever becomes of the guest.
    pub claim: Rc<Claim>,
    pub operation: DiskOperation,
    /// Of the image, within one window.
    pub bytes: Range<u64>,
}

pub struct Finished {
    pub job: Job,
    pub window: MmapMut,
    pub outcome: io::Result<()>,
}

type Report = (u64, MmapMut, io::Result<()>);

pub struct Workers {
    /// Readable when there are reports.
    pub bell: Arc<OwnedFd>,
    reports: (mpsc::Sender<Report>, mpsc::Receiver<Report>),
    running: BTreeMap<u64, Job>,
    last_number: u64,
    /// Jobs that overlap an earlier one.
    held: VecDeque<(Job, MmapMut)>,
    spare_windows: Vec<MmapMut>,
}

/// For the little that a logon needs of a disk before it can answer.
pub fn with_patience<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let (sender, receiver) = mpsc::channel();
    blocking::unblock(move || _ = sender.send(work())).detach();
    let late = |_| io::Error::new(io::ErrorKind::TimedOut, "the host's disk does not answer");
    receiver.recv_timeout(LOGON_PATIENCE).map_err(late)?
}

impl Job {
    pub fn writes(&self) -> bool {
        self.operation == DiskOperation::Write
    }

    fn overlaps(&self, image: u32, bytes: &Range<u64>) -> bool {
        self.claim.image_number() == image
            && self.bytes.start.max(bytes.start) < self.bytes.end.min(bytes.end)
    }

    fn conflicts_with(&self, other: &Job) -> bool {
        (self.writes() || other.writes()) && self.overlaps(other.claim.image_number(), &other.bytes)
    }
}

impl Drop for Workers {
    /// A write that the host is slow with keeps its image locked until the process has ended.
    fn drop(&mut self) {
        std::mem::forget(std::mem::take(&mut self.running));
    }
}

impl Workers {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            bell: eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?.into(),
            reports: mpsc::channel(),
            running: BTreeMap::new(),
            last_number: 0,
            held: VecDeque::new(),
            spare_windows: Vec::new(),
        })
    }

    pub fn take_window(&mut self) -> io::Result<MmapMut> {
        self.spare_windows
            .pop()
            .map_or_else(|| aligned_memory(WINDOW as usize), Ok)
    }

    pub fn give_back(&mut self, window: MmapMut) {
        if self.spare_windows.len() < SPARE_WINDOWS {
            self.spare_windows.push(window);
        }
    }

    fn jobs(&self) -> impl Iterator<Item = &Job> {
        (self.running.values()).chain(self.held.iter().map(|(job, _)| job))
    }

    pub fn is_writing(&self, image: u32, bytes: &Range<u64>) -> bool {
        (self.jobs()).any(|job| job.writes() && job.overlaps(image, bytes))
    }

    pub fn submit(&mut self, job: Job, mut window: MmapMut) {
        if self.jobs().any(|other| job.conflicts_with(other)) {
            return self.held.push_back((job, window));
        }
        self.last_number += 1;
        let (number, sender, bell) = (self.last_number, self.reports.0.clone(), self.bell.clone());
        let (file, operation, bytes) = (job.claim.file.clone(), job.operation, job.bytes.clone());
        self.running.insert(number, job);
        let work = move || {
            let buffer = &mut window[in_window(&bytes)];
            let outcome = match operation {
                DiskOperation::Read => file.read(buffer, bytes.start),
                DiskOperation::Write => file.write(buffer, bytes.start),
                DiskOperation::Flush => file.flush(),
            };
            // Both fail only when CP is ending.
            let _ = sender.send((number, window, outcome));
            let _ = rustix::io::write(&*bell, &1u64.to_ne_bytes());
        };
        blocking::unblock(work).detach();
    }

    /// The caller must deal with each before it asks again. Jobs that waited for them start now,
    /// and are reported at a later call.
    pub fn take_finished(&mut self) -> Vec<Finished> {
        // It fails if an earlier call has taken these reports.
        let _ = rustix::io::read(&*self.bell, &mut [0; 8]);
        let finish = |(number, window, outcome)| Finished {
            job: self
                .running
                .remove(&number)
                .expect("each job is reported once"),
            window,
            outcome,
        };
        let finished = self.reports.1.try_iter().map(finish).collect();
        for (job, window) in std::mem::take(&mut self.held) {
            self.submit(job, window);
        }
        finished
    }
}
