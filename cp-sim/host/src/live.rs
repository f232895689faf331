//! The live engine: a QEMU process for each guest, on the host's clock.

use crate::arena::check_host_page_size;
use crate::backing::{GuestMemory, HostBacking};
use crate::disk::{self, Disks, Minidisks};
use crate::intercepts::{finish_io, serve_call, serve_notices};
use crate::qemu_options;
use crate::saved_systems::{self, SavedSystems};
use anyhow::Result;
use cp_control::{Definition, DiskDefinition, MachineDefinition, Reply, SavedSystemRequest};
use cp_core::{FramePool, GuestId, Micros, PAGE_BYTES, Page};
use cp_link::{Channel, GuestArea, PageNotice, ToGuest, Turns, Welcome, create_memory, fd};
use cp_nucleus::{Engine, Link, Recorder, Started};
use cp_server::{ChildProcess, Control, Events, Program, Source, cpu_seconds};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::AsFd;
use std::rc::Rc;
use std::sync::atomic::Ordering::SeqCst;

/// How soon CP tries again to reach a guest whose socket was full.
const OUTBOX_RETRY: Micros = 2_000;

pub type Cp = cp_nucleus::Cp<Live>;

pub struct Live {
    pub events: Events,
    pub disks: Disks,
    pub saved: SavedSystems,
    pool_memory: File,
    processors: u32,
}

pub struct QemuLink {
    pub notices: Channel,
    pub calls: Channel,
    pub disks: Minidisks,
    /// What the guest starts from. It has opened that by its first reset.
    pub saved_system: Option<Rc<File>>,
    /// Pages on their way from DASD, by the time at which they arrive.
    pub page_reads: BTreeMap<Micros, Vec<(Page, Option<PageNotice>)>>,
    /// Under KVM only the host's kernel knows which CPUs are in the wait state.
    kvm_pid: Option<u32>,
    /// As it last said while the guest was not held.
    kvm_runnable: Cell<u32>,
}

fn host_memory_pages() -> u64 {
    let host = rustix::system::sysinfo();
    host.totalram * u64::from(host.mem_unit) / PAGE_BYTES as u64
}

/// Those that run, or wait only for a processor. A process that has ended has none.
fn running_threads(pid: u32) -> u32 {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task"));
    let statuses = (threads.into_iter().flatten().flatten())
        .filter_map(|thread| std::fs::read_to_string(thread.path().join("status")).ok());
    let running = statuses.filter(|status| status.contains("\nState:\tR"));
    running.count() as u32
}

impl Link for QemuLink {
    /// A notice for a QEMU that has died is dropped; CP hears of the death by itself.
    fn try_send(&mut self, notice: &ToGuest) -> bool {
        self.notices.try_send(notice).unwrap_or(true)
    }

    fn caching(&mut self, device: u16) -> Option<&mut bool> {
        self.disks.caching(device)
    }

    fn has_boot_record(&self, device: u16) -> std::io::Result<bool> {
        self.disks.has_boot_record(device)
    }

    fn file_id(&self, device: u16) -> Option<(u64, u64)> {
        self.disks.file_id(device)
    }

    /// Under KVM a purge closes only some pages, so none may be left out.
    fn pays_for_purges(&self) -> bool {
        self.kvm_pid.is_none()
    }

    fn runnable_cpus(&self, area: &GuestArea) -> u32 {
        if let Some(pid) = self.kvm_pid {
            if !area.flags().held.load(SeqCst) {
                self.kvm_runnable.set(running_threads(pid));
            }
            return self.kvm_runnable.get();
        }
        let is_synchronous = |(_, notice): &&(Page, Option<PageNotice>)| notice.is_none();
        let in_page_wait = self.page_reads.values().flatten().filter(is_synchronous);
        (area.flags().runnable_cpus.load(SeqCst)).saturating_sub(in_page_wait.count() as u32)
    }

    fn waits_for_page(&self) -> bool {
        !self.page_reads.is_empty()
    }

    fn waits_for_host_since(&self) -> Option<Micros> {
        self.disks.busy_since()
    }
}

