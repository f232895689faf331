"""Starts guests that are alike from a saved system of the first, so that only one boots."""

import os
import time
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cpbase.errors import RunError
from cpsim.spec import GuestSpec, SystemSpec
from cpsim.system import agent
from cpsim.system.logs import last_lines
from cpsim.system.qemu import extent_bytes
from cpsim.system.running import BOOT_TIMEOUT_S, RunningSystem
from cpsim.system.waiting import wait_until
from vmrm.control import ControlError, CpEndedError, connect_unix

LISTEN_POLL_S = 0.01
_REQUEST = b"GET /00000.bin HTTP/1.1\r\nHost: guest\r\n"
WARMING_REQUESTS = _REQUEST + b"\r\n" + _REQUEST + b"Connection: close\r\n\r\n"
# Without a web disk it fails, having warmed enough.
WARMING_COMMAND, WARMING_INPUT = ("prime", "/srv/www"), b"00000.bin\n\n"
WITHOUT = "To boot every guest by itself, set run.saved_system = false."


def plan_copies(spec: SystemSpec) -> dict[str, str]:
    """For each guest that need not boot, the guest whose saved system it starts from."""
    if not spec.saved_systems or spec.model:
        return {}
    firsts: dict[GuestSpec, str] = {}
    originals = {
        guest.userid: firsts.setdefault(_as_linux_boots(guest), guest.userid)
        for guest in spec.guests
        # Only the built root image can take another name.
        if guest.autolog
        and guest.has_built_root
        and guest.has_network
        and not guest.outside_network
    }
    return {userid: first for userid, first in originals.items() if userid != first}


def start_copies(system: RunningSystem, copies: dict[str, str], pool: Executor) -> Iterator[str]:
    """Saves the originals, which have booted, and yields each copy when it is ready."""
    for original in dict.fromkeys(copies.values()):
        _warm(system, original)
        save(system, original)
    yield from pool.map(lambda userid: start_copy(system, userid, copies[userid]), copies)
    system.control.saved_system("purge")


def save(system: RunningSystem, userid: str) -> None:
    """Saves a guest, which then runs on."""
    try:
        system.control.saved_system("save", user=userid)
        if wait_until(
            lambda: system.control.saved_system("query", user=userid)["saved"], BOOT_TIMEOUT_S
        ):
            return
        cause = f"it had not finished after {BOOT_TIMEOUT_S:g} s"
    except CpEndedError:
        raise
    except ControlError as error:
        cause = error.cause
    raise RunError(f"{userid} could not be saved: {cause}. {WITHOUT}")


def start_copy(system: RunningSystem, userid: str, original: str) -> str:
    """Logs a guest on from a saved system, and gives it its own name, time and entropy."""
    try:
        system.control.saved_system("start", user=userid, **{"from": original})
        cause = _personalize(system, userid)
    except CpEndedError:
        raise
    except ControlError as error:
        cause = error.cause
    if cause:
        output = last_lines(system.logs.console(userid), 15) + last_lines(
            system.logs.user(userid), 4
        )
        raise RunError(
            f"{userid} did not start from the saved system of {original}: {cause}. "
            f"{WITHOUT}{output}"
        )
    return userid


def _as_linux_boots(guest: GuestSpec) -> GuestSpec:
    """The guest without what makes no difference to its boot, which leaves private disks alone."""
    disks = tuple(
        replace(disk, path=Path(), offset_bytes=0, size_bytes=extent_bytes(disk))
        if disk.writable
        else disk
        for disk in guest.disks
    )
    return replace(guest, userid="", disks=disks, startup=())


def _warm(system: RunningSystem, userid: str) -> None:
    """Has the guest do what its copies will, so that it faults in and translates that for all."""
    system.control.saved_system("prepare", user=userid)
    # The second time, jumps are chained that were only translated the first.
    for _ in range(2):
        _personalize(system, userid)
        system.execute(userid, WARMING_COMMAND, BOOT_TIMEOUT_S, WARMING_INPUT)
        with (
            suppress(OSError),
            connect_unix(system.http_socket(userid), BOOT_TIMEOUT_S) as connection,
        ):
            connection.sendall(WARMING_REQUESTS)
            while connection.recv(1 << 20):
                pass


def _personalize(system: RunningSystem, userid: str) -> str | None:
    """Returns why it failed, if it did."""
    deadline = time.monotonic() + BOOT_TIMEOUT_S
    path = system.directory.agent_socket(userid)
    while (left_s := deadline - time.monotonic()) > 0:
        # Samples are large, so CP is asked only now and then.
        if wait_until(path.exists, 1.0, LISTEN_POLL_S):
            with suppress(agent.NoAgentError, TimeoutError):
                status = agent.personalize(path, userid.lower(), left_s)
                return f"it cannot take its name: {os.strerror(status)}" if status else None
            time.sleep(LISTEN_POLL_S)
        if ended := system.user(userid)["ended"]:
            return ended["reason"]
    return f"it is not ready after {BOOT_TIMEOUT_S:g} s"
