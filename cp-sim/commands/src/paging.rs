//! Level 7's aging list, and the settings of paging.

use crate::call::{Call, SYSTEM, refused};
use crate::error::{Error, Lines, Result};
use crate::units::{megabytes, parse_digits, parse_percent, parse_size};
use cp_control::{AgeList, AgeListSize, Order, Refusal};

fn age_list(call: &Call) -> Result<AgeList> {
    (call.system.report().age_list).ok_or(Error::NotHere("Only system.level 7 has an aging list"))
}

pub fn query_age_list(call: &mut Call) -> Lines {
    let (storage, list) = (call.sample_at_end()?.storage, age_list(call)?);
    let target = list.target_pages(storage.frames);
    let amount = |pages: u64| format!("{:>10}K ({})", pages * 4, megabytes(pages));
    let share = 100.0 * target as f64 / storage.frames as f64;
    let yes_no = |on| if on { "Yes" } else { "No" };
    Ok(vec![
        format!(
            "Target size     = {}    {share:.1}% of pageable storage",
            amount(target)
        ),
        format!("In use          = {}", amount(storage.aging_pages)),
        format!("Early writes    = {}", yes_no(list.early_writes)),
        "Sizing          = Variable".into(),
        format!("Keep slot       = {}", yes_no(list.keep_slot)),
    ])
}

pub fn set_age_list(call: &mut Call) -> Lines {
    let mut list = age_list(call)?;
    let max = call.system.sample(None).storage.frames * AgeList::MOST_PERMILLE / 1000;
    let (operands, yes_no) = (&mut call.operands, [("Yes", true), ("No", false)]);
    operands.peek().ok_or(Error::BadOperand)?;
    loop {
        if operands.accept("SIZE") {
            list.size = operands.parsed(|word| match parse_percent(word) {
                Some(permille @ 1..=AgeList::MOST_PERMILLE) => {
                    Some(AgeListSize::Permille(permille))
                }
                _ => parse_size(word).map(AgeListSize::Pages),
            })?;
            if matches!(list.size, AgeListSize::Pages(pages) if !(1..=max).contains(&pages)) {
                return Err(refused(SYSTEM, Refusal::OutOfRange { min: 1, max }));
            }
        } else if operands.accept("EARLYWrites") {
            list.early_writes = operands.choice(&yes_no)?;
        } else if operands.accept("KEEPSlot") {
            list.keep_slot = operands.choice(&yes_no)?;
        } else {
            call.order(SYSTEM, Order::SetAgeList(list))?;
            return query_age_list(call);
        }
    }
}

pub fn query(call: &mut Call) -> Lines {
    let has_aliases = call.sample_at_end()?.devices.overlap > 1;
    Ok(vec![format!(
        "PAGING_ALIAS: {} PAGING_HPF: OFF WARNING: {}%",
        crate::units::on_off(has_aliases),
        call.system.report().paging_warning_percent
    )])
}

pub fn set_warning(call: &mut Call) -> Lines {
    let percent = call.operands.parsed(|word| {
        parse_digits(word.strip_suffix('%').unwrap_or(word), 10).filter(|n| (1..=100).contains(n))
    })?;
    call.order(SYSTEM, Order::SetPagingWarning { percent })?;
    query(call)
}
