//! A user of the directory, and what CP keeps while it is logged on.

use crate::minidisk::Minidisk;
use crate::process::{Process, open_log};
use cp_control::{Counters, Ending, Response, SmsgSetting, SpecialMessage, UserDefinition};
use cp_core::{Micros, Page};
use cp_link::{Channel, GuestArea, PageNotice, ToGuest};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io::Write;

/// Responses that nobody collected stop going to a log of this size.
const MAX_LOG_BYTES: u64 = 16 << 20;

pub struct User {
    pub definition: UserDefinition,
    pub session: Option<Session>,
    pub ended: Option<Ending>,
    pub resets: u64,
    /// Of the sessions that have ended.
    pub counters: Counters,
}

pub struct Session {
    pub process: Process,
    pub logon_at: Micros,
    /// When and why CP ends the session, if the user has not done so by then.
    pub deadline: Option<(Micros, String)>,
    pub guest: Option<Guest>,
}

pub struct Guest {
    pub area: GuestArea,
    pub notices: Channel,
    pub calls: Channel,
    pub disks: Vec<Minidisk>,
    pub memassist: bool,
    pub smsg: SmsgSetting,
    pub last_smsg: Option<SpecialMessage>,
    /// QEMU has got as far as its first reset.
    pub started: bool,
    /// The epoch of the last purge that CP asked for.
    pub purge_asked: u64,
    /// Notices for which the socket had no room.
    pub outbox: VecDeque<ToGuest>,
    /// Pages on their way from DASD, by the time at which they arrive.
    pub page_reads: BTreeMap<Micros, Vec<(Page, Option<PageNotice>)>>,
    /// The time at which each disk request ends, and its tag.
    pub disk_requests: BTreeSet<(Micros, u64)>,
}

impl User {
    pub fn new(definition: UserDefinition) -> Self {
        Self {
            definition,
            session: None,
            ended: None,
            resets: 0,
            counters: Counters::default(),
        }
    }

    pub fn guest(&self) -> Option<&Guest> {
        self.session.as_ref()?.guest.as_ref()
    }

    pub fn guest_mut(&mut self) -> Option<&mut Guest> {
        self.session.as_mut()?.guest.as_mut()
    }

    pub fn log(&self, response: &Response) {
        if let Ok(mut log) = open_log(&self.definition)
            && log
                .metadata()
                .is_ok_and(|metadata| metadata.len() < MAX_LOG_BYTES)
        {
            // A full disk is no reason to fail the command.
            let _ = response
                .lines
                .iter()
                .try_for_each(|line| writeln!(log, "{line}"));
        }
    }
}

impl Session {
    /// When CP next has something to do for this user unasked.
    pub fn next_due(&self) -> Option<Micros> {
        let guest = self.guest.as_ref();
        let page = guest.and_then(|guest| guest.page_reads.keys().next().copied());
        let disk = guest.and_then(|guest| Some(guest.disk_requests.first()?.0));
        [self.deadline.as_ref().map(|(at, _)| *at), page, disk]
            .into_iter()
            .flatten()
            .min()
    }
}

impl Guest {
    pub fn send(&mut self, notice: ToGuest) {
        self.outbox.push_back(notice);
        self.flush();
    }

    /// A notice for a QEMU that has died is dropped; CP hears of the death by itself.
    pub fn flush(&mut self) {
        while self
            .outbox
            .front()
            .is_some_and(|notice| self.notices.try_send(notice).unwrap_or(true))
        {
            self.outbox.pop_front();
        }
    }
}
