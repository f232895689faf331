"""What a group or a whole run paid for its memory, beside its clients' waiting."""

from collections.abc import Mapping
from typing import cast

from cpbase.sample import UserSample, users_by_id
from cpbase.units import MIB
from cpsim.experiment.span import Span
from cpsim.results.schema import Touch
from cpsim.types import Json
from vmrm.observation import rise

GROUP_COUNTERS = ("xstor_in", "xstor_out", "dasd_in", "dasd_out", "guest_swap_in", "guest_swap_out")


def touch_times(measured: Span, whole: Span) -> Touch:
    """A server's first cycle usually lies before the measured interval."""
    first = whole.total_without_latencies.first_touch
    again = measured.total_without_latencies.retouch
    return Touch(first=_ms_per_mib(first), again=_ms_per_mib(again))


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


def refaults(span: Span) -> int | None:
    """None unless every server's kernel counted throughout: a part would pass for the whole."""
    before, after, total = users_by_id(span.start), users_by_id(span.end), 0
    for userid in span.tallies:
        old, new = before[userid], after[userid]
        risen = rise(_refaults(old), _refaults(new))
        if risen is None or old["resets"] != new["resets"]:
            return None
        total += risen
    return total


def _refaults(user: UserSample) -> int | None:
    return user["stats"]["refaults"] if user["stats"] else None


def _ms_per_mib(touches: dict[str, float]) -> float | None:
    return round(touches["ms"] * MIB / touches["bytes"], 2) if touches.get("bytes") else None
