//! Random histories with merging, TLBs and devices: a guest only ever reads what it wrote itself.

mod rig;

use cp_control::{AgeList, KsmRun};
use cp_core::{Config, Content, EssaOp, GuestId, Page, Progress, Usage};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use rig::{CHECKSUM_PERIOD, Entry, GUEST, OTHER, Rig, age_lists, at_level_7, config};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;

const FRAMES: u64 = 48;
const USED_PAGES: Range<Page> = 480..540;

#[derive(Clone, Debug)]
enum Step {
    Guest(GuestId, Range<Page>, Action),
    Tick,
    Purge(GuestId),
    Scan,
    Run(KsmRun),
    Replenish,
    Age(AgeList),
    DiscardAll,
    Steal(GuestId, Range<Page>),
    Resize(u64),
    EndIo,
    Reset(GuestId),
    LogOnAgain(GuestId),
}

#[derive(Clone, Copy, Debug)]
enum Action {
    CpuWrite(u64),
    CpuRead,
    DeviceWrite(u64),
    /// A device maps the page, and reads it at `EndIo`.
    StartIo,
    Essa(u32),
    Release,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let guest = || prop_oneof![Just(GUEST), Just(OTHER)];
    let pages = || (USED_PAGES, 1..30u32).prop_map(|(at, n)| at..USED_PAGES.end.min(at + n));
    // Few values, so that pages match, and some that match in their checksum alone.
    let value = || (0..3u64, 0..2u64).prop_map(|(low, high)| 16 * low + high * CHECKSUM_PERIOD);
    let action = prop_oneof![
        5 => value().prop_map(Action::CpuWrite),
        6 => Just(Action::CpuRead),
        2 => value().prop_map(Action::DeviceWrite),
        1 => Just(Action::StartIo),
        2 => (0..7u32).prop_map(Action::Essa),
        1 => Just(Action::Release),
    ];
    let run =
        prop_oneof![4 => Just(KsmRun::Merge), 1 => Just(KsmRun::Stop), 1 => Just(KsmRun::Unmerge)];
    let step = prop_oneof![
        40 => (guest(), pages(), action).prop_map(|(id, pages, action)| Step::Guest(id, pages, action)),
        20 => Just(Step::Tick),
        20 => guest().prop_map(Step::Purge),
        30 => Just(Step::Scan),
        3 => run.prop_map(Step::Run),
        5 => Just(Step::Replenish),
        5 => age_lists().prop_map(Step::Age),
        2 => Just(Step::DiscardAll),
        2 => (guest(), pages()).prop_map(|(id, pages)| Step::Steal(id, pages)),
        2 => (8..2 * FRAMES).prop_map(Step::Resize),
        4 => Just(Step::EndIo),
        1 => guest().prop_map(Step::Reset),
        1 => guest().prop_map(Step::LogOnAgain),
    ];
    prop::collection::vec(step, 1..200)
}

struct Io {
    id: GuestId,
    page: Page,
    entry: Entry,
    /// What the page has held since the device mapped it.
    values: Vec<u64>,
}

struct Judge {
    rig: Rig,
    expected: BTreeMap<(GuestId, Page), u64>,
    io: Vec<Io>,
}

impl Judge {
    fn holds(&self, id: GuestId, page: Page) -> u64 {
        self.expected.get(&(id, page)).copied().unwrap_or(0)
    }

    fn stored(&mut self, id: GuestId, page: Page, value: u64) {
        self.expected.insert((id, page), value);
        let mapped = self
            .io
            .iter_mut()
            .filter(|io| (io.id, io.page) == (id, page));
        mapped.for_each(|io| io.values.push(value));
    }

    fn act(&mut self, id: GuestId, page: Page, action: Action) {
        let spread = |value| value + u64::from(page % 16);
        match action {
            Action::CpuWrite(value) if self.rig.cpu_write(id, page, spread(value)) => {
                self.stored(id, page, spread(value));
            }
            Action::CpuWrite(_) => {}
            Action::DeviceWrite(value) => {
                // A CPU that is polling the page must see the store.
                self.act(id, page, Action::CpuRead);
                if self.rig.write(id, page, spread(value)) {
                    self.stored(id, page, spread(value));
                }
                self.act(id, page, Action::CpuRead);
            }
            Action::CpuRead => {
                if let Ok(value) = self.rig.cpu_read(id, page) {
                    assert_eq!(value, self.holds(id, page), "{id:?} page {page}");
                }
            }
            Action::StartIo => {
                if let Ok(entry) = self.rig.pin_for_reading(id, page) {
                    let values = vec![self.holds(id, page)];
                    self.io.push(Io {
                        id,
                        page,
                        entry,
                        values,
                    });
                }
            }
            Action::Essa(code) => {
                _ = self
                    .rig
                    .guest(id)
                    .essa(page, EssaOp::from_code(code).unwrap())
            }
            Action::Release => {
                self.rig.release(id, page);
                self.stored(id, page, 0);
            }
        }
    }

