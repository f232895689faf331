//! The link between CP and one guest's QEMU: shared memory, and two sockets.

mod channel;
mod messages;
mod shared;
mod turns;

pub use channel::Channel;
pub use messages::*;
pub use shared::{Flags, GuestArea, create_memory, erase_pages, map_pool};
pub use turns::{Millis, SLICE, Ticket, Turns};

/// The descriptors that CP leaves open for QEMU.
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
