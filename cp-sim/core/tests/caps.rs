//! A cap takes one guest's pages although frames are free.

mod rig;

use cp_core::{EssaOp, GuestId, Page, Progress};
use rig::{GUEST, OTHER, Rig, config};
use std::ops::Range;

fn fill(rig: &mut Rig, id: GuestId, pages: Range<Page>, op: EssaOp) {
    for page in pages {
        assert!(rig.write(id, page, 1000 + u64::from(page)));
        rig.guest(id).essa(page, op);
    }
    rig.purge();
}

fn resident_after_caps(rig: &mut Rig) -> [u64; 2] {
    assert!(matches!(rig.cp.enforce_caps(0), Progress::Enough));
    [GUEST, OTHER].map(|id| rig.user(id).resident_pages)
}

#[test]
fn a_cap_takes_the_cheapest_and_oldest_pages_of_that_guest_alone() {
    let mut rig = Rig::new(config(200, 100, 100));
    fill(&mut rig, OTHER, 0..40, EssaOp::SetUnused);
    fill(&mut rig, GUEST, 20..40, EssaOp::SetStable);
    fill(&mut rig, GUEST, 0..20, EssaOp::SetStable);
    fill(&mut rig, GUEST, 40..45, EssaOp::SetVolatile);
    fill(&mut rig, GUEST, 45..50, EssaOp::SetUnused);
    rig.cp.set_cap(GUEST, Some(20));
    assert_eq!(resident_after_caps(&mut rig), [20, 40]);
    let user = rig.user(GUEST);
    let counters = user.counters;
    assert_eq!((counters.stolen_unused, counters.stolen_volatile), (5, 5));
    assert_eq!((user.xstor_pages, user.cap_pages), (20, Some(20)));
    assert_eq!(rig.cp.describe_page(GUEST, 19).state, "Sr");
    assert_eq!(rig.cp.describe_page(GUEST, 20).state, "Sp");

    rig.cp.set_cap(GUEST, None);
    for page in 0..40 {
        assert_eq!(rig.read(GUEST, page), Ok(1000 + u64::from(page)));
    }
    rig.purge();
    assert_eq!(resident_after_caps(&mut rig), [40, 40]);
}

#[test]
fn reserved_frames_outrank_a_cap() {
    let mut rig = Rig::new(config(200, 100, 100));
    fill(&mut rig, GUEST, 0..50, EssaOp::SetStable);
    rig.cp.set_reserved(GUEST, 30);
    rig.cp.set_cap(GUEST, Some(20));
    assert_eq!(resident_after_caps(&mut rig), [30, 0]);
}
