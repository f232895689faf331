//! What CP and a guest's QEMU say to each other.

use cp_control::{ConsoleDefinition, DiskIpl, Forward, GuestStats, Response, SpecialMessage};
use cp_core::Page;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// Special messages that may wait for one guest, as for any IUCV path.
pub const MESSAGE_LIMIT: u32 = 255;

/// The most text that one command returns to a guest.
pub const MAX_RESPONSE_BYTES: usize = 64 * 1024;

/// CP's first packet on the call socket.
#[derive(Debug, Deserialize, Serialize)]
pub struct Welcome {
    pub pages: Page,
    pub forwards: Vec<Forward>,
    pub parameters: String,
    pub ipl: Option<DiskIpl>,
    pub console: Option<ConsoleDefinition>,
    /// Start from this file instead of loading a kernel.
    pub saved_system: Option<PathBuf>,
}

#[derive(Debug, Deserialize, Serialize)]
pub enum ToCp {
    /// Free frames have fallen below the low mark.
    Short,
    /// Bring a page back, then wake the guest or, with a `notice`, return that to it.
    PageIn {
        page: Page,
        notice: Option<PageNotice>,
    },
    Disk(DiskRequest),
    /// A traced page has changed; the states are in the form of ESSA's result.
    Traced {
        page: Page,
        from: u8,
        to: u8,
        cause: GuestCause,
    },
    /// The pages that the virtio balloon holds, as its driver says.
    BalloonSize(Page),
    Stats(Box<GuestStats>),
    /// That balloon has no driver any more.
    BalloonReset,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub enum GuestCause {
    Essa,
    Touch,
    Release,
    Balloon,
    Report,
    Ipl,
}

/// Names the task that waits for a page.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct PageNotice {
    pub cpu: u32,
    pub token: u64,
    /// Tells a notice from before the guest was reset.
    pub generation: u32,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct DiskRequest {
    pub tag: u64,
    /// CP's name for the link. Unlike a device number, it is never used for another disk.
    pub handle: u16,
    pub operation: DiskOperation,
    pub offset: u64,
    /// Pinned until CP has answered. Their pages may be paged out.
    pub extents: Vec<Extent>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum DiskOperation {
    Read,
    Write,
    Flush,
}

/// Bytes of guest storage. QEMU passes an array of these.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[repr(C)]
pub struct Extent {
    pub address: u64,
    pub length: u64,
}

impl Extent {
    /// With this bit the address is an offset into the shared frames, which a device only reads.
    pub const SHARED: u64 = 1 << 63;
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub enum ToGuest {
    Purge,
    /// CP wants to steal these pages, so the next purge must not spare them.
    Wanted(std::ops::Range<Page>),
    PageArrived(PageNotice),
    /// `error` is an errno, or zero.
    DiskDone {
        tag: u64,
        error: i32,
        /// For its pages, or those of a V-DISK.
        took_frames: bool,
    },
    Smsg(SpecialMessage),
    /// From a disk, or else the kernel that QEMU was given.
    Ipl(Option<DiskIpl>),
    SignalShutdown,
    /// Drop all translated code.
    ForgetCode,
    /// Write a saved system to this file, and then call `Saved`.
    Save(PathBuf),
    /// The pages that the virtio balloon should hold.
    BalloonTarget(Page),
    /// A command of QEMU's monitor, which adds or removes a device.
    Monitor(String),
    /// Text to show on the console.
    Message(String),
    /// Text to type on it.
    Type(String),
}

#[derive(Debug, Deserialize, Serialize)]
pub enum Call {
    /// Without `collect` the response goes to the user's log.
    Command {
        text: String,
        collect: bool,
    },
    /// A simulated ESSA.
    Essa {
        page: Page,
        code: u32,
    },
    /// The guest is going through a system reset.
    Reset,
    Saved {
        error: Option<String>,
    },
    Usage,
    /// Which parts the guest's storage has, and which increments are in use.
    Storage,
    /// Take an increment of standby storage into use, or give it up.
    Increment {
        number: u16,
        assign: bool,
    },
}

#[derive(Debug, Deserialize, Serialize)]
pub enum Answer {
    Command(Response),
    /// No result if the page was busy, as CP does not wait. The guest asks again.
    Essa {
        result: Option<u8>,
    },
    Done,
    Usage(Usage),
    /// Increments are numbered from 1. There are none unless it has standby or reserved storage.
    Storage {
        increment_pages: Page,
        assigned: Vec<u16>,
    },
    Refused,
}

/// The guests that the caller may see: all with privilege class B, or else itself.
#[derive(Debug, Deserialize, Serialize)]
pub struct Usage {
    pub caller: String,
    pub processors: u32,
    pub guests: Vec<GuestUsage>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct GuestUsage {
    pub userid: String,
    pub cpu_s: f64,
    pub connected_s: f64,
    pub cpus: u32,
    pub storage_pages: u64,
    pub resident_pages: u64,
    pub reserved_pages: u64,
}
