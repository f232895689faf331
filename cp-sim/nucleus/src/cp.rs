//! CP's state.

use crate::engine::Engine;
use crate::scheduler::Scheduler;
use crate::shortage::Shortage;
use crate::surroundings::Surroundings;
use crate::user::{Guest, User};
use anyhow::{Context, Result};
use cp_control::{AbsentUser, Definition, EssaKind, Sample};
use cp_core::{Config, FramePool, GuestId, Micros, RealStorage};
use std::collections::{BTreeSet, VecDeque};

const KEPT_WARNINGS: usize = 50;

pub struct Cp<E: Engine> {
    pub engine: E,
    pub storage: RealStorage<E::Backing>,
    /// A user's place here is its id.
    pub users: Vec<User<E::Link>>,
    pub logged_on: BTreeSet<GuestId>,
    pub(crate) absent_users: Vec<AbsentUser>,
    /// Users whose directory commands have not run yet.
    pub newly_logged_on: Vec<GuestId>,
    pub(crate) essa: EssaKind,
    pub(crate) memassist: bool,
    pub shortage: Shortage,
    pub(crate) scheduler: Scheduler,
    /// Makes the name of each V-DISK that a command defines a new one.
    pub(crate) defined_disks: u64,
    /// CP stops once the last guest has logged off.
    pub(crate) is_shutting_down: bool,
    pub(crate) surroundings: Box<dyn Surroundings>,
    pub(crate) history: VecDeque<Sample>,
    pub(crate) warnings: VecDeque<String>,
    pub stopping: bool,
}

impl<E: Engine> Cp<E> {
    pub fn start(
        definition: Definition,
        (engine, pool, backing): (E, FramePool, E::Backing),
        surroundings: Box<dyn Surroundings>,
    ) -> Result<Self> {
        let config = Config {
            level: definition.level,
            frames: definition.storage_pages,
            xstor_pages: definition.xstor_pages,
            paging_pages: definition.paging_pages,
            mdc: definition.mdc,
            mdc_arbiter: definition.mdc_arbiter,
            cp_storage: definition.cp_storage,
            devices: definition.devices,
            inject: definition.inject,
        };
        let mut cp = Self {
            storage: RealStorage::new(config, pool, backing),
            engine,
            shortage: Shortage::new(definition.discard, definition.seed),
            users: definition.users.into_iter().map(User::new).collect(),
            logged_on: BTreeSet::new(),
            absent_users: definition.absent_users,
            scheduler: Scheduler::default(),
            defined_disks: 0,
            is_shutting_down: false,
            newly_logged_on: Vec::new(),
            essa: definition.essa,
            memassist: true,
            surroundings,
            history: VecDeque::new(),
            warnings: VecDeque::new(),
            stopping: false,
        };
        for id in (0..cp.users.len() as u32).map(GuestId) {
            if cp.user(id).definition.autolog {
                cp.logon(id)
                    .with_context(|| format!("cannot log {} on", cp.userid(id)))?;
            }
        }
        Ok(cp)
    }

    pub fn shut_down(&mut self) {
        for id in self.logged_on.clone() {
            self.logoff(id, false, "CP shut down".into());
        }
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
        let now_s = self.now() as f64 / 1e6;
        self.surroundings.log(&format!("{now_s:10.3} {text}"));
    }

    pub fn log_for(&self, id: GuestId, lines: &[String]) {
        self.surroundings.log_for(&self.user(id).definition, lines);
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
