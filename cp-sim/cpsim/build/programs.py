"""Programs that cpsim takes ready-made from Debian, packed to run on any host."""

import shutil
from pathlib import Path

from cpsim.build import sources, toolchain
from cpsim.build.cache import Recipe, Versions
from cpsim.build.choices import Choices
from cpsim.build.debian import GUEST_SUITE
from cpsim.build.job import SCRIPTS, Job
from cpsim.project import IS_S390X

HOST_PROGRAMS = ("debugfs", "hercules", "mke2fs", "mkfs.erofs", "mkfs.xfs", "setpriv")
CROSS_COMPILER = "s390x-cc"

_HOST_PACKAGES = ("e2fsprogs", "erofs-utils", "hercules", "util-linux", "xfsprogs")
_CROSS_PACKAGES = ("libc6-dev", "libgcc-12-dev")


def host_programs(choices: Choices) -> Recipe:
    """What a run calls besides QEMU and CP. They bring their own C library."""
    scripts = SCRIPTS / "host-programs"

    def build(job: Job) -> Versions:
        toolchain.check_can_build()
        if IS_S390X:
            use_hosts_own(job.out)
            return {}
        found = sources.unpack_system(job, choices, sources.HOST, _HOST_PACKAGES, "tree")
        job.run(scripts / "pack.sh", job.work / "tree", job.out, *HOST_PROGRAMS)
        return {name: found[name] for name in ("e2fsprogs", "erofs-utils")}

    inputs = (scripts, GUEST_SUITE, *HOST_PROGRAMS)
    return Recipe("host-programs", "Fetching the disk tools and Hercules", inputs, build)


def use_hosts_own(folder: Path) -> None:
    """Fills the folder with scripts that stand for `host_programs` on an s390x host."""
    folder.mkdir(exist_ok=True)
    for name in HOST_PROGRAMS:
        # The folder itself may be on the caller's PATH.
        search = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
        (folder / name).write_text(f'#!/bin/sh\nPATH={search} exec {name} "$@"\n')
        (folder / name).chmod(0o755)


def cross_compiler(choices: Choices) -> Recipe:
    """A prefix with the guest's C library, and the command that points clang at it."""
    script = SCRIPTS / CROSS_COMPILER

    def build(job: Job) -> Versions:
        sources.unpack_system(job, choices, sources.GUEST, _CROSS_PACKAGES, "out/sysroot")
        shutil.copy(script, job.fresh("out/bin"))
        return {}

    inputs = (script, GUEST_SUITE, *_CROSS_PACKAGES)
    return Recipe("cross-compiler", "Fetching the C library for s390x", inputs, build)


def for_guest(job: Job, choices: Choices) -> Job:
    """The job, able to call `CROSS_COMPILER`."""
    return job.using(cross_compiler(choices).ensure().directory, toolchain.C.ensure())
