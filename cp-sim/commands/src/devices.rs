//! Queries about devices, real and virtual.

use crate::call::Call;
use crate::error::{Error, Lines};
use crate::operands::parse_device;
use crate::{processors, query, storage};
use cp_control::{DiskDefinition, MachineDefinition, Medium};
use std::collections::{BTreeMap, HashSet};

const BLOCK_BYTES: u64 = 512;
/// That of the first volume of minidisks, beyond those of paging space.
const FIRST_REAL_DEVICE: usize = 0x2000;

fn volume(disk: &DiskDefinition) -> &str {
    let named = disk
        .origin
        .as_ref()
        .and_then(|origin| origin.volume.as_deref());
    match disk.medium {
        Medium::VDisk => "(VDSK)",
        Medium::TDisk => "(TEMP)",
        Medium::Image => named.unwrap_or("(FILE)"),
    }
}

/// Every disk is one of fixed blocks to the guest.
fn disk_line(disk: &DiskDefinition) -> String {
    let access = if disk.writable { "R/W" } else { "R/O" };
    let real = if disk.medium == Medium::VDisk {
        "VDSK"
    } else {
        "FILE"
    };
    format!(
        "DASD {:04X} 9336 {:<6} {access} {:>10} BLK ON DASD  {real}",
        disk.device,
        volume(disk),
        disk.size_bytes / BLOCK_BYTES
    )
}

fn disk_lines(machine: &MachineDefinition) -> Vec<String> {
    let mut lines: Vec<_> = machine.disks.iter().map(disk_line).collect();
    lines.sort();
    lines
}

fn card_lines(machine: &MachineDefinition) -> Vec<String> {
    let line = |device| format!("OSA  {device:04X} ON NIC  {device:04X}  TYPE VIRTIO");
    machine.cards.iter().map(line).collect()
}

pub fn virtual_disks(call: &mut Call) -> Lines {
    Ok(disk_lines(&call.own_machine()?.machine))
}

pub fn virtual_cards(call: &mut Call) -> Lines {
    Ok(card_lines(&call.own_machine()?.machine))
}

pub fn virtual_all(call: &mut Call) -> Lines {
    let machine = call.own_machine()?.machine;
    let mut lines = storage::query_virtual(call)?;
    lines.extend(processors::cpu_lines(machine.cpus));
    lines.extend(query::console(call)?);
    lines.extend(disk_lines(&machine).into_iter().chain(card_lines(&machine)));
    Ok(lines)
}

pub fn virtual_device(call: &mut Call) -> Lines {
    let Some(word) = call.operands.word() else {
        return virtual_all(call);
    };
    let device = parse_device(word).ok_or_else(|| Error::InvalidOption(word.into()))?;
    let number = format!(" {device:04X} ");
    let mut lines = virtual_all(call)?;
    lines.retain(|line| line.get(4..10) == Some(&number));
    if lines.is_empty() {
        return Err(Error::NoDevice(device));
    }
    Ok(lines)
}

/// The volumes that hold minidisks of the guests that are logged on, with the links to each.
pub fn real_disks(call: &mut Call) -> Lines {
    if !call.has_class("B") {
        return virtual_disks(call);
    }
    call.operands.accept("ACTive|ALL");
    call.operands.end()?;
    let machines = call.machines()?;
    let disks = machines
        .iter()
        .flat_map(|(_, report)| &report.machine.disks);
    let mut links = BTreeMap::new();
    for name in disks.map(volume).filter(|name| !name.starts_with('(')) {
        *links.entry(name).or_insert(0) += 1;
    }
    let line =
        |(device, (name, links))| format!("DASD {device:04X} CP SYSTEM {name:<6} {links:>3}");
    let paging = (0..call.system.sample(None).devices.paging_volumes.into()).map(|index| {
        let (device, name) = (
            storage::FIRST_PAGING_DEVICE + index,
            storage::paging_volume(index),
        );
        format!("DASD {device:04X} CP OWNED  {name}   0")
    });
    Ok(paging
        .chain((FIRST_REAL_DEVICE..).zip(links).map(line))
        .collect())
}

pub fn minidisk(call: &mut Call) -> Lines {
    let userid = match call.operands.accept("USERid") {
        true => call.target("B")?,
        false => call.issuer.userid.clone(),
    };
    let device = call.operands.device()?;
    let has_location = call.operands.accept("LOCation");
    call.operands.end()?;
    let machine = call.machine(&userid)?.machine;
    let disk = machine.disk(device).ok_or(Error::NoDevice(device))?;
    let origin = disk.origin.as_ref();
    let (owner, owner_device) = origin.map_or((&userid, device), |each| (&each.owner, each.device));
    let mut heading = "TargetID Tdev OwnerID  Odev".to_owned();
    let mut row = format!("{userid:<8} {device:04X} {owner:<8} {owner_device:04X}");
    if has_location {
        let [start, size] = [disk.offset_bytes, disk.size_bytes].map(|bytes| bytes / BLOCK_BYTES);
        heading += " Dtype Vol-ID Rdev   StartLoc       Size";
        row += &format!(" 9336  {:<6} ---- {start:>10} {size:>10}", volume(disk));
    }
    Ok(vec![heading, row])
}

/// Without class B, only the issuer's own.
pub fn disks_in_storage(call: &mut Call) -> Lines {
    let named = call
        .operands
        .accept("USERid")
        .then(|| call.target("B"))
        .transpose()?;
    call.operands.end()?;
    let wanted = named.or_else(|| (!call.has_class("B")).then(|| call.issuer.userid.clone()));
    let (mut lines, mut seen) = (Vec::new(), HashSet::new());
    for (userid, report) in call.machines()? {
        let is_wanted = wanted.as_ref().is_none_or(|wanted| *wanted == userid);
        for disk in report.machine.disks {
            if is_wanted && disk.medium == Medium::VDisk && seen.insert(disk.path) {
                let (owner, device) = (disk.origin).map_or((userid.clone(), disk.device), |each| {
                    (each.owner, each.device)
                });
                let blocks = disk.size_bytes / BLOCK_BYTES;
                lines.push(format!("VDISK {owner:<8} {device:04X} {blocks:>8} BLK"));
            }
        }
    }
    if lines.is_empty() {
        lines.push("No VDISKs exist".into());
    }
    Ok(lines)
}

pub fn switches(call: &mut Call) -> Lines {
    let options = "ALL|DETails|ACCesslist|ACTive|PROmiscuous|CONtroller";
    while call.operands.accept(options) {}
    call.answer(&["No VSWITCHes exist; each guest's card leads to the host"])
}
