"""Figures of the workloads other than Apache, and of each group of servers."""

from collections.abc import Mapping, Sequence
from typing import cast

from cpbase.sample import users_by_id
from cpbase.units import MIB, PAGES_PER_MIB
from cpsim.config.experiment import Experiment
from cpsim.experiment.span import Span
from cpsim.results.schema import Touch
from cpsim.types import Json

GROUP_COUNTERS = ("xstor_in", "xstor_out", "dasd_in", "dasd_out", "guest_swap_in", "guest_swap_out")


def demand(experiment: Experiment, tick: Span) -> Json:
    """What a point of the series gains when memory comes and goes, or servers differ."""
    groups, point = experiment.server_groups(), {}
    if any(group.workload.work.holds_memory for group in groups):
        point["held_mib"] = _held_mib(tick)
    if not experiment.groups:
        return point
    return {**point, "groups": {group.name: _point(tick.of(group.userids)) for group in groups}}


def touch_times(measured: Span, whole: Span) -> Touch:
    """A server's first cycle usually lies before the measured interval."""
    return Touch(
        first=_ms_per_mib([tally.first_touch for tally in whole.tallies.values()]),
        again=_ms_per_mib([tally.retouch for tally in measured.tallies.values()]),
    )


def paging(span: Span) -> Json:
    """Of the servers that the span has tallies for. A user's counters end at logoff."""
    before, after = (
        [cast(Mapping[str, int], users[userid]["counters"]) for userid in span.tallies]
        for users in map(users_by_id, (span.start, span.end))
    )
    return {
        name: sum(max(0, new[name] - old[name]) for old, new in zip(before, after, strict=True))
        for name in GROUP_COUNTERS
    }


def _point(tick: Span) -> Json:
    users = users_by_id(tick.end)
    resident = sum(users[userid]["resident_pages"] for userid in tick.tallies)
    return {
        "tx_per_s": round(tick.transactions / tick.seconds, 2),
        "resident_mib": round(resident / PAGES_PER_MIB, 1),
        "held_mib": _held_mib(tick),
    }


def _held_mib(tick: Span) -> float:
    return round(sum(tally.held_bytes for tally in tick.tallies.values()) / MIB, 1)


def _ms_per_mib(touches: Sequence[Mapping[str, float]]) -> float | None:
    size, ms = (sum(each.get(name, 0) for each in touches) for name in ("bytes", "ms"))
    return round(ms * MIB / size, 2) if size else None
