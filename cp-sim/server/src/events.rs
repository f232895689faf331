//! The descriptors that CP waits on.

use cp_core::{GuestId, Micros};
use rustix::event::epoll::{self, EventData, EventFlags};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::rc::Rc;
use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub enum Source {
    /// A signal, or the end of the lifeline.
    Stop,
    Listener,
    Client(u32),
    Exit(GuestId),
    Notices(GuestId),
    Calls(GuestId),
    /// The host has finished some disk I/O.
    HostIo,
}

impl Source {
    fn key(self) -> u64 {
        let (kind, number) = match self {
            Self::Stop => (0, 0),
            Self::Listener => (1, 0),
            Self::Client(number) => (2, number),
            Self::Exit(id) => (3, id.0),
            Self::Notices(id) => (4, id.0),
            Self::Calls(id) => (5, id.0),
            Self::HostIo => (6, 0),
        };
        kind << 32 | u64::from(number)
    }

    fn from_key(key: u64) -> Self {
        let number = key as u32;
        match key >> 32 {
            0 => Self::Stop,
            1 => Self::Listener,
            2 => Self::Client(number),
            3 => Self::Exit(GuestId(number)),
            4 => Self::Notices(GuestId(number)),
            5 => Self::Calls(GuestId(number)),
            _ => Self::HostIo,
        }
    }
}

/// Its clones are the same set.
#[derive(Clone)]
pub struct Events(Rc<OwnedFd>);

impl Events {
    pub fn new() -> io::Result<Self> {
        Ok(Self(Rc::new(epoll::create(epoll::CreateFlags::CLOEXEC)?)))
    }

    /// Reports the descriptor for as long as it is readable.
    pub fn watch(&self, fd: impl AsFd, source: Source) -> io::Result<()> {
        Ok(epoll::add(
            &self.0,
            fd,
            EventData::new_u64(source.key()),
            EventFlags::IN,
        )?)
    }

    /// Reports the descriptor each time that it becomes readable or writable.
    pub fn watch_changes(&self, fd: impl AsFd, source: Source) -> io::Result<()> {
        let flags = EventFlags::IN | EventFlags::OUT | EventFlags::ET;
        Ok(epoll::add(
            &self.0,
            fd,
            EventData::new_u64(source.key()),
            flags,
        )?)
    }

    pub fn forget(&self, fd: impl AsFd) {
        // It may have been forgotten already.
        let _ = epoll::delete(&self.0, fd);
    }

    pub fn wait(&self, limit: Micros) -> io::Result<Vec<Source>> {
        let limit = Duration::from_micros(limit)
            .try_into()
            .map_err(io::Error::other)?;
        let mut buffer = [MaybeUninit::uninit(); 64];
        match epoll::wait(&self.0, &mut buffer, Some(&limit)) {
            Ok((events, _)) => Ok(events
                .iter()
                .map(|event| Source::from_key(event.data.u64()))
                .collect()),
            Err(rustix::io::Errno::INTR) => Ok(Vec::new()),
            Err(error) => Err(error.into()),
        }
    }
}
