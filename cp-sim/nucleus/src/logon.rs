//! Starting and ending users.

use crate::cp::Cp;
use crate::definition::check_machine;
use crate::engine::{Engine, Started};
use crate::surroundings::Exit;
use crate::user::{Guest, OwnProcess, Session};
use anyhow::{Result, ensure};
use cp_commands::Issuer;
use cp_control::{Ending, EssaKind, MachineDefinition};
use cp_core::{GuestId, Micros};
use std::sync::atomic::Ordering::SeqCst;

pub const ALL_CLASSES: &str = "ABCDEFG";

impl<E: Engine> Cp<E> {
    pub fn logon(&mut self, id: GuestId) -> Result<()> {
        let definition = &self.user(id).definition;
        ensure!(!self.is_shutting_down, "the system is shutting down");
        let (process, guest) = match definition.machine.clone() {
            Some(machine) => self
                .start_guest(id, machine)
                .map(|(process, guest)| (process, Some(guest)))?,
            None => (Some(self.surroundings.start_service(id, definition)?), None),
        };
        let session = Session {
            process,
            logon_at: self.now(),
            deadline: None,
            guest,
        };
        let user = self.user_mut(id);
        (user.session, user.ended) = (Some(session), None);
        user.resets += 1;
        self.offer_essa(id);
        self.logged_on.insert(id);
        self.newly_logged_on.push(id);
        self.log(&format!("{} logged on", self.userid(id)));
        Ok(())
    }

    pub(crate) fn start_guest(
        &mut self,
        id: GuestId,
        mut machine: MachineDefinition,
    ) -> Result<(OwnProcess, Guest<E::Link>)> {
        check_machine(&machine)?;
        machine.set_layout(machine.layout().rounded());
        E::identify(&mut machine.disks)?;
        let shortfalls;
        (machine.disks, shortfalls) = self.grant_links(id, machine.disks);
        if let Some(ipl) = &machine.ipl {
            let is_linked = machine.disks.iter().any(|disk| disk.device == ipl.device);
            ensure!(
                is_linked,
                "it has no disk to IPL: {}",
                shortfalls.join("; ")
            );
        }
        let Started {
            process,
            area,
            link,
        } = E::start_guest(self, id, &machine)?;
        if !shortfalls.is_empty() {
            self.warn(format!("{}: {}", self.userid(id), shortfalls.join("; ")));
        }
        area.flags()
            .essa_simulated
            .store(self.essa == EssaKind::Simulated, SeqCst);
        self.storage.add_guest(id, area.table.clone());
        Ok((process, Guest::new(area, link, &machine)))
    }

    /// The guest is going through a system reset. Logon has counted the first.
    pub fn note_reset(&mut self, id: GuestId) {
        let user = self.user_mut(id);
        let guest = user.guest_mut().expect("the guest is logged on");
        if std::mem::replace(&mut guest.started, true) {
            (guest.smsg, guest.last_smsg) = Default::default();
            guest.reset_balloon();
            user.resets += 1;
        }
    }

    pub fn offer_essa(&self, id: GuestId) {
        if let Some(guest) = self.user(id).guest() {
            guest
                .area
                .flags()
                .essa_offered
                .store(self.memassist && guest.memassist, SeqCst);
        }
    }

    /// These come before the guest's first instruction, as its reset waits for CP's answer.
    pub fn run_directory_commands(&mut self) {
        for id in std::mem::take(&mut self.newly_logged_on) {
            let issuer = Issuer::new(self.userid(id), ALL_CLASSES);
            for command in self.user(id).definition.commands.clone() {
                let response = cp_commands::execute(self, &issuer, &command);
                self.log_for(id, &response.lines);
                if response.rc != 0 {
                    let (userid, cause) = (self.userid(id), response.lines.join(" "));
                    self.warn(format!("{userid}: COMMAND {command} failed: {cause}"));
                }
            }
            if let Some(guest) = self.guest_mut(id) {
                guest.claim.initial_share = guest.claim.share;
            }
        }
    }

    /// Ends the user's process if it still runs, and takes back all that it held.
    pub fn logoff(&mut self, id: GuestId, failed: bool, reason: String) {
        let Some(Session { process, guest, .. }) = self.user_mut(id).session.take() else {
            return;
        };
        self.logged_on.remove(&id);
        drop(process);
        if guest.is_some() {
            let counters = self.storage.remove_guest(id);
            self.user_mut(id).counters += counters;
            E::end_guest(self, id);
        }
        let text = format!("{} logged off: {reason}", self.userid(id));
        if failed {
            self.warn(text)
        } else {
            self.log(&text)
        }
        self.user_mut(id).ended = Some(Ending { failed, reason });
        self.shortage.look_again();
        self.stop_if_shut_down();
    }

    pub(crate) fn stop_if_shut_down(&mut self) {
        let has_guests = || (self.logged_on.iter()).any(|id| self.user(*id).guest().is_some());
        self.stopping |= self.is_shutting_down && !has_guests();
    }

    pub fn notice_exit(&mut self, id: GuestId) {
        let Some(session) = &mut self.user_mut(id).session else {
            return;
        };
        if let Some(exit) = session.process.as_mut().and_then(|each| each.try_exit()) {
            let reason = describe_exit(exit, session.guest.as_ref().map(|guest| guest.started));
            self.logoff(id, exit != Exit::Status(0), reason);
        }
    }

    pub fn enforce_deadline(&mut self, id: GuestId, now: Micros) {
        let session = self.user_mut(id).session.as_mut();
        if let Some((_, reason)) =
            session.and_then(|session| session.deadline.take_if(|(at, _)| *at <= now))
        {
            self.logoff(id, false, reason);
        }
    }
}

fn describe_exit(exit: Exit, guest_started: Option<bool>) -> String {
    match (exit, guest_started) {
        (Exit::Signal(signal), _) => format!("killed by signal {signal}"),
        (Exit::Status(0), Some(_)) => "powered off".into(),
        (_, Some(true)) => "stopped in a disabled wait, as after a kernel panic".into(),
        (_, Some(false)) => "QEMU failed to start".into(),
        (Exit::Status(status), None) => format!("ended with status {status}"),
    }
}