    fn end_io(&mut self) {
        for io in std::mem::take(&mut self.io) {
            assert!(
                io.values
                    .contains(&self.rig.read_through(io.entry, io.id, io.page))
            );
            self.rig.guest(io.id).unpin(io.page, false);
        }
    }

    fn step(&mut self, step: Step) {
        let word = |rig: &Rig, key: &(GuestId, Page)| rig.guest(key.0).table.get(key.1);
        let by_cp = !matches!(step, Step::Guest(_, _, Action::Essa(_) | Action::Release));
        let stable = |key: &&(GuestId, Page)| word(&self.rig, key).steal_class() == Usage::Stable;
        let must_survive: Vec<_> = self.expected.keys().filter(stable).copied().collect();
        match step {
            Step::Guest(id, pages, action) => pages.for_each(|page| self.act(id, page, action)),
            Step::Tick => self.rig.tick(),
            Step::Purge(id) => self.rig.purge_guest(id),
            Step::Scan => self.rig.scan_batch(),
            Step::Run(run) => self.rig.set_ksm(run),
            Step::Replenish => _ = self.rig.replenish(),
            Step::Age(settings) => {
                self.rig.cp.set_age_list(settings);
                self.rig.cp.age(self.rig.now);
            }
            Step::DiscardAll => self.rig.cp.discard_all(),
            Step::Steal(id, pages) => _ = self.rig.cp.steal_range(id, pages, self.rig.now),
            Step::Resize(frames) => self.rig.cp.set_frames(frames),
            Step::EndIo => self.end_io(),
            Step::Reset(id) => self.rig.guest(id).reset(),
            Step::LogOnAgain(id) => {
                self.rig.logoff(id);
                self.rig.logon(id);
                self.expected.retain(|key, _| key.0 != id);
                self.io.retain(|io| io.id != id);
            }
        }
        self.expected.retain(|key, _| {
            let lost = word(&self.rig, key).content() == Content::Zero;
            assert!(
                !(lost && by_cp && must_survive.contains(key)),
                "a stable page was lost"
            );
            !lost
        });
        self.rig.check();
    }

    /// Whatever was merged, CP can free frames, every page is right, and logoff returns them all.
    fn finish(mut self) {
        self.end_io();
        self.step(Step::Resize(16));
        let freed = (0..4).any(|_| {
            self.rig.purge();
            matches!(self.rig.replenish(), Progress::Enough)
        });
        assert!(freed, "{:?}", self.rig.sample().ksm);
        self.step(Step::Tick);
        for id in [GUEST, OTHER] {
            self.step(Step::Guest(id, USED_PAGES, Action::CpuRead));
        }
        self.rig.logoff(GUEST);
        self.rig.logoff(OTHER);
        let sample = self.rig.sample();
        assert_eq!((sample.storage.free_frames, sample.ksm.frames), (16, 0));
    }
}

/// Returns how many pages ended with a current copy in paging space.
fn judge_histories(config: Config) -> usize {
    let settings = ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    };
    let (merges, copies, unchanged) = (Cell::new(0), Cell::new(0), Cell::new(0));
    let outcome = TestRunner::new(proptest::test_runner::contextualize_config(settings)).run(
        &steps(),
        |steps| {
            let mut judge = Judge {
                rig: Rig::new(config),
                expected: BTreeMap::new(),
                io: Vec::new(),
            };
            judge.rig.set_ksm(KsmRun::Merge);
            steps.into_iter().for_each(|step| judge.step(step));
            let counters = judge.rig.user(GUEST).counters;
            merges.update(|total| total + counters.ksm_merges);
            copies.update(|total| total + counters.cow_breaks);
            unchanged.update(|total| total + judge.rig.unchanged_pages(GUEST));
            judge.finish();
            Ok(())
        },
    );
    outcome.unwrap();
    assert!(
        merges.get() > 1000 && copies.get() > 1000,
        "{merges:?} {copies:?}"
    );
    unchanged.get()
}

#[test]
fn frames_are_conserved_and_no_guest_sees_another_s_store() {
    assert_eq!(judge_histories(config(FRAMES, 32, 4096)), 0);
}

#[test]
fn nor_does_one_at_level_7() {
    let unchanged = judge_histories(at_level_7(config(FRAMES, 0, 4096)));
    assert!(unchanged > 300, "{unchanged}");
}
