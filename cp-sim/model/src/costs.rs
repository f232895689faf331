//! Processor time for each operation, worked out from the figures of IBM's study.

use cp_control::{EssaKind, MachineType, ModelDefinition};
use std::ops::{AddAssign, Mul};

/// Microseconds of a real processor.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    pub cp: f64,
    pub guest: f64,
}

/// One transaction with ample storage and no think time.
struct Measured {
    cmma_off: Cost,
    cmma_on: Cost,
}

/// Has ESSA in hardware.
const Z9: Measured = Measured {
    cmma_off: Cost {
        cp: 5617.0,
        guest: 10034.0,
    },
    cmma_on: Cost {
        cp: 5672.0,
        guest: 10249.0,
    },
};

/// CP simulates its ESSA.
const Z990: Measured = Measured {
    cmma_off: Cost {
        cp: 8654.0,
        guest: 15629.0,
    },
    cmma_on: Cost {
        cp: 10220.0,
        guest: 16129.0,
    },
};

/// Assumed: a processor of today does a z9's work in this share of the time.
const Z16_OVER_Z9: f64 = 0.25;

const PAGES_PER_TRANSACTION: f64 = 256.0;
/// Each page becomes stable before it is sent, and volatile afterwards. Two pages of buffers
/// become stable and unused.
const ESSAS_PER_TRANSACTION: f64 = 2.0 * (PAGES_PER_TRANSACTION + 2.0);
/// Fitted: it brings a z9 under CMMA with 64 servers to the study's 24.6 ms.
const Z9_READ_PAGE_US: f64 = 22.3;
/// Fitted: with it, CMM1 with its floor equals CMMA there.
const Z9_EVICT_PAGE_US: f64 = 12.6;
/// Fitted to the study's processor use there: the client's part of a transaction's time.
const CLIENT_SHARE: f64 = 2.0 / 3.0;
/// Assumed: a z9 reads and writes its storage at 1 GB/s.
const Z9_USE_PAGE_US: f64 = 4.0;
/// Assumed: one of pgbench's transactions, apart from the pages that it moves.
const Z9_QUERY_US: f64 = 2000.0;

/// CP's stealing and paging.
#[derive(Default)]
pub struct Chores {
    pub steals: u64,
    /// To or from xstor.
    pub copies: u64,
    /// To or from DASD.
    pub transfers: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Costs {
    pub transaction: Cost,
    pub query: Cost,
    pub send_page: Cost,
    /// In a client guest. Without those, it is part of sending.
    pub receive_page: Cost,
    /// Between the guest's memory and a disk or the minidisk cache.
    pub transfer_page: Cost,
    /// Reading and then writing all of a page. Either alone costs half.
    pub use_page: Cost,
    /// The guest's fault on a new anonymous page, which it clears.
    pub guest_fault: Cost,
    /// Reclaim looks at a page.
    pub scan_page: Cost,
    /// Reclaim takes a page.
    pub evict_page: Cost,
    pub essa: Cost,
    /// Entering CP, for a page fault or DIAGNOSE X'10'.
    pub intercept: Cost,
    has_assist: bool,
}

impl Costs {
    pub fn new(model: &ModelDefinition, essa: EssaKind) -> Self {
        let machine = match model.machine {
            MachineType::Z9 => &Z9,
            MachineType::Z990 => &Z990,
            MachineType::Z16 => &Measured {
                cmma_off: Z9.cmma_off * Z16_OVER_Z9,
                cmma_on: Z9.cmma_on * Z16_OVER_Z9,
            },
        };
        let simulated = machine.essa_as_on(&Z990);
        let slowness = machine.cmma_off.total() / Z9.cmma_off.total();
        let in_guest = |z9_us| Cost {
            cp: 0.0,
            guest: z9_us * slowness,
        };
        let client_share = CLIENT_SHARE * f64::from(model.clients > 0);
        let page = machine.cmma_off * (1.0 / PAGES_PER_TRANSACTION);
        Self {
            transaction: machine.cmma_off,
            query: in_guest(Z9_QUERY_US),
            send_page: page * (1.0 - client_share),
            receive_page: page * client_share,
            scan_page: in_guest(Z9_USE_PAGE_US / 4.0),
            evict_page: in_guest(Z9_EVICT_PAGE_US),
            transfer_page: in_guest(Z9_READ_PAGE_US),
            use_page: in_guest(Z9_USE_PAGE_US),
            guest_fault: in_guest(Z9_USE_PAGE_US),
            essa: match essa {
                EssaKind::Hardware => machine.essa_as_on(&Z9),
                EssaKind::Simulated => simulated,
            },
            has_assist: essa == EssaKind::Hardware,
            intercept: Cost {
                guest: 0.0,
                ..simulated
            },
        }
    }

    /// Finding and taking a page is assumed to cost as much as entering CP.
    pub fn of_chores(&self, chores: Chores) -> Cost {
        let cp = chores.steals as f64 * self.intercept.cp
            + chores.copies as f64 * self.use_page.total()
            + chores.transfers as f64 * self.transfer_page.total();
        Cost { cp, guest: 0.0 }
    }

    /// Clearing a frame for a guest. The page-management assist does it without entering CP.
    pub fn new_frame(&self, uses_essa: bool) -> Cost {
        let entering = if uses_essa && self.has_assist {
            0.0
        } else {
            self.intercept.cp
        };
        Cost {
            cp: entering + self.use_page.guest / 2.0,
            guest: 0.0,
        }
    }
}

impl Measured {
    /// One ESSA of the kind that `other` has, at this machine's speed.
    fn essa_as_on(&self, other: &Self) -> Cost {
        let (off, on) = (other.cmma_off, other.cmma_on);
        let extra = Cost {
            cp: self.cmma_off.cp * (on.cp / off.cp - 1.0),
            guest: self.cmma_off.guest * (on.guest / off.guest - 1.0),
        };
        extra * (1.0 / ESSAS_PER_TRANSACTION)
    }
}

impl Cost {
    pub fn total(self) -> f64 {
        self.cp + self.guest
    }
}

impl Mul<f64> for Cost {
    type Output = Self;

    fn mul(self, times: f64) -> Self {
        Self {
            cp: self.cp * times,
            guest: self.guest * times,
        }
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.cp += other.cp;
        self.guest += other.guest;
    }
}
