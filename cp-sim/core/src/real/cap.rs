//! A cap on a guest's resident pages: CP steals the excess even while frames are free.

use super::steal::PAGES_PER_STEP;
use super::{Progress, RealStorage};
use crate::victims::Victims;
use crate::{Backing, GuestId, Micros, Usage};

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
        for rank in 0..self.victims.len() {
            let excess = table.resident().max(0).cast_unsigned().saturating_sub(cap) as usize;
            if excess == 0 || allowance == 0 {
                return if excess == 0 {
                    Progress::Enough
                } else {
                    Progress::More
                };
            }
            // The batch for all guests is put aside, since it is dear to gather again.
            let mut own = Victims::new(self.victims[rank].class);
            own.refill(
                [(id, &table)].into_iter(),
                excess.min(allowance),
                |_, _, _| None,
            );
            let everyones = std::mem::replace(&mut self.victims[rank], own);
            let taken = self.take_batch(rank, id, now);
            self.victims[rank] = everyones;
            match taken {
                Ok(frames) => allowance -= frames,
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

    fn take_batch(&mut self, rank: usize, id: GuestId, now: Micros) -> Result<usize, Progress> {
        let mut taken = 0;
        while self.victims[rank].peek().is_some() {
            let mut most = PAGES_PER_STEP;
            if self.victims[rank].class == Usage::Stable {
                most = most.min(self.make_xstor_room(1, now)? as usize);
            }
            let claimed = self.claim_victims(rank, id, most);
            if claimed.is_empty() {
                break;
            }
            taken += claimed.len();
            self.take_frames(id, claimed).map_err(Progress::Failed)?;
        }
        Ok(taken)
    }
}
