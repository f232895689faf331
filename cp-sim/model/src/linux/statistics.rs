//! What the virtio balloon's driver tells CP about the guest's memory.

use super::cache::Piece;
use super::task::Step;
use super::{Host, Linux, Task};
use cp_control::{BalloonDefinition, GuestStats};
use cp_core::Micros;
use std::collections::HashSet;

#[derive(Default)]
pub struct Statistics {
    pub swap_in: u64,
    pub swap_out: u64,
    pub major_faults: u64,
    pub oom_kills: u64,
    period: Micros,
    new_page_faults: u64,
    refaults: u64,
    /// File pieces that reclaim took. A guest that nobody can ask does not keep them.
    evicted: Option<HashSet<Piece>>,
}

impl Statistics {
    pub fn new(device: Option<BalloonDefinition>) -> Self {
        let seconds = device.map_or(0, |device| device.statistics_interval_s.get());
        Self {
            period: Micros::from(seconds) * 1_000_000,
            evicted: device.map(|_| HashSet::new()),
            ..Self::default()
        }
    }

    pub fn note_eviction(&mut self, piece: Piece) {
        if let Some(evicted) = &mut self.evicted
            && !piece.is_anonymous()
        {
            evicted.insert(piece);
        }
    }

    /// A piece was not in memory. `is_new`: nor on its disk.
    pub fn note_miss(&mut self, piece: Piece, is_new: bool) {
        let pages = u64::from(piece.pages);
        if piece.is_anonymous() && is_new {
            self.new_page_faults += pages;
        } else if piece.is_anonymous() || self.evicted.as_mut().is_some_and(|e| e.remove(&piece)) {
            self.refaults += pages;
        }
    }
}

impl Linux {
    pub(super) fn send_statistics(&self, task: &mut Task, host: &mut Host) {
        let (counts, cache) = (&self.statistics, self.cache.file_pages());
        host.statistics = Some(GuestStats {
            age_s: 0.0,
            total_pages: Some(self.footprint.managed_pages().into()),
            free_pages: Some(self.memory.free_pages().into()),
            available_pages: Some(self.available_pages().into()),
            cache_pages: Some(cache.into()),
            swap_in: Some(counts.swap_in),
            swap_out: Some(counts.swap_out),
            major_faults: Some(counts.major_faults),
            minor_faults: Some(counts.new_page_faults + counts.swap_in),
            refaults: Some(counts.refaults),
            oom_kills: Some(counts.oom_kills),
        });
        task.do_next([Step::Sleep(counts.period), Step::SendStatistics]);
    }

    /// `MemAvailable`: half the page cache has to stay, or as much as the free reserve.
    fn available_pages(&self) -> cp_core::Page {
        let cache = self.cache.file_pages();
        self.memory.available() + cache - (cache / 2).min(self.footprint.free_reserve())
    }
}
