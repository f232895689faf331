"""What a number of guests must achieve to count as fitting, and what stops one that does not."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from cpbase.errors import InputError
from cpbase.units import MIB, parse_time
from cpsim.capacity.slices import Slice
from cpsim.config.experiment import Experiment
from cpsim.results.schema import Run

USUAL_SHARE = 0.9
# Beyond these shares a resource has run out. CP warns of paging space at the first.
FULL_PAGING, BUSY_PROCESSORS, BUSY_DISKS = 0.9, 0.9, 0.7


@dataclass(frozen=True)
class Goal:
    group: str
    # `rate`, as a share of that in ample storage, or a percentile of latency in milliseconds.
    figure: str
    value: float

    def __str__(self) -> str:
        if self.figure == "rate":
            return f"{self.group} keeps {self.value:.0%} of its rate in ample storage"
        return f"{self.group}'s {self.figure} is at most {self.value:g} ms"


def in_words(goals: Sequence[Goal]) -> list[str]:
    if len(goals) > 1 and {(goal.figure, goal.value) for goal in goals} == {("rate", USUAL_SHARE)}:
        names = ", ".join(goal.group for goal in goals)
        return [str(Goal(f"each of {names}", "rate", USUAL_SHARE))]
    return [str(goal) for goal in goals]


def parse_goals(texts: Sequence[str], experiment: Experiment) -> list[Goal]:
    busy = [
        group.name
        for group in experiment.server_groups()
        if group.clients and any(group.workload.load)
    ]
    return [_parse(text, busy) for text in texts] or [Goal(g, "rate", USUAL_SHARE) for g in busy]


def _parse(text: str, groups: Collection[str]) -> Goal:
    found = re.fullmatch(r"\s*([\w-]+)\.(rate|p50|p95|p99)\s*<?=\s*(.+?)\s*", text.lower())
    if not found:
        raise InputError(f"--goal {text}: write GROUP.p95=200ms (or p50, p99), or GROUP.rate=80%")
    group, figure, value = found.groups()
    if group not in groups:
        raise InputError(f"--goal {text}: the groups that get requests are {', '.join(groups)}")
    try:
        if figure != "rate":
            return Goal(group, figure, 1000 * parse_time(value))
        if not (value.endswith("%") and 0 < (share := float(value[:-1]) / 100) <= 1):
            raise ValueError("write a share of the rate in ample storage, such as 80%")
    except ValueError as error:
        raise InputError(f"--goal {text}: {error}") from None
    return Goal(group, figure, share)


@dataclass(frozen=True)
class Point:
    """One number of guests, judged. Sizes are those of the whole system."""

    count: int
    # What ran out, unless every goal is met.
    limit: str | None
    # The least share of its rate in ample storage that any group has.
    kept: float = 0.0
    paging_mib: float = 0.0
    instantiated_mib: float = 0.0
    settled: bool = True


def judge(
    count: int,
    whole: Experiment,
    goals: Sequence[Goal],
    measured: tuple[Slice, Run | str],
    ample: tuple[Slice, Run],
) -> Point:
    sliced, run = measured
    if isinstance(run, str):
        if "paging space" not in run:
            raise InputError(f"the model cannot run {count} guests: {run}")
        return Point(count, "paging space")
    shares = dict(_shares_kept(sliced, run, ample))
    missed = next(_missed(goals, sliced, run, shares), None)
    paging_mib = run.paging_used_mib * sliced.times
    held_mib = sum(g.resident_mib + g.xstor_mib + g.dasd_mib for g in run.guests) * sliced.times
    limit = _limit(whole, sliced, run, missed)
    return Point(count, limit, min(shares.values(), default=1), paging_mib, held_mib, run.settled)


def _shares_kept(sliced: Slice, run: Run, ample: tuple[Slice, Run]) -> Iterator[tuple[str, float]]:
    """A client's round is a pause and a wait, and a resized guest has other pauses."""
    for group in run.groups:
        part, factor = sliced.parts[group.name]
        work = part.table.workload.work
        if not (work.clients and any(part.table.workload.load)):
            continue
        name, (_, ample_factor) = next(
            each for each in ample[0].parts.items() if each[1][0].table == part.table
        )
        waits_ms = ample[1].mean_latency_ms[name], run.mean_latency_ms[group.name]
        pause_ms = 1000 * work.think_s[0] * run.dilation
        if "connections" not in work.keys:
            usual = next(g.tx_per_s for g in ample[1].groups if g.name == name) / ample_factor
            yield group.name, group.tx_per_s / len(group.userids) / factor / usual if usual else 1
        elif waits_ms[0] is None or waits_ms[1] is None:
            yield group.name, 1.0  # It is so slow that no request came up.
        else:
            yield group.name, min(1, (pause_ms + waits_ms[0]) / (pause_ms + waits_ms[1]))


def _missed(
    goals: Sequence[Goal], sliced: Slice, run: Run, shares: dict[str, float]
) -> Iterator[str]:
    for group in run.groups:
        name = sliced.parts[group.name][0].group
        for goal in (goal for goal in goals if goal.group == name):
            if goal.figure == "rate":
                if shares[group.name] < goal.value:
                    yield f"{name} keeps {math.floor(100 * shares[group.name])}% of its rate"
            elif (ms := (getattr(group.latency_ms, goal.figure) or 0) / run.dilation) > goal.value:
                yield f"{name}'s {goal.figure} is {ms:,.0f} ms"
        if group.errors:
            yield f"requests to {name} fail"


def _limit(whole: Experiment, sliced: Slice, run: Run, missed: str | None) -> str | None:
    failures = [guest.reason for guest in run.failed_guests]
    room_mib = sliced.experiment.system.paging / MIB
    if (
        any("paging space" in each for each in failures)
        or run.paging_used_mib > FULL_PAGING * room_mib
    ):
        return "paging space"
    # A slice has processors to spare, so only their sum shows the shortage.
    is_busy = run.cpu_cores * sliced.times > BUSY_PROCESSORS * whole.model.processors
    if is_busy and (missed or sliced.times > 1):
        return "processors"
    if not (missed := missed or next((f"a guest is {each}" for each in failures), None)):
        return None
    if (run.paging_busy or 0) > BUSY_DISKS:
        return f"real storage, with the paging volumes saturated: {missed}"
    if (run.user_disk_busy or 0) > BUSY_DISKS:
        return f"real storage, with the guests' disks saturated: {missed}"
    is_short = (
        run.stolen_stable + run.stolen_volatile + run.diag10_pages + run.whole_run.ballooned_pages
    )
    return f"real storage: {missed}" if is_short else f"time, though storage is ample: {missed}"
