//! The `cmm` driver.

use super::cache::PIECE_PAGES;
use super::memory::{FreeList, Memory};
use super::task::Step;
use super::{Goal, Host, Linux, Progress, Stop, Task};
use cp_control::SpecialMessage;
use cp_core::Page;

/// The only user whom the driver obeys.
const SENDER: &str = "VMRMSVM";
/// What the driver frees at a time, and when memory has run out.
const BATCH_PAGES: Page = 256;

#[derive(Default)]
pub struct Balloon {
    held: FreeList,
    target: Page,
    moving: bool,
}

impl Balloon {
    /// The driver's out-of-memory notifier. It leaves the guest with next to no page cache, so
    /// that from then on every request reads the programs again.
    pub fn give_up(&mut self, memory: &mut Memory, host: &mut Host) {
        self.deflate(BATCH_PAGES, memory, host);
        self.target = self.held.pages();
    }

    fn deflate(&mut self, pages: Page, memory: &mut Memory, host: &mut Host) {
        memory.free(self.held.take(pages.min(self.held.pages())), host);
    }
}

impl Linux {
    pub fn balloon_pages(&self) -> Page {
        self.balloon.held.pages()
    }

    /// Returns the driver's thread, if the message wakes it.
    pub fn receive(&mut self, message: &SpecialMessage) -> Option<Task> {
        self.balloon.target = shrink_target(message)?;
        let was_moving = std::mem::replace(&mut self.balloon.moving, true);
        (!was_moving).then(|| self.task(Goal::Balloon, [Step::MoveBalloon]))
    }

    /// Moves one batch. For a fair share of the CPU, a turn is as long as a request's.
    pub(super) fn move_balloon(&mut self, task: &mut Task, host: &mut Host) -> Progress {
        let (held, target) = (self.balloon_pages(), self.balloon.target);
        let batch = held.abs_diff(target).min(BATCH_PAGES);
        if batch == 0 {
            self.balloon.moving = false;
            return Ok(());
        }
        task.do_next([Step::MoveBalloon]);
        if held > target {
            self.balloon.deflate(batch, &mut self.memory, host);
        } else {
            self.inflate(batch, host);
        }
        let turn = host.costs.send_page * f64::from(PIECE_PAGES);
        if host.spent.total() >= turn.total() {
            return Err(Stop::Sleep(host.now()));
        }
        Ok(())
    }

    fn inflate(&mut self, pages: Page, host: &mut Host) {
        match self.reclaim(pages, host) {
            0 => self.balloon.give_up(&mut self.memory, host),
            found => {
                let runs = self.memory.allocate(found, host);
                self.memory.release(&runs, host);
                self.balloon.held.add(runs);
            }
        }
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
