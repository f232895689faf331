//! Monitor data. Counters only grow, so a rate is the difference between two samples.

use crate::{DeviceModel, EssaKind, Level};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Sample {
    /// Seconds since CP started.
    pub time_s: f64,
    pub level: Level,
    pub processors: u32,
    /// Processor time of CP itself; each user reports its own.
    pub cp_cpu_s: f64,
    pub essa: EssaKind,
    /// `SET MEMASSIST ... ALL`.
    pub memassist: bool,
    pub storage: StorageSample,
    pub mdc: MdcSample,
    pub ksm: KsmSample,
    pub devices: DeviceModel,
    /// Modelled service time, summed over the volumes.
    pub paging_busy_s: f64,
    pub user_disk_busy_s: f64,
    /// Summed over all users, logged on or not.
    pub counters: Counters,
    /// Of `stolen_stable`, the pages that their guest had freed. Only the model can know.
    pub stolen_dead: Option<u64>,
    /// Every user of the directory.
    pub users: Vec<UserSample>,
    /// CP's latest warnings to the operator, oldest first.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct StorageSample {
    pub frames: u64,
    /// Negative while guests draw on the reserve.
    pub free_frames: i64,
    /// CP's own tables.
    pub cp_frames: u64,
    pub xstor_pages: u64,
    /// Guest pages and minidisk cache together.
    pub xstor_used: u64,
    pub paging_pages: u64,
    pub paging_used: u64,
    pub paging_high: u64,
    /// On level 7's aging list.
    pub aging_pages: u64,
    pub last_used_s: LastUsed,
}

/// When the page that CP last took in each way had last been used, on CP's clock. CP takes the
/// oldest first, so little that is older is left.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct LastUsed {
    pub stolen_volatile: f64,
    pub stolen_stable: f64,
    pub dasd_out: f64,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct MdcSample {
    pub on: bool,
    pub storage_pages: u64,
    pub xstor_pages: u64,
    pub storage_limits: Limits,
    pub xstor_limits: Limits,
}

/// Same-page merging. The names are those of Linux's `/sys/kernel/mm/ksm`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct KsmSample {
    pub run: u8,
    pub pages_to_scan: u64,
    pub sleep_millisecs: u64,
    /// Frames that hold a merged page.
    pub pages_shared: u64,
    /// Further pages that use those frames: the saving.
    pub pages_sharing: u64,
    /// Pages that the last full scan found unchanged but did not merge.
    pub pages_unshared: u64,
    /// Pages that it skipped because they had changed since the scan before.
    pub pages_volatile: u64,
    pub full_scans: u64,
    /// `pages_shared`, and frames that have lost their last user and wait for a purge.
    pub frames: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Limits {
    pub min_pages: u64,
    pub max_pages: u64,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct UserSample {
    pub userid: String,
    pub classes: String,
    /// False for a service such as VMRMSVM.
    pub guest: bool,
    pub logged_on: bool,
    /// Why the user last logged off.
    pub ended: Option<Ending>,
    pub pid: Option<u32>,
    /// Grows at each logon and system reset, after which the balloon is empty.
    pub resets: u64,
    pub connected_s: f64,
    /// Since logon.
    pub cpu_s: f64,
    pub cpus: u32,
    pub devices: Vec<u16>,
    pub storage_pages: u64,
    pub max_storage_pages: u64,
    pub resident_pages: u64,
    pub xstor_pages: u64,
    pub dasd_pages: u64,
    /// At level 7: resident pages that have a slot in paging space too.
    pub kept_slots: u64,
    /// At level 7: pages that were made invalid but resident, and are not on the aging list yet.
    pub invalid_pages: u64,
    pub reserved_pages: u64,
    /// Pages that are merged with others.
    pub shared_pages: u64,
    /// A limit on `resident_pages`, if there is one.
    pub cap_pages: Option<u64>,
    /// Only for a guest with a virtio balloon.
    pub balloon: Option<BalloonSample>,
    /// Only once that balloon's driver has sent some since the last reset.
    pub stats: Option<GuestStats>,
    /// Waiting for a page to be read from DASD.
    pub page_wait: bool,
    pub memassist: Memassist,
    pub smsg: SmsgSetting,
    /// The last special message delivered since the last reset.
    pub last_smsg: Option<SpecialMessage>,
    pub counters: Counters,
    pub census: Option<Census>,
}

/// The size of the balloon, not of the guest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct BalloonSample {
    /// What `SET BALLOON` asked for.
    pub target_pages: u64,
    /// What the guest says that it holds.
    pub actual_pages: u64,
}

