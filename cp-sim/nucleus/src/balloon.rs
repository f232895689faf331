//! What CP knows of a guest's virtio balloon.
//!
//! CP owns the target and sends it as `ToGuest::BalloonTarget`. The engine passes on what the
//! guest's driver says with `note_balloon` and `note_stats`.

use crate::cp::Cp;
use crate::engine::{Engine, Link};
use crate::user::Guest;
use cp_control::{BalloonSample, GuestStats, Refusal};
use cp_core::{GuestId, Micros};
use cp_link::ToGuest;

#[derive(Default)]
pub struct Balloon {
    pub size: BalloonSample,
    /// The latest statistics, and when they came.
    stats: Option<(Micros, GuestStats)>,
}

impl Balloon {
    pub fn stats(&self, now: Micros) -> Option<GuestStats> {
        self.stats.map(|(at, stats)| GuestStats {
            age_s: now.saturating_sub(at) as f64 / 1e6,
            ..stats
        })
    }
}

impl<L: Link> Guest<L> {
    pub(crate) fn set_balloon(&mut self, pages: u64) -> Result<(), Refusal> {
        let max = u64::from(self.area.table.pages());
        let balloon = self.balloon.as_mut().ok_or(Refusal::NoBalloon)?;
        if pages > max {
            return Err(Refusal::OutOfRange { min: 0, max });
        }
        balloon.size.target_pages = pages;
        // Only the latest target matters to a guest that is not reading its notices.
        self.outbox
            .retain(|notice| !matches!(notice, ToGuest::BalloonTarget(_)));
        self.send(ToGuest::BalloonTarget(pages as u32));
        Ok(())
    }

    /// The next kernel starts with all its storage, as it does under CMM1.
    pub(crate) fn reset_balloon(&mut self) {
        if let Some(balloon) = &mut self.balloon {
            *balloon = Balloon::default();
            self.set_balloon(0).expect("any balloon can be empty");
        }
    }
}

impl<E: Engine> Cp<E> {
    /// The guest's driver says that its balloon holds this many pages.
    pub fn note_balloon(&mut self, id: GuestId, actual_pages: u64) {
        if let Some(guest) = self.guest_mut(id)
            && let Some(balloon) = &mut guest.balloon
        {
            balloon.size.actual_pages = actual_pages.min(guest.area.table.pages().into());
        }
    }

    /// The device was reset, which it can be without the rest of the machine. The target stays.
    pub fn note_balloon_reset(&mut self, id: GuestId) {
        if let Some(balloon) = self.guest_mut(id).and_then(|guest| guest.balloon.as_mut()) {
            (balloon.size.actual_pages, balloon.stats) = (0, None);
        }
    }

    pub fn note_stats(&mut self, id: GuestId, stats: GuestStats) {
        let now = self.now();
        if let Some(balloon) = self.guest_mut(id).and_then(|guest| guest.balloon.as_mut()) {
            balloon.stats = Some((now, stats));
        }
    }
}
