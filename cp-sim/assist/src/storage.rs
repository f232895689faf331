//! Accesses to guest storage, and the waiting that they can lead to.

use crate::cpu::{Exception, PAGE};
use crate::dispatching::Dispatcher;
use crate::kvm::Kvm;
use crate::link::Link;
use crate::qemu::Qemu;
use crate::release::release_pages;
use crate::sharing::SharedFrames;
use cp_core::{
    Change, Content, EssaOp, Event, FramePool, GuestStorage, Page, PageWord, RESERVE_FRAMES,
    Reason, Touch, Usage,
};
use cp_link::{Answer, Call, Flags, GuestArea, GuestCause, ToCp, erase_pages};
use std::fs::File;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant};

/// How often a sleeper looks for itself; CP wakes it sooner.
const NAP: Duration = Duration::from_millis(50);
/// How long accesses wait for the reserve to refill, between two purges. The pages that their own
/// guest has touched since the last one may be all there is to steal.
const RESERVE_PATIENCE: Duration = Duration::from_millis(200);

pub enum Access {
    Granted {
        writable: bool,
    },
    /// Only for a fetch: the page is merged, and its bytes are in a shared frame.
    Shared,
    /// The page is still paged out.
    Deferred,
}

/// Which paged-out pages the caller does not wait for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Defer {
    Never,
    /// A CPU that can run another task meanwhile.
    FromDasd,
    /// A disk request, whose pages CP brings in itself.
    Always,
}

impl Defer {
    pub fn for_cpu(may_defer: bool) -> Self {
        if may_defer {
            Self::FromDasd
        } else {
            Self::Never
        }
    }

    pub fn for_device(by_cp: bool) -> Self {
        if by_cp { Self::Always } else { Self::Never }
    }
}

pub struct Storage {
    pub pages: GuestStorage,
    pub link: Link,
    pub qemu: Qemu,
    area: GuestArea,
    pub memory: File,
    pub shared: SharedFrames,
    pub dispatcher: Dispatcher,
    /// For each CPU, the epoch in which its TLB was last empty.
    settled: Vec<AtomicU64>,
    /// This guest took a frame when none was free, so its CPUs wait until one is.
    in_debt: AtomicBool,
    /// Since when its accesses have found the reserve empty.
    stalled_since: Mutex<Option<Instant>>,
    pub kvm: OnceLock<Kvm>,
}

pub fn pages_of(address: u64, length: u64) -> Range<Page> {
    let first = (address / PAGE) as Page;
    first..if length == 0 {
        first
    } else {
        (address + length).div_ceil(PAGE) as Page
    }
}

impl Storage {
    pub fn new(
        qemu: Qemu,
        link: Link,
        memory: File,
        area: GuestArea,
        pool: FramePool,
        shared: SharedFrames,
        dispatcher: Dispatcher,
    ) -> Self {
        let pause = || std::thread::sleep(Duration::from_micros(20));
        Self {
            pages: GuestStorage {
                table: area.table.clone(),
                pool,
                pause,
            },
            settled: (0..qemu.max_cpus).map(|_| AtomicU64::new(0)).collect(),
            in_debt: AtomicBool::new(false),
            stalled_since: Mutex::default(),
            kvm: OnceLock::new(),
            link,
            qemu,
            area,
            memory,
            shared,
            dispatcher,
        }
    }

    pub fn flags(&self) -> &Flags {
        self.area.flags()
    }

    pub fn page_at(&self, absolute: u64) -> Option<Page> {
        (absolute < self.qemu.storage_size).then_some((absolute / PAGE) as Page)
    }

    pub fn erase(&self, pages: Range<Page>) {
        erase_pages(&self.memory, pages);
    }

    pub fn cpu_access(&self, page: Page, store: bool, defer: Defer) -> Result<Access, Exception> {
        let access = self.access(page, store, defer);
        if matches!(access, Err(Exception::BlockVolatility)) {
            self.pages.table.count(Event::DiscardFault);
        }
        access
    }

