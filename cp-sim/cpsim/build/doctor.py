"""Checks whether this machine can build and run cpsim. It changes nothing."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from cpbase.errors import InputError
from cpsim.build import packages, rust
from cpsim.build.cache import cache_directory
from cpsim.build.choices import Choices
from cpsim.build.debian import machine_mirror
from cpsim.build.job import output_of
from cpsim.build.products import Part, needed_for, parts

GIB = 1 << 30
_DISK_TO_BUILD = 4 * GIB
_MEMORY_FOR_DEMO = 4 * GIB
_CORES_FOR_DEMO = 2


@dataclass(frozen=True)
class Finding:
    """A problem stops cpsim from working; a note does not."""

    subject: str
    level: Literal["ok", "note", "problem"]
    detail: str


def examine() -> Iterator[Finding]:
    purpose = needed_for()
    yield _system_packages(purpose)
    yield _rust(purpose)
    yield _mirror()
    yield _cache()
    yield _capacity()
    for part in parts().values():
        yield _product(part)


def _system_packages(purpose: packages.Purpose) -> Finding:
    if not packages.is_debian():
        return Finding("packages", "problem", "cpsim builds on Debian 12; use a container of it")
    if missing := packages.missing(purpose):
        return Finding("packages", "problem", f"missing {' '.join(missing)}; run `cpsim setup`")
    return Finding("packages", "ok", "all installed")


def _rust(purpose: packages.Purpose) -> Finding:
    if version := output_of(rust.CARGO, "--version"):
        return Finding("rust", "ok", version)
    if purpose == "run":
        return Finding("rust", "ok", "not needed, as everything is built")
    return Finding("rust", "problem", "no cargo that is new enough; run `cpsim setup`")


def _mirror() -> Finding:
    if Choices.load().mirror:
        return Finding("mirror", "ok", "chosen with `cpsim setup --mirror`")
    if machine_mirror():
        return Finding("mirror", "ok", "from apt's settings")
    return Finding("mirror", "note", "apt names no Debian mirror; use `cpsim setup --mirror URL`")


def _cache() -> Finding:
    cache = cache_directory()
    existing = next(path for path in (cache, *cache.parents) if os.path.lexists(path))
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        return Finding("cache", "problem", f"cannot write to {cache}; set CPSIM_CACHE")
    if any(character in str(cache) for character in " :"):
        detail = f"QEMU and Linux do not build under a path with a space or colon: {cache}"
        return Finding("cache", "problem", f"{detail}; set CPSIM_CACHE")
    free = shutil.disk_usage(existing).free
    detail = f"{cache}, {free / GIB:.1f} GiB free"
    if free < _DISK_TO_BUILD:
        advice = f"a build needs {_DISK_TO_BUILD // GIB} GiB: free some, or set CPSIM_CACHE"
        return Finding("cache", "note", f"{detail}; {advice}")
    return Finding("cache", "ok", detail)


def _capacity() -> Finding:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    cores = len(os.sched_getaffinity(0))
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
    if product := part.builder.cached():
        versions = ", ".join(f"{name} {version}" for name, version in product.versions.items())
        return Finding(part.name, "ok", versions)
    return Finding(part.name, "note", "not built yet; `cpsim setup` builds it")
