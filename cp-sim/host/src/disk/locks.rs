//! Keeps other programs off an image that would not survive being shared. CP caches what it reads,
//! so even a reader bars writers.
//!
//! There are two conventions. `flock` is that of scripts. QEMU and its tools hold a shared lock on
//! one byte for each permission that they use, and on another for each that they deny to others.

use std::fs::{File, TryLockError};
use std::os::fd::AsRawFd;

const USES: i64 = 100;
const DENIES: i64 = 200;
const READING: i64 = 0;
const WRITING: i64 = 1;
const RESIZING: i64 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

/// Returns the kind of lock that is in the way, if any.
fn byte_lock(file: &File, command: i32, kind: i32, byte: i64) -> Option<i32> {
    let mut lock = libc::flock {
        l_type: kind as i16,
        l_whence: libc::SEEK_SET as i16,
        l_start: byte,
        l_len: 1,
        l_pid: 0,
    };
    // SAFETY: the call reads and writes only `lock`.
    if unsafe { libc::fcntl(file.as_raw_fd(), command, &mut lock) } < 0 {
        // Any other error means a file system without locks.
        let refused = std::io::Error::last_os_error().kind() == std::io::ErrorKind::WouldBlock;
        return refused.then_some(libc::F_WRLCK);
    }
    let found = i32::from(lock.l_type);
    (command == libc::F_OFD_GETLK && found != libc::F_UNLCK).then_some(found)
}

/// On failure it says how the image is used, and the caller must close it or `stop_writing`.
pub fn take(file: &File, access: Access) -> Result<(), &'static str> {
    // Ours first, so that of two who come at once at least one sees the other.
    let hold = |byte| byte_lock(file, libc::F_OFD_SETLK, libc::F_RDLCK, byte).is_none();
    let is_held = |byte| byte_lock(file, libc::F_OFD_GETLK, libc::F_WRLCK, byte).is_some();
    let is_refused = |outcome| matches!(outcome, Err(TryLockError::WouldBlock));
    let reads = [USES + READING, DENIES + WRITING, DENIES + RESIZING]
        .into_iter()
        .all(hold)
        && ![USES + WRITING, USES + RESIZING, DENIES + READING]
            .into_iter()
            .any(is_held);
    if !reads || (access == Access::Read && is_refused(file.try_lock_shared())) {
        return Err("open for writing by");
    }
    if access == Access::Write
        && (!hold(USES + WRITING) || is_held(DENIES + WRITING) || is_refused(file.try_lock()))
    {
        return Err("in use by");
    }
    Ok(())
}

pub fn stop_writing(file: &File) {
    byte_lock(file, libc::F_OFD_SETLK, libc::F_UNLCK, USES + WRITING);
    // It fails only if `take` has just failed for the same cause.
    let _ = file.try_lock_shared();
}
