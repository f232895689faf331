//! The control socket, for the command line and VMRM.

use crate::events::{Events, Source};
use anyhow::{Context, Result};
use cp_control::{Reply, Request};
use cp_core::Micros;
use cp_nucleus::{Cp, Engine};
use rustix::event::{PollFd, PollFlags, poll};
use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

/// A client with more unanswered requests than this is dropped.
const MAX_INPUT_BYTES: usize = 64 * 1024;

pub struct Control {
    path: PathBuf,
    listener: UnixListener,
    clients: BTreeMap<u32, Client>,
    last_client: u32,
}

struct Client {
    stream: UnixStream,
    pid: Option<u32>,
    input: Vec<u8>,
    input_ended: bool,
    output: Vec<u8>,
    /// A request for a sample at a later time, which holds up those behind it.
    waiting: Option<(Micros, Request)>,
}

/// A client, as an engine whose clock waits for its clients sees it.
#[derive(Clone, Copy, Debug)]
pub struct Peer {
    /// Clients are numbered from one, in the order in which they connect.
    pub number: u32,
    pub pid: Option<u32>,
    /// The time for which it waits.
    pub waits_for: Option<Micros>,
}

impl Control {
    pub fn peers(&self) -> Vec<Peer> {
        let describe = |(&number, client): (&u32, &Client)| Peer {
            number,
            pid: client.pid,
            waits_for: client.waiting.as_ref().map(|(at, _)| *at),
        };
        self.clients.iter().map(describe).collect()
    }

    pub fn listen(path: &Path, events: &Events) -> Result<Self> {
        let listener = UnixListener::bind(path)
            .with_context(|| format!("cannot listen on {}", path.display()))?;
        let control = Self {
            path: path.into(),
            listener,
            clients: BTreeMap::new(),
            last_client: 0,
        };
        std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o600))?;
        control.listener.set_nonblocking(true)?;
        events.watch(&control.listener, Source::Listener)?;
        Ok(control)
    }

    pub fn accept(&mut self, events: &Events) {
        while let Ok((stream, _)) = self.listener.accept() {
            self.last_client = self.last_client.wrapping_add(1);
            let source = Source::Client(self.last_client);
            if stream
                .set_nonblocking(true)
                .and_then(|()| events.watch_changes(&stream, source))
                .is_ok()
            {
                let peer = rustix::net::sockopt::socket_peercred(&stream).ok();
                let client = Client {
                    pid: peer.map(|peer| peer.pid.as_raw_pid().cast_unsigned()),
                    stream,
                    input: vec![],
                    input_ended: false,
                    output: vec![],
                    waiting: None,
                };
                self.clients.insert(self.last_client, client);
            }
        }
    }
}

impl Drop for Control {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

fn unless_blocked(result: io::Result<usize>) -> io::Result<Option<usize>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        result => result.map(Some),
    }
}

impl Client {
    fn converse(&mut self, cp: &mut Cp<impl Engine>) -> io::Result<()> {
        self.read()?;
        while self.write()? {
            let reply = match self.next_request(cp.now()) {
                Some(Ok(request)) => cp.reply_to(request),
                Some(Err(error)) => Reply::Refused {
                    error: format!("bad request: {error}"),
                },
                None => break,
            };
            self.reply(&reply);
        }
        Ok(())
    }

    fn read(&mut self) -> io::Result<()> {
        let mut limited = (&self.stream).take(MAX_INPUT_BYTES as u64 + 1);
        self.input_ended |= unless_blocked(limited.read_to_end(&mut self.input))?.is_some();
        if self.input.len() > MAX_INPUT_BYTES {
            self.reply(&Reply::Refused {
                error: format!("a request can have at most {MAX_INPUT_BYTES} bytes"),
            });
            return self.write().and(Err(ErrorKind::InvalidData.into()));
        }
        Ok(())
    }

    /// One that has only ended its input still reads the replies.
    fn has_hung_up(&self) -> bool {
        let mut stream = [PollFd::new(&self.stream, PollFlags::empty())];
        poll(&mut stream, Some(&Default::default())).is_ok_and(|ready| ready > 0)
    }

    /// Returns whether all the output has gone.
    fn write(&mut self) -> io::Result<bool> {
        while !self.output.is_empty() {
            let Some(written) = unless_blocked(self.stream.write(&self.output))? else {
                break;
            };
            self.output.drain(..written);
        }
        Ok(self.output.is_empty())
    }

    fn reply(&mut self, reply: &Reply) {
        serde_json::to_writer(&mut self.output, reply).expect("a reply is plain data");
        self.output.push(b'\n');
    }

    fn next_request(&mut self, now: Micros) -> Option<serde_json::Result<Request>> {
        if self.waiting.is_some() {
            return self
                .waiting
                .take_if(|(at, _)| *at <= now)
                .map(|(_, request)| Ok(request));
        }
        let end = self.input.iter().position(|&byte| byte == b'\n')?;
        let request = serde_json::from_slice(self.input.drain(..=end).as_slice());
        if let Ok(request @ Request::Sample { at_s, .. }) = &request {
            self.waiting = Some(((at_s * 1e6).ceil() as Micros, request.clone()));
            return self.next_request(now);
        }
        Some(request)
    }
}

impl Control {
    pub fn serve_client(&mut self, cp: &mut Cp<impl Engine>, number: u32) {
        let Some(mut client) = self.clients.remove(&number) else {
            return;
        };
        let owed = |client: &Client| {
            (client.waiting.is_some() || !client.output.is_empty()) && !client.has_hung_up()
        };
        if client.converse(cp).is_ok() && (!client.input_ended || owed(&client)) {
            self.clients.insert(number, client);
        }
    }

    /// Returns when the next waiting client is due.
    pub fn serve_waiting_clients(&mut self, cp: &mut Cp<impl Engine>) -> Option<Micros> {
        let now = cp.now();
        let due_at = |client: &Client| client.waiting.as_ref().map(|(at, _)| *at);
        let due = self
            .clients
            .iter()
            .filter(|(_, client)| due_at(client).is_some_and(|at| at <= now));
        for number in due.map(|(number, _)| *number).collect::<Vec<_>>() {
            self.serve_client(cp, number);
        }
        self.clients.values().filter_map(due_at).min()
    }
}
