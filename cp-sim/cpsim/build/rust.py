"""Builds the Rust workspace."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cpsim.build import toolchain
from cpsim.build.cache import Recipe, Versions, cache_directory, locked
from cpsim.build.job import PORTABLE, Job
from cpsim.project import IS_CHECKOUT, PROJECT

WORKSPACE = PROJECT / "cp-sim"
CP, ASSIST, LOAD, MODEL = "cpsim-cp", "libcpsim_assist.so", "cpsim-load", "cpsim-model"
PROGRAMS = CP, ASSIST, LOAD, MODEL


def everything() -> Recipe:
    return _recipe("cpsim", "Building CP with cargo", PROGRAMS)


def model_alone() -> Recipe:
    return _recipe("model", "Building the model with cargo", [MODEL], "--package", "cp-model")


def sources() -> list[Path]:
    crates = sorted(manifest.parent for manifest in WORKSPACE.glob("*/Cargo.toml"))
    return [WORKSPACE / "Cargo.toml", WORKSPACE / "Cargo.lock", *crates]


def cargo_home() -> Path:
    """Keeps the crates in the cache, and has the user's settings, such as a mirror."""
    home = cache_directory() / "cargo"
    home.mkdir(parents=True, exist_ok=True)
    users = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo").absolute()
    for name in ("config.toml", "credentials.toml"):
        if users != home and (home / name).resolve() != (users / name).resolve():
            (home / name).unlink(missing_ok=True)
            with suppress(FileExistsError):  # another cpsim was quicker
                (home / name).symlink_to(users / name)
    return home


def _recipe(name: str, title: str, programs: Sequence[str], *options: str) -> Recipe:
    def build(job: Job) -> Versions:
        job = job.using(toolchain.RUST.ensure())
        # In a checkout's own directory, cargo redoes only what an edit changed.
        target = WORKSPACE / "target" if IS_CHECKOUT else job.work
        cargo = "env", f"CARGO_HOME={cargo_home()}", "cargo", "build", "--release", "--locked"
        with locked("cargo"):
            job.run(*cargo, *options, "--target-dir", target, cwd=WORKSPACE)
            copies = [shutil.copy(target / "release" / program, job.out) for program in programs]
        job.run(PORTABLE, *copies)
        return {"rust": toolchain.RUST.version("rust")}

    return Recipe(name, title, (*sources(), PORTABLE, toolchain.RUST.pin), build)
