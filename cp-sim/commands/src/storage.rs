//! Real, expanded and paging storage.

use crate::call::{Call, guests};
use crate::error::Lines;
use crate::units::{megabytes, parse_digits, parse_size, percent, size};
use cp_control::Order;

pub fn query(call: &mut Call) -> Lines {
    if !call.has_class("ABCE") {
        return query_virtual(call);
    }
    let frames = call.sample_at_end()?.storage.frames;
    Ok(vec![format!("STORAGE = {}", size(frames))])
}

pub fn query_virtual(call: &mut Call) -> Lines {
    call.operands.end()?;
    let guest = call.guest(&call.issuer.userid)?;
    Ok(vec![format!("STORAGE = {}", size(guest.storage_pages))])
}

pub fn xstore(call: &mut Call) -> Lines {
    let sample = call.sample_at_end()?;
    let (pages, limits) = (sample.storage.xstor_pages, sample.mdc.xstor_limits);
    let total = megabytes(pages);
    Ok(vec![
        format!("XSTORE= {total} online= {total}"),
        format!(
            "XSTORE= {total} userid= SYSTEM usage= {}% retained= 0M pending= 0M",
            percent(sample.storage.xstor_used, pages)
        ),
        format!(
            "XSTORE MDC min={}, max={}, usage={}%",
            megabytes(limits.min_pages),
            megabytes(limits.max_pages),
            percent(sample.mdc.xstor_pages, pages)
        ),
        format!("XSTORE= {total} userid= (none) max. attach= 0M"),
    ])
}

/// Frames have no addresses here, so all of them are listed on one side of the 2G line.
pub fn frames(call: &mut Call) -> Lines {
    let sample = call.sample_at_end()?;
    let (frames, cache) = (sample.storage.frames, sample.mdc.storage_pages);
    let free = sample.storage.free_frames.max(0);
    let own = sample.storage.cp_frames;
    let pageable = frames.saturating_sub(own);
    let layout = format!(
        "\
All Frames:
   Configured={frames}  Real={frames}  Usable={frames}  Offline=0
   Pageable={pageable}  NotInitialized=0  GlobalClearedAvail=0
   LocalClearedAvail=0  LocalUnclearedAvail=0

Frames < 2G:
   GlobalUnclearedAvail={free}  Pageable={pageable}  LogicalFreeStorage=0
   RealFreeStorage=0  LockedRS=0  LockedCmd=0
   MinidiskCache={cache}  Nucleus/Prefix=0  Trace=0  Other={own}

Frames > 2G:
   GlobalUnclearedAvail=0  Pageable=0  LogicalFreeStorage=0
   RealFreeStorage=0  LockedRS=0  LockedCmd=0
   MinidiskCache=0  Other=0"
    );
    Ok(layout.lines().map(String::from).collect())
}

/// Paging space is one file, shown as one volume whose extent is counted in pages.
pub fn alloc_page(call: &mut Call) -> Lines {
    call.operands.choice(&[("PAGE", ())])?;
    let storage = call.sample_at_end()?.storage;
    let [total, used, high] = [
        storage.paging_pages,
        storage.paging_used,
        storage.paging_high,
    ]
    .map(six_columns);
    let share = percent(storage.paging_used, storage.paging_pages);
    let last = storage.paging_pages.saturating_sub(1);
    let sum = |label| format!("{label:<33} {total} {used} {share:>10}%");
    Ok(vec![
        "                EXTENT     EXTENT  TOTAL  PAGES   HIGH    %".into(),
        "VOLID  RDEV      START        END  PAGES IN USE   PAGE USED".into(),
        "------ ---- ---------- ---------- ------ ------ ------ ----".into(),
        format!("PAG001 0200          0 {last:>10} {total} {used} {high} {share:>3}%"),
        "                                  ------ ------        ----".into(),
        sum("SUMMARY"),
        sum("USABLE"),
    ])
}

fn six_columns(count: u64) -> String {
    match count {
        0..1_000_000 => format!("{count:>6}"),
        1_000_000..102_400_000 => format!("{:>5}K", count >> 10),
        _ => format!("{:>5}M", count >> 20),
    }
}

pub fn set_reserved(call: &mut Call) -> Lines {
    // USER may also be the user id.
    let mut rest = call.operands;
    if rest.accept("USER") && rest.word().and(rest.peek()).is_some() {
        call.operands.word();
    }
    let userid = call.target("A")?;
    let pages = call.operands.parsed(|word| match word {
        "OFF" => Some(0),
        _ => parse_digits(word, 10).or_else(|| parse_size(word)),
    })?;
    call.order(&userid.clone(), Order::SetReserved { userid, pages })
}

pub fn query_reserved(call: &mut Call) -> Lines {
    let sample = call.sample_at_end()?;
    let mut lines: Vec<_> = guests(&sample)
        .filter(|guest| guest.reserved_pages > 0)
        .map(|guest| {
            format!(
                "{:<8} RSV={} ACT={}",
                guest.userid,
                guest.reserved_pages,
                guest.resident_pages.min(guest.reserved_pages)
            )
        })
        .collect();
    if lines.is_empty() {
        lines.push("No users have reserved frames".into());
    }
    Ok(lines)
}
