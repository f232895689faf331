//! Level 7: the aging list, slots that are kept for resident pages, and locked pages.

mod rig;

use cp_control::{AgeList, AgeListSize, KsmRun, Place};
use cp_core::{EssaOp, GuestId, Page, Progress, Reason};
use rig::{GUEST, OTHER, Rig, at_level_7, config};
use std::ops::Range;

/// With 100 frames the low mark is 4, and CP steals until 8 are free. The aging list has 20 pages.
fn small(paging_pages: u64) -> Rig {
    let mut rig = Rig::new(at_level_7(config(100, 0, paging_pages)));
    rig.cp.set_disk_delay(false);
    rig.cp.set_age_list(AgeList {
        size: AgeListSize::Pages(20),
        ..AgeList::default()
    });
    rig
}

fn value_of(page: Page) -> u64 {
    1000 + u64::from(page)
}

fn fill(rig: &mut Rig, id: GuestId, pages: Range<Page>, op: EssaOp) {
    for page in pages {
        assert!(rig.write(id, page, value_of(page)));
        rig.guest(id).essa(page, op);
    }
    rig.purge();
}

fn page_out(rig: &mut Rig, pages: Range<Page>) {
    rig.purge();
    let stolen = rig.cp.steal_range(GUEST, pages.clone(), rig.now);
    let written = rig.cp.migrate_range(GUEST, pages, rig.now);
    assert!(
        matches!((&stolen, &written), (Progress::Enough, Progress::Enough)),
        "{stolen:?} {written:?}"
    );
}

/// The guest's first 8 pages have been read back from paging space, and have kept their slots.
fn with_kept_slots(paging_pages: u64) -> Rig {
    let mut rig = small(paging_pages);
    fill(&mut rig, GUEST, 0..8, EssaOp::SetStable);
    page_out(&mut rig, 0..8);
    rig.read(GUEST, 0).unwrap();
    assert_eq!((rig.user(GUEST).kept_slots, moves(&rig)), (8, (8, 8)));
    rig
}

/// Pages read from paging space, and written to it.
fn moves(rig: &Rig) -> (u64, u64) {
    let counters = rig.user(GUEST).counters;
    (counters.dasd_in, counters.dasd_out)
}

fn are_all_in(rig: &Rig, mut pages: Range<Page>, place: Place) -> bool {
    pages.all(|page| rig.cp.describe_page(GUEST, page).place == place)
}

#[test]
fn a_reference_revalidates_a_page_without_io() {
    let mut rig = small(400);
    fill(&mut rig, GUEST, 0..80, EssaOp::SetStable);
    rig.cp.age(rig.now);
    assert_eq!(rig.sample().storage.aging_pages, 20);
    assert_eq!(rig.user(GUEST).invalid_pages, 20);

    // Four from the aging list, and four from the invalid section.
    let referenced = [0, 1, 2, 3, 20, 21, 22, 23];
    let before = moves(&rig);
    for page in referenced {
        assert_eq!(rig.cpu_read(GUEST, page), Ok(value_of(page)));
    }
    assert_eq!(moves(&rig), before);

    rig.purge();
    fill(&mut rig, GUEST, 80..124, EssaOp::SetStable);
    rig.replenish();
    assert!(referenced.iter().all(|at| rig.state(GUEST, *at) == "Sr"));
    assert!((4..20).chain(24..40).all(|at| rig.state(GUEST, at) == "Sp"));
    rig.check();
}

#[test]
fn the_demand_scan_does_not_fill_the_aging_list_with_the_same_few_pages() {
    let mut rig = small(400);
    fill(&mut rig, GUEST, 0..2, EssaOp::SetStable);
    fill(&mut rig, GUEST, 2..90, EssaOp::SetVolatile);
    rig.cp.age(rig.now);
    assert_eq!(rig.sample().storage.aging_pages, 2);
}

