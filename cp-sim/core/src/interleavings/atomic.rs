//! The core's atomics in its unit tests: loom's within `explore`, and ordinary ones elsewhere.
//!
//! The core relies on sequential consistency, which loom's loads and stores do not give. Its
//! read-modify-write operations do, so here every access is one.

use std::cell::Cell;
use std::sync::atomic::Ordering::{self, SeqCst};

thread_local!(static EXPLORING: Cell<bool> = const { Cell::new(false) });

/// Runs the case once for each order in which its threads can reach the same cell.
pub fn explore(case: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    (builder.max_branches, builder.preemption_bound) = (100_000, None);
    EXPLORING.set(true);
    builder.check(case);
    EXPLORING.set(false);
}

pub enum AtomicU64 {
    Ordinary(std::sync::atomic::AtomicU64),
    Explored(loom::sync::atomic::AtomicU64),
}

macro_rules! forward {
    ($($name:ident),*) => {$(
        pub fn $name(&self, operand: u64, _: Ordering) -> u64 {
            match self {
                Self::Ordinary(cell) => cell.$name(operand, SeqCst),
                Self::Explored(cell) => cell.$name(operand, SeqCst),
            }
        }
    )*};
}

impl AtomicU64 {
    pub fn new(value: u64) -> Self {
        match EXPLORING.get() {
            true => Self::Explored(loom::sync::atomic::AtomicU64::new(value)),
            false => Self::Ordinary(value.into()),
        }
    }

    forward!(swap, fetch_add, fetch_or, fetch_and, fetch_max);

    pub fn load(&self, order: Ordering) -> u64 {
        self.fetch_add(0, order)
    }

    pub fn store(&self, value: u64, order: Ordering) {
        self.swap(value, order);
    }

    pub fn compare_exchange(
        &self,
        old: u64,
        new: u64,
        _: Ordering,
        _: Ordering,
    ) -> Result<u64, u64> {
        match self {
            Self::Ordinary(cell) => cell.compare_exchange(old, new, SeqCst, SeqCst),
            Self::Explored(cell) => cell.compare_exchange(old, new, SeqCst, SeqCst),
        }
    }
}
