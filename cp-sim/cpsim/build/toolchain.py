"""The pinned compilers and build tools, from conda-forge."""

import os
import platform
import re
import sys
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from cpbase.errors import RunError
from cpbase.units import MIB
from cpsim.build.cache import Recipe, Versions, cache_directory
from cpsim.build.download import File, download, from_first
from cpsim.build.job import SCRIPTS, Job
from cpsim.build.mirrors import conda_mirrors
from cpsim.project import PROJECT

OLDEST_GLIBC = (2, 28)


def host_problem() -> str | None:
    """Why neither the toolchain nor what it built can run here."""
    library, version = platform.libc_ver()
    is_new_glibc = library == "glibc" and tuple(map(int, version.split(".")[:2])) >= OLDEST_GLIBC
    if (platform.system(), platform.machine()) == ("Linux", "x86_64") and is_new_glibc:
        return None
    found = f"{platform.machine()} {platform.system()} with {library or 'no glibc'} {version}"
    return (
        "cpsim needs x86-64 Linux with glibc {}.{} or later, ".format(*OLDEST_GLIBC)
        + f"and this is {found.strip()}. Use cpsim's Containerfile."
    )


def check_host() -> None:
    if problem := host_problem():
        raise RunError(problem)


def check_can_build() -> None:
    if problem := host_problem() or cache_path_problem():
        raise RunError(problem)


def cache_path_problem() -> str | None:
    if set(str(cache_directory())).isdisjoint(" :"):
        return None
    return (
        "cpsim cannot be built under a path with a space or colon: "
        f"{cache_directory()}; set CPSIM_CACHE"
    )


@dataclass(frozen=True)
class Toolchain:
    """A section of cp-sim/setup/toolchain.lock."""

    name: str
    title: str

    @property
    def files(self) -> list[File]:
        return [File(*row) for row in _lock()[self.name]]

    @property
    def pin(self) -> str:
        """An input of all that it compiles. Unlike its label, it is the same on every machine."""
        return " ".join(file.sha256 for file in self.files)

    @property
    def recipe(self) -> Recipe:
        title = f"Fetching {self.title} ({sum(file.size for file in self.files) // MIB} MiB)"
        # Its programs have their own path written into them.
        inputs = self.pin, str(cache_directory())
        return Recipe(f"toolchain-{self.name}", title, inputs, self._install)

    def ensure(self) -> Path:
        """Its prefix."""
        check_can_build()
        return self.recipe.ensure().directory

    def version(self, package: str) -> str:
        names = (file.name.rsplit("-", 2) for file in self.files)
        return next(version for name, version, _ in names if name == package)

    def _install(self, job: Job) -> Versions:
        advice = "name another mirror of conda-forge in ~/.condarc"
        paths = from_first(conda_mirrors(), lambda at: download(job, at, self.files), advice)
        packages = job.fresh("packages")
        for file, path in zip(self.files, paths, strict=True):
            (packages / file.name).symlink_to(path)
        # Our own Python may need what compilers must not get.
        kept = [
            f"{n}={os.environ[n]}" for n in ("LD_LIBRARY_PATH", "PYTHONHOME") if n in os.environ
        ]
        python = "env", *kept, sys.executable, "-P"
        job.run(*python, SCRIPTS / "conda.py", "link", packages, job.out, self.recipe.directory)
        return {}


RUST = Toolchain("rust", "the Rust compiler")
RUST_S390X = Toolchain("rust-s390x", "the Rust compiler and its library's source")
C = Toolchain("c", "the C compilers")
RUNTIME = Toolchain("runtime", "the C++ library")
PYTHON_S390X = Toolchain("python-s390x", "the emulated host's release of Python")
SSH = Toolchain("ssh", "OpenSSH")
CHECKS = Toolchain("checks", "the tools that tests use")
BROWSER = Toolchain("browser", "a browser for the tests")
WASM = Toolchain("wasm", "the Rust compiler for WebAssembly")
NODE = Toolchain("node", "Node.js")


def python_pins(packages: Iterable[str]) -> list[str]:
    """Their entries in requirements.lock, with the checksums."""
    lock = (PROJECT / "requirements.lock").read_text()
    return [re.findall(rf"(?m)^{name}==.*(?:\n +--.*)*", lock)[0] for name in packages]


@cache
def _lock() -> dict[str, list[tuple[str, int, str]]]:
    return tomllib.loads((SCRIPTS / "toolchain.lock").read_text())
