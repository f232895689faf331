"""Builds the Rust workspace in the checkout, calling cargo only when its sources have changed."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from cpsim.build.cache import Product, fingerprint, locked, log_path
from cpsim.build.job import PROJECT, SCRIPTS, Job, output_of

WORKSPACE = PROJECT / "cp-sim"
CARGO = SCRIPTS / "cargo.sh"
CP, ASSIST, LOAD, MODEL = "cpsim-cp", "libcpsim_assist.so", "cpsim-load", "cpsim-model"

_TARGET = WORKSPACE / "target"
_RELEASE = _TARGET / "release"


@dataclass(frozen=True)
class Build:
    """Some of the workspace's programs."""

    name: str
    title: str
    programs: tuple[str, ...]
    cargo_options: tuple[str, ...] = ()
    # A build that has these programs too.
    within: "Build | None" = None

    def cached(self) -> Product | None:
        return (self.within and self.within.cached()) or self._own()

    def ensure(self) -> Product:
        return self.cached() or self._build()

    @property
    def _stamp(self) -> Path:
        return _RELEASE / f"{self.name}-stamp.json"

    def _own(self) -> Product | None:
        try:
            stamp = json.loads(self._stamp.read_text())
            current = stamp["sources"] == _sources() and stamp["binaries"] == self._times()
        except (OSError, ValueError):
            return None
        return Product(_RELEASE, stamp["versions"]) if current else None

    def _build(self) -> Product:
        with locked("rust") as lock:
            if built_meanwhile := self.cached():
                return built_meanwhile
            sources = _sources()
            job = Job(self.title, WORKSPACE, log_path("rust"), lock)
            options = "--release", "--locked", *self.cargo_options
            with job.reporting():
                job.run(CARGO, "build", *options, "--target-dir", _TARGET)
            versions = {"rust": output_of(CARGO, "--version").split()[1]}
            stamp = {"sources": sources, "binaries": self._times(), "versions": versions}
            self._stamp.write_text(json.dumps(stamp))
        return Product(_RELEASE, versions)

    def _times(self) -> list[int]:
        """They show a build by hand from other sources."""
        return [os.lstat(_RELEASE / name).st_mtime_ns for name in self.programs]


EVERYTHING = Build("cpsim", "Building CP with cargo", (CP, ASSIST, LOAD, MODEL))
MODEL_ALONE = Build(
    "model", "Building the model with cargo", (MODEL,), ("--package", "cp-model"), EVERYTHING
)


def _sources() -> str:
    crates = sorted(manifest.parent for manifest in WORKSPACE.glob("*/Cargo.toml"))
    inputs: list[Path] = [WORKSPACE / "Cargo.toml", WORKSPACE / "Cargo.lock", *crates]
    return fingerprint(inputs)
