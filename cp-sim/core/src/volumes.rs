//! The disk model: each volume serves one I/O at a time, in order of arrival.

use cp_control::DeviceModel;

/// Microseconds on CP's clock.
pub type Micros = u64;

pub(crate) struct Volumes {
    pub delay: bool,
    io_time: Micros,
    page_time: Micros,
    idle_at: Vec<Micros>,
    pub busy_time: Micros,
}

impl Volumes {
    pub fn new(model: &DeviceModel, count: u32) -> Self {
        Self {
            delay: model.delay,
            io_time: (model.io_ms * 1e3).round() as Micros,
            page_time: (model.page_ms * 1e3).round() as Micros,
            idle_at: vec![0; count as usize],
            busy_time: 0,
        }
    }

    pub fn count(&self) -> u32 {
        self.idle_at.len() as u32
    }

    /// Queues an I/O, and returns when it ends.
    pub fn start(&mut self, volume: u32, pages: u64, now: Micros) -> Micros {
        if !self.delay {
            return now;
        }
        let service = self.io_time + pages * self.page_time;
        let idle_at = &mut self.idle_at[volume as usize];
        *idle_at = now.max(*idle_at) + service;
        self.busy_time += service;
        *idle_at
    }

    /// From when the volume has about one I/O left to do.
    pub fn nearly_idle_at(&self, volume: u32) -> Micros {
        if self.delay {
            self.idle_at[volume as usize].saturating_sub(self.io_time)
        } else {
            0
        }
    }
}
