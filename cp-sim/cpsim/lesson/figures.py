"""The figures of a run that lessons show, and words for them that hold whatever they are."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import fmean

from cpsim.config.experiment import Experiment
from cpsim.config.units import format_size
from cpsim.lesson.screen import Table
from cpsim.types import Json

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
class Figure:
    name: str
    # None if the run does not have it, as one without a single response has no latency.
    of: Callable[[Json], float | None]
    digits: int = 0

    def text(self, run: Json) -> str:
        value = self.of(run)
        return "none" if value is None else f"{value:,.{self.digits}f}"

    def trend(self, before: Json, after: Json) -> str:
        """A key of `TRENDS`. A time that is missing was too long to measure."""
        old, new = (float("inf") if v is None else v for v in (self.of(before), self.of(after)))
        if new > old * (1 + NOTICEABLE):
            return RISES
        return FALLS if new < old * (1 - NOTICEABLE) else STAYS

    def change(self, before: Json, after: Json) -> str:
        """Such as "rose from 3 to 7"."""
        old, new = self.text(before), self.text(after)
        if old == new:
            return f"stayed at {old}"
        verb = {RISES: "rose", STAYS: "hardly moved,", FALLS: "fell"}[self.trend(before, after)]
        return f"{'went' if 'none' in (old, new) else verb} from {old} to {new}"


def per_second(*counts: str) -> Callable[[Json], float]:
    return lambda run: float(sum(run[name] for name in counts) / run["seconds"])


def _held_mib(run: Json) -> float:
    points = [point for point in run["series"] if point["phase"] == "measure"]
    return fmean(point["resident_mib"] for point in points)


def _hit_percent(run: Json) -> float | None:
    return None if run["mdc_hit_ratio"] is None else 100 * run["mdc_hit_ratio"]


THROUGHPUT = Figure("Requests a second", lambda run: run["tx_per_s"], digits=1)
LATENCY = Figure("Median response time, ms", lambda run: run["latency_ms"]["p50"])
PROCESSOR = Figure("Processor time a request, ms", lambda run: run["cpu_ms_per_tx"], digits=1)
PAGING = Figure("Paging I/O, pages a second", per_second("dasd_in", "dasd_out"))
PAGING_SPACE = Figure("Paging space in use, MiB", lambda run: run["paging_used_mib"])
FILE_READS = Figure("Guests' disk reads a second", per_second("disk_reads"), digits=1)
CACHE_HITS = Figure("Minidisk cache hits, %", _hit_percent)
SMALLEST_GUEST = Figure("Smallest guest, MiB", lambda run: run["min_guest_mib"])
HELD = Figure("Guests' real storage, MiB", _held_mib)


def share_choice(share: float) -> str:
    """A key of `SHARES`."""
    return MOST if share > 2 / 3 else SOME if share >= 0.1 else FEW


def table(runs: Mapping[str, Json], *figures: Figure) -> Table:
    rows = ([figure.name, *map(figure.text, runs.values())] for figure in figures)
    return [["", *runs], *rows]


def describe_system(experiment: Experiment) -> str:
    servers, workload, system = experiment.servers, experiment.workload, experiment.system
    return (
        f"The system: {servers.count} x {format_size(servers.storage)} of Linux guests share "
        f"{format_size(system.storage)} of real storage and {format_size(system.xstor)} of "
        f"expanded storage (xstor). Each runs Apache, and serves the same "
        f"{format_size(workload.files * workload.file_size)} of files."
    )
