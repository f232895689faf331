"""What a server needs for its workload: private disks, and the command that starts it."""

import hashlib
import os
from pathlib import Path

from cpsim.config.servers import ServerGroup
from cpsim.config.units import GIB, MIB, PAGE_BYTES, format_size
from cpsim.config.workload import Workload
from cpsim.errors import InputError
from cpsim.system.spec import TemporaryDisk

SWAP_DEVICE = 0x0201
DATA_DEVICE = 0x0202
# For the file system's own tables.
SPARE_SHARE, SPARE_BYTES = 8, 16 * MIB
# mke2fs gives a disk an inode for every so many bytes.
BYTES_PER_INODE = 16 << 10
MOST_COPIED_BYTES = 4 * GIB
MOST_COPIED_FILES = 100_000
# In centiseconds. Linux converts it to milliseconds in 32 bits, which dilation could overflow.
LONGEST_EXPIRY = (2**31 - 1) // 10


def temporary_disks(group: ServerGroup) -> tuple[TemporaryDisk, ...]:
    disks = [TemporaryDisk(SWAP_DEVICE, group.swap, swap=True)] if group.swap else []
    workload = group.workload
    if _has_data_disk(workload):
        own = workload.kind == "command" and workload.directory
        contents = Path(workload.directory) if own else None
        needed = workload.size + (_room_for(contents) if contents else 0)
        size = (needed + needed // SPARE_SHARE + SPARE_BYTES) // MIB * MIB
        disks.append(TemporaryDisk(DATA_DEVICE, size, contents=contents))
    return tuple(disks)


def startup(group: ServerGroup, userid: str, seed: int) -> tuple[str, ...]:
    """linux-guest/rootfs/overlay/etc/init.d/workload explains the variables."""
    workload = group.workload
    is_dirty = workload.kind == "dirty"
    variables = {
        "SWAP": f"{SWAP_DEVICE:04x}" if group.swap else "",
        "DATA": f"{DATA_DEVICE:04x}" if _has_data_disk(workload) else "",
        "DIRTY": str(round(100 * workload.dirty_limit)) if is_dirty else "",
        "EXPIRY": str(min(round(100 * workload.dirty_expiry), LONGEST_EXPIRY)) if is_dirty else "",
        "SETUP": workload.setup,
    }
    arguments = _arguments(workload, userid, seed)
    if not (arguments or any(variables.values())):
        return ()
    settings = (f"{name}={value}" for name, value in variables.items())
    return ("env", *settings, "/etc/init.d/workload", *arguments)


def _has_data_disk(workload: Workload) -> bool:
    return workload.kind in ("dirty", "command")


def _arguments(workload: Workload, userid: str, seed: int) -> tuple[str, ...]:
    if workload.kind == "apache":
        return ()
    if workload.kind == "command":
        return "command", workload.command, workload.expect
    own_seed = int.from_bytes(hashlib.sha256(f"{seed} {userid}".encode()).digest()[:8])
    numbers = own_seed, workload.chunks, workload.step, workload.alike_chunks
    return "file" if workload.kind == "dirty" else "anonymous", *map(str, numbers)


def _room_for(folder: Path) -> int:
    def refuse(error: OSError) -> None:
        raise InputError(
            f"workload.directory: {error.filename}: {error.strerror}; "
            "name a folder that you can read"
        )

    room = count = 0
    for parent, folders, files in os.walk(folder, onerror=refuse):
        for name in folders + files:
            size = Path(parent, name).lstat().st_size
            room, count = room + max(size + PAGE_BYTES, BYTES_PER_INODE), count + 1
            if room > MOST_COPIED_BYTES or count > MOST_COPIED_FILES:
                raise InputError(
                    f"workload.directory: {folder} is copied for each server, and may hold at "
                    f"most {format_size(MOST_COPIED_BYTES)} in {MOST_COPIED_FILES:,} files"
                )
    return room
