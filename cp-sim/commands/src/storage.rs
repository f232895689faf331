//! Real, expanded and paging storage.

use crate::call::{Call, SYSTEM, guests};
use crate::error::{Error, Lines};
use crate::units::{megabytes, parse_digits, parse_size, percent, size};
use cp_control::{Level, Order};

pub const FIRST_PAGING_DEVICE: u64 = 0x0200;

pub fn query(call: &mut Call) -> Lines {
    if !call.has_class("ABCE") {
        return query_virtual(call);
    }
    let sample = call.sample_at_end()?;
    let real = size(sample.storage.frames);
    Ok(vec![match sample.level {
        Level::Five => format!("STORAGE = {real}"),
        Level::Seven => {
            format!("STORAGE = {real} CONFIGURED = {real} INC = 1M STANDBY = 0  RESERVED = 0")
        }
    }])
}

/// `+2G` adds to it, and `-2G` takes away.
pub fn set(call: &mut Call) -> Lines {
    call.operands.accept("PERManent|AS");
    let frames = call.system.sample(None).storage.frames;
    let pages = call
        .operands
        .parsed(|word| match word.split_at_checked(1)? {
            ("+", more) => frames.checked_add(parse_size(more)?),
            ("-", less) => Some(frames.saturating_sub(parse_size(less)?)),
            _ => parse_size(word),
        })?;
    call.order(SYSTEM, Order::SetRealStorage { pages })?;
    query(call)
}

pub fn query_virtual(call: &mut Call) -> Lines {
    let machine = call.own_machine()?.machine;
    let layout = machine.layout();
    let mut line = format!("STORAGE = {}", size(layout.initial));
    if layout.total() > layout.initial {
        let or_zero = |pages| if pages == 0 { "0 ".into() } else { size(pages) };
        line += &format!(
            " MAX = {} INC = {} STANDBY = {} RESERVED = {}",
            size(machine.max_storage_pages),
            size(layout.increment()),
            or_zero(layout.standby),
            or_zero(layout.reserved)
        );
    }
    Ok(vec![line.trim_end().into()])
}

pub fn spaces(call: &mut Call) -> Lines {
    let pages = call.own_machine()?.machine.storage_pages;
    Ok(vec![
        "ASIT              STORAGE   PERMISSION  SPACE IDENTIFICATION".into(),
        format!(
            "0000000000000000  {:<8}  OWNER       {}:BASE",
            size(pages),
            call.issuer.userid
        ),
    ])
}

/// CP's own tables stand for its execution space.
pub fn execution_space(call: &mut Call) -> Lines {
    let own = call.sample_at_end()?.storage.cp_frames;
    Ok(vec![
        "All Pages:".into(),
        format!("   Total={own}  InUse={own}  Available=0"),
    ])
}

pub fn lock(call: &mut Call) -> Lines {
    change_locks(call, true)
}

pub fn unlock(call: &mut Call) -> Lines {
    change_locks(call, false)
}

/// The pages are given by their numbers, in hexadecimal.
fn change_locks(call: &mut Call, on: bool) -> Lines {
    call.operands.accept("USERID");
    let userid = call.target("A")?;
    let first = call.operands.parsed(|word| parse_digits(word, 16))?;
    let last = call
        .operands
        .parsed(|word| parse_digits(word, 16).filter(|last| *last >= first))?;
    let size = call.guest(&userid)?.storage_pages;
    if last >= size {
        return Err(Error::BeyondStorage(userid, size));
    }
    let pages = first..last + 1;
    call.order(&userid.clone(), Order::Lock { userid, pages, on })?;
    Ok(vec!["Command complete".into()])
}

pub fn xstore(call: &mut Call) -> Lines {
    if call.operands.accept("USER") {
        call.operands.choice(&[(SYSTEM, ())])?;
    }
    let sample = call.sample_at_end()?;
    if sample.level == Level::Seven {
        return call
            .answer(&["Expanded Storage is not available within this hardware configuration"]);
    }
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
    let machines = call.machines()?;
    let locked: u64 = machines.iter().map(|(_, each)| each.locked_pages).sum();
    let permanent = match sample.level {
        Level::Five => String::new(),
        Level::Seven => format!("\n   Permanent={frames} Reconfigurable=0 Vacating=0"),
    };
    let layout = format!(
        "\
All Frames:
   Configured={frames}  Real={frames}  Usable={frames}  Offline=0
   Pageable={pageable}  NotInitialized=0  GlobalClearedAvail=0
   LocalClearedAvail=0  LocalUnclearedAvail=0{permanent}

Frames < 2G:
   GlobalUnclearedAvail={free}  Pageable={pageable}  LogicalFreeStorage=0
   RealFreeStorage=0  LockedRS=0  LockedCmd={locked}
   MinidiskCache={cache}  Nucleus/Prefix=0  Trace=0  Other={own}

Frames > 2G:
   GlobalUnclearedAvail=0  Pageable=0  LogicalFreeStorage=0
   RealFreeStorage=0  LockedRS=0  LockedCmd=0
   MinidiskCache=0  Other=0"
    );
    Ok(layout.lines().map(String::from).collect())
}

/// Paging space is one file. It is shown as equal volumes, whose extents are counted in pages.
pub fn alloc_page(call: &mut Call) -> Lines {
    call.operands.choice(&[("PAGE", ())])?;
    let sample = call.sample_at_end()?;
    let (storage, volumes) = (
        sample.storage,
        u64::from(sample.devices.paging_volumes.max(1)),
    );
    // As on z/VM, any use at all shows.
    let share = percent(storage.paging_used, storage.paging_pages).max(storage.paging_used.min(1));
    let row = |index: u64| {
        let part = |pages: u64| pages / volumes + u64::from(index < pages % volumes);
        let counts = [
            storage.paging_pages,
            storage.paging_used,
            storage.paging_high,
        ];
        let [total, used, high] = counts.map(part).map(six_columns);
        let (volume, last) = (
            paging_volume(index),
            part(storage.paging_pages).saturating_sub(1),
        );
        let device = FIRST_PAGING_DEVICE + index;
        format!("{volume} {device:04X}          0 {last:>10} {total} {used} {high} {share:>3}%")
    };
    let [total, used] = [storage.paging_pages, storage.paging_used].map(six_columns);
    let sum = |label| format!("{label:<33} {total} {used} {share:>10}%");
    let mut lines = vec![
        "                EXTENT     EXTENT  TOTAL  PAGES   HIGH    %".into(),
        "VOLID  RDEV      START        END  PAGES IN USE   PAGE USED".into(),
        "------ ---- ---------- ---------- ------ ------ ------ ----".into(),
    ];
    lines.extend((0..volumes).map(row));
    lines.extend([
        "                                  ------ ------        ----".into(),
        sum("SUMMARY"),
        sum("USABLE"),
    ]);
    Ok(lines)
}

pub fn paging_volume(index: u64) -> String {
    format!("PAG{:03X}", (index + 1) % 0x1000)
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
