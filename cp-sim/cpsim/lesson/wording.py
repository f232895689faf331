"""The blanks in a lesson file's text, and its conditions. Both take their values from the runs."""

import operator
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from cpbase.words import nearest
from cpsim.config.experiment import Experiment
from cpsim.config.prose import describe_system, setting_of
from cpsim.lesson.figures import READINGS
from cpsim.results.schema import Run

_BLANK = re.compile(r"\{([^{}]*)\}")
_SIGNS = {
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}
_COMPARISON = re.compile(rf"([^\s<>=]+) ?({'|'.join(_SIGNS)}) ?([^\s<>=]+)")
_NUMBER = re.compile(r"\d{1,15}(\.\d{1,15})?")


def paragraphs(text: str) -> list[str]:
    """They are apart by an empty line."""
    return [" ".join(part.split()) for part in re.split(r"\n\s*\n", text) if part.strip()]


@dataclass(frozen=True)
class Facts:
    """What a text can speak of. Each method raises `ValueError` for anything else."""

    experiment: Experiment
    # By name. While a file is only being checked, there are names but no runs.
    runs: Mapping[str, Run | None]
    compared: tuple[str, ...] = ()
    outcomes: Collection[str] = ()
    outcome: str = ""

    def filled(self, text: str) -> list[str]:
        if re.search("[{}]", _BLANK.sub("", text)):
            raise ValueError("a brace has no partner; write a blank as {system.storage}")
        return paragraphs(_BLANK.sub(lambda blank: self._words(blank[1].lower().split()), text))

    def hold(self, conditions: str) -> bool:
        parts = " ".join(conditions.lower().split()).split(" and ")
        return not conditions or all([self._holds(part) for part in parts])  # noqa: C419 (checks all)

    def _words(self, blank: list[str]) -> str:
        match blank:
            case ["system"]:
                return describe_system(self.experiment)
            case [name] if "." in name:
                return self._value(name)[1]
            case [figure]:
                return self._change(figure, *self.compared or ("", ""))
            case [figure, before, after]:
                return self._change(figure, before, after)
        raise ValueError(
            f"{{{' '.join(blank)[:40]}}} is no blank; write one such as {{system}}, "
            "{system.storage}, {throughput} or {RUN.throughput}"
        )

    def _change(self, figure: str, before: str, after: str) -> str:
        reading = READINGS[known(figure, READINGS, "figure")]
        old, new = self._run(before), self._run(after)
        return reading.change(old, new) if old and new else ""

    def _run(self, name: str) -> Run | None:
        if not self.runs:
            raise ValueError("nothing has been measured yet; speak of figures under [why.NAME]")
        return self.runs[known(name, self.runs, "run")]

    def _value(self, name: str) -> tuple[object, str]:
        owner, _, figure = name.partition(".")
        if owner in Experiment.model_fields:
            try:
                return setting_of(self.experiment, name)
            except KeyError:
                raise ValueError(f"an experiment has no key {name[:40]}") from None
        run, reading = self._run(owner), READINGS[known(figure, READINGS, "figure")]
        return (reading.of(run) or 0, reading.text(run)) if run else (0, "")

    def _holds(self, condition: str) -> bool:
        if not (found := _COMPARISON.fullmatch(condition)):
            if condition not in self.outcomes:
                raise ValueError(
                    f"{condition[:40]!r} is no condition; name one of {', '.join(self.outcomes)}, "
                    "or compare, as in RUN.paging > 0"
                )
            return condition == self.outcome
        return bool(_SIGNS[found[2]](self._number(found[1]), self._number(found[3])))

    def _number(self, word: str) -> float:
        if _NUMBER.fullmatch(word):
            return float(word)
        if "." not in word or not isinstance(value := self._value(word)[0], int | float):
            raise ValueError(f"{word[:40]!r} is no plain number, RUN.figure or numeric key")
        return value


def known(name: str, names: Collection[str], kind: str) -> str:
    if name in names:
        return name
    guess = nearest(name, names)
    hint = f"did you mean {guess}?" if guess else f"choose from {', '.join(names)}"
    raise ValueError(f"there is no {kind} {name[:40]!r}; {hint}")
