"""A point of a run's series."""

from cpbase.sample import UserSample, cache_pages, users_by_id
from cpbase.units import MIB, PAGES_PER_MIB
from cpsim.config.experiment import Experiment
from cpsim.experiment.span import Span
from cpsim.results.schema import Tick
from cpsim.types import Json

SERIES_RATES = (
    "stolen_unused",
    "stolen_volatile",
    "stolen_stable",
    "xstor_in",
    "xstor_out",
    "dasd_in",
    "dasd_out",
    "mdc_hits",
    "mdc_misses",
    "diag10_pages",
)


def point(experiment: Experiment, phase: str, tick: Span, host_bytes: int | None) -> Tick:
    """It has the fields of the mechanisms and the workloads that are in use."""
    end, groups, rates = tick.end, experiment.server_groups(), [*SERIES_RATES]
    pages = {
        "free": end["storage"]["free_frames"],
        "resident": sum(user["resident_pages"] for user in end["users"]) + end["ksm"]["frames"],
        "mdc": cache_pages(end),
        "mdc_xstor": end["mdc"]["xstor_pages"],
        "xstor": end["storage"]["xstor_used"],
        "paging": end["storage"]["paging_used"],
    }
    if any(user["balloon"] for user in end["users"]):
        pages["balloon"] = sum(map(virtio_balloon_pages, end["users"]))
        rates += ["ballooned_pages", "balloon_frames_freed"]
        rates += ["reported_pages", "reported_frames_freed"]
    if experiment.run.mode.ksm:
        pages["ksm_shared"] = end["ksm"]["pages_shared"]
        pages["ksm_sharing"] = end["ksm"]["pages_sharing"]
        rates += ["ksm_merges", "cow_breaks"]
    counts = tick.counts
    fields: Json = {
        "errors": sum(tally.errors for tally in tick.tallies.values()),
        "cpu_cores": round(tick.cpu_s / tick.seconds, 2),
        **{f"{name}_per_s": round(counts[name] / tick.seconds) for name in rates},
        **{f"{name}_mib": round(count / PAGES_PER_MIB, 1) for name, count in pages.items()},
    }
    if any(group.workload.work.holds_memory for group in groups):
        fields["held_mib"] = _held_mib(tick)
    if experiment.groups:
        fields["groups"] = {group.name: _of_group(tick.of(group.userids)) for group in groups}
    if host_bytes is not None:
        fields["host_mib"] = round(host_bytes / MIB, 1)
    return Tick(time_s=round(end["time_s"], 2), phase=phase, tx_per_s=tick.tx_per_s, **fields)


def virtio_balloon_pages(user: UserSample) -> int:
    return user["balloon"]["actual_pages"] if user["balloon"] else 0


def _of_group(tick: Span) -> Json:
    users = users_by_id(tick.end)
    resident = sum(users[userid]["resident_pages"] for userid in tick.tallies)
    return {
        "tx_per_s": tick.tx_per_s,
        "resident_mib": round(resident / PAGES_PER_MIB, 1),
        "held_mib": _held_mib(tick),
    }


def _held_mib(tick: Span) -> float:
    return round(sum(tally.held_bytes for tally in tick.tallies.values()) / MIB, 1)
