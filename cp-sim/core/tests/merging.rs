//! Same-page merging, one rule at a time.

mod rig;

use cp_control::{KsmRun, KsmSettings};
use cp_core::{EssaOp, GuestId, Page, Progress, Reason, Sharing, Touch};
use rig::{CHECKSUM_PERIOD, GUEST, OTHER, Rig, config};

/// Both guests hold the values from 1 on in their first pages.
fn twins(mut rig: Rig, pages: Page) -> Rig {
    for page in 0..pages {
        rig.write(GUEST, page, u64::from(page) + 1);
        rig.write(OTHER, page, u64::from(page) + 1);
    }
    rig.set_ksm(KsmRun::Merge);
    rig
}

fn merge(rig: &mut Rig) {
    for _ in 0..2 {
        rig.purge();
        rig.full_scan();
    }
    rig.check();
}

fn merged(pages: Page) -> Rig {
    let mut rig = twins(Rig::roomy(), pages);
    merge(&mut rig);
    rig
}

fn sharing(rig: &Rig, id: GuestId, page: Page) -> Sharing {
    rig.guest(id).table.get(page).sharing()
}

fn used_frames(rig: &Rig) -> i64 {
    rig.cp.frames() as i64 - rig.cp.pool().free()
}

#[test]
fn the_counters_mean_what_they_do_in_linux() {
    let mut rig = twins(Rig::roomy(), 3);
    rig.write(GUEST, 3, 1);
    rig.write(GUEST, 4, 77);
    rig.write(GUEST, 5, 88);
    rig.purge();
    rig.full_scan();
    let ksm = rig.sample().ksm;
    assert_eq!((ksm.pages_shared, ksm.pages_volatile), (0, 9));

    // Changed since the last scan, so it is skipped although it matches.
    rig.write(GUEST, 5, 2);
    rig.purge();
    rig.full_scan();
    let ksm = rig.sample().ksm;
    assert_eq!((ksm.pages_shared, ksm.pages_sharing), (3, 4));
    assert_eq!((ksm.pages_unshared, ksm.pages_volatile), (1, 1));
    assert_eq!((ksm.full_scans, used_frames(&rig)), (2, 5));
    let user = rig.user(GUEST);
    assert_eq!((user.shared_pages, user.resident_pages), (4, 2));
}

#[test]
fn the_scanner_keeps_to_its_pace_and_works_in_short_turns() {
    let mut rig = twins(Rig::roomy(), 300);
    rig.cp.set_ksm(KsmSettings {
        run: None,
        pages_to_scan: Some(250),
        sleep_millisecs: Some(30),
    });
    let seen = |rig: &Rig| {
        (0..300)
            .filter(|page| sharing(rig, GUEST, *page) == Sharing::Protected)
            .count()
    };
    assert_eq!((rig.cp.scan(0), seen(&rig)), (Some(0), 32));
    rig.scan_batch();
    assert_eq!((rig.now, seen(&rig)), (30_000, 250));
    assert_eq!((rig.cp.scan(29_999), seen(&rig)), (Some(30_000), 250));
    rig.set_ksm(KsmRun::Stop);
    assert_eq!((rig.cp.scan(30_000), seen(&rig)), (None, 250));
}

#[test]
fn the_same_checksum_is_not_enough() {
    let mut rig = twins(Rig::roomy(), 1);
    rig.write(GUEST, 1, 5);
    rig.write(OTHER, 1, 5 + CHECKSUM_PERIOD);
    rig.write(OTHER, 2, 1 + CHECKSUM_PERIOD);
    merge(&mut rig);
    assert_eq!(rig.sample().ksm.pages_sharing, 1);
    assert_eq!(rig.read(OTHER, 1), Ok(5 + CHECKSUM_PERIOD));
    assert_eq!(rig.read(OTHER, 2), Ok(1 + CHECKSUM_PERIOD));
}

#[test]
fn a_page_that_is_read_all_the_time_is_merged() {
    let mut rig = twins(Rig::roomy(), 1);
    let mut states = Vec::new();
    for _ in 0..4 {
        rig.purge();
        assert_eq!([rig.cpu_read(GUEST, 0), rig.cpu_read(OTHER, 0)], [Ok(1); 2]);
        rig.full_scan();
        states.push(sharing(&rig, GUEST, 0));
    }
    use Sharing::*;
    assert_eq!(states, [Protected, Merging, Merging, Shared]);
    assert_eq!(used_frames(&rig), 1);
}

#[test]
fn a_page_that_a_cpu_or_a_device_can_store_to_is_not_merged() {
    let mut rig = twins(Rig::roomy(), 2);
    rig.guest(GUEST).pin(1);
    rig.purge();
    rig.cpu_write(GUEST, 0, 1);
    for _ in 0..3 {
        rig.tick();
        rig.full_scan();
    }
    assert_eq!(rig.sample().ksm.pages_shared, 0);
}

#[test]
fn a_store_copies_the_page_and_ends_the_old_tlb_entries() {
    let mut rig = merged(1);
    assert_eq!(rig.cpu_read(GUEST, 0), Ok(1));
    rig.write(GUEST, 0, 9);
    assert_eq!(
        [rig.cpu_read(GUEST, 0), rig.cpu_read(OTHER, 0)],
        [Ok(9), Ok(1)]
    );
    assert_eq!(
        (rig.user(GUEST).counters.cow_breaks, used_frames(&rig)),
        (1, 2)
    );
}

