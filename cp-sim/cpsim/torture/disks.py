"""The disks of a torture run. The layout is that of linux-guest/programs/torture/torture.h."""

import os
import shutil
import struct
from pathlib import Path
from typing import BinaryIO

from cpbase.units import PAGE_BYTES
from cpsim.build import host_program
from cpsim.image.debian import FileSystem
from cpsim.system.temporary_disks import run_disk_tool

FILE_BYTES = 1 << 20
READ_ONLY_FILES = 12
BLOCK_BYTES = 1024
WRITABLE_DISK = "48M"
LEAST_XFS_BYTES = 300 << 20
_STEP = 0x9E3779B97F4A7D00


def file_contents(number: int) -> bytes:
    """Generation 0 of the pattern that the guest checks."""
    first, count = (number + 1) << 32, FILE_BYTES // 8
    return struct.pack(f">{count}Q", *(n * _STEP % 2**64 for n in range(first, first + count)))


def make_read_only_disk(image: Path) -> None:
    """EROFS, because it is cached in large folios and ext4 is not."""
    files = image.with_suffix(".files")
    files.mkdir()
    for number in range(READ_ONLY_FILES):
        (files / str(number)).write_bytes(file_contents(number))
    run_disk_tool(host_program("mkfs.erofs"), "--all-root", str(image), str(files))
    shutil.rmtree(files)


def make_writable_disk(image: Path, file_system: FileSystem = "ext4") -> None:
    """Empty, and with a journal, since its guest is reset without warning."""
    if file_system == "xfs":
        image.touch()
        os.truncate(image, LEAST_XFS_BYTES)
        run_disk_tool(host_program("mkfs.xfs"), "-q", str(image))
    else:
        options = "-q", "-t", "ext4", "-b", "4096"
        run_disk_tool(host_program("mke2fs"), *options, str(image), WRITABLE_DISK)


def find_lost_data(image: BinaryIO, places: bytes, synced: bytes) -> str | None:
    """Reads the durable files from the image itself, as linux-guest/programs/torture/durable.c
    describes them. Each word must be of its synced generation or a later one.
    """
    pages = (
        os.pread(image.fileno(), PAGE_BYTES, at * PAGE_BYTES)
        for (at,) in struct.iter_unpack(">i", places)
    )
    found = bytearray().join(pages)
    generations = found[7::8]
    found[7::8] = bytes(len(generations))
    files = range(READ_ONLY_FILES, READ_ONLY_FILES + len(found) // FILE_BYTES)
    expected = b"".join(map(file_contents, files))
    for block, oldest in enumerate(synced):
        start, end = block * BLOCK_BYTES, (block + 1) * BLOCK_BYTES
        words = generations[start // 8 : end // 8]
        if found[start:end] != expected[start:end]:
            held = f"other bytes ({found[start : start + 7].hex()}...)"
        elif stale := [each for each in set(words) if (each - oldest) % 256 >= 128]:
            held = f"generation {stale[0]}"
        else:
            continue
        return (
            f"corruption seen on the disk after an IPL: file {files[start // FILE_BYTES]}, "
            f"offset {start % FILE_BYTES:#x} holds {held}, though generation {oldest} was synced"
        )
    return None
