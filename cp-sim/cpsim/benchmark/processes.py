"""What the host's kernel has charged to processes."""

import time
from collections.abc import Iterable
from pathlib import Path

import psutil

from cpbase.errors import RunError


def family(pid: int) -> list[int]:
    """The process and all its descendants."""
    return [pid, *(child.pid for child in psutil.Process(pid).children(recursive=True))]


def cpu_s(pids: Iterable[int]) -> float:
    """User and system time of all their threads, past and present."""
    try:
        # Python lacks clock_getcpuclockid, and this is what it computes.
        return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)
    except OSError:
        raise RunError("a process ended while it was being measured") from None


def page_table_bytes(pids: Iterable[int]) -> int:
    lines = (line for pid in pids for line in Path(f"/proc/{pid}/status").read_bytes().splitlines())
    return 1024 * sum(int(line.split()[1]) for line in lines if line.startswith(b"VmPTE:"))
