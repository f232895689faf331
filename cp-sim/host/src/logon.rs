//! Starting and ending users.

use crate::backing::GuestMemory;
use crate::cp::Cp;
use crate::definition::check_machine;
use crate::events::Source;
use crate::process::Process;
use crate::user::{Guest, Session};
use anyhow::{Context, Result};
use cp_commands::Issuer;
use cp_control::{Ending, EssaKind, MachineDefinition};
use cp_core::{GuestId, Micros, PAGE_BYTES, Page};
use cp_link::{Channel, GuestArea, Welcome, create_memory, fd};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::Ordering::SeqCst;

pub const ALL_CLASSES: &str = "ABCDEFG";

impl Cp {
    pub fn logon(&mut self, id: GuestId) -> Result<()> {
        let definition = &self.user(id).definition;
        check_machine(definition)?;
        let (process, guest) = match definition.machine.clone() {
            Some(machine) => self
                .start_guest(id, &machine)
                .map(|(process, guest)| (process, Some(guest)))?,
            None => (self.start_process(id, &[])?, None),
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

    fn start_process(
        &self,
        id: GuestId,
        inherited: &[(i32, std::os::fd::BorrowedFd)],
    ) -> Result<Process> {
        let definition = &self.user(id).definition;
        let process = Process::start(definition, inherited)
            .with_context(|| format!("cannot start {}", definition.argv[0]))?;
        self.events.watch(&process.exit, Source::Exit(id))?;
        Ok(process)
    }

    fn start_guest(
        &mut self,
        id: GuestId,
        machine: &MachineDefinition,
    ) -> Result<(Process, Guest)> {
        let disks = machine
            .disks
            .iter()
            .map(|disk| self.images.attach(disk))
            .collect::<Result<_>>()?;
        let pages = machine.storage_pages as Page;
        let name = |part: &str| format!("cpsim-{}-{part}", self.userid(id));
        let memory = create_memory(&name("storage"), machine.storage_pages * PAGE_BYTES as u64)?;
        let area_memory = create_memory(&name("pages"), GuestArea::bytes_for(pages))?;
        let area = GuestArea::map(&area_memory, pages)?;
        area.flags()
            .essa_simulated
            .store(self.essa == EssaKind::Simulated, SeqCst);
        let (notices, their_notices) = Channel::pair()?;
        let (calls, their_calls) = Channel::pair()?;
        calls.send(&Welcome {
            pages,
            forwards: machine.forwards.clone(),
        })?;
        self.events.watch(&notices, Source::Notices(id))?;
        self.events.watch(&calls, Source::Calls(id))?;
        let inherited = [
            (fd::STORAGE, memory.as_fd()),
            (fd::GUEST_AREA, area_memory.as_fd()),
            (fd::POOL, self.pool_memory.as_fd()),
            (fd::NOTICES, their_notices.as_fd()),
            (fd::CALLS, their_calls.as_fd()),
        ];
        let process = self.start_process(id, &inherited)?;

        self.storage.backing.guests.insert(
            id,
            GuestMemory {
                file: memory,
                recorder: Default::default(),
            },
        );
        self.storage.add_guest(id, area.table.clone());
        let guest = Guest {
            area,
            notices,
            calls,
            disks,
            memassist: machine.memassist,
            smsg: Default::default(),
            last_smsg: None,
            started: false,
            purge_asked: 0,
            outbox: Default::default(),
            page_reads: Default::default(),
            disk_requests: Default::default(),
        };
        Ok((process, guest))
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
            let issuer = Issuer {
                userid: self.userid(id).into(),
                classes: ALL_CLASSES.into(),
            };
            for command in self.user(id).definition.commands.clone() {
                let response = cp_commands::execute(self, &issuer, &command);
                self.user(id).log(&response);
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
            self.storage.backing.guests.remove(&id);
            let user = self.user_mut(id);
            user.counters += counters;
            for forward in user
                .definition
                .machine
                .iter()
                .flat_map(|machine| &machine.forwards)
            {
                // It is missing if QEMU never got as far as listening.
                let _ = std::fs::remove_file(&forward.socket);
            }
        }
        let text = format!("{} logged off: {reason}", self.userid(id));
        if failed {
            self.warn(text)
        } else {
            self.log(&text)
        }
        self.user_mut(id).ended = Some(Ending { failed, reason });
        self.shortage.look_again();
    }

    pub fn notice_exit(&mut self, id: GuestId) {
        let Some(session) = &mut self.user_mut(id).session else {
            return;
        };
        if let Some(status) = session.process.try_status() {
            let reason = describe_exit(status, session.guest.as_ref().map(|guest| guest.started));
            self.logoff(id, !status.success(), reason);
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

fn describe_exit(status: ExitStatus, guest_started: Option<bool>) -> String {
    match (status.signal(), status.code(), guest_started) {
        (Some(signal), ..) => format!("killed by signal {signal}"),
        (_, Some(0), Some(_)) => "powered off".into(),
        (_, _, Some(true)) => "stopped in a disabled wait, as after a kernel panic".into(),
        (_, _, Some(false)) => "QEMU failed to start".into(),
        (_, code, None) => format!("ended with status {}", code.unwrap_or_default()),
    }
}
