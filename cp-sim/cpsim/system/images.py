"""Makes disk images ready for CP, which locks each one at the logon of a user who has it."""

import os
from collections.abc import Iterable

from cpsim.spec import DiskSpec


def leave_host_cache(disks: Iterable[DiskSpec]) -> None:
    """Whatever made an image left it in the host's page cache, where no CP would account for it."""
    for path in {disk.path for disk in disks}:
        with path.open("rb") as image:
            if os.fstat(image.fileno()).st_blocks:
                os.fdatasync(image.fileno())
                os.posix_fadvise(image.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
