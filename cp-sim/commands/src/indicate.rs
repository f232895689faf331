//! INDICATE: rates and per-user figures.

use crate::call::{self, Call, columns, guests, logged_on};
use crate::error::Lines;
use crate::units::{percent, size};
use cp_control::{Census, Counters, Sample, UserSample};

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

    /// There is no scheduler of CP's own: whoever ran is in Q3, and nobody waits to be eligible.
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
    }
    Ok(lines)
}

pub fn user(call: &mut Call) -> Lines {
    let userid = call.target_or_issuer("BCE")?;
    let sample = call.system.sample(Some(&userid));
    let guest = call::guest(&sample, &userid)?;
    let (census, counters) = (guest.census.unwrap_or_default(), guest.counters);
    let ipl_source = guest
        .devices
        .first()
        .map_or("NONE".into(), |device| format!("DEV {device:04X}"));
    let cpu_time = sexagesimal(guest.cpu_s as u64, 3);
    let resident = guest.resident_pages + guest.shared_pages;
    Ok(vec![
        format!(
            "USERID={userid:<8} MACH=ESA STOR={} VIRT=V XSTORE=NONE",
            size(guest.storage_pages)
        ),
        format!("IPLSYS={ipl_source} DEVNUM={:05}", guest.devices.len()),
        format!(
            "PAGES: RES={}  WS={}  LOCKEDREAL={}  RESVD={}",
            resident, census.working_set, census.pinned, guest.reserved_pages
        ),
        format!(
            "       INSTAN={}",
            resident + guest.xstor_pages + guest.dasd_pages
        ),
        format!(
            "NPREF={}  PREF=0  READS={}  WRITES={}",
            guest.dasd_pages, counters.dasd_in, counters.dasd_out
        ),
        format!(
            "XSTORE={}  READS={}  WRITES={}",
            guest.xstor_pages, counters.xstor_in, counters.xstor_out
        ),
        format!(
            "CPU 00: CTIME={} VTIME={cpu_time} TTIME={cpu_time} IO={:06}",
            sexagesimal(guest.connected_s as u64 / 60, 2),
            counters.disk_reads + counters.disk_writes
        ),
        "        RDR=000000 PRT=000000 PCH=000000 TYPE=CP   CPUAFFIN=ON".into(),
        hints(&census),
    ])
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

fn sexagesimal(amount: u64, width: usize) -> String {
    format!("{:0width$}:{:02}", amount / 60, amount % 60)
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