#[test]
fn an_unchanged_page_is_stolen_without_a_write() {
    let mut rig = with_kept_slots(400);
    (0..8).for_each(|page| _ = rig.cpu_read(GUEST, page).unwrap());
    page_out(&mut rig, 0..8);
    assert!(are_all_in(&rig, 0..8, Place::Dasd));
    assert_eq!(moves(&rig), (8, 8));
    assert!((0..8).all(|page| rig.read(GUEST, page) == Ok(value_of(page))));
    rig.check();
}

#[test]
fn a_changed_page_is_written_again() {
    let by_cpu_that_has_read_it = |rig: &mut Rig| {
        rig.cpu_read(GUEST, 3).unwrap();
        rig.cpu_write(GUEST, 3, 7);
    };
    let with_its_change_bit_reset = |rig: &mut Rig| {
        rig.cpu_write(GUEST, 3, 7);
        rig.guest(GUEST).set_changed(3, false);
    };
    // A disk request only pins its pages, which may still be paged out.
    let by_disk = |rig: &mut Rig| {
        rig.guest(GUEST).pin(3);
        rig.store_into_pinned(GUEST, 3, 7);
        rig.guest(GUEST).unpin(3, true);
    };
    let by_disk_while_paged_out = |rig: &mut Rig| {
        page_out(rig, 0..8);
        by_disk(rig);
    };
    let changes: [&dyn Fn(&mut Rig); 4] = [
        &by_cpu_that_has_read_it,
        &with_its_change_bit_reset,
        &by_disk,
        &by_disk_while_paged_out,
    ];
    for (index, change) in changes.into_iter().enumerate() {
        let mut rig = with_kept_slots(400);
        change(&mut rig);
        page_out(&mut rig, 0..8);
        assert_eq!((moves(&rig).1, rig.read(GUEST, 3)), (9, Ok(7)), "{index}");
        rig.check();
    }
}

#[test]
fn a_page_that_changes_after_its_early_write_is_written_again() {
    let mut rig = small(400);
    fill(&mut rig, GUEST, 0..80, EssaOp::SetStable);
    rig.cp.age(rig.now);
    assert_eq!((rig.user(GUEST).resident_pages, moves(&rig)), (80, (0, 20)));
    rig.cpu_write(GUEST, 3, 7);
    page_out(&mut rig, 0..20);
    assert_eq!((moves(&rig), rig.read(GUEST, 3)), ((0, 21), Ok(7)));
}

#[test]
fn kept_slots_are_given_up_when_paging_space_is_full() {
    let mut rig = with_kept_slots(16);
    fill(&mut rig, GUEST, 8..24, EssaOp::SetStable);
    page_out(&mut rig, 8..24);
    let user = rig.user(GUEST);
    assert_eq!((user.kept_slots, user.dasd_pages), (0, 16));

    // Other pages have those slots now.
    rig.steal(GUEST, 0);
    assert!((0..24).all(|page| rig.read(GUEST, page) == Ok(value_of(page))));
    rig.check();
}

#[test]
fn a_released_page_gives_up_its_slot_even_if_it_has_changed() {
    for has_changed in [false, true] {
        for is_modelled in [false, true] {
            let mut rig = with_kept_slots(400);
            if has_changed {
                rig.write(GUEST, 3, 7);
            }
            match is_modelled {
                true => _ = rig.guest(GUEST).release_run(&mut (3..4), Reason::Balloon),
                false => rig.release(GUEST, 3),
            }
            rig.tick();
            assert_eq!(rig.sample().storage.paging_used, 7);
        }
    }
}

#[test]
fn reserved_pages_stay() {
    let mut rig = small(400);
    fill(&mut rig, GUEST, 0..80, EssaOp::SetStable);
    // Some of its pages are aging by the time that they are reserved.
    rig.cp.age(rig.now);
    rig.cp.set_reserved(GUEST, 77);
    fill(&mut rig, OTHER, 0..100, EssaOp::SetStable);
    assert!(matches!(rig.replenish(), Progress::Enough));
    let resident = [GUEST, OTHER].map(|id| rig.user(id).resident_pages);
    assert_eq!(resident, [77, 15]);
}

