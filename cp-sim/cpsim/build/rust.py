"""Builds the Rust workspace in the checkout, calling cargo only when its sources have changed."""

import json
import os
from pathlib import Path

from cpsim.build.cache import Product, fingerprint, locked, log_path
from cpsim.build.job import PROJECT, SCRIPTS, Job, output_of

WORKSPACE = PROJECT / "cp-sim"
CARGO = SCRIPTS / "cargo.sh"
CP, ASSIST, LOAD, MODEL = "cpsim-cp", "libcpsim_assist.so", "cpsim-load", "cpsim-model"

_TARGET = WORKSPACE / "target"
_RELEASE = _TARGET / "release"
_STAMP = _RELEASE / "cpsim-stamp.json"


def cached() -> Product | None:
    try:
        stamp = json.loads(_STAMP.read_text())
        current = stamp["sources"] == _sources() and stamp["binaries"] == _binaries()
    except (OSError, ValueError):
        return None
    return Product(_RELEASE, stamp["versions"]) if current else None


def ensure() -> Product:
    return cached() or _build()


def _build() -> Product:
    with locked("rust") as lock:
        sources = _sources()
        job = Job("Building CP with cargo", WORKSPACE, log_path("rust"), lock)
        with job.reporting():
            job.run(CARGO, "build", "--release", "--locked", "--target-dir", _TARGET)
        versions = {"rust": output_of(CARGO, "--version").split()[1]}
        stamp = {"sources": sources, "binaries": _binaries(), "versions": versions}
        _STAMP.write_text(json.dumps(stamp))
    return Product(_RELEASE, versions)


def _sources() -> str:
    crates = sorted(manifest.parent for manifest in WORKSPACE.glob("*/Cargo.toml"))
    inputs: list[Path] = [WORKSPACE / "Cargo.toml", WORKSPACE / "Cargo.lock", *crates]
    return fingerprint(inputs)


def _binaries() -> list[int]:
    """Their times, which show a build by hand from other sources."""
    return [os.lstat(_RELEASE / name).st_mtime_ns for name in (CP, ASSIST, LOAD, MODEL)]
