//! One virtual machine: routes its instructions, its interruptions and CP's notices.

use crate::console::ConsoleLog;
use crate::cpu::{Completion, Cpu, Interruption, Outcome};
use crate::dispatching::Dispatcher;
use crate::iucv::{self, Iucv};
use crate::link::{Inheritance, inherit};
use crate::pfault::{self, PageFaults};
use crate::qemu::Qemu;
use crate::release::{self, Remainder};
use crate::sharing::SharedFrames;
use crate::storage::Storage;
use crate::vswitch::Vswitch;
use crate::{absent, accounting, command, cpu, saved_system};
use cp_control::DiskIpl;
use cp_core::{Event, Page};
use cp_link::{Call, GuestArea, ToCp, ToGuest, Turns, map_pool};
use rustix::event::epoll;
use serde::{Deserialize, Serialize};
use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, MutexGuard};

/// In the poll set. The switch uses the numbers below it.
const NOTICES_KEY: u64 = u64::MAX;

struct State {
    iucv: Iucv,
    page_faults: Vec<PageFaults>,
    unreleased: Vec<Option<Remainder>>,
    clear_at_reset: bool,
    ipl: Option<DiskIpl>,
    /// The saved system that is about to be written.
    save_to: Option<PathBuf>,
    /// The one that is about to be read. CP keeps it only until the first reset.
    restore_from: Option<File>,
}

/// What a saved system keeps of this library's state.
#[derive(Deserialize, Serialize)]
struct Saved {
    iucv: Iucv,
    page_faults: Vec<PageFaults>,
    essa_active: bool,
    vswitch: (u16, bool),
}

pub struct Machine {
    pub storage: Storage,
    pub poll_set: OwnedFd,
    pub kernel_parameters: CString,
    console_log: Option<Mutex<ConsoleLog>>,
    state: Mutex<State>,
    vswitch: Mutex<Vswitch>,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic ends the process")
}

impl Machine {
    pub fn attach(qemu: Qemu) -> io::Result<Self> {
        let Inheritance {
            link,
            welcome,
            storage,
            guest_area,
            pool,
            shared_frames,
        } = inherit()?;
        if u64::from(welcome.pages) * cpu::PAGE != qemu.storage_size {
            return Err(io::Error::other(
                "QEMU and CP disagree on the size of the guest",
            ));
        }
        let poll_set = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        let key = epoll::EventData::new_u64(NOTICES_KEY);
        epoll::add(&poll_set, &link.notices, key, epoll::EventFlags::IN)?;
        let area = GuestArea::map(&guest_area, welcome.pages)?;
        let cpus = qemu.max_cpus as usize;
        Ok(Self {
            vswitch: Mutex::new(Vswitch::new(
                qemu,
                poll_set.try_clone()?,
                &welcome.forwards,
            )?),
            storage: Storage::new(
                qemu,
                link,
                storage,
                area,
                map_pool(&pool)?,
                SharedFrames::map(shared_frames)?,
                Dispatcher(Turns::map(&pool)?),
            ),
            poll_set,
            kernel_parameters: CString::new(welcome.parameters)?,
            console_log: welcome
                .console
                .map(ConsoleLog::open)
                .transpose()?
                .map(Mutex::new),
            state: Mutex::new(State {
                iucv: Iucv::new(cpus),
                page_faults: (0..cpus).map(|_| PageFaults::default()).collect(),
                unreleased: vec![None; cpus],
                clear_at_reset: false,
                ipl: welcome.ipl,
                save_to: None,
                restore_from: welcome.saved_system.map(File::open).transpose()?,
            }),
        })
    }

