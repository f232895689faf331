"""Runs a lesson's experiments, and shows how to repeat them."""

import shlex
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from cpbase.errors import RunError
from cpsim.config.experiment import Experiment
from cpsim.config.loading import load_experiment
from cpsim.experiment import engines
from cpsim.experiment.runner import run_all
from cpsim.experiment.testbed import Testbed
from cpsim.lesson import screen
from cpsim.project import EXAMPLES
from cpsim.results.schema import Run
from cpsim.types import EngineName

CLASSROOM = EXAMPLES / "classroom.toml"


class Lab:
    def __init__(self, engine: EngineName, settings: Sequence[str]) -> None:
        self.engine = engine
        self._settings = settings
        self.runs: dict[str, Run] = {}
        self.notes: list[str] = []

    def experiment(self, *settings: str) -> Experiment:
        return load_experiment(CLASSROOM, [*self._settings, *settings])

    def compare(self, cases: dict[str, Sequence[str]]) -> list[Run]:
        """Measures each case, given by its label and settings."""
        experiments = {label: self.experiment(*settings) for label, settings in cases.items()}
        for label in experiments:
            options = [f"--set {shlex.quote(each)}" for each in (*self._settings, *cases[label])]
            screen.command(label, ["cpsim run", _file_name(), f"--engine {self.engine}", *options])
        result = run_all(list(experiments.values()), self.engine, None, self._detail)
        for lost in result.aborted:
            raise RunError(lost.error)
        self.runs |= zip(cases, result.runs, strict=True)
        self.notes += result.notes
        return [self.runs[label] for label in cases]

    def start(self, experiment: Experiment) -> AbstractContextManager[Testbed]:
        """A system for the lesson to operate by itself."""
        screen.paragraphs("The lesson starts the system, and sends it CP commands.")
        return engines.started(engines.checked(experiment, self.engine), None, self._detail)

    def _detail(self, text: str) -> None:
        """A modelled run is over before anyone could read these."""
        if self.engine == "live":
            screen.progress(text)


def _file_name() -> str:
    is_below = CLASSROOM.is_relative_to(Path.cwd())
    return shlex.quote(str(CLASSROOM.relative_to(Path.cwd()) if is_below else CLASSROOM))
