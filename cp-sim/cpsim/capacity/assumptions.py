"""What an experiment only assumes, by topic, and how to measure each."""

from collections import defaultdict
from dataclasses import dataclass

from cpbase.errors import InputError
from cpsim.config.experiment import Experiment

_BUSY = (
    "how much of the guests' memory is busy",
    "in a guest at its peak, write 1 to /proc/PID/clear_refs of its large processes, and add up "
    "Referenced in /proc/PID/smaps_rollup a minute later; for its cache, drop that and see how "
    "much comes back in a minute",
)
_DIVISION = (
    "what the guests' memory holds",
    "paste each guest's /proc/meminfo with its INDICATE USER",
)
_RATE = (
    "how fast the guests go through their busy memory",
    "clear the references of a guest's large processes as for its busy memory, and read "
    "Referenced after one second: a rate of 1 is 1 MiB a second",
)
_DISKS = "the disks' service time", "read it from the Performance Toolkit's DEVICE CPOWNED screen"
# By the last part of a key.
_TOPICS = {
    **dict.fromkeys(("anonymous_busy", "clean_busy", "dirty_busy", "free_busy"), _BUSY),
    **dict.fromkeys(("anonymous", "clean", "dirty", "free"), _DIVISION),
    "rate": _RATE,
    **dict.fromkeys(("io_time", "page_time"), _DISKS),
}
# For a profile that leaves these keys out.
_UNSTATED = {"anonymous_busy": ("10%", "80%"), "clean_busy": ("5%", "60%"), "rate": ("2", "50")}


@dataclass(frozen=True)
class Assumption:
    topic: str
    how_to_measure: str
    # As `--set` takes them.
    kindest: tuple[str, ...]
    harshest: tuple[str, ...]


def assumptions_of(experiment: Experiment, overridden: set[str]) -> list[Assumption]:
    """A key that the command line sets is known."""
    ranges = dict(experiment.assumed)
    for group in experiment.server_groups():
        table = f"groups.{group.name}.workload" if experiment.groups else "workload"
        stated = group.workload.model_fields_set if group.workload.kind == "profile" else _UNSTATED
        for key in _UNSTATED.keys() - stated:
            ranges.setdefault(f"{table}.{key}", _UNSTATED[key])
    by_topic = defaultdict[tuple[str, str], list[str]](list)
    for key in sorted(ranges.keys() - overridden):
        if key.startswith("groups.") and key.split(".")[1] not in experiment.groups:
            raise InputError(f"[assumed] has {key}, and there is no such group; remove that line")
        by_topic[_TOPICS.get(key.rpartition(".")[2], (key, "measure it on your system"))].append(
            key
        )
    return [
        Assumption(
            topic,
            how,
            tuple(f"{key}={ranges[key][0]}" for key in keys),
            tuple(f"{key}={ranges[key][1]}" for key in keys),
        )
        for (topic, how), keys in by_topic.items()
    ]
