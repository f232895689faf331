//! Logging users on and off, resetting them, and messages between them.

use crate::call::{self, ANY, Call, guests, logged_on};
use crate::error::{Error, Lines, Result};
use crate::operands::parse_device;
use crate::units::parse_digits;
use crate::{Issuer, query, table};
use cp_control::{DiskIpl, OPERATOR, Order, SmsgSetting, SpecialMessage};

const DEFAULT_SHUTDOWN_S: u32 = 30;
const MAX_SHUTDOWN_S: u64 = 32767;

pub fn smsg(call: &mut Call) -> Lines {
    let userid = call.target(ANY)?;
    let message = SpecialMessage {
        sender: call.issuer.userid.clone(),
        text: call.operands.text()?.into(),
    };
    call.order(&userid.clone(), Order::Smsg { userid, message })
}

pub fn message(call: &mut Call) -> Lines {
    let userids = if call.has_class("AB") && call.operands.accept("ALL") {
        let sample = call.system.sample(None);
        logged_on(&sample).map(|user| user.userid.clone()).collect()
    } else if call.operands.accept("OPerator") {
        vec![OPERATOR.into()]
    } else {
        vec![call.target(ANY)?]
    };
    let (time, text) = (query::time_of_day(call), call.operands.text()?);
    let text = format!("{time}  * MSG FROM {:<8}: {text}", call.issuer.userid);
    for userid in userids {
        call.order(
            &userid.clone(),
            Order::Message {
                userid,
                text: text.clone(),
            },
        )?;
    }
    Ok(Vec::new())
}

/// Linux's commands are in small letters, so the text is typed as it was given.
pub fn send(call: &mut Call) -> Lines {
    let is_for_cp = call.operands.accept("CP");
    let userid = call.target("C")?;
    if is_for_cp {
        return run_as(call, userid);
    }
    let length = call.operands.text().map_or(0, str::len);
    let given = call.as_given.trim_end();
    let text = given[given.len() - length..].into();
    call.order(&userid.clone(), Order::Type { userid, text })
}

pub fn shutdown(call: &mut Call) -> Lines {
    let within_s = match call.operands.accept("IMMEDiate") {
        true => None,
        false => Some(within(call)?.unwrap_or(DEFAULT_SHUTDOWN_S)),
    };
    let by = call.issuer.userid.clone();
    call.order(call::SYSTEM, Order::Shutdown { by, within_s })?;
    let delay = within_s.map(|seconds| {
        format!("HCPSHU960I System shutdown may be delayed for up to {seconds} seconds")
    });
    Ok(["SYSTEM SHUTDOWN STARTED".into()]
        .into_iter()
        .chain(delay)
        .collect())
}

pub fn set_smsg(call: &mut Call) -> Lines {
    let setting = call.operands.choice(&[
        ("ON", SmsgSetting::On),
        ("OFF", SmsgSetting::Off),
        ("IUCV", SmsgSetting::Iucv),
    ])?;
    let userid = call.issuer.userid.clone();
    call.order(&call.issuer.userid, Order::SetSmsg { userid, setting })
}

pub fn xautolog(call: &mut Call) -> Lines {
    let userid = call.operands.userid()?;
    Ok(vec![
        "Command accepted".into(),
        log_on(call, userid)?,
        format!(
            "HCPCLS6056I XAUTOLOG information for {userid}: The IPL command is verified by the IPL command processor."
        ),
    ])
}

pub fn autolog(call: &mut Call) -> Lines {
    let userid = call.operands.userid()?;
    // The password, which CP neither keeps nor repeats.
    call.operands.word();
    Ok(vec![log_on(call, userid)?])
}

fn log_on(call: &mut Call, userid: &str) -> Result<String> {
    call.operands.end()?;
    let logon = Order::Logon {
        userid: userid.into(),
    };
    call.system
        .order(logon)
        .map_err(|refusal| Error::Refused(userid.into(), refusal))?;
    let users = others(call, userid) + 1;
    Ok(format!("AUTO LOGON  ***       {userid:<8} USERS = {users}"))
}

