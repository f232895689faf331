"""Runs one step of a build in a guest, since the host cannot run s390x programs."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cpbase.units import GIB, MIB
from cpsim.build.job import Job, StepError, follow_log
from cpsim.spec import DeviceModel, DiskSpec, GuestSpec, SystemSpec
from cpsim.system import agent, start

USERID = "WORKSHOP"


def node_of(disk: DiskSpec) -> str:
    return f"/dev/disk/by-path/ccw-0.0.{disk.device:04x}"


def run_in_guest(
    job: Job, disks: Sequence[DiskSpec], argv: Sequence[str], kernel: Path | None = None
) -> None:
    """On the built root image, with its output in the job's log."""
    guest = GuestSpec(USERID, 768 * MIB, kernel=kernel, parameters=("cmma=off",), disks=(*disks,))
    spec = SystemSpec(GIB, 0, 0, (guest,), mdc=False, devices=DeviceModel(delay=False))
    ended = threading.Event()
    # The system ends first, which ends the command.
    with (
        job.log.open("ab", 0) as log,
        ThreadPoolExecutor(1) as pool,
        start(spec) as system,
        system.reaching(USERID) as path,
    ):
        command = pool.submit(agent.stream, path, argv, [], log.write, log.write)
        command.add_done_callback(lambda _: ended.set())
        follow_log(ended.wait, job.log)
        status = command.result()
    if status:
        raise StepError(f"its step in the guest ended with status {status}")
