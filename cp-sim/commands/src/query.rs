//! Queries about users and CP itself, most of which the guest kernel sends.

use crate::call::{self, ANY, Call, columns, logged_on};
use crate::error::{Error, Lines};
use crate::units::{hours_minutes_seconds, on_off, sexagesimal};
use cp_control::{Level, OPERATOR, SmsgSetting};
use std::time::{Duration, UNIX_EPOCH};

const SYSTEM_NAME: &str = "CPSIM";
const DAY_S: u64 = 86400;
/// From 1 January 1970 on.
const WEEKDAYS: [&str; 7] = [
    "THURSDAY",
    "FRIDAY",
    "SATURDAY",
    "SUNDAY",
    "MONDAY",
    "TUESDAY",
    "WEDNESDAY",
];

/// Linux reads the device number at offset 5, and crashes unless it finds `SUBCHANNEL =`.
pub fn console(call: &mut Call) -> Lines {
    call.answer(&[
        "CONS 0009 DISCONNECTED   TERM START",
        "     0009 SUBCHANNEL = 0000",
    ])
}

/// The word CONMODE would make Linux choose a 3215 or 3270 console, and there is only SCLP.
pub fn terminal(call: &mut Call) -> Lines {
    call.answer(&["LINEND  OFF, LINEDEL OFF, CHARDEL OFF, ESCAPE  OFF, TABCHAR OFF"])
}

pub fn set_terminal(call: &mut Call) -> Lines {
    if call.operands.accept("AUTOCR") {
        call.operands.switch()?;
    } else {
        call.operands.choice(&[("CONMode", ())])?;
        call.operands.choice(&[("3215", ())])?;
    }
    call.answer(&[])
}

pub fn cplevel(call: &mut Call) -> Lines {
    let release = match call.system.sample(None).level {
        Level::Five => "5 Release 4.0",
        Level::Seven => "7 Release 3.0",
    };
    let emulator = concat!("Emulated by cpsim ", env!("CARGO_PKG_VERSION"));
    call.answer(&[
        &format!("z/VM Version {release}, service level 0000 (64-bit)"),
        emulator,
    ])
}

pub fn userid(call: &mut Call) -> Lines {
    call.answer(&[&format!("{:<8} AT {SYSTEM_NAME}", call.issuer.userid)])
}

pub fn privclass(call: &mut Call) -> Lines {
    let heading = format!("Privilege classes for user {}", call.issuer.userid);
    call.answer(&[
        &heading,
        &format!("       Currently: {}", call.issuer.classes),
        &format!("       Directory: {}", call.issuer.classes),
    ])
}

pub fn names(call: &mut Call) -> Lines {
    if call.operands.accept("AT") {
        call.operands
            .choice(&[("*|'*'|ALL", ()), (SYSTEM_NAME, ())])?;
    }
    let sample = call.sample_at_end()?;
    let entries: Vec<_> = logged_on(&sample)
        .map(|user| disconnected(&user.userid))
        .collect();
    Ok(columns(&entries, 4, " , "))
}

pub fn users(call: &mut Call) -> Lines {
    if call.operands.peek().is_some() {
        let userid = call.target(ANY)?;
        return whether_logged_on(call, &userid);
    }
    let count = logged_on(&call.sample_at_end()?).count();
    Ok(vec![format!("{count:>7} USERS,      0 DIALED,      0 NET")])
}

/// Clients tell users from other words by the message.
pub fn user(call: &mut Call) -> Lines {
    let word = call.operands.parsed(|word| Some(word.to_owned()))?;
    let is_user = (call.system.sample(None).users.iter()).any(|user| user.userid == word)
        || call.system.report().absent_users.contains(&word)
        || word == OPERATOR;
    match is_user {
        true => whether_logged_on(call, &word),
        false => Err(Error::InvalidOption(word)),
    }
}

fn whether_logged_on(call: &mut Call, userid: &str) -> Lines {
    let sample = call.sample_at_end()?;
    if userid != call.issuer.userid && userid != OPERATOR {
        call::user(&sample, userid)?;
    }
    Ok(vec![disconnected(userid)])
}

pub fn time_of_day(call: &Call) -> String {
    hours_minutes_seconds(call.system.report().unix_time_s % DAY_S)
}

pub fn time(call: &mut Call) -> Lines {
    let is_full = call.operands.accept("FULldate");
    let sample = call.sample_at_end()?;
    let now_s = call.system.report().unix_time_s;
    let iso =
        humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(now_s)).to_string();
    let (year, month, day) = (
        &iso[if is_full { 0 } else { 2 }..4],
        &iso[5..7],
        &iso[8..10],
    );
    let weekday = WEEKDAYS[(now_s / DAY_S % 7) as usize];
    let user = call::user(&sample, &call.issuer.userid);
    let (connected_s, cpu_s) =
        user.map_or((sample.time_s, 0.0), |user| (user.connected_s, user.cpu_s));
    let cpu = format!(
        "{}.{:02}",
        sexagesimal(cpu_s as u64, 3),
        (cpu_s.fract() * 100.0) as u64
    );
    Ok(vec![
        format!(
            "TIME IS {} UTC {weekday} {month}/{day}/{year}",
            &iso[11..19]
        ),
        format!(
            "CONNECT= {} VIRTCPU= {cpu} TOTCPU= {cpu}",
            hours_minutes_seconds(connected_s as u64)
        ),
    ])
}

pub fn timezone(call: &mut Call) -> Lines {
    call.answer(&[
        "Zone  Direction   Offset   Status",
        "UTC    ----      00.00.00  Active",
    ])
}

pub fn settings(call: &mut Call) -> Lines {
    call.operands.end()?;
    let guest = call.guest(&call.issuer.userid)?;
    let smsg = match guest.smsg {
        SmsgSetting::Iucv => "IUCV",
        setting => on_off(setting == SmsgSetting::On),
    };
    Ok(vec![
        "MSG ON  , WNG ON  , EMSG ON  , ACNT OFF, RUN ON".into(),
        format!("IMSG ON  , AFFINITY NONE   , SMSG {smsg}"),
        "MACHINE ESA, SVC76 CP, NOPDATA OFF, IOASSIST OFF".into(),
    ])
}

pub fn saved_systems(call: &mut Call) -> Lines {
    call.operands.accept("ALL");
    call.operands.accept("MAP");
    call.answer(&["NO NSS FILES"])
}

pub fn signals(call: &mut Call) -> Lines {
    call.operands.accept("SHUTdown");
    call.operands.end()?;
    let mut lines = vec![
        "                                  Timeout".into(),
        "Userid    Signal   Signal Status  Remaining".into(),
    ];
    for (userid, machine) in call.machines()? {
        let (status, left) = match machine.signalled_s {
            Some(seconds) => ("Received", seconds.to_string()),
            None => ("Enabled", "-".into()),
        };
        lines.push(format!("{userid:<9} SHUTDOWN {status:<14} {left}"));
    }
    Ok(lines)
}

fn disconnected(userid: &str) -> String {
    format!("{userid:<8} - DSC")
}
