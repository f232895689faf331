//! Closed pages for a stock host kernel, whose KVM does not report a fault to QEMU.
//!
//! They are holes in a file that stays empty. userfaultfd holds whoever touches one, until the
//! guest's own page has been mapped in its place.

use linux_raw_sys::general::{UFFD_API, uffd_msg, uffdio_api, uffdio_range, uffdio_register};
use linux_raw_sys::ioctl::{UFFDIO_API, UFFDIO_REGISTER, UFFDIO_WAKE};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::ioctl::{Opcode, Updater, ioctl};
use rustix::mm::{UserfaultfdFlags, userfaultfd};
use std::fs::File;
use std::io::{self, Read};
use std::mem::offset_of;

const REGISTER_MODE_MISSING: u64 = 1;

pub struct Traps {
    pub holes: File,
    faults: File,
}

impl Traps {
    pub fn new(length: usize) -> io::Result<Self> {
        let holes = File::from(memfd_create("cpsim-traps", MemfdFlags::CLOEXEC)?);
        holes.set_len(length as u64)?;
        // SAFETY: it is used for nothing but the window.
        let faults = unsafe { userfaultfd(UserfaultfdFlags::CLOEXEC) }
            .map_err(|error| io::Error::other(format!("userfaultfd cannot be used: {error}")))?;
        let traps = Self {
            holes,
            faults: faults.into(),
        };
        let api = uffdio_api {
            api: UFFD_API.into(),
            features: 0,
            ioctls: 0,
        };
        // SAFETY: that is this request's structure.
        unsafe { traps.request::<{ UFFDIO_API as Opcode }, _>(api) }?;
        Ok(traps)
    }

    /// For addresses at which `holes` has just been mapped.
    pub fn arm(&self, address: usize, length: usize) -> io::Result<()> {
        let register = uffdio_register {
            range: range(address, length),
            mode: REGISTER_MODE_MISSING,
            ioctls: 0,
        };
        // SAFETY: that is this request's structure.
        unsafe { self.request::<{ UFFDIO_REGISTER as Opcode }, _>(register) }
    }

    /// Waits until a thread is held, and returns the address of the page that it wants.
    pub fn next_fault(&self) -> io::Result<usize> {
        let mut message = [0; size_of::<uffd_msg>()];
        (&self.faults).read_exact(&mut message)?;
        let address = message[offset_of!(uffd_msg, arg.pagefault.address)..].first_chunk();
        Ok(u64::from_ne_bytes(*address.expect("the field is in the message")) as usize)
    }

    pub fn wake(&self, address: usize, length: usize) -> io::Result<()> {
        // SAFETY: that is this request's structure.
        unsafe { self.request::<{ UFFDIO_WAKE as Opcode }, _>(range(address, length)) }
    }

    /// # Safety
    /// `T` must be the structure that `REQUEST` takes.
    unsafe fn request<const REQUEST: Opcode, T>(&self, mut argument: T) -> io::Result<()> {
        // SAFETY: the caller's promise.
        Ok(unsafe { ioctl(&self.faults, Updater::<REQUEST, T>::new(&mut argument)) }?)
    }
}

fn range(address: usize, length: usize) -> uffdio_range {
    uffdio_range {
        start: address as u64,
        len: length as u64,
    }
}
