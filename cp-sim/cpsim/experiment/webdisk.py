"""The disk of seeded files that every server links. It is built once, into the user's cache."""

import json
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from cpbase.errors import InputError, RunError
from cpbase.units import PAGE_BYTES, format_size
from cpsim.build import cache_directory, ensure_products
from cpsim.config.guests.equipment import web_image
from cpsim.config.workload import Workload

# The run's seed picks the requests and not the contents, so that all seeds share one disk.
CONTENTS_SEED = 1


@dataclass(frozen=True)
class WebDisk:
    directory: Path

    @classmethod
    def of(cls, workload: Workload) -> "WebDisk":
        return cls(web_image(workload).parent)

    @property
    def image(self) -> Path:
        return self.directory / "web.img"

    @property
    def checksum_file(self) -> Path:
        return self.directory / "checksums.json"

    def exists(self) -> bool:
        return self.image.is_file() and self.checksum_file.is_file()

    def checksums(self) -> list[int]:
        checksums: list[int] = json.loads(self.checksum_file.read_bytes())
        return checksums


def file_checksums(workload: Workload) -> list[int]:
    return WebDisk.of(workload).checksums()


def check_room(workload: Workload) -> None:
    """Building holds the files twice: loose, and in the image."""
    disk = WebDisk.of(workload)
    if disk.exists():
        return
    file_pages = -(-workload.file_size // PAGE_BYTES)
    needed = 2 * workload.files * file_pages * PAGE_BYTES
    free = shutil.disk_usage(next(path for path in disk.image.parents if path.exists())).free
    if needed > free:
        raise InputError(
            f"workload.files = {workload.files} of workload.file_size = "
            f"{format_size(workload.file_size)} need {needed >> 20} MiB of disk to build, and "
            f"{cache_directory()} has {free >> 20} MiB free; lower one of them, or set "
            "XDG_CACHE_HOME to a larger disk"
        )


def ensure_web_disk(workload: Workload) -> WebDisk:
    disk = WebDisk.of(workload)
    if not disk.exists():
        check_room(workload)
        load = ensure_products().load
        disk.directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=disk.directory) as scratch:
            draft = WebDisk(Path(scratch))
            _build(draft, workload, load)
            draft.checksum_file.replace(disk.checksum_file)
            draft.image.replace(disk.image)
    return disk


def _build(disk: WebDisk, workload: Workload, load: Path) -> None:
    files = disk.directory / "files"
    files.mkdir()
    files.chmod(0o755)
    job = {
        "job": "write_files",
        "directory": str(files),
        "count": workload.files,
        "file_bytes": workload.file_size,
        "seed": CONTENTS_SEED,
    }
    disk.checksum_file.write_text(_run([str(load)], json.dumps(job)))
    # Uncompressed EROFS gives the guest large folios, and so fewer of them to track.
    _run(["mkfs.erofs", "-T0", "--all-root", "-Enoinline_data", str(disk.image), str(files)])


def _run(argv: list[str], stdin: str = "") -> str:
    try:
        # Apache must be able to read the files, whatever the user's own mask is.
        done = subprocess.run(argv, input=stdin, capture_output=True, text=True, umask=0o022)
    except FileNotFoundError:
        raise RunError(f"{argv[0]} is missing; run `cpsim setup`") from None
    if done.returncode:
        raise RunError(f"building the web disk failed: {done.stderr.strip()}")
    return done.stdout
