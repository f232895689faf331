//! INDICATE: rates and per-user figures.

use crate::call::{self, Call, columns, guests, logged_on};
use crate::error::Lines;
use crate::units::{hours_minutes_seconds, percent, sexagesimal, size};
use cp_control::{Census, Counters, Level, Sample, UserSample};

/// The time between two samples.
struct Interval {
    start: Sample,
    end: Sample,
}

impl Interval {
    fn count(&self, counter: fn(&Counters) -> u64) -> u64 {
        counter(&self.end.counters).saturating_sub(counter(&self.start.counters))
    }

    fn per_second(&self, amount: f64) -> f64 {
        let seconds = self.end.time_s - self.start.time_s;
        if seconds > 0.0 { amount / seconds } else { 0.0 }
    }

    fn rate(&self, counter: fn(&Counters) -> u64) -> u64 {
        self.per_second(self.count(counter) as f64).round() as u64
    }

    /// A user that logged on during the interval started from nothing.
    fn cpu_s(&self, user: &UserSample) -> f64 {
        let before = call::user(&self.start, &user.userid)
            .ok()
            .filter(|before| before.pid == user.pid);
        (user.cpu_s - before.map_or(0.0, |before| before.cpu_s)).max(0.0)
    }

    fn processor_percent(&self) -> u64 {
        let users: f64 = logged_on(&self.end).map(|user| self.cpu_s(user)).sum();
        let busy = self.per_second(users + self.end.cp_cpu_s - self.start.cp_cpu_s);
        (100.0 * busy / f64::from(self.end.processors.max(1)))
            .round()
            .min(100.0) as u64
    }

    /// Whoever ran is in Q3, and nobody waits to be eligible.
    fn queues(&self) -> [String; 4] {
        let ran = logged_on(&self.end)
            .filter(|user| self.cpu_s(user) > 0.0)
            .count();
        let dormant = logged_on(&self.end).count() - ran;
        let loading = guests(&self.end).filter(|guest| guest.page_wait).count();
        [
            format!("Q0-00000(00000)                           DORMANT-{dormant:05}"),
            "Q1-00000(00000)           E1-00000(00000)".into(),
            "Q2-00000(00000) EXPAN-001 E2-00000(00000)".into(),
            format!("Q3-{ran:05}({loading:05}) EXPAN-001 E3-00000(00000)"),
        ]
    }
}

pub fn load(call: &mut Call) -> Lines {
    call.operands.accept("LOAD");
    let interval = Interval {
        start: call.system.earlier_sample(),
        end: call.sample_at_end()?,
    };
    let mut lines = vec![format!(
        "AVGPROC-{:03}% {:02}",
        interval.processor_percent(),
        interval.end.processors
    )];
    if interval.end.storage.xstor_pages > 0 {
        lines.push(format!(
            "XSTORE-{:06}/SEC MIGRATE-{:04}/SEC",
            interval.rate(|c| c.xstor_in + c.xstor_out),
            interval.rate(|c| c.dasd_out)
        ));
    }
    lines.push(format!(
        "MDC READS-{:06}/SEC WRITES-{:06}/SEC HIT RATIO-{:03}%",
        interval.rate(|c| c.mdc_hits),
        if interval.end.mdc.on {
            interval.rate(|c| c.mdc_misses)
        } else {
            0
        },
        percent(
            interval.count(|c| c.mdc_hits),
            interval.count(|c| c.mdc_hits + c.mdc_misses)
        )
    ));
    lines.push(format!(
        "PAGING-{}/SEC",
        interval.rate(|c| c.dasd_in + c.dasd_out)
    ));
    if call.has_class("E") {
        lines.extend(interval.queues());
        let busy = interval.processor_percent();
        let polarization = match interval.end.level {
            Level::Five => "",
            Level::Seven => "   HZ",
        };
        let entry = |address| format!("PROC {address:04X}-{busy:03}% CP{polarization}");
        let entries: Vec<_> = (0..interval.end.processors).map(entry).collect();
        let limited = call
            .machines()?
            .into_iter()
            .filter(|(_, each)| each.is_limited);
        lines.push(String::new());
        lines.extend(columns(&entries, 2, "     "));
        lines.extend([String::new(), format!("LIMITED-{:05}", limited.count())]);
    }
    Ok(lines)
}

