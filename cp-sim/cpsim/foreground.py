"""Runs one kernel or bare-metal image under a CP of its own, for as long as the command lasts."""

import os
import time
from dataclasses import replace
from pathlib import Path

from cpsim.conformance.runner import system_for
from cpsim.conformance.transcript import Transcript
from cpsim.errors import InputError, RunError
from cpsim.system import RunningSystem, start
from cpsim.system.console import POLL_S, STDIN, STDOUT, attach_console
from cpsim.system.logs import last_lines
from cpsim.system.spec import GuestSpec
from cpsim.system.terminal import write_all

_ELF_MAGIC = b"\x7fELF"
_ELF_MACHINE, _S390 = slice(18, 20), b"\x00\x16"
_LINUX_MAGIC_AT, _LINUX_MAGIC = slice(0x10008, 0x1000E), b"S390EP"
# Bits 12 and 0 of an IPL PSW are one and zero.
_PSW_MASK, _PSW_VALID = 0x8008, 0x0008


def ipl(guest: GuestSpec) -> None:
    """Raises RunError if the guest crashes, or is a test image that reports a failure."""
    guest = replace(guest, bare_metal=guest.kernel is not None and not _is_linux(guest.kernel))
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


def _is_linux(image: Path) -> bool:
    """False for a bare-metal image; an error for a file that is neither."""
    with image.open("rb") as file:
        head = file.read(_LINUX_MAGIC_AT.stop)
    if head.startswith(_ELF_MAGIC):
        if head[_ELF_MACHINE] == _S390:
            return False
    elif head[_LINUX_MAGIC_AT] == _LINUX_MAGIC:
        return True
    elif int.from_bytes(head[:2]) & _PSW_MASK == _PSW_VALID and head[2:4] == bytes(2):
        return False
    raise InputError(
        f"{image} is not an s390x image. Name a Linux bzImage, an s390x ELF file, or a flat "
        "image that starts with an IPL PSW."
    )


def _follow_console(system: RunningSystem, userid: str) -> None:
    with system.console_log(userid).open("a+b") as log:
        log.seek(0)
        running = True
        while running:
            time.sleep(POLL_S)
            running = system.user(userid)["logged_on"]
            write_all(STDOUT, log.read())
