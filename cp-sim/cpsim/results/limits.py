"""Says which resource limited a mode, from how busy each one was."""

from collections.abc import Iterator
from typing import NamedTuple

from cpsim.config.demand import offered_by
from cpsim.results.figures import DASD_PAGING
from cpsim.results.points import Point
from cpsim.results.schema import Run

# Queues form well before a resource is wholly busy.
SATURATED = 0.80
MOSTLY_THINKING = 0.85
HOST = "the host's processors"


class Limit(NamedTuple):
    resource: str
    share: float
    evidence: str


def limit_of(point: Point) -> Limit:
    """Clients that mostly think are held up by nothing, unless the run was marked as limited by
    its host. Disks come before processors because a live host's figure includes other programs.
    """
    if any(run.host and run.host.cpu_limited for run in point.runs):
        host = (each for each in _resources(point) if each.resource == HOST)
        return max(host, key=lambda each: each.share)
    thinking = point.value(thinking_share)
    if thinking >= MOSTLY_THINKING:
        return Limit("think time", thinking, f"clients thought for {thinking:.0%} of the time")
    resources = list(_resources(point))
    if saturated := [each for each in resources if each.share >= SATURATED]:
        return saturated[0]
    busiest = max(resources, key=lambda each: each.share)
    evidence = f"nothing was saturated; {busiest.resource} were the busiest, {busiest.evidence}"
    return Limit("response time", busiest.share, evidence)


def _resources(point: Point) -> Iterator[Limit]:
    paging = point.value(lambda run: run.paging_busy)
    pages = point.value(DASD_PAGING.of)
    yield Limit("the paging volumes", paging, f"{paging:.0%} busy with {pages:,.0f} pages/s")

    disks, hits = point.value(lambda run: run.user_disk_busy), point.mean(lambda r: r.mdc_hit_ratio)
    cache = f" with {hits.value:.0%} of reads in the minidisk cache" if hits else ""
    yield Limit("the minidisk volumes", disks, f"{disks:.0%} busy{cache}")

    own, cost = point.value(lambda r: r.cpu_utilization), point.value(lambda run: run.cpu_ms_per_tx)
    each = f" at {cost:,.1f} ms a transaction" if cost else ""
    if point.first.engine == "live":
        busy = point.value(lambda run: run.host.cpu_busy if run.host else None)
        yield Limit(HOST, busy, f"{busy:.0%} busy; cpsim took {own:.0%}{each}")
        cp = point.value(lambda run: run.host.cp_busy if run.host else None)
        yield Limit(HOST, cp, f"CP's one thread was {cp:.0%} busy{each}")
        guest = point.value(lambda run: run.host.busiest_guest_busy if run.host else None)
        yield Limit(HOST, guest, f"one guest's CPUs were {guest:.0%} busy{each}")
    else:
        yield Limit("the processors", own, f"{own:.0%} busy{each}")

    virtual = point.value(lambda run: run.cpu_cores / _virtual_cpus(run))
    yield Limit("the servers' own CPUs", virtual, f"{min(virtual, 1):.0%} busy{each}")


def thinking_share(run: Run) -> float:
    """By Little's law, the share of the clients that are between two requests."""
    rates = [group.tx_per_s for group in run.groups] or [run.tx_per_s]
    shares = []
    for group, rate in zip(run.config.server_groups(), rates, strict=False):
        if (offered := offered_by([group])) != 0:  # The group that waits most decides.
            shares.append(rate * run.config.run.dilation / offered if offered else 0)
    return min([1, *shares])


def _virtual_cpus(run: Run) -> int:
    return sum(
        each.cpus for group in run.config.server_groups() for each in group.machines.values()
    )
