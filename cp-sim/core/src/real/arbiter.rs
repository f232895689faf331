//! The arbiter: the minidisk cache shrinks while paging costs more reads than the cache saves.

use super::RealStorage;
use crate::{Backing, Micros, TRACK_PAGES};
use cp_control::Tier;

const INTERVAL: Micros = 5_000_000;
/// In an interval the cache loses this fraction of its size, or may gain this fraction of
/// storage and xstor. It keeps as much, or it could never show its worth again.
const SHRINK_BY: u64 = 8;
const GROW_BY: u64 = 64;

#[derive(Default)]
pub(super) struct Arbiter {
    /// For both tiers together.
    limit_pages: Option<u64>,
    due_at: Micros,
    /// In this interval.
    pub paging_reads: u64,
    pub saved_reads: u64,
}

impl<B: Backing> RealStorage<B> {
    pub(super) fn arbitrate(&mut self, now: Micros) {
        if !self.config.mdc_arbiter || now < self.arbiter.due_at {
            return;
        }
        let ended = std::mem::take(&mut self.arbiter);
        let (size, all) = (
            self.mdc.pages(),
            self.config.frames + self.config.xstor_pages,
        );
        let step = (all / GROW_BY).max(TRACK_PAGES);
        self.arbiter.due_at = now + INTERVAL;
        self.arbiter.limit_pages = match ended.paging_reads > ended.saved_reads {
            true => Some((size - size / SHRINK_BY).max(step)),
            false => (ended.limit_pages.map(|limit| limit + step)).filter(|limit| *limit < all),
        };
        self.obey_arbiter();
    }

    /// The operator's minimum comes first.
    pub(super) fn obey_arbiter(&mut self) {
        while self.mdc.pages() > self.arbiter.limit_pages.unwrap_or(u64::MAX) {
            let oldest = |tier| Some((self.mdc.tier(tier).oldest()?, tier));
            let candidates = [Tier::Xstor, Tier::Storage].into_iter().filter_map(oldest);
            match candidates.min_by_key(|(referenced, _)| *referenced) {
                Some((_, tier)) => self.drop_oldest_track(tier),
                None => return,
            }
        }
    }
}
