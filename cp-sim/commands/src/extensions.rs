//! The CPSIM verb: commands that z/VM does not have.

use crate::call::{Call, SYSTEM, refused};
use crate::error::{Error, Lines, Result};
use crate::units::{PAGE_BYTES, parse_digits, size};
use cp_control::{Order, Place, Transition};
use std::ops::Range;

pub fn storage(call: &mut Call) -> Lines {
    let pages = call.operands.size_pages()?;
    call.order(SYSTEM, Order::SetRealStorage { pages })?;
    Ok(vec![format!("STORAGE = {}", size(pages))])
}

pub fn page(call: &mut Call) -> Lines {
    let userid = call.target("CE")?;
    let page = call.operands.parsed(parse_page)?;
    call.operands.end()?;
    within_storage(call, &userid, page, Some(page))?;
    let report = call
        .system
        .page(&userid, page)
        .map_err(|refusal| refused(&userid, refusal))?;
    let place = match report.place {
        Place::Nowhere => "NOWHERE",
        Place::Storage => "STORAGE",
        Place::Shared => "SHARED",
        Place::Xstor => "XSTORE",
        Place::Dasd => "DASD",
    };
    Ok(vec![format!(
        "{userid:<8} {} STATE={} IN={place} CHANGED={} PINS={} IDLE={}",
        address(page),
        report.state,
        if report.changed { "YES" } else { "NO" },
        report.pins,
        report.idle_ms.map_or("NONE".into(), |ms| format!("{ms}MS"))
    )])
}

pub fn steal(call: &mut Call) -> Lines {
    let userid = call.target("AC")?;
    let pages = range(call, &userid)?;
    let to_dasd = call.operands.accept("DASD");
    call.order(
        &userid.clone(),
        Order::Steal {
            userid,
            pages,
            to_dasd,
        },
    )
}

pub fn trace(call: &mut Call) -> Lines {
    let userid = call.target("CE")?;
    if call.operands.peek().is_none() {
        return list_transitions(call, &userid);
    }
    let pages = match (call.operands.switch()?, call.operands.peek()) {
        (false, _) => None,
        (true, None) => Some(within_storage(call, &userid, 0, None)?),
        (true, Some(_)) => Some(range(call, &userid)?),
    };
    call.order(&userid.clone(), Order::SetTrace { userid, pages })
}

fn list_transitions(call: &mut Call, userid: &str) -> Lines {
    let trace = call
        .system
        .take_trace(userid)
        .map_err(|refusal| refused(userid, refusal))?;
    let line = |step: &Transition| {
        format!(
            "{:10.3} {} {} -> {} {}",
            step.time_s,
            address(step.page),
            step.from,
            step.to,
            step.cause
        )
    };
    let mut lines: Vec<_> = trace.transitions.iter().map(line).collect();
    if trace.lost > 0 {
        lines.insert(0, format!("{} earlier transitions were lost", trace.lost));
    }
    if lines.is_empty() {
        lines.push("No transitions recorded".into());
    }
    Ok(lines)
}

/// Reads `address`, `first-last` or `first-END`, in hexadecimal.
fn range(call: &mut Call, userid: &str) -> Result<Range<u64>> {
    let (first, last) = call.operands.parsed(|word| {
        let (first, last) = word.split_once('-').unwrap_or((word, word));
        let first = parse_page(first)?;
        match last {
            "END" => Some((first, None)),
            _ => parse_page(last)
                .filter(|last| *last >= first)
                .map(|last| (first, Some(last))),
        }
    })?;
    within_storage(call, userid, first, last)
}

fn within_storage(
    call: &mut Call,
    userid: &str,
    first: u64,
    last: Option<u64>,
) -> Result<Range<u64>> {
    let pages = call.guest(userid)?.storage_pages;
    if last.unwrap_or(first) >= pages {
        return Err(Error::BeyondStorage(userid.into(), pages));
    }
    Ok(first..last.map_or(pages, |last| last + 1))
}

fn parse_page(word: &str) -> Option<u64> {
    Some(parse_digits(word.strip_prefix("0X").unwrap_or(word), 16)? / PAGE_BYTES)
}

fn address(page: u64) -> String {
    format!("{:08X}", page * PAGE_BYTES)
}
