"""Helpers for tests that run systems."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from cpbase.units import MIB
from cpsim.build.tools import environment_for
from cpsim.config.loading import load_experiment
from cpsim.config.system import plan_system
from cpsim.experiment import engines, runner
from cpsim.results.result import Result
from cpsim.spec import DeviceModel, GuestSpec, SystemSpec
from cpsim.system.waiting import wait_until

REPOSITORY = Path(__file__).parent.parent
CPSIM = [sys.executable, "-m", "cpsim"]

# Generous, because nothing here tests speed: a deadline only turns a hang into a failure.
DEADLINE_S = 120


def fuzzed(examples):
    """Settings for a property test. `make test-long` runs it at length, with its own seed."""
    at_length = "CPSIM_TEST_SEED" in os.environ
    chosen = settings(
        derandomize=not at_length,
        database=None,
        deadline=None,
        max_examples=examples * (20 if at_length else 1),
        suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
    )
    return lambda test: pytest.mark.fuzz(chosen(test))


def tool(program, *arguments, **options):
    """Runs a program of cpsim's toolchain."""
    options = {"check": True, "env": environment_for(str(program))} | options
    return subprocess.run([program, *map(str, arguments)], **options)


def linux(userid="LINUX01", mib=128, **fields):
    return GuestSpec(userid, mib * MIB, **fields)


def small_system(*guests, **fields):
    defaults = {
        "storage_bytes": 128 * MIB,
        "xstor_bytes": 16 * MIB,
        "paging_bytes": 1024 * MIB,
        "devices": DeviceModel(delay=False),
    }
    return SystemSpec(guests=guests or (linux(),), **(defaults | fields))


def eventually(condition, timeout_s=DEADLINE_S):
    assert wait_until(condition, timeout_s), f"still false after {timeout_s} s"


def sparse_image(path, mib):
    path.touch()
    os.truncate(path, mib * MIB)
    return path


def disk_node(device):
    """Where a guest on the built root image finds a minidisk."""
    return f"/dev/disk/by-path/ccw-0.0.{device:04x}"


def pages_held(user):
    return user["resident_pages"] + user["xstor_pages"] + user["dasd_pages"]


def system_pids(system):
    return [system.cp_pid, *(user["pid"] for user in system.sample()["users"] if user["pid"])]


def open_files(pid):
    """What the process's descriptors lead to, less any that it closes meanwhile."""
    files = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            files.append(link.readlink())
    return files


def children(pid):
    """Of all its threads. One that ends meanwhile, or the whole process, has none."""
    found = []
    with suppress(FileNotFoundError, ProcessLookupError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            with suppress(FileNotFoundError, ProcessLookupError):
                found += map(int, (task / "children").read_text().split())
    return found


def is_alive(pid):
    """A zombie has ended, even where no init process collects it."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return False


def run_one(experiment, engine, logs=None, progress=print):
    """The run as result.json has it."""
    return runner.run_one(engines.checked(experiment, engine), logs, progress).as_json()


def result_of(*runs):
    return Result.model_validate({"runs": runs})


def plan_of(path, mode=None, overrides=()):
    experiment = load_experiment(path, overrides)
    return plan_system(experiment.with_mode(mode) if mode else experiment)


def load_system(path, mode=None, overrides=()):
    """The system that `cpsim up` would start, with its disks made, and the notes."""
    plan = plan_of(path, mode, overrides)
    return engines.prepared(plan), plan.notes


def spec_of(experiment, engine="live"):
    return engines.prepared(engines.checked(experiment, engine))


def agreement(path, measure_s, times, *overrides, engine="model"):
    """A run's rate over that of a longer one; None if the first is not trusted."""
    short, long = (
        run_one(load_experiment(path, [*overrides, f"run.measure={seconds}"]), engine, None, print)
        for seconds in (measure_s, times * measure_s)
    )
    print(path.name, short["mode"], short["tx_per_s"], long["tx_per_s"], short["doubts"])
    return short["tx_per_s"] / long["tx_per_s"] if short["trusted"] else None
