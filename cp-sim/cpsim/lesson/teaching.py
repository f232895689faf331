"""The course of every lesson: introduce, ask, run, explain."""

from collections.abc import Sequence

from cpbase.errors import InputError
from cpsim.config.experiment import Experiment
from cpsim.experiment import engines
from cpsim.lesson import LESSONS, screen
from cpsim.lesson.lab import Lab
from cpsim.lesson.parts import Lesson
from cpsim.results.result import Result, require_trusted
from cpsim.types import EngineName

LABELS = {"live": "live Linux guests", "model": "modelled guests, in virtual time"}


def list_lessons() -> None:
    screen.heading("Lessons")
    screen.table([[str(n), each.name, each.title] for n, each in enumerate(LESSONS, start=1)])
    screen.paragraphs("Start one with `cpsim lesson 1`. Add `--engine live` for real guests.")


def teach(lesson: Lesson, engine: EngineName, overrides: Sequence[str], answer: str | None) -> None:
    prediction = None if answer is None else screen.parse_choice(answer, lesson.choices)
    lab = Lab(engine, [*lesson.settings, *overrides])
    experiment = lab.experiment()
    engines.checked(experiment, engine)  # Before the student has read and answered.
    _check_subject(experiment, overrides)
    number = LESSONS.index(lesson) + 1
    screen.heading(f"Lesson {number} of {len(LESSONS)}: {lesson.title}")
    screen.paragraphs(*lesson.introduce(experiment))
    screen.heading("Predict")
    screen.paragraphs(lesson.question)
    screen.table([[f"{letter})", text] for letter, text in lesson.choices.items()])
    prediction = prediction or screen.ask(lesson.choices)
    screen.heading("Run")
    finding = lesson.conduct(lab)
    screen.heading(f"Result ({LABELS[engine]})")
    screen.table(finding.table)
    screen.paragraphs(_verdict(lesson, finding.answer, prediction))
    screen.heading("Why")
    screen.paragraphs(*finding.explanation)
    _conclude(lab, number)


def _check_subject(experiment: Experiment, overrides: Sequence[str]) -> None:
    """The text would be wrong about another mode or workload."""
    sets_mode = any(text.partition("=")[0].strip().lower() == "run.mode" for text in overrides)
    if sets_mode or experiment.groups or not experiment.workload.work.has_web_disk:
        raise InputError(
            "a lesson chooses its own modes, workloads and groups; to try others, "
            "use `cpsim compare configs/classroom.toml`"
        )


def _verdict(lesson: Lesson, answer: str, prediction: str | None) -> str:
    outcome = f"The outcome is {answer}) {lesson.choices[answer]}"
    if prediction is None:
        return f"{outcome} You made no prediction."
    if prediction == answer:
        return f"{outcome} Your prediction was right."
    return f"{outcome} You predicted {prediction}) {lesson.choices[prediction]}"


def _conclude(lab: Lab, number: int) -> None:
    warnings = [f"{label}: {text}" for label, run in lab.runs.items() for text in run.warnings]
    if warnings:
        screen.heading("Take care")
        screen.paragraphs(*warnings)
    screen.paragraphs(*(f"Note: {note}." for note in lab.notes))
    if number < len(LESSONS):
        screen.paragraphs(f"Next is `cpsim lesson {number + 1}`: {LESSONS[number].title}.")
    require_trusted(*((f"{label}, ", Result(runs=[run])) for label, run in lab.runs.items()))
