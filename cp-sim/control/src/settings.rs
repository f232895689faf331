//! What an operator can set of CP and of a user, and what the queries of those settings show.

use crate::MachineDefinition;
use serde::{Deserialize, Serialize};

/// Which z/VM's way of choosing victims, and whose responses, CP has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub enum Level {
    #[default]
    #[serde(rename = "5.4")]
    Five,
    #[serde(rename = "7")]
    Seven,
}

/// The settings of level 7's global aging list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AgeList {
    pub size: AgeListSize,
    /// Changed pages are written while they age, before their frames are needed.
    pub early_writes: bool,
    /// A page keeps its slot after it is read, and is not written again unless it changes.
    pub keep_slot: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AgeListSize {
    Permille(u64),
    Pages(u64),
}

impl AgeList {
    pub const MOST_PERMILLE: u64 = 250;

    pub fn target_pages(&self, frames: u64) -> u64 {
        match self.size {
            AgeListSize::Permille(permille) => frames * permille / 1000,
            AgeListSize::Pages(pages) => pages.min(frames * Self::MOST_PERMILLE / 1000),
        }
    }
}

impl Default for AgeList {
    fn default() -> Self {
        Self {
            size: AgeListSize::Permille(20),
            early_writes: true,
            keep_slot: true,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entitlement {
    /// Of what the absolute shares leave, in proportion to the other relative ones.
    Relative(u32),
    /// Thousandths of all processors.
    Absolute(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share {
    pub normal: Entitlement,
    pub maximum: Option<Entitlement>,
    /// The maximum holds even while processors are idle.
    pub is_hard: bool,
}

impl Default for Share {
    fn default() -> Self {
        Self {
            normal: Entitlement::Relative(100),
            maximum: None,
            is_hard: false,
        }
    }
}

/// A guest's storage, in pages. Linux can take standby storage into use, but not reserved storage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StorageLayout {
    pub initial: u64,
    pub standby: u64,
    pub reserved: u64,
}

impl StorageLayout {
    /// One response of the service processor lists this many increments at most.
    const MOST_INCREMENTS: u64 = 1000;

    pub fn total(self) -> u64 {
        self.initial + self.standby + self.reserved
    }

    /// The unit in which standby storage is taken: at least 1M, and a power of two.
    pub fn increment(self) -> u64 {
        let least = self.total().div_ceil(Self::MOST_INCREMENTS);
        least.next_power_of_two().max(256)
    }

    /// With its parts in whole increments, if it has more than initial storage.
    pub fn rounded(self) -> Self {
        if self.initial == self.total() {
            return self;
        }
        let increment = self.increment();
        let initial = self.initial.next_multiple_of(increment);
        let total = (self.total() / increment * increment).max(initial);
        let standby = (self.standby.next_multiple_of(increment)).min(total - initial);
        Self {
            initial,
            standby,
            reserved: total - initial - standby,
        }
    }
}

/// A guest that is logged on, as it is now.
#[derive(Clone, Debug, Default)]
pub struct MachineReport {
    pub machine: MachineDefinition,
    /// The size that it logs on with.
    pub directory_pages: u64,
    pub share: Share,
    pub quick_dispatch: bool,
    pub locked_pages: u64,
    /// It has a CPU that wants a processor.
    pub is_runnable: bool,
    /// Its maximum share keeps it from one.
    pub is_limited: bool,
    /// After a shutdown signal, the time until CP logs it off.
    pub signalled_s: Option<u64>,
}

#[derive(Clone, Debug, Default)]
pub struct SystemReport {
    /// Only at level 7.
    pub age_list: Option<AgeList>,
    pub paging_warning_percent: u64,
    pub unix_time_s: u64,
    /// Users of the directory who cannot log on here.
    pub absent_users: Vec<String>,
}
