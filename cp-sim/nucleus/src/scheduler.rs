//! Shares: which guests' CPUs wait while more of them want processors than there are.
//!
//! Each guest has a virtual time, which grows by the processor time that it uses divided by its
//! share. At every slice the guests that are furthest behind get the processors.

use crate::cp::Cp;
use crate::engine::{Engine, Link};
use cp_control::{Entitlement, Share};
use cp_core::{GuestId, Micros};
use cp_link::ToGuest;
use std::sync::atomic::Ordering::SeqCst;

const SLICE: Micros = 10_000;
/// While nobody has to wait.
const RELAXED_SLICE: Micros = 100_000;
/// The processor time that a guest can save up while it is idle.
const MOST_CREDIT_S: f64 = 0.1;
/// Absolute shares together leave this much to the relative ones.
const LEAST_FOR_RELATIVE: f64 = 0.01;

#[derive(Default)]
pub struct Scheduler {
    /// Nothing while every guest has the usual share.
    due_at: Option<Micros>,
    last_at: Micros,
    /// Of the guest that was furthest behind among those that wanted a processor.
    least_virtual_s: f64,
}

/// A guest's claim on the processors.
#[derive(Clone, Copy, Default)]
pub struct Claim {
    pub share: Share,
    /// As the directory's commands left it.
    pub initial_share: Share,
    cpu_s: f64,
    virtual_s: f64,
    /// What its maximum share still allows it.
    credit_s: f64,
}

impl Claim {
    fn is_over_maximum(&self) -> bool {
        self.share.maximum.is_some() && self.credit_s < 0.0
    }

    /// It may not have even an idle processor.
    pub fn is_limited(&self) -> bool {
        self.share.is_hard && self.is_over_maximum()
    }
}

impl Scheduler {
    pub fn look_again(&mut self) {
        self.due_at = Some(0);
    }
}

/// The sums of the shares of the guests that compete.
#[derive(Default)]
struct Totals {
    absolute: f64,
    relative: f64,
}

impl Totals {
    fn add(&mut self, share: Entitlement) {
        match share {
            Entitlement::Absolute(permille) => self.absolute += f64::from(permille) / 1000.0,
            Entitlement::Relative(weight) => self.relative += f64::from(weight),
        }
    }

    /// Of all processors.
    fn fraction(&self, share: Entitlement) -> f64 {
        let absolute = self.absolute.min(1.0 - LEAST_FOR_RELATIVE);
        match share {
            Entitlement::Absolute(permille) if self.absolute > absolute => {
                f64::from(permille) / 1000.0 * absolute / self.absolute
            }
            Entitlement::Absolute(permille) => f64::from(permille) / 1000.0,
            Entitlement::Relative(weight) => {
                (1.0 - absolute) * f64::from(weight) / self.relative.max(weight.into())
            }
        }
    }
}

impl<E: Engine> Cp<E> {
    /// Returns when it wants to be called again.
    pub fn schedule(&mut self) -> Option<Micros> {
        let now = self.now();
        if self.scheduler.due_at? <= now {
            let mut guests = self
                .logged_on
                .iter()
                .filter_map(|id| self.user(*id).guest());
            let shares_differ = guests.any(|guest| guest.claim.share != Share::default());
            let wanting = match shares_differ {
                true => self.charge_guests(now),
                false => Vec::new(),
            };
            let anyone_waits = self.hold_guests(wanting);
            let slice = if anyone_waits { SLICE } else { RELAXED_SLICE };
            self.scheduler.due_at = shares_differ.then_some(now + slice);
        }
        self.scheduler.due_at
    }

    /// Returns the guests that want processors, each with how many, the most deserving first.
    fn charge_guests(&mut self, now: Micros) -> Vec<(GuestId, u32)> {
        let elapsed_s = (now - std::mem::replace(&mut self.scheduler.last_at, now)) as f64 / 1e6;
        let processors = f64::from(self.engine.processors());
        let (mut totals, mut readings) = (Totals::default(), Vec::new());
        for &id in &self.logged_on {
            let Some((session, guest)) = self.user(id).session.as_ref().zip(self.user(id).guest())
            else {
                continue;
            };
            let pid = session.process.as_ref().map(|process| process.pid());
            let cpu_s = self.engine.user_cpu_s(id, pid);
            let runnable = guest.link.runnable_cpus(&guest.area);
            if runnable > 0 {
                totals.add(guest.claim.share.normal);
            }
            readings.push((id, cpu_s, runnable));
        }
        let (least_s, mut wanting) = (self.scheduler.least_virtual_s, Vec::new());
        for (id, cpu_s, runnable) in readings {
            let claim = &mut self.guest_mut(id).expect("it is a guest").claim;
            // The first reading after a pause, or after a reset, says nothing of this slice.
            let used_s = (cpu_s - std::mem::replace(&mut claim.cpu_s, cpu_s)).clamp(
                0.0,
                processors * elapsed_s.min(2.0 * RELAXED_SLICE as f64 / 1e6),
            );
            let fraction = totals.fraction(claim.share.normal);
            claim.virtual_s = claim.virtual_s.max(least_s - MOST_CREDIT_S) + used_s / fraction;
            let most = claim
                .share
                .maximum
                .map_or(1.0, |most| totals.fraction(most));
            claim.credit_s = (claim.credit_s + most * processors * elapsed_s - used_s)
                .clamp(-1.0, MOST_CREDIT_S);
            if runnable > 0 && !claim.is_limited() {
                wanting.push((claim.is_over_maximum(), claim.virtual_s, id, runnable));
            }
        }
        wanting.sort_by(|one, other| one.partial_cmp(other).expect("times are numbers"));
        if let Some((_, virtual_s, ..)) = wanting.first() {
            self.scheduler.least_virtual_s = *virtual_s;
        }
        let cpus: u32 = wanting.iter().map(|(.., runnable)| runnable).sum();
        if f64::from(cpus) <= processors {
            // What a guest uses of processors that nobody else wants is not held against it.
            let least_s = self.scheduler.least_virtual_s;
            for (_, _, id, _) in &wanting {
                let claim = &mut self.guest_mut(*id).expect("it is a guest").claim;
                claim.virtual_s = claim.virtual_s.min(least_s + 1.0);
            }
        }
        (wanting.into_iter().map(|(_, _, id, cpus)| (id, cpus))).collect()
    }

    /// Returns whether any guest is held.
    fn hold_guests(&mut self, wanting: Vec<(GuestId, u32)>) -> bool {
        let mut idle = self.engine.processors();
        let gets_none = |(id, cpus): (GuestId, u32)| {
            let left = idle;
            idle = idle.saturating_sub(cpus);
            (left == 0).then_some(id)
        };
        let waiting: Vec<_> = wanting.into_iter().filter_map(gets_none).collect();
        let mut anyone_waits = false;
        for id in &self.logged_on {
            if let Some(guest) = self.users[id.0 as usize].guest_mut() {
                let is_held = guest.claim.is_limited() || waiting.contains(id);
                match (guest.area.flags().held.swap(is_held, SeqCst), is_held) {
                    // Its CPUs look at the flag when they have purged.
                    (false, true) if guest.outbox.is_empty() => guest.send(ToGuest::Purge),
                    (true, false) => guest.area.flags().wake(),
                    _ => {}
                }
                anyone_waits |= is_held;
            }
        }
        anyone_waits
    }
}
