//! The latest transitions of the pages that are being traced.

use cp_control::{Trace, Transition};
use cp_core::{Page, PageWord};
use std::collections::VecDeque;
use std::ops::Range;

const MAX_TRANSITIONS: usize = 1000;

#[derive(Default)]
pub struct Recorder {
    pub pages: Range<Page>,
    transitions: VecDeque<Transition>,
    lost: u64,
}

impl Recorder {
    /// The states are in the form of ESSA's result.
    #[inline]
    pub fn record(
        &mut self,
        page: Page,
        (from, to): (u8, u8),
        cause: &'static str,
        time_s: impl FnOnce() -> f64,
    ) {
        if self.pages.contains(&page) && from != to {
            self.keep(Transition {
                time_s: time_s(),
                page: page.into(),
                from: PageWord::name_of(from),
                to: PageWord::name_of(to),
                cause,
            });
        }
    }

    fn keep(&mut self, transition: Transition) {
        if self.transitions.len() == MAX_TRANSITIONS {
            self.transitions.pop_front();
            self.lost += 1;
        }
        self.transitions.push_back(transition);
    }

    pub fn take(&mut self) -> Trace {
        Trace {
            transitions: self.transitions.drain(..).collect(),
            lost: std::mem::take(&mut self.lost),
        }
    }
}
