"""Runs one kernel or bare-metal image under a CP of its own, for as long as the command lasts."""

import os
import time
from contextlib import closing
from dataclasses import replace

from cpbase.errors import RunError
from cpbase.units import MIB
from cpsim.ipl.images import is_linux
from cpsim.ipl.transcript import Transcript
from cpsim.spec import DeviceModel, GuestSpec, SystemSpec
from cpsim.system import RunningSystem, start
from cpsim.system.console import POLL_S, STDIN, STDOUT, attach_console
from cpsim.system.logs import Follower, last_lines
from cpsim.system.terminal import write_all

MOST_REAL_STORAGE = 512 * MIB


def system_for(guest: GuestSpec) -> SystemSpec:
    """Enough storage that CP steals from a guest of ordinary size only when it is told to."""
    return SystemSpec(
        storage_bytes=min(guest.storage_bytes + 32 * MIB, MOST_REAL_STORAGE),
        xstor_bytes=8 * MIB,
        paging_bytes=guest.storage_bytes + 64 * MIB,
        guests=(guest,),
        devices=DeviceModel(delay=False),
    )


def ipl(guest: GuestSpec) -> None:
    """Raises RunError if the guest crashes, or is a test image that reports a failure."""
    guest = replace(guest, bare_metal=guest.kernel is not None and not is_linux(guest.kernel))
    # Keys from a pipe would be lost if they were sent before Linux has a shell.
    wait = not guest.bare_metal and not os.isatty(STDIN)
    with start(system_for(guest), wait=wait) as system:
        if guest.bare_metal:
            _follow_console(system, guest.userid)
        else:
            attach_console(system, guest.userid)
        ending = system.user(guest.userid)["ended"]
        if ending and ending["failed"]:
            output = last_lines(system.logs.user(guest.userid), 4)
            raise RunError(f"the guest failed: {ending['reason']}{output}")
        transcript = Transcript.read(system.logs.console(guest.userid))
    if guest.bare_metal and transcript.exited_badly:
        raise RunError(f"the image reported a failure (status {transcript.status})")


def _follow_console(system: RunningSystem, userid: str) -> None:
    with closing(Follower(system.logs.console(userid))) as log:
        running = True
        while running:
            time.sleep(POLL_S)
            running = system.user(userid)["logged_on"]
            write_all(STDOUT, log.read())
