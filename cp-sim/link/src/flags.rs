//! The part of a guest's area that is not its page table.

use cp_core::Page;
#[cfg(unix)]
use rustix::thread::futex;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

/// Settings that a guest must see without asking, and facts that CP must.
#[derive(Default)]
#[repr(C)]
pub struct Flags {
    wake_count: AtomicU32,
    /// The guest sets it before it waits for frames; CP clears it and wakes the guest.
    pub wants_frames: AtomicBool,
    pub essa_offered: AtomicBool,
    pub essa_simulated: AtomicBool,
    /// ESSA has been used since the last reset, so it cannot be withdrawn yet.
    pub essa_active: AtomicBool,
    /// The guest has an IUCV path to `*MSG`.
    pub listening: AtomicBool,
    /// Special messages that CP has sent and the guest has not yet received.
    pub messages_waiting: AtomicU32,
    /// The guest's share keeps its CPUs from running. CP wakes the guest when it clears this.
    pub held: AtomicBool,
    /// Its CPUs do not queue for a turn.
    pub quick_dispatch: AtomicBool,
    /// Those that are not in the wait state.
    pub runnable_cpus: AtomicU32,
    trace_start: AtomicU32,
    trace_end: AtomicU32,
}

impl Flags {
    pub fn essa_enabled(&self) -> bool {
        self.essa_offered.load(SeqCst) || self.essa_active.load(SeqCst)
    }

    pub fn set_trace(&self, pages: Range<Page>) {
        self.trace_start.store(pages.start, SeqCst);
        self.trace_end.store(pages.end, SeqCst);
    }

    pub fn is_traced(&self, page: Page) -> bool {
        page < self.trace_end.load(SeqCst) && page >= self.trace_start.load(SeqCst)
    }

    /// Wakes every thread of the guest that is in `sleep_if`.
    pub fn wake(&self) {
        self.wake_count.fetch_add(1, SeqCst);
        // It can only fail for a bad address.
        #[cfg(unix)]
        let _ = futex::wake(&self.wake_count, futex::Flags::empty(), i32::MAX as u32);
    }

    /// Sleeps until `wake` or the limit if `condition` holds, and says whether it did hold.
    #[cfg(unix)]
    pub fn sleep_if(&self, limit: std::time::Duration, condition: impl FnOnce() -> bool) -> bool {
        let count = self.wake_count.load(SeqCst);
        let holds = condition();
        if holds {
            let limit = limit.try_into().ok();
            // A time-out, a signal and a missed wake all mean the same: look again.
            let _ = futex::wait(
                &self.wake_count,
                futex::Flags::empty(),
                count,
                limit.as_ref(),
            );
        }
        holds
    }
}
