//! Random histories: the books always balance, and a guest reads what it last wrote.

mod rig;

use cp_control::{AgeList, Injection, Limits, Tier};
use cp_core::{Config, Content, EssaOp, GuestId, Page, Progress, Usage};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rig::{GUEST, GUEST_PAGES, OTHER, Rig, age_lists, at_level_7, config};
use std::collections::HashMap;
use std::ops::Range;

#[derive(Clone, Debug)]
enum Step {
    Guest(GuestId, Range<Page>, Action),
    Purge,
    Replenish,
    Age,
    SetAgeList(AgeList),
    DiscardAll,
    Cache(u64),
    LimitCache(Tier, u64),
    Resize(u64),
    FillDisk(bool),
    Reset(GuestId),
    LogOnAgain(GuestId),
}

#[derive(Clone, Copy, Debug)]
enum Action {
    Write,
    /// Through the TLB entry that a read has just made.
    Update,
    /// CP stores into a page that is only pinned, and may be paged out.
    ReadFromDisk,
    Read,
    Essa(u32),
    ClearChangeBit,
    Release,
    /// Pins the pages while CP steals all that it can.
    Hold,
    Lock(bool),
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let guest = || prop_oneof![Just(GUEST), Just(OTHER)];
    let pages = (400..GUEST_PAGES, 1..80u32)
        .prop_map(|(first, count)| first..GUEST_PAGES.min(first + count));
    let action = prop_oneof![
        6 => Just(Action::Write),
        2 => Just(Action::Update),
        1 => Just(Action::ReadFromDisk),
        4 => Just(Action::Read),
        4 => (0..7u32).prop_map(Action::Essa),
        1 => Just(Action::ClearChangeBit),
        1 => Just(Action::Release),
        1 => Just(Action::Hold),
        1 => prop::bool::weighted(0.3).prop_map(Action::Lock),
    ];
    let tier = prop_oneof![Just(Tier::Storage), Just(Tier::Xstor)];
    let step = prop_oneof![
        40 => (guest(), pages, action).prop_map(|(id, pages, action)| Step::Guest(id, pages, action)),
        12 => Just(Step::Purge),
        12 => Just(Step::Replenish),
        4 => Just(Step::Age),
        2 => age_lists().prop_map(Step::SetAgeList),
        2 => Just(Step::DiscardAll),
        8 => (0..8u64).prop_map(Step::Cache),
        1 => (tier, 0..80u64).prop_map(|(tier, pages)| Step::LimitCache(tier, pages)),
        1 => (40..200u64).prop_map(Step::Resize),
        1 => any::<bool>().prop_map(Step::FillDisk),
        1 => guest().prop_map(Step::Reset),
        1 => guest().prop_map(Step::LogOnAgain),
    ];
    prop::collection::vec(step, 1..120)
}

/// Judges from outside: it knows what each page must hold, and when CP may lose it.
struct Judge {
    rig: Rig,
    expected: HashMap<(GuestId, Page), u64>,
    last_value: u64,
}

impl Judge {
    fn new(config: Config) -> Self {
        Self {
            rig: Rig::new(config),
            expected: HashMap::new(),
            last_value: 0,
        }
    }

    fn act(&mut self, id: GuestId, page: Page, action: Action) {
        match action {
            Action::Write => {
                self.last_value += 1;
                if self.rig.write(id, page, self.last_value) {
                    self.expected.insert((id, page), self.last_value);
                }
            }
            Action::Update => {
                self.last_value += 1;
                if self.rig.cpu_read(id, page).is_ok() {
                    assert!(self.rig.cpu_write(id, page, self.last_value));
                    self.expected.insert((id, page), self.last_value);
                }
            }
            Action::ReadFromDisk if self.expected.contains_key(&(id, page)) => {
                self.last_value += 1;
                self.rig.guest(id).pin(page);
                self.rig.store_into_pinned(id, page, self.last_value);
                self.rig.guest(id).unpin(page, true);
                self.expected.insert((id, page), self.last_value);
            }
            Action::ReadFromDisk => {}
            Action::Lock(true) => self.rig.cp.lock(id, page..page + 1, self.rig.now).unwrap(),
            Action::Lock(false) => self.rig.cp.unlock(id, page..page + 1).unwrap(),
            Action::Read | Action::Hold => {
                if let Ok(value) = self.rig.read(id, page) {
                    assert_eq!(
                        value,
                        *self.expected.get(&(id, page)).unwrap_or(&0),
                        "contents"
                    );
                }
            }
            Action::Essa(code) => {
                _ = self
                    .rig
                    .guest(id)
                    .essa(page, EssaOp::from_code(code).unwrap())
            }
            Action::ClearChangeBit => self.rig.guest(id).set_changed(page, false),
            Action::Release => {
                self.rig.release(id, page);
                self.expected.remove(&(id, page));
            }
        }
    }

