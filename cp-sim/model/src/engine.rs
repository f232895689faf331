//! Modelled guests, as CP sees them.

use crate::agenda::Agenda;
use crate::backing::NoBytes;
use crate::clients::Clients;
use crate::costs::Costs;
use crate::dispatcher::{self, Dispatcher, make_ready};
use crate::linux::{self, Disk, Driver, Hints, Linux};
use anyhow::{Context, Result, ensure};
use cp_control::{
    Chunks, Definition, DiskDefinition, MachineDefinition, Medium, ModelDefinition, Reply, Site,
    Work, WorkloadRequest,
};
use cp_core::{FramePool, GuestId, GuestStorage, Micros, PAGE_BYTES, Page, private_cells};
use cp_link::{GuestArea, ToGuest};
use cp_nucleus::{Engine, Link, MAX_PAGES, Recorder, Started};
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{Receiver, Sender, channel};

pub type Cp = cp_nucleus::Cp<Model>;

pub struct Model {
    pub definition: ModelDefinition,
    pub costs: Costs,
    pub agenda: Agenda,
    pub dispatcher: Dispatcher,
    pub clients: Clients,
    pub client_guests: Vec<GuestId>,
    #[cfg(unix)]
    pub pace: crate::pace::Pace,
    /// Microseconds of processor time: CP's, and each user's since its logon.
    pub cp_time: f64,
    pub user_times: Vec<f64>,
    /// The pages of the swap disks that are V-DISKs, by their guests.
    pub swap_spaces: BTreeMap<GuestId, (GuestId, GuestStorage)>,
    mailbox: Sender<(GuestId, ToGuest)>,
    mail: Receiver<(GuestId, ToGuest)>,
}

/// One virtual machine.
pub struct Machine {
    id: GuestId,
    mailbox: Sender<(GuestId, ToGuest)>,
    /// Each disk's device number, and whether it uses the minidisk cache.
    disks: Vec<(u16, bool)>,
    /// Absent until the machine is loaded.
    pub linux: Option<Linux>,
}

impl Machine {
    pub fn is_cached(&self, disk: Disk) -> bool {
        !self.disks.contains(&(disk as u16, false))
    }
}

impl Link for Machine {
    fn try_send(&mut self, notice: &ToGuest) -> bool {
        self.mailbox.send((self.id, notice.clone())).is_ok()
    }

    fn caching(&mut self, device: u16) -> Option<&mut bool> {
        let disk = self.disks.iter_mut().find(|(number, _)| *number == device);
        disk.map(|(_, cached)| cached)
    }

    fn runnable_cpus(&self, _: &GuestArea) -> u32 {
        self.linux.as_ref().map_or(0, |linux| linux.cpus.runnable())
    }

    fn waits_for_page(&self) -> bool {
        self.linux
            .as_ref()
            .is_some_and(|linux| linux.cpus.in_page_wait > 0)
    }
}

impl Model {
    pub fn with_storage(definition: &Definition) -> Result<(Self, FramePool, NoBytes)> {
        let model = definition.model.context("the definition has no `model`")?;
        ensure!(
            model.processors > 0 && model.files > 0 && model.file_bytes > 0,
            "the model's processors, files and file_bytes must be at least 1"
        );
        let users = definition.users.len();
        let guests = (0..users)
            .rev()
            .filter(|&id| definition.users[id].machine.is_some());
        let guests = guests.map(|id| GuestId(id as u32));
        let (mailbox, mail) = channel();
        let engine = Self {
            definition: model,
            costs: Costs::new(&model, definition.essa),
            agenda: Agenda::default(),
            dispatcher: Dispatcher::new(model.processors),
            clients: Clients::default(),
            client_guests: guests.take(model.clients as usize).collect(),
            #[cfg(unix)]
            pace: Default::default(),
            cp_time: 0.0,
            user_times: vec![0.0; users],
            swap_spaces: BTreeMap::new(),
            mailbox,
            mail,
        };
        Ok((
            engine,
            FramePool::new(private_cells(FramePool::CELLS)),
            NoBytes::new(users),
        ))
    }
}

impl Engine for Model {
    type Backing = NoBytes;
    type Link = Machine;

    fn max_storage_pages() -> u64 {
        MAX_PAGES
    }

