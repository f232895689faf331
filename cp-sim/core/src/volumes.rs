//! The disk model: each volume serves a few I/Os at a time, in order of arrival.

use cp_control::DeviceModel;

/// Microseconds on CP's clock.
pub type Micros = u64;

pub(crate) struct Volumes {
    pub delay: bool,
    io_time: Micros,
    page_time: Micros,
    overlap: usize,
    /// For each volume, when each of its paths is free.
    idle_at: Vec<Micros>,
    /// For each volume, the earliest of those.
    first_idle_at: Vec<Micros>,
    busy_time: Micros,
}

impl Volumes {
    pub fn new(model: &DeviceModel, count: u32) -> Self {
        Self {
            delay: model.delay,
            io_time: (model.io_ms * 1e3).round() as Micros,
            page_time: (model.page_ms * 1e3).round() as Micros,
            overlap: model.overlap as usize,
            idle_at: vec![0; (count * model.overlap) as usize],
            first_idle_at: vec![0; count as usize],
            busy_time: 0,
        }
    }

    pub fn count(&self) -> u32 {
        self.first_idle_at.len() as u32
    }

    /// Summed over the volumes. One is busy for a second when all of its paths are.
    pub fn busy_s(&self) -> f64 {
        self.busy_time as f64 / 1e6 / self.overlap as f64
    }

    fn first_free_path(&self, volume: u32) -> usize {
        let first = volume as usize * self.overlap;
        (first..first + self.overlap)
            .min_by_key(|path| self.idle_at[*path])
            .expect("a volume has a path")
    }

    /// Queues an I/O, and returns when it ends.
    pub fn start(&mut self, volume: u32, pages: u64, now: Micros) -> Micros {
        if !self.delay {
            return now;
        }
        let service = self.io_time + pages * self.page_time;
        let path = self.first_free_path(volume);
        self.idle_at[path] = now.max(self.idle_at[path]) + service;
        self.first_idle_at[volume as usize] = self.idle_at[self.first_free_path(volume)];
        self.busy_time += service;
        self.idle_at[path]
    }

    /// From when the volume has about one I/O left to do.
    pub fn nearly_idle_at(&self, volume: u32) -> Micros {
        if self.delay {
            self.first_idle_at[volume as usize].saturating_sub(self.io_time)
        } else {
            0
        }
    }
}
