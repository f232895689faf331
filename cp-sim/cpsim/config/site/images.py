"""Image files on the host: the user's own, and the blank minidisks that cpsim keeps."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from cpsim.errors import InputError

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


def default_minidisk_folder(directory_file: Path) -> Path:
    """Each directory file has its own, so unrelated entries with one name share no data."""
    data_home = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share")
    digest = hashlib.sha256(bytes(directory_file)).hexdigest()[:8]
    return data_home / "cpsim" / "minidisks" / f"{directory_file.stem[:40]}-{digest}"


def create_blank_minidisks(sizes: Mapping[Path, int]) -> None:
    """Makes sparse files. One that exists keeps its contents, and only ever grows."""
    try:
        for folder in {path.parent for path in sizes}:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for path, size in sizes.items():
            if not path.exists():
                path.touch(mode=0o600)
            if path.stat().st_size < size:
                os.truncate(path, size)
    except OSError as error:
        raise InputError(
            f"cannot make the minidisk {error.filename} ({error.strerror}); make the MDISK "
            "smaller, or choose another place with --set directory.minidisk_folder=PATH"
        ) from None