    /// Makes a change after which other interruptions may be pending, and tells QEMU which.
    fn with_interruptions<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = lock(&self.state);
        let result = change(&mut state);
        let cpus = (self.storage.qemu.cpu_count)() as usize;
        for (cpu, page_faults) in state.page_faults[..cpus].iter().enumerate() {
            let subclasses = if state.iucv.is_pending(cpu) {
                iucv::SUBCLASS
            } else {
                0
            } | if page_faults.is_pending() {
                pfault::SUBCLASS
            } else {
                0
            };
            (self.storage.qemu.set_pending)(cpu as u32, subclasses);
        }
        result
    }

    pub fn diagnose(&self, cpu: &mut Cpu, code: u32, registers: (usize, usize)) -> Outcome {
        match code {
            0x008 => command::diagnose_8(&self.storage.link, cpu, registers),
            0x00c => accounting::diagnose_0c(cpu, registers),
            0x010 => {
                let unreleased = &mut lock(&self.state).unreleased[cpu.index];
                release::diagnose_10(&self.storage, cpu, registers, unreleased)
            }
            0x064 => absent::diagnose_64(cpu, registers),
            0x0dc => absent::diagnose_dc(cpu, registers),
            0x204 => accounting::diagnose_204(cpu, registers),
            0x258 => lock(&self.state).page_faults[cpu.index].diagnose_258(cpu, registers),
            0x2fc => accounting::diagnose_2fc(&self.storage.link, cpu, registers),
            _ => Ok(Completion::Unknown),
        }
    }

    pub fn finish_alone(&self, cpu: usize) {
        let remainder = lock(&self.state).unreleased[cpu].take();
        if let Some(remainder) = remainder {
            release::release(&self.storage, remainder, true);
        }
        if let Some(mut window) = self.storage.window() {
            window.tidy(&self.storage.pages);
        }
    }

    pub fn iucv(&self, cpu: &mut Cpu) -> Outcome {
        self.with_interruptions(|state| state.iucv.execute(cpu, self.storage.flags()))
    }

    /// Starts reading a page without the CPU waiting for it, if the guest has asked for that.
    pub fn defer_fault(&self, cpu: &Cpu, page: Page) -> bool {
        let notice = self.with_interruptions(|state| state.page_faults[cpu.index].start(cpu));
        if notice.is_some() {
            self.storage.pages.table.count(Event::AsyncFault);
            self.storage.link.notify(ToCp::PageIn { page, notice });
        }
        notice.is_some()
    }

    /// A page fault comes first, because it is about the task that is running.
    pub fn take_interruption(&self, cpu: &Cpu, cr0: u64) -> Interruption {
        let taken = self.with_interruptions(|state| {
            let page_faults = &mut state.page_faults[cpu.index];
            let fault = if cr0 & pfault::SUBCLASS != 0 {
                page_faults.take()
            } else {
                None
            };
            fault.or_else(|| state.iucv.take(cpu))
        });
        taken.expect("QEMU presents only what is pending")
    }

    pub fn reset(&self) {
        let clear = self.with_interruptions(|state| {
            state.iucv.reset(self.storage.flags());
            state.page_faults.iter_mut().for_each(PageFaults::reset);
            state.unreleased.fill(None);
            std::mem::take(&mut state.clear_at_reset)
        });
        self.storage.reset(clear);
        lock(&self.vswitch).reset();
        self.storage.link.call(Call::Reset);
    }

    pub fn ipl(&self) -> Option<DiskIpl> {
        lock(&self.state).ipl.clone()
    }

    /// With the machine stopped.
    pub fn save(&self) {
        // A guest that starts from the saved system would never get these notices.
        while lock(&self.state)
            .page_faults
            .iter()
            .any(PageFaults::awaits_page)
        {
            std::thread::sleep(std::time::Duration::from_millis(1));
            self.poll();
        }
        let mut state = lock(&self.state);
        let Some(path) = state.save_to.take() else {
            return;
        };
        let saved = Saved {
            iucv: state.iucv.clone(),
            page_faults: state.page_faults.clone(),
            essa_active: self.storage.flags().essa_active.load(SeqCst),
            vswitch: lock(&self.vswitch).saved(),
        };
        drop(state);
        let written = saved_system::write(&self.storage, &path, saved);
        let error = written.err().map(|error| error.to_string());
        self.storage.link.call(Call::Saved { error });
    }

    pub fn will_restore(&self) -> bool {
        lock(&self.state).restore_from.is_some()
    }

    /// After the first reset, and before any instruction.
    pub fn restore(&self) -> io::Result<()> {
        let file = lock(&self.state).restore_from.take();
        let saved: Saved = saved_system::read(&self.storage, file.ok_or(io::ErrorKind::NotFound)?)?;
        let flags = self.storage.flags();
        flags.essa_active.store(saved.essa_active, SeqCst);
        saved.iucv.announce_restored(flags);
        lock(&self.vswitch).restore(saved.vswitch);
        self.with_interruptions(|state| {
            (state.iucv, state.page_faults) = (saved.iucv, saved.page_faults);
        });
        Ok(())
    }

    pub fn console_output(&self, output: &[u8]) {
        if let Some(log) = &self.console_log {
            // The guest must go on when its log is on a full disk.
            let _ = lock(log).write(output);
        }
    }

    pub fn net_transmit(&self, frame: &[u8]) {
        lock(&self.vswitch).take_frame(frame);
    }

    /// Handles whatever made the poll set readable.
    pub fn poll(&self) {
        let mut buffer = [std::mem::MaybeUninit::uninit(); 32];
        let Ok((events, _)) = epoll::wait(&self.poll_set, &mut buffer, Some(&Default::default()))
        else {
            return;
        };
        let keys = || events.iter().map(|event| event.data.u64());
        if keys().any(|key| key == NOTICES_KEY) {
            while let Some(notice) = self.storage.link.next_notice() {
                self.handle(notice);
            }
        }
        if keys().any(|key| key != NOTICES_KEY) {
            lock(&self.vswitch).serve(events);
        }
    }

    fn handle(&self, notice: ToGuest) {
        let qemu = &self.storage.qemu;
        match notice {
            ToGuest::Purge => self.storage.start_purge(),
            ToGuest::Wanted(pages) => {
                if let Some(mut window) = self.storage.window() {
                    window.note_wanted(pages);
                }
            }
            ToGuest::PageArrived(notice) => {
                self.with_interruptions(|state| state.page_faults[notice.cpu as usize].end(notice));
                self.storage.note_debt();
            }
            ToGuest::DiskDone {
                tag,
                error,
                took_frames,
            } => {
                (qemu.disk_done)(tag, error);
                if took_frames {
                    self.storage.note_debt();
                }
            }
            ToGuest::Smsg(message) => {
                self.with_interruptions(|state| state.iucv.deliver(&message, self.storage.flags()));
            }
            ToGuest::Ipl(disk) => {
                let mut state = lock(&self.state);
                (state.clear_at_reset, state.ipl) = (true, disk);
                drop(state);
                (qemu.ipl)();
            }
            ToGuest::ForgetCode => (qemu.forget_code)(0, qemu.storage_size),
            ToGuest::Save(path) => {
                lock(&self.state).save_to = Some(path);
                (qemu.request_save)();
            }
            ToGuest::SignalShutdown => (qemu.signal_shutdown)(),
            ToGuest::BalloonTarget(pages) => (qemu.set_balloon)(pages),
            ToGuest::Monitor(command) => qemu.monitor(&command),
            ToGuest::Message(text) => qemu.console(&format!("\r\n{text}\r\n"), false),
            ToGuest::Type(text) => qemu.console(&format!("{text}\r"), true),
        }
    }
}
