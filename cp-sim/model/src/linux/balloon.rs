//! The two balloon drivers, `cmm` and `virtio_balloon`.

use super::memory::FreeList;
use super::reclaim::Reclaimed;
use super::task::Step;
use super::{Host, Linux, Progress, Stop, Task};
use cp_control::SpecialMessage;
use cp_core::{Micros, Page, Reason};

/// The only user whom `cmm` obeys.
const SENDER: &str = "VMRMSVM";
/// What either driver moves at a time, and gives back when memory has run out.
const BATCH_PAGES: Page = 256;
/// How long `virtio_balloon` sleeps when it gets no page.
const OUT_OF_PUFF: Micros = 200_000;
/// How long the reclaim of Linux 2.6.16 waits after a pass in vain.
const CONGESTION_WAIT: Micros = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    Cmm,
    Virtio,
}

#[derive(Default)]
pub struct Balloon {
    held: FreeList,
    target: Page,
    moving: bool,
}

impl Linux {
    pub fn balloon_pages(&self, driver: Driver) -> Page {
        self.balloons[driver as usize].held.pages()
    }

    /// Returns the driver's thread, if the message wakes it.
    pub fn receive(&mut self, message: &SpecialMessage) -> Option<Task> {
        self.set_balloon(Driver::Cmm, shrink_target(message)?)
    }

    /// Returns the driver's thread, unless that is at work already.
    pub fn set_balloon(&mut self, driver: Driver, target: Page) -> Option<Task> {
        let balloon = &mut self.balloons[driver as usize];
        balloon.target = target;
        let was_moving = std::mem::replace(&mut balloon.moving, true);
        (!was_moving).then(|| self.thread(Step::MoveBalloon(driver)))
    }

    /// Moves one batch. For a fair share of the CPU, a turn is as long as a request's.
    pub(super) fn move_balloon(
        &mut self,
        driver: Driver,
        task: &mut Task,
        host: &mut Host,
    ) -> Progress {
        let balloon = &mut self.balloons[driver as usize];
        let (held, target) = (balloon.held.pages(), balloon.target);
        let batch = held.abs_diff(target).min(BATCH_PAGES);
        if batch == 0 {
            balloon.moving = false;
            return Ok(());
        }
        task.do_next([Step::MoveBalloon(driver)]);
        if held > target {
            self.deflate(driver, batch, host);
        } else {
            self.inflate(driver, batch, task, host);
        }
        if host.spent.total() >= host.costs.transaction.total() {
            return Err(Stop::Sleep(host.now()));
        }
        Ok(())
    }

    fn inflate(&mut self, driver: Driver, pages: Page, task: &mut Task, host: &mut Host) {
        match (self.reclaim(pages, host), driver) {
            (Reclaimed::After(step), _) => task.do_next([step]),
            (Reclaimed::Pages(0), Driver::Cmm)
                if self.footprint.distribution.balloon_searches_on =>
            {
                host.spend(host.costs.scan_page, self.footprint.mapped_pages());
                task.do_next([Step::Sleep(CONGESTION_WAIT)]);
            }
            (Reclaimed::Pages(0), Driver::Cmm) => self.give_up(host),
            (Reclaimed::Pages(0), Driver::Virtio) => task.do_next([Step::Sleep(OUT_OF_PUFF)]),
            (Reclaimed::Pages(found), _) => {
                let runs = self.memory.allocate(found, host);
                let reason = match driver {
                    Driver::Cmm => Reason::Diagnose,
                    Driver::Virtio => Reason::Balloon,
                };
                host.spend(host.costs.intercept, found);
                self.memory.release(&runs, reason, host);
                self.balloons[driver as usize].held.add(runs);
            }
        }
    }

    fn deflate(&mut self, driver: Driver, pages: Page, host: &mut Host) {
        let held = &mut self.balloons[driver as usize].held;
        let runs = held.take(pages.min(held.pages()));
        if driver == Driver::Virtio {
            self.memory.announce_deflation(&runs);
        }
        self.memory.free(runs, host);
    }

    /// The out-of-memory notifier of `cmm`. It leaves the guest with next to no page cache, so
    /// that from then on every request reads the programs again.
    fn give_up(&mut self, host: &mut Host) {
        self.deflate(Driver::Cmm, BATCH_PAGES, host);
        if !self.footprint.distribution.balloon_searches_on {
            let balloon = &mut self.balloons[Driver::Cmm as usize];
            balloon.target = balloon.held.pages();
        }
    }

    /// Calls both notifiers, and returns whether that freed anything. The virtio balloon keeps
    /// its target, but does not go back to it unless it was still on its way.
    pub(super) fn deflate_on_oom(&mut self, host: &mut Host) -> bool {
        let before = self.memory.available();
        self.give_up(host);
        self.deflate(Driver::Virtio, BATCH_PAGES, host);
        self.memory.available() > before
    }
}

/// The driver reads the number as C does.
fn shrink_target(message: &SpecialMessage) -> Option<Page> {
    let words: Vec<_> = message.text.split_whitespace().collect();
    let (SENDER, ["CMM", "SHRINK", number]) = (message.sender.as_str(), words.as_slice()) else {
        return None;
    };
    let pages = match number.strip_prefix("0X") {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => u64::from_str_radix(number, if number.starts_with('0') { 8 } else { 10 }),
    };
    Some(pages.ok()?.try_into().unwrap_or(Page::MAX))
}
