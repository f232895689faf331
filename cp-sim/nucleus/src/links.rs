//! Link modes: which disks a guest gets, beside those who have them already.

use crate::cp::Cp;
use crate::engine::Engine;
use cp_control::{DiskDefinition, Others};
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
fn obstacle(wanted: &DiskDefinition, held: &DiskDefinition) -> Option<&'static str> {
    let mode = wanted.link;
    if includes(held.link.bars, wanted.writable) {
        Some(if held.link.bars == Others::Any {
            "an exclusive"
        } else {
            "a stable"
        })
    } else if includes(mode.yields_to, held.writable) || includes(mode.bars, held.writable) {
        Some(if held.writable { "a write" } else { "a read" })
    } else {
        None
    }
}

/// The link as it is granted, and why that is less than was asked for.
fn grant(
    mut wanted: DiskDefinition,
    held: &[(&str, &DiskDefinition)],
) -> (Option<DiskDefinition>, Option<String>) {
    let refusal = |wanted: &DiskDefinition| {
        held.iter().find_map(|(userid, disk)| {
            let kind = obstacle(wanted, disk)?;
            Some(format!(
                "{userid} has {kind} link to it, as {:04X}",
                disk.device
            ))
        })
    };
    let Some(cause) = refusal(&wanted) else {
        return (Some(wanted), None);
    };
    (wanted.writable, wanted.link.yields_to) = (false, Others::None);
    let device = wanted.device;
    if wanted.link.or_read && refusal(&wanted).is_none() {
        (
            Some(wanted),
            Some(format!("{device:04X} is read-only, because {cause}")),
        )
    } else {
        (
            None,
            Some(format!("{device:04X} is not linked, because {cause}")),
        )
    }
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
            let (link, shortfall) = self.grant_link(disk, (id, &granted));
            granted.extend(link);
            shortfalls.extend(shortfall);
        }
        (granted, shortfalls)
    }

    /// `own`: the disks of a guest that is not logged on yet.
    pub(crate) fn grant_link(
        &self,
        disk: DiskDefinition,
        own: (GuestId, &[DiskDefinition]),
    ) -> (Option<DiskDefinition>, Option<String>) {
        let disks_of = |id: &GuestId| Some((*id, &self.user(*id).guest()?.machine.disks[..]));
        let held: Vec<_> = (self.logged_on.iter().filter_map(disks_of).chain([own]))
            .flat_map(|(id, disks)| disks.iter().map(move |held| (self.userid(id), held)))
            .filter(|(_, held)| overlap(&disk, held))
            .collect();
        grant(disk, &held)
    }
}
