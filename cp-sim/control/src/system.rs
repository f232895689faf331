//! What CP commands can ask of a running CP, whichever engine it is.

use crate::{
    AgeList, DiskIpl, Limits, LinkMode, MachineReport, Sample, Share, SmsgSetting, SpecialMessage,
    StorageLayout, SystemReport,
};

pub trait System {
    /// With `census_of`, that user's entry also counts its pages by state; with `*`, all do.
    fn sample(&mut self, census_of: Option<&str>) -> Sample;

    /// The oldest sample of about the last minute, for rates.
    fn earlier_sample(&self) -> Sample;

    fn report(&self) -> SystemReport;

    fn machine(&self, userid: &str) -> Result<MachineReport, Refusal>;

    /// Carries out an order. The caller has checked the issuer's privilege class.
    fn order(&mut self, order: Order) -> Result<(), Refusal>;

    fn page(&mut self, userid: &str, page: u64) -> Result<PageReport, Refusal>;

    /// Takes the transitions recorded since the last call, oldest first.
    fn take_trace(&mut self, userid: &str) -> Result<Trace, Refusal>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Order {
    Logon {
        userid: String,
    },
    /// Ends the user now, or signals it and ends it after `within_s` at the latest.
    Force {
        userid: String,
        by: String,
        within_s: Option<u32>,
    },
    /// Clears the guest's storage, and boots it from this disk or else as last time.
    Ipl {
        userid: String,
        disk: Option<DiskIpl>,
    },
    Smsg {
        userid: String,
        message: SpecialMessage,
    },
    SetSmsg {
        userid: String,
        setting: SmsgSetting,
    },
    /// Without a user, the system-wide setting.
    SetMemassist {
        userid: Option<String>,
        on: bool,
    },
    SetReserved {
        userid: String,
        pages: u64,
    },
    /// The size that the guest's virtio balloon should have.
    SetBalloon {
        userid: String,
        pages: u64,
    },
    /// A limit on the guest's resident pages; `None` lifts it.
    SetCap {
        userid: String,
        pages: Option<u64>,
    },
    SetRealStorage {
        pages: u64,
    },
    SetMdc {
        on: bool,
    },
    SetMdcLimits {
        tier: Tier,
        limits: Limits,
    },
    /// Turns caching of one minidisk on or off.
    SetMinidiskCache {
        userid: String,
        device: u16,
        on: bool,
    },
    FlushMdc,
    SetKsm(KsmSettings),
    /// Records transitions of the pages in the range; `None` stops.
    SetTrace {
        userid: String,
        pages: Option<std::ops::Range<u64>>,
    },
    /// Steals these pages now, as their states allow. With `to_dasd`, preserved ones move on
    /// from xstor. Pages that a CPU may still have in its TLB are left, so a caller repeats the
    /// order until `page` shows the result; each call starts a purge.
    Steal {
        userid: String,
        pages: std::ops::Range<u64>,
        to_dasd: bool,
    },
    SetAgeList(AgeList),
    SetPagingWarning {
        percent: u64,
    },
    /// `None`: as the directory has it.
    SetShare {
        userid: String,
        share: Option<Share>,
    },
    SetQuickDispatch {
        userid: String,
        on: bool,
    },
    /// Keeps pages in real storage, or lets them go again.
    Lock {
        userid: String,
        pages: std::ops::Range<u64>,
        on: bool,
    },
    /// Shows a line on the user's console.
    Message {
        userid: String,
        text: String,
    },
    /// Types a line on it.
    Type {
        userid: String,
        text: String,
    },
    Reconfigure {
        userid: String,
        change: Reconfiguration,
    },
    /// Signals every guest, and ends CP when they have gone or the time is up.
    Shutdown {
        by: String,
        within_s: Option<u32>,
    },
}

/// A change to a running guest's machine. It lasts until logoff.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reconfiguration {
    /// This resets the machine, unless it only moves storage between standby and reserved.
    Storage(StorageLayout),
    /// Fewer than it has reset the machine.
    Cpus(u32),
    VirtualDisk {
        device: u16,
        blocks: u64,
    },
    Link {
        owner: String,
        owner_device: u16,
        device: u16,
        writable: bool,
        mode: LinkMode,
        /// A privileged user asks for it, who stands in for the password.
        is_vouched: bool,
    },
    Detach {
        device: u16,
    },
}

/// A link that keeps another from being granted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HeldLink {
    pub userid: String,
    pub device: u16,
    /// What it is about the link that is in the way.
    pub kind: LinkKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkKind {
    Read,
    Write,
    Stable,
    Exclusive,
}

/// The controls of same-page merging. Those that are `None` stay as they are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KsmSettings {
    pub run: Option<KsmRun>,
    pub pages_to_scan: Option<u32>,
    pub sleep_millisecs: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KsmRun {
    /// Merged pages stay merged.
    Stop = 0,
    Merge = 1,
    Unmerge = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    Storage,
    Xstor,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    NotInDirectory,
    NotLoggedOn,
    AlreadyLoggedOn,
    /// The user is a service, and has no storage or CPU.
    NotAGuest,
    NotReceiving,
    TooManyMessages,
    NoSuchDevice,
    NoBalloon,
    DeviceExists,
    /// The directory does not let the user have this link.
    LinkNotAllowed,
    /// Another link is in the way.
    NotLinked(HeldLink),
    /// Likewise, but the disk was linked read-only.
    ForcedReadOnly(HeldLink),
    /// A page beyond the guest's storage, or a size outside `min..=max` pages.
    OutOfRange {
        min: u64,
        max: u64,
    },
    /// The host refused; the text names the cause.
    Failed(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PageReport {
    /// Usage and content, as in `Sr` or `Vz`.
    pub state: &'static str,
    pub place: Place,
    pub changed: bool,
    pub pins: u32,
    /// Since the last reference, if there was one.
    pub idle_ms: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Nowhere,
    Storage,
    /// In real storage, merged with other pages.
    Shared,
    Xstor,
    Dasd,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trace {
    pub transitions: Vec<Transition>,
    /// Older transitions that did not fit.
    pub lost: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Transition {
    pub time_s: f64,
    pub page: u64,
    pub from: &'static str,
    pub to: &'static str,
    /// Such as `ESSA`, `TOUCH`, `DIAG10`, `BALLOON`, `REPORT`, `STEAL` or `PAGEIN`.
    pub cause: &'static str,
}