#[test]
fn locked_pages_come_back_and_stay_until_they_are_unlocked() {
    let mut rig = small(400);
    fill(&mut rig, GUEST, 0..80, EssaOp::SetStable);
    page_out(&mut rig, 0..8);
    rig.cp.age(rig.now);
    for pages in [0..12, 4..16] {
        rig.cp.lock(GUEST, pages, rig.now).unwrap();
    }
    fill(&mut rig, OTHER, 0..200, EssaOp::SetStable);
    assert!(matches!(rig.replenish(), Progress::Enough));
    page_out(&mut rig, 0..80);
    assert!(are_all_in(&rig, 0..16, Place::Storage));

    rig.cp.unlock(GUEST, 8..80).unwrap();
    page_out(&mut rig, 0..80);
    assert!(are_all_in(&rig, 0..8, Place::Storage) && are_all_in(&rig, 8..80, Place::Dasd));
    assert_eq!(rig.cp.locked_pages(GUEST), 8);
    rig.check();
}

#[test]
fn a_locked_page_does_not_hold_the_shared_frame_that_it_has_left() {
    let mut rig = small(400);
    rig.set_ksm(KsmRun::Merge);
    for id in [GUEST, OTHER] {
        fill(&mut rig, id, 0..1, EssaOp::SetStable);
    }
    (0..2).for_each(|_| rig.full_scan());
    assert_eq!(rig.sample().ksm.frames, 1);
    rig.cp.lock(GUEST, 0..1, rig.now).unwrap();

    let device_s_view = rig.pin_for_reading(GUEST, 0).unwrap();
    rig.write(GUEST, 0, 7);
    rig.write(OTHER, 0, 8);
    (0..3).for_each(|_| rig.purge());
    assert_eq!(rig.read_through(device_s_view, GUEST, 0), value_of(0));

    rig.guest(GUEST).unpin(0, false);
    rig.tick();
    assert_eq!(rig.sample().ksm.frames, 0);
}

#[test]
fn unused_pages_go_first_then_volatile_ones_although_stable_ones_are_written() {
    let mut rig = small(400);
    fill(&mut rig, GUEST, 0..94, EssaOp::SetStable);
    rig.cp.age(rig.now);
    fill(&mut rig, OTHER, 0..6, EssaOp::SetVolatile);
    fill(&mut rig, OTHER, 6..12, EssaOp::SetUnused);
    for (frames, expected) in [(106, [6, 2, 0]), (98, [6, 6, 4])] {
        rig.cp.set_frames(frames);
        rig.replenish();
        let [own, other] = [GUEST, OTHER].map(|id| rig.user(id).counters);
        assert_eq!(
            [
                other.stolen_unused,
                other.stolen_volatile,
                own.stolen_stable
            ],
            expected
        );
    }
}

#[test]
fn a_busy_volatile_page_outlasts_stable_ones_that_have_long_been_idle() {
    // Without paging space, and with more to steal than CP's own buffer takes, discards go on.
    for (paging_pages, discards) in [(400, false), (0, true)] {
        let mut rig = small(paging_pages);
        rig.cp.set_frames(200);
        fill(&mut rig, GUEST, 0..180, EssaOp::SetStable);
        (0..20).for_each(|_| rig.purge());
        for first in (0..160).step_by(8) {
            fill(&mut rig, OTHER, first..first + 8, EssaOp::SetVolatile);
            (0..first).for_each(|page| _ = rig.cpu_read(OTHER, page));
            rig.purge();
            rig.cp.age(rig.now);
            assert!(matches!(rig.replenish(), Progress::Enough));
        }
        assert_eq!(rig.user(OTHER).counters.stolen_volatile > 0, discards);
        rig.check();
    }
}
