"""Temporary disks: extents of one file without a name, which the host deletes when CP ends."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from cpsim.errors import RunError
from cpsim.system.definition import paging_directory
from cpsim.system.spec import DiskSpec, GuestSpec, SystemSpec, TemporaryDisk


@contextmanager
def with_temporary_disks(spec: SystemSpec) -> Iterator[SystemSpec]:
    """The same system, with each guest's temporary disks made and added to its `disks`."""
    if spec.model or not any(guest.temporary_disks for guest in spec.guests):
        yield spec
        return
    directory = paging_directory(spec)
    directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=directory) as volume:
        guests = tuple(_equipped(guest, volume.fileno()) for guest in spec.guests)
        yield replace(spec, guests=guests)


def make_file_system(program: str, *arguments: str, descriptors: tuple[int, ...] = ()) -> None:
    found = shutil.which(program, path=os.environ.get("PATH", "") + ":/usr/sbin:/sbin")
    if not found:
        raise RunError(f"{program} is missing; run `cpsim setup`")
    done = subprocess.run(
        [found, *arguments], capture_output=True, text=True, errors="replace", pass_fds=descriptors
    )
    if done.returncode:
        raise RunError(f"{program} could not make a disk: {done.stderr.strip()}")


def _equipped(guest: GuestSpec, volume: int) -> GuestSpec:
    made = (_append(disk, volume) for disk in guest.temporary_disks)
    return replace(guest, disks=(*guest.disks, *made))


def _append(disk: TemporaryDisk, volume: int) -> DiskSpec:
    path, offset = Path(f"/proc/self/fd/{volume}"), os.fstat(volume).st_size
    os.ftruncate(volume, offset + disk.size_bytes)
    if not disk.swap:
        # No journal, since nothing outlives the system. The guest has no tables left to clear.
        make_file_system(
            "mke2fs",
            *("-q", "-F", "-t", "ext4", "-b", "4096", "-m", "0", "-O", "^has_journal"),
            *("-E", f"offset={offset},root_owner=0:0,lazy_itable_init=0,nodiscard"),
            *(("-d", str(disk.contents)) if disk.contents else ()),
            *(str(path), f"{disk.size_bytes >> 10}k"),
            descriptors=(volume,),
        )
    return DiskSpec(
        disk.device,
        path,
        offset,
        disk.size_bytes,
        writable=True,
        cached=False,
        swap=disk.swap,
        descriptor=volume,
    )