    /// Returns how many of the bytes may be accessed, from the first on. They are then in the
    /// guest's own frames.
    pub fn device_access(&self, address: u64, length: u64, store: bool, defer: Defer) -> u64 {
        for page in pages_of(address, length) {
            match self.access(page, store, defer) {
                Ok(Access::Shared) => self.unshare(page),
                Ok(_) => {}
                Err(_) => {
                    self.pages.table.count(Event::RefusedAccess);
                    return (u64::from(page) * PAGE).saturating_sub(address);
                }
            }
        }
        length
    }

    pub fn access(&self, page: Page, store: bool, defer: Defer) -> Result<Access, Exception> {
        loop {
            match self.pages.touch(page, store) {
                Touch::Resident {
                    writable,
                    shared: false,
                } => return Ok(Access::Granted { writable }),
                Touch::Resident { .. } if store || self.pages.pool.unmerging() => {
                    self.unshare(page)
                }
                Touch::Resident { .. } => return Ok(Access::Shared),
                Touch::Filled { writable } => {
                    let new = PageWord::NEW.with_content(Content::Resident);
                    self.trace(
                        page,
                        Change {
                            old: PageWord::NEW,
                            new,
                        },
                        GuestCause::Touch,
                    );
                    self.account_for_frame();
                    return Ok(Access::Granted { writable });
                }
                Touch::Preserved { on_dasd }
                    if defer == Defer::Always || (on_dasd && defer == Defer::FromDasd) =>
                {
                    return Ok(Access::Deferred);
                }
                Touch::Preserved { .. } => {
                    self.wait_for_page(page);
                    self.account_for_frame();
                }
                Touch::Unused => return Err(Exception::Addressing),
                Touch::Discarded => return Err(Exception::BlockVolatility),
            }
        }
    }

    fn wait_for_page(&self, page: Page) {
        self.link.notify(ToCp::PageIn { page, notice: None });
        // The page cannot be stolen again meanwhile, as this thread holds up the next purge.
        let preserved = || self.pages.table.get(page).content() == Content::Preserved;
        let wait = || while self.flags().sleep_if(NAP, preserved) && preserved() {};
        self.dispatcher.standing_aside(wait);
    }

    /// After a frame was taken for this guest: wakes CP, and holds the guest back if need be.
    pub fn account_for_frame(&self) {
        let pool = &self.pages.pool;
        if pool.should_ring() {
            self.link.notify(ToCp::Short);
        }
        self.note_debt();
        while pool.free() < -RESERVE_FRAMES {
            let since = *self.stalled_since().get_or_insert_with(Instant::now);
            if since.elapsed() >= RESERVE_PATIENCE {
                return;
            }
            self.wait_for_frames();
        }
        self.renew_patience();
    }

    pub fn renew_patience(&self) {
        *self.stalled_since() = None;
    }

