//! Saved systems: CP keeps the files, and the guests' own processes write and read them.

use crate::live::Cp;
use anyhow::{Context, Result, bail, ensure};
use cp_control::{MachineDefinition, Reply, SavedSystemRequest, SmsgSetting};
use cp_core::GuestId;
use cp_link::ToGuest;
use std::collections::HashMap;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::PathBuf;

pub struct SavedSystems {
    directory: PathBuf,
    /// By the guest that was saved.
    systems: HashMap<GuestId, SavedSystem>,
    /// What the guest that is logging on starts from.
    pub starting_from: Option<PathBuf>,
}

struct SavedSystem {
    /// It has no name, so it cannot outlive CP.
    file: File,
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
}

impl SavedSystem {
    fn path(&self) -> PathBuf {
        format!("/proc/{}/fd/{}", std::process::id(), self.file.as_raw_fd()).into()
    }
}

pub fn reply_to(cp: &mut Cp, request: SavedSystemRequest) -> Reply {
    let done = |()| Reply::Done {};
    let reply = match request {
        SavedSystemRequest::Save { user } => save(cp, &user).map(done),
        SavedSystemRequest::Query { user } => finished(cp, &user).map(|system| Reply::Saved {
            saved: system.is_some(),
        }),
        SavedSystemRequest::Start { user, from } => start(cp, &user, &from).map(done),
        SavedSystemRequest::Purge => {
            cp.engine.saved.systems.clear();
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
        file,
        outcome: None,
    };
    let guest = cp.guest_mut(id).expect("the guest is logged on");
    guest.send(ToGuest::Save(system.path()));
    cp.engine.saved.systems.insert(id, system);
    Ok(())
}

/// The guest has finished writing, and is still stopped.
pub fn note_saved(cp: &mut Cp, id: GuestId, error: Option<String>) {
    let user = cp.sample_user(id, false);
    let directory = cp.engine.saved.directory.display();
    let outcome = match error {
        Some(error) => Err(format!("cannot write to {directory}: {error}")),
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
fn finished(cp: &Cp, userid: &str) -> Result<Option<(PathBuf, SmsgSetting)>> {
    let (id, _) = find_guest(cp, userid)?;
    let system = cp.engine.saved.systems.get(&id);
    let system = system.with_context(|| format!("{userid} has no saved system"))?;
    match &system.outcome {
        Some(Ok(smsg)) => Ok(Some((system.path(), *smsg))),
        Some(Err(cause)) => bail!("{cause}"),
        None if cp.logged_on.contains(&id) => Ok(None),
        None => bail!("it logged off while it was being saved"),
    }
}

/// All that a running kernel knows of its machine.
fn outline(machine: &MachineDefinition) -> impl PartialEq {
    let disks = machine.disks.iter();
    let disks: Vec<_> = disks
        .map(|disk| (disk.device, disk.size_bytes, disk.writable))
        .collect();
    (
        machine.storage_pages,
        machine.cpus,
        machine.memassist,
        disks,
    )
}

fn start(cp: &mut Cp, userid: &str, from: &str) -> Result<()> {
    let (path, smsg) =
        finished(cp, from)?.with_context(|| format!("{from} is still being saved"))?;
    let (id, machine) = find_guest(cp, userid)?;
    ensure!(!cp.logged_on.contains(&id), "{userid} is logged on already");
    ensure!(
        outline(machine) == outline(find_guest(cp, from)?.1),
        "{userid} differs from {from} in its storage, CPUs, MEMASSIST or disks"
    );
    cp.engine.saved.starting_from = Some(path);
    let logon = cp.logon(id);
    cp.engine.saved.starting_from = None;
    logon?;
    cp.guest_mut(id).expect("the guest is logged on").smsg = smsg;
    cp.log(&format!("{userid} starts from the saved system of {from}"));
    Ok(())
}
