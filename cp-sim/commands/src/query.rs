//! Queries about users and CP itself, most of which the guest kernel sends.

use crate::call::{self, Call, columns, logged_on};
use crate::error::Lines;

fn answer(call: &Call, lines: &[&str]) -> Lines {
    call.operands.end()?;
    Ok(lines.iter().map(ToString::to_string).collect())
}

/// Linux reads the device number at offset 5, and crashes unless it finds `SUBCHANNEL =`.
pub fn console(call: &mut Call) -> Lines {
    answer(
        call,
        &[
            "CONS 0009 DISCONNECTED   TERM START",
            "     0009 SUBCHANNEL = 0000",
        ],
    )
}

/// The word CONMODE would make Linux choose a 3215 or 3270 console, and there is only SCLP.
pub fn terminal(call: &mut Call) -> Lines {
    answer(
        call,
        &["LINEND  OFF, LINEDEL OFF, CHARDEL OFF, ESCAPE  OFF, TABCHAR OFF"],
    )
}

pub fn set_terminal(call: &mut Call) -> Lines {
    if call.operands.accept("AUTOCR") {
        call.operands.switch()?;
    } else {
        call.operands.choice(&[("CONMode", ())])?;
        call.operands.choice(&[("3215", ())])?;
    }
    answer(call, &[])
}

pub fn cplevel(call: &mut Call) -> Lines {
    let emulator = concat!("Emulated by cpsim ", env!("CARGO_PKG_VERSION"));
    answer(
        call,
        &[
            "z/VM Version 5 Release 4.0, service level 0000 (64-bit)",
            emulator,
        ],
    )
}

pub fn userid(call: &mut Call) -> Lines {
    answer(call, &[&format!("{:<8} AT CPSIM", call.issuer.userid)])
}

pub fn privclass(call: &mut Call) -> Lines {
    let heading = format!("Privilege classes for user {}", call.issuer.userid);
    answer(
        call,
        &[
            &heading,
            &format!("       Currently: {}", call.issuer.classes),
        ],
    )
}

pub fn names(call: &mut Call) -> Lines {
    let sample = call.sample_at_end()?;
    let entries: Vec<_> = logged_on(&sample)
        .map(|user| disconnected(&user.userid))
        .collect();
    Ok(columns(&entries, 4, " , "))
}

pub fn user(call: &mut Call) -> Lines {
    let userid = call.operands.parsed(|word| Some(word.to_owned()))?;
    let sample = call.sample_at_end()?;
    if userid != call.issuer.userid {
        call::user(&sample, &userid)?;
    }
    Ok(vec![disconnected(&userid)])
}

fn disconnected(userid: &str) -> String {
    format!("{userid:<8} - DSC")
}
