"""The user's own image files."""

import os
from dataclasses import dataclass
from pathlib import Path

from cpbase.errors import InputError

_CONTAINERS = {
    b"QFI\xfb": "a qcow2 image; convert it with qemu-img convert -O raw",
    b"CKD_": "a Hercules CKD image; copy its file systems into a raw image",
    b"FBA_C370": "a compressed Hercules image; expand it with dasdcopy",
}


@dataclass(frozen=True)
class Image:
    size_bytes: int
    can_write: bool


def examine(path: Path) -> Image:
    try:
        with path.open("rb") as file:
            start = file.read(8)
            size = file.seek(0, os.SEEK_END)
    except OSError as error:
        raise InputError(f"{path}: cannot read this disk image ({error.strerror})") from None
    for magic, description in _CONTAINERS.items():
        if start.startswith(magic):
            raise InputError(f"{path}: disks must be raw, and this is {description}")
    return Image(size, os.access(path, os.W_OK))
