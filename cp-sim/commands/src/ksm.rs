//! Same-page merging, which z/VM does not have.

use crate::call::{Call, SYSTEM};
use crate::error::{Error, Lines};
use crate::units::{megabytes, parse_digits};
use cp_control::{KsmRun, KsmSettings, Order};

pub fn query(call: &mut Call) -> Lines {
    let ksm = call.sample_at_end()?.ksm;
    Ok(vec![
        format!(
            "KSM run={} pages_to_scan={} sleep_millisecs={} full_scans={}",
            ksm.run, ksm.pages_to_scan, ksm.sleep_millisecs, ksm.full_scans
        ),
        format!(
            "pages_shared={} pages_sharing={} pages_unshared={} pages_volatile={} saved={}",
            ksm.pages_shared,
            ksm.pages_sharing,
            ksm.pages_unshared,
            ksm.pages_volatile,
            megabytes(ksm.pages_sharing)
        ),
    ])
}

pub fn set(call: &mut Call) -> Lines {
    let number = |word: &str| u32::try_from(parse_digits(word, 10)?).ok();
    let operands = &mut call.operands;
    let mut settings = KsmSettings::default();
    operands.peek().ok_or(Error::BadOperand)?;
    loop {
        if settings.run.is_none() && operands.accept("RUN") {
            let runs = [KsmRun::Stop, KsmRun::Merge, KsmRun::Unmerge];
            settings.run = Some(operands.parsed(|word| runs.get(number(word)? as usize).copied())?);
        } else if settings.pages_to_scan.is_none() && operands.accept("PAGES") {
            settings.pages_to_scan = Some(operands.parsed(number)?);
        } else if settings.sleep_millisecs.is_none() && operands.accept("SLEEP") {
            settings.sleep_millisecs = Some(operands.parsed(number)?);
        } else {
            return call.order(SYSTEM, Order::SetKsm(settings));
        }
    }
}
