//! When virtual time may advance: with the wall clock, or in lockstep with CP's clients.

use crate::dispatcher::advance;
use crate::engine::{Cp, deliver_mail};
use anyhow::Result;
use cp_control::{ClockRequest, Reply};
use cp_core::Micros;
use cp_nucleus::{Peer, Source};

/// The most virtual time that passes before CP looks at its sockets again.
const SLICE: Micros = 1_000_000;
/// How long CP sleeps when it may not advance. Any request wakes it sooner.
const NAP: Micros = 50_000;

pub fn serve_until_stopped(cp: &mut Cp) -> Result<()> {
    while !cp.stopping {
        cp.run_directory_commands();
        cp.keep_history();
        let horizon = if cp.engine.definition.lockstep {
            serve_in_lockstep(cp)
        } else {
            serve_at_pace(cp)
        };
        deliver_mail(cp);
        let before = cp.now();
        advance(cp, horizon.min(before + SLICE));
        let caught_up = if cp.engine.definition.lockstep {
            horizon == before
        } else {
            horizon <= cp.now() && !anyone_is_due(cp)
        };
        wait(cp, if caught_up && !cp.stopping { NAP } else { 0 })?;
    }
    Ok(())
}

pub fn steer(cp: &mut Cp, request: ClockRequest) -> Reply {
    if cp.engine.definition.lockstep {
        return Reply::Refused {
            error: "a measurement sets the pace of this system".into(),
        };
    }
    let now = cp.now();
    cp.engine.pace.set(request, now)
}

/// Returns the time that is due. It stops for each sample, and for a service that would otherwise
/// act late, so that the speed does not change what VMRM decides.
fn serve_at_pace(cp: &mut Cp) -> Micros {
    serve(cp, |_| true);
    let now = cp.now();
    let horizon = cp.engine.pace.horizon(now);
    if cp.engine.pace.outruns_services() && !services_wait(cp) {
        return now;
    }
    let peers = cp.control.peers();
    let samples = peers.iter().filter_map(|peer| peer.waits_for);
    samples.fold(horizon, Micros::min)
}

fn anyone_is_due(cp: &Cp) -> bool {
    let is_due = |peer: &Peer| peer.waits_for.is_some_and(|at| at <= cp.now());
    cp.control.peers().iter().any(is_due)
}

/// Returns the time up to which nobody can change anything.
///
/// Nobody else is heard while a service is at work. So a run does not depend on whether VMRM
/// or the measuring command is the quicker, even when both wake at the same virtual time.
fn serve_in_lockstep(cp: &mut Cp) -> Micros {
    let pids = service_pids(cp);
    let is_service = |peer: &Peer| peer.pid.is_some_and(|pid| pids.contains(&pid));
    serve(cp, is_service);
    if services_wait(cp) {
        serve(cp, |peer| !is_service(peer));
    }
    let peers = cp.control.peers();
    let driver = peers.iter().find(|peer| !is_service(peer));
    let all_wait = services_wait(cp) && driver.is_some_and(|peer| peer.waits_for.is_some());
    let earliest = peers.iter().filter_map(|peer| peer.waits_for).min();
    earliest.filter(|_| all_wait).unwrap_or(cp.now())
}

fn service_pids(cp: &Cp) -> Vec<u32> {
    let sessions = cp.users.iter().filter_map(|user| user.session.as_ref());
    sessions
        .filter_map(|session| Some(session.process.as_ref()?.pid()))
        .collect()
}

fn services_wait(cp: &Cp) -> bool {
    let peers = cp.control.peers();
    let waits = |pid| {
        peers
            .iter()
            .any(|peer| peer.pid == Some(pid) && peer.waits_for.is_some())
    };
    service_pids(cp).into_iter().all(waits)
}

fn serve(cp: &mut Cp, chosen: impl Fn(&Peer) -> bool) {
    for peer in cp.control.peers().into_iter().filter(chosen) {
        cp.serve_client(peer.number);
    }
}

fn wait(cp: &mut Cp, limit: Micros) -> Result<()> {
    for source in cp.events.wait(limit)? {
        match source {
            Source::Stop => cp.stopping = true,
            Source::Listener => cp.control.accept(&cp.events),
            Source::Exit(id) => cp.notice_exit(id),
            // Every client gets its turn in the next round.
            Source::Client(_) | Source::Notices(_) | Source::Calls(_) | Source::HostIo => {}
        }
    }
    Ok(())
}
