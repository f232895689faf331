"""Checks whether this machine can build and run cpsim. It changes nothing."""

import os
import platform
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from cpbase.errors import InputError
from cpbase.units import GIB
from cpsim.build import toolchain
from cpsim.build.cache import cache_directory
from cpsim.build.choices import Choices
from cpsim.build.debian import GUEST_SUITE
from cpsim.build.mirrors import conda_mirrors, debian_mirrors
from cpsim.build.products import Part, parts
from cpsim.host import host_memory_limit, host_processors, kvm_has_patch, kvm_problem
from cpsim.project import IS_S390X

_DISK_TO_BUILD = 7 * GIB
_MEMORY_FOR_DEMO = 4 * GIB
_CORES_FOR_DEMO = 2


@dataclass(frozen=True)
class Finding:
    """A problem stops cpsim from working; a note does not."""

    subject: str
    level: Literal["ok", "note", "problem"]
    detail: str


def examine() -> Iterator[Finding]:
    must_build = any(part.is_missing for part in parts().values())
    yield _host()
    yield _toolchain("rust", toolchain.RUST, "rust", must_build)
    yield _toolchain("packages", toolchain.C, "clang", must_build)
    if must_build or not IS_S390X:
        yield _mirror()
    yield _cache(must_build)
    yield _capacity()
    yield _kvm()
    yield from map(_product, parts().values())


def _kvm() -> Finding:
    if problem := kvm_problem():
        return Finding("kvm", "note" if IS_S390X else "ok", f"guests run under TCG: {problem}")
    if not kvm_has_patch():
        return Finding(
            "kvm",
            "note",
            'paging, vmcp, IUCV, VMRM and the virtio balloon work with system.accelerator = "kvm"; '
            "modes with cmm1, cpuplugd or cmma need cpsim's patches in the kvm module",
        )
    return Finding("kvm", "ok", 'every mode runs with system.accelerator = "kvm"')


def _host() -> Finding:
    if problem := toolchain.host_problem():
        return Finding("host", "problem", problem)
    machine = "s390x" if IS_S390X else "x86-64"
    return Finding("host", "ok", "{} Linux with {} {}".format(machine, *platform.libc_ver()))


def _toolchain(subject: str, tools: toolchain.Toolchain, chief: str, must_build: bool) -> Finding:
    if IS_S390X and must_build and (problem := tools.problem_on_s390x()):
        return Finding(subject, "problem", problem)
    if must_build if IS_S390X else tools.recipe.cached():
        return Finding(subject, "ok", f"{tools.title}, with {chief} {tools.version(chief)}")
    if must_build:
        return Finding(subject, "note", f"`cpsim setup` fetches {tools.title}")
    return Finding(subject, "ok", "not needed, as everything is built")


def _mirror() -> Finding:
    try:
        debian = debian_mirrors(GUEST_SUITE, Choices.load().mirror)
        conda = "" if IS_S390X else f", conda-forge from {conda_mirrors()[0]}"
    except InputError as error:
        return Finding("mirror", "problem", str(error))
    if not debian:
        return Finding(
            "mirror", "note", "apt names no Debian mirror; use `cpsim setup --mirror URL`"
        )
    return Finding("mirror", "ok", f"Debian from {debian[0]}{conda}")


def _cache(must_build: bool) -> Finding:
    cache = cache_directory()
    existing = next(path for path in (cache, *cache.parents) if os.path.lexists(path))
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        return Finding("cache", "problem", f"cannot write to {cache}; set CPSIM_CACHE")
    if os.statvfs(existing).f_flag & os.ST_NOEXEC:
        return Finding("cache", "problem", f"no program may run from {cache}; set CPSIM_CACHE")
    if must_build and (problem := toolchain.cache_path_problem()):
        return Finding("cache", "problem", problem)
    free = shutil.disk_usage(existing).free
    detail = f"{cache}, {free / GIB:.1f} GiB free"
    if must_build and free < _DISK_TO_BUILD:
        advice = f"a build needs {_DISK_TO_BUILD // GIB} GiB: free some, or set CPSIM_CACHE"
        return Finding("cache", "note", f"{detail}; {advice}")
    return Finding("cache", "ok", detail)


def _capacity() -> Finding:
    memory, cores = host_memory_limit(), host_processors()
    detail = f"{cores} cores, {memory / GIB:.1f} GiB of memory"
    if memory < _MEMORY_FOR_DEMO or cores < _CORES_FOR_DEMO:
        wanted = f"{_CORES_FOR_DEMO} cores and {_MEMORY_FOR_DEMO // GIB} GiB"
        return Finding("machine", "note", f"{detail}; the demo wants {wanted}")
    return Finding("machine", "ok", detail)


def _product(part: Part) -> Finding:
    try:
        if path := part.ready_made():
            return Finding(part.name, "note", f"{part.variable} names {path}")
    except InputError as error:
        return Finding(part.name, "problem", str(error))
    if product := part.recipe.cached():
        versions = ", ".join(f"{name} {version}" for name, version in product.versions.items())
        return Finding(part.name, "ok", versions)
    return Finding(part.name, "note", "not built yet; `cpsim setup` builds it")