    fn start_guest(
        cp: &mut Cp,
        id: GuestId,
        machine: &MachineDefinition,
    ) -> Result<Started<Machine>> {
        let pages = machine.storage_pages as Page;
        let least_pages = linux::least_pages(cp.engine.definition.linux);
        ensure!(
            pages >= least_pages,
            "its storage is too small for Linux, which needs {}M to boot",
            least_pages / 256
        );
        let mut link = Machine {
            id,
            mailbox: cp.engine.mailbox.clone(),
            disks: machine
                .disks
                .iter()
                .map(|disk| (disk.device, disk.cached))
                .collect(),
            linux: None,
        };
        let area = new_area(pages)?;
        if let Some(disk) =
            (machine.disks.iter()).find(|disk| disk.swap && disk.medium == Medium::VDisk)
        {
            let space = storage_of(
                cp,
                &new_area((disk.size_bytes / PAGE_BYTES as u64) as Page)?,
            );
            let name = cp.storage.backing.add_space();
            cp.storage.add_virtual_disk(name, space.table.clone(), id);
            cp.engine.swap_spaces.insert(id, (name, space));
        }
        link.try_send(&ToGuest::Ipl(None));
        cp.engine.user_times[id.0 as usize] = 0.0;
        Ok(Started {
            process: None,
            area,
            link,
        })
    }

    fn attach_disk(cp: &mut Cp, id: GuestId, disk: &DiskDefinition) -> Result<()> {
        let guest = cp.guest_mut(id).expect("the guest is logged on");
        guest.link.disks.push((disk.device, disk.cached));
        Ok(())
    }

    fn detach_disk(cp: &mut Cp, id: GuestId, device: u16) {
        let guest = cp.guest_mut(id).expect("the guest is logged on");
        guest.link.disks.retain(|(number, _)| *number != device);
    }

    fn add_cpu(cp: &mut Cp, id: GuestId, _address: u32) {
        dispatcher::add_cpu(cp, id);
    }

    fn end_guest(cp: &mut Cp, id: GuestId) {
        if let Some((name, _)) = cp.engine.swap_spaces.remove(&id) {
            let counters = cp.storage.remove_guest(name);
            cp.user_mut(id).counters += counters;
        }
        *Self::recorder(&mut cp.storage.backing, id) = Recorder::default();
        drop_connections(cp, id);
    }

    fn now(backing: &NoBytes) -> Micros {
        backing.now
    }

    fn recorder(backing: &mut NoBytes, id: GuestId) -> &mut Recorder {
        &mut backing.recorders[id.0 as usize]
    }

    fn processors(&self) -> u32 {
        self.definition.processors
    }

    fn cp_cpu_s(&self) -> f64 {
        self.cp_time / 1e6
    }

    fn user_cpu_s(&self, id: GuestId, _pid: Option<u32>) -> f64 {
        self.user_times[id.0 as usize] / 1e6
    }

    #[cfg(unix)]
    fn steer_clock(cp: &mut Cp, request: cp_control::ClockRequest) -> Reply {
        crate::clock::steer(cp, request)
    }

    fn stolen_dead(backing: &NoBytes) -> Option<u64> {
        Some(backing.stolen_dead)
    }

    fn workload(cp: &mut Cp, request: WorkloadRequest) -> Reply {
        let now = cp.now();
        let model = &mut cp.engine;
        match request {
            WorkloadRequest::Start(plan) => return start_clients(cp, &[plan]),
            WorkloadRequest::StartGroups { groups } => return start_clients(cp, &groups),
            WorkloadRequest::Stop => model.clients.stop(),
            WorkloadRequest::Take => {
                return Reply::Tallies {
                    tallies: model.clients.take(now),
                };
            }
            WorkloadRequest::Balloon { userid } => {
                let linux = cp.find(&userid).and_then(|id| linux_of(cp, id));
                return Reply::Balloon {
                    pages: linux.map(|linux| linux.balloon_pages(Driver::Cmm).into()),
                };
            }
        }
        Reply::Done {}
    }
}

/// As for a real guest, whose virtual switch takes no more.
const MAX_CONNECTIONS: usize = 256;

