//! A cap on a guest's resident pages: CP steals the excess even while frames are free.

use super::{Progress, RealStorage};
use crate::{Backing, GuestId, Micros};

/// Frames that one call takes from a guest at most, so that CP keeps answering the others.
const FRAMES_PER_CALL: usize = 1024;

impl<B: Backing> RealStorage<B> {
    pub fn set_cap(&mut self, id: GuestId, pages: Option<u64>) {
        match pages {
            Some(pages) => self.caps.insert(id, pages),
            None => self.caps.remove(&id),
        };
    }

    pub fn has_caps(&self) -> bool {
        !self.caps.is_empty()
    }

    /// Steals from each guest that is over its cap, in the usual order. Reserved frames stay,
    /// and so do merged pages, which do not count.
    pub fn enforce_caps(&mut self, now: Micros) -> Progress {
        let mut progress = Progress::Enough;
        for (id, cap) in self.caps.clone() {
            match self.trim(id, cap, now) {
                Progress::Enough => {}
                Progress::More => progress = Progress::More,
                obstacle => return obstacle,
            }
        }
        progress
    }

    fn trim(&mut self, id: GuestId, cap: u64, now: Micros) -> Progress {
        let table = self.guests[&id].table.clone();
        let mut allowance = FRAMES_PER_CALL;
        for class in self.order.classes() {
            let excess = table.resident().max(0).cast_unsigned().saturating_sub(cap) as usize;
            if excess == 0 || allowance == 0 {
                return if excess == 0 {
                    Progress::Enough
                } else {
                    Progress::More
                };
            }
            let batch = self.chooser().oldest_of(id, class, excess.min(allowance));
            match self.steal_batch(batch, now) {
                Ok(frames) => allowance -= frames as usize,
                Err(obstacle) => return obstacle,
            }
        }
        // Any other excess is pinned, reserved, or in a TLB until the next purge.
        if allowance == 0 {
            Progress::More
        } else {
            Progress::Enough
        }
    }
}
