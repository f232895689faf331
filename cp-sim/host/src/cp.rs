//! CP's state, and its loop.

use crate::backing::HostBacking;
use crate::control::Control;
use crate::events::{Events, Source};
use crate::minidisk::Images;
use crate::shortage::Shortage;
use crate::user::{Guest, User};
use anyhow::{Context, Result};
use cp_control::{Definition, EssaKind, Sample};
use cp_core::{Config, FramePool, GuestId, Micros, RealStorage};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use std::collections::{BTreeSet, VecDeque};
use std::fs::File;
use std::io::Write;
use std::os::unix::net::UnixStream;

const KEPT_WARNINGS: usize = 50;
/// How soon CP tries again to reach a guest whose socket was full.
const OUTBOX_RETRY: Micros = 2_000;

pub struct Cp {
    pub storage: RealStorage<HostBacking>,
    pub pool_memory: File,
    pub images: Images,
    /// A user's place here is its id.
    pub users: Vec<User>,
    pub logged_on: BTreeSet<GuestId>,
    /// Users whose directory commands have not run yet.
    pub newly_logged_on: Vec<GuestId>,
    pub essa: EssaKind,
    pub memassist: bool,
    pub shortage: Shortage,
    pub control: Control,
    pub events: Events,
    pub history: VecDeque<Sample>,
    pub warnings: VecDeque<String>,
    pub stopping: bool,
    _signals: UnixStream,
}

impl Cp {
    pub fn start(definition: Definition, lifeline: bool) -> Result<Self> {
        // Each guest takes about ten descriptors.
        let maximum = getrlimit(Resource::Nofile).maximum;
        setrlimit(
            Resource::Nofile,
            Rlimit {
                current: maximum,
                maximum,
            },
        )?;
        let events = Events::new()?;
        let signals = watch_signals(&events)?;
        if lifeline {
            events
                .watch(std::io::stdin(), Source::Stop)
                .context("the lifeline is not a pipe")?;
        }
        let pool_memory =
            cp_link::create_memory("cpsim-pool", (FramePool::CELLS * size_of::<u64>()) as u64)?;
        let config = Config {
            frames: definition.storage_pages,
            xstor_pages: definition.xstor_pages,
            paging_pages: definition.paging_pages,
            mdc: definition.mdc,
            devices: definition.devices,
            inject: definition.inject,
        };
        let backing = HostBacking::new(&definition)?;
        let mut cp = Self {
            storage: RealStorage::new(config, cp_link::map_pool(&pool_memory)?, backing),
            pool_memory,
            images: Images::new()?,
            shortage: Shortage::new(definition.discard, definition.seed),
            control: Control::listen(&definition.control_socket, &events)?,
            users: definition.users.into_iter().map(User::new).collect(),
            logged_on: BTreeSet::new(),
            newly_logged_on: Vec::new(),
            essa: definition.essa,
            memassist: true,
            events,
            history: VecDeque::new(),
            warnings: VecDeque::new(),
            stopping: false,
            _signals: signals,
        };
        for id in (0..cp.users.len() as u32).map(GuestId) {
            if cp.user(id).definition.autolog {
                cp.logon(id)
                    .with_context(|| format!("cannot log {} on", cp.userid(id)))?;
            }
        }
        Ok(cp)
    }

    pub fn run(&mut self) -> Result<()> {
        let outcome = self.serve_until_stopped();
        for id in self.logged_on.clone() {
            self.logoff(id, false, "CP shut down".into());
        }
        outcome
    }

    fn serve_until_stopped(&mut self) -> Result<()> {
        while !self.stopping {
            self.run_directory_commands();
            self.keep_history();
            let due = [
                self.serve_waiting_clients(),
                self.finish_what_is_due(),
                Some(self.manage_storage()),
            ];
            let due = due.into_iter().flatten().min().unwrap_or(0);
            let busy = self.stopping || !self.newly_logged_on.is_empty();
            for source in self.events.wait(if busy {
                0
            } else {
                due.saturating_sub(self.now())
            })? {
                match source {
                    Source::Stop => self.stopping = true,
                    Source::Listener => self.control.accept(&self.events),
                    Source::Client(number) => self.serve_client(number),
                    Source::Exit(id) => self.notice_exit(id),
                    Source::Notices(id) => self.serve_notices(id),
                    Source::Calls(id) => self.serve_call(id),
                }
            }
        }
        Ok(())
    }

    /// Returns when the next thing is due.
    fn finish_what_is_due(&mut self) -> Option<Micros> {
        let now = self.now();
        let due_at = |cp: &Self, id: GuestId| cp.user(id).session.as_ref()?.next_due();
        let needs_work = |id: &GuestId| {
            due_at(self, *id).is_some_and(|at| at <= now)
                || self
                    .user(*id)
                    .guest()
                    .is_some_and(|guest| !guest.outbox.is_empty())
        };
        let mut retry = None;
        for id in self
            .logged_on
            .iter()
            .copied()
            .filter(needs_work)
            .collect::<Vec<_>>()
        {
            self.finish_io(id, now);
            self.enforce_deadline(id, now);
            if let Some(guest) = self.guest_mut(id) {
                guest.flush();
                retry = retry.or((!guest.outbox.is_empty()).then_some(now + OUTBOX_RETRY));
            }
        }
        self.logged_on
            .iter()
            .filter_map(|id| due_at(self, *id))
            .chain(retry)
            .min()
    }

    pub fn now(&self) -> Micros {
        self.storage.backing.started.elapsed().as_micros() as Micros
    }

    pub fn user(&self, id: GuestId) -> &User {
        &self.users[id.0 as usize]
    }

    pub fn user_mut(&mut self, id: GuestId) -> &mut User {
        &mut self.users[id.0 as usize]
    }

    pub fn userid(&self, id: GuestId) -> &str {
        &self.user(id).definition.userid
    }

    pub fn guest_mut(&mut self, id: GuestId) -> Option<&mut Guest> {
        self.user_mut(id).guest_mut()
    }

    pub fn find(&self, userid: &str) -> Option<GuestId> {
        let index = self
            .users
            .iter()
            .position(|user| user.definition.userid == userid);
        index.map(|index| GuestId(index as u32))
    }

    pub fn log(&self, text: &str) {
        // CP must go on when its log is on a full disk.
        let _ = writeln!(std::io::stderr(), "{:10.3} {text}", self.now() as f64 / 1e6);
    }

    pub fn warn(&mut self, text: String) {
        if self.warnings.back() == Some(&text) {
            return;
        }
        self.log(&text);
        if self.warnings.len() == KEPT_WARNINGS {
            self.warnings.pop_front();
        }
        self.warnings.push_back(text);
    }
}

fn watch_signals(events: &Events) -> Result<UnixStream> {
    let (signals, sender) = UnixStream::pair()?;
    for signal in [SIGTERM, SIGINT, SIGHUP] {
        signal_hook::low_level::pipe::register(signal, sender.try_clone()?)?;
    }
    // Caught, so that a write beyond the file size limit fails like one to a full disk.
    signal_hook::flag::register(SIGXFSZ, Default::default())?;
    events.watch(&signals, Source::Stop)?;
    Ok(signals)
}
