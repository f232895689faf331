//! Moving pages into shared frames and out of them, while their guests run.
//!
//! A page that is in no TLB is merged in one step. One that is in use, such as kernel text, goes
//! through [`Sharing`]'s states with a purge between them. A frame that a page has left is not
//! reused until that page's guest has purged and unpinned it.

use super::{Guest, RealStorage};
use crate::by_guest::ByGuest;
use crate::shared_frames::{MergeRecords, SharedFrames};
use crate::{Backing, Content, GuestId, Page, PageWord, SharedFrame, Sharing};

/// How many shared frames a system that starts with this much real storage can ever have.
pub fn shared_frames_for(frames: u64) -> u64 {
    frames.div_ceil(2)
}

/// A page that has left its shared frame.
struct Departure {
    guest: GuestId,
    page: Page,
    frame: SharedFrame,
    epoch: u64,
    ballooned: bool,
}

pub(super) struct Merges {
    pub frames: SharedFrames,
    capacity: u64,
    /// Pages that may still be merging.
    unfinished: Vec<(GuestId, Page)>,
    departures: Vec<Departure>,
}

impl Merges {
    pub fn new(frames: u64) -> Self {
        Self {
            frames: SharedFrames::default(),
            capacity: shared_frames_for(frames),
            unfinished: Vec::new(),
            departures: Vec::new(),
        }
    }
}

/// Paging a shared frame out takes a copy for each of its users. So they stay longer, and in
/// return get at most half of what is not reserved.
pub(super) fn shared_limit(frames: u64, guests: &ByGuest<Guest>) -> u64 {
    let reserved = guests.values().map(|guest| guest.reserved_pages);
    frames.saturating_sub(reserved.sum()) / 2
}

impl<B: Backing> RealStorage<B> {
    pub(super) fn records(&mut self, id: GuestId) -> &mut MergeRecords {
        &mut self.guest_mut(id).merge_records
    }

    /// Makes stores to the page come back, so that it can be merged after the next purge.
    pub(super) fn protect(&mut self, id: GuestId, page: Page, word: PageWord) {
        let protected = word.with_sharing(Sharing::Protected);
        if word != protected && self.guests[&id].table.replace(page, word, protected) {
            self.records(id).since[page as usize] = self.pool.epoch();
        }
    }

    /// Makes an unmerged page busy, if nobody can store to it without touching it first.
    fn claim_frozen(&self, id: GuestId, page: Page) -> Option<PageWord> {
        let guest = &self.guests[&id];
        let (table, word) = (&guest.table, guest.table.get(page));
        let frozen = match word.sharing() {
            Sharing::Private => table.may_steal(word),
            Sharing::Protected => {
                let since = guest.merge_records.since[page as usize];
                word.is_resident() && guest.has_let_go(page, since)
            }
            Sharing::Merging | Sharing::Shared => false,
        };
        (frozen && word.pins() == 0 && table.replace(page, word, word.with_content(Content::Busy)))
            .then_some(word)
    }

    /// False if the page differs from the frame, or may be stored to.
    pub(super) fn merge_into(&mut self, id: GuestId, page: Page, frame: SharedFrame) -> bool {
        let Some(word) = self.claim_frozen(id, page) else {
            return false;
        };
        let same = self.backing.matches_shared(id, page, frame);
        if same {
            self.join_frame(id, page, word, frame);
        } else {
            self.guests[&id].table.publish(page, word);
        }
        same
    }

    /// Merges two pages into a new frame. No frame in use may have their checksum.
    pub(super) fn merge_pair(&mut self, pages: [(GuestId, Page); 2], checksum: u64) -> bool {
        let [(id, page), (other_id, other_page)] = pages;
        let frames = &self.merges.frames;
        if frames.held() >= self.merges.capacity
            || frames.in_use() >= shared_limit(self.config.frames, &self.guests)
        {
            return false;
        }
        let Some(word) = self.claim_frozen(id, page) else {
            return false;
        };
        let frame = self.merges.frames.allocate(checksum);
        self.pool.add_free(-1);
        let merged = self.backing.copy_to_shared(id, page, frame).is_ok()
            && self.merge_into(other_id, other_page, frame);
        if merged {
            self.join_frame(id, page, word, frame);
        } else {
            self.guests[&id].table.publish(page, word);
        }
        self.let_go(frame);
        merged
    }

