//! A hash that keeps neighbouring tracks together in a table.
//!
//! A read looks up one track after the other. Scattered, each would miss the processor's cache.

use hashlink::DefaultHashBuilder;
use std::hash::{BuildHasher, Hasher};

const NEIGHBOURS: u64 = 8;
/// The table picks a place by the lowest bits, and tells neighbours apart by the highest.
const NEXT_TRACK: u64 = 1 << (usize::BITS - 7) | 1;

#[derive(Default)]
pub(crate) struct TrackHash(DefaultHashBuilder);

pub(crate) struct TrackHasher {
    neighbourhood: <DefaultHashBuilder as BuildHasher>::Hasher,
    place: u64,
}

impl BuildHasher for TrackHash {
    type Hasher = TrackHasher;

    #[inline]
    fn build_hasher(&self) -> TrackHasher {
        TrackHasher {
            neighbourhood: self.0.build_hasher(),
            place: 0,
        }
    }
}

impl Hasher for TrackHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.neighbourhood.write(bytes);
    }

    #[inline]
    fn write_u32(&mut self, image: u32) {
        self.neighbourhood.write_u32(image);
    }

    #[inline]
    fn write_u64(&mut self, track: u64) {
        self.neighbourhood.write_u64(track / NEIGHBOURS);
        self.place = track % NEIGHBOURS;
    }

    #[inline]
    fn finish(&self) -> u64 {
        (self.neighbourhood.finish()).wrapping_add(self.place * NEXT_TRACK)
    }
}
