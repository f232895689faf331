//! What guests ask of CP.

use crate::cp::Cp;
use crate::minidisk::Transfer;
use cp_commands::Issuer;
use cp_control::Response;
use cp_core::{EssaOp, GuestId, Micros, Page, PageIn};
use cp_link::{
    Answer, Call, DiskRequest, GuestCause, MAX_RESPONSE_BYTES, PageNotice, ToCp, ToGuest,
};
use rustix::io::Errno;

/// Notices that CP takes from one guest before it turns to the others.
const NOTICES_PER_TURN: usize = 8;

impl Cp {
    pub fn serve_notices(&mut self, id: GuestId) {
        for _ in 0..NOTICES_PER_TURN {
            let Some(guest) = self.user(id).guest() else {
                return;
            };
            match guest.notices.try_receive() {
                Ok(Some(notice)) => self.handle_notice(id, notice),
                Ok(None) => return,
                // QEMU is ending, and its exit status will say why.
                Err(_) => return self.events.forget(&guest.notices),
            }
        }
    }

    fn handle_notice(&mut self, id: GuestId, notice: ToCp) {
        match notice {
            // Waking CP was the point.
            ToCp::Short => {}
            ToCp::PageIn { page, notice } => self.page_in(id, page, notice),
            ToCp::Disk(request) => self.start_disk_request(id, &request),
            ToCp::Traced {
                page,
                from,
                to,
                cause,
            } => {
                let cause = match cause {
                    GuestCause::Essa => "ESSA",
                    GuestCause::Touch => "TOUCH",
                    GuestCause::Release => "DIAG10",
                };
                self.storage.backing.record(id, page, (from, to), cause);
            }
        }
    }

    fn page_in(&mut self, id: GuestId, page: Page, notice: Option<PageNotice>) {
        let outcome = self.storage.page_in(id, page, self.now());
        let guest = self.guest_mut(id).expect("the guest is logged on");
        match (outcome, notice) {
            (Ok(PageIn::ReadyAt(at)), _) => {
                guest.page_reads.entry(at).or_default().push((page, notice))
            }
            (Ok(PageIn::Done), Some(notice)) => guest.send(ToGuest::PageArrived(notice)),
            (Ok(PageIn::Done), None) => guest.area.flags().wake(),
            (Err(error), _) => self.logoff(
                id,
                true,
                format!("stopped by CP, which cannot read a page back: {error}"),
            ),
        }
    }

    fn start_disk_request(&mut self, id: GuestId, request: &DiskRequest) {
        let now = self.now();
        let guest = self.users[id.0 as usize]
            .guest_mut()
            .expect("the guest is logged on");
        let served = match guest
            .disks
            .iter()
            .find(|disk| disk.definition.device == request.device)
        {
            Some(disk) => self.images.serve(
                Transfer {
                    storage: &mut self.storage,
                    guest: id,
                    disk,
                    now,
                },
                request,
            ),
            None => Err(Errno::NODEV.into()),
        };
        match served {
            Ok(done_at) if done_at > now => _ = guest.disk_requests.insert((done_at, request.tag)),
            Ok(_) => guest.send(ToGuest::DiskDone {
                tag: request.tag,
                error: 0,
            }),
            Err(error) => {
                guest.send(ToGuest::DiskDone {
                    tag: request.tag,
                    error: Errno::IO.raw_os_error(),
                });
                self.warn(format!(
                    "I/O error on {}'s minidisk {:04X}: {error}",
                    self.userid(id),
                    request.device
                ));
            }
        }
    }

    /// Ends the page reads and disk requests whose modelled time is over.
    pub fn finish_io(&mut self, id: GuestId, now: Micros) {
        while let Some(guest) = self.guest_mut(id) {
            if let Some(&(_, tag)) = guest.disk_requests.first().filter(|(at, _)| *at <= now) {
                guest.disk_requests.pop_first();
                guest.send(ToGuest::DiskDone { tag, error: 0 });
            } else if let Some(mut read) = guest
                .page_reads
                .first_entry()
                .filter(|read| *read.key() <= now)
            {
                match read.get_mut().pop() {
                    Some((page, notice)) => self.page_in(id, page, notice),
                    None => _ = read.remove(),
                }
            } else {
                return;
            }
        }
    }

    pub fn serve_call(&mut self, id: GuestId) {
        let Some(guest) = self.user(id).guest() else {
            return;
        };
        let answer = match guest.calls.try_receive() {
            Ok(Some(call)) => self.answer(id, call),
            Ok(None) => return,
            Err(_) => return self.events.forget(&guest.calls),
        };
        // The command may have logged the caller off, or off and on again.
        if let Some(guest) = self.user(id).guest().filter(|guest| guest.started) {
            let _ = guest.calls.try_send(&answer);
        }
    }

    fn answer(&mut self, id: GuestId, call: Call) -> Answer {
        match call {
            Call::Command { text, collect } => {
                Answer::Command(self.guest_command(id, &text, collect))
            }
            Call::Essa { page, code } => Answer::Essa {
                result: self.simulate_essa(id, page, code),
            },
            Call::Usage => Answer::Usage(self.usage(id)),
            Call::Reset => {
                let user = self.user_mut(id);
                let guest = user.guest_mut().expect("the guest is logged on");
                if std::mem::replace(&mut guest.started, true) {
                    (guest.smsg, guest.last_smsg) = Default::default();
                    user.resets += 1;
                }
                Answer::Done
            }
        }
    }

    fn guest_command(&mut self, id: GuestId, text: &str, collect: bool) -> Response {
        let definition = &self.user(id).definition;
        let issuer = Issuer {
            userid: definition.userid.clone(),
            classes: definition.classes.clone(),
        };
        // So that a trace shows all that the guest did before it asked.
        self.serve_notices(id);
        let mut response = cp_commands::execute(self, &issuer, text);
        if !collect {
            self.user(id).log(&response);
        }
        let mut bytes = 0;
        response.lines.retain(|line| {
            bytes += line.len() + 1;
            collect && bytes <= MAX_RESPONSE_BYTES
        });
        response
    }

    fn simulate_essa(&mut self, id: GuestId, page: Page, code: u32) -> Option<u8> {
        let change = self
            .user(id)
            .guest()?
            .area
            .table
            .try_essa(page, EssaOp::from_code(code)?)?;
        let states = (change.old.essa_result(), change.new.essa_result());
        self.storage.backing.record(id, page, states, "ESSA");
        Some(states.0)
    }
}
