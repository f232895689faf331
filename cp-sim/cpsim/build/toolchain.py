"""The pinned compilers and build tools, from conda-forge. It has none that run on s390x."""

import os
import platform
import re
import shutil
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
from cpsim.build.job import SCRIPTS, Job, output_of
from cpsim.build.mirrors import conda_mirrors
from cpsim.project import IS_S390X, PROJECT

OLDEST_GLIBC = (2, 28)
_MACHINES = ("x86_64", "s390x")


def host_problem() -> str | None:
    """Why neither the toolchain nor what it built can run here."""
    library, version = platform.libc_ver()
    is_new_glibc = library == "glibc" and tuple(map(int, version.split(".")[:2])) >= OLDEST_GLIBC
    if platform.system() == "Linux" and platform.machine() in _MACHINES and is_new_glibc:
        return None
    found = f"{platform.machine()} {platform.system()} with {library or 'no glibc'} {version}"
    return (
        "cpsim needs x86-64 or s390x Linux with glibc {}.{} or later, ".format(*OLDEST_GLIBC)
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
    # What an s390x host must have in its place, the chief one first.
    hosts_own: tuple[str, ...] = ()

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
        if not IS_S390X:
            return self.recipe.ensure().directory
        if problem := self.problem_on_s390x():
            raise RunError(problem)
        return Path(shutil.which(self.hosts_own[0]) or "").parent.parent

    def problem_on_s390x(self) -> str | None:
        if not self.hosts_own:
            return f"this needs {self.title}, which cpsim has only for x86-64; do it on a PC"
        missing = ", ".join(name for name in self.hosts_own if not shutil.which(name))
        return (
            f"on s390x cpsim builds with the host's own tools; install {missing}"
            if missing
            else None
        )

    def version(self, package: str) -> str:
        if IS_S390X:
            return str(re.findall(r"\d+\.[\d.]+", output_of(self.hosts_own[0], "--version"))[0])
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


RUST = Toolchain("rust", "the Rust compiler", ("rustc", "cargo", "cc", "patchelf"))
RUST_S390X = Toolchain("rust-s390x", "the Rust compiler and its library's source")
C = Toolchain(
    "c",
    "the C compilers",
    (
        *("clang", "ld.lld", "llvm-ar", "gcc", "make", "meson", "ninja", "pkgconf", "python3"),
        *("bc", "bison", "bzip2", "cpio", "flex", "patch", "perl", "xz"),
    ),
)
RUNTIME = Toolchain("runtime", "the C++ library")
PYTHON_S390X = Toolchain("python-s390x", "the emulated host's release of Python")
SSH = Toolchain("ssh", "OpenSSH", ("ssh", "ssh-keygen"))
CHECKS = Toolchain("checks", "the tools that tests use", ("shellcheck", "bwrap", "tmux"))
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
