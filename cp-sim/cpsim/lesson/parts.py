"""What a lesson is made of, in a terminal and in the lab alike."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cpbase.errors import InputError
from cpsim.config.experiment import Experiment
from cpsim.lesson.apparatus import Apparatus
from cpsim.lesson.figures import Reading, Table
from cpsim.results.terms import Term, terms_in


@dataclass(frozen=True)
class Finding:
    # The choice that came true. It follows from the figures; no lesson knows it beforehand.
    answer: str
    table: Table
    explanation: Sequence[str]

    @property
    def texts(self) -> list[str]:
        return [*(cell for row in self.table for cell in row), *self.explanation]


@dataclass(frozen=True)
class Opening:
    """What a student reads before predicting."""

    terms: list[Term]
    paragraphs: Sequence[str]

    def new_terms(self, finding: Finding) -> list[Term]:
        return [term for term in terms_in(finding.texts) if term not in self.terms]


@dataclass(frozen=True)
class Lesson:
    name: str
    title: str
    introduce: Callable[[Experiment], Sequence[str]]
    question: str
    # By letter.
    choices: Mapping[str, str]
    conduct: Callable[[Apparatus], Finding]
    # `KEY=VALUE` changes to the classroom's experiment: for all runs, and for each by its label.
    settings: Sequence[str] = ()
    cases: Mapping[str, Sequence[str]] = field(default_factory=dict)
    asks_about: Reading | None = None
    file: Path | None = None

    def open(self, apparatus: Apparatus) -> Opening:
        """Refuses what could not be run, before the student has read and answered."""
        experiment = apparatus.experiment()
        self._check_subject(experiment, apparatus.overrides)
        for settings in self.cases.values() or [()]:
            apparatus.check(apparatus.experiment(*settings))
        paragraphs = self.introduce(experiment)
        texts = self.title, *paragraphs, self.question, *self.choices.values()
        return Opening(terms_in(texts), paragraphs)

    def verdict(self, answer: str, prediction: str | None) -> str:
        outcome = f"The outcome is {answer}) {self.choices[answer]}"
        if prediction is None:
            return f"{outcome} You made no prediction."
        if prediction == answer:
            return f"{outcome} Your prediction was right."
        return f"{outcome} You predicted {prediction}) {self.choices[prediction]}"

    def _check_subject(self, experiment: Experiment, overrides: Sequence[str]) -> None:
        """The text would be wrong about another mode or workload."""
        keys, own = _keys(overrides), Apparatus.classroom(self.settings)
        is_other = experiment.workload.kind != own.workload.kind
        if "run.mode" in keys or is_other or experiment.groups.keys() != own.groups.keys():
            raise InputError(
                "a lesson chooses its own modes, workloads and groups; to try others, "
                "use `cpsim compare configs/classroom.toml`"
            )
        if self.cases and (varied := keys.intersection(*map(_keys, self.cases.values()))):
            raise InputError(f"this lesson sets {min(varied)} for each of its runs; leave it out")


def _keys(settings: Iterable[str]) -> set[str]:
    return {text.partition("=")[0].strip().lower() for text in settings}
