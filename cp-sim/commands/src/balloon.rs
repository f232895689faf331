//! The virtio balloon, which z/VM does not have.

use crate::call::{Call, guests, refused};
use crate::error::Lines;
use crate::units::{parse_size, size};
use cp_control::{Order, Refusal, UserSample};

pub fn set(call: &mut Call) -> Lines {
    let userid = call.target("A")?;
    let pages = call.operands.parsed(|word| match word {
        "0" | "OFF" => Some(0),
        _ => parse_size(word),
    })?;
    call.order(&userid.clone(), Order::SetBalloon { userid, pages })
}

/// Without a user id, every balloon that the issuer may see.
pub fn query(call: &mut Call) -> Lines {
    if call.operands.peek().is_none() && call.has_class("AE") {
        let sample = call.sample_at_end()?;
        let mut lines: Vec<_> = guests(&sample).filter_map(describe).collect();
        if lines.is_empty() {
            lines.push("No users have a virtio balloon".into());
        }
        return Ok(lines);
    }
    let userid = call.target_or_issuer("AE")?;
    let line = describe(&call.guest(&userid)?);
    Ok(vec![
        line.ok_or_else(|| refused(&userid, Refusal::NoBalloon))?,
    ])
}

fn describe(guest: &UserSample) -> Option<String> {
    let balloon = guest.balloon?;
    let stats = guest.stats.unwrap_or_default();
    let if_known = |pages: Option<u64>| pages.map_or("UNKNOWN".into(), size);
    Some(format!(
        "{:<8} TARGET={} ACTUAL={} SIZE={} FREE={} AVAILABLE={} REPORTED={}",
        guest.userid,
        size(balloon.target_pages),
        size(balloon.actual_pages),
        size(guest.storage_pages.saturating_sub(balloon.actual_pages)),
        if_known(stats.free_pages),
        if_known(stats.available_pages),
        size(guest.counters.reported_pages),
    ))
}
