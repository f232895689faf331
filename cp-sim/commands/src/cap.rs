//! A limit on a guest's resident pages, which z/VM does not have.

use crate::call::{Call, guests};
use crate::error::Lines;
use crate::units::{parse_size, size};
use cp_control::Order;

pub fn set(call: &mut Call) -> Lines {
    let userid = call.target("A")?;
    let pages = call.operands.parsed(|word| match word {
        "OFF" => Some(None),
        _ => parse_size(word).map(Some),
    })?;
    call.order(&userid.clone(), Order::SetCap { userid, pages })
}

pub fn query(call: &mut Call) -> Lines {
    let sample = call.sample_at_end()?;
    let mut lines: Vec<_> = guests(&sample)
        .filter_map(|guest| {
            let (cap, resident) = (size(guest.cap_pages?), size(guest.resident_pages));
            Some(format!("{:<8} CAP={cap} RESIDENT={resident}", guest.userid))
        })
        .collect();
    if lines.is_empty() {
        lines.push("No users have a cap".into());
    }
    Ok(lines)
}
