//! One host socket, joined to one TCP connection to the guest.

use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::net::sockopt;
use smoltcp::iface::SocketHandle;
use smoltcp::socket::tcp::{Socket, SocketBuffer, State};
use smoltcp::time::{Duration, Instant};
use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

const FROM_GUEST_BYTES: usize = 512 * 1024;
const TO_GUEST_BYTES: usize = 64 * 1024;
/// How long a guest may leave the bytes of a client that has gone unread.
const UNREAD_PATIENCE: Duration = Duration::from_millis(250);

pub fn new_socket() -> Socket<'static> {
    let buffer = |bytes| SocketBuffer::new(vec![0; bytes]);
    let mut socket = Socket::new(buffer(FROM_GUEST_BYTES), buffer(TO_GUEST_BYTES));
    socket.set_nagle_enabled(false);
    // The guest keeps the pages that it has sent stable until they are acknowledged.
    socket.set_ack_delay(None);
    socket
}

pub struct Connection {
    pub handle: SocketHandle,
    pub port: u16,
    pub opened: Instant,
    stream: UnixStream,
    // The stream is watched by edge, so these hold until it would block.
    readable: bool,
    writable: bool,
    /// Only while a write waits: each read at the other end would wake us.
    watches_for_room: bool,
    /// The other end has closed the stream, and not only ended its input.
    hung_up: bool,
    bytes_from_host: usize,
    /// Since then, how many of those the guest had taken, and when to give up on the rest.
    unread: Option<(usize, Instant)>,
    aborted: bool,
}

/// The bytes moved, for the TCP socket; and the same for us, or `None` if the stream would block.
fn moved(result: io::Result<usize>) -> (usize, io::Result<Option<usize>>) {
    match result {
        Ok(bytes) => (bytes, Ok(Some(bytes))),
        Err(error) if error.kind() == ErrorKind::WouldBlock => (0, Ok(None)),
        Err(error) => (0, Err(error)),
    }
}

impl Connection {
    pub fn new(stream: UnixStream, handle: SocketHandle, port: u16, opened: Instant) -> Self {
        // The host may grant less, which costs only more wake-ups.
        let _ = sockopt::set_socket_send_buffer_size(&stream, FROM_GUEST_BYTES);
        Self {
            handle,
            port,
            opened,
            stream,
            readable: true,
            writable: true,
            watches_for_room: false,
            hung_up: false,
            bytes_from_host: 0,
            unread: None,
            aborted: false,
        }
    }

    pub fn note_ready(&mut self, flags: EventFlags) {
        self.hung_up |= flags.contains(EventFlags::HUP);
        (self.readable, self.writable) = (true, true);
    }

    pub fn abort(&mut self, socket: &mut Socket) {
        socket.abort();
        self.aborted = true;
    }

    pub fn is_over(&self, socket: &Socket) -> bool {
        self.aborted || (!socket.is_open() && !socket.can_recv())
    }

    pub fn pump(&mut self, socket: &mut Socket, poll_set: &OwnedFd) {
        if self
            .pump_to_host(socket)
            .and_then(|()| self.pump_to_guest(socket))
            .and_then(|()| self.watch_for_room(poll_set))
            .is_err()
        {
            self.abort(socket);
        }
    }

    /// The end of a stream waits behind its bytes, so a guest that reads none would never hear of
    /// it. Returns when to call again.
    pub fn reset_if_abandoned(&mut self, socket: &mut Socket, now: Instant) -> Option<Instant> {
        if !self.hung_up || socket.send_queue() == 0 {
            return None;
        }
        let taken = self.bytes_from_host - socket.send_queue();
        self.unread.take_if(|(before, _)| *before != taken);
        let (_, give_up_at) = *self.unread.get_or_insert((taken, now + UNREAD_PATIENCE));
        if now >= give_up_at {
            self.abort(socket);
        }
        Some(give_up_at)
    }

    fn watch_for_room(&mut self, poll_set: &OwnedFd) -> io::Result<()> {
        let is_blocked = !self.writable;
        if self.watches_for_room != is_blocked {
            self.watches_for_room = is_blocked;
            let mut events = EventFlags::IN | EventFlags::ET;
            events.set(EventFlags::OUT, is_blocked);
            let key = EventData::new_u64(self.port.into());
            epoll::modify(poll_set, &self.stream, key, events)?;
        }
        Ok(())
    }

    fn pump_to_host(&mut self, socket: &mut Socket) -> io::Result<()> {
        while self.writable && socket.can_recv() {
            let written = socket.recv(|bytes| moved(self.stream.write(bytes)));
            self.writable = written.map_err(io::Error::other)??.is_some();
        }
        if socket.state() == State::CloseWait && !socket.can_recv() {
            self.stream.shutdown(Shutdown::Write)?;
        }
        Ok(())
    }

    fn pump_to_guest(&mut self, socket: &mut Socket) -> io::Result<()> {
        while self.readable && socket.can_send() {
            let read = socket.send(|room| moved(self.stream.read(room)));
            match read.map_err(io::Error::other)?? {
                None => self.readable = false,
                Some(0) => socket.close(),
                Some(bytes) => self.bytes_from_host += bytes,
            }
        }
        Ok(())
    }
}
