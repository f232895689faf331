"""The disks of a torture run. The layout is that of linux-guest/programs/torture/torture.h."""

import shutil
import struct
from pathlib import Path

from cpsim.system.temporary_disks import make_file_system

FILE_BYTES = 1 << 20
READ_ONLY_FILES = 12
WRITABLE_DISK = "48M"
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
    make_file_system("mkfs.erofs", "--all-root", str(image), str(files))
    shutil.rmtree(files)


def make_writable_disk(image: Path) -> None:
    """Empty, and with a journal, since its guest is reset without warning."""
    make_file_system("mke2fs", "-q", "-t", "ext4", "-b", "4096", str(image), WRITABLE_DISK)
