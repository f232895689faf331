//! Pages that a guest gives back in bulk.

mod rig;

use cp_core::{EssaOp, Page, Reason, Releaser};
use rig::{GUEST, Rig};
use std::ops::Range;

struct Host {
    cpus_stopped: bool,
    holes: Vec<(Page, Page)>,
}

impl Releaser for Host {
    fn cpus_stopped(&self) -> bool {
        self.cpus_stopped
    }

    fn erase(&mut self, pages: Range<Page>) {
        self.holes.push((pages.start, pages.end));
    }
}

/// The holes that were punched, and the pages that are left.
fn release(
    rig: &Rig,
    pages: Range<Page>,
    reason: Reason,
    cpus_stopped: bool,
) -> (Vec<(Page, Page)>, Range<Page>) {
    let holes = Vec::new();
    let mut host = Host {
        cpus_stopped,
        holes,
    };
    let left = rig.guest(GUEST).release(pages, reason, &mut host);
    (host.holes, left)
}

fn written(pages: Range<Page>) -> Rig {
    let mut rig = Rig::roomy();
    pages.for_each(|page| assert!(rig.write(GUEST, page, 7)));
    rig
}

#[test]
fn neighbours_share_a_hole_and_only_their_frames_count_as_freed() {
    let mut rig = written(10..30);
    rig.steal(GUEST, 15);
    let free = rig.cp.pool().free();

    let (holes, left) = release(&rig, 0..40, Reason::Balloon, false);

    assert_eq!((holes, left), (vec![(10, 15), (16, 30)], 40..40));
    let user = rig.user(GUEST);
    assert_eq!(user.counters.ballooned_pages, 40);
    assert_eq!(user.counters.balloon_frames_freed, 19);
    assert_eq!((user.resident_pages, rig.cp.pool().free()), (0, free + 19));
    assert_eq!(user.census.unwrap().released, 40);
    rig.guest(GUEST).deflate(0..30);
    assert_eq!(rig.user(GUEST).census.unwrap().released, 10);
}

#[test]
fn a_page_that_a_tlb_may_hold_waits_until_the_cpus_are_stopped() {
    let mut rig = written(0..8);
    rig.purge();
    rig.read(GUEST, 5).unwrap();

    let (holes, left) = release(&rig, 0..8, Reason::Diagnose, false);
    assert_eq!((holes, &left), (vec![(0, 5)], &(5..8)));
    assert_eq!(rig.state(GUEST, 5), "Sr");

    assert_eq!(release(&rig, left, Reason::Diagnose, true).0, [(5, 8)]);
    let counters = rig.user(GUEST).counters;
    assert_eq!((counters.diag10_pages, counters.ballooned_pages), (8, 8));
}

#[test]
fn a_reported_page_stays_unused_and_is_in_no_balloon() {
    let mut rig = written(0..6);
    rig.guest(GUEST).pin(5);
    for (page, op) in [
        (1, EssaOp::SetUnused),
        (2, EssaOp::SetUnused),
        (3, EssaOp::SetVolatile),
    ] {
        rig.guest(GUEST).essa(page, op);
    }
    (2..5).for_each(|page| rig.steal(GUEST, page));

    release(&rig, 0..6, Reason::Report, false);

    let states: Vec<_> = (0..6).map(|page| rig.state(GUEST, page)).collect();
    assert_eq!(states, ["Sz", "Uz", "Uz", "Sz", "Sz", "Sr"]);
    let user = rig.user(GUEST);
    assert_eq!(user.counters.reported_pages, 6);
    assert_eq!(user.counters.reported_frames_freed, 2);
    assert_eq!(user.counters.ballooned_pages, 0);
    assert_eq!(user.census.unwrap().released, 0);
}