#[test]
fn a_frame_outlives_its_last_user_until_that_has_purged_and_unpinned() {
    let mut rig = merged(1);
    let mapped = rig.pin_for_reading(GUEST, 0).unwrap();
    rig.write(GUEST, 0, 8);
    rig.write(OTHER, 0, 9);
    rig.purge();
    rig.purge();
    rig.purge();
    assert_eq!(rig.sample().ksm.pages_shared, 0);
    assert_eq!(rig.read_through(mapped, GUEST, 0), 1);
    rig.guest(GUEST).unpin(0, false);
    rig.tick();
    assert_eq!((rig.bytes_of(1), used_frames(&rig)), (0, 2));
}

#[test]
fn ballooning_a_merged_page_frees_a_frame_only_for_its_last_user() {
    let mut rig = merged(10);
    for (id, freed) in [(GUEST, 0), (OTHER, 10)] {
        (0..10).for_each(|page| rig.release(id, page));
        rig.purge();
        let counters = rig.user(id).counters;
        assert_eq!(
            (counters.ballooned_pages, counters.balloon_frames_freed),
            (10, freed)
        );
        assert_eq!(used_frames(&rig), 10 - freed as i64);
    }
    assert_eq!(rig.read(GUEST, 3), Ok(0));
}

#[test]
fn a_discard_takes_the_page_from_one_guest_alone() {
    let mut rig = merged(1);
    assert_eq!(
        rig.guest(GUEST).essa(0, EssaOp::SetVolatile).old.name(),
        "Sr"
    );
    rig.cp.discard_all();
    assert_eq!(
        [rig.read(GUEST, 0), rig.read(OTHER, 0)],
        [Err(Touch::Discarded), Ok(1)]
    );
    rig.check();
}

#[test]
fn a_frame_with_one_user_goes_back_to_it() {
    let mut rig = merged(4);
    rig.logoff(GUEST);
    rig.full_scan();
    assert_eq!(
        (rig.sample().ksm.frames, rig.user(OTHER).resident_pages),
        (0, 4)
    );
    assert_eq!(rig.read(OTHER, 2), Ok(3));
}

#[test]
fn run_0_keeps_merged_pages_and_run_2_copies_them_all() {
    let mut rig = merged(40);
    rig.set_ksm(KsmRun::Stop);
    rig.scan_batch();
    assert_eq!(rig.sample().ksm.pages_sharing, 40);

    rig.set_ksm(KsmRun::Unmerge);
    for _ in 0..4 {
        rig.purge();
        assert_eq!(rig.cpu_read(GUEST, 7), Ok(8));
        rig.scan_batch();
    }
    let ksm = rig.sample().ksm;
    assert_eq!((ksm.frames, ksm.full_scans, used_frames(&rig)), (0, 0, 80));
    rig.check();
}

#[test]
fn shared_frames_get_only_half_of_storage() {
    let mut rig = twins(Rig::new(config(200, 1000, 1000)), 150);
    merge(&mut rig);
    assert_eq!(rig.sample().ksm.pages_shared, 100);
    assert!(matches!(rig.replenish(), Progress::Enough));

    rig.cp.set_frames(60);
    assert!(matches!(rig.replenish(), Progress::Enough));
    assert!(rig.sample().ksm.pages_shared <= 52);
    assert!((0..150).all(|page| rig.read(GUEST, page) == Ok(u64::from(page) + 1)));
    rig.check();
}

#[test]
fn idle_merged_pages_go_before_a_working_set_unless_a_twin_is_in_use() {
    let mut rig = twins(Rig::new(config(200, 1000, 1000)), 80);
    merge(&mut rig);
    rig.now += 60_000_000;
    rig.purge();
    (100..240).for_each(|page| assert!(rig.write(GUEST, page, 5000 + u64::from(page))));
    (0..10).for_each(|page| assert!(rig.read(OTHER, page).is_ok()));
    rig.purge();
    assert!(matches!(rig.replenish(), Progress::Enough));
    let is_resident = |page| rig.guest(GUEST).table.get(page).is_resident();
    assert!((0..10).chain(100..240).all(is_resident));
    assert!((0..80).all(|page| rig.read(OTHER, page) == Ok(u64::from(page) + 1)));
    rig.check();
}

#[test]
fn operations_on_runs_of_pages_keep_the_same_books() {
    let mut rig = merged(30);
    let guest = rig.guest(GUEST).clone();
    assert!(guest.touch_run(&mut (0..10), false).1.new.is_shared());
    assert!(matches!(
        guest.touch_run(&mut (10..20), true).0,
        Touch::Filled { .. }
    ));
    guest.release_run(&mut (20..30), Reason::Balloon);
    rig.tick();
    let (user, ksm) = (rig.user(GUEST), rig.sample().ksm);
    assert_eq!(
        (
            user.shared_pages,
            user.resident_pages,
            user.counters.cow_breaks
        ),
        (10, 10, 10)
    );
    assert_eq!(
        (ksm.pages_shared, ksm.pages_sharing, used_frames(&rig)),
        (30, 10, 40)
    );
}
