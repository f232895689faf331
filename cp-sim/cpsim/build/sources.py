"""Recipes that download. Any release of a pinned series will do, since Debian drops old ones."""

import re
import shutil
import tarfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from cpsim.build.cache import Recipe, Versions, file_digest
from cpsim.build.choices import Choices, Origin
from cpsim.build.debian import GUEST_SUITE, OTHER_MIRROR, SOURCE, Archive, Index
from cpsim.build.job import Job, StepError
from cpsim.project import PROJECT

QEMU_SERIES = "10.0"
QEMU_SUITES = ("trixie", "bookworm-backports")
KERNEL_SERIES = "6.12"
KERNEL_SUITES = ("bookworm-security", "bookworm", "trixie", "bookworm-backports")
S390_TOOLS_SUITES = ("trixie", GUEST_SUITE)

# tar recognises the compression by content.
TARBALL = "source.tar"
FIRMWARE = "s390-ccw.img"

# Packages for all architectures are listed under each.
HOST, GUEST = "amd64", "s390x"


def qemu_source(choices: Choices) -> Recipe:
    def find(_: Job, index: Index) -> tuple[Path, str]:
        return index.tarball("qemu", QEMU_SERIES)

    usual = Archive(QEMU_SUITES, SOURCE, choices.mirror)
    return _source("qemu", QEMU_SERIES, choices.qemu, usual, find)


def kernel_source(choices: Choices) -> Recipe:
    def find(job: Job, index: Index) -> tuple[Path, str]:
        package, tree = f"linux-source-{KERNEL_SERIES}", job.fresh("package")
        version = index.unpack([package], tree)[package]
        return tree / f"usr/src/{package}.tar.xz", version

    usual = Archive(KERNEL_SUITES, HOST, choices.mirror)
    return _source("kernel", KERNEL_SERIES, choices.kernel, usual, find)


def firmware(choices: Choices) -> Recipe:
    """The machine demands its boot firmware, which Debian's tarball of QEMU leaves out."""
    package = "qemu-system-data"

    def build(job: Job) -> Versions:
        archive = Archive((*QEMU_SUITES, GUEST_SUITE), HOST, choices.mirror)
        versions = archive.fetch(job, lambda index: index.unpack([package], job.fresh("tree")))
        shutil.copyfile(job.work / "tree/usr/share/qemu" / FIRMWARE, job.out / FIRMWARE)
        return {"firmware": versions[package]}

    return Recipe("firmware", "Fetching the boot firmware", [QEMU_SERIES], build)


def unpack_system(
    job: Job, choices: Choices, architecture: str, packages: Sequence[str], tree: str
) -> Versions:
    """Fills `tree`, in the job's work, with these packages and all that they depend on."""
    archive = Archive([GUEST_SUITE], architecture, choices.mirror)
    return archive.fetch(
        job, lambda index: index.unpack(index.with_dependencies(packages), job.fresh(tree))
    )


def listed_packages(listing: Path) -> list[str]:
    return re.sub("#.*", "", listing.read_text()).split()


def s390_tools_source(choices: Choices) -> Recipe:
    def find(_: Job, index: Index) -> tuple[Path, str]:
        return index.tarball("s390-tools", "2")

    return _source(
        "s390-tools", "2", Origin(), Archive(S390_TOOLS_SUITES, SOURCE, choices.mirror), find
    )


def guest_packages(choices: Choices) -> Recipe:
    listing = PROJECT / "linux-guest/rootfs/packages"

    def build(job: Job) -> Versions:
        found = unpack_system(job, choices, GUEST, listed_packages(listing), "out/tree")
        return {
            "apache2": found["apache2-bin"],
            "busybox": found["busybox"],
            "s390-tools": found["s390-tools"],
        }

    return Recipe("guest-packages", "Fetching the guest's packages", [listing, GUEST_SUITE], build)


def _source(
    name: str,
    series: str,
    origin: Origin,
    usual: Archive,
    find: Callable[[Job, Index], tuple[Path, str]],
) -> Recipe:
    def build(job: Job) -> Versions:
        if origin.tarball:
            return {name: _copy_tarball(job, origin, series, f"--{name}-source")}
        archive = replace(usual, suites=[origin.suite]) if origin.suite else usual
        has_option = name in ("qemu", "kernel")
        advice = OTHER_MIRROR + f", or a suite or a tarball with --{name}-source" * has_option
        tarball, version = archive.fetch(job, partial(find, job), advice)
        shutil.copyfile(tarball, job.out / TARBALL)
        return {name: version}

    title = f"Fetching the {name} source ({series})"
    return Recipe(f"{name}-source", title, [series, origin.suite, origin.sha256], build)


def _copy_tarball(job: Job, origin: Origin, series: str, option: str) -> str:
    """Returns a version made of the tarball's top directory and its digest."""
    path = Path(origin.tarball)
    fix = f"give another with `cpsim setup {option} TARBALL`, or `{option} default`"
    if not path.is_file() or file_digest(path) != origin.sha256:
        raise StepError(f"{path} has gone or changed; {fix}")
    with tarfile.open(path) as archive:
        first = archive.next()
    top = first.name.split("/")[0] if first else ""
    if not re.search(rf"-{re.escape(series)}(?!\d)", top):
        raise StepError(f"{path} holds {top!r}, not a release of {series}; {fix}")
    shutil.copyfile(path, job.out / TARBALL)
    return f"{top} (sha256 {origin.sha256[:16]})"
