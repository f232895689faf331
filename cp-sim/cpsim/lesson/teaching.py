"""A lesson in a terminal: introduce, ask, run, explain."""

import shlex
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from cpbase.errors import RunError
from cpsim.config.experiment import Experiment
from cpsim.experiment import engines
from cpsim.experiment.runner import run_all
from cpsim.experiment.testbed import Testbed
from cpsim.lesson import LESSONS, screen
from cpsim.lesson.apparatus import Apparatus, Cases
from cpsim.lesson.parts import Lesson
from cpsim.project import CLASSROOM
from cpsim.results.result import Result, require_trusted
from cpsim.types import EngineName

LABELS = {"live": "live Linux guests", "model": "modelled guests, in virtual time"}


class OnThisHost(Apparatus):
    """Also shows how to repeat each run."""

    def __init__(self, engine: EngineName, lesson: Lesson, overrides: Sequence[str]) -> None:
        super().__init__(lesson.settings, overrides)
        self._engine = engine

    def check(self, experiment: Experiment) -> None:
        engines.checked(experiment, self._engine)

    def start(self, experiment: Experiment) -> AbstractContextManager[Testbed]:
        screen.paragraphs("The lesson starts the system, and sends it CP commands.")
        return engines.started(engines.checked(experiment, self._engine), None, self._detail)

    def _measure(self, cases: Cases) -> Result:
        for label, own in cases.items():
            options = [f"--set {shlex.quote(each)}" for each in (*self.settings, *own)]
            screen.command(label, ["cpsim run", _file_name(), f"--engine {self._engine}", *options])
        experiments = [self.experiment(*own) for own in cases.values()]
        result = run_all(experiments, self._engine, None, self._detail)
        for lost in result.aborted:
            raise RunError(lost.error)
        return result

    def _detail(self, text: str) -> None:
        """A modelled run is over before anyone could read these."""
        if self._engine == "live":
            screen.progress(text)


def list_lessons() -> None:
    screen.heading("Lessons")
    screen.table([[str(n), each.name, each.title] for n, each in enumerate(LESSONS, start=1)])
    screen.paragraphs(
        "Start one with `cpsim lesson 1`. Add `--engine live` for real guests. "
        "`cpsim lab` has them in a browser."
    )


def teach(lesson: Lesson, engine: EngineName, overrides: Sequence[str], answer: str | None) -> None:
    prediction = None if answer is None else screen.parse_choice(answer, lesson.choices)
    apparatus = OnThisHost(engine, lesson, overrides)
    opening = lesson.open(apparatus)
    number = LESSONS.index(lesson) + 1 if lesson in LESSONS else None
    screen.heading(f"Lesson {number} of {len(LESSONS)}: {lesson.title}" if number else lesson.title)
    screen.terms("Words", opening.terms)
    screen.heading("The situation")
    screen.paragraphs(*opening.paragraphs)
    screen.heading("Predict")
    screen.paragraphs(lesson.question)
    screen.table([[f"{letter})", text] for letter, text in lesson.choices.items()])
    prediction = prediction or screen.ask(lesson.choices)
    screen.heading("Run")
    finding = lesson.conduct(apparatus)
    screen.terms("More words", opening.new_terms(finding))
    screen.heading(f"Result ({LABELS[engine]})")
    screen.table(finding.table)
    screen.paragraphs(lesson.verdict(finding.answer, prediction))
    screen.heading("Why")
    screen.paragraphs(*finding.explanation)
    _conclude(apparatus, number)


def _conclude(apparatus: Apparatus, number: int | None) -> None:
    if apparatus.warnings:
        screen.heading("Take care")
        screen.paragraphs(*apparatus.warnings)
    screen.paragraphs(*(f"Note: {note}." for note in apparatus.notes))
    if number and number < len(LESSONS):
        screen.paragraphs(f"Next is `cpsim lesson {number + 1}`: {LESSONS[number].title}.")
    require_trusted(*((f"{label}, ", Result(runs=[run])) for label, run in apparatus.runs.items()))


def _file_name() -> str:
    is_below = CLASSROOM.is_relative_to(Path.cwd())
    return shlex.quote(str(CLASSROOM.relative_to(Path.cwd()) if is_below else CLASSROOM))
