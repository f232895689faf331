"""Attaches a workload to a guest: its disks, and the command that starts it."""

import hashlib
import os
from dataclasses import replace
from pathlib import Path

from cpbase.errors import InputError
from cpbase.units import GIB, MIB, PAGE_BYTES, format_size
from cpsim.build import cache_directory
from cpsim.config.cpuplugd import CpuplugdConf
from cpsim.config.servers import ServerGroup
from cpsim.config.workload import Workload
from cpsim.spec import (
    DATA_DEVICE,
    ROOT_DEVICE,
    SWAP_DEVICE,
    TOOLS_FOLDER,
    WEB_DEVICE,
    DiskSpec,
    GuestSpec,
    TemporaryDisk,
)

# Change this with the contents, names or file system of the web disk's files.
WEB_FORMAT = 1
# For the file system's own tables.
SPARE_SHARE, SPARE_BYTES = 8, 16 * MIB
# mke2fs gives a disk an inode for every so many bytes.
BYTES_PER_INODE = 16 << 10
MOST_COPIED_BYTES = 4 * GIB
MOST_COPIED_FILES = 100_000
STARTER = "/etc/init.d/workload"
# Takes the device number of the built root image, and a command to run once that is mounted.
_MOUNT_TOOLS = f"""
for disk in /sys/bus/ccw/devices/0.0.$0/virtio*/block/*; do
    mkdir -p {TOOLS_FOLDER}; mount -t ext4 -o ro "/dev/${{disk##*/}}" {TOOLS_FOLDER}
done
exec "$@"
"""


def web_image(workload: Workload) -> Path:
    folder = f"{WEB_FORMAT}-{workload.files}x{workload.file_size}"
    return cache_directory() / "web" / folder / "web.img"


def with_workload(
    guest: GuestSpec, group: ServerGroup, seed: int, cpuplugd: CpuplugdConf | None
) -> GuestSpec:
    """linux-guest/rootfs/overlay/etc/init.d explains the parameters and the variables."""
    workload, work = group.workload, group.workload.work
    if (held := work.stated_bytes) > (size := group.machines[guest.userid].storage):
        raise InputError(
            f"{guest.userid} of group {group.name} has {format_size(size)} of storage, and its "
            f"profile's anonymous, clean, dirty and free memory add up to {format_size(held)}"
        )
    variables: dict[str, object] = {**work.variables(), "SETUP": workload.setup}
    web_server = dict(work.web_server())
    if work.has_web_disk:
        web = DiskSpec(guest.free_device(WEB_DEVICE), web_image(workload), made_on_demand=True)
        guest = replace(guest, disks=(*guest.disks, web))
        web_server["web"] = f"{web.device:04x}"
    if guest.ipl:
        variables |= {name.upper(): value for name, value in web_server.items()}
    else:
        # The time stamps tell a kernel's warnings from other output.
        added = "printk.time=1", *(f"cpsim.{name}={value}" for name, value in web_server.items())
        guest = replace(guest, parameters=(*guest.parameters, *added))
    if cpuplugd:
        variables |= {"CPUPLUGD": cpuplugd.text, "COUNTERS": " ".join(cpuplugd.counters)}
    for name, wanted in _private_disks(group, guest.userid).items():
        disk = replace(wanted, device=guest.free_device(wanted.device))
        guest = replace(guest, temporary_disks=(*guest.temporary_disks, disk))
        variables[name] = f"{disk.device:04x}"
    own_seed = int.from_bytes(hashlib.sha256(f"{seed} {guest.userid}".encode()).digest()[:8])
    settings = [f"{name}={value}" for name, value in variables.items() if value]
    arguments = [*map(str, work.arguments(own_seed))]
    if not (settings or arguments):
        return guest
    if not guest.ipl:
        return replace(guest, startup=("env", *settings, STARTER, *arguments))
    mounting = "sh", "-ec", _MOUNT_TOOLS, f"{guest.free_device(ROOT_DEVICE):04x}"
    startup = *mounting, "env", *settings, TOOLS_FOLDER + STARTER, *arguments
    return replace(guest, startup=startup, tools=True)


def _private_disks(group: ServerGroup, userid: str) -> dict[str, TemporaryDisk]:
    disks, work = {}, group.workload.work
    if swap := group.swap_of(userid):
        disks["SWAP"] = TemporaryDisk(
            SWAP_DEVICE, swap, swap=True, medium="v-disk" if group.table.swap_on_vdisk else "image"
        )
    if work.has_data_disk:
        contents = Path(work.copied_folder) if work.copied_folder else None
        needed = work.data_bytes + (room_for(contents) if contents else 0)
        size = (needed + needed // SPARE_SHARE + SPARE_BYTES) // MIB * MIB
        disks["DATA"] = TemporaryDisk(DATA_DEVICE, size, contents=contents, base=work.stock_data)
    return disks


def room_for(folder: Path) -> int:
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
