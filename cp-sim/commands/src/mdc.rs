//! The minidisk cache.

use crate::call::{Call, SYSTEM, refused};
use crate::error::{Error, Lines};
use crate::units::{megabytes, on_off, percent};
use cp_control::{Limits, Order, Refusal, Tier};

pub fn query(call: &mut Call) -> Lines {
    let sample = call.sample_at_end()?;
    let (mdc, storage) = (sample.mdc, sample.storage);
    let tier = |name, limits: Limits, used, total| {
        format!(
            "{name} MDC min={} max={}, usage={}%, bias=1.00",
            megabytes(limits.min_pages),
            megabytes(limits.max_pages),
            percent(used, total)
        )
    };
    Ok(vec![
        format!("Minidisk cache {} for system", on_off(mdc.on)),
        tier(
            "Storage",
            mdc.storage_limits,
            mdc.storage_pages,
            storage.frames,
        ),
        tier(
            "Xstore",
            mdc.xstor_limits,
            mdc.xstor_pages,
            storage.xstor_pages,
        ),
    ])
}

pub fn set_system(call: &mut Call) -> Lines {
    let order = if call.operands.accept("FLUSH") {
        Order::FlushMdc
    } else {
        Order::SetMdc {
            on: call.operands.switch()?,
        }
    };
    call.order(SYSTEM, order)
}

pub fn set_storage(call: &mut Call) -> Lines {
    set_limits(call, Tier::Storage)
}

pub fn set_xstore(call: &mut Call) -> Lines {
    set_limits(call, Tier::Xstor)
}

fn set_limits(call: &mut Call, tier: Tier) -> Lines {
    let limits = Limits {
        min_pages: call.operands.size_pages()?,
        max_pages: call.operands.size_pages()?,
    };
    if limits.min_pages > limits.max_pages {
        return Err(Error::BadOperand);
    }
    let storage = call.sample_at_end()?.storage;
    let max = match tier {
        Tier::Storage => storage.frames,
        Tier::Xstor => storage.xstor_pages,
    };
    if limits.min_pages > max {
        return Err(refused(SYSTEM, Refusal::OutOfRange { min: 0, max }));
    }
    call.order(SYSTEM, Order::SetMdcLimits { tier, limits })
}

pub fn set_minidisk(call: &mut Call) -> Lines {
    let on = call.operands.switch()?;
    let userid = if call.operands.accept("USERid") {
        call.target("B")?
    } else {
        call.issuer.userid.clone()
    };
    let device = call.operands.device()?;
    let outcome = call.order(
        &userid.clone(),
        Order::SetMinidiskCache { userid, device, on },
    );
    outcome.map_err(|error| match error {
        Error::Refused(_, Refusal::NoSuchDevice) => Error::NoDevice(device),
        other => other,
    })
}
