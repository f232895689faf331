//! A user's process, which cannot outlive CP.

use crate::events::{Events, Source};
use anyhow::{Context, Result};
use cp_control::UserDefinition;
use cp_core::GuestId;
use cp_nucleus::{Exit, Process};
use rustix::process::{
    Pid, PidfdFlags, Signal, WaitId, WaitIdOptions, getpid, getppid, kill_process_group,
    pidfd_open, waitid,
};
use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};

/// Above every descriptor that a guest inherits, so that moving one never overwrites another.
const FIRST_SPARE_FD: RawFd = 16;

pub struct ChildProcess {
    child: Child,
    /// Readable once the process has ended.
    exit: OwnedFd,
    status: Option<ExitStatus>,
}

pub fn open_log(user: &UserDefinition) -> io::Result<File> {
    OpenOptions::new().create(true).append(true).open(&user.log)
}

impl ChildProcess {
    /// The `options` come before the user's own arguments.
    pub fn start(
        events: &Events,
        id: GuestId,
        user: &UserDefinition,
        options: &[String],
        inherited: &[(RawFd, BorrowedFd)],
    ) -> Result<Box<dyn Process>> {
        let process = Self::spawn(user, options, inherited)
            .with_context(|| format!("cannot start {}", user.argv[0]))?;
        events.watch(&process.exit, Source::Exit(id))?;
        Ok(Box::new(process))
    }

    fn spawn(
        user: &UserDefinition,
        options: &[String],
        inherited: &[(RawFd, BorrowedFd)],
    ) -> io::Result<Self> {
        let spare =
            |&(number, fd)| Ok((number, rustix::io::fcntl_dupfd_cloexec(fd, FIRST_SPARE_FD)?));
        let moves: Vec<(RawFd, OwnedFd)> =
            inherited.iter().map(spare).collect::<io::Result<_>>()?;
        let cp = getpid();
        let prepare = move || {
            rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
            if getppid() != Some(cp) {
                return Err(io::ErrorKind::BrokenPipe.into());
            }
            for (number, fd) in &moves {
                // SAFETY: in the child, where nothing else uses the descriptor that this replaces.
                if unsafe { libc::dup2(fd.as_raw_fd(), *number) } < 0 {
                    return Err(io::Error::last_os_error());
                }
            }
            Ok(())
        };
        let log = open_log(user)?;
        let mut command = Command::new(&user.argv[0]);
        command
            .args(options)
            .args(&user.argv[1..])
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log);
        // SAFETY: between fork and exec, `prepare` only makes system calls.
        let mut child = unsafe { command.process_group(0).pre_exec(prepare) }.spawn()?;
        match pidfd_open(Pid::from_child(&child), PidfdFlags::empty()) {
            Ok(exit) => Ok(Self {
                child,
                exit,
                status: None,
            }),
            Err(error) => child
                .kill()
                .and_then(|()| child.wait())
                .and(Err(error.into())),
        }
    }
}

impl Process for ChildProcess {
    fn pid(&self) -> u32 {
        self.child.id()
    }

    fn is_stopped(&self) -> bool {
        let options = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        matches!(
            waitid(WaitId::Pid(Pid::from_child(&self.child)), options),
            Ok(Some(_))
        )
    }

    fn try_exit(&mut self) -> Option<Exit> {
        self.status = self.child.try_wait().expect("the process is CP's child");
        let status = self.status?;
        (status.signal().map(Exit::Signal)).or(status.code().map(Exit::Status))
    }
}

impl Drop for ChildProcess {
    /// Waits as well, because a guest's frames can be taken back only once it has stopped.
    fn drop(&mut self) {
        if self.status.is_none() {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.wait();
        }
    }
}

/// Processor time of all of a process's threads, or zero if it has gone.
pub fn cpu_seconds(pid: u32) -> f64 {
    let mut clock = 0;
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: each call stores only into the variable that it is given.
    let known = unsafe {
        libc::clock_getcpuclockid(pid.cast_signed(), &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0
    };
    if known {
        time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
    } else {
        0.0
    }
}
