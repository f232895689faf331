//! The far end of the guest's network link: Unix sockets on the host become TCP connections.
//!
//! QEMU's own unprivileged back ends have no offload, so the guest would compute a checksum over
//! every byte under emulation. This one takes frames of 64 KiB without checksums.

mod connection;
mod dhcp;
mod wire;

use crate::qemu::Qemu;
use connection::Connection;
use cp_control::Forward;
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags};
use smoltcp::iface::{Config, Interface, SocketSet};
use smoltcp::time::Instant;
use smoltcp::wire::{HardwareAddress, IpCidr};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::time::Duration;
use wire::{GUEST_ADDRESS, HOST_ADDRESS, Wire};

// Keys in the poll set. A connection's key is its local port.
const TIMER_KEY: u64 = 0;
const LISTENERS_KEY: u64 = 1;
const FIRST_LOCAL_PORT: u16 = 1024;

const MAX_CONNECTIONS: usize = 256;
/// A connection to a guest whose network is not up yet is closed after this long.
const SILENT_GUEST_PATIENCE: Duration = Duration::from_millis(200);
/// Each acknowledgement interrupts the guest, so a burst gets one, at its end or after this long.
const BURST_PATIENCE: Duration = Duration::from_millis(5);

pub struct Vswitch {
    wire: Wire,
    interface: Interface,
    sockets: SocketSet<'static>,
    listeners: Vec<(UnixListener, u16)>,
    connections: Vec<Connection>,
    last_port: u16,
    poll_set: OwnedFd,
    timer: OwnedFd,
    timer_due: Option<Instant>,
    started: std::time::Instant,
}

fn watch(poll_set: &OwnedFd, source: impl AsFd, key: u64) -> io::Result<()> {
    Ok(epoll::add(
        poll_set,
        source,
        EventData::new_u64(key),
        EventFlags::IN | EventFlags::ET,
    )?)
}

impl Vswitch {
    pub fn new(qemu: Qemu, poll_set: OwnedFd, forwards: &[Forward]) -> io::Result<Self> {
        let wire = Wire::new(qemu);
        let mut interface = Interface::new(
            Config::new(HardwareAddress::Ip),
            &mut wire.idle(),
            Instant::ZERO,
        );
        interface
            .update_ip_addrs(|addresses| addresses.extend([IpCidr::new(HOST_ADDRESS.into(), 24)]));
        let timer = time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
        watch(&poll_set, &timer, TIMER_KEY)?;
        let listen = |forward: &Forward| {
            let listener = UnixListener::bind(&forward.socket).map_err(|error| {
                io::Error::other(format!(
                    "cannot listen on {}: {error}",
                    forward.socket.display()
                ))
            })?;
            listener.set_nonblocking(true)?;
            watch(&poll_set, &listener, LISTENERS_KEY)?;
            Ok((listener, forward.port))
        };
        Ok(Self {
            listeners: forwards.iter().map(listen).collect::<io::Result<_>>()?,
            sockets: SocketSet::new(Vec::new()),
            connections: Vec::new(),
            last_port: FIRST_LOCAL_PORT,
            timer_due: None,
            started: std::time::Instant::now(),
            wire,
            interface,
            poll_set,
            timer,
        })
    }

    fn now(&self) -> Instant {
        Instant::ZERO + self.started.elapsed().into()
    }

    /// The guest has forgotten its connections.
    pub fn reset(&mut self) {
        self.connections.clear();
        self.sockets = SocketSet::new(Vec::new());
        self.wire.guest_is_up = false;
    }

    /// The last local port, which the guest may still remember, and whether its link is up.
    pub fn saved(&self) -> (u16, bool) {
        (self.last_port, self.wire.guest_is_up)
    }

    /// A client that came earlier is sent away, or it would wait a second for TCP to try again.
    pub fn restore(&mut self, saved: (u16, bool)) {
        self.reset();
        (self.last_port, self.wire.guest_is_up) = saved;
    }

    pub fn take_frame(&mut self, frame: &[u8]) {
        let now = self.now();
        let Some(mut arrival) = self.wire.arrive(frame) else {
            return;
        };
        let more_follows = arrival.is_within_burst();
        self.interface
            .poll_ingress_single(now, &mut arrival, &mut self.sockets);
        if more_follows {
            self.run_by(now + BURST_PATIENCE.into(), now);
        } else {
            self.run(now);
        }
    }

    pub fn serve(&mut self, events: &[epoll::Event]) {
        let now = self.now();
        for event in events {
            let (key, flags) = (event.data.u64(), event.flags);
            match key {
                TIMER_KEY => self.timer_due = None,
                LISTENERS_KEY => self.accept(now),
                _ => {
                    let ready = |connection: &&mut Connection| u64::from(connection.port) == key;
                    self.connections
                        .iter_mut()
                        .filter(ready)
                        .for_each(|connection| connection.note_ready(flags));
                }
            }
        }
        self.run(now);
    }

