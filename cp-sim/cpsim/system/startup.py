"""Runs the guests' start-up commands, once all of them are up."""

import os
from concurrent.futures import ThreadPoolExecutor

from cpsim.errors import RunError
from cpsim.system.running import BOOT_TIMEOUT_S, RunningSystem
from cpsim.system.spec import GuestSpec, SystemSpec

STARTS_PER_PROCESSOR = 2
MOST_OUTPUT_BYTES = 2000


def run_startups(system: RunningSystem, spec: SystemSpec) -> None:
    guests = [guest for guest in spec.guests if guest.autolog and guest.startup]
    pool = ThreadPoolExecutor(STARTS_PER_PROCESSOR * len(os.sched_getaffinity(0)))
    try:
        list(pool.map(lambda guest: _run(system, guest), guests))
    finally:
        # After a failure, commands that are under way end with the system.
        pool.shutdown(wait=False, cancel_futures=True)


def _run(system: RunningSystem, guest: GuestSpec) -> None:
    done = system.execute(guest.userid, guest.startup, BOOT_TIMEOUT_S)
    if done.status:
        output = (done.stdout + done.stderr)[-MOST_OUTPUT_BYTES:].decode(errors="replace")
        raise RunError(f"{guest.userid} could not start its workload: {output.strip()}")