    fn stalled_since(&self) -> MutexGuard<'_, Option<Instant>> {
        self.stalled_since.lock().expect("a panic ends the process")
    }

    pub fn note_debt(&self) {
        if self.pages.pool.free() < 0 && !self.in_debt.swap(true, SeqCst) {
            self.pages.table.count(Event::FrameWait);
            (self.qemu.settle_cpus)();
        }
    }

    fn wait_for_frames(&self) {
        let is_short = || {
            self.flags().wants_frames.store(true, SeqCst);
            self.pages.pool.free() < 0
        };
        let wait = || _ = self.flags().sleep_if(NAP, is_short);
        self.dispatcher.standing_aside(wait);
    }

    pub fn start_purge(&self) {
        match self.kvm.get() {
            Some(kvm) => self.purge_window(kvm),
            None => (self.qemu.settle_cpus)(),
        }
        self.flags().wake();
    }

    /// The CPU is between instructions, with an empty TLB, and no device is in mid-access.
    /// Returns whether it has to `wait_to_run`.
    pub fn cpu_settled(&self, cpu: usize) -> bool {
        if let Some(kvm) = self.kvm.get() {
            self.report_window(kvm);
        } else {
            self.settled[cpu].store(self.pages.pool.epoch(), SeqCst);
            let settled = self.settled[..(self.qemu.cpu_count)() as usize].iter();
            self.note_purged(settled.map(|epoch| epoch.load(SeqCst)).min().unwrap_or(0));
        }
        if self.pages.pool.free() >= 0 {
            self.in_debt.store(false, SeqCst);
        }
        self.in_debt.load(SeqCst) || self.is_held_here()
    }

    /// KVM's CPUs take no turns, so a share holds them back where they settle.
    fn is_held_here(&self) -> bool {
        self.kvm.get().is_some() && self.flags().held.load(SeqCst)
    }

    pub fn wait_to_run(&self) {
        if self.is_held_here() {
            self.flags().sleep_if(NAP, || self.is_held_here());
        } else {
            self.wait_for_frames();
        }
    }

    /// Returns whether that is left to `finish_alone`.
    pub fn set_changed(&self, page: Page, changed: bool) -> bool {
        let Some(mut window) = self.window() else {
            self.pages.set_changed(page, changed);
            return false;
        };
        window.set_changed(&self.pages, page, changed)
    }

    pub fn note_purged(&self, epoch: u64) {
        if epoch > self.pages.table.purged() {
            self.renew_patience();
        }
        self.pages.table.note_purged(epoch);
    }

    pub fn essa(&self, absolute: u64, code: u32, problem_state: bool) -> Result<u8, Exception> {
        let flags = self.flags();
        if !flags.essa_enabled() {
            return Err(Exception::Operation);
        }
        if problem_state {
            return Err(Exception::PrivilegedOperation);
        }
        let op = EssaOp::from_code(code).ok_or(Exception::Specification)?;
        let page = self.page_at(absolute).ok_or(Exception::Addressing)?;
        if !flags.essa_active.load(SeqCst) {
            flags.essa_active.store(true, SeqCst);
        }
        let result = if flags.essa_simulated.load(SeqCst) {
            loop {
                if let Answer::Essa {
                    result: Some(result),
                } = self.link.call(Call::Essa { page, code })
                {
                    break result;
                }
            }
        } else {
            let change = self.pages.essa(page, op);
            self.trace(page, change, GuestCause::Essa);
            change.old.essa_result()
        };
        self.forget_lost_code(page, result);
        if let Some(mut window) = self.window()
            && self.pages.table.get(page).usage() != Usage::Stable
        {
            window.note_given_up(page);
        }
        if op == EssaOp::SetStableMakeResident {
            self.access(page, false, Defer::Never)?;
        }
        Ok(result)
    }

    /// A page that lost its bytes cannot be run until ESSA makes it a stable page of zeros.
    /// `before` is ESSA's result.
    fn forget_lost_code(&self, page: Page, before: u8) {
        let was = |usage| PageWord::NEW.with(usage, Content::Zero).essa_result() == before;
        let word = self.pages.table.get(page);
        if (was(Usage::Unused) || was(Usage::Volatile))
            && word.usage() == Usage::Stable
            && word.referenced() > 0
        {
            (self.qemu.forget_code)(u64::from(page) * PAGE, PAGE);
        }
    }

    pub fn trace(&self, page: Page, change: Change, cause: GuestCause) {
        let (from, to) = (change.old.essa_result(), change.new.essa_result());
        if self.flags().is_traced(page) && from != to {
            self.link.notify(ToCp::Traced {
                page,
                from,
                to,
                cause,
            });
        }
    }

    /// With every CPU stopped, and before the next kernel is loaded.
    pub fn reset(&self, clear: bool) {
        if clear {
            release_pages(self, 0..self.pages.table.pages(), Reason::Clear, true);
            (self.qemu.settle_cpus)();
        }
        // Without clearing too, since unused and discarded pages become zeros.
        (self.qemu.forget_code)(0, self.qemu.storage_size);
        self.pages.reset();
        self.flags().essa_active.store(false, SeqCst);
    }
}
