//! Keeps frames free: paces epochs, purges and steals, and acts when nothing can be stolen.

use crate::cp::Cp;
use crate::engine::{Engine, Link};
use cp_control::Discard;
use cp_core::{GuestId, Micros, Progress};
use cp_link::ToGuest;
use std::sync::atomic::Ordering::SeqCst;

const RELAXED_TICK: Micros = 1_000_000;
/// With less than a quarter of the frames free. Also the resolution of a page's age.
const TIGHT_TICK: Micros = 50_000;
const EAGER_TICKS: std::ops::Range<Micros> = 5_000..40_000;
/// A guest that runs purges at least so often in the time that it takes a page to be discarded.
const PURGES_PER_DISCARD_AGE: Micros = 8;
const LONGEST_RESPITE: Micros = 2_000_000;
/// How soon CP looks again for pages that a purge has made stealable.
const PURGE_RETRY: Micros = 2_000;
const OBSTACLE_RETRY: Micros = 50_000;
/// How long guests may wait for frames before CP stops one: when it cannot page out, and when
/// it finds nothing to steal.
const PAGING_PATIENCE: Micros = 2_000_000;
const STEAL_PATIENCE: Micros = 20_000_000;
/// How long a guest may hold frames up before others stand in for them: if the cause is known,
/// and if it may only be slow.
const STUCK_PATIENCE: Micros = 1_000_000;
const SILENCE_PATIENCE: Micros = 10_000_000;

pub struct Shortage {
    eager: Option<fastrand::Rng>,
    last_tick: Micros,
    eager_tick: Micros,
    retry_at: Micros,
    caps_due_at: Micros,
    /// The last attempt to steal met something that waiting for the paging volumes will not end.
    pub is_blocked: bool,
    /// Since when guests have waited for frames that CP could not free.
    stuck_since: Option<Micros>,
    pub(crate) warning_percent: u64,
    warned_of_paging_space: bool,
}

impl Shortage {
    pub fn new(discard: Discard, seed: u64) -> Self {
        Self {
            eager: (discard == Discard::Eager).then(|| fastrand::Rng::with_seed(seed)),
            last_tick: 0,
            eager_tick: 0,
            retry_at: 0,
            caps_due_at: 0,
            is_blocked: false,
            stuck_since: None,
            warning_percent: 90,
            warned_of_paging_space: false,
        }
    }

    /// Something other than stealing may have freed frames or slots.
    pub fn look_again(&mut self) {
        (self.retry_at, self.stuck_since) = (0, None);
    }
}

impl<E: Engine> Cp<E> {
    /// Returns when it wants to be called again.
    pub fn manage_storage(&mut self) -> Micros {
        let now = self.now();
        let scan_due = self.storage.scan(now).unwrap_or(Micros::MAX);
        let due = self.keep_frames_free(now).min(scan_due);
        due.min(self.storage.age(now).unwrap_or(Micros::MAX))
    }

    fn keep_frames_free(&mut self, now: Micros) -> Micros {
        if now >= self.next_tick() {
            if let Some(random) = &mut self.shortage.eager {
                self.shortage.eager_tick = random.u64(EAGER_TICKS);
                self.storage.discard_all();
            }
            self.tick_sparing(self.purge_respite(), now);
        }
        let wake_at = self.enforce_caps(now);
        if now < self.shortage.retry_at {
            return self.shortage.retry_at.min(wake_at).min(self.next_tick());
        }
        let progress = self.storage.replenish(now);
        let retry_at = self.react_to(progress, now);
        self.shortage.retry_at = retry_at.unwrap_or(0);
        if self.storage.pool().free() >= 0 {
            self.shortage.stuck_since = None;
            self.wake_frame_waiters();
        }
        retry_at
            .unwrap_or(Micros::MAX)
            .min(wake_at)
            .min(self.next_tick())
    }

    /// Returns when to look at the caps again. A cap that cannot be met harms no other guest.
    fn enforce_caps(&mut self, now: Micros) -> Micros {
        if !self.storage.has_caps() {
            return Micros::MAX;
        }
        if now >= self.shortage.caps_due_at {
            self.shortage.caps_due_at = match self.storage.enforce_caps(now) {
                Progress::More => now,
                Progress::BusyUntil(at) => at,
                _ => now + TIGHT_TICK,
            };
        }
        self.shortage.caps_due_at
    }

    fn is_tight(&self) -> bool {
        self.storage.pool().free() < self.storage.frames().cast_signed() / 4
    }

    fn next_tick(&self) -> Micros {
        self.shortage.last_tick
            + match self.shortage.eager {
                Some(_) => self.shortage.eager_tick,
                None if self.is_tight() || self.storage.has_caps() => TIGHT_TICK,
                None => RELAXED_TICK,
            }
    }

    /// While CP discards long-idle pages, it need not know so exactly when others were last used.
    fn purge_respite(&self) -> Micros {
        let wants_young_pages = self.shortage.eager.is_some() || self.storage.has_caps();
        match self.is_tight() && !wants_young_pages {
            true => LONGEST_RESPITE.min(self.storage.discard_age() / PURGES_PER_DISCARD_AGE),
            false => 0,
        }
    }

    /// Starts an epoch, and has the guests that ran in the last one empty their TLBs.
    pub fn tick(&mut self, now: Micros) {
        self.tick_sparing(0, now);
    }

