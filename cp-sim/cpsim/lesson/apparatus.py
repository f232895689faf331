"""What a lesson runs its experiments on."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager

from cpsim.config.experiment import Experiment
from cpsim.config.loading import load_experiment
from cpsim.experiment.testbed import Testbed
from cpsim.project import CLASSROOM
from cpsim.results.result import Result
from cpsim.results.schema import Run

Cases = Mapping[str, Sequence[str]]


class Apparatus(ABC):
    """`settings` are the lesson's own, and `overrides` the student's."""

    def __init__(self, settings: Sequence[str], overrides: Sequence[str]) -> None:
        self.settings, self.overrides = [*settings, *overrides], overrides
        self.runs: dict[str, Run] = {}
        self.notes: list[str] = []

    @staticmethod
    def classroom(settings: Sequence[str]) -> Experiment:
        return load_experiment(CLASSROOM, settings)

    def experiment(self, *settings: str) -> Experiment:
        return self.classroom([*self.settings, *settings])

    def compare(self, cases: Cases) -> list[Run]:
        """Measures each case, given by its label and settings."""
        result = self._measure(cases)
        self.runs |= zip(cases, result.runs, strict=True)
        self.notes += result.notes
        return result.runs

    @property
    def warnings(self) -> list[str]:
        return [f"{label}: {text}" for label, run in self.runs.items() for text in run.warnings]

    @abstractmethod
    def check(self, experiment: Experiment) -> None:
        """Raises `InputError` if it cannot be run here."""

    @abstractmethod
    def start(self, experiment: Experiment) -> AbstractContextManager[Testbed]:
        """A system for the lesson to operate by itself."""

    @abstractmethod
    def _measure(self, cases: Cases) -> Result: ...
