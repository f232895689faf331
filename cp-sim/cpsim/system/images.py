"""Keeps two systems from using one disk image when either of them writes it.

Each CP caches what it has read, so even a reader would see stale blocks.
"""

import fcntl
import os
import resource
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from cpsim.errors import InputError
from cpsim.system.rundir import ENDING_S
from cpsim.system.spec import DiskSpec
from cpsim.system.waiting import wait_until


def lock_images(disks: Iterable[DiskSpec], cleanup: ExitStack) -> list[int]:
    """Returns the descriptors for CP to inherit: those of the locks, and of unnamed images."""
    images: dict[tuple[int, int], tuple[Path, bool]] = {}
    unnamed = set()
    for disk in disks:
        if disk.descriptor is not None:
            unnamed.add(disk.descriptor)
            continue
        status = disk.path.stat()
        identity = status.st_dev, status.st_ino
        if disk.writable or identity not in images:
            images[identity] = disk.path, disk.writable
    # A large directory has more images than the usual soft limit allows. CP inherits the new one.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    return [*unnamed, *(_lock(path, writable, cleanup) for path, writable in images.values())]


def _lock(path: Path, writable: bool, cleanup: ExitStack) -> int:
    descriptor = os.open(path, os.O_RDWR if writable else os.O_RDONLY)
    cleanup.callback(os.close, descriptor)
    mode = fcntl.LOCK_EX if writable else fcntl.LOCK_SH
    if not wait_until(lambda: try_lock(descriptor, mode), ENDING_S):
        use = "in use by" if try_lock(descriptor, fcntl.LOCK_SH) else "open for writing by"
        raise InputError(
            f"{path} is {use} another system, and sharing it would corrupt data. "
            "Stop that system with `cpsim down`, or use a copy of the image."
        )
    # Whatever made the image left it in the host's page cache, where no CP would account for it.
    if os.fstat(descriptor).st_blocks:
        os.fdatasync(descriptor)
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
    return descriptor


def try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
