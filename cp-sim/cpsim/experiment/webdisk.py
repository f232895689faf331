"""The disk of seeded files that every server links. It is built once, into the user's cache."""

import json
import shutil
import tempfile
from pathlib import Path

from cpbase.errors import InputError
from cpbase.units import PAGE_BYTES, format_size
from cpsim.build import cache_directory, ensure_products, host_program
from cpsim.config.guests.equipment import web_image
from cpsim.config.workload import Workload
from cpsim.system.temporary_disks import run_disk_tool

# The run's seed picks the requests and not the contents, so that all seeds share one disk.
CONTENTS_SEED = 1
_CHECKSUMS = "checksums.json"


def file_checksums(workload: Workload) -> list[int]:
    return list(json.loads(web_image(workload).with_name(_CHECKSUMS).read_bytes()))


def _is_built(image: Path) -> bool:
    return image.is_file() and image.with_name(_CHECKSUMS).is_file()


def check_room(workload: Workload) -> None:
    """Building holds the files twice: loose, and in the image."""
    if _is_built(image := web_image(workload)):
        return
    file_pages = -(-workload.file_size // PAGE_BYTES)
    needed = 2 * workload.files * file_pages * PAGE_BYTES
    free = shutil.disk_usage(next(path for path in image.parents if path.exists())).free
    if needed > free:
        raise InputError(
            f"workload.files = {workload.files} of workload.file_size = "
            f"{format_size(workload.file_size)} need {needed >> 20} MiB of disk to build, and "
            f"{cache_directory()} has {free >> 20} MiB free; lower one of them, or set "
            "XDG_CACHE_HOME to a larger disk"
        )


def ensure_web_disk(workload: Workload) -> None:
    if _is_built(image := web_image(workload)):
        return
    load = ensure_products().load
    image.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=image.parent) as scratch:
        _build(Path(scratch, image.name), workload, load)
        for name in (_CHECKSUMS, image.name):
            Path(scratch, name).replace(image.with_name(name))


def _build(image: Path, workload: Workload, load: Path) -> None:
    files = image.with_name("files")
    files.mkdir()
    files.chmod(0o755)
    job = {
        "job": "write_files",
        "directory": str(files),
        "count": workload.files,
        "file_bytes": workload.file_size,
        "seed": CONTENTS_SEED,
    }
    image.with_name(_CHECKSUMS).write_text(run_disk_tool(load, stdin=json.dumps(job)))
    # Uncompressed EROFS gives the guest large folios, and so fewer of them to track.
    run_disk_tool(
        host_program("mkfs.erofs"), "-T0", "--all-root", "-Enoinline_data", str(image), str(files)
    )
