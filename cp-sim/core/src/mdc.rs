//! The minidisk cache's directory: which tracks it holds, in which tier, and how recently used.

use crate::slots::Slots;
use crate::track_hash::TrackHash;
use crate::{Micros, TrackSlot};
use cp_control::{Limits, Tier};
use hashlink::LinkedHashMap;

/// Like z/VM's, the cache holds whole tracks. These have 64 KiB.
pub const TRACK_PAGES: u64 = 16;

/// Names a track by its image file, so that guests that link the same disk share it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TrackKey {
    pub image: u32,
    pub track: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct Track {
    pub slot: TrackSlot,
    pub referenced: u64,
    /// When the read that fills it ends.
    pub ready_at: Micros,
}

pub(crate) struct CacheTier {
    /// Least recently used first.
    pub tracks: LinkedHashMap<TrackKey, Track, TrackHash>,
    pub limits: Limits,
}

impl CacheTier {
    fn new() -> Self {
        Self {
            tracks: LinkedHashMap::default(),
            limits: Limits {
                min_pages: 0,
                max_pages: u64::MAX,
            },
        }
    }

    pub fn pages(&self) -> u64 {
        self.tracks.len() as u64 * TRACK_PAGES
    }

    /// The age of the track that would go next, unless the minimum protects it.
    pub fn oldest(&self) -> Option<u64> {
        let (_, track) = self.tracks.front()?;
        (self.pages() > self.limits.min_pages).then_some(track.referenced)
    }
}

pub(crate) struct Mdc {
    pub on: bool,
    pub storage: CacheTier,
    pub xstor: CacheTier,
    pub slots: Slots,
}

impl Mdc {
    pub fn new(on: bool) -> Self {
        Self {
            on,
            storage: CacheTier::new(),
            xstor: CacheTier::new(),
            slots: Slots::default(),
        }
    }

    pub fn pages(&self) -> u64 {
        self.storage.pages() + self.xstor.pages()
    }

    pub fn tier(&mut self, tier: Tier) -> &mut CacheTier {
        match tier {
            Tier::Storage => &mut self.storage,
            Tier::Xstor => &mut self.xstor,
        }
    }

    /// A hit renews a track where it is, so a track in xstor stays there.
    pub fn reference(&mut self, key: TrackKey, epoch: u64) -> Option<Track> {
        let track = self
            .storage
            .tracks
            .to_back(&key)
            .or_else(|| self.xstor.tracks.to_back(&key))?;
        track.referenced = epoch;
        Some(*track)
    }

    pub fn peek(&self, key: TrackKey) -> Option<&Track> {
        self.storage
            .tracks
            .get(&key)
            .or_else(|| self.xstor.tracks.get(&key))
    }
}