    /// Ends the busy spell of a page that has the frame's bytes.
    fn join_frame(&mut self, id: GuestId, page: Page, word: PageWord, frame: SharedFrame) {
        self.merges.frames.join(frame);
        self.leave_frame(id, page);
        let epoch = self.pool.epoch();
        let guest = self.guest_mut(id);
        guest.merge_records.set_frame(page, frame);
        guest.counters.ksm_merges += 1;
        guest.table.set_shared_frame(page, Some(frame));
        if guest.table.may_steal(word) {
            self.drop_own_frame(id, page, word);
        } else {
            guest.merge_records.since[page as usize] = epoch;
            let merging = word.with_sharing(Sharing::Merging);
            guest.table.publish(page, merging);
            self.merges.unfinished.push((id, page));
        }
    }

    fn drop_own_frame(&mut self, id: GuestId, page: Page, word: PageWord) {
        self.backing.drop_frames(id, page..page + 1);
        let table = &self.guests[&id].table;
        table.publish(page, word.with_sharing(Sharing::Shared));
        table.add_resident(-1);
        self.pool.add_free(1);
    }

    /// False if the page has to be tried again after another purge.
    fn finish_merge(&mut self, id: GuestId, page: Page) -> bool {
        let guest = &self.guests[&id];
        let (table, word) = (&guest.table, guest.table.get(page));
        if word.sharing() != Sharing::Merging {
            return true;
        }
        let claimed = word.is_resident()
            && word.pins() == 0
            && guest.has_let_go(page, guest.merge_records.since[page as usize])
            && table.replace(page, word, word.with_content(Content::Busy));
        if claimed {
            self.drop_own_frame(id, page, word);
        }
        claimed
    }

    /// Gives a merged page its own frame again, if it is in no TLB.
    pub(super) fn unmerge(&mut self, id: GuestId, page: Page) {
        let table = self.guests[&id].table.clone();
        let word = table.get(page);
        if word.sharing() != Sharing::Shared
            || !table.may_steal(word)
            || !table.replace(page, word, word.with_content(Content::Busy))
        {
            return;
        }
        if self.copy_back(id, page).is_err() {
            return table.publish(page, word);
        }
        table.add_resident(1);
        self.pool.add_free(-1);
        table.publish(page, word.with_sharing(Sharing::Private));
        self.leave_frame(id, page);
    }

    /// Fills the own frame of a busy, shared page.
    pub(super) fn copy_back(&mut self, id: GuestId, page: Page) -> std::io::Result<()> {
        let frame = self.records(id).frame(page).expect("the page is merged");
        let copied = self.backing.copy_from_shared(frame, id, page);
        copied.inspect_err(|_| self.backing.drop_frames(id, page..page + 1))
    }

    /// Takes a page that is no longer shared off the books, if it is on them.
    pub(super) fn leave_frame(&mut self, id: GuestId, page: Page) {
        let Some(frame) = self.records(id).take_frame(page) else {
            return;
        };
        self.merges.frames.leave(frame);
        self.depart(Departure {
            guest: id,
            page,
            frame,
            epoch: self.pool.epoch(),
            ballooned: self.guests[&id].table.get(page).released(),
        });
    }

    fn depart(&mut self, departure: Departure) {
        let Departure { guest, page, .. } = departure;
        if !self.guests[&guest].has_let_go(page, departure.epoch) {
            self.merges.departures.push(departure);
        } else if self.let_go(departure.frame) && departure.ballooned {
            self.guest_mut(guest).counters.balloon_frames_freed += 1;
        }
    }

    /// True if that freed the frame.
    fn let_go(&mut self, frame: SharedFrame) -> bool {
        let freed = self.merges.frames.let_go(frame);
        if freed {
            self.backing.drop_shared(frame);
            self.pool.add_free(1);
        }
        freed
    }

    /// Frees the frames that were waiting for a purge.
    pub(super) fn settle_merges(&mut self) {
        let mut unfinished = std::mem::take(&mut self.merges.unfinished);
        unfinished.retain(|&(id, page)| !self.finish_merge(id, page));
        self.merges.unfinished = unfinished;
        for departure in std::mem::take(&mut self.merges.departures) {
            self.depart(departure);
        }
    }

    /// For a guest that has stopped for good, and so holds nothing.
    pub(super) fn forget_merges(&mut self, id: GuestId) {
        self.scanner.forget(id);
        self.merges.unfinished.retain(|(guest, _)| *guest != id);
        let departures = self.merges.departures.extract_if(.., |d| d.guest == id);
        let mut held: Vec<_> = departures.map(|departure| departure.frame).collect();
        for page in 0..self.records(id).checksums.len() as Page {
            if let Some(frame) = self.records(id).take_frame(page) {
                self.merges.frames.leave(frame);
                held.push(frame);
            }
        }
        held.into_iter().for_each(|frame| _ = self.let_go(frame));
    }
}