/// The guests that have run lately, each with its resident pages and its working set.
pub fn queues(call: &mut Call) -> Lines {
    call.operands.accept("EXPanded");
    call.operands.end()?;
    let interval = Interval {
        start: call.system.earlier_sample(),
        end: call.system.sample(Some("*")),
    };
    let mut entries = Vec::new();
    for guest in guests(&interval.end).filter(|guest| interval.cpu_s(guest) > 0.0) {
        let machine = call.machine(&guest.userid)?;
        let queue = match (machine.is_limited, machine.quick_dispatch) {
            (true, _) => "L3",
            (false, true) => "Q0",
            (false, false) => "Q3",
        };
        let status = match (guest.page_wait, machine.is_runnable) {
            (true, _) => "PG",
            (false, true) => "R",
            (false, false) => "PS",
        };
        entries.push(format!(
            "{:<13} {queue} {status:<3} {:08}/{:08}",
            guest.userid,
            Pages::of(guest).resident,
            guest.census.unwrap_or_default().working_set
        ));
    }
    if entries.is_empty() {
        return Ok(vec!["No users in queue".into()]);
    }
    Ok(columns(&entries, 2, " "))
}

struct Pages {
    resident: u64,
    instantiated: u64,
    /// Slots in paging space, those of resident pages included.
    slots: u64,
}

impl Pages {
    fn of(user: &UserSample) -> Self {
        let resident = user.resident_pages + user.shared_pages;
        Self {
            resident,
            instantiated: resident + user.xstor_pages + user.dasd_pages,
            slots: user.dasd_pages + user.kept_slots,
        }
    }
}

fn has_xstor(sample: &Sample) -> bool {
    sample.level == Level::Five
}

fn ipl_source(user: &UserSample) -> String {
    (user.devices.first()).map_or("NONE".into(), |device| format!("DEV {device:04X}"))
}

pub fn spaces(call: &mut Call) -> Lines {
    call.operands.accept("USER");
    let userid = call.target_or_issuer("E")?;
    let sample = call.system.sample(Some(&userid));
    let guest = call::guest(&sample, &userid)?;
    let heading = format!(
        "Spaceid={userid}:BASE  Owned size={}  PRIVATE",
        size(guest.storage_pages)
    );
    Ok([heading]
        .into_iter()
        .chain(space_lines(&sample, guest))
        .collect())
}

fn space_lines(sample: &Sample, user: &UserSample) -> Vec<String> {
    let (pages, counters) = (Pages::of(user), user.counters);
    let xstor = match has_xstor(sample) {
        true => user.xstor_pages.to_string(),
        false => "---".into(),
    };
    let locked = user.census.unwrap_or_default().pinned;
    vec![
        format!(
            "Pages: Main={}  Xstore={xstor}  Dasd={}  Locked={locked}",
            pages.resident, pages.slots
        ),
        format!("       Instan={}", pages.instantiated),
        "Private paging:".into(),
        format!(
            "  DASD: Reads={}  Writes={}",
            counters.dasd_in, counters.dasd_out
        ),
        "Shared paging:".into(),
        "  DASD: Reads=0  Writes=0".into(),
    ]
}

