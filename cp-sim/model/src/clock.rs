//! When virtual time may advance: with the wall clock, or in lockstep with CP's clients.

use crate::backing::NoBytes;
use crate::dispatcher::run_slice;
use crate::engine::{Cp, Model};
use anyhow::Result;
use cp_control::{ClockRequest, Definition, Reply};
use cp_core::{FramePool, Micros};
use cp_server::{Control, Events, Peer, Program, Source};

/// How long CP sleeps when it may not advance. Any request wakes it sooner.
const NAP: Micros = 50_000;

impl Program for Model {
    fn create(definition: &Definition, _: &Events) -> Result<(Self, FramePool, NoBytes)> {
        Self::with_storage(definition)
    }

    fn serve_until_stopped(cp: &mut Cp, control: &mut Control, events: &Events) -> Result<()> {
        while !cp.stopping {
            cp.run_directory_commands();
            cp.keep_history();
            let horizon = if cp.engine.definition.lockstep {
                serve_in_lockstep(cp, control)
            } else {
                serve_at_pace(cp, control)
            };
            let before = cp.now();
            run_slice(cp, horizon);
            let caught_up = if cp.engine.definition.lockstep {
                horizon == before
            } else {
                horizon <= cp.now() && !anyone_is_due(cp, control)
            };
            wait(
                cp,
                control,
                events,
                if caught_up && !cp.stopping { NAP } else { 0 },
            )?;
        }
        Ok(())
    }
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
fn serve_at_pace(cp: &mut Cp, control: &mut Control) -> Micros {
    serve(cp, control, |_| true);
    let now = cp.now();
    let horizon = cp.engine.pace.horizon(now);
    if cp.engine.pace.outruns_services() && !services_wait(cp, control) {
        return now;
    }
    let peers = control.peers();
    let samples = peers.iter().filter_map(|peer| peer.waits_for);
    samples.fold(horizon, Micros::min)
}

fn anyone_is_due(cp: &Cp, control: &Control) -> bool {
    let is_due = |peer: &Peer| peer.waits_for.is_some_and(|at| at <= cp.now());
    control.peers().iter().any(is_due)
}

/// Returns the time up to which nobody can change anything.
///
/// Nobody else is heard while a service is at work. So a run does not depend on whether VMRM
/// or the measuring command is the quicker, even when both wake at the same virtual time.
fn serve_in_lockstep(cp: &mut Cp, control: &mut Control) -> Micros {
    let pids = service_pids(cp);
    let is_service = |peer: &Peer| peer.pid.is_some_and(|pid| pids.contains(&pid));
    serve(cp, control, is_service);
    if services_wait(cp, control) {
        serve(cp, control, |peer| !is_service(peer));
    }
    let peers = control.peers();
    let driver = peers.iter().find(|peer| !is_service(peer));
    let all_wait =
        services_wait(cp, control) && driver.is_some_and(|peer| peer.waits_for.is_some());
    let earliest = peers.iter().filter_map(|peer| peer.waits_for).min();
    earliest.filter(|_| all_wait).unwrap_or(cp.now())
}

fn service_pids(cp: &Cp) -> Vec<u32> {
    let sessions = cp.users.iter().filter_map(|user| user.session.as_ref());
    sessions
        .filter_map(|session| Some(session.process.as_ref()?.pid()))
        .collect()
}

fn services_wait(cp: &Cp, control: &Control) -> bool {
    let peers = control.peers();
    let waits = |pid| {
        peers
            .iter()
            .any(|peer| peer.pid == Some(pid) && peer.waits_for.is_some())
    };
    service_pids(cp).into_iter().all(waits)
}

fn serve(cp: &mut Cp, control: &mut Control, chosen: impl Fn(&Peer) -> bool) {
    for peer in control.peers().into_iter().filter(chosen) {
        control.serve_client(cp, peer.number);
    }
}

fn wait(cp: &mut Cp, control: &mut Control, events: &Events, limit: Micros) -> Result<()> {
    for source in events.wait(limit)? {
        match source {
            Source::Stop => cp.stopping = true,
            Source::Listener => control.accept(events),
            Source::Exit(id) => cp.notice_exit(id),
            // Every client gets its turn in the next round.
            Source::Client(_) | Source::Notices(_) | Source::Calls(_) | Source::HostIo => {}
        }
    }
    Ok(())
}
