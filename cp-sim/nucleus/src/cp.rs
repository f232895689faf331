//! CP's state.

use crate::control::Control;
use crate::engine::Engine;
use crate::events::{Events, Source};
use crate::shortage::Shortage;
use crate::user::{Guest, MAX_LOG_BYTES, User};
use anyhow::{Context, Result};
use cp_control::{Definition, EssaKind, Sample};
use cp_core::{Config, GuestId, Micros, RealStorage};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use std::collections::{BTreeSet, VecDeque};
use std::io::Write;
use std::os::unix::net::UnixStream;

const KEPT_WARNINGS: usize = 50;

pub struct Cp<E: Engine> {
    pub engine: E,
    pub storage: RealStorage<E::Backing>,
    /// A user's place here is its id.
    pub users: Vec<User<E::Link>>,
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

impl<E: Engine> Cp<E> {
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
        let config = Config {
            frames: definition.storage_pages,
            xstor_pages: definition.xstor_pages,
            paging_pages: definition.paging_pages,
            mdc: definition.mdc,
            devices: definition.devices,
            inject: definition.inject,
        };
        let (engine, pool, backing) = E::create(&definition)?;
        let mut cp = Self {
            storage: RealStorage::new(config, pool, backing),
            engine,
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
        let outcome = E::serve_until_stopped(self);
        for id in self.logged_on.clone() {
            self.logoff(id, false, "CP shut down".into());
        }
        outcome
    }

    pub fn now(&self) -> Micros {
        E::now(&self.storage.backing)
    }

    pub fn user(&self, id: GuestId) -> &User<E::Link> {
        &self.users[id.0 as usize]
    }

    pub fn user_mut(&mut self, id: GuestId) -> &mut User<E::Link> {
        &mut self.users[id.0 as usize]
    }

    pub fn userid(&self, id: GuestId) -> &str {
        &self.user(id).definition.userid
    }

    pub fn guest_mut(&mut self, id: GuestId) -> Option<&mut Guest<E::Link>> {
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
        let size = rustix::fs::fstat(std::io::stderr()).map_or(0, |status| status.st_size);
        if size.cast_unsigned() < MAX_LOG_BYTES {
            // CP must go on when its log is on a full disk.
            let _ = writeln!(std::io::stderr(), "{:10.3} {text}", self.now() as f64 / 1e6);
        }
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

/// The host says "out of memory" for a limit on addresses too.
pub fn explain(error: &anyhow::Error) -> String {
    let cause = error.root_cause().downcast_ref::<std::io::Error>();
    let is_memory = cause.is_some_and(|cause| cause.kind() == std::io::ErrorKind::OutOfMemory);
    match getrlimit(Resource::As).current.filter(|_| is_memory) {
        Some(limit) => format!(
            "{error:#}; `ulimit -v` allows only {}M of addresses",
            limit >> 20
        ),
        None => format!("{error:#}"),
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
