//! Hand-worked cases of whose frames CP takes, and where their contents go.

mod rig;

use cp_control::{Limits, Place, Tier};
use cp_core::{EssaOp, GuestId, Page, PageIn, Progress, TrackKey};
use rig::{GUEST, OTHER, Rig, config};
use std::ops::Range;

/// With 100 frames the low mark is 4, and CP steals until 8 are free.
fn small(xstor_pages: u64, paging_pages: u64) -> Rig {
    Rig::new(config(100, xstor_pages, paging_pages))
}

fn fill(rig: &mut Rig, id: GuestId, pages: Range<Page>, op: EssaOp) {
    for page in pages {
        assert!(rig.write(id, page, 1000 + u64::from(page)));
        rig.guest(id).essa(page, op);
    }
    rig.purge();
}

fn stolen(rig: &Rig, id: GuestId) -> [u64; 3] {
    let counters = rig.user(id).counters;
    [
        counters.stolen_unused,
        counters.stolen_volatile,
        counters.stolen_stable,
    ]
}

#[test]
fn unused_pages_go_first_then_volatile_ones_however_young() {
    let mut rig = small(100, 100);
    fill(&mut rig, GUEST, 0..94, EssaOp::SetStable);
    fill(&mut rig, OTHER, 0..3, EssaOp::SetVolatile);
    fill(&mut rig, OTHER, 3..6, EssaOp::SetUnused);
    rig.replenish();
    assert_eq!(
        (stolen(&rig, OTHER), stolen(&rig, GUEST)),
        ([3, 3, 0], [0, 0, 2])
    );

    let mut rig = small(100, 100);
    fill(&mut rig, GUEST, 0..50, EssaOp::SetVolatile);
    fill(&mut rig, GUEST, 50..100, EssaOp::SetUnused);
    rig.replenish();
    assert_eq!(stolen(&rig, GUEST), [8, 0, 0]);
}

#[test]
fn the_least_recently_used_pages_of_any_guest_go_first() {
    for (op, gone) in [(EssaOp::SetStable, "Sp"), (EssaOp::SetVolatile, "Vz")] {
        let mut rig = small(100, 100);
        fill(&mut rig, GUEST, 0..46, op);
        fill(&mut rig, OTHER, 0..8, op);
        fill(&mut rig, OTHER, 8..54, op);
        (0..46).for_each(|page| _ = rig.read(GUEST, page).unwrap());
        rig.purge();
        rig.replenish();
        assert_eq!(rig.user(GUEST).resident_pages, 46);
        assert!((0..8).all(|page| rig.state(OTHER, page) == gone));
    }
}

#[test]
fn the_age_of_discards_holds_only_until_a_stable_page_goes() {
    let mut rig = small(100, 100);
    fill(&mut rig, GUEST, 0..8, EssaOp::SetVolatile);
    fill(&mut rig, GUEST, 8..100, EssaOp::SetStable);
    let used_at = rig.guest(GUEST).table.get(0).referenced() * 1000;
    rig.cp.replenish(used_at + 5_000_000);
    assert_eq!(rig.cp.discard_age(), 5_000_000);

    fill(&mut rig, OTHER, 0..8, EssaOp::SetStable);
    rig.replenish();
    assert_eq!(rig.cp.discard_age(), 0);
}

#[test]
fn a_page_that_a_tlb_may_hold_is_not_stolen() {
    let mut rig = small(100, 100);
    rig.purge();
    (0..100).for_each(|page| _ = rig.write(GUEST, page, 1));
    assert!(matches!(rig.replenish(), Progress::NeedsPurge));
    assert_eq!(rig.user(GUEST).resident_pages, 100);
    rig.purge();
    assert!(matches!(rig.replenish(), Progress::Enough));
    assert_eq!(rig.user(GUEST).resident_pages, 92);
}

#[test]
fn reserved_pages_stay() {
    let mut rig = small(100, 100);
    rig.cp.set_reserved(GUEST, 47);
    fill(&mut rig, GUEST, 0..50, EssaOp::SetStable);
    fill(&mut rig, OTHER, 0..50, EssaOp::SetStable);
    rig.replenish();
    assert_eq!(
        (
            rig.user(GUEST).resident_pages,
            rig.user(OTHER).resident_pages
        ),
        (47, 45)
    );
}

#[test]
fn the_oldest_of_xstor_migrates_and_comes_back_as_a_block() {
    let mut rig = small(32, 100);
    fill(&mut rig, GUEST, 0..132, EssaOp::SetStable);
    rig.replenish();
    let place = |rig: &Rig, page| rig.cp.describe_page(GUEST, page).place;
    assert_eq!(
        [7, 8, 39, 40].map(|page| place(&rig, page)),
        [Place::Dasd, Place::Xstor, Place::Xstor, Place::Storage]
    );

    let now = rig.now + 1_000_000;
    assert_eq!(
        rig.cp.page_in(GUEST, 2, now).unwrap(),
        PageIn::ReadyAt(now + 12_800)
    );
    assert_eq!(
        rig.cp.page_in(GUEST, 5, now + 100).unwrap(),
        PageIn::ReadyAt(now + 12_800)
    );
    assert_eq!(
        rig.cp.page_in(GUEST, 2, now + 12_800).unwrap(),
        PageIn::Done
    );
    assert!((0..8).all(|page| place(&rig, page) == Place::Storage));
    assert_eq!(
        (rig.read(GUEST, 5), rig.sample().storage.paging_used),
        (Ok(1005), 0)
    );
}

