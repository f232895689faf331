"""A cold IPL of the Debian image, until its sshd greets a client."""

import time
from pathlib import Path

from cpbase.errors import RunError
from cpsim import system
from cpsim.benchmark import tuned
from cpsim.benchmark.plan import Plan, changed
from cpsim.benchmark.rounds import POLL_S
from cpsim.experiment.engines import checked, prepared
from cpsim.spec import SystemSpec
from cpsim.system.logs import last_lines
from cpsim.system.running import BOOT_TIMEOUT_S
from cpsim.system.waiting import wait_until
from cpsim.types import Json
from vmrm.control import connect_unix

GREETING = b"SSH-"
GREETING_S = 5.0
# Each attempt costs the guest a little.
ATTEMPTS_APART_S = 10 * POLL_S


def measure(plan: Plan) -> Json:
    """cpsim boots before the baseline and after it, in case the host drifts."""
    experiment = changed(
        plan.one_guest("cmma"), servers={"image": "debian"}, system={"disk_delay": False}
    )
    spec = prepared(checked(experiment))
    first_s, baseline_s, second_s = _ours(plan, spec), _theirs(plan, spec), _ours(plan, spec)
    return {
        "distribution_boot_ratio": (first_s + second_s) / 2 / baseline_s,
        "distribution": {"cpsim_s": [first_s, second_s], "baseline_s": [baseline_s]},
    }


def _ours(plan: Plan, spec: SystemSpec) -> float:
    plan.progress("Debian: booting under cpsim")
    userid, began = spec.guests[0].userid, time.monotonic()
    with system.start(spec, wait=False) as running:
        if not wait_until(lambda: _greets(running.directory.ssh_socket(userid)), BOOT_TIMEOUT_S, 0):
            raise RunError(f"Debian did not boot{last_lines(running.logs.console(userid))}")
        return round(time.monotonic() - began, 3)


def _theirs(plan: Plan, spec: SystemSpec) -> float:
    plan.progress(f"Debian: booting on {tuned.NAME}")
    began = time.monotonic()
    with tuned.started(plan, spec.guests[0]) as guest:
        guest.qemu.wait_for(lambda: _greets(guest.ssh_socket))
        return round(time.monotonic() - began, 3)


def _greets(path: Path) -> bool:
    try:
        with connect_unix(path, GREETING_S) as connection:
            if connection.recv(len(GREETING)) == GREETING:
                return True
    except OSError:
        pass
    time.sleep(ATTEMPTS_APART_S)
    return False