impl Program for Live {
    fn create(definition: &Definition, events: &Events) -> Result<(Self, FramePool, HostBacking)> {
        check_host_page_size()?;
        let pool_memory = create_memory("cpsim-pool", Turns::END)?;
        let pool = cp_link::map_pool(&pool_memory)?;
        let processors = std::thread::available_parallelism().map_or(1, |count| count.get() as u32);
        Turns::map(&pool_memory)?.set_cores(processors);
        let live = Self {
            events: events.clone(),
            disks: Disks::new(definition.paging_directory.clone())?,
            saved: SavedSystems::new(definition.paging_directory.clone()),
            pool_memory,
            processors,
        };
        Ok((live, pool, HostBacking::new(definition)?))
    }

    fn serve_until_stopped(cp: &mut Cp, control: &mut Control, events: &Events) -> Result<()> {
        events.watch(&*cp.engine.disks.workers.bell, Source::HostIo)?;
        while !cp.stopping {
            disk::forget_unused(cp);
            cp.run_directory_commands();
            cp.keep_history();
            let due = [
                control.serve_waiting_clients(cp),
                finish_what_is_due(cp),
                Some(cp.manage_storage()),
                cp.schedule(),
            ];
            // Blocks that the host refuses stay in memory, and a later page-out meets the error.
            let _ = cp.storage.backing.paging.flush();
            let due = due.into_iter().flatten().min().unwrap_or(0);
            let busy = cp.stopping || !cp.newly_logged_on.is_empty();
            let limit = if busy {
                0
            } else {
                due.saturating_sub(cp.now())
            };
            for source in events.wait(limit)? {
                match source {
                    Source::Stop => cp.stopping = true,
                    Source::Listener => control.accept(events),
                    Source::Client(number) => control.serve_client(cp, number),
                    Source::Exit(id) => cp.notice_exit(id),
                    Source::Notices(id) => serve_notices(cp, id),
                    Source::Calls(id) => serve_call(cp, id),
                    Source::HostIo => disk::finish_host_io(cp),
                }
            }
        }
        Ok(())
    }
}

impl Engine for Live {
    type Backing = HostBacking;
    type Link = QemuLink;

    fn max_storage_pages() -> u64 {
        host_memory_pages()
    }

    fn identify(disks: &mut [DiskDefinition]) -> Result<()> {
        disk::identify(disks)
    }

    fn start_guest(
        cp: &mut Cp,
        id: GuestId,
        machine: &MachineDefinition,
    ) -> Result<Started<QemuLink>> {
        let disks = Minidisks::attach(cp, id, &machine.disks)?;
        let pages = machine.layout().total() as Page;
        let name = |part: &str| format!("cpsim-{}-{part}", cp.userid(id));
        let memory = create_memory(&name("storage"), u64::from(pages) * PAGE_BYTES as u64)?;
        let area_memory = create_memory(&name("pages"), GuestArea::bytes_for(pages))?;
        let area = GuestArea::map(&area_memory, pages)?;
        let (notices, their_notices) = Channel::pair()?;
        let (calls, their_calls) = Channel::pair()?;
        let saved_system = cp.engine.saved.starting_from.clone();
        calls.send(&Welcome {
            pages,
            forwards: machine.forwards.clone(),
            parameters: machine.parameters.clone(),
            ipl: machine.ipl.clone(),
            console: machine.console.clone(),
            saved_system: saved_system.as_deref().map(saved_systems::path_for_guests),
        })?;
        let events = &cp.engine.events;
        events.watch(&notices, Source::Notices(id))?;
        events.watch(&calls, Source::Calls(id))?;
        let shared_frames = cp.storage.backing.shared_frames_for_reading()?;
        let inherited = [
            (fd::STORAGE, memory.as_fd()),
            (fd::GUEST_AREA, area_memory.as_fd()),
            (fd::POOL, cp.engine.pool_memory.as_fd()),
            (fd::NOTICES, their_notices.as_fd()),
            (fd::CALLS, their_calls.as_fd()),
            (fd::SHARED_FRAMES, shared_frames.as_fd()),
        ];
        let (user, options) = (&cp.user(id).definition, qemu_options::at_start(machine));
        let process = ChildProcess::start(events, id, user, &options, &inherited)?;
        let memory = GuestMemory {
            file: memory,
            recorder: Recorder::default(),
        };
        cp.storage.backing.guests.insert(id, memory);
        let link = QemuLink {
            notices,
            calls,
            disks,
            saved_system,
            page_reads: BTreeMap::new(),
            kvm_pid: machine.kvm.then(|| process.pid()),
            kvm_runnable: Cell::default(),
        };
        Ok(Started {
            process: Some(process),
            area,
            link,
        })
    }

