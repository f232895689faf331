"""Builds the Rust workspace, calling cargo only when its sources have changed.

A checkout builds in its own target directory, where cargo redoes only what changed. An installed
cpsim builds into the cache, like the other products.
"""

import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from cpsim.build.cache import Product, Recipe, Versions, fingerprint, locked, log_path
from cpsim.build.job import SCRIPTS, Job, output_of
from cpsim.project import IS_CHECKOUT, PROJECT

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

    @property
    def recipe(self) -> Recipe:
        def build(job: Job) -> Versions:
            versions = self._run_cargo(job, job.work)
            for name in self.programs:
                shutil.copy(job.work / "release" / name, job.out)
            return versions

        return Recipe(self.name, self.title, _inputs(), build)

    def cached(self) -> Product | None:
        return (self.within and self.within.cached()) or self._own() or self.recipe.cached()

    def ensure(self) -> Product:
        return self.cached() or (self._build() if IS_CHECKOUT else self.recipe.ensure())

    def _run_cargo(self, job: Job, target: Path) -> Versions:
        options = "--release", "--locked", *self.cargo_options
        job.run(CARGO, "build", *options, "--target-dir", target, cwd=WORKSPACE)
        return {"rust": output_of(CARGO, "--version").split()[1]}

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
            with job.reporting():
                versions = self._run_cargo(job, _TARGET)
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
cached, ensure = EVERYTHING.cached, EVERYTHING.ensure


def _inputs() -> list[Path]:
    crates = sorted(manifest.parent for manifest in WORKSPACE.glob("*/Cargo.toml"))
    return [WORKSPACE / "Cargo.toml", WORKSPACE / "Cargo.lock", *crates]


def _sources() -> str:
    return fingerprint(_inputs())
