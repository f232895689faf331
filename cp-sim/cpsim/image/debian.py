"""A Debian that IPLs by itself. linux-guest/debian/install.sh is the guest's part."""

import secrets
import shutil
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cpbase.errors import InputError
from cpbase.files import digest_of
from cpbase.units import GIB, MIB, SECTOR_BYTES, format_size
from cpsim.build import ensure_products, host_program, recipes, sources
from cpsim.build.cache import Recipe, Versions, passing_job
from cpsim.build.choices import Choices
from cpsim.build.debian import GUEST_SUITE, Archive, Index
from cpsim.build.job import Job
from cpsim.disk_image import Format, make_overlay
from cpsim.image import kit
from cpsim.image.files import new_file
from cpsim.image.workshop import node_of, run_in_guest
from cpsim.spec import CONSOLE, DiskSpec

FileSystem = Literal["ext4", "xfs"]

RECIPE = recipes.GUEST / "debian"
FILE_NAME = "debian.img"
MOST_BYTES = 1024 * GIB
# Beside the packages' files: the journal, the kernel, and room to work in.
SPARE_BYTES = 320 * MIB

_TITLE = "Installing Debian (several minutes)"
FIRST_SECTOR = 2048
_MKFS = {"ext4": "e2fsprogs", "xfs": "xfsprogs"}


@dataclass(frozen=True)
class DebianOptions:
    kernel: kit.Kernel = "cpsim"
    file_system: FileSystem = "ext4"
    size_bytes: int = 4 * GIB
    packages: tuple[str, ...] = ()


def make_debian(out: Path, options: DebianOptions) -> None:
    if options.size_bytes > MOST_BYTES:
        raise InputError(f"--size can be at most {format_size(MOST_BYTES)}")
    name = f"image-{digest_of(str(out.absolute()), 8)}"
    with new_file(out) as draft, passing_job(name, _TITLE) as job:
        _install(job, draft, options)


def golden_debian() -> Recipe:
    """What `servers.image = "debian"` boots."""

    def build(job: Job) -> Versions:
        return _install(job, job.out / FILE_NAME, DebianOptions())

    kernel = recipes.distribution_kernel(Choices.load())
    return Recipe("debian", _TITLE, (RECIPE, *kit.SOURCES, kernel, GUEST_SUITE), build)


def _install(job: Job, path: Path, options: DebianOptions) -> Versions:
    choices = Choices.load()
    archive = Archive([GUEST_SUITE], sources.GUEST, choices.mirror)
    versions = archive.fetch(job, lambda index: _gather(job, index, options))
    ensure_products()
    # The installer needs XFS in its kernel only to make one.
    needs_ours = options.kernel == "cpsim" or options.file_system == "xfs"
    kernel = recipes.distribution_kernel(choices).ensure().directory if needs_ours else None
    files, disk_id = job.work / "installer", secrets.randbits(32)
    size = options.size_bytes // MIB * MIB
    kit.fill_kit(job, files / "kit", options.kernel)
    (files / "partitions").write_bytes(partition_table(disk_id, size))
    installer = DiskSpec(0x200, job.work / "installer.img")
    job.run(host_program("mkfs.erofs"), "--quiet", "--all-root", installer.path, files)

    image_format: Format = "qcow2" if path.suffix == ".qcow2" else "raw"
    with path.open("wb") as file:
        if image_format == "qcow2":
            make_overlay(file, size)
        else:
            file.truncate(size)
    target = DiskSpec(0x201, path, 0, size, writable=True, format=image_format)
    # As for the built kernel; see cp-sim/cpsim/system/qemu.py.
    parameters = f"{CONSOLE} quiet" + " relocate_lowcore" * (options.kernel == "cpsim")
    script = f'mount -t erofs -o ro {node_of(installer)} /mnt && exec sh /mnt/install.sh "$@"'
    arguments = node_of(target), options.file_system, f"{disk_id:08x}-01", parameters
    argv = "sh", "-c", script, "sh", *arguments
    run_in_guest(job, [installer, target], argv, kernel and kernel / "kernel")
    return versions


def _gather(job: Job, index: Index, options: DebianOptions) -> Versions:
    """Fills the installer's folder with all that comes from Debian, and with the recipe."""
    if unknown := [name for name in options.packages if not index.offers(name)]:
        raise InputError(f"--package: Debian {GUEST_SUITE} has no {unknown[0]} for s390x")
    # The first spares the tree a conversion that it does not need.
    essential = ["usr-is-merged", *index.matching("Essential: yes"), "mawk", "apt"]
    first = index.with_dependencies(essential)
    mkfs = _MKFS[options.file_system]
    kernel = ["linux-image-s390x"] * (options.kernel == "stock")
    listed = sources.listed_packages(RECIPE / "packages")
    # They take two minutes to set up.
    listed += ["ca-certificates"] * ("https:" in index.sources_line())
    every = index.with_dependencies([*first, *listed, mkfs, *kernel, *options.packages])
    if (needed := index.installed_bytes(every) + SPARE_BYTES) > options.size_bytes:
        raise InputError(f"--size: these packages need at least {needed // MIB + 1}M")

    files = job.fresh("installer")
    shutil.copytree(RECIPE, files, dirs_exist_ok=True)
    (files / "overlay/etc/apt").mkdir()
    (files / "overlay/etc/apt/sources.list").write_text(index.sources_line())
    for name, package in zip(every, index.packages(every), strict=True):
        folder = files / ("first" if name in first else "rest")
        folder.mkdir(exist_ok=True)
        shutil.copyfile(package, folder / f"{name}.deb")
    for name in ("bin", "lib", "sbin"):
        (files / "base/usr" / name).mkdir(parents=True)
        (files / "base" / name).symlink_to(f"usr/{name}")
    # Whatever the user's mask and the checkout's modes are.
    job.run("chmod", "-R", "u=rwX,go=rX", files)
    versions = index.unpack(first, files / "base")
    index.unpack(index.with_dependencies([mkfs]), job.fresh("installer/mkfs"))
    job.fresh("installer/mkfs/dev")
    job.fresh("installer/mkfs/proc")
    return {"debian": versions["base-files"]}


def partition_table(disk_id: int, size_bytes: int) -> bytes:
    """One partition for Linux. XFS starts in its first sector, so the boot record needs another."""
    sectors = size_bytes // SECTOR_BYTES - FIRST_SECTOR
    return struct.pack("<440xI2x4xB3xII48xH", disk_id, 0x83, FIRST_SECTOR, sectors, 0xAA55)
