"""How much of the machine we may use, and how busy that part is."""

import os
from pathlib import Path

import psutil


def host_processors() -> int:
    return len(os.sched_getaffinity(0))


def processor_seconds() -> tuple[float, float]:
    """The busy and the whole time of the processors that we may run on."""
    allowed = os.sched_getaffinity(0)
    ours = [
        times for number, times in enumerate(psutil.cpu_times(percpu=True)) if number in allowed
    ]
    # The time of virtual machines is in `user` and `nice` already.
    whole = sum(sum(times) - times.guest - times.guest_nice for times in ours)
    return whole - sum(times.idle + times.iowait for times in ours), whole


def host_memory_limit() -> int:
    """The machine's memory, or the limit of our control group if that is less."""
    limits = [psutil.virtual_memory().total]
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        if line.startswith("0::/"):
            group = Path(line.removeprefix("0::/"))
            files = [Path("/sys/fs/cgroup", g, "memory.max") for g in (group, *group.parents)]
            texts = [file.read_text().strip() for file in files if file.exists()]
            limits += [int(text) for text in texts if text.isdigit()]
    return min(limits)
