//! Link modes: which disks a guest gets, beside those who have them already.

use crate::cp::Cp;
use crate::engine::Engine;
use cp_control::{DiskDefinition, HeldLink, LinkKind, Others};
use cp_core::GuestId;

fn overlap(one: &DiskDefinition, other: &DiskDefinition) -> bool {
    let end = |disk: &DiskDefinition| disk.offset_bytes.saturating_add(disk.size_bytes);
    one.offset_bytes < end(other)
        && other.offset_bytes < end(one)
        && one.file_id == other.file_id
        && (one.file_id.is_some() || one.path == other.path)
}

fn includes(others: Others, writes: bool) -> bool {
    others == Others::Any || (others == Others::Writers && writes)
}

/// What about the link that is `held` keeps the one that is `wanted` from being granted.
fn obstacle(wanted: &DiskDefinition, held: &DiskDefinition) -> Option<LinkKind> {
    let mode = wanted.link;
    if includes(held.link.bars, wanted.writable) {
        Some(match held.link.bars {
            Others::Any => LinkKind::Exclusive,
            _ => LinkKind::Stable,
        })
    } else if includes(mode.yields_to, held.writable) || includes(mode.bars, held.writable) {
        Some(match held.writable {
            true => LinkKind::Write,
            false => LinkKind::Read,
        })
    } else {
        None
    }
}

pub(crate) enum Grant {
    AsAsked(DiskDefinition),
    ReadOnly(DiskDefinition, HeldLink),
    Refused(HeldLink),
}

fn grant(mut wanted: DiskDefinition, held: &[(&str, &DiskDefinition)]) -> Grant {
    let in_the_way = |wanted: &DiskDefinition| {
        held.iter().find_map(|(userid, disk)| {
            obstacle(wanted, disk).map(|kind| HeldLink {
                userid: (*userid).into(),
                device: disk.device,
                kind,
            })
        })
    };
    let Some(other) = in_the_way(&wanted) else {
        return Grant::AsAsked(wanted);
    };
    (wanted.writable, wanted.link.yields_to) = (false, Others::None);
    match wanted.link.or_read && in_the_way(&wanted).is_none() {
        true => Grant::ReadOnly(wanted, other),
        false => Grant::Refused(other),
    }
}

fn shortfall(device: u16, outcome: &str, other: &HeldLink) -> String {
    let kind = match other.kind {
        LinkKind::Read => "a read",
        LinkKind::Write => "a write",
        LinkKind::Stable => "a stable",
        LinkKind::Exclusive => "an exclusive",
    };
    format!(
        "{device:04X} is {outcome}, because {} has {kind} link to it, as {:04X}",
        other.userid, other.device
    )
}

impl<E: Engine> Cp<E> {
    /// Returns the disks that the guest gets, and a line for each that falls short.
    pub(crate) fn grant_links(
        &self,
        id: GuestId,
        wanted: Vec<DiskDefinition>,
    ) -> (Vec<DiskDefinition>, Vec<String>) {
        let (mut granted, mut shortfalls) = (Vec::new(), Vec::new());
        for disk in wanted {
            let device = disk.device;
            match self.grant_link(disk, (id, &granted)) {
                Grant::AsAsked(disk) => granted.push(disk),
                Grant::ReadOnly(disk, other) => {
                    granted.push(disk);
                    shortfalls.push(shortfall(device, "read-only", &other));
                }
                Grant::Refused(other) => shortfalls.push(shortfall(device, "not linked", &other)),
            }
        }
        (granted, shortfalls)
    }

    /// `own`: the disks of a guest that is not logged on yet.
    pub(crate) fn grant_link(
        &self,
        disk: DiskDefinition,
        own: (GuestId, &[DiskDefinition]),
    ) -> Grant {
        let disks_of = |id: &GuestId| Some((*id, &self.user(*id).guest()?.machine.disks[..]));
        let held: Vec<_> = (self.logged_on.iter().filter_map(disks_of).chain([own]))
            .flat_map(|(id, disks)| disks.iter().map(move |held| (self.userid(id), held)))
            .filter(|(_, held)| overlap(&disk, held))
            .collect();
        grant(disk, &held)
    }
}
