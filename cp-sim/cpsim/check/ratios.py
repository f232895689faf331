"""Live runs are compared by ratios, which a faster or slower host moves least."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from cpbase.errors import InputError
from cpsim.check.finding import Finding, change
from cpsim.check.matching import Pair, identity
from cpsim.check.noise import LEAST_BATCHES, Estimate, batches_of, estimate, total
from cpsim.results.intervals import student_factor
from cpsim.results.schema import Run

# The chance that noise alone fails a check. Its comparisons share it equally.
FALSE_ALARMS = 0.01
# Batches cannot show what differs from boot to boot, such as where a guest's pages lie. So no
# tolerance is below this share of the baseline's ratio, or this much of a ratio near zero.
LEAST_RELATIVE = 0.10
LEAST_ABSOLUTE = 0.05
# Unchanged software is as noisy as before, give or take this factor. A result that has become more
# erratic than that must not widen its own tolerance.
MOST_NOISE_GROWTH = 3
# Fewer pages than this, 4 MiB, come from one chance event and are nothing to divide by.
LEAST_PAGES = 1024
# Hosts differ in speed by a factor of two, so a mode's own rate may fall to this share.
SLOWEST_SHARE = 0.4
# Errors may grow by this many standard deviations of counting them.
ERROR_DEVIATIONS = 3


class Quotient(NamedTuple):
    """Two of a batch's totals."""

    title: str
    part: str
    whole: str

    def of(self, runs: Sequence[Run], least_whole: float = 1) -> Estimate | None:
        if total(runs, attrgetter(self.whole)) < least_whole:
            return None
        return estimate(runs, attrgetter(self.part), attrgetter(self.whole))

    def between(self, runs: Sequence[Run], reference: Sequence[Run]) -> Estimate | None:
        least = 1 if self.part == "transactions" else LEAST_PAGES
        ours, theirs = self.of(runs), self.of(reference)
        if ours is None or theirs is None or total(reference, attrgetter(self.part)) < least:
            return None
        return ours.over(theirs)


RATE = Quotient("transaction rate", "transactions", "seconds")
BETWEEN_MODES = (RATE, Quotient("paging per transaction", "paged", "transactions"))
STABLE_SHARE = Quotient("share of steals that took stable pages", "stolen_stable", "stolen")


class Comparison(NamedTuple):
    pair: Pair
    figure: str
    before: Estimate | None
    after: Estimate | None


def compare_ratios(pairs: Sequence[Pair]) -> Iterator[Finding]:
    for pair in pairs:
        _require_batches(pair)
        yield _errors(pair)
        yield _own_rate(pair)
    comparisons = [each for modes in _by_setting(pairs) for each in _comparisons(modes)]
    for comparison in comparisons:
        yield _judge(comparison, confidence=1 - FALSE_ALARMS / len(comparisons))


def _require_batches(pair: Pair) -> None:
    if any(len(batches_of(run)) < LEAST_BATCHES for run in (*pair.before, *pair.after)):
        raise InputError(
            f"{pair.name}: the time series is too short to show its noise; measure for at least "
            f"{LEAST_BATCHES + 2} s (run.measure)"
        )


def _by_setting(pairs: Sequence[Pair]) -> list[list[Pair]]:
    """Groups that differ only in their mode."""
    groups = defaultdict(list)
    for pair in pairs:
        groups[tuple(s for s in identity(pair.before[0]) if s[0] != "run.mode")].append(pair)
    return list(groups.values())


def _comparisons(modes: list[Pair]) -> Iterator[Comparison]:
    reference = next((pair for pair in modes if pair.before[0].mode == "none"), modes[0])
    for pair in modes:
        for quotient in BETWEEN_MODES if pair is not reference else ():
            yield Comparison(
                pair,
                f"{quotient.title} over that of {reference.after[0].mode}",
                quotient.between(pair.before, reference.before),
                quotient.between(pair.after, reference.after),
            )
        if pair.before[0].config.run.mode.essa:
            before, after = (STABLE_SHARE.of(runs, LEAST_PAGES) for runs in pair)
            yield Comparison(pair, STABLE_SHARE.title, before, after)


def _judge(comparison: Comparison, confidence: float) -> Finding:
    pair, figure, before, after = comparison
    if before is None or after is None:
        where = "the baseline" if before is None else "the result"
        return Finding(pair.name, figure, "skipped", f"too little to divide by in {where}")
    expected_error = before.error * math.sqrt(len(pair.before) / len(pair.after))
    moved = after._replace(error=min(after.error, MOST_NOISE_GROWTH * expected_error)).minus(before)
    noise = student_factor(moved.freedom, confidence) * moved.error
    tolerance = max(noise, LEAST_RELATIVE * before.value, LEAST_ABSOLUTE)
    relative = change(before.value, after.value) if before.value > LEAST_ABSOLUTE else ""
    detail = (
        f"{before.value:.3f} -> {after.value:.3f}{relative}, "
        f"tolerance {tolerance:.3f} (noise {noise:.3f})"
    )
    return Finding(
        pair.name, figure, "failed" if abs(moved.value) > tolerance else "passed", detail
    )


def _own_rate(pair: Pair) -> Finding:
    """Ratios cannot see a loss that all modes share."""
    before, after = (RATE.of(runs, least_whole=0) for runs in pair)
    assert before and after
    least = SLOWEST_SHARE * before.value
    moved = change(before.value, after.value)
    detail = f"{before.value:.1f} -> {after.value:.1f}{moved}, at least {least:.1f}"
    return Finding(pair.name, RATE.title, "failed" if after.value < least else "passed", detail)


def _errors(pair: Pair) -> Finding:
    before, after = (sum(run.errors for run in runs) for runs in pair)
    expected = before * len(pair.after) / len(pair.before)
    most = math.floor(expected + ERROR_DEVIATIONS * math.sqrt(2 * expected))
    detail = f"{before} -> {after}" + (f", at most {most}" if before else "")
    return Finding(pair.name, "errors", "failed" if after > most else "passed", detail)