#[test]
fn without_xstor_old_pages_that_follow_new_ones_still_fill_their_blocks() {
    let mut rig = small(0, 400);
    fill(&mut rig, OTHER, 0..60, EssaOp::SetStable);
    (0..60).for_each(|page| rig.guest(OTHER).pin(page));
    // The buffer on the way to DASD ends up with 30 new pages and two old ones.
    (0..2).for_each(|page| rig.guest(OTHER).unpin(page, false));
    fill(&mut rig, GUEST, 0..64, EssaOp::SetStable);
    rig.replenish();
    (2..60).for_each(|page| rig.guest(OTHER).unpin(page, false));
    fill(&mut rig, GUEST, 64..120, EssaOp::SetStable);
    rig.replenish();
    let on_dasd = [GUEST, OTHER].map(|id| rig.user(id).dasd_pages);
    assert!(on_dasd[1] >= 16, "{on_dasd:?}");
    // The users' counts include that buffer.
    let used = rig.sample().storage.paging_used;
    assert_eq!(used + 32, on_dasd[0] + on_dasd[1]);
}

#[test]
fn paging_space_holds_its_size_in_pages_however_they_lie() {
    let mut rig = small(0, 80);
    for first in (0..600).step_by(64) {
        let pages = first..600.min(first + 64);
        fill(&mut rig, GUEST, pages.clone(), EssaOp::SetStable);
        rig.cp.set_disk_delay(false);
        let paged_out = pages.clone().step_by(8).all(|page| {
            rig.cp.steal_range(GUEST, page..page + 1, rig.now);
            matches!(
                rig.cp.migrate_range(GUEST, page..page + 1, rig.now),
                Progress::Enough
            )
        });
        assert!(paged_out, "paging space is full at page {first}");
        pages
            .filter(|page| page % 8 > 0)
            .for_each(|page| rig.release(GUEST, page));
        rig.check();
    }
    assert_eq!(rig.sample().storage.paging_used, 75);
    assert!(
        (0..600)
            .step_by(8)
            .all(|page| rig.read(GUEST, page) == Ok(1000 + u64::from(page)))
    );
}

#[test]
fn the_cache_goes_when_older_pages_have_nowhere_to_go() {
    let mut rig = small(0, 0);
    fill(&mut rig, GUEST, 0..80, EssaOp::SetStable);
    (0..4).for_each(|track| rig.cache(track));
    assert!(matches!(rig.replenish(), Progress::Enough));
    assert!(rig.sample().mdc.storage_pages < 64);
}

#[test]
fn full_paging_space_or_a_full_disk_loses_nothing() {
    for disk_is_full in [false, true] {
        let mut rig = small(32, 16);
        rig.cp.backing.disk_is_full = disk_is_full;
        fill(&mut rig, GUEST, 0..200, EssaOp::SetStable);
        match rig.replenish() {
            Progress::Failed(_) => assert!(disk_is_full),
            progress => assert!(matches!(progress, Progress::PagingFull) && !disk_is_full),
        }
        assert_eq!(rig.cp.largest_guest(), Some(GUEST));
        assert!((0..200).all(|page| rig.read(GUEST, page) == Ok(1000 + u64::from(page))));
        rig.check();
    }
}

#[test]
fn the_cache_competes_by_age_and_moves_to_xstor() {
    for (track_is_hot, in_storage, stolen_volatile) in [(false, 0, 0), (true, 16, 8)] {
        let mut rig = small(32, 100);
        rig.cache(9);
        rig.purge();
        fill(&mut rig, GUEST, 0..84, EssaOp::SetVolatile);
        if track_is_hot {
            rig.cache(9);
        }
        rig.replenish();
        let mdc = rig.sample().mdc;
        assert_eq!(
            (mdc.storage_pages, mdc.xstor_pages),
            (in_storage, 16 - in_storage)
        );
        assert_eq!(stolen(&rig, GUEST), [0, stolen_volatile, 0]);
        assert!(rig.cp.find_track(TrackKey { image: 1, track: 9 }).is_some());
    }
}

#[test]
fn the_cache_keeps_within_its_limits() {
    let mut rig = Rig::roomy();
    (0..10).for_each(|track| rig.cache(track));
    rig.cp.set_mdc_limits(
        Tier::Xstor,
        Limits {
            min_pages: 0,
            max_pages: 32,
        },
        0,
    );
    rig.cp.set_mdc_limits(
        Tier::Storage,
        Limits {
            min_pages: 0,
            max_pages: 48,
        },
        0,
    );
    let cached = |track: &u64| {
        rig.cp
            .cached_copy(TrackKey {
                image: 1,
                track: *track,
            })
            .is_some()
    };
    assert_eq!((0..10).filter(cached).collect::<Vec<_>>(), [5, 6, 7, 8, 9]);
    rig.check();
}
