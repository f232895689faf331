//! The page word's protocol, under every interleaving of a guest's thread with CP's.

mod atomic;
mod machine;

pub use atomic::AtomicU64;

use crate::{EssaOp, RealStorage, Reason};
use atomic::explore;
use cp_control::{KsmRun, KsmSettings};
use machine::{Bytes, GUEST, Guest, Machine};

const OLD: u64 = 1;
const NEW: u64 = 2;

fn steal(cp: &mut RealStorage<Bytes>) {
    cp.tick(0);
    cp.steal_range(GUEST, 0..1, 0);
}

fn assert_store_is_kept(machine: &mut Machine, stored: bool) {
    assert_eq!(
        machine.contents(0),
        Some(if stored { NEW } else { OLD }),
        "a store was lost"
    );
}

fn store_beside_steal(store: fn(&Guest) -> bool) {
    explore(move || {
        let mut machine = Machine::holding(OLD);
        let stored = machine.race(store, steal);
        assert_store_is_kept(&mut machine, stored);
    });
}

#[test]
fn a_cpu_s_store_survives_a_steal() {
    store_beside_steal(|guest| {
        let stored = guest.store(0, NEW);
        guest.purge();
        stored
    });
}

#[test]
fn a_device_s_store_survives_a_purge_and_a_steal() {
    store_beside_steal(|guest| {
        let reached = guest.reach_for_store(0);
        guest.pages.pin(0);
        guest.purge();
        reached.then(|| guest.store_unchecked(0, NEW));
        guest.pages.unpin(0, reached);
        reached
    });
}

#[test]
#[should_panic(expected = "a store was lost")]
fn a_device_that_did_not_pin_would_be_caught() {
    store_beside_steal(|guest| {
        let reached = guest.reach_for_store(0);
        guest.purge();
        reached.then(|| guest.store_unchecked(0, NEW)).is_some()
    });
}

#[test]
fn a_page_is_made_stable_whole_or_found_discarded() {
    explore(|| {
        let mut machine = Machine::holding(OLD);
        machine.guest.pages.essa(0, EssaOp::SetVolatile);
        let claim = |guest: &Guest| guest.pages.essa(0, EssaOp::SetStableIfResident).old;
        let before = machine.race(claim, steal);
        assert_eq!(machine.contents(0), (!before.is_discarded()).then_some(OLD));
    });
}

#[test]
fn a_potentially_volatile_page_is_kept_once_it_has_changed() {
    explore(|| {
        let mut machine = Machine::holding(OLD);
        machine.guest.pages.set_changed(0, false);
        machine.guest.pages.essa(0, EssaOp::SetPotentiallyVolatile);
        let store = |guest: &Guest| (guest.store(0, NEW), guest.purge()).0;
        let stored = machine.race(store, steal);
        assert_eq!(machine.contents(0), stored.then_some(NEW));
    });
}

#[test]
fn a_page_that_is_released_during_its_page_in_does_not_come_back() {
    explore(|| {
        let mut machine = Machine::holding(OLD);
        steal(&mut machine.cp);
        let release = |guest: &Guest| {
            let left = guest
                .pages
                .release(0..1, Reason::Diagnose, &mut guest.frames.clone());
            left.is_empty()
        };
        let released = machine.race(release, |cp| _ = cp.page_in(GUEST, 0, 0));
        assert_eq!(machine.contents(0), Some(if released { 0 } else { OLD }));
    });
}

#[test]
fn a_page_that_is_released_while_cp_unlocks_it_does_not_come_back() {
    explore(|| {
        let mut machine = Machine::holding(OLD);
        machine.cp.lock(GUEST, 0..1, 0).expect("it is not busy");
        let release = |guest: &Guest| {
            let frames = &mut guest.frames.clone();
            guest.pages.release(0..1, Reason::Diagnose, frames)
        };
        let left = machine.race(release, |cp| {
            cp.unlock(GUEST, 0..1).expect("it is not busy");
            steal(cp);
        });
        assert_eq!((left, machine.contents(0)), (1..1, Some(0)));
    });
}

#[test]
fn a_store_beside_a_merge_reaches_its_own_page_alone() {
    explore(|| {
        let mut machine = Machine::holding(OLD);
        machine.cp.set_ksm(KsmSettings {
            run: Some(KsmRun::Merge),
            ..KsmSettings::default()
        });
        // The first scan only takes checksums.
        (0..2).for_each(|_| _ = machine.cp.scan(0));
        let stored = machine.race(|guest| guest.store(0, NEW), |cp| _ = cp.scan(1_000_000));
        assert_store_is_kept(&mut machine, stored);
        assert_eq!(machine.contents(1), Some(OLD));
    });
}
