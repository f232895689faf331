"""Refuses a system that this machine cannot run, before anything boots."""

import os
import re
import resource
import shutil
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from cpbase.errors import InputError
from cpbase.units import MIB, SECTOR_BYTES
from cpsim.host import host_memory_limit, kvm_has_patch, kvm_problem
from cpsim.spec import (
    BUILT_KERNEL_CPUS,
    MAX_CPUS,
    MAX_PARM_BYTES,
    MIN_LINUX_BYTES,
    VMRM_USERID,
    DiskSpec,
    GuestSpec,
    SystemSpec,
)
from cpsim.system.definition import paging_directory
from cpsim.system.qemu import code_bytes, extent_bytes, kernel_parameters

# Host memory beyond storage and xstor: each QEMU without its translated code, and CP with VMRM.
QEMU_BYTES = 24 * MIB
FIXED_OVERHEAD_BYTES = 64 * MIB
# Addresses that a QEMU takes beyond what it maps for cpsim: mostly its threads' stacks and heaps.
QEMU_ADDRESS_BYTES = 1024 * MIB

# CP keeps 12 bytes for each page of a guest, and the model at most 32 for each of CP's.
PAGE_TABLE_SHARE = 12 / 4096
MODEL_STORAGE_SHARE = 32 / 4096
MAX_MODEL_TIER_BYTES = 4 << 40

MAX_PARAMETER_BYTES = 4095
USERID = re.compile(r"[^\s/a-z]{1,8}")


def check_system(spec: SystemSpec) -> None:
    """Raises InputError, naming the key and the fix."""
    check_guests(spec)
    if spec.model:
        _check_model(spec)
    else:
        if lacking := lacking_intercepts(spec):
            raise InputError(
                f"this mode needs {lacking}, which this host's KVM does not pass on to CP. Use "
                "none, balloon or fpr, or build the kvm module with cpsim's patches."
            )
        _check_cpus(spec)
        _check_memory(spec)
        _check_addresses(spec)
        _check_paging(spec)


def lacking_intercepts(spec: SystemSpec) -> str:
    """What its guests need, and a stock host kernel keeps. Raises InputError if KVM cannot run."""
    if spec.accelerator != "kvm":
        return ""
    if problem := kvm_problem():
        raise InputError(f'system.accelerator is "kvm", but {problem}')
    needed = dict.fromkeys(name for guest in spec.guests for name in guest.intercepts)
    return "" if kvm_has_patch() else " and ".join(needed)


def check_guests(spec: SystemSpec) -> None:
    for userid, times in Counter([VMRM_USERID, *(g.userid for g in spec.guests)]).items():
        if times > 1:
            raise InputError(f"user {userid} is defined twice. Rename or remove one of them.")
    for guest in spec.guests:
        _check_guest(guest)


def file_system_type(path: Path) -> str:
    device = path.stat().st_dev
    for line in Path("/proc/self/mountinfo").read_text(errors="replace").splitlines():
        if line.split()[2] == f"{os.major(device)}:{os.minor(device)}":
            return line.partition(" - ")[2].split()[0]
    return "unknown"


def _check_guest(guest: GuestSpec) -> None:
    name = guest.userid
    if not USERID.fullmatch(name):
        raise InputError(f"{name!r} is not a user id. Use 1 to 8 capital letters and digits.")
    if not guest.bare_metal and guest.storage_bytes < MIN_LINUX_BYTES:
        raise InputError(
            f"{name}: {_size(guest.storage_bytes)} of storage is too small for Linux. "
            f"Raise servers.storage, or its USER statement, to {_size(MIN_LINUX_BYTES)} or more."
        )
    if guest.storage_bytes % MIB:
        raise InputError(
            f"{name}: a guest's storage must be a whole number of megabytes. "
            f"Set servers.storage, or its USER statement, to {guest.storage_bytes // MIB + 1}M."
        )
    if not 1 <= guest.cpus <= MAX_CPUS:
        raise InputError(f"{name}: {guest.cpus} CPUs. Set servers.cpus between 1 and {MAX_CPUS}.")
    if guest.ipl and (length := len(kernel_parameters(guest))) > MAX_PARM_BYTES:
        raise InputError(
            f"{name}: an IPL from disk passes at most {MAX_PARM_BYTES} characters to the kernel, "
            f"and its parameters and the mode's have {length}. Move some into the disk's zipl.conf."
        )
    if len(kernel_parameters(guest).encode()) > MAX_PARAMETER_BYTES:
        raise InputError(
            f"{name}: the kernel parameters exceed {MAX_PARAMETER_BYTES} bytes. Shorten them."
        )
    for role, path in (("kernel", guest.kernel), ("initrd", guest.initrd)):
        if path:
            _check_file(f"{name}: {role}", path, os.R_OK)
    for device, times in Counter(disk.device for disk in guest.disks).items():
        if times > 1:
            raise InputError(f"{name}: device {device:04X} is defined twice. Renumber one disk.")
    for disk in guest.disks:
        if disk.medium == "image" and not disk.made_on_demand:
            _check_disk(f"{name}: disk {disk.device:04X}", disk)


def _check_disk(what: str, disk: DiskSpec) -> None:
    _check_file(what, disk.path, os.R_OK | (os.W_OK if disk.writable else 0))
    size, file_size = extent_bytes(disk), disk.path.stat().st_size
    end = disk.offset_bytes + max(size, SECTOR_BYTES)
    if disk.format == "raw" and end > file_size:
        raise InputError(
            f"{what} ends at byte {end}, but {disk.path} has only {file_size}. "
            f"Correct the extent, or grow the file with `truncate -s {end}`."
        )