pub fn force(call: &mut Call) -> Lines {
    let userid = call.target("A")?;
    call.operands.accept("LOGoff");
    if !call.operands.accept("IMMEDiate")
        && let Some(seconds) = within(call)?
    {
        return Ok(vec![signal(call, &userid, seconds)?]);
    }
    let logoff = log_off(call, &userid)?;
    Ok(vec![format!(
        "{logoff:<44} FORCED BY {}",
        call.issuer.userid
    )])
}

pub fn logoff(call: &mut Call) -> Lines {
    Ok(vec![log_off(call, &call.issuer.userid)?])
}

pub fn signal_shutdown(call: &mut Call) -> Lines {
    let userids = if call.operands.accept("ALL") {
        guests(&call.system.sample(None))
            .map(|guest| guest.userid.clone())
            .collect()
    } else {
        call.operands.accept("USER");
        vec![call.target("AC")?]
    };
    let seconds = within(call)?.unwrap_or(DEFAULT_SHUTDOWN_S);
    call.operands.end()?;
    userids
        .iter()
        .map(|userid| signal(call, userid, seconds))
        .collect()
}

fn within(call: &mut Call) -> Result<Option<u32>> {
    let seconds = |word: &str| {
        parse_digits(word, 10)
            .filter(|n| (1..=MAX_SHUTDOWN_S).contains(n))?
            .try_into()
            .ok()
    };
    call.operands
        .accept("WITHin")
        .then(|| call.operands.parsed(seconds))
        .transpose()
}

fn signal(call: &mut Call, userid: &str, seconds: u32) -> Result<String> {
    end(call, userid, Some(seconds))?;
    Ok(format!(
        "HCPSIG2114I User {userid} termination may be delayed for up to {seconds} seconds"
    ))
}

fn log_off(call: &mut Call, userid: &str) -> Result<String> {
    end(call, userid, None)?;
    Ok(format!(
        "USER DSC   LOGOFF AS  {userid:<8} USERS = {}",
        others(call, userid)
    ))
}

fn end(call: &mut Call, userid: &str, within_s: Option<u32>) -> Lines {
    let by = call.issuer.userid.clone();
    call.order(
        userid,
        Order::Force {
            userid: userid.into(),
            by,
            within_s,
        },
    )
}

fn others(call: &mut Call, userid: &str) -> usize {
    logged_on(&call.system.sample(None))
        .filter(|user| user.userid != userid)
        .count()
}

pub fn ipl(call: &mut Call) -> Lines {
    let guest = call.guest(&call.issuer.userid)?;
    let mut disk = None;
    if !call.operands.accept("CLear")
        && let Some(source) = call.operands.word()
    {
        let device = parse_device(source).ok_or_else(|| Error::NoSystem(source.into()))?;
        if !guest.devices.contains(&device) {
            return Err(Error::NoDevice(device));
        }
        disk = Some(ipl_options(call, device)?);
    }
    let userid = guest.userid;
    call.order(&call.issuer.userid, Order::Ipl { userid, disk })
}

fn ipl_options(call: &mut Call, device: u16) -> Result<DiskIpl> {
    let mut disk = DiskIpl {
        device,
        ..DiskIpl::default()
    };
    let is_loadparm = |word: &str| {
        word.len() <= DiskIpl::LOADPARM_BYTES
            && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '.')
    };
    loop {
        if call.operands.accept("LOADParm") {
            let parse = |word: &str| is_loadparm(word).then(|| word.into());
            disk.loadparm = call.operands.parsed(parse)?;
        } else if call.operands.accept("PARM") {
            // As Linux does with a PARM in capitals.
            disk.parm = call.operands.text()?.to_ascii_lowercase();
        } else if !call.operands.accept("CLear") {
            return Ok(disk);
        }
    }
}

/// The command runs with the other user's classes, not the issuer's.
pub fn on_behalf(call: &mut Call) -> Lines {
    let userid = call.target("C")?;
    call.operands.choice(&[("CMD", ())])?;
    run_as(call, userid)
}

fn run_as(call: &mut Call, userid: String) -> Lines {
    call.operands.peek().ok_or(Error::BadOperand)?;
    let is_vouched = call.has_class("C");
    let classes = call::user(&call.system.sample(None), &userid)?
        .classes
        .clone();
    table::dispatch(&mut Call {
        system: call.system,
        issuer: &Issuer {
            userid,
            classes,
            is_vouched,
        },
        as_given: call.as_given,
        operands: call.operands,
    })
}
