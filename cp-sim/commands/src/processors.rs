//! Real and virtual processors, and the shares that divide the first among the second.

use crate::call::{Call, SYSTEM};
use crate::error::{Error, Lines, Result};
use crate::units::{on_off, parse_digits, parse_percent};
use cp_control::{Entitlement, Order, Share};

const MOST_RELATIVE: u64 = 10_000;

pub fn query(call: &mut Call) -> Lines {
    let is_topology = call.operands.accept("TOPOlogy");
    call.operands.accept("EXPanded");
    let processors = call.sample_at_end()?.processors;
    let line = |address: u32| match (is_topology, address) {
        (true, _) => format!("  PROCESSOR {address:02X} CP   HZ"),
        (false, 0) => "PROCESSOR 00 MASTER CP".into(),
        (false, _) => format!("PROCESSOR {address:02X} ALTERNATE CP"),
    };
    let heading = is_topology.then(|| "TOPOLOGY".into());
    Ok(heading
        .into_iter()
        .chain((0..processors).map(line))
        .collect())
}

pub fn multithreading(call: &mut Call) -> Lines {
    call.answer(&["Multithreading is not enabled."])
}

/// No guest is ever kept from the dispatch list for its storage or its paging.
pub fn scheduler(call: &mut Call) -> Lines {
    call.answer(&[
        "DSPBUF : Q1=32767 Q2=32767 Q3=32767",
        "DISPATCHING MINOR TIMESLICE = 10 MS",
        "MAXWSS : LIMIT=9999%",
        "...... : PAGES=999999",
        "LIMITHARD METHOD: CONSUMPTION",
        "POLARIZATION: HORIZONTAL",
    ])
}

pub fn cpu_lines(cpus: u32) -> impl Iterator<Item = String> {
    (0..cpus).map(|address| {
        let base = if address == 0 { "(BASE) " } else { "" };
        format!("CPU {address:02X}  ID  FF{address:02X}000000008000 {base}CP   CPUAFF ON")
    })
}

pub fn virtual_cpus(call: &mut Call) -> Lines {
    Ok(cpu_lines(call.own_machine()?.machine.cpus).collect())
}

pub fn query_share(call: &mut Call) -> Lines {
    let userid = call.target_or_issuer("AE")?;
    describe_share(call, &userid)
}

fn describe_share(call: &Call, userid: &str) -> Lines {
    let share = call.machine(userid)?.share;
    let parts = |entitlement| match entitlement {
        Entitlement::Relative(weight) => ("RELATIVE", weight.to_string()),
        Entitlement::Absolute(permille) => ("ABSOLUTE", format!("{}%", f64::from(permille) / 10.0)),
    };
    let (kind, amount) = parts(share.normal);
    let limit = if share.is_hard {
        "LIMITHARD"
    } else {
        "LIMITSOFT"
    };
    let maximum = (share.maximum.map(parts)).map_or("NOLIMIT".into(), |(kind, amount)| {
        format!("{limit} {kind} {amount}")
    });
    Ok(vec![
        format!("USER {userid:<8}:  CP   {kind} SHARE = {amount}"),
        format!("                      MAXIMUM SHARE = {maximum}"),
    ])
}

/// What the command leaves out stays, except that a new normal share comes without a maximum.
pub fn set_share(call: &mut Call) -> Lines {
    let userid = call.target("A")?;
    let share = match call.operands.accept("INITial") {
        true => None,
        false => Some(read_share(call, call.machine(&userid)?.share)?),
    };
    call.order(
        &userid.clone(),
        Order::SetShare {
            userid: userid.clone(),
            share,
        },
    )?;
    describe_share(call, &userid)
}

fn read_share(call: &mut Call, before: Share) -> Result<Share> {
    if call.operands.accept("TYPE") {
        call.operands.choice(&[("ALL|CP|IFL", ())])?;
    }
    call.operands.peek().ok_or(Error::BadOperand)?;
    let given = entitlement(call, None)?;
    let normal = given.unwrap_or(before.normal);
    let maximum = entitlement(call, given)?;
    let is_hard = call.operands.accept("LIMITHard");
    let is_limited = is_hard || call.operands.accept("LIMITSoft") || maximum.is_some();
    if !is_limited {
        call.operands.accept("NOLimit");
    }
    let kept = before.maximum.filter(|_| given.is_none());
    let maximum = is_limited.then(|| maximum.or(kept).unwrap_or(normal));
    match (normal, maximum) {
        (Entitlement::Relative(least), Some(Entitlement::Relative(most)))
        | (Entitlement::Absolute(least), Some(Entitlement::Absolute(most)))
            if most < least =>
        {
            Err(Error::BadOperand)
        }
        _ => Ok(Share {
            normal,
            maximum,
            is_hard,
        }),
    }
}

/// A bare number is of the kind of the one before it.
fn entitlement(call: &mut Call, earlier: Option<Entitlement>) -> Result<Option<Entitlement>> {
    let operands = &mut call.operands;
    let is_bare =
        (operands.peek()).is_some_and(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    let is_relative = match earlier.filter(|_| is_bare) {
        Some(earlier) => matches!(earlier, Entitlement::Relative(_)),
        None if operands.accept("RELative") => true,
        None if operands.accept("ABSolute") => false,
        None => return Ok(None),
    };
    let parse = |word: &str| match is_relative {
        true => parse_digits(word, 10)
            .filter(|weight| (1..=MOST_RELATIVE).contains(weight))
            .map(|weight| Entitlement::Relative(weight as u32)),
        false => parse_percent(word)
            .filter(|permille| (1..=1000).contains(permille))
            .map(|permille| Entitlement::Absolute(permille as u32)),
    };
    operands.parsed(parse).map(Some)
}

pub fn query_quick_dispatch(call: &mut Call) -> Lines {
    let userid = call.target_or_issuer("AE")?;
    describe_quick_dispatch(call, &userid)
}

pub fn set_quick_dispatch(call: &mut Call) -> Lines {
    let userid = call.target("A")?;
    let on = call.operands.switch()?;
    call.order(
        &userid.clone(),
        Order::SetQuickDispatch {
            userid: userid.clone(),
            on,
        },
    )?;
    describe_quick_dispatch(call, &userid)
}

fn describe_quick_dispatch(call: &Call, userid: &str) -> Lines {
    let setting = on_off(call.machine(userid)?.quick_dispatch);
    Ok(vec![format!("USER {userid:<8}:  QUICKDSP = {setting}")])
}

/// CP keeps no list of a user's frames that it would have to reorder.
pub fn reorder(call: &mut Call) -> Lines {
    let userid = match call.operands.accept(SYSTEM) {
        true => SYSTEM.into(),
        false => call.target("BE")?,
    };
    call.answer(&[&format!("Reorder is OFF for user {userid}")])
}
