//! Minidisk I/O: what the cache holds, what that costs in frames, and how long the rest takes.

use super::{Progress, RealStorage};
use crate::mdc::Track;
use crate::{Backing, GuestId, Micros, RESERVE_FRAMES, TRACK_PAGES, TrackKey, TrackSlot};
use cp_control::{Counters, Limits, Tier};

/// An image is striped over the user volumes in pieces of this many tracks.
const STRIPE_TRACKS: u64 = 16;

impl<B: Backing> RealStorage<B> {
    /// Where the cache has the track, and from when. This counts as a use.
    pub fn find_track(&mut self, key: TrackKey) -> Option<(TrackSlot, Micros)> {
        self.mdc
            .reference(key, self.pool.epoch())
            .map(|track| (track.slot, track.ready_at))
    }

    /// The copy that a write must keep up to date.
    pub fn cached_copy(&self, key: TrackKey) -> Option<TrackSlot> {
        self.mdc.peek(key).map(|track| track.slot)
    }

    pub fn is_caching(&self) -> bool {
        self.mdc.on
            && self
                .mdc
                .storage
                .limits
                .max_pages
                .max(self.xstor_cache_limit())
                >= TRACK_PAGES
    }

    /// Makes room for a track that the cache lacks. The caller fills the slot at once.
    pub fn admit_track(
        &mut self,
        key: TrackKey,
        ready_at: Micros,
        now: Micros,
    ) -> Option<TrackSlot> {
        if !self.is_caching() || self.pool.free() < -RESERVE_FRAMES {
            return None;
        }
        let slot = TrackSlot(self.mdc.slots.take());
        if !self.backing.make_track(slot) {
            self.mdc.slots.give_back(slot.0);
            return None;
        }
        let track = Track {
            slot,
            referenced: self.pool.epoch(),
            ready_at,
        };
        let replaced = self.mdc.storage.tracks.insert(key, track);
        assert!(replaced.is_none(), "{key:?} is in the cache already");
        self.pool.add_free(-TRACK_PAGES.cast_signed());
        self.obey_arbiter();
        self.enforce_cache_limits(now);
        self.cached_copy(key)
    }

    pub fn forget_track(&mut self, key: TrackKey) {
        for tier in [Tier::Storage, Tier::Xstor] {
            if self.mdc.tier(tier).tracks.to_front(&key).is_some() {
                self.drop_oldest_track(tier);
            }
        }
    }

    /// For an image that nobody has open any more.
    pub fn forget_image(&mut self, image: u32) {
        let tiers = [&self.mdc.storage, &self.mdc.xstor];
        let keys = tiers
            .into_iter()
            .flat_map(|tier| tier.tracks.keys().copied());
        let keys: Vec<_> = keys.filter(|key| key.image == image).collect();
        keys.into_iter().for_each(|key| self.forget_track(key));
    }

    /// Queues an I/O that starts in this track, and returns when it ends.
    pub fn start_disk_io(&mut self, first: TrackKey, pages: u64, now: Micros) -> Micros {
        let stripe = first.track / STRIPE_TRACKS + u64::from(first.image);
        let volume = stripe % u64::from(self.user_volumes.count());
        self.user_volumes.start(volume as u32, pages, now)
    }

    pub fn counters_mut(&mut self, id: GuestId) -> &mut Counters {
        &mut self.guest_mut(id).counters
    }

    pub fn set_mdc(&mut self, on: bool) {
        self.mdc.on = on;
        if !on {
            self.flush_mdc();
        }
    }

    pub fn flush_mdc(&mut self) {
        for tier in [Tier::Storage, Tier::Xstor] {
            while self.mdc.tier(tier).pages() > 0 {
                self.drop_oldest_track(tier);
            }
        }
    }

    pub fn set_mdc_limits(&mut self, tier: Tier, limits: Limits, now: Micros) {
        self.mdc.tier(tier).limits = limits;
        self.enforce_cache_limits(now);
    }

    fn xstor_cache_limit(&self) -> u64 {
        self.mdc.xstor.limits.max_pages.min(self.config.xstor_pages)
    }

    fn enforce_cache_limits(&mut self, now: Micros) {
        while self.mdc.storage.pages() > self.mdc.storage.limits.max_pages {
            if self.demote_track(now).is_err() {
                self.drop_oldest_track(Tier::Storage);
            }
        }
        while self.mdc.xstor.pages() > self.xstor_cache_limit() {
            self.drop_oldest_track(Tier::Xstor);
        }
    }

    /// Frees the frames of the oldest track in real storage, keeping it in xstor if it can.
    pub(super) fn demote_track(&mut self, now: Micros) -> Result<i64, Progress> {
        let frames = TRACK_PAGES.cast_signed();
        let limit = self.xstor_cache_limit();
        if limit >= TRACK_PAGES {
            while self.mdc.xstor.pages() + TRACK_PAGES > limit {
                self.drop_oldest_track(Tier::Xstor);
            }
            match self.make_xstor_room(TRACK_PAGES, now) {
                Ok(_) => {
                    let (key, track) = self
                        .mdc
                        .storage
                        .tracks
                        .pop_front()
                        .expect("a track to move");
                    self.mdc.xstor.tracks.insert(key, track);
                    self.pool.add_free(frames);
                    return Ok(frames);
                }
                Err(busy @ Progress::BusyUntil(_)) => return Err(busy),
                Err(_) => {}
            }
        }
        self.drop_oldest_track(Tier::Storage);
        Ok(frames)
    }

    pub(super) fn drop_oldest_track(&mut self, tier: Tier) {
        let (_, track) = self
            .mdc
            .tier(tier)
            .tracks
            .pop_front()
            .expect("a track to drop");
        self.backing.drop_track(track.slot);
        self.mdc.slots.give_back(track.slot.0);
        if tier == Tier::Storage {
            self.pool.add_free(TRACK_PAGES.cast_signed());
        }
    }
}
