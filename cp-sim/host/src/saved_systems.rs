//! Saved systems: CP keeps the files, and the guests' own processes write and read them.
//!
//! A guest opens such a file by the number of CP's descriptor. So CP must not close that before
//! the guest has done so, or the number could lead to another file, such as a minidisk.

use crate::live::Cp;
use anyhow::{Context, Result, bail, ensure};
use cp_control::{MachineDefinition, Reply, SavedSystemRequest, SmsgSetting};
use cp_core::GuestId;
use cp_link::ToGuest;
use std::collections::HashMap;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::rc::Rc;

pub struct SavedSystems {
    directory: PathBuf,
    /// By the guest that was saved.
    systems: HashMap<GuestId, SavedSystem>,
    /// What the guest that is logging on starts from.
    pub starting_from: Option<Rc<File>>,
}

struct SavedSystem {
    /// It has no name, so it cannot outlive CP.
    file: Rc<File>,
    /// Absent while the guest is writing.
    outcome: Option<Result<SmsgSetting, String>>,
}

impl SavedSystems {
    pub fn new(directory: PathBuf) -> Self {
        Self {
            directory,
            systems: HashMap::new(),
            starting_from: None,
        }
    }

    pub fn note_logoff(&mut self, id: GuestId) {
        if let Some(system) = self.systems.get_mut(&id) {
            let lost = || Err("it logged off while it was being saved".into());
            system.outcome.get_or_insert_with(lost);
        }
    }

    fn purge(&mut self) {
        self.systems.retain(|_, system| system.outcome.is_none());
    }
}

pub fn path_for_guests(file: &File) -> PathBuf {
    format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()).into()
}

pub fn reply_to(cp: &mut Cp, request: SavedSystemRequest) -> Reply {
    let done = |()| Reply::Done {};
    let reply = match request {
        SavedSystemRequest::Prepare { user } => prepare(cp, &user).map(done),
        SavedSystemRequest::Save { user } => save(cp, &user).map(done),
        SavedSystemRequest::Query { user } => finished(cp, &user).map(|system| Reply::Saved {
            saved: system.is_some(),
        }),
        SavedSystemRequest::Start { user, from } => start(cp, &user, &from).map(done),
        SavedSystemRequest::Purge => {
            cp.engine.saved.purge();
            Ok(Reply::Done {})
        }
    };
    reply.unwrap_or_else(|error| Reply::Refused {
        error: format!("{error:#}"),
    })
}

fn find_guest<'a>(cp: &'a Cp, userid: &str) -> Result<(GuestId, &'a MachineDefinition)> {
    cp.find(userid)
        .and_then(|id| Some((id, cp.user(id).definition.machine.as_ref()?)))
        .with_context(|| format!("{userid} is not a guest in the directory"))
}

fn prepare(cp: &mut Cp, userid: &str) -> Result<()> {
    let (id, _) = find_guest(cp, userid)?;
    let guest = cp.guest_mut(id);
    let guest = guest.with_context(|| format!("{userid} is not logged on"))?;
    guest.send(ToGuest::ForgetCode);
    Ok(())
}

fn save(cp: &mut Cp, userid: &str) -> Result<()> {
    let (id, _) = find_guest(cp, userid)?;
    ensure!(cp.logged_on.contains(&id), "{userid} is not logged on");
    let saved = &cp.engine.saved;
    ensure!(
        !saved.systems.contains_key(&id),
        "{userid} has a saved system already"
    );
    let file = tempfile::tempfile_in(&saved.directory)
        .with_context(|| format!("cannot make a file in {}", saved.directory.display()))?;
    let system = SavedSystem {
        file: Rc::new(file),
        outcome: None,
    };
    let guest = cp.guest_mut(id).expect("the guest is logged on");
    guest.send(ToGuest::Save(path_for_guests(&system.file)));
    cp.engine.saved.systems.insert(id, system);
    Ok(())
}

/// The guest has finished writing, and is still stopped.
pub fn note_saved(cp: &mut Cp, id: GuestId, error: Option<String>) {
    let user = cp.sample_user(id, false);
    let directory = cp.engine.saved.directory.display();
    let outcome = match error {
        Some(error) => Err(format!("cannot write to {directory}: {error}")),
        None if cp
            .user(id)
            .guest()
            .is_some_and(|guest| guest.is_reconfigured) =>
        {
            Err("a command has changed its machine".into())
        }
        None if user.counters.disk_writes > 0 => {
            Err("it has written to a minidisk, and other guests' disks would not match".into())
        }
        None => Ok(user.smsg),
    };
    if let Some(system) = cp.engine.saved.systems.get_mut(&id) {
        system.outcome = Some(outcome);
    }
}

/// The file and the guest's SMSG setting, or nothing while the guest is still writing.
fn finished(cp: &Cp, userid: &str) -> Result<Option<(Rc<File>, SmsgSetting)>> {
    let (id, _) = find_guest(cp, userid)?;
    let system = cp.engine.saved.systems.get(&id);
    let system = system.with_context(|| format!("{userid} has no saved system"))?;
    match &system.outcome {
        Some(Ok(smsg)) => Ok(Some((system.file.clone(), *smsg))),
        Some(Err(cause)) => bail!("{cause}"),
        None => Ok(None),
    }
}

/// All that a running kernel knows of its machine.
fn outline(machine: &MachineDefinition) -> impl PartialEq {
    let disks = machine.disks.iter();
    let disks: Vec<_> = disks
        .map(|disk| (disk.device, disk.size_bytes, disk.writable))
        .collect();
    (
        machine.layout(),
        (machine.cpus, machine.max_cpus),
        machine.memassist,
        machine.balloon.map(|balloon| balloon.free_page_reporting),
        disks,
    )
}

fn start(cp: &mut Cp, userid: &str, from: &str) -> Result<()> {
    let (file, smsg) =
        finished(cp, from)?.with_context(|| format!("{from} is still being saved"))?;
    let (id, machine) = find_guest(cp, userid)?;
    ensure!(!cp.logged_on.contains(&id), "{userid} is logged on already");
    ensure!(
        outline(machine) == outline(find_guest(cp, from)?.1),
        "{userid} differs from {from} in its storage, CPUs, MEMASSIST, balloon or disks"
    );
    cp.engine.saved.starting_from = Some(file);
    let logon = cp.logon(id);
    cp.engine.saved.starting_from = None;
    logon?;
    cp.guest_mut(id).expect("the guest is logged on").smsg = smsg;
    cp.log(&format!("{userid} starts from the saved system of {from}"));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_purge_spares_a_file_for_as_long_as_its_guest_may_write_to_it() {
        let (finished, writing) = (GuestId(0), GuestId(1));
        let mut saved = SavedSystems::new(PathBuf::new());
        for (id, outcome) in [(finished, Some(Ok(SmsgSetting::Off))), (writing, None)] {
            let file = Rc::new(tempfile::tempfile().unwrap());
            saved.systems.insert(id, SavedSystem { file, outcome });
        }
        saved.purge();
        assert_eq!(Vec::from_iter(saved.systems.keys()), [&writing]);
        saved.note_logoff(writing);
        saved.purge();
        assert!(saved.systems.is_empty());
    }
}
