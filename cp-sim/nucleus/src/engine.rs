//! What differs between real guests and modelled ones.

use crate::{Cp, Process, Recorder};
use anyhow::Result;
use cp_control::{
    ClockRequest, DiskDefinition, MachineDefinition, Reply, SavedSystemRequest, WorkloadRequest,
};
use cp_core::{Backing, GuestId, Micros};
use cp_link::{GuestArea, ToGuest};

pub trait Engine: Sized {
    type Backing: Backing;
    type Link: Link;

    /// The most real storage, and the most xstor, that a system can have.
    fn max_storage_pages() -> u64;

    /// Fills in `file_id`, so that an image is known by any of its names.
    fn identify(_disks: &mut [DiskDefinition]) -> Result<()> {
        Ok(())
    }

    fn start_guest(
        cp: &mut Cp<Self>,
        id: GuestId,
        machine: &MachineDefinition,
    ) -> Result<Started<Self::Link>>;

    /// Gives a running guest a disk that CP has granted.
    fn attach_disk(cp: &mut Cp<Self>, id: GuestId, disk: &DiskDefinition) -> Result<()>;

    fn detach_disk(cp: &mut Cp<Self>, id: GuestId, device: u16);

    fn add_cpu(cp: &mut Cp<Self>, id: GuestId, address: u32);

    /// The guest has stopped, and CP has taken back its frames.
    fn end_guest(cp: &mut Cp<Self>, id: GuestId);

    /// The backing keeps the clock and the traces, because it sees CP change a page.
    fn now(backing: &Self::Backing) -> Micros;

    fn recorder(backing: &mut Self::Backing, id: GuestId) -> &mut Recorder;

    fn processors(&self) -> u32;

    fn cp_cpu_s(&self) -> f64;

    /// Since the user's logon.
    fn user_cpu_s(&self, id: GuestId, pid: Option<u32>) -> f64;

    fn steer_clock(_cp: &mut Cp<Self>, _request: ClockRequest) -> Reply {
        Reply::Refused {
            error: "only the model engine's clock can be paused or hurried".into(),
        }
    }

    fn saved_system(_cp: &mut Cp<Self>, _request: SavedSystemRequest) -> Reply {
        Reply::Refused {
            error: "only the live engine has saved systems".into(),
        }
    }

    /// The pages that CP has saved although their guest had freed them, if that is known.
    fn stolen_dead(_backing: &Self::Backing) -> Option<u64> {
        None
    }

    fn workload(_cp: &mut Cp<Self>, _request: WorkloadRequest) -> Reply {
        Reply::Refused {
            error: "only the model engine has a workload of its own".into(),
        }
    }
}

/// CP's end of its connection to one guest.
pub trait Link {
    /// False if there is no room for the notice now.
    fn try_send(&mut self, notice: &ToGuest) -> bool;

    /// Whether reads of this disk go through the minidisk cache.
    fn caching(&mut self, device: u16) -> Option<&mut bool>;

    /// Whether the firmware can boot from this disk.
    fn has_boot_record(&self, _device: u16) -> std::io::Result<bool> {
        Ok(false)
    }

    /// The device and inode of the file that holds this disk, which a T-DISK has no other name for.
    fn file_id(&self, _device: u16) -> Option<(u64, u64)> {
        None
    }

    /// Whether a purge makes the guest refill its TLBs.
    fn pays_for_purges(&self) -> bool {
        false
    }

    /// The CPUs that run, or wait only for a processor.
    fn runnable_cpus(&self, area: &GuestArea) -> u32;

    /// Whether a page is on its way from DASD.
    fn waits_for_page(&self) -> bool;

    /// Since when the host has owed an answer to a disk request, whose pages are pinned.
    fn waits_for_host_since(&self) -> Option<Micros> {
        None
    }
}

pub struct Started<L> {
    pub process: Option<Box<dyn Process>>,
    pub area: GuestArea,
    pub link: L,
}
