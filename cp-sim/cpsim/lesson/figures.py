"""The figures of a run that lessons show, and words for them that hold whatever they are."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import fmean

from cpbase.units import format_size
from cpsim.config.experiment import Experiment
from cpsim.lesson.screen import Table
from cpsim.results import figures
from cpsim.results.schema import Run

# A smaller change counts as none: live runs differ by about that much.
NOTICEABLE = 0.1
RISES, STAYS, FALLS = "a", "b", "c"
TRENDS = {
    RISES: f"It rises by more than {NOTICEABLE:.0%}.",
    STAYS: "It stays about the same.",
    FALLS: f"It falls by more than {NOTICEABLE:.0%}.",
}
MOST, SOME, FEW = "a", "b", "c"
SHARES = {
    MOST: "Most: over two thirds.",
    SOME: "Some: between a tenth and two thirds.",
    FEW: "Hardly any: under a tenth.",
}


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
        """A key of `TRENDS`. A time that is missing was too long to measure."""
        old, new = (float("inf") if v is None else v for v in (self.of(before), self.of(after)))
        if new > old * (1 + NOTICEABLE):
            return RISES
        return FALLS if new < old * (1 - NOTICEABLE) else STAYS

    def change(self, before: Run, after: Run) -> str:
        """Such as "rose from 3 to 7"."""
        old, new = self.text(before), self.text(after)
        if old == new:
            return f"stayed at {old}"
        verb = {RISES: "rose", STAYS: "hardly moved,", FALLS: "fell"}[self.trend(before, after)]
        return f"{'went' if 'none' in (old, new) else verb} from {old} to {new}"


def percent(share: figures.Figure) -> Callable[[Run], float | None]:
    return lambda run: None if (value := share.of(run)) is None else 100 * value


def _held_mib(run: Run) -> float:
    return fmean(tick.resident_mib for tick in run.series if tick.phase == "measure")


THROUGHPUT = Reading("Requests a second", figures.RATE.of, digits=1)
LATENCY = Reading("Median response time, ms", figures.MEDIAN.of)
PROCESSOR = Reading("Processor time a request, ms", figures.CPU_PER_TRANSACTION.of, digits=1)
PAGING = Reading("Paging I/O, pages a second", figures.DASD_PAGING.of)
PAGING_SPACE = Reading("Paging space in use, MiB", figures.PAGING_SPACE.of)
FILE_READS = Reading("Guests' disk reads a second", figures.DISK_READS.of, digits=1)
CACHE_HITS = Reading("Minidisk cache hits, %", percent(figures.CACHE_HITS))
SMALLEST_GUEST = Reading("Smallest guest, MiB", figures.SMALLEST_GUEST.of)
HELD = Reading("Guests' real storage, MiB", _held_mib)


def share_choice(share: float) -> str:
    """A key of `SHARES`."""
    return MOST if share > 2 / 3 else SOME if share >= 0.1 else FEW


def table(runs: Mapping[str, Run], *readings: Reading) -> Table:
    rows = ([each.name, *map(each.text, runs.values())] for each in readings)
    return [["", *runs], *rows]


def describe_system(experiment: Experiment) -> str:
    servers, workload, system = experiment.servers, experiment.workload, experiment.system
    return (
        f"The system: {servers.count} x {format_size(servers.storage)} of Linux guests share "
        f"{format_size(system.storage)} of real storage and {format_size(system.xstor)} of "
        f"expanded storage (xstor). Each runs Apache, and serves the same "
        f"{format_size(workload.files * workload.file_size)} of files."
    )