/// What a guest says of its own memory. The counts are since its kernel started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct GuestStats {
    /// Since CP received them.
    pub age_s: f64,
    /// `MemTotal`. It includes the virtio balloon, which Linux can take back when it must.
    pub total_pages: Option<u64>,
    pub free_pages: Option<u64>,
    pub available_pages: Option<u64>,
    pub cache_pages: Option<u64>,
    /// In pages.
    pub swap_in: Option<u64>,
    pub swap_out: Option<u64>,
    pub major_faults: Option<u64>,
    /// Linux sends all its page faults under this name.
    pub minor_faults: Option<u64>,
    /// Pages that were evicted and then needed again. Only cpsim's own kernel sends it.
    pub refaults: Option<u64>,
    pub oom_kills: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Ending {
    /// False if the user powered off or was forced by command.
    pub failed: bool,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Memassist {
    /// The user's own setting.
    pub setting: bool,
    /// ESSA works now. Once active, it stays so until the next reset.
    pub enabled: bool,
    /// The guest has used ESSA since the last reset.
    pub active: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SmsgSetting {
    #[default]
    Off,
    On,
    Iucv,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct SpecialMessage {
    pub sender: String,
    pub text: String,
}

/// A guest's pages by state. The first eight fields add up to its size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Census {
    pub stable_resident: u64,
    pub stable_preserved: u64,
    pub stable_zero: u64,
    pub unused_resident: u64,
    pub unused_zero: u64,
    pub potentially_volatile: u64,
    pub volatile_resident: u64,
    pub discarded: u64,
    /// Given up to either balloon and not used since: CP's view of the balloon.
    pub released: u64,
    /// Resident and referenced in the last ten seconds.
    pub working_set: u64,
    /// Resident in a shared frame.
    pub shared: u64,
    /// Held by a device.
    pub pinned: u64,
}

macro_rules! counters {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
        pub struct Counters {
            $($(#[$doc])* pub $name: u64,)*
        }

        impl std::ops::AddAssign for Counters {
            fn add_assign(&mut self, other: Self) {
                $(self.$name += other.$name;)*
            }
        }
    };
}

counters! {
    essa_ops,
    /// Block-volatility exceptions.
    discard_faults,
    /// Discards that the guest learnt of from ESSA's result, in pages.
    discards_found,
    /// Device accesses refused because the page was unused or discarded.
    refused_accesses,
    diag10_pages,
    /// Pages in the blocks that free page reporting named.
    reported_pages,
    /// Frames that became free by that.
    reported_frames_freed,
    /// Pages that went into either balloon.
    ballooned_pages,
    /// Frames that became free by that.
    balloon_frames_freed,
    /// Pages that were merged with another.
    ksm_merges,
    /// Merged pages that got a frame of their own again, because of a store.
    cow_breaks,
    /// Pages that got a frame of zeros.
    first_touches,
    /// Times that a CPU stopped until CP had freed frames.
    frame_waits,
    /// Page faults that the guest was told of, so that it could run another task.
    async_faults,
    stolen_unused,
    /// Volatile and unchanged potentially volatile pages.
    stolen_volatile,
    stolen_stable,
    /// Pages read from xstor into real storage.
    xstor_in,
    /// Pages written from real storage to xstor.
    xstor_out,
    dasd_in,
    dasd_out,
    disk_reads,
    disk_writes,
    /// Pages that guests read from and wrote to their swap disks.
    guest_swap_in,
    guest_swap_out,
    /// Pages of minidisk reads that the cache had, and that it lacked.
    mdc_hits,
    mdc_misses,
    smsgs_received,
}
