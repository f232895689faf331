//! DIAGNOSE X'10': the guest gives up a range of pages, which then read as zeros.

use crate::cpu::{Completion, Cpu, Exception, Outcome, PAGE, PREFIX_BYTES, absolute};
use crate::storage::Storage;
use cp_core::{Page, Release};
use cp_link::GuestCause;

/// Real addresses of the first and the last page that are still to go.
#[derive(Clone, Copy)]
pub struct Remainder {
    first: u64,
    last: u64,
    prefix: u64,
}

/// If it meets a page that a TLB may hold, it leaves the rest in `remainder`.
pub fn diagnose_10(
    storage: &Storage,
    cpu: &Cpu,
    (rx, ry): (usize, usize),
    remainder: &mut Option<Remainder>,
) -> Outcome {
    let (first, last) = (cpu.address_in(rx), cpu.address_in(ry));
    if first % PAGE != 0 || last % PAGE != 0 || last < first || first < PREFIX_BYTES {
        return Err(Exception::Specification);
    }
    cpu.check_range(last, PAGE)?;
    *remainder = release(
        storage,
        Remainder {
            first,
            last,
            prefix: cpu.prefix,
        },
        false,
    );
    Ok(if remainder.is_some() {
        Completion::FinishAlone
    } else {
        Completion::KeepConditionCode
    })
}

pub fn release(storage: &Storage, range: Remainder, cpus_stopped: bool) -> Option<Remainder> {
    for real in (range.first..=range.last).step_by(PAGE as usize) {
        let address = absolute(real, range.prefix);
        let page = (address / PAGE) as Page;
        match storage
            .pages
            .release(page, cpus_stopped, || storage.erase(page))
        {
            Release::InUse => {
                return Some(Remainder {
                    first: real,
                    ..range
                });
            }
            Release::Done(change) => {
                if change.old.referenced() > 0 {
                    (storage.qemu.forget_code)(address, PAGE);
                }
                storage.trace(page, change, GuestCause::Release);
            }
        }
    }
    None
}
