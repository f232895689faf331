"""Runs the guests' start-up commands, once all of them are up."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from cpbase.errors import RunError
from cpsim.host import host_processors
from cpsim.spec import GuestSpec, SystemSpec
from cpsim.system.running import BOOT_TIMEOUT_S, RunningSystem

# A start keeps one processor busy, but for short waits.
STARTS_PER_PROCESSOR = 2
MOST_OUTPUT_BYTES = 2000


@contextmanager
def pool_for_starts() -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(STARTS_PER_PROCESSOR * host_processors())
    try:
        yield pool
    finally:
        # After a failure, those that are under way end with the system.
        pool.shutdown(wait=False, cancel_futures=True)


def run_startups(system: RunningSystem, spec: SystemSpec) -> None:
    guests = [guest for guest in spec.guests if guest.autolog and guest.startup]
    with pool_for_starts() as pool:
        list(pool.map(lambda guest: _run(system, guest), guests))


def _run(system: RunningSystem, guest: GuestSpec) -> None:
    done = system.execute(guest.userid, guest.startup, BOOT_TIMEOUT_S)
    if done.status:
        output = (done.stdout + done.stderr)[-MOST_OUTPUT_BYTES:].decode(errors="replace")
        raise RunError(f"{guest.userid} could not start its workload: {output.strip()}")
