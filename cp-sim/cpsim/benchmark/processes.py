"""What the host's kernel has charged to processes."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from cpsim.errors import RunError
from cpsim.system.host import processor_ticks


def family(pid: int) -> list[int]:
    """The process and all its descendants."""
    children = defaultdict(list)
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            parent = int(stat.read_bytes().rpartition(b")")[2].split()[1])
            children[parent].append(int(stat.parent.name))
    found = [pid]
    for member in found:
        found += children[member]
    return found


def cpu_s(pids: Iterable[int]) -> float:
    """User and system time of all their threads, past and present."""
    try:
        # Python lacks clock_getcpuclockid, and this is what it computes.
        return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)
    except OSError:
        raise RunError("a process ended while it was being measured") from None


def host_cpu_s() -> float:
    """Of all programs and the kernel's own threads, counted in ticks."""
    return processor_ticks()[0] / os.sysconf("SC_CLK_TCK")


def page_table_bytes(pids: Iterable[int]) -> int:
    lines = (line for pid in pids for line in Path(f"/proc/{pid}/status").read_bytes().splitlines())
    return 1024 * sum(int(line.split()[1]) for line in lines if line.startswith(b"VmPTE:"))
