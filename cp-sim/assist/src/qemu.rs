//! What QEMU does for this library: `CpsimServices` in `cpsim-abi.h`.

pub const ABI_VERSION: u32 = 10;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Qemu {
    pub version: u32,
    pub max_cpus: u32,
    pub storage_size: u64,
    /// Has each CPU empty its TLB and call `cpu_settled`, soon.
    pub settle_cpus: extern "C" fn(),
    /// Drops the translations of code in these bytes.
    pub forget_code: extern "C" fn(u64, u64),
    read: unsafe extern "C" fn(u64, *mut u8, usize) -> bool,
    write: unsafe extern "C" fn(u64, *const u8, usize) -> bool,
    /// Says which subclasses of external interruption wait for a CPU.
    pub set_pending: extern "C" fn(u32, u64),
    pub disk_done: extern "C" fn(u64, i32),
    net_receive: unsafe extern "C" fn(*const u8, usize),
    pub ipl: extern "C" fn(),
    pub signal_shutdown: extern "C" fn(),
    access_logical: unsafe extern "C" fn(u64, *mut u8, usize, bool) -> bool,
    /// Stops the machine soon, calls `save`, and lets the machine go on.
    pub request_save: extern "C" fn(),
    /// These two work from the file's present offset, and return an errno or zero.
    pub save_devices: extern "C" fn(i32) -> i32,
    pub load_devices: extern "C" fn(i32) -> i32,
    /// Sets the virtio balloon's target, in pages.
    pub set_balloon: extern "C" fn(u32),
    /// When it returns, no TLB entry leads to the shared frame at this offset.
    pub forget_frame: extern "C" fn(u64),
    /// They are numbered from zero.
    pub cpu_count: extern "C" fn() -> u32,
    monitor: unsafe extern "C" fn(*const u8, usize),
    console: unsafe extern "C" fn(*const u8, usize, bool),
    /// Stops every CPU soon, or else at once, and calls `finish_alone`.
    pub stop_cpus: extern "C" fn(bool),
    /// Whether the guest has ever asked for storage keys.
    pub uses_keys: extern "C" fn() -> bool,
}

impl Qemu {
    pub fn read(&self, absolute: u64, bytes: &mut [u8]) -> bool {
        // SAFETY: QEMU stores at most `bytes.len()` bytes, and keeps no pointer.
        unsafe { (self.read)(absolute, bytes.as_mut_ptr(), bytes.len()) }
    }

    pub fn write(&self, absolute: u64, bytes: &[u8]) -> bool {
        // SAFETY: QEMU reads `bytes.len()` bytes, and keeps no pointer.
        unsafe { (self.write)(absolute, bytes.as_ptr(), bytes.len()) }
    }

    /// Only while a CPU executes a DIAGNOSE.
    pub fn access_logical(&self, address: u64, bytes: &mut [u8], store: bool) -> bool {
        // SAFETY: QEMU reads or stores at most `bytes.len()` bytes, and keeps no pointer.
        unsafe { (self.access_logical)(address, bytes.as_mut_ptr(), bytes.len(), store) }
    }

    /// Runs a command of the monitor soon. A failure goes to QEMU's log.
    pub fn monitor(&self, command: &str) {
        // SAFETY: QEMU copies `command.len()` bytes.
        unsafe { (self.monitor)(command.as_ptr(), command.len()) }
    }

    /// Shows text on the console, or else types it there.
    pub fn console(&self, text: &str, is_typed: bool) {
        // SAFETY: QEMU reads `text.len()` bytes, and keeps no pointer.
        unsafe { (self.console)(text.as_ptr(), text.len(), is_typed) }
    }

    pub fn net_receive(&self, frame: &[u8]) {
        // SAFETY: QEMU reads `frame.len()` bytes, and copies them if it has to queue the frame.
        unsafe { (self.net_receive)(frame.as_ptr(), frame.len()) }
    }
}

#[cfg(test)]
impl Qemu {
    /// A machine without storage, on which every service does nothing.
    pub fn absent() -> Self {
        extern "C" fn nothing() {}
        extern "C" fn ignore<A>(_: A) {}
        extern "C" fn ignore_two<A, B>(_: A, _: B) {}
        extern "C" fn ignore_three<A, B, C>(_: A, _: B, _: C) {}
        extern "C" fn no() -> bool {
            false
        }
        extern "C" fn one() -> u32 {
            1
        }
        extern "C" fn refuse<A>(_: u64, _: A, _: usize) -> bool {
            false
        }
        extern "C" fn refuse_logical(_: u64, _: *mut u8, _: usize, _: bool) -> bool {
            false
        }
        extern "C" fn succeed(_: i32) -> i32 {
            0
        }
        Self {
            version: ABI_VERSION,
            max_cpus: 1,
            storage_size: 0,
            settle_cpus: nothing,
            forget_code: ignore_two,
            read: refuse,
            write: refuse,
            set_pending: ignore_two,
            disk_done: ignore_two,
            net_receive: ignore_two,
            ipl: nothing,
            signal_shutdown: nothing,
            access_logical: refuse_logical,
            request_save: nothing,
            save_devices: succeed,
            load_devices: succeed,
            set_balloon: ignore,
            forget_frame: ignore,
            cpu_count: one,
            monitor: ignore_two,
            console: ignore_three,
            stop_cpus: ignore,
            uses_keys: no,
        }
    }
}
