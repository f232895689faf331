//! Services that CP does not offer, but that Linux counts on under z/VM.
//!
//! It issues these with no way to recover from an exception, so each has z/VM's own refusal.

use crate::cpu::{Completion, Cpu, Outcome};

const NO_SUCH_SEGMENT: u64 = 44;
const NOT_AUTHORIZED: u64 = 5;

/// DIAGNOSE X'64': saved segments.
pub fn diagnose_64(cpu: &mut Cpu, (_, ry): (usize, usize)) -> Outcome {
    cpu.gprs[ry] = NO_SUCH_SEGMENT;
    Ok(Completion::ConditionCode(2))
}

/// DIAGNOSE X'DC': monitor records, as for a guest without OPTION APPLMON.
pub fn diagnose_dc(cpu: &mut Cpu, (_, ry): (usize, usize)) -> Outcome {
    cpu.gprs[ry] = NOT_AUTHORIZED;
    Ok(Completion::KeepConditionCode)
}