fn expanded(sample: &Sample, user: &UserSample) -> Vec<String> {
    let (userid, size) = (&user.userid, size(user.storage_pages));
    let time = |seconds: f64| {
        format!(
            "{} {}",
            seconds as u64 / 86400,
            hours_minutes_seconds(seconds as u64 % 86400)
        )
    };
    let (census, counters) = (user.census.unwrap_or_default(), user.counters);
    let mut lines = vec![
        format!("Userid={userid:<8} Mach=ESA  V=V  Attached xstore=NONE"),
        format!("Iplsys={}  Devnum={}", ipl_source(user), user.devices.len()),
        format!("Primary space: ID={userid}:BASE  PRIVATE"),
        format!("  Defined size={size}  Address limit={size}"),
        format!(
            "  WS={}  Reserved={}",
            census.working_set, user.reserved_pages
        ),
    ];
    lines.extend(space_lines(sample, user));
    lines.extend([
        format!(
            "CPU 00: Ctime={}  Vtime={1}  Ttime={1}",
            time(user.connected_s),
            time(user.cpu_s)
        ),
        format!(
            "        Rdr=0  Prt=0  Pch=0  IO={}",
            counters.disk_reads + counters.disk_writes
        ),
        hints(&census),
    ]);
    lines
}

pub fn user(call: &mut Call) -> Lines {
    let mut rest = call.operands;
    let userid =
        match rest.accept("EXPanded") && rest.peek().is_none() || call.operands.peek().is_none() {
            true => call.issuer.userid.clone(),
            false => call.target("BCE")?,
        };
    let is_expanded = call.operands.accept("EXPanded");
    call.operands.end()?;
    let sample = call.system.sample(Some(&userid));
    // Clients ask about everyone whom QUERY NAMES lists, so a service is a user without storage.
    let guest = call::user(&sample, &userid)?;
    if is_expanded {
        return Ok(expanded(&sample, guest));
    }
    let (census, counters) = (guest.census.unwrap_or_default(), guest.counters);
    let (pages, cpu_time) = (Pages::of(guest), sexagesimal(guest.cpu_s as u64, 3));
    let attached = if has_xstor(&sample) { "NONE" } else { "---" };
    let mut lines = vec![
        format!(
            "USERID={userid:<8} MACH=ESA STOR={} VIRT=V XSTORE={attached}",
            size(guest.storage_pages)
        ),
        format!(
            "IPLSYS={} DEVNUM={:05}",
            ipl_source(guest),
            guest.devices.len()
        ),
        format!(
            "PAGES: RES={}  WS={}  LOCKEDREAL={}  RESVD={}",
            pages.resident, census.working_set, census.pinned, guest.reserved_pages
        ),
        format!("       INSTAN={}", pages.instantiated),
        format!(
            "NPREF={}  PREF=0  READS={}  WRITES={}",
            pages.slots, counters.dasd_in, counters.dasd_out
        ),
    ];
    if has_xstor(&sample) {
        lines.push(format!(
            "XSTORE={}  READS={}  WRITES={}",
            guest.xstor_pages, counters.xstor_in, counters.xstor_out
        ));
    }
    lines.extend([
        format!(
            "CPU 00: CTIME={} VTIME={cpu_time} TTIME={cpu_time} IO={:06}",
            sexagesimal(guest.connected_s as u64 / 60, 2),
            counters.disk_reads + counters.disk_writes
        ),
        "        RDR=000000 PRT=000000 PCH=000000 TYPE=CP   CPUAFFIN=ON".into(),
        hints(&census),
    ]);
    Ok(lines)
}

/// z/VM has no such line.
fn hints(census: &Census) -> String {
    format!(
        "CPSIM: RELEASED={}  UNUSED={}  VOLATILE={}  DISCARDED={}  MERGED={}",
        census.released,
        census.unused_resident + census.unused_zero,
        census.volatile_resident + census.potentially_volatile,
        census.discarded,
        census.shared
    )
}

pub fn paging(call: &mut Call) -> Lines {
    let all = call.operands.accept("ALL");
    if !all {
        call.operands.accept("WAIT");
    }
    let sample = call.sample_at_end()?;
    let entries: Vec<_> = guests(&sample)
        .filter(|guest| all || guest.page_wait)
        .map(|guest| {
            format!(
                "{:<8} {:06}:{:06}",
                guest.userid, guest.xstor_pages, guest.dasd_pages
            )
        })
        .collect();
    if entries.is_empty() && !all {
        return Ok(vec!["No users in page wait".into()]);
    }
    Ok(columns(&entries, 3, "  "))
}
