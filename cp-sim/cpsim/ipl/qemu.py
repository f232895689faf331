"""Runs one kernel or bare-metal image under a CP of its own, for as long as the command lasts."""

import os
import time
from contextlib import closing
from dataclasses import replace

from cpsim.conformance.runner import system_for
from cpsim.conformance.transcript import Transcript
from cpsim.errors import RunError
from cpsim.ipl.images import is_linux
from cpsim.system import RunningSystem, start
from cpsim.system.console import POLL_S, STDIN, STDOUT, attach_console
from cpsim.system.logs import Follower, last_lines
from cpsim.system.spec import GuestSpec
from cpsim.system.terminal import write_all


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
            output = last_lines(system.user_log(guest.userid), 4)
            raise RunError(f"the guest failed: {ending['reason']}{output}")
        transcript = Transcript.read(system.console_log(guest.userid))
    if guest.bare_metal and transcript.exited_badly:
        raise RunError(f"the image reported a failure (status {transcript.status})")


def _follow_console(system: RunningSystem, userid: str) -> None:
    with closing(Follower(system.console_log(userid))) as log:
        running = True
        while running:
            time.sleep(POLL_S)
            running = system.user(userid)["logged_on"]
            write_all(STDOUT, log.read())
