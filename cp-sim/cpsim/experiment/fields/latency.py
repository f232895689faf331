"""How long clients waited, whether or not they got an answer."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate

from cpsim.config.servers import ServerGroup
from cpsim.experiment.span import Span
from cpsim.results.schema import Latency


def percentile(counts: Counter[float], percent: int) -> float | None:
    """By nearest rank, so that the figure is one that occurred."""
    if not counts:
        return None
    ascending = sorted(counts)
    ranks = list(accumulate(map(counts.__getitem__, ascending)))
    return ascending[bisect_left(ranks, math.ceil(percent * ranks[-1] / 100))]


def percentiles(span: Span, groups: Iterable[ServerGroup], dilation: float, over: float) -> Latency:
    """The times are divided by `over`. `groups` are as the user wrote them, before `dilation`."""
    waits = Counter[float]()
    for group in groups:
        waits += _waits_ms(span.of(group.userids), group.workload.timeout * dilation)
    found = (percentile(waits, percent) for percent in (50, 95, 99))
    p50, p95, p99 = (ms and _rounded(ms / over) for ms in found)
    return Latency(p50=p50, p95=p95, p99=p99)


def _rounded(ms: float) -> float:
    return round(ms, 1 if ms >= 10 else 2 if ms >= 1 else 3)


def mean_ms(span: Span, group: ServerGroup, dilation: float) -> float | None:
    waits = _waits_ms(span.of(group.userids), group.workload.timeout * dilation)
    total_ms = sum(ms * times for ms, times in waits.items())
    return round(total_ms / waits.total(), 3) if waits else None


def _waits_ms(span: Span, timeout_s: float) -> Counter[float]:
    """A request that is still open counts once it is late. A young one says nothing yet."""
    waits = span.total.latencies_ms
    median_ms = percentile(waits, 50) or 0.0
    for tally in span.tallies.values():
        waits.update(1000 * age_s for age_s in tally.open_s if 1000 * age_s > median_ms)
        waits[1000 * timeout_s] += tally.timeouts
    return +waits