    fn attach_disk(cp: &mut Cp, id: GuestId, disk: &DiskDefinition) -> Result<()> {
        let handle = disk::attach(cp, id, disk)?;
        (qemu_options::add_disk(handle, disk).into_iter()).for_each(|line| monitor(cp, id, line));
        Ok(())
    }

    fn detach_disk(cp: &mut Cp, id: GuestId, device: u16) {
        let handle = disk::detach(cp, id, device);
        monitor(cp, id, qemu_options::remove_disk(handle));
    }

    fn add_cpu(cp: &mut Cp, id: GuestId, address: u32) {
        let guest = cp.user(id).guest().expect("the guest is logged on");
        let command = qemu_options::add_cpu(&guest.machine, address);
        monitor(cp, id, command);
    }

    fn end_guest(cp: &mut Cp, id: GuestId) {
        cp.storage.backing.guests.remove(&id);
        cp.engine.saved.note_logoff(id);
        let machine = cp.user(id).definition.machine.iter();
        for forward in machine.flat_map(|machine| &machine.forwards) {
            // It is missing if QEMU never got as far as listening.
            let _ = std::fs::remove_file(&forward.socket);
        }
    }

    fn saved_system(cp: &mut Cp, request: SavedSystemRequest) -> Reply {
        saved_systems::reply_to(cp, request)
    }

    fn now(backing: &HostBacking) -> Micros {
        backing.started.elapsed().as_micros() as Micros
    }

    fn recorder(backing: &mut HostBacking, id: GuestId) -> &mut Recorder {
        &mut backing.guest(id).recorder
    }

    fn processors(&self) -> u32 {
        self.processors
    }

    fn cp_cpu_s(&self) -> f64 {
        cpu_seconds(std::process::id())
    }

    fn user_cpu_s(&self, _id: GuestId, pid: Option<u32>) -> f64 {
        pid.map_or(0.0, cpu_seconds)
    }
}

fn monitor(cp: &mut Cp, id: GuestId, command: String) {
    let guest = cp.guest_mut(id).expect("the guest is logged on");
    guest.send(ToGuest::Monitor(command));
}

/// When CP next has something to do for this user unasked.
fn next_due(cp: &Cp, id: GuestId) -> Option<Micros> {
    let session = cp.user(id).session.as_ref()?;
    let link = session.guest.as_ref().map(|guest| &guest.link);
    let page = link.and_then(|link| link.page_reads.keys().next().copied());
    let disk = link.and_then(|link| link.disks.next_due());
    let deadline = session.deadline.as_ref().map(|(at, _)| *at);
    [deadline, page, disk].into_iter().flatten().min()
}

/// Returns when the next thing is due.
fn finish_what_is_due(cp: &mut Cp) -> Option<Micros> {
    let now = cp.now();
    let needs_work = |id: &GuestId| {
        next_due(cp, *id).is_some_and(|at| at <= now)
            || cp
                .user(*id)
                .guest()
                .is_some_and(|guest| !guest.outbox.is_empty())
    };
    let due: Vec<_> = cp.logged_on.iter().copied().filter(needs_work).collect();
    let mut retry = None;
    for id in due {
        finish_io(cp, id, now);
        cp.enforce_deadline(id, now);
        if let Some(guest) = cp.guest_mut(id) {
            guest.flush();
            retry = retry.or((!guest.outbox.is_empty()).then_some(now + OUTBOX_RETRY));
        }
    }
    let next = cp.logged_on.iter().filter_map(|id| next_due(cp, *id));
    next.chain(retry).min()
}
