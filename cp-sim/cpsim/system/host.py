"""How much of the machine we may use, and how busy that part is."""

import os
from pathlib import Path


def host_processors() -> int:
    return len(os.sched_getaffinity(0))


def processor_ticks() -> tuple[int, int]:
    """Busy and total clock ticks of the processors that we may run on."""
    ours = {f"cpu{number}" for number in os.sched_getaffinity(0)}
    idle = total = 0
    for name, *fields in map(str.split, Path("/proc/stat").read_text().splitlines()):
        if name in ours:
            # user, nice, system, idle, iowait, irq, softirq, steal; the rest repeat user and nice
            ticks = [int(field) for field in fields[:8]]
            idle += ticks[3] + ticks[4]
            total += sum(ticks)
    return total - idle, total


def host_memory_limit() -> int:
    """The machine's memory, or the limit of our control group if that is less."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        if line.startswith("0::/"):
            group = Path(line.removeprefix("0::/"))
            files = [Path("/sys/fs/cgroup", g, "memory.max") for g in (group, *group.parents)]
            texts = [file.read_text().strip() for file in files if file.exists()]
            limits += [int(text) for text in texts if text.isdigit()]
    return min(limits)
