"""Estimates a live figure and its noise from one run, by the method of batch means."""

import math
import statistics
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from cpsim.results.schema import Batch, Run, Tick

# Neighbouring seconds are alike, so they are summed into batches that are nearly independent.
MOST_BATCHES = 10
LEAST_BATCHES = 4

Total = Callable[[Batch], float]


class Estimate(NamedTuple):
    value: float
    error: float
    """The standard error."""
    freedom: float

    def over(self, other: "Estimate") -> "Estimate":
        """The ratio of two independent estimates, with its error to first order."""
        ratio = self.value / other.value
        ours = self._replace(value=ratio, error=self.error / other.value)
        return ours.minus(Estimate(0, ratio * other.error / other.value, other.freedom))

    def minus(self, other: "Estimate") -> "Estimate":
        """The difference, with Welch and Satterthwaite's degrees of freedom."""
        error = math.hypot(self.error, other.error)
        spread = self.error**4 / self.freedom + other.error**4 / other.freedom
        freedom = error**4 / spread if spread else self.freedom + other.freedom
        return Estimate(self.value - other.value, error, freedom)


def batches_of(run: Run) -> list[Batch]:
    if run.batches:
        return run.batches
    ticks = [
        (tick, tick.time_s - earlier.time_s)
        for earlier, tick in pairwise(run.series)
        if tick.phase == "measure" and tick.time_s > earlier.time_s
    ]
    count = min(MOST_BATCHES, len(ticks))
    return [
        _sum(ticks[len(ticks) * index // count : len(ticks) * (index + 1) // count])
        for index in range(count)
    ]


def estimate(runs: Sequence[Run], part: Total, whole: Total) -> Estimate:
    """`part` over `whole`. Where repeats differ by more than batches explain, they decide."""
    totals = [[(part(batch), whole(batch)) for batch in batches_of(run)] for run in runs]
    within = _ratio_of_sums([pair for run in totals for pair in run])
    if len(runs) == 1:
        return within
    between = _ratio_of_sums([(sum(p for p, _ in run), sum(w for _, w in run)) for run in totals])
    return between if between.error > within.error else within


def total(runs: Sequence[Run], of: Total) -> float:
    return sum(of(batch) for run in runs for batch in batches_of(run))


def _ratio_of_sums(pairs: Sequence[tuple[float, float]]) -> Estimate:
    """Unlike a mean of ratios, this copes with a batch in which no transaction ended."""
    count = len(pairs)
    mean_whole = statistics.fmean(whole for _, whole in pairs)
    ratio = statistics.fmean(part for part, _ in pairs) / mean_whole
    scatter = statistics.stdev(part - ratio * whole for part, whole in pairs)
    return Estimate(ratio, scatter / math.sqrt(count) / mean_whole, count - 1)


def _sum(ticks: Sequence[tuple[Tick, float]]) -> Batch:
    def over_time(*rates: str) -> float:
        counts = (getattr(tick, f"{rate}_per_s") * span for tick, span in ticks for rate in rates)
        return round(math.fsum(counts), 1)

    return Batch(
        seconds=round(sum(span for _, span in ticks), 2),
        transactions=over_time("tx"),
        stolen=over_time("stolen_unused", "stolen_volatile", "stolen_stable"),
        stolen_stable=over_time("stolen_stable"),
        paged=over_time("xstor_in", "xstor_out", "dasd_in", "dasd_out"),
    )
