"""Measures the host memory that a system uses, from the host kernel's books and not from CP's."""

import ctypes
import mmap
import os
import re
import stat
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cpsim.host import status_bytes

WINDOW_BYTES = 1 << 30

FileId = tuple[int, int]

# In smaps: whether a mapping is shared, its file's device and inode, and its proportional size.
_MAPPING = re.compile(rb"\n[0-9a-f]+-\w+ ...(.) \w+ (\w+):(\w+) (\d+)")
_PSS = re.compile(rb"\nPss: +(\d+)")

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_void_p
_libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
_libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
_libc.mincore.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_char_p]
_MAP_FAILED = ctypes.c_void_p(-1).value


@dataclass(frozen=True)
class HostMemory:
    process_bytes: int  # proportional set sizes, less what the other two fields count
    shared_bytes: int  # memory files, such as guest storage, whether mapped or not
    page_cache_bytes: int  # held for files that are open: the paging file, disk images and logs

    @property
    def total_bytes(self) -> int:
        return self.process_bytes + self.shared_bytes + self.page_cache_bytes


def measure(pids: Sequence[int]) -> HostMemory:
    """Adds up the processes' memory. One that ends meanwhile counts for nothing."""
    shared: dict[FileId, int] = {}
    cached: dict[FileId, int] = {}
    for link, status in _open_files(pids):
        identity = status.st_dev, status.st_ino
        with suppress(FileNotFoundError, ProcessLookupError):
            if str(link.readlink()).startswith("/memfd:"):
                shared[identity] = status.st_blocks * 512
            elif identity not in cached:
                cached[identity] = cached_bytes(link)
    private = sum(_pss_bytes(pid, shared.keys() | cached.keys()) for pid in pids)
    return HostMemory(private, sum(shared.values()), sum(cached.values()))


def storage_bytes(cp_pid: int) -> int:
    """CP's own memory and the guests' storage, without the emulators. Cheap enough to follow."""
    total, seen = 0, set()
    for link, status in _open_files([cp_pid]):
        with suppress(FileNotFoundError, ProcessLookupError):
            if status.st_ino not in seen and str(link.readlink()).startswith("/memfd:"):
                seen.add(status.st_ino)
                total += status.st_blocks * 512
    with suppress(FileNotFoundError, ProcessLookupError):
        total += status_bytes(cp_pid, "RssAnon")
    return total


def cached_bytes(path: Path) -> int:
    """How much of a file is in the host's page cache."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        return sum(
            _cached_pages(file.fileno(), offset, min(WINDOW_BYTES, size - offset)) * mmap.PAGESIZE
            for offset in range(0, size, WINDOW_BYTES)
        )


def _cached_pages(descriptor: int, offset: int, length: int) -> int:
    # Python's mmap does not give the address of a read-only mapping, which mincore needs.
    address = _libc.mmap(None, length, mmap.PROT_READ, mmap.MAP_SHARED, descriptor, offset)
    if address == _MAP_FAILED:
        raise OSError(ctypes.get_errno(), "cannot map a file to count its cached pages")
    try:
        pages = ctypes.create_string_buffer(-(-length // mmap.PAGESIZE))
        if _libc.mincore(address, length, pages):
            raise OSError(ctypes.get_errno(), "cannot count a file's cached pages")
        return pages.raw.count(1)
    finally:
        _libc.munmap(address, length)


def _open_files(pids: Sequence[int]) -> Iterator[tuple[Path, os.stat_result]]:
    for pid in pids:
        for link in Path(f"/proc/{pid}/fd").glob("*"):
            with suppress(FileNotFoundError, ProcessLookupError):
                status = link.stat()
                # Files of /proc have no blocks, and cannot be mapped.
                if stat.S_ISREG(status.st_mode) and status.st_blocks:
                    yield link, status


def _pss_bytes(pid: int, counted: Collection[FileId]) -> int:
    """Under KVM a QEMU has thousands of mappings, so this does not go through every line."""
    try:
        text = b"\n" + Path(f"/proc/{pid}/smaps").read_bytes()
    except (FileNotFoundError, ProcessLookupError):
        return 0
    total_kib = 0
    for (sharing, major, minor, inode), kib in zip(
        _MAPPING.findall(text), _PSS.findall(text), strict=True
    ):
        file = os.makedev(int(major, 16), int(minor, 16)), int(inode)
        total_kib += 0 if sharing == b"s" and file in counted else int(kib)
    return total_kib * 1024
