"""Which mode won, by how much and why, worked out from the figures."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from cpsim.results import figures
from cpsim.results.intervals import counting_error
from cpsim.results.limits import limit_of, thinking_share
from cpsim.results.points import Point, is_dilated

RATE = figures.EQUIVALENT_RATE.of
# Rates tie if they differ by less than this share, or by so many standard deviations of chance.
LEAST_LEAD = 0.03
DEVIATIONS = 2.0
# Among modes that tie, a saving of memory counts from this share on.
LEAST_SAVING = 0.10
# Where a transaction's time can go, and what it means if more goes there.
COSTS = {
    figures.PAGING_TIME: "on CP's paging volumes",
    figures.MINIDISK_TIME: "on the guests' own disks",
    figures.CPU_PER_TRANSACTION: "on the processors",
}


@dataclass(frozen=True)
class Ranking:
    """Of points that differ only in their mode. Each list has its fastest first."""

    winners: list[Point]
    losers: list[Point]

    @classmethod
    def of(cls, points: Sequence[Point]) -> "Ranking":
        ranked = sorted(points, key=lambda point: -point.value(RATE))
        count = next((n for n, each in enumerate(ranked) if _beats(ranked[0], each)), len(ranked))
        return cls(ranked[:count], ranked[count:])

    @property
    def brief(self) -> str:
        """Such as `cmm1, both +25%`, with the first one's lead over the fastest loser."""
        marked = (point.marked(point.first.mode) for point in self.winners)
        if not self.losers:
            return "tie" + "*" * (not all(point.trusted for point in self.winners))
        best, next_best = self.winners[0].value(RATE), self.losers[0].value(RATE)
        lead = f" +{best / next_best - 1:.0%}" if next_best else ""
        return ", ".join(marked) + lead + "*" * (not all(point.trusted for point in self.losers))


def conclusion(points: Sequence[Point], missing: Sequence[str] = ()) -> str | None:
    """None for a single mode. Untrusted runs decide nothing, nor do the `missing` modes."""
    if len(points) < 2:
        return None
    trusted = [point for point in points if point.trusted]
    if len(trusted) < 2:
        return "None, since fewer than two modes gave figures that can be trusted."
    ranking = Ranking.of(trusted)
    best, names = ranking.winners[0], listed(point.first.mode for point in ranking.winners)
    most, least = best.value(RATE), ranking.winners[-1].value(RATE)
    if not most:
        return "None, since no mode served any request."
    limit, unit = limit_of(best), "equivalent " * is_dilated(points) + "transactions/s"
    if least < (1 - LEAST_LEAD) * most:
        sentences = [
            f"Chance could explain the gap between {names}, at {least:,.1f} to {most:,.1f} {unit}."
        ]
    else:
        outcome = "tie at" if len(ranking.winners) > 1 else "won with"
        rate = f"{names} {outcome} {most:,.1f} {unit}"
        sentences = [f"{rate}, limited by {limit.resource} ({limit.evidence})."]
        sentences += leanest(ranking.winners)
    sentences += (_why_behind(point, best) for point in ranking.losers)
    if left_out := [*(point.first.mode for point in points if not point.trusted), *missing]:
        sentences.append(f"This leaves out {listed(left_out)}, for want of trusted figures.")
    return " ".join(sentences)


def _beats(best: Point, other: Point) -> bool:
    lead = best.value(RATE) - other.value(RATE)
    return lead > max(LEAST_LEAD * best.value(RATE), math.hypot(_margin(best), _margin(other)))


def _margin(point: Point) -> float:
    """From the repeats, or else from counting."""
    if (mean := point.mean(RATE)) and mean.margin is not None:
        return mean.margin
    run = point.first
    clients = sum(group.clients for group in run.config.server_groups())
    error = counting_error(run.tx_per_s, run.seconds, 1 - thinking_share(run), clients)
    return DEVIATIONS * error * run.dilation


def leanest(winners: Sequence[Point], named: Callable[[str], str] = str) -> Iterator[str]:
    """Of modes with equal rates, the one that holds less leaves room for more guests."""
    needs = {named(point.first.mode): point.value(figures.STABLE_MEMORY.of) for point in winners}
    least = min(needs.values())
    heavy = {mode: mib for mode, mib in needs.items() if least < (1 - LEAST_SAVING) * mib}
    if least and heavy:
        lean = [mode for mode in needs if mode not in heavy]
        others = " and ".join(f"{mib:,.0f} under {mode}" for mode, mib in heavy.items())
        yield (
            f"That rate takes the least storage under {listed(lean)}: the guests hold "
            f"{least:,.0f} MiB that CP cannot discard, against {others}."
        )


def has_timed_disks(point: Point) -> bool:
    return bool(point.first.device_model and point.first.device_model.delay)


def extra_cost(point: Point, best: Point) -> figures.Figure | None:
    """Which of `COSTS` a transaction has most more of than under `best`, if any."""
    cost = max(COSTS, key=lambda each: point.value(each.of) - best.value(each.of))
    return cost if point.value(cost.of) > (1 + LEAST_LEAD) * best.value(cost.of) else None


def _why_behind(point: Point, best: Point) -> str:
    name, rate = point.first.mode, point.value(RATE)
    if not rate:
        return f"{name} served nothing."
    behind = f"{name} served {1 - rate / best.value(RATE):.0%} less"
    if not has_timed_disks(point):
        return f"{behind}."
    if not (cost := extra_cost(point, best)):
        return f"{behind}, although a transaction took no more of the disks or the processors."
    own, theirs = point.value(cost.of), best.value(cost.of)
    return (
        f"{behind}: a transaction spent {own:,.1f} ms {COSTS[cost]}, against {theirs:,.1f} under "
        f"{best.first.mode}."
    )


def listed(modes: Iterable[str]) -> str:
    *others, last = modes
    return f"{', '.join(others)} and {last}" if others else last