    fn accept(&mut self, now: Instant) {
        for index in 0..self.listeners.len() {
            while let Ok((stream, _)) = self.listeners[index].0.accept() {
                let port = self.free_port();
                if self.connections.len() == MAX_CONNECTIONS
                    || stream.set_nonblocking(true).is_err()
                    || watch(&self.poll_set, &stream, port.into()).is_err()
                {
                    continue;
                }
                let mut socket = connection::new_socket();
                let remote = (GUEST_ADDRESS, self.listeners[index].1);
                if socket
                    .connect(self.interface.context(), remote, port)
                    .is_ok()
                {
                    self.connections.push(Connection::new(
                        stream,
                        self.sockets.add(socket),
                        port,
                        now,
                    ));
                }
            }
        }
    }

    fn free_port(&mut self) -> u16 {
        loop {
            self.last_port = self.last_port.wrapping_add(1).max(FIRST_LOCAL_PORT);
            if self
                .connections
                .iter()
                .all(|connection| connection.port != self.last_port)
            {
                return self.last_port;
            }
        }
    }

    /// Moves what can be moved, sends what is due, and arranges to be called again.
    fn run(&mut self, now: Instant) {
        let patience = SILENT_GUEST_PATIENCE.into();
        let mut resets_due = Vec::new();
        for connection in &mut self.connections {
            let socket = self.sockets.get_mut(connection.handle);
            connection.pump(socket, &self.poll_set);
            resets_due.extend(connection.reset_if_abandoned(socket, now));
            if !self.wire.guest_is_up && now >= connection.opened + patience {
                connection.abort(socket);
            }
        }
        self.interface
            .poll(now, &mut self.wire.idle(), &mut self.sockets);
        self.connections.retain(|connection| {
            let over = connection.is_over(self.sockets.get(connection.handle));
            if over {
                self.sockets.remove(connection.handle);
            }
            !over
        });
        let first = self.connections.first().filter(|_| !self.wire.guest_is_up);
        let give_up_at = first.map(|connection| connection.opened + patience);
        let due = self
            .interface
            .poll_at(now, &self.sockets)
            .into_iter()
            .chain(give_up_at)
            .chain(resets_due)
            .min();
        match due {
            Some(due) => self.run_by(due, now),
            None if self.timer_due.is_some() => self.set_timer(None, now),
            None => {}
        }
    }

    fn run_by(&mut self, due: Instant, now: Instant) {
        if self.timer_due.is_none_or(|armed| due < armed) {
            self.set_timer(Some(due), now);
        }
    }

    fn set_timer(&mut self, due: Option<Instant>, now: Instant) {
        // Zero stops the timer.
        let micros = due.map_or(0, |due| (due.total_micros() - now.total_micros()).max(1));
        let delay = Duration::from_micros(micros as u64);
        let it_value = delay.try_into().expect("a TCP timer is short");
        let setting = Itimerspec {
            it_interval: Default::default(),
            it_value,
        };
        time::timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &setting)
            .expect("a valid timer");
        self.timer_due = due;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    /// An ARP request for the host, and a TCP segment to its first local port.
    const FRAMES: [&[u8]; 2] = [
        b"\xff\xff\xff\xff\xff\xffRT\0\x12\x34\x56\x08\x06\0\x01\x08\0\x06\x04\0\x01\
          RT\0\x12\x34\x56\x0a\0\x02\x0f\0\0\0\0\0\0\x0a\0\x02\x02",
        b"RU\x0a\0\x02\x02RT\0\x12\x34\x56\x08\0\x45\0\0\x2c\0\0\x40\0\x40\x06\0\0\
          \x0a\0\x02\x0f\x0a\0\x02\x02\0\x50\x04\x01\0\0\0\x01\0\0\0\0\x50\x12\xff\xff\0\0\0\0data",
    ];

    #[test]
    fn a_client_that_came_before_a_restore_is_sent_away() -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        let socket = folder.path().join("socket");
        let forwards = [Forward { socket, port: 80 }];
        let poll_set = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        let mut switch = Vswitch::new(Qemu::absent(), poll_set, &forwards)?;
        let mut client = std::os::unix::net::UnixStream::connect(&forwards[0].socket)?;
        client.set_nonblocking(true)?;
        switch.accept(switch.now());
        switch.restore((FIRST_LOCAL_PORT, true));
        assert_eq!(io::Read::read(&mut client, &mut [0])?, 0);
        Ok(())
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_frame_from_a_guest_stops_the_switch(
            which in 0..2usize,
            length in 0..90usize,
            changes in prop::collection::vec((0..60usize, any::<u8>()), 0..4),
        ) {
            let mut frame = FRAMES[which].to_vec();
            frame.resize(frame.len().max(60), 0);
            changes.into_iter().for_each(|(at, byte)| frame[at] = byte);
            frame.resize(length, 0);
            let poll_set = epoll::create(epoll::CreateFlags::CLOEXEC)?;
            let mut switch = Vswitch::new(Qemu::absent(), poll_set, &[])?;
            switch.take_frame(&frame);
            prop_assert_eq!(switch.saved().1, length >= smoltcp::wire::ETHERNET_HEADER_LEN);
        }
    }
}
