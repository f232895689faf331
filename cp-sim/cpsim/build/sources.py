"""Recipes that download. Any release of a pinned series will do, since Debian drops old ones."""

import re
import shutil
import tarfile
from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import unquote

from cpsim.build.cache import Recipe, Versions, file_digest
from cpsim.build.choices import Choices, Origin
from cpsim.build.debian import GUEST_SUITE, Index, from_first_suite, source_line
from cpsim.build.job import Job, StepError
from cpsim.project import PROJECT

QEMU_SERIES = "10.0"
QEMU_SUITES = ("trixie", "bookworm-backports")
KERNEL_SERIES = "6.12"
KERNEL_SUITES = ("bookworm-security", "bookworm", "trixie", "bookworm-backports")

# tar recognises the compression by content.
TARBALL = "source.tar"
FIRMWARE = "s390-ccw.img"

_OTHER_MIRROR = "name another mirror with `cpsim setup --mirror URL`"


def qemu_source(choices: Choices) -> Recipe:
    def download(job: Job, suite: str) -> tuple[Path, str]:
        index = Index.fetch(job, "deb-src", suite, choices.mirror)
        return index.download_tarball("qemu", QEMU_SERIES)

    return _source("qemu", QEMU_SERIES, choices.qemu, QEMU_SUITES, download)


def kernel_source(choices: Choices) -> Recipe:
    def download(job: Job, suite: str) -> tuple[Path, str]:
        package = f"linux-source-{KERNEL_SERIES}"
        tree, version = Index.fetch(job, "deb", suite, choices.mirror).unpack(package)
        return tree / f"usr/src/{package}.tar.xz", version

    return _source("kernel", KERNEL_SERIES, choices.kernel, KERNEL_SUITES, download)


def firmware(choices: Choices) -> Recipe:
    """The machine demands its boot firmware, which Debian's tarball of QEMU leaves out."""

    def build(job: Job) -> Versions:
        def fetch(suite: str) -> str:
            index = Index.fetch(job, "deb", suite, choices.mirror)
            tree, version = index.unpack("qemu-system-data")
            shutil.copyfile(tree / "usr/share/qemu" / FIRMWARE, job.out / FIRMWARE)
            return version

        return {"firmware": from_first_suite((*QEMU_SUITES, GUEST_SUITE), fetch, _OTHER_MIRROR)}

    return Recipe("firmware", "Fetching the boot firmware", [QEMU_SERIES], build)


def guest_packages(choices: Choices) -> Recipe:
    script = PROJECT / "linux-guest/rootfs/fetch.sh"

    def build(job: Job) -> Versions:
        line = source_line("deb", GUEST_SUITE, "s390x", choices.mirror)
        job.run(script, line, GUEST_SUITE, job.out)
        file_names = (job.out / "packages").read_text().split()
        found = dict(unquote(name).split("_")[:2] for name in file_names)
        return {
            "apache2": found["apache2-bin"],
            "busybox": found["busybox"],
            "s390-tools": found["s390-tools"],
        }

    return Recipe("guest-packages", "Fetching the guest's packages", [script, GUEST_SUITE], build)


def _source(
    name: str,
    series: str,
    origin: Origin,
    usual_suites: Sequence[str],
    download: Callable[[Job, str], tuple[Path, str]],
) -> Recipe:
    def build(job: Job) -> Versions:
        def fetch(suite: str) -> str:
            tarball, version = download(job, suite)
            tarball.rename(job.out / TARBALL)
            return version

        if origin.tarball:
            return {name: _copy_tarball(job, origin, series, f"--{name}-source")}
        advice = f"{_OTHER_MIRROR}, or a suite or a tarball with --{name}-source"
        return {
            name: from_first_suite([origin.suite] if origin.suite else usual_suites, fetch, advice)
        }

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
