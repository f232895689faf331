"""Judges the rounds so far. Each round gives one ratio of B to A for each figure."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, NamedTuple

from cpsim.ab import measures
from cpsim.ab.measures import Measure
from cpsim.results.figures import Figure
from cpsim.results.intervals import mean_of, share_of_look
from cpsim.results.schema import Run

LEAST_ROUNDS = 3
# Of failing a B that is no worse, and of passing one that loses the threshold, over all looks.
RISK = 0.05
# A loss just at the threshold is measured a little below it half of the time, and must still fail.
FAILING_SHARE = 0.75
# Beyond any real ratio, and within a float's range.
_LARGEST_LOGARITHM = 20

Outcome = Literal["no worse", "better", "worse", "undecided"]


class Round(NamedTuple):
    a: Run
    b: Run


@dataclass(frozen=True)
class Means:
    key: str
    title: str
    a: float
    b: float


@dataclass(frozen=True)
class Change(Means):
    """The changes are shares of A's value."""

    change: float
    low: float | None
    high: float | None
    # The largest loss within the interval.
    could_miss: float | None
    outcome: Outcome


def means(figure: Figure, rounds: Sequence[Round]) -> Means | None:
    if not (pairs := values(figure, rounds)):
        return None
    a, b = map(fmean, zip(*pairs, strict=True))
    return Means(figure.key, figure.full_title, a, b)


def values(figure: Figure, rounds: Sequence[Round]) -> list[tuple[float, float]]:
    pairs = ((figure.of(each.a), figure.of(each.b)) for each in rounds)
    return [(a, b) for a, b in pairs if a is not None and b is not None]


def changes(rounds: Sequence[Round], threshold: float) -> list[Change]:
    found = ((measure, means(measure.figure, rounds)) for measure in measures.JUDGED)
    return [_change(measure, both, rounds, threshold) for measure, both in found if both]


def _change(measure: Measure, both: Means, rounds: Sequence[Round], threshold: float) -> Change:
    sign, floor = -1 if measure.more_is_better else 1, measure.floor
    pairs = values(measure.figure, rounds)
    losses = [sign * math.log(max(b, floor) / max(a, floor)) for a, b in pairs]

    def as_change(loss: float) -> float:
        return math.expm1(min(sign * loss, _LARGEST_LOGARITHM))

    loss, named = fmean(losses), (both.key, both.title, both.a, both.b)
    if len(losses) < LEAST_ROUNDS:
        return Change(*named, as_change(loss), None, None, None, "undecided")
    # Any one figure can fail B, so they share that risk. A pass needs them all, so they need not.
    risk = RISK * share_of_look(len(losses) - LEAST_ROUNDS)
    strict, single = (
        mean_of(losses, 1 - 2 * each).margin or 0.0 for each in (risk / len(measures.JUDGED), risk)
    )
    could_miss = sign * as_change(loss + single)
    outcome: Outcome = "undecided"
    if loss > strict and sign * as_change(loss) >= FAILING_SHARE * threshold:
        outcome = "worse"
    elif could_miss < threshold:
        outcome = "better" if loss < -strict else "no worse"
    low, high = sorted(map(as_change, (loss - strict, loss + single)))
    return Change(*named, as_change(loss), low, high, max(0.0, could_miss), outcome)


def where_the_cost_went(
    found: Sequence[Change], rounds: Sequence[Round], differing: set[str]
) -> str | None:
    """`differing` names the products that the sides do not share."""
    worse = {change.key for change in found if change.outcome == "worse"}
    if not worse - {"host_memory_mib", "failed_percent"}:
        return None
    only_processors = worse <= {measures.CPU.key, "host_memory_mib"}
    figures = (*measures.PROCESSOR_PARTS, *(() if only_processors else measures.DISK_PARTS))
    grown = {f: both.b - both.a for f in figures if (both := means(f, rounds))}
    part = max(grown, key=grown.__getitem__)
    if grown[part] <= 0:
        return "No part took more time, so look for a wait, or for less load."
    more = f"{grown[part]:,.2f} ms more for each transaction"
    if part in measures.DISK_PARTS:
        disks = "paging volumes" if part is measures.DISK_PARTS[0] else "minidisks"
        return f"The cost went to the disks: the {disks} took {more}."
    if part is measures.CP:
        return f"The cost went to CP, which took {more}."
    if part is measures.DEVICES:
        return f"The cost went to the emulator: its devices and timers took {more}."
    # Both run on those threads, so only what was changed can tell them apart.
    emulator = differing & {"CPSIM_QEMU", "CPSIM_BINARIES"}
    if not emulator:
        return f"The cost went to the guest: its CPUs took {more}."
    whose = "the emulator" if emulator == differing else "the guest or the emulator"
    return f"The cost went to {whose}: running the guests' instructions took {more}."
