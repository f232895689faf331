"""Disks that last only as long as a system: files without a name, which end when CP does."""

import fcntl
import os
import struct
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from cpbase.errors import InputError, RunError
from cpbase.locks import locked
from cpsim.build import host_program
from cpsim.disk_image import DiskImage, make_overlay
from cpsim.spec import DiskSpec, GuestSpec, SystemSpec, TemporaryDisk
from cpsim.system.definition import paging_directory
from cpsim.system.qemu import extent_bytes

# The bytes of an image that QEMU locks, as in cp-sim/host/src/disk/locks.rs.
QEMU_WRITES, QEMU_BARS_WRITERS = 101, 201
_FLOCK = struct.Struct("hhqqi4x")


@contextmanager
def with_temporary_disks(spec: SystemSpec) -> Iterator[SystemSpec]:
    """The same system, with each guest's temporary disks made and added to its `disks`."""
    with ExitStack() as files:

        def new_file() -> int:
            paging_directory(spec).mkdir(parents=True, exist_ok=True)
            return files.enter_context(tempfile.TemporaryFile(dir=paging_directory(spec))).fileno()

        guests = spec.guests
        if spec.copies_disks and not spec.model:
            guests = _on_copies(guests, new_file)
        if any(guest.temporary_disks for guest in guests) and not spec.model:
            volume = new_file()
            guests = tuple(_equipped(guest, volume, new_file) for guest in guests)
        yield replace(spec, guests=guests)


def _on_copies(guests: tuple[GuestSpec, ...], new_file: Callable[[], int]) -> tuple[GuestSpec, ...]:
    """All links to an image that some guest may write lead to one copy of it.

    A blank minidisk may also be missing, or shorter than its extent.
    """
    by_image: defaultdict[object, list[DiskSpec]] = defaultdict(list)
    for disk in (disk for guest in guests for disk in guest.disks if disk.is_kept):
        status = disk.path.stat() if disk.path.exists() else None
        by_image[(status.st_dev, status.st_ino) if status else disk.path].append(disk)
    moved: dict[DiskSpec, DiskSpec] = {}
    for disks in by_image.values():
        source = disks[0].path
        if disks[0].format == "qcow2":
            size = max(disk.offset_bytes + extent_bytes(disk) for disk in disks)
            image, copy = DiskImage(source, size, "qcow2", disks[0].backing), new_file()
            moved |= {disk: _on_overlay(disk, image, copy) for disk in disks}
            continue
        length = source.stat().st_size if source.exists() else 0
        end = max(disk.offset_bytes + extent_bytes(disk) for disk in disks)
        if end > length or any(disk.writable for disk in disks):
            copy = new_file()
            if length:
                _copy(source, copy)
            os.ftruncate(copy, max(end, length))
            path = Path(f"/proc/self/fd/{copy}")
            moved |= {disk: replace(disk, path=path, descriptor=copy) for disk in disks}
    return tuple(replace(g, disks=tuple(moved.get(d, d) for d in g.disks)) for g in guests)


def _on_overlay(disk: DiskSpec, base: DiskImage, descriptor: int) -> DiskSpec:
    """The disk, with its changes in that file. CP is told the backing files, so it names none."""
    path = Path(f"/proc/self/fd/{descriptor}")
    with path.open("wb") as file:
        make_overlay(file, base.size_bytes)
    return replace(disk, path=path, descriptor=descriptor, format="qcow2", backing=base.layers)


def _copy(source: Path, descriptor: int) -> None:
    in_use = InputError(f"{source} is being written; stop the system or the program that has it")
    with locked(source, if_held=in_use, shared=True) as held:
        fcntl.fcntl(held, fcntl.F_OFD_SETLK, _FLOCK.pack(fcntl.F_RDLCK, 0, QEMU_BARS_WRITERS, 1, 0))
        writer = fcntl.fcntl(
            held, fcntl.F_OFD_GETLK, _FLOCK.pack(fcntl.F_WRLCK, 0, QEMU_WRITES, 1, 0)
        )
        if _FLOCK.unpack(writer)[0] != fcntl.F_UNLCK:
            raise in_use
        options = "--sparse=always", "--reflink=auto"
        target = f"/proc/self/fd/{descriptor}"
        run_disk_tool(Path("cp"), *options, "--", str(source), target, descriptors=(descriptor,))


def run_disk_tool(
    program: Path, *arguments: str, descriptors: tuple[int, ...] = (), stdin: str = ""
) -> str:
    """Returns its output. A guest can read what it writes, whatever the user's own mask is."""
    argv = [str(program), *arguments]
    done = subprocess.run(
        argv, input=stdin, capture_output=True, errors="replace", pass_fds=descriptors, umask=0o022
    )
    if done.returncode:
        raise RunError(f"{program.name} could not make a disk: {done.stderr.strip()}")
    return done.stdout


def _equipped(guest: GuestSpec, volume: int, new_file: Callable[[], int]) -> GuestSpec:
    made = []
    for disk in guest.temporary_disks:
        if disk.medium == "v-disk":
            name = Path(f"/{guest.userid}/{disk.device:04X}")
            made.append(
                DiskSpec(disk.device, name, 0, disk.size_bytes, True, False, True, medium="v-disk")
            )
            continue
        if not (base := disk.base):
            made.append(_append(disk, volume))
            continue
        assert isinstance(base, DiskImage), "a stock disk is made before its system starts"
        whole = DiskSpec(disk.device, base.path, 0, base.size_bytes, True, disk.cached)
        made.append(_on_overlay(whole, base, new_file()))
    return replace(guest, disks=(*guest.disks, *made))


def _append(disk: TemporaryDisk, volume: int) -> DiskSpec:
    path, offset = Path(f"/proc/self/fd/{volume}"), os.fstat(volume).st_size
    os.ftruncate(volume, offset + disk.size_bytes)
    if not disk.swap:
        # No journal, since nothing outlives the system. The guest has no tables left to clear.
        run_disk_tool(
            host_program("mke2fs"),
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
        cached=disk.cached,
        swap=disk.swap,
        descriptor=volume,
    )
