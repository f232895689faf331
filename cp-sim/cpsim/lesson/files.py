"""Reads a lesson that is written as a file. docs/teaching.md describes the keys."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from cpbase.errors import InputError
from cpbase.words import printable
from cpsim.config.document import Document, fault_at
from cpsim.config.experiment import Experiment
from cpsim.config.values import ANY_CASE, Table
from cpsim.lesson.apparatus import Apparatus
from cpsim.lesson.figures import READINGS, SHARES, TRENDS, table
from cpsim.lesson.parts import Finding, Lesson
from cpsim.lesson.wording import Facts, known

MOST_RUNS = 4
LONGEST_LINE = 300
LONGEST_TEXT = 4000
LETTERS = "abc"


def _line(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty; write some words")
    return printable(" ".join(text.split()))


def _text(text: str) -> str:
    return "\n".join(map(printable, _line(text) and text.split("\n")))


_ONE_IS_A_LIST = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Line = Annotated[str, Field(max_length=LONGEST_LINE), AfterValidator(_line)]
Text = Annotated[str, Field(max_length=LONGEST_TEXT), AfterValidator(_text)]
FigureName = Annotated[str, ANY_CASE, AfterValidator(lambda name: known(name, READINGS, "figure"))]
Settings = Annotated[tuple[Line, ...], _ONE_IS_A_LIST, Field(max_length=100)]


class Case(Table):
    label: Annotated[Line, Field(max_length=40)] | None = None
    set: Settings = ()


class Reason(Table):
    text: Text
    when: Line = ""
    otherwise: Text = ""


class LessonFile(Table):
    title: Line
    introduction: Text
    question: Line
    figure: FigureName
    choices: dict[str, Line]
    runs: dict[str, Case]
    show: Annotated[tuple[FigureName, ...], _ONE_IS_A_LIST] = ()
    set: Settings = ()
    why: dict[str, Reason] = Field(default={}, max_length=20)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sorted(self.choices) not in (sorted(TRENDS), sorted(SHARES)):
            wanted = f"{', '.join(TRENDS)}, or else for each of {', '.join(SHARES)}"
            raise fault_at(("choices",), f"write a sentence for each of {wanted}")
        if not 2 <= len(self.runs) <= MOST_RUNS:
            raise fault_at(("runs",), f"write 2 to {MOST_RUNS} tables such as [runs.plain]")
        if len(self.cases) < len(self.runs):
            raise fault_at(("runs",), "two runs have the same label; change one")
        for name in self.runs:
            if name in Experiment.model_fields or not name.replace("-", "_").isidentifier():
                problem = "name a run with one word, and not like a table of an experiment"
                raise fault_at(("runs", name), problem)
        for name, reason in self.why.items():
            if reason.otherwise and not reason.when:
                raise fault_at(("why", name, "otherwise"), "it would never be shown; add `when`")
        return self

    @property
    def cases(self) -> dict[str, Sequence[str]]:
        return {case.label or name: case.set for name, case in self.runs.items()}

    def introduce(self, experiment: Experiment) -> list[str]:
        return Facts(experiment, {}).filled(self.introduction)

    def conduct(self, apparatus: Apparatus) -> Finding:
        """The question is about the first two runs."""
        runs, reading = apparatus.compare(self.cases), READINGS[self.figure]
        judge = reading.trend if TRENDS[0] in self.choices else reading.share_gone
        outcome, named = judge(runs[0], runs[1]), dict(zip(self.runs, runs, strict=True))
        facts = Facts(apparatus.experiment(), named, tuple(named)[:2], self.choices, outcome)
        texts = (r.text if facts.hold(r.when) else r.otherwise for r in self.why.values())
        explanation = [paragraph for text in texts for paragraph in facts.filled(text)]
        shown = (READINGS[name] for name in dict.fromkeys([self.figure, *self.show]))
        return Finding(
            LETTERS[list(self.choices).index(outcome)],
            table(apparatus.runs, *shown),
            explanation or [f"{reading.name}: this {reading.change(runs[0], runs[1])}."],
        )


def read_lesson(path: Path) -> Lesson:
    """Raises `InputError` now for any fault, so that none shows up in front of a class."""
    document = Document.read(path)
    if not document.values.keys() & LessonFile.model_fields.keys():
        raise InputError(f"{path}: this is no lesson, which has a title, a question and runs")
    file = document.validate(LessonFile)
    _check(document, file)
    return Lesson(
        path.stem,
        file.title,
        file.introduce,
        file.question,
        dict(zip(LETTERS, file.choices.values(), strict=True)),
        file.conduct,
        file.set,
        file.cases,
        READINGS[file.figure],
        path,
    )


def _check(document: Document, file: LessonFile) -> None:
    @contextmanager
    def at(*key: str) -> Iterator[None]:
        try:
            yield
        except (InputError, ValueError) as error:
            raise InputError(document.fault(key, str(error).replace("--set ", ""))) from None

    with at("set"):
        experiment = Apparatus.classroom(file.set)
    for name, case in file.runs.items():
        with at("runs", name, "set"):
            Apparatus.classroom([*file.set, *case.set])
    with at("introduction"):
        file.introduce(experiment)
    lines = {("title",): file.title, ("question",): file.question}
    for key, line in (lines | {("choices", k): text for k, text in file.choices.items()}).items():
        if "{" in line:
            raise InputError(document.fault(key, "blanks are not filled in here; write it out"))
    facts = Facts(experiment, dict.fromkeys(file.runs), tuple(file.runs)[:2], file.choices)
    for name, reason in file.why.items():
        with at("why", name, "when"):
            facts.hold(reason.when)
        for key_name, text in (("text", reason.text), ("otherwise", reason.otherwise)):
            with at("why", name, key_name):
                facts.filled(text)
