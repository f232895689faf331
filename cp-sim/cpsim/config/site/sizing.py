"""Real storage for a directory, which describes guests and says nothing of the machine."""

from cpsim.config.hardware import System
from cpsim.config.units import GIB, MIB
from cpsim.system.host import host_memory_limit

LEAST_STORAGE = 256 * MIB
LEAST_PAGING = 1 * GIB
MOST_PAGING = 8 * GIB


def sized_for(system: System, started_bytes: int, defined_bytes: int) -> System:
    """Fills in the sizes that were left out, so that the started guests overcommit 2 to 1."""
    host_bytes = host_memory_limit()
    storage = system.storage
    if "storage" not in system.model_fields_set:
        storage = _whole_mib(max(LEAST_STORAGE, min(started_bytes // 2, host_bytes // 4)))
    sizes = {
        "storage": storage,
        "xstor": _whole_mib(storage // 4),
        "paging": max(LEAST_PAGING, min(defined_bytes, MOST_PAGING)),
    }
    return system.model_copy(
        update={key: size for key, size in sizes.items() if key not in system.model_fields_set}
    )


def _whole_mib(size: int) -> int:
    return size - size % MIB
