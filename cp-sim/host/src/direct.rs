//! Files whose contents stay out of the host's page cache, where they would be extra memory.

use cp_core::PAGE_BYTES;
use rustix::fs::{Advice, AtFlags, FallocateFlags, OFlags, StatxFlags, fadvise, fallocate, statx};
use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

pub struct DirectFile {
    /// For what direct I/O cannot do. The kernel keeps the two coherent.
    pub buffered: File,
    direct: Option<File>,
    /// What direct I/O must be aligned to.
    alignment: usize,
}

fn options(writable: bool, flags: OFlags) -> OpenOptions {
    let mut options = OpenOptions::new();
    options
        .read(true)
        .write(writable)
        .custom_flags(flags.bits().cast_signed());
    options
}

impl DirectFile {
    pub fn open(path: &Path, writable: bool) -> io::Result<Self> {
        Self::open_with(path, writable, OFlags::empty())
    }

    pub fn open_with(path: &Path, writable: bool, flags: OFlags) -> io::Result<Self> {
        Ok(Self::new(
            options(writable, flags).open(path)?,
            writable,
            flags,
        ))
    }

    /// A file with no name, which the host deletes however this process ends.
    pub fn temporary(directory: &Path) -> io::Result<Self> {
        Ok(Self::new(
            tempfile::tempfile_in(directory)?,
            true,
            OFlags::empty(),
        ))
    }

    fn new(buffered: File, writable: bool, flags: OFlags) -> Self {
        let direct = options(writable, flags | OFlags::DIRECT)
            .open(format!("/proc/self/fd/{}", buffered.as_raw_fd()));
        let status = statx(&buffered, "", AtFlags::EMPTY_PATH, StatxFlags::DIOALIGN);
        let alignment = status
            .map(|status| status.stx_dio_offset_align.max(status.stx_dio_mem_align) as usize)
            .ok()
            .filter(|bytes| *bytes > 0);
        Self {
            buffered,
            direct: direct.ok(),
            alignment: alignment.unwrap_or(PAGE_BYTES),
        }
    }

    /// For a user that aligns its own transfers.
    pub fn into_best(self) -> File {
        self.direct.unwrap_or(self.buffered)
    }

    fn direct_for(&self, bytes: &[u8], offset: u64) -> Option<&File> {
        let aligned =
            (bytes.as_ptr().addr() | bytes.len() | offset as usize).is_multiple_of(self.alignment);
        self.direct.as_ref().filter(|_| aligned)
    }

    /// Returns how many bytes there were before the end of the file.
    pub fn read(&self, bytes: &mut [u8], offset: u64) -> io::Result<usize> {
        let direct = self.direct_for(bytes, offset);
        let mut done = 0;
        while done < bytes.len() && done.is_multiple_of(PAGE_BYTES) {
            match direct
                .unwrap_or(&self.buffered)
                .read_at(&mut bytes[done..], offset + done as u64)?
            {
                0 => break,
                read => done += read,
            }
        }
        if direct.is_none() {
            self.leave_cache();
        }
        Ok(done)
    }

    pub fn write(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        if let Some(direct) = self.direct_for(bytes, offset) {
            return direct.write_all_at(bytes, offset);
        }
        self.buffered.write_all_at(bytes, offset)?;
        self.leave_cache();
        Ok(())
    }

    pub fn punch(&self, offset: u64, length: u64) {
        // A file system without holes keeps the bytes, which nothing reads.
        let _ = fallocate(
            &self.buffered,
            FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE,
            offset,
            length,
        );
    }

    /// Drops the clean pages, and starts writing the dirty ones, which go at a later call.
    pub fn leave_cache(&self) {
        // Advice only: the data is right whether or not the host takes it.
        let _ = fadvise(&self.buffered, 0, None, Advice::DontNeed);
    }
}
