//! The count of free frames, and the epoch, which CP shares with every guest.

use crate::AtomicU64;
use cp_control::KsmRun;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

/// Memory that starts as zeros, and that other processes may share.
pub type Cells = Arc<dyn AsRef<[AtomicU64]> + Send + Sync>;

/// Cells for a guest that lives in CP's own process.
pub fn private_cells(count: usize) -> Cells {
    Arc::new((0..count).map(|_| AtomicU64::new(0)).collect::<Vec<_>>())
}

/// How far the free count may fall below zero before an access in progress waits. Nobody waits
/// sooner in mid-access, because such a waiter keeps its own pages from being stolen.
pub const RESERVE_FRAMES: i64 = 2048;

// One cache line each: the count changes all the time, and the others are mostly read.
const FREE: usize = 0;
const EPOCH: usize = 8;
const LOW_MARK: usize = 9;
const UNMERGING: usize = 10;
const MERGING: usize = 11;
const BELL: usize = 16;

#[derive(Clone)]
pub struct FramePool(Cells);

impl FramePool {
    pub const CELLS: usize = 24;

    pub fn new(cells: Cells) -> Self {
        Self(cells)
    }

    fn cell(&self, index: usize) -> &AtomicU64 {
        &(*self.0).as_ref()[index]
    }

    pub fn free(&self) -> i64 {
        self.cell(FREE).load(SeqCst).cast_signed()
    }

    pub(crate) fn add_free(&self, frames: i64) {
        self.cell(FREE).fetch_add(frames.cast_unsigned(), SeqCst);
    }

    /// CP's clock in milliseconds, as of its last tick.
    pub fn epoch(&self) -> u64 {
        self.cell(EPOCH).load(SeqCst)
    }

    pub(crate) fn advance_epoch(&self, now_ms: u64) {
        self.cell(EPOCH).store(now_ms.max(self.epoch() + 1), SeqCst);
    }

    pub(crate) fn low_mark(&self) -> i64 {
        self.cell(LOW_MARK).load(SeqCst).cast_signed()
    }

    pub(crate) fn set_low_mark(&self, frames: i64) {
        self.cell(LOW_MARK).store(frames.cast_unsigned(), SeqCst);
    }

    /// Guests are to copy a merged page at any touch, as CP cannot while it is in use.
    pub fn unmerging(&self) -> bool {
        self.cell(UNMERGING).load(SeqCst) != 0
    }

    /// The scanner is marking pages that are in use.
    pub fn merging(&self) -> bool {
        self.cell(MERGING).load(SeqCst) != 0
    }

    pub(crate) fn set_scanner(&self, run: KsmRun) {
        (self.cell(MERGING)).store((run == KsmRun::Merge).into(), SeqCst);
        (self.cell(UNMERGING)).store((run == KsmRun::Unmerge).into(), SeqCst);
    }

    pub fn is_short(&self) -> bool {
        self.free() < self.low_mark()
    }

    /// True for the first caller to find frames short, who must then wake CP.
    pub fn should_ring(&self) -> bool {
        self.is_short() && self.cell(BELL).swap(1, SeqCst) == 0
    }

    pub(crate) fn rearm_bell(&self) {
        self.cell(BELL).store(0, SeqCst);
    }
}
