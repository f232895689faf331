//! What a guest's storage does differently under KVM: faults in the window, and its purges.

use crate::cpu::Exception;
use crate::machine::lock;
use crate::storage::{Access, Defer, Storage};
use crate::window::{Mapping, View, Window, or_end};
use cp_core::{PAGE_BYTES, Page};
use std::ffi::c_void;
use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, MutexGuard};

pub struct Kvm {
    /// Taken before a page is made busy, never after.
    window: Mutex<Window>,
    /// Keeps a purge from coming between a page's touch and its pin.
    opening: Mutex<()>,
}

impl Storage {
    /// Unless KVM `reports_faults`, a thread of ours learns of them from userfaultfd.
    pub fn map_window(&'static self, reports_faults: bool) -> io::Result<*mut c_void> {
        let (memory, shared_frames) = (self.memory.try_clone()?, self.shared.file.try_clone()?);
        let mapping = Mapping::new(memory, shared_frames, !reports_faults)?;
        let (start, traps) = (mapping.address_of(0), mapping.traps.clone());
        let kvm = Kvm {
            window: Mutex::new(Window::new(mapping)?),
            opening: Mutex::default(),
        };
        self.kvm.get_or_init(|| kvm);
        if let Some(traps) = traps {
            let start = start.addr();
            // One at a time, so the CPU whose fault it serves is held, and CPUs cannot be stopped.
            std::thread::Builder::new().spawn(move || {
                loop {
                    let address = or_end(traps.next_fault());
                    let page = ((address - start) / PAGE_BYTES) as Page;
                    // Such a kernel would give the guest an exception for a read-only page.
                    let opened = self.open_page(page, true, Defer::Never);
                    assert!(opened.is_ok(), "without ESSA every page is stable");
                    or_end(traps.wake(address, PAGE_BYTES));
                }
            })?;
        }
        Ok(start)
    }

    pub fn window(&self) -> Option<MutexGuard<'_, Window>> {
        Some(lock(&self.kvm.get()?.window))
    }

    pub fn open_page(&self, page: Page, store: bool, defer: Defer) -> Result<Access, Exception> {
        let kvm = self.kvm.get().expect("the fault was in the window");
        let _opening = lock(&kvm.opening);
        self.touch_and_open(kvm, page, store, defer)
    }

    fn touch_and_open(
        &self,
        kvm: &Kvm,
        page: Page,
        store: bool,
        defer: Defer,
    ) -> Result<Access, Exception> {
        let mut access = self.cpu_access(page, store, defer)?;
        // A storage key belongs to a frame, so other guests would get this one's.
        if matches!(access, Access::Shared) && (self.qemu.uses_keys)() {
            self.unshare(page);
            access = self.cpu_access(page, store, defer)?;
        }
        let mut window = lock(&kvm.window);
        let view = match access {
            Access::Deferred => return Ok(access),
            Access::Granted { writable: true } => View::Writable,
            Access::Granted { writable: false } => View::ReadOnly,
            Access::Shared => {
                (self.pages.table.shared_frame(page)).map_or(View::ReadOnly, View::Shared)
            }
        };
        window.open(&self.pages, page, view);
        if window.is_full() {
            (self.qemu.stop_cpus)(true);
        }
        Ok(access)
    }

    pub fn purge_window(&self, kvm: &Kvm) {
        if lock(&kvm.window).start_purge(&self.pages) {
            (self.qemu.stop_cpus)(false);
        }
        self.report_window(kvm);
        if self.flags().held.load(SeqCst) {
            (self.qemu.settle_cpus)();
        }
    }

    /// Ends a purge. The big lock keeps out the accesses of devices.
    pub fn report_window(&self, kvm: &Kvm) {
        let _opening = lock(&kvm.opening);
        let epoch = self.pages.pool.epoch();
        if epoch > self.pages.table.purged() {
            let merged = lock(&kvm.window).renew_unpinned(&self.pages);
            for page in merged {
                let opened = self.touch_and_open(kvm, page, false, Defer::Never);
                assert!(opened.is_ok(), "the page has just been touched");
            }
            self.note_purged(epoch);
        }
    }
}
