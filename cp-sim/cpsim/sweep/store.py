"""Keeps each finished run in a file of its own, so that an interrupted sweep can go on."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import cpbase
import vmrm
from cpbase.files import digest_of, write_whole
from cpsim import config, system
from cpsim import experiment as experiment_package
from cpsim.build import ensure_model, ensure_products
from cpsim.build.cache import file_digest
from cpsim.build.products import parts
from cpsim.config.experiment import Experiment
from cpsim.results.outputs import check_folder
from cpsim.results.schema import Run
from cpsim.results.trust import with_doubts
from cpsim.sweep.inputs import Digests, changes
from cpsim.types import EngineName


def run_name(experiment: Experiment) -> str:
    return (
        f"{experiment.run.mode.name}-{len(experiment.userids)}-{digest_of(experiment.resolved())}"
    )


def software_mark(engine: EngineName) -> str:
    """Changes with the programs that make a run, so that no stale run passes for a new one."""
    return digest_of([source_mark(engine), *map(file_digest, _programs(engine))])


def source_mark(engine: EngineName) -> str:
    """The same for every machine that has this cpsim and the same builds of the user's own."""
    packages = cpbase, vmrm, experiment_package, config, system
    folders = [folder for package in packages for folder in package.__path__]
    files = (path for folder in folders for path in sorted(Path(folder).rglob("*")))
    sources = [file_digest(path) for path in files if path.suffix in (".py", ".policy")]
    products = [part.mark for name, part in parts().items() if engine == "live" or name == "cp"]
    return digest_of([*sources, *products])


def _programs(engine: EngineName) -> list[Path]:
    if engine == "model":
        return [ensure_model()[0]]
    built = ensure_products()
    return [built.qemu, built.kernel, built.root_image, built.cp, built.assist, built.load]


class Store:
    def __init__(self, out: Path, engine: EngineName, software: str) -> None:
        self._folder = out / "points"
        check_folder(self._folder, {})
        self._engine = engine
        self._software = software
        self.changed_inputs: set[str] = set()

    def load(self, experiment: Experiment, inputs: Digests) -> Run | None:
        """None unless a trusted run of the same software and inputs is there."""
        try:
            saved = json.loads(self._path(experiment).read_bytes())
            run, software = with_doubts(Run.model_validate(saved["run"])), saved["software"]
            changed = changes(saved["inputs"], inputs)
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return None
        if software != self._software:
            return None
        self.changed_inputs.update(changed)
        return run if run.trusted and not changed else None

    def outdated(self) -> int:
        """How many runs other software saved. Its names for them need not be ours."""
        return sum(self._software.encode() not in path.read_bytes() for path in self._saved())

    def save(self, experiment: Experiment, run: Run, inputs: Digests) -> None:
        saved = {"software": self._software, "inputs": inputs, "run": run.as_json()}
        # Without its passwords, it could not be told from a run with others.
        if "***" not in json.dumps(experiment.resolved()):
            write_whole(self._path(experiment), json.dumps(saved))

    def forget(self, experiment: Experiment) -> None:
        self._path(experiment).unlink(missing_ok=True)

    def remove(self) -> None:
        """Leaves whatever else the folder holds."""
        for path in self._saved():
            path.unlink()
        with suppress(OSError):
            self._folder.rmdir()

    def _saved(self) -> Iterator[Path]:
        return self._folder.glob(f"{self._engine}-*-{'[0-9a-f]' * 16}.json")

    def _path(self, experiment: Experiment) -> Path:
        return self._folder / f"{self._engine}-{run_name(experiment)}.json"
