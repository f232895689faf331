"""Keeps each finished run in a file of its own, so that an interrupted sweep can go on."""

import fcntl
import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import vmrm
from cpsim import config, system
from cpsim import experiment as experiment_package
from cpsim.analysis.files import write_whole
from cpsim.analysis.outputs import check_folder
from cpsim.analysis.schema import Run
from cpsim.build import ensure_model, ensure_products
from cpsim.config.experiment import Experiment
from cpsim.errors import InputError
from cpsim.sweep.inputs import Digests, changes
from cpsim.types import Json


def run_name(experiment: Experiment) -> str:
    digest = hashlib.sha256(json.dumps(experiment.resolved(), sort_keys=True).encode())
    return f"{experiment.run.mode.name}-{len(experiment.userids)}-{digest.hexdigest()[:16]}"


def software_mark(engine: str) -> str:
    """Changes with the programs that make a run, so that no stale run passes for a new one."""
    packages = vmrm, experiment_package, config, system
    folders = [folder for package in packages for folder in package.__path__]
    files = (path for folder in folders for path in sorted(Path(folder).rglob("*")))
    sources = [path for path in files if path.suffix in (".py", ".policy")]
    digest = hashlib.sha256()
    for path in [*sources, *_programs(engine)]:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


def _programs(engine: str) -> list[Path]:
    if engine == "model":
        return [ensure_model()[0]]
    built = ensure_products()
    return [built.qemu, built.kernel, built.root_image, built.cp, built.assist, built.load]


class Store:
    def __init__(self, folder: Path, engine: str, software: str) -> None:
        self._folder = folder
        self._engine = engine
        self._software = software
        self.outdated = 0
        self.changed_inputs: set[str] = set()

    def load(self, experiment: Experiment, inputs: Digests | None = None) -> Json | None:
        """None unless a sound run of the same software and inputs is there."""
        try:
            saved = json.loads(self._path(experiment).read_bytes())
            run, software = Run.model_validate(saved["run"]), saved["software"]
            changed = changes(dict(saved.get("inputs", {})), inputs or {})
        except (OSError, ValueError, LookupError, TypeError):
            return None
        if software != self._software:
            self.outdated += 1
            return None
        self.changed_inputs.update(changed)
        return None if run.problems or changed else run.fields

    def save(self, experiment: Experiment, run: Json, inputs: Digests | None = None) -> None:
        saved = {"software": self._software, "inputs": inputs or {}, "run": run}
        write_whole(self._path(experiment), json.dumps(saved))

    def forget(self, experiment: Experiment) -> None:
        self._path(experiment).unlink(missing_ok=True)

    def remove(self) -> None:
        """Leaves whatever else the folder holds."""
        for path in self._folder.glob(f"{self._engine}-*-{'[0-9a-f]' * 16}.json"):
            path.unlink()
        with suppress(OSError):
            if not (self._folder / "lock").stat().st_size:
                (self._folder / "lock").unlink()
            self._folder.rmdir()

    def _path(self, experiment: Experiment) -> Path:
        return self._folder / f"{self._engine}-{run_name(experiment)}.json"


@contextmanager
def open_store(out: Path, engine: str, software: str) -> Iterator[Store]:
    folder = out / "points"
    check_folder(folder, {})
    with (folder / "lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"another sweep is writing to {out}; wait for it, or name another --out"
            ) from None
        yield Store(folder, engine, software)
