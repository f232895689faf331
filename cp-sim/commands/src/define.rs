//! DEFINE, LINK and DETACH, which change the issuer's machine until it logs off.

use crate::call::{ANY, Call};
use crate::error::{Error, Lines, Result};
use crate::operands::parse_device;
use crate::storage;
use crate::units::{parse_digits, parse_size};
use cp_control::{LinkMode, MachineReport, Others, Reconfiguration, Refusal, StorageLayout};
use std::ops::RangeInclusive;

const RESET: &str = "Storage cleared - system reset.";
const PAGES_PER_MIB: u64 = 256;
/// Sums of sizes up to this cannot overflow.
const MOST_PAGES: u64 = 1 << 40;

pub fn storage(call: &mut Call) -> Lines {
    let userid = &call.issuer.userid;
    let (report, resets) = (call.machine(userid)?, call.guest(userid)?.resets);
    let layout = read_layout(call, &report)?;
    if layout.total() > report.machine.max_storage_pages {
        return Err(Error::ExceedsMaximum);
    }
    call.reconfigure(Reconfiguration::Storage(layout))?;
    let mut lines = storage::query_virtual(call)?;
    lines.extend((call.guest(userid)?.resets > resets).then(|| RESET.into()));
    Ok(lines)
}

fn whole_megabytes(word: &str) -> Option<u64> {
    let pages = if word == "0" {
        Some(0)
    } else {
        parse_size(word)
    };
    Some(pages?.min(MOST_PAGES).next_multiple_of(PAGES_PER_MIB))
}

fn read_layout(call: &mut Call, report: &MachineReport) -> Result<StorageLayout> {
    let (now, most) = (report.machine.layout(), report.machine.max_storage_pages);
    let operands = &mut call.operands;
    operands.peek().ok_or(Error::BadOperand)?;
    let (mut initial, mut standby, mut reserved, mut increment) = (None, None, None, None);
    let mut takes_the_rest = false;
    while operands.peek().is_some() {
        if operands.accept("MAXimum") {
            initial = Some(most);
        } else if operands.accept("INItial") {
            initial = Some(report.directory_pages);
        } else if operands.accept("STANDBY") {
            takes_the_rest = operands.accept("REMainder");
            standby = Some(if takes_the_rest {
                0
            } else {
                operands.parsed(whole_megabytes)?
            });
        } else if operands.accept("RESERVED") {
            reserved = Some(operands.parsed(whole_megabytes)?);
        } else if operands.accept("INCrement") {
            increment = Some(operands.parsed(whole_megabytes)?);
        } else if operands.accept("CONFIGuration") {
            let mut end = 0;
            while let Some(extent) = operands.word() {
                let (start, size) = extent.split_once('.').ok_or(Error::BadOperand)?;
                if whole_megabytes(start).ok_or(Error::BadOperand)? != end {
                    return Err(Error::NotHere("Storage cannot have gaps"));
                }
                end += whole_megabytes(size).ok_or(Error::BadOperand)?;
            }
            initial = Some(end);
        } else {
            operands.accept("AS");
            initial = Some(operands.parsed(whole_megabytes)?);
        }
    }
    // Without a new size, what becomes standby comes out of what is reserved, and the reverse.
    let offline = (now.total() - now.initial) * u64::from(initial.is_none());
    let mut layout = StorageLayout {
        initial: initial.unwrap_or(now.initial),
        standby: standby.unwrap_or(offline.saturating_sub(reserved.unwrap_or(now.reserved))),
        reserved: reserved.unwrap_or(0),
    };
    if takes_the_rest {
        layout.standby = most.saturating_sub(layout.total());
    }
    layout.reserved = reserved.unwrap_or(offline.saturating_sub(layout.standby));
    if increment.is_some_and(|pages| pages != layout.increment()) {
        return Err(Error::NotHere(
            "The increment follows from the size, and cannot be chosen",
        ));
    }
    Ok(layout)
}

/// Reads `1`, `1-3` or `1 2 3`, in hexadecimal. The addresses must follow each other.
fn cpu_addresses(call: &mut Call) -> Result<RangeInclusive<u32>> {
    let parse = |word: &str| {
        let (first, last) = word.split_once('-').unwrap_or((word, word));
        let address = |text| Some(parse_digits(text, 16).filter(|n| *n < 64)? as u32);
        Some(address(first)?..=address(last)?).filter(|range| !range.is_empty())
    };
    let mut addresses = call.operands.parsed(parse)?;
    while let Some(next) = call.operands.peek().and_then(parse) {
        if *next.start() != addresses.end() + 1 {
            return Err(CONSECUTIVE);
        }
        call.operands.word();
        addresses = *addresses.start()..=*next.end();
    }
    Ok(addresses)
}

const CONSECUTIVE: Error = Error::NotHere("CPU addresses must follow each other from 00");