def _check_file(what: str, path: Path, access: int) -> None:
    if not path.exists():
        raise InputError(f"{what}: there is no file {path}. Correct the path.")
    if not path.is_file():
        raise InputError(f"{what}: {path} is not a regular file. Copy it into one.")
    if not os.access(path, access):
        verb = "write" if access & os.W_OK else "read"
        raise InputError(f"{what}: you may not {verb} {path}. Change its permissions.")


def _check_cpus(spec: SystemSpec) -> None:
    for guest in spec.guests:
        if guest.has_built_kernel and guest.cpus > BUILT_KERNEL_CPUS:
            raise InputError(
                f"{guest.userid}: cpsim's kernel would use only {BUILT_KERNEL_CPUS} of its "
                f"{guest.cpus} CPUs. Lower servers.cpus, or use --engine model."
            )


def _addressable(guest: GuestSpec) -> int:
    return guest.storage_bytes + guest.standby_bytes + guest.reserved_bytes


def overhead_bytes(boots_from_disk: Iterable[bool]) -> int:
    """For CP and these guests."""
    return FIXED_OVERHEAD_BYTES + sum(QEMU_BYTES + code_bytes(each) for each in boots_from_disk)


def host_bytes(spec: SystemSpec) -> int:
    """The most memory that a live system takes."""
    started = [guest for guest in spec.guests if guest.autolog]
    tables = int(PAGE_TABLE_SHARE * sum(map(_addressable, started)))
    overhead = overhead_bytes(bool(guest.ipl) for guest in started) + tables
    return spec.storage_bytes + spec.xstor_bytes + overhead


def _check_memory(spec: SystemSpec) -> None:
    guests = sum(guest.autolog for guest in spec.guests)
    needed, limit = host_bytes(spec), host_memory_limit()
    overhead = needed - spec.storage_bytes - spec.xstor_bytes
    if needed > limit:
        raise InputError(
            f"system.storage ({_size(spec.storage_bytes)}), system.xstor "
            f"({_size(spec.xstor_bytes)}) and the emulators and page tables of {guests} guests "
            f"({_size(overhead)}) need {_size(needed)} of memory, but this machine has "
            f"{_size(limit)}. Lower system.storage, system.xstor, servers.count or servers.storage."
        )


def _check_addresses(spec: SystemSpec) -> None:
    """Each QEMU maps its guest's storage and the shared frames, which are half of real storage."""
    largest = max(map(_addressable, spec.guests), default=0)
    needed = QEMU_ADDRESS_BYTES + largest + spec.storage_bytes // 2
    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    if limit != resource.RLIM_INFINITY and needed > limit:
        raise InputError(
            f"the largest guest's QEMU needs {_size(needed)} of addresses, but `ulimit -v` allows "
            f"{_size(limit)}. Raise that limit, or make the guest or system.storage smaller."
        )


def _check_model(spec: SystemSpec) -> None:
    tiers = {"storage": spec.storage_bytes, "xstor": spec.xstor_bytes, "paging": spec.paging_bytes}
    for key, size in tiers.items():
        if size > MAX_MODEL_TIER_BYTES:
            raise InputError(f"system.{key} can be at most 4T with --engine model. Lower it.")
    defined = sum(guest.storage_bytes for guest in spec.guests if guest.autolog)
    held = min(defined, spec.storage_bytes + spec.xstor_bytes)
    needed = FIXED_OVERHEAD_BYTES + int(PAGE_TABLE_SHARE * defined + MODEL_STORAGE_SHARE * held)
    if needed > (limit := host_memory_limit()):
        raise InputError(
            f"modelling {_size(defined)} of guest storage takes {_size(needed)} of memory, but "
            f"this machine has {_size(limit)}. Lower servers.count or servers.storage."
        )


def _check_paging(spec: SystemSpec) -> None:
    directory = paging_directory(spec)
    existing = next(path for path in (directory, *directory.parents) if path.exists())
    move = "set CPSIM_CACHE to a directory"
    if (kind := file_system_type(existing)) in ("tmpfs", "ramfs"):
        raise InputError(
            f"system.paging: {directory} is on {kind}, where paged-out pages would stay in the "
            f"host's memory. To page to a disk, {move} on one."
        )
    free = shutil.disk_usage(existing).free
    own = (disk for guest in spec.guests for disk in guest.temporary_disks)
    private = sum(disk.size_bytes for disk in own if disk.medium == "image")
    disks = (disk for guest in spec.guests for disk in guest.disks if spec.copies_disks)
    copied = {
        disk.path
        for disk in disks
        if disk.writable and disk.is_kept and disk.format == "raw" and disk.path.exists()
    }
    private += sum(path.stat().st_blocks * SECTOR_BYTES for path in copied)
    if (needed := spec.paging_bytes + private) > free:
        also = " with the servers' own disks, or copies of them," if private else ""
        keys = "system.paging, servers.swap or workload.size" if private else "system.paging"
        raise InputError(
            f"system.paging{also} needs {_size(needed)}, but {directory} has {_size(free)} free. "
            f"Lower {keys}, or {move} on a larger disk."
        )


def _size(size_bytes: int) -> str:
    mib = size_bytes / MIB
    return f"{round(mib / 1024, 1):g}G" if mib >= 1024 else f"{round(mib, 1):g}M"