    /// Spares the guests that were asked less than `respite` ago.
    fn tick_sparing(&mut self, respite: Micros, now: Micros) {
        self.shortage.last_tick = now;
        self.storage.tick(now);
        let epoch = self.storage.pool().epoch();
        for id in &self.logged_on {
            if let Some(guest) = self.users[id.0 as usize].guest_mut()
                && guest.started
                && guest.area.table.needs_purge()
                && guest.area.table.purged() >= guest.purge_asked
                && !(guest.link.pays_for_purges() && epoch < guest.purge_asked + respite / 1000)
            {
                guest.purge_asked = epoch;
                guest.send(ToGuest::Purge);
            }
        }
        self.end_excuses(now);
        self.watch_paging_space();
    }

    /// Why CP cannot get at the frames that this guest has used last, through no act of the guest.
    fn hindrance(&self, id: GuestId, now: Micros) -> Option<&'static str> {
        let session = self.user(id).session.as_ref()?;
        let guest = session.guest.as_ref()?;
        let silent_for = match guest.area.table.purged() < guest.purge_asked {
            true => now.saturating_sub(guest.purge_asked * 1000),
            false => 0,
        };
        let disk_since = guest.link.waits_for_host_since();
        if silent_for >= STUCK_PATIENCE && session.process.iter().any(|each| each.is_stopped()) {
            Some("its QEMU is stopped")
        } else if disk_since.is_some_and(|since| now - since >= STUCK_PATIENCE) {
            Some("the host's disk does not answer it")
        } else {
            (silent_for >= SILENCE_PATIENCE).then_some("its QEMU does not answer")
        }
    }

    /// Otherwise every guest would wait for the one that is hindered.
    fn excuse_hindered_guests(&mut self, now: Micros) {
        for id in self.logged_on.clone() {
            if let Some(cause) = self.hindrance(id, now)
                && let Some(guest) = self.guest_mut(id).filter(|guest| !guest.excused)
            {
                guest.excused = true;
                let mib = self.storage.excuse(id, true).div_ceil(256);
                self.warn(format!(
                    "{} holds {mib}M that CP cannot steal, because {cause}; until that ends, \
                     guests may use as much beyond real storage",
                    self.userid(id)
                ));
            }
        }
    }

    fn end_excuses(&mut self, now: Micros) {
        let is_over = |id: &GuestId| {
            self.user(*id).guest().is_some_and(|guest| guest.excused)
                && self.hindrance(*id, now).is_none()
        };
        for id in self
            .logged_on
            .iter()
            .copied()
            .filter(is_over)
            .collect::<Vec<_>>()
        {
            self.guest_mut(id).expect("it is a guest").excused = false;
            self.storage.excuse(id, false);
        }
    }

    fn watch_paging_space(&mut self) {
        let (used, capacity) = self.storage.paging_use();
        let percent = self.shortage.warning_percent;
        if used * 100 < capacity * percent * 8 / 9 {
            self.shortage.warned_of_paging_space = false;
        } else if used > 0
            && used * 100 >= capacity * percent
            && !std::mem::replace(&mut self.shortage.warned_of_paging_space, true)
        {
            self.warn(format!("{percent} percent of paging space is in use"));
        }
    }

    fn wake_frame_waiters(&self) {
        for guest in self
            .logged_on
            .iter()
            .filter_map(|id| self.user(*id).guest())
        {
            let flags = guest.area.flags();
            if flags.wants_frames.load(SeqCst) && flags.wants_frames.swap(false, SeqCst) {
                flags.wake();
            }
        }
    }

    /// Returns when to steal again, if CP need not wait to be rung.
    fn react_to(&mut self, progress: Progress, now: Micros) -> Option<Micros> {
        self.shortage.is_blocked = matches!(
            progress,
            Progress::NeedsPurge | Progress::PagingFull | Progress::Failed(_)
        );
        let obstacle = match progress {
            Progress::Enough => return None,
            Progress::More | Progress::BusyUntil(_) => {
                self.shortage.stuck_since = None;
                return Some(if let Progress::BusyUntil(at) = progress {
                    at
                } else {
                    now
                });
            }
            Progress::NeedsPurge => {
                self.tick(now);
                if self.has_been_stuck_for(STUCK_PATIENCE, now) {
                    self.storage.flush_mdc();
                }
                self.excuse_hindered_guests(now);
                if self.has_been_stuck_for(STEAL_PATIENCE, now) {
                    self.stop_guest(
                        self.most_resident(),
                        "real storage is all pinned or reserved",
                    );
                }
                return Some(now + PURGE_RETRY);
            }
            Progress::PagingFull => "paging space is full".to_owned(),
            Progress::Failed(error) => format!("the host cannot store more pages: {error}"),
        };
        self.watch_paging_space();
        self.warn(obstacle.clone());
        if self.has_been_stuck_for(PAGING_PATIENCE, now) {
            self.stop_guest(self.storage.largest_guest(), &obstacle);
        }
        Some(now + OBSTACLE_RETRY)
    }

    fn has_been_stuck_for(&mut self, patience: Micros, now: Micros) -> bool {
        self.storage.pool().free() < 0
            && now - *self.shortage.stuck_since.get_or_insert(now) >= patience
    }

    fn most_resident(&self) -> Option<GuestId> {
        let resident = |id: &GuestId| Some((self.user(*id).guest()?.area.table.resident(), *id));
        self.logged_on
            .iter()
            .filter_map(resident)
            .max()
            .map(|(_, id)| id)
    }

    fn stop_guest(&mut self, id: Option<GuestId>, cause: &str) {
        if let Some(id) = id {
            self.logoff(id, true, format!("stopped by CP because {cause}"));
        }
    }
}
