"""Finds the largest number of guests that fits. Many searches go on at once."""

import functools
import math
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field

from cpbase.errors import RunError
from cpsim.capacity.goals import Goal, Point, judge
from cpsim.capacity.slices import Slice, in_ample_storage, parts_of, slice_of
from cpsim.config.experiment import Experiment
from cpsim.config.modes import Mode
from cpsim.results.schema import Run
from cpsim.sweep.workers import Start
from cpsim.types import Progress

MOST_GUESTS = 5000
# Far past the limit a system thrashes, which takes the model longest.
STRIDE = 1.6


@dataclass
class Search:
    """It takes for granted that fewer guests never fit worse."""

    # What is assumed, in words for the progress.
    label: str
    experiment: Experiment
    mode: Mode
    start: int
    # It ends when the bounds are within this share of each other.
    precision: float
    fits: int = 0
    too_many: int = MOST_GUESTS + 1
    points: list[Point] = field(default_factory=list)

    def next_count(self) -> int | None:
        if self.too_many - self.fits <= max(1, self.precision * self.fits):
            return None
        if not self.points and self.fits < self.start < self.too_many:
            return self.start
        if self.too_many > MOST_GUESTS:
            return min(MOST_GUESTS, math.ceil(self.fits * STRIDE))
        middle = math.sqrt(self.fits * self.too_many) or self.too_many / STRIDE**2
        return min(max(round(middle), self.fits + 1), self.too_many - 1)

    def note(self, point: Point) -> None:
        self.points.append(point)
        if point.limit:
            self.too_many = point.count
        else:
            self.fits = point.count

    def at(self, count: int) -> Point | None:
        return next((point for point in self.points if point.count == count), None)


@dataclass(frozen=True)
class _Step:
    search: Search
    count: int
    sliced: Slice
    run: Future[Run | str]


class Searcher:
    def __init__(self, group: str, goals: Sequence[Goal], start: Start, progress: Progress) -> None:
        self._group = group
        self._goals = goals
        self._start = functools.cache(start)
        self._progress = progress
        self._ample: dict[Experiment, tuple[Slice, Run]] = {}
        self.most_slices = 1.0

    def finish(self, searches: Sequence[Search]) -> None:
        self._measure_in_ample_storage([search.experiment for search in searches])
        steps = [step for search in searches if (step := self._next_step(search))]
        while steps:
            wait({step.run for step in steps}, return_when=FIRST_COMPLETED)
            done = next(step for step in steps if step.run.done())
            self._judge(done)
            steps = [step for step in steps if step is not done]
            steps += filter(None, [self._next_step(done.search)])

    def _next_step(self, search: Search) -> _Step | None:
        if not (count := search.next_count()):
            return None
        whole = search.experiment
        sliced = slice_of(whole, parts_of(whole, self._group, count), search.mode)
        return _Step(search, count, sliced, self._start(sliced.experiment))

    def _judge(self, step: _Step) -> None:
        search, measured = step.search, (step.sliced, step.run.result())
        whole = search.experiment
        point = judge(step.count, whole, self._goals, measured, self._ample[whole])
        search.note(point)
        self.most_slices = max(self.most_slices, step.sliced.times)
        verdict = f"too many for {point.limit}" if point.limit else "fit"
        self._progress(f"[{search.mode}, {search.label}] {step.count}: {verdict}")

    def _measure_in_ample_storage(self, experiments: Sequence[Experiment]) -> None:
        slices = {each: in_ample_storage(each) for each in experiments if each not in self._ample}
        runs = {each: self._start(sliced.experiment) for each, sliced in slices.items()}
        self._progress("Measuring the guests in ample storage")
        for experiment, sliced in slices.items():
            if isinstance(run := runs[experiment].result(), str) or run.failed_guests:
                cause = run if isinstance(run, str) else f"a guest is {run.failed_guests[0].reason}"
                raise RunError(f"the guests fail even in ample storage: {cause}")
            self._ample[experiment] = sliced, run