fn start_clients(cp: &mut Cp, groups: &[cp_control::ClientPlan]) -> Reply {
    if groups.iter().any(|plan| matches!(plan.work, Work::Command)) {
        return Reply::Refused {
            error: "a modelled guest cannot run a command".into(),
        };
    }
    if groups.iter().any(|plan| plan.connections > MAX_CONNECTIONS) {
        return Reply::Refused {
            error: format!("a server has at most {MAX_CONNECTIONS} connections"),
        };
    }
    let is_tiny = |data: Chunks| data.bytes.saturating_mul(data.count as u64) < 1 << 20;
    if (groups.iter()).any(|plan| matches!(plan.work, Work::Postgres { data, .. } if is_tiny(data)))
    {
        return Reply::Refused {
            error: "a database has at least 1M".into(),
        };
    }
    let now = cp.now();
    let users = (0..).map(GuestId).zip(&cp.users);
    let guests = users.filter_map(|(id, user)| user.definition.machine.as_ref().map(|_| id));
    let model = &mut cp.engine;
    let guests = guests.filter(|id| !model.client_guests.contains(id));
    let site = Site {
        number: 0,
        files: model.definition.files,
        file_bytes: model.definition.file_bytes,
    };
    model
        .clients
        .start(groups, guests, site, now, &mut model.agenda);
    Reply::Done {}
}

pub fn linux_of(cp: &mut Cp, id: GuestId) -> Option<&mut Linux> {
    cp.guest_mut(id)?.link.linux.as_mut()
}

/// Has the guests act on what CP has sent them.
pub fn deliver_mail(cp: &mut Cp) {
    while let Ok((id, notice)) = cp.engine.mail.try_recv() {
        let epoch = cp.storage.pool().epoch();
        let Some(guest) = cp.guest_mut(id) else {
            continue;
        };
        match notice {
            // A modelled CPU has no TLB.
            ToGuest::Purge => guest.area.table.note_purged(epoch),
            ToGuest::Smsg(message) => {
                guest.area.flags().messages_waiting.store(0, SeqCst);
                let linux = guest.link.linux.as_mut();
                if let Some(task) = linux.and_then(|linux| linux.receive(&message)) {
                    make_ready(cp, task);
                }
            }
            ToGuest::BalloonTarget(pages) => {
                let linux = guest.link.linux.as_mut();
                if let Some(task) = linux.and_then(|linux| linux.set_balloon(Driver::Virtio, pages))
                {
                    make_ready(cp, task);
                }
            }
            ToGuest::Ipl(_) => load(cp, id),
            ToGuest::SignalShutdown => cp.logoff(id, false, "powered off".into()),
            ToGuest::Message(text) | ToGuest::Type(text) => cp.log_for(id, &[text]),
            ToGuest::Save(_)
            | ToGuest::ForgetCode
            | ToGuest::Monitor(_)
            | ToGuest::Wanted(_)
            | ToGuest::PageArrived(_)
            | ToGuest::DiskDone { .. } => {}
        }
    }
}

fn new_area(pages: Page) -> Result<GuestArea> {
    let mut area = GuestArea::private(pages)?;
    area.table.keep_as_runs();
    Ok(area)
}

fn storage_of(cp: &Cp, area: &GuestArea) -> GuestStorage {
    GuestStorage {
        table: area.table.clone(),
        pool: cp.storage.pool().clone(),
        pause: || unreachable!("CP leaves no page busy"),
    }
}

/// A clearing IPL.
fn load(cp: &mut Cp, id: GuestId) {
    cp.run_directory_commands();
    let Some(guest) = cp.user(id).guest() else {
        return;
    };
    let pages = storage_of(cp, &guest.area);
    if guest.started {
        pages.clear_all();
    }
    let (definition, flags) = (&cp.user(id).definition, guest.area.flags());
    let hints = Hints::chosen_by(&definition.argv, flags.essa_offered.load(SeqCst));
    flags.essa_active.store(hints != Hints::None, SeqCst);
    flags.listening.store(false, SeqCst);
    let machine = guest.machine.clone();
    cp.note_reset(id);
    drop_connections(cp, id);
    let (linux, tasks) = Linux::boot(
        id,
        cp.user(id).resets,
        pages,
        &machine,
        cp.engine.definition.linux,
        hints,
    );
    cp.guest_mut(id).expect("the guest is logged on").link.linux = Some(linux);
    tasks.into_iter().for_each(|task| make_ready(cp, task));
}

fn drop_connections(cp: &mut Cp, id: GuestId) {
    let (now, model) = (cp.now(), &mut cp.engine);
    let servers = match model.client_guests.contains(&id) {
        true => 0..cp.users.len() as u32,
        false => id.0..id.0 + 1,
    };
    for server in servers.map(GuestId) {
        model.clients.lose_server(server, now, &mut model.agenda);
    }
}
