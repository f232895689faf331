//! The link between CP and one guest's QEMU: shared memory, and two sockets.

#[cfg(unix)]
mod channel;
mod flags;
mod messages;
#[cfg(unix)]
mod shared;
#[cfg(unix)]
mod turns;
#[cfg(not(unix))]
mod unshared;

pub use flags::Flags;
pub use messages::*;
#[cfg(not(unix))]
pub use unshared::GuestArea;
#[cfg(unix)]
pub use {
    channel::Channel,
    shared::{GuestArea, create_memory, erase_pages, map_pool},
    turns::{Millis, SLICE, Ticket, Turns},
};

/// The descriptors that CP leaves open for QEMU.
#[cfg(unix)]
pub mod fd {
    use std::os::fd::RawFd;

    pub const STORAGE: RawFd = 3;
    pub const GUEST_AREA: RawFd = 4;
    /// What all guests share: the counts of frames, and the turns on the host's cores.
    pub const POOL: RawFd = 5;
    /// Notices in both directions; nobody waits for an answer.
    pub const NOTICES: RawFd = 6;
    /// One call at a time, each with its answer.
    pub const CALLS: RawFd = 7;
    /// The bytes of merged pages, open for reading only.
    pub const SHARED_FRAMES: RawFd = 8;
}
