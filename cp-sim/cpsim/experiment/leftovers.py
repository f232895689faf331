"""Whether what priming left in CP's memory is still being pushed out.

Until it has gone, rates can be constant and yet far from where they end: saturated disks work at
one pace whether they are recovering or thrashing.
"""

from collections.abc import Mapping
from typing import cast

from cpbase.sample import DeviceModel
from cpsim.config.experiment import Experiment
from cpsim.experiment.span import Span

# A change matters if it would come within this many measured intervals.
HORIZON = 20
# Steals matter if they would replace this share of storage by then, or if reading pages back could
# take this share of some group's time.
REPLACED_SHARE = 0.25
WAITING_SHARE = 0.03
# Or if the paging volumes are this busy, so that reads queue.
QUEUEING_SHARE = 0.3


def leftovers(experiment: Experiment, primed_s: float, recent: Span) -> str | None:
    last_used_s = cast(Mapping[str, float], recent.end["storage"]["last_used_s"])
    counts = recent.counts
    taken = sum(counts[way] for way in last_used_s)
    stale = sum(counts[way] for way, used_s in last_used_s.items() if used_s < primed_s)
    if stale <= taken / 10:
        return None
    replaced = stale / recent.seconds * HORIZON * experiment.run.measure
    if replaced < REPLACED_SHARE * recent.end["storage"]["frames"] and not _waits(
        experiment, recent
    ):
        return None
    return "CP is still taking pages that the load has not used since priming"


def writeback_delay_s(experiment: Experiment) -> float | None:
    """How long Linux keeps what was written before it writes it back, if that matters."""
    delays = filter(None, (g.workload.work.writeback_delay_s for g in experiment.server_groups()))
    return max((s for s in delays if s < HORIZON * experiment.run.measure), default=None)


def reads_queue(reads_under_way: float, devices: DeviceModel) -> bool:
    """The paging volumes then hold clients up for far longer than their service time."""
    return reads_under_way > QUEUEING_SHARE * devices["paging_volumes"] * devices["overlap"]


def _waits(experiment: Experiment, span: Span) -> bool:
    counts, devices = span.counts, span.end["devices"]
    cached = counts["mdc_hits"] / max(1, counts["mdc_hits"] + counts["mdc_misses"])
    paging = counts["dasd_in"] / devices["block_pages"]
    io_share = devices["io_ms"] / 1000 / span.seconds
    fewest = min(filter(None, (group.clients for group in experiment.server_groups())), default=1)
    waiting = io_share * (paging + counts["disk_reads"] * (1 - cached))
    return waiting > WAITING_SHARE * fewest or reads_queue(io_share * paging, devices)
