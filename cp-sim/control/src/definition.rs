//! The JSON document that CP starts from.

use crate::{Level, ModelDefinition, StorageLayout};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    /// CP listens here, and removes the socket when it ends.
    pub control_socket: PathBuf,
    /// The paging file is made here. It has no name, so it cannot outlive CP.
    pub paging_directory: PathBuf,
    #[serde(default)]
    pub level: Level,
    pub storage_pages: u64,
    pub xstor_pages: u64,
    pub paging_pages: u64,
    pub mdc: bool,
    /// The cache shrinks while paging costs more than the cache saves.
    #[serde(default)]
    pub mdc_arbiter: bool,
    /// CP's frame table and page tables take frames.
    #[serde(default)]
    pub cp_storage: bool,
    pub essa: EssaKind,
    pub discard: Discard,
    pub seed: u64,
    #[serde(default)]
    pub inject: Option<Injection>,
    pub devices: DeviceModel,
    pub users: Vec<UserDefinition>,
    #[serde(default)]
    pub absent_users: Vec<AbsentUser>,
    /// Only for the model engine.
    #[serde(default)]
    pub model: Option<ModelDefinition>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum EssaKind {
    #[default]
    Hardware,
    /// CP intercepts each ESSA.
    Simulated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Discard {
    Normal,
    /// Discard every page that allows it, after a short seeded delay.
    Eager,
}

/// A deliberate defect, to show that a check can see it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Injection {
    /// Throw away some stable pages instead of paging them out.
    DropStable,
    /// Steal stable pages before unused and volatile ones.
    StableFirst,
}

/// Disk service time: each volume serves `overlap` I/Os at a time.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct DeviceModel {
    /// False: disks run at the host's speed.
    pub delay: bool,
    pub paging_volumes: u32,
    pub user_volumes: u32,
    pub overlap: u32,
    pub io_ms: f64,
    pub page_ms: f64,
    /// Pages that CP writes and reads together.
    pub block_pages: u32,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UserDefinition {
    pub userid: String,
    pub classes: String,
    /// Log on when CP starts.
    pub autolog: bool,
    /// The process that CP starts at logon: QEMU for a guest, any program for a service.
    /// A modelled guest has its kernel parameters here.
    pub argv: Vec<String>,
    /// Receives that process's output, and command responses that the user did not collect.
    pub log: PathBuf,
    /// Absent for a service such as VMRMSVM.
    #[serde(default)]
    pub machine: Option<MachineDefinition>,
    /// CP commands that run at logon with every privilege class.
    #[serde(default)]
    pub commands: Vec<String>,
}

/// A user of the directory who cannot log on here, such as one that runs CMS.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AbsentUser {
    pub userid: String,
    /// Those that others can link.
    pub disks: Vec<DiskDefinition>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MachineDefinition {
    pub storage_pages: u64,
    #[serde(default)]
    pub standby_pages: u64,
    #[serde(default)]
    pub reserved_pages: u64,
    pub max_storage_pages: u64,
    pub cpus: u32,
    pub max_cpus: u32,
    /// Its `argv` runs it under KVM.
    #[serde(default)]
    pub kvm: bool,
    /// The device numbers of its network cards.
    #[serde(default)]
    pub cards: Vec<u16>,
    pub memassist: bool,
    #[serde(default)]
    pub balloon: Option<BalloonDefinition>,
    #[serde(default)]
    pub disks: Vec<DiskDefinition>,
    #[serde(default)]
    pub forwards: Vec<Forward>,
    /// For the kernel. They may hold passwords, so they are not among QEMU's arguments.
    #[serde(default)]
    pub parameters: String,
    /// Without it, the logon loads the kernel that QEMU was given.
    #[serde(default)]
    pub ipl: Option<DiskIpl>,
    /// The mode's parameters, which go before the PARM of an IPL command.
    #[serde(default)]
    pub mode_parm: String,
    #[serde(default)]
    pub console: Option<ConsoleDefinition>,
}

impl MachineDefinition {
    pub fn layout(&self) -> StorageLayout {
        StorageLayout {
            initial: self.storage_pages,
            standby: self.standby_pages,
            reserved: self.reserved_pages,
        }
    }

    pub fn set_layout(&mut self, layout: StorageLayout) {
        (self.storage_pages, self.standby_pages, self.reserved_pages) =
            (layout.initial, layout.standby, layout.reserved);
    }

    pub fn disk(&self, device: u16) -> Option<&DiskDefinition> {
        self.disks.iter().find(|disk| disk.device == device)
    }
}

/// An IPL through the firmware, from a disk's boot record.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct DiskIpl {
    pub device: u16,
    pub loadparm: String,
    /// Linux appends it to the boot record's parameters, or replaces those if it starts with `=`.
    pub parm: String,
}

impl DiskIpl {
    pub const LOADPARM_BYTES: usize = 8;
    pub const PARM_BYTES: usize = 64;
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct ConsoleDefinition {
    pub log: PathBuf,
    pub passwords: Vec<Password>,
}

/// Text that the console log hides where it comes after `follows`.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Password {
    pub follows: String,
    pub text: String,
}

/// A virtio balloon, with statistics and deflate-on-OOM.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BalloonDefinition {
    #[serde(default)]
    pub device: u16,
    pub free_page_reporting: bool,
    pub statistics_interval_s: std::num::NonZeroU32,
}

/// An extent of an image file. Extents of one file share their minidisk cache.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DiskDefinition {
    pub device: u16,
    #[serde(default)]
    pub medium: Medium,
    /// Without an image, this is only a name, which all links to the disk have in common.
    pub path: PathBuf,
    /// The device and inode that the path led to at logon.
    #[serde(skip)]
    pub file_id: Option<(u64, u64)>,
    #[serde(default)]
    pub format: Format,
    /// Under a qcow2 image, the nearest first. CP opens no file that only a header names.
    #[serde(default)]
    pub backing: Vec<Layer>,
    pub offset_bytes: u64,
    pub size_bytes: u64,
    /// What it asks for. A logon may grant less.
    pub writable: bool,
    #[serde(default)]
    pub link: LinkMode,
    pub cached: bool,
    /// Its traffic counts as the guest's swapping.
    #[serde(default)]
    pub swap: bool,
    /// Absent for a disk that no directory statement defines.
    #[serde(default)]
    pub origin: Option<Origin>,
}

/// The MDISK statement behind a disk.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Origin {
    pub owner: String,
    pub device: u16,
    pub volume: Option<String>,
    /// Its read password is ALL.
    pub anyone_reads: bool,
    /// Its write password is ALL too.
    pub anyone_writes: bool,
    /// And so is its password for writing beside others.
    pub anyone_shares: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Medium {
    #[default]
    Image,
    /// A file without a name beside the paging file, which lasts until logoff.
    TDisk,
    /// Pages of CP's own, which last from the first link to the end of the last.
    VDisk,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Raw,
    Qcow2,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Layer {
    pub path: PathBuf,
    pub format: Format,
}

/// On what terms a disk is shared with other links to the same bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LinkMode {
    /// The other links that it cannot be granted beside.
    pub yields_to: Others,
    /// Those that cannot be granted beside it: writers for a stable link, any for an exclusive one.
    pub bars: Others,
    /// It is read-only where it cannot be writable.
    pub or_read: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Others {
    #[default]
    None,
    Writers,
    Any,
}

/// Connections to a Unix socket on the host reach a TCP port in the guest.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Forward {
    pub socket: PathBuf,
    pub port: u16,
}
