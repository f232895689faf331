//! The descriptors that CP left open for this process.

use cp_link::{Answer, Call, Channel, ToCp, ToGuest, Welcome, fd};
use std::fs::File;
use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::sync::Mutex;

pub struct Link {
    pub notices: Channel,
    calls: Mutex<Channel>,
}

pub struct Inheritance {
    pub link: Link,
    pub welcome: Welcome,
    pub storage: File,
    pub guest_area: File,
    pub pool: File,
    pub shared_frames: File,
}

/// Must be called only once.
pub fn inherit() -> io::Result<Inheritance> {
    let pool = std::fs::read_link(format!("/proc/self/fd/{}", fd::POOL));
    if !pool.is_ok_and(|target| target.to_string_lossy().starts_with("/memfd:cpsim")) {
        return Err(io::Error::other("this QEMU was not started by CP"));
    }
    // SAFETY: CP started this process, with these descriptors open for this function alone.
    let own = |fd: RawFd| unsafe { OwnedFd::from_raw_fd(fd) };
    let calls = Channel(own(fd::CALLS));
    Ok(Inheritance {
        welcome: calls.receive()?,
        link: Link {
            notices: Channel(own(fd::NOTICES)),
            calls: Mutex::new(calls),
        },
        storage: own(fd::STORAGE).into(),
        guest_area: own(fd::GUEST_AREA).into(),
        pool: own(fd::POOL).into(),
        shared_frames: own(fd::SHARED_FRAMES).into(),
    })
}

/// Part of the guest's storage is with CP, so the guest cannot go on without it.
fn or_end<T>(result: io::Result<T>) -> T {
    result.unwrap_or_else(|error| {
        eprintln!("cpsim: lost the link to CP: {error}");
        std::process::exit(1)
    })
}

impl Link {
    pub fn notify(&self, notice: ToCp) {
        or_end(self.notices.send(&notice));
    }

    pub fn next_notice(&self) -> Option<ToGuest> {
        or_end(self.notices.try_receive())
    }

    /// CP answers at once, without needing anything of this guest.
    pub fn call(&self, call: Call) -> Answer {
        let calls = self.calls.lock().expect("a panic ends the process");
        or_end(calls.send(&call).and_then(|()| calls.receive()))
    }
}
