//! DEFINE, LINK and DETACH: changes to the machine of a guest that is logged on.

use crate::cp::Cp;
use crate::definition::check_machine;
use crate::engine::{Engine, Link};
use crate::links::Grant;
use crate::user::{Guest, Session};
use cp_control::{
    DiskDefinition, LinkMode, MachineDefinition, Medium, Others, Reconfiguration, Refusal,
    StorageLayout,
};
use cp_core::{GuestId, PAGE_BYTES};
use std::sync::atomic::Ordering::SeqCst;

const CONSOLE_DEVICE: u16 = 0x0009;
const BLOCK_BYTES: u64 = 512;
/// Beyond those of its directory entry. Each takes one of CP's file descriptors.
const MOST_ADDED_DISKS: usize = 32;
/// 64M, in which cpsim's Linux boots.
const LEAST_STORAGE_PAGES: u64 = 16384;

impl<L: Link> Guest<L> {
    /// With the increments that are in use as its initial storage.
    pub(crate) fn layout(&self) -> StorageLayout {
        let defined = self.machine.layout();
        if defined.initial == defined.total() {
            return defined;
        }
        let initial = self.assigned.len() as u64 * defined.increment();
        StorageLayout {
            initial,
            standby: defined.total() - defined.reserved - initial,
            ..defined
        }
    }

