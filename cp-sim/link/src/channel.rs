//! A socket that carries one message in each packet.

use rustix::io::{Errno, retry_on_intr};
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};
use serde::{Serialize, de::DeserializeOwned};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

/// Room for the longest command response and the longest list of extents.
const MAX_MESSAGE_BYTES: usize = 96 * 1024;

pub struct Channel(pub OwnedFd);

impl Channel {
    pub fn pair() -> io::Result<(Self, Self)> {
        let (near, far) = net::socketpair(
            AddressFamily::UNIX,
            SocketType::SEQPACKET,
            SocketFlags::CLOEXEC,
            None,
        )?;
        Ok((Self(near), Self(far)))
    }

    pub fn send(&self, message: &impl Serialize) -> io::Result<()> {
        self.send_with(message, SendFlags::empty()).map(drop)
    }

    /// False if the peer has too much unread already.
    pub fn try_send(&self, message: &impl Serialize) -> io::Result<bool> {
        self.send_with(message, SendFlags::DONTWAIT)
    }

    fn send_with(&self, message: &impl Serialize, flags: SendFlags) -> io::Result<bool> {
        let bytes = postcard::to_stdvec(message).map_err(io::Error::other)?;
        match retry_on_intr(|| net::send(&self.0, &bytes, flags | SendFlags::NOSIGNAL)) {
            Ok(_) => Ok(true),
            Err(Errno::AGAIN) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<T> {
        self.receive_with(RecvFlags::empty())?
            .ok_or_else(|| io::ErrorKind::WouldBlock.into())
    }

    pub fn try_receive<T: DeserializeOwned>(&self) -> io::Result<Option<T>> {
        self.receive_with(RecvFlags::DONTWAIT)
    }

    fn receive_with<T: DeserializeOwned>(&self, flags: RecvFlags) -> io::Result<Option<T>> {
        let mut buffer = [MaybeUninit::uninit(); MAX_MESSAGE_BYTES];
        loop {
            return match net::recv(&self.0, &mut buffer, flags) {
                Ok((_, 0)) => Err(io::ErrorKind::UnexpectedEof.into()),
                Ok(((bytes, _), _)) => postcard::from_bytes(bytes)
                    .map(Some)
                    .map_err(io::Error::other),
                Err(Errno::AGAIN) => Ok(None),
                Err(Errno::INTR) => continue,
                Err(error) => Err(error.into()),
            };
        }
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
