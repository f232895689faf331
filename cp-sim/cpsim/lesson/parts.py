"""What a lesson is made of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from cpsim.config.experiment import Experiment
from cpsim.lesson.lab import Lab
from cpsim.lesson.screen import Table


@dataclass(frozen=True)
class Finding:
    # The choice that came true. It follows from the figures; no lesson knows it beforehand.
    answer: str
    # The first row holds the headings, and the first column the names.
    table: Table
    explanation: Sequence[str]


@dataclass(frozen=True)
class Lesson:
    name: str
    title: str
    introduce: Callable[[Experiment], Sequence[str]]
    question: str
    # By letter.
    choices: Mapping[str, str]
    conduct: Callable[[Lab], Finding]
    # `KEY=VALUE` changes to the classroom's experiment.
    settings: Sequence[str] = ()
