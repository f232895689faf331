//! SET and QUERY MEMASSIST.

use crate::call::{self, Call, SYSTEM, guests};
use crate::error::{Error, Lines, Result};
use crate::units::on_off;
use cp_control::{EssaKind, Order, Sample, UserSample};

/// An issuer that is no guest, such as the operator, sees every guest if it has class B.
pub fn query(call: &mut Call) -> Lines {
    call.operands.accept("FOR");
    let unnamed = call.operands.peek().is_none();
    let userid = target(call)?;
    let sample = call.system.sample(None);
    let shown = match call::guest(&sample, &userid) {
        Err(_) if unnamed && call.has_class("B") => guests(&sample).collect(),
        guest => vec![guest?],
    };
    let mut lines = vec![
        format!("ALL USERS SET - {}", on_off(sample.memassist)),
        String::new(),
        "USER      SETTING   STATUS".into(),
    ];
    lines.extend(shown.into_iter().map(|guest| row(&sample, guest)));
    Ok(lines)
}

fn row(sample: &Sample, guest: &UserSample) -> String {
    let assist = guest.memassist;
    let wanted = assist.setting && sample.memassist;
    let pending_off = assist.enabled && !wanted;
    let setting = match (assist.setting, sample.memassist) {
        (true, false) => "(ON)",
        _ => on_off(wanted || pending_off),
    };
    let mut status = String::from(if assist.active { "ACTIVE" } else { "INACTIVE" });
    if pending_off {
        status += ",PENDING OFF";
    }
    if assist.enabled && sample.essa == EssaKind::Simulated {
        status += ",SIMULATED";
    }
    format!("{:<9} {setting:<9} {status}", guest.userid)
}

pub fn set(call: &mut Call) -> Lines {
    let on = call.operands.switch()?;
    call.operands.accept("FOR");
    if call.has_class("B") && call.operands.accept("ALL") {
        return call.order(SYSTEM, Order::SetMemassist { userid: None, on });
    }
    let userid = target(call)?;
    call.order(
        &userid.clone(),
        Order::SetMemassist {
            userid: Some(userid),
            on,
        },
    )
}

fn target(call: &mut Call) -> Result<String> {
    if call.operands.accept("USER") && call.operands.peek().is_none() {
        return Err(Error::BadUserid);
    }
    call.target_or_issuer("B")
}