    fn hold(&mut self, id: GuestId, pages: Range<Page>) {
        let guest = self.rig.guest(id).clone();
        let held: Vec<_> = pages
            .filter(|page| guest.table.get(*page).is_resident())
            .collect();
        held.iter().for_each(|page| guest.pin(*page));
        self.rig.purge();
        self.rig.cp.steal_range(id, 0..GUEST_PAGES, self.rig.now);
        assert!(held.iter().all(|page| guest.table.get(*page).is_resident()));
        held.iter().for_each(|page| guest.unpin(*page, false));
    }

    fn step(&mut self, step: Step) {
        let words = |rig: &Rig, key: &(GuestId, Page)| rig.guest(key.0).table.get(key.1);
        let by_cp = !matches!(step, Step::Guest(_, _, Action::Essa(_)));
        let needed =
            |key: &&(GuestId, Page)| by_cp && words(&self.rig, key).steal_class() == Usage::Stable;
        let must_survive: Vec<_> = self.expected.keys().filter(needed).copied().collect();
        match step {
            Step::Guest(id, pages, action) => {
                pages.clone().for_each(|page| self.act(id, page, action));
                if matches!(action, Action::Hold) {
                    self.hold(id, pages);
                }
            }
            Step::Purge => self.rig.purge(),
            Step::Replenish => {
                if matches!(self.rig.replenish(), Progress::Enough) {
                    assert!(!self.rig.cp.pool().is_short());
                }
            }
            Step::Age => _ = self.rig.cp.age(self.rig.now),
            Step::SetAgeList(settings) => self.rig.cp.set_age_list(settings),
            Step::DiscardAll => self.rig.cp.discard_all(),
            Step::Cache(track) => self.rig.cache(track),
            Step::LimitCache(tier, max_pages) => {
                self.rig.cp.set_mdc_limits(
                    tier,
                    Limits {
                        min_pages: max_pages / 2,
                        max_pages,
                    },
                    self.rig.now,
                );
            }
            Step::Resize(frames) => self.rig.cp.set_frames(frames),
            Step::FillDisk(full) => self.rig.cp.backing.disk_is_full = full,
            Step::Reset(id) => self.rig.guest(id).reset(),
            Step::LogOnAgain(id) => {
                self.rig.logoff(id);
                self.rig.logon(id);
                self.expected.retain(|key, _| key.0 != id);
            }
        }
        self.expected.retain(|key, _| {
            let lost = words(&self.rig, key).content() == Content::Zero;
            assert!(
                !(lost && must_survive.contains(key)),
                "a stable page was lost"
            );
            !lost
        });
        self.rig.check();
    }

    fn finish(mut self) {
        for (id, page) in self.expected.keys().copied().collect::<Vec<_>>() {
            self.act(id, page, Action::Read);
        }
        self.rig.logoff(GUEST);
        self.rig.logoff(OTHER);
        self.rig.cp.flush_mdc();
        let storage = self.rig.sample().storage;
        assert_eq!(
            (storage.free_frames, storage.xstor_used, storage.paging_used),
            (storage.frames as i64, 0, 0)
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn frames_are_conserved_and_stable_contents_survive(
        xstor_pages in prop_oneof![Just(0), 32..100u64],
        paging_pages in 0..800u64,
        steps in steps(),
    ) {
        let mut judge = Judge::new(config(100, xstor_pages, paging_pages));
        steps.into_iter().for_each(|step| judge.step(step));
        judge.finish();
    }

    #[test]
    fn so_they_do_at_level_7(paging_pages in 0..800u64, steps in steps()) {
        let mut judge = Judge::new(at_level_7(config(100, 0, paging_pages)));
        steps.into_iter().for_each(|step| judge.step(step));
        judge.finish();
    }
}

#[test]
#[should_panic(expected = "a stable page was lost")]
fn the_judge_sees_a_cp_that_drops_stable_pages() {
    let mut judge = Judge::new(Config {
        inject: Some(Injection::DropStable),
        ..config(100, 100, 800)
    });
    for step in [
        Step::Guest(GUEST, 0..200, Action::Write),
        Step::Purge,
        Step::Replenish,
    ] {
        judge.step(step);
    }
}
