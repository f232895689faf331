"""The figures of a run that lessons show, and words for them that hold whatever they are."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from cpbase.units import PAGES_PER_MIB
from cpsim.results import figures
from cpsim.results.schema import Run

# The first row holds the headings, and the first column the names.
Table = Sequence[Sequence[str]]

# A smaller change counts as none: live runs differ by about that much.
NOTICEABLE = 0.1
TRENDS = RISES, STAYS, FALLS = "rises", "stays", "falls"
SHARES = MOST, SOME, FEW = "most", "some", "few"


@dataclass(frozen=True)
class Reading:
    """A figure, in the words of a class."""

    name: str
    of: Callable[[Run], float | None]
    digits: int = 0

    def text(self, run: Run) -> str:
        value = self.of(run)
        return "none" if value is None else f"{value:,.{self.digits}f}"

    def trend(self, before: Run, after: Run) -> str:
        """One of `TRENDS`. A time that is missing was too long to measure."""
        old, new = (float("inf") if v is None else v for v in (self.of(before), self.of(after)))
        if new > old * (1 + NOTICEABLE):
            return RISES
        return FALLS if new < old * (1 - NOTICEABLE) else STAYS

    def share_gone(self, before: Run, after: Run) -> str:
        """One of `SHARES`."""
        old, new = self.of(before), self.of(after)
        share = 1 - (new or 0) / old if old else 0.0
        return MOST if share > 2 / 3 else SOME if share >= NOTICEABLE else FEW

    def change(self, before: Run, after: Run) -> str:
        """Such as "rose from 3 to 7"."""
        old, new = self.text(before), self.text(after)
        if old == new:
            return f"stayed at {old}"
        verb = {RISES: "rose", STAYS: "hardly moved,", FALLS: "fell"}[self.trend(before, after)]
        return f"{'went' if 'none' in (old, new) else verb} from {old} to {new}"


def _percent(share: figures.Figure) -> Callable[[Run], float | None]:
    return lambda run: None if (value := share.of(run)) is None else 100 * value


def _held_mib(run: Run) -> float:
    return fmean(tick.resident_mib for tick in run.series if tick.phase == "measure")


def _discarded(run: Run) -> int:
    return run.stolen_volatile + run.stolen_unused


def _discarded_percent(run: Run) -> float:
    return 100 * _discarded(run) / max(1, _discarded(run) + run.stolen_stable)


# By the names that lesson files use.
READINGS = {
    "throughput": Reading("Requests a second", figures.RATE.of, digits=1),
    "response_time": Reading("Median response time, ms", figures.MEDIAN.of),
    "slow_response_time": Reading("99th percentile response time, ms", figures.TAIL.of),
    "processor_time": Reading("Processor time a request, ms", figures.CPU_PER_TRANSACTION.of, 1),
    "processors_busy": Reading("Processors busy, %", figures.PROCESSOR.of),
    "paging": Reading("Paging to and from disk, pages a second", figures.DASD_PAGING.of),
    "paging_space": Reading("Paging space in use, MiB", figures.PAGING_SPACE.of),
    "disk_reads": Reading("Guests' disk reads a second", figures.DISK_READS.of, digits=1),
    "disks_busy": Reading("Guests' disks busy, %", _percent(figures.DISKS_BUSY)),
    "cache_hits": Reading("Reads found in the minidisk cache, %", _percent(figures.CACHE_HITS)),
    "smallest_guest": Reading("Smallest guest, MiB", figures.SMALLEST_GUEST.of),
    "held": Reading("Guests' real storage, MiB", _held_mib),
    "stolen": Reading(
        "Frames stolen a second", lambda run: (_discarded(run) + run.stolen_stable) / run.seconds
    ),
    "saved": Reading("Pages saved a second", figures.STOLEN_STABLE.of),
    "discarded": Reading("Pages discarded a second", lambda run: _discarded(run) / run.seconds),
    "discarded_share": Reading("Stolen pages that were discarded, %", _discarded_percent),
    "messages": Reading("VMRM's messages to guests", lambda run: run.shrink_messages),
    "ballooned": Reading(
        "Put into balloons, MiB",
        lambda run: max(run.diag10_pages, run.whole_run.ballooned_pages) / PAGES_PER_MIB,
    ),
    "reported": Reading(
        "Reported, MiB a second", lambda run: run.reported_pages / run.seconds / PAGES_PER_MIB, 1
    ),
}


def table(runs: Mapping[str, Run], *readings: Reading) -> Table:
    rows = ([each.name, *map(each.text, runs.values())] for each in readings)
    return [["", *runs], *rows]