    /// Returns false if there is no such increment, or if only reserved ones are left.
    pub fn assign_increment(&mut self, number: u16, assign: bool) -> bool {
        let defined = self.machine.layout();
        let exists = (1..=defined.total() / defined.increment()).contains(&number.into());
        let is_new = assign && !self.assigned.contains(&number);
        if defined.initial == defined.total() || !exists || (is_new && self.layout().standby == 0) {
            return false;
        }
        match assign {
            true => self.assigned.insert(number),
            false => self.assigned.remove(&number),
        };
        true
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Access {
    Read,
    Write,
    /// To write even while another user does.
    Share,
}

impl Access {
    fn of(writable: bool, mode: LinkMode) -> Self {
        match (writable, mode.yields_to) {
            (false, _) => Self::Read,
            (true, Others::None) => Self::Share,
            (true, _) => Self::Write,
        }
    }
}

impl<E: Engine> Cp<E> {
    pub(crate) fn reconfigure(
        &mut self,
        id: GuestId,
        change: Reconfiguration,
    ) -> Result<(), Refusal> {
        let guest = self.running(id);
        guest.check_room()?;
        guest.is_reconfigured = true;
        match change {
            Reconfiguration::Storage(layout) => self.define_storage(id, layout),
            Reconfiguration::Cpus(cpus) => self.define_cpus(id, cpus),
            Reconfiguration::VirtualDisk { device, blocks } => self.define_disk(id, device, blocks),
            Reconfiguration::Link {
                owner,
                owner_device,
                device,
                writable,
                mode,
                is_vouched,
            } => {
                let (disk, allowed) = self.minidisk_for(id, &owner, owner_device, is_vouched)?;
                if Access::of(writable, mode) > allowed {
                    return Err(Refusal::LinkNotAllowed);
                }
                self.add_disk(
                    id,
                    DiskDefinition {
                        device,
                        writable,
                        link: mode,
                        ..disk
                    },
                )
            }
            Reconfiguration::Detach { device } => {
                let guest = self.running(id);
                guest.machine.disk(device).ok_or(Refusal::NoSuchDevice)?;
                if guest.ipl.as_ref().is_some_and(|ipl| ipl.device == device) {
                    return Err(Refusal::Failed("it was booted from that disk".into()));
                }
                guest.machine.disks.retain(|disk| disk.device != device);
                E::detach_disk(self, id, device);
                Ok(())
            }
        }
    }

    fn running(&mut self, id: GuestId) -> &mut Guest<E::Link> {
        self.guest_mut(id).expect("the guest is logged on")
    }

    fn define_storage(&mut self, id: GuestId, layout: StorageLayout) -> Result<(), Refusal> {
        let guest = self.running(id);
        let (now, max) = (guest.layout(), guest.machine.max_storage_pages);
        let min = LEAST_STORAGE_PAGES.min(max);
        if layout.initial < min || layout.total() > max {
            return Err(Refusal::OutOfRange { min, max });
        }
        let (layout, mut machine) = (layout.rounded(), guest.machine.clone());
        if now.initial < now.total()
            && (layout.initial, layout.total()) == (now.initial, now.total())
        {
            let initial = machine.storage_pages.min(layout.total() - layout.reserved);
            let standby = layout.total() - layout.reserved - initial;
            (guest.machine).set_layout(StorageLayout {
                initial,
                standby,
                ..layout
            });
            return Ok(());
        }
        machine.set_layout(layout);
        check_machine(&machine).map_err(|error| self.failure(&error))?;
        self.restart(id, machine)
    }

    fn define_cpus(&mut self, id: GuestId, cpus: u32) -> Result<(), Refusal> {
        let machine = &mut self.running(id).machine;
        if cpus < machine.cpus {
            let fewer = MachineDefinition {
                cpus,
                ..machine.clone()
            };
            return self.restart(id, fewer);
        }
        for address in std::mem::replace(&mut machine.cpus, cpus)..cpus {
            E::add_cpu(self, id, address);
        }
        Ok(())
    }

    /// A guest's V-DISKs of this kind together are at most as large as it may be itself.
    fn define_disk(&mut self, id: GuestId, device: u16, blocks: u64) -> Result<(), Refusal> {
        let machine = &self.running(id).machine;
        let defined = (machine.disks.iter())
            .filter(|disk| disk.medium == Medium::VDisk && disk.origin.is_none());
        let used: u64 = defined
            .map(|disk| disk.size_bytes / PAGE_BYTES as u64)
            .sum();
        let max = machine.max_storage_pages.saturating_sub(used);
        let pages = blocks.div_ceil(PAGE_BYTES as u64 / BLOCK_BYTES);
        if !(1..=max).contains(&pages) {
            return Err(Refusal::OutOfRange { min: 0, max });
        }
        self.defined_disks += 1;
        let disk = DiskDefinition {
            device,
            medium: Medium::VDisk,
            path: format!("/defined.{}", self.defined_disks).into(),
            size_bytes: pages * PAGE_BYTES as u64,
            writable: true,
            ..DiskDefinition::default()
        };
        self.add_disk(id, disk)
    }

    /// The disk, and what this user may do with it. CP has no passwords, so the directory
    /// must allow the link: to its owner, by a LINK statement, or by a password of ALL.
    fn minidisk_for(
        &self,
        id: GuestId,
        owner: &str,
        device: u16,
        is_vouched: bool,
    ) -> Result<(DiskDefinition, Access), Refusal> {
        let disks_of = |id| {
            self.user(id)
                .definition
                .machine
                .iter()
                .flat_map(|each| &each.disks)
        };
        let absent = self.absent_users.iter().find(|user| user.userid == owner);
        let owners: Vec<_> = match (self.find(owner), absent) {
            (Some(owner), _) => disks_of(owner).collect(),
            (None, Some(owner)) => owner.disks.iter().collect(),
            (None, None) => return Err(Refusal::NotInDirectory),
        };
        let is_named = |disk: &&DiskDefinition| {
            (disk.origin.as_ref())
                .is_some_and(|origin| origin.owner == owner && origin.device == device)
        };
        let disk = (owners.into_iter().find(|disk| disk.device == device))
            .or_else(|| disks_of(id).find(is_named))
            .filter(|disk| disk.medium != Medium::TDisk)
            .ok_or(Refusal::NoSuchDevice)?;
        let is_same = |own: &&DiskDefinition| own.origin.is_some() && own.origin == disk.origin;
        let is_trusted = is_vouched || owner == self.userid(id);
        let offered = match &disk.origin {
            _ if is_trusted => Some(Access::Share),
            Some(origin) if origin.anyone_shares => Some(Access::Share),
            Some(origin) if origin.anyone_writes => Some(Access::Write),
            Some(origin) if origin.anyone_reads => Some(Access::Read),
            _ => None,
        };
        let offered = offered.map(|access| if disk.writable { access } else { Access::Read });
        let own = (disks_of(id).filter(is_same)).map(|own| Access::of(own.writable, own.link));
        let allowed = own.chain(offered).max().ok_or(Refusal::LinkNotAllowed)?;
        Ok((disk.clone(), allowed))
    }

    fn add_disk(&mut self, id: GuestId, mut disk: DiskDefinition) -> Result<(), Refusal> {
        let defined = self.user(id).definition.machine.as_ref();
        let most = MOST_ADDED_DISKS + defined.map_or(0, |machine| machine.disks.len());
        let machine = &self.running(id).machine;
        let balloon = machine.balloon.map(|balloon| balloon.device);
        let mut others = (machine.cards.iter().copied())
            .chain(balloon)
            .chain([CONSOLE_DEVICE]);
        if machine.disk(disk.device).is_some() || others.any(|other| other == disk.device) {
            return Err(Refusal::DeviceExists);
        }
        if machine.disks.len() >= most {
            return Err(Refusal::Failed(format!("it can have {most} disks at most")));
        }
        E::identify(std::slice::from_mut(&mut disk)).map_err(|error| self.failure(&error))?;
        let (disk, outcome) = match self.grant_link(disk, (id, &[])) {
            Grant::AsAsked(disk) => (disk, Ok(())),
            Grant::ReadOnly(disk, other) => (disk, Err(Refusal::ForcedReadOnly(other))),
            Grant::Refused(other) => return Err(Refusal::NotLinked(other)),
        };
        E::attach_disk(self, id, &disk).map_err(|error| self.failure(&error))?;
        self.running(id).machine.disks.push(disk);
        outcome
    }

    pub(crate) fn failure(&self, error: &anyhow::Error) -> Refusal {
        Refusal::Failed(self.surroundings.explain(error))
    }

    /// Clears the guest and boots it in another machine. Its disks and its settings stay.
    fn restart(&mut self, id: GuestId, mut machine: MachineDefinition) -> Result<(), Refusal> {
        let before = self.sample_user(id, false);
        let Session {
            process,
            guest,
            logon_at,
            deadline,
        } = (self.user_mut(id).session.take()).expect("the guest is logged on");
        drop(process);
        // It lives on to the end, so that no disk loses its locks or its contents meanwhile.
        let old = guest.expect("it is a guest");
        let counters = self.storage.remove_guest(id);
        self.user_mut(id).counters += counters;
        E::end_guest(self, id);
        for disk in &mut machine.disks {
            (disk.file_id, disk.link.yields_to) = (old.link.file_id(disk.device), Others::None);
        }
        (machine.ipl, machine.memassist) = (old.ipl.clone(), old.memassist);
        let (process, guest) = match self.start_guest(id, machine) {
            Ok((process, guest)) => (process, Ok(guest)),
            Err(error) => (None, Err(self.failure(&error))),
        };
        let failure = guest.as_ref().err().cloned();
        let guest = guest.ok();
        self.user_mut(id).session = Some(Session {
            process,
            guest,
            logon_at,
            deadline,
        });
        if let Some(failure) = failure {
            self.logoff(id, true, "its new machine failed to start".into());
            return Err(failure);
        }
        self.user_mut(id).resets += 1;
        let guest = self.running(id);
        (guest.claim, guest.is_reconfigured) = (old.claim, true);
        let is_quick = old.area.flags().quick_dispatch.load(SeqCst);
        guest.area.flags().quick_dispatch.store(is_quick, SeqCst);
        let size = guest.machine.storage_pages;
        self.storage
            .set_reserved(id, before.reserved_pages.min(size));
        self.storage.set_cap(id, before.cap_pages);
        self.offer_essa(id);
        self.shortage.look_again();
        Ok(())
    }
}
