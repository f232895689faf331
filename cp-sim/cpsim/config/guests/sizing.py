"""Real storage for a directory, which describes guests and says nothing of the machine."""

from cpbase.units import GIB, MIB
from cpsim.config.directory import User
from cpsim.config.hardware import System
from cpsim.host import host_memory_limit

LEAST_STORAGE = 256 * MIB
LEAST_PAGING = 1 * GIB
MOST_PAGING = 8 * GIB


def sized_for(system: System, started: list[User], waiting: list[User]) -> System:
    """Fills in the sizes that were left out, so that the started guests overcommit 2 to 1."""
    started_bytes = sum(user.storage_bytes for user in started)
    defined_bytes = started_bytes + sum(user.storage_bytes for user in waiting)
    half = min(started_bytes // 2, host_memory_limit() // 4)
    system = system.with_defaults(storage=_whole_mib(max(LEAST_STORAGE, half)))
    paging = max(LEAST_PAGING, min(defined_bytes, MOST_PAGING))
    return system.with_defaults(
        xstor=_whole_mib(system.storage // 4) * system.has_xstor, paging=paging
    )


def _whole_mib(size: int) -> int:
    return size - size % MIB
