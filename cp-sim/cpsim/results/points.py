"""Points: the repeats of one mode at one setting, over which figures are averaged."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from cpsim.results import figures
from cpsim.results.figures import Figure
from cpsim.results.intervals import Mean, mean_of
from cpsim.results.schema import Run

UNTRUSTED = "*"


@dataclass(frozen=True)
class Point:
    runs: tuple[Run, ...]

    @property
    def first(self) -> Run:
        return self.runs[0]

    @property
    def trusted(self) -> bool:
        return all(run.trusted for run in self.runs)

    def marked(self, label: str) -> str:
        return label if self.trusted else label + UNTRUSTED

    def mean(self, of: Callable[[Run], float | None]) -> Mean | None:
        values = [value for run in self.runs if (value := of(run)) is not None]
        return mean_of(values) if values else None

    def value(self, of: Callable[[Run], float | None]) -> float:
        """The mean alone, with nothing counted as zero."""
        return sum(of(run) or 0.0 for run in self.runs) / len(self.runs)

    def cell(self, figure: Figure) -> str:
        mean = self.mean(figure.of)
        if mean is None:
            return "-"
        style = ".2g" if 0 < mean.value < 1 else ",.1f" if mean.value < 1000 else ",.0f"
        style = figure.style if figure.style.endswith("%") else style
        return " ± ".join(format(each, style) for each in mean if each is not None)


def is_dilated(points: Iterable[Point]) -> bool:
    return any(point.first.config.run.dilation != 1 for point in points)


def figures_of(points: Iterable[Point]) -> list[Figure]:
    """Those that are charted and summarised."""
    runs = [run for point in points for run in point.runs]
    return [each for each in figures.found_in(runs) if each.is_charted]


def shown_figures(points: list[Point]) -> list[Figure]:
    return [each for each in figures_of(points) if figures.describes(each, points[0].first)]


def distinct(runs: Iterable[Run]) -> list[Run]:
    """A sweep lists a run under each case that has it. Copies would pass for exact repeats."""
    kept: list[Run] = []
    for run in runs:
        if not (
            "sweep" in run.model_fields_set and any(_is_copy(run, earlier) for earlier in kept)
        ):
            kept.append(run)
    return kept


def _is_copy(run: Run, other: Run) -> bool:
    labels = dict.fromkeys(("mode", "sweep"))
    return run.tx_per_s == other.tx_per_s and dict(run) | labels == dict(other) | labels


def points_of(runs: Iterable[Run]) -> list[Point]:
    repeats: defaultdict[object, list[Run]] = defaultdict(list)
    for run in runs:
        repeats[run.sweep.case, run.engine, run.mode, *run.sweep.varied.items()].append(run)
    return [Point(tuple(distinct(each))) for each in repeats.values()]


def cases_of(runs: Iterable[Run]) -> list[list[Point]]:
    """Points that belong on one chart or in one table. Live and modelled ones never mix."""
    cases: defaultdict[object, list[Point]] = defaultdict(list)
    for point in points_of(runs):
        place = point.first.sweep
        cases[place.case, point.first.engine, *place.varied].append(point)
    return list(cases.values())
