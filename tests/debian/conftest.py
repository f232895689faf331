"""Debian disks from `cpsim image`. They take minutes to make, so the cache keeps them."""

import shutil
from contextlib import contextmanager

import pytest

from cpsim.build import cache_directory
from cpsim.image.debian import golden_debian

TOOLS = "--package=stress-ng,fio,postgresql"
IMAGES = {
    "ext4.img": (TOOLS,),
    "xfs.img": (TOOLS, "--file-system=xfs"),
    "stock.qcow2": ("--kernel=stock",),
}
DIRECTORY = """
USER LINUX01 NOPASS 512M 1G G
 IPL 201
 MDISK 0201 3390 0001 5826 LXVOL1 MR
"""
SYSTEM = """
[system]
storage = "512M"
disk_delay = false

[directory]
file = "user.direct"

[users.LINUX01]
minidisks = { 0201 = "linux01.qcow2" }
"""


@pytest.fixture(scope="session")
def debian_image(cpsim):
    folder = cache_directory() / "test-images" / golden_debian().label
    for stale in set(folder.parent.glob("*")) - {folder}:
        shutil.rmtree(stale)

    def made(name):
        if not (folder / name).exists():
            done = cpsim("image", "debian", "--out", folder / name, *IMAGES[name], timeout=7200)
            assert done.returncode == 0, done.stderr
        return folder / name

    return made


class Guest:
    """LINUX01, as a user reaches it."""

    def __init__(self, cpsim, name, started):
        self._cpsim, self.name, self.started = cpsim, name, started

    def cpsim(self, command, *arguments, **options):
        return self._cpsim(command, "--system", self.name, *arguments, **options)

    def ssh(self, line):
        done = self.cpsim("ssh", "LINUX01", "--", line, timeout=3600)
        assert done.returncode == 0, (done.stdout + done.stderr)[-4000:]
        return done.stdout

    def cp(self, command):
        done = self.cpsim("cp", command)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


@pytest.fixture(scope="session")
def debian(cpsim, debian_image, tmp_path_factory):
    """`with debian(IMAGE, KEY=VALUE...)` runs a guest on a clone of that image."""

    @contextmanager
    def running(name, *settings):
        site, base = tmp_path_factory.mktemp("site"), debian_image(name)
        (site / "user.direct").write_text(DIRECTORY)
        (site / "system.toml").write_text(SYSTEM)
        assert cpsim("image", "clone", base, "--out", site / "linux01.qcow2").returncode == 0
        options = (f"--set={each}" for each in (f"system.backing_files={base}", *settings))
        started = cpsim("up", site / "system.toml", "--system", site.name, *options)
        assert started.returncode == 0, started.stderr
        try:
            yield Guest(cpsim, site.name, started.stdout)
        finally:
            cpsim("down", "--system", site.name)

    return running