pub fn cpu(call: &mut Call) -> Lines {
    call.operands.accept("AS");
    let addresses = cpu_addresses(call)?;
    if call.operands.accept("TYPE") {
        call.operands.choice(&[("CP|IFL", ())])?;
    }
    let machine = call.own_machine()?.machine;
    match *addresses.start() {
        first if first < machine.cpus => return Err(Error::CpuExists(first)),
        _ if *addresses.end() >= machine.max_cpus => {
            return Err(Error::TooManyCpus(machine.max_cpus));
        }
        first if first > machine.cpus => return Err(CONSECUTIVE),
        _ => call.reconfigure(Reconfiguration::Cpus(addresses.end() + 1))?,
    };
    Ok(addresses
        .map(|address| format!("CPU {address:02X} defined"))
        .collect())
}

pub fn detach_cpu(call: &mut Call) -> Lines {
    let cpus = call.machine(&call.issuer.userid)?.machine.cpus;
    let addresses = match call.operands.accept("ALL") {
        true => 1..=(cpus - 1).max(1),
        false => cpu_addresses(call)?,
    };
    match (*addresses.start(), *addresses.end()) {
        (_, last) if last >= cpus => return Err(Error::NoCpu(last)),
        (0, _) => return Err(Error::NotHere("The base CPU cannot be detached")),
        (_, last) if last + 1 < cpus => return Err(CONSECUTIVE),
        (first, _) => call.reconfigure(Reconfiguration::Cpus(first))?,
    };
    let lines = addresses.map(|address| format!("CPU {address:02X} detached"));
    Ok(lines.chain([RESET.into()]).collect())
}

pub fn virtual_disk(call: &mut Call) -> Lines {
    call.operands.accept("AS");
    let device = call.operands.device()?;
    call.operands.accept("BLK");
    let blocks = call.operands.parsed(|word| parse_digits(word, 10))?;
    (call.reconfigure(Reconfiguration::VirtualDisk { device, blocks })).map_err(
        |error| match error {
            Error::Refused(_, refusal @ Refusal::DeviceExists) => Error::NotAdded(device, refusal),
            other => other,
        },
    )?;
    Ok(vec![format!("DASD {device:04X} DEFINED")])
}

/// Whether it writes, and on what terms.
fn link_mode(word: &str) -> Option<(bool, LinkMode)> {
    let (bars, access) = match word.split_at_checked(1)? {
        ("S", access @ ("R" | "W" | "M")) => (Others::Writers, access),
        ("E", access @ ("R" | "W")) => (Others::Any, access),
        _ => (Others::None, word),
    };
    let yields_to = match access {
        "RR" | "MW" => Others::None,
        "R" | "M" | "MR" => Others::Writers,
        "W" | "WR" => Others::Any,
        _ => return None,
    };
    let or_read = matches!(access, "WR" | "MR");
    Some((
        !access.starts_with('R'),
        LinkMode {
            yields_to,
            bars,
            or_read,
        },
    ))
}

pub fn link(call: &mut Call) -> Lines {
    call.operands.accept("To");
    let owner = call.target(ANY)?;
    let owner_device = call.operands.device()?;
    call.operands.accept("As");
    let device = call.operands.device()?;
    let usual = if owner == call.issuer.userid {
        "W"
    } else {
        "R"
    };
    let given = call.operands.peek().and_then(link_mode);
    let (writable, mode) = given.or(link_mode(usual)).expect("both are modes");
    // What is left is a password, which CP neither keeps nor repeats.
    while call.operands.word().is_some() {}
    let change = Reconfiguration::Link {
        owner: owner.clone(),
        owner_device,
        device,
        writable,
        mode,
        is_vouched: call.issuer.is_vouched,
    };
    call.machine(&call.issuer.userid)?;
    call.reconfigure(change).map_err(|error| match error {
        Error::Refused(_, Refusal::NotLoggedOn) => Error::Refused(owner, Refusal::NotInDirectory),
        Error::Refused(_, Refusal::ForcedReadOnly(other)) => Error::ForcedReadOnly(device, other),
        Error::Refused(_, refusal) => Error::NotLinked(owner, owner_device, refusal),
        other => other,
    })
}

pub fn detach(call: &mut Call) -> Lines {
    call.operands.accept("Virtual");
    let machine = call.machine(&call.issuer.userid)?.machine;
    let mut devices = std::collections::BTreeSet::new();
    call.operands.peek().ok_or(Error::BadDevice)?;
    while let Some(word) = call.operands.word() {
        let (first, last) = word.split_once('-').unwrap_or((word, word));
        let (first, last) = parse_device(first)
            .zip(parse_device(last))
            .ok_or(Error::BadDevice)?;
        if (machine.cards.iter()).any(|card| (first..=last).contains(card)) {
            return Err(Error::NotHere("Only disks and CPUs can be detached"));
        }
        let disks = machine.disks.iter().map(|disk| disk.device);
        let found: Vec<_> = disks
            .filter(|device| (first..=last).contains(device))
            .collect();
        if found.is_empty() {
            return Err(Error::NoDevice(first));
        }
        devices.extend(found);
    }
    let detach_one = |device| {
        call.reconfigure(Reconfiguration::Detach { device })?;
        Ok(format!("DASD {device:04X} DETACHED"))
    };
    devices.into_iter().map(detach_one).collect()
}
