//! What must hold of CP's books between any two steps, when no guest is in mid-access.

use super::RealStorage;
use super::paging::Saved;
use crate::{Backing, Content, GuestId, Usage};
use std::collections::{HashMap, HashSet};

impl<B: Backing> RealStorage<B> {
    /// Panics, naming the guest and the page. It reads every word, so it is for simulations.
    pub fn assert_invariants(&self) {
        self.guests.keys().for_each(|id| self.assert_pages_of(id));
        let (mut slots, mut on_dasd) = (HashSet::new(), 0);
        let (mut block_owners, mut frame_users) = (HashMap::new(), HashMap::new());
        for (id, guest) in self.guests.iter() {
            on_dasd += guest.dasd_pages + guest.kept_slots;
            for page in 0..guest.table.pages() {
                match self.saved(id, page) {
                    Some(Saved::Xstor(slot)) => {
                        assert!(slots.insert(slot), "{slot:?} has two pages")
                    }
                    Some(Saved::Dasd(block) | Saved::Kept(block)) => {
                        let owner = *block_owners.entry(block).or_insert(id);
                        let listed = self.dasd.contents(block).any(|slot| slot == Some(page));
                        assert!(
                            owner == id && listed,
                            "{id:?} page {page} is not in {block:?}"
                        );
                    }
                    None => {}
                }
                if let Some(frame) = guest.merge_records.frame(page) {
                    *frame_users.entry(frame).or_insert(0) += 1;
                }
            }
        }
        assert_eq!(slots.len() as u64, self.xstor.used(), "slots of xstor");
        assert_eq!(on_dasd, self.dasd.used_pages(), "pages on DASD");
        assert!(
            on_dasd <= self.dasd.capacity_pages(),
            "paging space is overfull"
        );
        let frames = &self.merges.frames;
        assert_eq!(frame_users.len() as u64, frames.in_use(), "shared frames");
        for (frame, users) in frame_users {
            assert_eq!(users, frames.users(frame), "users of {frame:?}");
        }
        let tracks = self.mdc.storage.tracks.len() + self.mdc.xstor.tracks.len();
        assert_eq!(tracks as u64, self.mdc.slots.used(), "slots of the cache");
        let own: i64 = self
            .guests
            .values()
            .map(|guest| guest.table.resident())
            .sum();
        let held = own + (frames.held() + self.mdc.storage.pages() + self.own.frames).cast_signed();
        assert_eq!(
            held + self.free_frames(),
            self.config.frames.cast_signed(),
            "frames"
        );
    }

    fn assert_pages_of(&self, id: GuestId) {
        let guest = &self.guests[&id];
        let (mut own_frames, mut in_xstor, mut on_dasd) = (0, 0, 0);
        for (page, word) in guest.table.scan(0..guest.table.pages()) {
            let saved = self.saved(id, page);
            let is_sound = match word.content() {
                Content::Busy => false,
                Content::Preserved => {
                    word.usage() == Usage::Stable && !matches!(saved, None | Some(Saved::Kept(_)))
                }
                Content::Zero => word.usage() != Usage::PotentiallyVolatile && !word.is_shared(),
                Content::Resident if word.is_shared() => {
                    let frame = guest.merge_records.frame(page);
                    frame.is_some() && frame == guest.table.shared_frame(page)
                }
                Content::Resident => true,
            };
            let may_be_written = word.is_resident()
                && word.pins() == 0
                && matches!(saved, None | Some(Saved::Kept(_)));
            assert!(
                is_sound && (may_be_written || !word.is_written()),
                "{id:?} page {page} is {word:?}, saved at {saved:?}"
            );
            own_frames += i64::from(word.has_own_frame());
            in_xstor += u64::from(matches!(saved, Some(Saved::Xstor(_))));
            on_dasd += u64::from(matches!(saved, Some(Saved::Dasd(_))));
        }
        assert_eq!(
            (own_frames, in_xstor, on_dasd),
            (
                guest.table.resident(),
                self.xstor.used_by(id),
                guest.dasd_pages
            ),
            "{id:?}: frames, xstor and DASD"
        );
    }
}
