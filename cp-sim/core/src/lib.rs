//! CP's memory management, with no clock, thread or I/O of its own.
//!
//! A guest and CP share a [`PageTable`] and the [`FramePool`]. The guest's side is
//! [`GuestStorage`], which needs no help from CP except to get a preserved page back. CP's side
//! is [`RealStorage`], which decides, and leaves the moving of bytes to a [`Backing`].

#![forbid(unsafe_code)]

mod backing;
mod by_guest;
mod dasd;
mod guest;
#[cfg(test)]
mod interleavings;
mod map;
mod mdc;
mod page;
mod pool;
mod real;
mod shared_frames;
mod slots;
mod table;
mod track_hash;
mod volumes;
mod xstor;

#[cfg(test)]
use interleavings::AtomicU64;
#[cfg(not(test))]
use std::sync::atomic::AtomicU64;

pub use backing::{Backing, Block, Cause, GuestId, SharedFrame, TrackSlot, XstorSlot};
pub use guest::{Change, Copier, GuestStorage, Reason, Releaser, SavedState, Touch};
pub use mdc::{TRACK_PAGES, TrackKey};
pub use page::{Content, EssaOp, PageWord, Sharing, Usage};
pub use pool::{Cells, FramePool, RESERVE_FRAMES, private_cells};
pub use real::{
    Config, DiskRead, Movement, PageIn, Progress, RealStorage, TRANSIT_BLOCKS, shared_frames_for,
    tracks_of,
};
pub use table::{Event, PageTable};
pub use volumes::Micros;

pub const PAGE_BYTES: usize = 4096;

/// A page of one guest, numbered from absolute address zero.
pub type Page = u32;
