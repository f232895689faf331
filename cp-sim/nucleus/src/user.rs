//! A user of the directory, and what CP keeps while it is logged on.

use crate::balloon::Balloon;
use crate::engine::Link;
use crate::scheduler::Claim;
use crate::surroundings::Process;
use cp_control::{
    Counters, DiskIpl, Ending, MachineDefinition, SmsgSetting, SpecialMessage, UserDefinition,
};
use cp_core::Micros;
use cp_link::{GuestArea, ToGuest};
use std::collections::{BTreeSet, VecDeque};

/// A modelled guest has none.
pub type OwnProcess = Option<Box<dyn Process>>;

pub struct User<L> {
    pub definition: UserDefinition,
    pub session: Option<Session<L>>,
    pub ended: Option<Ending>,
    pub resets: u64,
    /// Of the sessions that have ended.
    pub counters: Counters,
}

pub struct Session<L> {
    pub process: OwnProcess,
    pub logon_at: Micros,
    /// When and why CP ends the session, if the user has not done so by then.
    pub deadline: Option<(Micros, String)>,
    pub guest: Option<Guest<L>>,
}

pub struct Guest<L> {
    pub area: GuestArea,
    pub link: L,
    /// As it is now: with the disks that were granted, and what commands have changed since.
    pub machine: MachineDefinition,
    pub is_reconfigured: bool,
    /// The increments of storage that are in use, if it has standby or reserved storage.
    pub assigned: BTreeSet<u16>,
    pub claim: Claim,
    /// What it last booted from, if not a kernel of the host's.
    pub ipl: Option<DiskIpl>,
    pub memassist: bool,
    pub balloon: Option<Balloon>,
    pub smsg: SmsgSetting,
    pub last_smsg: Option<SpecialMessage>,
    /// The machine has got as far as its first reset.
    pub started: bool,
    /// The epoch of the last purge that CP asked for.
    pub purge_asked: u64,
    /// CP does not count the frames that it cannot steal from this guest for now.
    pub excused: bool,
    /// Notices for which the link had no room.
    pub outbox: VecDeque<ToGuest>,
}

impl<L: Link> User<L> {
    pub fn new(definition: UserDefinition) -> Self {
        Self {
            definition,
            session: None,
            ended: None,
            resets: 0,
            counters: Counters::default(),
        }
    }

    pub fn guest(&self) -> Option<&Guest<L>> {
        self.session.as_ref()?.guest.as_ref()
    }

    pub fn guest_mut(&mut self) -> Option<&mut Guest<L>> {
        self.session.as_mut()?.guest.as_mut()
    }
}

impl<L: Link> Guest<L> {
    pub fn new(area: GuestArea, link: L, machine: &MachineDefinition) -> Self {
        let layout = machine.layout();
        let increments = match layout.total() > layout.initial {
            true => layout.initial / layout.increment(),
            false => 0,
        };
        Self {
            area,
            link,
            machine: machine.clone(),
            is_reconfigured: false,
            assigned: (1..=increments as u16).collect(),
            claim: Claim::default(),
            ipl: machine.ipl.clone(),
            memassist: machine.memassist,
            balloon: machine.balloon.map(|_| Balloon::default()),
            smsg: SmsgSetting::default(),
            last_smsg: None,
            started: false,
            purge_asked: 0,
            excused: false,
            outbox: VecDeque::new(),
        }
    }

    pub fn send(&mut self, notice: ToGuest) {
        self.outbox.push_back(notice);
        self.flush();
    }

    pub fn flush(&mut self) {
        while self
            .outbox
            .front()
            .is_some_and(|notice| self.link.try_send(notice))
        {
            self.outbox.pop_front();
        }
    }
}
