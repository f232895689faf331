//! What guests ask of CP.

use crate::disk;
use crate::live::Cp;
use crate::saved_systems::note_saved;
use cp_commands::Issuer;
use cp_control::Response;
use cp_core::{EssaOp, GuestId, Micros, Page, PageIn};
use cp_link::{Answer, Call, GuestCause, MAX_RESPONSE_BYTES, PageNotice, ToCp, ToGuest};
use std::io;

/// Notices that CP takes from one guest before it turns to the others.
const NOTICES_PER_TURN: usize = 8;

pub fn serve_notices(cp: &mut Cp, id: GuestId) {
    for _ in 0..NOTICES_PER_TURN {
        let Some(guest) = cp.user(id).guest() else {
            return;
        };
        match guest.link.notices.try_receive() {
            Ok(Some(notice)) => handle_notice(cp, id, notice),
            Ok(None) => return,
            // QEMU is ending, and its exit status will say why.
            Err(_) => return cp.engine.events.forget(&guest.link.notices),
        }
    }
}

fn handle_notice(cp: &mut Cp, id: GuestId, notice: ToCp) {
    match notice {
        // Waking CP was the point.
        ToCp::Short => {}
        ToCp::PageIn { page, notice } => page_in(cp, id, page, notice),
        ToCp::Disk(request) => disk::start_request(cp, id, request),
        ToCp::BalloonSize(pages) => cp.note_balloon(id, pages.into()),
        ToCp::Stats(stats) => cp.note_stats(id, *stats),
        ToCp::BalloonReset => cp.note_balloon_reset(id),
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
                GuestCause::Balloon => "BALLOON",
                GuestCause::Report => "REPORT",
                GuestCause::Ipl => "IPL",
            };
            cp.storage.backing.record(id, page, (from, to), cause);
        }
    }
}

fn page_in(cp: &mut Cp, id: GuestId, page: Page, notice: Option<PageNotice>) {
    let outcome = cp.storage.page_in(id, page, cp.now());
    let guest = cp.guest_mut(id).expect("the guest is logged on");
    match (outcome, notice) {
        (Ok(PageIn::ReadyAt(at)), _) => guest
            .link
            .page_reads
            .entry(at)
            .or_default()
            .push((page, notice)),
        (Ok(PageIn::Done), Some(notice)) => guest.send(ToGuest::PageArrived(notice)),
        (Ok(PageIn::Done), None) => guest.area.flags().wake(),
        (Err(error), _) => stop_for_lost_page(cp, id, &error),
    }
}

pub fn stop_for_lost_page(cp: &mut Cp, id: GuestId, error: &io::Error) {
    cp.logoff(
        id,
        true,
        format!("stopped by CP, which cannot read a page back: {error}"),
    );
}

/// Ends the page reads and disk requests whose modelled time is over.
pub fn finish_io(cp: &mut Cp, id: GuestId, now: Micros) {
    while let Some(guest) = cp.guest_mut(id) {
        let completion = guest.link.disks.completions.first_entry();
        if let Some(done) = completion.filter(|done| done.key().0 <= now) {
            let done = done.remove();
            guest.send(done);
        } else if let Some(mut read) = guest
            .link
            .page_reads
            .first_entry()
            .filter(|read| *read.key() <= now)
        {
            match read.get_mut().pop() {
                Some((page, notice)) => page_in(cp, id, page, notice),
                None => _ = read.remove(),
            }
        } else {
            // One step only, so that a long request does not keep CP from the others.
            if guest.link.disks.paging_due.is_some_and(|at| at <= now) {
                disk::bring_in_pages(cp, id, now);
            }
            return;
        }
    }
}

pub fn serve_call(cp: &mut Cp, id: GuestId) {
    let Some(guest) = cp.user(id).guest() else {
        return;
    };
    let answer = match guest.link.calls.try_receive() {
        Ok(Some(call)) => answer(cp, id, call),
        Ok(None) => return,
        Err(_) => return cp.engine.events.forget(&guest.link.calls),
    };
    // The command may have logged the caller off, or off and on again.
    if let Some(guest) = cp.user(id).guest().filter(|guest| guest.started) {
        let _ = guest.link.calls.try_send(&answer);
    }
}

fn answer(cp: &mut Cp, id: GuestId, call: Call) -> Answer {
    match call {
        Call::Command { text, collect } => Answer::Command(guest_command(cp, id, &text, collect)),
        Call::Essa { page, code } => Answer::Essa {
            result: simulate_essa(cp, id, page, code),
        },
        Call::Usage => Answer::Usage(cp.usage(id)),
        Call::Storage => {
            let guest = cp.guest_mut(id).expect("the guest is logged on");
            let layout = guest.machine.layout();
            Answer::Storage {
                increment_pages: layout.increment() as Page
                    * Page::from(layout.total() > layout.initial),
                assigned: guest.assigned.iter().copied().collect(),
            }
        }
        Call::Increment { number, assign } => {
            let guest = cp.guest_mut(id).expect("the guest is logged on");
            match guest.assign_increment(number, assign) {
                true => Answer::Done,
                false => Answer::Refused,
            }
        }
        Call::Saved { error } => {
            note_saved(cp, id, error);
            Answer::Done
        }
        Call::Reset => {
            cp.note_reset(id);
            let guest = cp.guest_mut(id).expect("the guest is logged on");
            guest.link.saved_system = None;
            Answer::Done
        }
    }
}

fn guest_command(cp: &mut Cp, id: GuestId, text: &str, collect: bool) -> Response {
    let definition = &cp.user(id).definition;
    let issuer = Issuer::new(&definition.userid, &definition.classes);
    // So that a trace shows all that the guest did before it asked.
    serve_notices(cp, id);
    let mut response = cp_commands::execute(cp, &issuer, text);
    if !collect {
        cp.log_for(id, &response.lines);
    }
    let mut bytes = 0;
    response.lines.retain(|line| {
        bytes += line.len() + 1;
        collect && bytes <= MAX_RESPONSE_BYTES
    });
    response
}

fn simulate_essa(cp: &mut Cp, id: GuestId, page: Page, code: u32) -> Option<u8> {
    let change = cp
        .user(id)
        .guest()?
        .area
        .table
        .try_essa(page, EssaOp::from_code(code)?)?;
    let states = (change.old.essa_result(), change.new.essa_result());
    cp.storage.backing.record(id, page, states, "ESSA");
    Some(states.0)
}
